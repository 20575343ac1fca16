// SPDX-License-Identifier: GPL-2.0-only
#include <linux/cred.h>
#include <linux/sched/signal.h>
#include <linux/xarray.h>

#include "process/heap_table.h"

/* Its lock keeps an entry from being removed while a reference is taken. */
static DEFINE_XARRAY_FLAGS(heap_table, XA_FLAGS_ALLOC1 | XA_FLAGS_ACCOUNT);
static u32 next_id;

/* Add a heap that is ready to be inspected. */
int ralloc_heap_table_add(struct ralloc_heap_entry *entry)
{
	return min(xa_alloc_cyclic(&heap_table, &entry->id, entry, xa_limit_31b, &next_id,
				   GFP_KERNEL | __GFP_RETRY_MAYFAIL | __GFP_NOWARN), 0);
}

/* Safe whether or not it was added. */
void ralloc_heap_table_remove(struct ralloc_heap_entry *entry)
{
	xa_cmpxchg(&heap_table, entry->id, entry, NULL, 0);
}

bool ralloc_heap_entry_permits(struct ralloc_heap_entry *entry, bool write)
{
	const struct ralloc_inspect_ops *ops = entry->ops;

	if (entry->pid) {
		if (!pid_vnr(entry->pid))
			return false;
		if (ops->permits ? ops->permits(entry, write) : uid_eq(entry->uid, current_euid()))
			return true;
	}
	return ns_capable_noaudit(&init_user_ns, CAP_SYS_ADMIN);
}

/* The first heap from @id to @last that the caller may see, with a reference. Or NULL. */
struct ralloc_heap_entry *ralloc_heap_table_get_next(unsigned long id, unsigned long last)
{
	for (;; id++) {
		struct ralloc_heap_entry *entry;
		bool held;

		xa_lock(&heap_table);
		entry = xa_find(&heap_table, &id, last, XA_PRESENT);
		held = entry && refcount_inc_not_zero(&entry->ref);
		xa_unlock(&heap_table);

		if (!entry || (held && ralloc_heap_entry_permits(entry, false)))
			return entry;
		if (held)
			ralloc_heap_entry_put(entry);
		cond_resched();
	}
}
