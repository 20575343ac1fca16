// SPDX-License-Identifier: MIT
/* Slots, which the module changes, and pins, which need no system call. */
#include <stdlib.h>

#include "heap.h"

struct ralloc_slot *ralloc_root(struct ralloc_heap *heap, const char *name, int oflags)
{
	struct ralloc_ioc_root root = {
		IOC_HEAD(root, 0, oflags ? RALLOC_ROOT_CREATE : 0),
		.name = (uintptr_t)name,
	};

	if (oflags & ~O_CREAT)
		return fail_null(EOPNOTSUPP);
	return heap_call(heap, RALLOC_IOC_ROOT, &root.head) ? NULL : (void *)(uintptr_t)root.slot;
}

static int exchange_slot(struct ralloc_heap *heap, struct ralloc_slot *slot, void *object,
			 uint32_t flags, void **old)
{
	struct ralloc_ioc_exchange exchange = {
		IOC_HEAD(exchange, 0, flags),
		.slot = (uintptr_t)slot,
		.object = (uintptr_t)object,
	};
	int result = heap_call(heap, RALLOC_IOC_EXCHANGE, &exchange.head);

	if (old)
		*old = (void *)(uintptr_t)exchange.old;
	return result;
}

int ralloc_publish(struct ralloc_heap *heap, struct ralloc_slot *slot, void *object)
{
	if (!object)
		return fail(ENXIO);
	return exchange_slot(heap, slot, object, 0, NULL) ? fail(errno == ESTALE ? EEXIST : errno) : 0;
}

int ralloc_replace(struct ralloc_heap *heap, struct ralloc_slot *slot, void *object)
{
	return exchange_slot(heap, slot, object, RALLOC_EXCHANGE_ANY, NULL);
}

void *ralloc_take(struct ralloc_heap *heap, struct ralloc_slot *slot)
{
	void *old;

	if (exchange_slot(heap, slot, NULL, RALLOC_EXCHANGE_ANY | RALLOC_EXCHANGE_TAKE, &old))
		return NULL;
	return old ?: fail_null(ENOENT);
}

int ralloc_free_orphans(struct ralloc_heap *heap)
{
	return ioctl_command(heap->fd, RALLOC_IOC_FREE_ORPHANS, 0, 0);
}

static bool is_own_pin(const struct ralloc_heap *heap, const struct ralloc_pinned *pin)
{
	return pin->member && pin->member == heap->self.serial && pin->index < RALLOC_PINS;
}

/* The module takes 64-bit addresses. Returns the array, which may be *@copy. */
static uintptr_t widen_pointers(void *const *pointers, size_t count, uint64_t **copy)
{
	if (sizeof(*pointers) == sizeof(**copy) || !count || !pointers)
		return (uintptr_t)pointers;
	*copy = calloc(count, sizeof(**copy));
	for (size_t i = 0; *copy && i < count; i++)
		(*copy)[i] = (uintptr_t)pointers[i];
	return (uintptr_t)*copy;
}

int ralloc_commit(struct ralloc_heap *heap, const struct ralloc_change *change)
{
	struct ralloc_ioc_exchange exchange = {
		IOC_HEAD(exchange, 0, change->take ? RALLOC_EXCHANGE_TAKE : 0),
		.slot = (uintptr_t)change->slot,
		.object = (uintptr_t)change->object,
		.old = (uintptr_t)change->old,
		.nr_added = change->nr_parts,
		.nr_removed = change->nr_old_parts,
		.own_pin = change->pin && is_own_pin(heap, change->pin) ? change->pin->index + 1 : 0,
	};
	uint64_t *added = NULL, *removed = NULL;
	int result;

	if (change->nr_parts > RALLOC_MAX_COUNT || change->nr_old_parts > RALLOC_MAX_COUNT)
		return fail(ERANGE);
	exchange.added = widen_pointers(change->parts, change->nr_parts, &added);
	exchange.removed = widen_pointers(change->old_parts, change->nr_old_parts, &removed);
	if ((change->parts && !exchange.added) || (change->old_parts && !exchange.removed))
		result = -1;
	else
		result = heap_call(heap, RALLOC_IOC_EXCHANGE, &exchange.head);
	free(added);
	free(removed);
	return result;
}

/* Store @address in a free pin, with a full barrier, and return which, or -1. */
int ralloc_claim_pin(struct ralloc_control *control, uint64_t address)
{
	for (uint32_t i = 0; i < RALLOC_PINS; i++) {
		uint32_t covered = load_relaxed(control->nr_pins);

		/* All below have been covered, so if this fails another thread has done it. */
		if (unlikely(covered == i))
			__sync_bool_compare_and_swap(&control->nr_pins, i, i + 1);
		if (!load_relaxed(control->pins[i]) &&
		    __sync_bool_compare_and_swap(&control->pins[i], 0, address))
			return i;
	}
	return fail(ENOBUFS);
}

/* Wait for the take that has flagged @slot. No other can flag it while it is pinned. */
static uint64_t wait_for_take(struct ralloc_heap *heap, const struct ralloc_slot *slot)
{
	ioctl_command(heap->fd, RALLOC_IOC_RECLAIM, 0, 0);
	return __atomic_load_n(&slot->address, __ATOMIC_ACQUIRE);
}

void *ralloc_pin(struct ralloc_heap *heap, const struct ralloc_slot *slot, struct ralloc_pinned *pin)
{
	struct ralloc_control *control = (struct ralloc_control *)heap_get_member(heap);
	uint64_t seen;

	pin->member = 0;
	if (unlikely(!control))
		return NULL;
	if (unlikely((uintptr_t)slot - heap->base >= heap->layout.limit))
		return fail_null(ENXIO);

	while ((seen = load_relaxed(slot->address))) {
		uint64_t address = seen & ~RALLOC_SLOT_TAKING;
		int index;

		if (unlikely(address - heap->base >= heap->layout.limit))
			return fail_null(ENXIO);
		index = ralloc_claim_pin(control, address);
		if (unlikely(index < 0))
			return NULL;

		seen = __atomic_load_n(&slot->address, __ATOMIC_SEQ_CST);
		if (unlikely(seen == (address | RALLOC_SLOT_TAKING)))
			seen = wait_for_take(heap, slot);
		if (likely(seen == address)) {
			*pin = (struct ralloc_pinned) { heap->self.serial, index };
			return (void *)(uintptr_t)address;
		}
		__atomic_store_n(&control->pins[index], 0, __ATOMIC_RELEASE);
		if (seen == (address | RALLOC_SLOT_TAKING))
			return fail_null(EINVAL);
	}
	return fail_null(ENOENT);
}

int ralloc_pin_object(struct ralloc_heap *heap, const void *object, struct ralloc_pinned *pin)
{
	struct ralloc_control *control = (struct ralloc_control *)heap_get_member(heap);
	int index;

	pin->member = 0;
	if (!control || !ralloc_usable_size(heap, object))
		return -1;
	index = ralloc_claim_pin(control, (uintptr_t)object);
	if (index < 0)
		return -1;
	*pin = (struct ralloc_pinned) { heap->self.serial, index };
	/* Wait for a scan in progress, which could miss both this pin and the one that ends next. */
	ioctl_command(heap->fd, RALLOC_IOC_RECLAIM, 0, 0);
	return 0;
}

void ralloc_unpin(struct ralloc_heap *heap, struct ralloc_pinned *pin)
{
	struct ralloc_control *control = (struct ralloc_control *)heap->self.member_vma;

	if (likely(is_own_pin(heap, pin)))
		__atomic_store_n(&control->pins[pin->index], 0, __ATOMIC_RELEASE);
	pin->member = 0;
}
