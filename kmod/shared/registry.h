/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RALLOC_SHARED_REGISTRY_H
#define RALLOC_SHARED_REGISTRY_H

#include <linux/ipc_namespace.h>

#include "shared/shared_heap.h"

struct ralloc_registry {
	struct list_head link;
	struct ipc_namespace *ns;	/* holds a reference; NULL if the kernel has none */
	struct ralloc_dict heaps;
};

/*
 * The caller of every function here holds it. All users share it, so nothing is
 * allocated under it: a cgroup can make an allocation very slow.
 */
extern struct mutex ralloc_registry_lock;

struct ralloc_registry *ralloc_registry_find_current(void);
struct ralloc_shared_heap *ralloc_registry_lookup(const char *name, bool next);
int ralloc_registry_add(struct ralloc_shared_heap *heap, char **name,
			struct ralloc_registry **new_registry);
void ralloc_registry_remove(struct ralloc_shared_heap *heap);
struct ralloc_shared_heap *ralloc_registry_find_orphan(bool *poll_again);

/* access.c */
bool ralloc_access_may_manage(struct ralloc_shared_heap *heap);
bool ralloc_access_may_open(struct ralloc_shared_heap *heap, bool write);
bool ralloc_access_may_inspect(struct ralloc_shared_heap *heap, bool write);
int ralloc_access_set(struct ralloc_shared_heap *heap, const struct ralloc_ioc_access *arg);

#endif
