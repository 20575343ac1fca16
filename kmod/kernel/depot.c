// SPDX-License-Identifier: GPL-2.0-only
/*
 * Depots carry objects from a CPU that only frees to one that allocates. The way
 * through a bin costs a look at each object's run, under a lock that both want.
 *
 * A node has a few depots, which classes share by hash. Each holds one class at a
 * time, and is emptied by every sweep of the GC on that node.
 */
#include <linux/hash.h>
#include <linux/kmemleak.h>

#include "kernel/depot.h"

#define NODE_BITS	2
#define SLOTS		2048
#define MOST_BYTES	SZ_1M

struct depot {
	spinlock_t lock;		/* the rest */
	struct ralloc_class *class;	/* NULL exactly while it is empty */
	unsigned int count;
	unsigned long slots[SLOTS];
} ____cacheline_aligned_in_smp;

static struct depot *depots __ro_after_init;

#define for_each_depot(depot) \
	for (struct depot *depot = depots; depot < depots + (nr_node_ids << NODE_BITS); depot++)

static struct depot *depots_near(struct ralloc_tcache *tcache)
{
	return depots + (max(cpu_to_node(tcache->cpu), 0) << NODE_BITS);
}

static struct depot *depot_of(struct ralloc_tbin *tbin)
{
	return depots_near(tbin->tcache) + hash_ptr(tbin->class, NODE_BITS);
}

/* Take all of @objs, or none. */
bool ralloc_depot_deposit(struct ralloc_tbin *tbin, const unsigned long *objs, unsigned int count)
{
	struct ralloc_class *class = tbin->class;
	struct depot *depot = depot_of(tbin);
	unsigned long flags, total;
	bool fits;

	/* The other tbin has objects that are leaving this node. */
	if (tbin != per_cpu_ptr(ralloc_kcache_of_class(class)->cpus, tbin->tcache->cpu)->tbins)
		return false;

	spin_lock_irqsave(&depot->lock, flags);
	total = depot->count + count;
	fits = (!depot->class || depot->class == class) && total <= SLOTS &&
	       total * class->geo.size <= MOST_BYTES;
	if (fits) {
		ralloc_slots_copy(depot->slots + depot->count, objs, count);
		depot->count = total;
		WRITE_ONCE(depot->class, class);
	}
	spin_unlock_irqrestore(&depot->lock, flags);
	return fits;
}

static unsigned int take_objects(struct depot *depot, struct ralloc_class *class,
				 unsigned long *objs, unsigned int requested_count)
{
	unsigned long flags;

	if (READ_ONCE(depot->class) != class)
		return 0;

	spin_lock_irqsave(&depot->lock, flags);
	requested_count = depot->class == class ? min(requested_count, depot->count) : 0;
	depot->count -= requested_count;
	ralloc_slots_copy(objs, depot->slots + depot->count, requested_count);
	if (!depot->count)
		WRITE_ONCE(depot->class, NULL);
	spin_unlock_irqrestore(&depot->lock, flags);
	return requested_count;
}

unsigned int ralloc_depot_withdraw(struct ralloc_tbin *tbin, unsigned long *objs,
				   unsigned int requested_count)
{
	return take_objects(depot_of(tbin), tbin->class, objs, requested_count);
}

/* RCU keeps the class in existence, and makes its destroyer wait for objects on their way. */
static void drain_depot(struct depot *depot)
{
	unsigned long batch[RALLOC_BATCH];
	struct ralloc_class *class;

	guard(rcu)();
	class = READ_ONCE(depot->class);
	for (int n = SLOTS / RALLOC_BATCH; class && n; n--) {
		unsigned int count = take_objects(depot, class, batch, RALLOC_BATCH);

		if (!count)
			break;
		ralloc_tbin_return(raw_cpu_ptr(ralloc_kcache_of_class(class)->cpus)->tbins, batch,
				   count);
	}
}

void ralloc_depots_sweep(struct ralloc_tcache *tcache)
{
	for (unsigned int i = 0; i < BIT(NODE_BITS); i++)
		drain_depot(depots_near(tcache) + i);
}

/* Return the objects of @class, or of all classes, to their bins. Does not sleep. */
void ralloc_depots_drain(struct ralloc_class *class)
{
	for_each_depot(depot)
		if (!class || READ_ONCE(depot->class) == class)
			drain_depot(depot);
}

/* How many objects of @class they hold: at @addr, or anywhere if that is zero. */
unsigned long ralloc_depots_count(struct ralloc_class *class, unsigned long addr)
{
	unsigned long flags, found = 0;

	for_each_depot(depot) {
		if (READ_ONCE(depot->class) != class)
			continue;

		spin_lock_irqsave(&depot->lock, flags);
		for (unsigned int i = 0; depot->class == class && i < depot->count; i++)
			found += !addr || depot->slots[i] == addr;
		spin_unlock_irqrestore(&depot->lock, flags);
	}
	return found;
}

int __init ralloc_depots_init(void)
{
	depots = kvcalloc(nr_node_ids << NODE_BITS, sizeof(*depots), GFP_KERNEL);
	if (!depots)
		return -ENOMEM;
	/* Slots above the count still name objects, and would hide their leaks. */
	kmemleak_no_scan(depots);
	for_each_depot(depot)
		spin_lock_init(&depot->lock);
	return 0;
}

void ralloc_depots_exit(void)
{
	kvfree(depots);
}
