// SPDX-License-Identifier: MIT
/* One user cannot hold up another's heap, or stay in the kernel when it is killed. */
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <sys/syscall.h>

#include "users.h"

#define CROWD	3000

/* Every member of the crowd says that it has used all of the heap, so each needs a full sweep. */
static void send_a_crowd_to_the_reaper(unsigned int *unreaped)
{
	static struct ralloc_control *crowd[CROWD];
	struct ralloc_heap *heap = ralloc_open(NULL, 0, NULL);
	int fd = ralloc_export(heap, O_RDWR);
	struct ralloc_info info;
	size_t size;

	for (size_t i = 0; i < 32 * MiB / 16; i++)
		MUST(ralloc_alloc(heap, 16));
	for (int i = 0; i < CROWD; i++) {
		crowd[i] = join_again(fd, &size);
		MUST(crowd[i]);
		memset(crowd[i]->marks, 1, 64);
	}
	for (int i = 0; i < CROWD; i++)
		munmap(crowd[i], size);
	stop_self();
	MUST(!ralloc_get_info(heap, &info));
	*unreaped = info.members;
}

TEST_F(users, one_heaps_dead_do_not_delay_anothers)
{
	unsigned int *unreaped = shared_memory(sizeof(*unreaped));
	struct ralloc_heap *heap = ralloc_open(NULL, 0, NULL);
	int watch = ralloc_watch(heap);
	pid_t hog, pid;

	SPAWN(hog) {
		MUST(set_credentials(ONE_USER, ONE_USER));
		send_a_crowd_to_the_reaper(unreaped);
	}
	ASSERT_TRUE(await_stop(hog));
	SPAWN(pid)
		MUST(ralloc_alloc_owned(heap, 8));
	EXPECT_EQ(0, exit_status(pid));
	EXPECT_TRUE(poll_once(watch, POLLIN, -1));

	kill(hog, SIGCONT);
	EXPECT_EQ(0, exit_status(hog));
	EXPECT_GT(*unreaped, CROWD / 2);
	ralloc_close(heap);
}

static void *list_members(void *list)
{
	ioctl(open(RALLOC_DEVICE, O_RDWR), RALLOC_IOC_LIST_MEMBERS, list);
	return NULL;
}

/* A listing holds its heap while it writes rows, here to a page that never comes. */
static void keep_a_heap_ending(int faults, int ready)
{
	struct ralloc_heap *heap = ralloc_open(NULL, 0, NULL);
	void *page = mmap(NULL, getpagesize(), PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct uffdio_register missing = {
		.range = { (uintptr_t)page, getpagesize() },
		.mode = UFFDIO_REGISTER_MODE_MISSING,
	};
	struct ralloc_heap_row row;
	struct ralloc_ioc_rows list = { .head.size = sizeof(list), .rows = (uintptr_t)&row, .count = 1 };
	pthread_t thread;

	MUST(!ioctl(faults, UFFDIO_API, &(struct uffdio_api) { .api = UFFD_API }));
	MUST(!ioctl(faults, UFFDIO_REGISTER, &missing));
	MUST(!ioctl(open(RALLOC_DEVICE, O_RDWR), RALLOC_IOC_LIST_HEAPS, &list) && list.count);
	list = (struct ralloc_ioc_rows) { list.head, (uintptr_t)page, 0, row.id, 1 };
	MUST(!pthread_create(&thread, NULL, list_members, &list) && poll_once(faults, POLLIN, -1));
	ralloc_close(heap);
	/* A thread in such a fault can be killed, but not stopped. */
	MUST(write(ready, "", 1) == 1);
	pause();
}

TEST_F(users, nobody_waits_for_another_users_heap_to_end)
{
	pid_t hog, pid;
	int ends[2];

	ASSERT_EQ(0, pipe(ends));
	SPAWN(hog) {
		int faults = syscall(SYS_userfaultfd, O_NONBLOCK);

		MUST(set_credentials(ONE_USER, ONE_USER));
		keep_a_heap_ending(faults, ends[1]);
	}
	close(ends[1]);
	ASSERT_TRUE(poll_once(ends[0], POLLIN, -1));
	SPAWN(pid) {
		struct ralloc_heap *heap;

		MUST(set_credentials(ANOTHER_USER, ANOTHER_USER));
		heap = ralloc_open(NULL, 0, NULL);
		/* A trim that waited would take ten seconds. */
		alarm(60);
		for (int i = 0; i < 10; i++)
			MUST(heap && !ralloc_trim(heap));
	}
	EXPECT_EQ(0, exit_status(pid));
	EXPECT_TRUE(kill_and_wait(hog));
}

/* Check a vast heap, and say when that starts. */
static void check_at_length(int started)
{
	struct ralloc_ioc_grow grow = { .head.size = sizeof(grow), .bytes = GiB };
	struct ralloc_ioc check = { .size = sizeof(check) };
	int fd = open(RALLOC_DEVICE, O_RDWR);
	struct ralloc_ioc_private heap;

	grow.head.member = private_heap_create(fd, GiB, &heap);
	check.member = grow.head.member;
	while (grow.extent < 64 * GiB)
		MUST(!ioctl(fd, RALLOC_IOC_GROW, &grow));
	MUST(write(started, "", 1) == 1 && !ioctl(fd, RALLOC_IOC_CHECK, &check));
}

/* The CPU time that a process uses from the start of its check until it ends. */
static uint64_t cost_of_check(bool killed)
{
	struct timespec before, after;
	clockid_t clock;
	int ends[2];
	pid_t pid;

	MUST(!pipe(ends));
	SPAWN(pid) {
		MUST(set_credentials(ONE_USER, ONE_USER));
		check_at_length(ends[1]);
	}
	close(ends[1]);
	MUST(poll_once(ends[0], POLLIN, -1) && !clock_getcpuclockid(pid, &clock));
	MUST(!clock_gettime(clock, &before) && !usleep(10000) && !kill(pid, killed ? SIGKILL : 0));
	MUST(!waitid(P_PID, pid, &(siginfo_t) {}, WEXITED | WNOWAIT) && !clock_gettime(clock, &after));
	MUST(exit_status(pid) == (killed ? KILLED : 0));
	return (after.tv_sec - before.tv_sec) * 1000000000 + after.tv_nsec - before.tv_nsec;
}

TEST_F(users, a_kill_cuts_a_long_call_short)
{
	EXPECT_LT(cost_of_check(true), cost_of_check(false) / 2);
}

TEST_HARNESS_MAIN
