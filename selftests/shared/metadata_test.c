// SPDX-License-Identifier: MIT
/* Who pays for channels, roots, retired objects and watchers, and what needs no memory. */
#include <ralloc/stream.h>
#include <sys/stat.h>

#include "common.h"

#define USER_BYTES	"/sys/module/ralloc/parameters/user_bytes"
#define QUOTA		(4 * MiB)
#define PART_COUNT	10000

FIXTURE(quota) {
	struct ralloc_options options;
};

FIXTURE_SETUP(quota)
{
	self->options.limit = 8 * MiB;
	ASSERT_EQ(0, chmod(RALLOC_DEVICE, 0666));
	ASSERT_EQ(0, write_text(USER_BYTES, "4M"));
}

FIXTURE_TEARDOWN(quota)
{
	write_text(USER_BYTES, "0");
	chmod(RALLOC_DEVICE, 0600);
}

static bool add_ring(struct ralloc_heap *heap)
{
	return ralloc_channel_open(heap, "channel", O_WRONLY, RALLOC_MAX_CAPACITY);
}

static bool add_channel(struct ralloc_heap *heap)
{
	static int index;
	char name[16];

	snprintf(name, sizeof(name), "%d", index++);
	return ralloc_channel_open(heap, name, O_RDONLY, 0);
}

static bool add_root(struct ralloc_heap *heap)
{
	char name[RALLOC_NAME_MAX + 1];
	static int index;

	snprintf(name, sizeof(name), "%0*d", RALLOC_NAME_MAX, index++);
	return ralloc_root(heap, name, O_CREAT);
}

static bool add_watcher(struct ralloc_heap *heap)
{
	return ralloc_watch(heap) >= 0;
}

static void fill_quota(struct ralloc_heap *heap, bool (*add_object)(struct ralloc_heap *))
{
	while (add_object(heap))
		;
	MUST(errno == ENOMEM);
}

TEST_F(quota, kernel_objects_count_in_the_quota_and_the_statistics)
{
	bool (*const adders[])(struct ralloc_heap *) = {
		add_ring, add_channel, add_root, add_watcher,
	};
	pid_t pid;

	for (size_t i = 0; i < ARRAY_SIZE(adders); i++) {
		SPAWN(pid) {
			struct ralloc_heap *heap;

			MUST(set_credentials(4300 + i, 4300));
			heap = ralloc_open(NULL, 0, &self->options);
			fill_quota(heap, adders[i]);
			MUST(stats_of(heap).metadata > QUOTA * 3 / 4);
			MUST(stats_of(heap).metadata < QUOTA);
		}
		EXPECT_EQ(0, exit_status(pid));
	}
}

TEST_F(heap, a_channel_that_has_ended_leaves_the_statistics)
{
	struct ralloc_channel *out;
	uint64_t metadata;

	ASSERT_NE(0, ralloc_member_id(self->heap));
	metadata = stats_of(self->heap).metadata;
	out = ralloc_channel_open(self->heap, "channel", O_WRONLY, RALLOC_MAX_CAPACITY);
	EXPECT_LT(metadata + RALLOC_MAX_CAPACITY * sizeof(uint64_t), stats_of(self->heap).metadata);
	ralloc_channel_close(out);
	EXPECT_EQ(metadata, stats_of(self->heap).metadata);
}

TEST_F(quota, a_reader_pays_for_its_own_watchers)
{
	struct ralloc_heap *heap = ralloc_open(NULL, 0, &self->options);
	int fd = ralloc_export(heap, O_RDONLY);
	pid_t pid;

	ASSERT_EQ(0, ralloc_close(heap));
	SPAWN(pid) {
		MUST(set_credentials(4310, 4310));
		fill_quota(ralloc_import(fd), add_watcher);
	}
	EXPECT_EQ(0, exit_status(pid));
}

TEST_F(quota, a_watcher_that_outlives_its_heap_keeps_only_itself_charged)
{
	pid_t pid;

	SPAWN(pid) {
		MUST(set_credentials(4320, 4320));
		self->options.limit = 16 * GiB;
		for (int i = 0; i < 100; i++) {
			struct ralloc_heap *heap = ralloc_open(NULL, 0, &self->options);

			MUST(heap && ralloc_watch(heap) >= 0 && !ralloc_close(heap));
		}
	}
	EXPECT_EQ(0, exit_status(pid));
}

/* Fill slots and a channel, call @exhaust_memory, and then give everything back. */
static void release_without_memory(struct ralloc_heap *heap, void (*exhaust_memory)(void))
{
	static void *parts[PART_COUNT];
	struct ralloc_slot *slots = ralloc_calloc(heap, 4, sizeof(*slots));
	struct ralloc_channel *out = ralloc_channel_open(heap, "channel", O_WRONLY, 0);
	struct ralloc_change change = { &slots[0], .old_parts = parts, .nr_old_parts = PART_COUNT };
	struct ralloc_pinned pin;
	uint64_t metadata;

	for (int i = 0; i < PART_COUNT; i++)
		MUST(parts[i] = ralloc_alloc(heap, 16));
	for (int i = 0; i < 4; i++)
		MUST(!ralloc_publish(heap, &slots[i], ralloc_calloc(heap, 1, 512 * KiB)));
	MUST(!ralloc_send(out, ralloc_alloc(heap, 64), 0));
	change.old = ralloc_pin(heap, &slots[0], &pin);
	metadata = stats_of(heap).metadata;
	exhaust_memory();
	MUST_FAIL(ENOMEM, !ralloc_alloc(heap, MiB));

	MUST(!ralloc_commit(heap, &change));
	MUST(stats_of(heap).metadata > metadata + PART_COUNT * sizeof(void *));
	MUST(!ralloc_replace(heap, &slots[1], NULL));
	MUST(ralloc_take(heap, &slots[2]));
	MUST(!ralloc_free(heap, slots) && ralloc_free_orphans(heap) == 1);
	ralloc_channel_close(out);
	MUST(ralloc_channel_discard(heap, "channel") == 1);
	ralloc_unpin(heap, &pin);
	MUST(settled_live(heap) == 512 * KiB && stats_of(heap).metadata < metadata);
}

static int user_bytes_fd;

static void lower_quota(void)
{
	MUST(write(user_bytes_fd, "1", 1) == 1);
}

TEST_F(quota, releasing_needs_no_quota)
{
	pid_t pid;

	user_bytes_fd = open(USER_BYTES, O_WRONLY);
	SPAWN(pid) {
		MUST(set_credentials(4330, 4330));
		release_without_memory(ralloc_open(NULL, 0, &self->options), lower_quota);
	}
	EXPECT_EQ(0, exit_status(pid));
}

/* memory.max below the usage would log an OOM report, so this leaves one page. */
static void lower_memory_max(void)
{
	char text[32];

	snprintf(text, sizeof(text), "%ld", cgroup_read("lowered", "memory.current", "") + 4096);
	MUST(!write_text("/sys/fs/cgroup/lowered/memory.max", text));
}

TEST(releasing_needs_no_memory_in_the_creators_cgroup)
{
	pid_t pid;

	SPAWN(pid)
		MUST(!cgroup_enter("lowered", 0) &&
		     ralloc_open("lowered", O_CREAT,
				 &(struct ralloc_options) { .flags = RALLOC_PERSISTENT }));
	ASSERT_EQ(0, exit_status(pid));
	SPAWN(pid) {
		struct ralloc_heap *heap = ralloc_open("lowered", O_RDWR, NULL);

		MUST(heap && !ralloc_unlink("lowered"));
		release_without_memory(heap, lower_memory_max);
	}
	EXPECT_EQ(0, exit_status(pid));
	EXPECT_EQ(0, cgroup_read("lowered", "memory.events", "oom "));
	EXPECT_EQ(0, rmdir("/sys/fs/cgroup/lowered"));
}

TEST_HARNESS_MAIN
