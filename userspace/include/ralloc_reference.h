/* SPDX-License-Identifier: MIT */
/*
 * References: one object that several processes and messages keep alive. <ralloc.h>
 * includes this header.
 *
 * A reference is a nonzero number that is valid in every member. It has a holder, which
 * is either the calling process (NULL) or a live object whose first 8 bytes are the
 * library's and start as zero. A reference ends when it is dropped, when its holder object
 * is freed, or when its holder process ends. A forked child inherits none.
 *
 * If every reference is dropped, the last drop frees the object. Otherwise
 * ralloc_reference_collect() does. The other calls run that from time to time.
 *
 * No call takes a lock, and a process may be killed or stopped in any of them.
 * A reference that has been dropped, or was never made, gives ESTALE until it is reused.
 */
#ifndef RALLOC_REFERENCE_H
#define RALLOC_REFERENCE_H

#include "ralloc.h"

#ifdef __cplusplus
extern "C" {
#endif

struct ralloc_pinned;

/**
 * ralloc_reference_create() - make the first reference to an object
 * @heap: the heap
 * @object: owned by the caller, or plain. It becomes published, so it cannot be freed or
 *	sent, and a pin delays its end.
 * @holder: the holder object, or NULL for the calling process
 *
 * Return: the reference, or zero.
 */
uint32_t ralloc_reference_create(struct ralloc_heap *heap, void *object, void *holder);

/**
 * ralloc_reference_copy() - make another reference to the same object
 * @heap: the heap
 * @reference: any holder's; it must not end before this call returns
 * @holder: the holder object of the new reference, or NULL for the calling process
 *
 * Return: the new reference, or zero.
 */
uint32_t ralloc_reference_copy(struct ralloc_heap *heap, uint32_t reference, void *holder);

/**
 * ralloc_reference_get_object() - find the object of a reference
 * @heap: the heap, which may be read-only
 * @reference: any holder's
 *
 * Return: the object, or NULL.
 */
void *ralloc_reference_get_object(struct ralloc_heap *heap, uint32_t reference);

/**
 * ralloc_reference_pin() - pin the object of a reference, so that it outlasts its references
 * @heap: the heap, which may be read-only
 * @reference: any holder's; it must not end before this call returns
 * @pin: for ralloc_unpin()
 *
 * Return: the object, or NULL.
 */
void *ralloc_reference_pin(struct ralloc_heap *heap, uint32_t reference, struct ralloc_pinned *pin);

/**
 * ralloc_reference_drop() - end a reference, and free its object if it was the last
 * @heap: the heap
 * @reference: the reference
 * @holder: its holder object, or NULL for the calling process
 *
 * Return: zero, or -1. errno is EPERM if @reference has another holder.
 */
int ralloc_reference_drop(struct ralloc_heap *heap, uint32_t reference, void *holder);

/**
 * ralloc_reference_collect() - free the objects whose holders have all ended
 * @heap: the heap
 *
 * The time is linear in the greatest number of references that the heap has had at once.
 *
 * Return: the number of objects that were freed, or -1.
 */
int ralloc_reference_collect(struct ralloc_heap *heap);

#ifdef __cplusplus
}
#endif

#endif
