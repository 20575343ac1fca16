// SPDX-License-Identifier: MIT
/* Kill and stop a member at each instruction of the operations on slots. */
#include "driver.h"
#include "shared/common.h"

static struct ralloc_pinned pin;

static void fill_slot(void)
{
	MUST(!ralloc_publish(heap, slot, new_note(heap, SIZE, OLD)));
}

static void publish_object(void)
{
	MUST(!ralloc_publish(heap, slot, object) || errno == EEXIST);
}

static void replace_object(void)
{
	MUST(!ralloc_replace(heap, slot, object));
}

static void take_object(void)
{
	object = ralloc_take(heap, slot);
}

static void pin_object(void)
{
	object = ralloc_pin(heap, slot, &pin);
}

static void unpin_object(void)
{
	ralloc_unpin(heap, &pin);
}

static void verify_old_or_other(void)
{
	MUST(note_is(object, OLD) || note_is(object, OTHER));
}

static bool slot_is_empty(void)
{
	struct note *note = ralloc_peek(slot);

	MUST(!note || (note->number <= OTHER && note_is(note, note->number)));
	return !note;
}

static bool slot_has_new(void)
{
	return !slot_is_empty() && note_is(ralloc_peek(slot), NEW);
}

TEST_F_TIMEOUT(heap, publish, 600)
{
	test_each_instruction(self->heap, &(struct scenario) {
		.prepare = make_object,
		.operation = publish_object,
		.check_outcome = slot_has_new,
	});
}

TEST_F_TIMEOUT(heap, replace, 600)
{
	test_each_instruction(self->heap, &(struct scenario) {
		.setup = fill_slot,
		.prepare = make_object,
		.operation = replace_object,
		.check_outcome = slot_has_new,
	});
}

TEST_F_TIMEOUT(heap, take, 600)
{
	test_each_instruction(self->heap, &(struct scenario) {
		.setup = fill_slot,
		.operation = take_object,
		.verify = verify_old_or_other,
		.check_outcome = slot_is_empty,
	});
}

TEST_F_TIMEOUT(heap, pin, 600)
{
	test_each_instruction(self->heap, &(struct scenario) {
		.setup = fill_slot,
		.operation = pin_object,
		.verify = verify_old_or_other,
	});
}

TEST_F_TIMEOUT(heap, unpin, 600)
{
	test_each_instruction(self->heap, &(struct scenario) {
		.setup = fill_slot,
		.prepare = pin_object,
		.operation = unpin_object,
	});
}

TEST_HARNESS_MAIN
