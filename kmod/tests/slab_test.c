// SPDX-License-Identifier: GPL-2.0-only
/* What ralloc passes on: foreign pointers, and requests that only slab can honour. */
#include <linux/memcontrol.h>
#include <linux/vmalloc.h>

#include "kernel/kernel_heap.h"
#include "tests/test.h"

#define MARK		0x5a
#define LARGE_SIZE	SZ_128K
#define OBJECT_COUNT	1500
/* A failed allocation from the DMA zone leaves the other zones alone. */
#define PROBE_GFP	(__GFP_NOWARN | __GFP_NOMEMALLOC)

enum origin { FROM_SLAB, FROM_LARGE_KMALLOC, FROM_VMALLOC, ORIGIN_COUNT };

struct item {
	char bytes[40];
	struct rcu_head rcu;
};

static bool is_slab_object(const void *obj)
{
	return obj && !ralloc_kcache_at(obj) && PageSlab(virt_to_head_page(obj));
}

static size_t get_request_size(enum origin origin)
{
	return origin == FROM_SLAB ? sizeof(struct item) : LARGE_SIZE;
}

static struct item *allocate_foreign(struct kunit *test, enum origin origin)
{
	size_t size = get_request_size(origin);
	void *obj = origin == FROM_VMALLOC ? vmalloc(size) : kmalloc(size, GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, obj);
	return memset(obj, MARK, size);
}

/* The destructor of a slab cache warns of objects that are still allocated. */
static void every_free_returns_slab_objects(struct kunit *test)
{
	struct kmem_cache *slab = kmem_cache_create("ralloc-test", sizeof(struct item), 0,
						    SLAB_NO_MERGE | SLAB_POISON, NULL);
	struct ralloc_cache *cache = test_cache(test, sizeof(struct item), 0, 0, NULL);
	struct item *objs[10];

	KUNIT_ASSERT_NOT_NULL(test, slab);
	KUNIT_ASSERT_TRUE(test,
			  kmem_cache_alloc_bulk(slab, GFP_KERNEL, ARRAY_SIZE(objs), (void **)objs));
	ralloc_kfree(objs[0]);
	ralloc_kvfree(objs[1]);
	ralloc_kfree_sensitive(objs[2]);
	ralloc_kvfree_sensitive(objs[3], sizeof(struct item));
	ralloc_kfree_const(objs[4]);
	ralloc_cache_free(cache, objs[5]);
	ralloc_cache_free_bulk(cache, 2, (void **)objs + 6);
	ralloc_kfree_bulk(1, (void **)objs + 8);
	KUNIT_EXPECT_PTR_EQ(test, ralloc_krealloc(objs[9], 0, GFP_KERNEL), ZERO_SIZE_PTR);

	KUNIT_EXPECT_EQ(test, kmem_cache_shrink(slab), 0);
	kmem_cache_destroy(slab);
	test_cache_finish(test, cache);
}

static bool is_freed(const void *obj, enum origin origin)
{
	if (origin == FROM_VMALLOC)
		return !vmalloc_to_page(obj);
	return origin == FROM_SLAB || !PageCompound(virt_to_page(obj));
}

static void frees_accept_every_origin(struct kunit *test)
{
	for (enum origin origin = 0; origin < ORIGIN_COUNT; origin++) {
		struct item *obj = allocate_foreign(test, origin);

		KUNIT_EXPECT_LE(test, get_request_size(origin), ralloc_ksize(obj));
		ralloc_kfree(obj);
		KUNIT_EXPECT_TRUE(test, is_freed(obj, origin));

		obj = allocate_foreign(test, origin);
		ralloc_kfree_sensitive(obj);
		KUNIT_EXPECT_TRUE(test, is_freed(obj, origin));

		obj = allocate_foreign(test, origin);
		ralloc_kfree_rcu(obj, rcu);
		ralloc_kfree_rcu(allocate_foreign(test, origin));
	}
}

static void interior_pointers_of_foreign_pages_are_reported(struct kunit *test)
{
	void *large = allocate_foreign(test, FROM_LARGE_KMALLOC);
	void *area = allocate_foreign(test, FROM_VMALLOC);

	ralloc_kfree(large + PAGE_SIZE);
	KUNIT_EXPECT_TRUE(test, reported("foreign pointer"));
	ralloc_kfree(area + 8);
	KUNIT_EXPECT_TRUE(test, reported("foreign pointer"));
	kfree(large);
	vfree(area);
}

static void reallocated_foreign_memory_stays_foreign(struct kunit *test)
{
	for (enum origin origin = 0; origin < ORIGIN_COUNT; origin++) {
		size_t size = get_request_size(origin);
		void *obj = ralloc_krealloc(allocate_foreign(test, origin), 2 * size, GFP_KERNEL);

		KUNIT_ASSERT_TRUE(test, obj && !ralloc_kcache_at(obj));
		obj = ralloc_kvrealloc(obj, 2 * KMALLOC_MAX_SIZE, GFP_KERNEL);
		KUNIT_ASSERT_TRUE(test, is_vmalloc_addr(obj));
		KUNIT_EXPECT_NULL(test, memchr_inv(obj, MARK, size));
		KUNIT_EXPECT_EQ(test, ralloc_ksize(obj), 2 * KMALLOC_MAX_SIZE);
		kvfree(obj);
	}
}

static void accounted_requests_go_to_slab(struct kunit *test)
{
	struct ralloc_cache *cache = test_cache(test, 64, 0, 0, NULL);
	void *native = ralloc_cache_alloc_lru(cache, NULL, GFP_KERNEL);
	void *objs[6] = {
		ralloc_kzalloc(64, GFP_KERNEL_ACCOUNT),
		ralloc_cache_zalloc(cache, GFP_KERNEL_ACCOUNT | __GFP_NOFAIL),
		ralloc_cache_alloc_lru(cache, NULL, GFP_KERNEL_ACCOUNT | __GFP_ZERO),
		ralloc_krealloc(ralloc_kzalloc(64, GFP_KERNEL), 64, GFP_KERNEL_ACCOUNT),
	};

	KUNIT_EXPECT_TRUE(test, ralloc_kcache_at(native));
	KUNIT_EXPECT_EQ(test, ralloc_cache_charge(native, GFP_KERNEL), !memcg_kmem_online());
	KUNIT_ASSERT_TRUE(test, ralloc_cache_alloc_bulk(cache, GFP_KERNEL_ACCOUNT | __GFP_ZERO, 2,
							objs + 4));
	for (unsigned int i = 0; i < ARRAY_SIZE(objs); i++)
		KUNIT_EXPECT_TRUE(test, is_slab_object(objs[i]) && !memchr_inv(objs[i], 0, 64));
	ralloc_cache_free_bulk(cache, ARRAY_SIZE(objs), objs);
	ralloc_cache_free(cache, native);
	test_cache_finish(test, cache);
}

static void construct_item(void *obj)
{
	memset(obj, MARK, sizeof(struct item));
}

static void check_cache(struct kunit *test, struct ralloc_cache *cache, bool expect_slab)
{
	void *objs[3];

	KUNIT_ASSERT_NOT_NULL(test, cache);
	KUNIT_EXPECT_EQ(test, ralloc_cache_size(cache), sizeof(struct item));
	objs[0] = ralloc_cache_alloc(cache, GFP_KERNEL);
	objs[1] = ralloc_cache_alloc(cache, 0);
	KUNIT_ASSERT_TRUE(test, ralloc_cache_alloc_bulk(cache, 0, 1, objs + 2));
	for (unsigned int i = 0; i < ARRAY_SIZE(objs); i++) {
		KUNIT_ASSERT_NOT_NULL(test, objs[i]);
		KUNIT_EXPECT_EQ(test, is_slab_object(objs[i]), expect_slab);
		KUNIT_EXPECT_TRUE(test, IS_ALIGNED((unsigned long)objs[i], 128));
		KUNIT_EXPECT_NULL(test, memchr_inv(objs[i], MARK, sizeof(struct item)));
	}
	ralloc_cache_free(cache, objs[0]);
	ralloc_kfree(objs[1]);
	KUNIT_EXPECT_EQ(test, ralloc_cache_shrink(cache), 1);
	ralloc_cache_free_bulk(cache, 1, objs + 2);
	test_cache_finish(test, cache);
}

static void caches_go_to_slab_if_they_need_it(struct kunit *test)
{
	struct kmem_cache_args args = { .align = 128, .ctor = construct_item };
	struct ralloc_cache *cache;
	size_t size = sizeof(struct item);

	check_cache(test, ralloc_cache_create("test", size, &args, 0), false);
	check_cache(test, ralloc_cache_create("test", size, &args, SLAB_ACCOUNT), true);
	check_cache(test, ralloc_cache_create_usercopy("test", size, 128, 0, 8, 8, construct_item),
		    IS_ENABLED(CONFIG_HARDENED_USERCOPY));

	cache = ralloc_cache_create("test", size, NULL, 0);
	KUNIT_EXPECT_TRUE(test, cache);
	ralloc_cache_destroy(cache);
	cache = RALLOC_CACHE_USERCOPY(item, 0, bytes);
	KUNIT_EXPECT_TRUE(test, cache);
	ralloc_cache_destroy(cache);
}

static void nofail_is_served_whatever_the_other_arguments(struct kunit *test)
{
	struct ralloc_cache *cache = test_cache(test, 64, 0, 0, NULL);
	gfp_t gfp = GFP_KERNEL | __GFP_NOFAIL;
	void *objs[] = {
		ralloc_cache_alloc(cache, gfp | GFP_DMA),
		ralloc_cache_alloc_node(cache, gfp, MAX_NUMNODES),
		ralloc_kvmalloc(2 * KMALLOC_MAX_SIZE, gfp),
	};

	if (IS_ENABLED(CONFIG_NUMA))
		KUNIT_EXPECT_TRUE(test, reported("there is no node"));
	for (unsigned int i = 0; i < ARRAY_SIZE(objs); i++)
		KUNIT_EXPECT_TRUE(test, objs[i]);
	ralloc_kfree_bulk(ARRAY_SIZE(objs), objs);
	test_cache_finish(test, cache);
}

static void reserves_serve_only_entitled_callers(struct kunit *test)
{
	struct ralloc_cache *cache = test_cache(test, 256, 0, SLAB_CACHE_DMA, NULL);
	void **objs = test_zalloc(test, OBJECT_COUNT * sizeof(*objs));
	void *reserved, *ordinary;
	struct page *page, *next;
	unsigned int count = 0;
	LIST_HEAD(pages);

	ralloc_reclaim_all();
	while ((page = alloc_page(GFP_DMA | PROBE_GFP)))
		list_add(&page->lru, &pages);
	while (count < OBJECT_COUNT && (objs[count] = ralloc_cache_alloc(cache, PROBE_GFP)))
		count++;
	reserved = ralloc_cache_alloc(cache, __GFP_MEMALLOC | __GFP_NOWARN);
	ordinary = ralloc_cache_alloc(cache, __GFP_NOWARN);
	list_for_each_entry_safe(page, next, &pages, lru)
		__free_page(page);

	KUNIT_EXPECT_TRUE(test, is_slab_object(reserved));
	KUNIT_EXPECT_FALSE(test, ralloc_kcache_at(ordinary));
	ralloc_cache_free(cache, reserved);
	ralloc_cache_free(cache, ordinary);
	ralloc_cache_free_bulk(cache, count, objs);
	test_cache_finish(test, cache);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(every_free_returns_slab_objects),
	KUNIT_CASE(frees_accept_every_origin),
	KUNIT_CASE(interior_pointers_of_foreign_pages_are_reported),
	KUNIT_CASE(reallocated_foreign_memory_stays_foreign),
	KUNIT_CASE(accounted_requests_go_to_slab),
	KUNIT_CASE(caches_go_to_slab_if_they_need_it),
	KUNIT_CASE(nofail_is_served_whatever_the_other_arguments),
	KUNIT_CASE(reserves_serve_only_entitled_callers),
	{}
};

DEFINE_SUITE(slab, test_init, test_exit_without_leaks);
