// SPDX-License-Identifier: GPL-2.0-only
/* Freeing kernel objects after an RCU grace period. */
#include <linux/irq_work.h>
#include <linux/llist.h>
#include <linux/module.h>

#include "core/workqueue.h"
#include "kernel/lookup.h"

/* Stands in for the struct rcu_head of an object that has none. */
struct external_head {
	struct rcu_head rcu;
	struct ralloc_cache *cache;
	void *obj;
};

/* Objects that call_rcu() cannot take, each linked through the first word of its head. */
static LLIST_HEAD(deferred_heads);

/* Free the object that contains @head. */
static void free_after_grace(struct rcu_head *head)
{
	/* A run of one object is mapped at its first page only. */
	void *inside = ralloc_kcache_at(head) ? (void *)head : (void *)head - PAGE_SIZE;
	struct ralloc_kcache *cache = ralloc_kcache_at(inside);
	const struct ralloc_run *run;
	unsigned long index = 0;

	if (!cache) {
		ralloc_report_bad_free("kmalloc", head, -ENXIO);
		return;
	}
	run = ralloc_memmap_page((unsigned long)inside)->run;
	if (run->nregs > 1)
		index = (((unsigned long)head - run->addr) * cache->pub.magic) >> 32;
	inside = (void *)run->addr + index * cache->class.geo.size + cache->offset;

	if ((size_t)((void *)head - inside) < ralloc_kcache_usable(cache, inside))
		ralloc_cache_free(&cache->pub, inside);
	else
		ralloc_report_bad_free(cache->name, head, -ENXIO);
}

static void free_deferred(struct work_struct *work)
{
	struct llist_node *heads = llist_del_all(&deferred_heads), *head, *next;

	if (!heads)
		return;
	synchronize_rcu();
	llist_for_each_safe(head, next, heads) {
		free_after_grace((struct rcu_head *)head);
		cond_resched();
	}
}

static DECLARE_WORK(deferred_work, free_deferred);

static void queue_deferred(struct irq_work *work)
{
	queue_work(ralloc_wq, &deferred_work);
}

static DEFINE_IRQ_WORK(deferred_irq_work, queue_deferred);

bool __ralloc_try_free_rcu(const void *obj, void *head)
{
	if (ralloc_should_forward(obj))
		return false;
	call_rcu(head, free_after_grace);
	return true;
}
EXPORT_SYMBOL_GPL(__ralloc_try_free_rcu);

bool __ralloc_try_free_rcu_nolock(const void *obj, void *head)
{
	if (ralloc_should_forward(obj))
		return false;
	if (llist_add(head, &deferred_heads))
		irq_work_queue(&deferred_irq_work);
	return true;
}
EXPORT_SYMBOL_GPL(__ralloc_try_free_rcu_nolock);

static void free_with_external_head(struct rcu_head *rcu)
{
	struct external_head *head = container_of(rcu, struct external_head, rcu);

	ralloc_cache_free(head->cache, head->obj);
	kfree(head);
}

/**
 * ralloc_kfree_rcu_mightsleep() - free an object without an rcu_head after a grace period
 * @obj: as for ralloc_kfree()
 *
 * Context: May sleep. It waits for the grace period if memory is short.
 */
void ralloc_kfree_rcu_mightsleep(const void *obj)
{
	struct external_head *head;
	struct ralloc_kcache *cache;

	might_sleep();
	if (ralloc_should_forward(obj)) {
		kvfree_rcu_mightsleep(obj);
		return;
	}
	cache = ralloc_get_checked_cache(obj);
	if (!cache)
		return;

	head = kmalloc(sizeof(*head), GFP_KERNEL | __GFP_NORETRY | __GFP_NOMEMALLOC | __GFP_NOWARN);
	if (!head) {
		synchronize_rcu();
		ralloc_cache_free(&cache->pub, (void *)obj);
		return;
	}
	head->cache = &cache->pub;
	head->obj = (void *)obj;
	call_rcu(&head->rcu, free_with_external_head);
}
EXPORT_SYMBOL_GPL(ralloc_kfree_rcu_mightsleep);

/**
 * ralloc_kvfree_rcu_barrier() - wait until ralloc_kfree_rcu() has freed ralloc's objects
 *
 * Slab frees its own objects later, at the latest when their cache is destroyed.
 *
 * Context: May sleep.
 */
void ralloc_kvfree_rcu_barrier(void)
{
	irq_work_sync(&deferred_irq_work);
	/* The list's first entry may be another CPU's, which has yet to queue the work. */
	queue_work(ralloc_wq, &deferred_work);
	flush_work(&deferred_work);
	rcu_barrier();
}
EXPORT_SYMBOL_GPL(ralloc_kvfree_rcu_barrier);
