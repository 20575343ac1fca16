// SPDX-License-Identifier: MIT
/* Who uses a heap, and who has stopped. */
#include "heap.h"

uint64_t ralloc_member_id(struct ralloc_heap *heap)
{
	return heap_get_member(heap) ? heap->self.serial : 0;
}

int ralloc_members(struct ralloc_heap *heap,
		   int (*visit)(const struct ralloc_member_info *member, void *arg), void *arg)
{
	struct ralloc_ioc_usage usage = { IOC_HEAD(usage, 0, RALLOC_USAGE_SNAPSHOT) };

	for (; !ioctl(heap->fd, RALLOC_IOC_USAGE, &usage); usage.id++) {
		struct ralloc_member_info member = {
			.id = usage.serial,
			.owned = usage.owned,
			.cached = usage.cached,
			.pins = usage.pins,
			.pid = usage.pid,
			.writable = usage.writable,
		};
		int result = visit(&member, arg);

		if (result)
			return result;
	}
	return errno == ENOENT ? 0 : -1;
}

int ralloc_watch(struct ralloc_heap *heap)
{
	return ioctl_command(heap->fd, RALLOC_IOC_WATCH, 0, 0);
}

int ralloc_next_departure(int fd, struct ralloc_departure *departure)
{
	struct ralloc_watch_event event;
	ssize_t length = read(fd, &event, sizeof(event));

	if (length != sizeof(event))
		return length < 0 ? -1 : fail(EBADFD);
	*departure = (struct ralloc_departure) {
		.id = event.serial,
		.lost = event.lost,
		.pid = event.pid,
		.orderly = event.orderly,
	};
	return 0;
}
