/* SPDX-License-Identifier: MIT */
/*
 * Kill a member at each instruction of an operation, and stop it at each. Every
 * NAME_test.c in this directory is a program of scenarios, linked with driver.c.
 */
#ifndef SELFTESTS_SHARED_STEP_DRIVER_H
#define SELFTESTS_SHARED_STEP_DRIVER_H

#include "shared/heap_state.h"
#include "support/processes.h"

#define SIZE	64

/* The numbers of notes. */
enum { OLD = 1, NEW, OTHER };

/**
 * struct scenario - one operation; only @operation is required
 * @setup: In the test, before the fork.
 * @prepare: In the tracee. The default joins the heap.
 * @operation: In the tracee: the instructions under test.
 * @while_stopped: In the test, while the tracee is stopped.
 * @before_kill: Likewise, before the tracee is killed where it has stopped.
 * @verify: In a tracee that was only stopped.
 * @check_outcome: In the test, once the tracee has been swept. Returns whether the
 *	operation took effect, which must change at exactly one instruction.
 * @teardown: In the test, last. The heap's live bytes must then be as before @setup.
 * @max_visits: Interrupt only the first so many executions of each instruction, and its
 *	last. Zero interrupts all.
 * @stride: Interrupt only one in this many of those, and the last. Zero interrupts all.
 * @aborts: Every run is single-stepped, so that each restartable sequence aborts and
 *	the instructions under test are those of the slow path that follows.
 * @may_leak: A plain object is lost if its allocator dies before storing it.
 */
struct scenario {
	void (*setup)(void), (*prepare)(void), (*operation)(void), (*while_stopped)(void);
	void (*before_kill)(void), (*verify)(void);
	bool (*check_outcome)(void);
	void (*teardown)(void);
	int max_visits, stride;
	bool aborts, may_leak;
};

extern struct ralloc_heap *heap;
/* The driver uses these too, while the tracee is stopped and after it has ended. */
extern struct ralloc_slot *slot;
extern struct ralloc_channel *side_in, *side_out;
/* From ralloc_watch(). A callback that ends a member must read its departure. */
extern int watch_fd;
/* The object that the operation takes or returns. */
extern struct note *object;
/* What each run adds to the live bytes for good, as @teardown may set it. */
extern uint64_t permanent_bytes;

void test_each_instruction(struct ralloc_heap *test_heap, const struct scenario *scenario);

/* A test of the heap fixture. The arguments initialise its struct scenario. */
#define SCENARIO(name, ...)								\
static void run_##name(struct ralloc_heap *test_heap)					\
{											\
	test_each_instruction(test_heap, &(struct scenario) { __VA_ARGS__ });		\
}											\
TEST_F_TIMEOUT(heap, name, 900) { run_##name(self->heap); }

/* Poll @fd, which must not be ready, until it is closed. was_woken() tells if it is ready. */
void arm_wakeup(int fd);
bool was_woken(void);

static inline void make_object(void)
{
	object = new_note(heap, SIZE, NEW);
}

static inline void verify_old(void)
{
	MUST(note_is(object, OLD));
}

#endif
