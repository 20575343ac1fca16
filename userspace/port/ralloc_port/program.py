# SPDX-License-Identifier: MIT
"""What the analysis knows of a module: its locations, functions, slab calls and escapes.

All pointers to one of the module's structures share a location, as do all instances of
one member. That covers container_of() and the kernel's intrusive containers.
"""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from functools import cache, partial

from .declarations import Member, Type, TypeTable
from .graph import Graph, Node, Nodes
from .slab_api import CACHE_TAG, SLAB_NAMES, Role
from .source import Token


@dataclass(frozen=True)
class Operand:
    """The result of an expression.

    `address` points to its location, if it has one. `enclosing` points to the objects that
    start at that location, and `owner` is the type of the structure that it is part of.
    """

    value: Nodes = ()
    type: Type = field(default_factory=Type)
    address: Nodes = ()
    enclosing: Nodes = ()
    owner: Type | None = None


@dataclass(eq=False)
class Function:
    name: Token
    return_type: Type
    location: Node = field(default_factory=Node)
    result: Node = field(default_factory=Node)
    parameters: list[Node] = field(default_factory=list)
    is_defined: bool = False
    is_called: bool = False
    is_exposed: bool = False


@dataclass
class Site:
    """A slab call, or the tag in a `struct kmem_cache`. A macro's expansions share one."""

    role: Role
    memory: Node = field(default_factory=Node)
    caches: list[Node] = field(default_factory=list)
    consumed: list[Node] = field(default_factory=list)
    reason: str = ""


@dataclass
class Escape:
    """Code outside the module gets what `value` points to, and may free it."""

    value: Nodes
    token: Token
    description: str


class Program:
    def __init__(self, borrowers: frozenset[str]) -> None:
        self.borrowers = borrowers
        self.shadowed_names: frozenset[str] = frozenset()
        self.graph = Graph()
        self.types = TypeTable()
        self.symbols: dict[Hashable, Operand | Function] = {}
        self.functions: dict[Node, Function] = {}
        self.locations: dict[Hashable, Node] = defaultdict(Node)
        self.sites: dict[Token, Site] = {}
        self.allocations: dict[Node, Node] = {}  # from the result of a call to its memory
        self.allocated_types: dict[Node, set[str]] = {}
        self.cast_types: set[str] = set()  # structures to which another one's pointer is cast
        self.may_alias = cache(self.types.may_alias)
        self.escapes: list[Escape] = []
        self.links: list[Escape] = []
        self.uses_va_arg = False
        self.freed = Node()
        self.retained = Node()  # what the kernel keeps for the module

        # `outside` stands for all memory and functions that are not the module's.
        self.outside = Node()
        self.unknown = self.graph.get_address(self.outside)
        self.escaped = Node()
        self.graph.add_watcher([self.escaped], self.expose_location)
        self.graph.add_copy(self.unknown, self.escaped)

    def is_own_structure(self, declared: Type) -> bool:
        return declared.base in self.types.structures

    def is_own_pointer(self, declared: Type) -> bool:
        return declared.depth == 1 and self.is_own_structure(declared)

    def find_members(self, name: str) -> list[Member]:
        return [members[name] for members in self.types.structures.values() if name in members]

    def add_escape(self, value: Nodes, token: Token, description: str) -> None:
        if value and value != self.unknown:
            self.escapes.append(Escape(value, token, description))
            self.graph.add_copy(value, self.escaped)

    def create_outside_location(self, token: Token, description: str) -> Operand:
        location = Node()
        self.add_escape((location,), token, description)
        return Operand(self.unknown, address=self.graph.get_address(location))

    def expose_location(self, location: Node) -> None:
        """Code outside the module may read and write `location`, or call it."""
        self.graph.add_copy([location], self.escaped)
        self.graph.add_copy(self.unknown, location)
        self.expose_function(location)

    def expose_function(self, location: Node) -> None:
        function = self.functions.get(location)
        if function and not function.is_exposed:
            function.is_exposed = True
            description = f"returned by {function.name.text}(), which other code calls"
            self.add_escape((function.result,), function.name, description)
            for parameter in function.parameters:
                self.graph.add_copy(self.unknown, parameter)

    def get_location(self, key: Hashable, declared: Type) -> Node:
        if not declared.is_structure(depth=1):
            return self.locations[key,]
        base = declared.base
        location = self.locations[base if self.is_own_pointer(declared) else (key, base)]
        location.accepts = location.accepts or partial(self.may_point_to, base)
        return location

    def may_point_to(self, base: str, target: Node) -> bool:
        """Without this filter, one `void *` member would mix all types that pass through it."""
        allocated_types = self.allocated_types.get(target)
        if not allocated_types or base in self.cast_types:
            return target not in self.functions
        return any(self.may_alias(allocated, base) for allocated in allocated_types)

    def record_allocated_type(self, value: Nodes, declared: Type) -> None:
        """An allocation has the type of the pointer that first receives it."""
        for node in value:
            if node in self.allocations and self.is_own_pointer(declared):
                self.allocated_types.setdefault(self.allocations[node], set()).add(declared.base)

    def get_variable(self, key: Hashable, declared: Type) -> Operand:
        if not declared.holds_pointers():
            return Operand(type=declared, address=self.graph.get_address(self.locations[None]))
        location = self.get_location(key, declared)
        address = self.graph.get_address(location)
        self.add_cache_type(declared, (location,))
        return Operand(address if declared.is_array else (location,), declared, address)

    def get_private_member(self, name: str) -> Operand:
        member = self.get_variable(name, Type("void", 1))
        self.graph.add_copy(member.value, self.retained)
        return member

    def get_member_variable(self, member: Member) -> Operand:
        if not member.is_in_union or member.type.is_array or not member.type.depth:
            return self.get_variable(member.storage, member.type)
        storage = self.get_variable(member.storage, Type())
        self.add_cache_type(member.type, storage.value)
        return replace(self.convert_value(storage.value, member.type), address=storage.address)

    def add_cache_type(self, declared: Type, value: Nodes) -> None:
        """If `declared` names `struct kmem_cache`, it changes with the caches in `value`."""
        tag = declared.tag
        if tag and SLAB_NAMES.get(tag.text, tag.text) == CACHE_TAG:
            for _ in range(declared.depth - 1):
                value = self.graph.add_load(value)
            self.sites.setdefault(tag, Site(Role(cache=0))).caches += value

    def convert_value(self, value: Nodes, declared: Type) -> Operand:
        if not declared.holds_pointers():
            return Operand(type=declared)
        if self.is_own_pointer(declared):
            location = self.get_location(None, declared)
            self.record_allocated_type(value, declared)
            self.graph.add_copy(value, location)
            value = (location,)
        return Operand(value, declared)

    def assign(self, destination: Operand, value: Nodes, token: Token) -> None:
        if not destination.type.holds_pointers():
            return
        if destination.address:
            self.record_allocated_type(value, destination.type)
            self.graph.add_store(value, destination.address)
        else:
            self.add_escape(value, token, "assigned to the result of a kernel macro")

    def dereference(self, pointer: Operand) -> Operand:
        declared = pointer.type.get_target()
        address = pointer.address if pointer.type.is_array and pointer.address else pointer.value
        value = () if declared.is_structure() else self.graph.add_load(address)
        if pointer.type.base == "function" and not declared.depth:
            value = pointer.value
        return Operand(self.convert_value(value, declared).value, declared, address, (), declared)
