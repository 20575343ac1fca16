// SPDX-License-Identifier: GPL-2.0-only
/* The kmalloc family. */
#include "kernel/kernel_heap.h"
#include "tests/test.h"

#define OBJECTS	300

/* No case may leave an object behind, so every page must go back. */
void test_exit_without_leaks(struct kunit *test)
{
	ralloc_kvfree_rcu_barrier();
	ralloc_reclaim_all();
	ralloc_for_each_kernel_heap(kernel_heap) {
		KUNIT_EXPECT_TRUE(test, ralloc_heap_valid(&kernel_heap->heap));
		KUNIT_EXPECT_TRUE(test, wait_until(!atomic_long_read(&kernel_heap->heap.held)));
	}
	test_exit(test);
}

static void check_size(struct kunit *test, size_t size)
{
	void *objs[2];

	for (int i = 0; i < 2; i++) {
		u8 *obj = ralloc_kmalloc(size, GFP_KERNEL);

		KUNIT_ASSERT_NOT_NULL(test, obj);
		KUNIT_ASSERT_TRUE(test,
				  IS_ALIGNED((unsigned long)obj, max_t(size_t, size & -size, 8)));
		obj[0] = 1;
		obj[size - 1] = 1;
		KUNIT_ASSERT_EQ(test, ralloc_ksize(obj), ralloc_kmalloc_size_roundup(size));
		KUNIT_ASSERT_TRUE(test, ralloc_ksize(obj) - size < max_t(size_t, 16, size / 8 + 1));
		objs[i] = obj;
	}
	ralloc_kfree_bulk(2, objs);
}

static void every_size_is_aligned_and_snug(struct kunit *test)
{
	for (size_t size = 1; size <= SZ_1K; size++)
		check_size(test, size);
	KUNIT_EXPECT_EQ(test, ralloc_kmalloc_size_roundup(241), 248);
	KUNIT_EXPECT_EQ(test, ralloc_kmalloc_size_roundup(257), 272);
	for (size_t size = SZ_1K; size <= SZ_128K; size += size < SZ_8K ? 128 : SZ_1K) {
		check_size(test, size);
		check_size(test, size + 1);
	}
	for (size_t size = SZ_128K; size <= KMALLOC_MAX_SIZE; size *= 2) {
		check_size(test, size);
		check_size(test, size / 4 * 3);
	}
}

static void extreme_sizes(struct kunit *test)
{
	size_t huge = SIZE_MAX;

	OPTIMIZER_HIDE_VAR(huge);
	KUNIT_EXPECT_PTR_EQ(test, ralloc_kmalloc(0, GFP_KERNEL), ZERO_SIZE_PTR);
	KUNIT_EXPECT_PTR_EQ(test, ralloc_kcalloc(0, huge, GFP_KERNEL), ZERO_SIZE_PTR);
	KUNIT_EXPECT_EQ(test, ralloc_ksize(ZERO_SIZE_PTR) + ralloc_kmalloc_size_roundup(0), 0);
	ralloc_kfree(ZERO_SIZE_PTR);
	ralloc_kfree(NULL);
	ralloc_kfree_sensitive(NULL);

	KUNIT_EXPECT_NULL(test, ralloc_kmalloc(huge, GFP_KERNEL | __GFP_NOWARN));
	KUNIT_EXPECT_NULL(test, ralloc_kmalloc_array(huge / 2, 4, GFP_KERNEL));
	KUNIT_EXPECT_NULL(test, ralloc_krealloc_array(NULL, huge / 2, 4, GFP_KERNEL));
	KUNIT_EXPECT_NULL(test, ralloc_kmalloc(KMALLOC_MAX_SIZE + 1, GFP_KERNEL));
	KUNIT_EXPECT_TRUE(test, reported("above KMALLOC_MAX_SIZE"));
}

static __always_inline void check_zeroed(struct kunit *test, size_t size)
{
	for (int i = 0; i < 3; i++) {
		void *obj = ralloc_kzalloc(size, GFP_KERNEL);
		size_t usable = ralloc_ksize(obj);

		OPTIMIZER_HIDE_VAR(obj);
		KUNIT_ASSERT_FALSE(test, !obj || memchr_inv(obj, 0, usable));
		memset(obj, 0xff, usable);
		ralloc_kfree(obj);
	}
}

static void kzalloc_zeroes_spare_bytes_too(struct kunit *test)
{
	check_zeroed(test, 3);
	check_zeroed(test, 9);
	check_zeroed(test, 17);
	check_zeroed(test, 129);
	check_zeroed(test, 241);
	check_zeroed(test, 257);
	check_zeroed(test, 70000);
	for (size_t size = 1; size <= 160; size++)
		check_zeroed(test, size);
}

/* Each object holds its index, and zeroes wherever it has just grown. */
static void random_reallocs_keep_contents(struct kunit *test)
{
	size_t *sizes = test_zalloc(test, OBJECTS * sizeof(*sizes));
	void **objs = test_zalloc(test, OBJECTS * sizeof(*objs));

	for (int round = 0; round < ROUNDS(3000); round++) {
		size_t size = test_random(BIT(test_random(18))), i = test_random(OBJECTS);
		size_t kept = min(size, sizes[i]);

		objs[i] = ralloc_krealloc(objs[i], size, GFP_KERNEL | __GFP_ZERO);
		KUNIT_ASSERT_NOT_NULL(test, objs[i]);
		KUNIT_ASSERT_TRUE(test, size ? IS_ALIGNED((unsigned long)objs[i], size & -size) :
					       objs[i] == ZERO_SIZE_PTR);
		KUNIT_ASSERT_FALSE(test, memchr_inv(objs[i], (u8)i, kept));
		KUNIT_ASSERT_FALSE(test, memchr_inv(objs[i] + kept, 0, size - kept));
		memset(objs[i], i, size);
		sizes[i] = size;
	}
	ralloc_kfree_bulk(OBJECTS, objs);
}

static void bad_pointers_are_reported_and_ignored(struct kunit *test)
{
	for (size_t size = 100; size <= 100000; size *= 1000) {
		void *obj = ralloc_kmalloc(size, GFP_KERNEL);

		ralloc_kfree(obj + 8);
		KUNIT_EXPECT_TRUE(test, reported("interior pointer"));
		KUNIT_EXPECT_NULL(test, ralloc_krealloc(obj, KMALLOC_MAX_SIZE + 1,
							GFP_KERNEL | __GFP_NOWARN));
		ralloc_kfree(obj);
		ralloc_kfree(obj);
		KUNIT_EXPECT_TRUE(test, reported("double free"));
		KUNIT_EXPECT_TRUE(test,
				  !ralloc_krealloc(obj, 10, GFP_KERNEL) && reported("double free"));
		ralloc_kfree_sensitive(obj);
		KUNIT_EXPECT_TRUE(test, reported("double free"));
	}
	ralloc_kfree(&ralloc_size_table);
	KUNIT_EXPECT_TRUE(test, reported("foreign pointer"));
}

static void flags_choose_the_memory(struct kunit *test)
{
	struct ralloc_heap *reclaimable = &ralloc_kernel_heaps[RALLOC_MEMORY_RECLAIMABLE].heap;

	for (size_t size = 100; size <= 100000; size *= 1000) {
		void *obj = ralloc_kmalloc(size, GFP_KERNEL | __GFP_RECLAIMABLE);

		KUNIT_EXPECT_PTR_EQ(test, ralloc_kcache_at(obj)->class.heap, reclaimable);
		obj = ralloc_krealloc(obj, size, GFP_KERNEL | GFP_DMA);
		KUNIT_EXPECT_EQ(test, page_zonenum(virt_to_page(obj)), gfp_zone(GFP_DMA));
		ralloc_kfree(obj);
	}
}

static void copies_are_freed_at_the_end_of_their_scope(struct kunit *test)
{
	char *whole __free(ralloc_kfree) = ralloc_kstrdup("ralloc", GFP_KERNEL);
	char *start __free(ralloc_kfree) = ralloc_kstrndup("ralloc", 3, GFP_KERNEL);
	char *bytes __free(ralloc_kfree_sensitive) = ralloc_kmemdup("a\0b", 3, GFP_KERNEL);

	KUNIT_EXPECT_FALSE(test, strcmp(whole, "ralloc") || strcmp(start, "ral"));
	KUNIT_EXPECT_FALSE(test, memcmp(bytes, "a\0b", 3));
	KUNIT_EXPECT_NULL(test, ralloc_kstrdup(NULL, GFP_KERNEL));
}

static void kfree_sensitive_leaves_no_secret(struct kunit *test)
{
	unsigned long *secret = ralloc_kmalloc(64, GFP_KERNEL);

	memset(secret, 0x77, 64);
	ralloc_kfree_sensitive(secret);
	for (int i = 0; i < 8; i++)
		KUNIT_EXPECT_TRUE(test, READ_ONCE_NOCHECK(secret[i]) != REPEAT_BYTE(0x77));
}

static void kfree_rcu_waits_for_readers(struct kunit *test)
{
	struct item {
		char before[4072];
		struct rcu_head rcu;
	} *item = NULL, *foreign;
	struct ralloc_cache *cache = RALLOC_CACHE(item, 0);

	ralloc_kfree_rcu(item, rcu);
	for (size_t size = sizeof(*item); size < SZ_256K; size = size * 3 / 2) {
		for (int i = 0; i < 5; i++) {
			size_t usable;

			item = ralloc_kmalloc(size, GFP_KERNEL);
			rcu_read_lock();
			ralloc_kfree_rcu(item, rcu);
			usable = ralloc_ksize(item);
			rcu_read_unlock();
			KUNIT_EXPECT_LE(test, size, usable);
		}
	}

	/* A head that is in no object is reported when its turn comes. */
	foreign = (void *)__get_free_page(GFP_KERNEL | __GFP_NOFAIL);
	ralloc_kfree_rcu(foreign, rcu);
	rcu_barrier();
	free_page((unsigned long)foreign);
	KUNIT_EXPECT_TRUE(test, reported("kmalloc"));

	/* Destroying a cache waits for these, or it would report a leak. */
	item = ralloc_cache_alloc(cache, GFP_KERNEL);
	ralloc_kfree_rcu(item, rcu);
	test_cache_finish(test, cache);
}

static void mempools_draw_on_ralloc(struct kunit *test)
{
	struct ralloc_cache *cache = test_cache(test, 200, 0, 0, NULL);
	mempool_t *pools[] = {
		ralloc_mempool_create_slab_pool(4, cache),
		ralloc_mempool_create_kmalloc_pool(4, 192),
	};

	for (int i = 0; i < 2; i++) {
		void *obj = mempool_alloc(pools[i], GFP_NOIO);

		KUNIT_EXPECT_EQ(test, ralloc_ksize(obj), i ? 192 : 200);
		mempool_free(obj, pools[i]);
		mempool_destroy(pools[i]);
	}
	test_cache_finish(test, cache);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(every_size_is_aligned_and_snug),
	KUNIT_CASE(extreme_sizes),
	KUNIT_CASE(kzalloc_zeroes_spare_bytes_too),
	KUNIT_CASE(random_reallocs_keep_contents),
	KUNIT_CASE(bad_pointers_are_reported_and_ignored),
	KUNIT_CASE(flags_choose_the_memory),
	KUNIT_CASE(copies_are_freed_at_the_end_of_their_scope),
	KUNIT_CASE(kfree_sensitive_leaves_no_secret),
	KUNIT_CASE(kfree_rcu_waits_for_readers),
	KUNIT_CASE(mempools_draw_on_ralloc),
	{}
};

DEFINE_SUITE(kmalloc, test_init, test_exit_without_leaks);
