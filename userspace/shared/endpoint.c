// SPDX-License-Identifier: MIT
/* Attaching endpoints, and the slow path of all their operations: locking and waiting. */
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#include "directory.h"
#include "endpoint.h"

/* A few microseconds, which is about the cost of sleeping and being woken. */
#define SPIN_TRIES	64
/* After a spin that fails, as on a single CPU, this many waits go without one. */
#define SPIN_DELAY	32

static enum role get_role(const struct endpoint *endpoint)
{
	return endpoint->attach.head.flags & RALLOC_ATTACH_RECEIVE ? RECEIVER : SENDER;
}

static bool map_region(struct mapping *mapping, int fd, uint64_t offset, size_t size, bool writable)
{
	void *start = mmap(NULL, size, writable ? PROT_READ | PROT_WRITE : PROT_READ, MAP_SHARED, fd,
			   (off_t)offset);

	if (start == MAP_FAILED)
		return false;
	*mapping = (struct mapping) { start, size };
	return true;
}

static void unmap_region(struct mapping mapping)
{
	if (mapping.start)
		munmap(mapping.start, mapping.size);
}

static void release_resources(const struct endpoint *endpoint)
{
	unmap_region(endpoint->control_mapping);
	unmap_region(endpoint->cells_mapping);
	unmap_region(endpoint->holds_mapping);
	if (endpoint->fd >= 0)
		ralloc_device_close(endpoint->fd);
}

static void set_cells(struct endpoint *endpoint, __u64 *cells, uint32_t order)
{
	endpoint->cells = cells;
	endpoint->order = order;
	endpoint->mask = (1ULL << order) - 1;
}

/* Map the cells of a topic or a queue, in place of any older ones. */
static bool map_cells(struct endpoint *endpoint)
{
	uint32_t order = load(endpoint->header->order);
	struct mapping old_mapping = endpoint->cells_mapping;

	if (order >= 8 * sizeof(size_t) - 4) {
		errno = ENOMEM;
		return false;
	}
	if (!map_region(&endpoint->cells_mapping, endpoint->fd, RALLOC_STREAM_MMAP_CELLS(order),
			sizeof(__u64) << order, endpoint->heap->layout.writable))
		return false;
	set_cells(endpoint, endpoint->cells_mapping.start, order);
	unmap_region(old_mapping);
	return true;
}

/* The queue has grown. Returns zero or an errno. A fork must not copy a half-changed mapping. */
int ralloc_endpoint_remap_cells(struct endpoint *endpoint)
{
	int error;

	ralloc_directory_lock();
	error = map_cells(endpoint) ? 0 : errno;
	ralloc_directory_unlock();
	return error;
}

static bool map_channel(struct endpoint *endpoint)
{
	const struct ralloc_ioc_attach *attach = &endpoint->attach;
	size_t ring_count = get_role(endpoint) == RECEIVER ? RALLOC_MAX_SENDERS : attach->index + 1;

	if (!map_region(&endpoint->control_mapping, endpoint->fd, RALLOC_STREAM_MMAP_CONTROL,
			sizeof(*endpoint->header) + ring_count * attach->stride, true))
		return false;
	endpoint->header = endpoint->control_mapping.start;
	endpoint->ring_index = attach->index;
	endpoint->ring = endpoint_get_ring(endpoint, attach->index);
	endpoint->intent = get_role(endpoint) == RECEIVER ? &endpoint->header->receiver :
							    &endpoint->ring->sender;
	set_cells(endpoint, (__u64 *)(endpoint->ring + 1), 31 - __builtin_clz(2 * attach->capacity - 1));
	return true;
}

static bool map_single_ring(struct endpoint *endpoint)
{
	if (!map_region(&endpoint->control_mapping, endpoint->fd, RALLOC_STREAM_MMAP_CONTROL,
			RALLOC_STREAM_CONTROL_SIZE, endpoint->heap->layout.writable))
		return false;
	endpoint->header = endpoint->control_mapping.start;
	endpoint->ring = endpoint_get_ring(endpoint, 0);
	endpoint->intent = endpoint_get_intent(endpoint, endpoint->popper);
	if (!map_cells(endpoint))
		return false;
	if (get_role(endpoint) == SENDER)
		return endpoint->attach.kind != RALLOC_STREAM_TOPIC ||
		       map_region(&endpoint->holds_mapping, endpoint->fd, RALLOC_STREAM_MMAP_SUBSCRIBERS,
				  (size_t)RALLOC_MAX_SUBSCRIBERS * endpoint->attach.stride, false);
	if (!map_region(&endpoint->holds_mapping, endpoint->fd, RALLOC_STREAM_MMAP_HOLDS,
			sizeof(*endpoint->holds), true))
		return false;
	endpoint->holds = endpoint->holds_mapping.start;
	endpoint->hold = endpoint->holds->entries;
	store(endpoint->holds->end, 1);
	return true;
}

/* Issue a @command that takes a struct ralloc_ioc_endpoint. Returns zero or an errno. */
int ralloc_endpoint_call(struct endpoint *endpoint, unsigned long command, uint32_t value)
{
	struct ralloc_ioc_endpoint arg = {
		IOC_HEAD(arg, 0, 0),
		.id = endpoint->attach.id,
		.value = value,
	};

	return heap_call(endpoint->heap, command, &arg.head) ? errno : 0;
}

/* Make @endpoint a new endpoint of this member, with the name and options that it has. */
static int attach_endpoint(struct endpoint *endpoint)
{
	struct endpoint fresh = {
		.heap = endpoint->heap,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.attach = endpoint->attach,
	};
	size_t start = offsetof(struct endpoint, header);

	fresh.fd = heap_call(fresh.heap, RALLOC_IOC_ATTACH, &fresh.attach.head);
	if (fresh.fd < 0)
		return -1;
	fresh.attach.head.flags &= ~RALLOC_ATTACH_EXCLUSIVE;
	fresh.popper = fresh.attach.index + 1;
	if (!(fresh.attach.kind == RALLOC_STREAM_CHANNEL ? map_channel(&fresh) :
							   map_single_ring(&fresh))) {
		int error = errno;

		ralloc_endpoint_call(&fresh, RALLOC_IOC_DETACH, 0);
		release_resources(&fresh);
		return fail(error);
	}
	release_resources(endpoint);
	memcpy((char *)endpoint + start, (char *)&fresh + start,
	       offsetof(struct endpoint, name) - start);
	store(endpoint->serials[get_role(endpoint)], endpoint->heap->self.serial);
	return 0;
}

/*
 * A forked child attaches once, however many of its threads race. The endpoint's own lock
 * will not do: another thread of the parent may have held it at the fork.
 */
static noinline int reattach_endpoint(struct endpoint *endpoint, enum role role)
{
	int result, cancel_state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	ralloc_directory_lock();
	if (role != get_role(endpoint))
		result = fail(EBADF);
	else if (endpoint_is_attached(endpoint, role))
		result = 0;
	else if (endpoint->attach.kind != RALLOC_STREAM_CHANNEL && load(endpoint->header->removed))
		result = fail(EPIPE);
	else
		result = attach_endpoint(endpoint);
	ralloc_directory_unlock();
	pthread_setcancelstate(cancel_state, NULL);
	return result;
}

static int ensure_attached(struct endpoint *endpoint, enum role role)
{
	return likely(endpoint_is_attached(endpoint, role)) ? 0 : reattach_endpoint(endpoint, role);
}

/* @attach has the kind and its options. */
struct endpoint *ralloc_endpoint_open(struct ralloc_heap *heap, const char *name, int oflags,
				      struct ralloc_ioc_attach attach)
{
	struct endpoint *endpoint;

	if ((oflags & ~(O_WRONLY | O_CREAT | O_EXCL)))
		return fail_null(EOPNOTSUPP);
	endpoint = calloc(1, sizeof(*endpoint));
	if (!endpoint)
		return NULL;
	memcpy(endpoint->name, name ?: "", name ? strnlen(name, RALLOC_NAME_SIZE) : 0);
	endpoint->heap = heap;
	endpoint->serials[SENDER] = UINT64_MAX;
	endpoint->serials[RECEIVER] = UINT64_MAX;
	endpoint->fd = -1;
	endpoint->attach = attach;
	endpoint->attach.head.size = sizeof(attach);
	endpoint->attach.head.flags |= (oflags & O_WRONLY ? 0 : RALLOC_ATTACH_RECEIVE) |
				       (oflags & O_EXCL ? RALLOC_ATTACH_EXCLUSIVE : 0);
	endpoint->attach.name = (uintptr_t)endpoint->name;
	if (!attach_endpoint(endpoint))
		return endpoint;
	free(endpoint);
	return NULL;
}

void ralloc_endpoint_close(struct endpoint *endpoint)
{
	int error = errno;

	if (!endpoint)
		return;
	if (endpoint_is_attached(endpoint, get_role(endpoint)))
		ralloc_endpoint_call(endpoint, RALLOC_IOC_DETACH, 0);
	release_resources(endpoint);
	free(endpoint);
	errno = error;
}

int ralloc_endpoint_get_fd(struct endpoint *endpoint)
{
	return ensure_attached(endpoint, get_role(endpoint)) ?: endpoint->fd;
}

int ralloc_endpoint_get_stats(struct endpoint *endpoint, struct ralloc_ioc_stream_stats *stats)
{
	if (ensure_attached(endpoint, get_role(endpoint)))
		return -1;
	*stats = (struct ralloc_ioc_stream_stats) { IOC_HEAD(*stats, 0, 0), .id = endpoint->attach.id };
	return heap_call(endpoint->heap, RALLOC_IOC_STREAM_STATS, &stats->head);
}

int ralloc_endpoint_shut_down(struct endpoint *endpoint)
{
	return ensure_attached(endpoint, SENDER) ||
	       ralloc_endpoint_call(endpoint, RALLOC_IOC_SHUTDOWN, 0) ? -1 : 0;
}

int ralloc_stream_discard(struct ralloc_heap *heap, const char *name, uint32_t kind)
{
	struct ralloc_ioc_discard discard = {
		IOC_HEAD(discard, 0, 0),
		.name = (uintptr_t)name,
		.kind = kind,
	};

	return ioctl(heap->fd, RALLOC_IOC_DISCARD, &discard);
}

/* @index is a ring's, or RALLOC_WAKE_RECEIVERS. */
void ralloc_endpoint_wake(const struct endpoint *endpoint, unsigned long index)
{
	ioctl(endpoint->fd, RALLOC_IOC_WAKE, index);
}

static __always_inline int try_operation(struct endpoint *endpoint, endpoint_operation_fn *operation,
					 void *arg)
{
	int error;

	if (__libc_single_threaded)
		return operation(endpoint, arg);
	pthread_mutex_lock(&endpoint->lock);
	error = operation(endpoint, arg);
	pthread_mutex_unlock(&endpoint->lock);
	return error;
}

static int64_t get_time_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static void relax_cpu(void)
{
#if defined(__x86_64__) || defined(__i386__)
	__builtin_ia32_pause();
#endif
}

/* A peer on another CPU may be about to unblock @operation, and then neither makes a system call. */
static int spin_and_retry(struct endpoint *endpoint, endpoint_operation_fn *operation, void *arg)
{
	unsigned int delay = load_relaxed(endpoint->spin_delay);

	for (int i = 0; !delay && i < SPIN_TRIES; i++) {
		int error;

		relax_cpu();
		error = try_operation(endpoint, operation, arg);
		if (error != EAGAIN)
			return error;
	}
	store_relaxed(endpoint->spin_delay, delay ? delay - 1 : SPIN_DELAY);
	return EAGAIN;
}

/* Wait and retry until @operation, which has just given EAGAIN, gives something else. */
static noinline int wait_and_retry(struct endpoint *endpoint, endpoint_operation_fn *operation,
				   void *arg, int timeout)
{
	struct pollfd descriptor = { .fd = endpoint->fd, .events = POLLIN | POLLOUT };
	int64_t deadline = timeout > 0 ? get_time_us() + (int64_t)timeout * 1000 : 0;
	int error = spin_and_retry(endpoint, operation, arg);

	if (error != EAGAIN)
		return error;
	do {
		if (poll(&descriptor, 1, timeout) < 0)
			return errno;
		if (descriptor.revents & (POLLNVAL | POLLHUP))
			return EBADF;
		error = try_operation(endpoint, operation, arg);
		if (error != EAGAIN)
			return error;
		if (deadline)
			timeout = (deadline - get_time_us() + 999) / 1000;
	} while (!deadline || timeout > 0);
	return ETIMEDOUT;
}

/* Do @operation in @role, waiting for up to @timeout. Returns zero, or -1 with errno set. */
int ralloc_endpoint_run(struct endpoint *endpoint, enum role role, endpoint_operation_fn *operation,
			void *arg, int timeout)
{
	int error;

	if (ensure_attached(endpoint, role))
		return -1;
	error = try_operation(endpoint, operation, arg);
	if (error == EAGAIN && timeout)
		error = wait_and_retry(endpoint, operation, arg, timeout);
	return error ? fail(error) : 0;
}
