/* SPDX-License-Identifier: MIT */
#ifndef RALLOC_SHARED_HEAP_H
#define RALLOC_SHARED_HEAP_H

#include <ralloc.h>
#include <ralloc/shared.h>

#include "common/device.h"
#include "common/pagemap.h"
#include "common/stacks.h"

/* Both are full barriers with respect to each other. */
#define load(field)		__atomic_load_n(&(field), __ATOMIC_SEQ_CST)
#define store(field, value)	__atomic_store_n(&(field), (value), __ATOMIC_SEQ_CST)

/* Sizes up to this find their class in a table. Every heap has classes for them. */
#define MAX_TABLE_SIZE	4096

/* This process's part in references.c. */
struct reference_state {
	struct reference_table *table;
	uint64_t *holder;	/* the owned object that represents the process */
	size_t garbage_bytes;	/* that may have become garbage since its last collection */
	uint32_t next_index;	/* where its search for a free cell goes on */
};

/*
 * This process's membership. A forked child finds it all zero, which sends every
 * call down a slow path, where the child joins by itself.
 */
struct membership {
	/* The gates of the fast paths, which are set last, and never in a reader. */
	size_t small_end;
	size_t max_cached;
	size_t extent;
	struct stacks stacks;
	uint8_t *marks;
	uint32_t mark_shift;
	uint16_t cached_tag;
	uint16_t owned_tag;
	uint64_t serial;
	uintptr_t member_vma;	/* the member mapping */
	uintptr_t joined;	/* @member_vma again, once all the rest is set */
	uint32_t join_lock;	/* a futex: 1 while a thread is mapping @member_vma */
	struct reference_state references;
};

/*
 * A page starts at @base. The one before it, with @self, is wiped on fork.
 *
 * All the writable opens of a heap in a process share one primary handle, and so one
 * membership. The read-only opens share another. Only ralloc_created() tells opens
 * apart: if the primary handle is the creator's, later opens get an alias, which has
 * its own mapping of the tags and borrows all else.
 */
struct ralloc_heap {
	struct membership self;
	uintptr_t base;
	const struct ralloc_map_entry *map;
	int fd;
	bool created;
	unsigned int open_count;	/* of a primary handle and its alias together */
	struct ralloc_heap *primary, *alias;
	struct directory_entry *directory_entry;
	uint64_t limit;		/* on the memory that it holds; @layout has that on its addresses */
	struct ralloc_ioc_describe layout;
	uint8_t classes[MAX_TABLE_SIZE + 1];	/* by size */
};

/* The tags are mapped this far after a handle's @base, which saves the fast paths a load. */
#define TAGS_OFFSET	0x10000

static __always_inline uint16_t *heap_tags(const struct ralloc_heap *heap)
{
	return (uint16_t *)((uintptr_t)&heap->base + TAGS_OFFSET);
}

struct ralloc_heap *ralloc_heap_attach(int fd);
uintptr_t ralloc_heap_join(struct ralloc_heap *heap);
int ralloc_heap_check_live(struct ralloc_heap *heap, const void *ptr);
int ralloc_heap_flush_stack(struct ralloc_heap *heap, void *ptr);
void *ralloc_large_cache_get(struct ralloc_heap *heap, size_t size, bool owned);
bool ralloc_large_cache_put(struct ralloc_heap *heap, void *ptr);
int ralloc_claim_pin(struct ralloc_control *control, uint64_t address);
int ralloc_name_lookup(const char *name);

/* The module's name for a heap that the user calls @name, as shm_open() would. */
static inline uintptr_t get_module_name(const char *name)
{
	return (uintptr_t)(*name == '/' ? name + 1 : name);
}

/* What ioctls know this process by, or zero if it cannot join. */
static inline uintptr_t heap_get_member(struct ralloc_heap *heap)
{
	return __atomic_load_n(&heap->self.joined, __ATOMIC_ACQUIRE) ?: ralloc_heap_join(heap);
}

/* Issue @command, whose argument starts with @head, as a member of the heap @context. */
static inline int heap_call(void *context, unsigned long command, struct ralloc_ioc *head)
{
	struct ralloc_heap *heap = context;

	head->member = heap_get_member(heap);
	return head->member ? ioctl(heap->fd, command, head) : -1;
}

static __always_inline const struct ralloc_map_entry *heap_entry(const struct ralloc_heap *heap,
								 size_t offset)
{
	return &heap->map[offset >> page_shift()];
}

/* Find the tag of the object of a size class at @ptr, if it is within @extent. */
static __always_inline bool heap_find_tag(const struct ralloc_heap *heap, const void *ptr,
					  size_t extent, uint16_t **tag)
{
	size_t offset = (uintptr_t)ptr - heap->base, index;
	const struct ralloc_map_entry *entry;

	if (unlikely(offset >= extent))
		return false;
	entry = heap_entry(heap, offset);
	if (!entry_locate(entry, ptr, &index))
		return false;
	*tag = &heap_tags(heap)[(uint32_t)(entry->tags + index)];
	return true;
}

/* Find the tag of the object of any size at @ptr, or return NULL. */
static __always_inline uint16_t *heap_any_tag(const struct ralloc_heap *heap, const void *ptr)
{
	size_t offset = (uintptr_t)ptr - heap->base;
	uint16_t *tag;

	if (likely(heap_find_tag(heap, ptr, heap->layout.limit, &tag)))
		return tag;
	if (offset >= heap->layout.limit || !entry_is_large(heap_entry(heap, offset), ptr))
		return NULL;
	return &heap_tags(heap)[heap_entry(heap, offset)->tags];
}

static __always_inline size_t heap_get_class(const struct ralloc_heap *heap, const void *ptr)
{
	return entry_class(heap_entry(heap, (uintptr_t)ptr - heap->base));
}

/* Finish freeing @ptr, which has been given the cached tag. */
static __always_inline int heap_push_cached(struct ralloc_heap *heap, size_t class, void *ptr)
{
	return likely(stack_push(&heap->self.stacks, class, ptr)) ? 0 :
								    ralloc_heap_flush_stack(heap, ptr);
}

/* Tell the reaper to look at @ptr. This comes before giving it one of our tags. */
static __always_inline void heap_mark(struct ralloc_heap *heap, const void *ptr)
{
	heap->self.marks[((uintptr_t)ptr - heap->base) >> heap->self.mark_shift] = 1;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
}

/* Change *@tag to @to if its object is live. */
static __always_inline bool heap_retag_live(const struct ralloc_heap *heap, uint16_t *tag,
					    uint16_t to)
{
	uint16_t old_tag = *tag;

	if (likely(old_tag == RALLOC_TAG_HEAP || old_tag == heap->self.owned_tag)) {
		*tag = to;
		return true;
	}
	/* If its owner has just died, the reaper wants it too. */
	return (int16_t)old_tag >= RALLOC_TAG_OWNED && __sync_bool_compare_and_swap(tag, old_tag, to);
}

#endif
