// SPDX-License-Identifier: GPL-2.0-only
/* Changing an object that has a run to itself, without moving it or writing to it. */
#include "private/huge_pages.h"
#include "private/purge.h"
#include "private/range.h"

static unsigned long take_from_arenas(struct ralloc_heap *core, unsigned long addr,
				      unsigned long max_count)
{
	unsigned long npages = 0;

	for (unsigned int i = 0; i < core->nr_arenas && !npages; i++) {
		struct ralloc_arena *arena = &core->arenas[i];

		spin_lock_irq(&arena->lock);
		npages = ralloc_runset_take_at(&arena->free, addr, max_count);
		ralloc_arena_note_idle(arena);
		spin_unlock_irq(&arena->lock);
	}
	return npages;
}

static unsigned long take_from_backing(struct ralloc_private_heap *heap, unsigned long addr,
				       unsigned long max_count)
{
	struct ralloc_span *span = &heap->user.span;
	unsigned long npages = ralloc_purge_reuse_at(heap, addr, max_count);

	if (!npages) {
		guard(mutex)(&span->lock);
		npages = ralloc_runset_take_at(&span->unused, addr, max_count);
	}
	atomic_long_add(npages, &span->heap.held);
	return npages;
}

/* Lengthen @run, which is empty, to @npages or as far as the pages are free. */
static void gather_pages(struct ralloc_private_heap *heap, struct file *filp,
			 struct ralloc_run *run, unsigned long npages)
{
	while (run->npages < npages) {
		unsigned long addr = ralloc_run_end(run), missing = npages - run->npages;
		unsigned long count = take_from_arenas(&heap->user.span.heap, addr, missing) ?:
				      take_from_backing(heap, addr, missing);

		if (!count && !ralloc_private_heap_grow_at(heap, filp, addr, missing))
			count = take_from_backing(heap, addr, missing);
		if (!count)
			break;
		run->npages += count;
	}
}

/* Get the length and the arena of the object at @addr. */
static int inspect_run(struct ralloc_private_heap *heap, unsigned long addr, unsigned long *npages,
		       struct ralloc_arena **arena)
{
	struct ralloc_locked_run locked;
	int error = ralloc_private_lock_run(&heap->user, addr, &locked);

	if (error)
		return error;
	*npages = locked.run->npages;
	*arena = locked.bin->arena;
	ralloc_class_unlock_run(&locked);
	return 0;
}

/* Change the object's length, unless another thread has freed or resized it. */
static int commit_length(struct ralloc_private_heap *heap, unsigned long addr,
			 unsigned long old_npages, unsigned long new_npages)
{
	struct ralloc_locked_run locked;
	int error;

	if (mmap_read_lock_killable(heap->mm))
		return -ENOMEM;
	error = ralloc_private_lock_run(&heap->user, addr, &locked);
	if (!error) {
		if (locked.run->npages == old_npages)
			ralloc_private_set_length(&locked, new_npages);
		else
			error = -EALREADY;
		ralloc_class_unlock_run(&locked);
	}
	mmap_read_unlock(heap->mm);
	return error;
}

int ralloc_private_resize(struct ralloc_private_heap *heap, struct file *filp, unsigned long addr,
			  u64 bytes)
{
	unsigned long old_npages, new_npages;
	struct ralloc_arena *arena;
	struct ralloc_run *tail;
	int error;

	if (!bytes)
		return -EDOM;
	if (bytes > ralloc_user_heap_limit(&heap->user))
		return -EOVERFLOW;
	new_npages = ralloc_private_round_pages(&heap->user, PFN_UP(bytes));
	error = inspect_run(heap, addr, &old_npages, &arena);
	if (error || new_npages == old_npages)
		return error;
	tail = ralloc_run_alloc(RALLOC_USER_GFP);
	if (!tail)
		return -ENOMEM;

	tail->addr = addr + (min(old_npages, new_npages) << PAGE_SHIFT);
	tail->npages = 0;
	tail->zeroed = false;
	if (new_npages > old_npages) {
		gather_pages(heap, filp, tail, new_npages - old_npages);
		error = old_npages + tail->npages < new_npages ?
			-ENOMEM : commit_length(heap, addr, old_npages, new_npages);
		if (error && tail->npages) {
			ralloc_arena_put(arena, tail);
			return error;
		}
	} else {
		error = commit_length(heap, addr, old_npages, new_npages);
		if (!error) {
			/* It is too short for the next block of the old size, so purge it now. */
			tail->npages = old_npages - new_npages;
			ralloc_arena_give(arena, tail);
			return 0;
		}
	}
	ralloc_run_free(tail);
	return error;
}

/* Free the object at @addr past its bin, so that the purge sees what is mapped there. */
static void discard_object(struct ralloc_user_heap *heap, unsigned long addr)
{
	struct ralloc_locked_run locked;
	struct ralloc_map_entry entry;

	if (ralloc_private_lock_run(heap, addr, &locked))
		return;
	ralloc_bin_remove(locked.bin, locked.run);
	WRITE_ONCE(locked.run->owner, NULL);
	ralloc_class_unlock_run(&locked);

	ralloc_user_heap_unmap_run(locked.bin->class, locked.run, &entry);
	ralloc_pagemap_set(&heap->span.map, addr, 1, NULL, NULL);
	locked.run->zeroed = false;
	ralloc_arena_give(locked.bin->arena, locked.run);
}

/* Writing zeroes to a sparsely used object would make all of it resident. */
int ralloc_private_zero(struct ralloc_private_heap *heap, unsigned long addr)
{
	struct ralloc_arena *arena;
	unsigned long npages;
	int error = inspect_run(heap, addr, &npages, &arena);

	if (error)
		return error;
	if (READ_ONCE(heap->retain_pages) || READ_ONCE(heap->accounted) ||
	    ralloc_range_is_dense(addr, npages << PAGE_SHIFT))
		return -EBUSY;
	error = ralloc_range_try_remap(addr, npages << PAGE_SHIFT);
	if (error == -ENOMEM)
		discard_object(&heap->user, addr);
	return error;
}
