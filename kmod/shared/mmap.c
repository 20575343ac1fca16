// SPDX-License-Identifier: GPL-2.0-only
/* The mappings of shared heaps. */
#include "shared/file.h"

/* The VMA then does not hold the device file, which would keep the heap's name in use. */
static void set_buffer_file(struct vm_area_struct *vma, struct ralloc_shared_heap *heap,
			    const struct ralloc_shared_buffer *buffer)
{
	vma->vm_pgoff = PFN_DOWN(buffer->mapping_offset);
	vma_set_file(vma, heap->store.mapped_file);
}

static void page_map_open(struct vm_area_struct *vma)
{
	ralloc_user_heap_get(vma->vm_private_data);
}

static void page_map_close(struct vm_area_struct *vma)
{
	ralloc_user_heap_put(vma->vm_private_data);
}

static vm_fault_t page_map_fault(struct vm_fault *vmf)
{
	struct ralloc_user_heap *heap = vmf->vma->vm_private_data;

	return ralloc_shared_buffer_fault_sparse(&heap->entries, vmf);
}

static const struct vm_operations_struct page_map_ops = {
	.open = page_map_open,
	.close = page_map_close,
	.fault = page_map_fault,
};

static int mmap_page_map(struct ralloc_shared_heap *heap, struct vm_area_struct *vma)
{
	if (vma->vm_end - vma->vm_start > ralloc_user_heap_map_size(&heap->user))
		return -EINVAL;
	if (vma->vm_flags & VM_WRITE)
		return -EACCES;
	vm_flags_mod(vma, VM_DONTEXPAND | VM_DONTDUMP | VM_IO, VM_MAYWRITE);
	set_buffer_file(vma, heap, &heap->user.entries);
	vma->vm_ops = &page_map_ops;
	vma->vm_private_data = &heap->user;
	page_map_open(vma);
	return 0;
}

/* On a CPU where the member has no caches yet, the placeholder's stacks are empty and full. */
static vm_fault_t member_fault(struct vm_fault *vmf)
{
	return ralloc_shared_buffer_fault_sparse(&ralloc_member_of_vma(vmf->vma)->buffer, vmf);
}

static const struct vm_operations_struct member_ops =
	RALLOC_OWNED_VMA_OPS(ralloc_vma_open, member_fault);

/* A forked child does not share the membership. */
static int mmap_member(struct ralloc_shared_heap *heap, struct vm_area_struct *vma, bool writable)
{
	struct ralloc_member *member = ralloc_member_join(&heap->user, vma, writable);

	if (IS_ERR(member))
		return PTR_ERR(member);
	set_buffer_file(vma, heap, &member->buffer);
	ralloc_vma_init(vma, &member_ops, VM_DONTCOPY);
	return 0;
}

int ralloc_shared_heap_mmap(struct file *filp, struct vm_area_struct *vma)
{
	bool writable;
	struct ralloc_shared_heap *heap = ralloc_file_get_heap(filp, &writable);

	if (!heap)
		return -EBADFD;
	if (!(vma->vm_flags & VM_SHARED))
		return -EINVAL;

	switch (vma->vm_pgoff) {
	case RALLOC_MMAP_DATA >> PAGE_SHIFT:
		if (vma->vm_start != ralloc_user_heap_start(&heap->user))
			return -EINVAL;
		return ralloc_store_mmap(&heap->store, vma, writable, 0);
	case RALLOC_MMAP_MAP >> PAGE_SHIFT:
		return mmap_page_map(heap, vma);
	case RALLOC_MMAP_TAGS >> PAGE_SHIFT:
		return ralloc_store_mmap(&heap->tags.store, vma, writable, VM_DONTDUMP);
	case RALLOC_MMAP_MEMBER >> PAGE_SHIFT:
		return mmap_member(heap, vma, writable);
	default:
		return -EINVAL;
	}
}
