// SPDX-License-Identifier: GPL-2.0-only
/* The workqueue for work that is not bound to a CPU. */
#include <linux/sched/isolation.h>

#include "core/workqueue.h"

struct workqueue_struct *ralloc_wq __ro_after_init;

/* By isolcpus=, nohz_full=, or in kernels that report it, an isolated cpuset partition. */
bool ralloc_cpu_is_isolated(unsigned int cpu)
{
	bool housekeeping;

	rcu_read_lock();
	housekeeping = housekeeping_cpu(cpu, HK_TYPE_DOMAIN) && housekeeping_cpu(cpu, HK_TYPE_TICK);
	rcu_read_unlock();
	return !housekeeping;
}

/* For an unbound @wq. queue_delayed_work() could put the timer on an isolated CPU. */
void ralloc_queue_delayed_work(struct workqueue_struct *wq, struct delayed_work *work,
			       unsigned long delay)
{
	unsigned int cpu = WORK_CPU_UNBOUND, candidate;

	guard(preempt)();
	if (unlikely(ralloc_cpu_is_isolated(smp_processor_id()))) {
		for_each_online_cpu(candidate) {
			if (!ralloc_cpu_is_isolated(candidate)) {
				cpu = candidate;
				break;
			}
		}
	}
	queue_delayed_work_on(cpu, wq, work, delay);
}

int __init ralloc_workqueue_init(void)
{
	ralloc_wq = alloc_workqueue("ralloc", WQ_UNBOUND, 0);
	return ralloc_wq ? 0 : -ENOMEM;
}

/* The heaps of members that are still being reaped end here. */
void ralloc_workqueue_exit(void)
{
	/* Reapers may start decay timers, which a draining workqueue would refuse. */
	flush_workqueue(ralloc_wq);
	destroy_workqueue(ralloc_wq);
}
