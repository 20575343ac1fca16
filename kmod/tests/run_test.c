// SPDX-License-Identifier: GPL-2.0-only
/* Size classes, geometry and the bitmaps of runs. */
#include <ralloc/classes.h>

#include "tests/test.h"

static void size_classes_are_the_smallest_that_fit(struct kunit *test)
{
	for (u64 size = 1; size <= SZ_1M; size += 1 + size / 4096) {
		u64 class = ralloc_size_class(size), rounded = ralloc_class_size(class);

		KUNIT_ASSERT_TRUE(test, rounded >= size && ralloc_class_size(class - 1) < size);
		KUNIT_ASSERT_TRUE(test, rounded - size < max_t(u64, RALLOC_QUANTUM, size / 8 + 1));
	}
}

/* Both ways of finding a region must agree with division, into the run's tail. */
static bool finds_regions(const struct ralloc_geometry *geo, unsigned long npages)
{
	unsigned long nregs = ralloc_geometry_regions(geo, npages);
	unsigned long mapped = nregs == 1 ? PAGE_SIZE : npages << PAGE_SHIFT;

	for (unsigned long start = 0; start < mapped + geo->size; start += geo->size) {
		const unsigned long offsets[] = { start - 1, start, start + 1, start + 8 };

		for (unsigned int i = 0; i < ARRAY_SIZE(offsets); i++) {
			unsigned long offset = offsets[i], index = offset / geo->size;
			bool is_start = !(offset % geo->size) && index < nregs;

			if (ralloc_geometry_index(geo, offset, nregs) != (is_start ? index : -1))
				return false;
			if (offset < mapped && is_start != ((u32)offset * geo->magic < nregs * geo->step))
				return false;
		}
	}
	return nregs && nregs * geo->size <= npages << PAGE_SHIFT;
}

static void reciprocals_are_exact(struct kunit *test)
{
	struct ralloc_geometry geo;

	for (u32 size = 8; size <= SZ_32K + SZ_1K; size += 8) {
		ralloc_geometry_init(&geo, size);
		for (int length = 0; length < RALLOC_RUN_LENGTHS; length++)
			KUNIT_ASSERT_EQ(test, finds_regions(&geo, geo.pages[length]) ? 0 : size, 0);
	}
}

static void long_runs_waste_little(struct kunit *test)
{
	struct ralloc_geometry geo;

	for (u32 class = 1; ralloc_class_size(class) <= SZ_32K; class++) {
		unsigned long npages;

		ralloc_geometry_init(&geo, ralloc_class_size(class));
		npages = geo.pages[RALLOC_RUN_LONG];
		KUNIT_EXPECT_LE(test, npages * PAGE_SIZE - ralloc_geometry_regions(&geo, npages) * geo.size,
				npages * PAGE_SIZE / 64);
	}
	ralloc_geometry_init(&geo, 48);
	KUNIT_EXPECT_EQ(test, geo.pages[RALLOC_RUN_LONG] * PAGE_SIZE % 48, 0);
}

static void regions_leave_lowest_first(struct kunit *test)
{
	unsigned long *objs = test_zalloc(test, RALLOC_BATCH * sizeof(*objs));
	struct ralloc_run *run = test_zalloc(test, sizeof(*run));
	DECLARE_BITMAP(model, RALLOC_RUN_REGIONS);
	struct ralloc_geometry geo;

	ralloc_geometry_init(&geo, 8);
	*run = (struct ralloc_run) { .addr = MOCK_BASE, .npages = 1, .nregs = RALLOC_RUN_REGIONS };
	run->tags = test_zalloc(test, RALLOC_RUN_REGIONS * sizeof(u16));

	for (u16 round = 1; round < ROUNDS(2000); round++) {
		unsigned int want = 1 + test_random(RALLOC_BATCH), got;
		u16 tag = round % 2 ? round : 0;

		for (unsigned int n = test_random(4); n; n--) {
			unsigned int first = test_random(RALLOC_RUN_REGIONS);

			bitmap_set(run->free, first,
				   min_t(u32, test_random(round % 3 ? 4 : 200), run->nregs - first));
		}
		run->nfree = bitmap_weight(run->free, RALLOC_RUN_REGIONS);
		bitmap_copy(model, run->free, RALLOC_RUN_REGIONS);

		got = ralloc_run_take(run, 8, objs, want, tag);
		KUNIT_ASSERT_EQ(test, got, min_t(u32, want, bitmap_weight(model, RALLOC_RUN_REGIONS)));
		for (unsigned int i = 0; i < got; i++) {
			unsigned long index = find_first_bit(model, RALLOC_RUN_REGIONS);

			KUNIT_ASSERT_EQ(test, objs[i], MOCK_BASE + 8 * index);
			KUNIT_ASSERT_TRUE(test, !tag || run->tags[index] == tag);
			__clear_bit(index, model);
		}
		KUNIT_ASSERT_TRUE(test, bitmap_equal(model, run->free, RALLOC_RUN_REGIONS));
		KUNIT_ASSERT_TRUE(test, ralloc_run_valid(run, &geo));
	}
	run->nfree++;
	KUNIT_EXPECT_FALSE(test, ralloc_run_valid(run, &geo));
}

static struct kunit_case cases[] = {
	KUNIT_CASE(size_classes_are_the_smallest_that_fit),
	KUNIT_CASE(reciprocals_are_exact),
	KUNIT_CASE(long_runs_waste_little),
	KUNIT_CASE(regions_leave_lowest_first),
	{}
};

DEFINE_SUITE(run, test_init, test_exit);
