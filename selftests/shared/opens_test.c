// SPDX-License-Identifier: MIT
/* Several opens of one heap in one process, joining it, and finding it by address. */
#include <pthread.h>
#include <ralloc_gc.h>
#include <sys/resource.h>

#include "common.h"

#define THREAD_COUNT	8
#define HEAP_COUNT	200

static struct ralloc_heap *open_small_heap(const char *name, int oflags)
{
	return ralloc_open(name, oflags, &(struct ralloc_options) { .limit = 4 * MiB });
}

static bool is_mapped(void *address)
{
	return !msync(address, 1, MS_ASYNC);
}

/* Overwrites the byte at @address with zero. */
static bool is_writable(void *address)
{
	int fd = open("/dev/zero", O_RDONLY);
	ssize_t length = read(fd, address, 1);

	close(fd);
	return length == 1;
}

TEST(writable_opens_are_one_member)
{
	struct ralloc_heap *first = open_small_heap("twice", O_CREAT);
	struct ralloc_heap *second = open_small_heap("twice", O_CREAT);
	struct ralloc_heap *third = ralloc_import(ralloc_export(first, O_RDWR));
	struct note *note = new_note(first, 64, 1);
	int watch = ralloc_watch(first);

	ASSERT_TRUE(second && third && note);
	EXPECT_TRUE(ralloc_created(first));
	EXPECT_FALSE(ralloc_created(second) || ralloc_created(third));
	EXPECT_EQ(ralloc_member_id(first), ralloc_member_id(second));
	EXPECT_EQ(1, stats_of(second).members);

	ralloc_close(first);
	ralloc_close(third);
	EXPECT_EQ(64, settled_live(second));
	EXPECT_FALSE(poll_once(watch, POLLIN, 0));
	EXPECT_TRUE(note_is(note, 1));
	EXPECT_EQ(0, ralloc_free(ralloc_heap_of(note), note));
	EXPECT_EQ(0, ralloc_free(second, new_note(second, 64, 2)));

	ralloc_close(second);
	EXPECT_FALSE(is_mapped(note));
	EXPECT_ERROR(ENXIO, !ralloc_heap_of(note));
	EXPECT_TRUE(poll_once(watch, POLLIN, 5000));
}

TEST(read_only_open_stays_read_only)
{
	struct ralloc_heap *writer = open_small_heap("mixed", O_CREAT);
	struct ralloc_heap *reader = ralloc_open("mixed", O_RDONLY, NULL);
	char *text = ralloc_alloc(writer, 64);

	ASSERT_TRUE(reader && text && ralloc_alloc_owned(writer, 64));
	strcpy(text + 1, "text");
	for (int round = 0; round < 2; round++) {
		EXPECT_ERROR(EROFS, !ralloc_alloc(reader, 64));
		EXPECT_ERROR(EROFS, ralloc_free(reader, text));
		EXPECT_ERROR(EROFS, ralloc_export(reader, O_RDWR) < 0);
		EXPECT_EQ(writer, ralloc_heap_of(text));
		EXPECT_TRUE(is_writable(text));

		ralloc_close(writer);
		EXPECT_EQ(reader, ralloc_heap_of(text));
		EXPECT_FALSE(is_writable(text));
		EXPECT_NE(0, mprotect(ralloc_base(reader), 4 * MiB, PROT_READ | PROT_WRITE));
		EXPECT_STREQ("text", text + 1);

		writer = ralloc_open("mixed", O_RDWR, NULL);
		ASSERT_NE(NULL, writer);
		EXPECT_EQ(64, settled_live(writer));
	}
	ralloc_close(reader);
	EXPECT_TRUE(is_writable(text));
	ralloc_close(writer);
	EXPECT_ERROR(ENOENT, !ralloc_open("mixed", O_RDONLY, NULL));
}

TEST(each_open_is_checked)
{
	struct ralloc_heap *heap = open_small_heap("checked", O_CREAT);
	struct ralloc_options persistent = { .flags = RALLOC_PERSISTENT };
	int watch = ralloc_watch(heap);

	EXPECT_ERROR(EEXIST, !ralloc_open("checked", O_RDONLY, &persistent));
	EXPECT_ERROR(EEXIST, !ralloc_open("checked", O_RDWR, &persistent));
	EXPECT_EQ(0, settled_live(heap));
	EXPECT_FALSE(poll_once(watch, POLLIN, 0));
	ralloc_close(heap);
	EXPECT_ERROR(ENOENT, !ralloc_open("checked", O_RDONLY, NULL));
}

static bool is_finished;

static void use_one_open(int oflags)
{
	struct ralloc_heap *heap = ralloc_open("busy", oflags, NULL);
	struct ralloc_slot *slot = heap ? ralloc_root(heap, "slot", 0) : NULL;
	struct ralloc_pinned pin;

	MUST(slot && note_is(ralloc_pin(heap, slot, &pin), 7));
	ralloc_unpin(heap, &pin);
	if (oflags == O_RDWR) {
		struct note *note = new_note(heap, 64, 8);

		MUST(note_is(note, 8) && !ralloc_free(heap, note));
	}
	ralloc_close(heap);
}

static void *open_repeatedly(void *oflags)
{
	while (!__atomic_load_n(&is_finished, __ATOMIC_RELAXED))
		use_one_open((intptr_t)oflags);
	return NULL;
}

TEST(threads_open_and_close_across_forks)
{
	struct ralloc_heap *heap = open_small_heap("busy", O_CREAT);
	void *base = ralloc_base(heap);
	pthread_t threads[4];
	pid_t pid;

	ASSERT_EQ(0, ralloc_publish(heap, ralloc_root(heap, "slot", O_CREAT), new_note(heap, 64, 7)));
	ASSERT_LE(0, ralloc_export(heap, O_RDONLY));
	ralloc_close(heap);
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		ASSERT_EQ(0, pthread_create(&threads[i], NULL, open_repeatedly,
					    (void *)(intptr_t)(i % 2 ? O_RDWR : O_RDONLY)));
	for (int i = 0; i < 20; i++) {
		SPAWN(pid)
			use_one_open(i % 2 ? O_RDWR : O_RDONLY);
		EXPECT_EQ(0, exit_status(pid));
	}
	__atomic_store_n(&is_finished, true, __ATOMIC_RELAXED);
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		pthread_join(threads[i], NULL);
	EXPECT_FALSE(is_mapped(base));
}

static pthread_barrier_t barrier;

static void *join_at_barrier(void *heap)
{
	pthread_barrier_wait(&barrier);
	return ralloc_alloc_owned(heap, 8);
}

static void race_to_join(struct ralloc_heap **handles)
{
	pthread_t threads[THREAD_COUNT];
	void *object;

	pthread_barrier_init(&barrier, NULL, THREAD_COUNT);
	for (int i = 0; i < THREAD_COUNT; i++)
		MUST(!pthread_create(&threads[i], NULL, join_at_barrier, handles[i % 2]));
	for (int i = 0; i < THREAD_COUNT; i++)
		MUST(!pthread_join(threads[i], &object) && object);
}

TEST_F(heap, racing_threads_join_as_one_member)
{
	struct ralloc_heap *heap = self->heap;
	struct ralloc_heap *handles[] = { heap, ralloc_import(ralloc_export(heap, O_RDWR)) };
	uint64_t expected_id = ralloc_member_id(heap);
	int watch = ralloc_watch(heap);
	struct ralloc_departure departure;
	pid_t pid;

	for (int i = 0; i < 20; i++) {
		SPAWN(pid) {
			race_to_join(handles);
			stop_self();
		}
		ASSERT_TRUE(await_stop(pid));
		EXPECT_EQ(THREAD_COUNT * 16, settled_live(heap));
		ASSERT_FALSE(poll_once(watch, POLLIN, 0));
		ASSERT_TRUE(kill_and_wait(pid));
		ASSERT_EQ(0, ralloc_next_departure(watch, &departure));
		EXPECT_EQ(++expected_id, departure.id);
	}
}

TEST(heap_of_finds_adjacent_heaps_of_any_size)
{
	char *address = mmap(NULL, 4 * GiB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct ralloc_heap *heaps[HEAP_COUNT];
	size_t limits[HEAP_COUNT];
	uint64_t seed = 1;

	/* The library's other mappings go above this range, or at its upper end. */
	ASSERT_EQ(0, munmap(address, 4 * GiB));
	for (int i = 0; i < HEAP_COUNT; i++) {
		limits[i] = 64 * KiB + 4 * KiB * random_size(&seed, 8);
		heaps[i] = ralloc_open(NULL, 0, &(struct ralloc_options) {
			.limit = limits[i],
			.address = address,
		});
		ASSERT_NE(NULL, heaps[i]);
		while (ralloc_heap_of(address) == heaps[i])
			address += 4 * KiB;
	}
	for (int i = 0; i < HEAP_COUNT; i++) {
		address = ralloc_base(heaps[i]);
		EXPECT_EQ(heaps[i], ralloc_heap_of(address + limits[i] - 1));
		EXPECT_ERROR(ENXIO, !ralloc_heap_of(address - 1));
		EXPECT_EQ(heaps[i], ralloc_heap_of(address));
		ralloc_close(heaps[i]);
	}
}

TEST(error_names_the_address_space_limit)
{
	ASSERT_EQ(0, setrlimit(RLIMIT_AS, &(struct rlimit) { GiB, GiB }));
	EXPECT_ERROR(EADDRNOTAVAIL, !ralloc_open(NULL, 0, NULL));
	EXPECT_ERROR(EADDRNOTAVAIL, !ralloc_gc_open(NULL));
	EXPECT_NE(NULL, strstr(ralloc_strerror(EADDRNOTAVAIL), "address space"));
	EXPECT_NE(NULL, strstr(ralloc_gc_strerror(EADDRNOTAVAIL), "address space"));
	EXPECT_NE(NULL, open_small_heap(NULL, 0));
}

TEST_HARNESS_MAIN
