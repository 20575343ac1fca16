// SPDX-License-Identifier: GPL-2.0-only
/* The page map that processes read. */
#include "member/user_heap.h"

/* Set the entries of @run's mapped pages. Their chunks exist, or @gfp makes them. */
static int set_entries(struct ralloc_user_heap *heap, struct ralloc_run *run,
		       struct ralloc_map_entry value, gfp_t gfp)
{
	unsigned long offset = ((run->addr - ralloc_user_heap_start(heap)) >> PAGE_SHIFT) *
			       sizeof(value);
	struct ralloc_map_entry *entry = NULL;

	for (unsigned long n = ralloc_mapped_pages(run); n; n--, offset += sizeof(value)) {
		if (!entry || IS_ALIGNED(offset, RALLOC_CHUNK_SIZE))
			entry = ralloc_shared_buffer_get(&heap->entries, offset, gfp);
		if (!entry)
			return -ENOMEM;
		*entry++ = value;
	}
	return 0;
}

/* Show @run in the page map that processes read. May sleep, unless its pages have entries. */
int ralloc_user_heap_map_run(struct ralloc_class *class, struct ralloc_run *run, u32 tags)
{
	struct ralloc_user_heap *heap = ralloc_user_heap_of(class->heap);
	struct ralloc_map_entry entry = { .start = run->addr, .magic = run->npages, .tags = tags };
	unsigned int index = class - heap->classes;

	if (index != RALLOC_LARGE) {
		u32 bound = run->nregs * class->geo.step;

		/* Any bound within a step of the exact one accepts the same offsets. */
		entry.bound = bound - (u8)(bound - index);
		entry.magic = class->geo.magic;
	}
	if (run->npages > READ_ONCE(heap->longest))
		WRITE_ONCE(heap->longest, run->npages);

	if (!set_entries(heap, run, entry, RALLOC_USER_GFP))
		return 0;
	set_entries(heap, run, (struct ralloc_map_entry) {}, 0);
	return -ENOMEM;
}

static struct ralloc_map_entry *find_entry(struct ralloc_user_heap *heap, unsigned long addr)
{
	unsigned long page = (addr - ralloc_user_heap_start(heap)) >> PAGE_SHIFT;

	return ralloc_shared_buffer_lookup(&heap->entries, page * sizeof(struct ralloc_map_entry));
}

/* All pieces of a split run keep the entries of the whole, with its start and its tags. */
static bool has_other_piece(struct ralloc_user_heap *heap, const struct ralloc_run *run,
			    const struct ralloc_map_entry *whole)
{
	unsigned long addr = run->addr - (u32)(run->addr - whole->start);

	for (unsigned int i = 0; i < RALLOC_MAX_SPLIT_PAGES; i++, addr += PAGE_SIZE) {
		const struct ralloc_map_entry *entry = find_entry(heap, addr);

		if (entry && !data_race(memcmp(entry, whole, sizeof(*whole))))
			return true;
	}
	return false;
}

/*
 * Undo ralloc_user_heap_map_run() for @run, and store the entry that it had in *@old.
 * Returns false if @run is a piece of a run of which another piece is still mapped.
 */
bool ralloc_user_heap_unmap_run(struct ralloc_class *class, struct ralloc_run *run,
				struct ralloc_map_entry *old)
{
	struct ralloc_user_heap *heap = ralloc_user_heap_of(class->heap);
	bool is_last;

	*old = *find_entry(heap, run->addr);
	if (!run->split) {
		set_entries(heap, run, (struct ralloc_map_entry) {}, 0);
		return true;
	}
	spin_lock(&heap->pieces_lock);
	set_entries(heap, run, (struct ralloc_map_entry) {}, 0);
	is_last = !has_other_piece(heap, run, old);
	spin_unlock(&heap->pieces_lock);
	return is_last;
}
