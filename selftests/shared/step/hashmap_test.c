// SPDX-License-Identifier: MIT
/*
 * Kill and stop a member at each instruction of a hash map's operations. While it is stopped,
 * the test writes until every table and segment that the tracee knows has been replaced.
 * Only every RALLOC_STEP_STRIDE'th instruction is interrupted.
 */
#include "driver.h"
#include "shared/hashmap/values.h"
#include "shared/hashmap_key.h"
#include "shared/storm.h"

#define DEFAULT_STRIDE	101
#define MAP_LIMIT	(48 * KiB)
/* Four of these fill a segment, and a larger one gets its own. */
#define MEDIUM_SIZE	960
#define DEDICATED_SIZE	1500
#define OLD_SIZE	24
#define NEW_SIZE	40
#define TTL_MS		1000

/* The keys from FIRST_BYSTANDER up are set before the operation, and must survive it. */
enum { KEY = 1, CHURN_KEY, FIRST_BYSTANDER = 100, FIRST_TRANSIENT = 1000 };

static const uint64_t key = KEY;
static struct ralloc_hashmap *map;
static struct ralloc_hashmap_item item;
static uint64_t buffer[DEDICATED_SIZE / 8 + 1], new_value[DEDICATED_SIZE / 8 + 1];
/* The sizes of the key's value before and after the operation; zero is absence. */
static size_t old_size, new_size;
static size_t bystander_count, bystander_size;
static int64_t clock_seconds, competing_count;
static ssize_t result;

/* The vDSO's retry loop would make traces differ, and expiry must not depend on timing. */
int clock_gettime(clockid_t, struct timespec *now)
{
	*now = (struct timespec) { .tv_sec = clock_seconds };
	return 0;
}

static bool is_cache(void)
{
	return get_map_header(map)->flags & RALLOC_HASHMAP_EVICT;
}

/* Every run has to take the same path, so this also resets the empty map's hints. */
static void add_bystanders(size_t count, size_t size)
{
	struct map_header *header = get_map_header(map);

	header->sweep_index = 0;
	header->evict_index = 0;
	header->free_index = 0;
	header->directory_length = 0;
	memset(header->heads, 0, sizeof(header->heads));
	competing_count = 0;
	bystander_size = size;
	fill_value(new_value, new_size, KEY);
	MUST(!old_size || !set_number(map, KEY, old_size, 0));
	for (bystander_count = 0; bystander_count < count; bystander_count++)
		if (set_number(map, FIRST_BYSTANDER + bystander_count, size, 0))
			break;
}

static void setup_empty(void)
{
	add_bystanders(0, 0);
}

static void setup_small(void)
{
	add_bystanders(10, OLD_SIZE);
}

static struct table *get_table_of_key(void)
{
	struct map_header *header = get_map_header(map);

	return ralloc_peek(&header->slots[hash_key(header->seeds, (const char *)&key, sizeof(key)) %
					  header->shard_count]);
}

static void setup_full_table(void)
{
	setup_small();
	get_table_of_key()->used_count = get_table_of_key()->max_used;
}

static void setup_full_map(void)
{
	add_bystanders(SIZE_MAX, MEDIUM_SIZE);
}

static void setup_garbage(void)
{
	setup_full_map();
	MUST(!delete_number(map, FIRST_BYSTANDER + --bystander_count));
}

/* The next medium entry needs a segment, and the sweep finds one that has mostly expired. */
static void setup_expired(void)
{
	add_bystanders(1, MEDIUM_SIZE);
	for (uint64_t i = 0; i < 7; i++)
		MUST(!set_number(map, FIRST_TRANSIENT + i, MEDIUM_SIZE, TTL_MS));
	clock_seconds += 2;
}

/* The next medium entry evicts from a segment that has one hot entry. */
static void setup_full_cache(void)
{
	static size_t capacity;
	uint64_t evictions = get_map_stats(map).evictions;

	add_bystanders(capacity, MEDIUM_SIZE);
	if (!capacity) {
		while (!set_number(map, FIRST_BYSTANDER + capacity, MEDIUM_SIZE, 0) &&
		       get_map_stats(map).evictions == evictions)
			capacity++;
		MUST(!ralloc_hashmap_clear(map));
		add_bystanders(capacity, MEDIUM_SIZE);
	}
	MUST(get_number_size(map, FIRST_BYSTANDER));
}

static void setup_counter(void)
{
	setup_small();
	MUST(!ralloc_hashmap_increment(map, &key, sizeof(key), 0, 0, NULL));
}

/* A full map accepts replacements only. */
static void replace_all_memory(void)
{
	for (size_t i = 0; i < bystander_count; i++)
		MUST(!set_number(map, FIRST_BYSTANDER + i, bystander_size, 0));
	for (uint64_t i = 0; i < 24; i++) {
		if (set_number(map, CHURN_KEY + i, i % 2 ? MEDIUM_SIZE : OLD_SIZE, 0)) {
			MUST(errno == ENOMEM && bystander_size == MEDIUM_SIZE);
			break;
		}
		MUST(!delete_number(map, CHURN_KEY + i));
	}
}

/* A reader may then find either value. */
static void replace_key_and_memory(void)
{
	MUST(!set_number(map, KEY, NEW_SIZE, 0));
	replace_all_memory();
}

static void increment_and_replace_memory(void)
{
	replace_all_memory();
	MUST(!ralloc_hashmap_increment(map, &key, sizeof(key), 10, 0, NULL));
	competing_count += 10;
}

static void prepare_tracee(void)
{
	MUST(ralloc_hashmap_count(map) >= 0);
}

static void set_key(void)
{
	MUST(!ralloc_hashmap_set(map, &key, sizeof(key), new_value, new_size, 0));
}

static void add_key_with_ttl(void)
{
	MUST(!ralloc_hashmap_add(map, &key, sizeof(key), new_value, new_size, TTL_MS));
}

static void prepare_swap(void)
{
	prepare_tracee();
	fill_value(buffer, old_size, KEY);
}

static void swap_key(void)
{
	MUST(!ralloc_hashmap_compare_and_swap(map, &key, sizeof(key), buffer, old_size, new_value,
					      new_size, 0));
}

static void increment_key(void)
{
	MUST(!ralloc_hashmap_increment(map, &key, sizeof(key), 1, 0, NULL));
}

static void delete_key(void)
{
	MUST(!delete_number(map, KEY));
}

static void take_key(void)
{
	MUST(!ralloc_hashmap_take(map, &key, sizeof(key), &item));
}

static void clear_map(void)
{
	MUST(!ralloc_hashmap_clear(map));
}

static void get_key_value(void)
{
	result = ralloc_hashmap_get(map, &key, sizeof(key), buffer, sizeof(buffer));
}

static void pin_key(void)
{
	MUST(!ralloc_hashmap_pin(map, &key, sizeof(key), &item));
}

static void unpin_key(void)
{
	MUST(!ralloc_hashmap_unpin(map, &item));
}

static void pin_first_key(void)
{
	MUST(!ralloc_hashmap_pin_next(map, NULL, 0, &item));
}

static void verify_copy(void)
{
	MUST((result == OLD_SIZE || result == NEW_SIZE) && is_valid_value(buffer, result, KEY));
}

static void verify_item(void)
{
	MUST(item.key_size == 8 &&
	     is_valid_value(item.value, item.value_size, *(const uint64_t *)item.key));
}

/* The count must be exact, and only a cache may lose a bystander. */
static void check_bystanders(size_t key_count)
{
	for (size_t i = 0; i < bystander_count; i++) {
		size_t size = get_number_size(map, FIRST_BYSTANDER + i);

		MUST(size == bystander_size || (!size && is_cache()));
		key_count += !!size;
	}
	MUST(ralloc_hashmap_count(map) == (ssize_t)key_count);
}

static bool has_new_value(void)
{
	size_t size = get_number_size(map, KEY);

	MUST(size == old_size || size == new_size);
	check_bystanders(!!size);
	return size == new_size;
}

static bool was_incremented(void)
{
	int64_t count;

	MUST(ralloc_hashmap_get(map, &key, sizeof(key), &count, sizeof(count)) == sizeof(count));
	MUST(count == competing_count || count == competing_count + 1);
	check_bystanders(1);
	return count > competing_count;
}

static void set_bystander(void)
{
	MUST(!set_number(map, FIRST_BYSTANDER, OLD_SIZE, 0));
}

static bool was_cleared(void)
{
	if (get_number_size(map, KEY)) {
		check_bystanders(1);
		return false;
	}
	MUST(ralloc_hashmap_count(map) == !!get_number_size(map, FIRST_BYSTANDER));
	return true;
}

/* The map must be usable, and its byte count exact. */
static void check_and_clear(void)
{
	MUST(!set_number(map, FIRST_BYSTANDER, OLD_SIZE, 0) &&
	     get_number_size(map, FIRST_BYSTANDER));
	MUST(!ralloc_hashmap_clear(map));
	MUST(get_map_stats(map).bytes == ralloc_usable_size(heap, get_map_header(map)));
}

static void test_map(struct ralloc_heap *test_heap, unsigned int flags, size_t from_size,
		     size_t to_size, struct scenario steps)
{
	map = create_map(test_heap, flags, MAP_LIMIT);
	old_size = from_size;
	new_size = to_size;
	steps.setup = steps.setup ?: setup_small;
	steps.prepare = steps.prepare ?: prepare_tracee;
	steps.while_stopped = steps.while_stopped ?: replace_all_memory;
	steps.teardown = check_and_clear;
	steps.max_visits = 1;
	steps.stride = get_env_number("RALLOC_STEP_STRIDE", DEFAULT_STRIDE);
	test_each_instruction(test_heap, &steps);
}

/* The operation changes the key's value from @from_size bytes to @to_size. */
static void test_change(struct ralloc_heap *test_heap, size_t from_size, size_t to_size,
			struct scenario steps)
{
	steps.check_outcome = has_new_value;
	test_map(test_heap, 0, from_size, to_size, steps);
}

TEST_F_TIMEOUT(heap, insert, 3600)
{
	test_change(self->heap, 0, NEW_SIZE, (struct scenario) {
		.operation = set_key,
	});
}

TEST_F_TIMEOUT(heap, replace, 3600)
{
	test_change(self->heap, OLD_SIZE, NEW_SIZE, (struct scenario) {
		.operation = set_key,
	});
}

TEST_F_TIMEOUT(heap, add_to_empty_map, 3600)
{
	test_change(self->heap, 0, NEW_SIZE, (struct scenario) {
		.setup = setup_empty,
		.operation = add_key_with_ttl,
	});
}

TEST_F_TIMEOUT(heap, compare_and_swap, 3600)
{
	test_change(self->heap, OLD_SIZE, NEW_SIZE, (struct scenario) {
		.prepare = prepare_swap,
		.operation = swap_key,
	});
}

TEST_F_TIMEOUT(heap, replace_dedicated, 3600)
{
	test_change(self->heap, DEDICATED_SIZE, DEDICATED_SIZE - 8, (struct scenario) {
		.operation = set_key,
	});
}

TEST_F_TIMEOUT(heap, delete, 3600)
{
	test_change(self->heap, OLD_SIZE, 0, (struct scenario) {
		.operation = delete_key,
	});
}

TEST_F_TIMEOUT(heap, take_dedicated, 3600)
{
	test_change(self->heap, DEDICATED_SIZE, 0, (struct scenario) {
		.operation = take_key,
		.verify = verify_item,
	});
}

TEST_F_TIMEOUT(heap, rebuild_table, 3600)
{
	test_change(self->heap, 0, NEW_SIZE, (struct scenario) {
		.setup = setup_full_table,
		.operation = set_key,
	});
}

TEST_F_TIMEOUT(heap, expire, 3600)
{
	test_change(self->heap, 0, MEDIUM_SIZE, (struct scenario) {
		.setup = setup_expired,
		.operation = set_key,
	});
}

TEST_F_TIMEOUT(heap, compact_full_map, 3600)
{
	test_change(self->heap, MEDIUM_SIZE, MEDIUM_SIZE - 8, (struct scenario) {
		.setup = setup_garbage,
		.operation = set_key,
	});
}

TEST_F_TIMEOUT(heap, replace_in_full_map, 3600)
{
	test_change(self->heap, MEDIUM_SIZE, MEDIUM_SIZE - 8, (struct scenario) {
		.setup = setup_full_map,
		.operation = set_key,
	});
}

static void insert_into_cache(void)
{
	for (size_t i = 0; i < 8; i++)
		MUST(!set_number(map, FIRST_BYSTANDER + bystander_count++, MEDIUM_SIZE, 0));
}

TEST_F_TIMEOUT(heap, evict, 3600)
{
	test_map(self->heap, RALLOC_HASHMAP_EVICT, 0, MEDIUM_SIZE, (struct scenario) {
		.setup = setup_full_cache,
		.operation = set_key,
		.while_stopped = insert_into_cache,
		.check_outcome = has_new_value,
	});
}

TEST_F_TIMEOUT(heap, increment, 3600)
{
	test_map(self->heap, 0, 0, 0, (struct scenario) {
		.setup = setup_counter,
		.operation = increment_key,
		.while_stopped = increment_and_replace_memory,
		.check_outcome = was_incremented,
	});
}

TEST_F_TIMEOUT(heap, clear, 3600)
{
	test_map(self->heap, 0, OLD_SIZE, 0, (struct scenario) {
		.operation = clear_map,
		.while_stopped = set_bystander,
		.check_outcome = was_cleared,
	});
}

TEST_F_TIMEOUT(heap, get, 3600)
{
	test_map(self->heap, 0, OLD_SIZE, 0, (struct scenario) {
		.operation = get_key_value,
		.while_stopped = replace_key_and_memory,
		.verify = verify_copy,
	});
}

TEST_F_TIMEOUT(heap, get_and_record_hit, 3600)
{
	test_map(self->heap, RALLOC_HASHMAP_EVICT, OLD_SIZE, 0, (struct scenario) {
		.operation = get_key_value,
		.while_stopped = replace_key_and_memory,
		.verify = verify_copy,
	});
}

TEST_F_TIMEOUT(heap, pin, 3600)
{
	test_map(self->heap, 0, OLD_SIZE, 0, (struct scenario) {
		.operation = pin_key,
		.while_stopped = replace_key_and_memory,
		.verify = verify_item,
	});
}

TEST_F_TIMEOUT(heap, unpin, 3600)
{
	test_map(self->heap, 0, OLD_SIZE, 0, (struct scenario) {
		.prepare = pin_key,
		.operation = unpin_key,
		.while_stopped = replace_key_and_memory,
	});
}

TEST_F_TIMEOUT(heap, pin_next, 3600)
{
	test_map(self->heap, 0, 0, 0, (struct scenario) {
		.operation = pin_first_key,
		.verify = verify_item,
	});
}

/* A map lasts as long as its heap, so each run has a name of its own. */
static char new_name[32];

static void select_name(void)
{
	static int run_count;

	snprintf(new_name, sizeof(new_name), "map %d", run_count++);
}

/* Fill glibc's caches for a handle's size, so that calloc() takes one path in every run. */
static void prepare_handle_cache(void)
{
	struct ralloc_hashmap *handles[16];

	for (size_t i = 0; i < ARRAY_SIZE(handles); i++)
		handles[i] = create_map(heap, 0, MAP_LIMIT);
	for (size_t i = 0; i < ARRAY_SIZE(handles); i++)
		ralloc_hashmap_close(handles[i]);
}

static void create_named_map(void)
{
	map = ralloc_hashmap_open(heap, new_name, O_CREAT,
				  &(struct ralloc_hashmap_options) { .limit = MAP_LIMIT });
	MUST(map);
}

static bool was_created(void)
{
	struct ralloc_hashmap *found = ralloc_hashmap_open(heap, new_name, O_RDONLY, NULL);

	MUST(found || errno == ENOENT);
	ralloc_hashmap_close(found);
	return found;
}

static void check_created_map(void)
{
	create_named_map();
	check_and_clear();
	permanent_bytes = get_map_stats(map).bytes;
	ralloc_hashmap_close(map);
}

TEST_F_TIMEOUT(heap, create, 3600)
{
	map = create_map(self->heap, 0, MAP_LIMIT);
	test_each_instruction(self->heap, &(struct scenario) {
		.setup = select_name,
		.prepare = prepare_handle_cache,
		.operation = create_named_map,
		.while_stopped = check_created_map,
		.check_outcome = was_created,
		.teardown = check_created_map,
		.max_visits = 1,
		.stride = get_env_number("RALLOC_STEP_STRIDE", DEFAULT_STRIDE),
	});
}

TEST_HARNESS_MAIN
