/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RALLOC_TESTS_TEST_H
#define RALLOC_TESTS_TEST_H

#ifdef CONFIG_KUNIT
#include <kunit/test.h>
#else
#include "tests/kunit_shim.h"
#endif
#include <linux/delay.h>

#include "core/tcache.h"
#include "kernel/cache.h"

extern struct kunit_suite run_suite, runset_suite, class_suite, tcache_suite, cache_suite,
	kmalloc_suite, slab_suite, helper_suite, debug_suite, page_suite, system_suite;

/*
 * Every case starts on CPU 0 with the same random numbers, and with reports
 * diverted. A report that it has not asked about with reported() fails it.
 */
int test_init(struct kunit *test);
void test_exit(struct kunit *test);
void test_exit_without_leaks(struct kunit *test);

/* Random cases are shorter under KASAN, where everything is ten times slower. */
#define ROUNDS(count)	((count) / (IS_ENABLED(CONFIG_KASAN) ? 5 : 1))

#define DEFINE_SUITE(id, setup, teardown)					\
	struct kunit_suite id##_suite = {					\
		.name = "ralloc-" #id, .init = setup, .exit = teardown, .test_cases = cases	\
	}

/* Memory that lasts until the case has been cleaned up. */
void *test_zalloc(struct kunit *test, size_t size);
u32 test_random(u32 below);
void test_move_to(unsigned int cpu);
bool report_has(const char *text);
bool reported(const char *text);

/* True as soon as @condition is, false after half a minute. */
#define wait_until(condition)					\
({								\
	unsigned long __until = jiffies + 30 * HZ;		\
	bool __met;						\
								\
	while (!(__met = (condition)) && time_before(jiffies, __until))	\
		msleep(20);					\
	__met;							\
})

struct ralloc_cache *test_cache(struct kunit *test, unsigned int size, unsigned int align,
				slab_flags_t flags, void (*ctor)(void *));
void test_cache_finish(struct kunit *test, struct ralloc_cache *cache);

/* A heap of addresses with no memory behind them, so the core can touch no object. */
#define MOCK_BASE	BIT(40)
#define MOCK_PAGES	16384UL
#define MOCK_ARENAS	2
#define MOCK_CLASSES	4

struct mock {
	struct ralloc_heap heap;
	struct ralloc_pagemap map;
	struct mutex lock;		/* for @unused */
	struct ralloc_runset unused;
	unsigned long longest;		/* the most pages that one request can have */
	atomic_t bound;			/* runs */
	bool bind_fails;
	struct ralloc_class classes[MOCK_CLASSES];
	unsigned int nr_classes;
};

int mock_init(struct kunit *test);
void mock_exit(struct kunit *test);
struct ralloc_class *mock_class(struct kunit *test, u32 size);
bool mock_valid(struct mock *mock);

#endif
