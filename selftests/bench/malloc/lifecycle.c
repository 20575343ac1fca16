// SPDX-License-Identifier: MIT
/* lifecycle WHO start|fork|idle: what an allocator costs outside its calls. */
#include <spawn.h>
#include <string.h>
#include <unistd.h>

#include "malloc/lists.h"
#include "support/system.h"

#define RUNS		3
#define IDLE_PEAK	(290 * MiB)
#define IDLE_SECONDS	15

static void measure_start(char *self, const char *who)
{
	char *argv[] = { self, NULL };
	double start = others_busy_ns();
	pid_t child;

	for (int i = 0; i < 10 * RUNS; i++)
		if (posix_spawn(&child, self, NULL, NULL, argv, environ) || exit_status(child))
			exit(1);
	report("start", "instructions", who, (others_busy_ns() - start) / (10 * RUNS));
}

static double own_ns(void)
{
	return clock() * (1e9 / CLOCKS_PER_SEC);
}

/* The child's exit is part of it, and so is the teardown that follows. */
static void measure_fork(const char *who)
{
	double start;

	build_list(GiB, 1);
	start = others_busy_ns();
	start += own_ns();
	for (int i = 0; i < RUNS; i++) {
		pid_t child = fork();

		if (!child)
			_exit(0);
		exit_status(child);
	}
	start -= own_ns();
	report("fork-1G", "instructions", who, (others_busy_ns() - start) / RUNS);
}

/* One object in 5,000 stays. The figures are percentages of the peak. */
static void measure_idle(const char *who)
{
	void **list;
	double rss, charge;
	pid_t child;

	if (cgroup_enter(who, 0))
		exit(1);
	list = build_list(IDLE_PEAK, 1);
	rss = resident_bytes();
	charge = cgroup_read(who, "memory.current", "");

	child = fork();
	free_list(list, 5000);
	sleep(IDLE_SECONDS);
	report(child ? "idle" : "idle-child", "percent_of_peak", who, 100 * resident_bytes() / rss);
	if (!child) {
		report("idle-cgroup", "percent_of_peak", who,
		       100 * cgroup_read(who, "memory.current", "") / charge);
		_exit(0);
	}
	exit_status(child);
}

int main(int argc, char **argv)
{
	if (argc < 3)
		return !malloc(100);
	if (!strcmp(argv[2], "start"))
		measure_start(argv[0], argv[1]);
	else if (!strcmp(argv[2], "fork"))
		measure_fork(argv[1]);
	else
		measure_idle(argv[1]);
	return 0;
}
