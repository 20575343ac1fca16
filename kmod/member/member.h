/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RALLOC_MEMBER_MEMBER_H
#define RALLOC_MEMBER_MEMBER_H

#include <linux/refcount.h>

#include "core/tcache.h"
#include "member/slot_pool.h"
#include "member/user_heap.h"
#include "process/vma.h"

/* A member's caches on one CPU, made when it first needs them there. */
struct ralloc_member_cpu {
	struct ralloc_tcache tcache;
	struct ralloc_member *member;
	struct ralloc_tbin tbins[];	/* by class */
};

/*
 * One address space's membership of a heap. It lasts as long as its member VMA, or until
 * no task runs in that address space. Then it leaves the hash table, and after its last
 * ioctl has returned it is reaped.
 */
struct ralloc_member {
	struct hlist_node hash;
	struct ralloc_vma_owner vma;	/* its @mm and @start are the hash key */
	refcount_t ref;			/* one until it leaves, and one per user */
	struct ralloc_user_heap *heap;
	struct ralloc_holder holder;	/* this and the next two are zero without tags */
	u16 plain_tag;			/* for a new object */
	u16 owned_tag;			/* likewise, with RALLOC_ALLOC_OWNED */
	u32 id;
	bool writable;
	bool corrupt;			/* EUCLEAN is yet to be reported */
	struct ralloc_account *account;	/* its own, which pays for @buffer and @cpus; or NULL */
	struct ralloc_shared_buffer buffer;
	struct ralloc_slot_pool slot_pool;
	atomic_t left;			/* ralloc_member_leave() has been called */
	refcount_t storage_ref;		/* of this structure: the VMA's, and the reaper's */
	void *priv;			/* the kind's, from its @join to its @reap */
	struct list_head reap_link;	/* in its heap's reap queue */
	struct rcu_head rcu;
	struct ralloc_member_cpu *cpus[];
};

static inline struct ralloc_member *ralloc_member_of_vma(const struct vm_area_struct *vma)
{
	struct ralloc_vma_owner *owner = vma->vm_private_data;

	return owner ? container_of(owner, struct ralloc_member, vma) : NULL;
}

/* The length of a member VMA that has @slot_bytes for the slots of all stacks. */
static inline unsigned long ralloc_member_size(unsigned long slot_bytes)
{
	return ALIGN(ralloc_cpu_stacks_offset(nr_cpu_ids) + slot_bytes, RALLOC_CHUNK_SIZE);
}

struct ralloc_member *ralloc_member_join(struct ralloc_user_heap *heap, struct vm_area_struct *vma,
					 bool writable);
void ralloc_member_leave(struct ralloc_member *member);
struct ralloc_member *ralloc_member_find(struct mm_struct *mm, unsigned long vma_start);
struct ralloc_member *ralloc_member_next(struct ralloc_user_heap *heap, unsigned long *id);
void ralloc_member_put(struct ralloc_member *member);

/* The body holds a reference to @member, and must not break out. */
#define ralloc_for_each_member(member, heap, id)				\
	for ((id) = 0; ((member) = ralloc_member_next(heap, &(id)));		\
	     ralloc_member_put(member), (id)++, cond_resched())

#define ralloc_for_each_member_cpu(member_cpu, member)				\
	for ((member_cpu) = ralloc_member_cpu_from(member, 0); (member_cpu);	\
	     (member_cpu) = ralloc_member_cpu_from(member, (member_cpu)->tcache.cpu + 1))

struct ralloc_member_cpu *ralloc_member_cpu_from(struct ralloc_member *member, unsigned int cpu);
struct ralloc_member_cpu *ralloc_member_cpu_create(struct ralloc_member *member, unsigned int cpu);
void ralloc_member_cpus_destroy(struct ralloc_member *member);

/* The member's caches on @cpu, or NULL if it has none there yet. */
static inline struct ralloc_member_cpu *ralloc_member_cpu_lookup(struct ralloc_member *member,
								 unsigned int cpu)
{
	/* Pairs with the cmpxchg() that installs it. */
	return smp_load_acquire(&member->cpus[cpu]);
}

/* The caller's CPU a moment ago, or NULL for lack of memory. */
static inline struct ralloc_member_cpu *ralloc_member_cpu(struct ralloc_member *member)
{
	unsigned int cpu = raw_smp_processor_id();

	return ralloc_member_cpu_lookup(member, cpu) ?: ralloc_member_cpu_create(member, cpu);
}

#endif
