// SPDX-License-Identifier: MIT
/*
 * Members keep a quarter of the limit live while the sizes shift between 256 bytes and
 * 4 MiB. No allocation may fail. RALLOC_CHURN_SECONDS is the length of each case.
 */
#include <stdatomic.h>

#include "common.h"

#define LIMIT		(64 * MiB)
#define LIVE_BYTES	(LIMIT / 4)
#define SLOT_COUNT	(LIVE_BYTES / 256)
#define PHASE_NS	200000000

/* Any member frees any object, so the one budget suits every size and member count. */
struct pool {
	atomic_size_t live_bytes;
	atomic_size_t allocation_count;
	struct note *_Atomic slots[SLOT_COUNT];
};

/* A note's number is its size. */
static void free_note(struct ralloc_heap *heap, struct pool *pool, struct note *note)
{
	size_t size;

	if (!note)
		return;
	size = note->number;
	MUST(note_is(note, size) && !ralloc_free(heap, note));
	pool->live_bytes -= size;
}

static bool reserve_bytes(struct pool *pool, size_t size)
{
	size_t live_bytes = pool->live_bytes;

	return live_bytes + size <= LIVE_BYTES &&
	       atomic_compare_exchange_strong(&pool->live_bytes, &live_bytes, live_bytes + size);
}

static void run_member(struct ralloc_heap *heap, struct pool *pool, uint64_t seed, uint64_t end)
{
	for (uint64_t now; (now = now_ns()) < end;) {
		uint64_t phase = now / PHASE_NS;
		size_t min_size = 256 << random_below(&phase, 14);
		size_t size = min_size + random_below(&seed, min_size + 1);
		size_t index = random_below(&seed, SLOT_COUNT);
		struct note *note;

		while (!reserve_bytes(pool, size)) {
			index = (index + 1) % SLOT_COUNT;
			if (pool->slots[index])
				free_note(heap, pool, atomic_exchange(&pool->slots[index], NULL));
		}
		note = write_note(ralloc_alloc(heap, size), size, size);
		MUST(note);
		free_note(heap, pool, atomic_exchange(&pool->slots[index], note));
		pool->allocation_count++;
	}
}

TEST_F_TIMEOUT(heap, a_quarter_of_the_limit_is_never_refused, 3600)
{
	uint64_t duration = atoi(getenv("RALLOC_CHURN_SECONDS") ?: "3") * 1000000000ULL;

	for (int member_count = 1; member_count <= 64; member_count *= 8) {
		struct ralloc_heap *heap = ralloc_open(NULL, 0,
						       &(struct ralloc_options) { .limit = LIMIT });
		struct pool *pool = shared_memory(sizeof(*pool));
		uint64_t end = now_ns() + duration;
		pid_t pids[64];

		for (int i = 0; i < member_count; i++)
			SPAWN(pids[i])
				run_member(heap, pool, i, end);
		for (int i = 0; i < member_count; i++)
			EXPECT_EQ(0, exit_status(pids[i]));
		TH_LOG("%d members: %zu allocations", member_count, (size_t)pool->allocation_count);
		EXPECT_GT(pool->allocation_count, 100);
		EXPECT_EQ(0, ralloc_check(heap));
		ralloc_close(heap);
	}
}

/* Every member's caches together could hold far more than the limit. */
TEST(refills_do_not_take_what_another_member_reclaimed)
{
	struct ralloc_heap *heap = ralloc_open(NULL, 0,
					       &(struct ralloc_options) { .limit = 4 * MiB });
	uint64_t end = now_ns() + 2000000000;
	pid_t pids[16];

	for (size_t i = 0; i < ARRAY_SIZE(pids); i++) {
		SPAWN(pids[i]) {
			void *objects[2] = {};

			for (uint64_t seed = i; now_ns() < end;) {
				void **object = &objects[random_below(&seed, 2)];

				MUST(!ralloc_free(heap, *object));
				MUST(*object = ralloc_alloc_owned(heap,
								  1 + random_below(&seed,
										   64 * KiB)));
			}
		}
	}
	for (size_t i = 0; i < ARRAY_SIZE(pids); i++)
		EXPECT_EQ(0, exit_status(pids[i]));
}

TEST_HARNESS_MAIN
