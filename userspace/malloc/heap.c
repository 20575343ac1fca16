// SPDX-License-Identifier: MIT
/* The module's side of each slow path. */
#include <pthread.h>
#include <sys/mman.h>
#include <time.h>

#include "heap.h"
#include "options.h"

/* Other threads can use up a growth before its maker gets to. */
#define GROW_TRIES	16
#define PURGES_PER_CALL	8
#define TRIM_INTERVAL_MS	250
#define TRIM_GAIN	(4 << 20)
#define HUGE_PAGE_SIZE	((size_t)2 << 20)

struct heap heap;
struct options options = { .mmap_threshold = HUGE_SIZE, .mmap_max = 65536 };

/* Whether the module has been given anything back since a trim last looked. */
static bool returned;

static void note_return(void)
{
	if (!load_relaxed(returned))
		store_relaxed(returned, true);
}

static int send_request(unsigned long command, struct ralloc_ioc *head, unsigned int *status)
{
	head->member = heap.member_vma;
	return device_call(command, head, status);
}

/* MADV_COLD splits a huge page that it covers only in part. */
static void split_huge_page(uintptr_t address)
{
	madvise((void *)address, page_size(), MADV_COLD);
}

/* A huge page that is purged only in part stays charged, unless it is split first. */
static bool purge_range(uintptr_t start, size_t length, unsigned int status)
{
	if (status & RALLOC_STATUS_HUGE_PAGES) {
		if (start % HUGE_PAGE_SIZE)
			split_huge_page(start);
		if ((start + length) % HUGE_PAGE_SIZE &&
		    (start + length) % HUGE_PAGE_SIZE <= length)
			split_huge_page(start + length - page_size());
	}
	return !madvise((void *)start, length, MADV_DONTNEED);
}

/* Purge up to @max_count runs of free pages. */
static void purge_runs(size_t max_count)
{
	struct ralloc_ioc_purge arg = { IOC_HEAD(arg, 0, 0) };
	unsigned int status;

	while (!send_request(RALLOC_IOC_PURGE, &arg.head, &status) && arg.start) {
		if (status & RALLOC_STATUS_SECCOMP)
			arg.head.flags = RALLOC_PURGE_LAST;
		else
			arg.head.flags = (--max_count ? 0 : RALLOC_PURGE_LAST) |
					 (purge_range(arg.start, arg.length, status) ?
					  RALLOC_PURGE_ZEROED : 0);
	}
}

static void split_huge_pages(void)
{
	struct ralloc_ioc_value arg = { IOC_HEAD(arg, 0, 0) };
	unsigned int status;

	while (!send_request(RALLOC_IOC_NEXT_HUGE_PAGE, &arg.head, &status) && arg.value)
		if (!(status & RALLOC_STATUS_SECCOMP))
			split_huge_page(arg.value);
}

/* Make the system calls that the module asks for. */
static noinline void serve_status(unsigned int status, size_t max_purge_count)
{
	int saved_errno = errno;

	if (status & RALLOC_STATUS_SPLIT)
		split_huge_pages();
	if (status & RALLOC_STATUS_PURGE)
		purge_runs(max_purge_count);
	errno = saved_errno;
}

/*
 * Returns zero or an errno value, and stores the status at @context unless that is NULL.
 * A damaged cache ends the program.
 */
static int call_module(void *context, unsigned long command, struct ralloc_ioc *head)
{
	unsigned int status;
	int result = send_request(command, head, &status);

	if (unlikely(result == -EUCLEAN))
		die("an earlier double free, or damage to the caches, was found in", &heap);
	if (unlikely(status & (RALLOC_STATUS_PURGE | RALLOC_STATUS_SPLIT)))
		serve_status(status, command == RALLOC_IOC_GC ? SIZE_MAX : PURGES_PER_CALL);
	if (context)
		*(unsigned int *)context = status;
	return result < 0 ? -result : 0;
}

/* With @bytes of zero, this only learns the extent. */
static bool grow_heap(size_t bytes, uint32_t flags, unsigned int *status)
{
	struct ralloc_ioc_grow arg = { IOC_HEAD(arg, 0, flags), .bytes = bytes };
	int error = call_module(status, RALLOC_IOC_GROW, &arg.head);

	atomic_raise(&heap.extent, arg.extent);
	if (!load_relaxed(options.perturb))
		atomic_raise(&heap.fast_extent, arg.extent);
	return !error;
}

/* RALLOC_STATUS_ bits. */
unsigned int heap_get_status(void)
{
	unsigned int status;

	grow_heap(0, 0, &status);
	return status;
}

static void set_retained(size_t bytes)
{
	struct ralloc_ioc_value arg = { IOC_HEAD(arg, 0, 0), .value = bytes };

	call_module(NULL, RALLOC_IOC_RETAIN, &arg.head);
}

static void set_gates(void)
{
	size_t max_size = heap.max_cached, threshold = load_relaxed(options.mmap_threshold);
	bool perturb = load_relaxed(options.perturb);

	if (load_relaxed(options.mmap_max) && threshold <= max_size)
		max_size = threshold ? threshold - 1 : 0;
	if (perturb)
		max_size = 0;
	__atomic_store_n(&heap.table_sizes, max_size < TABLE_SIZES ? 0 : TABLE_SIZES,
			 __ATOMIC_RELEASE);
	__atomic_store_n(&heap.max_fast_size, max_size, __ATOMIC_RELEASE);
	__atomic_store_n(&heap.fast_extent, perturb ? 0 : gate(&heap.extent), __ATOMIC_RELEASE);
}

void heap_apply_options(void)
{
	set_gates();
	set_retained(load_relaxed(options.trim_threshold));
}

static int create_heap(void)
{
	struct ralloc_ioc_private arg = { IOC_HEAD(arg, 0, 0) };
	int error = device_connect() ?: call_module(NULL, RALLOC_IOC_CREATE_PRIVATE, &arg.head);

	if (error)
		return error;
	heap.member_vma = arg.head.member;
	heap.base = arg.base;
	heap.map = (void *)(uintptr_t)arg.map;
	heap.stacks = stacks_at(heap.member_vma);
	heap.cookie = arg.secret | 1;
	tabulate_classes(heap.classes, TABLE_SIZES);

	atomic_raise(&heap.max_cached, arg.max_cached);
	set_gates();
	return 0;
}

static noinline bool start_once(void)
{
	static bool tried;
	int saved_errno = errno, error, cancel_state;

	if (load_relaxed(tried) || __atomic_exchange_n(&tried, true, __ATOMIC_RELAXED))
		return false;
	/* open() and close() are cancellation points, and malloc() is not. */
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	error = create_heap();
	if (error)
		print_unavailable(error);
	pthread_setcancelstate(cancel_state, NULL);
	errno = saved_errno;
	return !error;
}

/* Whether there is a heap. The first call makes it; any that races with that goes to libc. */
bool heap_start(void)
{
	return likely(gate(&heap.max_cached)) || start_once();
}

/* The heap may have grown without this thread's having heard of it. */
bool heap_contains(const void *ptr)
{
	size_t offset = (uintptr_t)ptr - heap.base;

	if (offset >= gate(&heap.extent) && offset < RALLOC_MAX_LIMIT && gate(&heap.max_cached))
		grow_heap(0, 0, NULL);
	return offset < gate(&heap.extent);
}

/* Give back all free pages, their addresses included. Returns whether the module did. */
bool heap_release(void)
{
	struct ralloc_ioc head = { .size = sizeof(head) };

	return !call_module(NULL, RALLOC_IOC_GC, &head);
}

/* What an allocation needs of a growth of the heap. */
struct growth {
	size_t size, align;
};

static noinline int grow_and_retry(struct growth growth, unsigned long command,
				   struct ralloc_ioc *head)
{
	uint32_t flags = growth.align > growth.size ? RALLOC_GROW_SPARSE : 0;
	size_t bytes = growth.size + growth.align;
	size_t pad = load_relaxed(options.top_pad);
	bool released = false;
	int error = ENOMEM;

	for (int tries = GROW_TRIES; error == ENOMEM && tries; tries--) {
		if (!(pad && grow_heap(bytes + pad, flags, NULL)) && !grow_heap(bytes, flags, NULL)) {
			if (released)
				break;
			released = heap_release();
		}
		error = call_module(NULL, command, head);
	}
	return error;
}

/* Make an allocating call. On ENOMEM, grow the heap for the struct at @growth and retry. */
static inline int call_and_grow(void *growth, unsigned long command, struct ralloc_ioc *head)
{
	int error = call_module(NULL, command, head);

	return likely(error != ENOMEM) ? error : grow_and_retry(*(struct growth *)growth, command, head);
}

void *heap_refill(size_t class)
{
	struct growth growth = { .size = ralloc_class_size(class) };

	return ioctl_refill(call_and_grow, &growth, class);
}

void heap_flush(size_t class, void *ptr)
{
	ioctl_flush(call_module, NULL, class, ptr);
	note_return();
}

/* Returns how many of @count it has allocated. This does not grow the heap. */
size_t heap_alloc_batch(size_t size, void **objects, size_t count)
{
	struct ralloc_ioc_alloc arg = {
		IOC_HEAD(arg, 0, 0),
		.bytes = size,
		.objects = (uintptr_t)objects,
		.count = count,
	};

	call_module(NULL, RALLOC_IOC_ALLOC, &arg.head);
	return arg.done;
}

void heap_free_batch(void **objects, size_t count)
{
	struct ralloc_ioc_free arg = {
		IOC_HEAD(arg, 0, 0),
		.objects = (uintptr_t)objects,
		.count = count,
	};
	int error = call_module(NULL, RALLOC_IOC_FREE, &arg.head);

	if (error)
		die_of_bad_pointer(error, objects[arg.done]);
	note_return();
}

void *heap_alloc(size_t size, size_t align, bool *zeroed)
{
	struct growth growth = { size, align };

	return ioctl_alloc(call_and_grow, &growth, size, align, RALLOC_ALLOC_RUN, zeroed);
}

int heap_free(const void *ptr, uint32_t flags)
{
	note_return();
	return ioctl_free(call_module, NULL, ptr, flags);
}

int heap_resize(const void *ptr, size_t size)
{
	struct ralloc_ioc_run arg = { IOC_HEAD(arg, 0, 0), .object = (uintptr_t)ptr, .bytes = size };

	return call_module(NULL, RALLOC_IOC_RESIZE, &arg.head);
}

int heap_zero(const void *ptr)
{
	struct ralloc_ioc_run arg = { IOC_HEAD(arg, 0, 0), .object = (uintptr_t)ptr };

	return call_module(NULL, RALLOC_IOC_ZERO, &arg.head);
}

/* Sets *@dense as struct ralloc_ioc_mapping says. A new block then gets huge pages. */
int heap_note_mapping(void *start, size_t old_size, size_t new_size, bool *dense)
{
	struct ralloc_ioc_mapping arg = {
		IOC_HEAD(arg, 0, 0),
		.start = (uintptr_t)start,
		.old_size = old_size,
		.new_size = new_size,
	};
	int saved_errno = errno;
	unsigned int status;
	int error = call_module(&status, RALLOC_IOC_NOTE_MAPPING, &arg.head);

	if (dense)
		*dense = arg.dense;
	if (arg.dense && !old_size && new_size > HUGE_PAGE_SIZE && !(status & RALLOC_STATUS_SECCOMP))
		madvise((char *)start - page_size(), page_size() + new_size, MADV_HUGEPAGE);
	errno = saved_errno;
	return error;
}

/* These count the huge blocks too. */
struct ralloc_ioc_stats heap_get_stats(void)
{
	struct ralloc_ioc_stats stats = { IOC_HEAD(stats, 0, 0) };

	if (gate(&heap.max_cached))
		call_module(NULL, RALLOC_IOC_STATS, &stats.head);
	return stats;
}

/*
 * Returns whether any memory went back. A program that trims in a loop would
 * only fault the same pages in again, so a trim that closely follows another is
 * left to the GC unless the caches have overflowed and there is much to gain.
 */
bool heap_trim(void)
{
	size_t retained = load_relaxed(options.trim_threshold);
	static uint64_t next_ms;
	struct ralloc_ioc_stats before;
	struct timespec now;
	uint64_t now_ms;
	bool early;

	clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
	now_ms = now.tv_sec * 1000 + now.tv_nsec / 1000000;
	early = now_ms < load_relaxed(next_ms);
	if (!gate(&heap.max_cached) ||
	    (!__atomic_exchange_n(&returned, false, __ATOMIC_RELAXED) && early))
		return false;
	before = heap_get_stats();
	if (early && before.cached + before.idle < TRIM_GAIN)
		return false;
	store_relaxed(next_ms, now_ms + TRIM_INTERVAL_MS);

	/* As in glibc, M_TRIM_THRESHOLD does not apply to an explicit trim. */
	if (retained)
		set_retained(0);
	heap_release();
	if (retained)
		set_retained(retained);
	return retained || heap_get_stats().released > before.released;
}
