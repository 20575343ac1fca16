/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RALLOC_KERNEL_CACHE_H
#define RALLOC_KERNEL_CACHE_H

#include <linux/mutex.h>

#include "kernel/kernel_heap.h"

/* The second tbin batches other nodes' objects on their way home. Nothing pops it. */
enum { RALLOC_LOCAL, RALLOC_AWAY };
#define RALLOC_CPU_TBINS	(IS_ENABLED(CONFIG_NUMA) ? 2 : 1)

struct ralloc_kcache_cpu {
	struct ralloc_tbin tbins[RALLOC_CPU_TBINS];
};

/*
 * A cache, as the module sees it. One of size zero serves page runs, and does
 * not use its tbins or its cookie. The core deals in regions, and callers in
 * objects, which start @offset bytes into them.
 */
struct ralloc_kcache {
	struct ralloc_cache pub;
	struct ralloc_kcache_cpu __percpu *cpus;
	gfp_t delegated_gfp;		/* a request with any of these goes to slab */
	bool slab_only;			/* every request does */
	bool hooked;			/* every call goes through kernel/debug.c */
	bool wipe_on_alloc;
	bool wipe_on_free;
	unsigned int offset;		/* zero unless @hooked */
	slab_flags_t flags;
	struct ralloc_class class;
	void (*ctor)(void *obj);
	struct kmem_cache *slab;	/* for delegated requests; NULL to use kmalloc() */
	const char *name;
	struct list_head link;		/* in ralloc_caches */
	struct ralloc_bin bins[];
};

/* All caches, with those that were destroyed while in use. */
extern struct list_head ralloc_caches;
extern struct mutex ralloc_caches_lock;

/* Always both empty and full. */
DECLARE_PER_CPU(struct ralloc_stack, ralloc_no_stack);

static inline struct ralloc_tbin *ralloc_kcache_next_tbin(struct ralloc_kcache *cache,
							  struct ralloc_tbin *last,
							  unsigned int *cpu)
{
	if (last && last + 1 < per_cpu_ptr(cache->cpus, *cpu)->tbins + RALLOC_CPU_TBINS)
		return last + 1;
	*cpu = cpumask_next(last ? *cpu : -1, cpu_possible_mask);
	return *cpu < nr_cpu_ids ? per_cpu_ptr(cache->cpus, *cpu)->tbins : NULL;
}

#define ralloc_for_each_tbin(tbin, cache, cpu)						\
	for (struct ralloc_tbin *tbin = ralloc_kcache_next_tbin(cache, NULL, &(cpu));	\
	     tbin; tbin = ralloc_kcache_next_tbin(cache, tbin, &(cpu)))

static inline struct ralloc_kcache *ralloc_kcache_of(const struct ralloc_cache *cache)
{
	return container_of(cache, struct ralloc_kcache, pub);
}

static inline struct ralloc_kcache *ralloc_kcache_of_class(struct ralloc_class *class)
{
	return container_of(class, struct ralloc_kcache, class);
}

/* The cache whose page map entry covers @ptr, which may be anything, or NULL. */
static __always_inline struct ralloc_kcache *ralloc_kcache_at(const void *ptr)
{
	const struct ralloc_page *page = ralloc_memmap_page((unsigned long)ptr);

	if (!ralloc_memmap_has((unsigned long)ptr) ||
	    page->home - ralloc_home_secret >= MAX_NUMNODES)
		return NULL;
	return ralloc_kcache_of(page->key);
}

static inline bool ralloc_kcache_is_large(const struct ralloc_kcache *cache)
{
	return !cache->pub.object_size;
}

/* If so, a free object must not be written to, and its cookie goes after it. */
static inline bool ralloc_kcache_keeps_contents(const struct ralloc_kcache *cache)
{
	return cache->ctor || (cache->flags & SLAB_TYPESAFE_BY_RCU);
}

/* How much of the live @obj may be used. */
static inline size_t ralloc_kcache_usable(const struct ralloc_kcache *cache, const void *obj)
{
	return cache->pub.object_size ?:
	       ralloc_run_bytes(ralloc_memmap_page((unsigned long)obj)->run);
}

struct ralloc_kcache *ralloc_kcache_create(const char *name, unsigned int size, unsigned int align,
					   slab_flags_t flags, void (*ctor)(void *));
unsigned long ralloc_kcache_cached(struct ralloc_kcache *cache);
void ralloc_caches_exit(void);

/* ralloc_caches_exit() undoes it. */
int ralloc_kmalloc_init(void);

#endif
