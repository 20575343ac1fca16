/* SPDX-License-Identifier: MIT */
/* The device and its ioctl wrappers, for libralloc, the malloc and the command. */
#ifndef RALLOC_COMMON_DEVICE_H
#define RALLOC_COMMON_DEVICE_H

#include <errno.h>
#include <ralloc/inspect.h>
#include <ralloc/ioctl.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/ioctl.h>

#include "compiler.h"

#define IOC_HEAD(arg, member_, flags_) \
	.head = { .size = sizeof(arg), .flags = (flags_), .member = (member_) }

static inline int fail(int error)
{
	errno = error;
	return -1;
}

static inline void *fail_null(int error)
{
	errno = error;
	return NULL;
}

void *ralloc_fail_mapping(size_t size);
int ralloc_device_open(void);
void ralloc_device_close(int fd);
int ralloc_device_call(unsigned long command, void *arg);

/* Issue a @command whose argument is only the header. */
static inline int ioctl_command(int fd, unsigned long command, uint64_t member, uint32_t flags)
{
	struct ralloc_ioc head = { .size = sizeof(head), .flags = flags, .member = member };

	return ioctl(fd, command, &head);
}

/* Fails with EPROTO if @fd belongs to a module with another ABI. */
static inline int ioctl_check_version(int fd)
{
	struct ralloc_ioc_version arg = { IOC_HEAD(arg, 0, 0) };

	if (ioctl(fd, RALLOC_IOC_VERSION, &arg))
		return -1;
	return arg.abi == RALLOC_ABI_VERSION ? 0 : fail(EPROTO);
}

/* Issue @command on the heap numbered @id, which the caller need not have open. */
static inline int ioctl_command_by_id(int fd, unsigned long command, uint32_t id)
{
	struct ralloc_ioc_tend arg = { IOC_HEAD(arg, 0, 0), .id = id };

	return ioctl(fd, command, &arg);
}

/* Read up to @max_count @rows and advance *@cursor. Returns the row count, or -1. */
static inline int ioctl_list_rows(int fd, unsigned long command, uint32_t id, uint64_t *cursor,
				  void *rows, uint32_t max_count)
{
	struct ralloc_ioc_rows arg = {
		IOC_HEAD(arg, 0, 0),
		.id = id,
		.cursor = *cursor,
		.rows = (uintptr_t)rows,
		.count = max_count,
	};

	if (ioctl(fd, command, &arg))
		return -1;
	*cursor = arg.cursor;
	return arg.count;
}

/*
 * The wrappers below act as a member of a heap. Each kind of heap supplies a function
 * that fills in @head->member, issues @command, and returns nonzero on failure. The
 * wrappers are inlined, so the call to that function is direct.
 */
typedef int member_call_fn(void *context, unsigned long command, struct ralloc_ioc *head);

/* Returns one object, or NULL. On success *@zeroed is set, unless @zeroed is NULL. */
static __always_inline void *ioctl_alloc(member_call_fn *call, void *context, size_t size,
					 size_t align, uint32_t flags, bool *zeroed)
{
	uint64_t object = 0;
	struct ralloc_ioc_alloc arg = {
		IOC_HEAD(arg, 0, flags),
		.bytes = size,
		.align = align,
		.objects = (uintptr_t)&object,
		.count = 1,
	};

	if (call(context, RALLOC_IOC_ALLOC, &arg.head))
		return NULL;
	if (zeroed)
		*zeroed = arg.zeroed;
	return (void *)(uintptr_t)object;
}

/* Returns the result of @call. */
static __always_inline int ioctl_free(member_call_fn *call, void *context, const void *ptr,
				      uint32_t flags)
{
	uint64_t object = (uintptr_t)ptr;
	struct ralloc_ioc_free arg = {
		IOC_HEAD(arg, 0, flags),
		.objects = (uintptr_t)&object,
		.count = 1,
	};

	return call(context, RALLOC_IOC_FREE, &arg.head);
}

/* Refill this CPU's stack for @class. Returns one further object, or NULL. */
static __always_inline void *ioctl_refill(member_call_fn *call, void *context, size_t class)
{
	struct ralloc_ioc_cache arg = { IOC_HEAD(arg, 0, 0), .size_class = class };

	return call(context, RALLOC_IOC_REFILL, &arg.head) ? NULL : (void *)(uintptr_t)arg.object;
}

/* Flush this CPU's full stack for @class, and cache @ptr. Returns the result of @call. */
static __always_inline int ioctl_flush(member_call_fn *call, void *context, size_t class,
				       const void *ptr)
{
	struct ralloc_ioc_cache arg = {
		IOC_HEAD(arg, 0, 0),
		.object = (uintptr_t)ptr,
		.size_class = class,
	};

	return call(context, RALLOC_IOC_FLUSH, &arg.head);
}

#endif
