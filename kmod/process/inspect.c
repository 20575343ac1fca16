// SPDX-License-Identifier: GPL-2.0-only
/* The ioctls that inspect heaps of every kind by ID. */
#include <linux/cred.h>
#include <linux/sched/signal.h>
#include <linux/uaccess.h>

#include "process/command.h"
#include "process/heap_table.h"

union row {
	struct ralloc_heap_row heap;
	struct ralloc_class_row class;
	struct ralloc_member_row member;
	struct ralloc_run_row run;
};

/* Returns 1 for a row, zero at the end, or an error. */
typedef int next_row_fn(struct ralloc_heap_entry *entry, u64 *cursor, union row *row);

static int next_heap(struct ralloc_heap_entry *unused, u64 *cursor, union row *row)
{
	struct ralloc_heap_entry *entry = ralloc_heap_table_get_next(*cursor, ULONG_MAX);

	if (!entry)
		return 0;
	*cursor = entry->id + 1;
	row->heap.id = entry->id;
	row->heap.kind = entry->ops->kind;
	row->heap.uid = from_kuid_munged(current_user_ns(), entry->uid);
	row->heap.pid = pid_vnr(entry->pid);
	entry->ops->describe(entry, &row->heap);
	ralloc_heap_entry_put(entry);
	return 1;
}

static int next_class(struct ralloc_heap_entry *entry, u64 *cursor, union row *row)
{
	const struct ralloc_inspect_ops *ops = entry->ops;

	return ops->next_class ? ops->next_class(entry, cursor, &row->class) : -EMEDIUMTYPE;
}

static int next_member(struct ralloc_heap_entry *entry, u64 *cursor, union row *row)
{
	const struct ralloc_inspect_ops *ops = entry->ops;

	return ops->next_member ? ops->next_member(entry, cursor, &row->member) : -EMEDIUMTYPE;
}

static int next_run(struct ralloc_heap_entry *entry, u64 *cursor, union row *row)
{
	const struct ralloc_inspect_ops *ops = entry->ops;

	return ops->next_run ? ops->next_run(entry, cursor, &row->run) : -EMEDIUMTYPE;
}

static int copy_rows(struct ralloc_ioc_rows *arg, struct ralloc_heap_entry *entry,
		     next_row_fn *next, size_t size)
{
	void __user *rows = u64_to_user_ptr(arg->rows);
	u32 capacity = arg->count;

	if (capacity > RALLOC_MAX_COUNT)
		return -ERANGE;
	for (arg->count = 0; arg->count < capacity && !fatal_signal_pending(current);
	     arg->count++) {
		union row row;
		int result;

		memset(&row, 0, size);
		result = next(entry, &arg->cursor, &row);
		if (result <= 0)
			return result;
		if (copy_to_user(rows + arg->count * size, &row, size))
			return -EFAULT;
		cond_resched();
	}
	return 0;
}

static int list_heaps(struct ralloc_call *call)
{
	struct ralloc_ioc_rows *arg = call->arg;

	return arg->id ? -EOPNOTSUPP :
			 copy_rows(arg, NULL, next_heap, sizeof(struct ralloc_heap_row));
}

static int list_parts(struct ralloc_ioc_rows *arg, next_row_fn *next, size_t size)
{
	struct ralloc_heap_entry *entry = ralloc_heap_table_get_next(arg->id, arg->id);
	int error;

	if (!entry)
		return -ENOENT;
	error = copy_rows(arg, entry, next, size);
	ralloc_heap_entry_put(entry);
	return error;
}

static int list_classes(struct ralloc_call *call)
{
	return list_parts(call->arg, next_class, sizeof(struct ralloc_class_row));
}

static int list_members(struct ralloc_call *call)
{
	return list_parts(call->arg, next_member, sizeof(struct ralloc_member_row));
}

static int list_runs(struct ralloc_call *call)
{
	return list_parts(call->arg, next_run, sizeof(struct ralloc_run_row));
}

static int run_on_heap(struct ralloc_ioc_tend *arg, int (*action)(struct ralloc_heap_entry *entry))
{
	struct ralloc_heap_entry *entry;
	int error;

	if (arg->reserved)
		return -EOPNOTSUPP;
	entry = ralloc_heap_table_get_next(arg->id, arg->id);
	if (!entry)
		return -ENOENT;
	error = action(entry);
	ralloc_heap_entry_put(entry);
	return error;
}

static int collect_heap(struct ralloc_heap_entry *entry)
{
	if (!entry->ops->collect)
		return -EMEDIUMTYPE;
	if (!ralloc_heap_entry_permits(entry, true))
		return -EROFS;
	entry->ops->collect(entry);
	return 0;
}

static int check_heap(struct ralloc_heap_entry *entry)
{
	if (!entry->ops->validate)
		return -EMEDIUMTYPE;
	return entry->ops->validate(entry) ? 0 : -EUCLEAN;
}

static int gc_by_id(struct ralloc_call *call)
{
	return run_on_heap(call->arg, collect_heap);
}

static int check_by_id(struct ralloc_call *call)
{
	return run_on_heap(call->arg, check_heap);
}

#define LIST(cmd, fn)	RALLOC_COMMAND(cmd, fn, struct ralloc_ioc_rows, RALLOC_CALL_OUT, 0)

const struct ralloc_command ralloc_inspect_commands[RALLOC_IOC_GROUP] = {
	LIST(RALLOC_IOC_LIST_HEAPS, list_heaps),
	LIST(RALLOC_IOC_LIST_CLASSES, list_classes),
	LIST(RALLOC_IOC_LIST_MEMBERS, list_members),
	LIST(RALLOC_IOC_LIST_RUNS, list_runs),
	RALLOC_COMMAND(RALLOC_IOC_GC_BY_ID, gc_by_id, struct ralloc_ioc_tend, 0, 0),
	RALLOC_COMMAND(RALLOC_IOC_CHECK_BY_ID, check_by_id, struct ralloc_ioc_tend, 0, 0),
};
