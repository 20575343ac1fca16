/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RALLOC_MEMBER_REAP_QUEUE_H
#define RALLOC_MEMBER_REAP_QUEUE_H

#include <linux/wait.h>
#include <linux/workqueue.h>

struct ralloc_member;

/* A heap's members that have ended. */
struct ralloc_reap_queue {
	spinlock_t lock;		/* the next four */
	struct list_head members;
	unsigned long queued_count, reaped_count;
	unsigned long throttle_target;	/* see ralloc_reap_queue_throttle() */
	wait_queue_head_t wait;
	struct work_struct work;	/* queued or running until all are reaped */
};

void ralloc_member_put_storage(struct ralloc_member *member);
void ralloc_member_destroy(struct ralloc_member *member);

void ralloc_reap_queue_init(struct ralloc_reap_queue *queue);
void ralloc_reap_queue_add(struct ralloc_member *member);
int ralloc_reap_queue_wait(struct ralloc_reap_queue *queue);
int ralloc_reap_queue_throttle(struct ralloc_reap_queue *queue);

#endif
