/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RALLOC_PROCESS_QUOTA_H
#define RALLOC_PROCESS_QUOTA_H

#include <linux/gfp.h>

/* For all that a process makes the module allocate: charged, and no OOM kill. */
#define RALLOC_USER_GFP	(GFP_KERNEL_ACCOUNT | __GFP_RETRY_MAYFAIL | __GFP_NOWARN)

/* The heaps of one user, and the bytes that the user makes the module hold. */
struct ralloc_quota;

struct ralloc_quota *ralloc_quota_get_current(void);
struct ralloc_quota *ralloc_quota_get(struct ralloc_quota *quota);
void ralloc_quota_put(struct ralloc_quota *quota);

int ralloc_quota_add_heap(struct ralloc_quota *quota);
void ralloc_quota_note_ending(struct ralloc_quota *quota);
void ralloc_quota_await_ending(struct ralloc_quota *quota);
void ralloc_quota_remove_heap(struct ralloc_quota *quota);

bool ralloc_quota_charge(struct ralloc_quota *quota, size_t bytes, bool use_reserve);
void ralloc_quota_adjust(struct ralloc_quota *quota, long bytes);

#endif
