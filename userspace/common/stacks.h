/* SPDX-License-Identifier: MIT */
/*
 * Popping and pushing the calling CPU's mapped stacks, in restartable sequences
 * under glibc's rseq registration. Each commits with one store. Where
 * there is no rseq, or no code here for the architecture, every operation fails
 * and the caller turns to an ioctl. An aborted sequence fails too: a debugger's
 * single step aborts every attempt, so a retry would never finish.
 */
#ifndef RALLOC_COMMON_STACKS_H
#define RALLOC_COMMON_STACKS_H

#include <ralloc/layout.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/rseq.h>

#include "compiler.h"

/* Read a bound that stays zero until all that a fast path needs has been set. */
static __always_inline size_t gate(const size_t *field)
{
#ifdef __x86_64__
	/* Any load acquires here, and a plain one can be folded into its comparison. */
	return *field;
#else
	return __atomic_load_n(field, __ATOMIC_ACQUIRE);
#endif
}

struct stacks {
	uintptr_t cpu0;		/* the address of CPU 0's struct ralloc_cpu_stacks */
	union {
		struct {
			int32_t rseq;	/* __rseq_offset */
			uint32_t diversion_count;	/* see malloc/vfork.c */
		};
		uint64_t rseq_word;	/* for changing both at once */
	};
};

/* The offset of a class's @field from its struct ralloc_mapped_stack. */
#define BOUNDS_OFFSET(field)	offsetof(struct ralloc_cpu_stacks, bounds[0].field)

static inline struct stacks stacks_at(uintptr_t member)
{
	return (struct stacks) {
		.cpu0 = member + RALLOC_CPU0_OFFSET,
		.rseq = (int32_t)__rseq_offset,
	};
}

#if defined(__x86_64__)
#include "stacks_x86_64.h"
#elif defined(__aarch64__)
#include "stacks_arm64.h"
#else
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
static inline bool stack_pop(const struct stacks *stacks, size_t class, void **obj)
{
	return false;
}

static inline bool stack_push(const struct stacks *stacks, size_t class, void *obj)
{
	return false;
}

static inline bool stack_lower(const struct stacks *stacks, size_t class)
{
	return false;
}

#pragma GCC diagnostic pop
#endif

/* After a failed pop: go on past the low-water mark, if there is anything below it. */
static inline bool stack_pop_deep(const struct stacks *stacks, size_t class, void **obj)
{
	return stack_lower(stacks, class) && stack_pop(stacks, class, obj);
}

#endif
