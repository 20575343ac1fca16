// SPDX-License-Identifier: GPL-2.0-only
/*
 * Copying a private heap's metadata for a forked child.
 *
 * Fork copies one mapping at a time while other threads run, and this happens at
 * the member VMA. An object allocated after that would be live in the child's
 * memory and free in its bitmaps, so taking from a bin holds the mmap lock, which
 * fork holds for writing. Frees need no such care: a thread that has written to
 * a mapping that is already copied is blocked in the fault, so the child sees
 * every store that came before any free that it sees.
 *
 * The parent's caches are drained first, so that the child can use what they held.
 * They cannot be copied, since other threads go on popping from them without a lock.
 */
#include <linux/sched/signal.h>

#include "member/inspect.h"
#include "member/reclaim.h"
#include "private/private_heap.h"
#include "process/memory_margin.h"

#define RETRY_DELAY	(HZ / 50)
#define RETRY_TIMEOUT	(5 * HZ)
#define MAX_SKIP_SIZE	SZ_16M

struct copy {
	struct ralloc_private_heap *from;
	struct ralloc_private_heap *to;
	unsigned long done;	/* the child has all addresses below this */
};

/*
 * Where the free page at @start belongs in the child. Lowers *@end to the end of what
 * belongs with it. A purge or a growth may be in progress, so the parent's VMAs decide.
 * Returns NULL if the page is mapped as the heap's.
 */
static struct ralloc_runset *select_set(struct copy *copy, unsigned long start, unsigned long *end)
{
	struct vm_area_struct *vma = find_vma(copy->from->mm, start);

	if (!vma || vma->vm_start > start) {
		*end = vma ? min(*end, vma->vm_start) : *end;
		return &copy->to->unmapped;
	}
	*end = min(*end, vma->vm_end);
	if (vma->vm_flags & VM_DONTCOPY)
		return &copy->to->unmapped;
	return vma_is_anonymous(vma) ? NULL : &copy->to->foreign;
}

/*
 * Give the child the free addresses up to @end, in @set if that is not NULL. Otherwise
 * those that are mapped become unused if they are @zeroed, and idle if not.
 */
static int copy_free_range(struct copy *copy, unsigned long end, struct ralloc_runset *set,
			   bool zeroed)
{
	struct ralloc_span *span = &copy->to->user.span;

	while (copy->done < end) {
		struct ralloc_run *run = ralloc_run_alloc(RALLOC_USER_GFP);
		unsigned long piece_end = end;
		struct ralloc_runset *piece_set = set ?: select_set(copy, copy->done, &piece_end);

		if (!run)
			return -ENOMEM;
		run->addr = copy->done;
		run->npages = PFN_DOWN(piece_end - copy->done);
		run->zeroed = zeroed;
		copy->done = piece_end;
		if (piece_set || zeroed) {
			ralloc_runset_put(piece_set ?: &span->unused, run);
			continue;
		}
		atomic_long_add(run->npages, &span->heap.held);
		ralloc_arena_put(&span->heap.arenas[ralloc_heap_arena(&span->heap, numa_mem_id(), 0)],
				 run);
	}
	return 0;
}

/*
 * Copy the parent's run at *@addr into @run, if it has objects, and return the child's bin.
 * If the run is empty, advance *@addr to its last page.
 */
static struct ralloc_bin *snapshot_used(struct copy *copy, unsigned long *addr,
					struct ralloc_run *run)
{
	struct ralloc_locked_run locked;
	struct ralloc_bin *bin = NULL;

	if (!ralloc_user_heap_lock_run(&copy->from->user, *addr, &locked))
		return NULL;
	if (locked.run->nfree < locked.run->nregs) {
		run->addr = locked.run->addr;
		run->npages = locked.run->npages;
		run->split = locked.run->split;
		run->zeroed = false;
		run->tags = NULL;
		run->nregs = locked.run->nregs;
		run->nfree = locked.run->nfree;
		bitmap_copy(run->free, locked.run->free, RALLOC_RUN_REGIONS);
		bin = copy->to->user.classes->bins + (locked.bin - copy->from->user.classes->bins);
	} else {
		*addr = ralloc_run_end(locked.run) - PAGE_SIZE;
	}
	ralloc_class_unlock_run(&locked);
	return bin;
}

/* Copy the run at @addr, if there is one, of a set that the parent's span lock protects. */
static int copy_listed_run(struct copy *copy, unsigned long addr)
{
	struct ralloc_private_heap *parent = copy->from;
	struct ralloc_runset *set = NULL;
	struct ralloc_run *run;
	void *owner;

	scoped_guard(rcu) {
		run = ralloc_pagemap_get(&parent->user.span.map, addr, NULL);
		owner = run ? READ_ONCE(run->owner) : NULL;
	}
	if (owner == &parent->unmapped)
		set = &copy->to->unmapped;
	else if (owner == &parent->foreign)
		set = &copy->to->foreign;
	else if (owner != &parent->user.span.unused)
		return 0;
	if (run->addr != addr)
		return 0;
	return copy_free_range(copy, addr, NULL, false) ?:
	       copy_free_range(copy, ralloc_run_end(run), set, run->zeroed);
}

static int adopt_run(struct ralloc_bin *bin, struct ralloc_run *run)
{
	struct ralloc_class *class = bin->class;

	if (ralloc_user_heap_map_run(class, run, 0))
		return -ENOMEM;
	ralloc_pagemap_set(class->heap->map, run->addr, ralloc_mapped_pages(run), run, class->key);
	atomic_long_add(run->npages, &class->heap->held);

	spin_lock_irq(&bin->arena->lock);
	ralloc_bin_adopt(bin, run);
	if (bin->watched && run->nfree)
		ralloc_bin_mark_dirty(bin);
	spin_unlock_irq(&bin->arena->lock);
	return 0;
}

/* Skip some pages before @end that have no entry in the parent's page map. */
static unsigned long skip_unlisted_pages(struct copy *copy, unsigned long addr, unsigned long end)
{
	guard(rcu)();
	end = min(end, addr + MAX_SKIP_SIZE);
	while (addr < end - PAGE_SIZE && !ralloc_pagemap_get(&copy->from->user.span.map, addr, NULL))
		addr += PAGE_SIZE;
	return addr;
}

static int copy_runs(struct copy *copy, unsigned long end)
{
	struct ralloc_run *run = NULL;
	unsigned long addr = copy->done;

	for (; addr < end; addr = max(addr + PAGE_SIZE, copy->done)) {
		struct ralloc_bin *bin;

		run = run ?: ralloc_run_alloc(RALLOC_USER_GFP);
		if (!run || fatal_signal_pending(current))
			break;
		cond_resched();

		addr = skip_unlisted_pages(copy, addr, end);
		bin = snapshot_used(copy, &addr, run);
		if (!bin) {
			if (copy_listed_run(copy, addr))
				break;
			continue;
		}
		if (copy_free_range(copy, ralloc_run_start(run), NULL, false))
			break;
		copy->done = ralloc_run_end(run);
		if (adopt_run(bin, run))
			break;
		run = NULL;
	}
	ralloc_run_free(run);
	return addr < end ? -ENOMEM : copy_free_range(copy, end, NULL, false);
}

static int copy_heap(struct ralloc_private_heap *parent, struct ralloc_private_heap *child)
{
	struct copy copy = { parent, child, ralloc_user_heap_start(&parent->user) };
	struct ralloc_span *span = &child->user.span;

	child->map_bytes = READ_ONCE(parent->map_bytes);
	child->accounted = READ_ONCE(parent->accounted);
	child->retain_pages = READ_ONCE(parent->retain_pages);
	child->huge_pages = data_race(parent->huge_pages);
	atomic_long_set(&child->user.external_bytes,
			atomic_long_read(&parent->user.external_bytes));

	/* Nothing else touches the child's span until it has a member. */
	guard(mutex)(&parent->user.span.lock);
	span->extent = parent->user.span.extent;
	return ralloc_pagemap_cover(&span->map, span->extent, RALLOC_USER_GFP) ?:
	       copy_runs(&copy, copy.done + (span->extent << PAGE_SHIFT));
}

static int try_fork(struct ralloc_member *parent, struct vm_area_struct *vma)
{
	struct ralloc_private_heap *heap =
		ralloc_private_heap_create(parent->vma.start, ralloc_user_heap_size(parent->heap));
	struct ralloc_member *child = ERR_PTR(-ENOMEM);

	if (!heap)
		return -ENOMEM;
	if (!copy_heap(ralloc_private_heap_of(parent->heap), heap))
		child = ralloc_member_join(&heap->user, vma, true);
	if (!IS_ERR(child))
		child->slot_pool.limit = READ_ONCE(parent->slot_pool.limit);
	ralloc_user_heap_put(&heap->user);
	return PTR_ERR_OR_ZERO(child);
}

/* PF_MEMALLOC passes a cgroup's limit. It must not be what lets the copy use the reserves. */
static int try_fork_past_limit(struct ralloc_member *parent, struct vm_area_struct *vma)
{
	struct ralloc_ioc_stats stats = {};
	unsigned int flags;
	int error;

	ralloc_user_heap_get_stats(parent->heap, &stats);
	if (ralloc_memory_margin_get(NULL).system < 2 * PFN_UP(stats.metadata))
		return -ENOMEM;
	flags = memalloc_noreclaim_save();
	error = try_fork(parent, vma);
	memalloc_noreclaim_restore(flags);
	return error;
}

/*
 * Make @vma, which is the child's copy of the member VMA, the owner of a copy of the heap.
 * Both mmap locks are held for writing.
 *
 * This cannot make fork() fail, so it retries. Every other try may exceed the cgroup's limit,
 * which the page tables that fork() allocates next then meet in the usual way. If the whole
 * machine stays out of memory, the child has no member, and its first access is a SIGBUS.
 */
void ralloc_private_heap_fork(struct ralloc_member *parent, struct vm_area_struct *vma)
{
	unsigned long deadline = jiffies + RETRY_TIMEOUT;

	ralloc_user_heap_drain(parent->heap, true);
	while (try_fork(parent, vma) && try_fork_past_limit(parent, vma) &&
	       !fatal_signal_pending(current) && time_before(jiffies, deadline))
		schedule_timeout_killable(RETRY_DELAY);
}
