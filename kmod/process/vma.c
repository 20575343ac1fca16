// SPDX-License-Identifier: GPL-2.0-only
#include <linux/sched/signal.h>

#include "process/vma.h"

void ralloc_vma_owner_init(struct ralloc_vma_owner *owner, struct vm_area_struct *vma,
			   void (*release)(struct ralloc_vma_owner *owner))
{
	*owner = (struct ralloc_vma_owner) {
		.mm = vma->vm_mm,
		.start = vma->vm_start,
		.vma_count = 1,
		.release = release,
	};
	vma->vm_private_data = owner;
}

/* VM_IO makes MADV_DOFORK fail, so a process cannot undo VM_DONTCOPY in @flags. */
void ralloc_vma_init(struct vm_area_struct *vma, const struct vm_operations_struct *ops,
		     vm_flags_t flags)
{
	vm_flags_mod(vma, VM_IO | VM_DONTEXPAND | VM_DONTDUMP | flags, 0);
	vma->vm_ops = ops;
}

void ralloc_vma_open(struct vm_area_struct *vma)
{
	struct ralloc_vma_owner *owner = vma->vm_private_data;

	owner->vma_count++;
}

/* A VMA that fork() has copied has no owner if the child's could not be allocated. */
void ralloc_vma_close(struct vm_area_struct *vma)
{
	struct ralloc_vma_owner *owner = vma->vm_private_data;

	if (!owner)
		return;
	WRITE_ONCE(owner->vma_count, owner->vma_count - 1);
	if (!owner->vma_count)
		owner->release(owner);
}

int ralloc_vma_refuse_split(struct vm_area_struct *vma, unsigned long addr)
{
	return -EINVAL;
}

int ralloc_vma_refuse_mremap(struct vm_area_struct *vma)
{
	return -EINVAL;
}

/*
 * A task that runs in @mm, or NULL. Call under RCU. A task gets its PID after the last
 * step of fork() that can fail, so a result also proves that @mm is complete. Until
 * then its VMA tree can hold the parent's VMAs, and not every kernel sets MMF_UNSTABLE
 * when a failed fork leaves them there.
 */
struct task_struct *ralloc_mm_find_task(struct mm_struct *mm)
{
	struct task_struct *task;

#ifdef CONFIG_MEMCG
	task = rcu_dereference(mm->owner);
	return task && pid_task(task_pid(task), PIDTYPE_PID) == task ? task : NULL;
#else
	struct task_struct *leader;

	for_each_process_thread(leader, task)
		if (READ_ONCE(task->mm) == mm && !(task->flags & PF_KTHREAD))
			return task;
	return NULL;
#endif
}
