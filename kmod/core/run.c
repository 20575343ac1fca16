// SPDX-License-Identifier: GPL-2.0-only
/* Run descriptors and their region bitmaps. */
#include <linux/bitmap.h>
#include <linux/ralloc_compat.h>
#include <linux/slab.h>

#include "core/run.h"

/* What a caller's flags say of its pages does not apply to their descriptor. */
#define PAGE_ONLY_GFP	(GFP_ZONEMASK | __GFP_RECLAIMABLE | __GFP_THISNODE | __GFP_ZERO)

static struct kmem_cache *run_cache __ro_after_init;

struct ralloc_run *ralloc_run_alloc(gfp_t gfp)
{
	struct ralloc_run *run = kmem_cache_alloc(run_cache, gfp & ~PAGE_ONLY_GFP);

	if (!run)
		return NULL;
	WRITE_ONCE(run->owner, NULL);
	run->split = false;
	run->aged = false;
	return run;
}

void ralloc_run_free(struct ralloc_run *run)
{
	if (!run)
		return;
	WRITE_ONCE(run->owner, NULL);
	kmem_cache_free(run_cache, run);
}

/* Take up to @requested_count of the regions in one bitmap word, lowest first. */
static __always_inline unsigned int take_word(unsigned long *word, unsigned long addr,
					      unsigned long stride, unsigned long *objs,
					      unsigned int requested_count, u16 *tags, u16 tag)
{
	unsigned long bits = *word, first = __ffs(bits), got = 0;

	/* An unbroken stretch, as in a fresh run, needs no search per region. */
	if (!((bits + BIT(first)) & bits)) {
		got = min_t(unsigned long, requested_count, __fls(bits) + 1 - first);
		*word = bits & (~1UL << (first + got - 1));
		addr += first * stride;
#pragma GCC unroll 8
		for (unsigned long i = 0; i < got; i++, addr += stride)
			objs[i] = addr;
		if (tag)
			memset16(tags + first, tag, got);
		return got;
	}

	do {
		unsigned long bit = __ffs(bits);

		objs[got++] = addr + bit * stride;
		if (tag)
			WRITE_ONCE(tags[bit], tag);
		bits &= bits - 1;
	} while (bits && got < requested_count);
	*word = bits;
	return got;
}

/* Take up to @requested_count free regions in address order, giving each @tag unless it is zero. */
unsigned int ralloc_run_take(struct ralloc_run *run, unsigned long stride, unsigned long *objs,
			     unsigned int requested_count, u16 tag)
{
	unsigned int got = 0;

	requested_count = min_t(unsigned int, requested_count, run->nfree);
	run->nfree -= requested_count;
	for (unsigned long word = 0; got < requested_count; word++) {
		unsigned long first = word * BITS_PER_LONG;

		if (!run->free[word])
			continue;
		if (tag)
			got += take_word(&run->free[word], run->addr + first * stride, stride,
					 objs + got, requested_count - got, run->tags + first, tag);
		else
			got += take_word(&run->free[word], run->addr + first * stride, stride,
					 objs + got, requested_count - got, NULL, 0);
	}
	return got;
}

bool ralloc_run_valid(const struct ralloc_run *run, const struct ralloc_geometry *geo)
{
	if (!run->split &&
	    (!PAGE_ALIGNED(run->addr) || run->nregs != ralloc_geometry_regions(geo, run->npages)))
		return false;
	return run->nregs &&
	       run->addr + (unsigned long)run->nregs * geo->size <= ralloc_run_end(run) &&
	       run->nfree == bitmap_weight(run->free, run->nregs) &&
	       run->nfree == bitmap_weight(run->free, RALLOC_RUN_REGIONS);
}

int __init ralloc_runs_init(void)
{
	/* Otherwise slab would append its free pointer, at the cost of a whole cache line. */
	struct kmem_cache_args args = {
		.freeptr_offset = offsetof(struct ralloc_run, free),
		.use_freeptr_offset = true,
	};

	/* If kmemleak scanned descriptors, a run's first object would never look leaked. */
	run_cache = __kmem_cache_create_args("ralloc_run", sizeof(struct ralloc_run), &args,
					     SLAB_TYPESAFE_BY_RCU | SLAB_HWCACHE_ALIGN |
					     SLAB_NOLEAKTRACE);
	return run_cache ? 0 : -ENOMEM;
}

void ralloc_runs_exit(void)
{
	kmem_cache_destroy(run_cache);
}
