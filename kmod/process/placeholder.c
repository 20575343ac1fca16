// SPDX-License-Identifier: GPL-2.0-only
/*
 * A placeholder is one zeroed page that a mapping shows wherever its memory does not
 * exist yet. Touching such addresses therefore takes no memory, and cannot fail.
 */
#include <linux/pagemap.h>

#include "process/shared_buffer.h"

/*
 * Handle a fault for which @pages has no entry at @index. *@placeholder starts as NULL, and
 * its owner puts the page. Allocating it can call the OOM killer, as a page table can.
 */
vm_fault_t ralloc_placeholder_fault(struct page **placeholder, struct vm_fault *vmf,
				    struct xarray *pages, unsigned long index)
{
	struct page *page = READ_ONCE(*placeholder);

	if (!page) {
		page = alloc_page(GFP_KERNEL_ACCOUNT | __GFP_ZERO | __GFP_NOWARN);
		if (!page)
			return VM_FAULT_OOM;
		if (cmpxchg(placeholder, NULL, page)) {
			put_page(page);
			return VM_FAULT_NOPAGE;
		}
	}
	/* The lock is held until the page is mapped. Pairs with ralloc_placeholder_unmap(). */
	lock_page(page);
	if (xa_load(pages, index)) {
		unlock_page(page);
		return VM_FAULT_NOPAGE;
	}
	get_page(page);
	vmf->page = page;
	return VM_FAULT_LOCKED;
}

/* Memory has been added at @offset of @mapping, so remove the placeholder from there. */
void ralloc_placeholder_unmap(struct page **placeholder, struct address_space *mapping,
			      loff_t offset, loff_t length)
{
	struct page *page;
	bool mapped;

	/* Either a fault finds the new memory, or this finds its placeholder. */
	smp_mb();
	page = READ_ONCE(*placeholder);
	if (!page)
		return;
	lock_page(page);
	mapped = folio_mapped(page_folio(page));
	unlock_page(page);
	if (mapped)
		unmap_mapping_range(mapping, offset, length, true);
}
