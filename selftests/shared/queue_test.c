// SPDX-License-Identifier: MIT
/* Work queues. */
#include <pthread.h>
#include <ralloc/stream.h>

#include "streams.h"

#define OPTIONS(...)	(&(struct ralloc_queue_options) { __VA_ARGS__ })

static struct ralloc_queue *open_producer(struct ralloc_heap *heap,
					  const struct ralloc_queue_options *options)
{
	return ralloc_queue_open(heap, "queue", O_WRONLY, options);
}

static struct ralloc_queue *open_consumer(struct ralloc_heap *heap)
{
	return ralloc_queue_open(heap, "queue", O_RDONLY, NULL);
}

static struct ralloc_queue *open_dead_letters(struct ralloc_heap *heap)
{
	return ralloc_queue_open(heap, "queue", O_RDONLY, OPTIONS(.flags = RALLOC_QUEUE_DEAD_LETTERS));
}

static bool put_range(struct ralloc_heap *heap, struct ralloc_queue *out, uint64_t first, uint64_t end)
{
	while (first < end)
		if (ralloc_queue_put(out, new_note(heap, 32, first++), 10000))
			return false;
	return true;
}

static bool ack_range(struct ralloc_queue *in, uint64_t first, uint64_t end)
{
	while (first < end) {
		struct note *note = ralloc_queue_claim(in, 10000);

		if (!note_is(note, first++) || ralloc_queue_ack(in, note))
			return false;
	}
	return true;
}

static struct ralloc_queue_stats get_stats(struct ralloc_queue *queue)
{
	struct ralloc_queue_stats stats = { .depth = UINT64_MAX };

	ralloc_queue_get_stats(queue, &stats);
	return stats;
}

enum { WORKERS = 3, EACH = 10000 };

struct workload {
	struct ralloc_heap *heap;
	struct ralloc_queue *out, *in;
	unsigned int next_producer;
	uint8_t ack_counts[WORKERS * EACH];
};

static void *produce_jobs(void *arg)
{
	struct workload *work = arg;
	uint64_t first = __atomic_fetch_add(&work->next_producer, 1, __ATOMIC_RELAXED) * EACH;

	MUST(put_range(work->heap, work->out, first, first + EACH));
	return NULL;
}

static void *consume_jobs(void *arg)
{
	struct workload *work = arg;
	uint64_t next[WORKERS] = {};
	struct note *note;

	while ((note = ralloc_queue_claim(work->in, -1))) {
		uint64_t number = note->number;

		MUST(number < WORKERS * EACH && note_is(note, number) && number >= next[number / EACH]);
		next[number / EACH] = number + 1;
		__atomic_fetch_add(&work->ack_counts[number], 1, __ATOMIC_RELAXED);
		MUST(!ralloc_queue_ack(work->in, note));
	}
	MUST(errno == EPIPE);
	return NULL;
}

static void run_in_threads(void *(*function)(void *), struct workload *work)
{
	pthread_t threads[WORKERS];

	for (int i = 0; i < WORKERS; i++)
		MUST(!pthread_create(&threads[i], NULL, function, work));
	for (int i = 0; i < WORKERS; i++)
		pthread_join(threads[i], NULL);
}

/* Children use the handles that they inherit. The consumers start late, so a large ring grows. */
static bool run_workload(struct ralloc_heap *heap, unsigned int capacity, bool threaded)
{
	struct workload *work = shared_memory(sizeof(*work));
	int count = threaded ? 1 : WORKERS, failure_count = 0;
	pid_t producers[WORKERS], consumers[WORKERS];

	work->heap = heap;
	work->out = open_producer(heap, OPTIONS(.capacity = capacity));
	work->in = open_consumer(heap);
	for (int i = 0; i < count; i++) {
		SPAWN(producers[i])
			threaded ? run_in_threads(produce_jobs, work) : (void)produce_jobs(work);
		SPAWN(consumers[i]) {
			MUST(ralloc_queue_fd(work->in) >= 0);
			while (capacity > EACH && get_stats(work->in).depth < EACH / 2 &&
			       !get_stats(work->in).shut_down)
				usleep(1000);
			threaded ? run_in_threads(consume_jobs, work) : (void)consume_jobs(work);
		}
	}
	for (int i = 0; i < count; i++)
		failure_count += !!exit_status(producers[i]);
	ralloc_queue_shutdown(work->out);
	for (int i = 0; i < count; i++)
		failure_count += !!exit_status(consumers[i]);
	return !failure_count && all_bytes(work->ack_counts, 1, sizeof(work->ack_counts)) &&
	       !settled_live(heap) && !ralloc_queue_remove(heap, "queue");
}

TEST_F_TIMEOUT(heap, each_job_goes_to_one_consumer, 120)
{
	EXPECT_TRUE(run_workload(self->heap, 50, false));
	EXPECT_TRUE(run_workload(self->heap, RALLOC_QUEUE_UNLIMITED, false));
}

TEST_F_TIMEOUT(heap, threads_of_a_forked_child_share_endpoints, 120)
{
	EXPECT_TRUE(run_workload(self->heap, 50, true));
	EXPECT_TRUE(run_workload(self->heap, RALLOC_QUEUE_UNLIMITED, true));
}

TEST_F(heap, the_capacity_is_exact_across_producers)
{
	static const unsigned int capacities[] = { 1, 3, 512, 4097 };

	for (size_t i = 0; i < sizeof(capacities) / sizeof(*capacities); i++) {
		unsigned int capacity = capacities[i];
		struct ralloc_queue *out[2] = { open_producer(self->heap, OPTIONS(.capacity = capacity)),
						open_producer(self->heap, NULL) };
		struct ralloc_queue *in = open_consumer(self->heap);
		struct note *extra = new_note(self->heap, 32, capacity);

		for (unsigned int n = 0; n < capacity; n++)
			ASSERT_TRUE(put_range(self->heap, out[n % 2], n, n + 1));
		EXPECT_EQ(capacity, get_stats(in).depth);
		EXPECT_ERROR(EAGAIN, ralloc_queue_put(out[0], extra, 0));
		EXPECT_ERROR(ETIMEDOUT, ralloc_queue_put(out[1], extra, 10));
		EXPECT_FALSE(poll_once(ralloc_queue_fd(out[0]), POLLOUT, 0));
		EXPECT_TRUE(ack_range(in, 0, 1) && poll_once(ralloc_queue_fd(out[0]), POLLOUT, 0));
		EXPECT_EQ(0, ralloc_queue_put(out[0], extra, 0));
		EXPECT_TRUE(poll_once(ralloc_queue_fd(in), POLLIN, 0) && ack_range(in, 1, capacity + 1));
		EXPECT_FALSE(poll_once(ralloc_queue_fd(in), POLLIN, 0));
		ASSERT_EQ(0, ralloc_queue_remove(self->heap, "queue"));
	}
}

TEST_F(heap, waits_are_timed_and_interruptible)
{
	struct ralloc_queue *out = open_producer(self->heap, OPTIONS(.capacity = 1));
	struct ralloc_queue *in = open_consumer(self->heap);
	uint64_t start = now_ns();

	EXPECT_ERROR(EAGAIN, !ralloc_queue_claim(in, 0));
	EXPECT_ERROR(ETIMEDOUT, !ralloc_queue_claim(in, 50));
	EXPECT_LE(50000000, now_ns() - start);
	start_interrupting();
	EXPECT_ERROR(EINTR, !ralloc_queue_claim(in, -1));
	EXPECT_TRUE(put_range(self->heap, out, 0, 1));
	EXPECT_ERROR(EINTR, ralloc_queue_put(out, new_note(self->heap, 32, 1), -1));
	alarm(0);
}

TEST_F(heap, an_unlimited_queue_outlives_its_producer_and_takes_memory_by_depth)
{
	enum { COUNT = 100000 };
	uint64_t metadata = stats_of(self->heap).metadata;
	struct ralloc_queue *out = open_producer(self->heap, OPTIONS(.capacity = RALLOC_QUEUE_UNLIMITED));
	pid_t pid;

	EXPECT_GT(metadata + 128 * KiB, stats_of(self->heap).metadata);
	ASSERT_TRUE(put_range(self->heap, out, 0, 1));
	ralloc_queue_close(out);
	SPAWN(pid)
		MUST(put_range(self->heap, open_producer(self->heap, NULL), 1, COUNT));
	ASSERT_EQ(0, exit_status(pid));
	EXPECT_EQ(COUNT * 32, settled_live(self->heap));
	EXPECT_TRUE(ack_range(open_consumer(self->heap), 0, COUNT));
	EXPECT_EQ(0, settled_live(self->heap));
}

TEST_F(heap, a_job_that_kills_its_workers_becomes_a_dead_letter)
{
	struct ralloc_queue *out = open_producer(self->heap, OPTIONS(.max_attempts = 3));
	struct ralloc_queue *in = open_consumer(self->heap), *dead = open_dead_letters(self->heap);
	struct note *note;
	pid_t pid;

	ASSERT_TRUE(put_range(self->heap, out, 0, 1));
	for (int attempt = 1; attempt <= 3; attempt++) {
		EXPECT_FALSE(poll_once(ralloc_queue_fd(dead), POLLIN, 0));
		SPAWN(pid) {
			note = ralloc_queue_claim(in, -1);
			MUST(note_is(note, 0) && ralloc_queue_get_attempts(in, note) == attempt);
			raise(SIGKILL);
		}
		ASSERT_EQ(KILLED, exit_status(pid));
	}
	note = ralloc_queue_claim(dead, 10000);
	ASSERT_TRUE(note_is(note, 0));
	EXPECT_EQ(0, ralloc_queue_nack(dead, note));
	EXPECT_ERROR(EAGAIN, !ralloc_queue_claim(in, 0));
	EXPECT_EQ(1, get_stats(in).dead_letter_count);

	ASSERT_EQ(note, ralloc_queue_claim(dead, 0));
	EXPECT_EQ(3, ralloc_queue_get_attempts(dead, note));
	ASSERT_TRUE(!ralloc_queue_take(dead, note) && !ralloc_queue_put(out, note, 0));
	ASSERT_EQ(note, ralloc_queue_claim(in, 0));
	EXPECT_EQ(1, ralloc_queue_get_attempts(in, note));
}

TEST_F(heap, rejected_jobs_come_first_even_in_a_full_queue)
{
	struct ralloc_queue *out = open_producer(self->heap, OPTIONS(.capacity = 2));
	struct ralloc_queue *in = open_consumer(self->heap);
	struct note *note;

	ASSERT_TRUE(put_range(self->heap, out, 0, 2));
	note = ralloc_queue_claim(in, 0);
	ASSERT_TRUE(put_range(self->heap, out, 2, 3));
	for (int attempt = 2; attempt <= 5; attempt++) {
		ASSERT_EQ(0, ralloc_queue_nack(in, note));
		EXPECT_EQ(3, get_stats(in).depth);
		ASSERT_EQ(note, ralloc_queue_claim(in, 0));
		EXPECT_EQ(attempt, ralloc_queue_get_attempts(in, note));
	}
	ASSERT_TRUE(note_is(ralloc_queue_claim(in, 0), 1));
	EXPECT_EQ(2, get_stats(in).claimed_count);
	ralloc_queue_close(in);
	ralloc_queue_close(out);

	in = open_consumer(self->heap);
	EXPECT_TRUE(ack_range(in, 1, 3));
	ralloc_queue_close(in);
	EXPECT_TRUE(ack_range(open_dead_letters(self->heap), 0, 1));
	EXPECT_EQ(0, settled_live(self->heap));
}

TEST_F(heap, a_job_that_is_taken_is_owned)
{
	struct ralloc_queue *out = open_producer(self->heap, NULL), *in = open_consumer(self->heap);
	pid_t pid;

	ASSERT_EQ(0, ralloc_queue_put(out, ralloc_alloc(self->heap, MiB), 0));
	ASSERT_EQ(0, ralloc_queue_put(out, ralloc_alloc(self->heap, MiB), 0));
	SPAWN(pid) {
		MUST(!ralloc_queue_take(in, ralloc_queue_claim(in, 0)));
		MUST(!ralloc_queue_ack(in, ralloc_queue_claim(in, 0)));
		MUST(settled_live(self->heap) == MiB);
	}
	ASSERT_EQ(0, exit_status(pid));
	EXPECT_EQ(0, settled_live(self->heap));
	EXPECT_ERROR(EAGAIN, !ralloc_queue_claim(in, 0));
}

TEST_F(heap, the_end_of_the_stream_waits_for_claimed_jobs)
{
	struct ralloc_queue *out = open_producer(self->heap, NULL), *in = open_consumer(self->heap);
	struct note *note, *extra = new_note(self->heap, 32, 9);
	pid_t worker, waiter;

	ASSERT_TRUE(put_range(self->heap, out, 0, 2) && !ralloc_queue_shutdown(out));
	EXPECT_ERROR(EPIPE, ralloc_queue_put(out, extra, 0));
	EXPECT_EQ(0, ralloc_free(self->heap, extra));
	SPAWN(worker) {
		MUST(ralloc_queue_claim(in, 0));
		stop_self();
	}
	ASSERT_TRUE(await_stop(worker));
	note = ralloc_queue_claim(in, 0);
	EXPECT_ERROR(EPIPE, !ralloc_queue_claim(in, -1));
	ASSERT_EQ(0, ralloc_queue_ack(in, note));
	EXPECT_ERROR(EAGAIN, !ralloc_queue_claim(in, 0));
	ASSERT_TRUE(kill_and_wait(worker));
	note = ralloc_queue_claim(in, 10000);
	ASSERT_TRUE(note_is(note, 0));

	SPAWN(waiter)
		MUST_FAIL(EPIPE, !ralloc_queue_claim(in, -1));
	await_sleep(waiter);
	EXPECT_EQ(0, waitpid(waiter, NULL, WNOHANG));
	ASSERT_EQ(0, ralloc_queue_ack(in, note));
	EXPECT_EQ(0, exit_status(waiter));
	ralloc_queue_close(in);
	ralloc_queue_close(out);
	EXPECT_ERROR(EPIPE, !ralloc_queue_claim(open_consumer(self->heap), -1));
	EXPECT_ERROR(EPIPE, !ralloc_queue_claim(open_dead_letters(self->heap), -1));
}

TEST_F(heap, a_put_that_races_with_a_shutdown_is_delivered_or_fails)
{
	uint64_t *put_count = shared_memory(sizeof(*put_count));

	for (int round = 0; round < 10; round++) {
		struct ralloc_queue *out = open_producer(self->heap, NULL), *in = open_consumer(self->heap);
		pid_t pid;

		SPAWN(pid) {
			for (*put_count = 0; put_range(self->heap, out, *put_count, *put_count + 1);)
				++*put_count;
			MUST(errno == EPIPE);
		}
		ASSERT_TRUE(ack_range(in, 0, 10) && !ralloc_queue_shutdown(out));
		ASSERT_EQ(0, exit_status(pid));
		EXPECT_TRUE(ack_range(in, 10, *put_count));
		EXPECT_ERROR(EPIPE, !ralloc_queue_claim(in, 0));
		ASSERT_EQ(0, ralloc_queue_remove(self->heap, "queue"));
	}
}

TEST_F(heap, removal_frees_all_but_claimed_jobs)
{
	struct ralloc_queue *out = open_producer(self->heap, OPTIONS(.max_attempts = 1));
	struct ralloc_queue *in = open_consumer(self->heap);
	struct note *note;
	pid_t pid;

	ASSERT_TRUE(put_range(self->heap, out, 0, 10));
	ASSERT_EQ(0, ralloc_queue_nack(in, ralloc_queue_claim(in, 0)));
	note = ralloc_queue_claim(in, 0);
	ASSERT_EQ(0, ralloc_queue_remove(self->heap, "queue"));
	EXPECT_EQ(32, settled_live(self->heap));
	EXPECT_ERROR(EPIPE, !ralloc_queue_claim(in, -1));
	EXPECT_TRUE(note_is(note, 1) && !ralloc_queue_nack(in, note));
	EXPECT_EQ(0, settled_live(self->heap));
	EXPECT_ERROR(ENOENT, ralloc_queue_remove(self->heap, "queue"));
	SPAWN(pid)
		MUST_FAIL(EPIPE, !ralloc_queue_claim(in, 0));
	EXPECT_EQ(0, exit_status(pid));
	EXPECT_NE(NULL, ralloc_queue_open(self->heap, "queue", O_CREAT | O_EXCL, NULL));
}

TEST_F(heap, a_busy_queue_makes_no_system_call)
{
	pid_t pid;

	SPAWN(pid) {
		struct ralloc_queue *out = open_producer(self->heap, NULL), *in = open_consumer(self->heap);
		struct note *note = new_note(self->heap, 64, 0);

		begin_counting_system_calls();
		for (int i = 0; i < 10000; i++)
			MUST(!ralloc_queue_put(out, note, -1) && ralloc_queue_claim(in, -1) == note &&
			     !ralloc_queue_take(in, note));
		end_counting_system_calls();
	}
	EXPECT_EQ(0, count_system_calls(pid));
}

TEST_F(heap, bad_input_has_its_own_error_and_changes_nothing)
{
	struct ralloc_queue *out = open_producer(self->heap, NULL), *in = open_consumer(self->heap);
	struct ralloc_heap *reader = ralloc_import(ralloc_export(self->heap, O_RDONLY));
	struct note *note = new_note(self->heap, 64, 0), *owned = new_note(self->heap, 64, 1);
	pid_t pid;

	EXPECT_ERROR(EEXIST, !open_producer(self->heap, OPTIONS(.capacity = 5)));
	EXPECT_ERROR(EEXIST, !open_producer(self->heap, OPTIONS(.max_attempts = 1)));
	EXPECT_ERROR(ERANGE, !open_producer(self->heap, OPTIONS(.capacity = GiB + 1)));
	EXPECT_ERROR(ERANGE, !open_producer(self->heap, OPTIONS(.max_attempts = RALLOC_MAX_ATTEMPTS + 1)));
	EXPECT_ERROR(EOPNOTSUPP, !open_producer(self->heap, OPTIONS(.flags = RALLOC_QUEUE_DEAD_LETTERS)));
	EXPECT_ERROR(EOPNOTSUPP, !open_producer(self->heap, OPTIONS(.reserved[4] = 1)));
	EXPECT_ERROR(EROFS, !open_consumer(reader));
	EXPECT_ERROR(EILSEQ, ralloc_queue_remove(self->heap, NULL));
	EXPECT_ERROR(EPROTOTYPE, !ralloc_topic_open(self->heap, "queue", O_RDONLY, NULL));
	EXPECT_ERROR(EBADF, ralloc_queue_put(in, note, 0));
	EXPECT_ERROR(EBADF, !ralloc_queue_claim(out, 0));
	EXPECT_ERROR(ENXIO, ralloc_queue_put(out, NULL, 0));

	ASSERT_EQ(0, ralloc_queue_put(out, note, 0));
	EXPECT_ERROR(EALREADY, ralloc_queue_ack(in, note));
	ASSERT_EQ(note, ralloc_queue_claim(in, 0));
	EXPECT_ERROR(EALREADY, ralloc_free(self->heap, note));
	EXPECT_ERROR(EALREADY, ralloc_queue_put(out, note, 0));
	EXPECT_ERROR(EALREADY, ralloc_queue_ack(open_consumer(self->heap), note));
	EXPECT_ERROR(EBADF, ralloc_queue_ack(out, note));
	EXPECT_ERROR(ENXIO, ralloc_queue_ack(in, &note));
	EXPECT_ERROR(EINVAL, ralloc_queue_nack(in, note + 1));
	EXPECT_ERROR(EPERM, ralloc_queue_ack(in, owned));
	EXPECT_ERROR(EPERM, ralloc_queue_get_attempts(in, owned) < 0);
	SPAWN(pid)
		MUST_FAIL(EALREADY, ralloc_queue_ack(in, note));
	EXPECT_EQ(0, exit_status(pid));
	EXPECT_TRUE(note_is(note, 0) && !ralloc_queue_ack(in, note));
	EXPECT_ERROR(EALREADY, ralloc_queue_ack(in, note));
	EXPECT_ERROR(EALREADY, ralloc_queue_nack(in, note));

	for (int i = 0; i < RALLOC_MAX_HOLDS; i++)
		ASSERT_TRUE(put_range(self->heap, out, i, i + 1) && ralloc_queue_claim(in, 0));
	ASSERT_TRUE(put_range(self->heap, out, 0, 1));
	EXPECT_ERROR(ENOBUFS, !ralloc_queue_claim(in, -1));
	EXPECT_EQ(1, get_stats(in).depth);
}

TEST_HARNESS_MAIN
