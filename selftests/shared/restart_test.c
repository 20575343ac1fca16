// SPDX-License-Identifier: MIT
/* A process that has exited is no member, although a reader of /proc keeps its address space. */
#include <linux/userfaultfd.h>
#include <sys/syscall.h>

#include "common.h"

/* Start a process that blocks inside a read of /proc/@target/mem, with a reference to that mm. */
static pid_t hold_address_space(pid_t target)
{
	struct uffdio_register range = { .range.len = MiB, .mode = UFFDIO_REGISTER_MODE_MISSING };
	char path[64];
	pid_t pid;

	SPAWN(pid) {
		int fd = syscall(SYS_userfaultfd, 0);
		void *buffer = mmap(NULL, MiB, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		range.range.start = (uintptr_t)buffer;
		MUST(!ioctl(fd, UFFDIO_API, &(struct uffdio_api) { .api = UFFD_API }));
		MUST(!ioctl(fd, UFFDIO_REGISTER, &range));
		snprintf(path, sizeof(path), "/proc/%d/mem", target);
		MUST(pread(open(path, O_RDONLY), buffer, 1, (uintptr_t)path) < 0);
	}
	snprintf(path, sizeof(path), "/proc/%d/wchan", pid);
	for (int i = 0; i < 1000 && read_number(path, "handle_userfault") < 0; i++)
		usleep(10000);
	MUST(read_number(path, "handle_userfault") >= 0);
	return pid;
}

FIXTURE(exited) {
	struct ralloc_heap *heap;
	pid_t holder;
};

FIXTURE_SETUP(exited)
{
	pid_t service;

	self->heap = ralloc_open(NULL, 0, &(struct ralloc_options) { .limit = 4 * MiB });
	SPAWN(service) {
		MUST(ralloc_open("service", O_CREAT | O_EXCL, NULL));
		MUST(ralloc_channel_open(self->heap, "inbox", O_RDONLY, 0));
		MUST(ralloc_alloc_owned(self->heap, 3 * MiB));
		MUST(!ralloc_publish(self->heap, ralloc_root(self->heap, "root", O_CREAT),
				     ralloc_alloc(self->heap, 64)));
		MUST(ralloc_pin(self->heap, ralloc_root(self->heap, "root", 0),
				&(struct ralloc_pinned) {}));
		stop_self();
	}
	ASSERT_TRUE(await_stop(service));
	self->holder = hold_address_space(service);
	ASSERT_TRUE(kill_and_wait(service));
}

FIXTURE_TEARDOWN(exited)
{
	kill(self->holder, SIGKILL);
}

TEST_F(exited, its_heap_cannot_be_opened)
{
	EXPECT_ERROR(ENOENT, !ralloc_open("service", O_RDWR, NULL));
}

TEST_F(exited, its_name_can_be_created_again)
{
	EXPECT_NE(NULL, ralloc_open("service", O_CREAT | O_EXCL, NULL));
}

TEST_F(exited, its_channel_takes_a_new_receiver)
{
	EXPECT_NE(NULL, ralloc_channel_open(self->heap, "inbox", O_RDONLY, 0));
}

TEST_F(exited, its_memory_can_be_allocated)
{
	EXPECT_NE(NULL, ralloc_alloc(self->heap, 3 * MiB));
}

TEST_F(exited, its_pin_does_not_block_a_take)
{
	EXPECT_NE(NULL, ralloc_take(self->heap, ralloc_root(self->heap, "root", 0)));
}

TEST_F(exited, its_channel_can_be_created_with_another_capacity)
{
	EXPECT_NE(NULL, ralloc_channel_open(self->heap, "inbox", O_WRONLY, 1));
}

TEST_F(exited, its_end_does_not_block_a_discard)
{
	EXPECT_ERROR(ENOENT, ralloc_channel_discard(self->heap, "inbox") < 0);
}

TEST_HARNESS_MAIN
