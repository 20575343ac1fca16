// SPDX-License-Identifier: GPL-2.0-only
/*
 * Mappings of a store. They are shmem's, except that a fault never allocates: addresses
 * that the heap does not hold show the placeholder page.
 */
#include <linux/sched/coredump.h>

#include "shared/store.h"

static const struct vm_operations_struct *get_shmem_ops(struct vm_area_struct *vma)
{
	return vma->vm_private_data;
}

/*
 * A fault that the kernel takes for the process fails at a hole. That ends the populating
 * of mlockall() and MAP_POPULATE, and makes a core dump skip the page.
 */
static vm_fault_t store_fault(struct vm_fault *vmf)
{
	struct file *file = vmf->vma->vm_file;
	struct xarray *pages = &file->f_mapping->i_pages;

	if (xa_load(pages, vmf->pgoff))
		return get_shmem_ops(vmf->vma)->fault(vmf);
	if (!(vmf->flags & FAULT_FLAG_USER))
		return VM_FAULT_SIGBUS;
	return ralloc_placeholder_fault(ralloc_store_placeholder(file), vmf, pages, vmf->pgoff);
}

/*
 * A core dump includes a VMA that has a name, and by default no other VMA of a linked file.
 * So it has those that start within the file's size. The library splits its mapping.
 */
static const char *store_name(struct vm_area_struct *vma)
{
	if ((vma->vm_flags & VM_DONTDUMP) || !mm_flags_test(MMF_DUMP_ANON_SHARED, vma->vm_mm))
		return NULL;
	return vma->vm_pgoff < PFN_UP(i_size_read(file_inode(vma->vm_file))) ? "ralloc" : NULL;
}

/* VMAs that have this operation are not merged. */
static void store_close(struct vm_area_struct *vma)
{
}

#ifdef CONFIG_NUMA
static int store_set_policy(struct vm_area_struct *vma, struct mempolicy *policy)
{
	return get_shmem_ops(vma)->set_policy(vma, policy);
}
#endif

static const struct vm_operations_struct store_ops = {
	.fault = store_fault,
	.map_pages = filemap_map_pages,
	.name = store_name,
	.close = store_close,
#ifdef CONFIG_NUMA
	.set_policy = store_set_policy,
#endif
};

/* Turn @vma into a mapping of the store from its start, with @flags added. */
int ralloc_store_mmap(struct ralloc_store *store, struct vm_area_struct *vma, bool writable,
		      vm_flags_t flags)
{
	int error;

	if (vma->vm_end - vma->vm_start > store->size)
		return -EINVAL;
	if (!writable && (vma->vm_flags & VM_WRITE))
		return -EACCES;

	vm_flags_mod(vma, flags, writable ? 0 : VM_MAYWRITE | VM_SHARED);
	vma->vm_pgoff = 0;
	vma_set_file(vma, store->file);
	error = vfs_mmap(store->file, vma);
	if (error)
		return error;
	vma_set_file(vma, store->mapped_file);
	vma->vm_private_data = (void *)vma->vm_ops;
	vma->vm_ops = &store_ops;
	return 0;
}
