// SPDX-License-Identifier: MIT
/* Whatever a user makes the module keep is charged to a cgroup, and to the right one. */
#include "users.h"

#define AMOUNT	(32 * MiB)

static struct ralloc_heap *heap;
static int device, heap_fd;

static bool shared_heap(void)
{
	struct ralloc_ioc_create create = { .head.size = sizeof(create) };

	return !ioctl(open(RALLOC_DEVICE, O_RDWR), RALLOC_IOC_CREATE, &create);
}

static bool private_heap(void)
{
	struct ralloc_ioc_private made;

	/* Among hundreds in one process, some land too close to another to grow. */
	return private_heap_create(device, 64 * MiB, &made) || made.head.member;
}

static bool collected_heap(void)
{
	struct ralloc_gc_heap *made = ralloc_gc_open(&(struct ralloc_gc_options) { .limit = MiB });

	return made && ralloc_gc_alloc(ralloc_gc_attach(made), 0, 0, 8);
}

static bool member(void)
{
	struct ralloc_ioc_cache refill = { .head.size = sizeof(refill), .size_class = 1 };
	size_t size;

	refill.head.member = (uintptr_t)join_again(heap_fd, &size);
	return ioctl(heap_fd, RALLOC_IOC_REFILL, &refill) >= 0;
}

static bool object(void)
{
	return ralloc_alloc(heap, 4096) && ralloc_alloc(heap, 16);
}

static bool watcher(void)
{
	return ralloc_watch(heap) >= 0;
}

static bool channel(void)
{
	static unsigned int number;
	char name[16];

	snprintf(name, sizeof(name), "%u", number++);
	return ralloc_root(heap, name, O_CREAT) && ralloc_channel_open(heap, name, O_WRONLY, 0);
}

/* Pages on the per-CPU lists are free too. */
static long free_bytes(void)
{
	FILE *zones = fopen("/proc/zoneinfo", "r");
	long npages = 0, count;
	char line[128];

	while (fgets(line, sizeof(line), zones))
		if (sscanf(line, " pages free %ld", &count) == 1 || sscanf(line, " count: %ld", &count) == 1)
			npages += count;
	fclose(zones);
	return npages * getpagesize();
}

static long charged(const char *cgroup)
{
	return cgroup_read(cgroup, "memory.current", "");
}

static void fill_cgroup(const char *cgroup, bool (*make)(void))
{
	long before, uncharged;

	MUST(!cgroup_enter(cgroup, 2 * AMOUNT) && set_credentials(ONE_USER, ONE_USER));
	device = open(RALLOC_DEVICE, O_RDWR);
	heap = ralloc_open(NULL, 0, NULL);
	heap_fd = ralloc_export(heap, O_RDWR);

	before = free_bytes() + charged(cgroup);
	while (charged(cgroup) < (long)AMOUNT)
		for (int i = 0; i < 16; i++)
			MUST(make());
	uncharged = before - free_bytes() - charged(cgroup);
	printf("# %s: %ld KiB uncharged\n", cgroup, uncharged / 1024);
	fflush(stdout);
	/* The kernel charges nobody for the slack in its slabs, or for vmalloc's own records. */
	MUST(uncharged < (long)AMOUNT / 4);
}

TEST_F(users, pay_for_each_kind_of_thing)
{
	static const struct {
		const char *name;
		bool (*make)(void);
	} things[] = {
		{ "shared", shared_heap }, { "private", private_heap }, { "collected", collected_heap },
		{ "member", member }, { "object", object }, { "watcher", watcher }, { "channel", channel },
	};
	pid_t pid;

	for (size_t i = 0; i < ARRAY_SIZE(things); i++) {
		SPAWN(pid)
			fill_cgroup(things[i].name, things[i].make);
		EXPECT_EQ(0, exit_status(pid));
		ASSERT_TRUE(heaps_settle_at(self->heaps));
	}
}

TEST_F(users, a_reader_uses_up_nothing_of_the_creators)
{
	long before;
	pid_t pid;

	ASSERT_EQ(0, cgroup_enter("owner", 0));
	heap = ralloc_open(NULL, 0, NULL);
	heap_fd = ralloc_export(heap, O_RDONLY);
	before = charged("owner");
	SPAWN(pid) {
		struct ralloc_ioc head = { .size = sizeof(head) };

		MUST(!cgroup_enter("reader", 0) && set_credentials(ONE_USER, ONE_USER));
		for (int i = 0; i < RALLOC_MAX_WATCHERS; i++)
			MUST(ioctl(heap_fd, RALLOC_IOC_WATCH, &head) >= 0);
		MUST_FAIL(EUSERS, ioctl(heap_fd, RALLOC_IOC_WATCH, &head) < 0);
		stop_self();
	}
	ASSERT_TRUE(await_stop(pid));
	EXPECT_LT(charged("owner") - before, (long)(4 * MiB));
	EXPECT_LE(0, ralloc_watch(heap));
	EXPECT_TRUE(kill_and_wait(pid));
	close(heap_fd);
	ralloc_close(heap);
}

TEST_HARNESS_MAIN
