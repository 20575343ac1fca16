// SPDX-License-Identifier: GPL-2.0-only
/* The mappings of a collected heap. Each holds the file, and so the heap. */
#include "collected/mutator.h"
#include "collected/pages.h"

static vm_fault_t data_fault(struct vm_fault *vmf)
{
	return ralloc_barrier_fault(vmf->vma->vm_private_data, vmf);
}

/*
 * Mapping needs the heap's lock, which cannot be taken here. But without this
 * method a fault gives up its VMA lock and starts again under mmap_lock.
 */
static vm_fault_t data_map_pages(struct vm_fault *vmf, pgoff_t start, pgoff_t end)
{
	return 0;
}

static const struct vm_operations_struct data_ops = {
	.map_pages = data_map_pages,
	.may_split = ralloc_vma_refuse_split,
	.mremap = ralloc_vma_refuse_mremap,
	.fault = data_fault,
};

static int mmap_data(struct ralloc_collected_heap *heap, struct vm_area_struct *vma)
{
	if (vma->vm_start != heap->base ||
	    vma->vm_end - vma->vm_start != ralloc_collected_heap_size(heap))
		return -EINVAL;
	vm_flags_mod(vma, VM_PFNMAP | VM_IO | VM_DONTEXPAND | VM_DONTDUMP, 0);
	vma->vm_ops = &data_ops;
	vma->vm_private_data = heap;
	return 0;
}

static vm_fault_t thread_fault(struct vm_fault *vmf)
{
	struct ralloc_mutator *mutator = container_of(vmf->vma->vm_private_data,
						      struct ralloc_mutator, vma);

	if (vmf->address >= vmf->vma->vm_end - PAGE_SIZE)
		return VM_FAULT_SIGSEGV;
	return ralloc_shared_buffer_fault(&mutator->buffer, vmf);
}

static const struct vm_operations_struct thread_ops =
	RALLOC_OWNED_VMA_OPS(ralloc_vma_open, thread_fault);

static int mmap_thread(struct ralloc_collected_heap *heap, struct vm_area_struct *vma)
{
	struct ralloc_mutator *mutator;

	if (vma->vm_end - vma->vm_start != heap->thread_size)
		return -EINVAL;
	mutator = ralloc_mutator_attach(heap, vma);
	if (IS_ERR(mutator))
		return PTR_ERR(mutator);
	ralloc_vma_init(vma, &thread_ops, VM_DONTCOPY);
	return 0;
}

int ralloc_collected_mmap(struct file *filp, struct vm_area_struct *vma)
{
	if (!(vma->vm_flags & VM_SHARED))
		return -EINVAL;

	switch (vma->vm_pgoff) {
	case RALLOC_GC_MMAP_DATA >> PAGE_SHIFT:
		return mmap_data(filp->private_data, vma);
	case RALLOC_GC_MMAP_THREAD >> PAGE_SHIFT:
		return mmap_thread(filp->private_data, vma);
	default:
		return -EINVAL;
	}
}
