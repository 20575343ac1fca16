// SPDX-License-Identifier: MIT
/* Shared and collected heaps in cgroups that are full, throttled or removed. */
#include <ralloc_gc.h>

#include "common.h"

#define CGROUP_ROOT	"/sys/fs/cgroup/"

/* Returns the bytes that fit. */
static size_t fill_heap(struct ralloc_heap *heap, size_t size)
{
	size_t bytes = 0;

	while (ralloc_alloc_owned(heap, size))
		bytes += size;
	MUST(errno == ENOMEM);
	return bytes;
}

/* Fill the caller's cgroup with clean page cache. */
static void read_disk(size_t bytes)
{
	static char block[64 * KiB];
	int fd = open("/dev/vda", O_RDONLY);

	/* The device's cache lasts while it is open. */
	for (size_t offset = 0; offset < bytes; offset += sizeof(block))
		MUST(read(fd, block, sizeof(block)) == sizeof(block));
}

TEST(the_parent_pays_once_the_cgroup_is_removed)
{
	struct ralloc_gc_thread *thread;
	struct ralloc_heap *heap;
	void *object;

	ASSERT_EQ(0, cgroup_enter("slice", 48 * MiB));
	ASSERT_EQ(0, cgroup_enter("slice/service", 0));
	ASSERT_EQ(0, write_text(CGROUP_ROOT "slice/cgroup.subtree_control", "+memory"));
	ASSERT_EQ(0, cgroup_enter("slice/service", 16 * MiB));
	heap = ralloc_open(NULL, 0, NULL);
	thread = ralloc_gc_attach(ralloc_gc_open(NULL));
	ASSERT_EQ(0, cgroup_enter("", 0));
	ASSERT_EQ(0, rmdir(CGROUP_ROOT "slice/service"));
	/* A cgroup goes offline after a grace period. */
	for (int i = 0; i < 100 && !(object = ralloc_alloc(heap, 20 * MiB)); i++)
		usleep(100000);
	EXPECT_EQ(0, ralloc_free(heap, object));

	for (int round = 0; round < 4; round++) {
		object = ralloc_alloc(heap, 20 * MiB);
		ASSERT_NE(NULL, object);
		EXPECT_GE(cgroup_read("slice", "memory.current", ""), (long)(20 * MiB));
		EXPECT_EQ(0, ralloc_free(heap, object) | ralloc_trim(heap));
		EXPECT_NE(NULL, ralloc_gc_alloc(thread, 0, 0, 20 * MiB));
		EXPECT_GE(cgroup_read("slice", "memory.current", ""), (long)(20 * MiB));
		EXPECT_EQ(0, ralloc_gc_collect(thread));
	}
	EXPECT_LT(fill_heap(heap, MiB), 48 * MiB);
	EXPECT_EQ(0, cgroup_read("slice", "memory.events", "oom "));
}

TEST(the_heap_stays_under_memory_high)
{
	struct ralloc_heap *heap;

	ASSERT_EQ(0, cgroup_enter("high", 0));
	ASSERT_EQ(0, write_text(CGROUP_ROOT "high/memory.high", "16M"));
	heap = ralloc_open(NULL, 0, NULL);
	read_disk(24 * MiB);
	ASSERT_EQ(0, cgroup_enter("", 0));
	/* The page cache makes way, although this process is now in another cgroup. */
	EXPECT_GE(fill_heap(heap, 256 * KiB), 12 * MiB);
	EXPECT_LT(cgroup_read("high", "memory.current", ""), (long)(16 * MiB));
}

TEST(page_cache_makes_way_under_memory_max)
{
	ASSERT_EQ(0, cgroup_enter("cached", 16 * MiB));
	read_disk(24 * MiB);
	EXPECT_GE(fill_heap(ralloc_open(NULL, 0, NULL), 256 * KiB), 12 * MiB);
	EXPECT_EQ(0, cgroup_read("cached", "memory.events", "oom "));
}

TEST(a_collected_heap_leaves_its_cgroup_a_margin)
{
	static char data[256 * KiB];
	struct ralloc_gc_thread *thread;
	void **node;

	ASSERT_EQ(0, cgroup_enter("collected", 16 * MiB));
	thread = ralloc_gc_attach(ralloc_gc_open(NULL));
	while ((node = ralloc_gc_alloc(thread, 0, 1, 64 * KiB))) {
		*node = ralloc_gc_get_root(thread, "list");
		ASSERT_EQ(0, ralloc_gc_set_root(thread, "list", node, 0));
	}
	EXPECT_EQ(ENOMEM, errno);
	EXPECT_TRUE(all_bytes(memset(data, 1, sizeof(data)), 1, sizeof(data)));
	EXPECT_GE(cgroup_read("collected", "memory.current", ""), (long)(12 * MiB));
	EXPECT_EQ(0, cgroup_read("collected", "memory.events", "oom "));
}

TEST(moving_between_cpus_in_a_full_cgroup_kills_nobody)
{
	int cpu_count = sysconf(_SC_NPROCESSORS_ONLN);
	struct ralloc_heap *heap;
	pid_t pids[16];

	ASSERT_EQ(0, pin_to_cpu(0) | cgroup_enter("migrating", 32 * MiB));
	heap = ralloc_open(NULL, 0, NULL);
	for (size_t i = 0; i < ARRAY_SIZE(pids); i++) {
		SPAWN(pids[i]) {
			void *objects[64];

			for (int cpu = 0; cpu < cpu_count; cpu++)
				MUST(objects[cpu] = ralloc_alloc(heap, 64));
			stop_self();
			for (int cpu = 0; cpu < cpu_count; cpu++)
				MUST(!pin_to_cpu(cpu) && !ralloc_free(heap, objects[cpu]));
			stop_self();
		}
		ASSERT_TRUE(await_stop(pids[i]));
	}
	EXPECT_GE(fill_heap(heap, 300 * KiB), 16 * MiB);
	for (size_t i = 0; i < ARRAY_SIZE(pids); i++)
		kill(pids[i], SIGCONT);
	for (size_t i = 0; i < ARRAY_SIZE(pids); i++)
		EXPECT_TRUE(await_stop(pids[i]));
	for (size_t i = 0; i < ARRAY_SIZE(pids); i++)
		EXPECT_TRUE(kill_and_wait(pids[i]));
	EXPECT_EQ(0, cgroup_read("migrating", "memory.events", "oom "));
}

TEST(a_closed_heaps_memory_is_there_for_the_next)
{
	struct ralloc_heap *heap = NULL;

	ASSERT_EQ(0, cgroup_enter("restarting", 32 * MiB));
	for (int round = 0; round < 6; round++) {
		struct ralloc_heap *next = ralloc_open(NULL, 0, NULL);

		ralloc_close(heap);
		heap = next;
		ASSERT_NE(NULL, ralloc_alloc(heap, 24 * MiB));
	}
}

TEST_HARNESS_MAIN
