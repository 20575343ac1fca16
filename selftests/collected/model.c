// SPDX-License-Identifier: MIT
/*
 * A random graph in a collected heap, and its shadow in shared memory. Objects
 * have numbers, and the shadow says which number each edge should lead to.
 *
 * Any thread of any process may mutate. A lock keeps graph and shadow in step,
 * and is never held over an allocation, so flips and scans come at any time.
 */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "model.h"

#define ENTRIES		600
#define EDGES		3
#define MAX_OBJECTS	(1 << 18)

/* Number zero is NULL. An object is its slots, its number, and bytes that hold that too. */
struct model {
	pthread_mutex_t lock;
	uint32_t count;
	uint32_t entries[ENTRIES];
	struct {
		uint32_t slots, bytes, edges[EDGES];
	} objects[MAX_OBJECTS];
};

struct model *model_create(struct ralloc_gc_thread *me)
{
	struct model *model = mmap(NULL, sizeof(*model), PROT_READ | PROT_WRITE,
				   MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pthread_mutexattr_t shared;

	if (model == MAP_FAILED ||
	    ralloc_gc_set_root(me, "graph", ralloc_gc_alloc(me, 0, ENTRIES, 0), 0))
		return NULL;
	pthread_mutexattr_init(&shared);
	pthread_mutexattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
	pthread_mutex_init(&model->lock, &shared);
	return model;
}

/* Edges are the first, the middle and the last slot, which may be on different pages. */
static void **edge(void **object, int which)
{
	return object + (ralloc_gc_slots(object) - 1) * which / (EDGES - 1);
}

static bool has_number(const struct model *model, void **object, uint32_t number)
{
	uint32_t slots = model->objects[number].slots;

	if (!object || !number)
		return !object && !number;
	return ralloc_gc_slots(object) == slots && (uintptr_t)object[slots] == number &&
	       all_bytes(object + slots + 1, number, model->objects[number].bytes);
}

/* Follow a few edges from an entry. */
static void **walk_edges(struct model *model, void **entries, uint64_t *random, uint32_t *number)
{
	uint32_t entry = random_below(random, ENTRIES);
	void **object = entries[entry];

	*number = model->entries[entry];
	for (int hops = random_below(random, 4); hops && object; hops--) {
		int which = random_below(random, EDGES);

		object = *edge(object, which);
		*number = model->objects[*number].edges[which];
	}
	if (!has_number(model, object, *number))
		abort();
	return object;
}

static void link_up(struct model *model, void **entries, uint64_t *random, void **from,
		    uint32_t number)
{
	int which = random_below(random, EDGES);
	uint32_t target;

	if (!from)
		return;
	*edge(from, which) = walk_edges(model, entries, random, &target);
	model->objects[number].edges[which] = target;
}

static bool step(struct model *model, struct ralloc_gc_thread *me, void ***entries, uint64_t *random)
{
	uint32_t slots = EDGES + random_size(random, random_below(random, 16) ? 4 : 10);
	uint32_t bytes = random_size(random, 8), entry = random_below(random, ENTRIES), number;
	void **object;

	if (!make_garbage(me, 1 * KiB))
		return false;
	object = ralloc_gc_alloc(me, 0, slots, 8 + bytes);
	if (!object)
		return false;

	pthread_mutex_lock(&model->lock);
	number = ++model->count;
	model->objects[number].slots = slots;
	model->objects[number].bytes = bytes;
	object[slots] = (void *)(uintptr_t)number;
	memset(object + slots + 1, number, bytes);
	link_up(model, *entries, random, object, number);
	(*entries)[entry] = object;
	model->entries[entry] = number;

	object = walk_edges(model, *entries, random, &number);
	link_up(model, *entries, random, object, number);
	pthread_mutex_unlock(&model->lock);

	return random_below(random, 64) || (!ralloc_gc_leave(me) && !ralloc_gc_enter(me));
}

/* Attach and mutate. The thread's exit detaches it. */
bool model_mutate(struct model *model, struct ralloc_gc_heap *heap, uint64_t seed, int steps)
{
	struct ralloc_gc_thread *me = ralloc_gc_attach(heap);
	void ***entries = me ? ralloc_gc_root(me, (void **)ralloc_gc_get_root(me, "graph")) : NULL;

	while (entries && steps && step(model, me, entries, &seed))
		steps--;
	return !steps;
}

/* @seen has each number's address, so an object that was copied twice is caught. */
static bool matches(struct model *model, void **seen, void **object, uint32_t number)
{
	if (!has_number(model, object, number))
		return false;
	if (!object || seen[number])
		return seen[number] == object;
	seen[number] = object;
	for (int i = 0; i < EDGES; i++)
		if (!matches(model, seen, *edge(object, i), model->objects[number].edges[i]))
			return false;
	return true;
}

bool model_matches(struct model *model, struct ralloc_gc_thread *me)
{
	void **entries = ralloc_gc_get_root(me, "graph"), **seen = calloc(MAX_OBJECTS, sizeof(*seen));
	bool same = entries && seen;

	for (int i = 0; same && i < ENTRIES; i++)
		same = matches(model, seen, entries[i], model->entries[i]);
	free(seen);
	return same;
}
