// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <ralloc/classes.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "raw.h"

int raw_ioctl(struct raw *raw, unsigned long command, void *arg, size_t size)
{
	struct ralloc_ioc *head = arg;

	head->size = size;
	head->member = (uintptr_t)raw->member;
	return ioctl(raw->fd, command, arg) < 0 ? errno : 0;
}

int raw_open(struct raw *raw, uint64_t limit)
{
	struct ralloc_ioc_create create = { .limit = limit };
	int error;

	*raw = (struct raw) { .fd = open(RALLOC_DEVICE, O_RDWR) };
	error = raw_call(raw, RALLOC_IOC_CREATE, &create) ?:
		raw_call(raw, RALLOC_IOC_DESCRIBE, &raw->layout);
	if (error)
		return error;
	raw->data = mmap((void *)(uintptr_t)raw->layout.base, raw->layout.limit,
			 PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED_NOREPLACE, raw->fd,
			 RALLOC_MMAP_DATA);
	raw->member = mmap(NULL, raw->layout.member_size, PROT_READ | PROT_WRITE, MAP_SHARED,
			   raw->fd, RALLOC_MMAP_MEMBER);
	return raw->data == MAP_FAILED || raw->member == MAP_FAILED ? errno : 0;
}

void raw_close(struct raw *raw)
{
	munmap(raw->data, raw->layout.limit);
	munmap(raw->member, raw->layout.member_size);
	close(raw->fd);
}

int raw_alloc(struct raw *raw, uint64_t bytes, uint64_t *objects, uint32_t count)
{
	struct ralloc_ioc_alloc arg = {
		.bytes = bytes,
		.objects = (uintptr_t)objects,
		.count = count,
	};

	return raw_call(raw, RALLOC_IOC_ALLOC, &arg);
}

int raw_free(struct raw *raw, uint64_t *objects, uint32_t count)
{
	struct ralloc_ioc_free arg = { .objects = (uintptr_t)objects, .count = count };

	return raw_call(raw, RALLOC_IOC_FREE, &arg);
}

int raw_simple(struct raw *raw, unsigned long command)
{
	struct ralloc_ioc head = {};

	return raw_call(raw, command, &head);
}

struct ralloc_ioc_stats raw_stats(struct raw *raw)
{
	struct ralloc_ioc_stats stats = { .live = UINT64_MAX, .held = UINT64_MAX };

	raw_call(raw, RALLOC_IOC_STATS, &stats);
	return stats;
}

uint64_t *raw_slots(struct raw *raw, int cpu)
{
	return (uint64_t *)(raw->member + RALLOC_CPU0_OFFSET + ((size_t)cpu << RALLOC_CPU_SHIFT));
}

struct ralloc_mapped_stack *raw_stack(struct raw *raw, int cpu, size_t size)
{
	return &((struct ralloc_cpu_stacks *)raw_slots(raw, cpu))->stacks[ralloc_size_class(size)];
}

struct ralloc_mapped_bounds *raw_bounds(struct raw *raw, int cpu, size_t size)
{
	return &((struct ralloc_cpu_stacks *)raw_slots(raw, cpu))->bounds[ralloc_size_class(size)];
}
