/* SPDX-License-Identifier: MIT */
/* Small things that tests and benchmarks all need. Header-only. */
#ifndef SELFTESTS_BASICS_H
#define SELFTESTS_BASICS_H

#include <sched.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/wait.h>
#include <time.h>

#define KiB	((size_t)1 << 10)
#define MiB	((size_t)1 << 20)
#define GiB	((size_t)1 << 30)

/* For the kselftest harness. */
#define EXPECT_ERROR(error, failed) do {	\
	EXPECT_TRUE(failed);			\
	EXPECT_EQ(error, errno);		\
} while (0)

/* Under "run --count" these are instructions. */
static inline uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

/* A seeded generator that needs no memory but *@state, and takes any seed. */
static inline uint32_t random_below(uint64_t *state, uint32_t bound)
{
	*state = *state * 6364136223846793005ULL + 1442695040888963407ULL;
	return (*state >> 32) * bound >> 32;
}

/* From 1 to 2^@bits, with every power of two as likely as any other. */
static inline size_t random_size(uint64_t *state, unsigned int bits)
{
	uint32_t low = 1U << random_below(state, bits);

	return low + random_below(state, low + 1);
}

static inline void shuffle(uint32_t *order, uint32_t count, uint64_t *state)
{
	for (uint32_t i = 0; i < count; i++) {
		uint32_t j = random_below(state, i + 1);

		order[i] = order[j];
		order[j] = i;
	}
}

static inline bool all_bytes(const void *memory, int value, size_t size)
{
	for (size_t i = 0; i < size; i++)
		if (((const unsigned char *)memory)[i] != (unsigned char)value)
			return false;
	return true;
}

static inline int pin_to_cpu(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	return sched_setaffinity(0, sizeof(set), &set);
}

/* Wait for @pid, and give its exit status, or 128 plus the signal that ended it. */
static inline int exit_status(pid_t pid)
{
	int status;

	if (waitpid(pid, &status, 0) != pid)
		return -1;
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

/* One line of a benchmark's output. */
static inline void report(const char *workload, const char *metric, const char *who, double value)
{
	printf("%s\t%s\t%s\t%.*f\n", workload, metric, who, value < 1000 ? 1 : 0, value);
	fflush(stdout);
}

#endif
