// SPDX-License-Identifier: GPL-2.0-only
/* A heap for testing the core. It is test->priv. */
#include <linux/kmemleak.h>

#include "tests/test.h"

static struct mock *mock_of(struct ralloc_heap *heap)
{
	return container_of(heap, struct mock, heap);
}

static int take(struct ralloc_heap *heap, struct ralloc_run *run, unsigned long npages,
		unsigned long align, int node, gfp_t gfp)
{
	struct ralloc_run *spare = ralloc_run_alloc(GFP_KERNEL | __GFP_NOFAIL);
	struct mock *mock = mock_of(heap);
	bool found;

	mutex_lock(&mock->lock);
	found = npages <= mock->longest &&
		ralloc_runset_take(&mock->unused, run, npages, align, &spare);
	mutex_unlock(&mock->lock);
	ralloc_run_free(spare);
	return found ? node : -ENOMEM;
}

static void give(struct ralloc_heap *heap, struct ralloc_run *run)
{
	guard(mutex)(&mock_of(heap)->lock);
	ralloc_runset_put(&mock_of(heap)->unused, run);
}

static int bind(struct ralloc_class *class, struct ralloc_run *run, gfp_t gfp)
{
	if (mock_of(class->heap)->bind_fails)
		return -ENOMEM;
	run->tags = kcalloc(run->nregs, sizeof(*run->tags), GFP_KERNEL);
	if (!run->tags)
		return -ENOMEM;
	/* Only the descriptor points to it, and kmemleak does not scan those. */
	kmemleak_ignore(run->tags);
	atomic_inc(&mock_of(class->heap)->bound);
	return 0;
}

static void unbind(struct ralloc_class *class, struct ralloc_run *run)
{
	kfree(run->tags);
	atomic_dec(&mock_of(class->heap)->bound);
}

static const struct ralloc_backing backing = {
	.take = take,
	.give = give,
	.bind = bind,
	.unbind = unbind,
};

int mock_init(struct kunit *test)
{
	struct mock *mock = test_zalloc(test, sizeof(*mock));
	struct ralloc_run *all = ralloc_run_alloc(GFP_KERNEL | __GFP_NOFAIL);

	KUNIT_ASSERT_EQ(test, ralloc_pagemap_init(&mock->map, MOCK_BASE, GFP_KERNEL), 0);
	KUNIT_ASSERT_EQ(test, ralloc_pagemap_cover(&mock->map, MOCK_PAGES, GFP_KERNEL), 0);
	KUNIT_ASSERT_EQ(test, ralloc_heap_init(&mock->heap, &backing, &mock->map, MOCK_ARENAS,
					       GFP_KERNEL), 0);
	KUNIT_ASSERT_TRUE(test, mock->heap.nr_arenas >= MOCK_ARENAS);
	mutex_init(&mock->lock);
	mock->longest = MOCK_PAGES;
	ralloc_runset_init(&mock->unused, &mock->map);
	all->addr = MOCK_BASE;
	all->npages = MOCK_PAGES;
	all->zeroed = true;
	ralloc_runset_put(&mock->unused, all);

	test->priv = mock;
	return test_init(test);
}

/* Every page must come back, as one run. */
void mock_exit(struct kunit *test)
{
	struct ralloc_run *all, *no_spare = NULL;
	struct mock *mock = test->priv;

	if (!mock)
		return;
	KUNIT_EXPECT_TRUE(test, mock_valid(mock));
	for (unsigned int i = 0; i < mock->nr_classes; i++)
		ralloc_class_retire(&mock->classes[i], true);
	rcu_barrier();
	ralloc_heap_destroy(&mock->heap);
	KUNIT_EXPECT_EQ(test, atomic_read(&mock->bound), 0);
	KUNIT_EXPECT_EQ(test, atomic_long_read(&mock->heap.held), 0);

	all = ralloc_runset_take_longest(&mock->unused, ULONG_MAX, &no_spare);
	KUNIT_EXPECT_TRUE(test, all && all->npages == MOCK_PAGES);
	ralloc_run_free(all);
	ralloc_pagemap_destroy(&mock->map);
	test_exit(test);
}

struct ralloc_class *mock_class(struct kunit *test, u32 size)
{
	struct mock *mock = test->priv;
	struct ralloc_class *class = &mock->classes[mock->nr_classes];

	ralloc_class_init(class, &mock->heap, size,
			  test_zalloc(test, mock->heap.nr_arenas * sizeof(struct ralloc_bin)));
	mock->nr_classes++;
	return class;
}

bool mock_valid(struct mock *mock)
{
	for (unsigned int i = 0; i < mock->nr_classes; i++)
		if (!ralloc_class_valid(&mock->classes[i]))
			return false;
	return ralloc_heap_valid(&mock->heap);
}
