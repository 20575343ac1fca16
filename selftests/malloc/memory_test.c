// SPDX-License-Identifier: MIT
/* What is resident stays close to what is used, whatever the setting for huge pages. */
#include <sys/resource.h>

#include "common.h"

#define BLOCK_COUNT	10000

static char *blocks[BLOCK_COUNT];
static size_t sizes[BLOCK_COUNT];

static bool has_huge_pages(void)
{
	return !access("/sys/kernel/mm/transparent_hugepage", F_OK);
}

static long count_huge_page_faults(void)
{
	return read_number("/proc/vmstat", "thp_fault_alloc ");
}

/* The charge counts huge pages that are only partly purged. */
TEST(a_sparse_heap_keeps_at_most_twice_its_live_bytes)
{
	long live = 0, before, fault_count = count_huge_page_faults();
	uint64_t seed = 1;
	pid_t child;

	ASSERT_EQ(0, cgroup_enter("sparse", 0));
	before = resident_bytes();
	for (size_t i = 0; i < BLOCK_COUNT; i++) {
		sizes[i] = KiB + random_below(&seed, 15 * KiB);
		blocks[i] = alloc_touched(sizes[i]);
	}
	/* How many depends on the speed of the guest, since a purge ends them in its mapping. */
	EXPECT_EQ(has_huge_pages(), count_huge_page_faults() > fault_count);
	for (size_t i = 0; i < BLOCK_COUNT; i++) {
		if (random_below(&seed, 10)) {
			free(blocks[i]);
			blocks[i] = NULL;
		} else {
			live += sizes[i];
		}
	}
	malloc_trim(0);
	EXPECT_LT(resident_bytes() - before, 2 * live);
	EXPECT_LT(cgroup_read("sparse", "memory.stat", "anon "), 2 * live);
	EXPECT_LT(cgroup_read("sparse", "memory.current", ""), 3 * live);

	/* A child has the pieces of the split runs too. */
	SPAWN(child) {
		for (size_t i = 0; i < BLOCK_COUNT; i++) {
			MUST(!blocks[i] || blocks[i][0] == 1);
			free(blocks[i]);
		}
		malloc_trim(0);
		MUST(mallinfo2().arena < MiB);
	}
	EXPECT_EQ(0, exit_status(child));
}

TEST(calloc_does_not_fill_a_reused_sparse_block)
{
	static const size_t block_sizes[] = { 256 * KiB, 3 * MiB, 24 * MiB };
	long before = resident_bytes();

	for (size_t round = 0; round < 3 * ARRAY_SIZE(block_sizes); round++) {
		size_t size = block_sizes[round / 3];

		for (int i = 0; i < 8; i++) {
			blocks[i] = calloc(1, size);
			ASSERT_EQ(0, blocks[i][0] | blocks[i][size / 2] | blocks[i][size - 1]);
			blocks[i][size / 2] = 1;
			blocks[i][size - 1] = 1;
		}
		for (int i = 0; i < 8; i++)
			free(blocks[i]);
	}
	EXPECT_LT(get_status_bytes("VmHWM:") - before, (long)(6 * MiB));
}

TEST(shrunk_blocks_give_up_their_tails)
{
	long before = resident_bytes();

	for (int i = 0; i < 8; i++) {
		char *block = alloc_touched(4 * MiB);

		blocks[i] = realloc(block, i % 2 ? MiB : 256 * KiB);
		EXPECT_EQ(i % 2, blocks[i] == block);
		EXPECT_EQ(1, blocks[i][252 * KiB]);
	}
	EXPECT_LT(resident_bytes() - before, (long)(14 * MiB));
	EXPECT_LT(mallinfo2().uordblks, 6 * MiB);
}

TEST(grown_blocks_have_little_padding)
{
	long before = resident_bytes();

	for (int i = 0; i < 100; i++) {
		for (size_t size = 4 * KiB; size <= 132 * KiB; size += 4 * KiB) {
			blocks[i] = realloc(blocks[i], size);
			blocks[i][size - 1] = 1;
		}
	}
	EXPECT_LT(resident_bytes() - before, (long)(100 * 132 * KiB * 3 / 2));
}

TEST(a_large_block_grows_in_place)
{
	char *block = alloc_filled(5 * MiB, 7);
	int move_count = 0;

	for (size_t size = 5 * MiB; size < 30 * MiB; size += 100 * KiB) {
		char *grown = realloc(block, size);

		move_count += grown != block;
		block = grown;
		block[size - 1] = 7;
	}
	EXPECT_LE(move_count, 1);
	EXPECT_TRUE(all_bytes(block, 7, 5 * MiB));
}

TEST(the_gaps_between_over_aligned_blocks_are_not_resident)
{
	long before = resident_bytes();

	for (int i = 0; i < 200; i++)
		memset(memalign(i % 2 ? 2 * MiB : 64 * KiB, 4 * KiB), 1, 4 * KiB);
	EXPECT_LT(resident_bytes() - before, (long)(6 * MiB));
}

TEST(a_cycle_of_huge_blocks_takes_no_more_faults)
{
	struct rusage before, after;

	for (int round = 0; round < 4; round++) {
		getrusage(RUSAGE_SELF, &before);
		free(alloc_touched(40 * MiB));
		getrusage(RUSAGE_SELF, &after);
	}
	EXPECT_LT(after.ru_minflt - before.ru_minflt, 30);
}

TEST_HARNESS_MAIN
