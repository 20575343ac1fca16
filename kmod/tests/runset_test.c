// SPDX-License-Identifier: GPL-2.0-only
/* The page map, and the splitting and merging of free runs. */
#include "tests/test.h"

#define HELD	256

static struct ralloc_run *cut(struct mock *mock, unsigned long npages, unsigned long align)
{
	struct ralloc_run *run = ralloc_run_alloc(GFP_KERNEL | __GFP_NOFAIL);
	struct ralloc_run *spare = ralloc_run_alloc(GFP_KERNEL | __GFP_NOFAIL);
	bool found = ralloc_runset_take(&mock->unused, run, npages, align, &spare);

	ralloc_run_free(spare);
	if (found)
		return run;
	ralloc_run_free(run);
	return NULL;
}

static struct ralloc_run *look_up(struct mock *mock, unsigned long addr)
{
	guard(rcu)();
	return ralloc_pagemap_get(&mock->map, addr, NULL);
}

static void page_map_takes_any_address(struct kunit *test)
{
	unsigned long end = MOCK_BASE + MOCK_PAGES * PAGE_SIZE;
	struct mock *mock = test->priv;
	struct ralloc_run *all = look_up(mock, MOCK_BASE);

	KUNIT_ASSERT_NOT_NULL(test, all);
	KUNIT_EXPECT_NULL(test, look_up(mock, 0));
	KUNIT_EXPECT_NULL(test, look_up(mock, MOCK_BASE - 1));
	KUNIT_EXPECT_NULL(test, look_up(mock, MOCK_BASE + PAGE_SIZE));
	KUNIT_EXPECT_NULL(test, look_up(mock, end));
	KUNIT_EXPECT_NULL(test, look_up(mock, ULONG_MAX));

	KUNIT_ASSERT_EQ(test, ralloc_pagemap_cover(&mock->map, 8 * MOCK_PAGES, GFP_KERNEL), 0);
	KUNIT_EXPECT_PTR_EQ(test, look_up(mock, end - 1), all);
	KUNIT_EXPECT_NULL(test, look_up(mock, end));
}

static void neighbours_merge_and_forget_being_zero(struct kunit *test)
{
	struct mock *mock = test->priv;
	struct ralloc_run *runs[4];

	for (int i = 0; i < 4; i++)
		runs[i] = cut(mock, 3, 1);
	runs[1]->zeroed = false;
	ralloc_runset_put(&mock->unused, runs[0]);
	ralloc_runset_put(&mock->unused, runs[2]);
	ralloc_runset_put(&mock->unused, runs[1]);

	runs[0] = cut(mock, 9, 1);
	KUNIT_EXPECT_EQ(test, runs[0]->addr, MOCK_BASE);
	KUNIT_EXPECT_TRUE(test, !runs[0]->zeroed && runs[3]->zeroed);
	ralloc_runset_put(&mock->unused, runs[0]);
	ralloc_runset_put(&mock->unused, runs[3]);
}

static void search_clears_stale_binmap_bits(struct kunit *test)
{
	struct mock *mock = test->priv;
	struct ralloc_run *hole = cut(mock, 5, 1), *fence = cut(mock, 1, 1), *other;

	ralloc_runset_put(&mock->unused, hole);
	hole = cut(mock, 5, 1);
	KUNIT_EXPECT_EQ(test, hole->addr, MOCK_BASE);
	KUNIT_EXPECT_TRUE(test, test_bit(5, mock->unused.binmap));
	other = cut(mock, 2, 1);
	KUNIT_EXPECT_FALSE(test, test_bit(5, mock->unused.binmap));

	ralloc_runset_put(&mock->unused, hole);
	__clear_bit(5, mock->unused.binmap);
	KUNIT_EXPECT_FALSE(test, ralloc_runset_valid(&mock->unused));
	ralloc_runset_put(&mock->unused, fence);
	ralloc_runset_put(&mock->unused, other);
}

static void random_runs_never_overlap(struct kunit *test)
{
	struct ralloc_run **held = test_zalloc(test, HELD * sizeof(*held));
	unsigned long *taken = test_zalloc(test, MOCK_PAGES / 8);
	struct mock *mock = test->priv;

	for (int round = 0; round < ROUNDS(10000); round++) {
		unsigned long npages = 1 + test_random(BIT(test_random(11))), first;
		unsigned long align = test_random(4) ? 1 : BIT(test_random(6));
		struct ralloc_run **slot = &held[test_random(HELD)];

		if (*slot) {
			bitmap_clear(taken, PFN_DOWN((*slot)->addr - MOCK_BASE), (*slot)->npages);
			ralloc_runset_put(&mock->unused, *slot);
		}
		*slot = cut(mock, npages, align);
		if (*slot) {
			first = PFN_DOWN((*slot)->addr - MOCK_BASE);
			KUNIT_ASSERT_TRUE(test, IS_ALIGNED(first, align) && (*slot)->npages == npages);
			KUNIT_ASSERT_TRUE(test, find_next_bit(taken, MOCK_PAGES, first) >= first + npages);
			bitmap_set(taken, first, npages);
		} else {
			/* A run that is longer by a list's width must have been found. */
			npages = (npages + align) * 9 / 8;
			KUNIT_ASSERT_TRUE(test, bitmap_find_next_zero_area(taken, MOCK_PAGES, 0,
									   npages, 0) >= MOCK_PAGES);
		}
		if (round % 64)
			continue;
		KUNIT_ASSERT_EQ(test, mock->unused.npages, MOCK_PAGES - bitmap_weight(taken, MOCK_PAGES));
		KUNIT_ASSERT_TRUE(test, ralloc_runset_valid(&mock->unused));
	}
	for (int i = 0; i < HELD; i++)
		if (held[i])
			ralloc_runset_put(&mock->unused, held[i]);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(page_map_takes_any_address),
	KUNIT_CASE(neighbours_merge_and_forget_being_zero),
	KUNIT_CASE(search_clears_stale_binmap_bits),
	KUNIT_CASE(random_runs_never_overlap),
	{}
};

DEFINE_SUITE(runset, mock_init, mock_exit);
