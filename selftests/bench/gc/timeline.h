/* SPDX-License-Identifier: MIT */
/*
 * Pauses as a program sees them, whatever the collector. The workload reads the
 * clock after each small unit of work, and a unit that took much longer than
 * usual counts as a pause from end to end.
 */
#ifndef BENCH_GC_TIMELINE_H
#define BENCH_GC_TIMELINE_H

#include "support/basics.h"

#define PAUSE_NS	20000

extern uint64_t timeline_last, timeline_ticks;

void timeline_start(void);
void timeline_pause(uint64_t end);
double timeline_elapsed(void);
uint64_t timeline_longest(void);
double timeline_least_share(uint64_t window);

static inline void timeline_tick(void)
{
	uint64_t now = now_ns();

	if (now - timeline_last > PAUSE_NS)
		timeline_pause(now);
	timeline_last = now;
	timeline_ticks++;
}

#endif
