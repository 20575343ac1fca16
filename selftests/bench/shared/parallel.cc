// SPDX-License-Identifier: MIT
/*
 * Wall time with a process on each CPU, all in one heap, beside Boost.Interprocess.
 * Every figure is one process's time per object, its loop and a write included.
 */
#include <atomic>
#include <vector>

#include "allocators.hpp"
#include "parallel.hpp"

static constexpr size_t OBJECTS = 200000, RING = 1024;

struct Ring {
	alignas(128) std::atomic<size_t> head;
	alignas(128) std::atomic<size_t> tail;
	alignas(128) void *objs[RING];
};

template <class Allocator> static void *written(Allocator &allocator, size_t size)
{
	void *obj = allocator.alloc(size);

	require(obj, "allocating");
	*static_cast<volatile char *>(obj) = 1;
	return obj;
}

/* Each process allocates batches and frees them itself. */
template <class Allocator> static double apart(int cpus, size_t size, size_t batch)
{
	std::vector<void *> objs(batch);
	Allocator allocator;

	return on_each_cpu(cpus, OBJECTS, [&](int) {
		for (size_t done = 0; done < OBJECTS; done += batch) {
			for (void *&obj : objs)
				obj = written(allocator, size);
			for (void *obj : objs)
				allocator.free(obj);
		}
	});
}

/* Processes pair up, and one frees what the other allocates, @batch at a time. */
template <class Allocator> static double streaming(int cpus, size_t size, size_t batch)
{
	Ring *rings = shared_array<Ring>(cpus / 2);
	Allocator allocator;

	return on_each_cpu(cpus / 2 * 2, OBJECTS, [&](int cpu) {
		Ring &ring = rings[cpu / 2];
		std::atomic<size_t> &own_index = cpu % 2 ? ring.head : ring.tail;

		for (size_t at = own_index, end = at + OBJECTS; at < end; own_index = at += batch) {
			while (cpu % 2 ? ring.tail == at : at + batch - ring.head > RING)
				;
			for (size_t i = at; i < at + batch; i++) {
				if (cpu % 2)
					allocator.free(ring.objs[i % RING]);
				else
					ring.objs[i % RING] = written(allocator, size);
			}
		}
	});
}

int main()
{
	using Ours = Ralloc<ralloc_alloc_owned>;
	int cpus = sysconf(_SC_NPROCESSORS_ONLN);

	auto compare = [&](const char *how, size_t size, size_t batch, auto ours, auto boost) {
		std::string name = std::string(how) + " " + size_name(size) + " x" +
				   std::to_string(batch);

		report(name, clock_metric(), "ralloc", ours(cpus, size, batch));
		report(name, clock_metric(), "boost", boost(cpus, size, batch));
	};

	for (size_t size : { 64, 1000, 4096 }) {
		for (size_t batch : { 1, 100, 10000 })
			compare("apart", size, batch, apart<Ours>, apart<Boost>);
		compare("streaming", size, 50, streaming<Ours>, streaming<Boost>);
	}
}
