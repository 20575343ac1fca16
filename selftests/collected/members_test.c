// SPDX-License-Identifier: MIT
/* Several threads and processes on one heap, some of which stop or die. */
#include <pthread.h>
#include <sys/mman.h>

#include "fixture.h"
#include "model.h"

struct worker {
	pthread_t thread;
	struct model *model;
	struct ralloc_gc_heap *heap;
	uint64_t seed;
	int steps;
};

static void *work(void *data)
{
	struct worker *worker = data;

	return model_mutate(worker->model, worker->heap, worker->seed, worker->steps) ? NULL : data;
}

static int run_threads(struct worker first, int count)
{
	struct worker workers[count];
	int failed = 0;

	for (int i = 0; i < count; i++) {
		workers[i] = first;
		workers[i].seed += i;
		if (pthread_create(&workers[i].thread, NULL, work, &workers[i]))
			return count;
	}
	for (int i = 0; i < count; i++) {
		void *result;

		failed += pthread_join(workers[i].thread, &result) || result;
	}
	return failed;
}

/* As a process that was handed the descriptor would. */
static struct ralloc_gc_heap *rejoin(struct ralloc_gc_heap *heap, unsigned int flags)
{
	int fd = dup(ralloc_gc_fd(heap));

	ralloc_gc_close(heap);
	return ralloc_gc_join(fd, flags);
}

static void mutate(struct __test_metadata *_metadata, int processes, int threads, int steps,
		   unsigned int flags)
{
	OPEN(.limit = 8 * MiB, .floor = 1 * MiB, .growth = 120, .flags = flags);
	struct worker first = { .model = model_create(me), .heap = heap, .steps = steps };
	pid_t pids[processes];

	ASSERT_NE(NULL, first.model);
	ASSERT_EQ(0, ralloc_gc_leave(me));
	for (int i = 0; i < processes; i++, first.seed += threads) {
		pids[i] = fork();
		if (!pids[i] && i % 2)
			first.heap = rejoin(heap, flags & RALLOC_GC_BACKGROUND);
		if (!pids[i])
			_exit(run_threads(first, threads));
	}
	for (int i = 0; i < processes; i++)
		EXPECT_EQ(0, exit_status(pids[i]));

	ASSERT_EQ(0, ralloc_gc_enter(me));
	EXPECT_TRUE(model_matches(first.model, me));
	EXPECT_TRUE(newest_heap_valid());
	EXPECT_GE(stats_of(heap).flips, 20);
	EXPECT_EQ(flags & RALLOC_GC_BACKGROUND ? 2 : 1, stats_of(heap).threads);
	ASSERT_EQ(0, ralloc_gc_set_root(me, "graph", NULL, 0));
	ASSERT_EQ(0, ralloc_gc_collect(me));
	EXPECT_EQ(0, stats_of(heap).used);
}

TEST(graph_of_one_thread)
{
	mutate(_metadata, 1, 1, 6000, 0);
}

TEST(graph_of_threads)
{
	mutate(_metadata, 1, 4, 1500, 0);
}

TEST(graph_of_processes)
{
	mutate(_metadata, 3, 2, 1000, RALLOC_GC_BACKGROUND);
}

TEST(graph_under_stress)
{
	mutate(_metadata, 2, 2, 25, RALLOC_GC_STRESS);
}

/* Leave so much garbage that no phase is over in one step. */
static void grow_and_drop(struct ralloc_gc_thread *me)
{
	RALLOC_GC_SCOPE(me);
	char **large = ralloc_gc_root(me, (char *)ralloc_gc_alloc(me, 0, 0, 20 * MiB));

	for (int i = 0; i < 3000; i++)
		ralloc_gc_root(me, ralloc_gc_alloc(me, 0, 0, 2000));
	for (int i = 0; i < 200; i++)
		ralloc_gc_root(me, ralloc_gc_alloc_pinned(me, 0, 1));
	while (ralloc_gc_step(me) > 0)
		;
	for (size_t i = 0; i < 20 * MiB; i += MiB)
		(*large)[i] = 1;
}

/* Holds a ring and weak references, takes a cycle to @phase, and stops inside the heap. */
static int stop_in_phase(struct ralloc_gc_heap *heap, enum ralloc_gc_phase phase)
{
	struct ralloc_gc_thread *me = ralloc_gc_attach(heap);
	struct node **ring = ralloc_gc_root(me, ring_make(me, 10000));

	for (int i = 0; i < 5000; i++)
		ralloc_gc_root(me, ralloc_gc_weak(me, 0, *ring));
	grow_and_drop(me);

	if (phase != RALLOC_GC_IDLE)
		ralloc_gc_start(me);
	while (stats_of(heap).phase != phase && ralloc_gc_step(me) > 0)
		;
	raise(SIGSTOP);
	return !ring_valid(*ring, 10000);
}

static void interrupt(struct __test_metadata *_metadata, enum ralloc_gc_phase phase, int signal)
{
	OPEN(.limit = 48 * MiB, .floor = 1 * MiB, .timeout_ms = 100);
	struct node **ring = ralloc_gc_root(me, ring_make(me, 1000));
	pid_t pid;

	ASSERT_EQ(0, ralloc_gc_leave(me));
	pid = fork();
	if (!pid)
		_exit(stop_in_phase(heap, phase));
	ASSERT_EQ(pid, waitpid(pid, NULL, WUNTRACED));
	EXPECT_EQ(phase, stats_of(heap).phase);
	EXPECT_TRUE(newest_heap_valid());

	/* Others go on, and finish the cycle. Only the next flip has to wait. */
	EXPECT_EQ(0, ralloc_gc_enter(me));
	if (signal == SIGCONT) {
		EXPECT_TRUE(ring_valid(*ring, 1000));
		EXPECT_FAILS(ETIMEDOUT, !make_garbage(me, 48 * MiB));
	}
	kill(pid, signal);
	EXPECT_EQ(signal == SIGCONT ? 0 : 128 + SIGKILL, exit_status(pid));

	ASSERT_EQ(0, ralloc_gc_collect(me));
	EXPECT_TRUE(ring_valid(*ring, 1000));
	EXPECT_EQ(1000 * 24, stats_of(heap).live);
	EXPECT_EQ(1, stats_of(heap).threads);
}

FIXTURE(member) {};

FIXTURE_VARIANT(member) {
	enum ralloc_gc_phase phase;
};

FIXTURE_VARIANT_ADD(member, idle) { RALLOC_GC_IDLE };
FIXTURE_VARIANT_ADD(member, scan) { RALLOC_GC_SCAN };
FIXTURE_VARIANT_ADD(member, weak) { RALLOC_GC_WEAK };
FIXTURE_VARIANT_ADD(member, unmap) { RALLOC_GC_UNMAP };
FIXTURE_VARIANT_ADD(member, sweep) { RALLOC_GC_SWEEP };
FIXTURE_VARIANT_ADD(member, trim) { RALLOC_GC_TRIM };

FIXTURE_SETUP(member)
{
}

FIXTURE_TEARDOWN(member)
{
}

TEST_F(member, killed)
{
	interrupt(_metadata, variant->phase, SIGKILL);
}

TEST_F(member, stopped)
{
	interrupt(_metadata, variant->phase, SIGCONT);
}

static int churn(struct ralloc_gc_heap *heap)
{
	struct ralloc_gc_thread *me = ralloc_gc_attach(heap);

	while (me && ring_valid(ralloc_gc_get_root(me, "ring"), 3000) &&
	       ring_valid(ring_make(me, 3000), 3000) && ralloc_gc_alloc(me, 0, 0, 100 * KiB))
		;
	return 1;
}

static bool dies_when_killed(pid_t pid)
{
	return !kill(pid, SIGKILL) && exit_status(pid) == 128 + SIGKILL;
}

/* These deaths come in traps, flips, waits and allocations too. */
TEST(members_killed_at_random)
{
	OPEN(.limit = 4 * MiB, .floor = 1 * MiB);
	uint64_t random = 1;
	pid_t pids[3] = { 0 };

	ASSERT_EQ(0, ralloc_gc_set_root(me, "ring", ring_make(me, 3000), 0));
	ASSERT_EQ(0, ralloc_gc_leave(me));
	for (int i = 0; i < 30 || stats_of(heap).flips < 10; i++) {
		pid_t *pid = &pids[i % 3];

		usleep(random_below(&random, 20000));
		ASSERT_TRUE(!*pid || dies_when_killed(*pid));
		*pid = fork();
		ASSERT_LE(0, *pid);
		if (!*pid)
			_exit(churn(heap));
	}
	for (int i = 0; i < 3; i++)
		ASSERT_TRUE(dies_when_killed(pids[i]));

	ASSERT_EQ(0, ralloc_gc_enter(me));
	ASSERT_EQ(0, ralloc_gc_collect(me));
	EXPECT_TRUE(ring_valid(ralloc_gc_get_root(me, "ring"), 3000));
	EXPECT_EQ(3000 * 24, stats_of(heap).used);
}

static int poll_until_moved(struct ralloc_gc_heap *heap, int ready)
{
	struct ralloc_gc_thread *me = ralloc_gc_attach(heap);
	struct node **ring = ralloc_gc_root(me, ring_make(me, 10)), *before = *ring;

	if (write(ready, "", 1) != 1)
		return 1;
	while (*ring == before && !ralloc_gc_poll(me))
		;
	return !ring_valid(*ring, 10);
}

TEST(polling_lets_a_flip_through)
{
	OPEN();
	int fds[2];
	char byte;
	pid_t pid;

	ASSERT_EQ(0, pipe(fds));
	pid = fork();
	if (!pid)
		_exit(poll_until_moved(heap, fds[1]));
	ASSERT_EQ(1, read(fds[0], &byte, 1));
	EXPECT_EQ(0, ralloc_gc_start(me));
	EXPECT_EQ(0, exit_status(pid));
}

TEST_HARNESS_MAIN
