// SPDX-License-Identifier: GPL-2.0-only
/* Workloads for several CPUs. */
#include <linux/completion.h>
#include <linux/kthread.h>
#include <linux/timekeeping.h>

#include "bench.h"

#define OPERATIONS	400000
#define TRIALS		7
/* Objects pass between CPUs in a ring of this many parcels. */
#define PARCELS		8
#define PARCEL		256

struct race {
	enum who who;
	const workload_t *workload;
	unsigned int rounds;
	unsigned int nr_runners;
	bool used;		/* the producer writes to each object, and the consumer reads it */
	atomic_t ready;
	struct load ring;
	unsigned int filled ____cacheline_aligned;	/* parcels, ever */
	unsigned int emptied ____cacheline_aligned;
};

struct runner {
	struct race *race;
	struct load own;	/* to be destroyed */
	struct load load;	/* the same, with the caches that all share */
	void (*run)(struct runner *runner);
	u64 start, end;
	struct completion done;
};

static void run_alone(struct runner *runner)
{
	runner->race->workload[runner->race->who](&runner->load, runner->race->rounds);
}

static struct load *parcel(struct runner *runner, unsigned int index)
{
	runner->load.objs = runner->race->ring.objs + index % PARCELS * PARCEL;
	return &runner->load;
}

static void produce(struct runner *runner)
{
	struct race *race = runner->race;

	for (unsigned int i = 0; i < race->rounds; i++) {
		/* Pairs with the release in consume(). */
		smp_cond_load_acquire(&race->emptied, i - VAL < PARCELS);
		cache_fill[race->who](parcel(runner, i), 1);
		if (runner->load.failed)
			race->ring.failed = true;
		for (unsigned int k = 0; race->used && !runner->load.failed && k < PARCEL; k++)
			*(long *)runner->load.objs[k] = k;
		/* Publishes the parcel. */
		smp_store_release(&race->filled, i + 1);
	}
}

static void consume(struct runner *runner)
{
	struct race *race = runner->race;

	for (unsigned int i = 0; i < race->rounds; i++) {
		/* Pairs with the release in produce(). */
		smp_cond_load_acquire(&race->filled, VAL > i);
		runner->load.failed = READ_ONCE(race->ring.failed);
		parcel(runner, i);
		for (unsigned int k = 0; race->used && !runner->load.failed && k < PARCEL; k++)
			READ_ONCE(*(long *)runner->load.objs[k]);
		cache_empty[race->who](&runner->load, 1);
		/* Gives the parcel back. */
		smp_store_release(&race->emptied, i + 1);
	}
}

static int runner_thread(void *data)
{
	struct runner *runner = data;

	atomic_inc(&runner->race->ready);
	while (atomic_read(&runner->race->ready) < runner->race->nr_runners)
		cond_resched();
	runner->start = ktime_get_ns();
	runner->run(runner);
	runner->end = ktime_get_ns();
	kthread_complete_and_exit(&runner->done, 0);
}

/* From the first start to the last finish. */
static u64 time_race(struct race *race, struct runner *runners)
{
	u64 start = U64_MAX, end = 0;

	atomic_set(&race->ready, 0);
	race->filled = 0;
	race->emptied = 0;
	for (unsigned int i = 0; i < race->nr_runners; i++) {
		init_completion(&runners[i].done);
		while (IS_ERR(kthread_run_on_cpu(runner_thread, &runners[i],
						 cpumask_nth(i, cpu_online_mask), "bench/%u")))
			cond_resched();
	}
	for (unsigned int i = 0; i < race->nr_runners; i++) {
		wait_for_completion(&runners[i].done);
		start = min(start, runners[i].start);
		end = max(end, runners[i].end);
	}
	return end - start;
}

/* Without a @workload, one CPU allocates and another frees. The best of several trials. */
static int measure(struct seq_file *out, const char *name, const workload_t *workload,
		   struct shape shape)
{
	struct race race = {
		.workload = workload,
		.used = strstr(name, "used"),
		.rounds = OPERATIONS / shape.count,
		.nr_runners = workload ? num_online_cpus() : 2,
	};
	struct runner *runners = kcalloc(race.nr_runners, sizeof(*runners), GFP_KERNEL);
	u64 best[SIDES] = { U64_MAX, U64_MAX, U64_MAX };
	int error;

	if (!runners)
		return -ENOMEM;
	error = load_init(&race.ring, &(struct shape) { shape.least, shape.most, PARCELS * PARCEL });
	for (unsigned int i = 0; i < race.nr_runners; i++) {
		error = load_init(&runners[i].own, &shape) ?: error;
		runners[i].race = &race;
		runners[i].run = workload ? run_alone : i ? consume : produce;
		runners[i].load = runners[i].own;
		runners[i].load.slub = race.ring.slub;
		runners[i].load.ralloc = race.ring.ralloc;
	}

	for (unsigned int trial = 0; !error && trial < TRIALS; trial++)
		for (race.who = SLUB; race.who < SIDES; race.who++)
			best[race.who] = min(best[race.who], time_race(&race, runners));
	for (enum who who = SLUB; who < SIDES; who++)
		bench_print(out, name, "wall_ns", who, best[who], race.rounds * shape.count);

	for (unsigned int i = 0; i < race.nr_runners; i++) {
		race.ring.failed |= runners[i].load.failed;
		load_destroy(&runners[i].own);
	}
	kfree(runners);
	return load_destroy(&race.ring) ?: error;
}

int parallel_show(struct seq_file *out, void *unused)
{
	if (num_online_cpus() < 2)
		return -ENODEV;
	return measure(out, "all CPUs 64 x1", cache_burst, (struct shape) { 64, 64, 1 }) ?:
	       measure(out, "all CPUs 64 x1000", cache_burst, (struct shape) { 64, 64, 1000 }) ?:
	       measure(out, "all CPUs 512 x20000 shuffled", cache_burst,
		       (struct shape) { 512, 512, 20000, true }) ?:
	       measure(out, "all CPUs 512 x20000 shuffled written", cache_burst_written,
		       (struct shape) { 512, 512, 20000, true }) ?:
	       measure(out, "all CPUs 8-4096 x1000 shuffled", kmalloc_burst,
		       (struct shape) { 8, SZ_4K, 1000, true }) ?:
	       measure(out, "cross-CPU 64", NULL, (struct shape) { 64, 64, PARCEL }) ?:
	       measure(out, "cross-CPU 512", NULL, (struct shape) { 512, 512, PARCEL }) ?:
	       measure(out, "cross-CPU 64 used", NULL, (struct shape) { 64, 64, PARCEL }) ?:
	       measure(out, "cross-CPU 512 used", NULL, (struct shape) { 512, 512, PARCEL });
}

static u64 time_on(unsigned int nth_cpu, workload_t workload, struct load *load)
{
	u64 start;

	set_cpus_allowed_ptr(current, cpumask_of(cpumask_nth(nth_cpu, cpu_online_mask)));
	start = ktime_get_ns();
	workload(load, 1);
	return ktime_get_ns() - start;
}

/* Cross-CPU frees in instructions. One task changes CPU, so that none are spent waiting. */
static int count_handover(struct seq_file *out, const char *name, unsigned int size)
{
	const unsigned int warm_up = 20, rounds = 100;
	u64 spent[SIDES] = {};
	struct load load;

	load_init(&load, &(struct shape) { size, size, PARCELS * PARCEL });
	for (enum who who = NOBODY; who < SIDES; who++) {
		for (unsigned int i = 0; i < warm_up + rounds && !load.failed; i++) {
			if (i == warm_up)
				spent[who] = 0;
			spent[who] += time_on(0, cache_fill[who], &load);
			spent[who] += time_on(1, cache_empty[who], &load);
		}
		if (who != NOBODY)
			bench_print(out, name, "instructions", who, spent[who] - spent[NOBODY],
				    rounds * load.count);
	}
	return load_destroy(&load);
}

int handover_show(struct seq_file *out, void *unused)
{
	if (num_online_cpus() < 2)
		return -ENODEV;
	return count_handover(out, "cross-CPU 64", 64) ?: count_handover(out, "cross-CPU 512", 512);
}
