// SPDX-License-Identifier: GPL-2.0-only
/* The owner, group and mode of a shared heap. */
#include <linux/cred.h>

#include "shared/registry.h"

/* As for System V objects, the namespace's owner says who is privileged. */
static bool is_privileged(struct ralloc_shared_heap *heap)
{
	struct ipc_namespace *ns = heap->registry ? heap->registry->ns : NULL;

	return ns_capable(ns ? ns->user_ns : &init_user_ns, CAP_IPC_OWNER);
}

bool ralloc_access_may_manage(struct ralloc_shared_heap *heap)
{
	return uid_eq(current_euid(), heap->access.uid) || is_privileged(heap);
}

static bool mode_allows(struct ralloc_shared_heap *heap, bool write)
{
	umode_t mode = heap->access.mode, need = MAY_READ | (write ? MAY_WRITE : 0);

	if (uid_eq(current_euid(), heap->access.uid))
		mode >>= 6;
	else if (in_egroup_p(heap->access.gid))
		mode >>= 3;
	return (mode & need) == need;
}

bool ralloc_access_may_open(struct ralloc_shared_heap *heap, bool write)
{
	return mode_allows(heap, write) || is_privileged(heap);
}

/* Whether the caller owns @heap, or could open it by name without privilege. */
bool ralloc_access_may_inspect(struct ralloc_shared_heap *heap, bool write)
{
	return uid_eq(current_euid(), heap->access.uid) ||
	       (heap->registry && heap->registry == ralloc_registry_find_current() &&
		mode_allows(heap, write));
}

int ralloc_access_set(struct ralloc_shared_heap *heap, const struct ralloc_ioc_access *arg)
{
	struct user_namespace *user_ns = current_user_ns();
	struct ralloc_access access;

	access = heap->access;
	if (arg->uid != RALLOC_UNCHANGED)
		access.uid = make_kuid(user_ns, arg->uid);
	if (arg->gid != RALLOC_UNCHANGED)
		access.gid = make_kgid(user_ns, arg->gid);
	if (arg->mode != RALLOC_UNCHANGED) {
		if (arg->mode & ~0666)
			return -EDOM;
		access.mode = arg->mode;
	}
	if (!uid_valid(access.uid) || !gid_valid(access.gid))
		return -EDOM;

	if (!ralloc_access_may_manage(heap))
		return -EPERM;
	if ((!uid_eq(access.uid, heap->access.uid) ||
	     !(gid_eq(access.gid, heap->access.gid) || in_egroup_p(access.gid))) &&
	    !ns_capable(user_ns, CAP_CHOWN))
		return -EPERM;
	heap->access = access;
	return 0;
}
