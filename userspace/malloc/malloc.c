// SPDX-License-Identifier: MIT
/* glibc's replaceable interface, except realloc() and mallinfo2(). */
#include <malloc.h>
#include <stdckdint.h>
#include <stdlib.h>
#include <string.h>

#include "libc_fallback.h"
#include "object.h"

export void *malloc(size_t size)
{
	return alloc_object(size);
}

export void free(void *ptr)
{
	free_object(ptr);
}

export void *calloc(size_t count, size_t size)
{
	void *obj;

	if (ckd_mul(&size, count, size))
		return fail_null(ENOMEM);
	if (likely(size <= MAX_SMALL_SIZE && pop_object(size, &obj)))
		return memset(obj, 0, size);
	return alloc_object_slow(size, 0, true);
}

/* As glibc's does, this takes an alignment that is no power of two to mean the next. */
export void *memalign(size_t align, size_t size)
{
	size_t unit;
	void *obj;

	if (align <= RALLOC_QUANTUM)
		return alloc_object(size);
	if (align > SIZE_MAX / 2 + 1)
		return fail_null(EINVAL);
	if (size > PTRDIFF_MAX)
		return fail_null(ENOMEM);
	align = (size_t)2 << (63 - __builtin_clzll(align - 1));

	/* The class of a multiple of @align is a multiple of it too. */
	unit = align < page_size() ? align : page_size();
	size = ((size ?: 1) + unit - 1) & -unit;
	return align == unit && pop_object(size, &obj) ? obj : alloc_object_slow(size, align, false);
}

export void *aligned_alloc(size_t align, size_t size)
{
	return !align || (align & (align - 1)) ? fail_null(EINVAL) : memalign(align, size);
}

export int posix_memalign(void **result, size_t align, size_t size)
{
	void *obj;

	if (align < sizeof(void *) || (align & (align - 1)))
		return EINVAL;
	obj = memalign(align, size);
	if (!obj)
		return ENOMEM;
	*result = obj;
	return 0;
}

export void *valloc(size_t size)
{
	return memalign(page_size(), size);
}

/* Every page-aligned block is a whole number of pages. */
export void *pvalloc(size_t size)
{
	return size > PTRDIFF_MAX ? fail_null(ENOMEM) : valloc(round_to_pages(size));
}

export size_t malloc_usable_size(void *ptr)
{
	return ptr ? get_object_size(ptr) : 0;
}

export int malloc_trim(size_t pad)
{
	bool trimmed;

	cache_drain();
	trimmed = heap_trim();
	return libc_trim(pad) || trimmed;
}
