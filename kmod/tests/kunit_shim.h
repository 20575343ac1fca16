/* SPDX-License-Identifier: GPL-2.0-only */
/* As much of KUnit as these tests use, for distributions' kernels, which have none. */
#ifndef RALLOC_TESTS_KUNIT_SHIM_H
#define RALLOC_TESTS_KUNIT_SHIM_H

#include <linux/completion.h>

struct kunit;

struct kunit_case {
	void (*run_case)(struct kunit *test);
	const char *name;
};

struct kunit_suite {
	const char *name;
	int (*init)(struct kunit *test);
	void (*exit)(struct kunit *test);
	struct kunit_case *test_cases;
};

struct kunit {
	void *priv;
	struct kunit_suite *suite;
	struct kunit_case *test_case;
	struct list_head memory;
	struct completion done;
	bool failed;
};

void *kunit_kzalloc(struct kunit *test, size_t size, gfp_t gfp);
void kunit_shim_fail(struct kunit *test, bool fatal, const char *file, int line, const char *check,
		     long left, long right);

extern struct kunit_suite **kunit_shim_suites;

#define KUNIT_SHIM_CHECK(test, fatal, left, op, right)					\
do {											\
	long __left = (long)(left), __right = (long)(right);				\
											\
	if (!(__left op __right))							\
		kunit_shim_fail(test, fatal, __FILE__, __LINE__, #left " " #op " " #right,	\
			     __left, __right);						\
} while (0)

#define KUNIT_EXPECT_EQ(test, a, b)	KUNIT_SHIM_CHECK(test, false, a, ==, b)
#define KUNIT_EXPECT_LE(test, a, b)	KUNIT_SHIM_CHECK(test, false, a, <=, b)
#define KUNIT_EXPECT_GT(test, a, b)	KUNIT_SHIM_CHECK(test, false, a, >, b)
#define KUNIT_EXPECT_TRUE(test, a)	KUNIT_EXPECT_EQ(test, !!(a), true)
#define KUNIT_EXPECT_FALSE(test, a)	KUNIT_EXPECT_EQ(test, !!(a), false)
#define KUNIT_EXPECT_PTR_EQ		KUNIT_EXPECT_EQ
#define KUNIT_EXPECT_NULL		KUNIT_EXPECT_FALSE
#define KUNIT_ASSERT_EQ(test, a, b)	KUNIT_SHIM_CHECK(test, true, a, ==, b)
#define KUNIT_ASSERT_TRUE(test, a)	KUNIT_ASSERT_EQ(test, !!(a), true)
#define KUNIT_ASSERT_FALSE(test, a)	KUNIT_ASSERT_EQ(test, !!(a), false)
#define KUNIT_ASSERT_NOT_NULL		KUNIT_ASSERT_TRUE
#define KUNIT_CASE(function)		{ function, #function }

#define kunit_test_suites(...)							\
	static struct kunit_suite *__suites[] = { __VA_ARGS__, NULL };		\
	struct kunit_suite **kunit_shim_suites = __suites

#endif
