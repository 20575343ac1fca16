/* SPDX-License-Identifier: MIT */
/* Killing members at random. RALLOC_KILLS and RALLOC_SEED in the environment are the parameters. */
#ifndef SELFTESTS_SHARED_STORM_H
#define SELFTESTS_SHARED_STORM_H

#include <stdatomic.h>

#include "common.h"

#define MEMBER_COUNT	16

/* Never returns. @index is below MEMBER_COUNT, and @generation counts all workers from 1. */
typedef void worker_fn(int index, uint64_t generation, uint64_t seed);

static inline unsigned long get_env_number(const char *name, unsigned long default_value)
{
	return getenv(name) ? strtoul(getenv(name), NULL, 10) : default_value;
}

static inline void reap_workers(int options)
{
	int status;

	while (waitpid(-1, &status, options) > 0)
		MUST(status == SIGKILL);
}

/* Keep replacing workers, which count their steps in *@operation_count, and then kill them all. */
static inline void kill_at_random(struct ralloc_heap *heap, worker_fn *run_worker,
				  const atomic_ulong *operation_count)
{
	uint64_t kill_count = get_env_number("RALLOC_KILLS", 300);
	uint64_t seed = get_env_number("RALLOC_SEED", 1);
	pid_t pids[MEMBER_COUNT];

	MUST(!sched_setscheduler(0, SCHED_FIFO | SCHED_RESET_ON_FORK,
				 &(struct sched_param) { .sched_priority = 1 }));
	for (uint64_t spawn_count = 0; spawn_count < MEMBER_COUNT + kill_count; spawn_count++) {
		int i = spawn_count < MEMBER_COUNT ? spawn_count : random_below(&seed, MEMBER_COUNT);
		uint64_t target_count = *operation_count + random_below(&seed, 300);

		if (spawn_count >= MEMBER_COUNT)
			kill(pids[i], SIGKILL);
		SPAWN(pids[i])
			run_worker(i, spawn_count + 1, seed);
		MUST(pids[i] > 0);
		/* The survivors must make progress. */
		for (uint64_t start = now_ns(); *operation_count < target_count; usleep(500))
			MUST((now_ns() - start) / 1000000000 < 60);
		reap_workers(WNOHANG);
		if (spawn_count % 128 == 127)
			MUST(!ralloc_check(heap));
		if (spawn_count % 10000 == 9999)
			fprintf(stderr, "# %llu spawned, %llu KiB held\n",
				(unsigned long long)spawn_count + 1,
				(unsigned long long)(stats_of(heap).held / KiB));
	}
	for (int i = 0; i < MEMBER_COUNT; i++)
		kill(pids[i], SIGKILL);
	reap_workers(0);
	fprintf(stderr, "# %llu kills in %lu operations\n", (unsigned long long)kill_count,
		*operation_count);
}

#endif
