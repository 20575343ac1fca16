// SPDX-License-Identifier: MIT
/* Bad frees end the program and say why. Stray writes cannot steer the allocator. */
#include <signal.h>

#include "common.h"

/* Whether @misuse aborts with a message that has @words in it. */
static bool dies_saying(const char *words, void (*misuse)(size_t size), size_t size)
{
	char message[256] = "";
	int fds[2];
	pid_t child;

	if (pipe(fds))
		return false;
	child = fork();
	if (!child) {
		dup2(fds[1], STDERR_FILENO);
		misuse(size);
		_exit(0);
	}
	close(fds[1]);
	return read(fds[0], message, sizeof(message) - 1) > 0 && !close(fds[0]) &&
	       exit_status(child) == 128 + SIGABRT && !strncmp(message, "ralloc: ", 8) &&
	       strstr(message, words);
}

static void free_twice(size_t size)
{
	void *object = malloc(size), *other = malloc(size);

	free(object);
	free(other);
	free(object);
}

static void free_twice_on_two_cpus(size_t size)
{
	void *object = malloc(size);

	pin_to_cpu(0);
	free(object);
	pin_to_cpu(1);
	free(object);
}

static void free_again_after_trim(size_t size)
{
	void *object = malloc(size);

	free(object);
	malloc_trim(0);
	free(object);
}

static void free_again_after_overwriting(size_t size)
{
	char *object = malloc(size);

	pin_to_cpu(0);
	free(object);
	memset(object, 0, 16);
	free(object);
	malloc_trim(0);
	free(malloc(size));
}

static void realloc_after_free(size_t size)
{
	void *object = malloc(size);

	free(object);
	free(realloc(object, 2 * size));
}

static void free_interior(size_t size)
{
	free((char *)malloc(size) + size / 2);
}

static void free_stack(size_t size)
{
	free(&size);
}

TEST(double_frees)
{
	for (size_t size = 48; size < 200 * MiB; size *= 20) {
		EXPECT_TRUE(dies_saying("double free", free_twice, size));
		EXPECT_TRUE(dies_saying("double free", free_twice_on_two_cpus, size));
		EXPECT_TRUE(dies_saying("double free", free_again_after_trim, size));
		EXPECT_TRUE(dies_saying("double free", realloc_after_free, size));
	}
	EXPECT_TRUE(dies_saying("double free", free_again_after_overwriting, 48));
}

TEST(invalid_frees)
{
	for (size_t size = 48; size < 200 * MiB; size *= 20)
		EXPECT_TRUE(dies_saying("invalid free", free_interior, size));
	EXPECT_TRUE(dies_saying("invalid free", free_stack, 0));
}

TEST(a_live_object_that_looks_free_can_be_freed)
{
	uintptr_t *freed = malloc(64), *live = malloc(64);
	size_t before = mallinfo2().uordblks;

	free(freed);
	*live = *freed;
	free(live);
	EXPECT_EQ(before - 128, mallinfo2().uordblks);
}

/* With glibc's tcache, either write makes malloc() return the target, or crash. */
TEST(stray_writes_do_not_steer_later_allocations)
{
	static uintptr_t target[8] __attribute__((aligned(16)));
	uintptr_t *objects[64], lowest = UINTPTR_MAX, highest = 0;

	ASSERT_EQ(0, pin_to_cpu(0));
	for (int i = 0; i < 64; i++)
		objects[i] = malloc(208);
	for (int i = 0; i < 64; i++) {
		lowest = (uintptr_t)objects[i] < lowest ? (uintptr_t)objects[i] : lowest;
		highest = (uintptr_t)objects[i] > highest ? (uintptr_t)objects[i] : highest;
		if (i % 2)
			free(objects[i]);
	}
	/* Through the freed objects, and past the ends of the live ones between them. */
	for (int i = 0; i < 64; i++)
		for (size_t word = 0; word < 208 / 8 + 2 * (objects[i] + 26 == objects[i | 1]); word++)
			objects[i][word] = (uintptr_t)target ^ (i % 4 == 1 ? (uintptr_t)objects[i] >> 12 : 0);

	for (int i = 0; i < 1000; i++) {
		uintptr_t *object = malloc(208);

		ASSERT_EQ(208U, malloc_usable_size(object));
		ASSERT_TRUE((uintptr_t)object > lowest - MiB && (uintptr_t)object < highest + MiB);
		for (int live = 0; live < 64; live += 2)
			ASSERT_NE(objects[live], object);
	}
}

TEST_HARNESS_MAIN
