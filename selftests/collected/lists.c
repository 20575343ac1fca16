// SPDX-License-Identifier: MIT
#include <fcntl.h>
#include <ralloc/inspect.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "lists.h"

/* A circular list of the numbers from @count down to 1, or NULL. */
struct node *ring_make(struct ralloc_gc_thread *me, long count)
{
	RALLOC_GC_SCOPE(me);
	struct node **first = ralloc_gc_root(me, (struct node *)NULL);
	struct node **last = ralloc_gc_root(me, *first);

	for (long value = 1; value <= count; value++) {
		struct node *node = ralloc_gc_alloc(me, 0, 1, sizeof(node->value));

		if (!node)
			return NULL;
		*node = (struct node){ *first, value };
		*first = node;
		*last = *last ?: node;
	}
	(*last)->next = *first;
	return *first;
}

bool ring_valid(const struct node *ring, long count)
{
	const struct node *node = ring;
	long sum = 0;

	for (long i = 0; node && i < count; i++, node = node->next)
		sum += node->value;
	return node == ring && sum == count * (count + 1) / 2;
}

bool make_garbage(struct ralloc_gc_thread *me, size_t bytes)
{
	for (size_t i = 0; i < bytes / 256; i++)
		if (!ralloc_gc_alloc(me, 0, 1, 240))
			return false;
	return true;
}

/* Find this process's newest heap in the module's list, and run its validators. */
bool newest_heap_valid(void)
{
	struct ralloc_heap_row row;
	struct ralloc_ioc_rows list = { .head.size = sizeof(list), .rows = (uintptr_t)&row, .count = 1 };
	struct ralloc_ioc_tend check = { .head.size = sizeof(check) };
	int fd = open(RALLOC_DEVICE, O_RDWR);
	bool valid;

	while (!ioctl(fd, RALLOC_IOC_LIST_HEAPS, &list) && list.count)
		if (row.kind == RALLOC_KIND_COLLECTED && row.pid == getpid())
			check.id = row.id;
	valid = check.id && !ioctl(fd, RALLOC_IOC_CHECK_BY_ID, &check);
	close(fd);
	return valid;
}

struct ralloc_gc_stats stats_of(struct ralloc_gc_heap *heap)
{
	struct ralloc_gc_stats stats;

	if (ralloc_gc_stats(heap, &stats))
		abort();
	return stats;
}
