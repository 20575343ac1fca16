/* SPDX-License-Identifier: MIT */
/*
 * Collected heaps: allocate, and never free. For 64-bit programs.
 *
 * Objects move. A pointer is good until its thread next allocates, polls,
 * collects or leaves, and only roots and the slots of objects follow a move.
 *
 * Calls that fail return NULL or -1 and set errno; see ralloc_gc_strerror().
 * A thread handle is for the thread that attached, and not for signal handlers.
 */
#ifndef RALLOC_GC_H
#define RALLOC_GC_H

#include <ralloc/collected.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct ralloc_gc_heap;
struct ralloc_gc_thread;

#define RALLOC_GC_STRESS	1U	/* move every object at every chance */
#define RALLOC_GC_BACKGROUND	2U	/* run a collector thread in this process */

/**
 * struct ralloc_gc_options - how to create a heap; zero gives each field's default
 * @limit: The most memory that it may hold, in bytes: 256 MiB. Small objects can
 *	fill a little under half of that, and large ones nearly all.
 * @floor: It may hold this much however little is alive: 8 MiB.
 * @growth: Collect when it has grown to this percentage of what survived: 200.
 * @timeout_ms: How long an allocation waits for other threads to stop: 10000.
 *	Time that the caller spends stopped, frozen or in a signal handler does not count.
 * @roots: How many each thread has room for: 65536.
 * @flags: RALLOC_GC_STRESS and RALLOC_GC_BACKGROUND.
 * @reserved: Zero.
 */
struct ralloc_gc_options {
	size_t limit;
	size_t floor;
	unsigned int growth;
	unsigned int timeout_ms;
	unsigned int roots;
	unsigned int flags;
	uint64_t reserved[4];
};

/**
 * ralloc_gc_open() - create a collected heap, which forked children share
 * @options: NULL for the defaults
 *
 * Return: the heap, or NULL.
 */
struct ralloc_gc_heap *ralloc_gc_open(const struct ralloc_gc_options *options);

/**
 * ralloc_gc_join() - open another process's heap
 * @fd: what ralloc_gc_fd() gave there; it stays the caller's to close
 * @flags: zero or RALLOC_GC_BACKGROUND
 *
 * Return: the heap, or NULL.
 */
struct ralloc_gc_heap *ralloc_gc_join(int fd, unsigned int flags);

/**
 * ralloc_gc_fd() - the descriptor to pass to a process that is to join
 * @heap: the heap, which owns the descriptor
 *
 * Return: a close-on-exec descriptor.
 */
int ralloc_gc_fd(const struct ralloc_gc_heap *heap);

/**
 * ralloc_gc_close() - detach the caller and unmap a heap, which ends with its last user
 * @heap: NULL, or a heap to which no other thread of this process is attached
 */
void ralloc_gc_close(struct ralloc_gc_heap *heap);

/**
 * ralloc_gc_stats() - read a heap's statistics, even if it is poisoned
 * @heap: the heap
 * @stats: where to put them
 *
 * Return: 0 or -1.
 */
int ralloc_gc_stats(struct ralloc_gc_heap *heap, struct ralloc_gc_stats *stats);

/**
 * ralloc_gc_strerror() - describe an errno value from one of these calls
 * @error: the value
 *
 * Return: a constant string.
 */
const char *ralloc_gc_strerror(int error);

/**
 * ralloc_gc_attach() - give the calling thread roots, and enter the heap
 * @heap: the heap
 *
 * A forked child has none of its parent's handles, and attaches anew.
 *
 * Return: a handle, or NULL.
 */
struct ralloc_gc_thread *ralloc_gc_attach(struct ralloc_gc_heap *heap);

/**
 * ralloc_gc_detach() - drop a thread's roots and its handle, as its exit would
 * @thread: the caller's handle, or NULL
 */
void ralloc_gc_detach(struct ralloc_gc_thread *thread);

/**
 * ralloc_gc_leave() - let flips go ahead without this thread, as before blocking
 * @thread: the caller's handle
 *
 * Until it enters again it may touch only pinned objects, and not its roots.
 *
 * Return: 0 or -1.
 */
int ralloc_gc_leave(struct ralloc_gc_thread *thread);

/**
 * ralloc_gc_enter() - come back after ralloc_gc_leave()
 * @thread: the caller's handle
 *
 * Return: 0, or -1 with the thread still outside.
 */
int ralloc_gc_enter(struct ralloc_gc_thread *thread);

/**
 * ralloc_gc_collect() - free all that is unreachable now, and give the memory back
 * @thread: the caller's handle
 *
 * Return: 0 or -1.
 */
int ralloc_gc_collect(struct ralloc_gc_thread *thread);

/**
 * ralloc_gc_start() - finish any cycle and start another, without waiting for its end
 * @thread: the caller's handle
 *
 * Return: 0 or -1.
 */
int ralloc_gc_start(struct ralloc_gc_thread *thread);

/**
 * ralloc_gc_step() - do a little of the cycle in progress; no pointer goes stale
 * @thread: the caller's handle, inside or outside the heap
 *
 * Return: 1 if more is left, 0 if not, or -1.
 */
int ralloc_gc_step(struct ralloc_gc_thread *thread);

/**
 * ralloc_gc_alloc_pinned() - allocate zeroed bytes that never move
 * @thread: the caller's handle
 * @type: for ralloc_gc_type()
 * @bytes: how many; the object takes whole pages
 *
 * It is still freed when nothing refers to it.
 *
 * Return: the object, or NULL.
 */
void *ralloc_gc_alloc_pinned(struct ralloc_gc_thread *thread, uint32_t type, size_t bytes);

/**
 * ralloc_gc_weak() - allocate a reference that does not keep its target alive
 * @thread: the caller's handle
 * @type: for ralloc_gc_type()
 * @target: what a slot could hold; it need not be rooted for this call
 *
 * Return: the reference, which is an object without slots, or NULL.
 */
void *ralloc_gc_weak(struct ralloc_gc_thread *thread, uint32_t type, void *target);

/**
 * ralloc_gc_weak_get() - follow a weak reference; no pointer goes stale
 * @thread: the caller's handle
 * @weak: the reference
 *
 * Return: the target, or NULL. errno is then zero if it has been collected.
 */
void *ralloc_gc_weak_get(struct ralloc_gc_thread *thread, void *weak);

/**
 * ralloc_gc_set_root() - set a root that every process can find by name
 * @thread: the caller's handle
 * @name: 1 to 63 bytes
 * @value: what a slot could hold; NULL removes the name
 * @flags: zero, or RALLOC_GC_ROOT_EXCL to fail with EEXIST if the name is set
 *
 * Return: 0 or -1.
 */
int ralloc_gc_set_root(struct ralloc_gc_thread *thread, const char *name, void *value,
		       unsigned int flags);

/**
 * ralloc_gc_get_root() - read a named root
 * @thread: the caller's handle
 * @name: its name
 *
 * Return: its value, or NULL, with ENOENT if it is not set.
 */
void *ralloc_gc_get_root(struct ralloc_gc_thread *thread, const char *name);

/* The rest of the inline functions below. Not for direct use. */
void *ralloc_gc_alloc_slow(struct ralloc_gc_thread *thread, uint32_t type, size_t slots,
			   size_t bytes);
int ralloc_gc_poll_slow(struct ralloc_gc_thread *thread);

static inline struct ralloc_gc_mutator *ralloc_gc_mutator_(struct ralloc_gc_thread *thread)
{
	return (struct ralloc_gc_mutator *)thread;
}

static inline uint64_t ralloc_gc_header_(const void *object, int back)
{
	return ((const uint64_t *)object)[-1 - back];
}

static inline void *ralloc_gc_init_(uint64_t *header, uint64_t type, size_t slots, size_t words)
{
	*header = type << RALLOC_GC_TYPE_SHIFT | slots << RALLOC_GC_SLOTS_SHIFT |
		  words << RALLOC_GC_WORDS_SHIFT | RALLOC_GC_KIND_SMALL;
	/* Store by store, so that the compiler drops those that the caller overwrites. */
	if (__builtin_constant_p(words) && words <= 8)
		for (size_t i = 1; i <= words; i++)
			__builtin_memset(header + i, 0, sizeof(*header));
	else
		__builtin_memset(header + 1, 0, words * sizeof(*header));
	return header + 1;
}

/**
 * ralloc_gc_alloc() - allocate a zeroed object, aligned to 8 bytes
 * @thread: the caller's handle
 * @type: for ralloc_gc_type()
 * @slots: how many pointers it starts with
 * @bytes: how many bytes follow them, which the collector only copies
 *
 * A slot holds NULL, a pointer to the start of an object of this heap, or any
 * value with one of its three lowest bits set. Anything else poisons the heap.
 *
 * Return: the object, or NULL.
 */
static inline __attribute__((always_inline))
void *ralloc_gc_alloc(struct ralloc_gc_thread *thread, uint32_t type, size_t slots, size_t bytes)
{
	struct ralloc_gc_mutator *mutator = ralloc_gc_mutator_(thread);
	size_t words = slots + bytes / 8 + (bytes % 8 != 0);
	__u64 start = mutator->cursor, end = start + (1 + words) * 8;

	if (__builtin_expect((slots | words) > RALLOC_GC_MAX_WORDS ||
			     end > *(volatile __u64 *)&mutator->limit, 0))
		return ralloc_gc_alloc_slow(thread, type, slots, bytes);
	mutator->cursor = end;
	if (!(start + 8))
		__builtin_unreachable();
	return ralloc_gc_init_((uint64_t *)(uintptr_t)start, type, slots, words);
}

/**
 * ralloc_gc_poll() - let a flip go ahead, in a long loop that does not allocate
 * @thread: the caller's handle
 *
 * Return: 0 or -1.
 */
static inline int ralloc_gc_poll(struct ralloc_gc_thread *thread)
{
	if (__builtin_expect(*(volatile __u32 *)&ralloc_gc_mutator_(thread)->stop, 0))
		return ralloc_gc_poll_slow(thread);
	return 0;
}

/**
 * ralloc_gc_type() - the number that an object was allocated with
 * @object: the object
 *
 * Return: that number.
 */
static inline uint32_t ralloc_gc_type(const void *object)
{
	return ralloc_gc_header_(object, 0) >> RALLOC_GC_TYPE_SHIFT;
}

/**
 * ralloc_gc_slots() - how many pointer slots an object has
 * @object: the object
 *
 * Return: that number.
 */
static inline size_t ralloc_gc_slots(const void *object)
{
	uint64_t header = ralloc_gc_header_(object, 0);

	return (uint8_t)header == RALLOC_GC_KIND_LARGE ? ralloc_gc_header_(object, 1) :
							 (uint8_t)(header >> RALLOC_GC_SLOTS_SHIFT);
}

/**
 * ralloc_gc_size() - an object's size, slots included
 * @object: the object
 *
 * Return: bytes, rounded up to a multiple of 8.
 */
static inline size_t ralloc_gc_size(const void *object)
{
	uint64_t header = ralloc_gc_header_(object, 0);

	return 8 * ((uint8_t)header == RALLOC_GC_KIND_LARGE ?
		    ralloc_gc_header_(object, 2) : (uint8_t)(header >> RALLOC_GC_WORDS_SHIFT));
}

struct ralloc_gc_scope {
	struct ralloc_gc_mutator *mutator;
	__u64 top;
};

/**
 * ralloc_gc_scope_begin() - note how many roots a thread has
 * @thread: the caller's handle
 *
 * Return: the note, for ralloc_gc_scope_end().
 */
static inline struct ralloc_gc_scope ralloc_gc_scope_begin(struct ralloc_gc_thread *thread)
{
	struct ralloc_gc_scope scope = { ralloc_gc_mutator_(thread), ralloc_gc_mutator_(thread)->top };

	return scope;
}

/**
 * ralloc_gc_scope_end() - drop the roots made since a note, as after longjmp()
 * @scope: the note
 */
static inline void ralloc_gc_scope_end(const struct ralloc_gc_scope *scope)
{
	scope->mutator->top = scope->top;
}

/**
 * RALLOC_GC_SCOPE() - have the roots made in the rest of this block end with it
 * @thread: the caller's handle
 */
#define RALLOC_GC_SCOPE(thread)								\
	const struct ralloc_gc_scope ralloc_gc_scope_					\
		__attribute__((cleanup(ralloc_gc_scope_end), unused)) = ralloc_gc_scope_begin(thread)

/**
 * ralloc_gc_root() - make a root, which keeps an object alive and follows it
 * @thread: the caller's handle
 * @value: what a slot could hold; the expression may allocate
 *
 * Running out of room for roots is SIGSEGV, like running out of stack.
 *
 * Return: a pointer to the root, which has @value's type and may be assigned to.
 */
#define ralloc_gc_root(thread, value) __extension__({					\
	__typeof__(1 ? (value) : 0) ralloc_gc_value_ = (value);				\
	__u64 *ralloc_gc_top_ = &ralloc_gc_mutator_(thread)->top;			\
	__typeof__(&ralloc_gc_value_) ralloc_gc_root_ =					\
		(__typeof__(&ralloc_gc_value_))(uintptr_t)*ralloc_gc_top_;		\
											\
	(void)sizeof(char[sizeof(__typeof__(ralloc_gc_value_)) == 8 ? 1 : -1]);		\
	*ralloc_gc_top_ += 8;								\
	*ralloc_gc_root_ = ralloc_gc_value_;						\
	ralloc_gc_root_;								\
})

#ifdef __cplusplus
}
#endif

#endif
