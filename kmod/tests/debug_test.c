// SPDX-License-Identifier: GPL-2.0-only
/* Each case plants a bug. Those that only the kernel's own tools report are in plant/. */
#include <linux/kasan.h>

#include "tests/test.h"

static noinline __no_sanitize_address void scribble(u8 *byte)
{
	*byte = 0x42;
}

/* The barriers keep these frames on the stack. */
static noinline void *planted_alloc(struct ralloc_cache *cache)
{
	void *obj = ralloc_cache_alloc(cache, GFP_KERNEL);

	barrier_data(obj);
	return obj;
}

static noinline void planted_free(struct ralloc_cache *cache, void *obj)
{
	ralloc_cache_free(cache, obj);
	barrier_data(obj);
}

static void red_zones_catch_writes_on_both_sides(struct kunit *test)
{
	struct ralloc_cache *cache = test_cache(test, 21, 0, SLAB_RED_ZONE, NULL);
	u8 *obj = planted_alloc(cache);

	memset(obj, 0, 21);
	planted_free(cache, obj);

	obj = planted_alloc(cache);
	scribble(obj + 21);
	planted_free(cache, obj);
	KUNIT_EXPECT_TRUE(test, report_has("write past the end") && reported("byte 21 is 0x42"));

	obj = planted_alloc(cache);
	scribble(obj - 1);
	planted_free(cache, obj);
	KUNIT_EXPECT_TRUE(test, report_has("write before the start") && reported("byte -1 is 0x42"));
	test_cache_finish(test, cache);
}

static void long_overrun_does_not_mislead_the_report(struct kunit *test)
{
	struct ralloc_cache *cache = test_cache(test, 32, 0, SLAB_RED_ZONE | SLAB_STORE_USER, NULL);
	u8 *obj = planted_alloc(cache);

	for (int i = 32; i < 72; i++)
		scribble(obj + i);
	planted_free(cache, obj);
	KUNIT_EXPECT_TRUE(test, !report_has("allocated by") && reported("write past the end"));
	test_cache_finish(test, cache);
}

static void poison_catches_a_write_after_free(struct kunit *test)
{
	struct ralloc_cache *cache = test_cache(test, 64, 0, SLAB_POISON | SLAB_STORE_USER, NULL);
	u8 *obj = planted_alloc(cache);

	KUNIT_EXPECT_EQ(test, obj[63], POISON_FREE);
	planted_free(cache, obj);
	scribble(obj + 5);
	planted_free(cache, planted_alloc(cache));
	KUNIT_EXPECT_TRUE(test, report_has("write after the free") && report_has("planted_free"));
	KUNIT_EXPECT_TRUE(test, reported("byte 5 is 0x42"));
	test_cache_finish(test, cache);
}

static void double_free_shows_both_stacks(struct kunit *test)
{
	struct ralloc_cache *cache = test_cache(test, 64, 0, SLAB_STORE_USER, NULL);
	void *obj = planted_alloc(cache);

	planted_free(cache, obj);
	ralloc_cache_free(cache, obj);
	KUNIT_EXPECT_TRUE(test, report_has("planted_alloc") && report_has("planted_free"));
	KUNIT_EXPECT_TRUE(test, reported("double free"));
	test_cache_finish(test, cache);
}

static void destroy_reports_leaks_and_spares_them(struct kunit *test)
{
	struct ralloc_cache *cache = test_cache(test, 64, 0, SLAB_STORE_USER, NULL);
	void *objs[] = { planted_alloc(cache), planted_alloc(cache) };

	ralloc_cache_destroy(cache);
	KUNIT_EXPECT_TRUE(test, report_has("planted_alloc"));
	KUNIT_EXPECT_TRUE(test, reported("test: destroyed with 2 objects in use"));
	memset(objs[0], 0, 64);
	ralloc_kfree_bulk(2, objs);
}

#ifdef CONFIG_KASAN_GENERIC
static bool kasan_allows(const u8 *byte)
{
	s8 shadow;

	__memcpy(&shadow, kasan_mem_to_shadow(byte), 1);
	return !shadow || shadow > (s8)((unsigned long)byte % 8);
}

static void kasan_knows_each_objects_bounds(struct kunit *test)
{
	for (size_t size = 21; size < SZ_1M; size *= 9) {
		u8 *obj = ralloc_kmalloc(size, GFP_KERNEL);

		KUNIT_EXPECT_TRUE(test, kasan_allows(obj) && kasan_allows(obj + size - 1));
		KUNIT_EXPECT_FALSE(test, kasan_allows(obj + size));
		obj = ralloc_krealloc(obj, size - 2, GFP_KERNEL);
		KUNIT_EXPECT_FALSE(test, kasan_allows(obj + size - 2));
		ralloc_kfree(obj);
		KUNIT_EXPECT_FALSE(test, kasan_allows(obj));
	}
}
#endif

static struct kunit_case cases[] = {
	KUNIT_CASE(red_zones_catch_writes_on_both_sides),
	KUNIT_CASE(long_overrun_does_not_mislead_the_report),
	KUNIT_CASE(poison_catches_a_write_after_free),
	KUNIT_CASE(double_free_shows_both_stacks),
	KUNIT_CASE(destroy_reports_leaks_and_spares_them),
#ifdef CONFIG_KASAN_GENERIC
	KUNIT_CASE(kasan_knows_each_objects_bounds),
#endif
	{}
};

DEFINE_SUITE(debug, test_init, test_exit);
