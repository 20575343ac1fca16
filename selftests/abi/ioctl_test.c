// SPDX-License-Identifier: MIT
/* The commands, and the error that each kind of bad argument gets. */
#include <ralloc/classes.h>
#include <sys/stat.h>

#include "fixture.h"

TEST(device_is_for_root_alone)
{
	struct stat st;

	ASSERT_EQ(0, stat(RALLOC_DEVICE, &st));
	EXPECT_EQ(S_IFCHR | 0600, (int)st.st_mode);
}

TEST(argument_sizes_and_flags)
{
	struct raw raw = { .fd = open(RALLOC_DEVICE, O_RDWR) };
	struct {
		struct ralloc_ioc_version known;
		uint64_t future;
	} arg = {};

	EXPECT_EQ(0, raw_call(&raw, RALLOC_IOC_VERSION, &arg));
	EXPECT_EQ(RALLOC_ABI_VERSION, (int)arg.known.abi);
	EXPECT_EQ(getpagesize(), (int)arg.known.page_size);

	EXPECT_EQ(EMSGSIZE, raw_ioctl(&raw, RALLOC_IOC_VERSION, &arg, sizeof(arg.known) - 1));
	EXPECT_EQ(E2BIG, raw_ioctl(&raw, RALLOC_IOC_VERSION, &arg, UINT32_MAX));
	arg.future = 1;
	EXPECT_EQ(E2BIG, raw_call(&raw, RALLOC_IOC_VERSION, &arg));
	arg.known.head.flags = 1U << 31;
	EXPECT_EQ(EOPNOTSUPP, raw_call(&raw, RALLOC_IOC_VERSION, &arg.known));
	EXPECT_EQ(ENOTTY, raw_call(&raw, _IO(RALLOC_IOC_TYPE, 31), &arg));
	EXPECT_EQ(ENOTTY, raw_call(&raw, _IO(RALLOC_IOC_TYPE, 255), &arg));
	EXPECT_EQ(ENOTTY, raw_call(&raw, _IO(RALLOC_IOC_TYPE - 1, 0), &arg));
	EXPECT_EQ(-1, ioctl(raw.fd, RALLOC_IOC_VERSION, NULL));
	EXPECT_EQ(EFAULT, errno);
}

TEST(create_checks_its_arguments)
{
	struct raw raw = { .fd = open(RALLOC_DEVICE, O_RDWR) };
	struct ralloc_ioc_create create = { .limit = RALLOC_MAX_LIMIT + 1 };

	EXPECT_EQ(EBADFD, raw_simple(&raw, RALLOC_IOC_CHECK));
	EXPECT_EQ(EOVERFLOW, raw_call(&raw, RALLOC_IOC_CREATE, &create));
	create.limit = RALLOC_MIN_LIMIT - 1;
	EXPECT_EQ(EDOM, raw_call(&raw, RALLOC_IOC_CREATE, &create));
	create.limit = MiB;
	create.base = GiB + 1;
	EXPECT_EQ(EDOM, raw_call(&raw, RALLOC_IOC_CREATE, &create));
	create.base = -4096ULL;
	EXPECT_EQ(EDOM, raw_call(&raw, RALLOC_IOC_CREATE, &create));
	create.base = 0;
	EXPECT_EQ(0, raw_call(&raw, RALLOC_IOC_CREATE, &create));
	EXPECT_EQ(EBADFD, raw_call(&raw, RALLOC_IOC_CREATE, &create));
}

TEST_F(heap, batches_of_every_kind_of_size)
{
	static const size_t sizes[] = { 0, 1, 48, 512, 4097, 40 * KiB, 300 * KiB };
	uint64_t objects[100];

	for (size_t s = 0; s < ARRAY_SIZE(sizes); s++) {
		uint64_t each = sizes[s] > self->raw.layout.max_cached ? sizes[s] :
				ralloc_class_size(ralloc_size_class(sizes[s] ?: 1));

		ASSERT_EQ(0, raw_alloc(&self->raw, sizes[s], objects, 100));
		EXPECT_EQ(100 * each, raw_stats(&self->raw).live);
		for (int i = 0; i < 100; i++)
			memset((void *)(uintptr_t)objects[i], i, sizes[s]);
		for (int i = 0; i < 100; i++)
			ASSERT_TRUE(all_bytes((void *)(uintptr_t)objects[i], i, sizes[s] % 5000));
		ASSERT_EQ(0, raw_free(&self->raw, objects, 100));
	}
	EXPECT_EQ(0U, raw_stats(&self->raw).live);
	EXPECT_EQ(0, raw_simple(&self->raw, RALLOC_IOC_GC));
	EXPECT_EQ(0U, raw_stats(&self->raw).held);
}

TEST_F(heap, alloc_checks_its_arguments)
{
	uint64_t object;
	struct ralloc_ioc_alloc arg = { .bytes = 8, .objects = (uintptr_t)&object, .count = 1 };

	EXPECT_EQ(EOVERFLOW, raw_alloc(&self->raw, UINT64_MAX - 7, &object, 1));
	EXPECT_EQ(ENOMEM, raw_alloc(&self->raw, LIMIT + 1, &object, 1));
	EXPECT_EQ(ERANGE, raw_alloc(&self->raw, 8, &object, RALLOC_MAX_COUNT + 1));
	EXPECT_EQ(EFAULT, raw_alloc(&self->raw, 8, NULL, 1));
	arg.align = 24;
	EXPECT_EQ(EDOM, raw_call(&self->raw, RALLOC_IOC_ALLOC, &arg));
	arg.align = 0;
	arg.reserved = 1;
	EXPECT_EQ(EOPNOTSUPP, raw_call(&self->raw, RALLOC_IOC_ALLOC, &arg));
	EXPECT_EQ(0U, raw_stats(&self->raw).live);
}

TEST_F(heap, each_bad_pointer_has_its_error)
{
	static const size_t sizes[] = { 48, 100 * KiB, MiB };
	uint64_t object, bad = (uintptr_t)&object;

	EXPECT_EQ(ENXIO, raw_free(&self->raw, &bad, 1));
	EXPECT_EQ(EFAULT, raw_free(&self->raw, NULL, 1));
	EXPECT_EQ(ERANGE, raw_free(&self->raw, &bad, RALLOC_MAX_COUNT + 1));

	for (size_t s = 0; s < ARRAY_SIZE(sizes); s++) {
		ASSERT_EQ(0, raw_alloc(&self->raw, sizes[s], &object, 1));
		bad = object + 16;
		EXPECT_EQ(EINVAL, raw_free(&self->raw, &bad, 1));
		bad = object + sizes[s] - 1;
		EXPECT_EQ(EINVAL, raw_free(&self->raw, &bad, 1));
		EXPECT_EQ(0, raw_free(&self->raw, &object, 1));
		/* In a cache, and then after its pages have gone back. */
		EXPECT_EQ(EALREADY, raw_free(&self->raw, &object, 1));
		EXPECT_EQ(0, raw_simple(&self->raw, RALLOC_IOC_GC));
		EXPECT_EQ(EALREADY, raw_free(&self->raw, &object, 1));
	}
}

TEST_F(heap, a_batch_stops_at_its_first_bad_pointer)
{
	uint64_t objects[4];
	struct ralloc_ioc_free arg = { .objects = (uintptr_t)objects, .count = 4 };

	ASSERT_EQ(0, raw_alloc(&self->raw, 64, objects, 4));
	objects[2] = objects[0];
	EXPECT_EQ(EALREADY, raw_call(&self->raw, RALLOC_IOC_FREE, &arg));
	EXPECT_EQ(2U, arg.done);
	EXPECT_EQ(2 * 64U, raw_stats(&self->raw).live);
}

TEST_F(heap, a_full_heap_refuses_and_recovers)
{
	static uint64_t objects[LIMIT / (64 * KiB) + 1];
	struct ralloc_ioc_alloc arg = {
		.bytes = 64 * KiB,
		.objects = (uintptr_t)objects,
		.count = ARRAY_SIZE(objects),
	};

	EXPECT_EQ(ENOMEM, raw_call(&self->raw, RALLOC_IOC_ALLOC, &arg));
	EXPECT_EQ(ARRAY_SIZE(objects) - 1, arg.done);
	EXPECT_EQ(0, raw_free(&self->raw, objects, arg.done));
	/* Cached objects and parked runs must merge into one. */
	EXPECT_EQ(0, raw_alloc(&self->raw, LIMIT, objects, 1));
}

TEST_F(heap, refill_and_flush_work_on_the_mapped_stack)
{
	struct ralloc_mapped_stack *stack = raw_stack(&self->raw, 0, 64);
	struct ralloc_ioc_cache arg = { .size_class = ralloc_size_class(64) };
	uint64_t object;

	ASSERT_EQ(0, raw_call(&self->raw, RALLOC_IOC_REFILL, &arg));
	ASSERT_GT(stack->top, raw_bounds(&self->raw, 0, 64)->base);
	ASSERT_EQ(0, raw_call(&self->raw, RALLOC_IOC_FLUSH, &arg));
	EXPECT_EQ(arg.object, raw_slots(&self->raw, 0)[stack->top - 1]);
	ASSERT_EQ(0, raw_alloc(&self->raw, 64, &object, 1));
	EXPECT_EQ(arg.object, object);

	arg.size_class = 0;
	EXPECT_EQ(EDOM, raw_call(&self->raw, RALLOC_IOC_REFILL, &arg));
	arg.size_class = ralloc_size_class(self->raw.layout.max_cached) + 1;
	EXPECT_EQ(EDOM, raw_call(&self->raw, RALLOC_IOC_FLUSH, &arg));
}

TEST_F(heap, gc_steps_empty_an_idle_stack)
{
	struct ralloc_ioc step = { .flags = RALLOC_GC_STEP };
	uint64_t object;

	ASSERT_EQ(0, raw_alloc(&self->raw, 64, &object, 1));
	for (int i = 0; i < 5; i++)
		ASSERT_EQ(0, raw_call(&self->raw, RALLOC_IOC_GC, &step));
	EXPECT_EQ(0U, raw_stats(&self->raw).cached);
	EXPECT_EQ(64U, raw_stats(&self->raw).live);
	EXPECT_LE(5U, raw_stats(&self->raw).gc_steps);
}

TEST_HARNESS_MAIN
