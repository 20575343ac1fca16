// SPDX-License-Identifier: GPL-2.0-only
#include <linux/cred.h>
#include <linux/sched/signal.h>
#include <linux/wait_bit.h>

#include "process/heap_base.h"

static atomic_t heap_count;

/* @base is zeroed. It gets one reference, whose last put calls @release. */
void ralloc_heap_base_init(struct ralloc_heap_base *base, const struct ralloc_inspect_ops *ops,
			   void (*release)(struct ralloc_heap_entry *entry))
{
	atomic_inc(&heap_count);
	base->entry = (struct ralloc_heap_entry) {
		.ops = ops,
		.release = release,
		.ref = REFCOUNT_INIT(1),
		.uid = current_euid(),
		.pid = get_pid(task_tgid(current)),
	};
}

/*
 * Likewise, for a heap that several processes map. Count it against the caller's quota
 * and, if *@address is zero, choose a range of @size bytes. Failure leaves nothing to undo.
 */
int ralloc_heap_base_init_shareable(struct ralloc_heap_base *base,
				    const struct ralloc_inspect_ops *ops,
				    void (*release)(struct ralloc_heap_entry *entry),
				    unsigned long *address, unsigned long size)
{
	struct ralloc_account *account = ralloc_account_create();
	int error = account ? ralloc_quota_add_heap(account->quota) : -ENOMEM;

	if (error) {
		ralloc_account_put(account);
		return error;
	}
	ralloc_heap_base_init(base, ops, release);
	base->account = account;
	if (!*address)
		*address = ralloc_va_range_reserve(size, &base->va_start);
	return 0;
}

/* The last descriptor is closed. Drop its reference; a worker may drop the last one. */
void ralloc_heap_base_close(struct ralloc_heap_base *base)
{
	ralloc_quota_note_ending(base->account->quota);
	ralloc_heap_entry_put(&base->entry);
}

/* Call last, once the heap's memory is free. */
void ralloc_heap_base_destroy(struct ralloc_heap_base *base)
{
	ralloc_heap_table_remove(&base->entry);
	put_pid(base->entry.pid);
	if (base->va_start)
		ralloc_va_range_release(base->va_start);
	if (base->account) {
		struct ralloc_quota *quota = ralloc_quota_get(base->account->quota);

		/* In this order, so that whoever waits for the heap finds its bytes uncharged. */
		ralloc_account_put(base->account);
		ralloc_quota_remove_heap(quota);
		ralloc_quota_put(quota);
	}
	if (atomic_dec_and_test(&heap_count))
		wake_up_var(&heap_count);
}

/* For unloading: workers destroy the last heaps after their last users have gone. */
void ralloc_heap_base_wait_all(void)
{
	wait_var_event(&heap_count, !atomic_read(&heap_count));
}
