// SPDX-License-Identifier: GPL-2.0-only
/*
 * The incremental GC of per-CPU caches, by jemalloc's low-water rule.
 *
 * Steps are driven by slow-path traffic, and by a worker bound to the CPU that
 * runs for as long as any tbin has capacity. An idle tbin loses its objects and
 * then its capacity, so its next use takes the slow path and wakes the worker.
 * The worker outlives its CPU going offline, so no hotplug callback is needed.
 * An isolated CPU has no worker: only its own traffic and drain.c shrink its caches.
 */
#include <linux/cpu.h>

#include "core/tcache_gc.h"
#include "core/trace.h"

/* An idle tbin's capacity shrinks by this factor, and below MIN_SLOTS to nothing. */
#define SHRINK		4
#define MIN_SLOTS	16

static struct workqueue_struct *gc_wq __ro_after_init;

/* Flush what does not fit in @capacity, and shrink to it. Does not sleep. */
void ralloc_tbin_shrink(struct ralloc_tbin *tbin, unsigned int capacity)
{
	unsigned int depth = ralloc_tbin_depth(tbin);

	if (depth > capacity)
		ralloc_tbin_flush(tbin, depth - capacity, RALLOC_FLUSH_NEWEST);
	ralloc_tbin_resize(tbin, capacity, 0);
}

void ralloc_tcache_gc_visit(struct ralloc_tbin *tbin)
{
	struct ralloc_stack *stack = &tbin->stack;
	unsigned int untouched, capacity, depth;
	bool quiet;

	if (!ralloc_tbin_enter(tbin))
		return;
	untouched = ralloc_stack_untouched(stack);
	capacity = ralloc_stack_capacity(stack);
	if (untouched)
		tbin->fill = max(tbin->fill / 2, 1);
	else if (tbin->ran_empty)
		tbin->fill = min3(tbin->fill * 2U, max(capacity / 2, 1U),
				  ralloc_tbin_max_fill(tbin));
	quiet = !tbin->ran_empty && !tbin->ran_full;
	tbin->ran_empty = false;
	tbin->ran_full = false;
	ralloc_tbin_leave(tbin);

	trace_ralloc_gc_visit(tbin, untouched);
	/* Each batch of the oldest moves all objects above it, which is quadratic in the depth. */
	ralloc_tbin_flush(tbin, untouched - untouched / 4,
			  capacity > RALLOC_TBIN_MAX_SLOTS ? RALLOC_FLUSH_NEWEST :
							     RALLOC_FLUSH_OLDEST);

	if (!ralloc_tbin_enter(tbin))
		return;
	stack->low = stack->top;
	depth = ralloc_stack_depth(stack);
	ralloc_tbin_leave(tbin);

	if (quiet && capacity > MIN_SLOTS && depth <= capacity / SHRINK)
		ralloc_tbin_resize(tbin, capacity / SHRINK, 0);
	else if (quiet && !depth)
		ralloc_tbin_resize(tbin, 0, 0);
}

static void visit_next_tbin(struct ralloc_tcache *tcache, bool drain)
{
	struct ralloc_tbin *tbin;

	rcu_read_lock();
	tbin = ralloc_tcache_next(tcache);
	if (tbin && drain)
		ralloc_tbin_shrink(tbin, 0);
	else if (tbin)
		ralloc_tcache_gc_visit(tbin);
	rcu_read_unlock();
	data_race(tcache->gc_steps++);
}

/* Visit one tbin. Call on the tcache's CPU, in any context that may enter it. */
void ralloc_tcache_gc_step(struct ralloc_tcache *tcache)
{
	visit_next_tbin(tcache, false);
}

/* Empty the calling CPU's tcache without sleeping, as a last resort. */
void ralloc_tcache_drain_local(struct ralloc_tcache *tcache)
{
	for (unsigned int n = data_race(tcache->nr_tbins); n; n--)
		visit_next_tbin(tcache, true);
}

static void sweep_tcache(struct ralloc_tcache *tcache)
{
	bool drain = test_and_clear_bit(0, &tcache->drain);

	/* Whoever finds a stack that this has emptied also finds the flag. */
	smp_store_mb(tcache->sweeping, true);
	for (unsigned int n = data_race(tcache->nr_tbins); n; n--) {
		visit_next_tbin(tcache, drain);
		cond_resched();
	}
	if (tcache->ops->sweep)
		tcache->ops->sweep(tcache);
	/* Likewise, whoever finds it clear finds the objects in their bins. */
	smp_store_release(&tcache->sweeping, false);
}

static void gc_work(struct work_struct *work)
{
	struct ralloc_tcache *tcache = container_of(work, struct ralloc_tcache, gc.work);

	if (raw_smp_processor_id() == tcache->cpu) {
		sweep_tcache(tcache);
	} else if (cpus_read_trylock()) {
		/* Only a try, since hotplug may itself be waiting for a drain. */
		if (!cpu_online(tcache->cpu)) {
			WRITE_ONCE(tcache->visitor, current);
			sweep_tcache(tcache);
			WRITE_ONCE(tcache->visitor, NULL);
		}
		cpus_read_unlock();
	}

	if (data_race(tcache->nr_tbins))
		ralloc_tcache_gc_schedule(tcache);
	else
		WRITE_ONCE(tcache->spread, false);
}

/* A timer cannot be set on an offline CPU. */
static int work_cpu(struct ralloc_tcache *tcache)
{
	return cpu_online(tcache->cpu) ? tcache->cpu : WORK_CPU_UNBOUND;
}

void ralloc_tcache_gc_schedule(struct ralloc_tcache *tcache)
{
	if (ralloc_cpu_is_isolated(tcache->cpu))
		return;
	preempt_disable();
	queue_delayed_work_on(work_cpu(tcache), gc_wq, &tcache->gc, RALLOC_TCACHE_GC_PERIOD);
	preempt_enable();
}

/* Have the worker empty the tcache as soon as it can run, unless its CPU is isolated. */
void ralloc_tcache_request_drain(struct ralloc_tcache *tcache)
{
	if (!data_race(tcache->nr_tbins) ||
	    (cpu_online(tcache->cpu) && ralloc_cpu_is_isolated(tcache->cpu)))
		return;
	set_bit(0, &tcache->drain);
	mod_delayed_work_on(work_cpu(tcache), gc_wq, &tcache->gc, 0);
}

void ralloc_tcache_gc_attach(struct ralloc_tcache *tcache)
{
	INIT_DELAYED_WORK(&tcache->gc, gc_work);
}

void ralloc_tcache_gc_detach(struct ralloc_tcache *tcache)
{
	cancel_delayed_work_sync(&tcache->gc);
}

int __init ralloc_tcache_gc_init(void)
{
	gc_wq = alloc_workqueue("ralloc_gc", WQ_PERCPU | WQ_MEM_RECLAIM, 0);
	return gc_wq ? 0 : -ENOMEM;
}

void ralloc_tcache_gc_exit(void)
{
	destroy_workqueue(gc_wq);
}
