// SPDX-License-Identifier: GPL-2.0-only
/*
 * Opening, closing, linking and unlinking shared heaps.
 *
 * A name is removed in the close() of the last descriptor, without waiting for a
 * reaper, so a program that restarts never finds its previous heap. A persistent
 * name keeps its heap open until it is unlinked, or until nothing but the registry
 * refers to the namespace.
 */
#include <linux/cred.h>
#include <linux/module.h>
#include <linux/slab.h>

#include "shared/open.h"
#include "shared/registry.h"
#include "shared/shared_member.h"

/* The kernel does not notify modules when a namespace loses its last process. */
#define ORPHAN_PERIOD	(2 * HZ)

static void unlink_orphans(struct work_struct *work);
static DECLARE_DELAYED_WORK(orphan_work, unlink_orphans);

/* Remove @name if only members that have exited keep its heap open. */
static void release_stale_name(const char *name)
{
	struct ralloc_shared_heap *heap;

	scoped_guard(mutex, &ralloc_registry_lock) {
		heap = ralloc_registry_lookup(name, false);
		if (!heap || heap->persistent)
			return;
		ralloc_user_heap_get(&heap->user);
	}
	ralloc_shared_heap_remove_exited(heap, true);
	ralloc_user_heap_put(&heap->user);
}

static int add_name(struct ralloc_shared_heap *heap, char **name,
		    struct ralloc_registry **new_registry, bool persistent)
{
	guard(mutex)(&ralloc_registry_lock);
	if (!ralloc_access_may_manage(heap))
		return -EPERM;
	if (heap->linked || ralloc_registry_add(heap, name, new_registry))
		return -EEXIST;

	heap->linked = true;
	heap->persistent = persistent;
	if (persistent) {
		refcount_inc(&heap->opens);
		__module_get(THIS_MODULE);
		ralloc_queue_delayed_work(ralloc_wq, &orphan_work, ORPHAN_PERIOD);
	}
	return 0;
}

/* The caller has @heap open. */
int ralloc_shared_heap_link(struct ralloc_shared_heap *heap, const char *name, bool persistent)
{
	struct ralloc_registry *new_registry = kzalloc(sizeof(*new_registry), RALLOC_USER_GFP);
	char *copy = kstrdup(name, RALLOC_USER_GFP);
	int error = -ENOMEM;

	release_stale_name(name);
	if (new_registry && copy)
		error = add_name(heap, &copy, &new_registry, persistent);
	kfree(new_registry);
	kfree(copy);
	return error;
}

/* Returns whether the name was persistent, when the caller must end_persistence(). */
static bool remove_name(struct ralloc_shared_heap *heap)
{
	bool persistent = heap->persistent;

	ralloc_registry_remove(heap);
	heap->persistent = false;
	return persistent;
}

static void end_persistence(struct ralloc_shared_heap *heap)
{
	ralloc_shared_heap_close(heap);
	module_put(THIS_MODULE);
}

int ralloc_shared_heap_unlink(const char *name)
{
	struct ralloc_shared_heap *heap;

	scoped_guard(mutex, &ralloc_registry_lock) {
		heap = ralloc_registry_lookup(name, false);
		if (!heap)
			return -ENOENT;
		if (!ralloc_access_may_manage(heap))
			return -EPERM;
		if (!remove_name(heap))
			return 0;
	}
	end_persistence(heap);
	return 0;
}

/* Remove unreachable names until one is persistent. Returns its heap, or NULL. */
static struct ralloc_shared_heap *remove_orphans(void)
{
	struct ralloc_shared_heap *heap;
	bool poll_again = false;

	guard(mutex)(&ralloc_registry_lock);
	while ((heap = ralloc_registry_find_orphan(&poll_again)))
		if (remove_name(heap))
			return heap;
	if (poll_again)
		ralloc_queue_delayed_work(ralloc_wq, &orphan_work, ORPHAN_PERIOD);
	return NULL;
}

static void unlink_orphans(struct work_struct *work)
{
	struct ralloc_shared_heap *heap;

	while ((heap = remove_orphans()))
		end_persistence(heap);
}

struct ralloc_shared_heap *ralloc_shared_heap_open(const char *name, bool write)
{
	struct ralloc_shared_heap *heap;

	release_stale_name(name);
	guard(mutex)(&ralloc_registry_lock);
	heap = ralloc_registry_lookup(name, false);
	if (!heap)
		return ERR_PTR(-ENOENT);
	if (!ralloc_access_may_open(heap, write))
		return ERR_PTR(-EACCES);
	refcount_inc(&heap->opens);
	return heap;
}

void ralloc_shared_heap_close(struct ralloc_shared_heap *heap)
{
	scoped_guard(mutex, &ralloc_registry_lock) {
		if (!refcount_dec_and_test(&heap->opens))
			return;
		if (heap->registry)
			remove_name(heap);
	}
	ralloc_heap_base_close(&heap->user.base);
}

static void fill_info(struct ralloc_shared_heap *heap, struct ralloc_name *name,
		      struct ralloc_ioc_info *info)
{
	strscpy(name->text, heap->dict_entry.name ?: "", sizeof(name->text));
	info->limit = ralloc_user_heap_limit(&heap->user);
	info->held = atomic_long_read(&heap->user.span.heap.held) << PAGE_SHIFT;
	info->members = atomic_read(&heap->user.base.account->mapper_count);
	info->uid = from_kuid_munged(current_user_ns(), heap->access.uid);
	info->gid = from_kgid_munged(current_user_ns(), heap->access.gid);
	info->mode = heap->access.mode;
	info->persistent = heap->persistent;
}

void ralloc_shared_heap_info(struct ralloc_shared_heap *heap, struct ralloc_name *name,
			     struct ralloc_ioc_info *info)
{
	guard(mutex)(&ralloc_registry_lock);
	fill_info(heap, name, info);
}

/* Describe the heap called @name, or the @next one, whose name then replaces it. */
int ralloc_shared_heap_lookup(struct ralloc_name *name, bool next, struct ralloc_ioc_info *info)
{
	struct ralloc_shared_heap *heap;

	if (!next)
		release_stale_name(name->text);
	guard(mutex)(&ralloc_registry_lock);
	heap = ralloc_registry_lookup(name->text, next);
	if (!heap)
		return -ENOENT;
	fill_info(heap, name, info);
	return 0;
}

void ralloc_shared_heap_names_exit(void)
{
	cancel_delayed_work_sync(&orphan_work);
}
