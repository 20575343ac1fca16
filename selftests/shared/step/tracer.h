/* SPDX-License-Identifier: MIT */
/* Single steps and breakpoints in a traced child, on x86-64. */
#ifndef SELFTESTS_SHARED_STEP_TRACER_H
#define SELFTESTS_SHARED_STEP_TRACER_H

#include <sys/ptrace.h>
#include <sys/rseq.h>
#include <sys/user.h>

#include "support/processes.h"

/* True if it trapped, and false if it exited. */
static inline bool resume(pid_t pid, enum __ptrace_request how)
{
	int status;

	MUST(!ptrace(how, pid, 0, 0) && waitpid(pid, &status, 0) == pid);
	MUST(WIFSTOPPED(status) ? WSTOPSIG(status) == SIGTRAP : !status);
	return WIFSTOPPED(status);
}

static inline long peek_ip(pid_t pid)
{
	return ptrace(PTRACE_PEEKUSER, pid, offsetof(struct user_regs_struct, rip), 0);
}

/* A step would abort the sequence that it is in, so disarm that to stay on the fast path. */
static inline bool step(pid_t pid)
{
	char *rseq = (char *)__builtin_thread_pointer() + __rseq_offset;

	MUST(!ptrace(PTRACE_POKEDATA, pid, rseq + offsetof(struct rseq, rseq_cs), 0));
	return resume(pid, PTRACE_SINGLESTEP);
}

/* False if the tracee finished by another path, as it may after a step of the GC. */
static inline bool run_to(pid_t pid, long ip, int earlier_visits)
{
	long text = ptrace(PTRACE_PEEKTEXT, pid, ip, 0);

	for (;;) {
		MUST(!ptrace(PTRACE_POKETEXT, pid, ip, (text & ~0xffL) | 0xcc));
		if (!resume(pid, PTRACE_CONT))
			return false;
		MUST(!ptrace(PTRACE_POKETEXT, pid, ip, text));
		MUST(!ptrace(PTRACE_POKEUSER, pid, offsetof(struct user_regs_struct, rip), ip));
		if (!earlier_visits--)
			return true;
		MUST(resume(pid, PTRACE_SINGLESTEP));
	}
}

/* Like run_to(), by single steps that abort every restartable sequence. */
static inline bool step_to(pid_t pid, long ip, int earlier_visits)
{
	while (peek_ip(pid) != ip || earlier_visits--)
		if (!resume(pid, PTRACE_SINGLESTEP))
			return false;
	return true;
}

#endif
