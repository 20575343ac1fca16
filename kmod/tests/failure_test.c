// SPDX-License-Identifier: GPL-2.0-only
/*
 * Each call of the kernel API, with its first allocation failed, then its second,
 * and so on. That takes CONFIG_FAULT_INJECTION, and selftests/stress/faults/enable.
 */
#include <linux/mempool.h>

#include "kernel/kernel_heap.h"
#include "tests/test.h"

#if defined(CONFIG_FAILSLAB) && defined(CONFIG_KUNIT)
#define COUNT	40
#define GFP	(GFP_KERNEL | __GFP_NOWARN)

static long pages_held(void)
{
	long npages = 0;

	ralloc_reclaim_all();
	ralloc_for_each_kernel_heap(kernel_heap)
		npages += atomic_long_read(&kernel_heap->heap.held);
	return npages;
}

/* @calls frees all that it gets. It starts from empty caches, so it has the most to allocate. */
static void sweep(struct kunit *test, void (*calls)(struct kunit *test))
{
	long before = pages_held();
	unsigned int nth = 0, left;

	do {
		WRITE_ONCE(current->fail_nth, ++nth);
		calls(test);
		left = xchg(&current->fail_nth, 0);
		KUNIT_ASSERT_EQ(test, pages_held(), before);
	} while (!left);

	pr_info("# %u failures\n", nth - 1);
	KUNIT_EXPECT_GT(test, nth, 2);
	ralloc_for_each_kernel_heap(kernel_heap)
		KUNIT_EXPECT_TRUE(test, ralloc_heap_valid(&kernel_heap->heap));
}

static void use_cache(struct kunit *test, slab_flags_t flags)
{
	/* A failure in kmem_cache_create() dumps the stack, so none is injected there. */
	unsigned int nth = xchg(&current->fail_nth, 0);
	struct ralloc_cache *cache = test_cache(test, 700, 0, flags, NULL);
	void *objs[COUNT];

	WRITE_ONCE(current->fail_nth, nth);
	objs[0] = ralloc_cache_alloc(cache, GFP_NOWAIT | __GFP_NOWARN);
	objs[1] = ralloc_cache_zalloc(cache, GFP);
	objs[2] = ralloc_cache_alloc_node(cache, GFP, numa_node_id() ^ (nr_node_ids > 1));
	KUNIT_EXPECT_FALSE(test, objs[1] && memchr_inv(objs[1], 0, 700));
	ralloc_cache_free_bulk(cache,
			       ralloc_cache_alloc_bulk(cache, GFP, COUNT - 3, objs + 3) ? COUNT : 3,
			       objs);
	KUNIT_EXPECT_EQ(test, ralloc_cache_shrink(cache), 0);
	test_cache_finish(test, cache);
}

static void cache_calls(struct kunit *test)
{
	use_cache(test, 0);
}

static void checked_cache_calls(struct kunit *test)
{
	use_cache(test, SLAB_RED_ZONE | SLAB_POISON);
}

static void kmalloc_calls(struct kunit *test)
{
	void *objs[] = {
		ralloc_kstrdup("text", GFP), ralloc_kmalloc(3000, GFP_ATOMIC | __GFP_NOWARN),
		ralloc_kcalloc(100, 1000, GFP), ralloc_kmalloc(100, GFP | GFP_DMA),
		ralloc_kmemdup(test, sizeof(*test), GFP),
	};
	char *moved = objs[0] ? ralloc_krealloc(objs[0], 9000, GFP) : NULL;

	objs[0] = moved ?: objs[0];
	KUNIT_EXPECT_TRUE(test, !objs[0] || !strcmp(objs[0], "text"));
	ralloc_kfree_bulk(ARRAY_SIZE(objs), objs);
}

static void mempool_calls(struct kunit *test)
{
	mempool_destroy(
		mempool_create(4, ralloc_mempool_kmalloc, ralloc_mempool_kfree, (void *)SZ_8K));
}

static void every_allocation_may_fail(struct kunit *test)
{
	sweep(test, cache_calls);
	sweep(test, checked_cache_calls);
	sweep(test, kmalloc_calls);
	sweep(test, mempool_calls);
}

/* ralloc allocates the cache's descriptor and its name before it calls slab. */
static void cache_creation_may_fail(struct kunit *test)
{
	for (unsigned int nth = 1; nth <= 2; nth++) {
		WRITE_ONCE(current->fail_nth, nth);
		KUNIT_EXPECT_NULL(test, ralloc_cache_create("test", 700, 0, 0, NULL));
		KUNIT_EXPECT_TRUE(test, reported("out of memory"));
	}
}

static struct kunit_case cases[] = {
	KUNIT_CASE(cache_creation_may_fail),
	KUNIT_CASE(every_allocation_may_fail),
	{}
};

static DEFINE_SUITE(failure, test_init, test_exit);
kunit_test_suite(failure_suite);
#endif
