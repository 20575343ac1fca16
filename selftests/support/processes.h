/* SPDX-License-Identifier: MIT */
/* For tests with several processes. Header-only. */
#ifndef SELFTESTS_PROCESSES_H
#define SELFTESTS_PROCESSES_H

#include <errno.h>
#include <grp.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "basics.h"

/* For a forked process, whose exit status is all that the test sees. */
#define MUST(good) do {									\
	if (!(good)) {									\
		fprintf(stderr, "# %s:%d: %s: %m\n", __FILE__, __LINE__, #good);	\
		_exit(1);								\
	}										\
} while (0)

#define MUST_FAIL(error, failed)	MUST((failed) && errno == (error))
#define KILLED				(128 + SIGKILL)

/* Run the block that follows in a child, and go on at once with its PID in @pid. */
#define SPAWN(pid)	for ((pid) = fork(); !(pid); _exit(0))

/* In a child: wait to be killed. await_stop() in the parent returns once it does. */
static inline void stop_self(void)
{
	raise(SIGSTOP);
}

static inline bool await_stop(pid_t pid)
{
	int status;

	return waitpid(pid, &status, WUNTRACED) == pid && WIFSTOPPED(status);
}

static inline bool kill_and_wait(pid_t pid)
{
	return !kill(pid, SIGKILL) && exit_status(pid) == KILLED;
}

static inline bool poll_once(int fd, short events, int timeout)
{
	struct pollfd descriptor = { fd, events, 0 };

	return poll(&descriptor, 1, timeout) == 1;
}

static inline void *shared_memory(size_t size)
{
	return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
}

static inline bool set_credentials(uid_t uid, gid_t gid)
{
	return !setgroups(0, NULL) && !setgid(gid) && !setuid(uid);
}

#endif
