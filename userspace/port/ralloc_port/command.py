# SPDX-License-Identifier: MIT
"""The command line: read a module, convert it, and list what stays on slab."""

import argparse
import difflib
import os
import shutil
import sys
import tempfile
from pathlib import Path

from .analysis import analyze_module
from .plan import Plan, create_plan
from .rewrite import DATA_DIRECTORY, apply_plan
from .source import ENCODING, PortError, Source, Token, parse_source

KBUILD_FRAGMENT = DATA_DIRECTORY.parent / "ralloc" / "ralloc.kbuild"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="ralloc-port",
        description="Convert the kernel module in DIR from slab to ralloc, in place, and list "
        "the allocations that stay on slab.",
    )
    parser.add_argument("directory", metavar="DIR", type=Path, help="all of the module's source")
    parser.add_argument(
        "-n", "--dry-run", action="store_true", help="print a diff, and change no file"
    )
    parser.add_argument(
        "-b",
        "--borrows",
        metavar="FUNCTION",
        action="append",
        default=[],
        help="assume that FUNCTION neither frees nor returns its arguments; may be repeated",
    )
    return parser.parse_args()


def escape_text(text: str) -> str:
    """Keep control characters in file names from reaching the terminal."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def read_sources(directory: Path) -> list[Source]:
    if not directory.is_dir():
        raise PortError(f"{directory}: not a directory")
    paths = [path for path in sorted(directory.rglob("*.[ch]")) if path.name[-6:] != ".mod.c"]
    for path in paths:
        if path.is_symlink():
            raise PortError(f"{path}: is a symbolic link; replace it with a copy")
    if not any(path.suffix == ".c" for path in paths):
        raise PortError(f"{directory}: has no .c file")
    return [
        parse_source(path, path.read_bytes().decode(ENCODING)) for path in paths if path.is_file()
    ]


def convert_sources(sources: list[Source], borrowers: frozenset[str]) -> tuple[Plan, list[Source]]:
    """A name that Coccinelle misses stays, and so does whatever depends on it."""
    program = analyze_module(sources, borrowers)
    unreachable: set[Token] = set()
    while True:
        plan = create_plan(program, unreachable)
        results, missed = apply_plan(sources, plan.renamed)
        if not missed:
            return plan, results
        unreachable |= missed


def extend_makefile(directory: Path) -> dict[Path, str]:
    """Return the makefile that Kbuild reads, with ralloc's installed fragment included."""
    for path in (directory / "Kbuild", directory / "Makefile"):
        if path.is_file():
            text = path.read_bytes().decode(ENCODING)
            if KBUILD_FRAGMENT.name in text:
                return {}
            if KBUILD_FRAGMENT.is_file():
                return {
                    path: f"{text}\nifneq ($(KERNELRELEASE),)\ninclude {KBUILD_FRAGMENT}\nendif\n"
                }
    print(
        "ralloc-port: build with ralloc's headers and Module.symvers; see ralloc-port(1)",
        file=sys.stderr,
    )
    return {}


def write_files(texts: dict[Path, str]) -> None:
    """A partly converted module is unsafe, so no file is replaced until all are written."""
    temporary_paths = {}
    try:
        for path, text in texts.items():
            descriptor, temporary_paths[path] = tempfile.mkstemp(prefix=".", dir=path.parent)
            with os.fdopen(descriptor, "wb") as file:
                file.write(text.encode(ENCODING))
            shutil.copymode(path, temporary_paths[path])
        for path, temporary_path in temporary_paths.items():
            os.replace(temporary_path, path)
    finally:
        for temporary_path in temporary_paths.values():
            Path(temporary_path).unlink(missing_ok=True)


def print_diff(texts: dict[Path, str]) -> None:
    for path, text in texts.items():
        name = os.fsencode(path)
        old_lines = path.read_bytes().splitlines(keepends=True)
        new_lines = text.encode(ENCODING).splitlines(keepends=True)
        for line in difflib.diff_bytes(difflib.unified_diff, old_lines, new_lines, name, name):
            sys.stdout.buffer.write(line)
            if not line.endswith(b"\n"):
                sys.stdout.buffer.write(b"\n\\ No newline at end of file\n")


def format_report(plan: Plan, new_lines: dict[Token, int]) -> list[str]:
    def format_position(token: Token) -> str:
        return f"{token.path}:{new_lines.get(token, token.line)}"

    lines = [
        f"{format_position(token)}: {token.text} stays on slab: {reason.description}"
        + (f" ({format_position(reason.token)})" if reason.token and reason.token != token else "")
        for token, reason in plan.kept_allocations.items()
    ]
    converted_count, kept_count = len(plan.converted_allocations), len(plan.kept_allocations)
    return [*lines, f"allocations: {converted_count} converted, {kept_count} left on slab"]


def port_module(arguments: argparse.Namespace) -> None:
    sources = read_sources(arguments.directory)
    plan, results = convert_sources(sources, frozenset(arguments.borrows))
    texts = {result.path: result.text for result in results}
    if texts:
        texts |= extend_makefile(arguments.directory)

    new_lines: dict[Token, int] = {}
    if arguments.dry_run:
        print_diff(texts)
    else:
        write_files(texts)
        old_tokens = {source.path: source.tokens for source in sources}
        for result in results:
            new_lines |= zip(
                old_tokens[result.path], (token.line for token in result.tokens), strict=False
            )
    for line in format_report(plan, new_lines):
        print(escape_text(line), file=sys.stderr if arguments.dry_run else sys.stdout)


def main() -> int:
    try:
        port_module(parse_arguments())
    except (PortError, OSError) as error:
        print(f"ralloc-port: {escape_text(str(error))}", file=sys.stderr)
        return 1
    except RecursionError:
        print("ralloc-port: an expression or macro is nested too deeply", file=sys.stderr)
        return 1
    return 0
