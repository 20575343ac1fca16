// SPDX-License-Identifier: GPL-2.0-only
/*
 * Nanoseconds per allocation and free on the real processor, for User-Mode Linux.
 * They include the loop, and a write to each new object.
 */
#include <linux/timekeeping.h>

#include "bench.h"

#define OPERATIONS	250000
#define TRIALS		15
#define BATCH		256

/* Free a batch of objects in the load's order, and only then allocate their replacements. */
static __always_inline void replace_batches(struct load *shared, unsigned int rounds, enum who who,
					    enum call call)
{
	while (rounds--) {
		struct load load = *shared;

		for (unsigned int left = load.count / BATCH; left; left--) {
			for (unsigned int i = 0; i < BATCH; i++)
				load_free(&load, who, call, load.objs[load.order[i]]);
			for (unsigned int i = 0; i < BATCH; i++) {
				void *obj = load_alloc(&load, who, call, i);

				if (unlikely(!obj)) {
					shared->failed = true;
					return;
				}
				load_write(obj, call);
				load.objs[load.order[i]] = obj;
			}
			load.order += BATCH;
			load.sizes += BATCH;
		}
	}
}

/* Free each object before the next allocation. */
static __always_inline void alloc_and_free(struct load *shared, unsigned int rounds, enum who who,
					   enum call call)
{
	const struct load load = *shared;

	while (rounds--) {
		void *obj = load_alloc(&load, who, call, 0);

		if (unlikely(!obj)) {
			shared->failed = true;
			return;
		}
		load_write(obj, call);
		load_free(&load, who, call, obj);
	}
}

DEFINE_WORKLOAD(cache_pairs, alloc_and_free, CACHE | WRITTEN);
DEFINE_WORKLOAD(kmalloc_pairs, alloc_and_free, KMALLOC | WRITTEN);
DEFINE_WORKLOAD(kmalloc_bursts, load_burst, KMALLOC | WRITTEN);
DEFINE_WORKLOAD(kzalloc_bursts, load_burst, KZALLOC_64 | WRITTEN);
DEFINE_WORKLOAD(cache_replacements, load_replace, CACHE | WRITTEN);
DEFINE_WORKLOAD(kmalloc_replacements, load_replace, KMALLOC | WRITTEN);
DEFINE_WORKLOAD(cache_batches, replace_batches, CACHE | WRITTEN);
DEFINE_WORKLOAD(kmalloc_batches, replace_batches, KMALLOC | WRITTEN);

/* Replacing in order is a FIFO queue. The large live sets have 128 MiB or more. */
static const struct {
	struct plan plan;
	struct shape shape;
} workloads[] = {
	{ { "pair", cache_pairs }, { 64, 64, 1 } },
	{ { "kmalloc pair", kmalloc_pairs }, { 200, 200, 1 } },
	{ { "burst", cache_burst_written }, { 64, 64, 128 } },
	{ { "burst", cache_burst_written }, { 256, 256, 2048, true } },
	{ { "burst", cache_burst_written }, { 256, 256, 32768 } },
	{ { "burst", cache_burst_written }, { 256, 256, 32768, true } },
	{ { "burst", kmalloc_bursts }, { 8, SZ_4K, 1000, true } },
	{ { "kzalloc burst", kzalloc_bursts }, { 64, 64, 128 } },
	{ { "FIFO", cache_replacements, cache_fill, cache_empty }, { 128, 128, 1024 } },
	{ { "FIFO", cache_replacements, cache_fill, cache_empty }, { 256, 256, SZ_512K } },
	{ { "replace", cache_replacements, cache_fill, cache_empty }, { 256, 256, SZ_512K, true } },
	{ { "replace", kmalloc_replacements, kmalloc_fill, kmalloc_empty },
	  { 8, SZ_4K, SZ_256K, true } },
	{ { "late frees", cache_batches, cache_fill, cache_empty }, { 256, 256, SZ_512K, true } },
	{ { "late frees", kmalloc_batches, kmalloc_fill, kmalloc_empty },
	  { 8, SZ_4K, SZ_256K, true } },
};

/* Otherwise each trial would replace an object by one of the same size. */
static void rotate_sizes(struct load *load)
{
	u32 first = load->sizes[0];

	memmove(load->sizes, load->sizes + 1, (load->count - 1) * sizeof(first));
	load->sizes[load->count - 1] = first;
}

static u64 time_trial(const struct plan *plan, struct load *load, enum who who, unsigned int rounds)
{
	u64 start;

	rotate_sizes(load);
	cond_resched();
	start = ktime_get_ns();
	plan->timed[who](load, rounds);
	return ktime_get_ns() - start;
}

/* Each side has its own load, so that their trials can alternate. The best trial counts. */
static int time_workload(struct seq_file *out, const struct plan *plan, const struct shape *shape)
{
	unsigned int rounds = DIV_ROUND_UP(OPERATIONS, shape->count);
	u64 best[SIDES] = { U64_MAX, U64_MAX, U64_MAX };
	struct load loads[SIDES];
	char name[64];
	int error = 0;

	for (enum who who = SLUB; who < SIDES; who++)
		if (!load_init(&loads[who], shape) && plan->before)
			plan->before[who](&loads[who], 1);
	for (unsigned int trial = 0; trial < TRIALS; trial++)
		for (enum who who = SLUB; who < SIDES && !loads[who].failed; who++)
			best[who] = min(best[who], time_trial(plan, &loads[who], who, rounds));

	format_workload_name(name, sizeof(name), plan, shape);
	for (enum who who = SLUB; who < SIDES; who++) {
		bench_print(out, name, "native_ns", who, best[who], rounds * shape->count);
		if (plan->after)
			plan->after[who](&loads[who], 1);
		error = load_destroy(&loads[who]) ?: error;
	}
	return error;
}

int native_show(struct seq_file *out, void *unused)
{
	int error = 0;

	for (unsigned int i = 0; !error && i < ARRAY_SIZE(workloads); i++)
		error = time_workload(out, &workloads[i].plan, &workloads[i].shape);
	return error;
}
