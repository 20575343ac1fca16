// SPDX-License-Identifier: GPL-2.0-only
/*
 * Where a private heap has transparent huge pages.
 *
 * They save page faults and TLB misses in a range that is densely used, and multiply
 * the memory of any other. So each new mapping gets them only if the previous one for
 * objects of that kind turned out to be dense.
 *
 * A huge page that is partly purged stays charged until it is split. A module cannot split
 * one, so the process does, when its heap has shrunk to half and it is still awake.
 */
#include <linux/sched/signal.h>
#include <ralloc/private.h>

#include "private/huge_pages.h"
#include "private/range.h"

/* A huge page that is half used is too large a part of a smaller heap. */
#define MIN_HEAP_SIZE		SZ_8M
/* Below this peak, splitting costs a short program too much of what huge pages saved. */
#define MIN_PEAK_TO_SPLIT	SZ_64M
#define REQUESTS_PER_CHECK	32

static void take_sample(struct ralloc_density_sample *sample)
{
	unsigned long size = xchg(&sample->size, 0);

	if (size)
		WRITE_ONCE(sample->density, ralloc_range_is_dense(READ_ONCE(sample->start), size) ?
					    RALLOC_DENSITY_DENSE : RALLOC_DENSITY_SPARSE);
}

enum ralloc_page_policy ralloc_huge_pages_select(struct ralloc_private_heap *heap, bool large)
{
	struct ralloc_density_sample *sample = &heap->huge_pages.samples[large];

	if (!IS_ENABLED(CONFIG_TRANSPARENT_HUGEPAGE))
		return RALLOC_PAGES_SMALL;
	take_sample(sample);
	switch (READ_ONCE(sample->density)) {
	case RALLOC_DENSITY_DENSE:
		if (large || atomic_long_read(&heap->user.span.heap.held) >= PFN_DOWN(MIN_HEAP_SIZE))
			return RALLOC_PAGES_HUGE;
		return RALLOC_PAGES_DEFAULT;
	case RALLOC_DENSITY_UNKNOWN:
		return large ? RALLOC_PAGES_DEFAULT : RALLOC_PAGES_SMALL;
	default:
		return RALLOC_PAGES_SMALL;
	}
}

/* The process is about to use this range. It is sampled when the next one is needed. */
void ralloc_huge_pages_note_new(struct ralloc_private_heap *heap, bool large, unsigned long start,
				unsigned long size)
{
	WRITE_ONCE(heap->huge_pages.samples[large].start, start);
	WRITE_ONCE(heap->huge_pages.samples[large].size, size);
}

/* How many bytes of a range are in the one that @sample has yet to look at. */
static unsigned long get_overlap(const struct ralloc_density_sample *sample, unsigned long start,
				 unsigned long size)
{
	unsigned long sample_start = READ_ONCE(sample->start);
	unsigned long end = min(start + size, sample_start + READ_ONCE(sample->size));

	return end - min(end, max(start, sample_start));
}

/* This range is about to lose its pages, so it may be the last chance for a sample. */
void ralloc_huge_pages_note_freed(struct ralloc_private_heap *heap, unsigned long start,
				  unsigned long size)
{
	for (int large = 0; large < ARRAY_SIZE(heap->huge_pages.samples); large++) {
		struct ralloc_density_sample *sample = &heap->huge_pages.samples[large];

		if (get_overlap(sample, start, size) > READ_ONCE(sample->size) / 8)
			take_sample(sample);
	}
}

/* Whether small objects are still filling this range, as part of the last growth. */
bool ralloc_huge_pages_is_filling(struct ralloc_private_heap *heap, unsigned long start,
				  unsigned long size)
{
	unsigned long held = atomic_long_read(&heap->user.span.heap.held) << PAGE_SHIFT;

	/* A heap that has shrunk since would not grow by that much now. */
	return size <= held / 4 + RALLOC_HUGE_PAGE_SIZE &&
	       get_overlap(&heap->huge_pages.samples[false], start, size);
}

static unsigned long count_small_object_bytes(struct ralloc_user_heap *heap)
{
	unsigned long bytes = 0;

	for (struct ralloc_class *class = heap->classes + 1;
	     class->geo.size < RALLOC_HUGE_PAGE_SIZE; class++)
		bytes += ralloc_class_usage(class).used * class->geo.size;
	return bytes;
}

/* Call at the end of each request. Returns RALLOC_STATUS_ bits. */
u16 ralloc_huge_pages_get_status(struct ralloc_private_heap *heap)
{
	struct ralloc_huge_page_state *state = &heap->huge_pages;
	unsigned long bytes, peak;

	if (!READ_ONCE(state->in_use))
		return 0;
	if (data_race(++state->request_count) % REQUESTS_PER_CHECK ||
	    atomic_long_read(&heap->user.span.heap.held) < PFN_DOWN(MIN_PEAK_TO_SPLIT / 2))
		return RALLOC_STATUS_HUGE_PAGES;

	bytes = count_small_object_bytes(&heap->user);
	peak = max(READ_ONCE(state->peak_bytes), bytes);
	if (peak < MIN_PEAK_TO_SPLIT || bytes >= peak / 2) {
		WRITE_ONCE(state->peak_bytes, peak);
		return RALLOC_STATUS_HUGE_PAGES;
	}
	WRITE_ONCE(state->peak_bytes, 0);
	WRITE_ONCE(state->split_cursor, ralloc_user_heap_start(&heap->user));
	return RALLOC_STATUS_HUGE_PAGES | RALLOC_STATUS_SPLIT;
}

/* The address of a huge page for the process to split, or zero. khugepaged leaves it so. */
unsigned long ralloc_huge_pages_next_to_split(struct ralloc_private_heap *heap)
{
	unsigned long start = ralloc_user_heap_start(&heap->user);
	unsigned long size = READ_ONCE(heap->user.span.extent) << PAGE_SHIFT;
	unsigned long addr = xchg(&heap->huge_pages.split_cursor, 0);

	for (; addr - start < size && !fatal_signal_pending(current);
	     addr += RALLOC_HUGE_PAGE_SIZE) {
		if (ralloc_range_has_huge_page(addr)) {
			ralloc_range_set_huge_pages(addr, PAGE_SIZE, false);
			WRITE_ONCE(heap->huge_pages.split_cursor, addr + RALLOC_HUGE_PAGE_SIZE);
			return addr;
		}
		cond_resched();
	}
	return 0;
}
