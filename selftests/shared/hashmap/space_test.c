// SPDX-License-Identifier: MIT
/* How much memory a hash map uses, and what it does when it is full. */
#include "shared/common.h"
#include "values.h"

/* Insert keys from @first on until the map is full. Returns their number. */
static uint64_t fill_map(struct ralloc_hashmap *map, uint64_t first, size_t size)
{
	uint64_t key = first;

	while (!set_number(map, key, size, 0))
		key++;
	MUST(errno == ENOMEM);
	return key - first;
}

/* The map is all that its heap has. */
static bool is_accounted(struct ralloc_heap *heap, struct ralloc_hashmap *map)
{
	struct ralloc_hashmap_stats stats = get_map_stats(map);

	return stats.bytes == settled_live(heap) && stats.bytes <= stats.limit;
}

TEST(a_full_map_refuses_and_loses_nothing)
{
	struct ralloc_heap *heap = create_heap(32 * MiB);
	struct ralloc_hashmap *map = create_map(heap, 0, 0);
	uint64_t count = fill_map(map, 0, 80);

	TH_LOG("32 MiB hold %llu entries", (unsigned long long)count);
	EXPECT_GE(count, 200000);
	EXPECT_ERROR(ENOMEM, set_number(map, 0, 100000, 0));
	/* One deletion makes room for one insertion. */
	for (uint64_t i = 0; i < 50; i++) {
		ASSERT_EQ(0, delete_number(map, i * 4001));
		ASSERT_EQ(0, set_number(map, count + i, 80, 0));
	}
	for (uint64_t key = 0; key < count + 50; key++)
		ASSERT_EQ(key % 4001 || key >= 50 * 4001 ? 80 : 0, get_number_size(map, key));
	EXPECT_EQ(count, ralloc_hashmap_count(map));
	EXPECT_TRUE(is_accounted(heap, map));
}

TEST(a_full_map_accepts_replacements_of_the_same_size)
{
	for (size_t size = 80; size < 100000; size *= 10) {
		struct ralloc_hashmap *map = create_map(create_heap(2 * MiB), 0, 0);
		uint64_t count = fill_map(map, 0, size), seed = 1;

		for (int i = 0; i < 100; i++)
			ASSERT_EQ(0, set_number(map, random_below(&seed, count), size, 0));
		EXPECT_EQ(count, ralloc_hashmap_count(map));
	}
}

TEST(a_full_map_accepts_insertions_once_entries_expire)
{
	struct ralloc_hashmap *map = create_map(create_heap(MiB), 0, 0);
	uint64_t key = 0;

	ASSERT_EQ(0, set_number(map, key, 200, 2000));
	key = 1 + fill_map(map, 1, 200);
	while (get_number_size(map, 0)) {
		key += !set_number(map, key, 200, 0);
		usleep(10000);
	}
	fill_map(map, key, 200);
	EXPECT_EQ(1, get_map_stats(map).expirations);
}

TEST(the_smallest_heap_holds_a_map)
{
	struct ralloc_heap *heap = create_heap(RALLOC_MIN_LIMIT);
	struct ralloc_hashmap *map = create_map(heap, RALLOC_HASHMAP_EVICT, 0);

	for (uint64_t key = 0; key < 5000; key++) {
		ASSERT_EQ(0, set_number(map, key, key % 100 ? 80 : 3000, 0));
		ASSERT_NE(0, get_number_size(map, key));
	}
	EXPECT_TRUE(is_accounted(heap, map));
}

TEST(garbage_is_reused_when_other_objects_fill_the_heap)
{
	struct ralloc_heap *heap = create_heap(4 * MiB);
	struct ralloc_hashmap *map = create_map(heap, 0, 0);
	uint64_t count;

	ASSERT_NE(NULL, ralloc_alloc(heap, 2 * MiB));
	count = fill_map(map, 0, 200);
	while (ralloc_alloc(heap, 4096))
		;
	for (uint64_t key = 0; key < count; key += 4)
		ASSERT_EQ(0, delete_number(map, key));
	EXPECT_GE(fill_map(map, count, 200), count / 5);
	for (uint64_t key = 0; key < count; key++)
		ASSERT_EQ(key % 4 ? 200 : 0, get_number_size(map, key));
}

TEST(a_cache_evicts_when_other_objects_fill_the_heap)
{
	static char value[3 * MiB];
	struct ralloc_heap *heap = create_heap(4 * MiB);
	struct ralloc_hashmap *map = create_map(heap, RALLOC_HASHMAP_EVICT, 0);
	ssize_t count;

	ASSERT_NE(NULL, ralloc_alloc(heap, 2 * MiB));
	for (uint64_t key = 0; key < 40000; key++) {
		ASSERT_EQ(0, set_number(map, key, 200, 0));
		ASSERT_EQ(200, get_number_size(map, key - key % 2));
	}
	count = ralloc_hashmap_count(map);
	EXPECT_GT(count, 6000);
	EXPECT_ERROR(ENOMEM, ralloc_hashmap_set(map, "", 0, value, sizeof(value), 0));
	EXPECT_EQ(count, ralloc_hashmap_count(map));
}

TEST_F(heap, the_directory_grows_past_its_first_chunk)
{
	struct ralloc_hashmap *map = create_map(self->heap, 0, 0);
	uint64_t baseline = settled_live(self->heap), count = CHUNK_SLOTS + 10;

	/* Each of these values has a segment of its own. */
	for (uint64_t key = 0; key < count; key++)
		ASSERT_EQ(0, set_number(map, key, 32 * KiB, 0));
	for (uint64_t key = 0; key < count; key++)
		ASSERT_EQ(32 * KiB, get_number_size(map, key));
	EXPECT_TRUE(is_accounted(self->heap, map));
	ASSERT_EQ(0, ralloc_hashmap_clear(map));
	EXPECT_EQ(baseline + CHUNK_SIZE, settled_live(self->heap));
}

TEST_F(heap, garbage_stays_proportional_to_the_live_entries)
{
	struct ralloc_hashmap *map = create_map(self->heap, 0, 0);
	uint64_t seed = 1, full_bytes;

	for (int i = 0; i < 150000; i++)
		ASSERT_EQ(0, set_number(map, random_below(&seed, 10000), 400, 0));
	full_bytes = get_map_stats(map).bytes;
	EXPECT_LT(full_bytes, 3 * 10000 * 416);
	for (uint64_t key = 0; key < 10000; key++)
		delete_number(map, key * 7919 % 10000);
	EXPECT_LT(get_map_stats(map).bytes, full_bytes / 5);
	EXPECT_TRUE(is_accounted(self->heap, map));
}

TEST_F(heap, expired_entries_are_reclaimed_without_being_read)
{
	struct ralloc_hashmap *map = create_map(self->heap, 0, 0);

	for (uint64_t key = 0; key < 40000; key++) {
		ASSERT_EQ(0,
			  set_number(map, key, key % 1000 == 1 ? 50000 : 1000, key % 100 ? 1 : 0));
		if (key % 1000 == 0)
			usleep(20000);
	}
	EXPECT_LT(get_map_stats(map).bytes, 8 * MiB);
	EXPECT_GT(get_map_stats(map).expirations, 30000);
	for (uint64_t key = 0; key < 40000; key += 100)
		ASSERT_EQ(1000, get_number_size(map, key));
}

TEST(a_cache_evicts_nothing_while_it_has_room)
{
	struct ralloc_hashmap *map = create_map(create_heap(4 * MiB), RALLOC_HASHMAP_EVICT, 0);
	uint64_t seed = 1;

	for (uint64_t key = 0; key < 10000; key++)
		ASSERT_EQ(0, set_number(map, key, 200, 0));
	for (int i = 0; i < 60000; i++)
		ASSERT_EQ(0, set_number(map, random_below(&seed, 5000), 200, 0));
	EXPECT_EQ(0, get_map_stats(map).evictions);
	EXPECT_EQ(10000, ralloc_hashmap_count(map));
}

TEST(a_larger_value_evicts_about_its_own_size)
{
	struct ralloc_heap *heap = create_heap(8 * MiB);
	struct ralloc_hashmap *map = create_map(heap, RALLOC_HASHMAP_EVICT, 0);
	uint64_t key = 0, needed_bytes = 0, evictions;

	while (key < 60000)
		ASSERT_EQ(0, set_number(map, key++, 200, 0));
	evictions = get_map_stats(map).evictions;
	for (size_t size = 2 * KiB; size <= MAX_VALUE_SIZE; size *= 2) {
		for (int i = 0; i < 4; i++, needed_bytes += size)
			ASSERT_EQ(0, set_number(map, key++, size, 0));
		EXPECT_LT((get_map_stats(map).evictions - evictions) * 216,
			  needed_bytes * 5 / 4 + 64 * KiB);
	}
	EXPECT_TRUE(is_accounted(heap, map));
}

TEST(a_cache_keeps_the_keys_that_are_read)
{
	struct ralloc_hashmap *map = create_map(create_heap(MiB), RALLOC_HASHMAP_EVICT, 0);

	for (uint64_t key = 0; key < 30000; key++) {
		ASSERT_EQ(0, set_number(map, key, key == 7 ? 10000 : 200, 0));
		ASSERT_NE(0, get_number_size(map, key % 500));
	}
	EXPECT_GT(get_map_stats(map).evictions, 20000);
}

TEST_HARNESS_MAIN
