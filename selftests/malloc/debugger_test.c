// SPDX-License-Identifier: MIT
/* A debugger's single steps get through the restartable sequences of both libraries. */
#include <kselftest_harness.h>
#include <ralloc.h>
#include <sys/ptrace.h>

#include "support/processes.h"

#define MAX_STEP_COUNT	20000

/* Whether a child gets through its second call of @function, one instruction at a time. */
static inline bool finishes_when_stepped(void (*function)(void))
{
	int status;
	pid_t pid;

	SPAWN(pid) {
		function();
		MUST(!ptrace(PTRACE_TRACEME, 0, 0, 0));
		stop_self();
		function();
	}
	for (int i = 0; waitpid(pid, &status, 0) == pid && WIFSTOPPED(status); i++)
		MUST(i < MAX_STEP_COUNT ? !ptrace(PTRACE_SINGLESTEP, pid, 0, 0) : !kill(pid, SIGKILL));
	return !status;
}

static struct ralloc_heap *heap;

static void use_malloc(void)
{
	void *block = malloc(40);

	MUST(block);
	free(block);
}

static void use_shared_heap(void)
{
	void *object = ralloc_alloc(heap, 40);

	MUST(object && !ralloc_free(heap, object));
}

TEST(single_steps_get_through_malloc)
{
	EXPECT_TRUE(finishes_when_stepped(use_malloc));
}

TEST(single_steps_get_through_a_shared_heap)
{
	heap = ralloc_open(NULL, 0, NULL);
	ASSERT_NE(NULL, heap);
	EXPECT_TRUE(finishes_when_stepped(use_shared_heap));
	EXPECT_EQ(0, ralloc_check(heap));
}

TEST_HARNESS_MAIN
