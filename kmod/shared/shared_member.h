/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RALLOC_SHARED_SHARED_MEMBER_H
#define RALLOC_SHARED_SHARED_MEMBER_H

#include "shared/shared_heap.h"

struct ralloc_member_usage {
	u64 owned, cached;	/* in bytes */
};

/* The state that only members of shared heaps have. It is the member's @priv. */
struct ralloc_shared_member {
	struct ralloc_member *member;
	struct ralloc_control *control;	/* untrusted */
	u64 serial;
	struct pid *pid;		/* of the process that joined */
	struct list_head link;		/* in the heap's @members; under the heap's lock */
	struct xarray endpoints;	/* in streams, by id; likewise */
	u16 sender_tag;			/* zero until it first attaches as a sender; likewise */
	/* Under the heap's @usage_lock: the result of the last walk, and of one in progress. */
	struct ralloc_member_usage usage, pending_usage;
	struct rcu_head rcu;
};

static inline struct ralloc_shared_member *ralloc_shared_member_of(struct ralloc_member *member)
{
	return member->priv;
}

static inline struct ralloc_control *ralloc_member_control(struct ralloc_member *member)
{
	return ralloc_shared_member_of(member)->control;
}

/* Say that the member's tag is about to go on the object at @addr. */
static inline void ralloc_member_mark(struct ralloc_member *member, unsigned long addr)
{
	WRITE_ONCE(member->holder.marks[(addr - ralloc_user_heap_start(member->heap)) >>
					member->holder.mark_shift], 1);
}

static inline unsigned int ralloc_shared_member_nr_pins(struct ralloc_member *member)
{
	return min_t(u32, READ_ONCE(ralloc_member_control(member)->nr_pins), RALLOC_PINS);
}

int ralloc_shared_member_join(struct ralloc_member *member);
void ralloc_shared_member_leave(struct ralloc_member *member);
void ralloc_shared_member_reap(struct ralloc_member *member);
void ralloc_walk_marked(struct ralloc_user_heap *heap, const u8 *marks,
			void (*visit)(struct ralloc_locked_run *locked, void *arg), void *arg);

/* usage.c */
int ralloc_shared_member_usage(struct ralloc_shared_heap *heap, struct ralloc_ioc_usage *usage);

/* watch.c */
int ralloc_watch_open(struct ralloc_shared_heap *heap, bool writable);
void ralloc_watch_notify(struct ralloc_member *member);
int ralloc_watchers_init(struct ralloc_shared_heap *heap);
size_t ralloc_watchers_get_size(struct ralloc_shared_heap *heap);
void ralloc_watchers_release(struct ralloc_shared_heap *heap);

/* liveness.c */
bool ralloc_member_check_alive(struct ralloc_member *member);
void ralloc_shared_heap_remove_exited(struct ralloc_shared_heap *heap, bool stop_at_living);

#endif
