// SPDX-License-Identifier: GPL-2.0-only
/* The kernel cache API. */
#include <linux/net.h>

#include "tests/test.h"

#define OBJECTS	600
#define MARK	0x5a

static unsigned long live(struct ralloc_cache *cache)
{
	ralloc_cache_shrink(cache);
	return ralloc_class_usage(&ralloc_kcache_of(cache)->class).used;
}

/* Each live object is filled with a byte of its own, so overlap shows. */
static void churn(struct kunit *test, void **objs, unsigned int size, unsigned int align)
{
	struct ralloc_cache *cache = test_cache(test, size, align, 0, NULL);
	unsigned int slots = min(OBJECTS, (int)(SZ_2M / size));

	for (unsigned int round = 0; round < slots + ROUNDS(4 * slots); round++) {
		unsigned int i = test_random(slots);
		bool zero = test_random(2);

		if (objs[i]) {
			KUNIT_ASSERT_FALSE(test, memchr_inv(objs[i], (u8)i, size));
			ralloc_cache_free(cache, objs[i]);
			objs[i] = NULL;
			continue;
		}
		objs[i] = zero ? ralloc_cache_zalloc(cache, GFP_KERNEL) :
				 ralloc_cache_alloc(cache, GFP_KERNEL);
		KUNIT_ASSERT_TRUE(test, objs[i] && IS_ALIGNED((unsigned long)objs[i], align ?: 8));
		if (zero || want_init_on_alloc(0))
			KUNIT_ASSERT_FALSE(test, memchr_inv(objs[i], 0, size));
		memset(objs[i], i, size);
	}
	ralloc_cache_free_bulk(cache, slots, objs);
	memset(objs, 0, slots * sizeof(*objs));
	test_cache_finish(test, cache);
}

static void random_use_keeps_objects_apart(struct kunit *test)
{
	static const unsigned int shapes[][2] = {
		{ 1 }, { 13 }, { 48 }, { 100, 64 }, { 700 }, { 4096, 4096 }, { 5000 }, { 40, 8192 },
		{ 40000 }, { 300000 },
	};
	void **objs = test_zalloc(test, OBJECTS * sizeof(*objs));

	for (unsigned int i = 0; i < ARRAY_SIZE(shapes); i++)
		churn(test, objs, shapes[i][0], shapes[i][1]);
}

static void bulk_calls_take_any_count(struct kunit *test)
{
	struct ralloc_cache *cache = test_cache(test, 72, 0, 0, NULL);
	unsigned long **objs = test_zalloc(test, OBJECTS * sizeof(*objs));

	for (unsigned int round = 0; round < ROUNDS(100); round++) {
		unsigned int count = round ? test_random(round % 4 ? 40 : OBJECTS) : 0;
		gfp_t gfp = round % 3 ? GFP_KERNEL : GFP_KERNEL | __GFP_ZERO;

		KUNIT_ASSERT_TRUE(test, ralloc_cache_alloc_bulk(cache, gfp, count, (void **)objs));
		for (unsigned int i = 0; i < count; i++) {
			KUNIT_ASSERT_TRUE(test, *objs[i] != cache->cookie);
			KUNIT_ASSERT_FALSE(test, (gfp & __GFP_ZERO) && memchr_inv(objs[i], 0, 72));
			memset64((u64 *)objs[i], i, 9);
		}
		for (unsigned int i = 0; i < count; i++)
			KUNIT_ASSERT_EQ(test, objs[i][8], i);
		ralloc_cache_free_bulk(round % 5 ? cache : NULL, count, (void **)objs);
	}
	test_cache_finish(test, cache);
}

static void bad_frees_are_reported_and_ignored(struct kunit *test)
{
	struct ralloc_cache *cache = test_cache(test, 96, 0, 0, NULL);
	struct ralloc_cache *other = test_cache(test, 96, 0, 0, NULL);
	void *obj = ralloc_cache_alloc(cache, GFP_KERNEL),
	     *kept = ralloc_cache_alloc(cache, GFP_KERNEL);
	void *foreign[] = {
		ralloc_cache_alloc(other, GFP_KERNEL), &cache, page_address(ZERO_PAGE(0)),
		ZERO_SIZE_PTR, ERR_PTR(-ENOMEM), (void *)PAGE_SIZE,
	};

	for (unsigned int i = 0; i < ARRAY_SIZE(foreign); i++) {
		ralloc_cache_free(cache, foreign[i]);
		KUNIT_EXPECT_TRUE(test, reported("test: free of foreign pointer"));
		ralloc_cache_free_bulk(cache, 1, &foreign[i]);
		KUNIT_EXPECT_TRUE(test, reported("test: free of foreign pointer"));
	}
	for (unsigned int offset = 1; offset < 96; offset++) {
		ralloc_cache_free(cache, obj + offset);
		KUNIT_EXPECT_TRUE(test, reported("free of interior pointer"));
	}
	ralloc_cache_free(cache, NULL);
	KUNIT_EXPECT_EQ(test, live(cache), 2);

	ralloc_cache_free_bulk(cache, 3, (void *[]) { obj, obj + 8, kept });
	KUNIT_EXPECT_TRUE(test, reported("free of interior pointer"));
	ralloc_cache_free(other, foreign[0]);
	test_cache_finish(test, cache);
	test_cache_finish(test, other);
}

static void double_free_is_caught_wherever_the_object_is(struct kunit *test)
{
	struct ralloc_cache *cache = test_cache(test, 96, 0, 0, NULL);
	void *obj = ralloc_cache_alloc(cache, GFP_KERNEL),
	     *kept = ralloc_cache_alloc(cache, GFP_KERNEL);

	ralloc_cache_free_bulk(cache, 2, (void *[]) { obj, obj });
	KUNIT_EXPECT_TRUE(test, reported("double free"));
	ralloc_cache_free(cache, obj);
	KUNIT_EXPECT_TRUE(test, reported("double free"));
	test_move_to(nr_cpu_ids - 1);
	ralloc_kfree(obj);
	KUNIT_EXPECT_TRUE(test, reported("double free"));
	KUNIT_EXPECT_EQ(test, live(cache), 1);
	ralloc_cache_free(cache, obj);
	KUNIT_EXPECT_TRUE(test, reported("double free"));

	/* Holding the cookie by chance is no offence. */
	*__ralloc_cookie(cache, kept) = cache->cookie;
	ralloc_cache_free(cache, kept);
	test_cache_finish(test, cache);
}

/* A check that is deferred on the second CPU would find the object allocated again. */
static void double_free_on_another_cpu_gives_no_second_owner(struct kunit *test)
{
	struct ralloc_cache *cache = test_cache(test, 96, 0, 0, NULL);
	void **objs = test_zalloc(test, OBJECTS * sizeof(*objs));
	void *obj = ralloc_cache_alloc(cache, GFP_KERNEL);
	unsigned int owner_count = 0;

	test_move_to(nr_cpu_ids - 1);
	ralloc_cache_free(cache, ralloc_cache_alloc(cache, GFP_KERNEL));
	test_move_to(0);
	ralloc_cache_free(cache, obj);
	test_move_to(nr_cpu_ids - 1);
	ralloc_cache_free(cache, obj);
	for (unsigned int i = 0; i < OBJECTS; i++) {
		test_move_to(i < OBJECTS / 2 ? 0 : nr_cpu_ids - 1);
		objs[i] = ralloc_cache_alloc(cache, GFP_KERNEL);
		owner_count += objs[i] == obj;
	}
	KUNIT_EXPECT_LE(test, owner_count, 1);
	KUNIT_EXPECT_TRUE(test, reported("double free"));
	ralloc_cache_free_bulk(cache, OBJECTS, objs);
	test_cache_finish(test, cache);
}

static void zalloc_zeroes_only_its_object(struct kunit *test)
{
	static const unsigned int sizes[] = { 1, 9, 17, 24, 25, 41, 64, 65, 100, 128, 129 };

	for (unsigned int i = 0; i < ARRAY_SIZE(sizes); i++) {
		struct ralloc_cache *cache = test_cache(test, sizes[i], 0, 0, NULL);
		void *objs[3];

		KUNIT_ASSERT_TRUE(test, ralloc_cache_alloc_bulk(cache, GFP_KERNEL, 3, objs));
		for (int k = 0; k < 3; k++)
			memset(objs[k], MARK, sizes[i]);
		ralloc_cache_free(cache, objs[1]);
		objs[1] = ralloc_cache_zalloc(cache, GFP_KERNEL);
		for (int k = 0; k < 3; k++)
			KUNIT_EXPECT_NULL(test, memchr_inv(objs[k], k == 1 ? 0 : MARK, sizes[i]));
		ralloc_cache_free_bulk(cache, 3, objs);
		test_cache_finish(test, cache);
	}
}

static void construct(void *obj)
{
	memset(obj, MARK, 20);
}

static void free_leaves_constructed_and_typesafe_objects_alone(struct kunit *test)
{
	void **objs = test_zalloc(test, OBJECTS * sizeof(*objs));
	struct ralloc_cache *cache = test_cache(test, 20, 0, 0, construct);

	for (int round = 0; round < 3; round++) {
		KUNIT_ASSERT_TRUE(test, ralloc_cache_alloc_bulk(cache, GFP_KERNEL, OBJECTS, objs));
		for (int i = 0; i < OBJECTS; i++) {
			KUNIT_ASSERT_FALSE(test, memchr_inv(objs[i], MARK, 20));
			if (i % 2)
				ralloc_cache_free(cache, objs[i]);
			else
				ralloc_kfree(objs[i]);
		}
	}
	test_cache_finish(test, cache);

	cache = test_cache(test, 20, 0, SLAB_TYPESAFE_BY_RCU, NULL);
	objs[0] = ralloc_cache_alloc(cache, GFP_KERNEL);
	construct(objs[0]);
	rcu_read_lock();
	ralloc_cache_free(cache, objs[0]);
	objs[1] = memchr_inv(objs[0], MARK, 20);
	ralloc_cache_free(cache, objs[0]);
	rcu_read_unlock();
	KUNIT_EXPECT_NULL(test, objs[1]);
	KUNIT_EXPECT_TRUE(test, reported("double free"));
	test_cache_finish(test, cache);
}

static void flags_choose_alignment_and_memory(struct kunit *test)
{
	static const slab_flags_t flags[] = {
		SLAB_HWCACHE_ALIGN, SLAB_CACHE_DMA, SLAB_CACHE_DMA32, SLAB_RECLAIM_ACCOUNT,
	};
	static const gfp_t zones[] = { GFP_KERNEL, GFP_DMA, GFP_DMA32, GFP_KERNEL };
	struct ralloc_heap *reclaimable = &ralloc_kernel_heaps[RALLOC_MEMORY_RECLAIMABLE].heap;

	for (unsigned int i = 0; i < ARRAY_SIZE(flags); i++) {
		struct ralloc_cache *cache = test_cache(test, 72, 0, flags[i] | SLAB_PANIC, NULL);
		void *objs[3];

		KUNIT_ASSERT_TRUE(test, ralloc_cache_alloc_bulk(cache, GFP_KERNEL, 3, objs));
		KUNIT_EXPECT_LE(test, page_zonenum(virt_to_page(objs[1])), gfp_zone(zones[i]));
		KUNIT_EXPECT_FALSE(test, sendpage_ok(virt_to_page(objs[1])));
		if (flags[i] == SLAB_HWCACHE_ALIGN)
			KUNIT_EXPECT_EQ(test, ((long)objs[0] | (long)objs[1]) % cache_line_size(),
					0);
		if (flags[i] == SLAB_RECLAIM_ACCOUNT)
			KUNIT_EXPECT_GT(test, atomic_long_read(&reclaimable->held), 0);
		ralloc_cache_free_bulk(cache, 3, objs);
		test_cache_finish(test, cache);
	}
}

static void invalid_arguments_are_refused(struct kunit *test)
{
	KUNIT_EXPECT_TRUE(test,
			  !ralloc_cache_create(NULL, 8, 0, 0, NULL) && reported("name is NULL"));
	KUNIT_EXPECT_TRUE(test, !ralloc_cache_create("x", 0, 0, 0, NULL) && reported("size must"));
	KUNIT_EXPECT_TRUE(test,
			  !ralloc_cache_create("x", UINT_MAX, 0, 0, NULL) && reported("size must"));
	KUNIT_EXPECT_TRUE(test,
			  !ralloc_cache_create("x", 8, 24, 0, NULL) && reported("power of two"));
}

static void shrink_gives_everything_back(struct kunit *test)
{
	struct ralloc_cache *cache = test_cache(test, 1000, 0, 0, NULL);
	void **objs = test_zalloc(test, OBJECTS * sizeof(*objs));

	KUNIT_ASSERT_TRUE(test, ralloc_cache_alloc_bulk(cache, GFP_KERNEL, OBJECTS, objs));
	ralloc_cache_free_bulk(cache, OBJECTS - 1, objs + 1);
	KUNIT_EXPECT_EQ(test, ralloc_cache_shrink(cache), 1);
	test_move_to(nr_cpu_ids - 1);
	ralloc_cache_free(cache, objs[0]);
	test_move_to(0);
	KUNIT_EXPECT_EQ(test, ralloc_cache_shrink(cache), 0);
	KUNIT_EXPECT_TRUE(test, wait_until(!atomic_long_read(&ralloc_kernel_heaps[0].heap.held)));
	test_cache_finish(test, cache);
}

static void init_on_free_wipes_all_but_the_cookie(struct kunit *test)
{
	struct ralloc_cache *cache = test_cache(test, 64, 0, 0, NULL);
	unsigned long *obj = ralloc_cache_alloc(cache, GFP_KERNEL), last;

	memset(obj, MARK, 64);
	ralloc_cache_free(cache, obj);
	last = READ_ONCE_NOCHECK(obj[7]);
	if (!(ralloc_kcache_of(cache)->flags & SLAB_POISON))
		KUNIT_EXPECT_EQ(test, last, want_init_on_free() ? 0 : REPEAT_BYTE(MARK));
	test_cache_finish(test, cache);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(random_use_keeps_objects_apart),
	KUNIT_CASE(bulk_calls_take_any_count),
	KUNIT_CASE(bad_frees_are_reported_and_ignored),
	KUNIT_CASE(double_free_is_caught_wherever_the_object_is),
	KUNIT_CASE(double_free_on_another_cpu_gives_no_second_owner),
	KUNIT_CASE(zalloc_zeroes_only_its_object),
	KUNIT_CASE(free_leaves_constructed_and_typesafe_objects_alone),
	KUNIT_CASE(flags_choose_alignment_and_memory),
	KUNIT_CASE(invalid_arguments_are_refused),
	KUNIT_CASE(shrink_gives_everything_back),
	KUNIT_CASE(init_on_free_wipes_all_but_the_cookie),
	{}
};

DEFINE_SUITE(cache, test_init, test_exit);
