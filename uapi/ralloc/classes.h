/* SPDX-License-Identifier: (GPL-2.0 WITH Linux-syscall-note) OR MIT */
/*
 * Size classes. Class 1 is 16 bytes. Sizes rise in 16-byte steps up to 256 and
 * in eight steps per doubling from there, so rounding wastes under a ninth.
 */
#ifndef _UAPI_RALLOC_CLASSES_H
#define _UAPI_RALLOC_CLASSES_H

#include <linux/types.h>

#define RALLOC_QUANTUM	16

/* The smallest class that holds @size bytes, which must not be zero. */
static __always_inline __u64 ralloc_size_class(__u64 size)
{
	__u64 shift = 60 - (__u64)__builtin_clzll((size - 1) | 128);

	return ((size - 1) >> shift) + 8 * shift - 31;
}

static __always_inline __u64 ralloc_class_size(__u64 index)
{
	if (index < 9)
		return index * RALLOC_QUANTUM;
	return ((index - 9) % 8 + 9) * RALLOC_QUANTUM << (index - 9) / 8;
}

#endif
