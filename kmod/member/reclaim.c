// SPDX-License-Identifier: GPL-2.0-only
/* Releasing all memory of a heap that holds no live object. */
#include "core/tcache_gc.h"
#include "member/reclaim.h"

#define MEMBER_BATCH	32

static void drain_members(struct ralloc_member **members, unsigned int count, bool include_isolated)
{
	struct ralloc_tcache *tcaches[MEMBER_BATCH];
	unsigned int cpu;

	for_each_possible_cpu(cpu) {
		unsigned int tcache_count = 0;

		for (unsigned int i = 0; i < count; i++) {
			struct ralloc_member_cpu *member_cpu = ralloc_member_cpu_lookup(members[i],
											cpu);

			if (member_cpu)
				tcaches[tcache_count++] = &member_cpu->tcache;
		}
		if (tcache_count && (include_isolated || !ralloc_cpu_is_isolated(cpu)))
			ralloc_tcaches_drain(tcaches, tcache_count);
	}
}

/* Empty the members' caches. They are taken in batches, so that one IPI serves many. */
void ralloc_user_heap_drain(struct ralloc_user_heap *heap, bool include_isolated)
{
	struct ralloc_member *members[MEMBER_BATCH];
	unsigned long id = 0;
	unsigned int count;

	do {
		for (count = 0; count < MEMBER_BATCH; count++, id++) {
			members[count] = ralloc_member_next(heap, &id);
			if (!members[count])
				break;
		}
		drain_members(members, count, include_isolated);
		for (unsigned int i = 0; i < count; i++)
			ralloc_member_put(members[i]);
		cond_resched();
	} while (count == MEMBER_BATCH);
}

void ralloc_reclaim_work_fn(struct work_struct *work)
{
	struct ralloc_user_heap *heap = container_of(work, struct ralloc_user_heap, reclaim_work);

	ralloc_user_heap_drain(heap, false);
	ralloc_heap_release(&heap->span.heap, ULONG_MAX);
	if (heap->ops->expedite)
		heap->ops->expedite(heap);
	ralloc_user_heap_put(heap);
}

/* Give the system all that can be given without freeing a live object, and wait for that. */
void ralloc_user_heap_collect(struct ralloc_user_heap *heap)
{
	if (heap->ops->remove_exited)
		heap->ops->remove_exited(heap);
	if (ralloc_reap_queue_wait(&heap->reap_queue))
		return;
	if (heap->ops->reclaim)
		heap->ops->reclaim(heap);
	ralloc_user_heap_drain(heap, true);
	/* A worker may have got to some of the pages first, and may not give back all. */
	flush_work(&heap->reclaim_work);
	ralloc_heap_trim(&heap->span.heap);
	if (heap->ops->trim)
		heap->ops->trim(heap);
}
