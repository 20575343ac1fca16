// SPDX-License-Identifier: GPL-2.0-only
/*
 * Inspecting and replacing ranges of a private heap's memory, in the calling task's
 * address space. No function that zaps anonymous pages is exported, so the module purges
 * a range by mapping fresh memory over it.
 */
#include <linux/hash.h>
#include <linux/highmem.h>
#include <linux/sched/mm.h>
#include <linux/userfaultfd_k.h>

#include "private/private_heap.h"
#include "private/range.h"

/*
 * Fresh memory does not merge with a mapping that was inherited or given advice,
 * so each purge there adds two. Stop well short of vm.max_map_count.
 */
#define MAPPINGS_FOR_SMALL	12288
#define MAPPINGS_FOR_LARGE	16384
#define LARGE_RANGE_SIZE	SZ_1M

#define DENSITY_SAMPLES		16
#define MAX_UNUSED_SAMPLES	3

/* The resident page at @addr, with a reference, or NULL. Hold the mmap lock. */
static struct page *get_resident_page(unsigned long addr, unsigned int gup_flags)
{
	struct page *page;

	return get_user_pages(addr, 1, FOLL_NOFAULT | gup_flags, &page) == 1 ? page : NULL;
}

static bool is_pinned(unsigned long addr)
{
	struct page *page = get_resident_page(addr, FOLL_FORCE);
	bool pinned = page && !is_zero_pfn(page_to_pfn(page)) &&
		      folio_maybe_dma_pinned(page_folio(page));

	if (page)
		put_page(page);
	return pinned;
}

/* Whether the page at @start is pinned. Lowers *@end to the first page that differs. */
static bool find_pinned_prefix(unsigned long start, unsigned long *end)
{
	bool pinned = is_pinned(start);
	unsigned long addr = start + PAGE_SIZE;

	for (; addr < *end && is_pinned(addr) == pinned; addr += PAGE_SIZE)
		cond_resched();
	*end = addr;
	return pinned;
}

static enum ralloc_purge_action select_vma_action(struct vm_area_struct *vma)
{
	if (!vma_is_anonymous(vma))
		return RALLOC_PURGE_FOREIGN;
	if (vma->vm_flags & VM_LOCKED)
		return RALLOC_PURGE_RETAIN;
	/* A userfaultfd would block the unmapping, and MCL_FUTURE would lock a fresh mapping. */
	if (userfaultfd_armed(vma) || (vma->vm_mm->def_flags & VM_LOCKED))
		return RALLOC_PURGE_DEFER;
	return RALLOC_PURGE_REMAP;
}

/* The action for the page at @start. Lowers *@end to the first page that needs another. */
enum ralloc_purge_action ralloc_range_select_action(unsigned long start, unsigned long *end)
{
	struct mm_struct *mm = current->mm;
	enum ralloc_purge_action action;
	struct vm_area_struct *vma;
	unsigned long addr = start;
	unsigned int vma_count = 0;

	mmap_read_lock(mm);
	vma = find_vma(mm, start);
	if (!vma || vma->vm_start > start) {
		action = RALLOC_PURGE_HOLE;
		addr = vma ? vma->vm_start : *end;
	} else {
		action = select_vma_action(vma);
		do {
			addr = vma->vm_end;
			vma_count++;
		} while (addr < *end && (vma = vma_lookup(mm, addr)) &&
			 select_vma_action(vma) == action);
	}
	*end = min(*end, addr);

	if (action <= RALLOC_PURGE_DEFER && mm_flags_test(MMF_HAS_PINNED, mm) &&
	    find_pinned_prefix(start, end))
		action = RALLOC_PURGE_RETAIN;
	else if (action == RALLOC_PURGE_REMAP && vma_count < 3 &&
		 mm->map_count > (*end - start < LARGE_RANGE_SIZE ? MAPPINGS_FOR_SMALL :
								    MAPPINGS_FOR_LARGE))
		action = RALLOC_PURGE_DEFER;
	mmap_read_unlock(mm);
	return action;
}

/*
 * Do as MADV_HUGEPAGE or MADV_NOHUGEPAGE would, which are not exported, but to all of
 * each VMA that the range touches. The caller has seen that they are a private heap's.
 */
void ralloc_range_set_huge_pages(unsigned long start, unsigned long size, bool enabled)
{
	vm_flags_t flag = enabled ? VM_HUGEPAGE : VM_NOHUGEPAGE;
	struct vm_area_struct *vma;

	VMA_ITERATOR(iterator, current->mm, start);

	if (!IS_ENABLED(CONFIG_TRANSPARENT_HUGEPAGE) || mmap_write_lock_killable(current->mm))
		return;
	for_each_vma_range(iterator, vma, start + size)
		if (vma_is_anonymous(vma) && !(vma->vm_flags & flag))
			vm_flags_mod(vma, flag, flag ^ (VM_HUGEPAGE | VM_NOHUGEPAGE));
	mmap_write_unlock(current->mm);
}

/*
 * Replace a range with fresh memory that has small pages. A failure can leave a hole.
 * This frees memory, so its few allocations may exceed a full cgroup's limit.
 */
bool ralloc_range_remap(unsigned long start, unsigned long size)
{
	unsigned int flags;
	bool done;

	/* With the same flags, the pieces on both sides merge with the fresh mapping. */
	ralloc_range_set_huge_pages(start, size, false);
	flags = memalloc_noreclaim_save();
	done = vm_mmap(NULL, start, size, PROT_READ | PROT_WRITE,
		       RALLOC_PRIVATE_MAP_FLAGS | MAP_STACK | MAP_FIXED, 0) == start;
	memalloc_noreclaim_restore(flags);
	/* MAP_STACK implies MADV_NOHUGEPAGE only since Linux 6.7. */
	ralloc_range_set_huge_pages(start, size, false);
	return done;
}

static bool can_remap(unsigned long start, unsigned long size)
{
	unsigned long end = start + size;

	return ralloc_range_select_action(start, &end) == RALLOC_PURGE_REMAP && end == start + size;
}

/* Likewise, if that is safe. After -EBUSY the range is intact, and after -ENOMEM it is not. */
int ralloc_range_try_remap(unsigned long start, unsigned long size)
{
	if (!can_remap(start, size))
		return -EBUSY;
	if (ralloc_range_remap(start, size))
		return 0;
	return can_remap(start, size) ? -EBUSY : -ENOMEM;
}

bool ralloc_range_unmap(unsigned long start, unsigned long size)
{
	unsigned int flags = memalloc_noreclaim_save();
	bool done = !vm_munmap(start, size);

	memalloc_noreclaim_restore(flags);
	return done;
}

/* Likewise, if that is safe. */
bool ralloc_range_try_unmap(unsigned long start, unsigned long size)
{
	return can_remap(start, size) && ralloc_range_unmap(start, size);
}

static bool is_page_used(unsigned long addr)
{
	struct page *page = get_resident_page(addr, 0);
	void *contents;
	bool used;

	if (!page)
		return false;
	contents = kmap_local_page(page);
	used = memchr_inv(contents, 0, PAGE_SIZE);
	kunmap_local(contents);
	put_page(page);
	return used;
}

/*
 * Whether most pages of a range hold something other than zeroes. Being resident proves
 * nothing within a huge page. The samples are spaced so as to match no stride.
 */
bool ralloc_range_is_dense(unsigned long start, unsigned long size)
{
	unsigned int unused_count = 0;

	if (mmap_read_lock_killable(current->mm))
		return false;
	for (u32 i = 1; i <= DENSITY_SAMPLES && unused_count <= MAX_UNUSED_SAMPLES; i++)
		unused_count += !is_page_used((start + mul_u64_u32_shr(size, i * GOLDEN_RATIO_32,
								       32)) & PAGE_MASK);
	mmap_read_unlock(current->mm);
	return unused_count <= MAX_UNUSED_SAMPLES;
}

bool ralloc_range_has_huge_page(unsigned long addr)
{
	struct page *page;
	bool huge;

	mmap_read_lock(current->mm);
	page = get_resident_page(addr, 0);
	mmap_read_unlock(current->mm);
	if (!page)
		return false;
	huge = PageCompound(page);
	put_page(page);
	return huge;
}
