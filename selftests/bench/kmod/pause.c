// SPDX-License-Identifier: GPL-2.0-only
/*
 * The longest stretch with preemption or interrupts off, as cyclictest finds it:
 * how late a real-time thread wakes. That includes the wake-up and the tick,
 * which the peer "idle" shows alone. Needs one CPU and a preemptible kernel.
 */
#include <linux/hrtimer.h>
#include <linux/kthread.h>
#include <linux/sched.h>

#include "bench.h"

#define NAP_NS		10000
/* The same at every size, so that a rare event has the same chance to be seen. */
#define OPERATIONS	2000000

static int watch(void *data)
{
	s64 *latest = data;

	sched_set_fifo(current);
	while (!kthread_should_stop()) {
		ktime_t due = ktime_add_ns(ktime_get(), NAP_NS);

		set_current_state(TASK_UNINTERRUPTIBLE);
		schedule_hrtimeout(&due, HRTIMER_MODE_ABS);
		WRITE_ONCE(*latest, max(READ_ONCE(*latest), ktime_sub(ktime_get(), due)));
	}
	return 0;
}

static void report(struct seq_file *out, const char *phase, unsigned int count, enum who who,
		   s64 *latest)
{
	char name[48];

	snprintf(name, sizeof(name), "%s 256 x%u", phase, count);
	bench_print(out, name, "max_pause", who, READ_ONCE(*latest), 1);
	WRITE_ONCE(*latest, 0);
}

static int measure(struct seq_file *out, unsigned int count)
{
	struct shape shape = { 256, 256, count, true };
	struct load load;

	load_init(&load, &shape);
	for (enum who who = NOBODY; who < SIDES && !load.failed; who++) {
		s64 latest = 0;
		struct task_struct *watcher = kthread_run(watch, &latest, "bench-watch");

		if (IS_ERR(watcher)) {
			load.failed = true;
			break;
		}
		schedule_timeout_uninterruptible(1);
		WRITE_ONCE(latest, 0);

		cache_burst[who](&load, DIV_ROUND_UP(OPERATIONS, shape.count));
		report(out, "shuffled burst", count, who, &latest);
		if (who == SLUB)
			kmem_cache_shrink(load.slub);
		if (who == RALLOC)
			ralloc_cache_shrink(load.ralloc);
		report(out, "shrink", count, who, &latest);
		kthread_stop(watcher);
	}
	return load_destroy(&load);
}

int pause_show(struct seq_file *out, void *unused)
{
	return measure(out, 20000) ?: measure(out, 200000) ?: measure(out, 2000000);
}
