// SPDX-License-Identifier: MIT
/*
 * faults STRIDE: on the debug kernel, take each kind of heap through its calls
 * again and again, failing the first kernel allocation or user copy, then the
 * second, and so on, or every STRIDE'th. The calls must succeed or fail cleanly,
 * the heap must stay valid, and its live bytes, the count of heaps and what is left
 * of the user's limits must all be as they should. Prints TAP.
 */
#include <err.h>
#include <errno.h>
#include <ralloc.h>
#include <ralloc_gc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/rseq.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "support/heaps.h"
#include "support/processes.h"
#include "support/system.h"

#define USER		2001
#define PARAMETER(name)	"/sys/module/ralloc/parameters/" name

enum { INJECTED, NOT_INJECTED, WRONG };

static int fail_nth;
/* The result of measure_free_quota() before any failure is injected. */
static size_t free_quota;

static void set_fail_nth(long n)
{
	dprintf(fail_nth, "%ld", n);
}

/* Returns whether the failure had come. */
static bool disarm(void)
{
	char left[32] = "0";

	/* The read itself may be the one to fail. */
	if (pread(fail_nth, left, sizeof(left) - 1, 0) < 0)
		return false;
	while (write(fail_nth, "0", 1) < 0)
		;
	return !atol(left);
}

/* A scenario stops at its first failure. */
#define TRY(succeeded) do {							\
	if (!(succeeded))							\
		stop(__LINE__);							\
} while (0)

static struct ralloc_heap *shared, *reader;
/* What the scenario has of it, or -1 if that is not kept count of. */
static long live = -1;

/* A reply that could not be copied out says nothing of what was done. */
static bool live_bytes_right(int error)
{
	struct ralloc_stats stats;

	return live < 0 || error == EFAULT ||
	       (!ralloc_get_stats(shared, &stats) && stats.live == (uint64_t)live);
}

static __attribute__((noreturn)) void stop(int line)
{
	int error = errno;
	bool injected = disarm();

	/* EPROTO is a failure to read the version, and EAGAIN is madvise()'s ENOMEM. */
	if (line && (!injected || (error != ENOMEM && error != EFAULT && error != EPROTO &&
				   error != EAGAIN)))
		errx(WRONG, "line %d: %s", line, strerror(error));
	if (shared && (ralloc_trim(shared) || ralloc_check(shared) || !live_bytes_right(error)))
		errx(WRONG, "line %d: the heap is not valid", line);
	_exit(injected ? INJECTED : NOT_INJECTED);
}

static int ignore_heap(const struct ralloc_info *info, void *arg)
{
	return info == arg;
}

static int ignore_member(const struct ralloc_member_info *member, void *arg)
{
	return member == arg;
}

static void shared_objects(void)
{
	struct ralloc_options options = { .limit = 32 * MiB };
	struct ralloc_stats stats;
	struct ralloc_info info;
	void *objects[40];

	TRY(shared = ralloc_open("faults", O_CREAT, &options));
	live = 0;
	for (int i = 0; i < 40; i++, live += 48)
		TRY(objects[i] = ralloc_alloc_owned(shared, 48));
	for (int i = 0; i < 40; i++, live -= 48)
		TRY(!ralloc_free(shared, objects[i]));
	TRY(*objects = ralloc_aligned_alloc(shared, 16 * KiB, 20 * KiB));
	live = 20 * KiB;
	TRY(ralloc_free(shared, (char *)*objects + 8) && errno == EINVAL);
	TRY(!ralloc_free(shared, *objects));
	live = 0;
	TRY(!ralloc_trim(shared) && !ralloc_check(shared));
	TRY(!ralloc_get_stats(shared, &stats));
	TRY(!ralloc_set_access(shared, -1, -1, 0640));
	TRY(!ralloc_get_info(shared, &info));
	TRY(!ralloc_list(ignore_heap, NULL));
	TRY(!ralloc_members(shared, ignore_member, NULL));
	TRY(ralloc_watch(shared) >= 0);
	TRY(ralloc_export(shared, O_RDONLY) >= 0);
	TRY(!ralloc_unlink("faults"));
}

static void shared_handovers(void)
{
	struct ralloc_channel *sender, *receiver;
	struct ralloc_slot *slot;
	struct ralloc_pinned pin;
	void *object, *part, *old_part;

	TRY(old_part = ralloc_alloc(shared, 8));
	TRY(slot = ralloc_root(shared, "root", O_CREAT));
	TRY(object = ralloc_alloc_owned(shared, 64));
	TRY(!ralloc_publish(shared, slot, object));
	TRY(ralloc_pin(shared, slot, &pin));
	TRY(object = ralloc_alloc_owned(shared, 64));
	TRY(!ralloc_replace(shared, slot, object));
	TRY(part = ralloc_alloc_owned(shared, 64));
	TRY(!ralloc_commit(shared, &(struct ralloc_change) {
		.slot = slot, .old = object, .object = part,
		.old_parts = &old_part, .nr_old_parts = 1 }));
	ralloc_unpin(shared, &pin);
	TRY(object = ralloc_take(shared, slot));
	TRY(receiver = ralloc_channel_open(shared, "channel", O_RDONLY, 0));
	TRY(sender = ralloc_channel_open(shared, "channel", O_WRONLY, 0));
	TRY(!ralloc_send(sender, object, 0));
	TRY(ralloc_receive(receiver, 0));
	TRY(!ralloc_send(sender, object, 0));
	ralloc_channel_close(sender);
	ralloc_channel_close(receiver);
	/* EBUSY follows a close whose argument could not be read. */
	TRY(ralloc_channel_discard(shared, "channel") == 1 || errno == EBUSY);

	TRY(slot = ralloc_calloc(shared, 1, sizeof(*slot)));
	TRY(object = ralloc_alloc_owned(shared, 64));
	TRY(!ralloc_publish(shared, slot, object) && !ralloc_free(shared, slot));
	TRY(ralloc_free_orphans(shared) == 1);
}

/* A call that fails must leave the map as it was. */
static void set_and_check(struct ralloc_hashmap *map, char key, size_t size, ssize_t old_size)
{
	static char value[2000];
	int error = ralloc_hashmap_set(map, &key, 1, value, size, 0) ? errno : 0;

	if (ralloc_hashmap_get(map, &key, 1, NULL, 0) != (error ? old_size : (ssize_t)size))
		errx(WRONG, "key %d has the wrong value after errno %d", key, error);
	errno = error;
	TRY(!error);
}

static void shared_hashmap(void)
{
	struct ralloc_hashmap_options options = { .limit = 64 * KiB };
	struct ralloc_hashmap *map;

	TRY(map = ralloc_hashmap_open(shared, "map", O_CREAT, &options));
	for (int i = 0; i < 12; i++)
		set_and_check(map, i % 2, 900, i < 2 ? -1 : 900);
	set_and_check(map, 0, 2000, 900);
	TRY(!ralloc_hashmap_delete(map, "", 1) && !ralloc_hashmap_clear(map));
}

/* A message that is held while its publisher detaches, and a subscriber that is read-only. */
static void shared_topics(void)
{
	struct ralloc_topic *publisher, *subscriber;
	struct ralloc_topic_stats stats;
	const void *message;
	void *object;

	TRY(publisher = ralloc_topic_open(shared, "topic", O_WRONLY, NULL));
	TRY(subscriber = ralloc_topic_open(reader, "topic", O_RDONLY, NULL));
	TRY(object = ralloc_alloc_owned(shared, 64));
	TRY(!ralloc_topic_send(publisher, object, 0));
	TRY(message = ralloc_topic_receive(subscriber, 0));
	TRY(!ralloc_topic_get_stats(subscriber, &stats) && !ralloc_topic_shutdown(publisher));
	ralloc_topic_close(publisher);
	TRY(!ralloc_topic_remove(shared, "topic") && !ralloc_topic_release(subscriber, message));
	live = 0;
	ralloc_topic_close(subscriber);
}

/* A ring that grows, a retry and a dead letter. */
static void shared_queues(void)
{
	struct ralloc_queue_options options = { .capacity = RALLOC_QUEUE_UNLIMITED, .max_attempts = 2 };
	struct ralloc_queue *producer, *consumer;
	struct ralloc_queue_stats stats;
	void *job;

	TRY(producer = ralloc_queue_open(shared, "queue", O_WRONLY, &options));
	TRY(consumer = ralloc_queue_open(shared, "queue", O_RDONLY, NULL));
	for (int i = 0; i <= 4096; i++)
		TRY((job = ralloc_alloc_owned(shared, 16)) && !ralloc_queue_put(producer, job, 0));
	for (int i = 0; i < 3; i++)
		TRY((job = ralloc_queue_claim(consumer, 0)) && !ralloc_queue_nack(consumer, job));
	TRY(!ralloc_queue_get_stats(consumer, &stats));
	MUST(stats.depth == 4096 && stats.dead_letter_count == 1);
	TRY(!ralloc_queue_shutdown(producer) && !ralloc_queue_remove(shared, "queue"));
	live = 0;
	ralloc_queue_close(consumer);
	ralloc_queue_close(producer);
}

static void open_shared(void)
{
	shared = ralloc_open(NULL, 0, NULL);
}

static void open_shared_and_reader(void)
{
	open_shared();
	reader = ralloc_import(ralloc_export(shared, O_RDONLY));
	MUST(reader);
}

static void inspect_heaps(void)
{
	static struct ralloc_heap_row rows[2];
	struct ralloc_ioc_rows list = { .head.size = sizeof(list), .rows = (uintptr_t)rows, .count = 1 };
	struct ralloc_ioc_tend tend = { .head.size = sizeof(tend) };
	int fd = open(RALLOC_DEVICE, O_RDWR);

	TRY(fd >= 0 && !ioctl(fd, RALLOC_IOC_LIST_HEAPS, &list));
	tend.id = rows->id;
	for (unsigned long cmd = RALLOC_IOC_LIST_CLASSES; cmd <= RALLOC_IOC_LIST_RUNS; cmd++) {
		list = (struct ralloc_ioc_rows) { list.head, list.rows, 0, tend.id, 2 };
		TRY(!ioctl(fd, cmd, &list));
	}
	TRY(!ioctl(fd, RALLOC_IOC_GC_BY_ID, &tend) && !ioctl(fd, RALLOC_IOC_CHECK_BY_ID, &tend));
}

/* After a fork, the kernel's own store to the rseq area may need a page, and kills if it gets none. */
static void leave_rseq(void)
{
	MUST(!syscall(SYS_rseq, (char *)__builtin_thread_pointer() + __rseq_offset, sizeof(struct rseq),
		      RSEQ_FLAG_UNREGISTER, RSEQ_SIG));
}

static void resize_and_zero(int fd, uint64_t member)
{
	struct ralloc_ioc_run run = { .head = { .size = sizeof(run), .member = member } };
	struct ralloc_ioc_alloc alloc = {
		.head = { .size = sizeof(alloc), .member = member },
		.bytes = 8 * MiB,
		.objects = (uintptr_t)&run.object,
		.count = 1,
	};

	TRY(!ioctl(fd, RALLOC_IOC_ALLOC, &alloc));
	TRY(!ioctl(fd, RALLOC_IOC_ZERO, &run) || errno == EBUSY);
	run.bytes = 20 * MiB;
	TRY(!ioctl(fd, RALLOC_IOC_RESIZE, &run));
	*(volatile char *)(run.object + run.bytes - 1) = 1;
	run.bytes = MiB;
	TRY(!ioctl(fd, RALLOC_IOC_RESIZE, &run));
}

static void private_heap(void)
{
	struct ralloc_ioc_purge purge = { .head.size = sizeof(purge) };
	struct ralloc_ioc_private create;
	struct ralloc_ioc_cache cache = { .head.size = sizeof(cache), .size_class = 4 };
	struct ralloc_ioc check = { .size = sizeof(check) };
	int fd = open(RALLOC_DEVICE, O_RDWR);
	pid_t child;

	TRY(fd >= 0 && private_heap_create(fd, 9 * MiB, &create));
	purge.head.member = create.head.member;
	cache.head.member = create.head.member;
	check.member = create.head.member;
	TRY(ioctl(fd, RALLOC_IOC_REFILL, &cache) >= 0);
	*(volatile char *)cache.object = *(volatile char *)create.map;

	/* The child has a valid copy of the heap, whatever fails during the fork. */
	child = fork();
	if (!child) {
		*(volatile char *)create.head.member = *(volatile char *)create.map;
		_exit(ioctl(fd, RALLOC_IOC_CHECK, &check) && errno != EFAULT);
	}
	TRY(child > 0);
	TRY(ioctl(fd, RALLOC_IOC_FLUSH, &cache) >= 0);
	resize_and_zero(fd, create.head.member);
	TRY(!ioctl(fd, RALLOC_IOC_GC, &check) && !ioctl(fd, RALLOC_IOC_CHECK, &check));
	TRY(!ioctl(fd, RALLOC_IOC_PURGE, &purge));
	TRY(!exit_status(child));
}

static void collected_heap(void)
{
	struct ralloc_gc_options options = { .limit = 2 * MiB, .roots = 16 };
	struct ralloc_gc_heap *heap;
	struct ralloc_gc_thread *thread;
	struct ralloc_gc_stats stats;
	long ***root;
	void *weak;

	TRY(heap = ralloc_gc_open(&options));
	TRY(thread = ralloc_gc_attach(heap));
	root = ralloc_gc_root(thread, (long **)NULL);
	TRY(*root = ralloc_gc_alloc(thread, 1, 600, 0));
	for (long i = 0; i < 600; i += 100) {
		long *leaf;

		TRY(leaf = ralloc_gc_alloc(thread, 2, 0, 1000));
		*leaf = i;
		(*root)[i] = leaf;
	}
	TRY(ralloc_gc_alloc_pinned(thread, 3, 5000));
	TRY(weak = ralloc_gc_weak(thread, 4, *root));
	TRY(ralloc_gc_weak_get(thread, weak));
	TRY(!ralloc_gc_set_root(thread, "root", *root, 0));
	TRY(!ralloc_gc_start(thread));
	for (long i = 0; i < 600; i += 100)
		if (*(*root)[i] != i)
			errx(WRONG, "a collected object has changed");
	TRY(ralloc_gc_get_root(thread, "root") && ralloc_gc_step(thread) >= 0);
	TRY(!ralloc_gc_leave(thread) && !ralloc_gc_enter(thread));
	TRY(!ralloc_gc_collect(thread));
	TRY(!ralloc_gc_stats(heap, &stats));
}

/* Keep a heap, and so the user's counts, in existence. */
static pid_t start_keeper(void)
{
	pid_t pid;

	SPAWN(pid) {
		MUST(set_credentials(USER, USER));
		open_shared();
		MUST(shared && ralloc_alloc(shared, MiB));
		stop_self();
	}
	MUST(await_stop(pid));
	return pid;
}

/* The bytes that fit in one more heap, beside the keeper's. A third heap must be refused. */
static size_t measure_free_quota(void)
{
	size_t *total = shared_memory(sizeof(*total)), result;
	size_t page_size = getpagesize();
	pid_t pid;

	SPAWN(pid) {
		MUST(set_credentials(USER, USER));
		open_shared();
		MUST(shared);
		/* This alignment bypasses the caches. */
		for (size_t size = 8 * MiB; size >= page_size; size /= 2)
			*total += ralloc_aligned_alloc(shared, 2 * page_size, size) ? size : 0;
		MUST_FAIL(EDQUOT, !ralloc_open(NULL, 0, NULL));
	}
	result = exit_status(pid) ? 0 : *total;
	munmap(total, sizeof(*total));
	return result;
}

static bool sweep(const char *name, void (*setup)(void), void (*scenario)(void), long stride)
{
	long heaps = count_heaps(), failures = 0;
	int status = INJECTED;

	for (long n = 1; status == INJECTED; n += stride, failures++) {
		pid_t child = fork();

		if (!child) {
			fail_nth = open("/proc/thread-self/fail-nth", O_RDWR);
			MUST(set_credentials(USER, USER));
			if (setup)
				setup();
			set_fail_nth(n);
			scenario();
			stop(0);
		}
		status = exit_status(child);
		if (!heaps_settle_at(heaps))
			status = WRONG;
		if (status > NOT_INJECTED)
			printf("# failure %ld ended with status %d\n", n, status);
	}
	status = status == NOT_INJECTED && failures > 1 && measure_free_quota() == free_quota &&
		 heaps_settle_at(heaps);
	printf("%s - %s: %ld failures\n", status ? "ok" : "not ok", name, failures - 1);
	return status;
}

int main(int argc, char **argv)
{
	long stride = argc > 1 ? atol(argv[1]) : 1;
	long heap_count;
	bool passed;
	pid_t keeper;

	setlinebuf(stdout);
	if (chmod(RALLOC_DEVICE, 0666) || write_text(PARAMETER("user_heaps"), "2") ||
	    write_text(PARAMETER("user_bytes"), "16777216"))
		err(1, "setting limits");
	keeper = start_keeper();
	heap_count = count_heaps();
	free_quota = measure_free_quota();
	if (free_quota < 8 * MiB || !heaps_settle_at(heap_count))
		errx(1, "%zu bytes of the quota are free, or a heap is left", free_quota);

	passed = sweep("shared objects", NULL, shared_objects, stride);
	passed &= sweep("shared handovers", open_shared, shared_handovers, stride);
	passed &= sweep("a hash map", open_shared, shared_hashmap, stride);
	passed &= sweep("topics", open_shared_and_reader, shared_topics, stride);
	passed &= sweep("work queues", open_shared, shared_queues, stride);
	passed &= sweep("inspection", NULL, inspect_heaps, stride);
	passed &= sweep("a private heap", leave_rseq, private_heap, stride);
	passed &= sweep("a collected heap", NULL, collected_heap, stride);
	return !kill_and_wait(keeper) || !passed;
}
