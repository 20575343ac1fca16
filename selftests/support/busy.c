// SPDX-License-Identifier: MIT
#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "system.h"

#define KTHREADD	2

static double kernel_threads_ns(void)
{
	DIR *proc = opendir("/proc");
	struct dirent *entry;
	double total = 0;

	while (proc && (entry = readdir(proc))) {
		pid_t pid = atoi(entry->d_name);
		struct timespec used;
		clockid_t clock;
		char path[64];

		snprintf(path, sizeof(path), "/proc/%d/status", pid);
		if (read_number(path, "PPid:") == KTHREADD && !clock_getcpuclockid(pid, &clock) &&
		    !clock_gettime(clock, &used))
			total += used.tv_sec * 1e9 + used.tv_nsec;
	}
	closedir(proc);
	return total;
}

static double ns_of(struct timeval time)
{
	return time.tv_sec * 1e9 + time.tv_usec * 1e3;
}

/*
 * CPU time so far of the caller's dead children and of all kernel threads, where
 * some of ralloc's work is done. Unlike the clock, it leaves out idle time.
 */
double others_busy_ns(void)
{
	struct rusage usage;

	/* Let the heaps of dead processes be torn down. */
	usleep(100000);
	getrusage(RUSAGE_CHILDREN, &usage);
	return ns_of(usage.ru_utime) + ns_of(usage.ru_stime) + kernel_threads_ns();
}
