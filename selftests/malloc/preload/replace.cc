// SPDX-License-Identifier: MIT
// A program that replaces the allocation functions for which REPLACE_name is defined. It
// calls each derived function and prints the replacements that the call reached, with their
// size and alignment arguments. The output must not depend on the allocator beneath.
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <dlfcn.h>
#include <malloc.h>
#include <new>

namespace {

char trace[512];
int injected_failure_count;

// Returns false if the call is to fail.
[[maybe_unused]] bool record_call(const char *name, size_t size = 0, size_t align = 0)
{
	size_t length = std::strlen(trace);

	std::snprintf(trace + length, sizeof(trace) - length, " %s(%zu, %zu)", name, size, align);
	return !size || !injected_failure_count || !injected_failure_count--;
}

} // namespace

#define CALL_NEXT(name, ...) ({									\
	static auto next = reinterpret_cast<decltype(&name)>(dlsym(RTLD_NEXT, #name));		\
	next(__VA_ARGS__);									\
})

#ifdef REPLACE_malloc
void *malloc(size_t size) noexcept
{
	return record_call("malloc", size) ? CALL_NEXT(malloc, size) : nullptr;
}
#endif

#ifdef REPLACE_free
void free(void *object) noexcept
{
	record_call("free");
	CALL_NEXT(free, object);
}
#endif

#ifdef REPLACE_realloc
void *realloc(void *object, size_t size) noexcept
{
	return record_call("realloc", size) ? CALL_NEXT(realloc, object, size) : nullptr;
}
#endif

#ifdef REPLACE_memalign
void *memalign(size_t align, size_t size) noexcept
{
	return record_call("memalign", size, align) ? CALL_NEXT(memalign, align, size) : nullptr;
}
#endif

#ifdef REPLACE_aligned_alloc
void *aligned_alloc(size_t align, size_t size) noexcept
{
	return record_call("aligned_alloc", size, align) ? CALL_NEXT(aligned_alloc, align, size) : nullptr;
}
#endif

#ifdef REPLACE_posix_memalign
int posix_memalign(void **result, size_t align, size_t size) noexcept
{
	return record_call("posix_memalign", size, align) ?
		CALL_NEXT(posix_memalign, result, align, size) : ENOMEM;
}
#endif

#ifdef REPLACE_new
void *operator new(size_t size)
{
	record_call("new", size);
	return malloc(size);
}

void *operator new(size_t size, std::align_val_t align)
{
	record_call("new", size, size_t(align));
	return memalign(size_t(align), size);
}
#endif

// The sized forms are left out on purpose: they must reach these.
#pragma GCC diagnostic ignored "-Wsized-deallocation"
#pragma GCC diagnostic ignored "-Wmismatched-new-delete"

#ifdef REPLACE_delete
void operator delete(void *object) noexcept
{
	record_call("delete");
	free(object);
}
#endif

#ifdef REPLACE_delete_array
void operator delete[](void *object) noexcept
{
	record_call("delete[]");
	free(object);
}
#endif

namespace {

// This makes the executable's PLT entry the address of free(), unless free() is replaced.
void (*volatile free_pointer)(void *);

void print_trace(const char *expression, auto function)
{
	char result[sizeof(trace)];

	trace[0] = '\0';
	try {
		function();
	} catch (const std::bad_alloc &) {
		record_call("bad_alloc");
	}
	injected_failure_count = 0;
	std::printf("%s:%s\n", expression, std::strcpy(result, trace));
}

#define TRACE(...) print_trace(#__VA_ARGS__, [] { __VA_ARGS__; })

constexpr std::align_val_t align{256};

void trace_operators()
{
	using std::nothrow;

	TRACE(operator delete(operator new(0)));
	TRACE(operator delete(operator new(40)));
	TRACE(operator delete[](operator new[](40)));
	TRACE(operator delete(operator new(40), 40));
	TRACE(operator delete[](operator new[](40), 40));
	TRACE(operator delete(operator new(40, nothrow), nothrow));
	TRACE(operator delete[](operator new[](40, nothrow), nothrow));
	TRACE(operator delete(operator new(40, align), align));
	TRACE(operator delete[](operator new[](40, align), align));
	TRACE(operator delete(operator new(40, align), 40, align));
	TRACE(operator delete[](operator new[](40, align), 40, align));
	TRACE(operator delete(operator new(40, align, nothrow), align, nothrow));
	TRACE(operator delete[](operator new[](40, align, nothrow), align, nothrow));
}

void trace_failures()
{
	TRACE(injected_failure_count = 1; operator delete(operator new(40)));
	TRACE(injected_failure_count = 1; operator delete(operator new(40, align), align));
	std::set_new_handler([] { record_call("handler"); });
	TRACE(injected_failure_count = 2; operator delete[](operator new[](40)));
	TRACE(injected_failure_count = 2; operator delete[](operator new[](40, align), align));
}

// glibc 2.43 added the sized frees, as calls to free(). Older versions get that here.
template <typename... Sizes> void call_sized_free(const char *name, Sizes... sizes)
{
	auto function = reinterpret_cast<void (*)(void *, Sizes...)>(dlsym(RTLD_DEFAULT, name));

	dlerror();
	print_trace(name, [&] {
		void *object = aligned_alloc(64, 64);

		function ? function(object, sizes...) : free(object);
	});
}

void trace_c_functions()
{
	TRACE(free(calloc(5, 8)));
	TRACE(free(realloc(nullptr, 40)));
	TRACE(free(realloc(realloc(malloc(40), 4000), 0)));
	TRACE(free(reallocarray(reallocarray(nullptr, 5, 8), 50, 8)));
	TRACE(free(memalign(8, 40)));
	TRACE(free(memalign(256, 40)));
	TRACE(free(aligned_alloc(256, 256)));
	TRACE(void *object; if (!posix_memalign(&object, 256, 40)) free(object));
	TRACE(free(valloc(40)));
	TRACE(free(pvalloc(40)));
	TRACE(free(strdup("text")));
	call_sized_free("free_sized", 64UZ);
	call_sized_free("free_aligned_sized", 64UZ, 64UZ);
}

} // namespace

int main()
{
	free_pointer = free;
	trace_operators();
	trace_failures();
	trace_c_functions();
}
