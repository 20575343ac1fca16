// SPDX-License-Identifier: MIT
/* Every ioctl, with arguments that are mostly right. Slow calls are made rarely. */
#include <err.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "support/heaps.h"
#include "world.h"

/*
 * A letter for each field after the head. Capitals are 64 bits, the rest 32.
 *
 *   S size     A alignment   O object    L slot    N name     V array of objects
 *   B buffer   W few words   U limit     Z zero    T 8 bytes of an inline name
 *   n count    c size class  i small id  m mode    z zero     t timeout    h heap id
 *   k stream kind   q capacity   e endpoint id   g ring order   r rarely not zero
 */
static const struct command {
	unsigned long number;
	size_t size;
	const char *fields;
	uint8_t kinds;
	uint8_t weight;
} commands[] = {
#define COMMAND(name, type, fields, kinds, weight) \
	{ RALLOC_IOC_##name, sizeof(struct ralloc_##type), fields, kinds, weight }
#define S_	(1 << SHARED)
#define P_	(1 << PRIVATE)
#define C_	(1 << COLLECTED)
#define NOBODY	(1 << KINDS)	/* takes no member */
	COMMAND(VERSION, ioc_version, "zz", P_ | NOBODY, 1),
	COMMAND(CREATE, ioc_create, "UZ", S_ | P_ | NOBODY, 1),
	COMMAND(DESCRIBE, ioc_describe, "ZZZZZzz", S_ | P_, 1),
	COMMAND(ALLOC, ioc_alloc, "SAVnzzz", S_ | P_, 100),
	COMMAND(FREE, ioc_free, "Vnz", S_ | P_, 150),
	COMMAND(REFILL, ioc_cache, "Zcz", S_ | P_, 50),
	COMMAND(FLUSH, ioc_cache, "Ocz", S_ | P_, 25),
	COMMAND(GC, ioc, "", S_ | P_, 2),
	COMMAND(CHECK, ioc, "", S_ | P_, 1),
	COMMAND(STATS, ioc_stats, "ZZZZZZZZ", S_ | P_, 1),
	COMMAND(OPEN, ioc_name, "N", S_ | P_ | NOBODY, 1),
	COMMAND(LINK, ioc_name, "N", S_, 3),
	COMMAND(UNLINK, ioc_name, "N", S_ | NOBODY, 1),
	COMMAND(REOPEN, ioc, "", S_, 1),
	COMMAND(ACCESS, ioc_access, "iimz", S_, 1),
	COMMAND(LOOKUP, ioc_info, "BZZzzzzzz", S_ | NOBODY, 1),
	COMMAND(INFO, ioc_info, "BZZzzzzzz", S_, 1),
	COMMAND(IDENTIFY, ioc, "", S_, 1),
	COMMAND(USAGE, ioc_usage, "izZZZzz", S_, 2),
	COMMAND(WATCH, ioc, "", S_, 1),
	COMMAND(ROOT, ioc_root, "NZ", S_, 10),
	COMMAND(EXCHANGE, ioc_exchange, "LOOVViiiz", S_, 75),
	COMMAND(HASHMAP, ioc_hashmap, "NO", S_, 6),
	COMMAND(COUNTED_EXCHANGE, ioc_counted_exchange, "LOOVVzzizLS", S_, 25),
	COMMAND(RECLAIM, ioc, "", S_, 2),
	COMMAND(SPARED, ioc, "", S_, 1),
	COMMAND(PACE, ioc, "", S_, 1),
	COMMAND(ATTACH, ioc_attach, "Nkqrrzzzz", S_, 12),
	COMMAND(DETACH, ioc_endpoint, "ez", S_, 4),
	COMMAND(DISCARD, ioc_discard, "Nkz", S_, 2),
	COMMAND(SHUTDOWN, ioc_endpoint, "ez", S_, 1),
	COMMAND(GROW_RING, ioc_endpoint, "eg", S_, 4),
	COMMAND(COLLECT, ioc_endpoint, "ez", S_, 8),
	COMMAND(CLAIM, ioc_endpoint, "ei", S_, 8),
	COMMAND(REJECT, ioc_endpoint, "ei", S_, 8),
	COMMAND(STREAM_STATS, ioc_stream_stats, "ezzzZZZ", S_, 4),
	COMMAND(FREE_ORPHANS, ioc, "", S_, 2),
	COMMAND(CREATE_PRIVATE, ioc_private, "ZZZZ", 0, 0),
	COMMAND(GROW, ioc_grow, "SZ", P_, 1),
	COMMAND(PURGE, ioc_purge, "OZ", P_, 4),
	COMMAND(RESIZE, ioc_run, "OS", P_, 20),
	COMMAND(ZERO, ioc_run, "OZ", P_, 10),
	COMMAND(NOTE_MAPPING, ioc_mapping, "OSSzz", P_, 2),
	COMMAND(RETAIN, ioc_value, "S", P_, 1),
	COMMAND(NEXT_HUGE_PAGE, ioc_value, "Z", P_, 1),
	COMMAND(GC_CREATE, ioc_gc_create, "UUztiz", P_ | NOBODY, 1),
	COMMAND(GC_DESCRIBE, ioc_gc_describe, "ZZZZ", C_ | NOBODY, 1),
	COMMAND(GC_STATS, ioc_gc_stats, "ZZZZZZZZZZZZZZZZZZZZZZZZZZzzzz", C_ | NOBODY, 1),
	COMMAND(GC_ENTER, ioc, "", C_, 60),
	COMMAND(GC_LEAVE, ioc, "", C_, 2),
	COMMAND(GC_POLL, ioc, "", C_, 15),
	COMMAND(GC_ALLOC, ioc_gc_alloc, "WWZ", C_, 60),
	COMMAND(GC_COLLECT, ioc, "", C_, 5),
	COMMAND(GC_STEP, ioc, "", C_, 30),
	COMMAND(GC_WEAK, ioc_gc_weak, "O", C_, 25),
	COMMAND(GC_SET_ROOT, ioc_gc_root, "OTZZZZZZZ", C_, 15),
	COMMAND(GC_GET_ROOT, ioc_gc_root, "ZTZZZZZZZ", C_, 15),
	COMMAND(LIST_HEAPS, ioc_rows, "BZzi", P_ | NOBODY, 1),
	COMMAND(LIST_CLASSES, ioc_rows, "BZhn", P_ | NOBODY, 1),
	COMMAND(LIST_MEMBERS, ioc_rows, "BZhn", P_ | NOBODY, 1),
	COMMAND(LIST_RUNS, ioc_rows, "BZhn", P_ | NOBODY, 1),
	COMMAND(GC_BY_ID, ioc_tend, "hz", P_ | NOBODY, 1),
	COMMAND(CHECK_BY_ID, ioc_tend, "hz", P_ | NOBODY, 1),
};

#define MAX_COUNT	48

struct scratch {
	union {
		struct ralloc_ioc head;
		struct ralloc_ioc_alloc alloc;
		struct ralloc_ioc_cache cache;
		struct ralloc_ioc_root root;
		struct ralloc_ioc_attach endpoint;
		struct ralloc_ioc_purge purge;
		struct ralloc_ioc_gc_alloc gc_alloc;
		char bytes[512];
	};
	uint64_t objects[2][MAX_COUNT];
	int arrays;
	struct ralloc_heap_row rows[MAX_COUNT];
};

/* Sizes that are either cheap to grant or certain to be refused. */
static uint64_t random_value(uint64_t *seed)
{
	static const uint64_t edges[] = {
		0, 1, 4095, RALLOC_MAX_LIMIT + 1, 1ULL << 47, 1ULL << 63, -4096ULL, -8ULL, -1ULL,
		0xffff888000000000, 0xffffffff81000000,
	};

	return PICK(seed, edges);
}

static uint64_t wide_field(char letter, struct heap *heap, struct scratch *scratch, uint64_t *seed)
{
	uint64_t *array;

	switch (letter) {
	case 'S':
		return random_size(seed, one_in(seed, 64) ? 21 : 9);
	case 'A':
		return one_in(seed, 64) ? 1U << random_below(seed, 18) : 0;
	case 'O':
		return one_in(seed, 4) ? 0 : PICK(seed, heap->objects);
	case 'L':
		return one_in(seed, 4) ? PICK(seed, heap->objects) : heap->slot;
	case 'N':
		return (uintptr_t)PICK(seed, names);
	case 'T':
		return *PICK(seed, names);
	case 'W':
		return random_size(seed, one_in(seed, 32) ? 14 : 3) - 1;
	case 'U':
		return 64 * KiB << random_below(seed, 8);
	case 'B':
		snprintf((char *)scratch->rows, sizeof(scratch->rows), "%s", PICK(seed, names));
		return (uintptr_t)scratch->rows;
	case 'V':
		array = scratch->objects[scratch->arrays++];
		for (size_t i = 0, first = random_below(seed, 64); i < MAX_COUNT; i++)
			array[i] = heap->objects[(first + i) % ARRAY_SIZE(heap->objects)];
		return (uintptr_t)array;
	default:
		return 0;
	}
}

static uint32_t some_heap_id(int fd, struct scratch *scratch, uint64_t *seed)
{
	struct ralloc_ioc_rows list = {
		.head.size = sizeof(list),
		.rows = (uintptr_t)scratch->rows,
		.count = 6,
	};

	if (ioctl(fd, RALLOC_IOC_LIST_HEAPS, &list) || !list.count || one_in(seed, 4))
		return random_below(seed, 4);
	return scratch->rows[random_below(seed, list.count)].id;
}

static uint32_t narrow_field(char letter, struct heap *heap, struct scratch *scratch,
			     uint64_t *seed)
{
	switch (letter) {
	case 'n':
		return one_in(seed, 32) ? random_below(seed, MAX_COUNT) : 1;
	case 'c':
		return random_size(seed, one_in(seed, 32) ? 7 : 3);
	case 'i':
		return one_in(seed, 8) ? ~0U : one_in(seed, 2) ? 0 : random_below(seed, 4);
	case 'k':
		return random_below(seed, RALLOC_STREAM_QUEUE + 1);
	case 'q':
		return one_in(seed, 2) ? 0 : random_size(seed, 15);
	case 'e':
		return random_below(seed, 4);
	case 'g':
		return 11 + random_below(seed, 4);
	case 'r':
		return one_in(seed, 8) ? random_below(seed, 4) : 0;
	case 'm':
		return 0666 & random_below(seed, 0777);
	case 't':
		return 1;
	case 'h':
		return some_heap_id(heap->fd, scratch, seed);
	default:
		return 0;
	}
}

static size_t fill(const struct command *command, struct heap *heap, struct scratch *scratch,
		   uint64_t *seed)
{
	char *at = scratch->bytes + sizeof(scratch->head);

	for (const char *letter = command->fields; *letter; letter++) {
		bool astray = one_in(seed, 100);
		uint64_t wide;
		uint32_t narrow;

		if (*letter < 'a') {
			wide = astray ? random_value(seed) :
					wide_field(*letter, heap, scratch, seed);
			at = mempcpy(at, &wide, sizeof(wide));
		} else {
			/* A count that is too large for the array must be too large for the module. */
			narrow = astray ? -(uint32_t)random_size(seed, 31) :
					  narrow_field(*letter, heap, scratch, seed);
			at = mempcpy(at, &narrow, sizeof(narrow));
		}
	}
	return at - scratch->bytes;
}

/* The table must keep up with the headers. */
void call_check_table(void)
{
	for (const struct command *command = commands; command < commands + ARRAY_SIZE(commands);
	     command++) {
		struct scratch scratch = {};
		struct heap heap = { .fd = -1 };
		uint64_t seed = 0;

		if (fill(command, &heap, &scratch, &seed) != command->size)
			errx(1, "the fields of command %#lx do not add up", command->number);
	}
}

static const struct command *choose(enum kind kind, uint64_t *seed)
{
	for (;;) {
		const struct command *command = &PICK(seed, commands);

		if (command->weight > random_below(seed, 150) &&
		    ((command->kinds & 1 << kind) || one_in(seed, 50)))
			return command;
	}
}

static void keep_fd(struct heap *heap, int fd)
{
	int old = __atomic_exchange_n(&heap->extra_fd, fd, __ATOMIC_RELAXED);

	if (old > 0)
		close(old);
}

/* Remember what a command that succeeded has made. */
static void record_result(unsigned long number, int result, struct heap *heap,
			  struct scratch *scratch, uint64_t *seed)
{
	switch (number) {
	case RALLOC_IOC_ALLOC:
		for (size_t i = 0, first = random_below(seed, 64); i < scratch->alloc.done; i++)
			heap->objects[(first + i) % ARRAY_SIZE(heap->objects)] = scratch->objects[0][i];
		break;
	case RALLOC_IOC_REFILL:
		PICK(seed, heap->objects) = scratch->cache.object;
		break;
	case RALLOC_IOC_PURGE:
		scratch->head.flags = RALLOC_PURGE_LAST;
		if (!one_in(seed, 16))
			ioctl(heap->fd, number, scratch->bytes);
		break;
	case RALLOC_IOC_GC_ALLOC:
		PICK(seed, heap->objects) = scratch->gc_alloc.object;
		if (heap->mutator && scratch->gc_alloc.words > RALLOC_GC_MAX_WORDS)
			((uint64_t *)heap->mutator)[RALLOC_GC_ROOTS_OFFSET / 8 + random_below(seed, 16)] =
				scratch->gc_alloc.object;
		break;
	case RALLOC_IOC_ROOT:
		heap->slot = scratch->root.slot;
		break;
	case RALLOC_IOC_ATTACH:
		keep_fd(heap, result);
		heap_map_endpoint(heap, &scratch->endpoint);
		break;
	case RALLOC_IOC_REOPEN:
	case RALLOC_IOC_WATCH:
	case RALLOC_IOC_GC_CREATE:
		keep_fd(heap, result);
	}
}

static int call_by_request(struct heap *heap, unsigned int number, void *arg)
{
	static thread_local struct request_mapping requests = { .pages = MAP_FAILED };

	if (requests.pages == MAP_FAILED)
		requests = map_requests(heap->fd);
	return requests.pages == MAP_FAILED ? -1 : send_request(requests, number, arg);
}

void call_any(struct heap *heap, enum kind kind, uint64_t *seed)
{
	const struct command *command = choose(kind, seed);
	struct scratch scratch;
	int result;

	scratch.arrays = 0;
	memset(scratch.bytes, 0, sizeof(scratch.bytes));
	fill(command, heap, &scratch, seed);
	scratch.head.size = one_in(seed, 100) ? random_below(seed, 300) : command->size;
	scratch.head.flags = one_in(seed, 2) ? 0 : 1 + (one_in(seed, 4) ? random_below(seed, 4) : 0);
	if (!(command->kinds & NOBODY) && !one_in(seed, 16))
		scratch.head.member = one_in(seed, 50) ? PICK(seed, heaps)[0].member : heap->member;
	if (command->number == RALLOC_IOC_ATTACH && one_in(seed, 8))
		scratch.head.flags = random_below(seed, 16);
	/* It would never return. */
	if (command->number == RALLOC_IOC_GC_STEP)
		scratch.head.flags &= ~RALLOC_GC_STEP_FOREVER;

	result = kind == PRIVATE && one_in(seed, 2) ?
		 call_by_request(heap, command->number, scratch.bytes) :
		 ioctl(heap->fd, command->number, scratch.bytes);
	if (result >= 0)
		record_result(command->number, result, heap, &scratch, seed);
}
