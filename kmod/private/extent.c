// SPDX-License-Identifier: GPL-2.0-only
/*
 * Mapping memory for a private heap. The module does that itself, in the process's context
 * and under its limits, so the purger knows which addresses it may touch.
 */
#include "private/huge_pages.h"
#include "private/range.h"

/* The heap grows by an eighth, and at least by this. */
#define MIN_GROWTH_PAGES	PFN_DOWN(SZ_1M)
/* Each further try follows a collision with a mapping of the process. */
#define MAX_TRIES		8

/* Add @npages to the heap's unmapped addresses, at its end. Hold @grow_lock. */
static int extend_heap(struct ralloc_private_heap *heap, struct file *filp, unsigned long npages)
{
	struct ralloc_span *span = &heap->user.span;

	if (npages > span->size - span->extent ||
	    ralloc_private_heap_map_entries(heap, filp, span->extent + npages))
		return -ENOMEM;
	guard(mutex)(&span->lock);
	return ralloc_span_extend(span, &heap->unmapped, npages);
}

/* Zero if nothing is mapped at @addr. */
static vm_flags_t get_vma_flags(struct mm_struct *mm, unsigned long addr)
{
	struct vm_area_struct *vma;
	vm_flags_t flags;

	mmap_read_lock(mm);
	vma = vma_lookup(mm, addr);
	flags = vma ? vma->vm_flags : 0;
	mmap_read_unlock(mm);
	return flags;
}

/*
 * MAP_STACK implies MADV_NOHUGEPAGE. A range that is to get MADV_HUGEPAGE must not merge with
 * the one before it first, or khugepaged would copy that one's pages.
 */
static bool needs_stack_flag(struct mm_struct *mm, unsigned long addr,
			     enum ralloc_page_policy policy)
{
	if (policy != RALLOC_PAGES_HUGE)
		return policy == RALLOC_PAGES_SMALL;
	return !(get_vma_flags(mm, addr - 1) & VM_NOHUGEPAGE);
}

/* Map @run, which was unmapped, and file it according to the result. */
static int map_run(struct ralloc_private_heap *heap, struct ralloc_run *run,
		   enum ralloc_page_policy policy)
{
	struct ralloc_span *span = &heap->user.span;
	long result = vm_mmap(NULL, run->addr, ralloc_run_bytes(run), PROT_READ | PROT_WRITE,
			      RALLOC_PRIVATE_MAP_FLAGS | MAP_FIXED_NOREPLACE |
			      (needs_stack_flag(heap->mm, run->addr, policy) ? MAP_STACK : 0), 0);

	run->zeroed = true;
	if (IS_ERR_VALUE(result)) {
		guard(mutex)(&span->lock);
		ralloc_runset_put(result == -EEXIST ? &heap->foreign : &heap->unmapped, run);
		return result == -EEXIST ? -EEXIST : -ENOMEM;
	}

	if (policy != RALLOC_PAGES_DEFAULT)
		ralloc_range_set_huge_pages(run->addr, ralloc_run_bytes(run),
					    policy == RALLOC_PAGES_HUGE);
	if (policy != RALLOC_PAGES_SMALL)
		WRITE_ONCE(heap->huge_pages.in_use, true);
	WRITE_ONCE(heap->accounted, !!(get_vma_flags(heap->mm, run->addr) & VM_ACCOUNT));
	ralloc_span_put(span, run);
	return 0;
}

static bool take_unmapped(struct ralloc_private_heap *heap, struct ralloc_run *run,
			  unsigned long npages, unsigned long align, struct ralloc_run **spare)
{
	guard(mutex)(&heap->user.span.lock);
	return ralloc_runset_take(&heap->unmapped, run, npages, align, spare);
}

/* Map @npages at any multiple of @align pages, and store that address in *@start. */
static int grow_by(struct ralloc_private_heap *heap, struct file *filp, unsigned long npages,
		   unsigned long align, enum ralloc_page_policy policy, unsigned long *start)
{
	int error = -EEXIST;

	for (int i = 0; i < MAX_TRIES && error == -EEXIST; i++) {
		struct ralloc_run *run = ralloc_run_alloc(RALLOC_USER_GFP);
		struct ralloc_run *spare = ralloc_run_alloc(RALLOC_USER_GFP);
		unsigned long extent = heap->user.span.extent;

		if (run && spare &&
		    (take_unmapped(heap, run, npages, align, &spare) ||
		     (!extend_heap(heap, filp, ALIGN(extent, align) - extent + npages) &&
		      take_unmapped(heap, run, npages, align, &spare)))) {
			*start = run->addr;
			error = map_run(heap, run, policy);
		} else {
			ralloc_run_free(run);
			error = -ENOMEM;
		}
		ralloc_run_free(spare);
	}
	return error ? -ENOMEM : 0;
}

static unsigned long get_growth_unit(enum ralloc_page_policy policy)
{
	return policy == RALLOC_PAGES_SMALL ? MIN_GROWTH_PAGES : PFN_DOWN(RALLOC_HUGE_PAGE_SIZE);
}

/* Add at least @bytes, and more if the process's limits allow. */
int ralloc_private_heap_grow(struct ralloc_private_heap *heap, struct file *filp, u64 bytes,
			     bool sparse)
{
	unsigned long least = DIV_ROUND_UP(bytes, PAGE_SIZE), unit, ample, start;
	bool large = bytes >= RALLOC_HUGE_PAGE_SIZE;
	enum ralloc_page_policy policy;
	int error;

	if (bytes > RALLOC_MAX_LIMIT)
		return -EOVERFLOW;
	/* The mapping is MAP_NORESERVE, so refuse here what could never be backed. */
	if (least > totalram_pages() || mutex_lock_killable(&heap->grow_lock))
		return -ENOMEM;

	policy = sparse ? RALLOC_PAGES_SMALL : ralloc_huge_pages_select(heap, large);
	unit = get_growth_unit(policy);
	ample = ALIGN(max_t(unsigned long, least, atomic_long_read(&heap->user.span.heap.held) / 8),
		      unit);
	error = grow_by(heap, filp, ample, policy == RALLOC_PAGES_SMALL ? 1 : unit, policy, &start);
	if (error && least < ample) {
		ample = least;
		error = grow_by(heap, filp, least, 1, RALLOC_PAGES_SMALL, &start);
	}
	if (!error && !sparse)
		ralloc_huge_pages_note_new(heap, large, start,
					   (large ? least : ample) << PAGE_SHIFT);
	mutex_unlock(&heap->grow_lock);
	return error;
}

/* Map pages from @addr on for an object that needs @npages more, if @addr is unmapped. */
int ralloc_private_heap_grow_at(struct ralloc_private_heap *heap, struct file *filp,
				unsigned long addr, unsigned long npages)
{
	struct ralloc_span *span = &heap->user.span;
	unsigned long index = PFN_DOWN(addr - span->map.base);
	enum ralloc_page_policy policy = RALLOC_PAGES_SMALL;
	struct ralloc_run *run;

	/* The object's own last pages are still unused, so sample those before. */
	if (npages >= PFN_DOWN(RALLOC_HUGE_PAGE_SIZE) / 2 && index >= 4 * npages &&
	    ralloc_range_is_dense(addr - (4 * npages << PAGE_SHIFT), 2 * npages << PAGE_SHIFT))
		policy = RALLOC_PAGES_HUGE;
	npages = ALIGN(index + npages, get_growth_unit(policy)) - index;
	if (npages > totalram_pages())
		return -ENOMEM;

	guard(mutex)(&heap->grow_lock);
	if (index == span->extent && extend_heap(heap, filp, npages))
		return -ENOMEM;
	run = ralloc_run_alloc(RALLOC_USER_GFP);
	if (!run)
		return -ENOMEM;
	run->addr = addr;
	scoped_guard(mutex, &span->lock)
		run->npages = ralloc_runset_take_at(&heap->unmapped, addr, npages);
	if (run->npages)
		return map_run(heap, run, policy);
	ralloc_run_free(run);
	return -ENOMEM;
}
