// SPDX-License-Identifier: GPL-2.0-only
/* The rest of the API, and bursts, each at an ordinary size and at ten times that. */
#include "bench.h"

#define USUAL	136
#define COUNT	30

static char text[10 * USUAL];

#define EITHER(call, ...)	(who == SLUB ? call(__VA_ARGS__) : ralloc_##call(__VA_ARGS__))

/* A burst whose objects come from @make, an expression of size, and end by @drop, one of obj. */
#define DEFINE_CALL(name, make, drop)								\
	static __always_inline void name##_body(struct load *load, unsigned int rounds,		\
						enum who who, enum call call)			\
	{											\
		for (; rounds; rounds--) {							\
			size_t size = READ_ONCE(*load->sizes);					\
												\
			for (unsigned int i = 0; i < COUNT; i++)				\
				WRITE_ONCE(load->objs[i], who == NOBODY ? (void *)size : (make));	\
			for (unsigned int i = 0; i < COUNT; i++) {				\
				void *obj = READ_ONCE(load->objs[i]);				\
												\
				if (who != NOBODY)						\
					drop;							\
			}									\
			cond_resched();								\
		}										\
	}											\
	DEFINE_WORKLOAD(name, name##_body, KMALLOC)

#define GFP	(GFP_KERNEL | __GFP_NOFAIL)
#define MAKE	EITHER(kmalloc, size, GFP)
#define DROP	EITHER(kfree, obj)

static __always_inline void drop_after_grace(enum who who, void *obj)
{
	struct { struct rcu_head rcu; } *head = obj;

	if (who == SLUB)
		kfree_rcu(head, rcu);
	else
		ralloc_kfree_rcu(head, rcu);
}

DEFINE_CALL(arrays, EITHER(kcalloc, size / 8, 8, GFP), DROP);
DEFINE_CALL(nodes, EITHER(kmalloc_node, size, GFP, numa_node_id()), DROP);
DEFINE_CALL(copies, EITHER(kmemdup, text, size, GFP), DROP);
DEFINE_CALL(strings, EITHER(kstrdup, text + sizeof(text) - size, GFP), DROP);
DEFINE_CALL(moves, EITHER(krealloc, EITHER(kmalloc, size / 2, GFP), size, GFP), DROP);
DEFINE_CALL(stays, EITHER(krealloc, MAKE, size - 4, GFP), DROP);
DEFINE_CALL(sizes, MAKE, (EITHER(ksize, obj), DROP));
DEFINE_CALL(secrets, MAKE, EITHER(kfree_sensitive, obj));
DEFINE_CALL(bulks, MAKE, (obj && !i ? EITHER(kfree_bulk, COUNT, load->objs) : (void)0));
DEFINE_CALL(graces, MAKE, drop_after_grace(who, obj));

static mempool_t *pools[SIDES];

static __always_inline void make_pool(struct load *load, unsigned int rounds, enum who who,
				      enum call call)
{
	pools[who] = EITHER(mempool_create_kmalloc_pool, 4, *load->sizes);
	load->failed = !pools[who];
}

static __always_inline void drop_pool(struct load *load, unsigned int rounds, enum who who,
				      enum call call)
{
	mempool_destroy(pools[who]);
}

DEFINE_WORKLOAD(pool_makers, make_pool, KMALLOC);
DEFINE_WORKLOAD(pool_droppers, drop_pool, KMALLOC);
DEFINE_CALL(pooled, mempool_alloc(pools[who], GFP_KERNEL), mempool_free(obj, pools[who]));

static const struct plan plans[] = {
	{ "kcalloc", arrays },
	{ "kmalloc_node", nodes },
	{ "kmemdup", copies },
	{ "kstrdup", strings },
	{ "krealloc moving", moves },
	{ "krealloc in place", stays },
	{ "ksize", sizes },
	{ "kfree_sensitive", secrets },
	{ "kfree_bulk", bulks },
	{ "mempool", pooled, pool_makers, pool_droppers },
	/* For many grace periods, so that the frees are counted too. */
	{ "kfree_rcu", graces, .operations = 3000000 },
};

int calls_show(struct seq_file *out, void *unused)
{
	static const struct plan cache = { "cache", cache_burst }, any = { "kmalloc", kmalloc_burst };

	memset(text, 'x', sizeof(text) - 1);
	for (unsigned int size = USUAL; size <= 10 * USUAL; size *= 10) {
		for (unsigned int count = 3000; count <= 30000; count *= 10)
			count_instructions(out, &cache, (struct shape) { size, size, count, true });
		count_instructions(out, &any, (struct shape) { 24, 1536, 20 * size, true });
		count_instructions(out, &any, (struct shape) { 700 * size, 700 * size, COUNT });
		for (unsigned int i = 0; i < ARRAY_SIZE(plans); i++)
			count_instructions(out, &plans[i], (struct shape) { size, size, COUNT });
	}
	return PTR_ERR(out->private);
}
