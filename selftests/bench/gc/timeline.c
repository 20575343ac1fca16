// SPDX-License-Identifier: MIT
#include <err.h>
#include <stdlib.h>

#include "timeline.h"

#define MAX_PAUSES	(4 * MiB)

uint64_t timeline_last, timeline_ticks;
static uint64_t started;
static double tick_cost;

/* Not static data, which Boehm would scan. */
static struct pause {
	uint64_t start, end;
} *pauses;
static size_t count;

void timeline_start(void)
{
	pauses = pauses ?: malloc(MAX_PAUSES * sizeof(*pauses));
	if (!pauses)
		err(1, "timeline");
	started = now_ns();
	for (int i = 0; i < 1000; i++)
		timeline_tick();
	tick_cost = (timeline_last - started) / 1000.0;

	count = 0;
	timeline_ticks = 0;
	started = now_ns();
	timeline_last = started;
}

/* The time since the start, less that of reading the clock. */
double timeline_elapsed(void)
{
	return timeline_last - started - timeline_ticks * tick_cost;
}

void timeline_pause(uint64_t end)
{
	if (count == MAX_PAUSES)
		errx(1, "too many pauses");
	if (pauses)
		pauses[count++] = (struct pause){ timeline_last, end };
}

uint64_t timeline_longest(void)
{
	uint64_t longest = 0;

	for (size_t i = 0; i < count; i++)
		if (pauses[i].end - pauses[i].start > longest)
			longest = pauses[i].end - pauses[i].start;
	return longest;
}

/* The program's least percentage of any @window. One of the worst starts with a pause. */
double timeline_least_share(uint64_t window)
{
	uint64_t worst = 0, whole = 0;

	for (size_t first = 0, next = 0; first < count; first++) {
		uint64_t end = pauses[first].start + window, paused;

		for (; next < count && pauses[next].start < end; next++)
			whole += pauses[next].end - pauses[next].start;
		paused = whole - (pauses[next - 1].end > end ? pauses[next - 1].end - end : 0);
		worst = paused > worst ? paused : worst;
		whole -= pauses[first].end - pauses[first].start;
	}
	return 100.0 * (window - worst) / window;
}
