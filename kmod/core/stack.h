/* SPDX-License-Identifier: GPL-2.0-only */
/* Batch operations on struct ralloc_stack. Most need the stack to be claimed. */
#ifndef RALLOC_CORE_STACK_H
#define RALLOC_CORE_STACK_H

#include <linux/minmax.h>
#include <linux/ralloc_types.h>

/* Call on the stack's CPU with preemption off. Fails if this interrupts a claim. */
static __always_inline bool ralloc_stack_claim(struct ralloc_stack *stack)
{
	if (unlikely(READ_ONCE(stack->available) != 1))
		return false;
	WRITE_ONCE(stack->available, 0);
	barrier();
	return true;
}

static __always_inline void ralloc_stack_release(struct ralloc_stack *stack)
{
	barrier();
	WRITE_ONCE(stack->available, 1);
}

/* Needs no claim, and is exact only while the stack is not claimed. */
static inline unsigned int ralloc_stack_read_depth(const struct ralloc_stack *stack)
{
	return data_race(READ_ONCE(stack->top) - READ_ONCE(stack->base));
}

static inline unsigned int ralloc_stack_depth(const struct ralloc_stack *stack)
{
	return stack->top - stack->base;
}

static inline unsigned int ralloc_stack_capacity(const struct ralloc_stack *stack)
{
	return stack->end - stack->base;
}

static inline unsigned int ralloc_stack_untouched(const struct ralloc_stack *stack)
{
	return stack->low - stack->base;
}

/* Slots may be mapped into a process, so each is read once. @to may overlap from below. */
static __always_inline void ralloc_slots_copy(unsigned long *to, const unsigned long *from,
					      unsigned long count)
{
#pragma GCC unroll 8
	for (unsigned long i = 0; i < count; i++)
		to[i] = READ_ONCE(from[i]);
}

/* Pop up to @requested_count objects, and return how many. */
static inline unsigned int ralloc_stack_pop(struct ralloc_stack *stack, unsigned long *objs,
					    unsigned int requested_count)
{
	requested_count = min(requested_count, ralloc_stack_depth(stack));
	stack->top -= requested_count;
	stack->low = min(stack->low, stack->top);
	ralloc_slots_copy(objs, stack->top, requested_count);
	return requested_count;
}

/* Push as many of @objs as fit, from the last backwards, so that the first pops first. */
static inline unsigned int ralloc_stack_push(struct ralloc_stack *stack, const unsigned long *objs,
					     unsigned int count)
{
	unsigned long fit = min_t(unsigned long, count, stack->end - stack->top);
	const unsigned long *last = objs + count - 1;
	unsigned long *top = stack->top;

#pragma GCC unroll 8
	for (unsigned long i = 0; i < fit; i++)
		top[i] = *(last - i);
	stack->top += fit;
	return fit;
}

/* Remove up to @requested_count of the @oldest oldest objects, if they are still untouched. */
static inline unsigned int ralloc_stack_trim(struct ralloc_stack *stack, unsigned long *objs,
					     unsigned int requested_count, unsigned int oldest)
{
	unsigned long *above = stack->base + min(oldest, ralloc_stack_untouched(stack));

	requested_count = min_t(unsigned int, requested_count, above - stack->base);
	ralloc_slots_copy(objs, above - requested_count, requested_count);
	ralloc_slots_copy(above - requested_count, above, stack->top - above);
	stack->top -= requested_count;
	stack->low -= requested_count;
	return requested_count;
}

/* Move to @capacity new @slots, which must hold what the stack does. */
static inline void ralloc_stack_move(struct ralloc_stack *stack, unsigned long *slots,
				     unsigned int capacity)
{
	ralloc_slots_copy(slots, stack->base, ralloc_stack_depth(stack));
	stack->top = slots + ralloc_stack_depth(stack);
	stack->low = slots + ralloc_stack_untouched(stack);
	stack->end = slots + capacity;
	stack->base = slots;
}

static inline bool ralloc_stack_valid(const struct ralloc_stack *stack)
{
	return stack->base <= stack->low && stack->low <= stack->top && stack->top <= stack->end;
}

#endif
