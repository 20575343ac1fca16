# SPDX-License-Identifier: MIT
"""Statements and expressions, as constraints on the points-to graph.

Order and conditions are ignored. A pointer in a construct that is not understood escapes.
"""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from .calls import Call, call_function, call_kernel, call_pointer
from .declarations import Declarator, Type, skip_qualifiers
from .graph import Nodes
from .kernel_api import PRIVATE_MEMBERS
from .program import Function, Operand, Program
from .slab_api import get_role
from .source import (
    Item,
    Items,
    Token,
    get_contents,
    get_text,
    get_token,
    is_identifier,
    split_items,
)

ASSIGNMENTS = frozenset(["=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>="])
PREFIXES = frozenset(["*", "&", "+", "-", "!", "~", "++", "--", "&&"])
# By rising precedence, with whether the result can be a pointer that an operand has.
BINARY_LEVELS = [
    (frozenset(["||", "&&"]), False),
    (frozenset(["|", "^", "&"]), True),
    (frozenset(["==", "!=", "<", ">", "<=", ">="]), False),
    (frozenset(["<<", ">>"]), True),
    (frozenset(["+", "-"]), True),
    (frozenset(["*", "/", "%"]), False),
]
UNEVALUATED = ("sizeof", "typeof", "__typeof__", "__alignof__", "_Alignof")


def split_statements(items: Items) -> Iterator[tuple[Items, Item | None]]:
    """Yield the items before each semicolon, and those before each block with that block."""
    start = 0
    for index, item in enumerate(items):
        if item.text == ";" or (item.text == "{" and is_block(items[start:index])):
            yield items[start:index], item if item.text == "{" else None
            start = index + 1
    if start < len(items):
        yield items[start:], None


def is_block(before: Items) -> bool:
    """Whether a brace after `before` opens neither a structure nor an initializer."""
    texts = ["", "", *(item.text for item in before)]
    if texts[-1] == "(":
        return texts[-2] in ("", "(") or (is_identifier(texts[-2]) and texts[-2] != "return")
    return texts[-1] != "=" and not {"struct", "union", "enum"} & set(texts[-3:])


class Evaluator:
    """Evaluates one function's body, or the top level of the file `path`."""

    def __init__(self, program: Program, path: Path, function: Function | None = None) -> None:
        self.program = program
        self.path = path
        self.function = function
        self.scopes: list[dict[str, Operand]] = [{}]

    def find_symbol(self, name: str) -> Operand | Function | None:
        for scope in reversed(self.scopes):
            if name in scope:
                return scope[name]
        symbols = self.program.symbols
        return symbols.get((self.path, name)) or symbols.get(name)

    def declare_variable(self, name: Token, declared: Type) -> Operand:
        # Branches of an #if may each declare the name.
        key: Hashable = (self.function, name.text)
        variable = self.scopes[-1][name.text] = self.program.get_variable(key, declared)
        return variable

    def run_block(self, items: Items) -> Operand:
        """Return the value of the last statement, as a statement expression has it."""
        self.scopes.append({})
        result = Operand()
        for statement, block in split_statements(items):
            result = self.run_statement(statement)
            if block:
                self.run_block(get_contents(block))
        self.scopes.pop()
        return result

    def run_statement(self, items: Items) -> Operand:
        items = self.run_prefixes(items)
        if get_text(items, 0) == "return":
            value = self.evaluate(items[1:]).value
            if self.function:
                value = self.program.convert_value(value, self.function.return_type).value
                self.program.graph.add_copy(value, self.function.result)
            return Operand()
        declarators = self.program.types.parse_declaration(items)
        if declarators is None:
            return self.evaluate(items[skip_qualifiers(items, 0) :])
        is_extern = get_text(items, 0) == "extern"
        for declarator in declarators:
            if declarator.name and declarator.parameters is None and not is_extern:
                variable = self.declare_variable(declarator.name, declarator.type)
                self.initialize(variable, declarator)
        return Operand()

    def run_prefixes(self, items: Items) -> Items:
        """Run the labels, conditions and loop headers that a statement starts with."""
        while True:
            first, second = get_text(items, 0), get_text(items, 1)
            if first in ("else", "do", "goto"):
                items = items[1:]
            elif first == "case" or (is_identifier(first) and second == ":"):
                items = items[len(split_items(items, ":")[0]) + 1 :]
            elif first in ("if", "while", "switch", "for") and second == "(":
                run_clause = self.run_statement if first == "for" else self.evaluate
                for clause in split_items(get_contents(items[1]), ";"):
                    run_clause(clause)
                items = items[2:]
            elif is_macro_prefix(items):
                self.evaluate(items[:2])
                items = items[2:]
            else:
                return items

    def initialize(self, variable: Operand, declarator: Declarator) -> None:
        items = declarator.initializer
        if get_text(items, 0) == "{":
            self.initialize_aggregate(variable, items[0])
        elif items:
            self.program.assign(variable, self.evaluate(items).value, get_token(items[0]))
        for cleanup in declarator.cleanup:
            call_kernel(self.program, Call(get_token(cleanup), (), [variable]))

    def initialize_aggregate(self, aggregate: Operand, braces: Item) -> None:
        for element in split_items(get_contents(braces), ","):
            texts = [item.text for item in element]
            if texts in ([], ["0"], ["NULL"]):
                continue
            is_designated = texts[0] in (".", "[") and "=" in texts
            designators = element[: texts.index("=")] if is_designated else ()
            value = element[len(designators) + is_designated :]
            if designators:
                target = self.apply_suffixes(aggregate, designators)
            elif aggregate.type.is_array:
                target = self.program.dereference(aggregate)
            else:
                target = self.get_any_member(aggregate, get_token(braces))
            self.initialize(target, Declarator(None, target.type, initializer=value))

    def get_any_member(self, aggregate: Operand, token: Token) -> Operand:
        """Return the target of a positional initializer."""
        program = self.program
        for member in program.types.structures.get(aggregate.type.base, {}).values():
            program.assign(program.get_member_variable(member), program.unknown, token)
        return program.create_outside_location(token, "in a positional initializer")

    def evaluate(self, items: Items) -> Operand:
        result = Operand()
        for part in split_items(items, ","):
            result = self.evaluate_assignment(part)
        return result

    def evaluate_assignment(self, items: Items) -> Operand:
        for index, item in enumerate(items):
            if item.text in ("?", ":"):
                condition = self.evaluate_binary(items[:index], 0)
                rest = self.evaluate_assignment(items[index + 1 :])
                is_result = item.text == ":" or get_text(items, index + 1) == ":"
                return merge_operands([condition, rest]) if is_result else merge_operands([rest])
            if item.text in ASSIGNMENTS:
                destination = self.evaluate_binary(items[:index], 0)
                # In `c ? a = b : d`, this passes d to a as well.
                source = self.evaluate_assignment(items[index + 1 :])
                if item.text != "-=":
                    self.program.assign(destination, source.value, get_token(item))
                return Operand(destination.value + source.value, destination.type)
        return self.evaluate_binary(items, 0)

    def evaluate_binary(self, items: Items, level: int) -> Operand:
        if level == len(BINARY_LEVELS) or len(items) < 3:
            return self.evaluate_unary(items)
        operators, keeps_pointers = BINARY_LEVELS[level]
        indices = [
            index
            for index, item in enumerate(items)
            if item.text in operators and self.ends_operand(items, index - 1)
        ]
        if not indices:
            return self.evaluate_binary(items, level + 1)
        operands = []
        for start, end in pairwise([-1, *indices, len(items)]):
            operand = self.evaluate_binary(items[start + 1 : end], level + 1)
            if keeps_pointers and get_text(items, start) != "-":
                operands.append(operand)
        return merge_operands(operands)

    def ends_operand(self, items: Items, index: int) -> bool:
        text = get_text(items, index)
        if text == "(":
            is_call = is_identifier(get_text(items, index - 1))
            return is_call or not self.program.types.parse_type_name(get_contents(items[index]))
        return text in ("[", "{", "++", "--") or text[-1:].isalnum() or text[-1:] in ('"', "'", "_")

    def evaluate_unary(self, items: Items) -> Operand:
        first = get_text(items, 0)
        if not items or first in UNEVALUATED:
            return Operand()
        if first in PREFIXES:
            operand = self.evaluate_unary(items[1:])
            if first == "*":
                return self.program.dereference(operand)
            if first == "&":
                # A function has a value but no location.
                value = (operand.address or operand.value) + operand.enclosing
                pointer = operand.type.get_pointer()
                return Operand(value, pointer, enclosing=operand.enclosing, owner=operand.owner)
            return Operand() if first == "!" else operand
        if first == "(" and len(items) > 1 and (cast := self.parse_cast(items)):
            if items[1].text == "{":
                literal = self.program.get_variable(get_token(items[1]), cast)
                self.initialize_aggregate(literal, items[1])
                return self.apply_suffixes(literal, items[2:])
            operand = self.evaluate_unary(items[1:])
            if operand.type.is_structure(depth=1) and operand.type.base != cast.base:
                self.program.cast_types.add(cast.base)
            self.program.add_cache_type(cast, operand.value)
            return self.program.convert_value(operand.value, cast)
        return self.evaluate_postfix(items)

    def parse_cast(self, items: Items) -> Type | None:
        follows_cast = items[1].text == "{" or is_identifier(items[1].text)
        cast = self.program.types.parse_type_name(get_contents(items[0]))
        return cast or (Type() if follows_cast and len(get_contents(items[0])) == 1 else None)

    def evaluate_postfix(self, items: Items) -> Operand:
        program, first = self.program, items[0]
        token, contents = get_token(first), get_contents(first)
        if first.text == "(" and [item.text for item in contents] == ["{"]:
            return self.apply_suffixes(self.run_block(get_contents(contents[0])), items[1:])
        if first.text == "(":
            return self.apply_suffixes(self.evaluate(contents), items[1:])
        if first.text == "{":
            self.initialize_aggregate(Operand(), first)
        if not is_identifier(first.text):
            return self.apply_suffixes(Operand(), items[1:])

        symbol = self.find_symbol(first.text)
        if isinstance(symbol, Operand) and get_text(items, 1) == "(":
            call = self.evaluate_arguments(token, items[1])
            return self.apply_suffixes(call_pointer(program, symbol.value, call), items[2:])
        if isinstance(symbol, Operand):
            return self.apply_suffixes(symbol, items[1:])
        function = symbol if symbol and symbol.is_defined else None
        if get_text(items, 1) == "(":
            call = self.evaluate_arguments(token, items[1])
            if function and first.text not in program.shadowed_names:
                function.is_called = True
                return self.apply_suffixes(call_function(program, function, call), items[2:])
            return self.apply_suffixes(call_kernel(program, call), items[2:])
        if get_role(first.text):
            description = f"kept by the kernel, which may call {first.text}() as a callback"
            program.add_escape((program.retained,), token, description)
        if function:
            operand = Operand(program.graph.get_address(function.location))
        elif first.text.isupper() and len(items) == 1:
            operand = Operand()
        else:
            description = f"stored in {first.text}, which the module does not declare"
            operand = program.create_outside_location(token, description)
        return self.apply_suffixes(operand, items[1:])

    def evaluate_arguments(self, token: Token, parentheses: Item) -> Call:
        arguments, named_type = [], None
        for part in split_items(get_contents(parentheses), ","):
            declared = self.program.types.parse_type_name(part)
            named_type = named_type or declared
            arguments.append(Operand() if declared else self.evaluate_assignment(part))
        return Call(token, get_contents(parentheses), arguments, named_type)

    def apply_suffixes(self, operand: Operand, items: Items) -> Operand:
        program, index = self.program, 0
        while index < len(items):
            item = items[index]
            index += 1
            if item.text in (".", "->") and index < len(items):
                structure = program.dereference(operand) if item.text == "->" else operand
                operand = self.get_member(structure, get_token(items[index]))
                index += 1
            elif item.text == "[":
                self.evaluate(get_contents(item))
                element = program.dereference(operand)
                if operand.type.is_array:
                    element = replace(element, enclosing=operand.enclosing, owner=operand.owner)
                operand = element
            elif item.text == "(":
                is_method = get_text(items, index - 3) in (".", "->")
                call = self.evaluate_arguments(get_token(items[index - 1 - is_method]), item)
                operand = call_pointer(program, operand.value, call)
            elif item.text not in ("++", "--") and item.text[0] != '"':
                rest = items[index - is_identifier(item.text) :]
                value = operand.value + self.evaluate_unary(rest).value
                program.add_escape(value, get_token(item), "in an expression that was not parsed")
                return Operand(program.unknown)
        return operand

    def get_member(self, structure: Operand, name: Token) -> Operand:
        program = self.program
        start = structure.address + structure.enclosing
        if member := program.types.structures.get(structure.type.base, {}).get(name.text):
            operand = program.get_member_variable(member)
            enclosing = start if member.is_first else ()
            value = operand.value + enclosing if member.type.is_array else operand.value
            return Operand(value, operand.type, operand.address, enclosing, structure.owner)

        if PRIVATE_MEMBERS.fullmatch(name.text):
            operand = program.get_private_member(name.text)
            operand = replace(operand, value=operand.value + program.unknown)
        else:
            description = f"stored in the member {name.text} of a kernel structure"
            operand = program.create_outside_location(name, description)
        value, address = operand.value, operand.address
        if not structure.type.base:
            # It may be any structure, so also one of the module's.
            for member in program.find_members(name.text):
                variable = program.get_member_variable(member)
                value, address = value + variable.value, address + variable.address
        return Operand(value, Type(), address, start, structure.type)


def is_macro_prefix(items: Items) -> bool:
    """Whether `items` starts with an iterator, or with a macro call without a semicolon."""
    first = get_text(items, 0)
    return (
        is_identifier(first)
        and first not in ("return", *UNEVALUATED)
        and not skip_qualifiers(items, 0)
        and get_text(items, 1) == "("
        and is_identifier(get_text(items, 2))
    )


def merge_operands(operands: list[Operand]) -> Operand:
    """An operand that may have the value of any of `operands`."""
    value: Nodes = tuple(dict.fromkeys(node for operand in operands for node in operand.value))
    types = {
        operand.type.get_target().get_pointer()
        for operand in operands
        if operand.type.depth or operand.type.is_array
    }
    declared = types.pop() if len(types) == 1 else Type()
    return Operand(value, declared)
