# SPDX-License-Identifier: MIT
"""C source files as tokens, and tokens as a tree of bracketed groups."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

# One character per byte, so that columns agree with Coccinelle's and any file round-trips.
ENCODING = "latin-1"

LEXEME = re.compile(
    r"""(?P<blank>[ \t\r\f\v]+|\\\r?\n|/\*.*?\*/|//(?:\\\n|[^\n])*)
      | (?P<newline>\n)
      | "(?:\\.|[^"\\\n])*" | '(?:\\.|[^'\\\n])*' | [\w$]+
      | \.\.\. | <<= | >>= | -> | \+\+ | -- | << | >> | && | \|\| | \#\# | [-+*/%&|^<>=!]= | .""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)
CLOSERS = {"(": ")", "[": "]", "{": "}"}


class PortError(Exception):
    """A failure whose message is for the user."""


@dataclass(eq=False, frozen=True, slots=True)
class Token:
    """A token, compared by identity. Expansions of a macro share the tokens of its body."""

    text: str
    path: Path
    line: int
    column: int
    offset: int


@dataclass(slots=True)
class Group:
    """The items between a pair of brackets. Its text is the opening bracket."""

    text: str
    opener: Token
    items: list[Item]


Item = Token | Group
Items = Sequence[Item]


@dataclass
class Source:
    """A file. `tokens` has those of `code` and of every directive but #include."""

    path: Path
    text: str
    tokens: list[Token] = field(default_factory=list)
    code: list[Token] = field(default_factory=list)
    directives: list[list[Token]] = field(default_factory=list)


def get_token(item: Item) -> Token:
    return item if isinstance(item, Token) else item.opener


def get_text(items: Items, index: int) -> str:
    """Return the text of items[index], or "" if index is out of range."""
    return items[index].text if 0 <= index < len(items) else ""


def get_contents(item: Item) -> Items:
    return item.items if isinstance(item, Group) else ()


def is_identifier(text: str) -> bool:
    return text[:1].isalpha() or text[:1] == "_"


def split_items(items: Items, separator: str) -> list[Items]:
    """Split at each separator outside brackets. No items give no parts."""
    parts: list[Items] = []
    start = 0
    for index, item in enumerate(items):
        if item.text == separator:
            parts.append(items[start:index])
            start = index + 1
    return [*parts, items[start:]] if items else []


def walk_tokens(items: Items) -> Iterator[Token]:
    for item in items:
        yield get_token(item)
        yield from walk_tokens(get_contents(item))


def split_lines(path: Path, text: str) -> Iterator[list[Token]]:
    """Yield the tokens of each logical line."""
    tokens: list[Token] = []
    line, line_offset = 1, 0
    for match in LEXEME.finditer(text):
        lexeme, offset = match.group(), match.start()
        if not match.lastgroup:
            tokens.append(Token(lexeme, path, line, offset - line_offset, offset))
        elif match.lastgroup == "newline":
            yield tokens
            tokens = []
        if "\n" in lexeme:
            line += lexeme.count("\n")
            line_offset = offset + lexeme.rindex("\n") + 1
    yield tokens


def parse_source(path: Path, text: str) -> Source:
    source = Source(path, text)
    for tokens in split_lines(path, text):
        is_directive = get_text(tokens, 0) == "#"
        if is_directive:
            source.directives.append(tokens)
        else:
            source.code += tokens
        if not is_directive or get_text(tokens, 1) != "include":
            source.tokens += tokens
    return source


def build_tree(tokens: Iterable[Token]) -> list[Item]:
    """Nest tokens by their brackets. Every branch of a conditional is kept."""
    items: list[Item] = []
    stack: list[tuple[Token, list[Item]]] = []
    for token in tokens:
        if token.text in CLOSERS:
            stack.append((token, items))
            items = []
        elif token.text not in CLOSERS.values():
            items.append(token)
        elif stack and CLOSERS[stack[-1][0].text] == token.text:
            opener, outer_items = stack.pop()
            outer_items.append(Group(opener.text, opener, items))
            items = outer_items
        else:
            raise create_bracket_error(token)
    if stack:
        raise create_bracket_error(stack[-1][0])
    return items


def create_bracket_error(token: Token) -> PortError:
    return PortError(
        f"{token.path}:{token.line}: '{token.text}' is unmatched; brackets must balance "
        "within each macro and each branch of an #if"
    )
