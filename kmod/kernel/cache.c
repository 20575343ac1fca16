// SPDX-License-Identifier: GPL-2.0-only
/* Creating, shrinking and destroying kernel caches. */
#include <linux/module.h>
#include <linux/random.h>

#include "kernel/debug.h"
#include "kernel/depot.h"
#include "kernel/kernel_heap.h"
#include "kernel/report.h"

/* Caches are never merged, frees are always checked, and SLUB ignores SLAB_MEM_SPREAD too. */
#define NATIVE_FLAGS	(SLAB_HWCACHE_ALIGN | SLAB_TYPESAFE_BY_RCU | SLAB_RECLAIM_ACCOUNT |	\
			 SLAB_CACHE_DMA | SLAB_CACHE_DMA32 | SLAB_PANIC | SLAB_NOLEAKTRACE |	\
			 SLAB_FAILSLAB | RALLOC_DEBUG_FLAGS | SLAB_NO_MERGE |			\
			 SLAB_CONSISTENCY_CHECKS | SLAB_MEM_SPREAD)
#define LEAKS_SHOWN	4

LIST_HEAD(ralloc_caches);
DEFINE_MUTEX(ralloc_caches_lock);
DEFINE_PER_CPU(struct ralloc_stack, ralloc_no_stack) = RALLOC_STACK_INIT;

/* As in slab, a small object is aligned only enough not to straddle a line. */
static unsigned int object_align(unsigned int size, unsigned int align, slab_flags_t flags)
{
	if (flags & SLAB_HWCACHE_ALIGN)
		align = max_t(unsigned int, align,
			      min_t(unsigned int, cache_line_size(), roundup_pow_of_two(size)));
	return max3(align, (unsigned int)arch_slab_minalign(), (unsigned int)sizeof(long));
}

static enum ralloc_memory kind_of(slab_flags_t flags)
{
	if (flags & SLAB_CACHE_DMA)
		return RALLOC_MEMORY_DMA;
	if (flags & SLAB_CACHE_DMA32)
		return RALLOC_MEMORY_DMA32;
	return flags & SLAB_RECLAIM_ACCOUNT ? RALLOC_MEMORY_RECLAIMABLE : RALLOC_MEMORY_NORMAL;
}

static gfp_t get_delegated_gfp(const struct ralloc_kcache *cache)
{
	gfp_t delegated = __GFP_ACCOUNT;

	if (!(cache->flags & SLAB_CACHE_DMA))
		delegated |= __GFP_DMA;
	if (!(cache->flags & (SLAB_CACHE_DMA | SLAB_CACHE_DMA32)))
		delegated |= __GFP_DMA32;
	if (cache->ctor)
		delegated |= __GFP_ZERO;
	return delegated;
}

/* Decide what a region holds besides its object, and return its size. */
static unsigned int lay_out(struct ralloc_kcache *cache, unsigned int align)
{
	unsigned int size = cache->pub.object_size;

	if (!size)
		return 0;
	if (cache->hooked)
		return ralloc_debug_lay_out(cache, align);
	if (!ralloc_kcache_keeps_contents(cache))
		return ALIGN(size, align);
	cache->pub.cookie_offset = ALIGN(size, sizeof(long));
	return ALIGN(cache->pub.cookie_offset + sizeof(long), align);
}

static void choose_paths(struct ralloc_kcache *cache)
{
	struct ralloc_stack __percpu *stack = &cache->cpus->tbins[RALLOC_LOCAL].stack;
	bool wipes = !ralloc_kcache_keeps_contents(cache) && !(cache->flags & SLAB_POISON);
	bool plain = !cache->hooked && !ralloc_kcache_is_large(cache);

	cache->delegated_gfp = get_delegated_gfp(cache);
	cache->wipe_on_alloc = wipes && want_init_on_alloc(0);
	cache->wipe_on_free = wipes && want_init_on_free();
	cache->pub.pop_from = plain && !cache->wipe_on_alloc ? stack : &ralloc_no_stack;
	cache->pub.pop_to_zero = plain && !cache->ctor ? stack : &ralloc_no_stack;
	cache->pub.push_to = plain && !cache->wipe_on_free ? stack : &ralloc_no_stack;
	cache->pub.kfree_to = cache->pub.cookie_offset ? &ralloc_no_stack : cache->pub.push_to;
}

static void free_cache(struct ralloc_kcache *cache)
{
	kmem_cache_destroy(cache->slab);
	free_percpu(cache->cpus);
	kfree(cache->name);
	kfree(cache);
}

/* The arguments have been checked. Returns an error pointer on failure. */
struct ralloc_kcache *ralloc_kcache_create(const char *name, unsigned int size, unsigned int align,
					   slab_flags_t flags, void (*ctor)(void *))
{
	struct ralloc_heap *heap = &ralloc_kernel_heaps[kind_of(flags)].heap;
	struct ralloc_kcache *cache;
	unsigned int cpu;
	int error;

	cache = kzalloc(struct_size(cache, bins, heap->nr_arenas), GFP_KERNEL);
	if (!cache)
		return ERR_PTR(-ENOMEM);
	cache->name = kstrdup(name, GFP_KERNEL);
	cache->cpus = alloc_percpu(struct ralloc_kcache_cpu);
	cache->pub.object_size = size;
	cache->flags = flags;
	cache->ctor = ctor;
	error = cache->name && cache->cpus ? ralloc_debug_attach(cache) : -ENOMEM;

	align = object_align(size, align, flags);
	size = lay_out(cache, align);
	if (error || size > KMALLOC_MAX_SIZE) {
		free_cache(cache);
		return ERR_PTR(error ?: -E2BIG);
	}

	ralloc_class_init(&cache->class, heap, size, cache->bins);
	cache->class.key = &cache->pub;
	cache->class.align = DIV_ROUND_UP(align, PAGE_SIZE);
	cache->class.typesafe = flags & SLAB_TYPESAFE_BY_RCU;
	cache->pub.magic = cache->class.geo.magic;
	cache->pub.cookie = get_random_long() | 1;
	choose_paths(cache);
	ralloc_for_each_tbin(tbin, cache, cpu)
		ralloc_tbin_init(tbin, per_cpu_ptr(&ralloc_ktcache, cpu), &cache->class, NULL);

	guard(mutex)(&ralloc_caches_lock);
	list_add_tail(&cache->link, &ralloc_caches);
	return cache;
}

static void remove_cache(struct ralloc_kcache *cache)
{
	mutex_lock(&ralloc_caches_lock);
	list_del(&cache->link);
	mutex_unlock(&ralloc_caches_lock);
	free_cache(cache);
}

/* Only slab can charge objects to cgroups, trace them or enforce a usercopy region. */
static bool needs_slab(const struct kmem_cache_args *args, slab_flags_t flags)
{
	return (flags & ~NATIVE_FLAGS) || (IS_ENABLED(CONFIG_HARDENED_USERCOPY) && args->usersize);
}

/*
 * The slab cache for the single requests that a native cache delegates. It must exist
 * beforehand, since they may be atomic. Slab requires a unique name without spaces. As
 * with ralloc's own objects, every byte may be copied to and from user space.
 */
static struct kmem_cache *create_backup_slab(unsigned int size, struct kmem_cache_args args,
					     slab_flags_t flags)
{
	static atomic_t last_id;
	char name[32];

	snprintf(name, sizeof(name), "ralloc-%u-%u", size, atomic_inc_return(&last_id));
	args.useroffset = 0;
	args.usersize = size;
	return __kmem_cache_create_args(name, size, &args, flags & ~RALLOC_DEBUG_FLAGS);
}

/* The arguments have been checked. Returns NULL on failure. */
static struct ralloc_kcache *create_with_slab(const char *name, unsigned int size,
					      struct kmem_cache_args args, slab_flags_t flags)
{
	struct ralloc_kcache *cache = NULL;
	struct kmem_cache *slab;
	bool slab_only = needs_slab(&args, flags);

	if (!slab_only) {
		cache = ralloc_kcache_create(name, size, args.align, flags, args.ctor);
		/* A region has no room for the cookie or the red zones of the largest objects. */
		slab_only = cache == ERR_PTR(-E2BIG);
	}
	/* With a class of size zero, the inline paths find no stack and no page of this cache. */
	if (slab_only)
		cache = ralloc_kcache_create(name, 0, 0, 0, NULL);
	if (IS_ERR(cache))
		return NULL;

	slab = slab_only ? __kmem_cache_create_args(name, size, &args, flags) :
			   create_backup_slab(size, args, flags);
	if (!slab) {
		remove_cache(cache);
		return NULL;
	}
	cache->slab = slab;
	cache->slab_only = slab_only;
	cache->pub.object_size = size;
	return cache;
}

static const char *check_arguments(const char *name, unsigned int size, unsigned int align)
{
	if (!name)
		return "name is NULL";
	if (!size || size > KMALLOC_MAX_SIZE)
		return "size must be between 1 and KMALLOC_MAX_SIZE";
	if (align > KMALLOC_MAX_SIZE || (align & (align - 1)))
		return "align must be 0 or a power of two up to KMALLOC_MAX_SIZE";
	return NULL;
}

struct ralloc_cache *__ralloc_cache_create_args(const char *name, unsigned int size,
						const struct kmem_cache_args *args,
						slab_flags_t flags)
{
	static const struct kmem_cache_args default_args;
	const char *error;

	args = args ?: &default_args;
	error = check_arguments(name, size, args->align);
	if (!error) {
		struct ralloc_kcache *cache = create_with_slab(name, size, *args, flags);

		if (cache)
			return &cache->pub;
		error = "out of memory, or slab rejects the flags";
	}
	if (flags & SLAB_PANIC)
		panic("ralloc: cannot create cache %s: %s\n", name, error);
	ralloc_report("cannot create cache %s (size %u, align %u, flags %#x): %s", name, size,
		      args->align, (__force unsigned int)flags, error);
	return NULL;
}
EXPORT_SYMBOL_GPL(__ralloc_cache_create_args);

/* Objects in the CPUs' stacks and in depots. It is exact only while the cache is quiet. */
unsigned long ralloc_kcache_cached(struct ralloc_kcache *cache)
{
	unsigned long cached = ralloc_depots_count(&cache->class, 0);
	unsigned int cpu;

	ralloc_for_each_tbin(tbin, cache, cpu)
		cached += ralloc_tbin_depth(tbin);
	return cached;
}

/**
 * ralloc_cache_shrink() - give a cache's unused pages back to the system
 * @cache: the cache
 *
 * This empties every CPU's stacks, of other caches too. The pages of a
 * SLAB_TYPESAFE_BY_RCU cache go back later, after a grace period.
 *
 * Context: May sleep.
 * Return: zero if no object is in use, else one.
 */
int ralloc_cache_shrink(struct ralloc_cache *cache)
{
	struct ralloc_kcache *kcache = ralloc_kcache_of(cache);

	ralloc_reclaim_all();
	if (kmem_cache_shrink(kcache->slab) && kcache->slab_only)
		return 1;
	return ralloc_class_usage(&kcache->class).used != 0;
}
EXPORT_SYMBOL_GPL(ralloc_cache_shrink);

static void report_leaks(struct ralloc_kcache *cache, unsigned long leaked)
{
	unsigned long regions[LEAKS_SHOWN];
	unsigned int count = 0;

	if (!ralloc_report("%s: destroyed with %lu objects in use", cache->name, leaked))
		return;
	for (unsigned int i = 0; i < cache->class.heap->nr_arenas; i++) {
		struct ralloc_bin *bin = &cache->bins[i];

		spin_lock_irq(&bin->arena->lock);
		count += ralloc_bin_list(bin, regions + count, LEAKS_SHOWN - count);
		spin_unlock_irq(&bin->arena->lock);
	}
	while (count--)
		ralloc_debug_show(cache, (void *)regions[count] + cache->offset);
}

static void unlink_tbins(struct ralloc_kcache *cache)
{
	unsigned int cpu;

	ralloc_for_each_tbin(tbin, cache, cpu)
		ralloc_tbin_unlink(tbin);
	ralloc_depots_drain(&cache->class);
}

/* A grace period after unlink_tbins(), free what is not in use. False if something is. */
static bool empty_cache(struct ralloc_kcache *cache)
{
	unsigned long leaked;
	unsigned int cpu;

	ralloc_for_each_tbin(tbin, cache, cpu)
		ralloc_tbin_destroy(tbin);
	ralloc_class_retire(&cache->class, false);
	leaked = ralloc_class_usage(&cache->class).used;
	if (leaked)
		report_leaks(cache, leaked);
	return !leaked;
}

/**
 * ralloc_cache_destroy() - destroy a cache
 * @cache: the cache, or NULL
 *
 * This waits for objects given to ralloc_kfree_rcu(). Any that are still
 * allocated after that are reported, stay valid, and can be freed later.
 *
 * Context: May sleep.
 */
void ralloc_cache_destroy(struct ralloc_cache *cache)
{
	struct ralloc_kcache *kcache;

	if (!cache)
		return;
	kcache = ralloc_kcache_of(cache);

	if (ralloc_class_usage(&kcache->class).used != ralloc_kcache_cached(kcache))
		ralloc_kvfree_rcu_barrier();
	unlink_tbins(kcache);
	synchronize_rcu_expedited();
	if (!empty_cache(kcache))
		return;
	ralloc_class_quiesce(&kcache->class);
	remove_cache(kcache);
}
EXPORT_SYMBOL_GPL(ralloc_cache_destroy);

/* Something may yet use a leaked object, so its pages are never given back. */
static void abandon_runs(struct ralloc_bin *bin)
{
	struct ralloc_run *run;

	do {
		spin_lock_irq(&bin->arena->lock);
		run = ralloc_bin_evict(bin);
		spin_unlock_irq(&bin->arena->lock);
		if (run) {
			bin->class->heap->backing->unbind(bin->class, run);
			ralloc_pagemap_set(NULL, run->addr, ralloc_mapped_pages(run), NULL, NULL);
			ralloc_run_free(run);
		}
		cond_resched();
	} while (run);
}

/* Destroy ralloc_kmalloc()'s caches, and any that their creators left behind. */
void ralloc_caches_exit(void)
{
	struct ralloc_kcache *cache, *next;

	ralloc_kvfree_rcu_barrier();
	list_for_each_entry(cache, &ralloc_caches, link)
		unlink_tbins(cache);
	synchronize_rcu_expedited();

	list_for_each_entry(cache, &ralloc_caches, link)
		if (!empty_cache(cache))
			for (unsigned int i = 0; i < cache->class.heap->nr_arenas; i++)
				abandon_runs(&cache->bins[i]);
	synchronize_rcu_expedited();
	rcu_barrier();

	list_for_each_entry_safe(cache, next, &ralloc_caches, link)
		free_cache(cache);
}
