// SPDX-License-Identifier: MIT
/* Addresses that the heap does not hold take no memory: touched, locked or dumped. */
#include <elf.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/swap.h>

#include "common.h"

/* Exact, which /proc/meminfo is not. */
static long get_charge(const char *cgroup)
{
	return cgroup_read(cgroup, "memory.current", "");
}

TEST(mlockall_populates_only_what_is_allocated)
{
	struct ralloc_heap *heap;
	char *object;

	ASSERT_EQ(0, cgroup_enter("locked", 64 * MiB));
	heap = ralloc_open(NULL, 0, NULL);
	ASSERT_NE(NULL, ralloc_alloc(heap, MiB));
	ASSERT_EQ(0, mlockall(MCL_CURRENT | MCL_FUTURE));
	ASSERT_NE(NULL, ralloc_open(NULL, 0, NULL));
	EXPECT_LT(get_charge("locked"), (long)(12 * MiB));

	object = memset(ralloc_alloc(heap, 16 * MiB), 1, 16 * MiB);
	EXPECT_GE(read_number("/proc/self/smaps_rollup", "Locked:"), 16 * 1024);
	EXPECT_EQ(0, ralloc_free(heap, object) | ralloc_trim(heap));
	EXPECT_LT(get_charge("locked"), (long)(12 * MiB));
}

TEST(touching_takes_no_memory_and_hides_no_later_object)
{
	struct ralloc_heap *heap;
	volatile char *base;
	char *object;
	pid_t reader;

	ASSERT_EQ(0, cgroup_enter("touched", 0));
	heap = ralloc_open(NULL, 0, NULL);
	base = ralloc_base(heap);
	SPAWN(reader) {
		for (size_t offset = 0; offset < 32 * MiB; offset += 4 * KiB)
			MUST(!base[offset] && !ralloc_usable_size(heap, (char *)base + offset));
		stop_self();
		MUST(ralloc_usable_size(heap, (char *)base) == 16 * MiB);
		MUST(all_bytes((char *)base, 7, 16 * MiB));
	}
	ASSERT_TRUE(await_stop(reader));
	for (size_t offset = 0; offset < 32 * MiB; offset += 4 * KiB)
		base[offset] = 1;
	EXPECT_LT(get_charge("touched"), (long)(4 * MiB));

	object = ralloc_calloc(heap, 16, MiB);
	ASSERT_EQ(base, object);
	EXPECT_TRUE(all_bytes(object, 0, 16 * MiB));
	memset(object, 7, 16 * MiB);
	EXPECT_EQ(-1, madvise(object, MiB, MADV_REMOVE));
	kill(reader, SIGCONT);
	EXPECT_EQ(0, exit_status(reader));
}

TEST(shmem_huge_pages_do_not_apply)
{
	static const char setting[] = "/sys/kernel/mm/transparent_hugepage/shmem_enabled";

	ASSERT_EQ(0, cgroup_enter("huge", 0) | write_text(setting, "always"));
	for (int i = 0; i < 8; i++)
		memset(ralloc_alloc(ralloc_open(NULL, 0, NULL), 64), 1, 64);
	EXPECT_LT(get_charge("huge"), (long)(6 * MiB));
	EXPECT_EQ(0, write_text(setting, "never"));
}

TEST(a_swapped_page_is_not_a_hole)
{
	struct ralloc_heap *heap;
	char *object;

	ASSERT_EQ(0, system("busybox mkswap /dev/vda >/dev/null") | swapon("/dev/vda", 0));
	ASSERT_EQ(0, cgroup_enter("swapped", 0));
	heap = ralloc_open(NULL, 0, NULL);
	object = memset(ralloc_alloc(heap, 4 * MiB), 7, 4 * MiB);
	for (int i = 0; i < 10 && get_charge("swapped") > (long)(2 * MiB); i++)
		write_text("/sys/fs/cgroup/swapped/memory.reclaim", "4M");
	EXPECT_GE(cgroup_read("swapped", "memory.swap.current", ""), (long)(2 * MiB));
	EXPECT_TRUE(all_bytes(object, 7, 4 * MiB));
	EXPECT_EQ(0, swapoff("/dev/vda"));
}

/* The byte at @address in the core file @fd, or -1 if that was not dumped. */
static int read_core_byte(int fd, const void *address)
{
	Elf64_Ehdr header;
	Elf64_Phdr segment;
	unsigned char byte;

	MUST(pread(fd, &header, sizeof(header), 0) == sizeof(header));
	for (size_t i = 0; i < header.e_phnum; i++) {
		size_t offset;

		MUST(pread(fd, &segment, sizeof(segment), header.e_phoff + i * sizeof(segment)) >
		     0);
		offset = (uintptr_t)address - segment.p_vaddr;
		if (segment.p_type == PT_LOAD && offset < segment.p_filesz)
			return pread(fd, &byte, 1, segment.p_offset + offset) == 1 ? byte : -1;
	}
	return -1;
}

/* The objects are allocated by another member, after the process that crashes has joined. */
TEST(a_core_dump_has_the_used_pages)
{
	struct ralloc_heap *heap = ralloc_open(NULL, 0, NULL);
	char *secret = memset(ralloc_alloc(heap, MiB), 1, MiB), *gap, *object;
	struct stat file;
	pid_t pid;
	int fd;

	ASSERT_EQ(0, write_text("/proc/sys/kernel/core_pattern", "/dev/shm/core"));
	SPAWN(pid) {
		MUST(!setrlimit(RLIMIT_CORE, &(struct rlimit) { RLIM_INFINITY, RLIM_INFINITY }));
		MUST(!madvise(secret, MiB, MADV_DONTDUMP));
		stop_self();
		raise(SIGQUIT);
	}
	ASSERT_TRUE(await_stop(pid));
	gap = ralloc_alloc(heap, 20 * MiB);
	object = memset(ralloc_alloc(heap, 64), 7, 64);
	ASSERT_EQ(0, ralloc_free(heap, gap) | ralloc_trim(heap));
	kill(pid, SIGCONT);
	ASSERT_EQ(128 + SIGQUIT, exit_status(pid));

	fd = open("/dev/shm/core", O_RDONLY);
	ASSERT_EQ(0, fstat(fd, &file) | unlink("/dev/shm/core"));
	EXPECT_EQ(7, read_core_byte(fd, object));
	EXPECT_EQ(-1, read_core_byte(fd, secret));
	EXPECT_LT(file.st_size, (off_t)(80 * MiB));
	EXPECT_LT(file.st_blocks * 512, (off_t)(4 * MiB));
}

TEST_HARNESS_MAIN
