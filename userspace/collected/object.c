// SPDX-License-Identifier: MIT
/* Objects that need the module, weak references and named roots. */
#include <stdckdint.h>
#include <string.h>

#include "handles.h"

static void *alloc_object(struct ralloc_gc_thread *thread, uint64_t type, size_t slots, size_t bytes,
			  unsigned int flags)
{
	struct ralloc_ioc_gc_alloc arg = { GC_HEAD(arg, thread, flags), .slots = slots };
	uint64_t *object;

	if (ckd_add(&arg.words, slots, bytes / 8 + (bytes % 8 != 0)))
		return fail_null(EOVERFLOW);
	if (ioctl(thread->heap->fd, RALLOC_IOC_GC_ALLOC, &arg))
		return NULL;

	object = (uint64_t *)(uintptr_t)arg.object;
	if (!flags && arg.words <= RALLOC_GC_MAX_WORDS)
		return ralloc_gc_init_(object - 1, type, slots, arg.words);
	object[-1] = type << RALLOC_GC_TYPE_SHIFT | RALLOC_GC_KIND_LARGE;
	object[-2] = slots;
	object[-3] = arg.words;
	return object;
}

void *ralloc_gc_alloc_slow(struct ralloc_gc_thread *thread, uint32_t type, size_t slots,
			   size_t bytes)
{
	return alloc_object(thread, type, slots, bytes, 0);
}

void *ralloc_gc_alloc_pinned(struct ralloc_gc_thread *thread, uint32_t type, size_t bytes)
{
	return alloc_object(thread, type, 0, bytes, RALLOC_GC_ALLOC_PINNED);
}

void *ralloc_gc_weak(struct ralloc_gc_thread *thread, uint32_t type, void *target)
{
	RALLOC_GC_SCOPE(thread);
	uint64_t *root = ralloc_gc_root(thread, (uint64_t)(uintptr_t)target);
	uint64_t *weak = ralloc_gc_alloc(thread, type, 0, 2 * sizeof(*weak));

	if (weak) {
		weak[-1] ^= RALLOC_GC_KIND_SMALL ^ RALLOC_GC_KIND_WEAK;
		weak[0] = *root;
	}
	return weak;
}

/*
 * A target in the current view is known to be alive. For any other the module
 * decides, and all that store its answer, the module too, store the same.
 */
void *ralloc_gc_weak_get(struct ralloc_gc_thread *thread, void *weak)
{
	struct ralloc_ioc_gc_weak arg = { GC_HEAD(arg, thread, 0), .object = (uintptr_t)weak };
	uint64_t target;

	if ((uint8_t)ralloc_gc_header_(weak, 0) != RALLOC_GC_KIND_WEAK)
		return fail_null(EINVAL);
	target = __atomic_load_n((uint64_t *)weak, __ATOMIC_RELAXED);
	if (target && !(target & RALLOC_GC_TAG_MASK) &&
	    target - thread->mutator.view - 1 >= thread->heap->layout.view_size) {
		if (ioctl(thread->heap->fd, RALLOC_IOC_GC_WEAK, &arg))
			return NULL;
		target = arg.object;
		__atomic_store_n((uint64_t *)weak, target, __ATOMIC_RELAXED);
	}
	return target ? (void *)(uintptr_t)target : fail_null(0);
}

static int call_root_ioctl(struct ralloc_gc_thread *thread, unsigned int cmd, unsigned int flags,
			   const char *name, void **value)
{
	struct ralloc_ioc_gc_root arg = { GC_HEAD(arg, thread, flags), .value = (uintptr_t)*value };

	/* The module refuses a name that is left unterminated. */
	memcpy(arg.name, name, strnlen(name, sizeof(arg.name)));
	if (ioctl(thread->heap->fd, cmd, &arg))
		return -1;
	*value = (void *)(uintptr_t)arg.value;
	return 0;
}

int ralloc_gc_set_root(struct ralloc_gc_thread *thread, const char *name, void *value,
		       unsigned int flags)
{
	return call_root_ioctl(thread, RALLOC_IOC_GC_SET_ROOT, flags, name, &value);
}

void *ralloc_gc_get_root(struct ralloc_gc_thread *thread, const char *name)
{
	void *value = NULL;

	call_root_ioctl(thread, RALLOC_IOC_GC_GET_ROOT, 0, name, &value);
	return value;
}
