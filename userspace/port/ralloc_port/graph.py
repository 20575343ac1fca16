# SPDX-License-Identifier: MIT
"""An inclusion-based (Andersen) points-to graph."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field


@dataclass(eq=False, slots=True)
class Node:
    """A value or a memory location. `targets` has the locations that it may point to.

    A location for which `accepts` returns False is never added to them.
    """

    targets: set[Node] = field(default_factory=set)
    successors: set[Node] = field(default_factory=set)
    watchers: list[Callable[[Node], None]] = field(default_factory=list)
    accepts: Callable[[Node], bool] | None = None


Nodes = tuple[Node, ...]


class Graph:
    """Constraints may be added in any order, also by a watcher while solve() runs."""

    def __init__(self) -> None:
        self.pending: dict[Node, set[Node]] = {}
        self.queue: deque[Node] = deque()
        self.addresses: dict[Node, Node] = {}
        self.loads: dict[Node, Node] = {}

    def add_targets(self, node: Node, targets: set[Node]) -> None:
        if added := targets - node.targets:
            if node not in self.pending:
                self.queue.append(node)
            self.pending.setdefault(node, set()).update(added)

    def get_address(self, location: Node) -> Nodes:
        if location not in self.addresses:
            self.addresses[location] = Node({location})
        return (self.addresses[location],)

    def add_copy(self, sources: Iterable[Node], destination: Node) -> None:
        for source in sources:
            if destination not in source.successors:
                source.successors.add(destination)
                self.add_targets(destination, source.targets)

    def add_watcher(self, nodes: Iterable[Node], watcher: Callable[[Node], None]) -> None:
        """Call `watcher` with each location that `nodes` point to, now or later."""
        for node in nodes:
            node.watchers.append(watcher)
            for target in list(node.targets):
                watcher(target)

    def add_store(self, sources: Nodes, pointers: Nodes) -> None:
        if sources:
            self.add_watcher(pointers, lambda target: self.add_copy(sources, target))

    def add_load(self, pointers: Nodes) -> Nodes:
        return tuple(self.loads.get(pointer) or self.create_load(pointer) for pointer in pointers)

    def create_load(self, pointer: Node) -> Node:
        result = self.loads[pointer] = Node()
        self.add_watcher([pointer], lambda target: self.add_copy([target], result))
        return result

    def solve(self) -> None:
        while self.queue:
            node = self.queue.popleft()
            added = self.pending.pop(node) - node.targets
            if node.accepts:
                added = set(filter(node.accepts, added))
            node.targets |= added
            for successor in node.successors:
                self.add_targets(successor, added)
            for watcher in list(node.watchers):
                for target in added:
                    watcher(target)


def get_targets(nodes: Iterable[Node]) -> set[Node]:
    return set().union(*(node.targets for node in nodes))
