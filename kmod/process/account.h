/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Who pays for memory: a user's quota and a cgroup. A shared or collected heap has its
 * creator's account, and each member of a shared heap its own. A NULL account stands for
 * memory that is the calling process's like any other, or that is already paid for.
 */
#ifndef RALLOC_PROCESS_ACCOUNT_H
#define RALLOC_PROCESS_ACCOUNT_H

#include <linux/memcontrol.h>
#include <linux/sched/mm.h>

#include "process/quota.h"

struct ralloc_account {
	refcount_t ref;
	struct ralloc_quota *quota;
	struct mem_cgroup *memcg;	/* see ralloc_account_memcg() */
	atomic_long_t bytes;		/* charged to @quota */
	atomic_long_t pending_pages;	/* between ralloc_account_begin() and its end */
	atomic_t mapper_count;		/* address spaces that need page tables for @bytes */
};

/* One allocation in progress. */
struct ralloc_account_scope {
	struct ralloc_account *account;
	struct mem_cgroup *outer_memcg;
	unsigned long npages;
};

/*
 * The cgroup to charge: the creator's or, once that is removed, its nearest ancestor that
 * is not. The kernel moves a removed cgroup's existing charges there too.
 */
static inline struct mem_cgroup *ralloc_account_memcg(const struct ralloc_account *account)
{
	struct mem_cgroup *memcg = account->memcg;

	while (unlikely(memcg && !mem_cgroup_online(memcg)))
		memcg = parent_mem_cgroup(memcg);
	return memcg;
}

static inline struct ralloc_account *ralloc_account_get(struct ralloc_account *account)
{
	if (account)
		refcount_inc(&account->ref);
	return account;
}

struct ralloc_account *ralloc_account_create(void);
void ralloc_account_put(struct ralloc_account *account);

bool ralloc_account_charge(struct ralloc_account *account, size_t bytes);
bool ralloc_account_charge_reserve(struct ralloc_account *account, size_t bytes);
void ralloc_account_force_charge(struct ralloc_account *account, size_t bytes);
void ralloc_account_uncharge(struct ralloc_account *account, size_t bytes);

bool ralloc_account_begin(struct ralloc_account_scope *scope, struct ralloc_account *account,
			  size_t bytes, gfp_t gfp);
void ralloc_account_end(struct ralloc_account_scope *scope);
bool ralloc_account_populate(struct ralloc_account *account, unsigned long npages, gfp_t gfp,
			     bool (*alloc_page_fn)(unsigned long index, void *arg), void *arg);

void *ralloc_account_zalloc(struct ralloc_account *account, size_t size);
void *ralloc_account_force_zalloc(struct ralloc_account *account, size_t size);
void ralloc_account_free(struct ralloc_account *account, const void *memory, size_t size);

#endif
