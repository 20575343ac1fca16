/* SPDX-License-Identifier: MIT */
/* ralloc and Boost.Interprocess behind one interface. Forked children can use both. */
#ifndef RALLOC_BENCH_SHARED_ALLOCATORS_HPP
#define RALLOC_BENCH_SHARED_ALLOCATORS_HPP

#include <boost/interprocess/managed_shared_memory.hpp>

#include "bench.hpp"

namespace ipc = boost::interprocess;

template <void *(*Alloc)(ralloc_heap *, size_t)> struct Ralloc {
	ralloc_heap *heap = new_heap();

	~Ralloc() { ralloc_close(heap); }
	void *alloc(size_t size) { return Alloc(heap, size); }
	void free(void *obj) { ralloc_free(heap, obj); }
};

struct Boost {
	static constexpr const char *name = "ralloc-bench";
	ipc::managed_shared_memory segment{ ipc::create_only, name, size_t(768) << 20 };

	Boost() { ipc::shared_memory_object::remove(name); }
	void *alloc(size_t size) { return segment.allocate(size, std::nothrow); }
	void free(void *obj) { segment.deallocate(obj); }
};

#endif
