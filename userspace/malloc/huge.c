// SPDX-License-Identifier: MIT
#include <sys/mman.h>

#include "heap.h"
#include "huge.h"
#include "options.h"

/* The mmap threshold adapts up to this. */
#define MAX_ADAPTED_THRESHOLD	((size_t)1 << 30)

/* Stored at the end of the page before a huge block. */
struct huge_header {
	size_t size;
	uintptr_t checksum;
};

size_t huge_block_count, huge_byte_count;

/* The deltas wrap around to subtract. */
static void add_usage(size_t block_delta, size_t byte_delta)
{
	__atomic_fetch_add(&huge_block_count, block_delta, __ATOMIC_RELAXED);
	__atomic_fetch_add(&huge_byte_count, byte_delta, __ATOMIC_RELAXED);
}

static uintptr_t compute_checksum(const void *block, size_t size)
{
	return heap.cookie ^ (uintptr_t)block ^ size << 1;
}

static void *write_header(void *block, size_t size)
{
	struct huge_header *header = (struct huge_header *)block - 1;

	header->size = size;
	header->checksum = compute_checksum(block, size);
	return block;
}

static char *map_anonymous(size_t size)
{
	return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

/* Sets errno as malloc() does. */
void *huge_alloc(size_t size, size_t align)
{
	size_t lead = align > page_size() ? align : page_size();
	char *start, *block;

	if (size > PTRDIFF_MAX / 2 || align > PTRDIFF_MAX / 2)
		return fail_null(ENOMEM);
	size = round_to_pages(size ?: 1);
	start = map_anonymous(lead + size);
	/* The heap's free pages count against RLIMIT_AS and a strict commit limit. */
	if (start == MAP_FAILED && heap_release())
		start = map_anonymous(lead + size);
	if (start == MAP_FAILED)
		return fail_null(ENOMEM);

	block = (char *)(((uintptr_t)start + lead) & -lead);
	if (block - page_size() > start)
		munmap(start, block - page_size() - start);
	if (block < start + lead)
		munmap(block + size, start + lead - block);
	add_usage(1, size);
	heap_note_mapping(block, 0, size, NULL);
	return write_header(block, size);
}

static bool may_be_huge(const void *ptr)
{
	return !((uintptr_t)ptr & (page_size() - 1)) && load_relaxed(huge_block_count);
}

/* Returns zero if @ptr, which is outside the heap, is not a huge block. */
size_t huge_get_size(const void *ptr)
{
	const struct huge_header *header = (const struct huge_header *)ptr - 1;

	if (!may_be_huge(ptr))
		return 0;
	return header->checksum == compute_checksum(ptr, header->size) ? header->size : 0;
}

/* Resize a huge block of @old_size without copying. Returns NULL if that fails. */
void *huge_resize(void *ptr, size_t old_size, size_t size)
{
	char *start;

	if (size > PTRDIFF_MAX / 2)
		return NULL;
	size = round_to_pages(size);
	start = mremap((char *)ptr - page_size(), page_size() + old_size, page_size() + size,
		       MREMAP_MAYMOVE);
	if (start == MAP_FAILED)
		return NULL;
	add_usage(0, size - old_size);
	heap_note_mapping(start + page_size(), old_size, size, NULL);
	return write_header(start + page_size(), size);
}

/* Returns false if @ptr, which is outside the heap, is not a huge block. */
bool huge_free(void *ptr)
{
	int saved_errno = errno;
	size_t size;
	bool dense;

	/* The header of a huge block that was already freed is unmapped. */
	if (may_be_huge(ptr) && heap_note_mapping((char *)ptr - page_size(), 0, 0, NULL))
		die_of_bad_pointer(ENXIO, ptr);
	size = huge_get_size(ptr);
	if (!size)
		return false;

	/* A program that has filled and freed such a block is likely to do so again. */
	if (!heap_note_mapping(ptr, size, 0, &dense) && dense &&
	    !load_relaxed(options.is_threshold_fixed) && size <= MAX_ADAPTED_THRESHOLD / 2)
		atomic_raise(&options.mmap_threshold, 2 * size);
	munmap((char *)ptr - page_size(), page_size() + size);
	add_usage(-1, -size);
	errno = saved_errno;
	return true;
}
