// SPDX-License-Identifier: GPL-2.0-only
/*
 * The members of a shared heap, and the reaper. It frees what carries an ended
 * member's tags: its cached objects and those that it owned. It looks only where
 * the member's marks point, and takes a lock for one run at a time.
 */
#include <linux/slab.h>
#include <linux/time_namespace.h>

#include "shared/open.h"
#include "shared/retired.h"
#include "shared/shared_member.h"
#include "shared/stream.h"

/* Readers cannot use up the numbers that writers need. */
#define MAX_READERS	(RALLOC_TAG_MEMBER / 2)
#define MIN_MARK_SHIFT	16

static_assert(sizeof(struct ralloc_control) <= RALLOC_CHUNK_SIZE);

static unsigned int get_mark_shift(struct ralloc_user_heap *heap)
{
	return max(order_base_2(DIV_ROUND_UP(ralloc_user_heap_size(heap), RALLOC_MARKS)),
		   MIN_MARK_SHIFT);
}

static void init_tags(struct ralloc_member *member, struct ralloc_control *control)
{
	member->plain_tag = RALLOC_TAG_HEAP;
	member->owned_tag = RALLOC_TAG_OWNED | member->id;
	member->holder = (struct ralloc_holder) {
		.tag = RALLOC_TAG_CACHED | member->id,
		.mark_shift = get_mark_shift(member->heap),
		.marks = control->marks,
	};
	control->id = member->id;
	control->mark_shift = member->holder.mark_shift;
}

static s64 get_clock_offset(void)
{
	struct timespec64 offset = {};

	timens_add_monotonic(&offset);
	return timespec64_to_ns(&offset);
}

static size_t get_member_size(void)
{
	return sizeof(struct ralloc_member) + nr_cpu_ids * sizeof(struct ralloc_member_cpu *) +
	       sizeof(struct ralloc_shared_member) + RALLOC_CHUNK_SIZE + PAGE_SIZE;
}

int ralloc_shared_member_join(struct ralloc_member *member)
{
	struct ralloc_shared_heap *heap = ralloc_shared_heap_of(member->heap);
	struct ralloc_shared_member *shared __free(kfree) = NULL;
	struct ralloc_account *account;
	struct ralloc_control *control;

	/*
	 * A forked child must join before it can free. So joining uses the quota's reserve, and
	 * the cgroup's margin, which later chunks of the buffer leave alone.
	 */
	account = ralloc_account_create();
	member->account = account;
	if (!account || !ralloc_account_charge_reserve(account, get_member_size()))
		return -ENOMEM;
	control = ralloc_shared_buffer_get(&member->buffer, 0, RALLOC_USER_GFP);
	shared = kzalloc(sizeof(*shared), RALLOC_USER_GFP);
	if (!control || !shared)
		return -ENOMEM;
	if (!member->writable && !atomic_add_unless(&heap->nr_readers, 1, MAX_READERS))
		return -EUSERS;
	atomic_inc(&heap->user.base.account->mapper_count);
	refcount_inc(&heap->opens);
	mmgrab(member->vma.mm);

	member->buffer.account = account;
	ralloc_shared_heap_bind_buffer(heap, &member->buffer, member->id);
	init_tags(member, control);
	shared->member = member;
	shared->control = control;
	shared->serial = atomic64_inc_return(&heap->serial);
	shared->pid = get_pid(task_tgid(current));
	xa_init_flags(&shared->endpoints, XA_FLAGS_ALLOC | XA_FLAGS_ACCOUNT);
	control->serial = shared->serial;
	control->clock_offset_ns = get_clock_offset();

	guard(mutex)(&heap->lock);
	list_add(&shared->link, &heap->members);
	/* Publishes it to the walk in usage.c. */
	smp_store_release(&member->priv, no_free_ptr(shared));
	return 0;
}

/*
 * Visit, once each, the runs in which an object starts in a chunk that @marks has set. The
 * module marks only the start of a run, whose later pieces a split can leave past the chunk.
 */
void ralloc_walk_marked(struct ralloc_user_heap *heap, const u8 *marks,
			void (*visit)(struct ralloc_locked_run *locked, void *arg), void *arg)
{
	unsigned long base = ralloc_user_heap_start(heap), shift = get_mark_shift(heap);
	unsigned long start = base, limit;
	const u8 *mark = marks, *end = marks + RALLOC_MARKS;

	while (mark < end && (mark = memchr_inv(mark, 0, end - mark))) {
		start = max(start, base + ((mark - marks) << shift));
		mark = memchr(mark, 0, end - mark) ?: end;
		limit = base + ((mark - marks) << shift) + RALLOC_MAX_SPLIT_PAGES * PAGE_SIZE;
		start = ralloc_user_heap_walk(heap, start, limit, visit, arg);
		mark++;
	}
}

/* Owned, cached, in the large cache, or about to be sent. */
static bool is_member_tag(u16 tag, struct ralloc_member *member)
{
	if (tag > RALLOC_TAG_MEMBER)
		return (tag & RALLOC_TAG_MEMBER) == member->id;
	return tag && tag == ralloc_shared_member_of(member)->sender_tag;
}

static void sweep_run(struct ralloc_locked_run *locked, void *arg)
{
	struct ralloc_member *member = arg;
	struct ralloc_run *run = locked->run;
	unsigned int freed = 0;

	for (unsigned int i = 0; i < run->nregs; i++) {
		u16 tag = READ_ONCE(run->tags[i]);

		/* Another member may be freeing it too. */
		if (is_member_tag(tag, member) &&
		    cmpxchg(&run->tags[i], tag, RALLOC_TAG_FREE) == tag)
			freed += !__test_and_set_bit(i, run->free);
	}
	ralloc_bin_settle(locked->bin, run, freed);
}

void ralloc_shared_member_leave(struct ralloc_member *member)
{
	ralloc_shared_heap_close(ralloc_shared_heap_of(member->heap));
}

void ralloc_shared_member_reap(struct ralloc_member *member)
{
	struct ralloc_shared_heap *heap = ralloc_shared_heap_of(member->heap);
	struct ralloc_shared_member *shared_member = ralloc_shared_member_of(member);

	scoped_guard(mutex, &heap->lock)
		list_del(&shared_member->link);
	ralloc_endpoints_detach_member(member);
	/* A heap that nobody has open is about to end. */
	if (refcount_read(&heap->opens)) {
		if (member->writable)
			ralloc_walk_marked(member->heap, member->holder.marks, sweep_run, member);
		if (ralloc_shared_member_nr_pins(member))
			ralloc_retired_reclaim(heap);
	}
	if (shared_member->sender_tag)
		ida_free(&heap->sender_tags, shared_member->sender_tag);
	atomic_dec(&heap->user.base.account->mapper_count);
	if (!member->writable)
		atomic_dec(&heap->nr_readers);
	ralloc_watch_notify(member);
	put_pid(shared_member->pid);
	mmdrop(member->vma.mm);
	WRITE_ONCE(member->priv, NULL);
	kfree_rcu(shared_member, rcu);
}
