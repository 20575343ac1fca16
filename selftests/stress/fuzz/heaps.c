// SPDX-License-Identifier: MIT
/* Opening heaps properly, and then pulling at their mappings. Any access may fault. */
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "support/heaps.h"
#include "world.h"

#define HEAD(arg)	.head.size = sizeof(arg)
#define RW		(PROT_READ | PROT_WRITE)

struct heap heaps[KINDS][2];
const char *const names[] = { "a", "b", "c", "", "bystander" };

static char *map(struct heap *heap, int index, int fd, uint64_t at, size_t size, int prot,
		 uint64_t offset, size_t busy)
{
	char *start = mmap((void *)at, size, prot, MAP_SHARED | (at ? MAP_FIXED_NOREPLACE : 0), fd,
			   offset);

	if (start == MAP_FAILED)
		return NULL;
	heap->mappings[index] = (struct mapping) { start, size, busy < size ? busy : size };
	return start;
}

static void open_shared(struct heap *heap, uint64_t *seed)
{
	struct ralloc_ioc_create create = {
		HEAD(create),
		.limit = one_in(seed, 4) ? 64 * KiB << random_below(seed, 6) : 16 * MiB,
	};
	struct ralloc_ioc_name name = { HEAD(name), .name = (uintptr_t)PICK(seed, names) };
	struct ralloc_ioc_describe layout = { HEAD(layout) };
	int prot;

	name.head.flags = one_in(seed, 4) ? 0 : RALLOC_OPEN_WRITE;
	if (one_in(seed, 2) || ioctl(heap->fd, RALLOC_IOC_OPEN, &name))
		ioctl(heap->fd, RALLOC_IOC_CREATE, &create);
	ioctl(heap->fd, RALLOC_IOC_DESCRIBE, &layout);
	prot = layout.writable ? RW : PROT_READ;

	heap->base = layout.base;
	heap->size = layout.limit;
	map(heap, 0, heap->fd, layout.base, layout.limit, prot, RALLOC_MMAP_DATA, 64 * KiB);
	map(heap, 1, heap->fd, 0, layout.tags_size, prot, RALLOC_MMAP_TAGS, 16 * KiB);
	map(heap, 2, heap->fd, 0, layout.map_size, PROT_READ, RALLOC_MMAP_MAP, 0);
	heap->member = (uintptr_t)map(heap, 3, heap->fd, 0, layout.member_size, RW,
				      RALLOC_MMAP_MEMBER, 8 * KiB);
}

static void open_private(struct heap *heap)
{
	size_t member_size = RALLOC_CPU0_OFFSET + 64 * KiB;
	struct ralloc_ioc_private create;

	if (!private_heap_create(heap->fd, 4 * MiB, &create))
		return;
	heap->member = create.head.member;
	heap->base = create.base;
	heap->size = 4 * MiB;
	heap->mappings[0] = (struct mapping) { (char *)create.base, heap->size, heap->size };
	heap->mappings[2] = (struct mapping) { (char *)create.map, 256 * KiB, 0 };
	heap->mappings[3] = (struct mapping) { (char *)heap->member, member_size, 64 };
}

static void open_collected(struct heap *heap, uint64_t *seed)
{
	struct ralloc_ioc_gc_create create = {
		HEAD(create),
		.head.flags = one_in(seed, 16) ? RALLOC_GC_CREATE_STRESS : 0,
		.limit = MiB << random_below(seed, 3),
		.timeout_ms = 1,
		.roots = 64,
	};
	struct ralloc_ioc_gc_describe layout = { HEAD(layout) };
	struct ralloc_ioc enter = { .size = sizeof(enter) };
	int device = heap->fd;

	heap->fd = ioctl(device, RALLOC_IOC_GC_CREATE, &create);
	close(device);
	ioctl(heap->fd, RALLOC_IOC_GC_DESCRIBE, &layout);
	heap->base = layout.base;
	heap->size = layout.data_size;
	map(heap, 0, heap->fd, layout.base, layout.data_size, RW, RALLOC_GC_MMAP_DATA, 0);
	heap->mutator = (void *)map(heap, 3, heap->fd, 0, layout.thread_size, RW,
				    RALLOC_GC_MMAP_THREAD, 512);
	if (!heap->mutator)
		return;
	heap->member = heap->mutator->id;
	enter.member = heap->member;
	ioctl(heap->fd, RALLOC_IOC_GC_ENTER, &enter);
}

void heap_open(struct heap *heap, enum kind kind, uint64_t *seed)
{
	heap_close(heap);
	heap->fd = open(RALLOC_DEVICE, O_RDWR);
	if (kind == SHARED)
		open_shared(heap, seed);
	else if (kind == PRIVATE)
		open_private(heap);
	else
		open_collected(heap, seed);
}

/* Only one thread gets to unmap or close each thing, lest it be something else by then. */
static void drop_mapping(struct mapping *mapping)
{
	char *start = __atomic_exchange_n(&mapping->start, NULL, __ATOMIC_RELAXED);

	if (start)
		munmap(start, mapping->size);
}

static void drop_fd(int *fd)
{
	int old = __atomic_exchange_n(fd, 0, __ATOMIC_RELAXED);

	if (old > 0)
		close(old);
}

void heap_close(struct heap *heap)
{
	heap->mutator = NULL;
	for (size_t i = 0; i < ARRAY_SIZE(heap->mappings); i++)
		drop_mapping(&heap->mappings[i]);
	drop_fd(&heap->fd);
	drop_fd(&heap->extra_fd);
}

/* Map the stream's header and rings, its first cells, and the holds that the endpoint may see. */
void heap_map_endpoint(struct heap *heap, const struct ralloc_ioc_attach *endpoint)
{
	bool channel = endpoint->kind == RALLOC_STREAM_CHANNEL;
	size_t ring_bytes = channel ? 3 * (size_t)endpoint->stride : 0;
	size_t size = (sizeof(struct ralloc_stream_header) + ring_bytes + 8191) & -4096;
	uint64_t order = endpoint->kind == RALLOC_STREAM_QUEUE ? 12 : 9;

	for (int i = 4; i < 7; i++)
		drop_mapping(&heap->mappings[i]);
	map(heap, 4, heap->extra_fd, 0, size, RW, RALLOC_STREAM_MMAP_CONTROL, channel ? size : 1280);
	if (channel)
		return;
	map(heap, 5, heap->extra_fd, 0, 4096, RW, RALLOC_STREAM_MMAP_CELLS(order), 256);
	if (endpoint->head.flags & RALLOC_ATTACH_RECEIVE)
		map(heap, 6, heap->extra_fd, 0, 4096, RW, RALLOC_STREAM_MMAP_HOLDS, 64);
	else
		map(heap, 6, heap->extra_fd, 0, 4 * 32 * KiB, PROT_READ, RALLOC_STREAM_MMAP_SUBSCRIBERS, 0);
}

void heap_disturb(struct heap *heap, uint64_t *seed)
{
	static const int advice[] = {
		MADV_DONTNEED, MADV_REMOVE, MADV_DOFORK, MADV_DONTFORK, MADV_WIPEONFORK, MADV_COLD,
		MADV_PAGEOUT, MADV_HUGEPAGE, MADV_POPULATE_READ, MADV_POPULATE_WRITE, MADV_FREE,
	};
	struct mapping *mapping = &PICK(seed, heap->mappings), was = *mapping;
	struct pollfd ready = { heap->extra_fd, POLLIN | POLLOUT, 0 };
	size_t part = 4096 << random_below(seed, 6);
	char buffer[64], *moved;

	if (!was.start)
		return;
	part = part < was.size ? part : was.size;

	switch (random_below(seed, 12)) {
	case 0:
		drop_mapping(mapping);
		break;
	case 1:
		/* Split it, if it can be split, and leave no hole for others to land in. */
		mmap(was.start, part, RW, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
		break;
	case 2:
		moved = mremap(was.start, one_in(seed, 2) ? 0 : part, part,
			       MREMAP_MAYMOVE | (one_in(seed, 2) ? MREMAP_DONTUNMAP : 0), NULL);
		if (moved != MAP_FAILED && moved != was.start)
			munmap(moved, part);
		break;
	case 3:
		moved = mmap(NULL, was.size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		if (mremap(was.start, was.size, was.size, MREMAP_MAYMOVE | MREMAP_FIXED,
			   moved) == MAP_FAILED)
			munmap(moved, was.size);
		else
			mapping->start = moved;
		break;
	case 4:
		mprotect(was.start, one_in(seed, 2) ? part : was.size, one_in(seed, 4) ? PROT_READ : RW);
		break;
	case 5:
		mlock(was.start, part);
		munlock(was.start, one_in(seed, 2) ? part : 0);
		break;
	case 6:
		moved = mmap(NULL, one_in(seed, 2) ? part : was.size, one_in(seed, 2) ? RW : PROT_READ,
			     MAP_SHARED, heap->fd, (uint64_t)random_below(seed, 17) << RALLOC_MMAP_SHIFT);
		if (moved != MAP_FAILED && munmap(moved, part))
			munmap(moved, was.size);
		break;
	case 7:
		fcntl(ready.fd, F_SETFL, O_NONBLOCK);
		if (ready.fd > 0 && poll(&ready, 1, 0) > 0 &&
		    read(ready.fd, buffer, random_below(seed, sizeof(buffer))) < 0)
			ioctl(ready.fd, RALLOC_IOC_WAKE, random_below(seed, 3) * RALLOC_WAKE_RECEIVERS / 2);
		break;
	default:
		madvise(was.start, part, PICK(seed, advice));
	}
}

/* Mostly values that could be right: addresses, tags and small counts. */
static uint64_t random_word(struct heap *heap, uint64_t *seed)
{
	static const uint16_t tags[] = { 0, 1, 2, 0x4001, 0x4002, 0x8001, 0x8002 };

	switch (random_below(seed, 5)) {
	case 0:
		return PICK(seed, heap->objects);
	case 1:
		return PICK(seed, heap->objects) + 8 * random_below(seed, 600);
	case 2:
		return PICK(seed, tags) * 0x0001000100010001ULL;
	case 3:
		return random_below(seed, 300) * 0x0000000100000001ULL;
	default:
		return *seed ^ *seed >> 29;
	}
}

void heap_scribble(struct heap *heap, uint64_t *seed)
{
	struct mapping mapping = PICK(seed, heap->mappings);
	char *at = mapping.start;

	if (!at)
		return;
	if (one_in(seed, 4))
		at = (char *)PICK(seed, heap->objects) - 8 + 8 * random_below(seed, 4);
	else if (one_in(seed, 8) || !mapping.busy)
		at += 8 * (size_t)random_below(seed, mapping.size / 8);
	else if (at == (char *)heap->member && !one_in(seed, 3))
		at += RALLOC_CPU0_OFFSET + random_below(seed, 6) * sizeof(struct ralloc_cpu_stacks) / 2 +
		      8 * random_below(seed, one_in(seed, 4) ? 64 : 256);
	else
		at += 8 * random_below(seed, mapping.busy / 8);

	if (at - mapping.start < (ptrdiff_t)mapping.size && at >= mapping.start)
		*(volatile uint64_t *)at = random_word(heap, seed);
}

/* Do as a runtime would: bump-allocate an object that points at roots, and root it. */
void heap_mutate(struct heap *heap, uint64_t *seed)
{
	volatile struct ralloc_gc_mutator *mutator = heap->mutator;
	uint64_t words = 2 + random_below(seed, one_in(seed, 8) ? 250 : 4), slots = 2, *object, *roots;
	bool weak = one_in(seed, 8);

	if (!mutator)
		return;
	roots = (uint64_t *)((char *)mutator + RALLOC_GC_ROOTS_OFFSET);
	mutator->top = (uintptr_t)(roots + 16);
	object = (uint64_t *)mutator->cursor + 1;
	if (weak) {
		words = 2;
		slots = 0;
	}
	if ((uintptr_t)(object + words) > mutator->limit)
		return;

	mutator->cursor = (uintptr_t)(object + words);
	object[-1] = (weak ? RALLOC_GC_KIND_WEAK : RALLOC_GC_KIND_SMALL) |
		     words << RALLOC_GC_WORDS_SHIFT | slots << RALLOC_GC_SLOTS_SHIFT;
	object[0] = roots[random_below(seed, 16)];
	object[1] = weak ? 0 : roots[random_below(seed, 16)];
	roots[random_below(seed, 16)] = (uintptr_t)object;

	/* Reading through a root goes through the barrier. */
	object = (uint64_t *)roots[random_below(seed, 16)];
	if (object && ((volatile uint64_t *)object)[-1])
		PICK(seed, heap->objects) = (uintptr_t)object;
}
