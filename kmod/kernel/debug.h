/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RALLOC_KERNEL_DEBUG_H
#define RALLOC_KERNEL_DEBUG_H

#include <linux/jump_label.h>

#include "kernel/cache.h"

struct dentry;

#define RALLOC_DEBUG_FLAGS \
	(SLAB_RED_ZONE | SLAB_POISON | (IS_ENABLED(CONFIG_STACKDEPOT) ? SLAB_STORE_USER : 0))

/* On from when the first hooked cache is made. */
DECLARE_STATIC_KEY_FALSE(ralloc_debug_key);

static __always_inline bool ralloc_debug_hooked(const struct ralloc_kcache *cache)
{
	return static_branch_unlikely(&ralloc_debug_key) && cache->hooked;
}

int ralloc_debug_attach(struct ralloc_kcache *cache);
void ralloc_debug_expose(void *start, size_t size);
void ralloc_debug_show(struct ralloc_kcache *cache, const void *obj);
void ralloc_debug_add_files(struct dentry *dir);

/* For hooked caches only. */
unsigned int ralloc_debug_lay_out(struct ralloc_kcache *cache, unsigned int align);
void ralloc_debug_prepare(struct ralloc_kcache *cache, void *obj);
bool ralloc_debug_should_fail(struct ralloc_kcache *cache, size_t size, gfp_t gfp);
void *ralloc_debug_alloc(struct ralloc_kcache *cache, void *region, size_t size, gfp_t gfp,
			 bool wipe);
void ralloc_debug_resize(struct ralloc_kcache *cache, void *obj, size_t size);
void ralloc_debug_free(struct ralloc_kcache *cache, void *obj);

#endif
