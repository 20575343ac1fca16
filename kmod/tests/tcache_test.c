// SPDX-License-Identifier: GPL-2.0-only
/* Per-CPU caches, and each rule of their GC. */
#include "core/tcache.h"
#include "core/tcache_gc.h"
#include "tests/test.h"

#define BUDGET	SZ_1M
#define OBJECTS	3000

/* Three tbins of CPU 0. The last is mapped. */
static struct fixture {
	struct ralloc_tcache tcache;
	struct ralloc_tbin tbins[3];
	struct ralloc_cpu_stacks mapped;
	unsigned long objs[OBJECTS];
	int error;
} *fix;

static struct ralloc_slots alloc_slots(struct ralloc_tcache *tcache, unsigned int capacity,
				       gfp_t gfp)
{
	return (struct ralloc_slots) { kmalloc_array(capacity, sizeof(long), gfp), 100 };
}

static void free_slots(struct ralloc_tcache *tcache, struct ralloc_slots slots,
		       unsigned int capacity)
{
	kfree(slots.slots);
}

static void report(struct ralloc_tcache *tcache, struct ralloc_class *class,
		   struct ralloc_fault fault)
{
	fix->error = fault.error;
}

static const struct ralloc_tcache_ops ops = {
	.alloc_slots = alloc_slots,
	.free_slots = free_slots,
	.report = report,
};

static int init(struct kunit *test)
{
	mock_init(test);
	fix = test_zalloc(test, sizeof(*fix));
	ralloc_tcache_init(&fix->tcache, &ops, NULL, 0, BUDGET);
	ralloc_tcache_gc_attach(&fix->tcache);
	ralloc_tbin_init(&fix->tbins[0], &fix->tcache, mock_class(test, 64), NULL);
	ralloc_tbin_init(&fix->tbins[1], &fix->tcache, mock_class(test, 2048), NULL);
	ralloc_tbin_init(&fix->tbins[2], &fix->tcache, mock_class(test, 512), fix->mapped.stacks);
	return 0;
}

static void finish(struct kunit *test)
{
	if (fix) {
		ralloc_tcache_gc_detach(&fix->tcache);
		KUNIT_EXPECT_TRUE(test, ralloc_tcache_valid(&fix->tcache));
		for (unsigned int i = 0; i < ARRAY_SIZE(fix->tbins); i++)
			ralloc_tbin_destroy(&fix->tbins[i]);
		KUNIT_EXPECT_EQ(test, fix->tcache.bytes, 0);
		KUNIT_EXPECT_EQ(test, fix->error, 0);
	}
	fix = NULL;
	mock_exit(test);
}

static unsigned int capacity(struct ralloc_tbin *tbin)
{
	return ralloc_stack_capacity(&tbin->stack);
}

static void push(struct ralloc_tbin *tbin, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++) {
		unsigned long addr = fix->objs[i];

		ralloc_tbin_free(tbin, &addr, 1, GFP_KERNEL);
	}
}

static void pop(struct kunit *test, struct ralloc_tbin *tbin, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++)
		KUNIT_ASSERT_EQ(test, ralloc_tbin_alloc(tbin, &fix->objs[i], 1, GFP_KERNEL), 1);
}

/* Cache @count objects in 64 slots, with the mark at the top. This starts no timer. */
static struct ralloc_tbin *stock(struct kunit *test, unsigned int which, unsigned int count)
{
	struct ralloc_request req = { .gfp = GFP_KERNEL };
	struct ralloc_tbin *tbin = &fix->tbins[which];

	KUNIT_ASSERT_TRUE(test, ralloc_tbin_resize(tbin, 64, GFP_KERNEL));
	KUNIT_ASSERT_EQ(test, ralloc_class_alloc(tbin->class, fix->objs, count, &req), count);
	push(tbin, count);
	ralloc_tcache_gc_visit(tbin);
	KUNIT_ASSERT_EQ(test, ralloc_tbin_depth(tbin), count);
	tbin->fill = 8;
	return tbin;
}

static void interrupted_tbin_is_bypassed(struct kunit *test)
{
	struct ralloc_tbin *tbin = stock(test, 0, 38);
	bool nested;

	KUNIT_ASSERT_TRUE(test, ralloc_tbin_enter(tbin));
	nested = ralloc_tbin_enter(tbin) || ralloc_tbin_enter(tbin);
	ralloc_tbin_leave(tbin);
	KUNIT_EXPECT_FALSE(test, nested);
	KUNIT_EXPECT_TRUE(test, ralloc_stack_valid(&tbin->stack));

	test_move_to(1);
	pop(test, tbin, 5);
	push(tbin, 3);
	KUNIT_EXPECT_EQ(test, ralloc_tbin_depth(tbin), 38);
	KUNIT_EXPECT_EQ(test, ralloc_class_usage(tbin->class).used, 40);
}

static void gc_leaves_9_of_38_and_halves_the_refill(struct kunit *test)
{
	struct ralloc_tbin *tbin = stock(test, 0, 38);

	KUNIT_EXPECT_EQ(test, ralloc_stack_untouched(&tbin->stack), 38);
	ralloc_tcache_gc_visit(tbin);
	KUNIT_EXPECT_EQ(test, ralloc_tbin_depth(tbin), 9);
	KUNIT_EXPECT_EQ(test, ralloc_class_usage(tbin->class).used, 9);
	KUNIT_EXPECT_EQ(test, tbin->fill, 4);
}

static void gc_flushes_the_oldest(struct kunit *test)
{
	struct ralloc_tbin *tbin = stock(test, 0, 38);

	ralloc_tcache_gc_visit(tbin);
	for (int i = 0; i < 38; i++)
		KUNIT_EXPECT_EQ(test, ralloc_tbin_holds(tbin, fix->objs[i]), i >= 29);
}

static void gc_spares_what_was_touched_and_resets_the_mark(struct kunit *test)
{
	struct ralloc_tbin *tbin = stock(test, 0, 38);

	pop(test, tbin, 30);
	push(tbin, 30);
	KUNIT_EXPECT_EQ(test, ralloc_stack_untouched(&tbin->stack), 8);
	ralloc_tcache_gc_visit(tbin);
	KUNIT_EXPECT_EQ(test, ralloc_tbin_depth(tbin), 32);
	KUNIT_EXPECT_EQ(test, ralloc_stack_untouched(&tbin->stack), 32);
}

static void gc_doubles_the_refill_up_to_half_the_capacity(struct kunit *test)
{
	struct ralloc_tbin *tbin = stock(test, 0, 38);

	for (unsigned int fill = 16; fill <= 64; fill *= 2) {
		pop(test, tbin, ralloc_tbin_depth(tbin) + 1);
		ralloc_tcache_gc_visit(tbin);
		KUNIT_EXPECT_EQ(test, tbin->fill, min(fill, 32U));
	}
}

static void gc_step_visits_one_tbin_in_turn(struct kunit *test)
{
	struct ralloc_tbin *first = stock(test, 0, 38), *second = stock(test, 2, 38);

	ralloc_tcache_gc_step(&fix->tcache);
	KUNIT_EXPECT_TRUE(test, ralloc_tbin_depth(first) == 9 && ralloc_tbin_depth(second) == 38);
	ralloc_tcache_gc_step(&fix->tcache);
	KUNIT_EXPECT_TRUE(test, ralloc_tbin_depth(first) == 9 && ralloc_tbin_depth(second) == 9);
}

static void traffic_drives_the_gc(struct kunit *test)
{
	struct ralloc_tbin *idle = stock(test, 0, 38), *busy = stock(test, 1, 38);

	for (int i = 0; i < 20; i++) {
		pop(test, busy, OBJECTS);
		push(busy, OBJECTS);
	}
	KUNIT_EXPECT_LE(test, ralloc_tbin_depth(idle), 9);
}

static void timer_drains_an_idle_tcache_and_stops(struct kunit *test)
{
	pop(test, &fix->tbins[0], 1);
	push(&fix->tbins[0], 1);
	KUNIT_EXPECT_GT(test, ralloc_tbin_depth(&fix->tbins[0]), 0);
	KUNIT_EXPECT_TRUE(test, wait_until(!READ_ONCE(fix->tcache.nr_tbins)));
	flush_work(&fix->tcache.gc.work);
	KUNIT_EXPECT_FALSE(test, delayed_work_pending(&fix->tcache.gc));
	KUNIT_EXPECT_EQ(test, ralloc_class_usage(fix->tbins[0].class).used, 0);
}

static void drain_works_from_another_cpu(struct kunit *test)
{
	struct ralloc_tbin *tbin = stock(test, 0, 38);

	test_move_to(1);
	ralloc_tcache_drain(&fix->tcache);
	KUNIT_EXPECT_EQ(test, capacity(tbin), 0);
	KUNIT_EXPECT_EQ(test, ralloc_class_usage(tbin->class).used, 0);
}

static void hot_tbins_grow_within_the_budget(struct kunit *test)
{
	for (int round = 0; round < 12; round++) {
		pop(test, &fix->tbins[round / 4], OBJECTS);
		push(&fix->tbins[round / 4], OBJECTS);
		KUNIT_EXPECT_TRUE(test, ralloc_tcache_valid(&fix->tcache));
		if (round == 3)
			KUNIT_EXPECT_GT(test, capacity(&fix->tbins[0]), OBJECTS / 2);
	}
	KUNIT_EXPECT_GT(test, capacity(&fix->tbins[2]), 64);
}

static void garbage_in_a_mapped_stack_is_forgotten(struct kunit *test)
{
	struct ralloc_tbin *tbin = stock(test, 2, 38);

	KUNIT_EXPECT_EQ(test, fix->mapped.stacks[0].top - fix->mapped.bounds[0].base, 38);
	fix->mapped.stacks[0].top = 9999;
	pop(test, tbin, 1);
	KUNIT_EXPECT_EQ(test, xchg(&fix->error, 0), -EUCLEAN);

	tbin->stack.base[0] = MOCK_BASE - 1;
	ralloc_tbin_shrink(tbin, 0);
	KUNIT_EXPECT_EQ(test, xchg(&fix->error, 0), -ENXIO);
}

/* A region that came out twice would be freed twice, which the last flush reports. */
static void random_traffic_loses_nothing(struct kunit *test)
{
	struct ralloc_tbin *tbin = &fix->tbins[2];
	unsigned int live = 0;

	for (int round = 0; round < ROUNDS(10000); round++) {
		unsigned int n = 1 + test_random(test_random(8) ? 4 : RALLOC_BATCH);

		if (live + n <= OBJECTS && test_random(10) < (round / 500 % 2 ? 3 : 7)) {
			KUNIT_ASSERT_EQ(test,
					ralloc_tbin_alloc(tbin, fix->objs + live, n, GFP_KERNEL),
					n);
			live += n;
		} else if (live >= n) {
			unsigned int other = test_random(live);

			swap(fix->objs[other], fix->objs[live - 1]);
			live -= n;
			ralloc_tbin_free(tbin, fix->objs + live, n, GFP_KERNEL);
		}
		if (!test_random(50))
			ralloc_tcache_gc_step(&fix->tcache);
		if (round % 100)
			continue;
		ralloc_tcache_gc_detach(&fix->tcache);
		KUNIT_ASSERT_TRUE(test,
				  ralloc_tcache_valid(&fix->tcache) && mock_valid(test->priv));
		KUNIT_ASSERT_EQ(test, ralloc_class_usage(tbin->class).used,
				live + ralloc_tbin_depth(tbin));
	}
	push(tbin, live);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(interrupted_tbin_is_bypassed),
	KUNIT_CASE(gc_leaves_9_of_38_and_halves_the_refill),
	KUNIT_CASE(gc_flushes_the_oldest),
	KUNIT_CASE(gc_spares_what_was_touched_and_resets_the_mark),
	KUNIT_CASE(gc_doubles_the_refill_up_to_half_the_capacity),
	KUNIT_CASE(gc_step_visits_one_tbin_in_turn),
	KUNIT_CASE(traffic_drives_the_gc),
	KUNIT_CASE(timer_drains_an_idle_tcache_and_stops),
	KUNIT_CASE(drain_works_from_another_cpu),
	KUNIT_CASE(hot_tbins_grow_within_the_budget),
	KUNIT_CASE(garbage_in_a_mapped_stack_is_forgotten),
	KUNIT_CASE(random_traffic_loses_nothing),
	{}
};

DEFINE_SUITE(tcache, init, finish);
