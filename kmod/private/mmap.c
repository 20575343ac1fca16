// SPDX-License-Identifier: GPL-2.0-only
/* The mappings of a private heap's metadata: its member VMA, more slots and the page map. */
#include <linux/random.h>

#include "private/private_heap.h"

#define MMAP_MEMBER_VMA	RALLOC_MMAP_PRIVATE
#define MMAP_MAP	(RALLOC_MMAP_PRIVATE + BIT_ULL(RALLOC_MMAP_SHIFT))
#define MMAP_END	(MMAP_MAP + BIT_ULL(RALLOC_MMAP_SHIFT))

#define PLACE_TRIES	8
#define FIRST_MAP_BYTES	SZ_256K

/*
 * Make a heap in the second eighth of the caller's address space, or in the fourth if mmap()
 * starts that low, as it does with an unlimited stack. Returns its member VMA.
 */
long ralloc_private_heap_map(struct file *filp)
{
	unsigned long eighth = roundup_pow_of_two(STACK_TOP) / 8;
	unsigned long base = current->mm->mmap_base < 2 * eighth ? 3 * eighth : eighth;
	long member_vma_start = -EEXIST;

	for (int i = 0; i < PLACE_TRIES && member_vma_start == -EEXIST; i++) {
		member_vma_start = base + ALIGN_DOWN(get_random_long() % (eighth / 4), SZ_2M);
		member_vma_start = vm_mmap(filp, member_vma_start, ralloc_private_member_size(),
					   PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED_NOREPLACE,
					   MMAP_MEMBER_VMA);
	}
	return member_vma_start == -EEXIST ? -EADDRINUSE : member_vma_start;
}

/* A forked child may have no member; see ralloc_private_heap_fork(). */
static vm_fault_t member_fault(struct vm_fault *vmf)
{
	struct ralloc_member *member = ralloc_member_of_vma(vmf->vma);

	return member ? ralloc_shared_buffer_fault(&member->buffer, vmf) : VM_FAULT_SIGBUS;
}

/* A forked child gets none of the pages. */
static void member_open(struct vm_area_struct *vma)
{
	struct ralloc_member *member = ralloc_member_of_vma(vma);

	if (!member)
		return;
	if (member->vma.mm == vma->vm_mm) {
		ralloc_vma_open(vma);
		return;
	}
	vma->vm_private_data = NULL;
	ralloc_private_heap_fork(member, vma);
}

static const struct vm_operations_struct member_ops =
	RALLOC_OWNED_VMA_OPS(member_open, member_fault);

/* A child inherits the mapping, so it names its heap by the member VMA's address. */
static vm_fault_t window_fault(struct vm_fault *vmf)
{
	struct vm_area_struct *vma = vmf->vma;
	struct ralloc_member *member = ralloc_member_find(vma->vm_mm,
							  (unsigned long)vma->vm_private_data);
	vm_fault_t result = VM_FAULT_SIGBUS;

	if (!member)
		return result;
	if (member->heap->ops->call_kind == RALLOC_CALL_PRIVATE)
		result = ralloc_shared_buffer_fault(vmf->pgoff >= PFN_DOWN(MMAP_MAP) ?
						    &member->heap->entries : &member->buffer, vmf);
	ralloc_member_put(member);
	return result;
}

/* For the page map, and for the slots past the member VMA. */
static const struct vm_operations_struct window_ops = {
	.fault = window_fault,
};

static int mmap_member_vma(struct vm_area_struct *vma)
{
	struct ralloc_private_heap *heap = ralloc_private_heap_create(vma->vm_start,
								      ralloc_private_heap_limit());
	struct ralloc_member *member;

	if (!heap)
		return -ENOMEM;
	member = ralloc_member_join(&heap->user, vma, true);
	ralloc_user_heap_put(&heap->user);
	if (IS_ERR(member))
		return PTR_ERR(member);
	ralloc_vma_init(vma, &member_ops, 0);
	return 0;
}

/* @vma maps a buffer of @size bytes from @offset on. The buffer is @distance into the layout. */
static int mmap_window(struct vm_area_struct *vma, u64 offset, unsigned long size,
		       unsigned long distance)
{
	if (offset >= size || vma->vm_end - vma->vm_start > size - offset)
		return -EINVAL;
	ralloc_vma_init(vma, &window_ops, 0);
	vma->vm_private_data = (void *)(unsigned long)(vma->vm_start - offset - distance);
	return 0;
}

/* These are for the calls below, but a process that makes them itself gains nothing. */
int ralloc_private_heap_mmap(struct vm_area_struct *vma)
{
	u64 offset = (u64)vma->vm_pgoff << PAGE_SHIFT;

	if (!(vma->vm_flags & VM_SHARED) || offset >= MMAP_END)
		return -EINVAL;
	if (offset == MMAP_MEMBER_VMA)
		return IS_ALIGNED(vma->vm_start, SZ_2M) ? mmap_member_vma(vma) : -EINVAL;
	if (offset < MMAP_MAP)
		return mmap_window(vma, offset - MMAP_MEMBER_VMA, ralloc_private_slots_limit(), 0);

	if (vma->vm_flags & VM_WRITE)
		return -EACCES;
	vm_flags_mod(vma, 0, VM_MAYWRITE);
	return mmap_window(vma, offset - MMAP_MAP,
			   PFN_DOWN(ralloc_private_heap_limit()) * sizeof(struct ralloc_map_entry),
			   ralloc_private_heap_map_address(0));
}

static bool is_window(unsigned long addr)
{
	struct vm_area_struct *vma;
	bool found;

	mmap_read_lock(current->mm);
	vma = vma_lookup(current->mm, addr);
	found = vma && vma->vm_ops == &window_ops;
	mmap_read_unlock(current->mm);
	return found;
}

/* Map @length more bytes of the buffer at @start, of which *@size are mapped. Hold @grow_lock. */
static int extend_window(struct file *filp, u64 offset, int prot, unsigned long start,
			 unsigned long *size, unsigned long length)
{
	long result = vm_mmap(filp, start + *size, length, prot, MAP_SHARED | MAP_FIXED_NOREPLACE,
			      offset + *size);

	/* A fork can come between the mapping and the note of it. */
	if (IS_ERR_VALUE(result) && !(result == -EEXIST && is_window(start + *size)))
		return -ENOMEM;
	WRITE_ONCE(*size, *size + length);
	return 0;
}

/* Double the mapped part of the page map until it covers @npages. Hold @grow_lock. */
int ralloc_private_heap_map_entries(struct ralloc_private_heap *heap, struct file *filp,
				    unsigned long npages)
{
	int error = 0;

	while (!error && heap->map_bytes < npages * sizeof(struct ralloc_map_entry))
		error = extend_window(filp, MMAP_MAP, PROT_READ,
				      ralloc_private_heap_map_address(heap->member_vma_start),
				      &heap->map_bytes, heap->map_bytes ?: FIRST_MAP_BYTES);
	return error;
}

/* Double the mapped slots until a stack that did not fit would. A failure leaves it smaller. */
void ralloc_private_heap_map_slots(struct ralloc_member *member, struct file *filp)
{
	struct ralloc_private_heap *heap = ralloc_private_heap_of(member->heap);
	struct ralloc_slot_pool *pool = &member->slot_pool;
	unsigned long requested = READ_ONCE(pool->requested_limit);

	if (likely(!requested))
		return;
	WRITE_ONCE(pool->requested_limit, 0);
	guard(mutex)(&heap->grow_lock);
	while (pool->limit < requested && pool->limit < ralloc_private_slots_limit()) {
		unsigned long length = min(pool->limit - ralloc_member_size(0),
					   ralloc_private_slots_limit() - pool->limit);

		if (extend_window(filp, MMAP_MEMBER_VMA, PROT_READ | PROT_WRITE, member->vma.start,
				  &pool->limit, length))
			break;
	}
}
