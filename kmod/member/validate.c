// SPDX-License-Identifier: GPL-2.0-only
/* Running all validators on a heap and its members. */
#include "member/inspect.h"
#include "member/object.h"

static void check_run(struct ralloc_locked_run *locked, void *valid)
{
	struct ralloc_class *class = locked->bin->class;
	struct ralloc_user_heap *heap = ralloc_user_heap_of(class->heap);

	if (!ralloc_run_valid(locked->run, &class->geo) ||
	    (heap->ops->validate_run && !heap->ops->validate_run(heap, locked->run)))
		*(bool *)valid = false;
}

/* Safe on a live heap: no lock is held for long. */
bool ralloc_user_heap_validate(struct ralloc_user_heap *heap)
{
	bool valid = ralloc_span_valid(&heap->span);
	struct ralloc_member_cpu *member_cpu;
	struct ralloc_member *member;
	unsigned long id;

	for (unsigned int i = 0; i < heap->nr_classes; i++)
		valid &= ralloc_class_valid(&heap->classes[i]);
	ralloc_for_each_member(member, heap, id)
		ralloc_for_each_member_cpu(member_cpu, member)
			valid &= ralloc_tcache_valid(&member_cpu->tcache);
	ralloc_user_heap_walk(heap, ralloc_user_heap_start(heap), ULONG_MAX, check_run, &valid);
	return valid;
}
