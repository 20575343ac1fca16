// SPDX-License-Identifier: MIT
/* Memory goes back while the program sleeps, and by other means where it cannot. */
#include <fcntl.h>
#include <linux/io_uring.h>
#include <linux/userfaultfd.h>
#include <ralloc/inspect.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "common.h"

/* The debug kernel is slow. */
#define PEAK	(strcmp(getenv("RALLOC_VM_KERNEL") ?: "", "debug") ? 96 * MiB : 32 * MiB)

/* Sleep until no more than a tenth of the peak is resident, for up to @seconds. */
static bool shrinks_within(int seconds, long before)
{
	for (int i = 0; i < 10 * seconds; i++) {
		if (resident_bytes() - before < (long)PEAK / 10)
			return true;
		usleep(100000);
	}
	return false;
}

TEST(parent_and_child_shrink_asleep_and_so_does_the_charge)
{
	long before;
	void **list;
	pid_t child;

	ASSERT_EQ(0, cgroup_enter("asleep", 0));
	before = resident_bytes();
	list = build_list(PEAK, 1);
	EXPECT_GT(cgroup_read("asleep", "memory.current", ""), (long)PEAK);

	child = fork();
	free_list(list, 0);
	if (!child)
		_exit(!shrinks_within(20, before));
	EXPECT_TRUE(shrinks_within(20, before));
	EXPECT_EQ(0, exit_status(child));
	/* A huge page is charged until the last of it has gone. */
	for (int i = 0; i < 200 && cgroup_read("asleep", "memory.current", "") > (long)PEAK / 5; i++)
		usleep(100000);
	EXPECT_LT(cgroup_read("asleep", "memory.current", ""), (long)PEAK / 5);
	EXPECT_EQ(1, read_number("/proc/self/status", "Threads:"));
}

/* Before decay could: that takes two whole periods to release a page that has just been used. */
TEST(pressure_on_the_cgroup_empties_the_heap)
{
	pid_t child = fork();

	if (!child) {
		char *object;

		/* The heap follows the process into the cgroup. */
		MUST(!cgroup_enter("pressed", 0));
		object = alloc_touched(24 * MiB);

		write_text("/sys/fs/cgroup/pressed/memory.reclaim", "1");
		for (int i = 0; i < 30 && mallinfo2().arena > 16 * MiB; i++) {
			/* Use it again and again, so that it never decays. */
			free(object);
			write_text("/sys/fs/cgroup/pressed/memory.reclaim", "1M");
			usleep(300000);
			if (mallinfo2().arena > 16 * MiB)
				object = malloc(24 * MiB);
		}
		_exit(mallinfo2().arena > 16 * MiB);
	}
	EXPECT_EQ(0, exit_status(child));
}

/* Have another process ask for a GC, so that the module's worker does the purging. */
static void leave_to_the_module(void)
{
	static struct ralloc_heap_row heaps[64];
	struct ralloc_ioc_rows list = {
		.head.size = sizeof(list),
		.rows = (uintptr_t)heaps,
		.count = ARRAY_SIZE(heaps),
	};
	struct ralloc_ioc_tend tend = { .head.size = sizeof(tend) };
	int fd = open(RALLOC_DEVICE, O_RDWR);
	pid_t child;

	ioctl(fd, RALLOC_IOC_LIST_HEAPS, &list);
	for (size_t i = 0; i < list.count; i++)
		if (heaps[i].pid == getpid())
			tend.id = heaps[i].id;
	child = fork();
	if (!child)
		_exit(!!ioctl(fd, RALLOC_IOC_GC_BY_ID, &tend));
	if (exit_status(child))
		abort();
	close(fd);
}

static int count_mappings(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	int count = 0, c;

	while ((c = getc_unlocked(maps)) != EOF)
		count += c == '\n';
	fclose(maps);
	return count;
}

/* Every other page run is freed, in memory that is inherited and so cannot merge. */
TEST(a_child_does_not_run_out_of_mappings)
{
	static char *objects[16000];
	long before;
	pid_t child;

	for (size_t i = 0; i < ARRAY_SIZE(objects); i++) {
		objects[i] = malloc(36 * KiB);
		objects[i][0] = 1;
	}
	before = resident_bytes();
	child = fork();
	if (!child) {
		for (size_t i = 0; i < ARRAY_SIZE(objects); i += 2)
			free(objects[i]);
		leave_to_the_module();
		if (count_mappings() < 2000 || count_mappings() > 12400)
			_exit(1);
		malloc_trim(0);
		_exit(before - resident_bytes() < (long)ARRAY_SIZE(objects) / 2 * 3500);
	}
	EXPECT_EQ(0, exit_status(child));
}

/* Nobody reads the events, so a worker that remapped here would wait for ever. */
TEST(a_userfaultfd_range_is_purged_by_the_process)
{
	struct uffdio_api api = { .api = UFFD_API, .features = UFFD_FEATURE_EVENT_UNMAP };
	char *object = memset(valloc(8 * MiB), 1, 8 * MiB);
	struct uffdio_register range = {
		.range = { (uintptr_t)object, 8 * MiB },
		.mode = UFFDIO_REGISTER_MODE_MISSING,
	};
	int fd = syscall(SYS_userfaultfd, O_CLOEXEC);
	long before = resident_bytes();

	ASSERT_EQ(0, ioctl(fd, UFFDIO_API, &api));
	ASSERT_EQ(0, ioctl(fd, UFFDIO_REGISTER, &range));
	free(object);
	leave_to_the_module();
	EXPECT_LT(before - resident_bytes(), (long)MiB);
	malloc_trim(0);
	close(fd);
	EXPECT_GT(before - resident_bytes(), (long)(7 * MiB));
}

TEST(only_locked_pages_are_left_resident_and_only_while_locked)
{
	char *object = alloc_touched(20 * MiB), *locked = object + 10 * MiB;

	ASSERT_EQ(0, mlock(locked, 32));
	free(object);
	leave_to_the_module();
	EXPECT_TRUE(is_resident(locked));
	EXPECT_FALSE(is_resident(locked - 4 * MiB) || is_resident(locked + 4 * MiB));

	ASSERT_EQ(0, munlockall());
	for (int i = 0; i < 300 && is_resident(locked); i++)
		usleep(100000);
	EXPECT_FALSE(is_resident(locked));
}

/* A library that caches registrations goes on using the pinned pages after a free. */
TEST(pinned_pages_are_not_replaced)
{
	int ring = syscall(SYS_io_uring_setup, 2, &(struct io_uring_params) {});
	char *object = alloc_touched(20 * MiB), *pinned = object + 10 * MiB;

	ASSERT_EQ(0, syscall(SYS_io_uring_register, ring, IORING_REGISTER_BUFFERS,
			     &(struct iovec) { pinned, 64 * KiB }, 1));
	free(object);
	leave_to_the_module();
	malloc_trim(0);
	EXPECT_TRUE(is_resident(pinned) && *pinned == 1);
	EXPECT_FALSE(is_resident(pinned - 4 * MiB) || is_resident(pinned + 4 * MiB));

	ASSERT_EQ(0, syscall(SYS_io_uring_register, ring, IORING_UNREGISTER_BUFFERS, NULL, 0));
	leave_to_the_module();
	EXPECT_FALSE(is_resident(pinned));
}

TEST(calloc_does_not_replace_pinned_pages)
{
	int ring = syscall(SYS_io_uring_setup, 2, &(struct io_uring_params) {});
	char *object;

	ASSERT_EQ(0, pin_to_cpu(0));
	object = calloc(1, MiB);
	ASSERT_EQ(0, syscall(SYS_io_uring_register, ring, IORING_REGISTER_BUFFERS,
			     &(struct iovec) { object + 64 * KiB, 4 * KiB }, 1));
	free(object);
	ASSERT_EQ(object, calloc(1, MiB));
	EXPECT_TRUE(is_resident(object + 64 * KiB));
}

TEST(a_mapping_over_the_heap_is_not_purged)
{
	char *object = memset(valloc(20 * MiB), 1, 20 * MiB);
	char *own = mmap(object + MiB, MiB, PROT_READ | PROT_WRITE,
			 MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED, -1, 0);

	*own = 7;
	free(object);
	leave_to_the_module();
	EXPECT_EQ(7, *own);
}

TEST_HARNESS_MAIN
