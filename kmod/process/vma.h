/* SPDX-License-Identifier: GPL-2.0-only */
/* Mappings whose lifetime is that of an object: a member, or a mutator. */
#ifndef RALLOC_PROCESS_VMA_H
#define RALLOC_PROCESS_VMA_H

#include <linux/mm.h>

/*
 * Embedded in that object, and stored in vm_private_data. The VMA cannot be split or
 * moved, but a refused mremap() opens and closes a second one, hence the count.
 */
struct ralloc_vma_owner {
	struct mm_struct *mm;		/* holds no reference */
	unsigned long start;
	unsigned int vma_count;		/* under the mmap write lock */
	void (*release)(struct ralloc_vma_owner *owner);
};

void ralloc_vma_owner_init(struct ralloc_vma_owner *owner, struct vm_area_struct *vma,
			   void (*release)(struct ralloc_vma_owner *owner));
void ralloc_vma_init(struct vm_area_struct *vma, const struct vm_operations_struct *ops,
		     vm_flags_t flags);
void ralloc_vma_open(struct vm_area_struct *vma);
void ralloc_vma_close(struct vm_area_struct *vma);
int ralloc_vma_refuse_split(struct vm_area_struct *vma, unsigned long addr);
int ralloc_vma_refuse_mremap(struct vm_area_struct *vma);
struct task_struct *ralloc_mm_find_task(struct mm_struct *mm);

#define RALLOC_OWNED_VMA_OPS(open_fn, fault_fn) {	\
	.open = open_fn,				\
	.close = ralloc_vma_close,			\
	.may_split = ralloc_vma_refuse_split,		\
	.mremap = ralloc_vma_refuse_mremap,		\
	.fault = fault_fn,				\
}

#endif
