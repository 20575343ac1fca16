// SPDX-License-Identifier: GPL-2.0-only
/*
 * The kernel heap among interrupts, CPUs, nodes and shortages. The guest needs
 * two CPUs, on two nodes if it has NUMA. Shortages are made in ZONE_DMA, which
 * is small and which nothing else needs.
 */
#include <linux/cpu.h>
#include <linux/interrupt.h>
#include <linux/irq_work.h>
#include <linux/kthread.h>

#include "kernel/depot.h"
#include "kernel/kernel_heap.h"
#include "tests/test.h"

#define SLOTS	512
#define OBJECTS	4096
#define SCARCE	(GFP_DMA | __GFP_NOWARN | __GFP_NOMEMALLOC)

/* Everyone swaps objects through @slots. An object holds its own address. */
static struct storm {
	struct ralloc_cache *cache;
	void *slots[SLOTS];
	atomic_t next, errors;
	atomic_t hard, soft;
	struct irq_work irq;
	struct tasklet_struct tasklet;
} storm;

static void trade(gfp_t gfp, unsigned int count)
{
	unsigned long *objs[16];

	for (unsigned int i = 0; i < count; i++) {
		objs[i] = ralloc_cache_alloc(storm.cache, gfp | __GFP_NOWARN);
		if (objs[i]) {
			objs[i][0] = (unsigned long)objs[i];
			objs[i][1] = 0;
		}
	}
	objs[0] = xchg(&storm.slots[atomic_inc_return(&storm.next) % SLOTS], objs[0]);
	for (unsigned int i = 0; i < count; i++)
		if (objs[i] && (objs[i][0] != (unsigned long)objs[i] || objs[i][1]++))
			atomic_inc(&storm.errors);
	ralloc_cache_free(storm.cache, objs[0]);
	ralloc_cache_free_bulk(storm.cache, count - 1, (void **)objs + 1);
}

static void in_softirq_context(struct tasklet_struct *tasklet)
{
	trade(GFP_ATOMIC, 16);
	atomic_inc(&storm.soft);
}

/* On PREEMPT_RT this runs in a thread, as every interrupt that allocates must. */
static void in_hardirq_context(struct irq_work *work)
{
	trade(GFP_ATOMIC, 5);
	tasklet_schedule(&storm.tasklet);
	atomic_inc(&storm.hard);
}

static void interrupt(void *unused)
{
	irq_work_queue(&storm.irq);
}

static int trader(void *unused)
{
	for (unsigned int i = 0; !kthread_should_stop(); i++) {
		trade(i % 2 ? GFP_KERNEL : GFP_NOWAIT, 1 + i % 16);
		cond_resched();
	}
	return 0;
}

static void start_storm(struct kunit *test)
{
	storm = (struct storm) { .cache = test_cache(test, 256, 0, 0, NULL) };
	init_irq_work(&storm.irq, in_hardirq_context);
	tasklet_setup(&storm.tasklet, in_softirq_context);
}

static void end_storm(struct kunit *test)
{
	irq_work_sync(&storm.irq);
	tasklet_kill(&storm.tasklet);
	KUNIT_EXPECT_TRUE(test, atomic_read(&storm.hard) && atomic_read(&storm.soft));
	KUNIT_EXPECT_EQ(test, atomic_read(&storm.errors), 0);
	ralloc_cache_free_bulk(storm.cache, SLOTS, storm.slots);
	test_cache_finish(test, storm.cache);
}

static void tasks_softirqs_and_hardirqs_share_a_cache(struct kunit *test)
{
	unsigned long until = jiffies + HZ;
	struct task_struct *traders[3];

	start_storm(test);
	for (unsigned int i = 0; i < ARRAY_SIZE(traders); i++)
		traders[i] = kthread_run(trader, NULL, "ralloc-trader");
	for (unsigned int i = 1; time_before(jiffies, until) || i < 100; i++) {
		struct task_struct *task = traders[i % ARRAY_SIZE(traders)];

		smp_call_function_single(i % 2, interrupt, NULL, true);
		if (!(i % 16))
			set_cpus_allowed_ptr(task, cpumask_of(test_random(2)));
		if (!(i % 64))
			ralloc_reclaim_all();
	}
	for (unsigned int i = 0; i < ARRAY_SIZE(traders); i++)
		kthread_stop(traders[i]);
	end_storm(test);
}

static void interrupt_leaves_a_claimed_stack_alone(struct kunit *test)
{
	struct ralloc_stack __percpu *stack;
	unsigned long *top;
	bool unchanged;

	start_storm(test);
	trade(GFP_KERNEL, 16);
	stack = &ralloc_kcache_of(storm.cache)->cpus->tbins[RALLOC_LOCAL].stack;

	KUNIT_ASSERT_TRUE(test, __ralloc_claim(stack));
	top = raw_cpu_read(stack->top);
	interrupt(NULL);
	while (!IS_ENABLED(CONFIG_PREEMPT_RT) && !atomic_read(&storm.hard))
		cpu_relax();
	unchanged = !raw_cpu_read(stack->available) && raw_cpu_read(stack->top) == top;
	__ralloc_release(stack);

	KUNIT_EXPECT_TRUE(test, unchanged);
	end_storm(test);
}

#define SURPLUS	(3 * RALLOC_TBIN_MAX_SLOTS)

/* Returns an object that went to a depot, unless a sweep came first. */
static void *free_a_surplus(struct kunit *test, struct ralloc_cache *cache, void **objs)
{
	struct ralloc_kcache *kcache = ralloc_kcache_of(cache);

	KUNIT_ASSERT_TRUE(test, ralloc_cache_alloc_bulk(cache, GFP_KERNEL, SURPLUS, objs));
	for (unsigned int i = 0; i < SURPLUS; i++)
		ralloc_cache_free(cache, objs[i]);
	for (unsigned int i = 0; i < SURPLUS; i += 61)
		if (ralloc_depots_count(&kcache->class, (unsigned long)objs[i] - kcache->offset))
			return objs[i];
	return NULL;
}

static void a_depot_hides_no_object(struct kunit *test)
{
	struct ralloc_cache *cache = test_cache(test, 64, 0, 0, NULL);
	struct ralloc_class *class = &ralloc_kcache_of(cache)->class;
	void **objs = test_zalloc(test, SURPLUS * sizeof(*objs)), *obj;

	KUNIT_ASSERT_TRUE(test, wait_until(obj = free_a_surplus(test, cache, objs)));
	ralloc_cache_free(cache, obj);
	KUNIT_EXPECT_TRUE(test, reported("double free"));
	KUNIT_EXPECT_TRUE(test, wait_until(!ralloc_depots_count(class, 0)));
	KUNIT_EXPECT_TRUE(test, wait_until(free_a_surplus(test, cache, objs)));
	KUNIT_EXPECT_EQ(test, ralloc_cache_shrink(cache), 0);
	KUNIT_EXPECT_TRUE(test, wait_until(free_a_surplus(test, cache, objs)));
	test_cache_finish(test, cache);
}

static void offline_cpu_gives_up_its_objects(struct kunit *test)
{
	struct ralloc_cache *cache = test_cache(test, 256, 0, 0, NULL);
	struct ralloc_class *class = &ralloc_kcache_of(cache)->class;

	for (int by_timer = 0; by_timer < 2; by_timer++) {
		test_move_to(1);
		ralloc_cache_free(cache, ralloc_cache_alloc(cache, GFP_KERNEL));
		KUNIT_EXPECT_GT(test, ralloc_class_usage(class).used, 0);
		test_move_to(0);
		KUNIT_ASSERT_EQ(test, remove_cpu(1), 0);
		if (by_timer)
			KUNIT_EXPECT_TRUE(test, wait_until(!ralloc_class_usage(class).used));
		else
			KUNIT_EXPECT_EQ(test, ralloc_cache_shrink(cache), 0);
		KUNIT_ASSERT_EQ(test, add_cpu(1), 0);
	}
	test_cache_finish(test, cache);
}

#ifdef CONFIG_NUMA
static int node_of(const void *obj)
{
	return page_to_nid(virt_to_page(obj));
}

static void objects_go_home_to_their_node(struct kunit *test)
{
	struct ralloc_cache *cache = test_cache(test, 256, 0, 0, NULL);
	void **objs = test_zalloc(test, SLOTS * sizeof(*objs));

	KUNIT_ASSERT_EQ(test, cpu_to_node(nr_cpu_ids - 1), 1);
	for (int round = 0; round < 4; round++) {
		KUNIT_ASSERT_TRUE(test, ralloc_cache_alloc_bulk(cache, GFP_KERNEL, SLOTS, objs));
		for (int i = 0; i < SLOTS; i++)
			KUNIT_ASSERT_EQ(test, node_of(objs[i]), round % 2);
		test_move_to(round % 2 ? 0 : nr_cpu_ids - 1);
		ralloc_cache_free_bulk(cache, SLOTS - 2, objs + 2);
		ralloc_cache_free(cache, objs[1]);
		ralloc_kfree(objs[0]);
	}
	test_cache_finish(test, cache);
}

static void node_variants_choose_the_node(struct kunit *test)
{
	struct ralloc_cache *cache = test_cache(test, 256, 0, 0, NULL);

	for (int i = 0; i < 4; i++) {
		gfp_t gfp = i < 2 ? GFP_KERNEL : GFP_KERNEL | __GFP_THISNODE;
		void *objs[] = {
			ralloc_cache_alloc_node(cache, gfp, i % 2),
			ralloc_kzalloc_node(100, gfp, i % 2),
			ralloc_kcalloc_node(1000, 100, gfp, i % 2),
		};

		for (int k = 0; k < 3; k++)
			KUNIT_EXPECT_EQ(test, node_of(objs[k]), i % 2);
		ralloc_kfree_bulk(3, objs);
	}
	KUNIT_EXPECT_TRUE(test, !ralloc_kmalloc_node(8, GFP_KERNEL, 99) && reported("no node 99"));
	test_cache_finish(test, cache);
}
#endif

static bool hog_block(struct list_head *pages, gfp_t gfp, unsigned int order)
{
	struct page *page = alloc_pages(gfp | SCARCE, order);

	if (page) {
		set_page_private(page, order);
		list_add(&page->lru, pages);
	}
	return page;
}

static void hog(struct list_head *pages, gfp_t gfp)
{
	for (int order = 8; order >= 0; order -= 2)
		while (hog_block(pages, order ? 0 : gfp, order))
			;
}

/* Free the blocks whose numbers are multiples of @stride. */
static void unhog(struct list_head *pages, unsigned int stride)
{
	struct page *page, *next;

	list_for_each_entry_safe(page, next, pages, lru) {
		if (!(page_to_pfn(page) % stride)) {
			list_del(&page->lru);
			__free_pages(page, xchg(&page->private, 0));
		}
	}
}

static unsigned int exhaust(struct ralloc_cache *cache, gfp_t gfp, void **objs)
{
	unsigned int count = 0;

	while (count < OBJECTS && (objs[count] = ralloc_cache_alloc(cache, gfp | SCARCE)))
		count++;
	return count;
}

static void single_pages_are_enough(struct kunit *test)
{
	struct ralloc_cache *cache = test_cache(test, 1500, 0, SLAB_CACHE_DMA, NULL);
	void **objs = test_zalloc(test, OBJECTS * sizeof(*objs));
	unsigned int count;
	LIST_HEAD(singles);
	LIST_HEAD(pages);

	ralloc_reclaim_all();
	for (int i = 0; i < 1000; i++)
		hog_block(&singles, 0, 0);
	hog(&pages, 0);
	unhog(&singles, 2);
	count = exhaust(cache, 0, objs);
	unhog(&singles, 1);
	unhog(&pages, 1);

	KUNIT_EXPECT_GT(test, count, 500);
	ralloc_cache_free_bulk(cache, count, objs);
	test_cache_finish(test, cache);
}

/* All the memory that is left sits in another cache's stack, here or on another CPU. */
static void stacks_are_drained_before_failing(struct kunit *test)
{
	struct ralloc_cache *first = test_cache(test, 3900, 0, SLAB_CACHE_DMA, NULL);
	struct ralloc_cache *second = test_cache(test, 3900, 0, SLAB_CACHE_DMA, NULL);
	void **objs = test_zalloc(test, OBJECTS * sizeof(*objs));

	for (unsigned int cpu = 0; cpu < 2; cpu++) {
		gfp_t gfp = cpu ? __GFP_DIRECT_RECLAIM : 0;
		unsigned int count, saved;
		LIST_HEAD(pages);
		void *more[2];

		KUNIT_ASSERT_TRUE(test, ralloc_cache_alloc_bulk(first, GFP_KERNEL, 2, more));
		/* Without reclaim, the shrinker cannot get there first. */
		saved = memalloc_noreclaim_save();
		hog(&pages, gfp);
		count = exhaust(second, gfp, objs);
		test_move_to(cpu);
		ralloc_cache_free_bulk(first, 2, more);
		test_move_to(0);

		KUNIT_EXPECT_FALSE(test, ralloc_cache_alloc_bulk(second, gfp | SCARCE, 500,
								 objs + count));
		KUNIT_EXPECT_GT(test, exhaust(second, gfp, objs + count), 0);
		memalloc_noreclaim_restore(saved);
		unhog(&pages, 1);
		for (count = 0; count < OBJECTS && objs[count]; count++)
			ralloc_cache_free(second, objs[count]);
	}
	test_cache_finish(test, first);
	test_cache_finish(test, second);
}

static void pressure_takes_idle_pages_early(struct kunit *test)
{
	struct ralloc_heap *heap = &ralloc_kernel_heaps[RALLOC_MEMORY_DMA].heap;
	struct ralloc_cache *cache = test_cache(test, 3900, 0, SLAB_CACHE_DMA, NULL);
	void **objs = test_zalloc(test, OBJECTS * sizeof(*objs));
	LIST_HEAD(pages);

	KUNIT_ASSERT_TRUE(test, ralloc_cache_alloc_bulk(cache, GFP_KERNEL, 1200, objs));
	ralloc_cache_free_bulk(cache, 1200, objs);
	/* Leave the shrinker as the only way back. */
	cancel_delayed_work_sync(&heap->arenas[0].decay);
	KUNIT_EXPECT_GT(test, atomic_long_read(&heap->held), 1000);
	hog(&pages, GFP_KERNEL | __GFP_RETRY_MAYFAIL);
	unhog(&pages, 1);
	KUNIT_EXPECT_LE(test, atomic_long_read(&heap->held), 600);

	queue_delayed_work(ralloc_wq, &heap->arenas[0].decay, 0);
	test_cache_finish(test, cache);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(tasks_softirqs_and_hardirqs_share_a_cache),
	KUNIT_CASE(interrupt_leaves_a_claimed_stack_alone),
	KUNIT_CASE(a_depot_hides_no_object),
	KUNIT_CASE(offline_cpu_gives_up_its_objects),
#ifdef CONFIG_NUMA
	KUNIT_CASE(objects_go_home_to_their_node),
	KUNIT_CASE(node_variants_choose_the_node),
#endif
	KUNIT_CASE(single_pages_are_enough),
	KUNIT_CASE(stacks_are_drained_before_failing),
	KUNIT_CASE(pressure_takes_idle_pages_early),
	{}
};

DEFINE_SUITE(system, test_init, test_exit);
