// SPDX-License-Identifier: MIT
/* Kill and stop a member at each instruction of allocating and freeing. */
#include "driver.h"
#include "shared/common.h"

#define LARGE		(260 * KiB)

/* What the test has allocated while the tracee was stopped. */
static struct note *competing_object;

static void warm_cache(void)
{
	ralloc_free(heap, new_note(heap, SIZE, 0));
}

/* A new cache holds 16 objects, so the next free has to flush. */
static void fill_cache(void)
{
	void *objects[16];

	make_object();
	for (int i = 0; i < 16; i++)
		objects[i] = ralloc_alloc_owned(heap, SIZE);
	ralloc_trim(heap);
	for (int i = 0; i < 16; i++)
		ralloc_free(heap, objects[i]);
}

static void alloc_owned(void)
{
	object = ralloc_alloc_owned(heap, SIZE);
}

static void make_large(void)
{
	object = new_note(heap, LARGE, NEW);
}

static void cache_large(void)
{
	make_large();
	MUST(!ralloc_free(heap, object));
}

/* The module's timer is then running, so the next free need not start it. */
static void reuse_large(void)
{
	cache_large();
	make_large();
}

static void alloc_large(void)
{
	object = ralloc_alloc_owned(heap, LARGE);
}

/* If it gets the tracee's object, the tracee must not have it too. */
static void alloc_competing_large(void)
{
	competing_object = new_note(heap, LARGE, OTHER);
}

static void free_competing_object(void)
{
	MUST(!competing_object ||
	     (note_is(competing_object, OTHER) && !ralloc_free(heap, competing_object)));
	competing_object = NULL;
}

static void alloc_plain(void)
{
	object = ralloc_alloc(heap, SIZE);
}

static void use_object(void)
{
	MUST(write_note(object, SIZE, NEW) && !ralloc_free(heap, object));
}

static void free_object(void)
{
	MUST(!ralloc_free(heap, object));
}

static bool object_was_freed(void)
{
	/* If it was, it may be one of the driver's probe objects by now. */
	bool live = ralloc_usable_size(heap, object) && note_is(object, NEW);

	MUST(!live || !ralloc_free(heap, object));
	return !live;
}

TEST_F_TIMEOUT(heap, alloc, 600)
{
	test_each_instruction(self->heap, &(struct scenario) {
		.prepare = warm_cache,
		.operation = alloc_owned,
		.verify = use_object,
	});
}

TEST_F_TIMEOUT(heap, alloc_plain, 600)
{
	test_each_instruction(self->heap, &(struct scenario) {
		.prepare = warm_cache,
		.operation = alloc_plain,
		.verify = use_object,
		.may_leak = true,
	});
}

TEST_F_TIMEOUT(heap, refill, 600)
{
	test_each_instruction(self->heap, &(struct scenario) {
		.operation = alloc_owned,
		.verify = use_object,
	});
}

TEST_F_TIMEOUT(heap, free, 600)
{
	test_each_instruction(self->heap, &(struct scenario) {
		.prepare = make_object,
		.operation = free_object,
	});
}

TEST_F_TIMEOUT(heap, aborted_alloc, 600)
{
	test_each_instruction(self->heap, &(struct scenario) {
		.prepare = warm_cache,
		.operation = alloc_owned,
		.verify = use_object,
		.aborts = true,
	});
}

TEST_F_TIMEOUT(heap, aborted_free, 600)
{
	test_each_instruction(self->heap, &(struct scenario) {
		.prepare = make_object,
		.operation = free_object,
		.aborts = true,
	});
}

TEST_F_TIMEOUT(heap, flush, 600)
{
	test_each_instruction(self->heap, &(struct scenario) {
		.prepare = fill_cache,
		.operation = free_object,
	});
}

TEST_F_TIMEOUT(heap, free_of_another, 600)
{
	test_each_instruction(self->heap, &(struct scenario) {
		.setup = make_object,
		.prepare = warm_cache,
		.operation = free_object,
		.check_outcome = object_was_freed,
	});
}

TEST_F_TIMEOUT(heap, alloc_large, 600)
{
	test_each_instruction(self->heap, &(struct scenario) {
		.prepare = cache_large,
		.operation = alloc_large,
		.while_stopped = alloc_competing_large,
		.teardown = free_competing_object,
		.verify = use_object,
	});
}

TEST_F_TIMEOUT(heap, free_large, 600)
{
	test_each_instruction(self->heap, &(struct scenario) {
		.prepare = reuse_large,
		.operation = free_object,
		.while_stopped = alloc_competing_large,
		.teardown = free_competing_object,
	});
}

TEST_HARNESS_MAIN
