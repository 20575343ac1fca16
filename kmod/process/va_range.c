// SPDX-License-Identifier: GPL-2.0-only
/*
 * Addresses for heaps that must be at the same address in every member. Live heaps get
 * ranges that do not overlap, so a process can join any set of them. Ranges are packed
 * from the bottom of a region, so that small heaps leave room for large ones. When all
 * regions are full a heap gets an overlapping range, so no user can exclude another.
 */
#include <linux/compat.h>
#include <linux/maple_tree.h>
#include <linux/once.h>
#include <linux/random.h>
#include <linux/sizes.h>

#include "process/heap_base.h"

#define RANGE_ALIGN	SZ_64K
/* Random offsets: of each heap in its reservation, and of all heaps in a region. */
#define HEAP_OFFSET_MAX		SZ_64M
#define REGION_OFFSET_PARTS	16

/* In 32,768ths of the address space, which on x86-64 are units of 4 GiB. */
struct region {
	unsigned long start, end;
};

/*
 * In order of preference. The first ends below position-independent executables, and the
 * last starts above them if mmap_rnd_bits is 28. ThreadSanitizer allows only those two.
 * The second lies between private heaps and AddressSanitizer's allocator.
 */
static const struct region regions[] = { { 0x5500, 0x5555 },
					 { 0x1600, 0x5000 },
					 { 0x5680, 0x5a00 } };
static const struct region *const largest_region = &regions[1];
/* A 32-bit executable is loaded in the second quarter, so its heaps go in the third. */
static const struct region compat_region = { 0x4000, 0x6000 };

static DEFINE_MUTEX(ranges_lock);
static struct maple_tree ranges = MTREE_INIT(ranges, MT_FLAGS_ALLOC_RANGE);

static unsigned long get_unit(void)
{
	return roundup_pow_of_two(STACK_TOP) / 0x8000;
}

static unsigned long get_random_offset(unsigned long random, unsigned long bound)
{
	return ALIGN_DOWN(random % (bound + 1), RANGE_ALIGN);
}

/* Whether the caller could map @size bytes at @start, or anywhere suitable if that is zero. */
bool ralloc_va_range_is_valid(u64 start, u64 size)
{
	if (!start)
		return size <= 0x2000 * get_unit();
	return PAGE_ALIGNED(start) && start < TASK_SIZE && size <= TASK_SIZE - start;
}

/* The end of a VMA of the caller that overlaps the range, or zero. */
static unsigned long find_conflict(unsigned long start, unsigned long size)
{
	struct vm_area_struct *vma = find_vma_intersection(current->mm, start, start + size);

	return vma ? vma->vm_end : 0;
}

/* The lowest range in [@min, @max) that neither a heap nor the caller uses, or zero. */
static unsigned long find_free_range(unsigned long min, unsigned long max, unsigned long size)
{
	while (min < max && size <= max - min) {
		MA_STATE(state, &ranges, 0, 0);
		unsigned long conflict_end;
		int error;

		rcu_read_lock();
		error = mas_empty_area(&state, min, max - 1, size);
		rcu_read_unlock();
		if (error)
			break;
		conflict_end = find_conflict(state.index, size);
		if (!conflict_end)
			return state.index;
		min = ALIGN(conflict_end, RANGE_ALIGN);
	}
	return 0;
}

static unsigned long reserve_range(unsigned long min, unsigned long max, unsigned long size)
{
	unsigned long start;

	/* All users share @ranges_lock, so nothing is charged to a cgroup under it. */
	guard(mutex)(&ranges_lock);
	start = find_free_range(min, max, size);
	if (start && mtree_insert_range(&ranges, start, start + size - 1, xa_mk_value(0),
					GFP_KERNEL | __GFP_NORETRY | __GFP_NOWARN))
		return 0;
	return start;
}

static unsigned long reserve_in_regions(unsigned long size, unsigned long *reservation)
{
	unsigned long unit = get_unit(), offset;
	static unsigned long region_random;

	if (in_compat_syscall()) {
		*reservation = reserve_range(compat_region.start * unit, compat_region.end * unit,
					     size);
		return *reservation;
	}
	DO_ONCE_SLEEPABLE(get_random_bytes, &region_random, sizeof(region_random));
	offset = get_random_offset(get_random_long(), HEAP_OFFSET_MAX);
	for (const struct region *region = regions; region < regions + ARRAY_SIZE(regions);
	     region++) {
		unsigned long min = region->start * unit, max = region->end * unit;

		min += get_random_offset(region_random, (max - min) / REGION_OFFSET_PARTS);
		*reservation = reserve_range(min, max, offset + size);
		if (*reservation)
			return *reservation + offset;
	}
	return 0;
}

/* Returns the heap's address. If *@reservation is set, release it when the heap ends. */
unsigned long ralloc_va_range_reserve(unsigned long size, unsigned long *reservation)
{
	const struct region *region = in_compat_syscall() ? &compat_region : largest_region;
	unsigned long start;

	size = ALIGN(size, RANGE_ALIGN);
	mmap_read_lock(current->mm);
	start = reserve_in_regions(size, reservation);
	mmap_read_unlock(current->mm);
	return start ?: region->start * get_unit() +
			get_random_offset(get_random_long(),
					  (region->end - region->start) * get_unit() - size);
}

void ralloc_va_range_release(unsigned long reservation)
{
	guard(mutex)(&ranges_lock);
	mtree_erase(&ranges, reservation);
}
