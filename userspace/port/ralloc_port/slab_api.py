# SPDX-License-Identifier: MIT
"""The slab calls that ralloc-port knows: their roles, and their names in ralloc."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Role:
    """What a call does. Each integer is the index of an argument."""

    allocates: bool = False
    creates_cache: bool = False
    cache: int | None = None  # a struct kmem_cache
    consumed: int | None = None  # memory that the call must recognise
    frees: bool = False
    is_bulk: bool = False  # `consumed` or `output` points to the pointers
    output: int | None = None  # where the call stores what it allocates
    copied: int | None = None  # memory whose contents the result has


ALLOCATE = Role(allocates=True)
FREE = Role(consumed=0, frees=True)

ROLES = {
    name: role
    for names, role in [
        (
            """kmalloc kzalloc kcalloc kmalloc_array kmalloc_node kzalloc_node kcalloc_node
            kmalloc_array_node kmalloc_track_caller kmalloc_node_track_caller kvmalloc kvzalloc
            kvcalloc kvmalloc_array kvmalloc_node kvzalloc_node kvcalloc_node kvmalloc_node_align
            kmalloc_obj kzalloc_obj kvmalloc_obj kvzalloc_obj kmalloc_objs kzalloc_objs
            kvmalloc_objs kvzalloc_objs kmalloc_flex kzalloc_flex kvmalloc_flex kvzalloc_flex
            kmemdup_nul kstrdup kstrndup kstrdup_const kstrdup_and_replace kasprintf kvasprintf
            kvasprintf_const memdup_user vmemdup_user memdup_array_user vmemdup_array_user
            memdup_user_nul strndup_user mempool_create_kmalloc_pool""",
            ALLOCATE,
        ),
        ("kmemdup kmemdup_array kvmemdup", Role(allocates=True, copied=0)),
        (
            """krealloc krealloc_array krealloc_node krealloc_node_align kvrealloc kvrealloc_node
            kvrealloc_node_align""",
            Role(allocates=True, consumed=0, copied=0),
        ),
        (
            """kfree kvfree kvfree_atomic kfree_sensitive kvfree_sensitive kfree_const kfree_rcu
            kvfree_rcu kfree_rcu_mightsleep kvfree_rcu_mightsleep kfree_rcu_nolock""",
            FREE,
        ),
        ("kfree_bulk", Role(consumed=1, frees=True, is_bulk=True)),
        ("ksize", Role(consumed=0)),
        (
            "kmem_cache_create kmem_cache_create_usercopy KMEM_CACHE KMEM_CACHE_USERCOPY",
            Role(allocates=True, creates_cache=True),
        ),
        ("kmem_cache_alloc kmem_cache_zalloc kmem_cache_alloc_node", Role(allocates=True, cache=0)),
        ("kmem_cache_alloc_bulk", Role(allocates=True, cache=0, output=3, is_bulk=True)),
        ("kmem_cache_free", Role(cache=0, consumed=1, frees=True)),
        ("kmem_cache_free_bulk", Role(cache=0, consumed=2, frees=True, is_bulk=True)),
        ("kmem_cache_destroy", Role(cache=0, consumed=0, frees=True)),
        ("kmem_cache_shrink kmem_cache_size", Role(cache=0)),
        ("mempool_create_slab_pool", Role(allocates=True, cache=1)),
        ("mempool_init_slab_pool", Role(allocates=True, cache=2, output=0)),
        ("mempool_init_kmalloc_pool", Role(allocates=True, output=0)),
    ]
    for name in names.split()
}

# ralloc would pass these on, so converting them gains nothing.
SLAB_ONLY_CALLS = {
    re.compile(
        r"devm_k([mzc]alloc|realloc|memdup|strdup|v?asprintf)\w*"
    ): "the driver core frees it",
    re.compile(r"alloc_inode_sb|kmem_cache_alloc_lru"): "slab charges it to a cgroup",
    re.compile(r"kmalloc_nolock|kmem_buckets_v?alloc\w*"): "only slab provides this call",
}
ACCOUNTING_FLAGS = ("GFP_KERNEL_ACCOUNT", "__GFP_ACCOUNT", "SLAB_ACCOUNT")
CACHE_TAG = "kmem_cache"


def get_ralloc_name(name: str) -> str:
    if name.startswith("KMEM_CACHE"):
        return "RALLOC" + name.removeprefix("KMEM")
    return "ralloc_" + name.removeprefix("kmem_")


# A module that is partly converted has these too.
SLAB_NAMES = {get_ralloc_name(name): name for name in [*ROLES, CACHE_TAG]}


def get_role(name: str) -> Role | None:
    return ROLES.get(SLAB_NAMES.get(name, name))
