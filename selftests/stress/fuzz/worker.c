// SPDX-License-Identifier: MIT
/* One program's process: its threads, the children that they fork, and a scribbler. */
#include <err.h>
#include <fcntl.h>
#include <linux/kcov.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "worker.h"
#include "world.h"

#define TRACE_WORDS	(1 << 15)
#define CHILD_STEPS	200

static struct tally *tally;
static const struct program *program;
static struct trace {
	int fd;
	uint64_t *words;	/* a count, and then that many addresses */
} traces[THREADS];
static thread_local sigjmp_buf *recovery;
static thread_local bool forked;

void worker_setup(struct tally *shared)
{
	tally = shared;
	for (struct trace *trace = traces; trace < traces + THREADS; trace++) {
		trace->fd = open("/sys/kernel/debug/kcov", O_RDWR);
		if (ioctl(trace->fd, KCOV_INIT_TRACE, TRACE_WORDS))
			err(1, "KCOV, which the debug kernel has");
		trace->words = mmap(NULL, TRACE_WORDS * sizeof(uint64_t), PROT_READ | PROT_WRITE,
				    MAP_SHARED, trace->fd, 0);
	}
}

static void count_edges(uint64_t *words)
{
	for (uint64_t i = 2; i <= words[0] && i < TRACE_WORDS; i++) {
		uint8_t *seen = &tally->seen[(words[i] ^ words[i - 1] * 31 >> 1) % EDGES];

		if (!*seen) {
			*seen = 1;
			__atomic_fetch_add(&tally->edges, 1, __ATOMIC_RELAXED);
		}
	}
	words[0] = 0;
}

static void on_fault(int signal)
{
	if (!recovery)
		_exit(signal);
	siglongjmp(*recovery, 1);
}

static void run_operation(uint64_t seed);

/* The child works on with what it has inherited, and may be killed at it. */
static void fork_child(uint64_t *seed)
{
	pid_t child = forked ? -1 : _Fork();

	if (child > 0 && one_in(seed, 2)) {
		usleep(random_below(seed, 5000));
		kill(child, SIGKILL);
	}
	if (child)
		return;

	forked = true;
	for (struct heap *heap = heaps[SHARED]; heap < heaps[SHARED] + 2; heap++)
		heap->member = (uintptr_t)mmap((void *)heap->member, heap->mappings[3].size,
					       PROT_READ | PROT_WRITE, MAP_SHARED, heap->fd,
					       RALLOC_MMAP_MEMBER);
	for (int i = 0; i < CHILD_STEPS; i++)
		run_operation(random_below(seed, UINT32_MAX));
	_exit(0);
}

static void run_action(uint64_t *seed)
{
	enum kind kind = one_in(seed, 2) ? SHARED : PRIVATE + random_below(seed, 2);
	struct heap *heap = &heaps[kind][one_in(seed, 4)];
	uint32_t choice = random_below(seed, 8000);

	if (heap->fd <= 0 || choice < 4)
		heap_open(heap, kind, seed);
	else if (choice < 6)
		fork_child(seed);
	else if (choice < 14)
		pin_to_cpu(random_below(seed, 2));
	else if (choice < 54)
		heap_disturb(heap, seed);
	else
		call_any(heap, kind, seed);

	for (int i = 0; kind == COLLECTED && i < 8; i++)
		heap_mutate(heap, seed);
	if (kind == SHARED && one_in(seed, 4))
		heap_move_message(heap, seed);
}

static void run_guarded(void (*action)(uint64_t *seed), uint64_t *seed)
{
	sigjmp_buf here;

	recovery = &here;
	if (!sigsetjmp(here, false))
		action(seed);
	recovery = NULL;
}

static void run_operation(uint64_t seed)
{
	run_guarded(run_action, &seed);
	__atomic_fetch_add(&tally->operations, 1, __ATOMIC_RELAXED);
}

static void *run_steps(void *number)
{
	struct trace *trace = &traces[(uintptr_t)number];

	ioctl(trace->fd, KCOV_ENABLE, KCOV_TRACE_PC);
	for (int i = 0; i < STEPS; i++) {
		run_operation(program->steps[(uintptr_t)number][i]);
		count_edges(trace->words);
	}
	return NULL;
}

static void corrupt_mapping(uint64_t *seed)
{
	heap_scribble(&PICK(seed, heaps)[one_in(seed, 4)], seed);
}

static void *keep_scribbling(void *unused __attribute__((unused)))
{
	uint64_t seed = program->steps[0][0];

	while (!usleep(1000))
		for (unsigned int i = 0; i < program->scribbles; i++)
			run_guarded(corrupt_mapping, &seed);
	return NULL;
}

void worker_run(const struct program *to_run)
{
	struct sigaction action = { .sa_handler = on_fault, .sa_flags = SA_NODEFER };
	pthread_t threads[THREADS], scribbler;

	program = to_run;
	sigaction(SIGSEGV, &action, NULL);
	sigaction(SIGBUS, &action, NULL);
	if (program->scribbles)
		pthread_create(&scribbler, NULL, keep_scribbling, NULL);
	for (uintptr_t i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, run_steps, (void *)i);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	_exit(0);
}
