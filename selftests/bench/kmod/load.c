// SPDX-License-Identifier: GPL-2.0-only
/* Setting up loads, and the workloads that several benchmarks share. */
#include "bench.h"

static __always_inline void fill(struct load *load, unsigned int rounds, enum who who,
				 enum call call)
{
	load_fill(load, who, call);
}

static __always_inline void empty(struct load *load, unsigned int rounds, enum who who,
				  enum call call)
{
	if (!load->failed)
		load_empty(load, who, call);
}

DEFINE_SHARED_WORKLOAD(cache_burst, load_burst, CACHE);
DEFINE_SHARED_WORKLOAD(cache_burst_written, load_burst, CACHE | WRITTEN);
DEFINE_SHARED_WORKLOAD(cache_fill, fill, CACHE);
DEFINE_SHARED_WORKLOAD(cache_replace, load_replace, CACHE);
DEFINE_SHARED_WORKLOAD(cache_empty, empty, CACHE);
DEFINE_SHARED_WORKLOAD(kmalloc_burst, load_burst, KMALLOC);
DEFINE_SHARED_WORKLOAD(kmalloc_fill, fill, KMALLOC);
DEFINE_SHARED_WORKLOAD(kmalloc_replace, load_replace, KMALLOC);
DEFINE_SHARED_WORKLOAD(kmalloc_empty, empty, KMALLOC);

void format_workload_name(char *name, size_t size, const struct plan *plan,
			  const struct shape *shape)
{
	char sizes[24];

	snprintf(sizes, sizeof(sizes), shape->least < shape->most ? "%u-%u" : "%u", shape->least,
		 shape->most);
	snprintf(name, size, "%s %s x%u%s", plan->name, sizes, shape->count,
		 shape->shuffled ? " shuffled" : "");
}

static u32 draw_size(struct rnd_state *random, const struct shape *shape)
{
	u32 floor;

	if (shape->least == shape->most)
		return shape->least;
	floor = shape->least << prandom_u32_state(random) % ilog2(shape->most / shape->least);
	return floor + 1 + prandom_u32_state(random) % floor;
}

/* Follow with load_destroy(), on failure too. */
int load_init(struct load *load, const struct shape *shape)
{
	struct rnd_state random;

	*load = (struct load) {
		.slub = kmem_cache_create("ralloc_bench", shape->most, 0, 0, NULL),
		.ralloc = ralloc_cache_create("ralloc_bench", shape->most, 0, 0, NULL),
		.count = shape->count,
		.objs = kvcalloc(shape->count, sizeof(*load->objs), GFP_KERNEL),
		.order = kvcalloc(shape->count, sizeof(*load->order), GFP_KERNEL),
		.sizes = kvcalloc(shape->count, sizeof(*load->sizes), GFP_KERNEL),
	};
	load->failed = !load->slub || !load->ralloc || !load->objs || !load->order || !load->sizes;
	if (load->failed)
		return -ENOMEM;

	prandom_seed_state(&random, shape->count);
	for (u32 i = 0; i < shape->count; i++) {
		u32 other = shape->shuffled ? prandom_u32_state(&random) % (i + 1) : i;

		load->order[i] = load->order[other];
		load->order[other] = i;
		load->sizes[i] = draw_size(&random, shape);
	}
	return 0;
}

/* Returns an error if the load failed at any time. */
int load_destroy(struct load *load)
{
	kmem_cache_destroy(load->slub);
	ralloc_cache_destroy(load->ralloc);
	kvfree(load->objs);
	kvfree(load->order);
	kvfree(load->sizes);
	return load->failed ? -ENOMEM : 0;
}
