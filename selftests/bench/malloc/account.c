// SPDX-License-Identifier: MIT
/*
 * account WORKLOAD WHO COMMAND...: run COMMAND, and report on descriptor 3 its
 * peak RSS and its instructions. Those of all kernel threads are included.
 * In a guest that does not count instructions, report its wall time instead.
 */
#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "support/basics.h"
#include "support/system.h"

int main(int argc, char **argv)
{
	const char *accelerator = getenv("RALLOC_VM_ACCEL") ?: "native";
	double before = others_busy_ns();
	uint64_t start_ns = now_ns();
	struct rusage usage;
	char metric[32];
	pid_t child;

	if (argc < 4)
		errx(2, "usage: account WORKLOAD WHO COMMAND...");
	child = fork();
	if (!child) {
		execvp(argv[3], argv + 3);
		err(127, "%s", argv[3]);
	}
	if (exit_status(child))
		errx(1, "%s failed", argv[1]);

	dup2(3, STDOUT_FILENO);
	if (strcmp(accelerator, "icount")) {
		snprintf(metric, sizeof(metric), "wall_ns_%s", accelerator);
		report(argv[1], metric, argv[2], now_ns() - start_ns);
		return 0;
	}
	getrusage(RUSAGE_CHILDREN, &usage);
	report(argv[1], "instructions", argv[2], others_busy_ns() - before);
	report(argv[1], "bytes", argv[2], usage.ru_maxrss * 1024.0);
	return 0;
}
