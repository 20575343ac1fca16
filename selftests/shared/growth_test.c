// SPDX-License-Identifier: MIT
/* Objects that grow through ralloc_realloc(). */
#include "common.h"

/* Grow an object by @step until @final_size or a failure. Returns the size reached. */
static size_t grow_object(struct ralloc_heap *heap, size_t step, size_t final_size,
			  size_t *copied_bytes)
{
	char *object = NULL, *moved;
	size_t size = 0;

	*copied_bytes = 0;
	for (; size < final_size && (moved = ralloc_realloc(heap, object, size + step)); size += step) {
		*copied_bytes += moved != object ? size : 0;
		object = moved;
		object[size] = (char)(size / step);
	}
	for (size_t offset = 0; offset < size; offset += step)
		MUST(object[offset] == (char)(offset / step));
	MUST(!ralloc_free(heap, object));
	return size;
}

TEST_F(heap, copying_is_linear)
{
	size_t copied_bytes;

	EXPECT_EQ(5 * MiB, grow_object(self->heap, 4 * KiB, 5 * MiB, &copied_bytes));
	EXPECT_LT(copied_bytes, 4 * 5 * MiB);
	EXPECT_EQ(200 * KiB, grow_object(self->heap, 16, 200 * KiB, &copied_bytes));
	EXPECT_LT(copied_bytes, 4 * 200 * KiB);
}

/* A move needs both copies, so half of the limit is the most that is certain to fit. */
TEST(growth_continues_near_the_limit)
{
	struct ralloc_heap *heap = ralloc_open(NULL, 0, &(struct ralloc_options) { .limit = 8 * MiB });
	size_t copied_bytes;
	void *object;

	ASSERT_NE(NULL, heap);
	EXPECT_GE(grow_object(heap, 4 * KiB, 8 * MiB, &copied_bytes), 4 * MiB - 64 * KiB);
	EXPECT_LT(copied_bytes, 8 * 4 * MiB);

	ASSERT_EQ(0, ralloc_trim(heap));
	object = ralloc_alloc(heap, 4 * MiB - 8 * KiB);
	ASSERT_NE(NULL, object);
	EXPECT_NE(NULL, ralloc_realloc(heap, object, 4 * MiB));
}

TEST_HARNESS_MAIN
