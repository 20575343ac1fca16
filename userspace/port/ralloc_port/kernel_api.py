# SPDX-License-Identifier: MIT
"""Kernel functions and members that never free the memory that they are given.

Anything that is not listed here is assumed to free it. Each pattern must match a whole name.
"""

import re


def compile_names(patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns.split()))


# They use their arguments, and return no pointer into them.
BORROWERS = compile_names(r"""
    (un)?likely IS_ERR(_OR_NULL)? PTR_ERR(_OR_ZERO)? ZERO_OR_NULL_PTR IS_ALIGNED offset_in_page
    (VM_)?(WARN|BUG)(_ON)?(_ONCE)? BUILD_BUG_ON\w* static_assert ARRAY_SIZE offsetof(end)?
    struct_size flex_array_size sizeof_field prefetchw? kmemleak_\w+ lockdep_\w+
    mem(cmp|zero_explicit) str(n?len|n?(case)?cmp|scpy\w*|lcat|c?spn) sysfs_streq kstrto\w+
    match_(int|u64|uint|string) v?s(c?n)?printf sscanf sysfs_emit(_at)? seq_(printf|puts|write)
    seq_(show_option|escape) no_printk KUNIT_STATIC_STUB_REDIRECT ipv6_addr_\w+ ether_addr_\w+
    vfs_([gs]et|list)xattr (kern_path|vfs_path_lookup) percpu_(down|up)_(read|write) d_path
    seqcount_\w+ (read|write)_seq\w+ percpu_counter_\w+ blk_rq_map_kern crypto_memneq
    printk\w* pr_\w+ print_hex_dump\w* trace_\w+ KUNIT_(EXPECT|ASSERT|FAIL)\w*
    (net)?dev_(emerg|crit|err|warn|notice|info|dbg)(_once|_ratelimited|_probe)?
    _*copy_(to|from)_(user|iter)(_full)? copy_from_sockptr (get|put)_user strncpy_from_user
    simple_(read_from|write_to)_buffer memcpy_(to|from)_(page|folio|msg) memcpy_(to|from)io
    get_random_bytes (get|put)_unaligned\w* crc32\w* jhash\w* hash_(ptr|long) full_name_hash
    nla_put(_string)? nla_memcpy nla_strscpy skb_put_data skb_copy_bits kernel_(read|write)
    (raw_)?spin_\w+ (read|write)_(un|try)?lock\w* rwlock_init mutex_\w+ (scoped_)?guard
    init_rwsem (down|up)(_read|_write)?(_trylock|_killable|_interruptible|_nested)? sema_init
    (atomic|refcount)_\w+ _*(test_and_)?(set|clear|change|assign|test)_bit(_lock|_unlock)?
    bitmap_(zero|fill|set|clear|copy|empty|full|weight|and|andnot|or|equal)
    find_(first|next|last)(_zero)?_bit for_each_(set|clear)_bit
    init_waitqueue_head waitqueue_active wake_up\w* wait_event\w* (re)?init_completion
    complete(_all)? wait_for_completion\w* sort(_r)? sg_(init_one|set_buf) dma_map_single
    sg_(init_table|set_page|page|next|mark_end|dma_len) for_each_sg ip_fast_csum csum_partial
    (un)?pin_user_pages\w* blk_mq_(alloc|free)_tag_set blk_mq_map_queues
    devm_k([mzc]alloc|memdup|strdup|v?asprintf)\w*
""")

# Members of operation tables that, by convention, only use their arguments.
BORROWING_METHODS = compile_names("show store")

# They define tracepoints, which only read.
TRACE_MACROS = compile_names(r"TRACE_EVENT\w* DECLARE_EVENT_CLASS DEFINE_EVENT\w*")

# Their result may point into any argument.
ACCESSORS = compile_names(r"""
    mem(cpy|move|set(16|32|64)?|chr(_inv)?) str(n?cpy|n?cat|[rn]?chr(nul)?|n?str|pbrk|im|strip)
    strreplace skip_spaces ERR_CAST ERR_PTR PTR_ALIGN(_DOWN)? ALIGN(_DOWN)? (min|max)(_t)? bsearch
""")
COPIERS = compile_names("memcpy memmove")

# They keep the address of a structure that is embedded in an object. The module gets the
# object back by its type, with container_of().
LINKERS = compile_names(r"""
    container_of(_const)? from_timer timer_container_of from_work to_delayed_work
    INIT_(LIST_HEAD|HLIST_(HEAD|NODE)|(DELAYED_)?WORK) init_llist_head _*(h|l)?list_\w+
    hash_(init|add|del|empty|for_each)\w* rb_\w+ RB_\w+ rbtree_postorder_for_each_entry_safe
    rhashtable_(init|destroy|lookup|insert|remove|replace)\w* kref_\w+ call_rcu
    (queue|schedule|mod|cancel|flush)(_delayed)?_work(_on|_sync)? (hr)?timer_\w+
    (add|mod|del)_timer\w*
    config_(item|group)_(init|get|put|set_name|name)\w* configfs_add_default_group to_config_group
    kobject_(init|init_and_add|add|get|put|del|uevent|name)
    kthread_(run|create)\w*
""")
LIST_INSERTERS = compile_names(r"_*[hl]?list_(add|move)\w*")

# They keep a pointer that follows their first argument, and return one that was kept.
CONTAINERS = {
    "xarray": compile_names(r"_*xa_\w+"),
    "radix tree": compile_names(r"radix_tree_(insert|lookup|gang_lookup|delete|delete_item)"),
    "idr": compile_names(r"idr_(alloc\w*|find|remove|replace|init\w*|destroy|for_each_entry\w*)"),
    "atomic": compile_names(r"atomic(64|_long)_\w+"),
    "driver data": compile_names(
        r"(dev|pci|platform|spi)_[gs]et_drvdata (usb_[gs]et_intf|i2c_[gs]et_client)data"
    ),
}

# They store the argument at this index in one of PRIVATE_MEMBERS.
PRIVATE_SETTERS = {"blk_mq_alloc_disk": (2, "queuedata"), "debugfs_create_file": (3, "i_private")}

# Their result is their first argument.
READERS = compile_names(r"""
    READ_ONCE data_race no_free_ptr rcu_access_pointer (s?rcu|rtnl)_dereference\w*
    list_(next|prev)_entry
""")
# They assign their second argument to their first, and may return its old value.
WRITERS = compile_names("WRITE_ONCE rcu_assign_pointer RCU_INIT_POINTER rcu_replace_pointer")
# They read what their first argument points to, and may store their last argument there.
EXCHANGERS = compile_names(r"(cmp)?xchg(_\w+)? smp_(store_release|load_acquire) strsep")

POOL_ALLOCATORS = compile_names("mempool_alloc")
POOL_FREES = compile_names("mempool_(free|destroy|exit)")

# Members of the kernel's structures that belong to the module which sets them.
PRIVATE_MEMBERS = compile_names(r"""
    private_data s_fs_info fs_private i_private d_fsdata driver_data queuedata sk_user_data
""")
