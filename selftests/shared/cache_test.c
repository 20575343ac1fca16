// SPDX-License-Identifier: MIT
/* The per-CPU caches, under preemption, migration, signals and the GC. */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/rseq.h>
#include <sys/time.h>

#include "fixture.h"
#include "support/system.h"

#define THREADS	6
#define HELD	200

static struct ralloc_heap *heap;
static atomic_bool stop;
static atomic_long faults, rounds;

/* An object that is handed out twice soon has the wrong stamp. */
static void churn(uint64_t *seed, unsigned int count)
{
	uint64_t *held[HELD], stamp = *seed;

	for (unsigned int i = 0; i < count; i++) {
		held[i] = ralloc_alloc(heap, 16 << random_below(seed, 2));
		*held[i] = stamp + i;
	}
	for (unsigned int i = 0; i < count; i++)
		if (*held[i] != stamp + i || ralloc_free(heap, held[i]))
			faults++;
	rounds++;
}

static void interrupt(int signal)
{
	uint64_t seed = (uintptr_t)&signal;

	churn(&seed, 3);
}

static void *worker(void *number)
{
	uint64_t seed = (uintptr_t)number;

	while (!stop)
		churn(&seed, 1 + random_below(&seed, HELD));
	return NULL;
}

TEST_F(heap, threads_are_preempted_and_migrated_while_the_gc_drains_them)
{
	long cpus = sysconf(_SC_NPROCESSORS_ONLN);
	uint64_t end = now_ns() + 1500000000, seed = 3;
	pthread_t threads[THREADS];

	heap = self->heap;
	signal(SIGUSR1, interrupt);
	for (uintptr_t i = 0; i < THREADS; i++)
		ASSERT_EQ(0, pthread_create(&threads[i], NULL, worker, (void *)i));

	for (int drains = 0; drains < 20 || now_ns() < end; drains++) {
		pthread_t thread = threads[random_below(&seed, THREADS)];
		cpu_set_t set;

		CPU_ZERO(&set);
		CPU_SET(random_below(&seed, cpus), &set);
		ASSERT_EQ(0, pthread_setaffinity_np(thread, sizeof(set), &set));
		pthread_kill(thread, SIGUSR1);
		ASSERT_EQ(0, ralloc_trim(heap));
	}
	stop = true;
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);

	EXPECT_EQ(0, faults);
	EXPECT_GT(rounds, 0);
	ASSERT_EQ(0, ralloc_trim(heap));
	EXPECT_EQ(0U, stats_of(heap).held);
}

/* With no descriptor, any ioctl fails. So this passes only on the rseq path. */
TEST(a_warm_cache_needs_no_system_call)
{
	bool rseq_expected = !getenv("GLIBC_TUNABLES") && sizeof(long) == 8;
	int fd = dup(0), served = 0;

	close(fd);
	heap = ralloc_open(NULL, 0, NULL);
	ASSERT_EQ(0, pin_to_cpu(0));
	ASSERT_EQ(0, ralloc_free(heap, ralloc_alloc(heap, 64)));
	ASSERT_EQ(0, close(fd));
	for (int i = 0; i < 1000; i++) {
		void *object = ralloc_alloc(heap, 64);

		served += object && !ralloc_free(heap, object);
	}
	EXPECT_EQ(rseq_expected ? 1000 : 0, served);
}

/* One of the CPUs goes offline with objects in its caches. */
TEST_F(heap, memory_goes_back_while_the_program_sleeps)
{
	static const char online[] = "/sys/devices/system/cpu/cpu1/online";
	uint64_t seed = 4;

	heap = self->heap;
	for (int cpu = 0; cpu < 2; cpu++) {
		ASSERT_EQ(0, pin_to_cpu(cpu));
		for (int i = 0; i < 5; i++)
			churn(&seed, HELD);
	}
	ASSERT_EQ(0, ralloc_free(heap, ralloc_alloc(heap, 8 * MiB)));
	EXPECT_GT(stats_of(heap).cached, 0U);
	ASSERT_EQ(0, pin_to_cpu(0));
	ASSERT_EQ(0, write_text(online, "0"));

	for (int i = 0; i < 250 && stats_of(heap).held; i++)
		usleep(100000);
	EXPECT_EQ(0, write_text(online, "1"));
	EXPECT_EQ(0U, stats_of(heap).held);
	EXPECT_GE(stats_of(heap).released, 8 * MiB);
}

TEST_HARNESS_MAIN
