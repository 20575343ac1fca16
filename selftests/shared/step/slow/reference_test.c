// SPDX-License-Identifier: MIT
/* Kill and stop a member at each instruction of the operations on references. */
#include "shared/common.h"
#include "shared/step/driver.h"

static void *message;
static uint32_t reference;

static void collect_garbage(void)
{
	MUST(ralloc_reference_collect(heap) >= 0);
}

/* The first call also makes the table and the caller's holder object. */
static uint32_t create_and_drop(struct ralloc_heap *test_heap)
{
	uint32_t first = ralloc_reference_create(test_heap, ralloc_alloc_owned(test_heap, SIZE), NULL);

	MUST(first && !ralloc_reference_drop(test_heap, first, NULL));
	return first;
}

static void prepare_tracee(void)
{
	create_and_drop(heap);
}

/* A plain object holds the only reference, as a queued message does. */
static void create_message(void)
{
	message = ralloc_calloc(heap, 1, SIZE);
	object = new_note(heap, SIZE, OLD);
	reference = ralloc_reference_create(heap, object, message);
	MUST(reference);
}

static void free_message(void)
{
	MUST(!ralloc_free(heap, message));
	collect_garbage();
}

static void prepare_object(void)
{
	create_and_drop(heap);
	object = new_note(heap, SIZE, OLD);
}

static void create_reference(void)
{
	reference = ralloc_reference_create(heap, object, NULL);
}

static void move_to_process(void)
{
	MUST(ralloc_reference_copy(heap, reference, NULL));
	MUST(!ralloc_reference_drop(heap, reference, message));
}

static void prepare_reference(void)
{
	prepare_object();
	create_reference();
}

static void drop_reference(void)
{
	MUST(!ralloc_reference_drop(heap, reference, NULL));
}

static void move_to_next_cell(void)
{
	uint32_t old_reference = reference;

	reference = ralloc_reference_copy(heap, old_reference, message);
	MUST(reference && !ralloc_reference_drop(heap, old_reference, message));
}

static void move_to_lowest_cell(void)
{
	do
		move_to_next_cell();
	while (reference > 1);
}

/* Every run uses the same cells, so that the scan takes the same path. */
static void create_message_in_high_cell(void)
{
	while (create_and_drop(heap) != 1)
		;
	create_message();
	while (reference < 16)
		move_to_next_cell();
}

static void verify_and_free_message(void)
{
	MUST(ralloc_reference_get_object(heap, reference) == object && note_is(object, OLD));
	free_message();
}

TEST_F(heap, last_holder_frees)
{
	uint32_t copy;
	uint64_t live;

	heap = self->heap;
	create_and_drop(heap);
	live = settled_live(heap);
	create_message();
	EXPECT_EQ(-1, ralloc_free(heap, object));
	copy = ralloc_reference_copy(heap, reference, NULL);
	MUST_FAIL(EPERM, ralloc_reference_drop(heap, reference, NULL));
	MUST_FAIL(ESTALE, !ralloc_reference_copy(heap, 0, NULL));
	MUST_FAIL(ESTALE, !ralloc_reference_copy(heap, UINT32_MAX, NULL));
	MUST_FAIL(EDOM, !ralloc_reference_copy(heap, copy, object));
	free_message();
	EXPECT_TRUE(note_is(ralloc_reference_get_object(heap, copy), OLD));
	EXPECT_EQ(0, ralloc_reference_drop(heap, copy, NULL));
	MUST_FAIL(ESTALE, ralloc_reference_drop(heap, copy, NULL));
	EXPECT_EQ(1, ralloc_reference_collect(heap));
	EXPECT_EQ(live, settled_live(heap));
}

TEST_F_TIMEOUT(heap, create, 600)
{
	create_and_drop(self->heap);
	test_each_instruction(self->heap, &(struct scenario) {
		.prepare = prepare_object,
		.operation = create_reference,
		.while_stopped = collect_garbage,
		.verify = verify_old,
		.teardown = collect_garbage,
		.max_visits = 1,
	});
}

TEST_F_TIMEOUT(heap, move, 600)
{
	create_and_drop(self->heap);
	test_each_instruction(self->heap, &(struct scenario) {
		.setup = create_message,
		.prepare = prepare_tracee,
		.operation = move_to_process,
		.while_stopped = collect_garbage,
		.verify = verify_old,
		.teardown = free_message,
		.max_visits = 1,
	});
}

TEST_F_TIMEOUT(heap, drop, 600)
{
	create_and_drop(self->heap);
	test_each_instruction(self->heap, &(struct scenario) {
		.prepare = prepare_reference,
		.operation = drop_reference,
		.while_stopped = collect_garbage,
		.teardown = collect_garbage,
		.max_visits = 1,
	});
}

/* A scan that is stopped after its first cells misses the reference that moves there. */
TEST_F_TIMEOUT(heap, collect, 3600)
{
	create_and_drop(self->heap);
	test_each_instruction(self->heap, &(struct scenario) {
		.setup = create_message_in_high_cell,
		.prepare = prepare_tracee,
		.operation = collect_garbage,
		.while_stopped = move_to_lowest_cell,
		.teardown = verify_and_free_message,
		.max_visits = 3,
	});
}

TEST_HARNESS_MAIN
