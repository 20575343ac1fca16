/* SPDX-License-Identifier: GPL-2.0-only */
/* Freeing after an RCU grace period. <linux/ralloc.h> includes this. */
#ifndef _LINUX_RALLOC_RCU_H
#define _LINUX_RALLOC_RCU_H

/* These return false, and do nothing, if @obj is slab's or vmalloc's. */
bool __ralloc_try_free_rcu(const void *obj, void *head);
bool __ralloc_try_free_rcu_nolock(const void *obj, void *head);

void ralloc_kfree_rcu_mightsleep(const void *obj);
void ralloc_kvfree_rcu_barrier(void);

#define __ralloc_free_rcu(ptr, field, try_free, free_foreign)			\
do {										\
	typeof(ptr) __obj = (ptr);						\
										\
	BUILD_BUG_ON(offsetof(typeof(*__obj), field) >= SZ_4K);			\
	if (__obj && !try_free(__obj, &__obj->field))				\
		free_foreign(__obj, field);					\
} while (0)

/* A struct kvfree_rcu_head can be a single word, which is too small for call_rcu(). */
#define __ralloc_try_free_rcu_by_size(obj, head)				\
	(sizeof(*(head)) < sizeof(struct rcu_head) ?				\
	 __ralloc_try_free_rcu_nolock(obj, head) : __ralloc_try_free_rcu(obj, head))

#define __ralloc_kfree_rcu_1 ralloc_kfree_rcu_mightsleep
#define __ralloc_kfree_rcu_2(ptr, field) \
	__ralloc_free_rcu(ptr, field, __ralloc_try_free_rcu_by_size, kvfree_rcu)

/**
 * ralloc_kfree_rcu() - free an object after a grace period
 * @...: the object, as for ralloc_kfree(), and the name of its struct rcu_head or
 *	struct kvfree_rcu_head, which is in its first 4096 bytes
 *
 * Without the name, this is ralloc_kfree_rcu_mightsleep().
 */
#define ralloc_kfree_rcu(...) \
	CONCATENATE(__ralloc_kfree_rcu_, COUNT_ARGS(__VA_ARGS__))(__VA_ARGS__)

#define ralloc_kfree_rcu_nolock(ptr, field) \
	__ralloc_free_rcu(ptr, field, __ralloc_try_free_rcu_nolock, kfree_rcu_nolock)

#define ralloc_kvfree_rcu			ralloc_kfree_rcu
#define ralloc_kvfree_rcu_mightsleep		ralloc_kfree_rcu_mightsleep
#define ralloc_kvfree_rcu_barrier_on_cache(cache) ((void)(cache), ralloc_kvfree_rcu_barrier())

#endif
