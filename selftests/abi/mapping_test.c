// SPDX-License-Identifier: MIT
/* What the mappings allow, and what garbage in them can do. */
#include <sys/syscall.h>

#include "fixture.h"
#include "support/system.h"

static void *map(struct raw *raw, size_t size, int prot, int flags, uint64_t offset)
{
	return mmap(NULL, size, prot, flags, raw->fd, offset);
}

TEST_F(heap, bad_mappings_are_refused)
{
	struct raw *raw = &self->raw;

	EXPECT_EQ(MAP_FAILED, map(raw, LIMIT, PROT_READ, MAP_SHARED, RALLOC_MMAP_DATA));
	EXPECT_EQ(MAP_FAILED, map(raw, 4096, PROT_READ, MAP_SHARED, RALLOC_MMAP_MEMBER));
	EXPECT_EQ(MAP_FAILED, map(raw, 4096, PROT_READ, MAP_PRIVATE, RALLOC_MMAP_MAP));
	EXPECT_EQ(MAP_FAILED, map(raw, 4096, PROT_READ, MAP_SHARED, RALLOC_MMAP_MAP + 4096));
	EXPECT_EQ(MAP_FAILED, map(raw, LIMIT, PROT_READ, MAP_SHARED, RALLOC_MMAP_MAP));
	EXPECT_EQ(MAP_FAILED, map(raw, 16 * LIMIT, PROT_READ, MAP_SHARED, RALLOC_MMAP_TAGS));
}

TEST_F(heap, the_page_map_stays_read_only)
{
	struct raw *raw = &self->raw;
	size_t size = raw->layout.map_size;
	struct ralloc_map_entry *entries = map(raw, size, PROT_READ, MAP_SHARED, RALLOC_MMAP_MAP);
	uint64_t object;

	ASSERT_NE(MAP_FAILED, entries);
	EXPECT_EQ(-1, mprotect(entries, size, PROT_READ | PROT_WRITE));
	EXPECT_EQ(MAP_FAILED, map(raw, size, PROT_READ | PROT_WRITE, MAP_SHARED, RALLOC_MMAP_MAP));

	ASSERT_EQ(0, raw_alloc(raw, 48, &object, 1));
	EXPECT_EQ(3, (uint8_t)entries[(object - raw->layout.base) / getpagesize()].bound);
}

TEST_F(heap, the_anchor_cannot_be_split_moved_or_inherited)
{
	struct raw *raw = &self->raw;
	size_t size = raw->layout.member_size;
	void *elsewhere = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	uint64_t object;
	pid_t child;

	EXPECT_EQ(-1, munmap(raw->member, getpagesize()));
	EXPECT_EQ(MAP_FAILED, mremap(raw->member, size, size, MREMAP_MAYMOVE | MREMAP_FIXED,
				     elsewhere));
	EXPECT_EQ(-1, madvise(raw->member, size, MADV_DOFORK));
	child = fork();
	if (!child)
		_exit(raw_alloc(raw, 8, &object, 1));
	EXPECT_EQ(ENOTCONN, exit_status(child));
	EXPECT_EQ(0, raw_alloc(raw, 8, &object, 1));
}

TEST_F(heap, a_garbled_stack_is_reported_once)
{
	struct ralloc_mapped_stack *stack = raw_stack(&self->raw, 0, 64);
	struct ralloc_mapped_bounds *bounds = raw_bounds(&self->raw, 0, 64);
	uint32_t *fields[] = { &stack->top, &stack->low, &bounds->end, &bounds->base };
	uint64_t object;

	ASSERT_EQ(0, raw_alloc(&self->raw, 64, &object, 1));
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		*fields[i] = 0x5a5a;
		EXPECT_EQ(EUCLEAN, raw_alloc(&self->raw, 64, &object, 1));
		EXPECT_EQ(0, raw_alloc(&self->raw, 64, &object, 1));
	}
}

TEST_F(heap, a_live_object_planted_in_a_stack_is_neither_served_nor_freed)
{
	struct ralloc_mapped_stack *stack = raw_stack(&self->raw, 0, 64);
	uint64_t *slots = raw_slots(&self->raw, 0), live, object;

	ASSERT_EQ(0, raw_alloc(&self->raw, 64, &live, 1));
	slots[stack->top - 1] = live;
	EXPECT_EQ(EUCLEAN, raw_alloc(&self->raw, 64, &object, 1));
	slots[stack->top - 1] = live;
	EXPECT_EQ(0, raw_simple(&self->raw, RALLOC_IOC_GC));
	EXPECT_EQ(EUCLEAN, raw_alloc(&self->raw, 64, &object, 1));
	EXPECT_EQ(0, raw_free(&self->raw, &live, 1));
}

TEST_F(heap, garbage_costs_only_what_was_cached_until_the_member_leaves)
{
	struct raw *raw = &self->raw;
	uint64_t keep, objects[64], seed = 1;
	int reports = 0;

	ASSERT_EQ(0, raw_alloc(raw, 64, &keep, 1));
	for (int round = 0; round < 300; round++) {
		size_t size = random_size(&seed, 10);
		int error = raw_alloc(raw, size, objects, 1) ?: raw_free(raw, objects, 1);

		ASSERT_TRUE(!error || error == EUCLEAN);
		reports += !!error;
		for (int i = 0; i < 64; i++)
			raw_slots(raw, 0)[random_below(&seed, 2048)] =
				i % 2 ? keep + 16 * random_below(&seed, 4096) : seed;
		if (round % 16 == 0) {
			ASSERT_EQ(0, raw_simple(raw, RALLOC_IOC_GC));
			ASSERT_EQ(0, raw_simple(raw, RALLOC_IOC_CHECK));
		}
	}
	EXPECT_GT(reports, 0);

	ASSERT_EQ(0, munmap(raw->member, raw->layout.member_size));
	raw->member = NULL;
	ASSERT_EQ(0, raw_simple(raw, RALLOC_IOC_GC));
	EXPECT_EQ(64U, raw_stats(raw).live);
}

TEST_F(heap, the_validator_notices_overwritten_tags)
{
	struct raw *raw = &self->raw;
	uint16_t *tags = map(raw, raw->layout.tags_size, PROT_READ | PROT_WRITE, MAP_SHARED,
			     RALLOC_MMAP_TAGS);
	uint64_t object;

	ASSERT_EQ(0, raw_alloc(raw, MiB, &object, 1));
	ASSERT_EQ(RALLOC_TAG_HEAP, tags[0]);
	tags[0] = RALLOC_TAG_FREE;
	EXPECT_EQ(EUCLEAN, raw_simple(raw, RALLOC_IOC_CHECK));
	tags[0] = RALLOC_TAG_HEAP;
}

TEST_F(heap, a_mapping_alone_keeps_the_module_loaded)
{
	struct raw *raw = &self->raw;

	close(raw->fd);
	EXPECT_EQ(-1, syscall(SYS_delete_module, "ralloc", O_NONBLOCK));
	EXPECT_EQ(EWOULDBLOCK, errno);
	raw->fd = open(RALLOC_DEVICE, O_RDWR);
}

TEST(memory_and_metadata_are_charged_to_the_cgroup)
{
	long before, kernel;
	uint64_t object;
	struct raw raw;

	ASSERT_EQ(0, cgroup_enter("charged", 0));
	before = cgroup_read("charged", "memory.current", "");
	ASSERT_EQ(0, raw_open(&raw, GiB));
	ASSERT_EQ(0, raw_alloc(&raw, 32 * MiB, &object, 1));
	EXPECT_GT(cgroup_read("charged", "memory.current", "") - before, (long)(31 * MiB));

	/* Touching the stacks of caches that do not exist allocates at most page tables. */
	kernel = cgroup_read("charged", "memory.current", "");
	memset(raw.member + RALLOC_CPU0_OFFSET, 0, raw.layout.member_size - RALLOC_CPU0_OFFSET);
	EXPECT_LT(cgroup_read("charged", "memory.current", "") - kernel, (long)(MiB / 2));

	ASSERT_EQ(0, raw_free(&raw, &object, 1));
	ASSERT_EQ(0, raw_simple(&raw, RALLOC_IOC_GC));
	EXPECT_LT(cgroup_read("charged", "memory.current", "") - before, (long)(4 * MiB));
}

TEST_HARNESS_MAIN
