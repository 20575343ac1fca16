// SPDX-License-Identifier: MIT
/* Things that real programs do, and that have broken other replacements of malloc. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/resource.h>

#include "common.h"

#define THREADS	3
#define SLOTS	512

static bool served_early;

static void allocate_early(void)
{
	/* A failing dlsym() allocates its message. */
	served_early = !dlsym(RTLD_DEFAULT, "no such symbol") && served_by_ralloc();
}

static void (*const preinit)(void) __attribute__((section(".preinit_array"), used)) =
	allocate_early;

TEST(allocation_before_any_constructor_and_inside_dlsym)
{
	EXPECT_TRUE(served_early);
}

static atomic_bool stop;
typedef uintptr_t *_Atomic slot_t;
static slot_t slots[THREADS][SLOTS];

/* Each object in a slot holds its slot's address, for as long as it is there. */
static void *churn(void *row)
{
	uint64_t seed = (uintptr_t)row;

	while (!stop) {
		size_t size = 16 * random_size(&seed, 8);

		for (slot_t *slot = row; slot < (slot_t *)row + SLOTS; slot++) {
			uintptr_t *object = malloc(size), *old;

			object[1] = (uintptr_t)slot;
			old = atomic_exchange(slot, object);
			if (old && old[1] != (uintptr_t)slot)
				abort();
			free(old);
		}
	}
	return NULL;
}

static void start_churning(pthread_t *threads)
{
	for (int i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, churn, slots[i]);
}

static void stop_churning(pthread_t *threads)
{
	stop = true;
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}

/* Were a live object free in the child's bitmaps, its free would be reported. */
static int free_inherited(void)
{
	for (slot_t *slot = slots[0]; slot < slots[THREADS - 1] + SLOTS; slot++) {
		if (*slot && (*slot)[1] != (uintptr_t)slot)
			return 1;
		free(*slot);
	}
	malloc_trim(0);
	return !served_by_ralloc();
}

TEST(fork_while_other_threads_allocate)
{
	uint64_t end = now_ns() + 5000000000;
	pthread_t threads[THREADS];

	start_churning(threads);
	for (int i = 0; i < 100 && (i < 3 || now_ns() < end); i++) {
		pid_t child;

		/* Empty the caches, so that the threads are refilling. */
		free(malloc(8 * MiB));
		malloc_trim(0);
		child = i % 2 ? fork() : _Fork();
		if (!child)
			_exit(free_inherited());
		ASSERT_EQ(0, exit_status(child));
	}
	stop_churning(threads);
}

TEST(a_childs_frees_and_purges_leave_the_parent_alone)
{
	char *object = memset(malloc(8 * MiB), 7, 8 * MiB);
	pid_t child = fork();

	if (!child) {
		free(object);
		malloc_trim(0);
		_exit(is_resident(object + MiB));
	}
	EXPECT_EQ(0, exit_status(child));
	EXPECT_TRUE(all_bytes(object + MiB, 7, 64 * KiB));
}

/* Each class has a full stack at the fork, in runs that hold nothing else. */
TEST(a_child_can_reuse_what_its_parent_had_cached)
{
	static void *objects[2000];
	size_t live;
	pid_t child;

	live = mallinfo2().uordblks;
	for (int round = 0; round < 3; round++) {
		for (size_t i = 0; i < ARRAY_SIZE(objects); i++)
			objects[i] = malloc(1000 + i % 4 * 1000);
		for (size_t i = 0; i < ARRAY_SIZE(objects); i++)
			free(objects[i]);
	}
	ASSERT_GT(mallinfo2().fsmblks, 2 * MiB);
	SPAWN(child) {
		malloc_trim(0);
		MUST(mallinfo2().uordblks == live && mallinfo2().arena < live + 256 * KiB);
	}
	EXPECT_EQ(0, exit_status(child));
}

/* The hole is free in the parent's heap, so the child must neither use it nor give up. */
TEST(a_child_frees_inherited_objects_beside_a_hole)
{
	char *with_hole = valloc(20 * MiB), *not_inherited = valloc(20 * MiB);
	char *inherited = alloc_touched(20 * MiB);
	pid_t child;

	ASSERT_EQ(0, munmap(with_hole + MiB, MiB));
	ASSERT_EQ(0, madvise(not_inherited, 20 * MiB, MADV_DONTFORK));
	free(with_hole);
	free(not_inherited);
	SPAWN(child) {
		free(inherited);
		malloc_trim(0);
		MUST(!is_resident(inherited + MiB) && mallinfo2().uordblks < MiB);
		for (int i = 0; i < 3; i++)
			alloc_touched(20 * MiB);
	}
	EXPECT_EQ(0, exit_status(child));
}

TEST(the_heap_grows_past_a_mapping_of_the_program)
{
	char *last = valloc(20 * MiB);
	char *own = mmap(last + 24 * MiB, MiB, PROT_READ | PROT_WRITE,
			 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
	pid_t child;

	ASSERT_NE(MAP_FAILED, own);
	memset(own, 7, MiB);
	free(alloc_touched(20 * MiB));
	SPAWN(child) {
		free(alloc_touched(20 * MiB));
		malloc_trim(0);
		MUST(all_bytes(own, 7, MiB));
	}
	EXPECT_EQ(0, exit_status(child));
	malloc_trim(0);
	EXPECT_TRUE(all_bytes(own, 7, MiB));
}

TEST(a_tight_address_space_limit_is_used_to_the_end)
{
	size_t memory_margin = 24 * MiB, allocated = 0;
	struct rlimit limit;
	void **head = NULL, **object;

	limit.rlim_cur = read_number("/proc/self/status", "VmSize:") * KiB + memory_margin;
	limit.rlim_max = limit.rlim_cur;
	ASSERT_EQ(0, setrlimit(RLIMIT_AS, &limit));
	for (; (object = malloc(1024)); allocated += 1024) {
		*object = head;
		head = object;
	}
	EXPECT_EQ(ENOMEM, errno);
	EXPECT_GT(allocated, memory_margin / 10 * 9);
	free_list(head, 0);
	EXPECT_NE(NULL, malloc(memory_margin / 2));
}

TEST(locked_memory_stays_resident_and_calloc_still_clears_it)
{
	char *object;

	ASSERT_EQ(0, mlockall(MCL_CURRENT | MCL_FUTURE));
	object = memset(malloc(6 * MiB), 7, 6 * MiB);
	free(object);
	malloc_trim(0);
	EXPECT_EQ(7, object[MiB]);
	EXPECT_TRUE(all_bytes((char *)calloc(6, MiB) + MiB, 0, 64 * KiB));
}

static void *allocate_once(void *unused __attribute__((unused)))
{
	free(malloc(100));
	return malloc(100);
}

TEST(thousands_of_short_threads_leave_nothing)
{
	size_t before = mallinfo2().arena;

	for (int i = 0; i < 2000; i++) {
		pthread_t thread;
		void *object;

		ASSERT_EQ(0, pthread_create(&thread, NULL, allocate_once, NULL));
		pthread_join(thread, &object);
		free(object);
	}
	EXPECT_LT(mallinfo2().arena, before + 256 * KiB);
}

TEST_HARNESS_MAIN
