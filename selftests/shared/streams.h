/* SPDX-License-Identifier: MIT */
/* For the tests of channels, topics and work queues. */
#ifndef SELFTESTS_SHARED_STREAMS_H
#define SELFTESTS_SHARED_STREAMS_H

#include <sys/ptrace.h>
#include <sys/time.h>

#include "common.h"

static inline void await_sleep(pid_t pid)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/status", pid);
	while (read_number(path, "voluntary_ctxt_switches:") < 1)
		usleep(1000);
	usleep(50000);
}

static inline void ignore_signal(int)
{
}

/* Run a signal handler that has SA_RESTART every 20 ms. */
static inline void start_interrupting(void)
{
	struct timeval interval = { .tv_usec = 20000 };

	signal(SIGALRM, ignore_signal);
	setitimer(ITIMER_REAL, &(struct itimerval) { interval, interval }, NULL);
}

/* In a child, around the code that count_system_calls() observes. */
static inline void begin_counting_system_calls(void)
{
	MUST(!ptrace(PTRACE_TRACEME, 0, 0, 0));
	kill(getpid(), SIGSTOP);
}

static inline void end_counting_system_calls(void)
{
	__builtin_trap();
}

/* Ends the child @pid. Returns -1 if it fails before end_counting_system_calls(). */
static inline int count_system_calls(pid_t pid)
{
	int status, stop_count = 0;

	if (!await_stop(pid) || ptrace(PTRACE_SETOPTIONS, pid, 0, PTRACE_O_TRACESYSGOOD))
		return -1;
	while (!ptrace(PTRACE_SYSCALL, pid, 0, 0) && waitpid(pid, &status, 0) == pid &&
	       WIFSTOPPED(status)) {
		if (WSTOPSIG(status) != (SIGTRAP | 0x80))
			return kill_and_wait(pid) ? stop_count / 2 : -1;
		stop_count++;
	}
	return -1;
}

/* Whether the module's timers bring the heap's live bytes to @expected within 10 seconds. */
static inline bool await_live_bytes(struct ralloc_heap *heap, uint64_t expected)
{
	for (int i = 0; i < 1000 && untouched_live(heap) != expected; i++)
		usleep(10000);
	return untouched_live(heap) == expected;
}

#endif
