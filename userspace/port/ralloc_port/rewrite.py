# SPDX-License-Identifier: MIT
"""Applying a plan with the semantic patch, on copies, and checking every token of the result."""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from .slab_api import CACHE_TAG, SLAB_NAMES, get_ralloc_name
from .source import ENCODING, PortError, Source, Token, get_text, parse_source

DATA_DIRECTORY = Path(__file__).resolve().parent.parent
INCLUDE = "#include <linux/ralloc.h>"


def hide_cleanups(source: Source) -> str:
    """Turn each __free(name) into a comment of the same length.

    Coccinelle 1.1 would infer that `name` is a type, and fail on every call of it.
    """
    offsets = {token.offset for token in source.tokens if token.text == "__free"}
    return re.sub(
        r"__free\((\w+)\)",
        lambda match: f"/*__f:{match[1]}*/" if match.start() in offsets else match[0],
        source.text,
    )


def restore_cleanups(text: str) -> str:
    return re.sub(r"/\*__f:(\w+)\*/", r"__free(\1)", text)


def run_spatch(sources: list[Source], renamed: set[Token], kind: str) -> list[Source]:
    """Return the patched `sources`. No file name of the user's reaches spatch."""
    with tempfile.TemporaryDirectory(prefix="ralloc-port-") as name:
        directory = Path(name)
        copies = {source.path: f"{index}.c" for index, source in enumerate(sources)}
        for source in sources:
            (directory / copies[source.path]).write_bytes(hide_cleanups(source).encode(ENCODING))
        positions = [f"{copies[each.path]}:{each.line}:{each.column}:{kind}" for each in renamed]
        ralloc_names = {slab_name: name for name, slab_name in SLAB_NAMES.items()}
        (directory / "plan.json").write_text(json.dumps([positions, ralloc_names]))
        command = [
            "spatch", "--very-quiet", "--no-includes", "--in-place", "--no-show-diff",
            "--python", sys.executable, "-D", "plan=plan.json",
            "--macro-file", str(DATA_DIRECTORY / "kernel-macros.h"),
            "--sp-file", str(DATA_DIRECTORY / "ralloc.cocci"), "--dir", ".",
        ]  # fmt: skip
        try:
            result = subprocess.run(command, cwd=directory, capture_output=True, check=False)
        except FileNotFoundError as error:
            raise PortError("spatch is not in PATH; install the package coccinelle") from error
        # With --dir, an exception does not change the exit status.
        if result.returncode or b"EXN:" in result.stderr:
            raise PortError(f"spatch failed: {result.stderr.decode(errors='replace').strip()}")
        return [
            parse_source(path, restore_cleanups((directory / copy).read_bytes().decode(ENCODING)))
            for path, copy in copies.items()
        ]


def rename_cleanups(source: Source, patched: Source, renamed: set[Token]) -> Source:
    """Coccinelle 1.1 has no pattern for the attribute __free(kfree)."""
    text = patched.text
    for index, (old, new) in reversed(
        list(enumerate(zip(source.tokens, patched.tokens, strict=False)))
    ):
        if (
            old in renamed
            and old.text == new.text
            and get_text(source.tokens, index - 2) == "__free"
        ):
            text = (
                text[: new.offset] + get_ralloc_name(old.text) + text[new.offset + len(old.text) :]
            )
    return patched if text == patched.text else parse_source(patched.path, text)


def find_missed_tokens(source: Source, patched: Source, renamed: set[Token]) -> set[Token]:
    """Return the tokens that were to change and did not. Any other difference is an error."""
    expected = [
        {token.text, get_ralloc_name(token.text) if token in renamed else token.text}
        for token in source.tokens
    ]
    if len(patched.tokens) != len(expected) or any(
        token.text not in texts for token, texts in zip(patched.tokens, expected, strict=False)
    ):
        raise PortError(f"{source.path}: spatch changed more than the planned names")
    return {
        old
        for old, new in zip(source.tokens, patched.tokens, strict=False)
        if old in renamed and old.text == new.text
    }


def add_include(source: Source) -> str:
    """Return the text with ralloc's header included before its first use, in no #if of its own."""
    if INCLUDE in source.text:
        return source.text
    uses = [token for token in source.tokens if token.text in SLAB_NAMES]
    # The lines of the #include directives in each open conditional.
    stack: list[list[list[Token]]] = [[]]
    for directive in source.directives:
        keyword, offset = get_text(directive, 1), directive[0].offset
        if offset > uses[-1].offset:
            break
        if keyword.startswith(("el", "endif")) and len(stack) > 1:
            stack.pop()
        if keyword.startswith(("el", "if")):
            stack.append([])
        if keyword == "include" and offset < uses[0].offset:
            stack[-1].append(directive)
    includes = next((lines for lines in stack if lines), [])
    # After the leading run of <linux/...> headers, which a module's own may rely on.
    system = [line for line in includes if get_text(line, 3) == "linux"] or includes
    if system:
        offset = source.text.index("\n", system[-1][-1].offset) + 1
        while source.text.rfind("/*", 0, offset) > source.text.rfind("*/", 0, offset):
            offset = source.text.index("\n", offset) + 1
    else:
        first = source.tokens[0]
        offset = first.offset
    newline = "\r\n" if "\r\n" in source.text else "\n"
    return source.text[:offset] + INCLUDE + newline + source.text[offset:]


def apply_rule(sources: dict[Path, Source], renamed: set[Token], kind: str) -> set[Token]:
    """Replace the files in `sources` that have `renamed` tokens, and return the missed ones."""
    inputs = [sources[path] for path in sorted({token.path for token in renamed})]
    missed = set()
    for source, output in zip(
        inputs, run_spatch(inputs, renamed, kind) if inputs else [], strict=False
    ):
        sources[source.path] = rename_cleanups(source, output, renamed)
        missed |= find_missed_tokens(source, sources[source.path], renamed)
    return missed


def apply_plan(sources: list[Source], renamed: set[Token]) -> tuple[list[Source], set[Token]]:
    """Return each file that changes, unless there are tokens that Coccinelle missed."""
    paths = {token.path for token in renamed}
    originals = [source for source in sources if source.path in paths]
    results = {source.path: source for source in originals}
    # A name that a macro pastes together is in no file.
    missed = renamed.difference(*(source.tokens for source in originals))
    # A rule moves the positions that the next one needs, so each runs alone.
    for kind in ("type", "call"):
        selected = {
            current: original
            for source in originals
            for original, current in zip(source.tokens, results[source.path].tokens, strict=False)
            if original in renamed and (original.text == CACHE_TAG) == (kind == "type")
        }
        missed |= {selected[token] for token in apply_rule(results, set(selected), kind)}
    if missed:
        return [], missed
    return [parse_source(path, add_include(result)) for path, result in results.items()], missed
