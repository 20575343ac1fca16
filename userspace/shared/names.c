// SPDX-License-Identifier: MIT
/* Listing and unlinking heaps, and their owners and modes. */
#include <string.h>

#include "heap.h"

static_assert(sizeof(((struct ralloc_info *)0)->name) > RALLOC_NAME_MAX,
	      "ralloc_info.name must hold RALLOC_NAME_MAX bytes and a terminator");

static int query_info(int fd, unsigned long command, uint32_t flags, struct ralloc_info *info)
{
	struct ralloc_ioc_info reply = { IOC_HEAD(reply, 0, flags), .name = (uintptr_t)info->name };

	if (ioctl(fd, command, &reply))
		return -1;
	info->limit = reply.limit;
	info->held = reply.held;
	info->members = reply.members;
	info->uid = reply.uid;
	info->gid = reply.gid;
	info->mode = reply.mode;
	info->flags = reply.persistent ? RALLOC_PERSISTENT : 0;
	return 0;
}

int ralloc_get_info(struct ralloc_heap *heap, struct ralloc_info *info)
{
	return query_info(heap->fd, RALLOC_IOC_INFO, 0, info);
}

int ralloc_list(int (*visit)(const struct ralloc_info *info, void *arg), void *arg)
{
	struct ralloc_info info = {};
	int fd = ralloc_device_open(), result = 0;

	if (fd < 0)
		return -1;
	while (!result && !query_info(fd, RALLOC_IOC_LOOKUP, RALLOC_LOOKUP_NEXT, &info))
		result = visit(&info, arg);
	if (!result && errno != ENOENT)
		result = -1;
	ralloc_device_close(fd);
	return result;
}

/* Zero if a heap has that name. */
int ralloc_name_lookup(const char *name)
{
	char copy[RALLOC_NAME_SIZE];
	struct ralloc_ioc_info reply = { IOC_HEAD(reply, 0, 0), .name = (uintptr_t)copy };

	if (!memccpy(copy, (const char *)get_module_name(name), 0, sizeof(copy)))
		return fail(ENAMETOOLONG);
	return ralloc_device_call(RALLOC_IOC_LOOKUP, &reply);
}

int ralloc_unlink(const char *name)
{
	struct ralloc_ioc_name unlink = {
		IOC_HEAD(unlink, 0, 0),
		.name = get_module_name(name ?: ""),
	};

	return ralloc_device_call(RALLOC_IOC_UNLINK, &unlink);
}

int ralloc_set_access(struct ralloc_heap *heap, uid_t uid, gid_t gid, mode_t mode)
{
	struct ralloc_ioc_access access = {
		IOC_HEAD(access, 0, 0),
		.uid = uid,
		.gid = gid,
		.mode = mode,
	};

	return ioctl(heap->fd, RALLOC_IOC_ACCESS, &access);
}
