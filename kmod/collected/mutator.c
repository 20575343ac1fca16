// SPDX-License-Identifier: GPL-2.0-only
/* The threads that are attached to a collected heap. */
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "collected/mutator.h"

static unsigned long get_buffer_size(const struct ralloc_collected_heap *heap)
{
	return ALIGN(heap->thread_size, RALLOC_CHUNK_SIZE);
}

static void mutator_free(struct ralloc_mutator *mutator)
{
	ralloc_account_uncharge(mutator->heap->common.account, get_buffer_size(mutator->heap));
	ralloc_shared_buffer_destroy(&mutator->buffer);
	put_pid(mutator->pid);
	kfree(mutator);
}

static int add_mutator(struct ralloc_collected_heap *heap, struct ralloc_mutator *mutator)
{
	int error;

	guard(mutex)(&heap->lock);
	error = xa_alloc(&heap->mutators, &mutator->id, mutator, XA_LIMIT(1, RALLOC_GC_MAX_THREADS),
			 RALLOC_USER_GFP);
	if (error)
		return error == -EBUSY ? -EUSERS : error;
	heap->stats.threads++;
	mutator->shared->id = mutator->id;
	mutator->shared->top = mutator->roots;
	mutator->shared->view = heap->to;
	return 0;
}

static void remove_mutator(struct ralloc_mutator *mutator)
{
	if (mutator->inside)
		ralloc_mutator_leave(mutator);
	xa_erase(&mutator->heap->mutators, mutator->id);
	mutator->heap->stats.threads--;
	mutator_free(mutator);
}

/* Its mapping has ended, by choice or by death. Its roots end with it. */
static void detach_mutator(struct ralloc_vma_owner *owner)
{
	struct ralloc_mutator *mutator = container_of(owner, struct ralloc_mutator, vma);
	struct ralloc_collected_heap *heap = mutator->heap;

	guard(mutex)(&heap->lock);
	mutator->detached = true;
	if (mutator->busy)
		wake_up_all(&heap->wait);
	else
		remove_mutator(mutator);
}

struct ralloc_mutator *ralloc_mutator_attach(struct ralloc_collected_heap *heap,
					     struct vm_area_struct *vma)
{
	struct ralloc_mutator *mutator = kzalloc(sizeof(*mutator), RALLOC_USER_GFP);
	int error;

	if (!mutator || !ralloc_account_charge(heap->common.account, get_buffer_size(heap))) {
		kfree(mutator);
		return ERR_PTR(-ENOMEM);
	}
	mutator->heap = heap;
	mutator->roots = vma->vm_start + RALLOC_GC_ROOTS_OFFSET;
	mutator->pid = get_pid(task_tgid(current));
	ralloc_vma_owner_init(&mutator->vma, vma, detach_mutator);
	ralloc_shared_buffer_init(&mutator->buffer, NULL);
	mutator->shared = ralloc_shared_buffer_get(&mutator->buffer, 0, RALLOC_USER_GFP);

	error = mutator->shared ? add_mutator(heap, mutator) : -ENOMEM;
	if (error) {
		mutator_free(mutator);
		return ERR_PTR(error);
	}
	return mutator;
}

/* Start a call as the caller's mutator @id. It lasts until ralloc_mutator_end(). */
struct ralloc_mutator *ralloc_mutator_begin(struct ralloc_collected_heap *heap, u64 id)
{
	struct ralloc_mutator *mutator = xa_load(&heap->mutators, id);

	if (!mutator || mutator->vma.mm != current->mm)
		return ERR_PTR(-ENOTCONN);
	if (mutator->busy)
		return ERR_PTR(-EBUSY);
	mutator->busy = true;
	return mutator;
}

void ralloc_mutator_end(struct ralloc_mutator *mutator)
{
	mutator->busy = false;
	if (mutator->detached)
		remove_mutator(mutator);
}

/* The caller goes on to yield. */
void ralloc_mutator_enter(struct ralloc_mutator *mutator)
{
	mutator->inside = true;
	mutator->heap->running++;
}

void ralloc_mutator_leave(struct ralloc_mutator *mutator)
{
	struct ralloc_collected_heap *heap = mutator->heap;

	mutator->inside = false;
	/* An allocation from outside then reaches the module, which refuses it. */
	WRITE_ONCE(mutator->shared->limit, 0);
	if (!--heap->running && heap->stopping)
		wake_up_all(&heap->wait);
}

/* Send every mutator's next allocation or poll to the module. */
void ralloc_mutators_interrupt(struct ralloc_collected_heap *heap)
{
	struct ralloc_mutator *mutator;
	unsigned long id;

	xa_for_each(&heap->mutators, id, mutator) {
		WRITE_ONCE(mutator->shared->limit, 0);
		WRITE_ONCE(mutator->shared->stop, 1);
	}
}
