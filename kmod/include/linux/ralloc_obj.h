/* SPDX-License-Identifier: GPL-2.0-only */
/* Allocation by type, as with kmalloc_obj(). <linux/ralloc.h> includes this. */
#ifndef _LINUX_RALLOC_OBJ_H
#define _LINUX_RALLOC_OBJ_H

/* The optional flags of the macros below, or GFP_KERNEL. */
#define __ralloc_combine_two(first, second, ...) ((first) | (second))
#define __ralloc_gfp(...) __ralloc_combine_two((__force gfp_t)0, ##__VA_ARGS__, GFP_KERNEL)

/* A size that overflows saturates, so the allocation fails. */
#define __ralloc_objs(allocate, type, count, gfp) \
	((typeof(type) *)allocate(size_mul(sizeof(type), count), gfp))

#define __ralloc_flex(allocate, type, array, count, gfp)				\
({											\
	const size_t __length = (count);						\
	typeof(type) *__flex = allocate(struct_size((typeof(type) *)NULL, array, __length), gfp); \
											\
	if (__flex)									\
		__ralloc_set_flex_counter(__flex->array, __length);			\
	__flex;										\
})

/**
 * ralloc_kmalloc_obj() - allocate one object of a type
 * @type: the type, or an expression that has it
 * @...: GFP flags; the default is GFP_KERNEL
 *
 * This macro and the next two also exist for kzalloc, kvmalloc and kvzalloc.
 *
 * Return: a pointer to @type, or NULL.
 */
#define ralloc_kmalloc_obj(type, ...) ralloc_kmalloc_objs(type, 1, ##__VA_ARGS__)

/**
 * ralloc_kmalloc_objs() - allocate an array of a type
 * @type: as for ralloc_kmalloc_obj()
 * @count: the number of elements
 * @...: as for ralloc_kmalloc_obj()
 *
 * Return: a pointer to @type, or NULL.
 */
#define ralloc_kmalloc_objs(type, count, ...) \
	__ralloc_objs(ralloc_kmalloc, type, count, __ralloc_gfp(__VA_ARGS__))

/**
 * ralloc_kmalloc_flex() - allocate a structure that ends in a flexible array
 * @type: as for ralloc_kmalloc_obj()
 * @array: the name of the array
 * @count: the number of its elements
 * @...: as for ralloc_kmalloc_obj()
 *
 * Where kmalloc_flex() would store @count in the array's __counted_by() member, so does this.
 *
 * Return: a pointer to @type, or NULL.
 */
#define ralloc_kmalloc_flex(type, array, count, ...) \
	__ralloc_flex(ralloc_kmalloc, type, array, count, __ralloc_gfp(__VA_ARGS__))

#define ralloc_kzalloc_obj(type, ...) ralloc_kzalloc_objs(type, 1, ##__VA_ARGS__)
#define ralloc_kzalloc_objs(type, count, ...) \
	__ralloc_objs(ralloc_kzalloc, type, count, __ralloc_gfp(__VA_ARGS__))
#define ralloc_kzalloc_flex(type, array, count, ...) \
	__ralloc_flex(ralloc_kzalloc, type, array, count, __ralloc_gfp(__VA_ARGS__))

#define ralloc_kvmalloc_obj(type, ...) ralloc_kvmalloc_objs(type, 1, ##__VA_ARGS__)
#define ralloc_kvmalloc_objs(type, count, ...) \
	__ralloc_objs(ralloc_kvmalloc, type, count, __ralloc_gfp(__VA_ARGS__))
#define ralloc_kvmalloc_flex(type, array, count, ...) \
	__ralloc_flex(ralloc_kvmalloc, type, array, count, __ralloc_gfp(__VA_ARGS__))

#define ralloc_kvzalloc_obj(type, ...) ralloc_kvzalloc_objs(type, 1, ##__VA_ARGS__)
#define ralloc_kvzalloc_objs(type, count, ...) \
	__ralloc_objs(ralloc_kvzalloc, type, count, __ralloc_gfp(__VA_ARGS__))
#define ralloc_kvzalloc_flex(type, array, count, ...) \
	__ralloc_flex(ralloc_kvzalloc, type, array, count, __ralloc_gfp(__VA_ARGS__))

#endif
