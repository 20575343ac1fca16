// SPDX-License-Identifier: MIT
/* Kill and stop a member at each instruction of the operations of a work queue. */
#include "driver.h"
#include "shared/common.h"

/* More jobs than the ring has cells. */
#define LAP_JOBS	520
#define INITIAL_CELLS	4096

/* The test's endpoints. The tracee inherits them, and so gets its own. */
static struct ralloc_queue *in, *out;
/* How often the test has met the job under test while the tracee was stopped. */
static int early_count;
static pid_t producer_pid;

static void open_queue(unsigned int capacity)
{
	out = ralloc_queue_open(heap, "queue", O_WRONLY | O_EXCL,
				&(struct ralloc_queue_options) { .capacity = capacity });
	in = ralloc_queue_open(heap, "queue", O_RDONLY, NULL);
	MUST(in && out);
	early_count = 0;
}

static void close_queue(void)
{
	ralloc_queue_close(in);
	ralloc_queue_close(out);
}

static void put_note(uint64_t number)
{
	MUST(!ralloc_queue_put(out, new_note(heap, SIZE, number), 0));
}

/* Acknowledge all jobs. Returns the attempts of the one that is not OTHER, or zero. */
static int drain_queue(void)
{
	struct note *note;
	int attempts = 0;

	while ((note = ralloc_queue_claim(in, 0))) {
		MUST(note_is(note, note->number) && (note->number == OTHER || !attempts));
		if (note->number != OTHER)
			attempts = ralloc_queue_get_attempts(in, note);
		MUST(!ralloc_queue_ack(in, note));
	}
	MUST(errno == EAGAIN || errno == EPIPE);
	return attempts;
}

/* Other endpoints go round the whole ring, wherever the tracee is. */
static void lap_ring(void)
{
	for (int i = 0; i < LAP_JOBS; i++) {
		early_count += !!drain_queue();
		put_note(OTHER);
	}
	early_count += !!drain_queue();
}

static void setup_put(void)
{
	open_queue(2);
	arm_wakeup(ralloc_queue_fd(in));
}

static void prepare_first_put(void)
{
	MUST(ralloc_queue_fd(out) >= 0);
	make_object();
}

/* A producer's first put takes the slow path. */
static void prepare_put(void)
{
	put_note(OTHER);
	drain_queue();
	make_object();
}

static void put_object(void)
{
	MUST(!ralloc_queue_put(out, object, 0));
}

static bool object_was_put(void)
{
	bool woken = was_woken();
	int attempts = drain_queue();

	MUST(woken == !!attempts && attempts + early_count <= 1);
	return attempts + early_count;
}

static void setup_last_cell(void)
{
	open_queue(1);
	arm_wakeup(ralloc_queue_fd(in));
}

/* If the tracee has filled the queue, another producer's wait wakes the consumers. */
static void wait_for_space(void)
{
	MUST(poll_once(ralloc_queue_fd(out), POLLOUT, 0) || was_woken());
}

static void wait_for_job(void)
{
	MUST(poll_once(ralloc_queue_fd(in), POLLIN, 0) || was_woken());
}

static void setup_unlimited(void)
{
	open_queue(RALLOC_QUEUE_UNLIMITED);
}

static void setup_unlimited_job(void)
{
	setup_unlimited();
	put_note(OLD);
}

static void setup_growth(void)
{
	setup_unlimited();
	for (int i = 0; i < INITIAL_CELLS; i++)
		put_note(OTHER);
}

static void grow_ring(void)
{
	for (int i = 0; i < INITIAL_CELLS + 1; i++)
		put_note(OTHER);
}

static void put_other(void)
{
	put_note(OTHER);
}

static bool object_was_put_once(void)
{
	return drain_queue();
}

static void setup_job(void)
{
	open_queue(1);
	put_note(OLD);
	arm_wakeup(ralloc_queue_fd(out));
}

static void attach_consumer(void)
{
	MUST(ralloc_queue_fd(in) >= 0);
}

static void claim_object(void)
{
	object = ralloc_queue_claim(in, 0);
}

static void verify_claim(void)
{
	MUST(!object || note_is(object, object->number));
}

/* The job is never lost and never doubled. The tracee's claim counts as an attempt. */
static bool object_was_claimed(void)
{
	bool woken = was_woken();
	int attempts = drain_queue();

	MUST(!!attempts + early_count == 1 && (attempts != 2 || woken));
	return attempts == 2;
}

static bool job_survived(void)
{
	int attempts = drain_queue();

	MUST(!!attempts + early_count == 1);
	return attempts == 2;
}

static void setup_living_producer(void)
{
	open_queue(2);
	SPAWN(producer_pid) {
		put_note(OLD);
		stop_self();
	}
	MUST(await_stop(producer_pid));
}

static void kill_producer(void)
{
	struct ralloc_departure departure;

	if (producer_pid)
		MUST(kill_and_wait(producer_pid) && !ralloc_next_departure(watch_fd, &departure));
	producer_pid = 0;
}

static void lap_ring_and_kill_producer(void)
{
	lap_ring();
	kill_producer();
}

static void teardown_living_producer(void)
{
	kill_producer();
	close_queue();
}

static void setup_retry(void)
{
	setup_job();
	MUST(!ralloc_queue_nack(in, ralloc_queue_claim(in, 0)));
}

static bool retry_was_claimed(void)
{
	int attempts = drain_queue();

	MUST(attempts == 2 || attempts == 3);
	return attempts == 3;
}

static void ack_object(void)
{
	MUST(!ralloc_queue_ack(in, object));
}

static void setup_large_job(void)
{
	open_queue(1);
	MUST(!ralloc_queue_put(out, new_note(heap, 300 * KiB, OLD), 0));
}

static void setup_last_job(void)
{
	open_queue(1);
	put_note(OLD);
	MUST(!ralloc_queue_shutdown(out));
}

static void remove_queue(void)
{
	MUST(!ralloc_queue_remove(heap, "queue"));
	close_queue();
}

static bool object_was_acknowledged(void)
{
	return !drain_queue();
}

static void nack_object(void)
{
	MUST(!ralloc_queue_nack(in, object));
}

/* A rejection and a death have the same effect, and it happens once. */
static void check_one_retry(void)
{
	MUST(drain_queue() == 2);
	close_queue();
}

static void shut_down_queue(void)
{
	MUST(!ralloc_queue_shutdown(out));
}

static bool queue_was_shut_down(void)
{
	bool woken = was_woken();

	drain_queue();
	MUST(woken == (errno == EPIPE));
	return woken;
}

SCENARIO(put, .setup = setup_put, .prepare = prepare_put, .operation = put_object,
	 .while_stopped = lap_ring, .check_outcome = object_was_put, .teardown = close_queue)

SCENARIO(claim_beside_other_consumers, .setup = setup_job, .prepare = attach_consumer,
	 .operation = claim_object, .before_kill = lap_ring, .while_stopped = lap_ring,
	 .verify = verify_claim, .check_outcome = job_survived, .teardown = close_queue)

SCENARIO(ack, .setup = setup_job, .prepare = claim_object, .operation = ack_object,
	 .while_stopped = lap_ring, .check_outcome = object_was_acknowledged, .teardown = close_queue)

SCENARIO(put_that_fills_the_queue, .setup = setup_last_cell, .prepare = prepare_first_put,
	 .operation = put_object, .while_stopped = wait_for_space, .check_outcome = object_was_put,
	 .teardown = close_queue)

SCENARIO(first_put, .setup = setup_put, .prepare = prepare_first_put, .operation = put_object,
	 .before_kill = lap_ring, .while_stopped = lap_ring, .check_outcome = object_was_put,
	 .teardown = close_queue)

SCENARIO(put_that_grows_the_ring, .setup = setup_growth, .prepare = prepare_first_put,
	 .operation = put_object, .while_stopped = put_other, .check_outcome = object_was_put_once,
	 .teardown = close_queue, .max_visits = 1)

SCENARIO(put_while_the_ring_grows, .setup = setup_unlimited, .prepare = prepare_put,
	 .operation = put_object, .while_stopped = grow_ring, .check_outcome = object_was_put_once,
	 .teardown = close_queue)

SCENARIO(claim_while_the_ring_grows, .setup = setup_unlimited_job, .prepare = attach_consumer,
	 .operation = claim_object, .while_stopped = grow_ring, .verify = verify_old,
	 .check_outcome = job_survived, .teardown = close_queue)

SCENARIO(claim, .setup = setup_job, .prepare = attach_consumer, .operation = claim_object,
	 .while_stopped = wait_for_job, .verify = verify_old, .check_outcome = object_was_claimed,
	 .teardown = close_queue)

SCENARIO(claim_while_the_producer_dies, .setup = setup_living_producer, .prepare = attach_consumer,
	 .operation = claim_object, .before_kill = kill_producer,
	 .while_stopped = lap_ring_and_kill_producer, .verify = verify_claim,
	 .check_outcome = job_survived, .teardown = teardown_living_producer)

SCENARIO(claim_retry, .setup = setup_retry, .prepare = attach_consumer, .operation = claim_object,
	 .verify = verify_old, .check_outcome = retry_was_claimed, .teardown = close_queue)

/* This is also all of ralloc_queue_take(). */
SCENARIO(ack_large, .setup = setup_large_job, .prepare = claim_object, .operation = ack_object,
	 .check_outcome = object_was_acknowledged, .teardown = close_queue, .max_visits = 2)

SCENARIO(ack_last_job, .setup = setup_last_job, .prepare = claim_object, .operation = ack_object,
	 .check_outcome = object_was_acknowledged, .teardown = remove_queue)

SCENARIO(nack, .setup = setup_job, .prepare = claim_object, .operation = nack_object,
	 .teardown = check_one_retry)

SCENARIO(shutdown, .setup = setup_put, .prepare = prepare_first_put, .operation = shut_down_queue,
	 .check_outcome = queue_was_shut_down, .teardown = remove_queue)

TEST_HARNESS_MAIN
