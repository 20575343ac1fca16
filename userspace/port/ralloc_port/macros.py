# SPDX-License-Identifier: MIT
"""Expansion of the module's own macros, so that the analysis sees the code in them."""

from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from .source import (
    Group,
    Item,
    Items,
    PortError,
    Source,
    Token,
    build_tree,
    get_contents,
    get_text,
    get_token,
    split_items,
)

# Nested macros can grow exponentially.
MAX_EXPANSIONS = 2_000_000


@dataclass
class Macro:
    path: Path
    parameters: list[str] | None
    is_variadic: bool
    body: Items


def parse_macro(directive: list[Token]) -> Macro:
    name = directive[2]
    body = build_tree(directive[3:])
    if get_text(body, 0) != "(" or directive[3].offset != name.offset + len(name.text):
        return Macro(name.path, None, False, body)
    declared = get_contents(body[0])
    names = [get_text(part, 0).replace("...", "__VA_ARGS__") for part in split_items(declared, ",")]
    return Macro(name.path, names, get_text(declared, len(declared) - 1) == "...", body[1:])


def substitute(body: Items, arguments: dict[str, Items]) -> list[Item]:
    result: list[Item] = []
    for index, item in enumerate(body):
        previous = get_text(body, index - 1)
        if isinstance(item, Group):
            result.append(replace(item, items=substitute(item.items, arguments)))
        elif previous == "#":
            result.append(replace(item, text='""'))
        elif item.text not in ("#", "##"):
            inserted = list(arguments.get(item.text, [item]))
            if previous == "##" and inserted and result and result[-1].text not in ",([{":
                # The result is in no file, so it is never renamed.
                left = get_token(result.pop())
                inserted[0] = replace(left, text=left.text + inserted[0].text)
            result += inserted
    return result


def bind_arguments(macro: Macro, call: Items) -> dict[str, Items]:
    names = macro.parameters or []
    arguments = dict.fromkeys(names, call[:0]) | dict(
        zip(names, split_items(call, ","), strict=False)
    )
    if macro.is_variadic:
        arguments[names[-1]] = call[sum(len(arguments[name]) + 1 for name in names[:-1]) :]
    return arguments


def join_alternatives(name: Token, alternatives: list[list[Item]], in_body: bool) -> list[Item]:
    """Combine the definitions of different #if branches, as in ({ a } : { b })."""
    if len(alternatives) == 1:
        return alternatives[0]
    if not in_body:
        return [item for items in alternatives for item in [*items, replace(name, text=";")]]
    operands: list[Item] = []
    for items in alternatives:
        operands += [replace(name, text=":"), Group("(", name, [Group("{", name, items)])]
    return [Group("(", name, operands[1:])]


class Preprocessor:
    """A header's macros apply to every file, and a .c file's to that file."""

    def __init__(self, sources: list[Source]) -> None:
        self.trees = {source.path: build_tree(source.code) for source in sources}
        self.macros: dict[str, list[Macro]] = defaultdict(list)
        self.expansion_count = 0
        for source in sources:
            for directive in source.directives:
                if get_text(directive, 1) == "define" and len(directive) > 2:
                    self.macros[directive[2].text].append(parse_macro(directive))
        # One branch of an #if may define a function, and another a macro of its name.
        self.function_names = {
            item.text
            for tree in self.trees.values()
            for index, item in enumerate(tree)
            if get_text(tree, index + 1) == "(" and get_text(tree, index + 2) == "{"
        }

    def expand_file(self, path: Path, excluded: frozenset[str]) -> list[Item]:
        """Return the code of `path` with all macros expanded but the `excluded` ones."""
        return self.expand(self.trees[path], path, excluded, in_body=False)

    def expand(
        self, items: Items, path: Path, excluded: frozenset[str], in_body: bool
    ) -> list[Item]:
        result: list[Item] = []
        index = 0
        while index < len(items):
            item = items[index]
            index += 1
            if isinstance(item, Group):
                result.append(replace(item, items=self.expand(item.items, path, excluded, True)))
                continue
            has_call = get_text(items, index) == "("
            is_function = item.text in self.function_names
            macros = [
                macro
                for macro in self.macros.get(item.text, ())
                if (macro.path == path or macro.path.suffix == ".h")
                and (macro.parameters is None or has_call)
            ]
            if not macros or item.text in excluded or (is_function and not in_body):
                result.append(item)
                continue
            call: list[Item] = []
            if has_call and (is_function or any(macro.parameters is not None for macro in macros)):
                call = self.expand(items[index : index + 1], path, excluded, True)
                index += 1
            alternatives = [
                self.expand(self.invoke(item, macro, call), path, excluded | {item.text}, in_body)
                for macro in macros
            ]
            if is_function:
                alternatives.append([item, *call])
            result += join_alternatives(item, alternatives, in_body)
        return result

    def invoke(self, name: Token, macro: Macro, call: Items) -> list[Item]:
        self.expansion_count += 1
        if self.expansion_count > MAX_EXPANSIONS:
            raise PortError(
                f"{name.path}:{name.line}: macros expand more than {MAX_EXPANSIONS} times"
            )
        if macro.parameters is None:
            return [*substitute(macro.body, {}), *call]
        return substitute(macro.body, bind_arguments(macro, get_contents(call[0])))
