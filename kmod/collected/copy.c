// SPDX-License-Identifier: GPL-2.0-only
/*
 * Forwarding a pointer, in every case, and weak references. scan.c has a faster
 * way for the commonest case.
 *
 * A copied object's header is replaced with its new address. A process can forge
 * one, so it is passed on but never followed.
 */
#include "collected/copy.h"

#define WEAK_WORDS	2

/* The word at @offset, if that is in a page with just these @flags. */
static u64 *word_at(struct ralloc_collected_heap *heap, unsigned long offset, unsigned long flags)
{
	unsigned long entry;

	if (offset >= heap->view_size || !IS_ALIGNED(offset, sizeof(u64)))
		return NULL;
	entry = READ_ONCE(*ralloc_cpage(heap, offset));
	if ((entry & ~(PAGE_MASK | RALLOC_PAGE_GRAY)) != flags)
		return NULL;
	return ralloc_cpage_words(entry) + offset_in_page(offset) / sizeof(u64);
}

static u64 *to_word(struct ralloc_collected_heap *heap, unsigned long offset)
{
	return word_at(heap, offset, RALLOC_PAGE_SMALL | heap->odd);
}

static u64 poison_heap(struct ralloc_collected_heap *heap, enum ralloc_gc_poison why, u64 value)
{
	ralloc_collected_heap_poison(heap, why, value);
	return 0;
}

/* Skip the rest of the frontier page, which must have been scanned. */
void ralloc_copy_close_frontier(struct ralloc_collected_heap *heap)
{
	heap->padding += PAGE_ALIGN(heap->next) - heap->next;
	heap->next = PAGE_ALIGN(heap->next);
}

static bool open_block(struct ralloc_collected_heap *heap)
{
	unsigned long left = heap->block_end - heap->next;

	if (heap->copy_blocks == heap->reserved || !heap->nr_free_blocks)
		return false;
	/* Less than an object is left, so one raw object covers it. */
	if (left)
		*to_word(heap, heap->next) = (left / sizeof(u64) - 1) << RALLOC_GC_WORDS_SHIFT;
	heap->padding += left;
	heap->copy_blocks++;
	heap->next = ralloc_free_blocks_take(heap, &heap->gray_blocks.runs)->addr;
	heap->block_end = heap->next + RALLOC_CBLOCK_SIZE;
	return true;
}

/* Put the page at @offset in use. It starts with the last @words of an object. */
static void open_page(struct ralloc_collected_heap *heap, unsigned long offset, long words,
		      long raw)
{
	union ralloc_crossing crossing = { .end = max(words - raw, 0L), .header = words };
	unsigned long *entry = ralloc_cpage(heap, offset);

	*entry |= RALLOC_PAGE_SMALL | RALLOC_PAGE_GRAY | heap->odd;
	*ralloc_cpage_crossing(*entry) = crossing.word;
}

/* Make room for an object with @header, and store that. Returns the offset past it, or zero. */
static unsigned long place_object(struct ralloc_collected_heap *heap, u64 header)
{
	unsigned long words = ralloc_header_words(header), bytes = (1 + words) * sizeof(u64);
	unsigned long start, boundary;

	if (bytes > heap->block_end - heap->next && !open_block(heap))
		return 0;
	start = heap->next;
	heap->next += bytes;

	boundary = PAGE_ALIGN(start);
	if (boundary == start)
		open_page(heap, start, 0, 0);
	else if (boundary < heap->next)
		open_page(heap, boundary, (heap->next - boundary) / sizeof(u64),
			  words - ralloc_header_slots(header));
	*to_word(heap, start) = header;
	return start + sizeof(u64);
}

/* Either side may cross a page. */
static bool copy_words(struct ralloc_collected_heap *heap, unsigned long to, unsigned long from,
		       unsigned long bytes)
{
	while (bytes) {
		unsigned long room = PAGE_SIZE - max(offset_in_page(to), offset_in_page(from));
		unsigned long part = min(bytes, room);
		u64 *source = word_at(heap, from, ralloc_from_flags(heap));

		if (!source)
			return false;
		memcpy(to_word(heap, to), source, part);
		to += part;
		from += part;
		bytes -= part;
	}
	return true;
}

static bool header_valid(u64 header)
{
	if ((u8)header == RALLOC_GC_KIND_WEAK)
		return ralloc_header_words(header) == WEAK_WORDS && !ralloc_header_slots(header);
	return (u8)header == RALLOC_GC_KIND_SMALL &&
	       ralloc_header_slots(header) <= ralloc_header_words(header);
}

static u64 forward_small(struct ralloc_collected_heap *heap, u64 value, u64 *old, bool keep)
{
	u64 header = READ_ONCE(*old);
	unsigned long offset;

	if (ralloc_is_forwarded(heap, header))
		return header;
	if (!header_valid(header))
		return poison_heap(heap, RALLOC_GC_BAD_HEADER, value);
	if (!keep)
		return 0;

	offset = place_object(heap, header);
	if (!offset)
		return poison_heap(heap, RALLOC_GC_OVERLAP, value);
	if (!copy_words(heap, offset, value - heap->from,
			ralloc_header_words(header) * sizeof(u64)))
		return poison_heap(heap, RALLOC_GC_BAD_HEADER, value);
	if ((u8)header == RALLOC_GC_KIND_WEAK) {
		*to_word(heap, offset + sizeof(u64)) = heap->weak;
		heap->weak = offset;
		heap->nr_weak++;
	}
	WRITE_ONCE(*old, heap->to + offset);
	return heap->to + offset;
}

/* Objects with pages of their own are marked, and keep their offset. */
static u64 forward_large(struct ralloc_collected_heap *heap, u64 value, bool keep)
{
	bool pinned = value >= ralloc_collected_heap_pinned(heap);
	unsigned long view = pinned ? ralloc_collected_heap_pinned(heap) : heap->from;
	unsigned long offset = value - view - RALLOC_GC_LARGE_OFFSET, *entry;
	struct ralloc_run *run;

	if (offset >= heap->view_size)
		return poison_heap(heap, RALLOC_GC_BAD_POINTER, value);
	entry = ralloc_cpage(heap, offset);
	if (!(READ_ONCE(*entry) & (pinned ? RALLOC_PAGE_PINNED : RALLOC_PAGE_LARGE)))
		return poison_heap(heap, RALLOC_GC_BAD_POINTER, value);
	run = ralloc_cpages_object(heap, offset);
	if (run->addr != offset)
		return poison_heap(heap, RALLOC_GC_BAD_POINTER, value);

	if (!ralloc_cpage_marked(heap, *entry)) {
		if (!keep)
			return 0;
		*entry ^= RALLOC_PAGE_MARK_ODD;
		list_move_tail(&run->link,
			       *entry & RALLOC_PAGE_SLOTS ? &heap->gray_large.runs : &heap->large);
	}
	return pinned ? value : value - heap->from + heap->to;
}

/* An object that has not been reached yet survives if @keep, and else becomes zero. */
static u64 forward_value(struct ralloc_collected_heap *heap, u64 value, bool keep)
{
	u64 *header;

	if (!value || (value & RALLOC_GC_TAG_MASK))
		return value;
	header = word_at(heap, value - heap->from - sizeof(u64), ralloc_from_flags(heap));
	return header ? forward_small(heap, value, header, keep) : forward_large(heap, value, keep);
}

/* What a slot that held @value before the flip holds after it. May poison the heap. */
u64 ralloc_copy_forward(struct ralloc_collected_heap *heap, u64 value)
{
	return forward_value(heap, value, true);
}

/* A weak reference that has been read in this cycle is up to date already. */
static u64 forward_weak(struct ralloc_collected_heap *heap, u64 value)
{
	if (heap->phase != RALLOC_GC_SCAN && heap->phase != RALLOC_GC_WEAK)
		return value;
	if (value - heap->to - 1 < heap->view_size)
		return value;
	return forward_value(heap, value, heap->phase == RALLOC_GC_SCAN);
}

/*
 * Update or clear one weak reference, unless none is left. The chain runs through
 * mapped pages, so its length is kept apart and each link is looked up.
 */
bool ralloc_weak_step(struct ralloc_collected_heap *heap)
{
	u64 *target, *link;

	if (!heap->nr_weak)
		return false;
	target = to_word(heap, heap->weak);
	link = to_word(heap, heap->weak + sizeof(u64));
	if (target && link) {
		WRITE_ONCE(*target, forward_weak(heap, READ_ONCE(*target)));
		heap->weak = READ_ONCE(*link);
		heap->nr_weak--;
	} else {
		ralloc_collected_heap_poison(heap, RALLOC_GC_BAD_POINTER, heap->to + heap->weak);
	}
	return true;
}

/* Replace *@object, a weak reference, with its target. */
int ralloc_weak_read(struct ralloc_collected_heap *heap, u64 *object)
{
	u64 *header = to_word(heap, *object - heap->to - sizeof(u64));
	u64 *target = to_word(heap, *object - heap->to);

	if (!header || !target)
		return -ENXIO;
	if ((u8)READ_ONCE(*header) != RALLOC_GC_KIND_WEAK)
		return -EINVAL;
	*object = forward_weak(heap, READ_ONCE(*target));
	return ralloc_collected_heap_error(heap);
}
