/* SPDX-License-Identifier: MIT */
/* Counting heaps, and making the kinds that no library call makes. Header-only. */
#ifndef SELFTESTS_HEAPS_H
#define SELFTESTS_HEAPS_H

#include <fcntl.h>
#include <ralloc/inspect.h>
#include <ralloc/private.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

/* Up to 64, or -1. */
static inline long count_heaps(void)
{
	static struct ralloc_heap_row rows[64];
	struct ralloc_ioc_rows list = {
		.head.size = sizeof(list),
		.rows = (uintptr_t)rows,
		.count = sizeof(rows) / sizeof(*rows),
	};
	int fd = open(RALLOC_DEVICE, O_RDWR);
	long count = ioctl(fd, RALLOC_IOC_LIST_HEAPS, &list) ? -1 : (long)list.count;

	close(fd);
	return count;
}

/* Heaps end in workers, a little after their processes. */
static inline bool heaps_settle_at(long count)
{
	for (int tries = 0; tries < 3000 && count_heaps() != count; tries++)
		usleep(5000);
	return count_heaps() == count;
}

/* Make a private heap of at least @bytes through the device @fd. Returns its member, or zero. */
static inline uint64_t private_heap_create(int fd, uint64_t bytes, struct ralloc_ioc_private *heap)
{
	struct ralloc_ioc_grow grow = { .head.size = sizeof(grow), .bytes = bytes };

	*heap = (struct ralloc_ioc_private) { .head.size = sizeof(*heap) };
	if (ioctl(fd, RALLOC_IOC_CREATE_PRIVATE, heap))
		return 0;
	grow.head.member = heap->head.member;
	return ioctl(fd, RALLOC_IOC_GROW, &grow) ? 0 : grow.head.member;
}

/* What a process needs to issue requests. See struct ralloc_request_slot. */
struct request_mapping {
	struct ralloc_request_slot *table;
	char *pages;
};

static inline struct request_mapping map_requests(int fd)
{
	struct request_mapping mapping;

	mapping.table = mmap(NULL, RALLOC_REQUEST_SLOTS * sizeof(*mapping.table),
			     PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	mapping.pages = mmap(NULL, 2 * getpagesize(), PROT_READ, MAP_SHARED, fd,
			     RALLOC_MMAP_REQUEST + (uintptr_t)mapping.table);
	return mapping;
}

/* Returns the command's result, or minus its error. */
static inline int send_request(struct request_mapping mapping, unsigned int command, void *arg)
{
	const size_t index = 5;
	volatile struct ralloc_request_slot *slot = &mapping.table[index];

	slot->arg = (uintptr_t)arg;
	slot->command = command;
	asm volatile("" : : : "memory");
	for (size_t i = 0; slot->command; i++)
		(void)((volatile char *)mapping.pages)[i % 2 * getpagesize() + index];
	asm volatile("" : : : "memory");
	return slot->result;
}

#endif
