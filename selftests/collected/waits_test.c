// SPDX-License-Identifier: MIT
/* Threads that wait, for a flip or for memory, while they are signalled, stopped or frozen. */
#include <pthread.h>
#include <setjmp.h>
#include <sys/stat.h>
#include <sys/time.h>

#include "fixture.h"
#include "support/processes.h"
#include "support/system.h"

#define TIMEOUT_MS	600
#define THREAD_COUNT	6
#define FREEZER		"/sys/fs/cgroup/gc-freezer/"

static volatile sig_atomic_t signal_count;
static sigjmp_buf jump_buffer;

static void count_signal(int)
{
	signal_count++;
}

static void jump_from_handler(int)
{
	siglongjmp(jump_buffer, 1);
}

/* Without SA_RESTART. */
static void start_timer(void (*handler)(int), long period_us)
{
	struct timeval period = { .tv_usec = period_us };

	MUST(!sigaction(SIGALRM, &(struct sigaction) { .sa_handler = handler }, NULL));
	MUST(!setitimer(ITIMER_REAL, &(struct itimerval) { period, period }, NULL));
}

TEST(signals_are_handled_and_do_not_extend_the_timeout)
{
	OPEN(.timeout_ms = TIMEOUT_MS);
	uint64_t start = now_ns();

	/* A second handle that never polls blocks every flip. */
	ASSERT_NE(NULL, ralloc_gc_attach(heap));
	start_timer(count_signal, 10000);
	EXPECT_FAILS(ETIMEDOUT, ralloc_gc_collect(me));
	EXPECT_GE(now_ns() - start, TIMEOUT_MS * 1000000ULL);
	EXPECT_GE(signal_count, 5);
}

TEST(handler_may_leave_a_wait_with_longjmp)
{
	OPEN(.limit = 4 * MiB);
	struct node **ring = ralloc_gc_root(me, ring_make(me, 100));
	struct ralloc_gc_thread *blocker = ralloc_gc_attach(heap);

	if (!sigsetjmp(jump_buffer, 1)) {
		start_timer(jump_from_handler, 100000);
		make_garbage(me, 8 * MiB);
	}
	start_timer(SIG_IGN, 0);
	ralloc_gc_detach(blocker);
	EXPECT_EQ(0, stats_of(heap).flips);
	EXPECT_TRUE(make_garbage(me, 8 * MiB));
	EXPECT_TRUE(ring_valid(*ring, 100));
}

/* Returns a child that is waiting for a flip, which the caller blocks. */
static pid_t start_waiter(struct ralloc_gc_heap *heap, struct ralloc_gc_thread *me)
{
	pid_t pid;

	SPAWN(pid) {
		me = ralloc_gc_attach(heap);
		MUST(me && !ralloc_gc_collect(me));
	}
	while (!__atomic_load_n(&((struct ralloc_gc_mutator *)me)->stop, __ATOMIC_RELAXED))
		usleep(1000);
	return pid;
}

TEST(time_spent_stopped_does_not_count)
{
	OPEN(.timeout_ms = TIMEOUT_MS);
	pid_t pid = start_waiter(heap, me);

	ASSERT_TRUE(!kill(pid, SIGSTOP) && await_stop(pid));
	usleep(TIMEOUT_MS * 1200);
	ASSERT_EQ(0, kill(pid, SIGCONT));
	usleep(20000);
	ASSERT_EQ(0, ralloc_gc_leave(me));
	EXPECT_EQ(0, exit_status(pid));
}

TEST(time_spent_frozen_does_not_count)
{
	OPEN(.timeout_ms = TIMEOUT_MS);
	char pid_text[16];
	pid_t pid;

	ASSERT_EQ(0, mkdir(FREEZER, 0755));
	pid = start_waiter(heap, me);
	sprintf(pid_text, "%d", pid);
	ASSERT_EQ(0, write_text(FREEZER "cgroup.procs", pid_text));
	ASSERT_EQ(0, write_text(FREEZER "cgroup.freeze", "1"));
	usleep(TIMEOUT_MS * 1200);
	EXPECT_EQ(1, read_number(FREEZER "cgroup.events", "frozen "));
	ASSERT_EQ(0, write_text(FREEZER "cgroup.freeze", "0"));
	usleep(20000);
	ASSERT_EQ(0, ralloc_gc_leave(me));
	EXPECT_EQ(0, exit_status(pid));
	EXPECT_EQ(0, rmdir(FREEZER));
}

struct churner {
	pthread_t thread;
	struct ralloc_gc_heap *heap;
	size_t size;
	long failure_count;
};

static bool is_finished;

static void *allocate_garbage(void *data)
{
	struct churner *churner = data;
	struct ralloc_gc_thread *me = ralloc_gc_attach(churner->heap);

	MUST(me);
	while (!__atomic_load_n(&is_finished, __ATOMIC_RELAXED))
		churner->failure_count += !ralloc_gc_alloc(me, 0, 0, churner->size);
	return NULL;
}

/* Allocate @size bytes beside threads that allocate 1000 and @other_size. Nothing is live. */
static long count_failures(struct ralloc_gc_heap *heap, struct ralloc_gc_thread *me, size_t size,
			   size_t other_size)
{
	struct churner churners[THREAD_COUNT];
	long failure_count = 0;

	for (int i = 0; i < THREAD_COUNT; i++) {
		churners[i] = (struct churner) { .heap = heap, .size = i % 2 ? other_size : 1000 };
		MUST(!pthread_create(&churners[i].thread, NULL, allocate_garbage, &churners[i]));
	}
	start_timer(count_signal, 5000);
	for (int i = 0; i < 20 || stats_of(heap).flips < 60; i++)
		failure_count += !ralloc_gc_alloc(me, 0, 0, size);
	__atomic_store_n(&is_finished, true, __ATOMIC_RELAXED);
	MUST(!ralloc_gc_leave(me));
	for (int i = 0; i < THREAD_COUNT; i++) {
		MUST(!pthread_join(churners[i].thread, NULL));
		failure_count += churners[i].failure_count;
	}
	return failure_count;
}

TEST(garbage_of_other_threads_causes_no_enomem)
{
	OPEN(.limit = 4 * MiB, .floor = 4 * MiB);

	EXPECT_EQ(0, count_failures(heap, me, 3 * MiB, MiB));
}

TEST(garbage_in_a_full_cgroup_causes_no_enomem)
{
	ASSERT_EQ(0, cgroup_enter("gc-churn", 8 * MiB));
	OPEN(.limit = 64 * MiB, .floor = 64 * MiB);

	ASSERT_EQ(0, cgroup_enter("gc-free", 0));
	EXPECT_EQ(0, count_failures(heap, me, 3 * MiB, MiB));
}

TEST_HARNESS_MAIN
