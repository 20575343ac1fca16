// SPDX-License-Identifier: GPL-2.0-only
/* The names of shared heaps. Each IPC namespace has a registry while it has any names. */
#include <linux/proc_ns.h>
#include <linux/slab.h>

#include "shared/registry.h"

DEFINE_MUTEX(ralloc_registry_lock);
static LIST_HEAD(registries);

static struct ralloc_shared_heap *heap_of(struct ralloc_dict_entry *entry)
{
	return entry ? container_of(entry, struct ralloc_shared_heap, dict_entry) : NULL;
}

static struct ipc_namespace *get_current_ns(void)
{
	return IS_ENABLED(CONFIG_IPC_NS) ? current->nsproxy->ipc_ns : NULL;
}

/* The registry of the caller's namespace, or NULL. */
struct ralloc_registry *ralloc_registry_find_current(void)
{
	struct ralloc_registry *registry;

	list_for_each_entry(registry, &registries, link)
		if (registry->ns == get_current_ns())
			return registry;
	return NULL;
}

/* The heap called @name in the caller's namespace, or the @next one by name. Or NULL. */
struct ralloc_shared_heap *ralloc_registry_lookup(const char *name, bool next)
{
	struct ralloc_registry *registry = ralloc_registry_find_current();

	if (!registry)
		return NULL;
	return heap_of((next ? ralloc_dict_after : ralloc_dict_find)(&registry->heaps, name));
}

/* Takes over *@name on success, and the zeroed *@new_registry if the namespace has none. */
int ralloc_registry_add(struct ralloc_shared_heap *heap, char **name,
			struct ralloc_registry **new_registry)
{
	struct ralloc_registry *registry = ralloc_registry_find_current();

	if (!registry) {
		swap(registry, *new_registry);
		registry->ns = get_current_ns();
		/* put_ipc_ns() is not exported by every kernel, so this uses the ops. */
		if (registry->ns)
			registry->ns->ns.ops->get(current);
		list_add(&registry->link, &registries);
	}
	if (ralloc_dict_adopt(&registry->heaps, &heap->dict_entry, name))
		return -EEXIST;
	heap->registry = registry;
	return 0;
}

void ralloc_registry_remove(struct ralloc_shared_heap *heap)
{
	struct ralloc_registry *registry = heap->registry;

	heap->registry = NULL;
	ralloc_dict_remove(&registry->heaps, &heap->dict_entry);
	if (registry->heaps.count)
		return;
	list_del(&registry->link);
	if (registry->ns)
		registry->ns->ns.ops->put(&registry->ns->ns);
	kfree(registry);
}

/*
 * A heap in a namespace that only its registry refers to, or NULL. Sets *@poll_again
 * if a namespace that is still in use could come to that.
 */
struct ralloc_shared_heap *ralloc_registry_find_orphan(bool *poll_again)
{
	struct ralloc_registry *registry;

	list_for_each_entry(registry, &registries, link) {
		/* The initial namespace is the only one that has no ucounts, and it never ends. */
		if (!registry->ns || !registry->ns->ucounts)
			continue;
		if (ns_ref_read(registry->ns) <= 1)
			return heap_of(ralloc_dict_after(&registry->heaps, ""));
		*poll_again = true;
	}
	return NULL;
}
