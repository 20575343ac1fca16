// SPDX-License-Identifier: MIT
/*
 * Members that end faster than they are reaped. The tests share one CPU with the
 * kernel's workers and outrank them, so a reaper runs only when it is waited for.
 */
#include <fcntl.h>
#include <kselftest_harness.h>
#include <ralloc.h>
#include <ralloc/layout.h>
#include <ralloc/stream.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

#include "support/processes.h"
#include "support/system.h"

#define WORKER_CPUS	"/sys/devices/virtual/workqueue/cpumask"

static size_t member_size;

FIXTURE(starved) {
	struct ralloc_heap *heap;
	int reader, writer;
	char worker_cpus[512];
};

FIXTURE_SETUP(starved)
{
	struct ralloc_ioc_describe layout = { .head.size = sizeof(layout) };
	int fd = open(WORKER_CPUS, O_RDONLY);

	ASSERT_LT(0, read(fd, self->worker_cpus, sizeof(self->worker_cpus) - 1));
	close(fd);
	self->heap = ralloc_open(NULL, 0, NULL);
	ASSERT_NE(NULL, self->heap);
	self->reader = ralloc_export(self->heap, O_RDONLY);
	self->writer = ralloc_export(self->heap, O_RDWR);
	ASSERT_EQ(0, ioctl(self->reader, RALLOC_IOC_DESCRIBE, &layout));
	member_size = layout.member_size;

	ASSERT_EQ(0, setrlimit(RLIMIT_NOFILE, &(struct rlimit) { 8192, 8192 }));
	ASSERT_EQ(0, pin_to_cpu(0));
	ASSERT_EQ(0, sched_setscheduler(0, SCHED_FIFO, &(struct sched_param) { .sched_priority = 1 }));
	ASSERT_EQ(0, write_text(WORKER_CPUS, "1"));
}

FIXTURE_TEARDOWN(starved)
{
	EXPECT_EQ(0, write_text(WORKER_CPUS, self->worker_cpus));
	EXPECT_EQ(0, ralloc_check(self->heap));
}

/* A process can be many members, if it goes without the library. */
static void *join(int fd)
{
	void *member_vma = mmap(NULL, member_size, PROT_READ, MAP_SHARED, fd, RALLOC_MMAP_MEMBER);

	return member_vma == MAP_FAILED ? NULL : member_vma;
}

static bool leave_heap(void *member_vma)
{
	return member_vma && !munmap(member_vma, member_size);
}

/* Have a child join and end. Returns zero, or why it could not join. */
static int visit(struct ralloc_heap *heap)
{
	pid_t pid;

	SPAWN(pid)
		_exit(ralloc_member_id(heap) ? 0 : errno);
	return exit_status(pid);
}

/* Likewise, as a reader. */
static int visit_to_read(struct ralloc_heap *heap, int reader)
{
	pid_t pid;

	SPAWN(pid) {
		ralloc_close(heap);
		_exit(ralloc_import(reader) ? 0 : errno);
	}
	return exit_status(pid);
}

static int newly_reaped(int watch)
{
	struct ralloc_departure gone;
	int count = 0;

	fcntl(watch, F_SETFL, O_NONBLOCK);
	while (!ralloc_next_departure(watch, &gone))
		count += 1 + gone.lost;
	return count;
}

TEST_F(starved, the_dead_do_not_pile_up)
{
	int watch = ralloc_watch(self->heap), unreaped = 0;

	for (int i = 0; i < 2 * RALLOC_MAX_UNREAPED; i++) {
		ASSERT_EQ(0, visit(self->heap));
		unreaped += 1 - newly_reaped(watch);
		ASSERT_GE(RALLOC_MAX_UNREAPED + 1, unreaped);
	}
}

TEST_F(starved, a_crowd_of_the_dead_shrinks_while_others_come_and_go)
{
	int watch = ralloc_watch(self->heap), unreaped = 2 * RALLOC_MAX_UNREAPED;

	for (int i = 0; i < unreaped; i++)
		ASSERT_TRUE(leave_heap(join(self->writer)));
	for (int i = 0; i < RALLOC_MAX_UNREAPED; i++, unreaped++)
		ASSERT_EQ(0, visit_to_read(self->heap, self->reader));
	EXPECT_GE(RALLOC_MAX_UNREAPED + 1, unreaped - newly_reaped(watch));
}

/* Returns the last of @count new members, or NULL. */
static void *join_many(int fd, int count)
{
	while (--count)
		if (!join(fd))
			return NULL;
	return join(fd);
}

TEST_F_TIMEOUT(starved, only_the_living_fill_a_heap, 300)
{
	void *last = join_many(self->reader, RALLOC_TAG_MEMBER / 2);

	EXPECT_EQ(EUSERS, visit_to_read(self->heap, self->reader));
	ASSERT_TRUE(leave_heap(last));
	EXPECT_EQ(0, visit_to_read(self->heap, self->reader));

	/* The fixture is a member too, and one reader has gone. */
	ASSERT_EQ(0, ralloc_trim(self->heap));
	last = join_many(self->writer, RALLOC_TAG_MEMBER / 2 + 1);
	EXPECT_EQ(EUSERS, visit(self->heap));
	ASSERT_TRUE(leave_heap(last));
	EXPECT_EQ(0, visit(self->heap));
}

/* A child that has @count ends to send on: in one channel, or each in its own. */
static pid_t spawn_sender(struct ralloc_heap *heap, int count, bool apart)
{
	char name[16];
	pid_t pid;

	SPAWN(pid) {
		for (int i = 0; i < count; i++) {
			snprintf(name, sizeof(name), "%d", apart ? i : 0);
			MUST(ralloc_channel_open(heap, name, O_WRONLY, 1));
		}
		stop_self();
	}
	return await_stop(pid) ? pid : -1;
}

static void opens_once_killed(struct __test_metadata *_metadata, struct ralloc_heap *heap,
			      pid_t pid, const char *name, unsigned int capacity, int error)
{
	ASSERT_LT(0, pid);
	EXPECT_ERROR(error, !ralloc_channel_open(heap, name, O_WRONLY, capacity));
	ASSERT_TRUE(kill_and_wait(pid));
	EXPECT_NE(NULL, ralloc_channel_open(heap, name, O_WRONLY, capacity));
}

TEST_F_TIMEOUT(starved, only_the_living_fill_a_channel, 300)
{
	opens_once_killed(_metadata, self->heap, spawn_sender(self->heap, RALLOC_MAX_SENDERS, false),
			  "0", 1, EUSERS);
}

TEST_F_TIMEOUT(starved, only_the_living_use_up_channels, 300)
{
	opens_once_killed(_metadata, self->heap, spawn_sender(self->heap, RALLOC_MAX_STREAMS, true),
			  "another", 1, EDQUOT);
}

TEST_F(starved, a_restart_may_change_a_channels_capacity)
{
	opens_once_killed(_metadata, self->heap, spawn_sender(self->heap, 1, false), "0", 2, EEXIST);
}

TEST_HARNESS_MAIN
