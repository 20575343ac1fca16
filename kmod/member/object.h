/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RALLOC_MEMBER_OBJECT_H
#define RALLOC_MEMBER_OBJECT_H

#include "member/user_heap.h"

/* An object that its arena's lock keeps allocated. */
struct ralloc_object {
	struct ralloc_locked_run locked;
	unsigned int index;
};

int ralloc_object_lock(struct ralloc_user_heap *heap, unsigned long addr,
		       struct ralloc_object *obj);
void ralloc_object_release(struct ralloc_object *obj);
u16 ralloc_user_heap_retag(struct ralloc_user_heap *heap, unsigned long addr, u16 from, u16 to);
unsigned long ralloc_user_heap_walk(struct ralloc_user_heap *heap, unsigned long start,
				    unsigned long end,
				    void (*visit)(struct ralloc_locked_run *locked, void *arg),
				    void *arg);

static inline void ralloc_object_unlock(struct ralloc_object *obj)
{
	ralloc_class_unlock_run(&obj->locked);
}

static inline unsigned int ralloc_object_class(const struct ralloc_user_heap *heap,
					       const struct ralloc_object *obj)
{
	return obj->locked.bin->class - heap->classes;
}

static inline u16 *ralloc_object_tag(const struct ralloc_object *obj)
{
	return &obj->locked.run->tags[obj->index];
}

/* As ralloc_user_heap_retag(). The lock does not exclude userland, hence the cmpxchg(). */
static inline u16 ralloc_object_retag(struct ralloc_object *obj, u16 from, u16 to)
{
	u16 old_tag = cmpxchg(ralloc_object_tag(obj), from, to);

	if (old_tag == from && to == RALLOC_TAG_FREE)
		ralloc_object_release(obj);
	return old_tag;
}

#endif
