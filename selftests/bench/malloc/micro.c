// SPDX-License-Identifier: MIT
/*
 * micro WHO WORKLOAD: instructions per malloc and free, for whichever allocator is
 * preloaded. The workload runs once to warm up and once for the figure, less the same
 * loop around an allocator that does nothing. With no arguments, list the workloads.
 */
#include <err.h>
#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "support/basics.h"

#define MAX_OBJECTS	100000

struct workload {
	const char *name;
	long (*real)(size_t size, uint32_t count);
	long (*empty)(size_t size, uint32_t count);
	size_t size;
	uint32_t count;
};

static void *objects[MAX_OBJECTS];
static uint32_t order[MAX_OBJECTS];
static char scratch[64 * MiB];

static __always_inline void *keep(void *object)
{
	asm volatile("" : "+r" (object) : : "memory");
	return object;
}

static __always_inline void *get(bool real, size_t size)
{
	char *object = keep(real ? malloc(size) : scratch);

	*object = 1;
	return object;
}

static __always_inline void put(bool real, void *object)
{
	if (real)
		free(object);
	else
		keep(object);
}

static __always_inline void *resize(bool real, void *object, size_t size)
{
	return keep(real ? realloc(object, size) : scratch);
}

static __always_inline long bursts(bool real, size_t size, uint32_t count, bool shuffled)
{
	long done;

	for (done = 0; done < 2 * MAX_OBJECTS; done += count) {
		for (uint32_t i = 0; i < count; i++)
			objects[i] = get(real, size);
		for (uint32_t i = 0; i < count; i++)
			put(real, objects[shuffled ? order[i] : i]);
	}
	return done;
}

static __always_inline long burst(bool real, size_t size, uint32_t count)
{
	return bursts(real, size, count, false);
}

static __always_inline long shuffled(bool real, size_t size, uint32_t count)
{
	return bursts(real, size, count, true);
}

/* Replace at random in a live set. With @bits, sizes go up to 2^@bits times @unit. */
static __always_inline long churn(bool real, size_t unit, unsigned int bits, uint32_t count,
				  long steps)
{
	static uint64_t seed = 1;

	for (long step = 0; step < steps; step++) {
		uint32_t i = random_below(&seed, count);

		put(real, objects[i]);
		objects[i] = get(real, bits ? unit * random_size(&seed, bits) : unit);
	}
	return steps;
}

static __always_inline long replace(bool real, size_t size, uint32_t count)
{
	return churn(real, size, 0, count, 4 * MAX_OBJECTS);
}

static __always_inline long mixed(bool real, size_t bits, uint32_t count)
{
	return churn(real, 1, bits, count, 4 * MAX_OBJECTS);
}

static __always_inline long large(bool real, size_t bits, uint32_t count)
{
	return churn(real, 65000, bits, count, MAX_OBJECTS / 10);
}

static __always_inline long zeroed(bool real, size_t size, uint32_t count)
{
	for (long step = 0; step < MAX_OBJECTS; step++)
		put(real, keep(real ? calloc(count, size) : scratch));
	return MAX_OBJECTS;
}

static __always_inline long aligned(bool real, size_t size, uint32_t align)
{
	for (long step = 0; step < MAX_OBJECTS; step++)
		put(real, keep(real ? memalign(align, size) : scratch));
	return MAX_OBJECTS;
}

static __always_inline long sized(bool real, size_t size, uint32_t count)
{
	for (long step = 0; step < MAX_OBJECTS; step++) {
		void *object = get(real, size * count);

		keep((void *)(real ? malloc_usable_size(object) : size));
		put(real, object);
	}
	return MAX_OBJECTS;
}

/* Grow @count buffers in turn to @size, filling what is added. Counts calls. */
static __always_inline long grow(bool real, size_t size, uint32_t count, bool doubling)
{
	long calls = 0;

	for (size_t total = 0; total < (doubling ? 32 : 2) * MiB; total += count * size) {
		for (size_t old_size = 0, new_size = 40; new_size <= size;
		     new_size = doubling ? 2 * new_size : new_size + 40) {
			for (uint32_t i = 0; i < count; i++, calls++) {
				objects[i] = resize(real, old_size ? objects[i] : NULL, new_size);
				memset((char *)objects[i] + old_size, 1, new_size - old_size);
			}
			old_size = new_size;
		}
		for (uint32_t i = 0; i < count; i++)
			put(real, objects[i]);
	}
	return calls;
}

static __always_inline long append(bool real, size_t size, uint32_t count)
{
	return grow(real, size, count, false);
}

static __always_inline long doubling(bool real, size_t size, uint32_t count)
{
	return grow(real, size, count, true);
}

/* Grow a block of @size by @step_size bytes at a time, writing its last byte. Counts calls. */
static __always_inline long extend(bool real, size_t size, uint32_t step_size)
{
	char *block = get(real, size);

	for (long step = 0; step < MAX_OBJECTS; step++) {
		size += step_size;
		block = resize(real, block, size);
		block[size - 1] = 1;
	}
	put(real, block);
	return MAX_OBJECTS;
}

/*
 * Replace the oldest of @count blocks of @size to twice @size, and write all of the new one.
 * The figure includes the writes: without them, that of an allocator that causes no page
 * fault would be within the noise of timer interrupts.
 */
static __always_inline long cycle(bool real, size_t size, uint32_t count)
{
	static uint64_t seed = 1;
	uint32_t step_count = 3 * count;

	for (uint32_t step = 0; step < step_count + count; step++) {
		size_t block_size = size + random_below(&seed, size);
		void **slot = &objects[step % count];

		put(real, *slot);
		*slot = step < step_count ? get(real, block_size) : NULL;
		if (real && *slot)
			memset(*slot, 1, block_size);
	}
	return step_count;
}

static struct {
	pthread_barrier_t turn;
	uint32_t count;
	bool real;
} handover;

static void *consume(void *unused __attribute__((unused)))
{
	for (long done = 0; done < 2 * MAX_OBJECTS; done += handover.count) {
		pthread_barrier_wait(&handover.turn);
		if (handover.real)
			for (uint32_t i = 0, count = handover.count; i < count; i++)
				put(true, objects[i]);
		else
			for (uint32_t i = 0, count = handover.count; i < count; i++)
				put(false, objects[i]);
		pthread_barrier_wait(&handover.turn);
	}
	return NULL;
}

static __always_inline long cross_thread(bool real, size_t size, uint32_t count)
{
	pthread_t consumer;
	long done;

	handover.count = count;
	handover.real = real;
	pthread_barrier_init(&handover.turn, NULL, 2);
	pthread_create(&consumer, NULL, consume, NULL);
	for (done = 0; done < 2 * MAX_OBJECTS; done += count) {
		for (uint32_t i = 0; i < count; i++)
			objects[i] = get(real, size);
		pthread_barrier_wait(&handover.turn);
		pthread_barrier_wait(&handover.turn);
	}
	pthread_join(consumer, NULL);
	return done;
}

struct thread_call {
	long (*run)(size_t size, uint32_t count);
	size_t size;
	uint32_t count;
	long operations;
};

static void *run_thread_call(void *argument)
{
	struct thread_call *call = argument;

	call->operations = call->run(call->size, call->count);
	return NULL;
}

static long run_in_thread_after_vfork(struct thread_call call)
{
	pid_t child = vfork();
	pthread_t thread;

	if (!child)
		_exit(0);
	if (exit_status(child) || pthread_create(&thread, NULL, run_thread_call, &call))
		errx(1, "vfork() or pthread_create() failed");
	pthread_join(thread, NULL);
	return call.operations;
}

#define VARIANT(name, real)						\
static long name##_##real(size_t size, uint32_t count)			\
{									\
	return name(real, size, count);					\
}

VARIANT(burst, 0) VARIANT(burst, 1)
VARIANT(shuffled, 0) VARIANT(shuffled, 1)
VARIANT(replace, 0) VARIANT(replace, 1)
VARIANT(mixed, 0) VARIANT(mixed, 1)
VARIANT(large, 0) VARIANT(large, 1)
VARIANT(zeroed, 0) VARIANT(zeroed, 1)
VARIANT(aligned, 0) VARIANT(aligned, 1)
VARIANT(sized, 0) VARIANT(sized, 1)
VARIANT(append, 0) VARIANT(append, 1)
VARIANT(doubling, 0) VARIANT(doubling, 1)
VARIANT(extend, 0) VARIANT(extend, 1)
VARIANT(cycle, 0) VARIANT(cycle, 1)
VARIANT(cross_thread, 0) VARIANT(cross_thread, 1)

static __always_inline long burst_after_vfork(bool real, size_t size, uint32_t count)
{
	return run_in_thread_after_vfork((struct thread_call) {
		.run = real ? burst_1 : burst_0, .size = size, .count = count });
}

VARIANT(burst_after_vfork, 0) VARIANT(burst_after_vfork, 1)

static const struct workload workloads[] = {
	{ "pair-24", burst_1, burst_0, 24, 1 },
	{ "pair-512", burst_1, burst_0, 512, 1 },
	{ "pair-5000", burst_1, burst_0, 5000, 1 },
	{ "burst-64x100", burst_1, burst_0, 64, 100 },
	{ "burst-512x1000", burst_1, burst_0, 512, 1000 },
	{ "burst-64x10000", burst_1, burst_0, 64, 10000 },
	{ "burst-64x30000", burst_1, burst_0, 64, 30000 },
	{ "burst-64x100000", burst_1, burst_0, 64, MAX_OBJECTS },
	{ "burst-200x100000", burst_1, burst_0, 200, MAX_OBJECTS },
	{ "shuffled-64x10000", shuffled_1, shuffled_0, 64, 10000 },
	{ "shuffled-64x30000", shuffled_1, shuffled_0, 64, 30000 },
	{ "shuffled-64x100000", shuffled_1, shuffled_0, 64, MAX_OBJECTS },
	{ "shuffled-136x3000", shuffled_1, shuffled_0, 136, 3000 },
	{ "shuffled-1360x30000", shuffled_1, shuffled_0, 1360, 30000 },
	{ "replace-96x100000", replace_1, replace_0, 96, MAX_OBJECTS },
	{ "mixed-1K", mixed_1, mixed_0, 10, 20000 },
	{ "mixed-32K", mixed_1, mixed_0, 15, 5000 },
	{ "calloc-256", zeroed_1, zeroed_0, 256, 1 },
	{ "calloc-13600", zeroed_1, zeroed_0, 136, 100 },
	{ "aligned-136", aligned_1, aligned_0, 136, 64 },
	{ "aligned-1360", aligned_1, aligned_0, 1360, 512 },
	{ "usable-136", sized_1, sized_0, 136, 1 },
	{ "usable-1360", sized_1, sized_0, 136, 10 },
	{ "realloc-append-1", append_1, append_0, 256 * KiB, 1 },
	{ "realloc-append-50", append_1, append_0, 8 * KiB, 50 },
	{ "realloc-double-1", doubling_1, doubling_0, MiB, 1 },
	{ "realloc-double-50", doubling_1, doubling_0, 64 * KiB, 50 },
	{ "realloc-step-6M", extend_1, extend_0, 6 * MiB, 16 },
	{ "realloc-step-48M", extend_1, extend_0, 48 * MiB, 16 },
	{ "thread-after-vfork", burst_after_vfork_1, burst_after_vfork_0, 64, 1 },
	{ "cross-thread-128x1000", cross_thread_1, cross_thread_0, 128, 1000 },
	{ "large-1M", large_1, large_0, 4, 20 },
	{ "large-16M", large_1, large_0, 8, 20 },
	{ "cycle-3Mx4", cycle_1, cycle_0, 3 * MiB, 4 },
	{ "cycle-12Mx2", cycle_1, cycle_0, 12 * MiB, 2 },
	{ "cycle-33Mx1", cycle_1, cycle_0, 33 * MiB, 1 },
};

static double cost(long (*run)(size_t size, uint32_t count), const struct workload *workload)
{
	uint64_t start;
	long operations;

	memset(objects, 0, sizeof(objects));
	run(workload->size, workload->count);
	start = now_ns();
	operations = run(workload->size, workload->count);
	return (double)(now_ns() - start) / operations;
}

int main(int argc, char **argv)
{
	for (size_t i = 0; i < sizeof(workloads) / sizeof(*workloads); i++) {
		const struct workload *workload = &workloads[i];
		uint64_t seed = 3;
		char name[64];
		double empty;

		snprintf(name, sizeof(name), "micro/%s", workload->name);
		if (argc == 1) {
			puts(name);
		} else if (argc == 3 && !strcmp(argv[2], name)) {
			shuffle(order, workload->count, &seed);
			empty = cost(workload->empty, workload);
			report(name, "instructions", argv[1], cost(workload->real, workload) - empty);
			return 0;
		}
	}
	if (argc > 1)
		errx(2, "usage: micro [WHO WORKLOAD]");
	return 0;
}
