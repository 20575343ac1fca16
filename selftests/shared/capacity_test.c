// SPDX-License-Identifier: MIT
/* A heap refuses an allocation only when the pages that it needs would exceed its limit. */
#include "common.h"

#define PAGE_SIZE	((size_t)getpagesize())

static struct ralloc_heap *create_heap(size_t limit)
{
	return ralloc_open(NULL, 0, &(struct ralloc_options) { .limit = limit });
}

/*
 * Allocate @bytes in objects of @size, and free all but every @stride-th. Returns the number
 * that are left, each a note with its index in @survivors.
 */
static size_t make_sparse(struct ralloc_heap *heap, size_t bytes, size_t size, size_t stride,
			  struct note **survivors)
{
	size_t count = bytes / size, survivor_count = 0;
	void **objects = calloc(count, sizeof(*objects));

	for (size_t i = 0; i < count; i++)
		MUST(objects[i] = ralloc_alloc(heap, size));
	for (size_t i = 0; i < count; i++) {
		if (i % stride == stride / 2) {
			survivors[survivor_count] = write_note(objects[i], size, survivor_count);
			survivor_count++;
		} else {
			MUST(!ralloc_free(heap, objects[i]));
		}
	}
	free(objects);
	return survivor_count;
}

TEST(only_pages_with_live_objects_count)
{
	static const size_t sizes[] = { 48, 208, 1024, 3328, 10240 };
	static struct note *survivors[1024];

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		struct ralloc_heap *heap = create_heap(8 * MiB);
		size_t size = sizes[i], stride = 100 * KiB / size;
		size_t count = make_sparse(heap, 7 * MiB, size, stride, survivors);
		size_t max_held = count * (size / PAGE_SIZE + 2) * PAGE_SIZE;
		void *large = ralloc_alloc(heap, 8 * MiB - max_held);

		ASSERT_NE(NULL, large);
		memset(large, 0xff, 8 * MiB - max_held);
		EXPECT_EQ(0, ralloc_free(heap, large));
		EXPECT_EQ(count * size, settled_live(heap));
		EXPECT_LE(stats_of(heap).held, max_held);
		EXPECT_EQ(0, ralloc_check(heap));

		for (size_t j = 0; j < count; j++) {
			EXPECT_TRUE(note_is(survivors[j], j));
			/* Its neighbour is free, or went with the pages that were released. */
			EXPECT_EQ(-1, ralloc_free(heap, (char *)survivors[j] + size));
			EXPECT_EQ(0, ralloc_free(heap, survivors[j]));
		}
		EXPECT_EQ(0, settled_live(heap));
		EXPECT_EQ(0, stats_of(heap).held);
		ralloc_close(heap);
	}
}

TEST(splitting_runs_again_and_again_leaks_no_tags)
{
	struct ralloc_heap *heap = create_heap(8 * MiB);
	static struct note *survivors[1024];
	uint64_t first_metadata = 0;

	ASSERT_EQ(0, pin_to_cpu(0));
	for (int round = 0; round < 4; round++) {
		size_t count = make_sparse(heap, 4 * MiB, 64, 200, survivors);

		for (size_t i = 0; i < count; i++) {
			if (!(i % 64))
				ASSERT_EQ(0, ralloc_trim(heap));
			ASSERT_EQ(0, ralloc_free(heap, survivors[i * 7 % count]));
		}
		ASSERT_EQ(0, settled_live(heap));
		first_metadata = first_metadata ?: stats_of(heap).metadata;
	}
	/* A round has 128 KiB of tags. The member's stacks may have taken another 32 KiB chunk. */
	EXPECT_LE(stats_of(heap).metadata, first_metadata + 64 * KiB);
}

/* In a small heap a run spans several of the chunks that the reaper's marks stand for. */
TEST(the_reaper_finds_every_piece_of_a_split_run)
{
	enum { COUNT = 4096, STRIDE = 13 };
	struct ralloc_heap *heap = create_heap(64 * MiB);
	void **objects = shared_memory(COUNT * sizeof(*objects));
	pid_t pid;

	SPAWN(pid) {
		for (int i = 0; i < COUNT; i++)
			MUST(objects[i] = ralloc_alloc_owned(heap, 4096));
		raise(SIGSTOP);
	}
	ASSERT_EQ(pid, waitpid(pid, NULL, WUNTRACED));
	for (int i = 0; i < COUNT; i++)
		ASSERT_EQ(0, i % STRIDE ? ralloc_free(heap, objects[i]) : 0);
	ASSERT_EQ(0, ralloc_trim(heap));
	EXPECT_LT(stats_of(heap).held, 2 * MiB);

	kill(pid, SIGKILL);
	ASSERT_EQ(pid, waitpid(pid, NULL, 0));
	EXPECT_EQ(0, settled_live(heap));
	EXPECT_EQ(0, ralloc_check(heap));
}

TEST(empty_pages_of_used_runs_go_back_without_a_call)
{
	struct ralloc_heap *heap = create_heap(0);
	static struct note *survivors[1024];
	size_t count = make_sparse(heap, 8 * MiB, 1024, 32, survivors);

	for (int i = 0; i < 300 && stats_of(heap).held > count * PAGE_SIZE; i++)
		usleep(100000);
	EXPECT_EQ(count * PAGE_SIZE, stats_of(heap).held);
}

/* With a chosen address, the heap has no more addresses than its limit. */
TEST(a_free_range_that_fits_is_found)
{
	struct ralloc_options options = { .limit = 64 * MiB, .address = (void *)(1UL << 30) };
	struct ralloc_heap *heap = ralloc_open(NULL, 0, &options);
	void *longer = ralloc_alloc(heap, 35 * MiB / 2), *shorter;

	ASSERT_NE(NULL, ralloc_alloc(heap, 7 * MiB));
	shorter = ralloc_alloc(heap, 33 * MiB / 2);
	ASSERT_NE(NULL, ralloc_alloc(heap, 8 * MiB));
	ASSERT_EQ(0, ralloc_free(heap, longer) | ralloc_trim(heap));
	ASSERT_EQ(0, ralloc_free(heap, shorter) | ralloc_trim(heap));
	EXPECT_EQ(longer, ralloc_alloc(heap, 35 * MiB / 2));
}

TEST(small_heaps_leave_addresses_for_the_largest)
{
	struct ralloc_heap *heap;
	int fds[100];

	for (size_t i = 0; i < ARRAY_SIZE(fds); i++) {
		heap = create_heap(MiB);
		fds[i] = ralloc_export(heap, O_RDONLY);
		ralloc_close(heap);
	}
	for (int i = 0; i < 16; i++)
		ASSERT_NE(NULL, create_heap(RALLOC_MAX_LIMIT));
	for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
		EXPECT_NE(NULL, ralloc_import(fds[i]));
}

TEST_HARNESS_MAIN
