/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The two structures that the inline fast paths share with the allocator core.
 * They are not API: include <linux/ralloc.h>.
 */
#ifndef _LINUX_RALLOC_TYPES_H
#define _LINUX_RALLOC_TYPES_H

#include <linux/mm_types.h>
#include <linux/preempt.h>

#if !defined(CONFIG_64BIT) || !(defined(CONFIG_SPARSEMEM_VMEMMAP) || defined(CONFIG_FLATMEM))
#error "ralloc needs a 64-bit kernel with CONFIG_SPARSEMEM_VMEMMAP or CONFIG_FLATMEM"
#endif

/*
 * One CPU's cached objects of one size, oldest first:
 *
 *   base           low            top            end
 *   | untouched ...| recent ...   | room ...     |
 *
 * @low is the least that @top has been since the GC last looked. A pop that
 * finds top == low leaves the fast path, so one test serves both to find the
 * stack empty and to keep the mark.
 *
 * An operation turns preemption off, and claims the stack against interrupts by
 * decrementing @available from 1 to 0. That need not be atomic: an interrupt that
 * comes between the load and the store restores the value before it returns.
 */
struct ralloc_stack {
	unsigned long *top;
	unsigned long *low;
	unsigned long *end;
	unsigned long *base;
	int available;
};

#define RALLOC_STACK_INIT	{ .available = 1 }

/*
 * The kernel heap's view of a struct page that it owns, as struct slab is
 * SLUB's. The pages are never compound, so each has these words to itself.
 */
struct ralloc_page {
	unsigned long __flags;
	struct ralloc_run *run;
	const void *key;	/* the cache, or the run set that holds a free run */
	void *__mapping;
	u32 start;		/* low half of the run's address */
	u32 bound;		/* see struct ralloc_geometry */
	unsigned long home;	/* a boot-time secret plus the node, in a cache's run */
};

/* The stretch of the direct map that has struct pages. */
struct ralloc_memmap {
	unsigned long start;
	unsigned long size;
	struct page *first;
};

extern struct ralloc_memmap ralloc_memmap;

static __always_inline bool ralloc_memmap_has(unsigned long addr)
{
	return addr - ralloc_memmap.start < ralloc_memmap.size;
}

static __always_inline struct ralloc_page *ralloc_memmap_page(unsigned long addr)
{
	return (void *)(ralloc_memmap.first + ((addr - ralloc_memmap.start) >> PAGE_SHIFT));
}

#endif
