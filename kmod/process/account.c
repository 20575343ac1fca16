// SPDX-License-Identifier: GPL-2.0-only
/*
 * A heap that took its cgroup's last page would get a process OOM-killed at its next page
 * fault, or throttled at memory.high. So an account grows only while a margin is left.
 */
#include <linux/sched/signal.h>
#include <linux/sizes.h>
#include <linux/slab.h>

#include "process/account.h"
#include "process/memory_margin.h"

#define BASE_MARGIN_PAGES	(SZ_1M >> PAGE_SHIFT)
/* Page tables for a member's other mappings, and its placeholder pages. */
#define PAGES_PER_MAPPER	16
#define MIN_MAPPERS		2
/* Further mappers may not be in the cgroup, so they claim at most this part of its limit. */
#define MAX_MARGIN_PARTS	8
/* Pages to allocate between checks of the margin. */
#define POPULATE_BATCH		256UL

/* An account for the caller's user and cgroup, or NULL. */
struct ralloc_account *ralloc_account_create(void)
{
	struct ralloc_account *account = kzalloc(sizeof(*account), RALLOC_USER_GFP);

	if (!account)
		return NULL;
	account->quota = ralloc_quota_get_current();
	if (!account->quota) {
		kfree(account);
		return NULL;
	}
	refcount_set(&account->ref, 1);
	account->memcg = get_mem_cgroup_from_mm(current->mm);
	return account;
}

/* The last put uncharges whatever is still charged. */
void ralloc_account_put(struct ralloc_account *account)
{
	if (!account || !refcount_dec_and_test(&account->ref))
		return;
	ralloc_quota_adjust(account->quota, -atomic_long_read(&account->bytes));
	ralloc_quota_put(account->quota);
	mem_cgroup_put(account->memcg);
	kfree(account);
}

static bool charge_quota(struct ralloc_account *account, size_t bytes, bool use_reserve)
{
	if (!account)
		return true;
	if (!ralloc_quota_charge(account->quota, bytes, use_reserve))
		return false;
	atomic_long_add(bytes, &account->bytes);
	return true;
}

/* Charge the quota, unless that would exceed it. */
bool ralloc_account_charge(struct ralloc_account *account, size_t bytes)
{
	return charge_quota(account, bytes, false);
}

/* Likewise, but this may use the part of the quota that is kept for joining. */
bool ralloc_account_charge_reserve(struct ralloc_account *account, size_t bytes)
{
	return charge_quota(account, bytes, true);
}

/* For a step that must not fail, and whose memory earlier charges bound. */
void ralloc_account_force_charge(struct ralloc_account *account, size_t bytes)
{
	if (account) {
		atomic_long_add(bytes, &account->bytes);
		ralloc_quota_adjust(account->quota, bytes);
	}
}

void ralloc_account_uncharge(struct ralloc_account *account, size_t bytes)
{
	ralloc_account_force_charge(account, -bytes);
}

static unsigned long get_required_margin(struct ralloc_account *account, unsigned long limit)
{
	unsigned long table_pages = PFN_DOWN(atomic_long_read(&account->bytes)) / PTRS_PER_PTE;
	unsigned long per_mapper = table_pages + PAGES_PER_MAPPER;

	return BASE_MARGIN_PAGES +
	       max(MIN_MAPPERS * per_mapper,
		   min(atomic_read(&account->mapper_count) * per_mapper, limit / MAX_MARGIN_PARTS));
}

/* Whether @npages more leave the margin, after reclaim if @gfp allows it. */
static bool has_margin(struct ralloc_account *account, unsigned long npages, gfp_t gfp)
{
	struct mem_cgroup *memcg = ralloc_account_memcg(account);
	struct ralloc_memory_margin margin = ralloc_memory_margin_get(memcg);

	npages += get_required_margin(account, min(margin.limit, margin.system));
	if (npages > min(margin.limit, margin.system))
		return false;
	return npages <= margin.unused ||
	       (gfpflags_allow_blocking(gfp) && ralloc_memory_margin_reclaim(memcg, npages));
}

/*
 * Check that the cgroup and the machine can spare @bytes. If so, allocations are charged to
 * that cgroup until ralloc_account_end(). The quota is a separate matter.
 */
bool ralloc_account_begin(struct ralloc_account_scope *scope, struct ralloc_account *account,
			  size_t bytes, gfp_t gfp)
{
	*scope = (struct ralloc_account_scope) { account, .npages = PFN_UP(bytes) };
	if (!account)
		return true;
	scope->outer_memcg = set_active_memcg(ralloc_account_memcg(account));
	if (has_margin(account, atomic_long_add_return(scope->npages, &account->pending_pages),
		       gfp))
		return true;
	ralloc_account_end(scope);
	return false;
}

void ralloc_account_end(struct ralloc_account_scope *scope)
{
	if (scope->account) {
		atomic_long_sub(scope->npages, &scope->account->pending_pages);
		set_active_memcg(scope->outer_memcg);
	}
}

/* Whether @npages are refused before any is allocated, which saves undoing a large request. */
static bool is_too_large(struct ralloc_account *account, unsigned long npages, gfp_t gfp)
{
	struct ralloc_memory_margin margin = ralloc_memory_margin_get(
		ralloc_account_memcg(account));

	return npages >
	       min(margin.system, gfpflags_allow_blocking(gfp) ? margin.limit : margin.unused);
}

/*
 * Call @alloc_page_fn for each index below @npages, at the cost of the account's cgroup.
 * The caller has charged the quota, and frees what was allocated if this fails.
 */
bool ralloc_account_populate(struct ralloc_account *account, unsigned long npages, gfp_t gfp,
			     bool (*alloc_page_fn)(unsigned long index, void *arg), void *arg)
{
	unsigned long index = 0;

	if (npages > POPULATE_BATCH && is_too_large(account, npages, gfp))
		return false;
	while (index < npages) {
		unsigned long end = min(index + POPULATE_BATCH, npages);
		struct ralloc_account_scope scope;

		if (!ralloc_account_begin(&scope, account, (end - index) << PAGE_SHIFT, gfp))
			return false;
		for (; index < end && alloc_page_fn(index, arg); index++)
			cond_resched();
		ralloc_account_end(&scope);
		if (index < end || fatal_signal_pending(current))
			return false;
	}
	return true;
}

/* Zeroed memory that is charged to the quota and the cgroup, or NULL. */
void *ralloc_account_zalloc(struct ralloc_account *account, size_t size)
{
	struct ralloc_account_scope scope;
	void *memory = NULL;

	if (!ralloc_account_charge(account, size))
		return NULL;
	if (ralloc_account_begin(&scope, account, size, RALLOC_USER_GFP)) {
		memory = kvzalloc(size, RALLOC_USER_GFP);
		ralloc_account_end(&scope);
	}
	if (!memory)
		ralloc_account_uncharge(account, size);
	return memory;
}

/* @memory may be NULL. */
void ralloc_account_free(struct ralloc_account *account, const void *memory, size_t size)
{
	if (memory)
		ralloc_account_uncharge(account, size);
	kvfree(memory);
}

/* As ralloc_account_zalloc(), but exceed the quota, and skip a cgroup that has no margin. */
void *ralloc_account_force_zalloc(struct ralloc_account *account, size_t size)
{
	struct ralloc_account_scope scope;
	void *memory = NULL;

	if (ralloc_account_begin(&scope, account, size, GFP_NOWAIT)) {
		memory = kvzalloc(size, RALLOC_USER_GFP);
		ralloc_account_end(&scope);
	}
	memory = memory ?: kvzalloc(size, RALLOC_USER_GFP & ~__GFP_ACCOUNT);
	if (memory)
		ralloc_account_force_charge(account, size);
	return memory;
}
