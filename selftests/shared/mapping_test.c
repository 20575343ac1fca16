// SPDX-License-Identifier: MIT
/*
 * Other threads map memory while a heap is being opened. This program's mmap()
 * stands in for one of them, at the worst moment.
 */
#include <kselftest_harness.h>
#include <ralloc.h>
#include <ralloc/ioctl.h>
#include <sys/syscall.h>

#include "support/processes.h"

static uint64_t watched;	/* the offset of the mapping to interfere with, once */
static bool refuse;
static char *foreign_mapping;

static void *real_mmap(void *addr, size_t size, int prot, int flags, int fd, off_t offset)
{
	return (void *)syscall(SYS_mmap, addr, size, prot, flags, fd, offset);
}

void *mmap(void *addr, size_t size, int prot, int flags, int fd, off_t offset)
{
	if (foreign_mapping || !watched || (uint64_t)offset != watched)
		return real_mmap(addr, size, prot, flags, fd, offset);

	/* This is what the kernel has done by the time that a driver refuses. */
	if (refuse && (flags & MAP_FIXED))
		munmap(addr, size);
	foreign_mapping = real_mmap(addr, 4096, PROT_READ | PROT_WRITE,
				    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	*foreign_mapping = 42;
	if (!refuse)
		return real_mmap(addr, size, prot, flags, fd, offset);
	errno = ENOMEM;
	return MAP_FAILED;
}

static const uint64_t placed[] = { RALLOC_MMAP_TAGS, RALLOC_MMAP_MEMBER };

TEST(a_failed_open_unmaps_only_its_own)
{
	refuse = true;
	for (size_t i = 0; i < ARRAY_SIZE(placed); i++, foreign_mapping = NULL) {
		watched = placed[i];
		EXPECT_ERROR(ENOMEM, !ralloc_open(NULL, 0, NULL));
		EXPECT_EQ(42, *foreign_mapping);
	}
}

TEST(an_open_that_loses_its_place_finds_another)
{
	for (size_t i = 0; i < ARRAY_SIZE(placed); i++, foreign_mapping = NULL) {
		struct ralloc_heap *heap;

		watched = placed[i];
		heap = ralloc_open(NULL, 0, NULL);
		ASSERT_NE(NULL, heap);
		EXPECT_EQ(0, ralloc_free(heap, ralloc_alloc(heap, 64)));
		EXPECT_EQ(0, ralloc_close(heap));
		EXPECT_EQ(42, *foreign_mapping);
	}
}

TEST_HARNESS_MAIN
