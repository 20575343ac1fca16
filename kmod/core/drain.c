// SPDX-License-Identifier: GPL-2.0-only
/*
 * Emptying another CPU's tcaches without running a task there, since a real-time task
 * can hold that CPU indefinitely. An IPI detaches the stacks, which takes constant time
 * for each, and the caller returns their objects to the bins.
 */
#include <linux/slab.h>
#include <linux/smp.h>

#include "core/tcache_gc.h"

#define STACKS_PER_IPI		128
/* For one tcache's last few stacks, or when there is no memory. */
#define STACKS_PER_SHORT_IPI	8
/* An IPI that interrupts an operation on a stack has to be repeated. */
#define MAX_RETRIES		32
#define WORKER_TIMEOUT_MS	20

struct drain {
	struct ralloc_tcache *const *next, *const *end;
	unsigned int remaining;		/* tbins of *@next to visit; its CPU may be adding others */
	struct ralloc_detached_stack *stacks;
	unsigned int count, capacity;	/* of @stacks */
};

static void advance_tcache(struct drain *drain)
{
	drain->remaining = ++drain->next < drain->end ? data_race((*drain->next)->nr_tbins) : 0;
}

static void detach_stacks(void *arg)
{
	struct drain *drain = arg;

	for (; drain->next < drain->end; advance_tcache(drain)) {
		struct ralloc_tcache *tcache = *drain->next;
		struct ralloc_tbin *tbin;

		if (tcache->ops->in_sequence && tcache->ops->in_sequence(tcache))
			return;
		for (; drain->remaining && (tbin = ralloc_tcache_next(tcache));
		     drain->remaining--) {
			if (drain->count == drain->capacity ||
			    !ralloc_tbin_detach(tbin, &drain->stacks[drain->count]))
				return;
			drain->count++;
		}
	}
}

/* Returns an error if @cpu is offline. */
static int drain_by_ipi(struct drain *drain, unsigned int cpu)
{
	int retries = 0, error = 0;

	while (drain->next < drain->end && !error) {
		drain->count = 0;
		/* Keeps the tbins of a cache that is being destroyed in existence. */
		rcu_read_lock();
		error = smp_call_function_single(cpu, detach_stacks, drain, true);
		for (unsigned int i = 0; i < drain->count; i++)
			ralloc_detached_stack_release(&drain->stacks[i]);
		rcu_read_unlock();

		retries = drain->count ? 0 : retries + 1;
		if (retries == MAX_RETRIES) {
			advance_tcache(drain);
			retries = 0;
		}
		cond_resched();
	}
	return error;
}

/* The GC's worker may have a batch in hand. A real-time task may also have preempted it. */
static void wait_for_workers(struct ralloc_tcache *const *tcaches, unsigned int count)
{
	unsigned long deadline = jiffies + msecs_to_jiffies(WORKER_TIMEOUT_MS);

	for (unsigned int i = 0; i < count; i++)
		while (READ_ONCE(tcaches[i]->sweeping) && time_before(jiffies, deadline))
			schedule_timeout_uninterruptible(1);
}

/* Empty @count tcaches of one CPU, from any CPU. May sleep. */
void ralloc_tcaches_drain(struct ralloc_tcache *const *tcaches, unsigned int count)
{
	struct ralloc_detached_stack few_stacks[STACKS_PER_SHORT_IPI] __uninitialized;
	struct ralloc_detached_stack *many_stacks __free(kfree) = NULL;
	unsigned int tbin_count = 0;
	struct drain drain;

	for (unsigned int i = 0; i < count; i++)
		tbin_count += data_race(tcaches[i]->nr_tbins);
	if (tbin_count > STACKS_PER_SHORT_IPI)
		many_stacks = kmalloc_array(STACKS_PER_IPI, sizeof(*many_stacks),
					    GFP_NOWAIT | __GFP_NOWARN);
	drain = (struct drain) {
		.next = tcaches,
		.end = tcaches + count,
		.remaining = data_race(tcaches[0]->nr_tbins),
		.stacks = many_stacks ?: few_stacks,
		.capacity = many_stacks ? STACKS_PER_IPI : STACKS_PER_SHORT_IPI,
	};

	/* The workers of an offline CPU run on the caller's. */
	if (tbin_count && drain_by_ipi(&drain, tcaches[0]->cpu)) {
		for (unsigned int i = 0; i < count; i++) {
			ralloc_tcache_request_drain(tcaches[i]);
			flush_work(&tcaches[i]->gc.work);
		}
	}
	wait_for_workers(tcaches, count);
}
