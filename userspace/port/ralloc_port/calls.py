# SPDX-License-Identifier: MIT
"""What a call does with its arguments."""

from collections.abc import Sequence
from dataclasses import dataclass

from . import kernel_api
from .declarations import Type
from .graph import Node, Nodes
from .program import Escape, Function, Operand, Program, Site
from .slab_api import ACCOUNTING_FLAGS, ALLOCATE, SLAB_ONLY_CALLS, Role, get_role
from .source import Items, Token, walk_tokens


@dataclass
class Call:
    """`named_type` is set if an argument is a type, as with container_of()."""

    token: Token
    items: Items
    arguments: Sequence[Operand]
    named_type: Type | None = None

    def get_argument(self, index: int) -> Operand:
        return self.arguments[index] if index < len(self.arguments) else Operand()

    def get_values(self, start: int = 0) -> Nodes:
        return tuple(node for argument in self.arguments[start:] for node in argument.value)


def call_function(program: Program, function: Function, call: Call) -> Operand:
    for argument, parameter in zip(call.arguments, function.parameters, strict=False):
        program.graph.add_copy(argument.value, parameter)
    if program.uses_va_arg and function.name.text not in program.borrowers:
        variadic = call.get_values(len(function.parameters))
        program.add_escape(variadic, call.token, f"a variadic argument of {function.name.text}()")
    return program.convert_value((function.result,), function.return_type)


def call_pointer(program: Program, callee: Nodes, call: Call) -> Operand:
    result, name = Node(), call.token.text

    def connect_target(target: Node) -> None:
        if function := program.functions.get(target):
            program.graph.add_copy(call_function(program, function, call).value, result)
        elif target is program.outside:
            if name not in program.borrowers and not kernel_api.BORROWING_METHODS.fullmatch(name):
                description = f"passed to the function pointer {name}".removesuffix(" (")
                program.add_escape(call.get_values(), call.token, description)
            program.graph.add_copy(program.unknown, result)

    program.graph.add_watcher(callee or program.unknown, connect_target)
    return Operand((result,))


def call_slab(program: Program, role: Role, call: Call) -> Operand:
    graph = program.graph
    site = program.sites.setdefault(call.token, Site(role))
    if role.allocates and any(token.text in ACCOUNTING_FLAGS for token in walk_tokens(call.items)):
        site.reason = "slab charges it to a cgroup"
    graph.add_watcher(call.get_values(), program.expose_function)
    if role.cache is not None:
        site.caches += call.get_argument(role.cache).value

    consumed: Nodes = ()
    if role.consumed is not None:
        consumed = call.get_argument(role.consumed).value
        consumed = graph.add_load(consumed) if role.is_bulk else consumed
        site.consumed += consumed
    if role.frees:
        graph.add_copy(consumed, program.freed)
    if not role.allocates:
        return Operand()

    memory = graph.get_address(site.memory)
    program.allocations[memory[0]] = site.memory
    if role.copied is not None:
        graph.add_copy(graph.add_load(call.get_argument(role.copied).value), site.memory)
    if role.output is not None:
        graph.add_store(memory, call.get_argument(role.output).value)
        return Operand()
    if "mempool" in call.token.text:
        # The pool's elements are the same site as the pool.
        graph.add_copy(memory, site.memory)
    return Operand(memory + consumed)


def call_container(program: Program, container: Node, call: Call) -> Operand:
    name = call.token.text
    program.graph.add_copy([container], program.retained)
    if "for_each" in name:
        for cursor in call.arguments[1:]:
            program.graph.add_store((container,), cursor.address)
    elif "gang" in name or "extract" in name:
        program.graph.add_store((container,), call.get_argument(1).value)
    else:
        program.graph.add_copy(call.get_values(1), container)
    return Operand((container, *program.unknown))


def call_borrower(program: Program, call: Call) -> Operand:
    """A callback among the arguments may get any of the others."""
    values = call.get_values()

    def connect_callback(target: Node) -> None:
        if function := program.functions.get(target):
            program.expose_function(target)
            for parameter in function.parameters:
                program.graph.add_copy(values, parameter)

    program.graph.add_watcher(values, connect_callback)
    return Operand()


def call_linker(program: Program, call: Call) -> Operand:
    name, first = call.token.text, call.get_argument(0)
    for argument in call.arguments:
        if argument.owner and not program.is_own_structure(argument.owner):
            link = Escape(argument.enclosing, call.token, f"passed to {name}()")
            if kernel_api.LIST_INSERTERS.fullmatch(name) and argument is first:
                # The kernel may free an entry of its own type from the list.
                program.add_escape(link.value, link.token, link.description)
            program.links.append(link)
    program.graph.add_copy(call.get_values(), program.retained)
    call_borrower(program, call)
    if not call.named_type or not program.is_own_structure(call.named_type):
        return Operand(first.value + program.unknown, (call.named_type or Type()).get_pointer())
    # An object may have been allocated as a structure that it starts with.
    is_typed = program.is_own_structure(first.type) or first.type.base == "void"
    return program.convert_value(first.value if is_typed else (), call.named_type.get_pointer())


def call_known(program: Program, call: Call) -> Operand | None:
    """Apply a call that does not free its arguments. Return None for any other."""
    graph, name, first = program.graph, call.token.text, call.get_argument(0)
    if kernel_api.READERS.fullmatch(name):
        return first
    if kernel_api.WRITERS.fullmatch(name):
        program.assign(first, call.get_argument(1).value, call.token)
        return first
    if kernel_api.EXCHANGERS.fullmatch(name):
        graph.add_store(call.get_values(1), first.value)
        return program.dereference(first)
    if kernel_api.COPIERS.fullmatch(name):
        graph.add_store(graph.add_load(call.get_argument(1).value), first.value)
        return Operand(first.value)
    if kernel_api.ACCESSORS.fullmatch(name):
        call_borrower(program, call)
        return Operand(call.get_values())
    if kernel_api.POOL_ALLOCATORS.fullmatch(name):
        return Operand(graph.add_load(first.value))
    if kernel_api.POOL_FREES.fullmatch(name):
        graph.add_copy(graph.add_load(first.value) + call.get_values(), program.freed)
        return Operand()
    if name in kernel_api.PRIVATE_SETTERS:
        index, member = kernel_api.PRIVATE_SETTERS[name]
        program.assign(
            program.get_private_member(member), call.get_argument(index).value, call.token
        )
        return Operand(program.unknown)
    for container, pattern in kernel_api.CONTAINERS.items():
        if pattern.fullmatch(name):
            return call_container(program, program.locations[container], call)
    if kernel_api.LINKERS.fullmatch(name):
        return call_linker(program, call)
    if name in program.borrowers or kernel_api.BORROWERS.fullmatch(name):
        return call_borrower(program, call)
    return None


def call_kernel(program: Program, call: Call) -> Operand:
    """Apply a call to a function or macro that the module does not define."""
    name = call.token.text
    if role := get_role(name):
        if name not in program.shadowed_names:
            return call_slab(program, role, call)
        if role.allocates:
            program.sites[call.token] = Site(ALLOCATE, reason=f"the module redefines {name}()")
    for pattern, reason in SLAB_ONLY_CALLS.items():
        if pattern.fullmatch(name):
            program.sites[call.token] = Site(ALLOCATE, reason=reason)

    if result := call_known(program, call):
        return result
    program.add_escape(call.get_values(), call.token, f"passed to {name}()")
    return Operand(program.unknown)
