// SPDX-License-Identifier: GPL-2.0-only
/* The inspection of shared and private heaps. Nothing here takes a lock that allocation needs. */
#include <linux/nospec.h>
#include <linux/sched/signal.h>

#include "member/inspect.h"
#include "member/reclaim.h"

void ralloc_inspect_describe(struct ralloc_heap_entry *entry, struct ralloc_heap_row *row)
{
	struct ralloc_user_heap *heap = ralloc_user_heap_of_entry(entry);
	struct ralloc_ioc_stats stats = {};

	ralloc_user_heap_get_stats(heap, &stats);
	row->limit = ralloc_user_heap_limit(heap);
	row->held = stats.held;
	row->live = stats.live;
	row->cached = stats.cached;
	row->idle = stats.idle;
	row->metadata = stats.metadata;
	row->released = stats.released;
	row->gc_steps = stats.gc_steps;
	row->members = stats.members;
}

bool ralloc_inspect_next_class(struct ralloc_heap_entry *entry, u64 *cursor,
			       struct ralloc_class_row *row)
{
	struct ralloc_user_heap *heap = ralloc_user_heap_of_entry(entry);

	while (*cursor < heap->nr_classes) {
		unsigned int index = array_index_nospec((*cursor)++, heap->nr_classes);
		struct ralloc_class_usage usage = ralloc_class_usage(&heap->classes[index]);
		struct ralloc_member *member;
		unsigned long id;
		u64 out;

		if (!usage.nr_runs)
			continue;
		row->size = heap->classes[index].geo.size;
		row->runs = usage.nr_runs;
		row->held = usage.npages << PAGE_SHIFT;
		out = row->size ? usage.used * row->size : row->held;
		ralloc_for_each_member(member, heap, id)
			row->cached += ralloc_member_cached(member, index, index + 1);
		row->cached = min(row->cached, out);
		row->live = out - row->cached;
		return true;
	}
	return false;
}

/* The kind adds what the member owns. */
bool ralloc_inspect_next_member(struct ralloc_heap_entry *entry, u64 *cursor,
				struct ralloc_member_row *row)
{
	struct ralloc_user_heap *heap = ralloc_user_heap_of_entry(entry);
	struct ralloc_member_cpu *member_cpu;
	unsigned long id = *cursor;
	struct ralloc_member *member = ralloc_member_next(heap, &id);

	if (!member)
		return false;
	*cursor = id + 1;
	row->id = id;
	row->cached = ralloc_member_cached(member, 0, heap->nr_classes);
	ralloc_for_each_member_cpu(member_cpu, member)
		row->gc_steps += data_race(member_cpu->tcache.gc_steps);
	ralloc_member_put(member);
	return true;
}

static bool is_idle_set(struct ralloc_heap *core, const void *owner)
{
	return owner >= (void *)core->arenas && owner < (void *)(core->arenas + core->nr_arenas);
}

/*
 * Read, without locking, the run that starts at @page. Returns its length, or zero if there is
 * none. Sets @row->npages only if the heap holds its pages.
 */
static unsigned long read_run(struct ralloc_user_heap *heap, unsigned long page,
			      struct ralloc_run_row *row)
{
	unsigned long addr = ralloc_user_heap_start(heap) + (page << PAGE_SHIFT);
	struct ralloc_heap *core = &heap->span.heap;
	struct ralloc_bin *bins = heap->classes->bins, *bin;
	struct ralloc_run *found, run;

	guard(rcu)();
	found = ralloc_pagemap_get(core->map, addr, NULL);
	if (!found)
		return 0;
	bin = READ_ONCE(found->owner);
	run = data_race(*found);
	/* The descriptor may have gone to another heap while it was copied. */
	smp_rmb();
	if (ralloc_run_start(&run) != addr || READ_ONCE(found->owner) != bin)
		return 0;

	if (bin >= bins && bin < bins + heap->nr_classes * core->nr_arenas) {
		row->size = bin->class->geo.size;
		row->regions = run.nregs;
		row->used = run.nregs - min(run.nfree, run.nregs);
	} else if (!is_idle_set(core, bin)) {
		return (void *)bin == &heap->span.unused ? run.npages : 0;
	}
	row->page = page;
	row->npages = run.npages;
	return run.npages;
}

bool ralloc_inspect_next_run(struct ralloc_heap_entry *entry, u64 *cursor,
			     struct ralloc_run_row *row)
{
	struct ralloc_user_heap *heap = ralloc_user_heap_of_entry(entry);

	while (!row->npages && *cursor < READ_ONCE(heap->span.extent) &&
	       !fatal_signal_pending(current)) {
		*cursor += read_run(heap, *cursor, row) ?: 1;
		cond_resched();
	}
	return row->npages;
}

void ralloc_inspect_collect(struct ralloc_heap_entry *entry)
{
	ralloc_user_heap_collect(ralloc_user_heap_of_entry(entry));
}

bool ralloc_inspect_validate(struct ralloc_heap_entry *entry)
{
	return ralloc_user_heap_validate(ralloc_user_heap_of_entry(entry));
}
