// SPDX-License-Identifier: GPL-2.0-only
/*
 * Red zones, poisoning, stack traces, KASAN, kmemleak and fault injection.
 *
 * A region of a hooked cache is laid out as:
 *
 *   | red zone | object: asked for, spare | red zone | struct track | padding |
 *
 * The spare bytes of a live object count as red zone. There is no left red zone
 * if alignment would make it a page or more. Page runs have only their object.
 */
#include <linux/debugfs.h>
#include <linux/fault-inject.h>
#include <linux/kasan.h>
#include <linux/kmemleak.h>
#include <linux/moduleparam.h>
#include <linux/poison.h>
#include <linux/stacktrace.h>

#include "kernel/debug.h"
#include "kernel/report.h"

#define RED_ZONE	16U
#define FRAMES		16
/* KASAN's own shadow values, by which it words its reports. */
#define SHADOW_FREE	0xfb
#define SHADOW_RED_ZONE	0xfc

#define ALWAYS_HOOKED	(IS_ENABLED(CONFIG_KASAN_GENERIC) || IS_ENABLED(CONFIG_DEBUG_KMEMLEAK) || \
			 IS_ENABLED(CONFIG_FAILSLAB))

struct track {
	unsigned long cookie;		/* the cache's, while the object is free */
	u32 size;			/* asked for */
	depot_stack_handle_t allocated;
	depot_stack_handle_t freed;
	u32 check;			/* an overrun can reach these fields */
};

DEFINE_STATIC_KEY_FALSE(ralloc_debug_key);

static const struct {
	char letter;
	slab_flags_t flag;
} options[] = { { 'Z', SLAB_RED_ZONE }, { 'P', SLAB_POISON }, { 'U', SLAB_STORE_USER } };

static slab_flags_t flags_for_all;

static int set_options(const char *letters, const struct kernel_param *param)
{
	for (; *letters; letters++) {
		slab_flags_t flag = 0;

		for (unsigned int i = 0; i < ARRAY_SIZE(options); i++)
			if (options[i].letter == *letters)
				flag = options[i].flag & RALLOC_DEBUG_FLAGS;
		if (!flag)
			return -EINVAL;
		flags_for_all |= flag;
	}
	return 0;
}

module_param_call(debug, set_options, NULL, NULL, 0);
MODULE_PARM_DESC(debug, "For every kernel cache: Z red zones, P poisoning, U stack traces");

#ifdef CONFIG_KASAN_GENERIC
/* KASAN's hooks for allocators work on slabs only, so the shadow is set directly. */
static void set_shadow(void *start, size_t size, u8 value)
{
	u8 *shadow = kasan_mem_to_shadow(start);
	size_t whole = size >> KASAN_SHADOW_SCALE_SHIFT;
	u8 part = size - (whole << KASAN_SHADOW_SCALE_SHIFT);

	__memset(shadow, value, whole);
	if (part)
		__memset(shadow + whole, value ?: part, 1);
}
#else
static void set_shadow(void *start, size_t size, u8 value)
{
}
#endif

#ifdef CONFIG_FAILSLAB
static DECLARE_FAULT_ATTR(fail_attr);
static bool fail_marked_only;

bool ralloc_debug_should_fail(struct ralloc_kcache *cache, size_t size, gfp_t gfp)
{
	if ((gfp & __GFP_NOFAIL) || (fail_marked_only && !(cache->flags & SLAB_FAILSLAB)))
		return false;
	return should_fail(&fail_attr, size);
}

void ralloc_debug_add_files(struct dentry *dir)
{
	dir = fault_create_debugfs_attr("fail", dir, &fail_attr);
	debugfs_create_bool("cache-filter", 0600, dir, &fail_marked_only);
}
#else
bool ralloc_debug_should_fail(struct ralloc_kcache *cache, size_t size, gfp_t gfp)
{
	return false;
}

void ralloc_debug_add_files(struct dentry *dir)
{
}
#endif

/* Let KASAN allow any access to these bytes. */
void ralloc_debug_expose(void *start, size_t size)
{
	set_shadow(start, size, 0);
}

/* Settle a new cache's debugging flags, and whether it is hooked. */
int ralloc_debug_attach(struct ralloc_kcache *cache)
{
	cache->flags |= flags_for_all;
	if (ralloc_kcache_keeps_contents(cache))
		cache->flags &= ~SLAB_POISON;
	if (ralloc_kcache_is_large(cache))
		cache->flags &= ~RALLOC_DEBUG_FLAGS;

	cache->hooked = ALWAYS_HOOKED || (cache->flags & RALLOC_DEBUG_FLAGS);
	if (cache->hooked && !static_key_enabled(&ralloc_debug_key))
		static_branch_enable(&ralloc_debug_key);
	if (IS_ENABLED(CONFIG_STACKDEPOT) && (cache->flags & SLAB_STORE_USER))
		return stack_depot_init();
	return 0;
}

/* Returns the size of a region. */
unsigned int ralloc_debug_lay_out(struct ralloc_kcache *cache, unsigned int align)
{
	cache->offset = align < PAGE_SIZE ? max(align, RED_ZONE) : 0;
	cache->pub.cookie_offset = ALIGN(cache->pub.object_size, sizeof(long)) + RED_ZONE;
	return ALIGN(cache->offset + cache->pub.cookie_offset + sizeof(struct track), align);
}

static struct track *track_of(struct ralloc_kcache *cache, const void *obj)
{
	return (struct track *)__ralloc_cookie(&cache->pub, (void *)obj);
}

static u32 track_check(struct ralloc_kcache *cache, const struct track *track)
{
	return (track->size + 3 * track->allocated + 5 * track->freed) ^ (cache->pub.cookie >> 32);
}

/* The track of @obj, or a blank one if it has none or it was overwritten. */
static struct track read_track(struct ralloc_kcache *cache, const void *obj)
{
	const struct track *track = track_of(cache, obj);

	if (!ralloc_kcache_is_large(cache) && track->check == track_check(cache, track) &&
	    track->size <= cache->pub.object_size)
		return *track;
	return (struct track) { .size = ralloc_kcache_usable(cache, obj) };
}

static void write_track(struct ralloc_kcache *cache, void *obj, struct track track)
{
	track.check = track_check(cache, &track);
	if (!ralloc_kcache_is_large(cache))
		*track_of(cache, obj) = track;
}

static noinline depot_stack_handle_t save_stack(struct ralloc_kcache *cache, gfp_t gfp)
{
	unsigned long frames[FRAMES];

	if (!IS_ENABLED(CONFIG_STACKDEPOT) || !(cache->flags & SLAB_STORE_USER))
		return 0;
	return stack_depot_save(frames, stack_trace_save(frames, FRAMES, 2),
				(gfp & __GFP_KSWAPD_RECLAIM) | __GFP_NOWARN);
}

/* Add to a report what is known of @obj's history. */
void ralloc_debug_show(struct ralloc_kcache *cache, const void *obj)
{
	if (cache->flags & SLAB_STORE_USER) {
		struct track track = read_track(cache, obj);

		ralloc_report_stack("allocated by:", track.allocated);
		ralloc_report_stack("freed by:", track.freed);
	}
}

/* The bytes from @obj that KASAN pressure_lru. */
static size_t watched(struct ralloc_kcache *cache, const void *obj)
{
	return cache->pub.cookie_offset ?: ralloc_kcache_usable(cache, obj);
}

static void expose(struct ralloc_kcache *cache, void *obj)
{
	ralloc_debug_expose(obj - cache->offset, cache->offset + watched(cache, obj));
}

/* Make all but @size bytes a red zone, and give those @shadow. @obj is exposed. */
static void fence(struct ralloc_kcache *cache, void *obj, size_t size, u8 shadow)
{
	if (cache->flags & SLAB_RED_ZONE) {
		memset(obj - cache->offset, SLUB_RED_ACTIVE, cache->offset);
		memset(obj + size, SLUB_RED_ACTIVE, cache->pub.cookie_offset - size);
	}
	set_shadow(obj - cache->offset, cache->offset + watched(cache, obj), SHADOW_RED_ZONE);
	set_shadow(obj, size, shadow);
}

static void check_bytes(struct ralloc_kcache *cache, void *obj, long from, long to, u8 value,
			const char *what)
{
	u8 *bad = memchr_inv(obj + from, value, to - from);

	if (bad && ralloc_report("%s: %s of %p: byte %ld is %#x", cache->name, what, obj,
				 (long)((void *)bad - obj), *bad))
		ralloc_debug_show(cache, obj);
}

/* Expose @obj and check its red zones. Returns its track. */
static struct track unfence(struct ralloc_kcache *cache, void *obj)
{
	struct track track = read_track(cache, obj);

	expose(cache, obj);
	if (cache->flags & SLAB_RED_ZONE) {
		check_bytes(cache, obj, -(long)cache->offset, 0, SLUB_RED_ACTIVE,
			    "write before the start");
		check_bytes(cache, obj, track.size, cache->pub.cookie_offset, SLUB_RED_ACTIVE,
			    "write past the end");
	}
	return track;
}

/* Readers may look at a free object of a type-safe cache, so KASAN must allow it. */
static void mark_free(struct ralloc_kcache *cache, void *obj, struct track track)
{
	track.size = ralloc_kcache_usable(cache, obj);
	if (cache->flags & SLAB_POISON)
		memset(obj, POISON_FREE, track.size);
	write_track(cache, obj, track);
	fence(cache, obj, track.size, cache->class.typesafe ? 0 : SHADOW_FREE);
}

/* @obj is in a new run, and has been constructed. */
void ralloc_debug_prepare(struct ralloc_kcache *cache, void *obj)
{
	mark_free(cache, obj, (struct track) { .cookie = cache->pub.cookie });
}

/* Returns the object in @region, with @size bytes open to the caller. */
void *ralloc_debug_alloc(struct ralloc_kcache *cache, void *region, size_t size, gfp_t gfp,
			 bool wipe)
{
	void *obj = region + cache->offset;
	size_t usable = unfence(cache, obj).size;

	if (cache->flags & SLAB_POISON)
		check_bytes(cache, obj, 0, usable, POISON_FREE, "write after the free");
	if (wipe)
		memset(obj, 0, usable);
	write_track(cache, obj,
		    (struct track) { .size = size, .allocated = save_stack(cache, gfp) });

	/* kmemleak reads objects with KASAN off, and so can watch the spare bytes too. */
	kmemleak_alloc_recursive(obj, usable, 1, cache->flags, gfp & ~GFP_ZONEMASK);
	fence(cache, obj, size, 0);
	return obj;
}

/* Move the red zone of the live @obj. Bytes that it uncovers are zero. */
void ralloc_debug_resize(struct ralloc_kcache *cache, void *obj, size_t size)
{
	struct track track = unfence(cache, obj);

	if ((cache->flags & SLAB_RED_ZONE) && size > track.size)
		memset(obj + track.size, 0, size - track.size);
	track.size = size;
	write_track(cache, obj, track);
	fence(cache, obj, size, 0);
}

void ralloc_debug_free(struct ralloc_kcache *cache, void *obj)
{
	struct track track = unfence(cache, obj);

	kmemleak_free_recursive(obj, cache->flags);
	if (cache->wipe_on_free)
		memset(obj, 0, ralloc_kcache_usable(cache, obj));
	track.freed = save_stack(cache, 0);
	mark_free(cache, obj, track);
}
