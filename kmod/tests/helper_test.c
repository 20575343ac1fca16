// SPDX-License-Identifier: GPL-2.0-only
/* Allocation by type, kvmalloc, strings, user copies, deferred frees and aliases. */
#include <linux/device.h>
#include <linux/mman.h>
#include <linux/module.h>
#include <linux/uaccess.h>

#include "tests/test.h"

#ifndef __counted_by
#define __counted_by(member)
#endif

struct table {
	size_t length;
	u32 entries[] __counted_by(length);
};

static void check_native(struct kunit *test, void *obj, size_t size, bool zeroed)
{
	KUNIT_ASSERT_TRUE(test, ralloc_kcache_at(obj));
	KUNIT_EXPECT_FALSE(test, zeroed && memchr_inv(obj, 0, size));
	KUNIT_EXPECT_EQ(test, ralloc_ksize(obj), ralloc_kmalloc_size_roundup(size));
	memset(obj, 0xff, size);
	ralloc_kvfree(obj);
}

static void typed_macros_compute_the_size(struct kunit *test)
{
	struct table *table = ralloc_kmalloc_flex(*table, entries, 30);
	size_t huge = SIZE_MAX / 2;

	KUNIT_ASSERT_NOT_NULL(test, table);
#if defined(__set_flex_counter) && defined(CONFIG_CC_HAS_COUNTED_BY)
	KUNIT_EXPECT_EQ(test, table->length, 30);
#endif
	check_native(test, table, 128, false);
	check_native(test, ralloc_kmalloc_obj(struct list_head), 16, false);
	check_native(test, ralloc_kzalloc_obj(struct list_head, GFP_ATOMIC), 16, true);
	check_native(test, ralloc_kmalloc_objs(u64, 100), 800, false);
	check_native(test, ralloc_kzalloc_objs(u64, 100, GFP_NOFS), 800, true);
	check_native(test, ralloc_kvmalloc_objs(u64, 1000), 8000, false);
	check_native(test, ralloc_kvzalloc_objs(u64, 1000), 8000, true);

	OPTIMIZER_HIDE_VAR(huge);
	KUNIT_EXPECT_NULL(test, ralloc_kzalloc_objs(u64, huge, GFP_KERNEL | __GFP_NOWARN));
	KUNIT_EXPECT_NULL(test,
			  ralloc_kvzalloc_flex(*table, entries, huge, GFP_KERNEL | __GFP_NOWARN));
	KUNIT_EXPECT_NULL(test, ralloc_kvcalloc(huge, 4, GFP_KERNEL));
}

static void kvrealloc_moves_to_vmalloc_past_the_limit(struct kunit *test)
{
	size_t large_size = KMALLOC_MAX_SIZE + 1;
	char *obj = ralloc_kvmemdup("text", 5, GFP_KERNEL);

	obj = ralloc_kvrealloc_node_align(obj, 24, 512, GFP_KERNEL, NUMA_NO_NODE);
	KUNIT_ASSERT_TRUE(test, ralloc_kcache_at(obj) && IS_ALIGNED((unsigned long)obj, 512));
	obj = ralloc_kvrealloc(obj, large_size, GFP_KERNEL | __GFP_ZERO);
	KUNIT_ASSERT_TRUE(test, is_vmalloc_addr(obj));
	KUNIT_EXPECT_FALSE(test, strcmp(obj, "text") || obj[large_size - 1]);
	ralloc_kvfree_sensitive(obj, large_size);
}

static void check_string(struct kunit *test, const char *string, const char *expected)
{
	KUNIT_ASSERT_TRUE(test, ralloc_kcache_at(string));
	KUNIT_EXPECT_EQ(test, strcmp(string, expected), 0);
	ralloc_kfree_const(string);
}

static void strings_are_copied_and_formatted(struct kunit *test)
{
	char *expected = test_zalloc(test, 300);

	for (int width = 1; width < 300; width++) {
		snprintf(expected, 300, "%*d", width, 7);
		check_string(test, ralloc_kasprintf(GFP_KERNEL, "%*d", width, 7), expected);
	}
	check_string(test, ralloc_kstrdup_and_replace("a/b/c", '/', '!', GFP_KERNEL), "a!b!c");
	check_string(test, ralloc_kstrdup_const("text", GFP_KERNEL), "text");
	check_string(test, ralloc_kmemdup_array("abc", 2, 2, GFP_KERNEL), "abc");
	/* A zone's name is in the kernel's read-only data, so it is not copied or freed. */
	ralloc_kfree_const(kstrdup_const(page_zone(virt_to_page(expected))->name, GFP_KERNEL));
}

static void user_copies_report_their_errors(struct kunit *test)
{
	const void __user *unmapped = (const void __user *)PAGE_SIZE;
	size_t huge = SIZE_MAX;

	OPTIMIZER_HIDE_VAR(huge);
	KUNIT_EXPECT_EQ(test, PTR_ERR(ralloc_memdup_user(unmapped, 8)), -EFAULT);
	KUNIT_EXPECT_EQ(test, PTR_ERR(ralloc_vmemdup_user(unmapped, SZ_8M)), -EFAULT);
	KUNIT_EXPECT_EQ(test, PTR_ERR(ralloc_strndup_user(unmapped, 8)), -EFAULT);
	KUNIT_EXPECT_EQ(test, PTR_ERR(ralloc_memdup_user_nul(unmapped, huge)), -ENOMEM);
	KUNIT_EXPECT_EQ(test, PTR_ERR(ralloc_memdup_array_user(unmapped, huge, 2)), -EOVERFLOW);
	KUNIT_EXPECT_EQ(test, PTR_ERR(ralloc_vmemdup_array_user(unmapped, huge, 2)), -EOVERFLOW);
}

#ifdef CONFIG_KUNIT
static void user_memory_is_copied(struct kunit *test)
{
	char __user *text = (char __user *)kunit_vm_mmap(test, NULL, 0, PAGE_SIZE,
							 PROT_READ | PROT_WRITE,
							 MAP_ANONYMOUS | MAP_PRIVATE, 0);

	KUNIT_ASSERT_EQ(test, copy_to_user(text, "ralloc", 7), 0);
	check_string(test, ralloc_memdup_user(text, 7), "ralloc");
	check_string(test, ralloc_vmemdup_array_user(text, 4, 2), "ralloc");
	check_string(test, ralloc_memdup_user_nul(text, 3), "ral");
	check_string(test, ralloc_strndup_user(text, 7), "ralloc");
	KUNIT_EXPECT_EQ(test, PTR_ERR(ralloc_strndup_user(text, 6)), -EINVAL);
}
#endif

/* Destroying the cache must wait for each object, or it reports a leak. */
static void deferred_frees_need_no_rcu_head(struct kunit *test)
{
	struct node {
		long value;
#ifdef kfree_rcu_nolock
		struct kvfree_rcu_head head;
#endif
	} *node;
	struct ralloc_cache *cache = RALLOC_CACHE(node, 0);

	node = ralloc_cache_alloc(cache, GFP_KERNEL);
	ralloc_kfree_rcu(node);
	ralloc_kvfree_rcu_mightsleep(ralloc_kmalloc(SZ_128K, GFP_KERNEL));
	ralloc_kfree_rcu_mightsleep(NULL);
#ifdef kfree_rcu_nolock
	for (int i = 0; i < 100; i++) {
		size_t size;

		node = ralloc_cache_alloc(cache, GFP_KERNEL);
		rcu_read_lock();
		if (i % 2)
			ralloc_kfree_rcu(node, head);
		else
			ralloc_kfree_rcu_nolock(node, head);
		size = ralloc_ksize(node);
		rcu_read_unlock();
		KUNIT_EXPECT_EQ(test, size, sizeof(*node));
	}
#endif
	test_cache_finish(test, cache);
}

static void aliases_reach_the_kernel(struct kunit *test)
{
	struct device *device = root_device_register("ralloc-test");
	void *group;

	KUNIT_ASSERT_FALSE(test, IS_ERR(device));
	group = devres_open_group(device, NULL, GFP_KERNEL);
	KUNIT_EXPECT_FALSE(test, memchr_inv(ralloc_devm_kcalloc(device, 4, 8, GFP_KERNEL), 0, 32));
	KUNIT_EXPECT_FALSE(test, strcmp(ralloc_devm_kasprintf(device, GFP_KERNEL, "%d", 7), "7"));
	ralloc_devm_kfree(device, ralloc_devm_kzalloc(device, 8, GFP_KERNEL));
	KUNIT_EXPECT_EQ(test, devres_release_group(device, group), 2);
	root_device_unregister(device);
#ifdef kmalloc_nolock
	ralloc_kfree_nolock(ralloc_kmalloc_nolock(64, 0, NUMA_NO_NODE));
	ralloc_kfree(ralloc_kmalloc_nolock(64, __GFP_ZERO, NUMA_NO_NODE));
#endif
}

static struct kunit_case cases[] = {
	KUNIT_CASE(typed_macros_compute_the_size),
	KUNIT_CASE(kvrealloc_moves_to_vmalloc_past_the_limit),
	KUNIT_CASE(strings_are_copied_and_formatted),
	KUNIT_CASE(user_copies_report_their_errors),
#ifdef CONFIG_KUNIT
	KUNIT_CASE(user_memory_is_copied),
#endif
	KUNIT_CASE(deferred_frees_need_no_rcu_head),
	KUNIT_CASE(aliases_reach_the_kernel),
	{}
};

DEFINE_SUITE(helper, test_init, test_exit_without_leaks);

#ifdef CONFIG_KUNIT
MODULE_IMPORT_NS("EXPORTED_FOR_KUNIT_TESTING");
#endif
