// SPDX-License-Identifier: GPL-2.0-only
/* Instructions per allocation and free, net of the loop. The guest's clock counts them. */
#include <linux/irq_work.h>
#include <linux/timekeeping.h>

#include "bench.h"

#define OPERATIONS	100000
#define LIVE_SET	100000

static __always_inline void bulk(struct load *load, unsigned int rounds, enum who who,
				 enum call call)
{
	while (rounds--) {
		if ((who == SLUB &&
		     !kmem_cache_alloc_bulk(load->slub, GFP_KERNEL, load->count, load->objs)) ||
		    (who == RALLOC &&
		     !ralloc_cache_alloc_bulk(load->ralloc, GFP_KERNEL, load->count, load->objs))) {
			load->failed = true;
			return;
		}
		barrier();
		if (who == SLUB)
			kmem_cache_free_bulk(load->slub, load->count, load->objs);
		if (who == RALLOC)
			ralloc_cache_free_bulk(load->ralloc, load->count, load->objs);
	}
}

struct interrupt {
	struct irq_work work;
	struct load *load;
	unsigned int rounds;
	workload_t workload;
};

static void handle(struct irq_work *work)
{
	struct interrupt *interrupt = container_of(work, struct interrupt, work);

	interrupt->workload(interrupt->load, interrupt->rounds);
}

DEFINE_WORKLOAD(atomic_burst, load_burst, CACHE_ATOMIC);

static __always_inline void in_interrupts(struct load *load, unsigned int rounds, enum who who,
					  enum call call)
{
	struct interrupt interrupt = { IRQ_WORK_INIT(handle), load, 0, atomic_burst[who] };

	for (; rounds; rounds -= interrupt.rounds) {
		interrupt.rounds = min(rounds, DIV_ROUND_UP(1000, load->count));
		irq_work_queue(&interrupt.work);
		irq_work_sync(&interrupt.work);
	}
}

DEFINE_WORKLOAD(cache_bulk, bulk, CACHE);
DEFINE_WORKLOAD(irq_burst, in_interrupts, CACHE_ATOMIC);
DEFINE_WORKLOAD(zeroed_burst, load_burst, CACHE_ZEROED);
DEFINE_WORKLOAD(constant_burst, load_burst, KMALLOC_64);
DEFINE_WORKLOAD(constant_zeroed_burst, load_burst, KZALLOC_64);

static u64 count_side(const struct plan *plan, struct load *load, enum who who, unsigned int rounds)
{
	u64 start, spent;

	if (plan->before)
		plan->before[who](load, 1);
	if (!load->failed)
		plan->timed[who](load, max(rounds / 4, 1U));
	if (load->failed)
		return 0;

	cond_resched();
	start = ktime_get_ns();
	plan->timed[who](load, rounds);
	spent = ktime_get_ns() - start;
	if (plan->after)
		plan->after[who](load, 1);
	return spent;
}

/* A failure is left in @out->private, and ends the benchmark. */
void count_instructions(struct seq_file *out, const struct plan *plan, struct shape shape)
{
	unsigned int rounds = DIV_ROUND_UP(plan->operations ?: OPERATIONS,
					   shape.count * DIV_ROUND_UP(shape.least, SZ_4K));
	char name[64];
	struct load load;
	u64 loop;

	if (out->private)
		return;
	format_workload_name(name, sizeof(name), plan, &shape);

	if (!load_init(&load, &shape)) {
		loop = count_side(plan, &load, NOBODY, rounds);
		for (enum who who = SLUB; who < SIDES; who++)
			bench_print(out, name, "instructions", who,
				    count_side(plan, &load, who, rounds) - loop, rounds * shape.count);
	}
	out->private = ERR_PTR(load_destroy(&load));
}

static void measure_size(struct seq_file *out, const struct plan *plan, unsigned int size,
			 unsigned int count)
{
	count_instructions(out, plan, (struct shape) { size, size, count });
}

static const struct plan cache_plan = { "cache", cache_burst };

static void bursts(struct seq_file *out, const unsigned int *counts)
{
	for (unsigned int size = 64; size <= 512; size *= 8) {
		for (const unsigned int *count = counts; *count; count++) {
			measure_size(out, &cache_plan, size, *count);
			if (*count > 1)
				count_instructions(out, &cache_plan,
						   (struct shape) { size, size, *count, true });
		}
	}
}

int brief_show(struct seq_file *out, void *unused)
{
	bursts(out, (const unsigned int[]) { 1, 100, 1000, 10000, 0 });
	return PTR_ERR(out->private);
}

static void kmalloc_workloads(struct seq_file *out)
{
	static const unsigned int sizes[] = { 8, 40, 200, 1000, 4096, 8192, 20000, SZ_64K };
	static const struct plan constant = { "kmalloc constant", constant_burst };
	static const struct plan variable = { "kmalloc", kmalloc_burst };

	measure_size(out, &constant, 64, 1);
	measure_size(out, &constant, 64, 1000);
	for (unsigned int i = 0; i < ARRAY_SIZE(sizes); i++) {
		measure_size(out, &variable, sizes[i], 1);
		measure_size(out, &variable, sizes[i], 1000);
	}
	for (unsigned int count = 100; count <= 100000; count *= 10)
		count_instructions(out, &variable, (struct shape) { 8, SZ_4K, count, true });
	count_instructions(out, &variable, (struct shape) { 8, SZ_64K, 1000, true });
}

int speed_show(struct seq_file *out, void *unused)
{
	static const struct plan replace = { "replace", cache_replace, cache_fill, cache_empty };
	static const struct plan replace_mixed = {
		"replace", kmalloc_replace, kmalloc_fill, kmalloc_empty
	};
	static const struct plan zeroed_constant = { "zeroed constant", constant_zeroed_burst };
	static const struct plan zeroed = { "zeroed", zeroed_burst };
	static const struct plan irq = { "interrupt", irq_burst };
	static const struct plan bulks = { "bulk", cache_bulk };

	bursts(out, (const unsigned int[]) { 1, 10, 100, 1000, 10000, 100000, 0 });
	count_instructions(out, &replace, (struct shape) { 64, 64, LIVE_SET, true });
	count_instructions(out, &replace, (struct shape) { 512, 512, LIVE_SET, true });
	count_instructions(out, &replace_mixed, (struct shape) { 8, SZ_4K, LIVE_SET, true });
	kmalloc_workloads(out);
	for (unsigned int count = 8; count <= 256; count *= 2)
		measure_size(out, &bulks, 256, count);
	measure_size(out, &irq, 256, 1);
	measure_size(out, &irq, 256, 100);
	measure_size(out, &zeroed_constant, 64, 100);
	for (unsigned int size = 64; size <= SZ_4K; size *= 8)
		measure_size(out, &zeroed, size, 100);
	return PTR_ERR(out->private);
}
