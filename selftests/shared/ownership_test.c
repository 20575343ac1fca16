// SPDX-License-Identifier: MIT
/* What may be done to an object that is published or sent, and freeing orphans. */
#include "common.h"

#define ROOT_BYTES	16

struct node {
	struct ralloc_slot next;
	struct node *previous;
};

static bool is_protected_from_caller(struct ralloc_heap *heap, struct note *note)
{
	struct ralloc_channel *out = ralloc_channel_open(heap, "other", O_WRONLY, 0);
	struct ralloc_slot *slot = ralloc_root(heap, "other", O_CREAT);
	size_t size = ralloc_usable_size(heap, note);

	MUST(size);
	MUST_FAIL(EALREADY, ralloc_free(heap, note));
	MUST_FAIL(EALREADY, !ralloc_realloc(heap, note, size));
	MUST_FAIL(EALREADY, !ralloc_realloc(heap, note, 4 * size));
	MUST_FAIL(EALREADY, ralloc_send(out, note, 0));
	MUST_FAIL(EALREADY, ralloc_publish(heap, slot, note));
	MUST_FAIL(EALREADY, ralloc_replace(heap, slot, note));
	ralloc_channel_close(out);
	return !ralloc_peek(slot) && note_is(note, 1);
}

/* Whether this member and another are refused every call that would give up @note. */
static bool is_protected(struct ralloc_heap *heap, struct note *note)
{
	pid_t pid;

	SPAWN(pid)
		MUST(is_protected_from_caller(heap, note));
	return !exit_status(pid) && is_protected_from_caller(heap, note);
}

static struct note *alloc_note(struct ralloc_heap *heap, size_t size, bool owned)
{
	return write_note((owned ? ralloc_alloc_owned : ralloc_alloc)(heap, size), size, 1);
}

static int add_owned_bytes(const struct ralloc_member_info *member, void *total)
{
	*(uint64_t *)total += member->owned;
	return 0;
}

static uint64_t get_owned_bytes(struct ralloc_heap *heap)
{
	uint64_t total = 0;

	MUST(!ralloc_members(heap, add_owned_bytes, &total));
	return total;
}

TEST_F(heap, a_published_object_is_protected_until_it_is_taken)
{
	struct ralloc_slot *slot = ralloc_root(self->heap, "root", O_CREAT);

	for (int i = 0; i < 4; i++) {
		struct note *note = alloc_note(self->heap, i / 2 ? MiB : 64, i % 2);

		ASSERT_EQ(0, ralloc_publish(self->heap, slot, note));
		EXPECT_TRUE(is_protected(self->heap, note));
		ASSERT_EQ(note, ralloc_take(self->heap, slot));
		EXPECT_EQ(0, ralloc_free(self->heap, note));
	}
}

TEST_F(heap, a_sent_object_is_protected_until_it_is_received)
{
	struct ralloc_channel *in = ralloc_channel_open(self->heap, "channel", O_RDONLY, 0);
	struct ralloc_channel *out = ralloc_channel_open(self->heap, "channel", O_WRONLY, 0);
	struct note *note;
	pid_t pid;

	for (int i = 0; i < 4; i++) {
		note = alloc_note(self->heap, i / 2 ? MiB : 64, i % 2);
		ASSERT_EQ(0, ralloc_send(out, note, 0));
		EXPECT_TRUE(is_protected(self->heap, note));
		EXPECT_EQ(0, get_owned_bytes(self->heap));
		ASSERT_EQ(note, ralloc_receive(in, 0));
		EXPECT_EQ(i / 2 ? MiB : 64, get_owned_bytes(self->heap));
		EXPECT_EQ(0, ralloc_free(self->heap, note));
	}

	note = alloc_note(self->heap, 64, false);
	SPAWN(pid)
		MUST(!ralloc_send(out, note, 0));
	ASSERT_EQ(0, exit_status(pid));
	ASSERT_EQ(0, ralloc_trim(self->heap));
	EXPECT_TRUE(is_protected(self->heap, note));
	EXPECT_EQ(note, ralloc_receive(in, 0));
}

TEST_F(heap, a_failed_send_leaves_the_object_as_it_was)
{
	struct note *plain = alloc_note(self->heap, 64, false);
	pid_t pid;

	SPAWN(pid) {
		struct ralloc_channel *out = ralloc_channel_open(self->heap, "full", O_WRONLY, 1);

		MUST(!ralloc_send(out, alloc_note(self->heap, 32, true), 0));
		MUST_FAIL(ETIMEDOUT, ralloc_send(out, plain, 1));
		MUST_FAIL(EAGAIN, ralloc_send(out, alloc_note(self->heap, 128, true), 0));
		MUST(get_owned_bytes(self->heap) == 128);
	}
	ASSERT_EQ(0, exit_status(pid));
	EXPECT_EQ(32 + 64, settled_live(self->heap));
	EXPECT_EQ(0, ralloc_free(self->heap, plain));
}

TEST_F(heap, parts_are_plain_so_versions_can_share_them)
{
	struct ralloc_slot *slot = ralloc_root(self->heap, "root", O_CREAT);
	void *part = alloc_note(self->heap, 64, true);
	struct ralloc_change change = { .slot = slot, .parts = &part, .nr_parts = 1 };

	for (int version = 0; version < 2; version++) {
		change.old = change.object;
		change.object = alloc_note(self->heap, 32, true);
		ASSERT_EQ(0, ralloc_commit(self->heap, &change));
	}
	ASSERT_EQ(0, ralloc_replace(self->heap, slot, NULL));
	EXPECT_EQ(0, ralloc_free_orphans(self->heap));
	EXPECT_EQ(0, ralloc_free(self->heap, part));
	EXPECT_EQ(ROOT_BYTES, settled_live(self->heap));
}

TEST_F(heap, an_object_in_an_inner_slot_can_be_a_part)
{
	struct ralloc_slot *slot = ralloc_root(self->heap, "root", O_CREAT);
	struct node *node = ralloc_calloc(self->heap, 1, sizeof(*node));
	void *part = alloc_note(self->heap, 64, true);

	ASSERT_EQ(0, ralloc_publish(self->heap, &node->next, part));
	ASSERT_EQ(0, ralloc_commit(self->heap, &(struct ralloc_change) {
		.slot = slot, .object = node, .parts = &part, .nr_parts = 1 }));
	EXPECT_TRUE(is_protected(self->heap, part));
	ASSERT_EQ(0, ralloc_commit(self->heap, &(struct ralloc_change) {
		.slot = slot, .old = node, .old_parts = &part, .nr_old_parts = 1 }));
	EXPECT_EQ(2 * ROOT_BYTES, settled_live(self->heap));
}

/* Publish a doubly linked list of @length nodes in @slot. */
static void publish_list(struct ralloc_heap *heap, struct ralloc_slot *slot, int length)
{
	for (struct node *previous = NULL; length--; slot = &previous->next) {
		struct node *node = ralloc_calloc(heap, 1, sizeof(*node));

		node->previous = previous;
		MUST(!ralloc_publish(heap, slot, node));
		previous = node;
	}
}

TEST_F(heap, objects_are_orphans_only_when_no_copy_of_their_slot_is_left)
{
	enum { SLOTS = 1000, LENGTH = 3 };
	struct ralloc_slot *root = ralloc_root(self->heap, "root", O_CREAT);
	struct ralloc_slot *table = ralloc_calloc(self->heap, SLOTS, sizeof(*table));

	for (int i = 0; i < SLOTS; i++)
		publish_list(self->heap, &table[i], LENGTH);
	table = ralloc_realloc(self->heap, table, MiB);
	EXPECT_EQ(0, ralloc_free_orphans(self->heap));
	ASSERT_EQ(0, ralloc_publish(self->heap, root, table));
	EXPECT_EQ(0, ralloc_free_orphans(self->heap));

	ASSERT_EQ(0, ralloc_replace(self->heap, &table[0], NULL));
	EXPECT_EQ(LENGTH - 1, ralloc_free_orphans(self->heap));
	ASSERT_EQ(0, ralloc_replace(self->heap, root, NULL));
	EXPECT_EQ((SLOTS - 1) * LENGTH, ralloc_free_orphans(self->heap));
	EXPECT_EQ(ROOT_BYTES, settled_live(self->heap));
}

TEST_F(heap, pins_and_messages_keep_objects_from_being_orphans)
{
	struct ralloc_channel *out = ralloc_channel_open(self->heap, "channel", O_WRONLY, 0);
	struct ralloc_slot *slot = ralloc_calloc(self->heap, 1, sizeof(*slot));
	struct ralloc_pinned pin;

	publish_list(self->heap, slot, 1000);
	ASSERT_EQ(0, ralloc_send(out, slot, 0));
	EXPECT_EQ(0, ralloc_free_orphans(self->heap));
	ASSERT_NE(NULL, ralloc_pin(self->heap, slot, &pin));
	ralloc_channel_close(out);
	ASSERT_EQ(1, ralloc_channel_discard(self->heap, "channel"));
	EXPECT_EQ(0, ralloc_free_orphans(self->heap));
	ralloc_unpin(self->heap, &pin);
	EXPECT_EQ(1000, ralloc_free_orphans(self->heap));
	EXPECT_EQ(0, settled_live(self->heap));
}

TEST_F(heap, the_slots_of_a_dead_owner_leave_orphans)
{
	pid_t pid;

	SPAWN(pid)
		publish_list(self->heap, memset(ralloc_alloc_owned(self->heap, 64), 0, 64), 2);
	ASSERT_EQ(0, exit_status(pid));
	EXPECT_EQ(2, ralloc_free_orphans(self->heap));
	EXPECT_EQ(0, settled_live(self->heap));
}

TEST(a_reader_cannot_discard_or_free_orphans)
{
	struct ralloc_heap *heap = ralloc_open(NULL, 0, NULL);
	int fd = ralloc_export(heap, O_RDONLY);

	ASSERT_EQ(0, ralloc_close(heap));
	heap = ralloc_import(fd);
	ASSERT_NE(NULL, heap);
	EXPECT_ERROR(EROFS, ralloc_free_orphans(heap) < 0);
	EXPECT_ERROR(EROFS, ralloc_channel_discard(heap, NULL) < 0);
}

TEST_HARNESS_MAIN
