// SPDX-License-Identifier: MIT
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "device.h"

/*
 * Call after an mmap() of @size bytes has failed. Changes ENOMEM to EADDRNOTAVAIL if
 * RLIMIT_AS was the cause. Returns NULL.
 */
void *ralloc_fail_mapping(size_t size)
{
	struct rlimit limit;
	void *probe;

	if (errno != ENOMEM || getrlimit(RLIMIT_AS, &limit) || limit.rlim_cur == RLIM_INFINITY)
		return NULL;
	probe = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (probe == MAP_FAILED)
		return fail_null(EADDRNOTAVAIL);
	munmap(probe, size);
	return NULL;
}

/* Close @fd and leave errno as it is. */
void ralloc_device_close(int fd)
{
	int error = errno;

	close(fd);
	errno = error;
}

/* A new descriptor for a module that speaks this library's ABI, or -1. */
int ralloc_device_open(void)
{
	int fd = open(RALLOC_DEVICE, O_RDWR | O_CLOEXEC);

	/* ENOENT is for heaps. */
	if (fd < 0)
		return fail(errno == ENOENT || errno == ENXIO ? ENODEV : errno);
	if (ioctl_check_version(fd)) {
		close(fd);
		return fail(EPROTO);
	}
	return fd;
}

/* Issue @command through a temporary descriptor. Returns the ioctl's result. */
int ralloc_device_call(unsigned long command, void *arg)
{
	int fd = ralloc_device_open(), result;

	if (fd < 0)
		return -1;
	result = ioctl(fd, command, arg);
	ralloc_device_close(fd);
	return result;
}
