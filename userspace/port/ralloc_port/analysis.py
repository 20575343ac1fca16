# SPDX-License-Identifier: MIT
"""The analysis of a whole module: types, then symbols, then code."""

from dataclasses import dataclass
from pathlib import Path

from .declarations import Declarator, Type
from .evaluator import Evaluator, is_macro_prefix, split_statements
from .graph import Node, get_targets
from .kernel_api import TRACE_MACROS
from .macros import Preprocessor
from .program import Function, Operand, Program
from .slab_api import ROLES
from .source import Item, Items, Source, get_contents, get_text, get_token, split_items


@dataclass
class Definition:
    """A top-level declaration or macro call, with the function body that follows it."""

    path: Path
    items: Items
    body: Item | None
    declarators: list[Declarator] | None

    def get_symbol_key(self, name: str) -> str | tuple[Path, str]:
        is_static = self.path.suffix == ".c" and any(item.text == "static" for item in self.items)
        return (self.path, name) if is_static else name


def parse_definitions(program: Program, sources: list[Source]) -> list[Definition]:
    preprocessor = Preprocessor(sources)
    defined_names = preprocessor.function_names | preprocessor.macros.keys()
    program.shadowed_names = frozenset(defined_names & ROLES.keys())
    definitions = []
    # Headers come first, for their typedefs.
    for source in sorted(sources, key=lambda source: source.path.suffix != ".h"):
        code = preprocessor.expand_file(source.path, program.shadowed_names)
        for statement, body in split_statements(code):
            items = statement
            while is_macro_prefix(items):
                definitions.append(Definition(source.path, items[:2], None, None))
                items = items[2:]
            declarators = program.types.parse_declaration(items)
            definitions.append(Definition(source.path, items, body, declarators))
    return definitions


def parse_parameters(program: Program, function: Declarator) -> list[Declarator]:
    parameters = []
    for part in split_items(function.parameters or (), ","):
        if get_text(part, 0) != "...":
            parsed = program.types.parse_declaration(part, is_abstract=True)
            parameter = parsed[0] if parsed else Declarator(None, Type())
            if parameter.type.is_array:
                parameter.type = parameter.type.get_target().get_pointer()
            parameters.append(parameter)
    return parameters


def declare_symbols(program: Program, definition: Definition) -> None:
    for declarator in definition.declarators or []:
        if not declarator.name:
            continue
        key = definition.get_symbol_key(declarator.name.text)
        if declarator.parameters is None:
            program.symbols[key] = program.get_variable(("global", key), declarator.type)
            continue
        function = program.symbols.get(key)
        if not isinstance(function, Function):
            function = program.symbols[key] = Function(declarator.name, declarator.type)
            program.functions[function.location] = function
        function.is_defined |= bool(definition.body)
        program.add_cache_type(declarator.type, (function.result,))
        for index, parameter in enumerate(parse_parameters(program, declarator)):
            if index == len(function.parameters):
                function.parameters.append(Node())
            program.add_cache_type(parameter.type, (function.parameters[index],))


def run_function(program: Program, definition: Definition, body: Item) -> None:
    declarator = (definition.declarators or [Declarator(None, Type())])[0]
    name = declarator.name
    function = program.symbols.get(definition.get_symbol_key(name.text)) if name else None
    if not isinstance(function, Function):
        # A kernel macro, such as SYSCALL_DEFINE1(), stands for the function's header.
        function = Function(get_token(body), Type())
        program.functions[function.location] = function
    evaluator = Evaluator(program, definition.path, function)
    for parameter, value in zip(
        parse_parameters(program, declarator), function.parameters, strict=False
    ):
        if parameter.name:
            variable = evaluator.declare_variable(parameter.name, parameter.type)
            program.assign(variable, (value,), parameter.name)
    evaluator.run_block(get_contents(body))


def run_definition(program: Program, definition: Definition) -> None:
    evaluator = Evaluator(program, definition.path)
    if definition.body:
        run_function(program, definition, definition.body)
    elif definition.declarators is None and not TRACE_MACROS.fullmatch(
        get_text(definition.items, 0)
    ):
        evaluator.run_statement(definition.items)
    for declarator in definition.declarators or []:
        symbol = evaluator.find_symbol(declarator.name.text) if declarator.name else None
        if isinstance(symbol, Operand):
            evaluator.initialize(symbol, declarator)


def expose_extern_variables(program: Program, definitions: list[Definition]) -> None:
    """A variable that the module declares but does not define is another module's."""
    declared, defined = {}, set()
    for definition in definitions:
        for declarator in definition.declarators or []:
            if declarator.name and get_text(definition.items, 0) == "extern":
                declared[declarator.name.text] = declarator.name
            elif declarator.name:
                defined.add(declarator.name.text)
    for name, token in declared.items():
        symbol = program.symbols.get(name)
        if name not in defined and isinstance(symbol, Operand):
            program.add_escape(symbol.value, token, f"stored in {name}, which is defined elsewhere")
            program.assign(symbol, program.unknown, token)


def expose_untyped_links(program: Program) -> None:
    """An object in a list or a work item can be followed only if it has a type of the module's."""
    typed = get_targets(program.locations[base] for base in program.types.structures)
    for link in program.links:
        untyped = Node(get_targets(link.value) - typed)
        program.add_escape((untyped,), link.token, link.description)


def analyze_module(sources: list[Source], borrowers: frozenset[str]) -> Program:
    program = Program(borrowers)
    program.uses_va_arg = any(each.text == "va_arg" for source in sources for each in source.tokens)
    definitions = parse_definitions(program, sources)
    for definition in definitions:
        declare_symbols(program, definition)
    for definition in definitions:
        run_definition(program, definition)
    expose_extern_variables(program, definitions)
    program.graph.solve()
    # A kernel macro can paste a callback's name together, as DEVICE_ATTR_RW() does.
    for location, function in program.functions.items():
        if not function.is_called and location not in program.graph.addresses:
            program.expose_function(location)
    program.graph.solve()
    expose_untyped_links(program)
    program.graph.solve()
    return program
