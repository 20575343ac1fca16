// SPDX-License-Identifier: GPL-2.0-only
/* Conveniences that need nothing but the public API. */
#include <linux/module.h>
#include <linux/ralloc.h>

/**
 * ralloc_krealloc_array() - change the length of an array
 * @obj: as for ralloc_krealloc()
 * @n: the new number of elements
 * @size: of each
 * @gfp: as for ralloc_krealloc()
 *
 * Return: as ralloc_krealloc(), or NULL if the total overflows.
 */
void *ralloc_krealloc_array(void *obj, size_t n, size_t size, gfp_t gfp)
{
	size_t bytes;

	return check_mul_overflow(n, size, &bytes) ? NULL : ralloc_krealloc(obj, bytes, gfp);
}
EXPORT_SYMBOL_GPL(ralloc_krealloc_array);

/**
 * ralloc_kfree_strarray() - free an array of strings, and the strings
 * @array: as for ralloc_kfree(), as is each element
 * @n: the number of elements
 */
void ralloc_kfree_strarray(char **array, size_t n)
{
	if (!array)
		return;
	ralloc_kfree_bulk(n, (void **)array);
	ralloc_kfree(array);
}
EXPORT_SYMBOL_GPL(ralloc_kfree_strarray);

void *ralloc_mempool_alloc_slab(gfp_t gfp, void *cache)
{
	return ralloc_cache_alloc(cache, gfp);
}
EXPORT_SYMBOL_GPL(ralloc_mempool_alloc_slab);

void ralloc_mempool_free_slab(void *obj, void *cache)
{
	ralloc_cache_free(cache, obj);
}
EXPORT_SYMBOL_GPL(ralloc_mempool_free_slab);

void *ralloc_mempool_kmalloc(gfp_t gfp, void *size)
{
	return ralloc_kmalloc((size_t)size, gfp);
}
EXPORT_SYMBOL_GPL(ralloc_mempool_kmalloc);

void ralloc_mempool_kfree(void *obj, void *size)
{
	ralloc_kfree(obj);
}
EXPORT_SYMBOL_GPL(ralloc_mempool_kfree);
