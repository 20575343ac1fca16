// SPDX-License-Identifier: MIT
/* Kill and stop a member at each instruction of publishing, receiving and releasing. */
#include <ralloc/stream.h>

#include "driver.h"
#include "shared/common.h"

/* More messages than the ring has cells. */
#define LAP_MESSAGES	520
#define CAPACITY	4

/* The test's endpoints. The tracee inherits @out, and so gets its own. */
static struct ralloc_topic *in, *out;
static struct ralloc_topic *tracee_in;
/* How often the test has received NEW. */
static int received_count;

static void open_topic(unsigned int flags, unsigned int history)
{
	out = ralloc_topic_open(heap, "topic", O_WRONLY | O_EXCL, &(struct ralloc_topic_options) {
		.flags = flags, .capacity = CAPACITY, .history = history });
	in = ralloc_topic_open(heap, "topic", O_RDONLY, NULL);
	MUST(in && out);
	received_count = 0;
}

static void remove_topic(void)
{
	MUST(!ralloc_topic_remove(heap, "topic"));
	ralloc_topic_close(in);
	ralloc_topic_close(out);
}

static void send_note(uint64_t number)
{
	MUST(!ralloc_topic_send(out, new_note(heap, SIZE, number), 0));
}

static void drain_topic(void)
{
	const struct note *note;

	while ((note = ralloc_topic_receive(in, 0))) {
		received_count += note->number == NEW;
		MUST(note_is(note, note->number) && !ralloc_topic_release(in, note));
	}
	MUST(errno == EAGAIN);
}

/* Another publisher goes round the whole ring, and frees what it can. */
static void lap_ring(void)
{
	for (int i = 0; i < LAP_MESSAGES; i++) {
		send_note(OTHER);
		drain_topic();
	}
}

static void setup_send(void)
{
	open_topic(0, 0);
	arm_wakeup(ralloc_topic_fd(in));
}

/* A publisher's first send takes the slow path. */
static void prepare_send(void)
{
	send_note(OTHER);
	make_object();
}

/* No send starts the module's timer, which would free the message during the slow traced run. */
static void setup_released_message(void)
{
	struct ralloc_stream_header *header;

	open_topic(0, 0);
	header = mmap(NULL, sizeof(*header), PROT_WRITE, MAP_SHARED, ralloc_topic_fd(out), 0);
	MUST(header != MAP_FAILED);
	header->watched = 1;
	munmap(header, sizeof(*header));
	send_note(OLD);
	drain_topic();
	arm_wakeup(ralloc_topic_fd(in));
}

static void prepare_first_send(void)
{
	MUST(ralloc_topic_fd(out) >= 0);
	make_object();
}

static void send_object(void)
{
	MUST(!ralloc_topic_send(out, object, 0));
}

static bool object_was_sent(void)
{
	bool woken = was_woken();
	int early_count = received_count;

	drain_topic();
	MUST(received_count <= 1 && (received_count == early_count || woken));
	return received_count;
}

static void setup_history(void)
{
	open_topic(0, 1);
	send_note(OLD);
}

static void setup_dropping_history(void)
{
	open_topic(RALLOC_TOPIC_DROP_OLDEST, 1);
	send_note(OLD);
}

/* The tracee is a read-only member, and no other. */
static void open_subscriber(void)
{
	tracee_in = ralloc_topic_open(ralloc_import(ralloc_export(heap, O_RDONLY)), "topic",
				      O_RDONLY, NULL);
	MUST(tracee_in);
}

static void receive_object(void)
{
	object = (struct note *)ralloc_topic_receive(tracee_in, 0);
}

/* The tracee holds the publisher back only by the capacity, and keeps its message. */
static void fill_subscriber(void)
{
	for (int i = 1; i < CAPACITY; i++)
		send_note(OTHER);
	drain_topic();
}

/* The probes that the driver has allocated would show in a message that has been freed. */
static void verify_old_or_lost(void)
{
	struct ralloc_topic_stats stats;

	MUST(!ralloc_topic_get_stats(tracee_in, &stats));
	MUST(note_is(object, OLD) || (note_is(object, OTHER) && stats.lost_count));
}

static void prepare_release(void)
{
	open_subscriber();
	receive_object();
}

static void release_object(void)
{
	MUST(!ralloc_topic_release(tracee_in, object));
}

/* With the tracee gone, only the history is left, and the publisher is not blocked. */
static void check_unblocked(void)
{
	drain_topic();
	lap_ring();
	remove_topic();
}

SCENARIO(send, .setup = setup_send, .prepare = prepare_send, .operation = send_object,
	 .while_stopped = lap_ring, .check_outcome = object_was_sent, .teardown = remove_topic)

SCENARIO(receive_while_overrun, .setup = setup_dropping_history, .prepare = open_subscriber,
	 .operation = receive_object, .while_stopped = lap_ring, .verify = verify_old_or_lost,
	 .teardown = remove_topic)

SCENARIO(send_that_frees, .setup = setup_released_message, .prepare = prepare_first_send,
	 .operation = send_object, .check_outcome = object_was_sent, .teardown = remove_topic,
	 .max_visits = 2)

SCENARIO(send_that_frees_beside_another_publisher, .setup = setup_released_message,
	 .prepare = prepare_first_send, .operation = send_object, .before_kill = lap_ring,
	 .while_stopped = lap_ring, .check_outcome = object_was_sent, .teardown = remove_topic,
	 .max_visits = 2)

SCENARIO(receive, .setup = setup_history, .prepare = open_subscriber, .operation = receive_object,
	 .before_kill = fill_subscriber, .while_stopped = fill_subscriber, .verify = verify_old,
	 .teardown = check_unblocked)

SCENARIO(release, .setup = setup_dropping_history, .prepare = prepare_release,
	 .operation = release_object, .before_kill = lap_ring, .while_stopped = lap_ring,
	 .teardown = remove_topic)

TEST_HARNESS_MAIN
