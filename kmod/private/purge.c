// SPDX-License-Identifier: GPL-2.0-only
/*
 * Giving a private heap's free pages back to the system, awake or asleep.
 *
 * Runs that an arena gives up wait here for a moment, and can still be reused. Long ones
 * are then unmapped, which also returns their addresses and their commit charge. A process
 * that is awake borrows the others at its next request, and purges them with MADV_DONTNEED.
 * For one that is not, a worker borrows the address space and maps fresh memory over them.
 */
#include <linux/cred.h>
#include <linux/kthread.h>
#include <linux/oom.h>
#include <linux/sched/mm.h>
#include <ralloc/private.h>

#include "private/huge_pages.h"
#include "private/purge.h"
#include "private/range.h"

#define MIN_UNMAP_PAGES		PFN_DOWN(SZ_1M)
#define MAX_UNMAP_FAILURES	4
#define GRACE			(HZ / 5)
/* Nothing tells the module when a page is unlocked or unpinned. */
#define RETAINED_PERIOD		(4 * HZ)

/*
 * A process can keep a worker waiting for its mmap lock. So purgers have their own
 * queue, and one user gets only a few of its workers at a time.
 */
#define WORKERS_PER_USER	4
#define RETRY			(HZ / 50)

static struct workqueue_struct *purge_wq __ro_after_init;
static DEFINE_SPINLOCK(active_purgers_lock);
static LIST_HEAD(active_purgers);

static void update_purge_pending(struct ralloc_private_heap *heap)
{
	WRITE_ONCE(heap->user.purge_pending,
		   (heap->pending.npages || heap->deferred.npages) && !heap->borrowed);
}

/* Put @run in @set, which is under @purge_lock, as is the caller. */
static void file_run_locked(struct ralloc_private_heap *heap, struct ralloc_runset *set,
			    struct ralloc_run *run)
{
	if (READ_ONCE(heap->user.span.dying)) {
		ralloc_run_free(run);
		return;
	}
	ralloc_runset_put(set, run);
	update_purge_pending(heap);
	if (heap->retained.npages > heap->retain_pages)
		ralloc_queue_delayed_work(purge_wq, &heap->retry, RETAINED_PERIOD);
	if (set == &heap->pending && !heap->purging && READ_ONCE(heap->mm) &&
	    ralloc_user_heap_tryget(&heap->user)) {
		WRITE_ONCE(heap->purging, true);
		ralloc_queue_delayed_work(purge_wq, &heap->purger, GRACE);
	}
}

static void file_run(struct ralloc_private_heap *heap, struct ralloc_runset *set,
		     struct ralloc_run *run)
{
	guard(mutex)(&heap->purge_lock);
	file_run_locked(heap, set, run);
}

/* Likewise, for a set that is under the span's lock. */
static void file_clean_run(struct ralloc_private_heap *heap, struct ralloc_runset *set,
			   struct ralloc_run *run)
{
	guard(mutex)(&heap->user.span.lock);
	ralloc_runset_put(set, run);
}

static struct ralloc_run *pop_run(struct ralloc_private_heap *heap, struct ralloc_runset *set)
{
	struct ralloc_run *run;

	guard(mutex)(&heap->purge_lock);
	run = ralloc_runset_pop(set);
	update_purge_pending(heap);
	return run;
}

/* Shorten @run to the part that needs one action, and return that. The rest is pending. */
static enum ralloc_purge_action cut_by_action(struct ralloc_private_heap *heap,
					      struct ralloc_run *run)
{
	unsigned long end = ralloc_run_end(run);
	enum ralloc_purge_action action = ralloc_range_select_action(run->addr, &end);
	struct ralloc_run *rest;

	if (end == ralloc_run_end(run))
		return action;
	/* Not charged to a cgroup, so that a heap in a full one can still shrink. */
	rest = ralloc_run_alloc(GFP_KERNEL | __GFP_NOFAIL);
	rest->addr = end;
	rest->npages = PFN_DOWN(ralloc_run_end(run) - end);
	rest->zeroed = false;
	run->npages -= rest->npages;
	file_run(heap, &heap->pending, rest);
	return action;
}

/*
 * Purge the start of @run, or file it where it waits. If @may_lend and the process
 * can do better with madvise(), return false and leave it to the caller.
 */
static bool purge_run(struct ralloc_private_heap *heap, struct ralloc_run *run, bool may_lend)
{
	enum ralloc_purge_action action = cut_by_action(heap, run);
	unsigned long size = ralloc_run_bytes(run);

	if (action <= RALLOC_PURGE_DEFER)
		ralloc_huge_pages_note_freed(heap, run->addr, size);
	if (action == RALLOC_PURGE_REMAP && run->npages >= MIN_UNMAP_PAGES)
		action = ralloc_range_unmap(run->addr, size) ? RALLOC_PURGE_HOLE :
							       RALLOC_PURGE_DEFER;
	if (action <= RALLOC_PURGE_DEFER && may_lend) {
		/* khugepaged would fill the range again. */
		if (READ_ONCE(heap->huge_pages.in_use))
			ralloc_range_set_huge_pages(run->addr, size, false);
		return false;
	}
	if (action == RALLOC_PURGE_REMAP && !ralloc_range_remap(run->addr, size))
		action = max_t(enum ralloc_purge_action, cut_by_action(heap, run),
			       RALLOC_PURGE_DEFER);

	run->zeroed = action == RALLOC_PURGE_REMAP;
	switch (action) {
	case RALLOC_PURGE_REMAP:
		ralloc_span_put(&heap->user.span, run);
		break;
	case RALLOC_PURGE_DEFER:
		file_run(heap, &heap->deferred, run);
		break;
	case RALLOC_PURGE_RETAIN:
		file_run(heap, &heap->retained, run);
		break;
	case RALLOC_PURGE_HOLE:
		file_clean_run(heap, &heap->unmapped, run);
		break;
	case RALLOC_PURGE_FOREIGN:
		file_clean_run(heap, &heap->foreign, run);
		break;
	}
	return true;
}

static struct ralloc_run *pop_long_unused_run(struct ralloc_span *span)
{
	struct ralloc_run *run;

	guard(mutex)(&span->lock);
	run = ralloc_runset_pop(&span->unused);
	if (!run || run->npages >= MIN_UNMAP_PAGES)
		return run;
	ralloc_runset_put(&span->unused, run);
	return NULL;
}

/* Unmap the long runs that short purged ones have merged into, but not the last growth. */
static void unmap_unused(struct ralloc_private_heap *heap)
{
	struct ralloc_span *span = &heap->user.span;
	struct ralloc_run *run, *next;
	LIST_HEAD(kept);

	for (int failure_count = 0;
	     failure_count < MAX_UNMAP_FAILURES && (run = pop_long_unused_run(span));) {
		if (!ralloc_huge_pages_is_filling(heap, run->addr, ralloc_run_bytes(run)) &&
		    ralloc_range_try_unmap(run->addr, ralloc_run_bytes(run))) {
			file_clean_run(heap, &heap->unmapped, run);
		} else {
			list_add(&run->link, &kept);
			failure_count++;
		}
		cond_resched();
	}
	list_for_each_entry_safe(run, next, &kept, link)
		ralloc_span_put(span, run);
}

/* Purge the pending runs, in the heap's address space, without the process's help. */
void ralloc_purge_pending(struct ralloc_private_heap *heap)
{
	struct ralloc_run *run;
	bool purged = false;

	/* The OOM reaper needs the mmap lock, and frees these pages anyway. */
	while (data_race(heap->pending.npages) && !check_stable_address_space(heap->mm) &&
	       !fatal_signal_pending(current) && (run = pop_run(heap, &heap->pending))) {
		purged = purge_run(heap, run, false);
		cond_resched();
	}
	if (purged)
		unmap_unused(heap);
}

/* Take back the run that was lent at *@start, if any, and lend another unless one is out. */
int ralloc_purge_exchange(struct ralloc_private_heap *heap, u64 *start, u64 *length, u32 flags)
{
	struct ralloc_run *run = NULL;

	if (*start) {
		guard(mutex)(&heap->purge_lock);
		if (!heap->borrowed || heap->borrowed->addr != *start)
			return -EINVAL;
		heap->borrowed->zeroed = !!(flags & RALLOC_PURGE_ZEROED);
		ralloc_span_put(&heap->user.span, heap->borrowed);
		WRITE_ONCE(heap->borrowed, NULL);
		update_purge_pending(heap);
	}
	*start = 0;
	*length = 0;
	if (flags & RALLOC_PURGE_LAST)
		return 0;

	while (!READ_ONCE(heap->borrowed) && !fatal_signal_pending(current) &&
	       (run = pop_run(heap, &heap->deferred) ?: pop_run(heap, &heap->pending))) {
		cond_resched();
		if (purge_run(heap, run, true))
			continue;
		guard(mutex)(&heap->purge_lock);
		if (heap->borrowed || READ_ONCE(heap->user.span.dying)) {
			file_run_locked(heap, &heap->pending, run);
			return 0;
		}
		WRITE_ONCE(heap->borrowed, run);
		update_purge_pending(heap);
		*start = run->addr;
		*length = ralloc_run_bytes(run);
		return 0;
	}
	unmap_unused(heap);
	return 0;
}

/*
 * Act as the process, at its cgroup's cost. With a worker's own privileges, an
 * mlockall() just after the choice of an action would get memory locked past any limit.
 */
static void purge_as_process(struct ralloc_private_heap *heap)
{
	struct mem_cgroup *memcg = get_mem_cgroup_from_mm(heap->mm);
	struct mem_cgroup *outer_memcg = set_active_memcg(memcg);
	const struct cred *cred = override_creds(heap->cred);

	kthread_use_mm(heap->mm);
	ralloc_purge_pending(heap);
	kthread_unuse_mm(heap->mm);
	revert_creds(cred);
	set_active_memcg(outer_memcg);
	mem_cgroup_put(memcg);
}

static bool mm_has_task(struct mm_struct *mm)
{
	guard(rcu)();
	return ralloc_mm_find_task(mm);
}

static bool try_activate(struct ralloc_private_heap *heap)
{
	struct ralloc_private_heap *other;
	unsigned int active_count = 0;

	spin_lock(&active_purgers_lock);
	list_for_each_entry(other, &active_purgers, active_link)
		active_count += uid_eq(other->cred->uid, heap->cred->uid);
	if (active_count < WORKERS_PER_USER)
		list_add(&heap->active_link, &active_purgers);
	spin_unlock(&active_purgers_lock);
	return active_count < WORKERS_PER_USER;
}

/* Whether the worker is done. It is not if runs became pending after its last look. */
static bool finish_purging(struct ralloc_private_heap *heap, bool alive)
{
	guard(mutex)(&heap->purge_lock);
	WRITE_ONCE(heap->purging, alive && heap->pending.npages);
	return !heap->purging;
}

static void purge_work(struct work_struct *work)
{
	struct ralloc_private_heap *heap = container_of(work, struct ralloc_private_heap,
							purger.work);
	bool alive = mm_has_task(heap->mm);

	/* Wait for the result of fork(). A failure, like an exit, ends the heap. */
	if (!alive && !READ_ONCE(heap->user.span.dying)) {
		ralloc_queue_delayed_work(purge_wq, &heap->purger, GRACE);
		return;
	}
	if (!try_activate(heap)) {
		ralloc_queue_delayed_work(purge_wq, &heap->purger, RETRY);
		return;
	}
	alive = alive && !READ_ONCE(heap->user.span.dying) && mmget_not_zero(heap->mm);
	if (alive) {
		purge_as_process(heap);
		alive = !check_stable_address_space(heap->mm);
		mmput(heap->mm);
	}
	spin_lock(&active_purgers_lock);
	list_del(&heap->active_link);
	spin_unlock(&active_purgers_lock);

	if (!finish_purging(heap, alive)) {
		ralloc_queue_delayed_work(purge_wq, &heap->purger, 0);
		return;
	}
	wake_up_all(&heap->purged);
	ralloc_user_heap_put(&heap->user);
}

/* Have the worker start without its usual delay. */
void ralloc_purge_expedite(struct ralloc_private_heap *heap)
{
	if (cancel_delayed_work(&heap->purger))
		ralloc_queue_delayed_work(purge_wq, &heap->purger, 0);
}

/* Take @run, with its descriptor, and purge it soon. */
void ralloc_purge_queue(struct ralloc_private_heap *heap, struct ralloc_run *run)
{
	guard(mutex)(&heap->purge_lock);
	if (run->zeroed)
		ralloc_span_put(&heap->user.span, run);
	else if (heap->retained.npages + run->npages <= heap->retain_pages)
		file_run_locked(heap, &heap->retained, run);
	else
		file_run_locked(heap, &heap->pending, run);
}

/* Make the retained runs pending, except as many pages as the process has asked to keep. */
void ralloc_purge_requeue_retained(struct ralloc_private_heap *heap)
{
	guard(mutex)(&heap->purge_lock);
	while (heap->retained.npages > heap->retain_pages) {
		file_run_locked(heap, &heap->pending, ralloc_runset_pop(&heap->retained));
		cond_resched();
	}
}

static void retry_work(struct work_struct *work)
{
	ralloc_purge_requeue_retained(container_of(work, struct ralloc_private_heap, retry.work));
}

void ralloc_purge_set_retained(struct ralloc_private_heap *heap, unsigned long npages)
{
	scoped_guard(mutex, &heap->purge_lock) {
		WRITE_ONCE(heap->retain_pages, npages);
		while (heap->retained.npages < npages && heap->pending.npages)
			file_run_locked(heap, &heap->retained, ralloc_runset_pop(&heap->pending));
	}
	ralloc_purge_requeue_retained(heap);
}

static bool has_unpurged_pages(struct ralloc_private_heap *heap)
{
	return data_race(heap->retained.npages || heap->deferred.npages || heap->pending.npages);
}

/* Describe unpurged pages in @run, if there are enough together. */
bool ralloc_purge_reuse(struct ralloc_private_heap *heap, struct ralloc_run *run,
			unsigned long npages, unsigned long align)
{
	struct ralloc_run *spare = NULL;
	bool found;

	if (!has_unpurged_pages(heap))
		return false;
	if (align > 1) {
		spare = ralloc_run_alloc(RALLOC_USER_GFP);
		if (!spare)
			return false;
	}
	guard(mutex)(&heap->purge_lock);
	found = ralloc_runset_take(&heap->retained, run, npages, align, &spare) ||
		ralloc_runset_take(&heap->deferred, run, npages, align, &spare) ||
		ralloc_runset_take(&heap->pending, run, npages, align, &spare);
	update_purge_pending(heap);
	ralloc_run_free(spare);
	return found;
}

/* As ralloc_runset_take_at(), from the unpurged pages. */
unsigned long ralloc_purge_reuse_at(struct ralloc_private_heap *heap, unsigned long addr,
				    unsigned long max_count)
{
	unsigned long npages;

	if (!has_unpurged_pages(heap))
		return 0;
	guard(mutex)(&heap->purge_lock);
	npages = ralloc_runset_take_at(&heap->retained, addr, max_count) ?:
		 ralloc_runset_take_at(&heap->deferred, addr, max_count) ?:
		 ralloc_runset_take_at(&heap->pending, addr, max_count);
	update_purge_pending(heap);
	return npages;
}

void ralloc_purge_setup(struct ralloc_private_heap *heap)
{
	mutex_init(&heap->purge_lock);
	ralloc_runset_init(&heap->pending, &heap->user.span.map);
	ralloc_runset_init(&heap->deferred, &heap->user.span.map);
	ralloc_runset_init(&heap->retained, &heap->user.span.map);
	init_waitqueue_head(&heap->purged);
	INIT_DELAYED_WORK(&heap->purger, purge_work);
	INIT_DELAYED_WORK(&heap->retry, retry_work);
}

/* Purge no more. The process may live on with the memory, which is no longer ours. */
void ralloc_purge_stop(struct ralloc_private_heap *heap)
{
	scoped_guard(mutex, &heap->purge_lock) {
		WRITE_ONCE(heap->user.span.dying, true);
		ralloc_purge_expedite(heap);
		ralloc_span_discard_runs(&heap->pending);
		ralloc_span_discard_runs(&heap->deferred);
		ralloc_span_discard_runs(&heap->retained);
		ralloc_run_free(heap->borrowed);
		WRITE_ONCE(heap->borrowed, NULL);
	}
	cancel_delayed_work_sync(&heap->retry);
}

int __init ralloc_purge_init(void)
{
	purge_wq = alloc_workqueue("ralloc_purge", WQ_UNBOUND, 0);
	return purge_wq ? 0 : -ENOMEM;
}

void ralloc_purge_exit(void)
{
	ralloc_heap_base_wait_all();
	destroy_workqueue(purge_wq);
}
