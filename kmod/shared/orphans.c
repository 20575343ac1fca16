// SPDX-License-Identifier: GPL-2.0-only
/*
 * An orphan is a published object whose slot was inside an object that has been freed.
 * Slots may be copied, so only a conservative mark and sweep can tell that none is left.
 * The roots are the pins and the live objects that are not published.
 *
 * The marks are tags: RALLOC_TAG_UNMARKED, then RALLOC_TAG_UNSCANNED once an address of
 * the object is found, then RALLOC_TAG_PUBLISHED again when it is read. So the search
 * needs no memory that grows with the heap, and can stop anywhere.
 */
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "member/reclaim.h"
#include "shared/shared_member.h"

#define STACK_DEPTH	256
#define READ_WORDS	128

struct search {
	struct ralloc_shared_heap *heap;
	unsigned long unmarked_count, freed_count;
	bool scan_roots;		/* this is the first pass */
	bool needs_pass;		/* an unscanned object is not on @stack */
	unsigned int depth;
	unsigned long stack[STACK_DEPTH];
	u64 words[READ_WORDS];
	/* The objects to scan in one run, whose lock cannot be held while they are read. */
	unsigned long run_addr, object_size;
	DECLARE_BITMAP(selected, RALLOC_RUN_REGIONS);
};

static void walk_heap(struct search *search, void (*visit)(struct ralloc_locked_run *, void *))
{
	struct ralloc_user_heap *heap = &search->heap->user;

	ralloc_user_heap_walk(heap, ralloc_user_heap_start(heap), ULONG_MAX, visit, search);
}

static void unmark_run(struct ralloc_locked_run *locked, void *arg)
{
	struct search *search = arg;
	u16 *tags = locked->run->tags;

	for (unsigned int i = 0; i < locked->run->nregs; i++) {
		if (ralloc_tag_is_published(READ_ONCE(tags[i]))) {
			WRITE_ONCE(tags[i], RALLOC_TAG_UNMARKED);
			search->unmarked_count++;
		}
	}
}

/* Returns whether @addr is an object that was unmarked. */
static bool mark_address(struct search *search, u64 addr)
{
	struct ralloc_user_heap *heap = &search->heap->user;

	if (addr - ralloc_user_heap_start(heap) >= ralloc_user_heap_size(heap) ||
	    ralloc_user_heap_retag(heap, addr, RALLOC_TAG_UNMARKED, RALLOC_TAG_UNSCANNED) !=
		    RALLOC_TAG_UNMARKED)
		return false;
	search->unmarked_count--;
	if (search->depth < STACK_DEPTH)
		search->stack[search->depth++] = addr;
	else
		search->needs_pass = true;
	return true;
}

/* The object at @addr may be freed meanwhile. Its pages then read as the placeholder. */
static int scan_object(struct search *search, unsigned long addr, unsigned long size)
{
	ralloc_user_heap_retag(&search->heap->user, addr, RALLOC_TAG_UNSCANNED,
			       RALLOC_TAG_PUBLISHED);
	for (unsigned long offset = 0; offset < size && search->unmarked_count;
	     offset += sizeof(search->words)) {
		size_t length = min_t(size_t, size - offset, sizeof(search->words));

		if (fatal_signal_pending(current))
			return -EINTR;
		if (copy_from_user(search->words, (void __user *)(addr + offset), length))
			return -EFAULT;
		for (size_t i = 0; i < length / sizeof(u64); i++)
			mark_address(search, search->words[i]);
		cond_resched();
	}
	return 0;
}

static int drain_stack(struct search *search)
{
	int error = 0;

	while (search->depth && !error) {
		unsigned long addr = search->stack[--search->depth], size;
		struct ralloc_object obj;

		if (ralloc_object_lock(&search->heap->user, addr, &obj))
			continue;
		size = ralloc_locked_object_size(&obj.locked);
		ralloc_object_unlock(&obj);
		error = scan_object(search, addr, size);
	}
	return error;
}

static bool is_root_tag(u16 tag)
{
	return tag != RALLOC_TAG_FREE && tag < RALLOC_TAG_CACHED && !ralloc_tag_is_published(tag);
}

static void select_objects(struct ralloc_locked_run *locked, void *arg)
{
	struct search *search = arg;

	search->run_addr = locked->run->addr;
	search->object_size = ralloc_locked_object_size(locked);
	for (unsigned int i = 0; i < locked->run->nregs; i++) {
		u16 tag = READ_ONCE(locked->run->tags[i]);

		if (tag == RALLOC_TAG_UNSCANNED || (search->scan_roots && is_root_tag(tag)))
			__set_bit(i, search->selected);
	}
}

static int scan_heap(struct search *search)
{
	struct ralloc_user_heap *heap = &search->heap->user;
	unsigned long addr = ralloc_user_heap_start(heap), next, i;

	search->needs_pass = false;
	while (search->unmarked_count) {
		bitmap_zero(search->selected, RALLOC_RUN_REGIONS);
		next = ralloc_user_heap_walk(heap, addr, addr + 1, select_objects, search);
		if (next == addr)
			break;
		addr = next;
		for_each_set_bit(i, search->selected, RALLOC_RUN_REGIONS) {
			int error = scan_object(search, search->run_addr + i * search->object_size,
						search->object_size) ?: drain_stack(search);

			if (error)
				return error;
		}
	}
	search->scan_roots = false;
	return fatal_signal_pending(current) ? -EINTR : 0;
}

/* Returns whether a pin held an object that was unmarked. */
static bool mark_pins(struct search *search)
{
	struct ralloc_shared_member *shared;
	bool marked = false;

	guard(mutex)(&search->heap->lock);
	list_for_each_entry(shared, &search->heap->members, link) {
		for (unsigned int i = ralloc_shared_member_nr_pins(shared->member); i--;)
			marked |= mark_address(search, READ_ONCE(shared->control->pins[i]));
		cond_resched();
	}
	return marked;
}

static void free_unmarked(struct ralloc_locked_run *locked, void *arg)
{
	struct ralloc_run *run = locked->run;
	struct search *search = arg;
	unsigned int freed = 0;

	for (unsigned int i = 0; i < run->nregs; i++) {
		if (READ_ONCE(run->tags[i]) == RALLOC_TAG_UNMARKED) {
			WRITE_ONCE(run->tags[i], RALLOC_TAG_FREE);
			freed += !__test_and_set_bit(i, run->free);
		}
	}
	search->freed_count += freed;
	ralloc_bin_settle(locked->bin, run, freed);
}

static int mark_and_sweep(struct search *search)
{
	int error;

	walk_heap(search, unmark_run);
	/* A reader can move its pin from an object to one in its slots, so pins come last. */
	do {
		error = drain_stack(search) ?: search->needs_pass ? scan_heap(search) : 0;
	} while (!error && (search->needs_pass || mark_pins(search)));
	if (error)
		return error;
	if (search->unmarked_count)
		walk_heap(search, free_unmarked);
	return min_t(unsigned long, search->freed_count, INT_MAX);
}

/* Returns the number of objects freed. The caller has the heap mapped. */
int ralloc_orphans_free(struct ralloc_shared_heap *heap)
{
	/* Not charged, since this must work in a full cgroup. */
	struct search *search __free(kfree) = kzalloc(sizeof(*search), GFP_KERNEL);
	int result;

	if (!search)
		return -ENOMEM;
	search->heap = heap;
	search->scan_roots = true;
	search->needs_pass = true;

	/* Objects that are retired, or that the dead own, would be roots. */
	ralloc_user_heap_collect(&heap->user);
	if (down_write_killable(&heap->publish_lock))
		return -EINTR;
	result = mark_and_sweep(search);
	up_write(&heap->publish_lock);
	return result;
}
