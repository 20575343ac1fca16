/* SPDX-License-Identifier: MIT */
/* The restartable sequences of stacks.h, for x86-64. */
#ifndef RALLOC_COMMON_STACKS_X86_64_H
#define RALLOC_COMMON_STACKS_X86_64_H

/*
 * Start a sequence, and leave the CPU's stacks in %[block] and the stack's top
 * in %[top]. The sequence ends at label 2, and an abort goes to "fail". The
 * store that arms it must come last before label 1, or a preemption between the
 * two would disarm it.
 */
#define SEQUENCE_BEGIN							\
	".pushsection __rseq_cs, \"aw\"\n"				\
	".balign 32\n"							\
	"3: .long 0, 0\n"						\
	".quad 1f, 2f - 1f, 4f\n"					\
	".popsection\n"							\
	".pushsection __rseq_failure, \"ax\"\n"				\
	".byte 0x0f, 0xb9, 0x3d\n"	/* makes the signature a ud1 */	\
	".long %c[signature]\n"						\
	"4: jmp %l[fail]\n"						\
	".popsection\n"							\
	"leaq 3b(%%rip), %[block]\n"					\
	"movq %[block], %%fs:%c[rseq_cs](%[rseq])\n"			\
	"1: movslq %%fs:%c[cpu_id](%[rseq]), %[block]\n"		\
	"shlq %[shift], %[block]\n"					\
	"addq %[cpu0], %[block]\n"					\
	"movl (%[block], %[class], 8), %k[top]\n"

#define SEQUENCE_INPUTS(stacks, class)					\
	[rseq] "r" ((ptrdiff_t)(stacks)->rseq),				\
	[cpu0] "m" ((stacks)->cpu0),					\
	[class] "r" (class),						\
	[signature] "i" (RSEQ_SIG),					\
	[shift] "i" (RALLOC_CPU_SHIFT),				\
	[rseq_cs] "i" (offsetof(struct rseq, rseq_cs)),			\
	[cpu_id] "i" (offsetof(struct rseq, cpu_id)),			\
	[low] "i" (offsetof(struct ralloc_mapped_stack, low)),		\
	[end] "i" (BOUNDS_OFFSET(end)),					\
	[base] "i" (BOUNDS_OFFSET(base))

/* The object lands in the register that callers will return it in. */
static __always_inline bool stack_pop(const struct stacks *stacks, size_t class, void **obj)
{
	uintptr_t block, top;

	asm volatile goto(SEQUENCE_BEGIN
		"cmpl %c[low](%[block], %[class], 8), %k[top]\n"
		"jbe %l[fail]\n"
		"movq -8(%[block], %[top], 8), %[obj]\n"
		"decl (%[block], %[class], 8)\n"
		"2:"
		: [block] "=&r" (block), [top] "=&r" (top), [obj] "=&a" (*obj)
		: SEQUENCE_INPUTS(stacks, class)
		: "memory", "cc" : fail);
	return true;
fail:
	return false;
}

static __always_inline bool stack_push(const struct stacks *stacks, size_t class, void *obj)
{
	uintptr_t block, top;

	asm volatile goto(SEQUENCE_BEGIN
		"cmpl %c[end](%[block], %[class], 8), %k[top]\n"
		"jae %l[fail]\n"
		"movq %[obj], (%[block], %[top], 8)\n"
		"incl (%[block], %[class], 8)\n"
		"2:"
		: [block] "=&r" (block), [top] "=&r" (top)
		: SEQUENCE_INPUTS(stacks, class), [obj] "r" (obj)
		: "memory", "cc" : fail);
	return true;
fail:
	return false;
}

/* If the stack is at its low-water mark but not empty, lower the mark by 1 + depth / 16. */
static __always_inline bool stack_lower(const struct stacks *stacks, size_t class)
{
	uintptr_t block, top, step;

	asm volatile goto(SEQUENCE_BEGIN
		"cmpl %c[base](%[block], %[class], 8), %k[top]\n"
		"jbe %l[fail]\n"
		"cmpl %c[low](%[block], %[class], 8), %k[top]\n"
		"jne 2f\n"
		"movl %k[top], %k[step]\n"
		"subl %c[base](%[block], %[class], 8), %k[step]\n"
		"shrl $4, %k[step]\n"
		"subl %k[step], %k[top]\n"
		"decl %k[top]\n"
		"movl %k[top], %c[low](%[block], %[class], 8)\n"
		"2:"
		: [block] "=&r" (block), [top] "=&r" (top), [step] "=&r" (step)
		: SEQUENCE_INPUTS(stacks, class)
		: "memory", "cc" : fail);
	return true;
fail:
	return false;
}

#endif
