// SPDX-License-Identifier: GPL-2.0-only
/* Allocations of more than a page that need not be physically contiguous. */
#include <linux/module.h>
#include <linux/ralloc.h>

/*
 * Contiguous pages are not worth reclaim when vmalloc can do without them. The kernel's
 * kvmalloc() applies its own policy to the caller's flags.
 */
void *__ralloc_kvmalloc(size_t size, unsigned long align, gfp_t gfp, int node)
{
	gfp_t contiguous_gfp = (gfp & ~(__GFP_DIRECT_RECLAIM | __GFP_NOFAIL)) | __GFP_NOWARN;

	return ralloc_kmalloc_node(__ralloc_align_size(size, align), contiguous_gfp, node) ?:
	       kvmalloc_node_align(size, align, gfp, node);
}
EXPORT_SYMBOL_GPL(__ralloc_kvmalloc);

/**
 * ralloc_kvfree_sensitive() - wipe the start of an allocation and free it
 * @obj: as for ralloc_kfree()
 * @size: how many bytes to wipe
 */
void ralloc_kvfree_sensitive(const void *obj, size_t size)
{
	if (ZERO_OR_NULL_PTR(obj))
		return;
	memzero_explicit((void *)obj, size);
	ralloc_kfree(obj);
}
EXPORT_SYMBOL_GPL(ralloc_kvfree_sensitive);
