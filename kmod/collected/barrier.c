// SPDX-License-Identifier: GPL-2.0-only
/*
 * The page barrier. A page enters a process's page tables only here, under the
 * heap's lock and after it has been scanned. The entries are special, so nothing
 * can pin a page, and unmapping it ends all access to it.
 */
#include "collected/copy.h"

/* A fault that needs no scan maps its neighbours too, within an aligned stretch. */
#define AROUND	RALLOC_CBLOCK_SIZE

static_assert(RALLOC_UNMAP_SIZE % AROUND == 0);

/* Offsets in the span. */
struct extent {
	unsigned long start, end;
};

struct insertion {
	struct vm_area_struct *vma;
	const unsigned long *entry;
};

static int insert_one(pte_t *pte, unsigned long addr, void *data)
{
	struct insertion *insertion = data;
	struct vm_area_struct *vma = insertion->vma;
	unsigned long pfn = PHYS_PFN(__pa(ralloc_cpage_words(*insertion->entry++)));

	if (pte_none(ptep_get(pte)))
		set_pte_at(vma->vm_mm, addr, pte, pte_mkspecial(pfn_pte(pfn, vma->vm_page_prot)));
	return 0;
}

/* vmf_insert_pfn() would walk the page tables, and x86's memory types, for each page. */
static vm_fault_t insert_pages(struct ralloc_collected_heap *heap, struct vm_area_struct *vma,
			       unsigned long view, struct extent range)
{
	unsigned long start = max(view + range.start, vma->vm_start);
	unsigned long end = min(view + range.end, vma->vm_end);
	struct insertion insertion = { vma, ralloc_cpage(heap, start - view) };

	if (apply_to_page_range(vma->vm_mm, start, end - start, insert_one, &insertion))
		return VM_FAULT_OOM;
	return VM_FAULT_NOPAGE;
}

/* Grow @range, a page that is not gray, over others of its kind within @bounds. */
static void widen_range(struct ralloc_collected_heap *heap, struct extent *range,
			struct extent bounds)
{
	unsigned long *entry = ralloc_cpage(heap, range->start), flags = offset_in_page(*entry);
	unsigned long mask = ~(PAGE_MASK | RALLOC_PAGE_MARK_ODD);

	bounds.start = max(bounds.start, ALIGN_DOWN(range->start, AROUND));
	bounds.end = min(bounds.end, ALIGN(range->end, AROUND));
	for (long i = -1; range->start > bounds.start && !((READ_ONCE(entry[i]) ^ flags) & mask);
	     i--)
		range->start -= PAGE_SIZE;
	for (long i = 1; range->end < bounds.end && !((READ_ONCE(entry[i]) ^ flags) & mask); i++)
		range->end += PAGE_SIZE;
}

/* Whether the page at @offset belongs in a view. Narrows @bounds to its object, if it has one. */
static bool is_visible(struct ralloc_collected_heap *heap, unsigned long offset, bool pinned,
		       struct extent *bounds)
{
	unsigned long entry = READ_ONCE(*ralloc_cpage(heap, offset));
	struct ralloc_run *run;

	if (entry & RALLOC_PAGE_SMALL)
		return !pinned && (entry & RALLOC_PAGE_ODD) == heap->odd;
	if (!(entry & (pinned ? RALLOC_PAGE_PINNED : RALLOC_PAGE_LARGE)))
		return false;

	run = ralloc_cpages_object(heap, offset);
	*bounds = (struct extent) { run->addr, ralloc_run_end(run) };
	return pinned || ralloc_cpage_marked(heap, *ralloc_cpage(heap, run->addr));
}

static vm_fault_t fault_locked(struct ralloc_collected_heap *heap, struct vm_area_struct *vma,
			       unsigned long addr)
{
	bool pinned = addr >= ralloc_collected_heap_pinned(heap);
	unsigned long view = pinned ? ralloc_collected_heap_pinned(heap) : heap->to,
		      offset = addr - view;
	struct extent range = { offset, offset + PAGE_SIZE }, bounds = { 0, heap->view_size };

	if (offset >= heap->view_size || !is_visible(heap, offset, pinned, &bounds))
		return VM_FAULT_SIGSEGV;

	if (ralloc_cpage_gray(heap, *ralloc_cpage(heap, offset))) {
		if (!heap->stats.poison)
			ralloc_scan_page(heap, offset);
		if (heap->stats.poison)
			return VM_FAULT_SIGBUS;
		heap->stats.traps++;
	} else {
		widen_range(heap, &range, bounds);
	}

	if (!pinned)
		__set_bit(offset / RALLOC_UNMAP_SIZE, heap->mapped);
	return insert_pages(heap, vma, view, range);
}

/* The mapping is at the heap's base, and cannot move. */
vm_fault_t ralloc_barrier_fault(struct ralloc_collected_heap *heap, struct vm_fault *vmf)
{
	u64 start = ktime_get_ns();
	vm_fault_t result;

	mutex_lock(&heap->lock);
	result = fault_locked(heap, vmf->vma, vmf->address & PAGE_MASK);
	ralloc_collected_heap_record_pause(heap, start);
	mutex_unlock(&heap->lock);
	return result;
}

static void unmap_range(struct ralloc_collected_heap *heap, unsigned long addr, unsigned long bytes)
{
	unmap_mapping_range(&heap->mapping, addr - heap->base, bytes, true);
}

/* Unmap a piece of the last view from every process, unless none is left. */
bool ralloc_barrier_unmap_step(struct ralloc_collected_heap *heap)
{
	unsigned long bits = heap->view_size / RALLOC_UNMAP_SIZE;

	heap->unmapped = find_next_bit(heap->from_mapped, bits, heap->unmapped);
	if (heap->unmapped == bits)
		return false;
	__clear_bit(heap->unmapped, heap->from_mapped);
	unmap_range(heap, heap->from + heap->unmapped * RALLOC_UNMAP_SIZE, RALLOC_UNMAP_SIZE);
	return true;
}

void ralloc_barrier_unmap_pinned(struct ralloc_collected_heap *heap, const struct ralloc_run *run)
{
	unmap_range(heap, ralloc_collected_heap_pinned(heap) + run->addr, ralloc_run_bytes(run));
}
