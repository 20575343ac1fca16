// SPDX-License-Identifier: MIT
/* Each call of a hash map, and its errors. */
#include <linux/seccomp.h>
#include <linux/filter.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "shared/common.h"
#include "values.h"

static bool has_text(struct ralloc_hashmap *map, const char *key, const char *expected)
{
	char value[64];
	ssize_t size = ralloc_hashmap_get(map, key, strlen(key), value, sizeof(value));

	return size == (ssize_t)strlen(expected) && !memcmp(value, expected, size);
}

static bool is_absent(struct ralloc_hashmap *map, const char *key)
{
	return ralloc_hashmap_get(map, key, strlen(key), NULL, 0) < 0 && errno == ENOENT;
}

TEST_F(heap, set_add_swap_and_delete)
{
	struct ralloc_hashmap *map = create_map(self->heap, 0, 0);

	EXPECT_TRUE(is_absent(map, "key"));
	EXPECT_ERROR(ENOENT, ralloc_hashmap_delete(map, "key", 3));
	EXPECT_ERROR(ENOENT, ralloc_hashmap_compare_and_swap(map, "key", 3, "", 0, "x", 1, 0));
	EXPECT_EQ(0, ralloc_hashmap_add(map, "key", 3, "one", 3, 0));
	EXPECT_ERROR(EEXIST, ralloc_hashmap_add(map, "key", 3, "two", 3, 0));
	EXPECT_TRUE(has_text(map, "key", "one"));
	EXPECT_EQ(0, ralloc_hashmap_set(map, "key", 3, "three", 5, 0));
	EXPECT_ERROR(ESTALE, ralloc_hashmap_compare_and_swap(map, "key", 3, "thre", 4, "x", 1, 0));
	EXPECT_ERROR(ESTALE, ralloc_hashmap_compare_and_swap(map, "key", 3, "threw", 5, "x", 1, 0));
	EXPECT_EQ(0, ralloc_hashmap_compare_and_swap(map, "key", 3, "three", 5, NULL, 0, 0));
	EXPECT_TRUE(has_text(map, "key", ""));
	EXPECT_EQ(0, ralloc_hashmap_set(map, NULL, 0, "of the empty key", 16, 0));
	EXPECT_TRUE(has_text(map, "", "of the empty key"));
	EXPECT_EQ(2, ralloc_hashmap_count(map));
	EXPECT_EQ(0, ralloc_hashmap_delete(map, "key", 3));
	EXPECT_TRUE(is_absent(map, "key"));
	EXPECT_EQ(1, ralloc_hashmap_count(map));
}

TEST_F(heap, keys_differ_by_any_byte_and_by_size)
{
	struct ralloc_hashmap *map = create_map(self->heap, 0, 0);
	char key[70] = {};
	uint64_t count = 0, value;

	for (int pass = 0; pass < 2; pass++, count = 0) {
		for (size_t size = 0; size < sizeof(key); size++) {
			for (size_t i = 0; i <= size; i++, count++) {
				key[i] = 1;
				if (!pass)
					ASSERT_EQ(0,
						  ralloc_hashmap_add(map, key, size, &count, 8, 0));
				ASSERT_EQ(8, ralloc_hashmap_get(map, key, size, &value, 8));
				ASSERT_EQ(count, value);
				key[i] = 0;
			}
		}
	}
}

TEST_F(heap, get_truncates_and_accepts_a_buffer_that_holds_the_key)
{
	struct ralloc_hashmap *map = create_map(self->heap, 0, 0);
	char buffer[16] = "........";

	ASSERT_EQ(0, ralloc_hashmap_set(map, "long key", 8, "0123456789", 10, 0));
	EXPECT_EQ(10, ralloc_hashmap_get(map, "long key", 8, NULL, 0));
	EXPECT_EQ(10, ralloc_hashmap_get(map, "long key", 8, buffer, 4));
	EXPECT_STREQ("0123....", buffer);
	EXPECT_EQ(10,
		  ralloc_hashmap_get(map, strcpy(buffer, "long key"), 8, buffer, sizeof(buffer)));
	EXPECT_STREQ("0123456789", buffer);
}

TEST_F(heap, values_of_every_size_survive)
{
	struct ralloc_hashmap *map = create_map(self->heap, 0, 0);

	for (size_t size = 8; size <= MAX_VALUE_SIZE; size += 1 + size / 16)
		ASSERT_EQ(0, set_number(map, size, size, size % 2 * 1000000));
	for (size_t size = 8; size <= MAX_VALUE_SIZE; size += 1 + size / 16)
		ASSERT_EQ(size, get_number_size(map, size));
}

TEST_F(heap, increment)
{
	static char long_key[RALLOC_HASHMAP_MAX_KEY_SIZE];
	struct ralloc_hashmap *map = create_map(self->heap, 0, 0);
	struct ralloc_hashmap_item item;
	int64_t count;

	for (size_t size = 1; size <= sizeof(long_key); size += sizeof(long_key) - 1) {
		ASSERT_EQ(0, ralloc_hashmap_increment(map, long_key, size, 5, 100000, &count));
		EXPECT_EQ(5, count);
		ASSERT_EQ(0, ralloc_hashmap_increment(map, long_key, size, -7, 0, NULL));
		EXPECT_ERROR(EOVERFLOW,
			     ralloc_hashmap_increment(map, long_key, size, INT64_MIN, 0, &count));
		ASSERT_EQ(0, ralloc_hashmap_pin(map, long_key, size, &item));
		EXPECT_EQ(-2, *(const int64_t *)item.value);
		EXPECT_GT(item.ttl_ms, 0);
		EXPECT_EQ(0, ralloc_hashmap_unpin(map, &item));
	}
	ASSERT_EQ(0, ralloc_hashmap_set(map, "text", 4, "12", 2, 0));
	EXPECT_ERROR(EDOM, ralloc_hashmap_increment(map, "text", 4, 1, 0, &count));
	EXPECT_TRUE(has_text(map, "text", "12"));
}

TEST_F(heap, an_expired_key_is_absent_for_every_call)
{
	struct ralloc_hashmap *map = create_map(self->heap, 0, 0);
	struct ralloc_hashmap_item item;
	uint64_t start = now_ns();
	int64_t count;

	ASSERT_EQ(0, ralloc_hashmap_increment(map, "counter", 7, 5, 50, NULL));
	ASSERT_EQ(0, ralloc_hashmap_set(map, "renewed", 7, "value", 5, 50));
	ASSERT_EQ(0, ralloc_hashmap_set(map, "renewed", 7, "value", 5, 0));
	ASSERT_EQ(0, ralloc_hashmap_set(map, "key", 3, "value", 5, 50));
	while (has_text(map, "key", "value"))
		usleep(1000);
	EXPECT_GE(now_ns() - start, 50000000);

	EXPECT_EQ(1, ralloc_hashmap_count(map));
	ASSERT_EQ(0, ralloc_hashmap_pin_next(map, NULL, 0, &item));
	EXPECT_EQ(0, item.ttl_ms);
	EXPECT_EQ(0, ralloc_hashmap_unpin(map, &item));
	EXPECT_ERROR(ENOENT, ralloc_hashmap_pin_next(map, "renewed", 7, &item));
	EXPECT_ERROR(ENOENT, ralloc_hashmap_pin(map, "key", 3, &item));
	EXPECT_ERROR(ENOENT, ralloc_hashmap_take(map, "key", 3, &item));
	EXPECT_ERROR(ENOENT, ralloc_hashmap_compare_and_swap(map, "key", 3, "value", 5, "", 0, 0));
	EXPECT_EQ(0, ralloc_hashmap_add(map, "key", 3, "again", 5, 0));
	EXPECT_EQ(0, ralloc_hashmap_increment(map, "counter", 7, 1, 0, &count));
	EXPECT_EQ(1, count);
	EXPECT_EQ(3, ralloc_hashmap_count(map));
}

TEST_F(heap, time_namespaces_agree_on_expiry)
{
	struct ralloc_hashmap *map = create_map(self->heap, 0, 0);
	pid_t pid;

	if (access("/proc/self/timens_offsets", F_OK)) {
		TH_LOG("this kernel has no time namespaces, so the offset is zero");
	} else {
		int fd;

		ASSERT_EQ(0, unshare(CLONE_NEWTIME));
		fd = open("/proc/self/timens_offsets", O_WRONLY);
		ASSERT_LT(0, write(fd, "monotonic 100000 0", 18));
	}
	ASSERT_EQ(0, ralloc_hashmap_set(map, "outer", 5, "value", 5, 1000000));
	SPAWN(pid) {
		MUST(has_text(map, "outer", "value"));
		MUST(!ralloc_hashmap_set(map, "inherited", 9, "value", 5, 1));
		map = create_map(self->heap, 0, 0);
		MUST(has_text(map, "outer", "value"));
		MUST(!ralloc_hashmap_set(map, "inner", 5, "value", 5, 1));
	}
	ASSERT_EQ(0, exit_status(pid));
	for (int i = 0; i < 1000 && !is_absent(map, "inner"); i++)
		usleep(10000);
	EXPECT_TRUE(is_absent(map, "inner") && is_absent(map, "inherited"));
}

TEST_F(heap, a_pinned_value_outlasts_its_key_and_is_then_freed)
{
	struct ralloc_hashmap *map = create_map(self->heap, 0, 0);
	uint64_t baseline = settled_live(self->heap), keys[] = { 100, 100000 };
	struct ralloc_hashmap_item items[2];

	for (int i = 0; i < 2; i++)
		ASSERT_EQ(0, set_number(map, keys[i], keys[i], 0));
	ASSERT_EQ(0, ralloc_hashmap_pin(map, &keys[0], 8, &items[0]));
	ASSERT_EQ(0, ralloc_hashmap_take(map, &keys[1], 8, &items[1]));
	EXPECT_EQ(0, get_number_size(map, keys[1]));
	for (int i = 0; i < 5000; i++) {
		ASSERT_EQ(0, i % 1000 ? 0 : ralloc_hashmap_clear(map) ?: ralloc_trim(self->heap));
		ASSERT_EQ(0, set_number(map, i, i % 100 ? 100 : 100000, 0));
	}
	for (int i = 0; i < 2; i++) {
		EXPECT_EQ(keys[i], *(const uint64_t *)items[i].key);
		EXPECT_EQ(keys[i], items[i].value_size);
		EXPECT_TRUE(is_valid_value(items[i].value, keys[i], keys[i]));
		EXPECT_EQ(0, ralloc_hashmap_unpin(map, &items[i]));
	}
	ASSERT_EQ(0, ralloc_hashmap_clear(map));
	EXPECT_EQ(baseline, settled_live(self->heap));
}

TEST_F(heap, bad_releases_are_refused)
{
	struct ralloc_hashmap *map = create_map(self->heap, 0, 0);
	struct ralloc_hashmap *other = create_map(create_heap(0), 0, 0);
	struct ralloc_hashmap_item item, copy;
	pid_t pid;

	ASSERT_EQ(0, ralloc_hashmap_set(map, "key", 3, "value", 5, 0));
	ASSERT_EQ(0, ralloc_hashmap_pin(map, "key", 3, &item));
	copy = item;
	EXPECT_ERROR(ENXIO, ralloc_hashmap_unpin(other, &item));
	EXPECT_TRUE(ralloc_free(self->heap, (void *)item.value));
	SPAWN(pid) {
		MUST_FAIL(EALREADY, ralloc_hashmap_unpin(map, &item));
		MUST(!ralloc_hashmap_set(map, "child", 5, "value", 5, 0));
		MUST_FAIL(EALREADY, ralloc_hashmap_unpin(map, &item));
	}
	EXPECT_EQ(0, exit_status(pid));
	EXPECT_EQ(0, ralloc_hashmap_unpin(map, &item));
	EXPECT_ERROR(EALREADY, ralloc_hashmap_unpin(map, &item));
	EXPECT_ERROR(EALREADY, ralloc_hashmap_unpin(map, &copy));
	EXPECT_TRUE(has_text(map, "child", "value"));
}

TEST_F(heap, running_out_of_pins_changes_nothing)
{
	static struct ralloc_hashmap_item items[512];
	struct ralloc_hashmap *map = create_map(self->heap, 0, 0);
	int count = 0;

	ASSERT_EQ(0, ralloc_hashmap_set(map, "key", 3, "value", 5, 0));
	while (!ralloc_hashmap_pin(map, "key", 3, &items[count]))
		count++;
	EXPECT_EQ(ENOBUFS, errno);
	EXPECT_EQ(511, count);
	EXPECT_ERROR(ENOBUFS, ralloc_hashmap_set(map, "key", 3, "other", 5, 0));
	EXPECT_TRUE(has_text(map, "key", "value"));
	while (count--)
		ASSERT_EQ(0, ralloc_hashmap_unpin(map, &items[count]));
	EXPECT_EQ(0, ralloc_hashmap_set(map, "key", 3, "other", 5, 0));
}

TEST_F(heap, bad_arguments_change_nothing)
{
	static char key[RALLOC_HASHMAP_MAX_KEY_SIZE + 1];
	struct ralloc_hashmap *map = create_map(self->heap, RALLOC_HASHMAP_EVICT, 4 * MiB);
	struct ralloc_hashmap_item item;

	ASSERT_EQ(0, ralloc_hashmap_set(map, "long key", 8, "value", 5, 0));
	EXPECT_ERROR(E2BIG, ralloc_hashmap_set(map, key, sizeof(key), "value", 5, 0));
	EXPECT_ERROR(E2BIG, ralloc_hashmap_get(map, key, sizeof(key), NULL, 0) < 0);
	EXPECT_ERROR(E2BIG, ralloc_hashmap_delete(map, key, SIZE_MAX));
	EXPECT_ERROR(E2BIG, ralloc_hashmap_pin(map, key, sizeof(key), &item));
	EXPECT_ERROR(E2BIG, ralloc_hashmap_pin_next(map, key, sizeof(key), &item));
	EXPECT_ERROR(EMSGSIZE, ralloc_hashmap_set(map, "long key", 8, key,
						  RALLOC_HASHMAP_MAX_VALUE_SIZE + 1, 0));
	EXPECT_ERROR(ENOMEM, ralloc_hashmap_set(map, "long key", 8, key, 4 * MiB, 0));
	EXPECT_ERROR(EFAULT, ralloc_hashmap_set(map, NULL, 8, "value", 5, 0));
	EXPECT_ERROR(EFAULT, ralloc_hashmap_set(map, "long key", 8, NULL, 1, 0));
	EXPECT_ERROR(EFAULT, ralloc_hashmap_get(map, "long key", 8, NULL, 1) < 0);
	EXPECT_ERROR(EFAULT,
		     ralloc_hashmap_compare_and_swap(map, "long key", 8, NULL, 5, "", 0, 0));
	EXPECT_ERROR(ERANGE, ralloc_hashmap_set(map, "long key", 8, "", 0, -1));
	EXPECT_ERROR(ERANGE, ralloc_hashmap_set(map, "long key", 8, "", 0, INT64_MAX));
	EXPECT_TRUE(has_text(map, "long key", "value"));
	EXPECT_EQ(1, ralloc_hashmap_count(map));
}

static bool fails_to_open(struct ralloc_heap *heap, const char *name, int oflags,
			  struct ralloc_hashmap_options options)
{
	struct ralloc_hashmap *map = ralloc_hashmap_open(heap, name, oflags, &options);

	ralloc_hashmap_close(map);
	return !map;
}

TEST_F(heap, opening)
{
	struct ralloc_hashmap_options defaults = {}, small = { .limit = MiB };
	struct ralloc_heap *heap = self->heap;

	EXPECT_ERROR(ENOENT, fails_to_open(heap, "map", O_RDWR, defaults));
	EXPECT_ERROR(EILSEQ, fails_to_open(heap, "a/b", O_CREAT, defaults));
	EXPECT_ERROR(EILSEQ, fails_to_open(heap, NULL, O_CREAT, defaults));
	EXPECT_ERROR(EOPNOTSUPP, fails_to_open(heap, "map", O_CREAT | O_TRUNC, defaults));
	EXPECT_ERROR(EOPNOTSUPP,
		     fails_to_open(heap, "map", O_CREAT, (typeof(small)){ .flags = 2 }));
	EXPECT_ERROR(EDOM, fails_to_open(heap, "map", O_CREAT, (typeof(small)) { .limit = 4096 }));
	EXPECT_ERROR(EDOM,
		     fails_to_open(heap, "map", O_CREAT, (typeof(small)){ .limit = SIZE_MAX }));
	EXPECT_EQ(0, settled_live(heap));

	EXPECT_FALSE(fails_to_open(heap, "map", O_CREAT | O_EXCL, small));
	EXPECT_ERROR(EEXIST, fails_to_open(heap, "map", O_CREAT | O_EXCL, small));
	EXPECT_ERROR(EEXIST,
		     fails_to_open(heap, "map", O_CREAT, (typeof(small)){ .limit = 2 * MiB }));
	EXPECT_ERROR(EEXIST, fails_to_open(heap, "map", O_RDWR,
					   (typeof(small)){ .flags = RALLOC_HASHMAP_EVICT }));
	EXPECT_FALSE(fails_to_open(heap, "map", O_RDONLY, defaults));

	EXPECT_ERROR(EPROTOTYPE, !ralloc_channel_open(heap, "map", O_WRONLY, 0));
	EXPECT_ERROR(EPROTOTYPE, !ralloc_topic_open(heap, "map", O_WRONLY, NULL));
	EXPECT_ERROR(EPROTOTYPE, !ralloc_queue_open(heap, "map", O_WRONLY, NULL));
	ASSERT_NE(NULL, ralloc_channel_open(heap, "channel", O_RDONLY, 0));
	EXPECT_ERROR(EPROTOTYPE, fails_to_open(heap, "channel", O_CREAT, defaults));
	EXPECT_ERROR(EPROTOTYPE, fails_to_open(heap, "channel", O_RDONLY, defaults));
}

/* Any system call but exit_group then kills the process. */
static void forbid_system_calls(void)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
	};

	MUST(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog) { 4, filter }));
}

static int count_item(const struct ralloc_hashmap_item *item, void *count)
{
	MUST(is_valid_value(item->value, item->value_size, *(const uint64_t *)item->key));
	++*(int *)count;
	return 0;
}

TEST_F(heap, a_read_only_member_reads_with_no_system_call)
{
	struct ralloc_hashmap *map = create_map(self->heap, RALLOC_HASHMAP_EVICT, 0);
	struct ralloc_hashmap_item item;
	int count = 0;
	pid_t pid;

	for (int i = 0; i < 1000; i++)
		ASSERT_EQ(0, set_number(map, i, 8 + 50 * i, i % 2 * 1000000));
	SPAWN(pid) {
		map = open_read_only(self->heap);
		ralloc_close(self->heap);
		forbid_system_calls();
		for (size_t i = 0; i < 1010; i++)
			MUST(get_number_size(map, i) == (i < 1000 ? 8 + 50 * i : 0));
		MUST(!ralloc_hashmap_for_each(map, count_item, &count) && count == 1000);
		MUST(ralloc_hashmap_count(map) == 1000 && get_map_stats(map).entries == 1000);
		MUST_FAIL(EROFS, set_number(map, 1, 8, 0));
		MUST_FAIL(EROFS, ralloc_hashmap_increment(map, "key", 3, 1, 0, NULL));
		MUST_FAIL(EROFS, ralloc_hashmap_take(map, "key", 3, &item));
		MUST_FAIL(EROFS, ralloc_hashmap_clear(map));
	}
	EXPECT_EQ(0, exit_status(pid));
}

static bool make_call(struct ralloc_hashmap *map, int call_index)
{
	struct ralloc_hashmap_item item;
	uint64_t key = 1;
	int count = 0;

	switch (call_index) {
	case 0:
		return get_number_size(map, key) == 8;
	case 1:
		return !ralloc_hashmap_pin(map, &key, 8, &item);
	case 2:
		return !ralloc_hashmap_for_each(map, count_item, &count) && count == 1;
	case 3:
		return ralloc_hashmap_count(map) == 1;
	case 4:
		return get_map_stats(map).entries == 1;
	case 5:
		return !set_number(map, key, 8, 0);
	case 6:
		return !ralloc_hashmap_increment(map, &key, 8, 0, 1000, NULL);
	case 7:
		return !ralloc_hashmap_take(map, &key, 8, &item);
	default:
		return !ralloc_hashmap_clear(map);
	}
}

TEST_F(heap, any_call_can_be_the_first_of_a_forked_child)
{
	struct ralloc_hashmap *map = create_map(self->heap, 0, 0);
	pid_t pid;

	for (int call_index = 0; call_index <= 8; call_index++) {
		ASSERT_EQ(0, set_number(map, 1, 8, 1000000));
		SPAWN(pid)
			MUST(make_call(map, call_index));
		EXPECT_EQ(0, exit_status(pid));
	}
}

static int delete_item(const struct ralloc_hashmap_item *item, void *map)
{
	return ralloc_hashmap_delete(map, item->key, item->key_size);
}

TEST_F(heap, colliding_keys_stay_distinct)
{
	struct ralloc_hashmap *map = create_map(self->heap, 0, 0);
	uint64_t key[2] = { get_collision_prefix(map) }, value;

	for (int round = 0; round < 3; round++) {
		for (key[1] = 0; key[1] < 100; key[1]++)
			ASSERT_EQ(0, ralloc_hashmap_set(map, key, 16, &key[1], 8, 0));
		for (key[1] = round; key[1] < 100; key[1] += 3)
			ASSERT_EQ(0, ralloc_hashmap_delete(map, key, 16));
		for (key[1] = 0; key[1] < 100; key[1]++) {
			ssize_t size = ralloc_hashmap_get(map, key, 16, &value, 8);

			ASSERT_TRUE((int)key[1] % 3 == round ? size < 0 :
							       size == 8 && value == key[1]);
		}
	}
	EXPECT_EQ(67, ralloc_hashmap_count(map));
	EXPECT_LT(get_map_stats(map).index_bytes, 16 * KiB);
	EXPECT_EQ(0, ralloc_hashmap_for_each(map, delete_item, map));
	EXPECT_EQ(0, ralloc_hashmap_count(map));
}

static void *increment_counters(void *map)
{
	for (uint64_t i = 0; i < 20000; i++) {
		uint64_t key = i % 4;

		MUST(!ralloc_hashmap_increment(map, &key, sizeof(key), 1, 0, NULL));
	}
	return NULL;
}

TEST_F(heap, threads_share_a_handle)
{
	struct ralloc_hashmap *map = create_map(self->heap, 0, 0);
	pthread_t threads[4];
	int64_t count;

	for (int i = 0; i < 4; i++)
		ASSERT_EQ(0, pthread_create(&threads[i], NULL, increment_counters, map));
	for (int i = 0; i < 4; i++)
		pthread_join(threads[i], NULL);
	for (uint64_t key = 0; key < 4; key++) {
		ASSERT_EQ(8, ralloc_hashmap_get(map, &key, sizeof(key), &count, sizeof(count)));
		EXPECT_EQ(20000, count);
	}
}

TEST_HARNESS_MAIN
