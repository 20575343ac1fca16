// SPDX-License-Identifier: MIT
/* Children that run in their parent's address space, on its TLS. */
#include <pthread.h>
#include <sched.h>
#include <spawn.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <sys/rseq.h>

#include "common.h"

#define PAIR_COUNT	100000

static atomic_bool stop;
static char child_stack[256 * KiB];

/* Exits with status 1 if another task is given the same object. */
static void allocate_and_check(long tag)
{
	volatile long *object = malloc(64);

	object[1] = tag;
	for (volatile int i = 0; i < 10; i = i + 1)
		;
	MUST(object[1] == tag);
	free((void *)object);
}

static void *compete_on_cpu0(void *)
{
	while (!stop)
		allocate_and_check(1);
	return NULL;
}

/* The shared rseq area names CPU 0, whose stacks another thread is using. */
static int run_child(void *)
{
	MUST(!pin_to_cpu(1));
	for (int i = 0; i < PAIR_COUNT; i++)
		allocate_and_check(2);
	return !served_by_ralloc();
}

[[gnu::noinline]] static int run_vfork_child(void)
{
	pid_t child = vfork();

	if (!child)
		_exit(run_child(NULL));
	return exit_status(child);
}

static int run_clone_child(int flags)
{
	return exit_status(clone(run_child, child_stack + sizeof(child_stack),
				 CLONE_VM | SIGCHLD | flags, NULL));
}

/* Each request is a page fault, and a burst needs few of them only if it has the stacks. */
static void *count_faults_of_bursts(void *)
{
	static void *objects[1000];
	struct rusage before, after;

	for (int round = 0; round < 20; round++) {
		if (round == 10)
			getrusage(RUSAGE_THREAD, &before);
		for (size_t i = 0; i < ARRAY_SIZE(objects); i++)
			objects[i] = malloc(48);
		for (size_t i = 0; i < ARRAY_SIZE(objects); i++)
			free(objects[i]);
	}
	getrusage(RUSAGE_THREAD, &after);
	return (void *)(after.ru_minflt - before.ru_minflt);
}

static bool new_thread_has_stacks(void)
{
	pthread_t thread;
	void *fault_count;

	MUST(!pthread_create(&thread, NULL, count_faults_of_bursts, NULL));
	pthread_join(thread, &fault_count);
	return (long)fault_count < 50;
}

FIXTURE(competitor) {
	pthread_t thread;
};

FIXTURE_SETUP(competitor)
{
	ASSERT_EQ(0, pin_to_cpu(0));
	ASSERT_EQ(0, pthread_create(&self->thread, NULL, compete_on_cpu0, NULL));
}

/* After the child has ended, the parent and its new threads use the stacks again. */
FIXTURE_TEARDOWN(competitor)
{
	stop = true;
	pthread_join(self->thread, NULL);
	EXPECT_EQ(__rseq_size > 0, new_thread_has_stacks());
	EXPECT_EQ(__rseq_size > 0, (long)count_faults_of_bursts(NULL) < 50);
	/* A damaged stack would abort here. */
	malloc_trim(0);
}

TEST_F(competitor, vfork)
{
	EXPECT_EQ(0, run_vfork_child());
}

TEST_F(competitor, clone_that_suspends_the_parent)
{
	EXPECT_EQ(0, run_clone_child(CLONE_VFORK));
}

TEST_F(competitor, clone_beside_the_parent)
{
	EXPECT_EQ(0, run_clone_child(0));
}

TEST_F(competitor, posix_spawn)
{
	char *const argv[] = { "true", NULL };
	pid_t child;

	ASSERT_EQ(0, posix_spawnp(&child, argv[0], NULL, NULL, argv, environ));
	EXPECT_EQ(0, exit_status(child));
}

/* With a cached stack, pthread_create() allocates nothing before the thread starts. */
TEST(a_thread_that_is_created_just_after_vfork_has_the_stacks)
{
	EXPECT_EQ(__rseq_size > 0, new_thread_has_stacks());
	if (!vfork())
		_exit(0);
	wait(NULL);
	EXPECT_EQ(__rseq_size > 0, new_thread_has_stacks());
}

TEST_HARNESS_MAIN
