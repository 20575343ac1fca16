// SPDX-License-Identifier: MIT
/* What one thread can expect of a collected heap. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/uio.h>

#include "fixture.h"

static void rings(struct __test_metadata *_metadata, unsigned int flags)
{
	OPEN(.limit = 2 * MiB, .flags = flags);
	struct node **kept = ralloc_gc_root(me, ring_make(me, 300));

	for (int i = 0; i < 1000; i++) {
		struct node *ring = ring_make(me, 300);

		ASSERT_TRUE(ring_valid(ring, 300));
		ASSERT_TRUE(ring_valid(*kept, 300));
		*kept = ring;
	}
	EXPECT_GE(stats_of(heap).flips, 8);
	ralloc_gc_close(heap);
}

TEST(rings_while_allocation_collects)
{
	rings(_metadata, 0);
}

TEST(rings_while_a_thread_collects)
{
	rings(_metadata, RALLOC_GC_BACKGROUND);
}

TEST(collector_thread_finishes_a_cycle_alone)
{
	OPEN(.flags = RALLOC_GC_BACKGROUND);
	struct node **ring = ralloc_gc_root(me, ring_make(me, 20000));

	ASSERT_EQ(0, ralloc_gc_start(me));
	while (stats_of(heap).phase != RALLOC_GC_IDLE)
		usleep(1000);
	EXPECT_TRUE(ring_valid(*ring, 20000));
	EXPECT_EQ(0, stats_of(heap).traps);
}

TEST(each_page_traps_once)
{
	OPEN();
	struct node **ring = ralloc_gc_root(me, ring_make(me, 20000)), *before = *ring;
	struct ralloc_gc_stats stats;
	uint64_t pauses = 0;

	ASSERT_EQ(0, ralloc_gc_start(me));
	EXPECT_NE(before, *ring);
	EXPECT_TRUE(ring_valid(*ring, 20000));
	stats = stats_of(heap);
	EXPECT_EQ(20000 * 24 / PAGE + 1, stats.traps);

	for (int i = 0; i < RALLOC_GC_PAUSE_BUCKETS; i++)
		pauses += stats.pauses[i];
	EXPECT_GT(pauses, stats.traps);
	EXPECT_GT(stats.pause_ns, stats.max_pause_ns);
}

#define SIZES	300

/* Every small size, so that objects cross pages at many places, and large ones to three pages. */
static size_t words_of(size_t n)
{
	return n <= 256 ? n : 256 + (n - 256) * 28;
}

static size_t slots_of(size_t n)
{
	return words_of(n) * (n % 4) / 3;
}

static void *slot_value(void **all, size_t n, size_t i)
{
	return i % 5 ? all[i % n] : (void *)(i * 8 + 1 + i % 7);
}

static bool are_objects_intact(void **all, size_t n)
{
	void **object = all[n];

	for (size_t i = slots_of(n); i--;)
		if (object[i] != slot_value(all, n, i))
			return false;
	return all_bytes(object + slots_of(n), 8, (words_of(n) - slots_of(n)) * 8) &&
	       ralloc_gc_type(object) == (uint32_t)~n && ralloc_gc_slots(object) == slots_of(n) &&
	       ralloc_gc_size(object) == words_of(n) * 8;
}

TEST(objects_span_pages)
{
	OPEN();
	void ***all = ralloc_gc_root(me, (void **)ralloc_gc_alloc(me, 0, SIZES, 0));

	for (size_t n = 0; n < SIZES; n++) {
		size_t bytes = (words_of(n) - slots_of(n)) * 8;
		void **object = ralloc_gc_alloc(me, ~n, slots_of(n), bytes);

		ASSERT_NE(NULL, object);
		for (size_t i = 0; i < slots_of(n); i++)
			object[i] = slot_value(*all, n, i);
		/* These would be bad pointers, if they were scanned. */
		memset(object + slots_of(n), 8, bytes);
		(*all)[n] = object;
	}

	for (int round = 0; round < 3; round++) {
		ASSERT_EQ(0, ralloc_gc_start(me));
		for (size_t n = SIZES; n--;)
			ASSERT_TRUE(are_objects_intact(*all, n));
	}
}

/* Each trap opens a page of copies with one object in it, and then touches that. */
TEST(padding_stays_within_the_reserve)
{
	enum { COUNT = 800 };

	OPEN(.limit = 8 * MiB, .floor = 8 * MiB);
	struct node **big = ralloc_gc_root(me, (struct node *)NULL) + 1;

	for (int i = 0; i < COUNT; i++) {
		struct node **root = ralloc_gc_root(me, ring_make(me, 1));
		struct node *holder = ralloc_gc_alloc(me, 0, 1, i % 2 ? 2032 : 2048);

		holder->next = *root;
		*root = holder;
	}
	for (int round = 0; round < 3; round++) {
		ASSERT_EQ(0, ralloc_gc_start(me));
		for (int i = COUNT; i--;)
			ASSERT_TRUE(ring_valid(big[i]->next, 1));
	}
	EXPECT_EQ(0, ralloc_gc_collect(me));
}

TEST(system_calls_on_unscanned_pages)
{
	OPEN();
	struct node **from = ralloc_gc_root(me, (struct node *)ralloc_gc_alloc(me, 0, 1, 9000));
	struct node **to = ralloc_gc_root(me, (struct node *)ralloc_gc_alloc(me, 0, 1, 2000));
	struct node *ring = ring_make(me, 3);
	struct iovec local = { &ring, 8 }, remote = { NULL, 8 };
	int fds[2];

	(*from)->next = ring;
	memset(&(*from)->value, 7, 2000);
	ASSERT_EQ(0, pipe(fds));
	ASSERT_EQ(0, ralloc_gc_start(me));
	ASSERT_EQ(2008, write(fds[1], *from, 2008));
	EXPECT_EQ(1, stats_of(heap).traps);
	ASSERT_EQ(2008, read(fds[0], *to, 2008));
	EXPECT_EQ(2, stats_of(heap).traps);

	/* What the kernel read was the forwarded pointer. */
	EXPECT_EQ((*from)->next, (*to)->next);
	EXPECT_TRUE(ring_valid((*to)->next, 3));
	EXPECT_TRUE(all_bytes(&(*to)->value, 7, 2000));

	/* Nothing can pin a page. */
	remote.iov_base = *to;
	EXPECT_FAILS(EFAULT, vmsplice(fds[1], &remote, 1, 0) < 0);
	EXPECT_GT(0, process_vm_readv(getpid(), &local, 1, &remote, 1, 0));
}

TEST(pinned_buffers_stay_until_unreachable)
{
	OPEN();
	char **buffer = ralloc_gc_root(me, (char *)ralloc_gc_alloc_pinned(me, 5, 10000));
	char *address = *buffer;

	memset(address, 3, 10000);
	for (int i = 0; i < 3; i++)
		ASSERT_EQ(0, ralloc_gc_collect(me));
	EXPECT_EQ(address, *buffer);
	EXPECT_EQ(5, ralloc_gc_type(address));
	EXPECT_TRUE(all_bytes(address, 3, 10000));

	*buffer = NULL;
	ASSERT_EQ(0, ralloc_gc_collect(me));
	EXPECT_EQ(0, stats_of(heap).used);
	EXPECT_EQ(128 + SIGSEGV, IN_CHILD(*(volatile char *)address));
}

TEST(recycled_memory_is_zeroed)
{
	OPEN(.limit = 2 * MiB);
	uint64_t random = 1;

	for (int i = 0; i < 2000; i++) {
		size_t bytes = random_size(&random, 14);
		void *object = i % 8 ? ralloc_gc_alloc(me, 0, 0, bytes) :
				       ralloc_gc_alloc_pinned(me, 0, bytes);

		ASSERT_NE(NULL, object);
		ASSERT_TRUE(all_bytes(object, 0, bytes));
		memset(object, 0xff, bytes);
	}
	EXPECT_GE(stats_of(heap).flips, 3);
}

static void *target_make(struct ralloc_gc_thread *me, int i)
{
	long *target = i % 3 == 2 ? ralloc_gc_alloc_pinned(me, 0, 8) :
				    ralloc_gc_alloc(me, 0, 0, i % 3 ? 3000 : 8);

	*target = i;
	return target;
}

TEST(weak_references)
{
	enum { COUNT = 600 };

	OPEN();
	long ***strong = ralloc_gc_root(me, (long **)ralloc_gc_alloc(me, 0, COUNT, 0));
	void ***weak = ralloc_gc_root(me, (void **)ralloc_gc_alloc(me, 0, COUNT, 0));

	for (int i = 0; i < COUNT; i++) {
		void *made = target_make(me, i);

		(*strong)[i] = made;
		made = ralloc_gc_weak(me, 0, made);
		(*weak)[i] = made;
	}
	for (int i = 0; i < COUNT; i += 2)
		(*strong)[i] = NULL;

	/* Reading one during the scan keeps its target. */
	ASSERT_EQ(0, ralloc_gc_start(me));
	for (int i = 0; i < COUNT; i += 4) {
		long *target = ralloc_gc_weak_get(me, (*weak)[i]);

		ASSERT_NE(NULL, target);
		(*strong)[i] = target;
	}
	for (int round = 0; round < 3; round++) {
		while (ralloc_gc_step(me) > 0)
			EXPECT_EQ((*strong)[1], ralloc_gc_weak_get(me, (*weak)[1]));
		for (int i = 0; i < COUNT; i++) {
			ASSERT_EQ((*strong)[i], ralloc_gc_weak_get(me, (*weak)[i]));
			ASSERT_EQ(i % 4 == 2 ? errno : *(*strong)[i] - i, 0);
		}
		ASSERT_EQ(0, ralloc_gc_start(me));
	}
	EXPECT_FAILS(EINVAL, !ralloc_gc_weak_get(me, *weak));
}

TEST(stress_exposes_a_forgotten_root)
{
	OPEN(.flags = RALLOC_GC_STRESS);
	struct node **ring = ralloc_gc_root(me, ring_make(me, 50));
	volatile struct node *forgotten = *ring;

	for (int i = 0; i < 4; i++) {
		ASSERT_TRUE(i % 2 ? !ralloc_gc_poll(me) : !!ralloc_gc_alloc(me, 0, 0, 8));
		EXPECT_EQ(128 + SIGSEGV, IN_CHILD(forgotten->value));
	}
	EXPECT_TRUE(ring_valid(*ring, 50));
}

static int push_roots(struct ralloc_gc_thread *me, int count)
{
	while (me && count--)
		ralloc_gc_root(me, NULL);
	return 0;
}

TEST(too_many_roots_hit_the_guard)
{
	OPEN(.roots = 10000);
	void **roots = ralloc_gc_root(me, NULL);

	for (int i = 1; i < 10000; i++)
		ralloc_gc_root(me, ring_make(me, 1));
	ASSERT_EQ(0, ralloc_gc_collect(me));
	for (int i = 1; i < 10000; i++)
		ASSERT_TRUE(ring_valid(roots[i], 1));

	EXPECT_EQ(128 + SIGSEGV, IN_CHILD(push_roots(ralloc_gc_attach(heap), 10000 + PAGE / 8)));
}

TEST_HARNESS_MAIN
