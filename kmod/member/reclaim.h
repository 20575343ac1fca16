/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RALLOC_MEMBER_RECLAIM_H
#define RALLOC_MEMBER_RECLAIM_H

#include "member/member.h"

void ralloc_user_heap_drain(struct ralloc_user_heap *heap, bool include_isolated);
void ralloc_user_heap_collect(struct ralloc_user_heap *heap);
void ralloc_reclaim_work_fn(struct work_struct *work);

/* pressure.c */
int ralloc_pressure_register(struct ralloc_user_heap *heap);
void ralloc_pressure_unregister(struct ralloc_user_heap *heap);
int ralloc_pressure_init(void);
void ralloc_pressure_exit(void);

#endif
