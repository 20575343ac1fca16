/* SPDX-License-Identifier: MIT */
/* A 64 MiB heap with the test as its member on CPU 0. It must end up valid. */
#ifndef SELFTESTS_ABI_FIXTURE_H
#define SELFTESTS_ABI_FIXTURE_H

#include <fcntl.h>
#include <kselftest_harness.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "raw.h"
#include "support/basics.h"

#define LIMIT	(64 * MiB)

FIXTURE(heap) {
	struct raw raw;
};

FIXTURE_SETUP(heap)
{
	ASSERT_EQ(0, pin_to_cpu(0));
	ASSERT_EQ(0, raw_open(&self->raw, LIMIT));
}

FIXTURE_TEARDOWN(heap)
{
	EXPECT_EQ(0, raw_simple(&self->raw, RALLOC_IOC_CHECK));
	raw_close(&self->raw);
}

#endif
