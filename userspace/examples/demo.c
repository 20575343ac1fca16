// SPDX-License-Identifier: MIT
/* Fill a heap, free it, and watch the memory go back while the program sleeps. */
#include <err.h>
#include <errno.h>
#include <ralloc.h>
#include <stdio.h>
#include <unistd.h>

#define NODES		200000
#define TIMEOUT_SECONDS	30

struct node {
	struct node *next;
};

static uint64_t show(struct ralloc_heap *heap, const char *when)
{
	struct ralloc_stats stats;

	if (ralloc_get_stats(heap, &stats))
		errx(1, "%s", ralloc_strerror(errno));
	printf("%-18s %9.0f %9.0f %9.0f %9.0f\n", when, (double)stats.live / 1024,
	       (double)stats.cached / 1024, (double)stats.held / 1024, (double)stats.gc_steps);
	fflush(stdout);
	return stats.held;
}

int main(void)
{
	struct ralloc_heap *heap = ralloc_open(NULL, O_RDWR, NULL);
	struct node *list = NULL, *node;
	uint64_t held;

	if (!heap)
		errx(1, "%s", ralloc_strerror(errno));
	printf("%-18s %9s %9s %9s %9s\n", "", "live KiB", "cached", "held", "GC steps");

	for (size_t i = 0; i < NODES; i++) {
		node = ralloc_alloc(heap, 16 + i % 500);
		if (!node)
			errx(1, "%s", ralloc_strerror(errno));
		node->next = list;
		list = node;
	}
	show(heap, "allocated");

	while ((node = list)) {
		list = node->next;
		ralloc_free(heap, node);
	}
	held = show(heap, "freed");

	for (int seconds = 1; held && seconds <= TIMEOUT_SECONDS; seconds++) {
		char when[32];

		sleep(1);
		snprintf(when, sizeof(when), "asleep for %d s", seconds);
		held = show(heap, when);
	}
	ralloc_close(heap);
	return held != 0;
}
