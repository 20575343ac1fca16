// SPDX-License-Identifier: MIT
/*
 * References. Each is a cell of a table in the heap, and records its holder's stamp: the
 * holder's offset and a serial number, which the holder also has in its first word. The
 * reaper frees a dead member's objects, so a stamp that matches no live object marks a
 * reference that has ended. A process is represented by one small owned object.
 *
 * The cell of an object's first reference is its anchor. The object is published in the
 * anchor's slot, which keeps the cell in use until the object is freed. The anchor's count
 * lets the last drop free the object at once. A kill can only leave the count too high,
 * and the collector relies on stamps instead.
 */
#include <stdckdint.h>
#include <stdlib.h>
#include <string.h>

#include "heap.h"

#define TABLE_ROOT		"ralloc.references"
#define FIRST_CHUNK_SHIFT	7	/* chunk n has 2^(FIRST_CHUNK_SHIFT + n) cells */
#define MAX_CHUNKS		24
#define STAMP_OFFSET_BITS	38	/* in units of RALLOC_QUANTUM */
#define STATE_VERSION_UNIT	(1ULL << 32)
/* Collect once this many bytes for each cell may have become garbage. */
#define GARBAGE_BYTES_PER_CELL	1024

struct reference_cell {
	uint64_t stamp;		/* zero if the cell is no reference */
	uint64_t anchor_index;
	/* Anchors only. Each new reference increments both halves of @state. */
	uint64_t state;		/* version << 32 | count */
	struct ralloc_slot slot;
};

struct reference_table {
	uint64_t stamp_serial;
	struct ralloc_slot chunks[MAX_CHUNKS];
};

static struct reference_state *get_state(struct ralloc_heap *heap)
{
	return &heap->primary->self.references;
}

/* Return the object in @slot, after publishing @size zeroed bytes if it is empty. */
static void *populate_slot(struct ralloc_heap *heap, struct ralloc_slot *slot, size_t size)
{
	void *object = ralloc_peek(slot);

	if (object)
		return object;
	object = ralloc_alloc_owned(heap, size);
	if (!object)
		return NULL;
	if (ralloc_publish(heap, slot, memset(object, 0, size)))
		ralloc_free(heap, object);
	return ralloc_peek(slot);
}

/* @oflags is zero or O_CREAT. Without a table, errno is ENOENT. */
static struct reference_table *get_table(struct ralloc_heap *heap, int oflags)
{
	struct reference_table *table = load(get_state(heap)->table);
	struct ralloc_slot *root;

	if (likely(table))
		return table;
	root = ralloc_root(heap, TABLE_ROOT, oflags);
	if (!root)
		return NULL;
	table = oflags ? populate_slot(heap, root, sizeof(*table)) :
			 ralloc_peek(root) ?: fail_null(ENOENT);
	if (table)
		store(get_state(heap)->table, table);
	return table;
}

static uint32_t get_first_index(unsigned int chunk)
{
	return ((1U << chunk) - 1) << FIRST_CHUNK_SHIFT;
}

static unsigned int get_chunk(uint32_t index)
{
	return 31 - __builtin_clz((index >> FIRST_CHUNK_SHIFT) + 1);
}

static uint32_t get_cell_count(const struct reference_table *table)
{
	unsigned int chunk = 0;

	while (chunk < MAX_CHUNKS && ralloc_peek(&table->chunks[chunk]))
		chunk++;
	return get_first_index(chunk);
}

static struct reference_cell *get_cell(const struct reference_table *table, uint32_t index)
{
	unsigned int chunk = get_chunk(index);

	return (struct reference_cell *)ralloc_peek(&table->chunks[chunk]) +
	       (index - get_first_index(chunk));
}

/* The cell of @reference, if that has not ended. */
static struct reference_cell *find_cell(struct ralloc_heap *heap, uint32_t reference)
{
	struct reference_table *table = get_table(heap, 0);

	if (!table)
		return fail_null(errno == ENOENT ? ESTALE : errno);
	if (reference - 1 >= get_cell_count(table) || !load(get_cell(table, reference - 1)->stamp))
		return fail_null(ESTALE);
	return get_cell(table, reference - 1);
}

static struct reference_cell *get_anchor(struct ralloc_heap *heap, struct reference_cell *cell)
{
	return get_cell(get_state(heap)->table, load(cell->anchor_index));
}

static uint64_t *get_process_holder(struct ralloc_heap *heap)
{
	uint64_t **cached = &get_state(heap)->holder, *holder = load(*cached);

	if (likely(holder))
		return holder;
	holder = ralloc_alloc_owned(heap, sizeof(*holder));
	if (!holder)
		return NULL;
	*holder = 0;
	if (!__sync_bool_compare_and_swap(cached, NULL, holder))
		ralloc_free(heap, holder);
	return load(*cached);
}

static uint64_t *get_holder_of_stamp(const struct ralloc_heap *heap, uint64_t stamp)
{
	return (uint64_t *)(heap->base +
			    (uintptr_t)(stamp & ((1ULL << STAMP_OFFSET_BITS) - 1)) * RALLOC_QUANTUM);
}

/* The stamp of @holder, which gets one if it has none, or zero. The table exists. */
static uint64_t get_stamp(struct ralloc_heap *heap, uint64_t *holder)
{
	struct reference_table *table = get_state(heap)->table;

	holder = holder ?: get_process_holder(heap);
	if (!holder || !ralloc_usable_size(heap, holder))
		return 0;
	if (!load(*holder)) {
		uint64_t serial = __atomic_add_fetch(&table->stamp_serial, 1, __ATOMIC_RELAXED);

		__sync_bool_compare_and_swap(holder, 0, 1ULL << 63 | serial << STAMP_OFFSET_BITS |
					     ((uintptr_t)holder - heap->base) / RALLOC_QUANTUM);
	}
	if (get_holder_of_stamp(heap, load(*holder)) == holder)
		return load(*holder);
	errno = EDOM;
	return 0;
}

static bool is_holder_live(struct ralloc_heap *heap, uint64_t stamp)
{
	uint64_t *holder = get_holder_of_stamp(heap, stamp);

	return ralloc_usable_size(heap, holder) && load(*holder) == stamp;
}

/* Free @object if @anchor still has it, or retire it if a pin other than @pin holds it. */
static bool free_object(struct ralloc_heap *heap, struct reference_cell *anchor, void *object,
			const struct ralloc_pinned *pin)
{
	struct ralloc_change change = { &anchor->slot, object, .take = true, .pin = pin };

	if (!ralloc_commit(heap, &change))
		return !ralloc_free(heap, object);
	change.take = false;
	return errno == EBUSY && !ralloc_commit(heap, &change);
}

/* The pin keeps the address from being reused for the anchor's next object meanwhile. */
static bool free_if_unchanged(struct ralloc_heap *heap, struct reference_cell *anchor, uint64_t state)
{
	struct ralloc_pinned pin;
	void *object = ralloc_pin(heap, &anchor->slot, &pin);
	bool freed = object && load(anchor->state) == state && free_object(heap, anchor, object, &pin);

	ralloc_unpin(heap, &pin);
	return freed;
}

/*
 * The scan can miss a reference that is copied while its source ends, but the copy changes
 * the anchor's state. So an object is garbage if no live holder was seen and its state is
 * as before the scan. *@used_count gets the number of cells that were in use.
 */
static int collect_garbage(struct ralloc_heap *heap, struct reference_table *table,
			   uint32_t *used_count)
{
	uint32_t anchor_count = get_cell_count(table), cell_count;
	/* The states of the anchors that may be garbage, and zero for other cells. */
	uint64_t *candidates;
	int freed_count = 0;
	ptrdiff_t size;

	if (ckd_mul(&size, anchor_count + 1ULL, sizeof(*candidates)))
		return fail(ENOMEM);
	candidates = calloc(1, size);
	if (!candidates)
		return -1;
	store_relaxed(get_state(heap)->garbage_bytes, 0);
	for (uint32_t i = 0; i < anchor_count; i++) {
		struct reference_cell *cell = get_cell(table, i);

		if (ralloc_peek(&cell->slot))
			candidates[i] = load(cell->state);
	}

	*used_count = 0;
	cell_count = get_cell_count(table);
	for (uint32_t i = 0; i < cell_count; i++) {
		struct reference_cell *cell = get_cell(table, i);
		uint64_t stamp = load(cell->stamp), anchor_index = load(cell->anchor_index);

		*used_count += stamp || ralloc_peek(&cell->slot);
		if (!stamp)
			continue;
		if (!is_holder_live(heap, stamp))
			__sync_bool_compare_and_swap(&cell->stamp, stamp, 0);
		else if (anchor_index < anchor_count)
			candidates[anchor_index] = 0;
	}

	for (uint32_t i = 0; i < anchor_count; i++)
		if (candidates[i])
			freed_count += free_if_unchanged(heap, get_cell(table, i), candidates[i]);
	free(candidates);
	return freed_count;
}

/* Note that @size bytes may become garbage, and collect if that amortizes the cost. */
static void account_garbage(struct ralloc_heap *heap, size_t size)
{
	struct reference_state *state = get_state(heap);
	size_t garbage_bytes = __atomic_add_fetch(&state->garbage_bytes, size, __ATOMIC_RELAXED);
	uint32_t used_count;

	if (get_cell_count(state->table) <= garbage_bytes / GARBAGE_BYTES_PER_CELL)
		collect_garbage(heap, state->table, &used_count);
}

/* The search has passed all @cell_count cells. Return the index at which it goes on, or -1. */
static int64_t wrap_or_grow(struct ralloc_heap *heap, struct reference_table *table,
			    uint32_t cell_count)
{
	unsigned int chunk = get_chunk(cell_count);
	uint32_t used_count;

	if (collect_garbage(heap, table, &used_count) < 0)
		return -1;
	if (used_count < cell_count / 2)
		return 0;
	if (chunk == MAX_CHUNKS)
		errno = ENOMEM;
	else if (populate_slot(heap, &table->chunks[chunk],
			       sizeof(struct reference_cell) << (FIRST_CHUNK_SHIFT + chunk)))
		return cell_count;
	return used_count < cell_count ? 0 : -1;
}

static bool try_claim_cell(struct reference_cell *cell, uint64_t stamp)
{
	if (load(cell->stamp) || ralloc_peek(&cell->slot) ||
	    !__sync_bool_compare_and_swap(&cell->stamp, 0, stamp))
		return false;
	if (!ralloc_peek(&cell->slot))
		return true;
	store(cell->stamp, 0);
	return false;
}

/* Give @holder a free cell, by next fit. Returns its index plus one, or zero. */
static uint32_t claim_cell(struct ralloc_heap *heap, struct reference_table *table, void *holder)
{
	uint64_t stamp = get_stamp(heap, holder);
	int64_t index = load_relaxed(get_state(heap)->next_index);

	while (stamp && index >= 0) {
		uint32_t cell_count = get_cell_count(table);

		for (; index < cell_count; index++) {
			if (try_claim_cell(get_cell(table, index), stamp)) {
				store_relaxed(get_state(heap)->next_index, index + 1);
				return index + 1;
			}
		}
		index = wrap_or_grow(heap, table, cell_count);
	}
	return 0;
}

static bool check_writable(const struct ralloc_heap *heap)
{
	if (!heap->layout.writable)
		errno = EROFS;
	return heap->layout.writable;
}

uint32_t ralloc_reference_create(struct ralloc_heap *heap, void *object, void *holder)
{
	struct reference_table *table = check_writable(heap) ? get_table(heap, O_CREAT) : NULL;
	uint32_t reference = table ? claim_cell(heap, table, holder) : 0;
	struct reference_cell *cell;

	if (!reference)
		return 0;
	cell = get_cell(table, reference - 1);
	store(cell->anchor_index, reference - 1);
	store(cell->state, (load(cell->state) & -STATE_VERSION_UNIT) + STATE_VERSION_UNIT + 1);
	if (ralloc_publish(heap, &cell->slot, object)) {
		store(cell->stamp, 0);
		return 0;
	}
	account_garbage(heap, ralloc_usable_size(heap, object));
	return reference;
}

uint32_t ralloc_reference_copy(struct ralloc_heap *heap, uint32_t reference, void *holder)
{
	struct reference_cell *source = check_writable(heap) ? find_cell(heap, reference) : NULL;
	struct reference_table *table = get_state(heap)->table;
	uint32_t copy = source ? claim_cell(heap, table, holder) : 0;

	if (!copy)
		return 0;
	store(get_cell(table, copy - 1)->anchor_index, load(source->anchor_index));
	__atomic_add_fetch(&get_anchor(heap, source)->state, STATE_VERSION_UNIT + 1, __ATOMIC_SEQ_CST);
	return copy;
}

void *ralloc_reference_get_object(struct ralloc_heap *heap, uint32_t reference)
{
	struct reference_cell *cell = find_cell(heap, reference);

	return cell ? ralloc_peek(&get_anchor(heap, cell)->slot) ?: fail_null(ESTALE) : NULL;
}

void *ralloc_reference_pin(struct ralloc_heap *heap, uint32_t reference, struct ralloc_pinned *pin)
{
	struct reference_cell *cell = find_cell(heap, reference);

	pin->member = 0;
	return cell ? ralloc_pin(heap, &get_anchor(heap, cell)->slot, pin) : NULL;
}

int ralloc_reference_drop(struct ralloc_heap *heap, uint32_t reference, void *holder)
{
	struct reference_cell *cell = check_writable(heap) ? find_cell(heap, reference) : NULL;
	struct reference_cell *anchor;
	void *object;
	size_t size;

	if (!cell)
		return -1;
	holder = holder ?: load(get_state(heap)->holder);
	if (get_holder_of_stamp(heap, load(cell->stamp)) != holder ||
	    !is_holder_live(heap, load(cell->stamp)))
		return fail(EPERM);

	/* The stamp stays until the end, which keeps the collector off the anchor. */
	anchor = get_anchor(heap, cell);
	object = ralloc_peek(&anchor->slot);
	size = ralloc_usable_size(heap, object);
	if (!(uint32_t)__atomic_sub_fetch(&anchor->state, 1, __ATOMIC_SEQ_CST) &&
	    free_object(heap, anchor, object, NULL))
		size = 0;
	store(cell->stamp, 0);
	if (size)
		account_garbage(heap, size);
	return 0;
}

int ralloc_reference_collect(struct ralloc_heap *heap)
{
	struct reference_table *table = check_writable(heap) ? get_table(heap, 0) : NULL;
	uint32_t used_count;

	if (!table)
		return errno == ENOENT ? 0 : -1;
	return collect_garbage(heap, table, &used_count);
}
