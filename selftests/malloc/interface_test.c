// SPDX-License-Identifier: MIT
/* glibc's replaceable interface, call by call. */
#include <ralloc/private.h>

#include "common.h"

void free_sized(void *ptr, size_t size);
void free_aligned_sized(void *ptr, size_t align, size_t size);
void *__libc_malloc(size_t size);

#define EXPECT_FAILS(error, result) do {	\
	errno = 0;			\
	EXPECT_EQ(NULL, result);	\
	EXPECT_EQ(error, errno);	\
} while (0)

TEST(every_size_is_served_and_errno_is_left_alone)
{
	size_t before = mallinfo2().uordblks;

	ASSERT_TRUE(served_by_ralloc());
	for (size_t size = 0; size < 100 * MiB; size += 1 + size / 7) {
		char *object;

		errno = EDOM;
		object = malloc(size);
		ASSERT_TRUE(object && (uintptr_t)object % 16 == 0);
		ASSERT_LE(size, malloc_usable_size(object));
		object[malloc_usable_size(object) - 1] = 1;
		free_sized(object, size);
		ASSERT_EQ(EDOM, errno);
	}
	EXPECT_EQ(before, mallinfo2().uordblks);
	EXPECT_EQ(0U, mallinfo2().hblks);
	EXPECT_EQ(0U, malloc_usable_size(NULL));
}

TEST(impossible_sizes_are_enomem)
{
	char *object = strdup("kept");
	void *result = NULL;

	EXPECT_FAILS(ENOMEM, malloc(SIZE_MAX));
	EXPECT_FAILS(ENOMEM, malloc((size_t)1 << 46));
	EXPECT_FAILS(ENOMEM, calloc(SIZE_MAX / 2, 3));
	EXPECT_FAILS(ENOMEM, realloc(object, SIZE_MAX - 8));
	EXPECT_FAILS(ENOMEM, reallocarray(object, SIZE_MAX / 2, 3));
	EXPECT_FAILS(ENOMEM, memalign(64, SIZE_MAX - 8));
	EXPECT_FAILS(ENOMEM, pvalloc(SIZE_MAX - 8));
	EXPECT_FAILS(EINVAL, aligned_alloc(48, 48));
	EXPECT_EQ(EINVAL, posix_memalign(&result, 4, 8));
	EXPECT_EQ(ENOMEM, posix_memalign(&result, 64, SIZE_MAX));
	EXPECT_STREQ("kept", object);
}

TEST(calloc_clears_reused_memory)
{
	for (size_t size = 8; size <= 40 * MiB; size *= 5)
		for (int round = 0; round < 2; round++) {
			char *object = calloc(size, 1);

			for (size_t at = 0; at < size; at += 1 + at / 512)
				ASSERT_EQ(0, object[at]);
			memset(object, 0xff, size);
			free(object);
		}
}

TEST(calloc_does_not_touch_fresh_pages)
{
	long before = resident_bytes();

	for (size_t size = 256 * KiB; size <= 64 * MiB; size *= 2)
		for (int i = 0; i < 4; i++)
			ASSERT_NE(NULL, calloc(size, 1));
	EXPECT_LT(resident_bytes() - before, (long)(12 * MiB));
}

TEST(the_aligned_calls_align)
{
	void *object;

	for (size_t align = 8; align <= 64 * MiB; align *= 2)
		for (size_t size = 0; size < 50 * MiB; size = 13 * size + 3) {
			ASSERT_EQ(0, posix_memalign(&object, align, size));
			ASSERT_EQ(0U, (uintptr_t)object % align);
			ASSERT_LE(size, malloc_usable_size(object));
			free_aligned_sized(object, align, size);
		}
	EXPECT_EQ(0U, (uintptr_t)memalign(48, 1) % 64);
	EXPECT_EQ(0U, (uintptr_t)aligned_alloc(256, 256) % 256);
	EXPECT_EQ(0U, (uintptr_t)valloc(1) % getpagesize());
	EXPECT_LE((size_t)getpagesize(), malloc_usable_size(pvalloc(1)));
}

TEST(realloc_keeps_the_contents_up_to_very_large_and_back)
{
	size_t marks[64], count = 0;
	char *object = NULL;

	for (size_t size = 1; size < GiB; size = 2 * size + 1) {
		object = realloc(object, size);
		ASSERT_NE(NULL, object);
		marks[count] = size - 1;
		object[size - 1] = count++;
	}
	/* Had the huge steps copied, all of it would be resident. */
	EXPECT_LT(resident_bytes(), (long)(128 * MiB));
	while (count--) {
		object = realloc(object, marks[count] + 1);
		/* In between, it may be the one block that has room to spare. */
		if (count > 20 || count < 10)
			ASSERT_GE(6 * (marks[count] + 16), malloc_usable_size(object));
		for (size_t i = 0; i <= count; i++)
			ASSERT_EQ((char)i, object[marks[i]]);
	}
	EXPECT_EQ(NULL, realloc(object, 0));
}

TEST(only_one_growing_buffer_at_a_time_gets_room_to_spare)
{
	size_t before = mallinfo2().uordblks;

	for (int i = 0; i < 1000; i++) {
		char *object = NULL;

		for (size_t size = 16; size <= 4096; size *= 2)
			object = realloc(object, size);
	}
	EXPECT_LE(mallinfo2().uordblks - before, 1000 * 4096 + 4 * MiB);
}

TEST(pointers_from_libc_go_back_to_libc)
{
	char *object = strcpy(__libc_malloc(40), "libc's");

	EXPECT_EQ(40U, malloc_usable_size(object));
	object = realloc(object, 4000);
	EXPECT_STREQ("libc's", object);
	free(object);
	object = __libc_malloc(40);
	free(object);
	EXPECT_EQ(object, __libc_malloc(40));
}

TEST(malloc_trim_gives_memory_back_at_once)
{
	long before = resident_bytes();
	void **list = build_list(32 * MiB, 1);

	EXPECT_GE(mallinfo2().uordblks, 32 * MiB);
	EXPECT_GT(resident_bytes() - before, (long)(30 * MiB));
	free_list(list, 0);
	EXPECT_EQ(1, malloc_trim(0));
	EXPECT_LT(resident_bytes() - before, (long)(4 * MiB));
}

TEST_HARNESS_MAIN
