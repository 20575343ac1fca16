// SPDX-License-Identifier: GPL-2.0-only
/*
 * A member ends with its VMA, but a reader of /proc can keep the address space of a process
 * that has exited, even after waitpid() has returned. So a call whose result such a member
 * could change ends it first.
 */
#include "shared/shared_member.h"

static bool has_exited(struct ralloc_member *member)
{
	struct task_struct *joiner;

	guard(rcu)();
	joiner = pid_task(ralloc_shared_member_of(member)->pid, PIDTYPE_TGID);
	if (joiner && READ_ONCE(joiner->mm) == member->vma.mm)
		return false;
#ifdef CONFIG_MEMCG
	/* Unlike ralloc_mm_find_task(), this is never wrong about a living address space. */
	return !rcu_access_pointer(member->vma.mm->owner);
#else
	return !ralloc_mm_find_task(member->vma.mm);
#endif
}

/*
 * Whether @member, which is not reaped yet, is still a member. If no task runs in its address
 * space, this ends it. The caller must not hold the registry's lock.
 */
bool ralloc_member_check_alive(struct ralloc_member *member)
{
	if (!atomic_read(&member->left) && has_exited(member))
		ralloc_member_leave(member);
	return !atomic_read(&member->left);
}

/* With @stop_at_living, this is only as much as it takes to close a heap that nobody uses. */
void ralloc_shared_heap_remove_exited(struct ralloc_shared_heap *heap, bool stop_at_living)
{
	struct ralloc_member *member;

	for (unsigned long id = 0; (member = ralloc_member_next(&heap->user, &id)); id++) {
		bool alive = ralloc_member_check_alive(member);

		ralloc_member_put(member);
		if (alive && stop_at_living)
			break;
		cond_resched();
	}
}
