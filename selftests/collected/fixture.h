/* SPDX-License-Identifier: MIT */
/* A collected heap with the test attached, and lists to fill it with. */
#ifndef SELFTESTS_COLLECTED_FIXTURE_H
#define SELFTESTS_COLLECTED_FIXTURE_H

#include <kselftest_harness.h>

#include "lists.h"

#define PAGE	4096

/* Declares heap and me. The end of the test's process closes the heap. */
#define OPEN(...)									\
	struct ralloc_gc_heap *heap = ralloc_gc_open(&(struct ralloc_gc_options){ __VA_ARGS__ }); \
	ASSERT_NE(NULL, heap);								\
	struct ralloc_gc_thread *me = ralloc_gc_attach(heap);				\
	ASSERT_NE(NULL, me)

#define EXPECT_FAILS(error, failed) do {						\
	errno = 0;									\
	bool failed_ = (failed);							\
	int errno_ = errno;								\
											\
	EXPECT_TRUE(failed_);								\
	EXPECT_EQ(error, errno_);							\
} while (0)

/* The exit status of a child that evaluates @status. */
#define IN_CHILD(status) ({								\
	pid_t pid_ = fork();								\
											\
	if (!pid_)									\
		_exit(status);								\
	exit_status(pid_);								\
})

#endif
