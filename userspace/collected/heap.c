// SPDX-License-Identifier: MIT
/* Opening and closing collected heaps, and the collector thread. */
#include <ralloc.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "handles.h"

/* Returns when its handle is unmapped, or the heap is poisoned. */
static void *collector_main(void *data)
{
	struct ralloc_gc_heap *heap = data;

	ioctl_command(heap->fd, RALLOC_IOC_GC_STEP, heap->collector_id, RALLOC_GC_STEP_FOREVER);
	return NULL;
}

static int collector_start(struct ralloc_gc_heap *heap)
{
	sigset_t all, old;
	int error;

	heap->collector = ralloc_gc_thread_map(heap);
	if (!heap->collector)
		return -1;
	heap->collector_id = heap->collector->mutator.id;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	error = pthread_create(&heap->collector_thread, NULL, collector_main, heap);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	if (error) {
		ralloc_gc_thread_unmap(heap->collector);
		return fail(error);
	}
	pthread_setname_np(heap->collector_thread, "ralloc-gc");
	heap->collector_pid = getpid();
	return 0;
}

static int map_data(struct ralloc_gc_heap *heap)
{
	heap->layout.head.size = sizeof(heap->layout);
	if (ioctl(heap->fd, RALLOC_IOC_GC_DESCRIBE, &heap->layout))
		return fail(errno == ENOTTY ? EMEDIUMTYPE : errno);
	if (mmap((void *)(uintptr_t)heap->layout.base, heap->layout.data_size,
		 PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED_NOREPLACE, heap->fd,
		 RALLOC_GC_MMAP_DATA) != MAP_FAILED)
		return 0;
	ralloc_fail_mapping(heap->layout.data_size);
	return fail(errno == EEXIST ? EADDRINUSE : errno);
}

static void unmap_data(struct ralloc_gc_heap *heap)
{
	munmap((void *)(uintptr_t)heap->layout.base, heap->layout.data_size);
}

/* Takes over @fd, which may be the -1 of a failed call. */
static struct ralloc_gc_heap *attach_heap(int fd, unsigned int flags)
{
	struct ralloc_gc_heap *heap;

	if (fd < 0)
		return NULL;
	heap = calloc(1, sizeof(*heap));
	if (heap) {
		heap->fd = fd;
		if (!map_data(heap)) {
			if (!(flags & RALLOC_GC_BACKGROUND) || !collector_start(heap))
				return heap;
			unmap_data(heap);
		}
	}
	free(heap);
	ralloc_device_close(fd);
	return NULL;
}

static int create_heap(const struct ralloc_gc_options *options)
{
	struct ralloc_ioc_gc_create arg = {
		IOC_HEAD(arg, 0, options->flags & RALLOC_GC_STRESS ? RALLOC_GC_CREATE_STRESS : 0),
		.limit = options->limit,
		.floor = options->floor,
		.growth = options->growth,
		.timeout_ms = options->timeout_ms,
		.roots = options->roots,
	};

	return ralloc_device_call(RALLOC_IOC_GC_CREATE, &arg);
}

struct ralloc_gc_heap *ralloc_gc_open(const struct ralloc_gc_options *options)
{
	static const struct ralloc_gc_options defaults;

	options = options ?: &defaults;
	for (size_t i = 0; i < ARRAY_SIZE(options->reserved); i++)
		if (options->reserved[i])
			return fail_null(EOPNOTSUPP);
	if (sizeof(void *) != 8 || (options->flags & ~(RALLOC_GC_STRESS | RALLOC_GC_BACKGROUND)))
		return fail_null(EOPNOTSUPP);
	return attach_heap(create_heap(options), options->flags);
}

struct ralloc_gc_heap *ralloc_gc_join(int fd, unsigned int flags)
{
	if (sizeof(void *) != 8 || (flags & ~RALLOC_GC_BACKGROUND))
		return fail_null(EOPNOTSUPP);
	return attach_heap(fcntl(fd, F_DUPFD_CLOEXEC, 0), flags);
}

int ralloc_gc_fd(const struct ralloc_gc_heap *heap)
{
	return heap->fd;
}

void ralloc_gc_close(struct ralloc_gc_heap *heap)
{
	if (!heap)
		return;
	ralloc_gc_detach_from(heap);
	if (heap->collector_pid == getpid()) {
		ralloc_gc_thread_unmap(heap->collector);
		pthread_join(heap->collector_thread, NULL);
	}
	unmap_data(heap);
	ralloc_device_close(heap->fd);
	free(heap);
}

int ralloc_gc_stats(struct ralloc_gc_heap *heap, struct ralloc_gc_stats *stats)
{
	struct ralloc_ioc_gc_stats arg = { IOC_HEAD(arg, 0, 0) };

	if (ioctl(heap->fd, RALLOC_IOC_GC_STATS, &arg))
		return -1;
	*stats = arg.stats;
	return 0;
}

const char *ralloc_gc_strerror(int error)
{
	switch (error) {
	case EUCLEAN:
		return "the heap is poisoned: a slot or root held a bad pointer, or a header was overwritten";
	case ETIMEDOUT:
		return "another thread stayed in the heap without allocating, polling or leaving";
	case EPERM:
		return "the thread is outside the heap, or entered it twice";
	case ENOTCONN:
	case EBUSY:
		return "the handle is another thread's";
	case EDOM:
		return "an option or a root's name is out of range";
	case ERANGE:
		return "the heap has as many named roots as it can have";
	case ENOENT:
		return "no root has that name";
	case EEXIST:
		return "a root has that name already";
	case ENXIO:
		return "the pointer is stale, or outside the heap";
	case EINVAL:
		return "the object is not a weak reference";
	case EMEDIUMTYPE:
		return "the descriptor is not a collected heap's";
	case ENOMEM:
		return "the heap, its user's share, its cgroup or the system is out of memory";
	default:
		return ralloc_strerror(error);
	}
}
