// SPDX-License-Identifier: MIT
/* Kill and stop a member at each instruction of sending and receiving. */
#include "driver.h"
#include "shared/common.h"

static struct ralloc_channel *in, *out;
/* What the test has received while the tracee was stopped. */
static struct note *early_message;
static bool test_has_sent;

static void open_receiver(void)
{
	in = ralloc_channel_open(heap, "channel", O_RDONLY, 2);
	MUST(in);
}

static void open_sender(void)
{
	out = ralloc_channel_open(heap, "channel", O_WRONLY, 2);
	MUST(out);
}

static bool receive_note(uint64_t number)
{
	struct note *note = ralloc_receive(in, 0);

	MUST(note ? note_is(note, number) && !ralloc_free(heap, note) : errno == EAGAIN);
	return note;
}

static void setup_send(void)
{
	open_receiver();
	arm_wakeup(ralloc_channel_fd(in));
}

/* Another sender on the tracee's own channel gets through, before or after it. */
static void send_from_second_sender(void)
{
	struct note *note = new_note(heap, SIZE, OTHER), *received;

	open_sender();
	MUST(!ralloc_send(out, note, 0));
	while ((received = ralloc_receive(in, 0)) != note) {
		MUST(note_is(received, NEW) && !early_message);
		early_message = received;
	}
	ralloc_free(heap, note);
	ralloc_channel_close(out);
}

static void prepare_send(void)
{
	open_sender();
	make_object();
}

static void send_object(void)
{
	MUST(!ralloc_send(out, object, 0));
}

static bool object_was_sent(void)
{
	bool woken = was_woken(), sent = receive_note(NEW);

	MUST(woken == sent && !receive_note(NEW));
	MUST(!early_message ||
	     (!sent && note_is(early_message, NEW) && !ralloc_free(heap, early_message)));
	early_message = NULL;
	ralloc_channel_close(in);
	return sent;
}

static void setup_send_plain(void)
{
	setup_send();
	object = write_note(ralloc_alloc(heap, SIZE), SIZE, NEW);
}

/* The test sends the tracee's object too. Exactly one of the two sends succeeds. */
static void send_same_object(void)
{
	test_has_sent = !ralloc_send(side_out, object, 0);
	MUST(test_has_sent ? ralloc_receive(side_in, 0) == object : errno == EALREADY);
}

static void try_send_object(void)
{
	MUST(!ralloc_send(out, object, 0) || errno == EPERM);
}

/* An object that nobody has sent is still plain. */
static bool object_was_sent_once(void)
{
	bool sent = object_was_sent();

	MUST(!(sent && test_has_sent));
	MUST(sent || (note_is(object, NEW) && !ralloc_free(heap, object)));
	test_has_sent = false;
	return sent;
}

static void setup_receive(void)
{
	open_sender();
	MUST(!ralloc_send(out, new_note(heap, SIZE, OLD), 0));
	MUST(!ralloc_send(out, new_note(heap, SIZE, NEW), 0));
	arm_wakeup(ralloc_channel_fd(out));
}

/* The messages are those of a sender that has been swept. */
static void setup_receive_from_dead(void)
{
	struct ralloc_departure departure;
	pid_t pid;

	SPAWN(pid) {
		open_sender();
		MUST(!ralloc_send(out, new_note(heap, SIZE, OLD), 0));
		MUST(!ralloc_send(out, new_note(heap, SIZE, NEW), 0));
	}
	MUST(!exit_status(pid) && !ralloc_next_departure(watch_fd, &departure));
}

static bool first_object_was_received(void)
{
	struct note *note;
	bool received;

	open_receiver();
	note = ralloc_receive(in, 0);
	received = note_is(note, NEW);
	MUST(received || (note_is(note, OLD) && receive_note(NEW)));
	MUST(!ralloc_free(heap, note) && !receive_note(NEW));
	ralloc_channel_close(in);
	return received;
}

static void receive_object(void)
{
	object = ralloc_receive(in, 0);
}

static bool object_was_received(void)
{
	bool received = was_woken();

	open_receiver();
	MUST((received || receive_note(OLD)) && receive_note(NEW) && !receive_note(NEW));
	ralloc_channel_close(in);
	ralloc_channel_close(out);
	return received;
}

TEST_F_TIMEOUT(heap, send, 600)
{
	test_each_instruction(self->heap, &(struct scenario) {
		.setup = setup_send,
		.prepare = prepare_send,
		.operation = send_object,
		.while_stopped = send_from_second_sender,
		.check_outcome = object_was_sent,
	});
}

/* A sender's first send takes the slow path. */
static void prepare_second_send(void)
{
	prepare_send();
	MUST(!ralloc_send(out, new_note(heap, SIZE, OLD), 0));
}

static bool second_object_was_sent(void)
{
	MUST(receive_note(OLD));
	return object_was_sent();
}

SCENARIO(second_send, .setup = setup_send, .prepare = prepare_second_send, .operation = send_object,
	 .check_outcome = second_object_was_sent)

TEST_F_TIMEOUT(heap, send_plain, 600)
{
	test_each_instruction(self->heap, &(struct scenario) {
		.setup = setup_send_plain,
		.prepare = open_sender,
		.operation = try_send_object,
		.while_stopped = send_same_object,
		.check_outcome = object_was_sent_once,
	});
}

TEST_F_TIMEOUT(heap, receive_from_dead_sender, 600)
{
	test_each_instruction(self->heap, &(struct scenario) {
		.setup = setup_receive_from_dead,
		.prepare = open_receiver,
		.operation = receive_object,
		.verify = verify_old,
		.check_outcome = first_object_was_received,
	});
}

TEST_F_TIMEOUT(heap, receive, 600)
{
	test_each_instruction(self->heap, &(struct scenario) {
		.setup = setup_receive,
		.prepare = open_receiver,
		.operation = receive_object,
		.verify = verify_old,
		.check_outcome = object_was_received,
	});
}

TEST_HARNESS_MAIN
