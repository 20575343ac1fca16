/* SPDX-License-Identifier: GPL-2.0-only */
/* The kvmalloc() family. <linux/ralloc.h> includes this. */
#ifndef _LINUX_RALLOC_KVMALLOC_H
#define _LINUX_RALLOC_KVMALLOC_H

void *__ralloc_kvmalloc(size_t size, unsigned long align, gfp_t gfp, int node) __alloc_size(1);
void *__must_check ralloc_kvrealloc_node_align(const void *obj, size_t size, unsigned long align,
					       gfp_t gfp, int node) __realloc_size(2);
void ralloc_kvfree_sensitive(const void *obj, size_t size);

/* A size whose natural alignment is at least @align. It saturates at SIZE_MAX. */
static __always_inline size_t __ralloc_align_size(size_t size, unsigned long align)
{
	return align > 1 && size <= SIZE_MAX - align ? ALIGN(size, align) : size;
}

/**
 * ralloc_kvmalloc_node_align() - allocate memory that need not be physically contiguous
 * @size: in bytes
 * @align: a power of two
 * @gfp: as for kvmalloc()
 * @node: as for ralloc_kmalloc_node()
 *
 * If ralloc has no contiguous pages for more than PAGE_SIZE bytes, vmalloc serves them.
 * ralloc_kvmalloc_node() omits @align, and ralloc_kvmalloc() omits @node too.
 *
 * Return: the memory, or NULL.
 */
static __always_inline __alloc_size(1) void *
ralloc_kvmalloc_node_align(size_t size, unsigned long align, gfp_t gfp, int node)
{
	size_t aligned_size = __ralloc_align_size(size, align);

	if (aligned_size <= PAGE_SIZE)
		return ralloc_kmalloc_node(aligned_size, gfp, node);
	return __ralloc_kvmalloc(size, align, gfp, node);
}

/**
 * ralloc_kvmalloc_array_node() - allocate an array that need not be physically contiguous
 * @n: the number of elements
 * @size: of each
 * @gfp: as for kvmalloc()
 * @node: as for ralloc_kmalloc_node()
 *
 * Return: the memory, or NULL, also if the total overflows.
 */
static __always_inline __alloc_size(1, 2) void *ralloc_kvmalloc_array_node(size_t n, size_t size,
									   gfp_t gfp, int node)
{
	size_t bytes;

	if (unlikely(check_mul_overflow(n, size, &bytes)))
		return NULL;
	return ralloc_kvmalloc_node_align(bytes, 1, gfp, node);
}

#define ralloc_kvmalloc_node(size, gfp, node)	ralloc_kvmalloc_node_align(size, 1, gfp, node)
#define ralloc_kvmalloc(size, gfp)		ralloc_kvmalloc_node(size, gfp, NUMA_NO_NODE)
#define ralloc_kvzalloc_node(size, gfp, node)	ralloc_kvmalloc_node(size, (gfp) | __GFP_ZERO, node)
#define ralloc_kvzalloc(size, gfp)		ralloc_kvzalloc_node(size, gfp, NUMA_NO_NODE)
#define ralloc_kvmalloc_array(n, size, gfp) ralloc_kvmalloc_array_node(n, size, gfp, NUMA_NO_NODE)
#define ralloc_kvcalloc(n, size, gfp)		ralloc_kvcalloc_node(n, size, gfp, NUMA_NO_NODE)
#define ralloc_kvcalloc_node(n, size, gfp, node) \
	ralloc_kvmalloc_array_node(n, size, (gfp) | __GFP_ZERO, node)

#define ralloc_kvrealloc(obj, size, gfp)	ralloc_kvrealloc_node(obj, size, gfp, NUMA_NO_NODE)
#define ralloc_kvrealloc_node(obj, size, gfp, node) \
	ralloc_kvrealloc_node_align(obj, size, 1, gfp, node)

static __always_inline void ralloc_kvfree(const void *obj)
{
	ralloc_kfree(obj);
}

DEFINE_FREE(ralloc_kvfree, void *, if (!IS_ERR_OR_NULL(_T)) ralloc_kvfree(_T))

/* A macro, since only kernels that have kvfree_atomic() can compile it. */
#define ralloc_kvfree_atomic(obj)			\
do {							\
	const void *__obj = (obj);			\
							\
	if (is_vmalloc_addr(__obj))			\
		kvfree_atomic(__obj);			\
	else						\
		ralloc_kfree(__obj);			\
} while (0)

#endif
