// SPDX-License-Identifier: GPL-2.0-only
/*
 * Limits per user. A heap can outlive its processes, so the OOM killer cannot
 * undo what a user has taken. A creator with CAP_SYS_RESOURCE is exempt.
 */
#include <linux/capability.h>
#include <linux/cred.h>
#include <linux/ctype.h>
#include <linux/moduleparam.h>
#include <linux/slab.h>
#include <linux/string_helpers.h>

#include "process/quota.h"

/* New heaps may keep ending, so nobody waits for them all for longer than this. */
#define ENDING_TIMEOUT	(10 * HZ)
/* One part in this many of a quota is kept for joining, without which no call can free. */
#define RESERVE_PARTS	16
#define MAX_RESERVE	SZ_16M

static unsigned int user_heaps = 4096;
module_param(user_heaps, uint, 0644);
MODULE_PARM_DESC(user_heaps, "Shared and collected heaps that one user may have created");

/* Accepts what the ralloc command does for a size: 64M, 64m, 64 MiB, 64MB, 1.5G. */
static int set_bytes(const char *text, const struct kernel_param *param)
{
	static const char *const suffixes[] = { "", "b", "i", "ib" };
	u64 bytes = 0, fraction = 0, divisor = 1;
	char unit_text[8] = "1";
	unsigned long unit;
	char *rest;

	if (!param_set_ulong(text, param))
		return 0;

	if (!isdigit(*text))
		return -EINVAL;
	for (rest = (char *)text; isdigit(*rest); rest++)
		if (check_mul_overflow(bytes, 10ULL, &bytes) ||
		    check_add_overflow(bytes, (u64)(*rest - '0'), &bytes))
			return -ERANGE;
	if (*rest == '.')
		for (rest++; isdigit(*rest) && divisor < U32_MAX; rest++, divisor *= 10)
			fraction = 10 * fraction + *rest - '0';
	rest += strspn(rest, " ");
	if (isdigit(*rest) || strscpy(unit_text + 1, rest, sizeof(unit_text) - 1) < 0)
		return -EINVAL;

	/* memparse() wraps on overflow in older kernels, so it only gets the unit. */
	string_lower(unit_text, unit_text);
	unit = memparse(unit_text, &rest);
	if (__sysfs_match_string(suffixes, unit > 1 ? ARRAY_SIZE(suffixes) : 2, rest) < 0)
		return -EINVAL;
	if (check_mul_overflow(bytes, (u64)unit, &bytes))
		return -ERANGE;
	WRITE_ONCE(*(unsigned long *)param->arg,
		   bytes + mul_u64_u64_div_u64(unit, fraction, divisor));
	return 0;
}

static unsigned long user_bytes;
module_param_call(user_bytes, set_bytes, param_get_ulong, &user_bytes, 0644);
MODULE_PARM_DESC(user_bytes, "Bytes that those heaps may hold together (0: half of all memory)");

struct ralloc_quota {
	unsigned long index;	/* twice the UID, plus one if exempt */
	unsigned int users;	/* under the table's lock */
	unsigned int heaps;	/* likewise */
	atomic_t ending;	/* heaps that are closed, and wait for their reapers */
	wait_queue_head_t ended;
	atomic_long_t bytes;
};

static DEFINE_XARRAY(quotas);

static bool is_exempt(const struct ralloc_quota *quota)
{
	return quota->index & 1;
}

/* A reference to the caller's quota, or NULL. */
struct ralloc_quota *ralloc_quota_get_current(void)
{
	struct ralloc_quota *new_quota = kzalloc(sizeof(*new_quota), RALLOC_USER_GFP), *quota;

	if (!new_quota)
		return NULL;
	new_quota->index = 2UL * __kuid_val(current_uid()) +
			   ns_capable_noaudit(&init_user_ns, CAP_SYS_RESOURCE);
	init_waitqueue_head(&new_quota->ended);

	xa_lock(&quotas);
	quota = __xa_cmpxchg(&quotas, new_quota->index, NULL, new_quota, RALLOC_USER_GFP);
	quota = quota ?: new_quota;
	if (xa_is_err(quota))
		quota = NULL;
	else
		quota->users++;
	xa_unlock(&quotas);

	if (quota != new_quota)
		kfree(new_quota);
	return quota;
}

struct ralloc_quota *ralloc_quota_get(struct ralloc_quota *quota)
{
	xa_lock(&quotas);
	quota->users++;
	xa_unlock(&quotas);
	return quota;
}

void ralloc_quota_put(struct ralloc_quota *quota)
{
	xa_lock(&quotas);
	if (!--quota->users)
		kfree(__xa_erase(&quotas, quota->index));
	xa_unlock(&quotas);
}

static bool count_heap(struct ralloc_quota *quota)
{
	bool allowed;

	xa_lock(&quotas);
	allowed = quota->heaps < READ_ONCE(user_heaps) || is_exempt(quota);
	quota->heaps += allowed;
	xa_unlock(&quotas);
	return allowed;
}

int ralloc_quota_add_heap(struct ralloc_quota *quota)
{
	if (count_heap(quota))
		return 0;
	ralloc_quota_await_ending(quota);
	return count_heap(quota) ? 0 : -EDQUOT;
}

/* Nobody has one of its heaps open any more, so ralloc_quota_remove_heap() is on its way. */
void ralloc_quota_note_ending(struct ralloc_quota *quota)
{
	atomic_inc(&quota->ending);
}

/* What such heaps hold is about to come back, so it is no reason to refuse a restart. */
void ralloc_quota_await_ending(struct ralloc_quota *quota)
{
	wait_event_killable_timeout(quota->ended, !atomic_read(&quota->ending), ENDING_TIMEOUT);
}

/* A heap has ended, after ralloc_quota_note_ending(). */
void ralloc_quota_remove_heap(struct ralloc_quota *quota)
{
	xa_lock(&quotas);
	quota->heaps--;
	xa_unlock(&quotas);
	if (atomic_dec_and_test(&quota->ending))
		wake_up_all(&quota->ended);
}

bool ralloc_quota_charge(struct ralloc_quota *quota, size_t bytes, bool use_reserve)
{
	unsigned long limit = READ_ONCE(user_bytes) ?: totalram_pages() / 2 * PAGE_SIZE;
	long used = atomic_long_read(&quota->bytes);

	if (!use_reserve)
		limit -= min_t(unsigned long, limit / RESERVE_PARTS, MAX_RESERVE);
	do {
		if (used + bytes > limit && !is_exempt(quota))
			return false;
	} while (!atomic_long_try_cmpxchg(&quota->bytes, &used, used + bytes));
	return true;
}

/* Add @bytes, which may be negative, whatever the limit. */
void ralloc_quota_adjust(struct ralloc_quota *quota, long bytes)
{
	atomic_long_add(bytes, &quota->bytes);
}
