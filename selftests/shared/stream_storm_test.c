// SPDX-License-Identifier: MIT
/*
 * Members use a work queue and two topics while they are killed at random. No job may be lost,
 * no subscriber may see a gap or a damaged message, and nothing may leak.
 */
#include "storm.h"

#define MAX_HELD	4
#define MAX_GENERATIONS	(1 << 20)
#define MAX_JOBS	(1 << 26)

enum { RELIABLE, DROPPING, TOPIC_COUNT };
/* The states of a job, in the order in which they are recorded. */
enum { PUT = 1, PROCESSED = 2 };

struct worker {
	uint64_t random, generation, sent_counts[TOPIC_COUNT];
	struct ralloc_queue *producer, *consumer, *dead_letters;
	struct ralloc_topic *publishers[TOPIC_COUNT], *subscribers[TOPIC_COUNT];
	struct note *jobs[MAX_HELD];
	const struct note *messages[TOPIC_COUNT][MAX_HELD];
	uint64_t job_numbers[MAX_HELD], message_numbers[TOPIC_COUNT][MAX_HELD];
	uint32_t *last_received[TOPIC_COUNT];	/* by the publisher's generation */
};

static const char *const topic_names[TOPIC_COUNT] = { "reliable", "dropping" };
static const struct ralloc_topic_options topic_options[TOPIC_COUNT] = {
	{ .capacity = 2048, .history = 3 },
	{ .flags = RALLOC_TOPIC_DROP_OLDEST, .capacity = 4 },
};
static const struct ralloc_queue_options queue_options = { .capacity = 64, .max_attempts = 2 };
static const struct ralloc_queue_options dead_options = { .flags = RALLOC_QUEUE_DEAD_LETTERS };

static struct ralloc_heap *heap;
static struct {
	atomic_ulong operations, job_count, retry_count, dead_count, received_counts[TOPIC_COUNT];
	atomic_uchar job_states[MAX_JOBS];
} *totals;

static uint32_t random_choice(struct worker *worker, uint32_t choice_count)
{
	return random_below(&worker->random, choice_count);
}

static struct note *new_random_note(struct worker *worker, uint64_t number)
{
	struct note *note = new_note(heap, random_choice(worker, 500) ?
					     24 + random_size(&worker->random, 10) : 260 * KiB, number);

	MUST(note);
	return note;
}

static int get_random_timeout(struct worker *worker)
{
	return !random_choice(worker, 200);
}

static bool would_block(void)
{
	return errno == EAGAIN || errno == ETIMEDOUT;
}

static void put_job(struct worker *worker)
{
	uint64_t number = totals->job_count++;
	struct note *note = new_random_note(worker, number);

	MUST(number < MAX_JOBS);
	if (ralloc_queue_put(worker->producer, note, get_random_timeout(worker)))
		MUST(would_block() && !ralloc_free(heap, note));
	else
		totals->job_states[number] |= PUT;
}

static void process_job(struct ralloc_queue *queue, struct note *note, uint64_t number, bool take)
{
	MUST(note_is(note, number));
	totals->job_states[number] |= PROCESSED;
	MUST(take ? !ralloc_queue_take(queue, note) && !ralloc_free(heap, note) :
		    !ralloc_queue_ack(queue, note));
}

static void claim_job(struct worker *worker, int i)
{
	struct note *note = ralloc_queue_claim(worker->consumer, get_random_timeout(worker));

	MUST(note || would_block());
	if (!note)
		return;
	worker->jobs[i] = note;
	worker->job_numbers[i] = note->number;
	totals->retry_count += ralloc_queue_get_attempts(worker->consumer, note) == 2;
}

/* Claim a job into entry @i, or else dispose of the one that is there. */
static void consume_job(struct worker *worker, int i)
{
	struct note *note = worker->jobs[i];

	worker->jobs[i] = NULL;
	if (!note)
		claim_job(worker, i);
	else if (random_choice(worker, 16))
		process_job(worker->consumer, note, worker->job_numbers[i], !random_choice(worker, 4));
	else
		MUST(!ralloc_queue_nack(worker->consumer, note));
}

static void consume_all(struct ralloc_queue *queue, atomic_ulong *count)
{
	struct note *note;

	for (; (note = ralloc_queue_claim(queue, 0)); ++*count)
		process_job(queue, note, note->number, false);
	MUST(errno == EAGAIN);
}

static void publish_message(struct worker *worker, int topic)
{
	struct note *note = new_random_note(worker, worker->generation << 32 |
						    (worker->sent_counts[topic] + 1));

	if (ralloc_topic_send(worker->publishers[topic], note, get_random_timeout(worker)))
		MUST(topic == RELIABLE && would_block() && !ralloc_free(heap, note));
	else
		worker->sent_counts[topic]++;
}

/* Replace the message in entry @i with the next. */
static bool receive_message(struct worker *worker, int topic, int i)
{
	const struct note *note = worker->messages[topic][i];
	uint32_t *last, sequence;

	MUST(!note || (note_is(note, worker->message_numbers[topic][i]) &&
		       !ralloc_topic_release(worker->subscribers[topic], note)));
	note = ralloc_topic_receive(worker->subscribers[topic], 0);
	worker->messages[topic][i] = note;
	MUST(note ? note_is(note, note->number) : errno == EAGAIN);
	if (!note)
		return false;
	worker->message_numbers[topic][i] = note->number;
	last = &worker->last_received[topic][note->number >> 32];
	sequence = note->number;
	MUST(sequence > *last && (topic == DROPPING || !*last || sequence == *last + 1));
	*last = sequence;
	totals->received_counts[topic]++;
	return true;
}

static void open_endpoints(struct worker *worker, struct ralloc_heap *subscriber_heap)
{
	worker->producer = ralloc_queue_open(heap, "jobs", O_WRONLY, &queue_options);
	worker->consumer = ralloc_queue_open(heap, "jobs", O_RDONLY, NULL);
	worker->dead_letters = ralloc_queue_open(heap, "jobs", O_RDONLY, &dead_options);
	MUST(worker->producer && worker->consumer && worker->dead_letters);
	for (int i = 0; i < TOPIC_COUNT; i++) {
		worker->publishers[i] = ralloc_topic_open(heap, topic_names[i], O_WRONLY,
							  &topic_options[i]);
		worker->subscribers[i] = ralloc_topic_open(subscriber_heap, topic_names[i], O_RDONLY,
							   NULL);
		worker->last_received[i] = calloc(MAX_GENERATIONS, sizeof(uint32_t));
		MUST(worker->publishers[i] && worker->subscribers[i] && worker->last_received[i]);
	}
}

static void run_worker(int index, uint64_t generation, uint64_t seed)
{
	struct worker worker = { .random = seed, .generation = generation };

	MUST(generation < MAX_GENERATIONS);
	open_endpoints(&worker, index % 4 ? heap : ralloc_import(ralloc_export(heap, O_RDONLY)));
	for (;; totals->operations++) {
		int action = random_choice(&worker, 8), i = random_choice(&worker, MAX_HELD);

		if (action < 1)
			put_job(&worker);
		else if (action < 4)
			consume_job(&worker, i);
		else if (action < 6)
			publish_message(&worker, action % TOPIC_COUNT);
		else
			for (int n = 0; n < 20 && receive_message(&worker, action % TOPIC_COUNT, i); n++)
				;
		if (!random_choice(&worker, 500))
			consume_all(worker.dead_letters, &totals->dead_count);
		if (!random_choice(&worker, 64))
			sched_yield();
	}
}

TEST_F_TIMEOUT(heap, no_job_is_lost_and_nothing_leaks, 86400)
{
	atomic_ulong leftover_count = 0;
	struct ralloc_queue *queue;
	uint64_t lost_count = 0;

	heap = self->heap;
	totals = mmap(NULL, sizeof(*totals), PROT_READ | PROT_WRITE,
		      MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	ASSERT_NE(MAP_FAILED, totals);
	kill_at_random(heap, run_worker, &totals->operations);

	ASSERT_EQ(0, ralloc_trim(heap));
	for (int dead = 0; dead < 2; dead++) {
		queue = ralloc_queue_open(heap, "jobs", O_RDONLY, dead ? &dead_options : NULL);
		consume_all(queue, &leftover_count);
		ralloc_queue_close(queue);
	}
	for (uint64_t i = 0; i < totals->job_count; i++)
		lost_count += totals->job_states[i] == PUT;
	TH_LOG("%lu jobs, %lu retries, %lu dead letters; %lu and %lu messages received",
	       totals->job_count, totals->retry_count, totals->dead_count,
	       totals->received_counts[RELIABLE], totals->received_counts[DROPPING]);
	EXPECT_TRUE(totals->retry_count && totals->received_counts[RELIABLE] &&
		    totals->received_counts[DROPPING]);
	EXPECT_EQ(0, lost_count);
	EXPECT_EQ(0, ralloc_topic_remove(heap, topic_names[RELIABLE]));
	EXPECT_EQ(0, settled_live(heap));
	EXPECT_EQ(0, stats_of(heap).held);
}

TEST_HARNESS_MAIN
