// SPDX-License-Identifier: GPL-2.0-only
/*
 * Keeping a private heap's free memory within the limits of its process.
 *
 * Decay takes seconds, and reclaim cannot purge the mapping that it is handling a fault
 * in. So under a limit, each request leaves no more than a small part of it idle or cached.
 */
#include <linux/sched/signal.h>

#include "member/reclaim.h"
#include "private/purge.h"
#include "process/memory_margin.h"

/* The parts of a limit, and of the machine's memory, that may be idle. */
#define LIMIT_PARTS	32
#define MEMORY_PARTS	4
#define MIN_CACHE_BUDGET	SZ_256K
/* Large blocks that are hardly written to cost little but addresses while they are cached. */
#define SPARSE_CACHE_BUDGET	SZ_512M

/* Get the margin of the process's cgroup, and a number that identifies that cgroup. */
static struct ralloc_memory_margin get_margin(struct mm_struct *mm, u64 *serial)
{
	struct mem_cgroup *memcg = NULL;

	guard(rcu)();
#ifdef CONFIG_MEMCG
	if (!mem_cgroup_disabled())
		memcg = mem_cgroup_from_task(rcu_dereference(mm->owner));
	*serial = memcg ? memcg->css.serial_nr : 0;
#else
	*serial = 0;
#endif
	return ralloc_memory_margin_of_cgroup(memcg);
}

/* In pages. Address space and commit charge are limited like memory. */
static unsigned long get_allowance(struct ralloc_private_heap *heap, unsigned long limit)
{
	limit = min3(limit, rlimit(RLIMIT_AS) >> PAGE_SHIFT, rlimit(RLIMIT_DATA) >> PAGE_SHIFT);
	if (READ_ONCE(heap->accounted))
		limit = min(limit, totalram_pages() / 2);
	return min(limit / LIMIT_PARTS, rounddown_pow_of_two(totalram_pages()) / MEMORY_PARTS);
}

static size_t get_cache_budget(struct ralloc_private_heap *heap, unsigned long allowance)
{
	bool sparse = READ_ONCE(heap->huge_pages.samples[true].density) == RALLOC_DENSITY_SPARSE;

	return clamp_t(size_t, (allowance << PAGE_SHIFT) / num_online_cpus(), MIN_CACHE_BUDGET,
		       sparse ? SPARSE_CACHE_BUDGET : RALLOC_PRIVATE_CACHE_BUDGET);
}

static void set_cache_budget(struct ralloc_member *member, size_t budget)
{
	struct ralloc_user_heap *heap = member->heap;
	struct ralloc_member_cpu *member_cpu;

	if (budget < heap->cache_budget)
		ralloc_user_heap_drain(heap, true);
	WRITE_ONCE(heap->cache_budget, budget);
	ralloc_for_each_member_cpu(member_cpu, member)
		ralloc_tcache_set_budget(&member_cpu->tcache, budget);
}

static noinline void update_limits(struct ralloc_member *member, u64 serial, size_t budget)
{
	struct ralloc_private_heap *heap = ralloc_private_heap_of(member->heap);

	guard(mutex)(&heap->grow_lock);
	if (serial != heap->memcg_serial && !ralloc_pressure_register(&heap->user))
		WRITE_ONCE(heap->memcg_serial, serial);
	set_cache_budget(member, budget);
}

/* Whether the process has been given pages that its cgroup may have no room for. */
static bool is_outgrowing_margin(struct ralloc_private_heap *heap, unsigned long margin,
				 unsigned long allowance)
{
	struct ralloc_heap *core = &heap->user.span.heap;
	unsigned long taken = atomic_long_read(&core->held) + atomic_long_read(&core->given) +
			      PFN_DOWN(atomic_long_read(&heap->user.external_bytes));
	long growth = taken - READ_ONCE(heap->taken_at_check);

	if (growth >= 0 && growth < allowance / 2)
		return false;
	WRITE_ONCE(heap->taken_at_check, taken);
	return growth > 0 && margin < growth + 2 * allowance;
}

/* Release every page without an object. Unlike ralloc_heap_trim(), this waits for no worker. */
void ralloc_private_heap_release_all(struct ralloc_private_heap *heap)
{
	struct ralloc_heap *core = &heap->user.span.heap;

	for (unsigned int i = 0; i < core->nr_arenas; i++)
		ralloc_arena_split_runs(&core->arenas[i], true);
	ralloc_heap_release(core, ULONG_MAX);
}

/* Call at the end of each request. */
void ralloc_private_heap_apply_limits(struct ralloc_member *member)
{
	struct ralloc_private_heap *heap = ralloc_private_heap_of(member->heap);
	struct ralloc_heap *core = &heap->user.span.heap;
	unsigned long allowance, idle;
	struct ralloc_memory_margin margin;
	size_t budget;
	u64 serial;

	margin = get_margin(heap->mm, &serial);
	allowance = get_allowance(heap, margin.limit);
	budget = get_cache_budget(heap, allowance);
	if (unlikely(serial != READ_ONCE(heap->memcg_serial) ||
		     budget != READ_ONCE(heap->user.cache_budget)))
		update_limits(member, serial, budget);

	idle = ralloc_heap_idle(core);
	if (unlikely(is_outgrowing_margin(heap, margin.unused, allowance)))
		ralloc_private_heap_release_all(heap);
	else if (unlikely(idle + data_race(heap->pending.npages) > allowance))
		ralloc_heap_release(core, idle - min(idle, allowance / 2));
	else
		return;
	ralloc_purge_pending(heap);
}
