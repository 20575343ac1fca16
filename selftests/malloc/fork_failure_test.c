// SPDX-License-Identifier: MIT
/* The purge worker must not use a child's address space before its fork() has succeeded. */
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <ralloc/inspect.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "common.h"
#include "support/processes.h"

#define BLOCK_SIZE	(20 * MiB)
#define CPU_MAX_PATH	"/sys/fs/cgroup/throttled/cpu.max"

/* Leave free runs in the heap, which a child inherits and then has to purge. */
static void create_free_runs(void)
{
	void *blocks[5];

	for (size_t i = 0; i < ARRAY_SIZE(blocks); i++)
		blocks[i] = memset(malloc(BLOCK_SIZE), 1, MiB);
	free(blocks[1]);
	free(blocks[3]);
}

/* Wait for a private heap that has no process yet. Returns its ID, or zero after 60 s. */
static uint32_t find_forking_heap(int device)
{
	for (uint64_t deadline = now_ns() + 60000000000; now_ns() < deadline; usleep(1000)) {
		static struct ralloc_heap_row rows[64];
		struct ralloc_ioc_rows list = {
			.head.size = sizeof(list),
			.rows = (uintptr_t)rows,
			.count = ARRAY_SIZE(rows),
		};

		MUST(!ioctl(device, RALLOC_IOC_LIST_HEAPS, &list));
		for (size_t i = 0; i < list.count; i++)
			if (rows[i].kind == RALLOC_KIND_PRIVATE && !rows[i].pid && rows[i].members &&
			    rows[i].idle >= BLOCK_SIZE)
				return rows[i].id;
	}
	return 0;
}

/* Start a process that exits once the worker has finished with heap @id. */
static pid_t spawn_collector(int device, uint32_t id)
{
	struct ralloc_ioc_tend request = { .head.size = sizeof(request), .id = id };
	pid_t pid;

	SPAWN(pid)
		MUST(!ioctl(device, RALLOC_IOC_GC_BY_ID, &request) || errno == ENOENT);
	return pid;
}

/* fork() blocks until someone reads the event, and nobody does. */
static void block_next_fork(void)
{
	struct uffdio_api api = { .api = UFFD_API, .features = UFFD_FEATURE_EVENT_FORK };
	struct uffdio_register range = { .range.len = MiB, .mode = UFFDIO_REGISTER_MODE_MISSING };
	int fd = syscall(SYS_userfaultfd, 0);

	range.range.start = (uintptr_t)mmap(NULL, MiB, PROT_READ | PROT_WRITE,
					    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	MUST(!ioctl(fd, UFFDIO_API, &api) && !ioctl(fd, UFFDIO_REGISTER, &range));
}

/*
 * Make the heap's first mapping slow to copy, and put later blocks in another one.
 * On kernels that throttle inside fork(), such as 6.12, the kill then leaves the
 * parent's VMA for those blocks in the child's tree.
 */
static void populate_first_mapping(void)
{
	MUST(!prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0));
	for (int i = 0; i < 12; i++)
		MUST(!madvise(valloc(BLOCK_SIZE), BLOCK_SIZE, MADV_POPULATE_WRITE));
	MUST(!madvise(valloc(BLOCK_SIZE), getpagesize(), MADV_DONTDUMP));
}

TEST(worker_waits_for_the_result_of_fork)
{
	int device = open(RALLOC_DEVICE, O_RDWR);
	pid_t parent, collector;
	uint32_t id;

	ASSERT_EQ(0, write_text("/sys/fs/cgroup/cgroup.subtree_control", "+cpu"));
	SPAWN(parent) {
		populate_first_mapping();
		block_next_fork();
		MUST(!cgroup_enter("throttled", 0));
		create_free_runs();
		MUST(!write_text(CPU_MAX_PATH, "1000 100000"));
		fork();
	}
	id = find_forking_heap(device);
	EXPECT_NE(0, id);
	collector = spawn_collector(device, id);
	usleep(500000);
	EXPECT_EQ(0, waitpid(collector, NULL, WNOHANG));

	EXPECT_EQ(0, kill(parent, SIGKILL));
	EXPECT_EQ(0, write_text(CPU_MAX_PATH, "max"));
	EXPECT_EQ(KILLED, exit_status(parent));
	EXPECT_EQ(0, exit_status(collector));
}

TEST_HARNESS_MAIN
