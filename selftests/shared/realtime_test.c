// SPDX-License-Identifier: MIT
/* Caches on a CPU that a real-time task holds, or that is isolated. The guest has one of those. */
#include <stdatomic.h>

#include "common.h"

/* Allocate and free until *@stop, and fail if an object is handed out twice. */
static void use_caches(struct ralloc_heap *heap, atomic_int *started, atomic_int *stop)
{
	struct note *notes[8] = {};

	for (uint64_t i = 0; !*stop; i++) {
		struct note **note = &notes[i % ARRAY_SIZE(notes)];

		MUST(!*note ||
		     (note_is(*note, i - ARRAY_SIZE(notes)) && !ralloc_free(heap, *note)));
		MUST(*note = new_note(heap, 24, i));
		*started = 1;
	}
}

/* A kworker of that CPU would run only while the kernel throttles the task: about once a second. */
TEST(trimming_does_not_wait_for_a_real_time_task)
{
	struct ralloc_heap *heap = ralloc_open(NULL, 0, NULL);
	atomic_int *flags = shared_memory(2 * sizeof(*flags));
	pid_t pid;

	ASSERT_EQ(0, pin_to_cpu(0));
	SPAWN(pid) {
		MUST(!pin_to_cpu(1) && !ralloc_free(heap, ralloc_alloc(heap, 32 * KiB)));
		MUST(!sched_setscheduler(0, SCHED_FIFO, &(struct sched_param) { 99 }));
		use_caches(heap, &flags[0], &flags[1]);
	}
	while (!flags[0])
		usleep(1000);
	/* These would outlast the test's timeout. Many interrupt a restartable sequence. */
	for (int i = 0; i < 2000; i++)
		ASSERT_EQ(0, ralloc_trim(heap));
	EXPECT_LT(stats_of(heap).held, 32 * KiB);
	flags[1] = 1;
	EXPECT_EQ(0, exit_status(pid));
	EXPECT_EQ(0, ralloc_check(heap));
}

TEST(an_isolated_cpu_gets_no_worker_but_can_be_trimmed)
{
	struct ralloc_heap *heap = ralloc_open(NULL, 0, NULL);

	ASSERT_EQ(0, pin_to_cpu(read_number("/sys/devices/system/cpu/isolated", "")));
	ASSERT_EQ(0, ralloc_free(heap, ralloc_alloc(heap, 64)) | pin_to_cpu(0));
	usleep(1200000);
	EXPECT_EQ(0, stats_of(heap).gc_steps);
	EXPECT_GT(stats_of(heap).cached, 0);
	EXPECT_EQ(0, ralloc_trim(heap));
	EXPECT_EQ(0, stats_of(heap).held);
}

TEST_HARNESS_MAIN
