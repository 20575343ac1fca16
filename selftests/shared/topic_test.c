// SPDX-License-Identifier: MIT
/* Topics. */
#include <pthread.h>
#include <ralloc/stream.h>
#include <sys/epoll.h>

#include "streams.h"

#define OPTIONS(...)	(&(struct ralloc_topic_options) { __VA_ARGS__ })

static struct ralloc_topic *open_publisher(struct ralloc_heap *heap,
					   const struct ralloc_topic_options *options)
{
	return ralloc_topic_open(heap, "topic", O_WRONLY, options);
}

static struct ralloc_topic *open_subscriber(struct ralloc_heap *heap)
{
	return ralloc_topic_open(heap, "topic", O_RDONLY, NULL);
}

static struct ralloc_heap *open_read_only(struct ralloc_heap *heap)
{
	return ralloc_import(ralloc_export(heap, O_RDONLY));
}

static bool send_range(struct ralloc_heap *heap, struct ralloc_topic *out, uint64_t first, uint64_t end)
{
	while (first < end)
		if (ralloc_topic_send(out, new_note(heap, 64, first++), 10000))
			return false;
	return true;
}

static bool receive_range(struct ralloc_topic *in, uint64_t first, uint64_t end)
{
	while (first < end) {
		const struct note *note = ralloc_topic_receive(in, 10000);

		if (!note_is(note, first++) || ralloc_topic_release(in, note))
			return false;
	}
	return true;
}

static struct ralloc_topic_stats get_stats(struct ralloc_topic *topic)
{
	struct ralloc_topic_stats stats = { .backlog = UINT64_MAX };

	ralloc_topic_get_stats(topic, &stats);
	return stats;
}

static void await_subscribers(struct ralloc_topic *topic, unsigned int count)
{
	while (get_stats(topic).subscriber_count != count)
		usleep(1000);
}

TEST_F(heap, every_subscriber_gets_every_message_in_one_order)
{
	enum { PUBLISHERS = 4, SUBSCRIBERS = 3, EACH = 2000 };
	struct ralloc_topic *out = open_publisher(self->heap, OPTIONS(.capacity = 20));
	uint64_t *hashes = shared_memory(SUBSCRIBERS * sizeof(*hashes));
	pid_t pids[PUBLISHERS + SUBSCRIBERS];

	for (int s = 0; s < SUBSCRIBERS; s++)
		SPAWN(pids[s]) {
			struct ralloc_topic *in = open_subscriber(s ? open_read_only(self->heap) :
								      self->heap);
			unsigned int next[PUBLISHERS] = {};

			for (int i = 0; i < PUBLISHERS * EACH; i++) {
				const struct note *note = ralloc_topic_receive(in, -1);
				unsigned int p = note ? note->number / EACH % PUBLISHERS : 0;

				MUST(note_is(note, p * EACH + next[p]++));
				hashes[s] = hashes[s] * 31 + note->number;
				MUST(!ralloc_topic_release(in, note));
			}
		}
	await_subscribers(out, SUBSCRIBERS);
	for (int p = 0; p < PUBLISHERS; p++)
		SPAWN(pids[SUBSCRIBERS + p])
			MUST(send_range(self->heap, out, p * EACH, (p + 1) * EACH));
	for (int i = 0; i < PUBLISHERS + SUBSCRIBERS; i++)
		EXPECT_EQ(0, exit_status(pids[i]));
	EXPECT_TRUE(hashes[0] == hashes[1] && hashes[1] == hashes[2]);
	EXPECT_EQ(0, settled_live(self->heap));
}

TEST_F(heap, a_full_subscriber_blocks_the_publisher)
{
	struct ralloc_topic *out = open_publisher(self->heap, OPTIONS(.capacity = 3));
	struct ralloc_topic *fast = open_subscriber(self->heap), *slow = open_subscriber(self->heap);
	struct note *extra = new_note(self->heap, 64, 3);
	uint64_t start = now_ns();

	EXPECT_ERROR(ETIMEDOUT, !ralloc_topic_receive(fast, 50));
	ASSERT_TRUE(send_range(self->heap, out, 0, 3) && receive_range(fast, 0, 3));
	EXPECT_ERROR(EAGAIN, ralloc_topic_send(out, extra, 0));
	EXPECT_ERROR(ETIMEDOUT, ralloc_topic_send(out, extra, 50));
	EXPECT_LE(100000000, now_ns() - start);
	EXPECT_EQ(3, get_stats(out).backlog);
	EXPECT_EQ(0, get_stats(fast).backlog);
	EXPECT_FALSE(poll_once(ralloc_topic_fd(out), POLLOUT, 0));
	EXPECT_TRUE(note_is(ralloc_topic_receive(slow, 0), 0));
	EXPECT_TRUE(poll_once(ralloc_topic_fd(out), POLLOUT, 0));
	EXPECT_EQ(0, ralloc_topic_send(out, extra, 0));

	start_interrupting();
	EXPECT_ERROR(EINTR, ralloc_topic_send(out, new_note(self->heap, 64, 4), -1));
	EXPECT_TRUE(note_is(ralloc_topic_receive(fast, 0), 3));
	EXPECT_ERROR(EINTR, !ralloc_topic_receive(fast, -1));
	alarm(0);
}

TEST_F(heap, the_death_of_a_subscriber_unblocks_and_frees)
{
	struct ralloc_topic *out = open_publisher(self->heap, OPTIONS(.capacity = 2));
	pid_t subscriber, publisher;

	SPAWN(subscriber) {
		MUST(ralloc_topic_receive(open_subscriber(open_read_only(self->heap)), -1));
		stop_self();
	}
	await_subscribers(out, 1);
	SPAWN(publisher)
		MUST(send_range(self->heap, out, 0, 10));
	ASSERT_TRUE(await_stop(subscriber));
	while (get_stats(out).backlog != 2)
		usleep(1000);
	ASSERT_TRUE(kill_and_wait(subscriber));
	EXPECT_EQ(0, exit_status(publisher));
	EXPECT_TRUE(await_live_bytes(self->heap, 0));
}

/* The flag is cleared, so the send does no wake-up, like a publisher that is stopped before it. */
TEST_F(heap, a_blocked_publisher_gets_a_sleeping_subscriber_woken)
{
	struct ralloc_topic *out = open_publisher(self->heap, OPTIONS(.capacity = 1));
	struct ralloc_stream_header *header = mmap(NULL, sizeof(*header), PROT_READ | PROT_WRITE,
						   MAP_SHARED, ralloc_topic_fd(out), 0);
	pid_t pid;

	SPAWN(pid) {
		struct ralloc_topic *in = open_subscriber(self->heap);

		MUST(ralloc_topic_receive(in, -1) && receive_range(in, 1, 2));
	}
	while (!__atomic_exchange_n(&header->armed, 0, __ATOMIC_RELAXED))
		usleep(10000);
	EXPECT_TRUE(send_range(self->heap, out, 0, 2));
	EXPECT_EQ(0, exit_status(pid));
}

TEST_F(heap, a_message_is_freed_after_its_last_release)
{
	struct ralloc_topic *out = open_publisher(self->heap, NULL);
	struct ralloc_topic *first = open_subscriber(self->heap), *last = open_subscriber(self->heap);
	const struct note *note;

	for (int uses_timer = 0; uses_timer < 2; uses_timer++) {
		ASSERT_TRUE(send_range(self->heap, out, 0, 1) && receive_range(first, 0, 1));
		EXPECT_EQ(64, settled_live(self->heap));
		note = ralloc_topic_receive(last, 0);
		EXPECT_EQ(64, settled_live(self->heap));
		EXPECT_EQ(64, ralloc_usable_size(open_read_only(self->heap), note));
		ASSERT_EQ(0, ralloc_topic_release(last, note));
		EXPECT_TRUE(uses_timer ? await_live_bytes(self->heap, 0) : !stats_of(self->heap).live);
	}
	/* The timer has stopped by now, so the send must start it. */
	usleep(1200000);
	ASSERT_TRUE(send_range(self->heap, out, 0, 1));
	ASSERT_TRUE(receive_range(first, 0, 1) && receive_range(last, 0, 1));
	EXPECT_TRUE(await_live_bytes(self->heap, 0));
}

TEST_F(heap, a_held_message_delays_no_other)
{
	struct ralloc_topic *out = open_publisher(self->heap, OPTIONS(.capacity = 1));
	struct ralloc_topic *in = open_subscriber(self->heap);
	const struct note *held;

	ASSERT_TRUE(send_range(self->heap, out, 0, 1));
	held = ralloc_topic_receive(in, 0);
	for (int i = 1; i < 3000; i++)
		ASSERT_TRUE(send_range(self->heap, out, i, i + 1) && receive_range(in, i, i + 1));
	EXPECT_EQ(64, settled_live(self->heap));
	EXPECT_TRUE(note_is(held, 0));

	ASSERT_TRUE(send_range(self->heap, out, 0, 1) && ralloc_topic_receive(in, 0));
	for (int i = 0; i < 100; i++)
		ASSERT_TRUE(!ralloc_topic_send(out, new_note(self->heap, MiB, i), 0) &&
			    receive_range(in, i, i + 1));
	EXPECT_GT(16 * MiB, stats_of(self->heap).held);
	ralloc_topic_close(in);
	EXPECT_EQ(0, settled_live(self->heap));
}

TEST_F(heap, holds_are_limited_and_can_be_released_in_any_order)
{
	static const struct note *notes[RALLOC_MAX_HOLDS];
	static uint32_t order[RALLOC_MAX_HOLDS];
	struct ralloc_topic *out = open_publisher(self->heap, NULL), *in = open_subscriber(self->heap);
	uint64_t seed = 1;

	for (int i = 0; i < RALLOC_MAX_HOLDS; i++) {
		ASSERT_TRUE(send_range(self->heap, out, i, i + 1));
		notes[i] = ralloc_topic_receive(in, 0);
	}
	ASSERT_TRUE(send_range(self->heap, out, 7, 8));
	EXPECT_ERROR(ENOBUFS, !ralloc_topic_receive(in, -1));
	ASSERT_EQ(0, ralloc_topic_release(in, notes[7]));
	notes[7] = ralloc_topic_receive(in, 0);
	EXPECT_EQ(RALLOC_MAX_HOLDS * 64, settled_live(self->heap));
	shuffle(order, RALLOC_MAX_HOLDS, &seed);
	for (int i = 0; i < RALLOC_MAX_HOLDS; i++)
		ASSERT_TRUE(note_is(notes[order[i]], order[i]) &&
			    !ralloc_topic_release(in, notes[order[i]]));
	EXPECT_EQ(0, settled_live(self->heap));
}

TEST_F(heap, dropping_keeps_the_newest_and_counts_the_rest)
{
	struct ralloc_topic *out = open_publisher(self->heap,
		OPTIONS(.flags = RALLOC_TOPIC_DROP_OLDEST, .capacity = 4));
	struct ralloc_topic *in = open_subscriber(open_read_only(self->heap));
	const struct note *held;

	ASSERT_TRUE(send_range(self->heap, out, 0, 5));
	held = ralloc_topic_receive(in, 0);
	EXPECT_EQ(1, get_stats(in).lost_count);
	ASSERT_TRUE(send_range(self->heap, out, 5, 5000));
	EXPECT_EQ(4, get_stats(in).backlog);
	EXPECT_EQ(4995, get_stats(in).lost_count);
	EXPECT_EQ(5 * 64, settled_live(self->heap));
	EXPECT_TRUE(receive_range(in, 4996, 5000) && note_is(held, 1));
	EXPECT_EQ(4995, get_stats(in).lost_count);
	EXPECT_ERROR(EAGAIN, !ralloc_topic_receive(in, 0));
}

TEST_F(heap, a_subscriber_that_is_overrun_sees_no_freed_message)
{
	enum { COUNT = 100000 };
	struct ralloc_topic *out = open_publisher(self->heap,
		OPTIONS(.flags = RALLOC_TOPIC_DROP_OLDEST, .capacity = 2));
	struct ralloc_topic *in = open_subscriber(self->heap);
	uint64_t received_count = 0;
	const struct note *note;
	pid_t pid;

	SPAWN(pid)
		MUST(send_range(self->heap, out, 0, COUNT) && !ralloc_topic_shutdown(out));
	for (uint64_t next = 0; (note = ralloc_topic_receive(in, 10000)); received_count++) {
		uint64_t number = note->number;

		if (received_count % 64 == 0)
			sched_yield();
		ASSERT_TRUE(number >= next && note_is(note, number) && !ralloc_topic_release(in, note));
		next = number + 1;
	}
	EXPECT_EQ(EPIPE, errno);
	EXPECT_EQ(COUNT, received_count + get_stats(in).lost_count);
	EXPECT_EQ(0, exit_status(pid));
}

TEST_F(heap, a_late_subscriber_gets_the_history)
{
	struct ralloc_topic *in, *out;
	pid_t pid;

	SPAWN(pid)
		MUST(send_range(self->heap, open_publisher(self->heap,
			OPTIONS(.capacity = 3, .history = 3)), 0, 1000));
	ASSERT_EQ(0, exit_status(pid));
	EXPECT_EQ(3 * 64, settled_live(self->heap));
	in = open_subscriber(open_read_only(self->heap));
	out = open_publisher(self->heap, NULL);
	EXPECT_FALSE(poll_once(ralloc_topic_fd(out), POLLOUT, 0));
	EXPECT_TRUE(receive_range(in, 997, 1000));
	EXPECT_TRUE(send_range(self->heap, out, 1000, 1001));
	EXPECT_TRUE(receive_range(open_subscriber(self->heap), 998, 1001));

	ASSERT_EQ(0, ralloc_topic_remove(self->heap, "topic"));
	EXPECT_TRUE(receive_range(in, 1000, 1001));
	EXPECT_ERROR(EPIPE, !ralloc_topic_receive(in, -1));
	EXPECT_EQ(0, settled_live(self->heap));
	EXPECT_ERROR(EPIPE, ralloc_topic_send(out, new_note(self->heap, 64, 0), 0));
	EXPECT_ERROR(ENOENT, ralloc_topic_remove(self->heap, "topic"));
	EXPECT_ERROR(EAGAIN, !ralloc_topic_receive(open_subscriber(self->heap), 0));
}

TEST_F(heap, subscribers_that_join_a_busy_topic_get_no_gap)
{
	struct ralloc_topic *out = open_publisher(self->heap, OPTIONS(.history = 2));
	pid_t pid;

	SPAWN(pid)
		send_range(self->heap, out, 0, UINT64_MAX);
	for (int i = 0; i < 100; i++) {
		struct ralloc_topic *in = open_subscriber(self->heap);
		const struct note *note = ralloc_topic_receive(in, 10000);

		ASSERT_NE(NULL, note);
		ASSERT_TRUE(receive_range(in, note->number + 1, note->number + 40));
		ASSERT_TRUE(note_is(note, note->number));
		ralloc_topic_close(in);
	}
	ASSERT_TRUE(kill_and_wait(pid));
	EXPECT_EQ(2 * 64, settled_live(self->heap));
}

TEST_F(heap, epoll_sees_every_edge_on_every_subscriber)
{
	struct ralloc_topic *in[2] = { open_subscriber(self->heap), open_subscriber(self->heap) };
	struct ralloc_topic *out = open_publisher(self->heap, NULL);
	struct epoll_event events[2] = { { .events = EPOLLIN | EPOLLET } };
	int epoll = epoll_create1(0);

	for (int i = 0; i < 2; i++)
		ASSERT_EQ(0, epoll_ctl(epoll, EPOLL_CTL_ADD, ralloc_topic_fd(in[i]), events));
	for (int i = 0; i < 10; i++) {
		ASSERT_TRUE(send_range(self->heap, out, i, i + 1));
		ASSERT_EQ(2, epoll_wait(epoll, events, 2, 0));
		ASSERT_TRUE(receive_range(in[0], i, i + 1) && receive_range(in[1], i, i + 1));
	}
	EXPECT_EQ(0, epoll_wait(epoll, events, 2, 0));
	ASSERT_EQ(0, ralloc_topic_shutdown(out));
	EXPECT_EQ(2, epoll_wait(epoll, events, 2, 0));
}

/* A few calls can refill a cache that the GC has trimmed. */
TEST_F(heap, a_busy_topic_makes_no_system_call_for_a_message)
{
	int count;
	pid_t pid;

	SPAWN(pid) {
		struct ralloc_topic *out = open_publisher(self->heap, NULL);
		struct ralloc_topic *in = open_subscriber(self->heap);

		MUST(!pin_to_cpu(0));
		for (int i = 0; i < 30000; i++) {
			if (i == 10000)
				begin_counting_system_calls();
			MUST(send_range(self->heap, out, i, i + 1) && receive_range(in, i, i + 1));
		}
		end_counting_system_calls();
	}
	count = count_system_calls(pid);
	EXPECT_TRUE(count >= 0 && count < 100)
		TH_LOG("%d system calls", count);
}

struct thread_state {
	struct ralloc_heap *heap;
	struct ralloc_topic *topic;
	uint64_t sum;
};

static void *publish_in_thread(void *arg)
{
	struct thread_state *state = arg;

	MUST(send_range(state->heap, state->topic, 0, 2000));
	return NULL;
}

static void *subscribe_in_thread(void *arg)
{
	struct thread_state *state = arg;
	const struct note *note;

	while ((note = ralloc_topic_receive(state->topic, -1))) {
		__atomic_fetch_add(&state->sum, note->number, __ATOMIC_RELAXED);
		MUST(note_is(note, note->number) && !ralloc_topic_release(state->topic, note));
	}
	return NULL;
}

TEST_F(heap, threads_share_endpoints)
{
	struct thread_state out = { self->heap, open_publisher(self->heap, OPTIONS(.capacity = 8)), 0 };
	struct thread_state in = { self->heap, open_subscriber(self->heap), 0 };
	pthread_t threads[6];

	for (int i = 0; i < 6; i++)
		ASSERT_EQ(0, pthread_create(&threads[i], NULL, i < 3 ? publish_in_thread :
					    subscribe_in_thread, i < 3 ? &out : &in));
	for (int i = 0; i < 6; i++) {
		if (i == 3)
			ASSERT_EQ(0, ralloc_topic_shutdown(out.topic));
		pthread_join(threads[i], NULL);
	}
	EXPECT_EQ(3 * 2000 * 1999 / 2, in.sum);
	EXPECT_EQ(0, settled_live(self->heap));
}

TEST_F(heap, a_read_only_subscriber_can_write_only_its_holds)
{
	struct ralloc_heap *reader = open_read_only(self->heap);
	struct ralloc_topic *out, *in, *other;
	struct ralloc_holds *holds;
	void *cells;
	int fd;

	EXPECT_ERROR(ENOENT, !open_subscriber(reader));
	out = open_publisher(self->heap, OPTIONS(.capacity = 2));
	EXPECT_ERROR(EROFS, !open_publisher(reader, NULL));
	EXPECT_ERROR(EROFS, ralloc_topic_remove(reader, "topic"));
	in = open_subscriber(reader);
	fd = ralloc_topic_fd(in);
	EXPECT_ERROR(EACCES, mmap(NULL, 4096, PROT_WRITE, MAP_SHARED, fd, 0) == MAP_FAILED);
	cells = mmap(NULL, 4096, PROT_READ, MAP_SHARED, fd, RALLOC_STREAM_MMAP_CELLS(9));
	EXPECT_ERROR(EACCES, mprotect(cells, 4096, PROT_WRITE));
	EXPECT_ERROR(EINVAL, mmap(NULL, 4096, PROT_READ, MAP_SHARED, fd,
				  RALLOC_STREAM_MMAP_SUBSCRIBERS) == MAP_FAILED);

	/* A mapping that outlives its endpoint does not reach the next one with that index. */
	holds = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd, RALLOC_STREAM_MMAP_HOLDS);
	ASSERT_TRUE(send_range(self->heap, out, 0, 1));
	ralloc_topic_close(in);
	other = open_subscriber(self->heap);
	holds->cursor = 1;
	for (int i = 0; i < 100; i++)
		ASSERT_TRUE(send_range(self->heap, out, i, i + 1) && receive_range(other, i, i + 1));
}

TEST_F(heap, bad_input_has_its_own_error_and_changes_nothing)
{
	struct ralloc_topic *out = open_publisher(self->heap, OPTIONS(.capacity = 4));
	struct ralloc_topic *in[2] = { open_subscriber(self->heap),
				       open_subscriber(open_read_only(self->heap)) };
	struct note *note = new_note(self->heap, 64, 0), *owned = new_note(self->heap, 64, 1);

	EXPECT_ERROR(EEXIST, !open_publisher(self->heap, OPTIONS(.capacity = 5)));
	EXPECT_ERROR(EEXIST, !open_publisher(self->heap, OPTIONS(.history = 1)));
	EXPECT_ERROR(EEXIST, !open_publisher(self->heap, OPTIONS(.flags = RALLOC_TOPIC_DROP_OLDEST)));
	EXPECT_ERROR(EEXIST, !ralloc_topic_open(self->heap, "topic", O_CREAT | O_EXCL, NULL));
	EXPECT_ERROR(ERANGE, !open_publisher(self->heap, OPTIONS(.capacity = 4, .history = 5)));
	EXPECT_ERROR(ERANGE, !open_publisher(self->heap,
					     OPTIONS(.capacity = RALLOC_MAX_TOPIC_CAPACITY + 1)));
	EXPECT_ERROR(EOPNOTSUPP, !open_publisher(self->heap, OPTIONS(.flags = 2)));
	EXPECT_ERROR(EOPNOTSUPP, !open_publisher(self->heap, OPTIONS(.reserved[0] = 1)));
	EXPECT_ERROR(EOPNOTSUPP, !ralloc_topic_open(self->heap, "topic", O_RDWR, NULL));
	EXPECT_ERROR(EILSEQ, !ralloc_topic_open(self->heap, NULL, O_RDONLY, NULL));
	EXPECT_ERROR(EPROTOTYPE, !ralloc_queue_open(self->heap, "topic", O_RDONLY, NULL));
	EXPECT_ERROR(EPROTOTYPE, !ralloc_channel_open(self->heap, "topic", O_RDONLY, 0));
	EXPECT_ERROR(EPROTOTYPE, ralloc_queue_remove(self->heap, "topic"));
	EXPECT_ERROR(EPROTOTYPE, ralloc_channel_discard(self->heap, "topic") < 0);
	EXPECT_ERROR(EBADF, ralloc_topic_send(in[0], note, 0));
	EXPECT_ERROR(EBADF, !ralloc_topic_receive(out, 0));
	EXPECT_ERROR(EBADF, ralloc_topic_shutdown(in[0]));
	EXPECT_ERROR(ENXIO, ralloc_topic_send(out, &note, 0));
	EXPECT_ERROR(EINVAL, ralloc_topic_send(out, note + 1, 0));

	ASSERT_EQ(0, ralloc_topic_send(out, note, 0));
	EXPECT_ERROR(EALREADY, ralloc_topic_send(out, note, 0));
	EXPECT_ERROR(EALREADY, ralloc_free(self->heap, note));
	for (int i = 0; i < 2; i++) {
		EXPECT_ERROR(EALREADY, ralloc_topic_release(in[i], note));
		ASSERT_EQ(note, ralloc_topic_receive(in[i], 0));
		EXPECT_ERROR(ENXIO, ralloc_topic_release(in[i], NULL));
		EXPECT_ERROR(ENXIO, ralloc_topic_release(in[i], &note));
		EXPECT_ERROR(EINVAL, ralloc_topic_release(in[i], (char *)note + 1));
		EXPECT_ERROR(EPERM, ralloc_topic_release(in[i], owned));
		EXPECT_EQ(2 * 64, settled_live(self->heap));
		EXPECT_EQ(0, ralloc_topic_release(in[i], note));
		EXPECT_ERROR(EALREADY, ralloc_topic_release(in[i], note));
	}
	EXPECT_EQ(64, settled_live(self->heap));
}

TEST_HARNESS_MAIN
