// SPDX-License-Identifier: MIT
/* mallopt() has the effects that glibc documents. */
#include <sys/resource.h>

#include "common.h"

TEST(invalid_settings_are_refused)
{
	EXPECT_EQ(0, mallopt(12345, 1));
	EXPECT_EQ(0, mallopt(M_MMAP_THRESHOLD, 64 * MiB));
	EXPECT_EQ(0, mallopt(M_MXFAST, 1000));
	EXPECT_EQ(1, mallopt(M_ARENA_MAX, 2));
}

TEST(the_mmap_threshold_and_count_select_own_mappings)
{
	size_t count = mallinfo2().hblks;
	char *block;

	free(malloc(128 * KiB));
	ASSERT_EQ(1, mallopt(M_MMAP_THRESHOLD, 128 * KiB));
	block = alloc_touched(128 * KiB);
	alloc_touched(127 * KiB);
	EXPECT_EQ(count + 1, mallinfo2().hblks);
	free(block);
	EXPECT_FALSE(is_resident(block));

	ASSERT_EQ(1, mallopt(M_MMAP_MAX, 0));
	EXPECT_NE(NULL, realloc(malloc(40 * MiB), 100 * MiB));
	EXPECT_EQ(count, mallinfo2().hblks);
}

/* A limit on the address space makes each request purge what it can. */
TEST(without_trimming_only_malloc_trim_purges)
{
	rlim_t limit = get_status_bytes("VmSize:") + 64 * MiB;
	char *block;

	ASSERT_EQ(0, setrlimit(RLIMIT_AS, &(struct rlimit) { limit, limit }));
	ASSERT_EQ(1, mallopt(M_TRIM_THRESHOLD, -1) && mallopt(M_MMAP_MAX, 0));
	block = alloc_touched(40 * MiB);
	free(block);
	EXPECT_TRUE(is_resident(block + MiB) && is_resident(block + 39 * MiB));
	EXPECT_EQ(block, malloc(40 * MiB));
	free(block);
	EXPECT_EQ(1, malloc_trim(0));
	EXPECT_FALSE(is_resident(block + MiB));
}

TEST(the_top_pad_is_added_to_a_growth)
{
	long size = get_status_bytes("VmSize:");

	ASSERT_EQ(1, mallopt(M_TOP_PAD, 64 * MiB));
	EXPECT_NE(NULL, malloc(4 * MiB));
	EXPECT_GT(get_status_bytes("VmSize:"), size + (long)(64 * MiB));
}

TEST(perturb_fills_new_and_freed_objects)
{
	char *object;

	ASSERT_EQ(1, mallopt(M_PERTURB, 0x21));
	object = malloc(100);
	EXPECT_TRUE(all_bytes(object, (char)0xde, 100));
	free(object);
	EXPECT_TRUE(all_bytes(object + 16, 0x21, 84));
	EXPECT_TRUE(all_bytes(calloc(1, 100), 0, 100));
}

TEST(the_environment_sets_the_same_options)
{
	static char *const settings[] = {
		"MALLOC_PERTURB_=33", "GLIBC_TUNABLES=glibc.malloc.perturb=0x21:glibc.malloc.check=0",
	};
	pid_t child;

	for (size_t i = 0; i < ARRAY_SIZE(settings); i++) {
		SPAWN(child)
			MUST(!execle("/proc/self/exe", "options_test", NULL,
				     (char *[]) { "CHECK_PERTURB=1", settings[i], NULL }));
		EXPECT_EQ(0, exit_status(child));
	}
}

[[gnu::constructor]] static void run_after_exec(void)
{
	if (getenv("CHECK_PERTURB"))
		_exit(!all_bytes(malloc(100), (char)0xde, 100));
}

TEST_HARNESS_MAIN
