// SPDX-License-Identifier: GPL-2.0-only
/* Allocating the slots of mapped stacks. The process can write them, so links are elsewhere. */
#include "member/slot_pool.h"

#define MIN_SLOTS	16U
#define MIN_RANGE_SIZE	(MIN_SLOTS * sizeof(u64))

static unsigned int get_order_of(unsigned int capacity)
{
	return ilog2(max(capacity, MIN_SLOTS));
}

void ralloc_slot_pool_init(struct ralloc_slot_pool *pool, struct ralloc_shared_buffer *buffer,
			   unsigned long limit)
{
	*pool = (struct ralloc_slot_pool) {
		.buffer = buffer,
		.end = ralloc_cpu_stacks_offset(nr_cpu_ids),
		.limit = limit,
	};
	xa_init_flags(&pool->links, XA_FLAGS_ACCOUNT);
}

void ralloc_slot_pool_destroy(struct ralloc_slot_pool *pool)
{
	xa_destroy(&pool->links);
}

/* A range lies within one chunk, or is whole chunks. Returns its offset, or zero. */
static unsigned long reserve_range(struct ralloc_slot_pool *pool, size_t size)
{
	unsigned long offset = pool->end;

	if (offset % RALLOC_CHUNK_SIZE + size > RALLOC_CHUNK_SIZE)
		offset = ALIGN(offset, RALLOC_CHUNK_SIZE);
	if (offset + size > READ_ONCE(pool->limit)) {
		WRITE_ONCE(pool->requested_limit, offset + size);
		return 0;
	}
	pool->end = offset + size;
	return offset;
}

/* The link is stored now, so that freeing the range allocates nothing. */
static bool populate_range(struct ralloc_slot_pool *pool, unsigned long offset, size_t size,
			   gfp_t gfp)
{
	if (xa_is_err(xa_store(&pool->links, offset / MIN_RANGE_SIZE, xa_mk_value(0),
			       gfp ?: GFP_NOWAIT | __GFP_NOWARN)))
		return false;
	if (size > RALLOC_CHUNK_SIZE)
		return ralloc_shared_buffer_add(pool->buffer, offset, size, gfp);
	return ralloc_shared_buffer_get(pool->buffer, offset, gfp);
}

/* Returns the offset of @capacity slots, which is a power of two, or zero. */
unsigned long ralloc_slot_pool_alloc(struct ralloc_slot_pool *pool, unsigned int capacity,
				     gfp_t gfp)
{
	unsigned long *head = &pool->free_lists[get_order_of(capacity)], offset;
	size_t size = sizeof(u64) << get_order_of(capacity);
	bool reused;

	xa_lock(&pool->links);
	reused = *head;
	offset = *head ?: reserve_range(pool, size);
	if (reused)
		*head = xa_to_value(xa_load(&pool->links, offset / MIN_RANGE_SIZE));
	xa_unlock(&pool->links);
	if (reused || !offset || populate_range(pool, offset, size, gfp))
		return offset;

	/* A larger range fails for good if the process has faulted in one of its chunks. */
	xa_lock(&pool->links);
	if (pool->end == offset + size &&
	    (size <= RALLOC_CHUNK_SIZE || !ralloc_shared_buffer_lookup(pool->buffer, offset)))
		pool->end = offset;
	xa_unlock(&pool->links);
	return 0;
}

/* Does not sleep. */
void ralloc_slot_pool_free(struct ralloc_slot_pool *pool, unsigned long offset,
			   unsigned int capacity)
{
	unsigned long *head = &pool->free_lists[get_order_of(capacity)];

	xa_lock(&pool->links);
	__xa_store(&pool->links, offset / MIN_RANGE_SIZE, xa_mk_value(*head), GFP_NOWAIT);
	*head = offset;
	xa_unlock(&pool->links);
}
