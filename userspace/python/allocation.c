// SPDX-License-Identifier: MIT
/*
 * The lifetime of the objects that buffers view. A view is a raw pointer that cannot be
 * revoked, so each process that has one needs a hold of its own. An object starts as owned,
 * and gets libralloc references once a message or a forked child needs it too. A read-only
 * member cannot have references, and uses pins.
 */
#include "allocation.h"

#include <pthread.h>
#include <search.h>

/* Half of a member's pins, which leaves the rest to hash maps. */
#define MAX_PIN_COUNT	256

unsigned int fork_generation;

/* The fork handlers may run without the GIL. Nothing waits for the GIL under this. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, allocation) allocations;
static int fork_pipe[2];

/* Under the GIL. */
static void *address_index;
static unsigned int pin_count;

/* An owned object. */
void *allocate_object(struct heap_handle *handle, size_t size)
{
	void *object = ralloc_alloc_owned(handle->heap, size);

	if (!object && errno == ENOMEM) {
		/* The trim waits for the reaper, and the collection frees what the dead held. */
		ralloc_trim(handle->heap);
		ralloc_reference_collect(handle->heap);
		object = ralloc_alloc_owned(handle->heap, size);
	}
	return object ?: raise_error(NULL);
}

static int compare_ranges(const void *left_pointer, const void *right_pointer)
{
	const struct allocation *left = left_pointer, *right = right_pointer;

	if (left->address + left->size <= right->address)
		return -1;
	return left->address >= right->address + right->size;
}

static bool add_to_index(struct allocation *allocation)
{
	struct allocation **entry;

	entry = (struct allocation **)tsearch(allocation, &address_index, compare_ranges);
	allocation->is_indexed = entry && *entry == allocation;
	if (!entry)
		PyErr_NoMemory();
	return entry;
}

/* An allocation with no hold on @object. */
struct allocation *allocation_borrow(struct heap_handle *handle, void *object)
{
	struct allocation *allocation = PyMem_Malloc(sizeof(*allocation));

	if (!allocation)
		return (void *)PyErr_NoMemory();
	*allocation = (struct allocation) {
		.handle = (struct heap_handle *)Py_NewRef(&handle->base),
		.address = object,
		.size = ralloc_usable_size(handle->heap, object),
		.use_count = 1,
	};
	pthread_mutex_lock(&mutex);
	LIST_INSERT_HEAD(&allocations, allocation, link);
	pthread_mutex_unlock(&mutex);
	return allocation;
}

/* The process has become the owner of the object of a borrowed @allocation. */
void allocation_adopt(struct allocation *allocation)
{
	pthread_mutex_lock(&mutex);
	allocation->hold = HOLD_OWNED;
	pthread_mutex_unlock(&mutex);
}

/* A new object, which messages will pass by reference. */
struct allocation *allocation_create(struct heap_handle *handle, size_t size)
{
	uint64_t *object = allocate_object(handle, align_size(size ?: 1));
	struct allocation *allocation = object ? allocation_borrow(handle, object) : NULL;

	if (!allocation) {
		ralloc_free(handle->heap, object);
		return NULL;
	}
	/* If an ended holder of references was here, its stamp would make it appear live. */
	*object = 0;
	allocation_adopt(allocation);
	if (add_to_index(allocation))
		return allocation;
	allocation_release(allocation);
	return NULL;
}

/* The indexed allocation of @handle's heap that contains a range, or NULL with no exception. */
struct allocation *allocation_find(struct heap_handle *handle, const void *start, size_t size)
{
	struct allocation key = { .address = (char *)start, .size = size }, **entry, *allocation;

	entry = size ? (struct allocation **)tfind(&key, &address_index, compare_ranges) : NULL;
	allocation = entry ? *entry : NULL;
	if (!allocation || allocation->hold == HOLD_NONE || key.address < allocation->address ||
	    key.address + size > allocation->address + allocation->size)
		return NULL;
	return ralloc_base(allocation->handle->heap) == ralloc_base(handle->heap) ? allocation : NULL;
}

/* Returns false and sets errno on failure. */
static bool acquire_hold(struct allocation *allocation, uint32_t reference)
{
	struct ralloc_heap *heap = allocation->handle->heap;
	bool acquired;

	pthread_mutex_lock(&mutex);
	if (allocation->handle->readonly) {
		errno = ENOBUFS;
		acquired = pin_count < MAX_PIN_COUNT && ralloc_reference_pin(heap, reference, &allocation->pin);
		pin_count += acquired;
		allocation->hold = acquired ? HOLD_PIN : HOLD_NONE;
	} else {
		allocation->reference = ralloc_reference_copy(heap, reference, NULL);
		acquired = allocation->reference;
		allocation->hold = acquired ? HOLD_REFERENCE : HOLD_NONE;
	}
	pthread_mutex_unlock(&mutex);
	return acquired;
}

/*
 * Hold the object of a message's @reference. With @index, messages will pass it on by
 * reference. A read-only member that has no pin left gets an allocation with no hold.
 */
struct allocation *allocation_acquire(struct heap_handle *handle, uint32_t reference, bool index)
{
	void *object = ralloc_reference_get_object(handle->heap, reference);
	struct allocation *allocation;

	if (!object)
		return raise_error(NULL);
	index = index && !handle->readonly;
	allocation = index ? allocation_find(handle, object, 1) : NULL;
	if (allocation) {
		allocation->use_count++;
		return allocation;
	}

	allocation = allocation_borrow(handle, object);
	if (!allocation)
		return NULL;
	if (!acquire_hold(allocation, reference) && errno != ENOBUFS)
		raise_error(NULL);
	else if (!index || add_to_index(allocation))
		return allocation;
	allocation_release(allocation);
	return NULL;
}

/* Under the mutex. Returns false and sets errno on failure. */
static bool convert_to_reference(struct allocation *allocation)
{
	if (allocation->hold != HOLD_OWNED)
		return true;
	allocation->reference = ralloc_reference_create(allocation->handle->heap,
							allocation->address, NULL);
	if (allocation->reference)
		allocation->hold = HOLD_REFERENCE;
	return allocation->reference;
}

/* Give the object @holder a reference to the object of @allocation. */
uint32_t allocation_share(struct allocation *allocation, void *holder)
{
	uint32_t reference = 0;

	pthread_mutex_lock(&mutex);
	if (convert_to_reference(allocation))
		reference = ralloc_reference_copy(allocation->handle->heap, allocation->reference, holder);
	pthread_mutex_unlock(&mutex);
	if (!reference)
		raise_error(NULL);
	return reference;
}

static void release_hold(struct allocation *allocation)
{
	struct ralloc_heap *heap = allocation->handle->heap;

	if (allocation->hold == HOLD_OWNED) {
		ralloc_free(heap, allocation->address);
	} else if (allocation->hold == HOLD_REFERENCE) {
		ralloc_reference_drop(heap, allocation->reference, NULL);
	} else if (allocation->hold == HOLD_PIN) {
		ralloc_unpin(heap, &allocation->pin);
		pin_count--;
	}
}

/* @allocation may be NULL. */
void allocation_release(struct allocation *allocation)
{
	if (!allocation || --allocation->use_count)
		return;
	if (allocation->is_indexed)
		tdelete(allocation, &address_index, compare_ranges);
	pthread_mutex_lock(&mutex);
	LIST_REMOVE(allocation, link);
	if (!allocation->is_retained)
		release_hold(allocation);
	pthread_mutex_unlock(&mutex);
	Py_DECREF(&allocation->handle->base);
	PyMem_Free(allocation);
}

/*
 * A child inherits views but no holds. It acquires its own before fork() returns in the
 * parent, which waits for the child to close a pipe. A child that could not acquire them
 * all writes to the pipe first, and the parent then retains the objects for it.
 */
static void prepare_fork(void)
{
	struct allocation *allocation;

	pthread_mutex_lock(&mutex);
	if (LIST_EMPTY(&allocations) || pipe2(fork_pipe, O_CLOEXEC))
		fork_pipe[0] = -1;
	LIST_FOREACH(allocation, &allocations, link)
		if (!convert_to_reference(allocation) || fork_pipe[0] < 0)
			allocation->is_retained = true;
}

static void finish_fork_in_parent(void)
{
	struct allocation *allocation;
	int error = errno;
	char byte;

	if (fork_pipe[0] >= 0) {
		close(fork_pipe[1]);
		if (TEMP_FAILURE_RETRY(read(fork_pipe[0], &byte, 1)))
			LIST_FOREACH(allocation, &allocations, link)
				allocation->is_retained = true;
		close(fork_pipe[0]);
	}
	pthread_mutex_unlock(&mutex);
	errno = error;
}

/* Replace the parent's hold with the child's own. False if the parent has to retain its hold. */
static bool inherit_hold(struct allocation *allocation)
{
	struct ralloc_heap *heap = allocation->handle->heap;
	enum hold_kind hold = allocation->hold;

	allocation->hold = HOLD_NONE;
	allocation->is_retained = false;
	if (hold == HOLD_REFERENCE) {
		allocation->reference = ralloc_reference_copy(heap, allocation->reference, NULL);
		if (!allocation->reference)
			return false;
	} else if (hold == HOLD_PIN) {
		if (ralloc_pin_object(heap, allocation->address, &allocation->pin))
			return false;
		pin_count++;
	} else {
		return true;
	}
	allocation->hold = hold;
	return true;
}

static void finish_fork_in_child(void)
{
	struct allocation *allocation;
	bool has_all_holds = true;

	fork_generation++;
	pin_count = 0;
	LIST_FOREACH(allocation, &allocations, link)
		has_all_holds &= inherit_hold(allocation);
	if (fork_pipe[0] >= 0) {
		if (!has_all_holds)
			TEMP_FAILURE_RETRY(write(fork_pipe[1], "", 1));
		close(fork_pipe[0]);
		close(fork_pipe[1]);
	}
	pthread_mutex_unlock(&mutex);
}

int register_fork_handlers(void)
{
	static bool is_registered;

	if (!is_registered && pthread_atfork(prepare_fork, finish_fork_in_parent, finish_fork_in_child)) {
		PyErr_NoMemory();
		return -1;
	}
	is_registered = true;
	return 0;
}
