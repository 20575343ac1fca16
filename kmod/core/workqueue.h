/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RALLOC_CORE_WORKQUEUE_H
#define RALLOC_CORE_WORKQUEUE_H

#include <linux/workqueue.h>

/* For slow work that may sleep: decay, and the teardown of heaps. */
extern struct workqueue_struct *ralloc_wq;

bool ralloc_cpu_is_isolated(unsigned int cpu);
void ralloc_queue_delayed_work(struct workqueue_struct *wq, struct delayed_work *work,
			       unsigned long delay);

int ralloc_workqueue_init(void);
void ralloc_workqueue_exit(void);

#endif
