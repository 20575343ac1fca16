// SPDX-License-Identifier: GPL-2.0-only
/* Bins, arenas and decay, by way of the classes above them. */
#include "core/arena.h"
#include "tests/test.h"

#define LIVE	2000
#define GRAIN	16
#define IN_A_ROW	32

static unsigned long get_from(struct ralloc_class *class, unsigned int arena)
{
	struct ralloc_request req = { .arena = arena, .gfp = GFP_KERNEL };
	unsigned long addr = 0;

	ralloc_class_alloc(class, &addr, 1, &req);
	return addr;
}

static unsigned long get_pages(struct ralloc_class *class, unsigned long npages,
			       unsigned long align, bool *zeroed)
{
	return ralloc_class_alloc_pages(class, npages, align,
					&(struct ralloc_request) { .gfp = GFP_KERNEL }, zeroed);
}

static int put(struct ralloc_class *class, unsigned long addr)
{
	return ralloc_class_free(class, &addr, 1, NULL).error;
}

static long held(struct mock *mock)
{
	return atomic_long_read(&mock->heap.held);
}

static void bad_frees_each_have_their_error(struct kunit *test)
{
	struct ralloc_class *class = mock_class(test, 48), *other = mock_class(test, 48);
	unsigned long a = get_from(class, 0), b = get_from(class, 0), c = get_from(other, 0);
	unsigned long batch[] = { a + 8, a, c, a, 0, b };
	struct ralloc_fault fault;

	KUNIT_EXPECT_EQ(test, put(class, a + 16), -EINVAL);
	KUNIT_EXPECT_EQ(test, put(class, a + 48 * (PAGE_SIZE / 48)), -EINVAL);
	KUNIT_EXPECT_EQ(test, put(class, b + 48), -EALREADY);
	KUNIT_EXPECT_EQ(test, put(class, c), -ENXIO);
	KUNIT_EXPECT_EQ(test, put(class, ULONG_MAX), -ENXIO);
	KUNIT_EXPECT_EQ(test, ralloc_class_probe(class, a), 0);

	/* The good ones among them are still freed. */
	fault = ralloc_class_free(class, batch, ARRAY_SIZE(batch), NULL);
	KUNIT_EXPECT_TRUE(test, fault.addr == a + 8 && fault.error == -EINVAL);
	KUNIT_EXPECT_EQ(test, ralloc_class_usage(class).used, 0);
	KUNIT_EXPECT_EQ(test, ralloc_class_usage(other).used, 1);
}

static void only_the_holder_may_free(struct kunit *test)
{
	struct ralloc_holder mine = { .tag = 7 }, theirs = { .tag = 8 };
	struct ralloc_request req = { .gfp = GFP_KERNEL, .holder = &mine };
	struct ralloc_class *class = mock_class(test, 64);
	unsigned long addr, copy;

	KUNIT_ASSERT_EQ(test, ralloc_class_alloc(class, &addr, 1, &req), 1);
	copy = addr;
	KUNIT_EXPECT_EQ(test, ralloc_class_free(class, &copy, 1, &theirs).error, -EALREADY);
	KUNIT_EXPECT_EQ(test, ralloc_class_free(class, &addr, 1, &mine).error, 0);
}

enum spoiler { FOREIGN_TAG, REPEATED, FREE_WITH_OUR_TAG, SPOILERS };

/* Free a full run in address order, with one thing wrong at @bad. */
static void spoil_neighbours(struct kunit *test, struct ralloc_class *class, enum spoiler how,
			     unsigned int bad)
{
	struct ralloc_holder mine = { .tag = 7 };
	struct ralloc_request req = { .gfp = GFP_KERNEL, .holder = &mine };
	unsigned long objs[IN_A_ROW], victim;
	struct ralloc_locked_run locked;
	struct ralloc_fault fault;
	u16 *tags;

	KUNIT_ASSERT_EQ(test, ralloc_class_alloc(class, objs, IN_A_ROW, &req), IN_A_ROW);
	KUNIT_ASSERT_TRUE(test, ralloc_class_lock_run(class, 1, objs[0], &locked));
	tags = locked.run->tags;
	ralloc_class_unlock_run(&locked);

	victim = objs[bad];
	if (how == REPEATED)
		objs[bad] = objs[bad - 1];
	else if (how == FREE_WITH_OUR_TAG)
		put(class, victim);
	else
		tags[bad]++;
	fault = ralloc_class_free(class, objs, IN_A_ROW, &mine);
	KUNIT_EXPECT_EQ(test, fault.error, -EALREADY);
	KUNIT_EXPECT_EQ(test, fault.addr, how == REPEATED ? victim - class->geo.size : victim);
	KUNIT_EXPECT_EQ(test, ralloc_class_usage(class).used, how != FREE_WITH_OUR_TAG);
	for (unsigned int i = 0; i < IN_A_ROW; i++)
		KUNIT_EXPECT_EQ(test, !!tags[i], i == bad);
	put(class, victim);
}

static void a_bad_one_among_neighbours_is_the_only_one_refused(struct kunit *test)
{
	struct ralloc_class *class = mock_class(test, PAGE_SIZE / IN_A_ROW);

	for (enum spoiler how = 0; how < SPOILERS; how++)
		for (unsigned int bad = 1; bad < IN_A_ROW; bad++)
			spoil_neighbours(test, class, how, bad);
}

static void free_neighbour_is_refused_without_tags(struct kunit *test)
{
	struct ralloc_class *class = mock_class(test, PAGE_SIZE / IN_A_ROW);
	struct ralloc_request req = { .gfp = GFP_KERNEL };

	for (unsigned int bad = 0; bad < IN_A_ROW; bad++) {
		unsigned long objs[IN_A_ROW], freed;
		struct ralloc_fault fault;

		KUNIT_ASSERT_EQ(test, ralloc_class_alloc(class, objs, IN_A_ROW, &req), IN_A_ROW);
		freed = objs[bad];
		put(class, freed);
		fault = ralloc_class_free(class, objs, IN_A_ROW, NULL);
		KUNIT_EXPECT_TRUE(test, fault.addr == freed && fault.error == -EALREADY);
		KUNIT_EXPECT_EQ(test, ralloc_class_usage(class).used, 0);
	}
}

static void compact_class_takes_one_short_run_per_request(struct kunit *test)
{
	struct ralloc_class *class = mock_class(test, 512);
	struct ralloc_request req = { .gfp = GFP_KERNEL };
	unsigned long *objs = test_zalloc(test, RALLOC_BATCH * sizeof(long));

	ralloc_class_make_compact(class);
	for (unsigned int runs = 1; runs <= 10; runs++) {
		unsigned int count = ralloc_class_alloc(class, objs, RALLOC_BATCH, &req);

		KUNIT_EXPECT_LE(test, count * 512, max_t(size_t, 20 * SZ_1K, PAGE_SIZE));
		KUNIT_EXPECT_EQ(test, ralloc_class_usage(class).nr_runs, runs);
	}
}

/* Whether a batch of @want starts in a parked run, when the others have @holes between them. */
static bool takes_parked_run(struct kunit *test, unsigned int holes, unsigned int want)
{
	struct ralloc_holder mine = { .tag = 7 };
	struct ralloc_request req = { .gfp = GFP_KERNEL, .holder = &mine };
	struct ralloc_class *class = mock_class(test, PAGE_SIZE / 4);
	unsigned long *objs = test_zalloc(test, RALLOC_BATCH * sizeof(long)), first;

	/* Sixteen runs of a page. The last is parked, and the one before it is active. */
	for (int i = 0; i < 64; i++)
		objs[i] = get_from(class, 0);
	for (int i = 59; i < 64; i++)
		put(class, objs[i]);
	for (int i = 0; i < holes; i++)
		put(class, objs[4 * i]);
	first = objs[60];
	KUNIT_EXPECT_EQ(test, ralloc_class_alloc(class, objs, want, &req), want);
	return objs[1] == first;
}

static void full_batches_take_whole_runs_while_holes_are_few(struct kunit *test)
{
	KUNIT_EXPECT_TRUE(test, takes_parked_run(test, 7, RALLOC_BATCH));
	KUNIT_EXPECT_FALSE(test, takes_parked_run(test, 8, RALLOC_BATCH));
	KUNIT_EXPECT_FALSE(test, takes_parked_run(test, 7, RALLOC_BATCH - 1));
}

static void bin_fills_from_its_active_run_then_the_lowest(struct kunit *test)
{
	struct ralloc_class *class = mock_class(test, PAGE_SIZE / 4);
	unsigned long objs[16];

	for (int i = 0; i < 16; i++)
		objs[i] = get_from(class, 0);
	put(class, objs[9]);
	put(class, objs[13]);
	put(class, objs[1]);
	put(class, objs[5]);
	KUNIT_EXPECT_EQ(test, get_from(class, 0), objs[9]);
	KUNIT_EXPECT_EQ(test, get_from(class, 0), objs[1]);
	KUNIT_EXPECT_EQ(test, get_from(class, 0), objs[5]);
	KUNIT_EXPECT_EQ(test, get_from(class, 0), objs[13]);

	class->bins[0].used++;
	KUNIT_EXPECT_FALSE(test, ralloc_class_valid(class));
	class->bins[0].used--;
}

static void empty_run_serves_another_class(struct kunit *test)
{
	struct ralloc_class *class = mock_class(test, 64), *other = mock_class(test, 128);
	unsigned long addr = get_from(class, 0);

	put(class, addr);
	KUNIT_EXPECT_EQ(test, get_from(other, 0), addr);
	KUNIT_EXPECT_EQ(test, put(class, addr), -ENXIO);
}

static void typesafe_run_waits_for_readers(struct kunit *test)
{
	struct ralloc_class *class = mock_class(test, 64);
	struct mock *mock = test->priv;
	int bound;

	class->typesafe = true;
	put(class, get_from(class, 0));
	rcu_read_lock();
	ralloc_arena_retire_parked(&mock->heap.arenas[0], NULL);
	bound = atomic_read(&mock->bound);
	rcu_read_unlock();
	KUNIT_EXPECT_EQ(test, bound, 1);
	rcu_barrier();
	KUNIT_EXPECT_EQ(test, atomic_read(&mock->bound), 0);
}

static void flush_sends_each_region_to_its_own_arena(struct kunit *test)
{
	struct ralloc_class *class = mock_class(test, 64);
	unsigned long objs[10];

	for (int i = 0; i < 10; i++)
		objs[i] = get_from(class, i % 2);
	KUNIT_EXPECT_TRUE(test, class->bins[0].used == 5 && class->bins[1].used == 5);
	KUNIT_EXPECT_EQ(test, ralloc_class_free(class, objs, 10, NULL).error, 0);
	KUNIT_EXPECT_TRUE(test, !class->bins[0].used && !class->bins[1].used);
}

static void shortage_tries_short_runs_then_other_arenas(struct kunit *test)
{
	struct ralloc_class *class = mock_class(test, 3000);
	struct mock *mock = test->priv;
	unsigned long addr = get_from(class, 1);

	mock->longest = 1;
	KUNIT_EXPECT_TRUE(test, get_from(class, 0));
	KUNIT_EXPECT_EQ(test, class->bins[0].npages, 1);
	mock->longest = 0;
	KUNIT_EXPECT_EQ(test, get_from(class, 0), addr + 3000);
	KUNIT_EXPECT_EQ(test, get_from(mock_class(test, 64), 0), 0);

	mock->longest = MOCK_PAGES;
	mock->bind_fails = true;
	KUNIT_EXPECT_EQ(test, get_from(mock_class(test, 64), 0), 0);
}

static void page_runs_are_aligned_and_reused(struct kunit *test)
{
	struct ralloc_class *class = mock_class(test, 0);
	unsigned long addr;
	bool zeroed;

	get_pages(class, 1, 1, &zeroed);
	addr = get_pages(class, 21, 8, &zeroed);
	KUNIT_EXPECT_TRUE(test, addr && IS_ALIGNED(addr, 8 * PAGE_SIZE) && zeroed);
	KUNIT_EXPECT_EQ(test, put(class, addr + 8), -EINVAL);
	KUNIT_EXPECT_EQ(test, put(class, addr), 0);
	KUNIT_EXPECT_EQ(test, put(class, addr), -EALREADY);
	KUNIT_EXPECT_EQ(test, get_pages(class, 21, 1, &zeroed), addr);
	KUNIT_EXPECT_FALSE(test, zeroed);
}

static void decay_keeps_what_the_period_needed(struct kunit *test)
{
	struct ralloc_class *class = mock_class(test, 0);
	struct mock *mock = test->priv;
	struct ralloc_arena *arena = &mock->heap.arenas[0];
	bool zeroed;

	/* As if a period had begun, which this case ends itself. */
	arena->decaying = true;
	put(class, get_pages(class, 100, 1, &zeroed));
	arena->idle_low = 100;
	put(class, get_pages(class, 30, 1, &zeroed));

	ralloc_decay_work(&arena->decay.work);
	KUNIT_EXPECT_EQ(test, held(mock), 30);
	KUNIT_EXPECT_TRUE(test, wait_until(!held(mock) && !READ_ONCE(arena->decaying)));
	KUNIT_EXPECT_FALSE(test, delayed_work_pending(&arena->decay));
}

/* The model has a bit for every GRAIN bytes that are in use. */
static void random_batches_match_a_model(struct kunit *test)
{
	static const u32 sizes[MOCK_CLASSES] = { 16, 208, 5120, 40960 };
	unsigned long *model = test_zalloc(test, MOCK_PAGES * PAGE_SIZE / GRAIN / 8);
	unsigned long *batch = test_zalloc(test, RALLOC_BATCH * sizeof(long));
	unsigned long *live[MOCK_CLASSES], counts[MOCK_CLASSES] = {};
	struct ralloc_holder holder = { .tag = 1 };
	struct mock *mock = test->priv;

	for (int i = 0; i < MOCK_CLASSES; i++) {
		mock_class(test, sizes[i]);
		live[i] = test_zalloc(test, LIVE * sizeof(long));
	}
	for (int round = 0; round < ROUNDS(3000); round++) {
		unsigned int which = test_random(MOCK_CLASSES), n = 1 + test_random(RALLOC_BATCH);
		unsigned long *count = &counts[which], grains = sizes[which] / GRAIN;
		struct ralloc_class *class = &mock->classes[which];
		struct ralloc_request req = {
			.arena = test_random(MOCK_ARENAS),
			.gfp = GFP_KERNEL,
			.holder = which % 2 ? &holder : NULL,
		};

		if (test_random(LIVE - RALLOC_BATCH) >= *count) {
			n = ralloc_class_alloc(class, live[which] + *count, n, &req);
			for (; n--; ++*count) {
				unsigned long first = (live[which][*count] - MOCK_BASE) / GRAIN;

				KUNIT_ASSERT_EQ(test, find_next_bit(model, first + grains, first),
						first + grains);
				bitmap_set(model, first, grains);
			}
		} else {
			n = min_t(unsigned long, n, *count);
			for (unsigned int i = 0; i < n; i++) {
				unsigned long *victim = &live[which][test_random(*count)];

				batch[i] = *victim;
				*victim = live[which][--*count];
				bitmap_clear(model, (batch[i] - MOCK_BASE) / GRAIN, grains);
			}
			KUNIT_ASSERT_EQ(test, ralloc_class_free(class, batch, n, req.holder).error,
					0);
		}
		KUNIT_ASSERT_EQ(test, ralloc_class_usage(class).used, *count);
		if (round % 100)
			continue;
		ralloc_heap_release(&mock->heap, test_random(1000));
		KUNIT_ASSERT_TRUE(test, mock_valid(mock));
	}
}

static struct kunit_case cases[] = {
	KUNIT_CASE(bad_frees_each_have_their_error),
	KUNIT_CASE(only_the_holder_may_free),
	KUNIT_CASE(a_bad_one_among_neighbours_is_the_only_one_refused),
	KUNIT_CASE(free_neighbour_is_refused_without_tags),
	KUNIT_CASE(compact_class_takes_one_short_run_per_request),
	KUNIT_CASE(full_batches_take_whole_runs_while_holes_are_few),
	KUNIT_CASE(bin_fills_from_its_active_run_then_the_lowest),
	KUNIT_CASE(empty_run_serves_another_class),
	KUNIT_CASE(typesafe_run_waits_for_readers),
	KUNIT_CASE(flush_sends_each_region_to_its_own_arena),
	KUNIT_CASE(shortage_tries_short_runs_then_other_arenas),
	KUNIT_CASE(page_runs_are_aligned_and_reused),
	KUNIT_CASE(decay_keeps_what_the_period_needed),
	KUNIT_CASE(random_batches_match_a_model),
	{}
};

DEFINE_SUITE(class, mock_init, mock_exit);
