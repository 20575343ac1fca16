# SPDX-License-Identifier: MIT
"""Which sites are converted, and why the others stay on slab."""

from collections import defaultdict
from dataclasses import dataclass

from .graph import Node, get_targets
from .program import Program
from .source import Token


@dataclass(frozen=True)
class Reason:
    """Why an allocation stays on slab. `token` is the code that causes it, if that is elsewhere."""

    description: str
    token: Token | None = None


@dataclass
class Plan:
    renamed: set[Token]
    converted_allocations: list[Token]
    kept_allocations: dict[Token, Reason]


def find_direct_reasons(program: Program, unreachable: set[Token]) -> dict[Token, Reason]:
    """Find the sites that must stay whatever happens to the others."""
    escapes: dict[Node, Reason] = {}
    for escape in sorted(program.escapes, key=lambda escape: get_position(escape.token)):
        for target in get_targets(escape.value):
            escapes.setdefault(target, Reason(escape.description, escape.token))
    caches = {site.memory for site in program.sites.values() if site.role.creates_cache}

    reasons = {}
    for token, site in program.sites.items():
        used_caches = get_targets(site.caches)
        if site.reason:
            reasons[token] = Reason(site.reason)
        elif site.memory in program.escaped.targets:
            indirect = Reason("stored in memory that other code can reach")
            reasons[token] = escapes.get(site.memory, indirect)
        elif site.role.allocates and site.memory not in program.freed.targets:
            reasons[token] = Reason("no call in the module frees it")
        elif site.role.cache is not None and not (used_caches and used_caches <= caches):
            reasons[token] = Reason("the module did not create the cache", token)
        elif token in unreachable:
            reasons[token] = Reason(f"Coccinelle cannot rewrite {token.text}", token)
    return reasons


def find_dependents(program: Program) -> dict[Token, list[Token]]:
    """Map each site to those that can be converted only if it is."""
    creators = {site.memory: token for token, site in program.sites.items()}
    dependents = defaultdict(list)
    for token, site in program.sites.items():
        for memory in get_targets(site.consumed) & creators.keys():
            dependents[token].append(creators[memory])
        # A cache changes together with its declarations and calls.
        for cache in get_targets(site.caches) & creators.keys():
            dependents[token].append(creators[cache])
            dependents[creators[cache]].append(token)
    return dependents


def get_position(token: Token) -> tuple[str, int]:
    return str(token.path), token.offset


def create_plan(program: Program, unreachable: set[Token]) -> Plan:
    """`unreachable` has the tokens that cannot be renamed."""
    direct_reasons = find_direct_reasons(program, unreachable)
    reasons = dict(direct_reasons)
    dependents = find_dependents(program)
    queue = sorted(reasons, key=get_position)
    for token in queue:
        cause = reasons[token]
        if program.sites[token].role.allocates and token in direct_reasons:
            cause = Reason(f"tied to a {token.text}() that stays on slab", token)
        for dependent in dependents[token]:
            if dependent not in reasons:
                reasons[dependent] = cause
                queue.append(dependent)

    slab_sites = [
        token
        for token in sorted(program.sites, key=get_position)
        if not token.text.lower().startswith("ralloc_")
    ]
    allocations = [token for token in slab_sites if program.sites[token].role.allocates]
    converted = [token for token in allocations if token not in reasons]
    kept = {token: reasons[token] for token in allocations if token in reasons}
    # Every free is converted, as a safety margin: ralloc's accept slab's memory.
    renamed = {token for token in slab_sites if token not in reasons}
    return Plan(renamed if converted else set(), converted, kept)
