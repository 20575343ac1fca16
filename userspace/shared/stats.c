// SPDX-License-Identifier: MIT
/* Calls on a heap as a whole. They go through the descriptor, and join nobody. */
#include "heap.h"

int ralloc_get_stats(struct ralloc_heap *heap, struct ralloc_stats *stats)
{
	struct ralloc_ioc_stats reply = { IOC_HEAD(reply, 0, 0) };

	/* What only waits for a timer to free it would count as live. */
	if (ioctl_command(heap->fd, RALLOC_IOC_RECLAIM, 0, 0) ||
	    ioctl(heap->fd, RALLOC_IOC_STATS, &reply))
		return -1;
	*stats = (struct ralloc_stats) {
		.limit = heap->limit,
		.held = reply.held,
		.live = reply.live,
		.cached = reply.cached,
		.idle = reply.idle,
		.metadata = reply.metadata,
		.released = reply.released,
		.gc_steps = reply.gc_steps,
		.members = reply.members,
	};
	return 0;
}

int ralloc_trim(struct ralloc_heap *heap)
{
	return ioctl_command(heap->fd, RALLOC_IOC_GC, 0, 0);
}

int ralloc_check(struct ralloc_heap *heap)
{
	return ioctl_command(heap->fd, RALLOC_IOC_CHECK, 0, 0);
}
