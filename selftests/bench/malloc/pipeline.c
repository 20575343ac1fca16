// SPDX-License-Identifier: MIT
/*
 * pipeline BATCH_COUNT: a threaded producer-consumer program. Each producer formats
 * BATCH_COUNT batches of records and puts them in a bounded queue. Consumers checksum
 * the records, keep the latest in a cache and free those that they evict. It prints the
 * checksum, which does not depend on scheduling.
 */
#include <err.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>

#include "support/basics.h"

#define THREAD_PAIRS	2
#define BATCH_LENGTH	200
#define QUEUE_LENGTH	16
#define CACHE_SLOTS	8192
#define PAYLOAD_BITS	12

struct record {
	struct record *next;
	char *key;
	unsigned char *payload;
	size_t payload_size;
	uint32_t id;
};

struct worker {
	pthread_t thread;
	uint64_t seed;
	uint64_t checksum;
	struct record *cache[CACHE_SLOTS];
};

static struct {
	pthread_mutex_t lock;
	sem_t free_slots, used_slots;
	unsigned int head, tail;
	struct record *batches[QUEUE_LENGTH];
} queue = { .lock = PTHREAD_MUTEX_INITIALIZER };

static long batch_count;

static void enqueue_batch(struct record *batch)
{
	sem_wait(&queue.free_slots);
	pthread_mutex_lock(&queue.lock);
	queue.batches[queue.tail++ % QUEUE_LENGTH] = batch;
	pthread_mutex_unlock(&queue.lock);
	sem_post(&queue.used_slots);
}

static struct record *dequeue_batch(void)
{
	struct record *batch;

	sem_wait(&queue.used_slots);
	pthread_mutex_lock(&queue.lock);
	batch = queue.batches[queue.head++ % QUEUE_LENGTH];
	pthread_mutex_unlock(&queue.lock);
	sem_post(&queue.free_slots);
	return batch;
}

static struct record *create_record(uint64_t *seed, struct record *next)
{
	struct record *record = malloc(sizeof(*record));
	size_t payload_size = random_size(seed, PAYLOAD_BITS);
	uint32_t id = random_below(seed, UINT32_MAX);
	char key[32];

	if (!record)
		err(1, "cannot allocate a record");
	snprintf(key, sizeof(key), "client/%u", id);
	*record = (struct record) { next, strdup(key), malloc(payload_size), payload_size, id };
	if (!record->key || !record->payload)
		err(1, "cannot allocate a key and a payload of %zu bytes", payload_size);
	memset(record->payload, id, payload_size);
	return record;
}

static void free_record(struct record *record)
{
	if (!record)
		return;
	free(record->key);
	free(record->payload);
	free(record);
}

static uint64_t checksum_record(const struct record *record)
{
	uint64_t checksum = strlen(record->key);

	for (size_t offset = 0; offset < record->payload_size; offset += 16)
		checksum = checksum * 31 + record->payload[offset];
	return checksum;
}

static void *produce_batches(void *argument)
{
	struct worker *worker = argument;

	for (long i = 0; i < batch_count; i++) {
		struct record *batch = NULL;

		for (int length = 0; length < BATCH_LENGTH; length++)
			batch = create_record(&worker->seed, batch);
		enqueue_batch(batch);
	}
	return NULL;
}

static void *consume_batches(void *argument)
{
	struct worker *worker = argument;

	for (long i = 0; i < batch_count; i++)
		for (struct record *record = dequeue_batch(); record; record = record->next) {
			struct record **slot = &worker->cache[record->id % CACHE_SLOTS];

			worker->checksum += checksum_record(record);
			free_record(*slot);
			*slot = record;
		}
	return NULL;
}

int main(int argc, char **argv)
{
	static struct worker workers[2 * THREAD_PAIRS];
	uint64_t checksum = 0;

	batch_count = argc == 2 ? atol(argv[1]) : 0;
	if (batch_count <= 0)
		errx(2, "usage: pipeline BATCH_COUNT");
	sem_init(&queue.free_slots, 0, QUEUE_LENGTH);
	sem_init(&queue.used_slots, 0, 0);
	for (int i = 0; i < 2 * THREAD_PAIRS; i++) {
		workers[i].seed = i;
		if (pthread_create(&workers[i].thread, NULL,
				   i % 2 ? consume_batches : produce_batches, &workers[i]))
			errx(1, "cannot create thread %d", i);
	}
	for (int i = 0; i < 2 * THREAD_PAIRS; i++) {
		pthread_join(workers[i].thread, NULL);
		checksum += workers[i].checksum;
	}
	printf("%016llx\n", (unsigned long long)checksum);
	return 0;
}
