/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A collected heap: Baker's copying collector behind a page barrier.
 *
 * The heap's pages are numbered by their offset in one span. Processes see the
 * span several times over, in views that lie end to end:
 *
 *   base   | view 0 | view 1 | ... | pinned objects |
 *
 * Movable objects are addressed through one view, and a flip moves on to the
 * next, in which nothing is mapped. So a flip changes no page table, and a large
 * object moves without being copied.
 *
 * Whatever processes do, these hold:
 *
 * - The module touches a page only after finding it in use in @table.
 * - A page stops being in use only when no view has it mapped.
 * - A word that a process can write is read once, and checked before it serves
 *   as an offset or a length.
 *
 * @lock protects everything that is not constant, except the span and the entries
 * of pages that are not in use. It nests inside mmap_lock, so no user memory is
 * touched under it, and outside i_mmap_rwsem and the page table locks.
 */
#ifndef RALLOC_COLLECTED_COLLECTED_HEAP_H
#define RALLOC_COLLECTED_COLLECTED_HEAP_H

#include <linux/fs.h>
#include <linux/wait.h>
#include <ralloc/collected.h>

#include "process/command.h"
#include "process/dict.h"
#include "process/heap_base.h"
#include "process/span.h"

#define RALLOC_PAGE_WORDS	(PAGE_SIZE / sizeof(u64))

/* Small objects live in blocks. They may cross pages, but not blocks. */
#define RALLOC_CBLOCK_SIZE	ALIGN((unsigned long)SZ_64K, PAGE_SIZE)
#define RALLOC_CBLOCK_PAGES	(RALLOC_CBLOCK_SIZE >> PAGE_SHIFT)

/* An entry of the table is the page's kernel address, or zero, and these. */
#define RALLOC_PAGE_SMALL	BIT(0)
#define RALLOC_PAGE_LARGE	BIT(1)
#define RALLOC_PAGE_PINNED	BIT(2)
#define RALLOC_PAGE_ODD		BIT(3)	/* of the cycle that filled, or last scanned, it */
#define RALLOC_PAGE_GRAY	BIT(4)	/* small: holds copies that are not scanned */
#define RALLOC_PAGE_SLOTS	BIT(5)	/* large: has pointer slots */
#define RALLOC_PAGE_MARK_ODD	BIT(6)	/* an object's first: of the cycle that last reached it */

/* What lets a page be scanned alone. It is in page_private(), in words. */
union ralloc_crossing {
	struct {
		u16 start, end;	/* slots of an object whose header is not to be read here */
		u16 header;	/* the first that is */
	};
	unsigned long word;
};

/* A queue of runs, and how many pages of the first have been dealt with. */
struct ralloc_gray {
	struct list_head runs;
	unsigned long done;
};

struct ralloc_collected_heap {
	struct mutex lock;		/* see above */
	unsigned long *table;		/* an entry per page of the span */
	unsigned long view_size;	/* the span's, in bytes */
	unsigned long from, to;		/* addresses of the last view and of this one */
	unsigned long odd;		/* RALLOC_PAGE_ODD in odd cycles */
	enum ralloc_gc_phase phase;

	/* Copying. Offsets are in the span, in bytes. */
	unsigned long next, block_end;	/* what is left of the newest block of copies */
	unsigned long copy_blocks;	/* taken in this cycle */
	unsigned long reserved;		/* the most that it may take */
	unsigned long padding;		/* bytes of them that were skipped */
	struct ralloc_gray gray_blocks, gray_large;
	unsigned long weak, nr_weak;	/* a chain of the weak references that were copied */

	/* Runs. Those in the gray queues are on none of these lists. */
	struct list_head blocks, large;
	struct list_head from_blocks, from_large;
	struct list_head free_blocks;		/* empty blocks, the copy reserve among them */
	unsigned long nr_free_blocks, nr_blocks;
	unsigned long fresh, fresh_end;	/* what is left of the newest block of buffers */

	/* Pacing. See ralloc_pacing_cost(). */
	unsigned long small_bytes;	/* that a flip might have to copy */
	unsigned long from_bytes;	/* those of them that are in from-space */
	unsigned long large_pages;
	unsigned long trigger;		/* flip at this cost */
	unsigned long pace;		/* work per cost, in fixed point */
	long debt;			/* work that is due, in bytes of scanning */

	/* A bit per RALLOC_UNMAP_SIZE of this view and of the last, set if any is mapped. */
	unsigned long *mapped, *from_mapped;
	unsigned long unmapped;		/* bits of @from_mapped that have been dealt with */

	struct xarray mutators;
	unsigned int running;		/* mutators that a flip has to wait for */
	bool stopping;			/* one is waiting */
	int stop_error;			/* why the last wait ended without a flip */
	unsigned int starved_count;	/* allocations that did not fit; see alloc.c */
	bool exclusive;			/* one of them has the sole right to allocate */
	bool fragmented;		/* the span has refused a run; set without the lock */
	wait_queue_head_t wait;		/* for changes in those, and for cycles */
	struct ralloc_dict named_roots;
	struct ralloc_gc_stats stats;	/* its counters; the rest is filled in on demand */

	/* Constant. */
	unsigned long base, limit, floor, thread_size;
	ktime_t timeout;
	unsigned int views, growth;
	bool stress;

	struct ralloc_heap_base common;
	struct address_space mapping;
	struct ralloc_span span;
};

#define RALLOC_UNMAP_SIZE	SZ_2M

static inline struct ralloc_collected_heap *
ralloc_collected_heap_of_entry(struct ralloc_heap_entry *entry)
{
	return container_of(entry, struct ralloc_collected_heap, common.entry);
}

static inline unsigned long ralloc_collected_heap_pinned(const struct ralloc_collected_heap *heap)
{
	return heap->base + heap->views * heap->view_size;
}

static inline unsigned long ralloc_collected_heap_size(const struct ralloc_collected_heap *heap)
{
	return (heap->views + 1) * heap->view_size;
}

static inline int ralloc_collected_heap_error(const struct ralloc_collected_heap *heap)
{
	return unlikely(heap->stats.poison) ? -EUCLEAN : 0;
}

/* The bytes of the structure and its table. */
static inline unsigned long ralloc_collected_heap_metadata(const struct ralloc_collected_heap *heap)
{
	return sizeof(*heap) + (heap->view_size >> PAGE_SHIFT) * sizeof(*heap->table);
}

extern const struct ralloc_inspect_ops ralloc_collected_heap_inspect_ops;
extern const struct ralloc_command ralloc_collected_commands[RALLOC_IOC_GROUP];

struct ralloc_collected_heap *ralloc_collected_heap_create(const struct ralloc_ioc_gc_create *arg);

/* stats.c */
void ralloc_collected_heap_poison(struct ralloc_collected_heap *heap, enum ralloc_gc_poison why,
				  u64 culprit);
void ralloc_collected_heap_record_pause(struct ralloc_collected_heap *heap, u64 start_ns);
void ralloc_collected_heap_get_stats(struct ralloc_collected_heap *heap,
				     struct ralloc_gc_stats *stats);

/* mmap.c */
int ralloc_collected_mmap(struct file *filp, struct vm_area_struct *vma);

#endif
