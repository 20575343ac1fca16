/* SPDX-License-Identifier: GPL-2.0-only */
/* What ralloc's API needs and older kernels lack. It is not API: include <linux/ralloc.h>. */
#ifndef _LINUX_RALLOC_COMPAT_H
#define _LINUX_RALLOC_COMPAT_H

#include <linux/overflow.h>
#include <linux/slab.h>

/* kmem_cache_create() became a macro when it got this structure. */
#ifndef kmem_cache_create
struct kmem_cache_args {
	unsigned int align;
	unsigned int useroffset;
	unsigned int usersize;
	unsigned int freeptr_offset;
	bool use_freeptr_offset;
	void (*ctor)(void *obj);
};
#endif

#ifdef __set_flex_counter
#define __ralloc_set_flex_counter __set_flex_counter
#else
#define __ralloc_set_flex_counter(array, count) ((void)(array), (void)(count))
#endif

#endif
