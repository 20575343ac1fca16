// SPDX-License-Identifier: GPL-2.0-only
/* Foreign pointers: those of slab and of vmalloc, which go back to their allocator. */
#include <linux/vmalloc.h>

#include "kernel/foreign.h"

/*
 * Whether @obj can be an allocation of slab or of vmalloc. Only slab knows where
 * the objects in its pages start, so an interior pointer there passes.
 */
bool ralloc_is_foreign(const void *obj)
{
	struct page *head;

	if (!virt_addr_valid(obj))
		return is_vmalloc_addr(obj) && PAGE_ALIGNED(obj);
	head = virt_to_head_page(obj);
	if (PageSlab(head))
		return true;
	return PageLargeKmalloc(head) && __pa(obj) == PFN_PHYS(page_to_pfn(head));
}

/* Free @obj if it is foreign, and return whether it was. */
bool ralloc_foreign_try_free(const void *obj)
{
	if (!ralloc_is_foreign(obj))
		return false;
	kvfree(obj);
	return true;
}

/* No exported function has the size of a vmalloc area, but each ends at a guard page. */
size_t ralloc_foreign_get_size(const void *obj)
{
	size_t size = 0;

	if (!is_vmalloc_addr(obj))
		return ksize(obj);
	while (vmalloc_to_page(obj + size))
		size += PAGE_SIZE;
	return size;
}

void ralloc_foreign_free_sensitive(const void *obj)
{
	struct page *page;

	if (!is_vmalloc_addr(obj)) {
		kfree_sensitive(obj);
		return;
	}
	/* By the direct map, since KASAN guards the area's bytes past the requested size. */
	for (size_t offset = 0; (page = vmalloc_to_page(obj + offset)); offset += PAGE_SIZE)
		memzero_explicit(page_address(page), PAGE_SIZE);
	vfree(obj);
}

/* The result is foreign too, so code that frees it with kfree() or kvfree() stays correct. */
void *ralloc_foreign_realloc(const void *obj, size_t size, unsigned long align, gfp_t gfp, int node,
			     bool allow_vmalloc)
{
	if (!size) {
		kvfree(obj);
		return ZERO_SIZE_PTR;
	}
	if (allow_vmalloc || is_vmalloc_addr(obj))
		return kvrealloc_node_align(obj, size, align, gfp, node);
	return krealloc_node_align(obj, size, align, gfp, node);
}
