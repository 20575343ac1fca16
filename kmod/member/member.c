// SPDX-License-Identifier: GPL-2.0-only
/* The life of a member: joining, being found by its ioctls, and leaving. */
#include <linux/hashtable.h>
#include <linux/slab.h>

#include "member/member.h"

/* Members by address space and VMA. Readers use RCU. */
static DEFINE_HASHTABLE(members, 12);
static DEFINE_SPINLOCK(members_lock);

static unsigned long key_of(struct mm_struct *mm, unsigned long vma_start)
{
	return (unsigned long)mm ^ vma_start;
}

/* End the membership. Any further call does nothing. */
void ralloc_member_leave(struct ralloc_member *member)
{
	if (atomic_xchg(&member->left, true))
		return;
	spin_lock(&members_lock);
	hash_del_rcu(&member->hash);
	spin_unlock(&members_lock);
	if (member->heap->ops->leave)
		member->heap->ops->leave(member);
	ralloc_member_put(member);
}

static void release_vma(struct ralloc_vma_owner *owner)
{
	struct ralloc_member *member = container_of(owner, struct ralloc_member, vma);

	ralloc_member_leave(member);
	ralloc_member_put_storage(member);
}

/* Make the address space of @vma a member of @heap. It becomes the owner of @vma. */
struct ralloc_member *ralloc_member_join(struct ralloc_user_heap *heap, struct vm_area_struct *vma,
					 bool writable)
{
	struct ralloc_member *member;
	int error;

	if (vma->vm_end - vma->vm_start != heap->member_size)
		return ERR_PTR(-EINVAL);
	member = kvzalloc(struct_size(member, cpus, nr_cpu_ids), RALLOC_USER_GFP);
	if (!member)
		return ERR_PTR(-ENOMEM);
	member->heap = heap;
	member->writable = writable;
	ralloc_vma_owner_init(&member->vma, vma, release_vma);
	ralloc_shared_buffer_init(&member->buffer, NULL);
	ralloc_slot_pool_init(&member->slot_pool, &member->buffer, heap->member_size);
	refcount_set(&member->storage_ref, 1);

	/* Until it has a reference, nobody who finds it there will use it. */
	error = xa_alloc_cyclic(&heap->members, &member->id, member, XA_LIMIT(1, RALLOC_TAG_MEMBER),
				&heap->next_member, RALLOC_USER_GFP);
	if (error >= 0)
		error = heap->ops->join(member);
	if (error) {
		vma->vm_private_data = NULL;
		ralloc_member_destroy(member);
		return ERR_PTR(error == -EBUSY ? -EUSERS : error);
	}
	ralloc_user_heap_get(heap);
	refcount_inc(&member->storage_ref);

	/* The fields above come before the reference that lets others read them. */
	smp_wmb();
	refcount_set(&member->ref, 1);
	spin_lock(&members_lock);
	hash_add_rcu(members, &member->hash, key_of(member->vma.mm, member->vma.start));
	spin_unlock(&members_lock);
	return member;
}

/* Returns a reference, or NULL. */
struct ralloc_member *ralloc_member_find(struct mm_struct *mm, unsigned long vma_start)
{
	struct ralloc_member *member;

	rcu_read_lock();
	hash_for_each_possible_rcu(members, member, hash, key_of(mm, vma_start))
		if (member->vma.mm == mm && member->vma.start == vma_start &&
		    refcount_inc_not_zero(&member->ref))
			break;
	rcu_read_unlock();
	return member;
}

/* The first living member whose number is *@id or more. Returns a reference, or NULL. */
struct ralloc_member *ralloc_member_next(struct ralloc_user_heap *heap, unsigned long *id)
{
	struct ralloc_member *member;

	rcu_read_lock();
	while ((member = xa_find(&heap->members, id, ULONG_MAX, XA_PRESENT)) &&
	       !refcount_inc_not_zero(&member->ref))
		++*id;
	rcu_read_unlock();
	/* Pairs with the barrier in ralloc_member_join(). */
	smp_rmb();
	return member;
}

void ralloc_member_put(struct ralloc_member *member)
{
	if (unlikely(refcount_dec_and_test(&member->ref)))
		ralloc_reap_queue_add(member);
}
