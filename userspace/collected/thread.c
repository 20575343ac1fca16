// SPDX-License-Identifier: MIT
/* Attaching threads to collected heaps. */
#include <sys/mman.h>

#include "handles.h"

/* A list of each thread's handles, so that its exit does not hold up flips. */
static pthread_key_t handles;
static int handles_error;

struct ralloc_gc_thread *ralloc_gc_thread_map(struct ralloc_gc_heap *heap)
{
	struct ralloc_gc_thread *thread = mmap(NULL, heap->layout.thread_size, PROT_READ | PROT_WRITE,
					       MAP_SHARED, heap->fd, RALLOC_GC_MMAP_THREAD);

	if (thread == MAP_FAILED)
		return ralloc_fail_mapping(heap->layout.thread_size);
	thread->heap = heap;
	return thread;
}

void ralloc_gc_thread_unmap(struct ralloc_gc_thread *thread)
{
	munmap(thread, thread->heap->layout.thread_size);
}

static void unmap_handles(void *first)
{
	for (struct ralloc_gc_thread *thread = first, *next; thread; thread = next) {
		next = thread->next;
		ralloc_gc_thread_unmap(thread);
	}
}

static void clear_handles(void)
{
	pthread_setspecific(handles, NULL);
}

static void handles_init(void)
{
	handles_error = pthread_key_create(&handles, unmap_handles) ?:
			pthread_atfork(NULL, NULL, clear_handles);
}

static int handles_ready(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, handles_init);
	return handles_error ? fail(handles_error) : 0;
}

struct ralloc_gc_thread *ralloc_gc_attach(struct ralloc_gc_heap *heap)
{
	struct ralloc_gc_thread *thread = handles_ready() ? NULL : ralloc_gc_thread_map(heap);
	int error;

	if (!thread)
		return NULL;
	thread->next = pthread_getspecific(handles);
	error = ralloc_gc_enter(thread) ? errno : pthread_setspecific(handles, thread);
	if (!error)
		return thread;
	ralloc_gc_thread_unmap(thread);
	return fail_null(error);
}

/* Detach the caller's handle @only, and those that it has for @heap. */
static void detach_handles(struct ralloc_gc_thread *only, struct ralloc_gc_heap *heap)
{
	struct ralloc_gc_thread *first, **link = &first;

	if (handles_ready())
		return;
	first = pthread_getspecific(handles);
	while (*link) {
		struct ralloc_gc_thread *thread = *link;

		if (thread == only || thread->heap == heap) {
			*link = thread->next;
			ralloc_gc_thread_unmap(thread);
		} else {
			link = &thread->next;
		}
	}
	pthread_setspecific(handles, first);
}

void ralloc_gc_detach(struct ralloc_gc_thread *thread)
{
	detach_handles(thread, NULL);
}

void ralloc_gc_detach_from(struct ralloc_gc_heap *heap)
{
	detach_handles(NULL, heap);
}

static int call_as_mutator(struct ralloc_gc_thread *thread, unsigned int cmd, unsigned int flags)
{
	return ioctl_command(thread->heap->fd, cmd, thread->mutator.id, flags);
}

int ralloc_gc_enter(struct ralloc_gc_thread *thread)
{
	return call_as_mutator(thread, RALLOC_IOC_GC_ENTER, 0);
}

int ralloc_gc_leave(struct ralloc_gc_thread *thread)
{
	return call_as_mutator(thread, RALLOC_IOC_GC_LEAVE, 0);
}

int ralloc_gc_poll_slow(struct ralloc_gc_thread *thread)
{
	return call_as_mutator(thread, RALLOC_IOC_GC_POLL, 0);
}

int ralloc_gc_collect(struct ralloc_gc_thread *thread)
{
	return call_as_mutator(thread, RALLOC_IOC_GC_COLLECT, 0);
}

int ralloc_gc_start(struct ralloc_gc_thread *thread)
{
	return call_as_mutator(thread, RALLOC_IOC_GC_COLLECT, RALLOC_GC_COLLECT_START);
}

int ralloc_gc_step(struct ralloc_gc_thread *thread)
{
	return call_as_mutator(thread, RALLOC_IOC_GC_STEP, 0);
}
