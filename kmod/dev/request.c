// SPDX-License-Identifier: GPL-2.0-only
/*
 * Commands that arrive as page faults; see struct ralloc_request_slot.
 *
 * A malloc cannot hold a descriptor, whose number belongs to the program, nor make a
 * system call that libc's would not, which a seccomp filter may forbid. The mapping
 * has no state but its page table entries, so a forked child can use it as it is.
 */
#include <linux/file.h>
#include <linux/uaccess.h>

#include "dev/dev.h"
#include "private/private_heap.h"

static_assert(RALLOC_REQUEST_SLOTS <= PAGE_SIZE);

static int set_zero_pte(pte_t *pte, unsigned long addr, void *arg)
{
	struct vm_area_struct *vma = arg;

	if (pte_none(ptep_get(pte)))
		set_pte_at(vma->vm_mm, addr, pte,
			   pte_mkspecial(mk_pte(ZERO_PAGE(addr), vma->vm_page_prot)));
	return 0;
}

/*
 * Let the faulting read complete. The first page of each half then unmaps the other
 * half, so one TLB flush serves many requests. In that order, concurrent faults cannot
 * leave both first pages mapped, so there is always a page that faults.
 */
static int map_request_page(struct vm_area_struct *vma, unsigned long addr)
{
	unsigned long middle = vma->vm_start + (vma_pages(vma) / 2 << PAGE_SHIFT);
	/* vmf_insert_pfn() would search the memory types on x86, for each request. */
	int error = apply_to_page_range(vma->vm_mm, addr, PAGE_SIZE, set_zero_pte, vma);

	if (addr == vma->vm_start)
		zap_special_vma_range(vma, middle, vma->vm_end - middle);
	else if (addr == middle)
		zap_special_vma_range(vma, vma->vm_start, middle - vma->vm_start);
	return error;
}

/* A read can fault again after its command is done, and then finds none in the slot. */
static int serve_slot(struct file *filp, struct ralloc_request_slot __user *user_slot,
		      bool may_create)
{
	struct ralloc_request_slot slot;

	if (copy_from_user(&slot, user_slot, sizeof(slot)))
		return -EFAULT;
	if (!slot.command)
		return 0;

	slot.status = (ralloc_seccomp_depth() ? RALLOC_STATUS_SECCOMP : 0) |
		      (ralloc_task_rseq(current) ? RALLOC_STATUS_RSEQ : 0);
	if (slot.command == RALLOC_IOC_CREATE_PRIVATE && !may_create)
		slot.result = -EPERM;
	else
		ralloc_dev_run_request(filp, &slot);
	slot.command = 0;
	return copy_to_user(user_slot, &slot, sizeof(slot)) ? -EFAULT : 0;
}

/* Commands map memory and touch user addresses, so this drops the fault's lock first. */
static vm_fault_t request_fault(struct vm_fault *vmf)
{
	struct vm_area_struct *vma = vmf->vma;
	struct ralloc_request_slot __user *table =
		u64_to_user_ptr(((u64)vma->vm_pgoff << PAGE_SHIFT) - RALLOC_MMAP_REQUEST);
	bool may_create = (unsigned long)vma->vm_private_data == ralloc_seccomp_depth();
	struct file *filp = vma->vm_file;

	/* Only the process's own instruction will do. An IOMMU's handler keeps the lock. */
	if ((vmf->flags & (FAULT_FLAG_USER | FAULT_FLAG_REMOTE)) != FAULT_FLAG_USER)
		return VM_FAULT_SIGBUS;
	if (map_request_page(vma, vmf->address))
		return VM_FAULT_OOM;

	/* The reference keeps the module loaded. Its put is deferred until user mode. */
	get_file(filp);
	release_fault_lock(vmf);
	if (serve_slot(filp, table + vmf->real_address % RALLOC_REQUEST_SLOTS, may_create))
		force_sig(SIGSEGV);
	fput(filp);
	return VM_FAULT_NOPAGE | VM_FAULT_COMPLETED;
}

/* Only a VMA with this operation has its faults handled without the mmap lock. */
static vm_fault_t map_no_pages(struct vm_fault *vmf, pgoff_t first, pgoff_t last)
{
	return 0;
}

static const struct vm_operations_struct request_ops = {
	.may_split = ralloc_vma_refuse_split,
	.mremap = ralloc_vma_refuse_mremap,
	.fault = request_fault,
	.map_pages = map_no_pages,
};

int ralloc_request_mmap(struct vm_area_struct *vma)
{
	if (!(vma->vm_flags & VM_SHARED) || vma_pages(vma) < 2)
		return -EINVAL;
	if (vma->vm_flags & VM_WRITE)
		return -EACCES;
	vm_flags_mod(vma, VM_PFNMAP, VM_MAYWRITE);
	ralloc_vma_init(vma, &request_ops, 0);
	vma->vm_private_data = (void *)ralloc_seccomp_depth();
	return 0;
}
