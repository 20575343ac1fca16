// SPDX-License-Identifier: GPL-2.0-only
/* The inspection of private heaps. */
#include <linux/sched/signal.h>

#include "member/inspect.h"
#include "private/private_heap.h"

/* A child's heap is created by its parent, so get the PID from the address space. */
static pid_t get_pid_nr(struct ralloc_heap_entry *entry)
{
	struct ralloc_private_heap *heap = ralloc_private_heap_of(ralloc_user_heap_of_entry(entry));
	struct task_struct *task;

	guard(rcu)();
	task = ralloc_mm_find_task(heap->mm);
	return task ? task_tgid_vnr(task) : 0;
}

static void describe_heap(struct ralloc_heap_entry *entry, struct ralloc_heap_row *row)
{
	ralloc_inspect_describe(entry, row);
	row->pid = get_pid_nr(entry);
}

static bool next_member(struct ralloc_heap_entry *entry, u64 *cursor, struct ralloc_member_row *row)
{
	row->pid = get_pid_nr(entry);
	return ralloc_inspect_next_member(entry, cursor, row);
}

const struct ralloc_inspect_ops ralloc_private_heap_inspect_ops = {
	.kind = RALLOC_KIND_PRIVATE,
	.describe = describe_heap,
	.next_class = ralloc_inspect_next_class,
	.next_member = next_member,
	.next_run = ralloc_inspect_next_run,
	.collect = ralloc_inspect_collect,
	.validate = ralloc_inspect_validate,
};
