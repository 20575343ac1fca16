// SPDX-License-Identifier: GPL-2.0-only
/* Reciprocals and run lengths for a region size. */
#include <linux/sizes.h>

#include "core/run.h"

#define MIN_STEP	256
/* Longer runs spread their descriptor thinner, but one live object pins more. */
#define LONG_REGIONS	256
#define LONG_BYTES	SZ_64K
#define SHORTENED_BYTES	(20 * SZ_1K)
#define SEARCH_PAGES	16

/* The first length from @first up that wastes at most one part in @parts. */
static u32 fit_pages(const struct ralloc_geometry *geo, u32 first, u32 parts)
{
	for (u32 pages = first; pages < first + SEARCH_PAGES; pages++) {
		u32 bytes = pages << PAGE_SHIFT;

		if (bytes - ralloc_geometry_regions(geo, pages) * geo->size <= bytes / parts)
			return pages;
	}
	return 0;
}

void ralloc_geometry_init(struct ralloc_geometry *geo, u32 size)
{
	u32 least = DIV_ROUND_UP(size, PAGE_SIZE);
	u32 magic, step, exact, ample;

	*geo = (struct ralloc_geometry) {
		.size = size,
		.stride = 1,
		.magic = U32_MAX / PAGE_SIZE,
		.step = MIN_STEP,
		.max_regions = 1,
		.pages = { least, least, least },
	};
	if (!size || size > SZ_32K)
		return;

	magic = DIV_ROUND_UP(BIT_ULL(32) + MIN_STEP, size);
	step = magic * size;
	/* The error must stay under @magic through the run and the tail after it. */
	exact = (magic - 1) / step - 1;

	geo->stride = size;
	geo->magic = magic;
	geo->step = step;
	geo->max_regions = min_t(u32, exact, RALLOC_RUN_REGIONS);

	ample = min3(LONG_REGIONS * size, (u32)LONG_BYTES, exact * size) >> PAGE_SHIFT;
	geo->pages[RALLOC_RUN_SHORT] = fit_pages(geo, least, 8) ?: least;
	geo->pages[RALLOC_RUN_LONG] = fit_pages(geo, max(ample, least), 64) ?:
				      fit_pages(geo, least, 64) ?: geo->pages[RALLOC_RUN_SHORT];
}

/* Give long runs the length up to SHORTENED_BYTES that wastes the least per page. */
void ralloc_geometry_shorten_runs(struct ralloc_geometry *geo)
{
	u32 limit = min_t(u32, geo->pages[RALLOC_RUN_LONG], PFN_UP(SHORTENED_BYTES));
	u32 best_waste = U32_MAX;

	for (u32 pages = geo->pages[RALLOC_RUN_LEAST]; pages <= limit; pages++) {
		u32 unused = (pages << PAGE_SHIFT) - ralloc_geometry_regions(geo, pages) * geo->size;
		u32 waste = (unused + sizeof(struct ralloc_run)) / pages;

		if (waste < best_waste) {
			best_waste = waste;
			geo->pages[RALLOC_RUN_LONG] = pages;
		}
	}
}
