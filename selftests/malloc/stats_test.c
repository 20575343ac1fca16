// SPDX-License-Identifier: MIT
/* The values that mallinfo(), malloc_stats() and malloc_info() report. */
#include <errno.h>
#include <limits.h>
#include <string.h>

#include "common.h"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

#define MAPPED_SIZE	(200 * MiB)

static char text[4096];

/* Returns a stream that writes to @text. It has no buffer, so writing allocates nothing. */
static FILE *open_text_stream(void)
{
	FILE *stream = fmemopen(text, sizeof(text), "w");

	setbuf(stream, NULL);
	return stream;
}

/* Returns the number after the first @key that follows @section in @text, or SIZE_MAX. */
static size_t parse_number(const char *section, const char *key)
{
	const char *position = strstr(text, section);

	position = position ? strstr(position, key) : NULL;
	return position ? strtoull(position + strlen(key), NULL, 10) : SIZE_MAX;
}

TEST(mallinfo_follows_allocations_and_wraps_around)
{
	int initial_bytes = mallinfo().uordblks;
	void **list = build_list(4 * MiB, 1);
	void *blocks[] = { malloc(GiB), malloc(GiB) };
	struct mallinfo2 expected = mallinfo2();
	struct mallinfo actual = mallinfo();

	ASSERT_TRUE(served_by_ralloc() && blocks[0] && blocks[1]);
	EXPECT_GE(actual.uordblks - initial_bytes, (int)(4 * MiB));
	EXPECT_EQ((int)expected.uordblks, actual.uordblks);
	EXPECT_GE(actual.arena, actual.uordblks);
	EXPECT_EQ(actual.arena - actual.uordblks, actual.fordblks);
	EXPECT_EQ(2, actual.hblks);
	EXPECT_GT(expected.hblkhd, (size_t)INT_MAX);
	EXPECT_EQ((int)expected.hblkhd, actual.hblkhd);
	free_list(list, 0);
	EXPECT_EQ(initial_bytes, mallinfo().uordblks);
}

TEST(malloc_stats_prints_usage_and_maxima)
{
	FILE *original_stderr = stderr, *stream = open_text_stream();
	void *block = malloc(MAPPED_SIZE), *freed_block = malloc(MAPPED_SIZE);
	struct mallinfo2 peak = mallinfo2(), expected;

	build_list(4 * MiB, 1);
	free(freed_block);
	expected = mallinfo2();
	stderr = stream;
	malloc_stats();
	stderr = original_stderr;

	ASSERT_TRUE(block && freed_block);
	EXPECT_GE(expected.uordblks, 4 * MiB);
	EXPECT_EQ(expected.uordblks, parse_number("Arena 0", "in use bytes     ="));
	EXPECT_EQ(expected.uordblks + expected.hblkhd, parse_number("Total", "in use bytes     ="));
	EXPECT_EQ(parse_number("Arena 0", "system bytes     =") + expected.hblkhd,
		  parse_number("Total", "system bytes     ="));
	EXPECT_EQ(2U, parse_number("Total", "max mmap regions ="));
	EXPECT_EQ(peak.hblkhd, parse_number("Total", "max mmap bytes   ="));
}

TEST(malloc_info_accounts_for_every_byte)
{
	FILE *stream = open_text_stream();
	struct mallinfo2 expected;
	size_t system_bytes;

	free_list(build_list(8 * MiB, 1), 2);
	ASSERT_TRUE(malloc(MAPPED_SIZE));
	expected = mallinfo2();
	ASSERT_EQ(0, malloc_info(0, stream));

	system_bytes = parse_number("\"current\"", "size=\"");
	EXPECT_GE(expected.uordblks, 3 * MiB);
	EXPECT_EQ(system_bytes, expected.uordblks + parse_number("\"fast\"", "size=\"") +
				parse_number("\"rest\"", "size=\""));
	EXPECT_LE(system_bytes, parse_number("\"max\"", "size=\""));
	EXPECT_EQ(1U, parse_number("\"mmap\"", "count=\""));
	EXPECT_EQ(expected.hblkhd, parse_number("\"mmap\"", "size=\""));
}

TEST(malloc_info_refuses_options)
{
	FILE *stream = open_text_stream();

	EXPECT_ERROR(EINVAL, malloc_info(1, stream) == EINVAL);
	EXPECT_EQ(0, ftell(stream));
}

TEST_HARNESS_MAIN
