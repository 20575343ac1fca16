// SPDX-License-Identifier: GPL-2.0-only
/*
 * Named objects that nobody can free: the slots in a heap's @roots, which the module
 * allocates, and the headers in its @hashmaps.
 */
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "member/alloc.h"
#include "member/reclaim.h"
#include "shared/shared_heap.h"

struct root {
	struct ralloc_dict_entry dict_entry;
	unsigned long slot;
	char name[];
};

static struct root *root_of(struct ralloc_dict_entry *dict_entry)
{
	return container_of(dict_entry, struct root, dict_entry);
}

/* Hash maps share one namespace with streams. */
static bool has_other_kind(struct ralloc_shared_heap *heap, const struct ralloc_dict *dict,
			   const char *name)
{
	return dict == &heap->hashmaps && ralloc_dict_find(&heap->streams, name);
}

int ralloc_root_find(struct ralloc_shared_heap *heap, const struct ralloc_dict *dict,
		     const char *name, u64 *slot)
{
	struct ralloc_dict_entry *dict_entry;

	guard(mutex)(&heap->lock);
	dict_entry = ralloc_dict_find(dict, name);
	if (!dict_entry)
		return has_other_kind(heap, dict, name) ? -EPROTOTYPE : -ENOENT;
	*slot = root_of(dict_entry)->slot;
	return 0;
}

static size_t get_root_size(const char *name)
{
	return sizeof(struct root) + strlen(name) + 1;
}

int ralloc_root_add(struct ralloc_shared_heap *heap, struct ralloc_dict *dict, const char *name,
		    unsigned long slot)
{
	struct ralloc_account *account = heap->user.base.account;
	size_t size = get_root_size(name);
	struct root *root = ralloc_account_zalloc(account, size);
	char *copy;
	int error;

	if (!root) {
		ralloc_user_heap_collect(&heap->user);
		root = ralloc_account_zalloc(account, size);
	}
	if (!root)
		return -ENOMEM;
	root->slot = slot;
	copy = memcpy(root->name, name, strlen(name));
	mutex_lock(&heap->lock);
	if (has_other_kind(heap, dict, name))
		error = -EPROTOTYPE;
	else if (dict->count >= RALLOC_MAX_ROOTS)
		error = -EDQUOT;
	else
		error = ralloc_dict_adopt(dict, &root->dict_entry, &copy);
	mutex_unlock(&heap->lock);
	if (error)
		ralloc_account_free(account, root, size);
	else
		atomic_long_add(size, &heap->object_bytes);
	return error;
}

/* Another member may make the same root meanwhile, and then the result is that one. */
int ralloc_root_create(struct ralloc_member *member, const char *name, u64 *slot)
{
	struct ralloc_shared_heap *heap = ralloc_shared_heap_of(member->heap);
	struct ralloc_alloc_spec spec;
	unsigned long addr;
	bool zeroed;
	int error;

	error = ralloc_alloc_spec_init(member, sizeof(u64), 0, false, &spec);
	if (error)
		return error;
	spec.tag = RALLOC_TAG_MODULE;
	error = ralloc_member_alloc(member, &spec, &addr, &zeroed);
	if (error)
		return error;

	error = put_user(0, (u64 __user *)addr) ?: ralloc_root_add(heap, &heap->roots, name, addr);
	if (error)
		ralloc_user_heap_retag(&heap->user, addr, RALLOC_TAG_MODULE, RALLOC_TAG_FREE);
	return ralloc_root_find(heap, &heap->roots, name, slot) ? error : 0;
}

void ralloc_roots_destroy(struct ralloc_shared_heap *heap, struct ralloc_dict *dict)
{
	struct ralloc_dict_entry *dict_entry;

	while ((dict_entry = ralloc_dict_after(dict, ""))) {
		ralloc_dict_erase(dict, dict_entry);
		ralloc_account_free(heap->user.base.account, root_of(dict_entry),
				    get_root_size(dict_entry->name));
		cond_resched();
	}
}
