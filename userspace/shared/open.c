// SPDX-License-Identifier: MIT
/*
 * Creating and finding heaps. A heap is made and filled in without a name, and
 * then linked. So nobody sees one half made, and nobody waits for a creator.
 */
#include "heap.h"

/* The module chooses addresses without knowing what this process has mapped. */
#define MAX_ADDRESS_TRIES	8

/* This is the last check of an open, so that watchers do not see one that is refused. */
static struct ralloc_heap *join_or_close(struct ralloc_heap *heap)
{
	if (!heap || heap_get_member(heap))
		return heap;
	ralloc_close(heap);
	return NULL;
}

/* Open the device, bind it with @command, and map the heap. */
static struct ralloc_heap *bind_and_attach(unsigned long command, void *arg)
{
	int fd = ralloc_device_open();

	if (fd < 0)
		return NULL;
	if (ioctl(fd, command, arg)) {
		ralloc_device_close(fd);
		return NULL;
	}
	return ralloc_heap_attach(fd);
}

static struct ralloc_heap *create_heap(const struct ralloc_options *options)
{
	struct ralloc_ioc_create create = {
		IOC_HEAD(create, 0, 0),
		.limit = options->limit,
		.base = (uintptr_t)options->address,
	};
	int tries = options->address ? 1 : MAX_ADDRESS_TRIES;
	struct ralloc_heap *heap;

	do {
		heap = bind_and_attach(RALLOC_IOC_CREATE, &create);
	} while (!heap && errno == EADDRINUSE && --tries);
	if (!join_or_close(heap))
		return NULL;

	heap->created = true;
	if ((options->mode && ralloc_set_access(heap, -1, -1, options->mode)) ||
	    (options->init && options->init(heap, options->init_arg))) {
		ralloc_close(heap);
		return NULL;
	}
	return heap;
}

static int link_heap(struct ralloc_heap *heap, const char *name, bool persistent)
{
	struct ralloc_ioc_name link = {
		IOC_HEAD(link, 0, persistent ? RALLOC_LINK_PERSISTENT : 0),
		.name = get_module_name(name),
	};

	return ioctl(heap->fd, RALLOC_IOC_LINK, &link);
}

static bool matches_options(struct ralloc_heap *heap, const struct ralloc_options *options)
{
	struct ralloc_info info;

	if (options->address && (uintptr_t)options->address != heap->base)
		return false;
	/* One that has just been unlinked no longer says what it was. */
	return !options->flags || (!ralloc_get_info(heap, &info) && (info.flags || !*info.name));
}

static struct ralloc_heap *find_heap(const char *name, bool write,
				     const struct ralloc_options *options)
{
	struct ralloc_ioc_name open = {
		IOC_HEAD(open, 0, write ? RALLOC_OPEN_WRITE : 0),
		.name = get_module_name(name),
	};
	struct ralloc_heap *heap = bind_and_attach(RALLOC_IOC_OPEN, &open);

	if (!heap || matches_options(heap, options))
		return join_or_close(heap);
	ralloc_close(heap);
	return fail_null(EEXIST);
}

static struct ralloc_heap *find_or_create(const char *name, bool exclusive,
					  const struct ralloc_options *options)
{
	for (;;) {
		struct ralloc_heap *heap = NULL;

		if (!exclusive)
			heap = find_heap(name, true, options);
		else if (!ralloc_name_lookup(name))
			errno = EEXIST;
		if (heap || errno != ENOENT)
			return heap;

		heap = create_heap(options);
		if (!heap || !link_heap(heap, name, options->flags & RALLOC_PERSISTENT))
			return heap;
		ralloc_close(heap);
		if (errno != EEXIST)
			return NULL;
	}
}

static bool are_options_supported(const char *name, int oflags, const struct ralloc_options *options)
{
	for (size_t i = 0; i < ARRAY_SIZE(options->reserved); i++)
		if (options->reserved[i])
			return false;
	if (oflags & ~(O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC))
		return false;
	if (!name)
		return !options->flags;
	return !(options->flags & ~RALLOC_PERSISTENT) && (oflags & (O_CREAT | O_EXCL)) != O_EXCL;
}

struct ralloc_heap *ralloc_open(const char *name, int oflags, const struct ralloc_options *options)
{
	static const struct ralloc_options defaults;

	if (!options)
		options = &defaults;
	if (!are_options_supported(name, oflags, options))
		return fail_null(EOPNOTSUPP);
	if (!name)
		return create_heap(options);
	if (oflags & O_CREAT)
		return find_or_create(name, oflags & O_EXCL, options);
	return find_heap(name, oflags & O_RDWR, options);
}

bool ralloc_created(const struct ralloc_heap *heap)
{
	return heap->created;
}

bool ralloc_is_writable(const struct ralloc_heap *heap)
{
	return heap->layout.writable;
}

int ralloc_export(struct ralloc_heap *heap, int oflags)
{
	if (oflags & ~(O_RDWR | O_CLOEXEC))
		return fail(EOPNOTSUPP);
	return ioctl_command(heap->fd, RALLOC_IOC_REOPEN, 0, oflags & O_RDWR ? RALLOC_OPEN_WRITE : 0);
}

struct ralloc_heap *ralloc_import(int fd)
{
	if (ioctl_check_version(fd))
		return fail_null(errno == EBADF || errno == EPROTO ? errno : EBADFD);
	fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	return fd < 0 ? NULL : join_or_close(ralloc_heap_attach(fd));
}
