// SPDX-License-Identifier: MIT
/* The heap needs no descriptor and no system call, and its requests reach nothing else. */
#include <dirent.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <ralloc/private.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "common.h"
#include "support/heaps.h"

/* Kill the process on any call in @numbers, or with @allow on any other. */
static void install_filter(const int *numbers, size_t count, bool allow)
{
	struct sock_filter code[16] = { BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0) };
	struct sock_fprog program = { count + 3, code };

	for (size_t i = 0; i < count; i++)
		code[1 + i] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ, numbers[i], count - i, 0);
	code[count + 1 + allow] = (struct sock_filter)BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW);
	code[count + 2 - allow] = (struct sock_filter)BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS);
	MUST(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
	     !syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program));
}

/* Take every slow path that glibc would serve with brk() alone, and give all back. */
static void use_heap(void)
{
	char *block = alloc_touched(MiB);

	free_list(build_list(12 * MiB, 1), 0);
	free(calloc(1, 20 * MiB));
	free(calloc(1, 20 * MiB));
	free(memalign(64 * KiB, 100));
	free(realloc(realloc(block, 9 * MiB), 2 * MiB));
	malloc_trim(0);
	MUST(served_by_ralloc() && mallinfo2().arena < MiB);
}

TEST(a_filter_that_allows_only_exit)
{
	static const int allowed[] = { SYS_exit_group, SYS_write };
	pid_t child;

	SPAWN(child) {
		install_filter(allowed, ARRAY_SIZE(allowed), true);
		use_heap();
	}
	EXPECT_EQ(0, exit_status(child));
}

TEST(huge_blocks_need_only_the_calls_that_glibc_makes)
{
	static const int allowed[] = { SYS_exit_group, SYS_write, SYS_mmap, SYS_mremap, SYS_munmap };
	pid_t child;

	SPAWN(child) {
		install_filter(allowed, ARRAY_SIZE(allowed), true);
		alloc_touched(33 * MiB);
		free(realloc(malloc(40 * MiB), 90 * MiB));
	}
	EXPECT_EQ(0, exit_status(child));
}

TEST(memory_is_purged_under_a_filter_without_madvise)
{
	static const int denied[] = { SYS_ioctl, SYS_madvise };
	char *purged = alloc_touched(64 * KiB), *kept = alloc_touched(64 * KiB);

	install_filter(denied, ARRAY_SIZE(denied), false);
	free(purged);
	malloc_trim(0);
	EXPECT_FALSE(is_resident(purged + 32 * KiB));
	EXPECT_TRUE(is_resident(kept + 32 * KiB));
}

TEST(a_program_starts_under_an_inherited_filter)
{
	static const int denied[] = { SYS_ioctl, SYS_mincore, SYS_madvise, SYS_fcntl };
	pid_t child;

	SPAWN(child) {
		install_filter(denied, ARRAY_SIZE(denied), false);
		execle("/proc/self/exe", "sandbox_test", NULL, (char *[]) { "USE_HEAP=1", NULL });
		MUST(false);
	}
	EXPECT_EQ(0, exit_status(child));
}

[[gnu::constructor]] static void run_after_exec(void)
{
	if (!getenv("USE_HEAP"))
		return;
	use_heap();
	_exit(0);
}

TEST(no_descriptor_is_the_device)
{
	DIR *directory = opendir("/proc/self/fd");
	struct dirent *entry;

	use_heap();
	while ((entry = readdir(directory))) {
		char target[64] = {};

		if (readlinkat(dirfd(directory), entry->d_name, target, sizeof(target) - 1) > 0)
			EXPECT_STRNE(RALLOC_DEVICE, target);
	}
}

TEST(a_daemon_without_descriptors_files_or_privileges_keeps_its_heap)
{
	void **list = build_list(4 * MiB, 1);
	pid_t child;

	SPAWN(child) {
		closefrom(3);
		MUST(!chroot("/proc") && set_credentials(65534, 65534));
		free_list(list, 0);
		use_heap();
	}
	EXPECT_EQ(0, exit_status(child));
}

TEST(a_request_reaches_only_private_heaps)
{
	static const int denied[] = { SYS_ioctl };
	struct ralloc_ioc_create create = { .head.size = sizeof(create) };
	struct ralloc_ioc_describe layout = { .head.size = sizeof(layout) };
	struct ralloc_ioc_private private = { .head.size = sizeof(private) };
	struct ralloc_ioc_stats stats = { .head.size = sizeof(stats) };
	int fd = open(RALLOC_DEVICE, O_RDWR);
	struct request_mapping requests = map_requests(fd);
	void *shared_member;

	ASSERT_NE(MAP_FAILED, requests.pages);
	EXPECT_EQ(-1, mprotect(requests.pages, 2 * getpagesize(), PROT_READ | PROT_WRITE));
	EXPECT_EQ(-ENOTTY, send_request(requests, RALLOC_IOC_CREATE, &create));
	ASSERT_EQ(0, ioctl(fd, RALLOC_IOC_CREATE, &create) || ioctl(fd, RALLOC_IOC_DESCRIBE, &layout));
	shared_member = mmap(NULL, layout.member_size, PROT_READ, MAP_SHARED, fd, RALLOC_MMAP_MEMBER);
	ASSERT_EQ(0, send_request(requests, RALLOC_IOC_CREATE_PRIVATE, &private));

	install_filter(denied, ARRAY_SIZE(denied), false);
	EXPECT_EQ(-ENOTCONN, send_request(requests, RALLOC_IOC_STATS, &stats));
	stats.head.member = (uintptr_t)shared_member;
	EXPECT_EQ(-EMEDIUMTYPE, send_request(requests, RALLOC_IOC_STATS, &stats));
	for (unsigned int command = 1; command <= UINT16_MAX; command += command >> 8 == 0xd7 ? 1 : 256)
		if (command - RALLOC_IOC_VERSION >= RALLOC_IOC_GROUP &&
		    command - RALLOC_IOC_PRIVATE(0) >= RALLOC_IOC_GROUP)
			EXPECT_EQ(-ENOTTY, send_request(requests, command, &stats));
	stats.head.member = private.head.member;
	EXPECT_EQ(0, send_request(requests, RALLOC_IOC_STATS, &stats));
	private.head.member = 0;
	EXPECT_EQ(-EPERM, send_request(requests, RALLOC_IOC_CREATE_PRIVATE, &private));
}

TEST_HARNESS_MAIN
