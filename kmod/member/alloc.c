// SPDX-License-Identifier: GPL-2.0-only
/* Allocating and freeing for a member, with the steps that the library's fast path takes. */
#include <ralloc/classes.h>
#include <ralloc/private.h>

#include "member/alloc.h"

/* @flags are those of RALLOC_IOC_ALLOC. */
int ralloc_alloc_spec_init(struct ralloc_member *member, u64 bytes, u64 align, u32 flags,
			   struct ralloc_alloc_spec *spec)
{
	struct ralloc_user_heap *heap = member->heap;

	if ((align & (align - 1)) || align > RALLOC_MAX_LIMIT)
		return -EDOM;
	if (bytes > RALLOC_MAX_LIMIT)
		return -EOVERFLOW;
	if (bytes > ralloc_user_heap_limit(heap) || align > ralloc_user_heap_limit(heap))
		return -ENOMEM;

	*spec = (struct ralloc_alloc_spec) {
		.tag = flags & RALLOC_ALLOC_OWNED ? member->owned_tag : member->plain_tag,
	};

	/* The class of a multiple of @align is a multiple of it too. */
	bytes = ALIGN(bytes ?: 1, clamp_t(u64, align, 1, PAGE_SIZE));
	if (align <= PAGE_SIZE && bytes <= ralloc_user_heap_max_cached(heap) &&
	    !(flags & RALLOC_ALLOC_RUN)) {
		spec->class = ralloc_size_class(bytes);
	} else {
		spec->npages = DIV_ROUND_UP(bytes, PAGE_SIZE);
		spec->align = max(align >> PAGE_SHIFT, 1ULL);
	}
	return 0;
}

/* Allocate one object from the arenas, past the caches. Returns its address, or zero. */
unsigned long ralloc_member_alloc_uncached(struct ralloc_member *member,
					   const struct ralloc_alloc_spec *spec, bool *zeroed)
{
	unsigned int cpu = raw_smp_processor_id();
	struct ralloc_member_cpu *member_cpu = ralloc_member_cpu_lookup(member, cpu);
	struct ralloc_user_heap *heap = member->heap;
	struct ralloc_heap *core = &heap->span.heap;
	struct ralloc_holder holder = member->holder;
	struct ralloc_request req = {
		.arena = member_cpu ?
				 ralloc_tcache_arena(&member_cpu->tcache, core) :
				 ralloc_heap_arena(core, ralloc_memory_node(numa_node_id()), 0),
		.gfp = RALLOC_USER_GFP,
		.holder = &holder,
	};
	unsigned long addr;

	if (spec->class != RALLOC_LARGE)
		return ralloc_class_alloc(&heap->classes[spec->class], &addr, 1, &req) ? addr : 0;
	holder.tag = spec->tag;
	return ralloc_class_alloc_pages(&heap->classes[RALLOC_LARGE], spec->npages, spec->align,
					&req, zeroed);
}

/* Push on this CPU's stack. @addr is checked when it is flushed. */
void ralloc_member_push(struct ralloc_member *member, unsigned int class, unsigned long addr)
{
	struct ralloc_member_cpu *member_cpu = ralloc_member_cpu(member);

	if (likely(member_cpu && !atomic_read(&member->heap->reclaimer_count)))
		ralloc_tbin_free(&member_cpu->tbins[class], &addr, 1, RALLOC_USER_GFP);
	else if (ralloc_class_free(&member->heap->classes[class], &addr, 1, &member->holder).error)
		WRITE_ONCE(member->corrupt, true);
}

static int alloc_cached(struct ralloc_member *member, const struct ralloc_alloc_spec *spec,
			unsigned long *addr)
{
	struct ralloc_user_heap *heap = member->heap;
	struct ralloc_object obj;
	int error = ralloc_member_pop(member, spec->class, addr);

	if (error)
		return error;
	if (ralloc_object_lock(heap, *addr, &obj))
		return -EUCLEAN;
	if (ralloc_object_class(heap, &obj) != spec->class ||
	    (spec->tag && READ_ONCE(*ralloc_object_tag(&obj)) != member->holder.tag))
		error = -EUCLEAN;
	else if (spec->tag)
		WRITE_ONCE(*ralloc_object_tag(&obj), spec->tag);
	ralloc_object_unlock(&obj);
	return error;
}

int ralloc_member_alloc(struct ralloc_member *member, const struct ralloc_alloc_spec *spec,
			unsigned long *addr, bool *zeroed)
{
	*zeroed = false;
	if (spec->class != RALLOC_LARGE)
		return alloc_cached(member, spec, addr);
	return member->heap->ops->alloc(member, spec, addr, zeroed) ? 0 : -ENOMEM;
}
