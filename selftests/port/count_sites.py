#!/usr/bin/python3 -B
# SPDX-License-Identifier: MIT
"""count_sites.py KERNEL_SOURCE: the share of the kernel's allocation sites that ralloc's API has.

A site is a call, in drivers/, fs/ or net/, of an allocating function or macro that one of
HEADERS declares. The list of those comes from the kernel's source, not from ralloc.
"""

import re
import sys
from collections import Counter
from pathlib import Path

TARGET_SHARE = 0.98
HEADERS = ["slab", "string", "string_helpers", "sprintf", "device/devres", "fs", "mempool"]
ALLOCATOR = re.compile(
    r"(devm_)?(kv?[mzc]alloc|kv?realloc|[kv]*memdup|k?strn?dup|kv?asprintf)\w*|argv_split"
    r"|kmem_(cache|buckets)_([zv]?alloc|create)\w*|KMEM_CACHE\w*|alloc_inode_sb"
    r"|mempool_(create|init)_\w*(slab|kv?malloc)_pool"
)
NOT_ALLOCATORS = {"kmalloc_size_roundup", "kmalloc_index", "kmalloc_type"}
COMMENT_OR_STRING = re.compile(r'/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\\n])*"', re.DOTALL)
CALL = re.compile(rf"\b({ALLOCATOR.pattern})\s*\(")
RALLOC_INCLUDE = Path(__file__).resolve().parents[2] / "kmod/include/linux"


def read_code(path: Path) -> str:
    return COMMENT_OR_STRING.sub(" ", path.read_text(encoding="latin-1"))


def find_allocator_calls(path: Path) -> list[str]:
    return [match[1] for match in CALL.finditer(read_code(path))]


def find_ralloc_names(pattern: str) -> set[str]:
    """Return the slab names that ralloc's headers of this pattern have under its prefix."""
    code = "".join(read_code(path) for path in RALLOC_INCLUDE.glob(pattern))
    code = code.replace("ralloc_cache_", "ralloc_kmem_cache_")
    return set(re.findall(r"\bralloc_(\w+)", code.replace("RALLOC_CACHE", "ralloc_KMEM_CACHE")))


def main() -> int:
    source = Path(sys.argv[1])
    declared = {
        name
        for header in HEADERS
        for name in find_allocator_calls(source / f"include/linux/{header}.h")
    } - NOT_ALLOCATORS
    sites = Counter(
        name
        for directory in ("drivers", "fs", "net")
        for path in (source / directory).rglob("*.[ch]")
        for name in find_allocator_calls(path)
        if name in declared
    )
    provided, aliases = find_ralloc_names("ralloc*.h"), find_ralloc_names("ralloc_aliases.h")
    missing = Counter({name: count for name, count in sites.items() if name not in provided})
    alias_count = sum(sites[name] for name in aliases)
    share = 1 - missing.total() / sites.total()

    print(f"{sites.total():6} allocation sites")
    print(f"{sites.total() - missing.total() - alias_count:6} in calls that ralloc implements")
    print(f"{alias_count:6} in aliases of the kernel's own calls")
    for name, count in missing.most_common():
        print(f"{count:6} missing: {name}")
    print(f"{share:.2%} provided, target {TARGET_SHARE:.0%}")
    return int(share < TARGET_SHARE)


if __name__ == "__main__":
    sys.exit(main())
