// SPDX-License-Identifier: MIT
/* Memory that was just freed does not count against a limit. */
#include <sys/resource.h>

#include "common.h"

#define CGROUP_LIMIT	(48 * MiB)
#define USED_SIZE	(32 * MiB)
#define MAX_BLOCKS	(USED_SIZE / KiB)

static void *blocks[MAX_BLOCKS];

/* Fill USED_SIZE with blocks of @size, and free all but every @keep_interval'th. */
static void fill_and_free(size_t size, size_t keep_interval)
{
	size_t count = USED_SIZE / size;

	for (size_t i = 0; i < count; i++)
		blocks[i] = alloc_touched(size);
	for (size_t i = 0; i < count; i++)
		if (!keep_interval || i % keep_interval)
			free(blocks[i]);
}

/* The heap was made before the process moved, in a cgroup without a limit. */
static void enter_limited_cgroup(void)
{
	char name[32];

	snprintf(name, sizeof(name), "limited-%d", getpid());
	MUST(!cgroup_enter(name, CGROUP_LIMIT));
}

static void touch_own_mapping(size_t size)
{
	MUST(mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE,
		  -1, 0) != MAP_FAILED);
}

TEST(freed_memory_serves_blocks_of_other_sizes_in_a_cgroup)
{
	enter_limited_cgroup();
	fill_and_free(4 * MiB, 0);
	fill_and_free(USED_SIZE, 0);
	fill_and_free(4 * KiB, 16);
	fill_and_free(16 * MiB, 0);
	touch_own_mapping(USED_SIZE);
	EXPECT_TRUE(served_by_ralloc());
}

/* In the second case no request finds the pages idle, so reclaim has to split the runs. */
TEST(freed_memory_serves_a_child_in_a_cgroup)
{
	static const size_t keep_intervals[] = { 0, 16 };
	int start[2];
	pid_t child;

	enter_limited_cgroup();
	ASSERT_EQ(0, pipe(start));
	for (size_t i = 0; i < ARRAY_SIZE(keep_intervals); i++) {
		SPAWN(child) {
			MUST(poll_once(start[0], POLLIN, -1));
			touch_own_mapping(USED_SIZE);
		}
		fill_and_free(4 * KiB, keep_intervals[i]);
		ASSERT_EQ(1, write(start[1], "", 1));
		EXPECT_EQ(0, exit_status(child));
		ASSERT_EQ(1, read(start[0], &(char) { 0 }, 1));
	}
}

/* After a free, blocks of that size come from the heap, where realloc() has to copy. */
TEST(realloc_does_not_double_a_huge_block_in_a_cgroup)
{
	char *block;

	ASSERT_EQ(0, cgroup_enter("realloc", 150 * MiB));
	free(alloc_touched(64 * MiB));
	block = alloc_touched(96 * MiB);
	alloc_touched(MiB);
	block = realloc(block, 200 * MiB);
	ASSERT_NE(NULL, block);
	for (size_t offset = 0; offset < 96 * MiB; offset += MiB)
		ASSERT_EQ(1, block[offset]);
}

TEST(freed_address_space_serves_a_mapping_under_a_limit)
{
	rlim_t limit = get_status_bytes("VmSize:") + CGROUP_LIMIT;

	ASSERT_EQ(0, setrlimit(RLIMIT_AS, &(struct rlimit) { limit, limit }));
	fill_and_free(MiB, 0);
	touch_own_mapping(USED_SIZE);
	EXPECT_TRUE(served_by_ralloc());
}

TEST(calloc_reuses_a_block_above_a_lowered_address_space_limit)
{
	char *block;

	ASSERT_EQ(0, pin_to_cpu(0));
	block = calloc(1, MiB);
	block[MiB / 2] = 1;
	free(block);
	ASSERT_EQ(0, setrlimit(RLIMIT_AS, &(struct rlimit) { MiB, MiB }));
	ASSERT_EQ(block, calloc(1, MiB));
	EXPECT_EQ(0, block[MiB / 2]);
}

TEST(a_trim_returns_the_commit_charge)
{
	static const char mode[] = "/proc/sys/vm/overcommit_memory";
	long committed = read_number("/proc/meminfo", "Committed_AS:");
	long size = get_status_bytes("VmSize:");

	ASSERT_EQ(0, write_text(mode, "2"));
	for (size_t i = 0; i < 200; i++)
		blocks[i] = malloc(MiB);
	EXPECT_EQ(0, write_text(mode, "0"));
	EXPECT_GT(read_number("/proc/meminfo", "Committed_AS:"), committed + 150 * 1024);
	for (size_t i = 0; i < 200; i++)
		free(blocks[i]);
	malloc_trim(0);
	EXPECT_LT(read_number("/proc/meminfo", "Committed_AS:"), committed + 16 * 1024);
	EXPECT_LT(get_status_bytes("VmSize:"), size + (long)(4 * MiB));
}

/* One guest has 256 possible CPUs. */
TEST(mlockall_fits_the_default_limit)
{
	free_list(build_list(256 * KiB, 1), 0);
	ASSERT_EQ(0, setrlimit(RLIMIT_MEMLOCK, &(struct rlimit) { 8 * MiB, 8 * MiB }));
	ASSERT_TRUE(set_credentials(65534, 65534));
	ASSERT_EQ(0, mlockall(MCL_CURRENT | MCL_FUTURE));
	free_list(build_list(256 * KiB, 2), 0);
}

TEST_HARNESS_MAIN
