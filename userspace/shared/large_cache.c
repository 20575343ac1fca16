// SPDX-License-Identifier: MIT
/* Freeing large objects and reusing them, with no system call. See struct ralloc_spares. */
#include "heap.h"

/* An object is reused for a size that wastes at most one part in this many. */
#define WASTE_DIVISOR	16

union large_tag {
	struct ralloc_large_tag parts;
	uint64_t word;
};

static struct ralloc_spares *get_large_cache(const struct ralloc_heap *heap)
{
	return (struct ralloc_spares *)((char *)heap_tags(heap) + heap->layout.tags_size) - 1;
}

static uint64_t make_tag_word(uint16_t tag, uint32_t page)
{
	union large_tag both = { .parts = { .tag = tag, .page = page } };

	return both.word;
}

static uint64_t *get_tag_word(const struct ralloc_heap *heap, uint32_t page)
{
	return __builtin_assume_aligned(&heap_tags(heap)[heap->map[page].tags], sizeof(uint64_t));
}

static uint32_t get_hint_count(const struct ralloc_spares *cache)
{
	uint32_t used = load(cache->used);

	return used < RALLOC_SPARES ? used : RALLOC_SPARES;
}

/* Become the owner of the object that starts at @page, if it is in the cache. */
static void *acquire_object(struct ralloc_heap *heap, uint32_t page)
{
	void *object = (void *)(heap->base + ((size_t)page << page_shift()));
	union large_tag old_tag;
	uint64_t *word;

	if (page >= heap->layout.limit >> page_shift())
		return NULL;
	word = get_tag_word(heap, page);
	old_tag.word = load(*word);
	if ((old_tag.parts.tag & ~RALLOC_TAG_MEMBER) != RALLOC_TAG_SPARE || old_tag.parts.page != page)
		return NULL;
	heap_mark(heap, object);
	return __sync_bool_compare_and_swap(word, old_tag.word,
					    make_tag_word(heap->self.owned_tag, 0)) ? object : NULL;
}

/* A cached object of about @size bytes, which is past the size classes, or NULL. */
void *ralloc_large_cache_get(struct ralloc_heap *heap, size_t size, bool owned)
{
	struct ralloc_spares *cache = get_large_cache(heap);
	size_t npages = ((size - 1) >> page_shift()) + 1;

	for (uint32_t i = get_hint_count(cache); i--;) {
		uint64_t hint = load(cache->hints[i]);
		uint32_t page = hint;
		void *object;

		if ((hint >> 32) - npages > npages / WASTE_DIVISOR)
			continue;
		object = acquire_object(heap, page);
		if (!object)
			continue;
		/* Nobody can add a true hint for an object while it is ours. */
		__sync_bool_compare_and_swap(&cache->hints[i], hint, 0);
		__sync_bool_compare_and_swap(&cache->used, i + 1, i);
		if (unlikely(heap->map[page].magic - npages > npages / WASTE_DIVISOR)) {
			/* The hint was for an earlier object there. */
			if (!ralloc_large_cache_put(heap, object))
				ioctl_free(heap_call, heap, object, 0);
			return NULL;
		}
		if (!owned)
			heap_tags(heap)[heap->map[page].tags] = RALLOC_TAG_HEAP;
		return object;
	}
	return NULL;
}

static bool add_hint(struct ralloc_spares *cache, uint64_t hint)
{
	uint32_t i = get_hint_count(cache);

	for (uint32_t tries = RALLOC_SPARES; tries--; i++) {
		if (i == RALLOC_SPARES)
			i = 0;
		if (load(cache->hints[i]) || !__sync_bool_compare_and_swap(&cache->hints[i], 0, hint))
			continue;
		if (load(cache->used) <= i)
			store_relaxed(cache->used, i + 1);
		return true;
	}
	return false;
}

/* Free @ptr into the cache. False if it is not a live large object, or the cache is full. */
bool ralloc_large_cache_put(struct ralloc_heap *heap, void *ptr)
{
	size_t offset = (uintptr_t)ptr - heap->base, page = offset >> page_shift();
	struct ralloc_spares *cache = get_large_cache(heap);
	uint64_t hint;
	uint16_t *tag;

	if (offset >= gate(&heap->self.extent) || !entry_is_large(&heap->map[page], ptr))
		return false;
	tag = &heap_tags(heap)[heap->map[page].tags];
	heap_mark(heap, ptr);
	if (!heap_retag_live(heap, tag, heap->self.owned_tag))
		return false;

	hint = (uint64_t)heap->map[page].magic << 32 | page;
	__atomic_store_n(get_tag_word(heap, page),
			 make_tag_word(RALLOC_TAG_SPARE | heap->self.owned_tag, page), __ATOMIC_RELEASE);
	if (unlikely(!add_hint(cache, hint)))
		return !acquire_object(heap, page);
	if (unlikely(!load(cache->watched)))
		ioctl_command(heap->fd, RALLOC_IOC_SPARED, 0, 0);
	return true;
}
