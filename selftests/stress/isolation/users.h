/* SPDX-License-Identifier: MIT */
/* Ordinary users, who may open the device while a test runs. */
#ifndef SELFTESTS_ISOLATION_USERS_H
#define SELFTESTS_ISOLATION_USERS_H

#include <kselftest_harness.h>
#include <ralloc.h>
#include <ralloc/layout.h>
#include <ralloc/shared.h>
#include <ralloc_gc.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "support/heaps.h"
#include "support/processes.h"
#include "support/system.h"

enum { ONE_USER = 2001, ANOTHER_USER };

FIXTURE(users) {
	long heaps;
};

FIXTURE_SETUP(users)
{
	self->heaps = count_heaps();
	ASSERT_EQ(0, chmod(RALLOC_DEVICE, 0666));
	ASSERT_EQ(0, setrlimit(RLIMIT_NOFILE, &(struct rlimit) { 65536, 65536 }));
}

FIXTURE_TEARDOWN(users)
{
	EXPECT_EQ(0, chmod(RALLOC_DEVICE, 0600));
	EXPECT_TRUE(heaps_settle_at(self->heaps));
}

/* Join the heap of @fd once more. Returns the member mapping, or NULL. */
static inline struct ralloc_control *join_again(int fd, size_t *size)
{
	struct ralloc_ioc_describe layout = { .head.size = sizeof(layout) };
	void *member;

	MUST(!ioctl(fd, RALLOC_IOC_DESCRIBE, &layout));
	*size = layout.member_size;
	member = mmap(NULL, *size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, RALLOC_MMAP_MEMBER);
	return member == MAP_FAILED ? NULL : member;
}

#endif
