/* SPDX-License-Identifier: MIT */
/* An unnamed heap, which must end up valid. */
#ifndef SELFTESTS_LIB_FIXTURE_H
#define SELFTESTS_LIB_FIXTURE_H

#include <kselftest_harness.h>
#include <ralloc.h>

#include "heap_state.h"

FIXTURE(heap) {
	struct ralloc_heap *heap;
};

/* A program may have no test that uses the fixture. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-function"
FIXTURE_SETUP(heap)
{
	self->heap = ralloc_open(NULL, 0, NULL);
	ASSERT_NE(NULL, self->heap);
}

FIXTURE_TEARDOWN(heap)
{
	EXPECT_EQ(0, ralloc_check(self->heap));
	EXPECT_EQ(0, ralloc_close(self->heap));
}

#pragma GCC diagnostic pop

#endif
