/* SPDX-License-Identifier: MIT */
/*
 * The restartable sequences of stacks.h, for arm64. They need no barriers: while
 * its member lives, a stack is changed only from its own CPU.
 */
#ifndef RALLOC_COMMON_STACKS_ARM64_H
#define RALLOC_COMMON_STACKS_ARM64_H

/*
 * Start a sequence, and leave the CPU's stacks in %[block], the class's stack in
 * %[stack] and its top in %[top]. The sequence ends at label 2, and an abort
 * goes to "fail". The store that arms it must come last before label 1, or a
 * preemption between the two would disarm it.
 */
#define SEQUENCE_BEGIN							\
	".pushsection __rseq_cs, \"aw\"\n"				\
	".balign 32\n"							\
	"3: .long 0, 0\n"						\
	".quad 1f, 2f - 1f, 4f\n"					\
	".popsection\n"							\
	".pushsection __rseq_failure, \"ax\"\n"				\
	".inst %c[signature]\n"		/* a brk */			\
	"4: b %l[fail]\n"						\
	".popsection\n"							\
	"adrp %[block], 3b\n"					\
	"add %[block], %[block], :lo12:3b\n"				\
	"str %[block], [%[rseq], %c[rseq_cs]]\n"			\
	"1: ldrsw %[block], [%[rseq], %c[cpu_id]]\n"			\
	"add %[block], %[cpu0], %[block], lsl %c[shift]\n"		\
	"add %[stack], %[block], %[class], lsl 3\n"			\
	"ldr %w[top], [%[stack]]\n"

#define SEQUENCE_OUTPUTS						\
	[block] "=&r" (block), [stack] "=&r" (stack), [top] "=&r" (top), [mark] "=&r" (mark)

#define SEQUENCE_INPUTS(stacks, class)					\
	[rseq] "r" ((char *)__builtin_thread_pointer() + (stacks)->rseq), \
	[cpu0] "r" ((stacks)->cpu0),					\
	[class] "r" (class),						\
	[signature] "i" ((unsigned long)RSEQ_SIG_CODE),			\
	[shift] "i" (RALLOC_CPU_SHIFT),				\
	[rseq_cs] "i" (offsetof(struct rseq, rseq_cs)),			\
	[cpu_id] "i" (offsetof(struct rseq, cpu_id)),			\
	[low] "i" (offsetof(struct ralloc_mapped_stack, low)),		\
	[end] "i" (BOUNDS_OFFSET(end)),					\
	[base] "i" (BOUNDS_OFFSET(base))

static __always_inline bool stack_pop(const struct stacks *stacks, size_t class, void **obj)
{
	uintptr_t block, stack, top, mark;

	asm volatile goto(SEQUENCE_BEGIN
		"ldr %w[mark], [%[stack], %c[low]]\n"
		"cmp %w[top], %w[mark]\n"
		"b.ls %l[fail]\n"
		"sub %w[top], %w[top], 1\n"
		"ldr %[obj], [%[block], %[top], lsl 3]\n"
		"str %w[top], [%[stack]]\n"
		"2:"
		: SEQUENCE_OUTPUTS, [obj] "=&r" (*obj)
		: SEQUENCE_INPUTS(stacks, class)
		: "memory", "cc" : fail);
	return true;
fail:
	return false;
}

static __always_inline bool stack_push(const struct stacks *stacks, size_t class, void *obj)
{
	uintptr_t block, stack, top, mark;

	asm volatile goto(SEQUENCE_BEGIN
		"ldr %w[mark], [%[stack], %c[end]]\n"
		"cmp %w[top], %w[mark]\n"
		"b.hs %l[fail]\n"
		"str %[obj], [%[block], %[top], lsl 3]\n"
		"add %w[top], %w[top], 1\n"
		"str %w[top], [%[stack]]\n"
		"2:"
		: SEQUENCE_OUTPUTS
		: SEQUENCE_INPUTS(stacks, class), [obj] "r" (obj)
		: "memory", "cc" : fail);
	return true;
fail:
	return false;
}

/* If the stack is at its low-water mark but not empty, lower the mark by 1 + depth / 16. */
static __always_inline bool stack_lower(const struct stacks *stacks, size_t class)
{
	uintptr_t block, stack, top, mark;

	asm volatile goto(SEQUENCE_BEGIN
		"ldr %w[mark], [%[stack], %c[base]]\n"
		"cmp %w[top], %w[mark]\n"
		"b.ls %l[fail]\n"
		"ldr %w[mark], [%[stack], %c[low]]\n"
		"cmp %w[top], %w[mark]\n"
		"b.ne 2f\n"
		"ldr %w[mark], [%[stack], %c[base]]\n"
		"sub %w[mark], %w[top], %w[mark]\n"
		"sub %w[top], %w[top], %w[mark], lsr 4\n"
		"sub %w[top], %w[top], 1\n"
		"str %w[top], [%[stack], %c[low]]\n"
		"2:"
		: SEQUENCE_OUTPUTS
		: SEQUENCE_INPUTS(stacks, class)
		: "memory", "cc" : fail);
	return true;
fail:
	return false;
}

#endif
