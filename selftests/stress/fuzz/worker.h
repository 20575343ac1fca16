/* SPDX-License-Identifier: MIT */
#ifndef SELFTESTS_FUZZ_WORKER_H
#define SELFTESTS_FUZZ_WORKER_H

#include <stdint.h>

#define STEPS		8192
#define THREADS		2
#define EDGES		(1 << 16)

/* Each step is the seed of one operation, which draws all its choices from that. */
struct program {
	uint32_t steps[THREADS][STEPS];
	unsigned int scribbles;		/* per millisecond */
};

/* In memory that workers share with the driver. */
struct tally {
	uint64_t operations;
	uint32_t edges;
	uint8_t seen[EDGES];
};

void worker_setup(struct tally *shared);
__attribute__((noreturn)) void worker_run(const struct program *program);

#endif
