// SPDX-License-Identifier: MIT
/* The library's calls, from one thread. */
#include <ralloc/ioctl.h>
#include <sys/mman.h>

#include "fixture.h"
#include "shared/heap.h"

TEST(open_refuses_what_it_does_not_know)
{
	struct ralloc_options options = { .limit = 1 };

	EXPECT_ERROR(EOPNOTSUPP, !ralloc_open(NULL, O_APPEND, NULL));
	EXPECT_ERROR(EDOM, !ralloc_open(NULL, 0, &options));
	options = (struct ralloc_options) { .reserved = { 1 } };
	EXPECT_ERROR(EOPNOTSUPP, !ralloc_open(NULL, 0, &options));
	EXPECT_NE(NULL, strstr(ralloc_strerror(ENODEV), "modprobe"));
}

TEST(the_smallest_heap_is_usable_to_its_limit)
{
	struct ralloc_options options = { .limit = RALLOC_MIN_LIMIT };
	struct ralloc_heap *heap = ralloc_open(NULL, 0, &options);
	size_t count = 0;

	ASSERT_NE(NULL, heap);
	while (ralloc_alloc(heap, 16))
		count++;
	EXPECT_EQ(ENOMEM, errno);
	EXPECT_EQ(RALLOC_MIN_LIMIT / 16, count);
	EXPECT_EQ(0, ralloc_check(heap));
}

TEST_F(heap, every_size_is_aligned_and_rounded_little)
{
	for (size_t size = 0; size < 2 * MiB; size += 1 + size / 50) {
		char *object = ralloc_alloc(self->heap, size);
		size_t usable = ralloc_usable_size(self->heap, object);

		ASSERT_NE(NULL, object);
		ASSERT_EQ(0U, (uintptr_t)object % 16);
		ASSERT_LE(size, usable);
		ASSERT_GE(size + size / 8 + 16, usable);
		object[usable - 1] = 1;
		ASSERT_EQ(0, ralloc_free(self->heap, object));
	}
	EXPECT_EQ(0U, stats_of(self->heap).live);
}

TEST_F(heap, calloc_clears_reused_memory)
{
	for (size_t size = 8; size <= 2 * MiB; size *= 8) {
		char *object = ralloc_calloc(self->heap, size / 8, 8);

		ASSERT_TRUE(object && all_bytes(object, 0, size));
		memset(object, 0xff, size);
		ralloc_free(self->heap, object);
		object = ralloc_calloc(self->heap, 1, size);
		ASSERT_TRUE(object && all_bytes(object, 0, size));
	}
	EXPECT_ERROR(EOVERFLOW, !ralloc_calloc(self->heap, SIZE_MAX / 2, 3));
}

TEST_F(heap, aligned_alloc_aligns)
{
	for (size_t align = 1; align <= 4 * MiB; align *= 2)
		for (size_t size = 0; size < 400 * KiB; size = 7 * size + 5) {
			void *object = ralloc_aligned_alloc(self->heap, align, size);

			ASSERT_TRUE(object && (uintptr_t)object % align == 0);
			ASSERT_LE(size, ralloc_usable_size(self->heap, object));
		}
	EXPECT_ERROR(EDOM, !ralloc_aligned_alloc(self->heap, 48, 8));
	EXPECT_ERROR(EDOM, !ralloc_aligned_alloc(self->heap, 0, 8));
}

TEST_F(heap, realloc_keeps_the_contents)
{
	char *object = ralloc_realloc(self->heap, NULL, 1);
	size_t size = 1;

	for (*object = 7; size < MiB; size *= 3) {
		object = ralloc_realloc(self->heap, object, 3 * size);
		ASSERT_TRUE(object && all_bytes(object, 7, size));
		memset(object, 7, 3 * size);
	}
	EXPECT_EQ(NULL, ralloc_realloc(self->heap, object, SIZE_MAX));
	object = ralloc_realloc(self->heap, object, 100);
	ASSERT_TRUE(object && all_bytes(object, 7, 100));
	EXPECT_EQ(112U, stats_of(self->heap).live);
}

TEST_F(heap, bad_pointers_are_refused)
{
	struct ralloc_heap *heap = self->heap, *other = ralloc_open(NULL, 0, NULL);

	EXPECT_EQ(0, ralloc_free(heap, NULL));
	EXPECT_ERROR(ENXIO, ralloc_free(heap, &heap) == -1);
	EXPECT_ERROR(ENXIO, ralloc_free(heap, ralloc_alloc(other, 8)) == -1);
	if (sizeof(size_t) == 8)
		EXPECT_ERROR(EOVERFLOW, !ralloc_alloc(heap, SIZE_MAX));

	for (size_t size = 48; size < 4 * MiB; size *= 30) {
		char *object = ralloc_alloc(heap, size);

		EXPECT_ERROR(EINVAL, ralloc_free(heap, object + 16) == -1);
		EXPECT_ERROR(EINVAL, !ralloc_realloc(heap, object + size - 1, 8));
		EXPECT_EQ(0, ralloc_free(heap, object));
		EXPECT_ERROR(EALREADY, ralloc_free(heap, object) == -1);
		EXPECT_ERROR(EALREADY, !ralloc_usable_size(heap, object));
	}
	EXPECT_EQ(0U, stats_of(heap).live);
}

TEST_F(heap, garbage_over_the_caches_is_an_error_and_no_more)
{
	struct ralloc_heap *heap = self->heap;
	char *keep = ralloc_alloc(heap, 64);

	ASSERT_EQ(0, pin_to_cpu(0));
	for (int fill = 1; fill < 256; fill += 50) {
		ASSERT_EQ(0, ralloc_free(heap, ralloc_alloc(heap, 64)));
		memset((void *)heap->self.stacks.cpu0, fill, 32 * KiB);
		EXPECT_ERROR(EUCLEAN, !ralloc_alloc(heap, 64));
	}
	EXPECT_EQ(0, ralloc_free(heap, keep));
}

TEST_F(heap, a_child_joins_by_itself_and_its_owned_objects_end_with_it)
{
	struct ralloc_heap *heap = self->heap;
	char **shared = ralloc_calloc(heap, 2, sizeof(*shared));
	pid_t child = fork();

	if (!child) {
		shared[0] = strcpy(ralloc_alloc(heap, 32), "plain");
		shared[1] = ralloc_realloc(heap, ralloc_alloc_owned(heap, 32), 1000);
		_exit(!ralloc_alloc_owned(heap, MiB));
	}
	ASSERT_EQ(0, exit_status(child));
	ASSERT_EQ(0, ralloc_trim(heap));
	EXPECT_STREQ("plain", shared[0]);
	EXPECT_EQ(16U + 32, stats_of(heap).live);
	EXPECT_ERROR(EALREADY, ralloc_free(heap, shared[1]) == -1);
}

TEST_F(heap, random_operations_match_a_model)
{
	static struct { char *at; size_t size; } model[2000];
	uint64_t seed = 2, live = 0;

	for (int step = 0; step < 40000; step++) {
		uint32_t i = random_below(&seed, ARRAY_SIZE(model));

		if (model[i].at) {
			ASSERT_EQ((char)i, model[i].at[0]);
			ASSERT_EQ((char)i, model[i].at[model[i].size - 1]);
			ASSERT_EQ(0, ralloc_free(self->heap, model[i].at));
			live -= model[i].size;
			model[i].at = NULL;
			continue;
		}
		model[i].at = ralloc_alloc(self->heap, random_size(&seed, step % 100 ? 12 : 19));
		ASSERT_NE(NULL, model[i].at);
		model[i].size = ralloc_usable_size(self->heap, model[i].at);
		model[i].at[0] = i;
		model[i].at[model[i].size - 1] = i;
		live += model[i].size;
	}
	EXPECT_EQ(live, stats_of(self->heap).live);
}

TEST_HARNESS_MAIN
