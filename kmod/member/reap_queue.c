// SPDX-License-Identifier: GPL-2.0-only
/*
 * Members that have ended are reaped in order, and one per turn of the work item,
 * so that no heap can keep more than one of the module's workers busy.
 */
#include <ralloc/shared.h>

#include "member/member.h"

void ralloc_member_put_storage(struct ralloc_member *member)
{
	if (!refcount_dec_and_test(&member->storage_ref))
		return;
	ralloc_shared_buffer_destroy(&member->buffer);
	ralloc_account_put(member->account);
	kvfree_rcu(member, rcu);
}

/* No object may have the tag of @member, whose number is then free for reuse. */
void ralloc_member_destroy(struct ralloc_member *member)
{
	xa_cmpxchg(&member->heap->members, member->id, member, NULL, 0);
	ralloc_member_put_storage(member);
}

static void reap_work_fn(struct work_struct *work)
{
	struct ralloc_user_heap *heap = container_of(work, struct ralloc_user_heap,
						     reap_queue.work);
	struct ralloc_reap_queue *queue = &heap->reap_queue;
	struct ralloc_member *member;

	spin_lock(&queue->lock);
	member = list_first_entry(&queue->members, struct ralloc_member, reap_link);
	list_del(&member->reap_link);
	spin_unlock(&queue->lock);

	ralloc_member_cpus_destroy(member);
	heap->ops->reap(member);
	ralloc_member_destroy(member);

	spin_lock(&queue->lock);
	WRITE_ONCE(queue->reaped_count, queue->reaped_count + 1);
	if (queue->reaped_count != queue->queued_count)
		queue_work(ralloc_wq, work);
	spin_unlock(&queue->lock);
	wake_up_all(&queue->wait);
	ralloc_user_heap_put(heap);
}

void ralloc_reap_queue_init(struct ralloc_reap_queue *queue)
{
	spin_lock_init(&queue->lock);
	INIT_LIST_HEAD(&queue->members);
	init_waitqueue_head(&queue->wait);
	INIT_WORK(&queue->work, reap_work_fn);
}

/* Takes over the member's reference to its heap. */
void ralloc_reap_queue_add(struct ralloc_member *member)
{
	struct ralloc_reap_queue *queue = &member->heap->reap_queue;

	spin_lock(&queue->lock);
	if (queue->reaped_count == queue->queued_count)
		queue_work(ralloc_wq, &queue->work);
	list_add_tail(&member->reap_link, &queue->members);
	WRITE_ONCE(queue->queued_count, queue->queued_count + 1);
	spin_unlock(&queue->lock);
}

static int wait_for_reaped(struct ralloc_reap_queue *queue, unsigned long reaped_count)
{
	return wait_event_killable(queue->wait, READ_ONCE(queue->reaped_count) >= reaped_count);
}

/* Wait until the members that have ended by now are reaped, however many follow them. */
int ralloc_reap_queue_wait(struct ralloc_reap_queue *queue)
{
	return wait_for_reaped(queue, READ_ONCE(queue->queued_count));
}

/*
 * The reaper gets one task's share of the CPUs, so members can end faster than it
 * works. If more than RALLOC_MAX_UNREAPED are queued, advance @throttle_target by 2
 * and sleep until @reaped_count reaches it. The backlog then shrinks, and no single
 * caller waits for all of it.
 */
int ralloc_reap_queue_throttle(struct ralloc_reap_queue *queue)
{
	unsigned long target = 0;

	spin_lock(&queue->lock);
	if (queue->queued_count - queue->reaped_count > RALLOC_MAX_UNREAPED) {
		target = min(max(queue->throttle_target, queue->reaped_count) + 2,
			     queue->queued_count);
		queue->throttle_target = target;
	}
	spin_unlock(&queue->lock);
	return wait_for_reaped(queue, target);
}
