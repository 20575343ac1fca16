// SPDX-License-Identifier: MIT
/*
 * vfork(), and clone() with CLONE_VM and no TLS of its own.
 *
 * Such a child shares its parent's rseq area but is not registered, so it would run the
 * fast paths unprotected, on some other CPU's stacks. Programs do call malloc() there.
 * Unregistering the area is a system call that a filter may forbid, and would deny rseq to
 * the threads that the parent creates next.
 *
 * So while there may be such a child, all sequences are diverted to an area whose CPU number
 * is -1, and fail. The slow paths repeat them on the real area, except in a thread with
 * is_tls_shared. The reply to a request tells the parent from the child.
 */
#include <pthread.h>
#include <sched.h>
#include <stdarg.h>
#include <unistd.h>

#include "heap.h"
#include "vfork.h"

#define CALLS_PER_CHECK	256
#define MAX_CHILDREN	63
/* For a child whose end cannot be seen. */
#define UNTRACKED_CHILD	(1ULL << MAX_CHILDREN)

thread_local bool is_tls_shared;
static thread_local unsigned int tls_call_count;
static thread_local struct rseq unregistered_area = { .cpu_id = RSEQ_CPU_ID_UNINITIALIZED };

/* For children that run beside their parent. The kernel clears a word at exit or exec. */
static pid_t child_words[MAX_CHILDREN];
static thread_local uint64_t own_child_words;

static void add_diversions(int delta)
{
	ptrdiff_t diverted = (char *)&unregistered_area - (char *)__builtin_thread_pointer();
	struct stacks old = { .rseq_word = load_relaxed(heap.stacks.rseq_word) }, new;

	do {
		new.diversion_count = old.diversion_count + delta;
		new.rseq = (int32_t)(new.diversion_count ? diverted : __rseq_offset);
	} while (!__atomic_compare_exchange_n(&heap.stacks.rseq_word, &old.rseq_word, new.rseq_word,
					      false, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED));
}

static noinline void begin_tls_sharing(void)
{
	tls_call_count = 0;
	if (is_tls_shared || !heap_start())
		return;
	is_tls_shared = true;
	add_diversions(1);
}

/* A caller that has rseq is the parent, so any child that suspended it has ended. */
static void check_for_children(void)
{
	for (uint64_t words = own_child_words; words; words &= words - 1)
		if (words == UNTRACKED_CHILD || load_relaxed(child_words[__builtin_ctzll(words)]))
			return;
	/* Without rseq in the parent either, no sequence can succeed. */
	if (__rseq_size && !(heap_get_status() & RALLOC_STATUS_RSEQ))
		return;
	own_child_words = 0;
	is_tls_shared = false;
	add_diversions(-1);
}

void try_end_tls_sharing(void)
{
	if (tls_call_count++ % CALLS_PER_CHECK == 0)
		check_for_children();
}

/* A parent that only starts threads may never allocate again, and would slow them for life. */
export int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
			  void *(*function)(void *arg), void *arg)
{
	static void *symbol;

	if (is_tls_shared)
		check_for_children();
	return ((typeof(&pthread_create))find_next_symbol(&symbol, "pthread_create"))(thread, attributes,
										 function, arg);
}

/*
 * The child runs on this stack, so no frame of ours may be left on it: the call
 * must be a jump. The aliases hide the name, for which compilers rule that out.
 */
pid_t libc_vfork(void) __asm__("__vfork");
export pid_t interposed_vfork(void) __asm__("vfork");

pid_t interposed_vfork(void)
{
	begin_tls_sharing();
	return libc_vfork();
}

/* A word for CLONE_CHILD_CLEARTID, or NULL. A seccomp filter may not allow that flag. */
static pid_t *claim_child_word(int flags)
{
	bool may_track = !(flags & (CLONE_CHILD_CLEARTID | CLONE_CHILD_SETTID)) && heap_start() &&
			 !(heap_get_status() & RALLOC_STATUS_SECCOMP);

	for (size_t i = 0; may_track && i < MAX_CHILDREN; i++) {
		if (!__atomic_exchange_n(&child_words[i], 1, __ATOMIC_RELAXED)) {
			own_child_words |= 1ULL << i;
			return &child_words[i];
		}
	}
	own_child_words |= UNTRACKED_CHILD;
	return NULL;
}

int __clone(int (*function)(void *arg), void *stack, int flags, void *arg, ...);

export int clone(int (*function)(void *arg), void *stack, int flags, void *arg, ...)
{
	pid_t *parent_tid, *child_tid, *child_word = NULL;
	va_list args;
	void *tls;
	int result;

	/* libc's clone() also reads all three, and the kernel ignores those that @flags omit. */
	va_start(args, arg);
	parent_tid = va_arg(args, pid_t *);
	tls = va_arg(args, void *);
	child_tid = va_arg(args, pid_t *);
	va_end(args);

	if ((flags & (CLONE_VM | CLONE_SETTLS)) == CLONE_VM) {
		if (!(flags & CLONE_VFORK))
			child_word = claim_child_word(flags);
		begin_tls_sharing();
	}
	result = __clone(function, stack, flags | (child_word ? CLONE_CHILD_CLEARTID : 0), arg,
			 parent_tid, tls, child_word ?: child_tid);
	if (result < 0 && child_word)
		store_relaxed(*child_word, 0);
	return result;
}
