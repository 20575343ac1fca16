// SPDX-License-Identifier: GPL-2.0-only
/* The pages of kernel objects, as the rest of the kernel treats them. */
#include <linux/bvec.h>
#include <linux/net.h>
#include <linux/uio.h>

#include "kernel/kernel_heap.h"
#include "tests/test.h"

/* Linux 7.3's folio_get() warns under CONFIG_DEBUG_VM unless the count is positive. */
static void get_page_for_io(struct kunit *test, struct page *page)
{
	struct bio_vec vector = { .bv_page = page, .bv_len = PAGE_SIZE };
	struct page *referenced_page;
	struct iov_iter iter;
	size_t offset;

	if (IS_ENABLED(CONFIG_DEBUG_VM)) {
		KUNIT_ASSERT_TRUE(test, get_page_unless_zero(page));
		return;
	}
	iov_iter_bvec(&iter, ITER_DEST, &vector, 1, PAGE_SIZE);
	KUNIT_ASSERT_EQ(test, iov_iter_get_pages2(&iter, &referenced_page, PAGE_SIZE, 1, &offset),
			PAGE_SIZE);
	KUNIT_ASSERT_TRUE(test, referenced_page == page);
}

static void get_and_put_keep_the_page_allocated(struct kunit *test)
{
	static const size_t sizes[] = { 64, PAGE_SIZE, SZ_128K };

	for (unsigned int i = 0; i < ARRAY_SIZE(sizes); i++) {
		void *obj = ralloc_kmalloc(sizes[i], GFP_KERNEL);
		struct page *page;
		int ref_count;

		KUNIT_ASSERT_NOT_NULL(test, obj);
		page = virt_to_page(obj + sizes[i] - 1);
		ref_count = page_count(page);
		/* Memory offlining treats a page with no references as free. */
		KUNIT_ASSERT_TRUE(test, ref_count != 0);

		get_page_for_io(test, page);
		KUNIT_EXPECT_FALSE(test, sendpage_ok(page));
		put_page(page);
		KUNIT_EXPECT_FALSE(test, sendpage_ok(page));
		KUNIT_EXPECT_EQ(test, page_count(page), ref_count);
		ralloc_kfree(obj);
	}
}

static void referenced_page_is_freed_by_the_last_put(struct kunit *test)
{
	void *obj = ralloc_kmalloc(SZ_128K, GFP_KERNEL);
	struct page *page;

	KUNIT_ASSERT_NOT_NULL(test, obj);
	page = virt_to_page(obj) + 5;
	get_page_for_io(test, page);
	ralloc_kfree(obj);
	ralloc_reclaim_all();

	KUNIT_EXPECT_TRUE(test, wait_until(page_count(page) == 1));
	KUNIT_EXPECT_TRUE(test, page_count(page - 1) >= 0 && page_count(page + 1) >= 0);
	put_page(page);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(get_and_put_keep_the_page_allocated),
	KUNIT_CASE(referenced_page_is_freed_by_the_last_put),
	{}
};

DEFINE_SUITE(page, test_init, test_exit);
