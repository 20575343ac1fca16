/* SPDX-License-Identifier: MIT */
/* Each works until it is killed, counts its rounds, and aborts on a wrong result. */
#ifndef SELFTESTS_SOAK_WORKERS_H
#define SELFTESTS_SOAK_WORKERS_H

#include <ralloc.h>
#include <ralloc_gc.h>

#define SLOTS		64
#define SERVICE_NAME	"soak-service"	/* of a cgroup, and of a persistent heap */

struct site {
	struct ralloc_heap *shared;
	struct ralloc_slot *slots;
	struct ralloc_gc_heap *collected;
};

void work_shared(const struct site *site, uint64_t seed, uint64_t *rounds);
void work_private(const struct site *site, uint64_t seed, uint64_t *rounds);
void work_collected(const struct site *site, uint64_t seed, uint64_t *rounds);
void work_realtime(const struct site *site, uint64_t seed, uint64_t *rounds);
void work_service(const struct site *site, uint64_t seed, uint64_t *rounds);

#endif
