/* SPDX-License-Identifier: GPL-2.0-only */
/* The table of all heaps, of every kind, by ID. */
#ifndef RALLOC_PROCESS_HEAP_TABLE_H
#define RALLOC_PROCESS_HEAP_TABLE_H

#include <linux/pid.h>
#include <linux/refcount.h>
#include <linux/uidgid.h>
#include <ralloc/inspect.h>

struct ralloc_heap_entry;

/**
 * struct ralloc_inspect_ops - how to inspect one kind of heap
 * @kind: A RALLOC_KIND_ value.
 * @permits: Whether the caller may read, or write. Optional: by default the
 *	creator may do both.
 * @describe: Fill in the row from @limit on. It may correct @uid and @pid.
 * @next_class: Fill in the first row from *@cursor on and move the cursor past
 *	it, or return false. Optional, like all that follow.
 * @next_member: Likewise.
 * @next_run: Likewise.
 * @collect: Release all unused memory.
 * @validate: Run the validators.
 *
 * Rows arrive zeroed. All operations may sleep.
 */
struct ralloc_inspect_ops {
	u32 kind;
	bool (*permits)(struct ralloc_heap_entry *entry, bool write);
	void (*describe)(struct ralloc_heap_entry *entry, struct ralloc_heap_row *row);
	bool (*next_class)(struct ralloc_heap_entry *entry, u64 *cursor,
			   struct ralloc_class_row *row);
	bool (*next_member)(struct ralloc_heap_entry *entry, u64 *cursor,
			    struct ralloc_member_row *row);
	bool (*next_run)(struct ralloc_heap_entry *entry, u64 *cursor, struct ralloc_run_row *row);
	void (*collect)(struct ralloc_heap_entry *entry);
	bool (*validate)(struct ralloc_heap_entry *entry);
};

/* Embedded in each heap. It has the heap's reference count. */
struct ralloc_heap_entry {
	const struct ralloc_inspect_ops *ops;
	void (*release)(struct ralloc_heap_entry *entry);	/* frees the heap; may sleep */
	refcount_t ref;
	u32 id;			/* zero until it is added */
	kuid_t uid;
	struct pid *pid;	/* the creator's; NULL for the kernel heap */
};

static inline void ralloc_heap_entry_put(struct ralloc_heap_entry *entry)
{
	if (refcount_dec_and_test(&entry->ref))
		entry->release(entry);
}

int ralloc_heap_table_add(struct ralloc_heap_entry *entry);
void ralloc_heap_table_remove(struct ralloc_heap_entry *entry);
struct ralloc_heap_entry *ralloc_heap_table_get_next(unsigned long id, unsigned long last);
bool ralloc_heap_entry_permits(struct ralloc_heap_entry *entry, bool write);

#endif
