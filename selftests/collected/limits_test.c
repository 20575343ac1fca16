// SPDX-License-Identifier: MIT
/* Memory: growing, shrinking and running out. And arguments that are refused. */
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "fixture.h"
#include "support/system.h"

#define USER_CAP	"/sys/module/ralloc/parameters/user_bytes"

/* Fill the heap with live objects, see them intact, and drop them. Returns their bytes, or zero. */
static size_t fill_and_drop(struct ralloc_gc_heap *heap, struct ralloc_gc_thread *me, size_t bytes)
{
	RALLOC_GC_SCOPE(me);
	struct node **list = ralloc_gc_root(me, (struct node *)NULL), *node;
	long count = 0, left;

	while ((node = ralloc_gc_alloc(me, 0, 1, bytes))) {
		*node = (struct node){ *list, ++count };
		*list = node;
	}
	if (errno != ENOMEM || stats_of(heap).held > stats_of(heap).limit || ralloc_gc_start(me))
		return 0;
	for (node = *list, left = count; node && node->value == left; node = node->next)
		left--;
	return node || left ? 0 : count * (bytes + 16);
}

TEST(full_heap_keeps_every_live_object)
{
	OPEN(.limit = 8 * MiB);

	for (int round = 0; round < 2; round++) {
		EXPECT_GT(fill_and_drop(heap, me, 40), 7 * MiB / 2);
		EXPECT_GT(fill_and_drop(heap, me, 2032), 7 * MiB / 2);
		EXPECT_GT(fill_and_drop(heap, me, 100000), 6 * MiB);
	}
	EXPECT_NE(NULL, ralloc_gc_alloc(me, 0, 0, 7 * MiB));
}

TEST(heap_follows_the_live_set)
{
	OPEN(.floor = 1 * MiB);
	struct node **ring = ralloc_gc_root(me, ring_make(me, 4 * MiB / 24));

	ASSERT_TRUE(make_garbage(me, 16 * MiB));
	EXPECT_GT(stats_of(heap).held, 8 * MiB);
	EXPECT_LT(stats_of(heap).held, 28 * MiB);

	/* Allocation alone shrinks it, and the pages go back while the process sleeps. */
	*ring = NULL;
	ASSERT_TRUE(make_garbage(me, 16 * MiB));
	for (int i = 0; i < 200 && stats_of(heap).held > 2 * MiB; i++)
		usleep(100000);
	EXPECT_LE(stats_of(heap).held, 2 * MiB);

	ASSERT_EQ(0, ralloc_gc_collect(me));
	EXPECT_EQ(0, stats_of(heap).live);
	EXPECT_EQ(256 * KiB, stats_of(heap).held);
}

static int fill_to_limit(size_t max_bytes)
{
	struct ralloc_gc_heap *heap = ralloc_gc_open(&(struct ralloc_gc_options){ .limit = 64 * MiB });
	struct ralloc_gc_thread *me = heap ? ralloc_gc_attach(heap) : NULL;
	size_t small = me ? fill_and_drop(heap, me, 1000) : 0;
	size_t large = me ? fill_and_drop(heap, me, 100000) : 0;

	return small < max_bytes / 4 || small > max_bytes / 2 ||
	       large < max_bytes / 2 || large > max_bytes;
}

TEST(user_cap)
{
	ASSERT_EQ(0, chmod(RALLOC_DEVICE, 0666));
	ASSERT_EQ(0, write_text(USER_CAP, "8388608"));
	/* The second finds all that the first had given back. */
	for (int i = 0; i < 2; i++)
		EXPECT_EQ(0, IN_CHILD(setuid(1234) ?: fill_to_limit(8 * MiB)));
	EXPECT_EQ(ENOMEM, IN_CHILD(setuid(1234) ?:
				   ralloc_gc_open(&(struct ralloc_gc_options){ .limit = 4 * GiB }) ?
				   0 : errno));
	EXPECT_EQ(0, write_text(USER_CAP, "0"));
	EXPECT_EQ(0, chmod(RALLOC_DEVICE, 0600));
}

/* The creator's cgroup pays, and a member elsewhere gets ENOMEM, not a kill. */
TEST(cgroup_limit)
{
	ASSERT_EQ(0, cgroup_enter("gc-small", 16 * MiB));
	OPEN(.limit = 64 * MiB);
	size_t bytes;

	ASSERT_EQ(0, cgroup_enter("gc-free", 0));
	bytes = fill_and_drop(heap, me, 1000);
	EXPECT_GT(bytes, 4 * MiB);
	EXPECT_LT(bytes, 8 * MiB);
	EXPECT_EQ(0, cgroup_read("gc-small", "memory.events", "oom_kill "));
}

TEST(bad_options)
{
	static const struct ralloc_gc_options out_of_range[] = {
		{ .limit = MiB - 1 }, { .limit = SIZE_MAX }, { .limit = MiB, .floor = 2 * MiB },
		{ .growth = 100 }, { .timeout_ms = ~0U }, { .roots = ~0U },
	}, unknown[] = { { .flags = 4 }, { .reserved[3] = 1 } };

	for (size_t i = 0; i < ARRAY_SIZE(out_of_range); i++)
		EXPECT_FAILS(EDOM, !ralloc_gc_open(&out_of_range[i]));
	for (size_t i = 0; i < ARRAY_SIZE(unknown); i++)
		EXPECT_FAILS(EOPNOTSUPP, !ralloc_gc_open(&unknown[i]));
	EXPECT_FAILS(EBADF, !ralloc_gc_join(-1, 0));
	EXPECT_FAILS(EMEDIUMTYPE, !ralloc_gc_join(memfd_create("other", 0), 0));
}

TEST(bad_calls)
{
	OPEN();
	char name[RALLOC_GC_NAME_SIZE + 1] = "";

	EXPECT_FAILS(ENOMEM, !ralloc_gc_alloc(me, 0, 0, GiB));
	EXPECT_FAILS(EOVERFLOW, !ralloc_gc_alloc(me, 0, 0, SIZE_MAX));
	EXPECT_FAILS(EOVERFLOW, !ralloc_gc_alloc(me, 0, SIZE_MAX, 16));
	EXPECT_FAILS(EOVERFLOW, !ralloc_gc_alloc_pinned(me, 0, SIZE_MAX));
	EXPECT_FAILS(EADDRINUSE, !ralloc_gc_join(ralloc_gc_fd(heap), 0));
	EXPECT_EQ(0, stats_of(heap).flips);

	EXPECT_FAILS(EDOM, ralloc_gc_set_root(me, name, (void *)1, 0));
	memset(name, 'x', RALLOC_GC_NAME_SIZE);
	EXPECT_FAILS(EDOM, ralloc_gc_set_root(me, name, (void *)1, 0));
	EXPECT_FAILS(ENXIO, ralloc_gc_set_root(me, "foreign", heap, 0));
	EXPECT_FAILS(ENOENT, !ralloc_gc_get_root(me, "foreign"));
	for (int i = 0; i < RALLOC_GC_MAX_NAMES; i++) {
		sprintf(name, "%063d", i);
		ASSERT_EQ(0, ralloc_gc_set_root(me, name, (void *)1, RALLOC_GC_ROOT_EXCL));
	}
	EXPECT_FAILS(EEXIST, ralloc_gc_set_root(me, name, (void *)1, RALLOC_GC_ROOT_EXCL));
	EXPECT_FAILS(ERANGE, ralloc_gc_set_root(me, "one more", (void *)1, 0));

	EXPECT_NE(NULL, ralloc_gc_alloc(me, 0, 0, 8));
	EXPECT_FAILS(EPERM, ralloc_gc_enter(me));
	ASSERT_EQ(0, ralloc_gc_leave(me));
	EXPECT_FAILS(EPERM, ralloc_gc_leave(me));
	EXPECT_FAILS(EPERM, !ralloc_gc_alloc(me, 0, 0, 8));
	EXPECT_FAILS(EPERM, ralloc_gc_collect(me));
}

TEST(bad_mappings)
{
	OPEN();
	struct ralloc_ioc_gc_describe layout = { .head.size = sizeof(layout) };
	struct ralloc_ioc leave = { sizeof(leave), 0, ((struct ralloc_gc_mutator *)me)->id };
	struct node **ring = ralloc_gc_root(me, ring_make(me, 10));
	int fd = ralloc_gc_fd(heap);
	char *base, *destination;

	ASSERT_EQ(0, ioctl(fd, RALLOC_IOC_GC_DESCRIBE, &layout));
	base = (char *)layout.base;
	destination = mmap(NULL, layout.data_size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	EXPECT_EQ(MAP_FAILED, mmap(NULL, layout.data_size, PROT_READ, MAP_SHARED, fd, 0));
	EXPECT_EQ(MAP_FAILED, mmap(NULL, PAGE, PROT_READ, MAP_SHARED, fd, RALLOC_GC_MMAP_THREAD));
	EXPECT_EQ(MAP_FAILED, mmap(NULL, layout.thread_size, PROT_READ, MAP_PRIVATE, fd,
				   RALLOC_GC_MMAP_THREAD));
	EXPECT_NE(0, munmap(base, PAGE));
	EXPECT_NE(0, munmap(me, PAGE));
	EXPECT_NE(0, madvise(me, layout.thread_size, MADV_DOFORK));
	EXPECT_EQ(MAP_FAILED, mremap(base, layout.data_size, layout.data_size,
				     MREMAP_MAYMOVE | MREMAP_FIXED, destination));
	EXPECT_EQ(MAP_FAILED, mremap(me, layout.thread_size, layout.thread_size,
				     MREMAP_MAYMOVE | MREMAP_FIXED, destination));
	EXPECT_EQ(ENOTCONN, IN_CHILD(ioctl(fd, RALLOC_IOC_GC_LEAVE, &leave) ? errno : 0));

	/* Pages that are not in use cannot be had, through any view. */
	for (size_t view = 0; view < layout.data_size; view += layout.view_size)
		EXPECT_EQ(128 + SIGSEGV, IN_CHILD(*(volatile char *)(base + view + 128 * KiB)));
	EXPECT_EQ(0, ralloc_gc_collect(me));
	EXPECT_TRUE(ring_valid(*ring, 10));
}

TEST_HARNESS_MAIN
