/* SPDX-License-Identifier: GPL-2.0-only */
/* The statistics, validators and inspect_ops that shared and private heaps have in common. */
#ifndef RALLOC_MEMBER_INSPECT_H
#define RALLOC_MEMBER_INSPECT_H

#include "member/member.h"

/* stats.c */
u64 ralloc_member_cached(struct ralloc_member *member, unsigned int first, unsigned int end);
void ralloc_user_heap_get_stats(struct ralloc_user_heap *heap, struct ralloc_ioc_stats *stats);

/* validate.c */
bool ralloc_user_heap_validate(struct ralloc_user_heap *heap);

void ralloc_inspect_describe(struct ralloc_heap_entry *entry, struct ralloc_heap_row *row);
bool ralloc_inspect_next_class(struct ralloc_heap_entry *entry, u64 *cursor,
			       struct ralloc_class_row *row);
bool ralloc_inspect_next_member(struct ralloc_heap_entry *entry, u64 *cursor,
				struct ralloc_member_row *row);
bool ralloc_inspect_next_run(struct ralloc_heap_entry *entry, u64 *cursor,
			     struct ralloc_run_row *row);
void ralloc_inspect_collect(struct ralloc_heap_entry *entry);
bool ralloc_inspect_validate(struct ralloc_heap_entry *entry);

#endif
