/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A workload is written once, as an always-inline function of a constant
 * enum who, and compiled for each side. So both get their inline paths.
 */
#ifndef RALLOC_BENCH_H
#define RALLOC_BENCH_H

#include <linux/prandom.h>
#include <linux/ralloc.h>
#include <linux/seq_file.h>

enum who { NOBODY, SLUB, RALLOC, SIDES };

/* What a workload calls. With the flag WRITTEN, it writes 16 bytes to each new object. */
enum call { CACHE, CACHE_ZEROED, CACHE_ATOMIC, KMALLOC, KMALLOC_64, KZALLOC_64, WRITTEN = 8 };

struct load {
	struct kmem_cache *slub;
	struct ralloc_cache *ralloc;
	unsigned int count;
	void **objs;
	u32 *order;		/* in which @objs are freed */
	u32 *sizes;		/* of @objs, for KMALLOC */
	bool failed;
};

/* Sizes are spread evenly over the doublings from @least to @most. */
struct shape {
	unsigned int least, most, count;
	bool shuffled;
};

typedef void (*workload_t)(struct load *load, unsigned int rounds);

/* @before and @after are optional, and not counted. @operations has a default. */
struct plan {
	const char *name;
	const workload_t *timed, *before, *after;
	unsigned int operations;
};

void count_instructions(struct seq_file *out, const struct plan *plan, struct shape shape);
void format_workload_name(char *name, size_t size, const struct plan *plan,
			  const struct shape *shape);
int load_init(struct load *load, const struct shape *shape);
int load_destroy(struct load *load);
void bench_print(struct seq_file *out, const char *workload, const char *metric, enum who who,
		 u64 total, u64 count);

int native_show(struct seq_file *out, void *unused);
int brief_show(struct seq_file *out, void *unused);
int speed_show(struct seq_file *out, void *unused);
int calls_show(struct seq_file *out, void *unused);
int handover_show(struct seq_file *out, void *unused);
int parallel_show(struct seq_file *out, void *unused);
int mixed_show(struct seq_file *out, void *unused);
int memory_show(struct seq_file *out, void *unused);
int pause_show(struct seq_file *out, void *unused);

/* The compiler may assume nothing about an object, not even that it is not NULL. */
static __always_inline void *load_alloc(const struct load *load, enum who who, enum call flags,
					unsigned int index)
{
	enum call call = flags & ~WRITTEN;
	gfp_t gfp = call == CACHE_ATOMIC ? GFP_ATOMIC : GFP_KERNEL;
	size_t size = call == KMALLOC ? READ_ONCE(load->sizes[index]) : 64;
	void *obj = load->objs;

	if (call == CACHE_ZEROED || call == KZALLOC_64)
		gfp |= __GFP_ZERO;
	if (who == SLUB)
		obj = call < KMALLOC ? kmem_cache_alloc(load->slub, gfp) : kmalloc(size, gfp);
	if (who == RALLOC)
		obj = call < KMALLOC ? ralloc_cache_alloc(load->ralloc, gfp) :
				       ralloc_kmalloc(size, gfp);
	OPTIMIZER_HIDE_VAR(obj);
	return obj;
}

static __always_inline void load_write(unsigned long *obj, enum call flags)
{
	if (flags & WRITTEN) {
		WRITE_ONCE(obj[0], 1);
		WRITE_ONCE(obj[1], 2);
	}
}

static __always_inline void load_free(const struct load *load, enum who who, enum call flags,
				      void *obj)
{
	enum call call = flags & ~WRITTEN;

	if (who == NOBODY)
		barrier_data(obj);
	else if (who == SLUB && call < KMALLOC)
		kmem_cache_free(load->slub, obj);
	else if (who == SLUB)
		kfree(obj);
	else if (call < KMALLOC)
		ralloc_cache_free(load->ralloc, obj);
	else
		ralloc_kfree(obj);
}

/* After a failure the run is void, and the guest is thrown away with what it leaked. */
static __always_inline bool load_fill(struct load *shared, enum who who, enum call call)
{
	const struct load load = *shared;

	for (unsigned int i = 0; i < load.count; i++) {
		void *obj = load_alloc(&load, who, call, i);

		if (unlikely(!obj)) {
			shared->failed = true;
			return false;
		}
		load_write(obj, call);
		load.objs[i] = obj;
	}
	return true;
}

static __always_inline void load_empty(struct load *shared, enum who who, enum call call)
{
	const struct load load = *shared;

	for (unsigned int i = 0; i < load.count; i++)
		load_free(&load, who, call, load.objs[load.order[i]]);
}

/* Allocate every object, then free every one. */
static __always_inline void load_burst(struct load *load, unsigned int rounds, enum who who,
				       enum call call)
{
	while (rounds-- && load_fill(load, who, call))
		load_empty(load, who, call);
}

/* Replace each object of a full load, in the load's order, by one of another size. */
static __always_inline void load_replace(struct load *shared, unsigned int rounds, enum who who,
					 enum call call)
{
	const struct load load = *shared;

	while (rounds--) {
		for (unsigned int i = 0; i < load.count; i++) {
			void **slot = &load.objs[load.order[i]];

			load_free(&load, who, call, *slot);
			*slot = load_alloc(&load, who, call, i);
			if (unlikely(!*slot)) {
				shared->failed = true;
				return;
			}
			load_write(*slot, call);
		}
	}
}

#define DEFINE_SIDE(name, body, who, call)						\
	static noinline void name##_##who(struct load *load, unsigned int rounds)	\
	{										\
		body(load, rounds, who, call);						\
	}

/* Defines name[], with a workload_t for each side. */
#define __DEFINE_WORKLOAD(name, body, call, linkage...)	\
	DEFINE_SIDE(name, body, NOBODY, call)		\
	DEFINE_SIDE(name, body, SLUB, call)		\
	DEFINE_SIDE(name, body, RALLOC, call)		\
	linkage const workload_t name[SIDES] = { name##_NOBODY, name##_SLUB, name##_RALLOC }

#define DEFINE_WORKLOAD(name, body, call)		__DEFINE_WORKLOAD(name, body, call, static)
#define DEFINE_SHARED_WORKLOAD(name, body, call)	__DEFINE_WORKLOAD(name, body, call)

extern const workload_t cache_burst[SIDES], cache_burst_written[SIDES], kmalloc_burst[SIDES];
extern const workload_t cache_fill[SIDES], cache_replace[SIDES], cache_empty[SIDES];
extern const workload_t kmalloc_fill[SIDES], kmalloc_replace[SIDES], kmalloc_empty[SIDES];

#endif
