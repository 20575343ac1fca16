// SPDX-License-Identifier: MIT
/*
 * C++'s new and delete, under their mangled names, and C's sized frees.
 *
 * Each of these is specified as a call to a more basic function that a program may replace:
 * new[] calls new, which calls malloc(). So each has a general version, which makes that
 * call through the dynamic linker. If the process replaces nothing, a constructor selects
 * direct versions, which contain the fast paths.
 *
 * The nothrow forms and the aligned deletes stay the C++ runtime's, and reallocarray()
 * stays libc's. They only pass their arguments on to a replaceable function.
 */
#include <dlfcn.h>
#include <malloc.h>
#include <stdlib.h>

#include "object.h"
#include "symbols.h"

export void *new_one(size_t size) __asm__("_Znwm");
export void *new_array(size_t size) __asm__("_Znam");
export void *new_aligned(size_t size, size_t align) __asm__("_ZnwmSt11align_val_t");
export void *new_aligned_array(size_t size, size_t align) __asm__("_ZnamSt11align_val_t");

export void delete_one(void *ptr) __asm__("_ZdlPv");
export void delete_array(void *ptr) __asm__("_ZdaPv");
export void delete_sized(void *ptr, size_t size) __asm__("_ZdlPvm");
export void delete_sized_array(void *ptr, size_t size) __asm__("_ZdaPvm");

typedef void new_handler_fn(void);

/* The runtime may have come with a plugin, and then is not next in the search order. */
static void *find_runtime_symbol(const char *name)
{
	static const char *const runtimes[] = { "libstdc++.so.6", "libc++.so.1" };
	void *symbol = dlsym(RTLD_NEXT, name);

	for (size_t i = 0; !symbol && i < ARRAY_SIZE(runtimes); i++) {
		void *runtime = dlopen(runtimes[i], RTLD_LAZY | RTLD_NOLOAD);

		symbol = runtime ? dlsym(runtime, name) : NULL;
	}
	return symbol;
}

/* Run the new-handler, or throw std::bad_alloc if there is none. Only C++ can do either. */
[[gnu::cold]] static void handle_failed_new(size_t size)
{
	new_handler_fn *(*get_handler)(void) = find_runtime_symbol("_ZSt15get_new_handlerv");
	new_handler_fn *handler = get_handler ? get_handler() : NULL;

	if (!handler)
		handler = find_runtime_symbol("_ZSt17__throw_bad_allocv");
	if (!handler)
		die("out of memory, with no C++ runtime to throw from, for size", (void *)size);
	handler();
}

static void *new_one_general(size_t size)
{
	void *obj;

	for (obj = malloc(size ?: 1); !obj; obj = malloc(size ?: 1))
		handle_failed_new(size);
	return obj;
}

static void *new_array_general(size_t size)
{
	return new_one(size);
}

static void *new_aligned_without_runtime(size_t size, size_t align)
{
	void *obj;

	while (posix_memalign(&obj, align < sizeof(obj) ? sizeof(obj) : align, size ?: 1))
		handle_failed_new(size);
	return obj;
}

/* Whether this calls posix_memalign() or aligned_alloc() depends on the runtime's build. */
static void *new_aligned_general(size_t size, size_t align)
{
	static void *(*cached_function)(size_t size, size_t align);
	void *(*function)(size_t size, size_t align) = load_relaxed(cached_function);

	if (!function) {
		function = find_runtime_symbol("_ZnwmSt11align_val_t");
		function = function ?: new_aligned_without_runtime;
		store_relaxed(cached_function, function);
	}
	return function(size, align);
}

/* is_library_interposed() checks only functions that have a PLT slot. */
[[gnu::used]] static void *reference_aligned_alloc(size_t align, size_t size)
{
	return aligned_alloc(align, size);
}

static void *new_aligned_array_general(size_t size, size_t align)
{
	return new_aligned(size, align);
}

static void call_free(void *ptr)
{
	free(ptr);
}

static void call_delete_one(void *ptr)
{
	delete_one(ptr);
}

static void call_delete_array(void *ptr)
{
	delete_array(ptr);
}

static noinline void *new_slow(size_t size)
{
	return alloc_object_slow(size, 0, false) ?: new_one_general(size);
}

static void *new_direct(size_t size)
{
	void *obj;

	return likely(pop_object(size, &obj)) ? obj : new_slow(size);
}

static void *new_aligned_direct(size_t size, size_t align)
{
	return memalign(align, size) ?: new_aligned_general(size, align);
}

static void free_direct(void *ptr)
{
	free_object(ptr);
}

/* The general versions are correct before the constructor has run, too. */
static void *(*selected_new_one)(size_t size) = new_one_general;
static void *(*selected_new_array)(size_t size) = new_array_general;
static void *(*selected_new_aligned)(size_t size, size_t align) = new_aligned_general;
static void *(*selected_new_aligned_array)(size_t size, size_t align) = new_aligned_array_general;
static void (*selected_call_free)(void *ptr) = call_free;
static void (*selected_call_delete_one)(void *ptr) = call_delete_one;
static void (*selected_call_delete_array)(void *ptr) = call_delete_array;

/* An earlier constructor may have started threads, which see either version of each. */
[[gnu::constructor]] static void select_direct_versions(void)
{
	if (is_library_interposed())
		return;
	store_relaxed(selected_new_one, new_direct);
	store_relaxed(selected_new_array, new_direct);
	store_relaxed(selected_new_aligned, new_aligned_direct);
	store_relaxed(selected_new_aligned_array, new_aligned_direct);
	store_relaxed(selected_call_free, free_direct);
	store_relaxed(selected_call_delete_one, free_direct);
	store_relaxed(selected_call_delete_array, free_direct);
}

void *new_one(size_t size)
{
	return selected_new_one(size);
}

void *new_array(size_t size)
{
	return selected_new_array(size);
}

void *new_aligned(size_t size, size_t align)
{
	return selected_new_aligned(size, align);
}

void *new_aligned_array(size_t size, size_t align)
{
	return selected_new_aligned_array(size, align);
}

void delete_one(void *ptr)
{
	selected_call_free(ptr);
}

void delete_array(void *ptr)
{
	selected_call_delete_one(ptr);
}

void delete_sized(void *ptr, size_t)
{
	selected_call_delete_one(ptr);
}

void delete_sized_array(void *ptr, size_t)
{
	selected_call_delete_array(ptr);
}

export void free_sized(void *ptr, size_t)
{
	selected_call_free(ptr);
}

export void free_aligned_sized(void *ptr, size_t, size_t)
{
	selected_call_free(ptr);
}
