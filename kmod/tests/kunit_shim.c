// SPDX-License-Identifier: GPL-2.0-only
/* Runs cases as KUnit does: each in a thread, which a failed assertion ends. */
#undef pr_fmt
#define pr_fmt(fmt) fmt

#include <linux/kthread.h>
#include <linux/module.h>

#include "tests/kunit_shim.h"

void *kunit_kzalloc(struct kunit *test, size_t size, gfp_t gfp)
{
	struct list_head *block = kzalloc(sizeof(*block) + size, gfp);

	if (!block)
		return NULL;
	list_add(block, &test->memory);
	return block + 1;
}

void kunit_shim_fail(struct kunit *test, bool fatal, const char *file, int line, const char *check,
		     long left, long right)
{
	pr_info("# %s:%d: expected %s, with %ld and %ld\n", file, line, check, left, right);
	test->failed = true;
	if (fatal)
		kthread_complete_and_exit(&test->done, 0);
}

static int run_case(void *data)
{
	struct kunit *test = data;

	if (test->suite->init)
		KUNIT_ASSERT_EQ(test, test->suite->init(test), 0);
	test->test_case->run_case(test);
	kthread_complete_and_exit(&test->done, 0);
}

static int clean_up(void *data)
{
	struct kunit *test = data;

	if (test->suite->exit)
		test->suite->exit(test);
	kthread_complete_and_exit(&test->done, 0);
}

static void in_thread(struct kunit *test, int (*function)(void *data))
{
	init_completion(&test->done);
	if (IS_ERR(kthread_run(function, test, "ralloc-test")))
		test->failed = true;
	else
		wait_for_completion(&test->done);
}

static bool passes(struct kunit_suite *suite, struct kunit_case *test_case)
{
	struct kunit test = { .suite = suite, .test_case = test_case };
	struct list_head *block, *next;

	INIT_LIST_HEAD(&test.memory);
	in_thread(&test, run_case);
	in_thread(&test, clean_up);
	list_for_each_safe(block, next, &test.memory)
		kfree(block);
	return !test.failed;
}

static int __init kunit_shim_init(void)
{
	for (struct kunit_suite **suites = kunit_shim_suites; *suites; suites++)
		for (struct kunit_case *each = (*suites)->test_cases; each->name; each++)
			pr_info("%s - %s: %s\n", passes(*suites, each) ? "ok" : "not ok",
				(*suites)->name, each->name);
	return 0;
}

static void __exit kunit_shim_exit(void)
{
}

module_init(kunit_shim_init);
module_exit(kunit_shim_exit);
