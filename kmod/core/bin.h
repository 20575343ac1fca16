/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RALLOC_CORE_BIN_H
#define RALLOC_CORE_BIN_H

#include "core/arena.h"

/* The most regions that move under one hold of an arena's lock. KASAN swells stack frames. */
#define RALLOC_BATCH	(IS_ENABLED(CONFIG_KASAN) ? 64U : 128U)

/* The first bad address that a free met. */
struct ralloc_fault {
	unsigned long addr;
	int error;
};

static inline void ralloc_fault_note(struct ralloc_fault *fault, unsigned long addr, int error)
{
	if (!fault->error)
		*fault = (struct ralloc_fault) { addr, error };
}

void ralloc_bin_init(struct ralloc_bin *bin, struct ralloc_class *class,
		     struct ralloc_arena *arena);

/* The rest need the arena's lock. */
static inline bool ralloc_bin_has_room(const struct ralloc_bin *bin)
{
	return bin->active || !RB_EMPTY_ROOT(&bin->partial) || !list_empty(&bin->parked);
}

/* The bytes of the runs in use that no object occupies. */
static inline unsigned long ralloc_bin_slack(const struct ralloc_bin *bin)
{
	return ((bin->npages - bin->parked_pages) << PAGE_SHIFT) - bin->used * bin->class->geo.size;
}

void ralloc_bin_add(struct ralloc_bin *bin, struct ralloc_run *run);
void ralloc_bin_adopt(struct ralloc_bin *bin, struct ralloc_run *run);
void ralloc_bin_remove(struct ralloc_bin *bin, struct ralloc_run *run);
void ralloc_bin_mark_dirty(struct ralloc_bin *bin);
struct ralloc_run *ralloc_bin_evict(struct ralloc_bin *bin);
void ralloc_bin_reuse(struct ralloc_bin *bin, struct ralloc_run *run);
unsigned int ralloc_bin_take_from(struct ralloc_bin *bin, struct ralloc_run *run,
				  unsigned long *objs, unsigned int requested_count,
				  const struct ralloc_holder *holder);
unsigned int ralloc_bin_take(struct ralloc_bin *bin, unsigned long *objs,
			     unsigned int requested_count, const struct ralloc_holder *holder);
void ralloc_bin_settle(struct ralloc_bin *bin, struct ralloc_run *run, unsigned int freed);
unsigned int ralloc_bin_put(struct ralloc_bin *bin, unsigned long *objs, unsigned int count,
			    u16 tag, struct ralloc_fault *fault);
unsigned int ralloc_bin_list(struct ralloc_bin *bin, unsigned long *objs,
			     unsigned int requested_count);
bool ralloc_bin_valid(struct ralloc_bin *bin);

/* split.c, which takes the lock itself. Longer runs than this are not split. */
#define RALLOC_MAX_SPLIT_PAGES	128UL
void ralloc_arena_split_runs(struct ralloc_arena *arena, bool immediate);

#endif
