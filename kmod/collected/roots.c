// SPDX-License-Identifier: GPL-2.0-only
/* Roots: each thread's stack of them, and named ones, which outlive their threads. */
#include <linux/slab.h>

#include "collected/copy.h"
#include "collected/mutator.h"

struct named_root {
	struct ralloc_dict_entry entry;
	u64 value;
};

static struct named_root *find_root(struct ralloc_collected_heap *heap, const char *name)
{
	struct ralloc_dict_entry *entry;

	if (!*name || strnlen(name, RALLOC_GC_NAME_SIZE) == RALLOC_GC_NAME_SIZE)
		return ERR_PTR(-EDOM);
	entry = ralloc_dict_find(&heap->named_roots, name);
	return entry ? container_of(entry, struct named_root, entry) : NULL;
}

static int add_root(struct ralloc_collected_heap *heap, const char *name, u64 value)
{
	struct named_root *root = kmalloc(sizeof(*root), RALLOC_USER_GFP);
	int error;

	if (!root)
		return -ENOMEM;
	root->value = value;
	error = ralloc_dict_add(&heap->named_roots, &root->entry, name, RALLOC_GC_MAX_NAMES);
	if (error)
		kfree(root);
	return error == -EDQUOT ? -ERANGE : error;
}

static void remove_root(struct ralloc_collected_heap *heap, struct named_root *root)
{
	ralloc_dict_remove(&heap->named_roots, &root->entry);
	kfree(root);
}

/* Refuses stale and foreign pointers now, which the next flip would take for poison. */
static bool is_valid_value(struct ralloc_collected_heap *heap, u64 value)
{
	return !value || (value & RALLOC_GC_TAG_MASK) || value - heap->to - 1 < heap->view_size ||
	       value - ralloc_collected_heap_pinned(heap) < heap->view_size;
}

int ralloc_named_root_set(struct ralloc_collected_heap *heap, const char *name, u64 value,
			  bool exclusive)
{
	struct named_root *root = find_root(heap, name);

	if (IS_ERR(root))
		return PTR_ERR(root);
	if (!is_valid_value(heap, value))
		return -ENXIO;
	if (!root)
		return value ? add_root(heap, name, value) : 0;
	if (exclusive)
		return -EEXIST;
	if (value)
		root->value = value;
	else
		remove_root(heap, root);
	return 0;
}

int ralloc_named_root_get(struct ralloc_collected_heap *heap, const char *name, u64 *value)
{
	struct named_root *root = find_root(heap, name);

	if (IS_ERR_OR_NULL(root))
		return root ? PTR_ERR(root) : -ENOENT;
	*value = root->value;
	return 0;
}

void ralloc_named_roots_destroy(struct ralloc_collected_heap *heap)
{
	struct ralloc_dict_entry *entry;

	while ((entry = ralloc_dict_after(&heap->named_roots, "")))
		remove_root(heap, container_of(entry, struct named_root, entry));
}

static void forward_thread_roots(struct ralloc_collected_heap *heap, struct ralloc_mutator *mutator)
{
	unsigned long offset = RALLOC_GC_ROOTS_OFFSET, end;
	u64 top = READ_ONCE(mutator->shared->top);

	if (top - mutator->roots > heap->thread_size - PAGE_SIZE - offset ||
	    !IS_ALIGNED(top, sizeof(u64))) {
		ralloc_collected_heap_poison(heap, RALLOC_GC_BAD_ROOTS, top);
		return;
	}

	for (end = offset + top - mutator->roots; offset < end; cond_resched()) {
		unsigned long stop = min(end, ALIGN(offset + 1, RALLOC_CHUNK_SIZE));
		u64 *root = ralloc_shared_buffer_lookup(&mutator->buffer, offset);

		for (; root && offset < stop; offset += sizeof(u64), root++)
			WRITE_ONCE(*root, ralloc_copy_forward(heap, READ_ONCE(*root)));
		offset = stop;
	}
}

void ralloc_roots_forward(struct ralloc_collected_heap *heap)
{
	struct named_root *root, *next;
	struct ralloc_mutator *mutator;
	unsigned long id;

	xa_for_each(&heap->mutators, id, mutator) {
		WRITE_ONCE(mutator->shared->limit, 0);
		WRITE_ONCE(mutator->shared->view, heap->to);
		forward_thread_roots(heap, mutator);
	}
	ralloc_dict_for_each(root, next, &heap->named_roots, entry)
		root->value = ralloc_copy_forward(heap, root->value);
}
