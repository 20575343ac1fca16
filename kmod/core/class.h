/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RALLOC_CORE_CLASS_H
#define RALLOC_CORE_CLASS_H

#include "core/bin.h"

struct ralloc_request {
	unsigned int arena;		/* the one to prefer */
	gfp_t gfp;			/* __GFP_THISNODE confines it to that arena's node */
	const struct ralloc_holder *holder;	/* NULL in a heap without tags */
};

/* A run, held still by its arena's lock. */
struct ralloc_locked_run {
	struct ralloc_bin *bin;
	struct ralloc_run *run;
	unsigned long flags;
};

static inline unsigned long ralloc_locked_object_size(const struct ralloc_locked_run *locked)
{
	return locked->bin->class->geo.size ?: ralloc_run_bytes(locked->run);
}

struct ralloc_class_usage {
	unsigned long npages;		/* of runs that are in use */
	unsigned long used;		/* regions that are live or cached */
	unsigned long nr_runs;		/* parked ones too */
};

/* Flags for memory that it would be nice to have: local, and there for the taking. */
static inline gfp_t ralloc_easy_gfp(gfp_t gfp)
{
	return (gfp & ~(__GFP_DIRECT_RECLAIM | __GFP_NOFAIL)) |
	       __GFP_THISNODE | __GFP_NOMEMALLOC | __GFP_NOWARN;
}

void ralloc_class_init(struct ralloc_class *class, struct ralloc_heap *heap, u32 size,
		       struct ralloc_bin *bins);
void ralloc_class_make_compact(struct ralloc_class *class);
void ralloc_class_retire(struct ralloc_class *class, bool in_use_too);
void ralloc_class_quiesce(struct ralloc_class *class);

unsigned int ralloc_class_alloc(struct ralloc_class *class, unsigned long *objs,
				unsigned int requested_count, const struct ralloc_request *req);
unsigned long ralloc_class_alloc_pages(struct ralloc_class *class, unsigned long npages,
				       unsigned long align, const struct ralloc_request *req,
				       bool *zeroed);
struct ralloc_fault ralloc_class_free(struct ralloc_class *class, unsigned long *objs,
				      unsigned int count, const struct ralloc_holder *holder);

bool ralloc_class_lock_run(struct ralloc_class *class, unsigned int nr_classes,
			   unsigned long addr, struct ralloc_locked_run *locked);
void ralloc_class_unlock_run(struct ralloc_locked_run *locked);
int ralloc_class_probe(struct ralloc_class *class, unsigned long addr);
struct ralloc_class_usage ralloc_class_usage(const struct ralloc_class *class);
bool ralloc_class_valid(struct ralloc_class *class);

#endif
