// SPDX-License-Identifier: MIT
/* Mapping a heap, joining it and leaving it. */
#include <linux/futex.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "directory.h"

#define FIRST_DUMP_SEGMENT	(16 << 20)

static void *map_part(int fd, void *at, size_t size, int prot, int flags, uint64_t offset)
{
	void *part = mmap(at, size, prot, MAP_SHARED | flags, fd, (off_t)offset);

	return part == MAP_FAILED ? ralloc_fail_mapping(size) : part;
}

static void unmap_range(const void *start, size_t size)
{
	int error = errno;

	if (start && size)
		munmap((void *)start, size);
	errno = error;
}

/*
 * Map a part with private, inaccessible bytes @before and @after it. MAP_FIXED would
 * not do: its failure leaves a hole, in which another thread may map something before
 * the frame is unmapped.
 */
static char *map_framed(int fd, size_t before, size_t size, size_t after, int prot, uint64_t offset)
{
	do {
		char *frame = mmap(NULL, before + size + after, PROT_NONE,
				   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		if (frame == MAP_FAILED)
			return ralloc_fail_mapping(before + size + after);
		if (munmap(frame + before, size)) {
			unmap_range(frame, before + size + after);
			return NULL;
		}
		if (map_part(fd, frame + before, size, prot, MAP_FIXED_NOREPLACE, offset))
			return frame + before;
		unmap_range(frame, before);
		unmap_range(frame + before + size, after);
	} while (errno == EEXIST);
	return NULL;
}

/* End a membership, and have watchers see an orderly departure. */
static void leave_heap(const struct ralloc_heap *heap, uintptr_t member_vma)
{
	if (!member_vma)
		return;
	((struct ralloc_control *)member_vma)->leaving = 1;
	unmap_range((char *)member_vma - page_size(), heap->layout.member_size + 2 * page_size());
}

/* Map a new membership between two guard pages, after RALLOC_IOC_PACE has waited for the reaper. */
static char *map_member_vma(const struct ralloc_heap *heap, uint32_t pace)
{
	if (ioctl_command(heap->fd, RALLOC_IOC_PACE, 0, pace))
		return NULL;
	return map_framed(heap->fd, page_size(), heap->layout.member_size, page_size(),
			  PROT_READ | PROT_WRITE, RALLOC_MMAP_MEMBER);
}

static uintptr_t map_member(const struct ralloc_heap *heap)
{
	char *member_vma = map_member_vma(heap, 0);

	if (!member_vma && errno == EUSERS)
		member_vma = map_member_vma(heap, RALLOC_PACE_ALL);
	/* If this fails, a forked child only keeps the two guard pages. */
	if (member_vma)
		madvise(member_vma - page_size(), heap->layout.member_size + 2 * page_size(),
			MADV_DONTFORK);
	return (uintptr_t)member_vma;
}

/*
 * Map the member of a primary handle once, however many threads race to join: a second
 * one would show in ralloc_members() and, when dropped, as a departure. Signals are
 * blocked meanwhile, because a handler may allocate.
 */
static uintptr_t map_member_once(struct ralloc_heap *heap)
{
	struct membership *self = &heap->self;
	sigset_t blocked_signals, old_signals;
	uintptr_t member_vma;

	sigfillset(&blocked_signals);
	sigdelset(&blocked_signals, SIGSYS);
	sigdelset(&blocked_signals, SIGTRAP);
	pthread_sigmask(SIG_BLOCK, &blocked_signals, &old_signals);
	while (__atomic_exchange_n(&self->join_lock, 1, __ATOMIC_ACQUIRE))
		syscall(SYS_futex, &self->join_lock, FUTEX_WAIT_PRIVATE, 1, NULL);

	member_vma = self->member_vma ?: map_member(heap);
	store(self->member_vma, member_vma);

	store(self->join_lock, 0);
	syscall(SYS_futex, &self->join_lock, FUTEX_WAKE_PRIVATE, INT32_MAX);
	pthread_sigmask(SIG_SETMASK, &old_signals, NULL);
	return member_vma;
}

/* Threads that race to join all store the same values. */
uintptr_t ralloc_heap_join(struct ralloc_heap *heap)
{
	uintptr_t member_vma = load(heap->primary->self.member_vma) ?: map_member_once(heap->primary);
	struct membership *self = &heap->self;
	struct ralloc_control *control;

	if (!member_vma)
		return 0;
	store(self->member_vma, member_vma);
	control = (struct ralloc_control *)member_vma;
	store(self->stacks.cpu0, stacks_at(member_vma).cpu0);
	store(self->stacks.rseq, stacks_at(member_vma).rseq);
	store(self->marks, &control->marks[0]);
	store(self->mark_shift, control->mark_shift);
	store(self->serial, control->serial);
	store(self->cached_tag, RALLOC_TAG_CACHED | control->id);
	store(self->owned_tag, RALLOC_TAG_OWNED | control->id);
	if (heap->layout.writable) {
		store(self->extent, heap->layout.limit);
		store(self->small_end, MAX_TABLE_SIZE + 1);
		store(self->max_cached, heap->layout.max_cached);
	}
	store(self->joined, member_vma);
	return member_vma;
}

static int get_protection(const struct ralloc_ioc_describe *layout)
{
	return layout->writable ? PROT_READ | PROT_WRITE : PROT_READ;
}

static char *get_handle_pages(struct ralloc_heap *heap)
{
	return (char *)&heap->base - page_size();
}

static void unmap_handle(struct ralloc_heap *heap, size_t tags_size)
{
	unmap_range(get_handle_pages(heap), page_size() + TAGS_OFFSET + tags_size);
}

/* A handle that has not joined, with the tags of @fd's heap after it. */
static struct ralloc_heap *create_handle(int fd, const struct ralloc_ioc_describe *layout)
{
	char *tags = map_framed(fd, page_size() + TAGS_OFFSET, layout->tags_size, 0,
				get_protection(layout), RALLOC_MMAP_TAGS);
	struct ralloc_heap *heap;

	if (!tags)
		return NULL;
	heap = (struct ralloc_heap *)(tags - TAGS_OFFSET - offsetof(struct ralloc_heap, base));
	if (mprotect(get_handle_pages(heap), page_size() + sizeof(*heap), PROT_READ | PROT_WRITE) ||
	    madvise(get_handle_pages(heap), page_size(), MADV_WIPEONFORK)) {
		unmap_handle(heap, layout->tags_size);
		return NULL;
	}
	heap->fd = fd;
	heap->layout = *layout;
	heap->base = layout->base;
	tabulate_classes(heap->classes, sizeof(heap->classes));
	return heap;
}

/*
 * A core dump has each VMA of the heap that starts within the addresses used so far.
 * So split the mapping, at offsets that grow geometrically. If that fails, a core dump
 * is only larger. The module keeps the VMAs from merging again.
 */
static void split_data_mapping(char *data, size_t size)
{
	if (size <= FIRST_DUMP_SEGMENT)
		return;
	for (uint64_t start = FIRST_DUMP_SEGMENT; start < size; start *= 16)
		madvise(data + start, (4 * start < size ? 4 * start : size) - start, MADV_DONTDUMP);
	madvise(data, size, MADV_DODUMP);
}

static bool read_limit(struct ralloc_heap *heap)
{
	char name[RALLOC_NAME_SIZE];
	struct ralloc_ioc_info info = { IOC_HEAD(info, 0, 0), .name = (uintptr_t)name };

	if (ioctl(heap->fd, RALLOC_IOC_INFO, &info))
		return false;
	heap->limit = info.limit;
	return true;
}

/* @flags is MAP_FIXED to replace this heap's mapping, or else MAP_FIXED_NOREPLACE. */
static bool map_data(int fd, const struct ralloc_ioc_describe *layout, int flags)
{
	void *data = map_part(fd, (void *)(uintptr_t)layout->base, layout->limit,
			      get_protection(layout), flags, RALLOC_MMAP_DATA);

	if (data)
		split_data_mapping(data, layout->limit);
	else if (errno == EEXIST)
		errno = EADDRINUSE;
	return data;
}

/* Change the mapping of an open heap from the access of @old_handle to that of @new_handle. */
static bool remap_data(const struct ralloc_heap *old_handle, const struct ralloc_heap *new_handle)
{
	int error;

	if (map_data(new_handle->fd, &new_handle->layout, MAP_FIXED))
		return true;
	/* A MAP_FIXED that fails can leave a hole. */
	error = errno;
	map_data(old_handle->fd, &old_handle->layout, MAP_FIXED_NOREPLACE);
	errno = error;
	return false;
}

/* Unmaps everything but the data. */
static void destroy_primary(struct ralloc_heap *heap)
{
	unmap_range(heap->map, heap->layout.map_size);
	leave_heap(heap, heap->self.member_vma);
	if (heap->alias)
		unmap_handle(heap->alias, heap->layout.tags_size);
	unmap_handle(heap, heap->layout.tags_size);
}

static struct ralloc_heap *create_primary(int fd, const struct ralloc_ioc_describe *layout)
{
	struct ralloc_heap *heap = create_handle(fd, layout);

	if (!heap)
		return NULL;
	heap->primary = heap;
	heap->map = map_part(fd, NULL, layout->map_size, PROT_READ, 0, RALLOC_MMAP_MAP);
	if (heap->map && read_limit(heap))
		return heap;
	destroy_primary(heap);
	return NULL;
}

static struct ralloc_heap *get_alias(struct ralloc_heap *primary)
{
	struct ralloc_heap *alias = primary->alias;

	if (alias)
		return alias;
	alias = create_handle(primary->fd, &primary->layout);
	if (!alias)
		return NULL;
	alias->map = primary->map;
	alias->limit = primary->limit;
	alias->primary = primary;
	primary->alias = alias;
	return alias;
}

/* Open the heap of @entry again. */
static struct ralloc_heap *attach_again(struct directory_entry *entry, int fd,
					const struct ralloc_ioc_describe *layout)
{
	struct ralloc_heap *heap = entry->handles[!!layout->writable];

	if (heap)
		return heap->created ? get_alias(heap) : heap;
	heap = create_primary(fd, layout);
	if (!heap)
		return NULL;
	if (layout->writable && !remap_data(entry->handles[false], heap)) {
		destroy_primary(heap);
		return NULL;
	}
	heap->directory_entry = entry;
	ralloc_directory_set_handle(entry, layout->writable, heap);
	return heap;
}

static struct ralloc_heap *attach_locked(int fd, const struct ralloc_ioc_describe *layout,
					 int heap_id, struct directory_entry **new_entry)
{
	struct directory_entry *entry = ralloc_directory_find(layout->base);
	struct ralloc_heap *heap;

	if (entry)
		return entry->heap_id == heap_id ? attach_again(entry, fd, layout) :
						   fail_null(EADDRINUSE);

	/* The data comes first, so that none of the other mappings can occupy its addresses. */
	if (!map_data(fd, layout, MAP_FIXED_NOREPLACE))
		return NULL;
	heap = create_primary(fd, layout);
	if (!heap) {
		unmap_range((void *)(uintptr_t)layout->base, layout->limit);
		return NULL;
	}
	entry = ralloc_directory_get_free_entry(layout->base, layout->limit, new_entry);
	entry->heap_id = heap_id;
	heap->directory_entry = entry;
	ralloc_directory_set_handle(entry, layout->writable, heap);
	return heap;
}

static struct ralloc_heap *attach_descriptor(int fd)
{
	struct ralloc_ioc_describe layout = { .head.size = sizeof(layout) };
	int heap_id = ioctl_command(fd, RALLOC_IOC_IDENTIFY, 0, 0);
	struct directory_entry *new_entry;
	struct ralloc_heap *heap;

	if (heap_id < 0 || ioctl(fd, RALLOC_IOC_DESCRIBE, &layout))
		return fail_null(errno == ENOTTY ? EPROTO : errno);
	if (layout.base + layout.limit != (uintptr_t)(layout.base + layout.limit))
		return fail_null(EADDRINUSE);

	/* Not under the lock: a malloc's fork handler may run before the directory's. */
	new_entry = calloc(1, sizeof(*new_entry));
	if (!new_entry)
		return NULL;
	ralloc_directory_lock();
	heap = attach_locked(fd, &layout, heap_id, &new_entry);
	if (heap)
		heap->primary->open_count++;
	ralloc_directory_unlock();
	free(new_entry);
	return heap;
}

/* Open the heap of @fd, which this takes over even on failure. The caller goes on to join. */
struct ralloc_heap *ralloc_heap_attach(int fd)
{
	struct ralloc_heap *heap = attach_descriptor(fd);

	if (!heap || heap->fd != fd)
		ralloc_device_close(fd);
	return heap;
}

/* End the last open that the primary handle @heap stands for. */
static void detach_locked(struct ralloc_heap *heap)
{
	struct directory_entry *entry = heap->directory_entry;

	ralloc_directory_set_handle(entry, heap->layout.writable, NULL);
	if (!entry->heap)
		unmap_range((void *)heap->base, heap->layout.limit);
	else if (heap->layout.writable && !remap_data(heap, entry->heap))
		mprotect((void *)heap->base, heap->layout.limit, PROT_READ);
	destroy_primary(heap);
}

int ralloc_close(struct ralloc_heap *heap)
{
	int fd = -1;

	if (!heap)
		return 0;
	ralloc_directory_lock();
	if (!--heap->primary->open_count) {
		fd = heap->fd;
		detach_locked(heap->primary);
	}
	ralloc_directory_unlock();
	/* This is a cancellation point, and frees the heap's memory if it is the last. */
	if (fd >= 0)
		ralloc_device_close(fd);
	return 0;
}
