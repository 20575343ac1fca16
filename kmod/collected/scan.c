// SPDX-License-Identifier: GPL-2.0-only
/*
 * Scanning: forwarding every slot of a page, after which it may be mapped. The
 * background takes pages in Cheney's order, and traps take them out of turn.
 *
 * No process has a gray page of copies mapped, so the headers there are the ones
 * that were copied. Everything in from-space and in large objects can change
 * at any time.
 */
#include "collected/copy.h"

/* The work of stepping over a page that a trap has scanned. */
#define SKIP_WORK	16

/* The scan of one page. */
struct scanner {
	u64 *slot, *last;	/* what is left of an object's slots */
	u64 *header, *end;	/* and of the page */
	u64 *next, *next_end;	/* the rest of the frontier page, or NULL */
	unsigned long delta;	/* from a header there to the object's address */
	unsigned long from;	/* the address of an object at offset zero */
	unsigned long from_flags, view_words;
	const unsigned long *table;
	const struct ralloc_collected_heap *heap;
};

static void load_frontier(struct ralloc_collected_heap *heap, struct scanner *s)
{
	s->next = NULL;
	s->next_end = NULL;
	if (!PAGE_ALIGNED(heap->next)) {
		u64 *page = ralloc_cpage_words(heap->table[heap->next >> PAGE_SHIFT]);

		s->next = page + offset_in_page(heap->next) / sizeof(u64);
		s->next_end = page + RALLOC_PAGE_WORDS;
		s->delta = heap->to + heap->next + sizeof(u64) - (unsigned long)s->next;
	}
}

static void store_frontier(struct ralloc_collected_heap *heap, const struct scanner *s)
{
	if (s->next)
		heap->next = (heap->next & PAGE_MASK) | offset_in_page(s->next);
}

/* Handles tagged values, and plain small objects that cross no page, before or after. */
static __always_inline bool forward_fast(const struct scanner *s, const unsigned long *table,
					 u64 **next, u64 *slot, u64 value)
{
	/* The rotation puts tagged values out of range, and those get page zero: never in use. */
	unsigned long index = array_index_nospec(ror64(value - s->from, 3), s->view_words);
	unsigned long page = data_race(table[index / RALLOC_PAGE_WORDS]) ^ s->from_flags, words;
	u64 *old, *new = *next, header;

	if (unlikely((u8)page))
		return READ_ONCE(*slot) & RALLOC_GC_TAG_MASK;

	index %= RALLOC_PAGE_WORDS;
	old = (u64 *)page + index;
	header = READ_ONCE(*old);
	if (unlikely((u8)header != RALLOC_GC_KIND_SMALL)) {
		if (!ralloc_is_forwarded(s->heap, header))
			return false;
		WRITE_ONCE(*slot, header);
		return true;
	}
	words = ralloc_header_words(header);
	if (unlikely(index + words >= RALLOC_PAGE_WORDS || new + words + 1 >= s->next_end))
		return false;

	*next = new + words + 1;
	value = (unsigned long)new + s->delta;
	*new = header;
	WRITE_ONCE(*old, value);
	WRITE_ONCE(*slot, value);
	for (; words; words--) {
		/* Or the compiler sets up pointers, which costs more than most copies. */
		OPTIMIZER_HIDE_VAR(words);
		new[words] = data_race(old[words]);
	}
	return true;
}

static __always_inline unsigned long header_byte(const u64 *header, unsigned int shift)
{
	return ((const u8 *)header)[shift / 8 ^ (IS_ENABLED(CONFIG_CPU_BIG_ENDIAN) ? 7 : 0)];
}

/*
 * Scan to the end of the page or to the frontier, or return false at a slot that
 * forward_fast() cannot handle. It calls nothing, so its state stays in registers.
 */
static noinline bool scan_fast(struct scanner *s)
{
	u64 *slot = s->slot, *last = s->last, *header = s->header, *next = s->next;
	u64 *end = s->end, *stop = header;
	const unsigned long *table = s->table;

	for (;;) {
		if (likely(slot < last)) {
			do {
				u64 value = READ_ONCE(*slot);

				if (value && unlikely(!forward_fast(s, table, &next, slot, value)))
					goto out;
			} while (++slot < last);
		}
		if (unlikely(header >= stop)) {
			stop = s->next_end == end ? next : end;
			if (header >= stop)
				break;
		}
		slot = header + 1;
		last = min(slot + header_byte(header, RALLOC_GC_SLOTS_SHIFT), end);
		header = slot + header_byte(header, RALLOC_GC_WORDS_SHIFT);
	}
out:
	s->slot = slot;
	s->last = last;
	s->header = header;
	s->next = next;
	return slot >= last;
}

/* A page whose scan met poison is never mapped. */
static void mark_scanned(struct ralloc_collected_heap *heap, unsigned long offset)
{
	unsigned long *entry = &heap->table[offset >> PAGE_SHIFT];

	if (!heap->stats.poison)
		*entry = (*entry & ~(RALLOC_PAGE_GRAY | RALLOC_PAGE_ODD)) | heap->odd;
}

/* Scan what the gray page at @offset holds. Only the frontier page can stay gray. */
static bool scan_gray_page(struct ralloc_collected_heap *heap, unsigned long offset)
{
	unsigned long entry = heap->table[offset >> PAGE_SHIFT];
	union ralloc_crossing crossing = { .word = *ralloc_cpage_crossing(entry) };
	u64 *page = ralloc_cpage_words(entry);
	struct scanner s = {
		.slot = page + crossing.start,
		.last = page + crossing.end,
		.header = page + crossing.header,
		.end = page + RALLOC_PAGE_WORDS,
		.from = heap->from + sizeof(u64),
		.from_flags = ralloc_from_flags(heap),
		.view_words = heap->view_size / sizeof(u64),
		.table = heap->table,
		.heap = heap,
	};

	for (load_frontier(heap, &s); !scan_fast(&s); load_frontier(heap, &s)) {
		store_frontier(heap, &s);
		WRITE_ONCE(*s.slot, ralloc_copy_forward(heap, READ_ONCE(*s.slot)));
		s.slot++;
	}
	store_frontier(heap, &s);

	if (s.header < s.end) {
		crossing = (union ralloc_crossing) { .header = s.header - page };
		*ralloc_cpage_crossing(entry) = crossing.word;
		return false;
	}
	mark_scanned(heap, offset);
	heap->debt -= PAGE_SIZE;
	return true;
}

/* Deal with the next page in @queue, unless that is the frontier or past it. */
static bool advance_queue(struct ralloc_collected_heap *heap, struct ralloc_gray *queue,
			  struct list_head *black)
{
	struct ralloc_run *run = list_first_entry_or_null(&queue->runs, struct ralloc_run, link);
	unsigned long offset, entry;

	if (!run)
		return false;
	offset = run->addr + (queue->done << PAGE_SHIFT);
	entry = heap->table[offset >> PAGE_SHIFT];
	if (!offset_in_page(entry) || ralloc_is_frontier(heap, offset))
		return false;

	if (ralloc_cpage_gray(heap, entry))
		scan_gray_page(heap, offset);
	else
		heap->debt -= SKIP_WORK;
	if (++queue->done == run->npages || !(entry & (RALLOC_PAGE_SMALL | RALLOC_PAGE_SLOTS))) {
		list_move(&run->link, black);
		queue->done = 0;
	}
	return true;
}

static bool advance_any(struct ralloc_collected_heap *heap)
{
	return advance_queue(heap, &heap->gray_blocks, &heap->blocks) ||
	       advance_queue(heap, &heap->gray_large, &heap->large);
}

/* Nothing is gray any more. */
static void finish_scan_phase(struct ralloc_collected_heap *heap)
{
	heap->padding += heap->block_end - heap->next;
	heap->next = 0;
	heap->block_end = 0;
	list_splice_init(&heap->gray_blocks.runs, &heap->blocks);
	heap->gray_blocks.done = 0;
	heap->phase = RALLOC_GC_WEAK;
}

/*
 * Scan the gray page at @offset. Nothing can be copied into a page once it is
 * mapped, so the frontier page is filled first, by scanning others, or else padded.
 * That makes one padded page per RALLOC_FRONTIER_HELP at worst, and a last one.
 */
void ralloc_scan_page(struct ralloc_collected_heap *heap, unsigned long offset)
{
	for (int helped = 0; !scan_gray_page(heap, offset); helped++) {
		if (helped < RALLOC_FRONTIER_HELP && advance_any(heap))
			continue;

		mark_scanned(heap, offset);
		ralloc_copy_close_frontier(heap);
		if (helped < RALLOC_FRONTIER_HELP)
			finish_scan_phase(heap);
		break;
	}
}

/* Scan the next page, or end the phase. */
void ralloc_scan_step(struct ralloc_collected_heap *heap)
{
	if (advance_any(heap))
		return;
	if (PAGE_ALIGNED(heap->next))
		finish_scan_phase(heap);
	else
		ralloc_scan_page(heap, heap->next & PAGE_MASK);
}
