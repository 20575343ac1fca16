// SPDX-License-Identifier: MIT
/* A program that damages its heap loses that heap, and nothing else. */
#include <pthread.h>
#include <setjmp.h>

#include "fixture.h"

enum damage { FOREIGN, STALE, INTERIOR, HEADER, LARGE_INTERIOR, TOP, OVERLAP };

static const enum ralloc_gc_poison verdicts[] = {
	[FOREIGN] = RALLOC_GC_BAD_POINTER,
	[STALE] = RALLOC_GC_BAD_POINTER,
	[INTERIOR] = RALLOC_GC_BAD_HEADER,
	[HEADER] = RALLOC_GC_BAD_HEADER,
	[LARGE_INTERIOR] = RALLOC_GC_BAD_POINTER,
	[TOP] = RALLOC_GC_BAD_ROOTS,
	[OVERLAP] = RALLOC_GC_OVERLAP,
};

/* Returns the culprit that the heap should name. */
static void *inject_corruption(struct ralloc_gc_thread *me, enum damage how)
{
	struct node **ring = ralloc_gc_root(me, ring_make(me, 10)), *bad = *ring;
	uint64_t *words;

	ralloc_gc_collect(me);
	switch (how) {
	case FOREIGN:
		bad = (struct node *)me;
		break;
	case STALE:
		break;
	case INTERIOR:
		bad = *ring + 1;
		break;
	case HEADER:
		bad = (*ring)->next;
		((uint64_t *)bad)[-1] = 0x1234567812345678;
		break;
	case LARGE_INTERIOR:
		bad = ralloc_gc_alloc(me, 0, 0, 3 * PAGE) + PAGE;
		break;
	case TOP:
		((struct ralloc_gc_mutator *)me)->top = 8;
		return (void *)8;
	case OVERLAP:
		words = ralloc_gc_alloc(me, 0, 0, 2040);
		for (int i = 0; i < 255; i++) {
			words[i] = words[-1];
			ralloc_gc_root(me, words + i + 1);
		}
		return NULL;
	}
	(*ring)->next = bad;
	return bad;
}

TEST(each_kind_is_named)
{
	struct ralloc_gc_heap *other = ralloc_gc_open(NULL);
	struct ralloc_gc_thread *bystander = ralloc_gc_attach(other);
	struct node **ring = ralloc_gc_root(bystander, ring_make(bystander, 1000));

	for (enum damage how = 0; how < ARRAY_SIZE(verdicts); how++) {
		OPEN();
		void *culprit = inject_corruption(me, how);

		EXPECT_FAILS(EUCLEAN, ralloc_gc_collect(me));
		EXPECT_EQ(verdicts[how], stats_of(heap).poison);
		EXPECT_TRUE(!culprit || stats_of(heap).culprit == (uintptr_t)culprit);
		EXPECT_FAILS(EUCLEAN, !ralloc_gc_alloc(me, 0, 0, 8));
		EXPECT_FAILS(EUCLEAN, ralloc_gc_poll(me));
		EXPECT_FALSE(newest_heap_valid());
		EXPECT_FAILS(EUCLEAN, !ralloc_gc_attach(heap));
		ralloc_gc_close(heap);

		EXPECT_EQ(0, ralloc_gc_collect(bystander));
		EXPECT_TRUE(ring_valid(*ring, 1000));
	}
	EXPECT_NE(NULL, strstr(ralloc_gc_strerror(EUCLEAN), "poisoned"));
}

TEST(a_trap_that_meets_poison_is_sigbus)
{
	OPEN();
	struct node **ring = ralloc_gc_root(me, ring_make(me, 10));
	volatile struct node *moved;

	(*ring)->next = (struct node *)me;
	ASSERT_EQ(0, ralloc_gc_start(me));
	moved = *ring;
	for (int i = 0; i < 2; i++)
		EXPECT_EQ(128 + SIGBUS, IN_CHILD(moved->value));
	EXPECT_EQ(RALLOC_GC_BAD_POINTER, stats_of(heap).poison);
}

#define OBJECTS	200

struct corruptor {
	uint64_t **objects;	/* roots */
	uint64_t random;
};

static thread_local sigjmp_buf faulted;

static void on_fault(int signal)
{
	siglongjmp(faulted, signal);
}

/* Overwrite a word at or near an object's start: with noise, or with something nearly right. */
static void corrupt_random_word(struct corruptor *s)
{
	volatile uint64_t *word = s->objects[random_below(&s->random, OBJECTS)];
	uint64_t other = (uintptr_t)s->objects[random_below(&s->random, OBJECTS)];
	uint64_t kind = random_below(&s->random, 4);

	word += (long)random_below(&s->random, 4) - 1;
	if (sigsetjmp(faulted, 1))
		return;
	if (kind == 0)
		*word = s->random;
	else if (kind == 1)
		*word = (s->random >> 32 << 8) | RALLOC_GC_KIND_SMALL;
	else if (kind == 2)
		*word ^= 1UL << random_below(&s->random, 32);
	else
		*word = other + 8 * random_below(&s->random, 3);
}

static void *scribble_a_lot(void *data)
{
	for (int i = 0; i < 100; i++)
		corrupt_random_word(data);
	return NULL;
}

static void populate(struct ralloc_gc_thread *me, struct corruptor *s)
{
	s->objects = ralloc_gc_root(me, (uint64_t *)NULL) + 1;
	for (int i = 0; i < OBJECTS; i++) {
		size_t slots = 2 + random_size(&s->random, 9);
		uint64_t **object = ralloc_gc_alloc(me, 0, slots, 8);

		for (size_t j = 0; i && j < slots; j += 1 + j / 4)
			object[j] = s->objects[random_below(&s->random, i)];
		ralloc_gc_root(me, i % 8 ? object : ralloc_gc_weak(me, 0, object));
	}
}

/* The runner fails the guest if its kernel warns. */
TEST(random_damage)
{
	int poisoned = 0;

	signal(SIGSEGV, on_fault);
	signal(SIGBUS, on_fault);
	for (int seed = 0; seed < 24; seed++) {
		OPEN(.limit = 4 * MiB);
		struct corruptor s = { .random = seed };
		pthread_t thread;
		int result = 0;

		/* Half the time a little damage, which goes deep, and half a race with the scan. */
		populate(me, &s);
		for (int i = 0; seed % 2 && i < seed / 4; i++)
			corrupt_random_word(&s);
		if (!(seed % 2))
			ASSERT_EQ(0, pthread_create(&thread, NULL, scribble_a_lot, &s));
		for (int i = 0; i < 3 && !result; i++)
			result = ralloc_gc_collect(me);
		if (!(seed % 2))
			pthread_join(thread, NULL);

		EXPECT_TRUE(!result || stats_of(heap).poison);
		EXPECT_LE(stats_of(heap).held, 4 * MiB);
		poisoned += ralloc_gc_collect(me) && errno == EUCLEAN;
		ralloc_gc_close(heap);
	}
	EXPECT_GE(poisoned, 12);
}

TEST_HARNESS_MAIN
