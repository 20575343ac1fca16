/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RALLOC_CORE_GEOMETRY_H
#define RALLOC_CORE_GEOMETRY_H

#include <linux/mm.h>

#define RALLOC_RUN_REGIONS	(PAGE_SIZE / 8)

enum ralloc_run_length {
	RALLOC_RUN_LONG,	/* for a bin that is in real use */
	RALLOC_RUN_SHORT,	/* for a bin's first runs */
	RALLOC_RUN_LEAST,	/* for when nothing longer can be had */
	RALLOC_RUN_LENGTHS
};

/*
 * How runs are cut into regions of one size.
 *
 * @magic is a little over 2^32 / @size, and @step is @magic * @size - 2^32.
 * For an offset into a run, the high half of offset * @magic is the region's
 * index. The low half is index * @step at a region's start and at least @magic
 * anywhere else. So one multiplication and one comparison with a run's bound,
 * regions * @step, accept the starts of its regions and nothing more.
 *
 * Sizes too large for that get one region per run, of which only the first
 * page is mapped, and a @magic that accepts offset zero alone.
 */
struct ralloc_geometry {
	u32 size;		/* zero for objects that each have their own length */
	u32 stride;		/* @size, or 1 with one region per run */
	u32 magic;
	u32 step;		/* at least 256, which frees a bound's low byte */
	u32 max_regions;
	u32 pages[RALLOC_RUN_LENGTHS];
};

void ralloc_geometry_init(struct ralloc_geometry *geo, u32 size);
void ralloc_geometry_shorten_runs(struct ralloc_geometry *geo);

static inline unsigned int ralloc_geometry_regions(const struct ralloc_geometry *geo,
						   unsigned long npages)
{
	if (geo->max_regions == 1)
		return 1;
	return min_t(u32, ((npages << PAGE_SHIFT) * geo->magic) >> 32, geo->max_regions);
}

/* The index of the region that starts @offset into a run of @nregs, or -1. */
static __always_inline long ralloc_geometry_index(const struct ralloc_geometry *geo,
						  unsigned long offset, unsigned int nregs)
{
	u64 product = offset * geo->magic;

	if (unlikely(offset >= nregs * geo->stride || (u32)product >= geo->magic))
		return -1;
	return product >> 32;
}

#endif
