// SPDX-License-Identifier: GPL-2.0-only
/*
 * Bytes held, by the kernel's count of slab pages. That has ralloc's pages too,
 * and the metadata and per-CPU arrays of both sides.
 */
#include <linux/delay.h>
#include <linux/moduleparam.h>
#include <linux/vmstat.h>

#include "bench.h"
#include "kernel/kernel_heap.h"

static long slab_bytes(void)
{
	return (global_node_page_state_pages(NR_SLAB_UNRECLAIMABLE_B) +
		global_node_page_state_pages(NR_SLAB_RECLAIMABLE_B)) << PAGE_SHIFT;
}

static void print_row(struct seq_file *out, const char *name, const char *state,
		      const long *bytes, long limit)
{
	char workload[64];

	snprintf(workload, sizeof(workload), "%s %s", state, name);
	bench_print(out, workload, "bytes", RALLOC, max(bytes[RALLOC], 0L), 1);
	bench_print(out, workload, "bytes", SLUB, max(bytes[SLUB], 0L), 1);
	seq_printf(out, "%s\tbytes\tlimit\t%ld\n", workload, limit);
}

static int measure(struct seq_file *out, const char *name, struct shape shape)
{
	long live[SIDES], churned[SIDES], left[SIDES];
	long budget = num_online_cpus() * (long)RALLOC_KERNEL_BUDGET;
	bool mixed = shape.least < shape.most;
	struct load load;

	load_init(&load, &shape);
	for (enum who who = SLUB; who < SIDES && !load.failed; who++) {
		long before = slab_bytes();

		(mixed ? kmalloc_fill : cache_fill)[who](&load, 1);
		live[who] = slab_bytes() - before;
		if (!load.failed)
			(mixed ? kmalloc_replace : cache_replace)[who](&load, 1);
		churned[who] = slab_bytes() - before;
		(mixed ? kmalloc_empty : cache_empty)[who](&load, 1);
		ssleep(15);
		left[who] = slab_bytes() - before;
	}
	if (!load.failed) {
		print_row(out, name, "live", live, live[SLUB] + budget);
		print_row(out, name, "replaced", churned, churned[SLUB] + budget);
		print_row(out, name, "freed", left, churned[RALLOC] / 100);
	}
	return load_destroy(&load);
}

/* One per boot: kmalloc() would otherwise reuse, uncounted, what it kept from the last. */
static unsigned int largest = SZ_4K;
module_param(largest, uint, 0);
MODULE_PARM_DESC(largest, "The power of two, from 16 to 64K, at which mixed sizes end");

int mixed_show(struct seq_file *out, void *unused)
{
	struct shape shape = { 8, largest, largest < SZ_4K ? 200000 : 100000, true };
	char name[32];

	if (!is_power_of_2(largest) || largest < 16 || largest > SZ_64K)
		return -EINVAL;
	if (largest > SZ_4K)
		shape.count = 20000;
	snprintf(name, sizeof(name), "mixed 8-%u x%u", largest, shape.count);
	return measure(out, name, shape);
}

int memory_show(struct seq_file *out, void *unused)
{
	return measure(out, "cache 64 x500000", (struct shape) { 64, 64, 500000, true }) ?:
	       measure(out, "cache 704 x100000", (struct shape) { 704, 704, 100000, true }) ?:
	       measure(out, "cache 4096 x20000", (struct shape) { SZ_4K, SZ_4K, 20000, true });
}
