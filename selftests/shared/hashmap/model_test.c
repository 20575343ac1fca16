// SPDX-License-Identifier: MIT
/*
 * Writers and readers use one small map while they are killed and stopped at random, and
 * check every result against a model. RALLOC_KILLS and RALLOC_SEED change the run.
 *
 * A versioned key has one writer, who knows its exact state. Everybody else checks that a
 * value is no older than the last change that had returned, and no newer than the last that
 * had started. The counters are changed by all writers.
 */
#include <stdatomic.h>

#include "shared/storm.h"
#include "values.h"

#define WRITER_COUNT	5
#define WORKER_COUNT	7
#define KEY_COUNT	1500
#define COUNTER_COUNT	3
#define MAX_SIZE	6000

/* An odd version is a value, and an even one is absence. */
struct key_model {
	atomic_ullong committed, started, last_removal;
};

static struct {
	struct key_model keys[KEY_COUNT];
	atomic_llong counter_started[COUNTER_COUNT], counter_committed[COUNTER_COUNT];
	atomic_ulong operation_count, iteration_count, full_count;
} *model;

static struct ralloc_hashmap *map;
static bool may_lose_keys;
static uint64_t random_state;
static uint64_t buffer[MAX_SIZE / 8], new_value[MAX_SIZE / 8];

struct key {
	uint64_t words[3];
	size_t size;
};

/* Keys have three sizes, and some have the same hash. */
static struct key make_key(uint64_t index)
{
	if (index % 97 == 0)
		return (struct key) { { get_collision_prefix(map), index }, 16 };
	return (struct key) { { index }, index % 3 ? 8 : 21 };
}

static uint64_t get_stamp(uint64_t index, uint64_t version)
{
	return version << 16 | index;
}

static size_t get_size(uint64_t stamp)
{
	return 8 + random_below(&stamp, random_below(&stamp, 50) ? 200 : MAX_SIZE - 8);
}

static uint64_t verify_value(uint64_t index, const void *value, size_t size)
{
	uint64_t stamp = *(const uint64_t *)value;

	MUST((uint16_t)stamp == index && size == get_size(stamp) &&
	     is_valid_value(value, size, stamp));
	return stamp >> 16;
}

/* Returns the key's version, or zero if it is absent. */
static uint64_t read_version(uint64_t index)
{
	struct key key = make_key(index);
	struct ralloc_hashmap_item item;
	uint64_t version;
	ssize_t size;

	if (random_below(&random_state, 4)) {
		size = ralloc_hashmap_get(map, key.words, key.size, buffer, sizeof(buffer));
		MUST(size >= 0 || errno == ENOENT);
		return size < 0 ? 0 : verify_value(index, buffer, size);
	}
	if (ralloc_hashmap_pin(map, key.words, key.size, &item)) {
		MUST(errno == ENOENT);
		return 0;
	}
	if (!random_below(&random_state, 100))
		sched_yield();
	version = verify_value(index, item.value, item.value_size);
	MUST(!ralloc_hashmap_unpin(map, &item));
	return version;
}

static void check_key(uint64_t index)
{
	struct key_model *key = &model->keys[index];
	uint64_t committed = key->committed, version = read_version(index);

	if (version)
		MUST(version >= committed && version <= key->started);
	else
		MUST(committed % 2 == 0 || key->last_removal > committed || may_lose_keys);
}

/* The key's last writer may have been killed in a change. */
static void recover_key(uint64_t index)
{
	struct key_model *key = &model->keys[index];
	uint64_t version = read_version(index);

	if (version) {
		MUST(version == key->committed || version == key->started);
		key->committed = version;
	} else if (key->committed % 2) {
		MUST(key->started % 2 == 0 || may_lose_keys);
		key->committed = key->started = (key->started + 1) & ~1ULL;
	}
}

static int remove_key(uint64_t index, struct key key)
{
	struct ralloc_hashmap_item item;

	if (random_below(&random_state, 2))
		return ralloc_hashmap_delete(map, key.words, key.size);
	if (ralloc_hashmap_take(map, key.words, key.size, &item))
		return -1;
	MUST(verify_value(index, item.value, item.value_size) == model->keys[index].committed);
	return ralloc_hashmap_unpin(map, &item);
}

static int store_key(uint64_t index, struct key key, uint64_t version)
{
	uint64_t committed = model->keys[index].committed, old_stamp = get_stamp(index, committed);
	size_t size = get_size(get_stamp(index, version)), old_size = get_size(old_stamp);
	int64_t ttl_ms = random_below(&random_state, 8) ? 0 : RALLOC_HASHMAP_MAX_TTL_MS;

	fill_value(new_value, size, get_stamp(index, version));
	if (random_below(&random_state, 2))
		return ralloc_hashmap_set(map, key.words, key.size, new_value, size, ttl_ms);
	if (committed % 2 == 0)
		return ralloc_hashmap_add(map, key.words, key.size, new_value, size, ttl_ms);
	return ralloc_hashmap_compare_and_swap(map, key.words, key.size,
					       fill_value(buffer, old_size, old_stamp), old_size,
					       new_value, size, ttl_ms);
}

/* An iteration has to find these keys, once they have been inserted. */
static bool is_never_removed(uint64_t index)
{
	return index % 4 == 0;
}

static void change_key(uint64_t index)
{
	struct key_model *key = &model->keys[index];
	bool remove = !is_never_removed(index) && !random_below(&random_state, 3);
	uint64_t version = (key->started + 2) / 2 * 2 + !remove;
	int result;

	key->started = version;
	if (remove)
		key->last_removal = version;
	result = remove ? remove_key(index, make_key(index)) :
			  store_key(index, make_key(index), version);
	if (!result)
		key->committed = version;
	else if (errno == ENOMEM)
		model->full_count++;
	else
		MUST(errno == ENOENT && (key->committed % 2 == 0 || may_lose_keys));
	version = read_version(index);
	MUST(version ? version == key->committed : key->committed % 2 == 0 || may_lose_keys);
}

/* Add one to a counter, by an increment or by compare-and-swap. No addition may be lost. */
static void increment_counter(unsigned char index)
{
	int64_t minimum = model->counter_committed[index], old_count, count;
	int result;

	model->counter_started[index]++;
	if (random_below(&random_state, 2)) {
		result = ralloc_hashmap_increment(map, &index, 1, 1, 0, &count);
	} else {
		do {
			MUST(ralloc_hashmap_get(map, &index, 1, &old_count, 8) == 8);
			count = old_count + 1;
			result = ralloc_hashmap_compare_and_swap(map, &index, 1, &old_count, 8,
								 &count, 8, 0);
		} while (result && errno == ESTALE);
	}
	if (result) {
		MUST(errno == ENOMEM);
		model->counter_started[index]--;
		return;
	}
	MUST(count > minimum && count <= model->counter_started[index]);
	model->counter_committed[index]++;
}

static int visit_item(const struct ralloc_hashmap_item *item, void *arg)
{
	bool *seen = arg;
	uint64_t index;

	if (item->key_size == 1)
		return 0;
	index = ((const uint64_t *)item->key)[item->key_size == 16];
	MUST(index < KEY_COUNT && !seen[index]);
	MUST(verify_value(index, item->value, item->value_size) <= model->keys[index].started);
	seen[index] = true;
	return 0;
}

/* Returns the number of versioned keys. */
static int check_iteration(void)
{
	bool seen[KEY_COUNT] = {}, expected[KEY_COUNT];
	int count = 0;

	for (int i = 0; i < KEY_COUNT; i++)
		expected[i] = is_never_removed(i) && model->keys[i].committed && !may_lose_keys;
	MUST(!ralloc_hashmap_for_each(map, visit_item, seen));
	for (int i = 0; i < KEY_COUNT; i++) {
		MUST(seen[i] || !expected[i]);
		count += seen[i];
	}
	model->iteration_count++;
	return count;
}

static void run_worker(struct ralloc_heap *heap, int number)
{
	bool is_writer = number < WRITER_COUNT;

	if (!is_writer)
		map = open_read_only(heap);
	for (int i = number; is_writer && i < KEY_COUNT; i += WRITER_COUNT)
		if (model->keys[i].started != model->keys[i].committed)
			recover_key(i);
	for (;; model->operation_count += is_writer) {
		uint32_t index = random_below(&random_state, KEY_COUNT);
		uint32_t choice = random_below(&random_state, 1000);

		if (!is_writer && !choice)
			check_iteration();
		else if (!is_writer || choice < 100)
			check_key(index);
		else if (choice < 300 && !may_lose_keys)
			increment_counter(index % COUNTER_COUNT);
		else if (choice == 300 && may_lose_keys && !random_below(&random_state, 20))
			MUST(!ralloc_hashmap_clear(map));
		else
			change_key(index - index % WRITER_COUNT + number);
		if (!random_below(&random_state, is_writer ? 200 : 50))
			sched_yield();
	}
}

/* The workers that are running must make progress. */
static void wait_for_operations(uint64_t count)
{
	uint64_t goal = model->operation_count + count, start = now_ns();

	for (; model->operation_count < goal; usleep(300))
		MUST(now_ns() - start < 60 * 1000000000ULL);
}

static void run_workers(struct ralloc_heap *heap, uint64_t kill_count, uint64_t seed)
{
	pid_t pids[WORKER_COUNT];
	int stopped = 0;

	MUST(!sched_setscheduler(0, SCHED_FIFO | SCHED_RESET_ON_FORK,
				 &(struct sched_param) { .sched_priority = 1 }));
	for (uint64_t i = 0; i < WORKER_COUNT + kill_count; i++) {
		int number = i < WORKER_COUNT ? i : random_below(&seed, WORKER_COUNT);

		MUST(i < WORKER_COUNT || kill_and_wait(pids[number]));
		random_state = seed + i;
		SPAWN(pids[number])
			run_worker(heap, number);
		if (i < WORKER_COUNT)
			continue;
		MUST(!kill(pids[stopped], SIGCONT));
		stopped = random_below(&seed, WORKER_COUNT);
		MUST(!kill(pids[stopped], SIGSTOP));
		wait_for_operations(random_below(&seed, 2000));
	}
	for (int i = 0; i < WORKER_COUNT; i++)
		MUST(kill_and_wait(pids[i]));
}

static void check_model(unsigned int flags, size_t limit)
{
	struct ralloc_heap *heap = create_heap(16 * MiB);
	uint64_t kill_count = get_env_number("RALLOC_KILLS", 30), baseline;
	int count;

	model = shared_memory(sizeof(*model));
	map = create_map(heap, flags, limit);
	may_lose_keys = flags & RALLOC_HASHMAP_EVICT;
	baseline = settled_live(heap);
	for (unsigned char i = 0; i < COUNTER_COUNT && !may_lose_keys; i++)
		MUST(!ralloc_hashmap_increment(map, &i, 1, 0, 0, NULL));
	run_workers(heap, kill_count, get_env_number("RALLOC_SEED", 1));

	for (int i = 0; i < KEY_COUNT; i++)
		recover_key(i);
	for (unsigned char i = 0; i < COUNTER_COUNT && !may_lose_keys; i++) {
		int64_t value;

		MUST(ralloc_hashmap_get(map, &i, 1, &value, 8) == 8);
		MUST(value >= model->counter_committed[i] && value <= model->counter_started[i]);
	}
	count = check_iteration();
	printf("# %llu kills in %lu operations: %lu iterations, %lu ENOMEM, %llu evictions\n",
	       (unsigned long long)kill_count, model->operation_count, model->iteration_count,
	       model->full_count, (unsigned long long)get_map_stats(map).evictions);
	fflush(stdout);
	MUST(ralloc_hashmap_count(map) == count + (may_lose_keys ? 0 : COUNTER_COUNT));
	MUST(get_map_stats(map).bytes == settled_live(heap));
	MUST(!ralloc_hashmap_clear(map) && settled_live(heap) == baseline && !ralloc_check(heap));
}

TEST_F_TIMEOUT(heap, with_room, 86400)
{
	check_model(0, 4 * MiB);
	EXPECT_EQ(0, model->full_count);
}

TEST_F_TIMEOUT(heap, full, 86400)
{
	check_model(0, 200 * KiB);
	EXPECT_NE(0, model->full_count);
}

TEST_F_TIMEOUT(heap, evicting_and_cleared, 86400)
{
	check_model(RALLOC_HASHMAP_EVICT, 128 * KiB);
	EXPECT_EQ(0, model->full_count);
	EXPECT_NE(0, get_map_stats(map).evictions);
}

TEST_HARNESS_MAIN
