/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RALLOC_MEMBER_ALLOC_H
#define RALLOC_MEMBER_ALLOC_H

#include "member/member.h"
#include "member/object.h"

/* The parameters of one allocation. */
struct ralloc_alloc_spec {
	unsigned int class;
	unsigned long npages;	/* if the class is RALLOC_LARGE */
	unsigned long align;	/* likewise, in pages */
	u16 tag;
};

/* Report an overwritten cache, once. */
static inline int ralloc_member_take_error(struct ralloc_member *member)
{
	if (likely(!READ_ONCE(member->corrupt)))
		return 0;
	WRITE_ONCE(member->corrupt, false);
	return -EUCLEAN;
}

int ralloc_alloc_spec_init(struct ralloc_member *member, u64 bytes, u64 align, u32 flags,
			   struct ralloc_alloc_spec *spec);
int ralloc_member_alloc(struct ralloc_member *member, const struct ralloc_alloc_spec *spec,
			unsigned long *addr, bool *zeroed);
unsigned long ralloc_member_alloc_uncached(struct ralloc_member *member,
					   const struct ralloc_alloc_spec *spec, bool *zeroed);
void ralloc_member_push(struct ralloc_member *member, unsigned int class, unsigned long addr);

/* Allocate without reclaiming. An object of a size class still has the member's cached tag. */
static __always_inline bool ralloc_member_try_alloc(struct ralloc_member *member,
						    const struct ralloc_alloc_spec *spec,
						    unsigned long *addr, bool *zeroed)
{
	struct ralloc_member_cpu *member_cpu = spec->class != RALLOC_LARGE ?
					       ralloc_member_cpu(member) : NULL;

	if (likely(member_cpu))
		return ralloc_tbin_alloc(&member_cpu->tbins[spec->class], addr, 1, RALLOC_USER_GFP);
	*addr = ralloc_member_alloc_uncached(member, spec, zeroed);
	return *addr;
}

/* Pop from this CPU's stack, which the member can write. So *@addr is untrusted. */
static __always_inline int ralloc_member_pop(struct ralloc_member *member, unsigned int class,
					     unsigned long *addr)
{
	struct ralloc_alloc_spec spec = { .class = class };
	bool zeroed;

	if (unlikely(!member->heap->ops->alloc(member, &spec, addr, &zeroed)))
		return -ENOMEM;
	return ralloc_member_take_error(member);
}

static inline int ralloc_member_free(struct ralloc_member *member, unsigned long addr,
				     bool check_only)
{
	return member->heap->ops->free(member, addr, check_only);
}

#endif
