// SPDX-License-Identifier: MIT
#include <err.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "support/basics.h"
#include "support/system.h"
#include "workers.h"

#define REQUIRE(condition) do {							\
	if (!(condition)) {							\
		warn("%s:%d: %s", __FILE__, __LINE__, #condition);		\
		abort();							\
	}									\
} while (0)

/* A blob says how long it is, and ends with a word that follows from that and its address. */
static void *init_blob(size_t *blob, size_t words)
{
	REQUIRE(blob);
	blob[0] = words;
	blob[words - 1] = words * 31 + (uintptr_t)blob;
	return blob;
}

static void verify(const size_t *blob)
{
	REQUIRE(!blob || blob[blob[0] - 1] == blob[0] * 31 + (uintptr_t)blob);
}

static size_t some_words(uint64_t *seed)
{
	return 1 + random_size(seed, random_below(seed, 64) ? 8 : 16);
}

static void *new_blob(struct ralloc_heap *heap, uint64_t *seed)
{
	size_t words = some_words(seed);

	return init_blob(ralloc_alloc_owned(heap, words * sizeof(size_t)), words);
}

void work_shared(const struct site *site, uint64_t seed, uint64_t *rounds)
{
	struct ralloc_heap *heap = site->shared;
	struct ralloc_channel *out = ralloc_channel_open(heap, "soak", O_WRONLY, 0), *in = NULL;
	void *owned[256] = {}, *blob;
	struct ralloc_pinned pin;

	REQUIRE(out);
	for (;; ++*rounds) {
		for (int i = 0; i < 100; i++) {
			void **old = &owned[random_below(&seed, 256)];

			verify(*old);
			REQUIRE(!ralloc_free(heap, *old));
			*old = new_blob(heap, &seed);
		}
		REQUIRE(!ralloc_replace(heap, &site->slots[random_below(&seed, SLOTS)],
					new_blob(heap, &seed)));
		blob = ralloc_pin(heap, &site->slots[random_below(&seed, SLOTS)], &pin);
		verify(blob);
		if (blob)
			ralloc_unpin(heap, &pin);

		blob = new_blob(heap, &seed);
		if (ralloc_send(out, blob, 0))
			REQUIRE(errno == EAGAIN && !ralloc_free(heap, blob));
		/* Whoever comes first takes over from a receiver that was killed. */
		if (!in && !random_below(&seed, 16))
			in = ralloc_channel_open(heap, "soak", O_RDONLY, 0);
		for (int i = 0; in && i < 64 && (blob = ralloc_receive(in, 0)); i++) {
			verify(blob);
			REQUIRE(!ralloc_free(heap, blob));
		}
	}
}

/* Hold one CPU after another under SCHED_FIFO, for 100 ms at a time. */
void work_realtime(const struct site *site, uint64_t seed, uint64_t *rounds)
{
	REQUIRE(!sched_setscheduler(0, SCHED_FIFO, &(struct sched_param) { .sched_priority = 50 }));
	for (;; ++*rounds) {
		/* This fails for a CPU that is offline. */
		pin_to_cpu(random_below(&seed, sysconf(_SC_NPROCESSORS_CONF)));
		for (uint64_t end = now_ns() + 100000000; now_ns() < end;)
			REQUIRE(!ralloc_free(site->shared, new_blob(site->shared, &seed)));
		usleep(300000);
	}
}

/* A service in a cgroup of its own, whose heap outlives both it and that cgroup. */
void work_service(const struct site *, uint64_t seed, uint64_t *rounds)
{
	struct ralloc_options options = { .limit = 64 * MiB, .flags = RALLOC_PERSISTENT };
	struct ralloc_heap *heap;

	REQUIRE(!cgroup_enter(SERVICE_NAME, 256 * MiB));
	heap = ralloc_open(SERVICE_NAME, O_CREAT, &options);
	REQUIRE(heap);
	for (;; ++*rounds) {
		char name[] = { 'a' + random_below(&seed, 26), 0 };
		struct ralloc_slot *slot = ralloc_root(heap, name, O_CREAT);

		REQUIRE(slot);
		verify(ralloc_peek(slot));
		REQUIRE(!ralloc_replace(heap, slot, new_blob(heap, &seed)));
	}
}

static void *exchanged[2048];

static void *exchange_blobs(void *seed)
{
	for (int i = 0; i < 3000; i++) {
		size_t words = some_words(seed);
		void *blob = __atomic_exchange_n(&exchanged[random_below(seed, 2048)],
						 init_blob(malloc(words * sizeof(size_t)), words),
						 __ATOMIC_ACQ_REL);

		verify(blob);
		free(blob);
	}
	return NULL;
}

void work_private(const struct site *site, uint64_t seed, uint64_t *rounds)
{
	REQUIRE(site && mallinfo2().uordblks && malloc_usable_size(malloc(40)) == 48);
	for (;; ++*rounds) {
		uint64_t other = ~seed;
		pthread_t thread;
		pid_t child;

		REQUIRE(!pthread_create(&thread, NULL, exchange_blobs, &other));
		child = fork();
		exchange_blobs(&seed);
		if (!child)
			_exit(0);
		REQUIRE(child > 0 && !exit_status(child) && !pthread_join(thread, NULL));
		if (!random_below(&seed, 8))
			malloc_trim(0);
	}
}

struct node {
	struct node *next;
	long depth;
};

/* A flip times out when the host has starved some thread, and that is no fault. */
static struct node *new_node(struct ralloc_gc_thread *thread, size_t extra)
{
	struct node *node;

	while (!(node = ralloc_gc_alloc(thread, 0, 1, sizeof(long) + extra)))
		REQUIRE(errno == ETIMEDOUT);
	return node;
}

void work_collected(const struct site *site, uint64_t seed, uint64_t *rounds)
{
	struct ralloc_gc_thread *thread = ralloc_gc_attach(site->collected);
	struct node **list, *node;

	REQUIRE(thread);
	list = ralloc_gc_root(thread, (struct node *)NULL);
	for (;; ++*rounds) {
		char name[] = { 'a' + random_below(&seed, 8), 0 };

		*list = NULL;
		for (long depth = 0, length = random_size(&seed, 12); depth < length; depth++) {
			node = new_node(thread, random_below(&seed, 500) ? 0 : 9000);
			node->next = *list;
			node->depth = depth;
			*list = node;
		}
		for (node = ralloc_gc_get_root(thread, name); node; node = node->next)
			REQUIRE(node->depth == (node->next ? node->next->depth + 1 : 0));
		REQUIRE(!ralloc_gc_set_root(thread, name, *list, 0));
	}
}
