/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RALLOC_PROCESS_MEMORY_MARGIN_H
#define RALLOC_PROCESS_MEMORY_MARGIN_H

#include <linux/memcontrol.h>

/* In pages. A cgroup's limit is the least memory.max or memory.high of it and its ancestors. */
struct ralloc_memory_margin {
	unsigned long system;		/* that the machine can supply */
	unsigned long limit;		/* of the cgroup */
	unsigned long unused;		/* that the cgroup can take without reclaim */
	bool limited_by_high;		/* memory.high determines @unused */
};

struct ralloc_memory_margin ralloc_memory_margin_of_cgroup(struct mem_cgroup *memcg);
struct ralloc_memory_margin ralloc_memory_margin_get(struct mem_cgroup *memcg);
bool ralloc_memory_margin_reclaim(struct mem_cgroup *memcg, unsigned long npages);

#endif
