// SPDX-License-Identifier: GPL-2.0-only
/* Allocating and freeing in a private heap, by ioctl. */
#include <ralloc/classes.h>

#include "member/alloc.h"
#include "private/private_heap.h"

#define MIN_LARGE_BLOCK_SIZE	SZ_1M

/* Lock the live object at @addr, which must have a run to itself. */
int ralloc_private_lock_run(struct ralloc_user_heap *heap, unsigned long addr,
			    struct ralloc_locked_run *locked)
{
	struct ralloc_object obj;
	int error = ralloc_object_lock(heap, addr, &obj);

	if (error)
		return error;
	*locked = obj.locked;
	if (locked->bin->class->geo.max_regions == 1)
		return 0;
	ralloc_class_unlock_run(locked);
	return -EMLINK;
}

/* The size class whose objects are each a run of at least @npages, or RALLOC_LARGE. */
static struct ralloc_class *find_run_class(struct ralloc_user_heap *heap, unsigned long npages)
{
	unsigned int index = ralloc_size_class((u64)npages << PAGE_SHIFT);

	if (index >= heap->nr_classes || heap->classes[index].geo.max_regions > 1)
		index = RALLOC_LARGE;
	return &heap->classes[index];
}

/* Round @npages up to a size class, if there is one whose objects are whole runs. */
unsigned long ralloc_private_round_pages(struct ralloc_user_heap *heap, unsigned long npages)
{
	return find_run_class(heap, npages)->geo.pages[RALLOC_RUN_LEAST] ?: npages;
}

/*
 * Make the locked run of one object @npages long. If that is the length of a size class,
 * the object joins the class, so that a free can cache it. Hold the mmap lock; see fork.c.
 */
void ralloc_private_set_length(struct ralloc_locked_run *locked, unsigned long npages)
{
	struct ralloc_bin *bin = locked->bin;
	struct ralloc_user_heap *heap = ralloc_user_heap_of(bin->class->heap);
	struct ralloc_class *class = find_run_class(heap, npages);

	if (class->geo.pages[RALLOC_RUN_LEAST] != npages)
		class = &heap->classes[RALLOC_LARGE];
	ralloc_bin_remove(bin, locked->run);
	locked->run->npages = npages;
	locked->bin = &class->bins[bin - bin->class->bins];
	ralloc_bin_adopt(locked->bin, locked->run);
	ralloc_user_heap_map_run(class, locked->run, 0);
}

/*
 * A cached block serves only its own class. Where a process writes to its large blocks,
 * a request costs little beside the page faults for new pages, so a miss returns this CPU's
 * other large blocks to the arena, which merges them.
 */
static void flush_large_blocks(struct ralloc_member *member, const struct ralloc_alloc_spec *spec)
{
	struct ralloc_private_heap *heap = ralloc_private_heap_of(member->heap);
	unsigned int first = ralloc_size_class(MIN_LARGE_BLOCK_SIZE);
	struct ralloc_member_cpu *member_cpu;

	if (spec->class < first && spec->npages < PFN_DOWN(MIN_LARGE_BLOCK_SIZE))
		return;
	member_cpu = ralloc_member_cpu_lookup(member, raw_smp_processor_id());
	if (!member_cpu || READ_ONCE(heap->huge_pages.samples[true].density) != RALLOC_DENSITY_DENSE)
		return;
	for (struct ralloc_tbin *tbin = &member_cpu->tbins[first];
	     tbin < &member_cpu->tbins[heap->user.nr_classes]; tbin++)
		ralloc_tbin_flush(tbin, ralloc_tbin_depth(tbin), RALLOC_FLUSH_NEWEST);
}

/* The mmap lock excludes fork; see fork.c. After a failure the process grows the heap. */
bool ralloc_private_alloc(struct ralloc_member *member, const struct ralloc_alloc_spec *spec,
			  unsigned long *addr, bool *zeroed)
{
	struct ralloc_locked_run locked;
	bool allocated;

	flush_large_blocks(member, spec);
	if (mmap_read_lock_killable(member->vma.mm))
		return false;
	allocated = ralloc_member_try_alloc(member, spec, addr, zeroed);
	if (allocated && spec->class == RALLOC_LARGE &&
	    !ralloc_private_lock_run(member->heap, *addr, &locked)) {
		ralloc_private_set_length(&locked, locked.run->npages);
		ralloc_class_unlock_run(&locked);
	}
	mmap_read_unlock(member->vma.mm);
	return allocated;
}

static bool is_cached(struct ralloc_member *member, unsigned int class, unsigned long addr)
{
	struct ralloc_member_cpu *member_cpu;

	ralloc_for_each_member_cpu(member_cpu, member)
		if (ralloc_tbin_holds(&member_cpu->tbins[class], addr))
			return true;
	return false;
}

int ralloc_private_free(struct ralloc_member *member, unsigned long addr, bool check_only)
{
	struct ralloc_object obj;
	unsigned int class;
	int error = ralloc_object_lock(member->heap, addr, &obj);

	if (error)
		return error;
	class = ralloc_object_class(member->heap, &obj);
	if (class == RALLOC_LARGE && !check_only)
		ralloc_object_release(&obj);
	ralloc_object_unlock(&obj);
	if (class == RALLOC_LARGE)
		return 0;

	if (is_cached(member, class, addr))
		return -EALREADY;
	if (!check_only)
		ralloc_member_push(member, class, addr);
	return 0;
}
