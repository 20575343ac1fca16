// SPDX-License-Identifier: MIT
#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <malloc.h>

#include "libc_fallback.h"
#include "system.h"

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_memalign(size_t align, size_t size);
int __libc_mallopt(int parameter, int value);
void __libc_free(void *ptr);
struct mallinfo __libc_mallinfo(void);

size_t libc_alloc_count;

void *libc_alloc(size_t size, size_t align, bool zero)
{
	__atomic_fetch_add(&libc_alloc_count, 1, __ATOMIC_RELAXED);
	if (align)
		return __libc_memalign(align, size);
	return zero ? __libc_calloc(1, size) : __libc_malloc(size);
}

/* A program can also call libc's allocator by its __libc_ names. */
static bool libc_in_use(void)
{
	static bool in_use;
	struct mallinfo info;

	if (load_relaxed(in_use) || load_relaxed(libc_alloc_count))
		return true;
	info = __libc_mallinfo();
	if (info.arena || info.hblks)
		store_relaxed(in_use, true);
	return info.arena || info.hblks;
}

/* For functions that have no __libc_ name. The next definition could be another allocator's. */
static void *find_libc_symbol(void **cache, const char *name)
{
	void *symbol = load_relaxed(*cache) ?: dlsym(dlopen(LIBC_SO, RTLD_LAZY | RTLD_NOLOAD), name);

	store_relaxed(*cache, symbol);
	return symbol;
}

size_t libc_get_size(void *ptr)
{
	static void *symbol;

	if (!libc_in_use())
		die_of_bad_pointer(ENXIO, ptr);
	return ((typeof(&malloc_usable_size))find_libc_symbol(&symbol, "malloc_usable_size"))(ptr);
}

void libc_free(void *ptr)
{
	if (!libc_in_use())
		die_of_bad_pointer(ENXIO, ptr);
	__libc_free(ptr);
}

/* The first call of libc's allocator makes a system call, so these two do not make it. */
bool libc_trim(size_t pad)
{
	static void *symbol;

	return load_relaxed(libc_alloc_count) &&
	       ((typeof(&malloc_trim))find_libc_symbol(&symbol, "malloc_trim"))(pad);
}

struct mallinfo2 libc_get_usage(void)
{
	static void *symbol;

	if (!load_relaxed(libc_alloc_count))
		return (struct mallinfo2) {};
	return ((typeof(&mallinfo2))find_libc_symbol(&symbol, "mallinfo2"))();
}

int libc_mallopt(int parameter, int value)
{
	return __libc_mallopt(parameter, value);
}
