// SPDX-License-Identifier: MIT
/*
 * fuzz SEED OPERATIONS: fuzz /dev/ralloc as an ordinary user, in a guest, and
 * print TAP. A program that reaches new edges of the module is kept and mutated.
 * The kernel's own checkers judge the module. This checks that nothing hangs,
 * that no heap is left behind, and that another user's heap stays intact.
 */
#include <err.h>
#include <inttypes.h>
#include <ralloc.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/heaps.h"
#include "worker.h"
#include "world.h"

#define CORPUS		256
#define FUZZER_UID	1000
#define TIMEOUT_SECONDS	120
#define BYSTANDER_OBJECTS	500

static struct program corpus[CORPUS];
static unsigned int kept;

static void generate_program(struct program *program, uint64_t *seed)
{
	for (int t = 0; t < THREADS; t++)
		for (int i = 0; i < STEPS; i++)
			program->steps[t][i] = random_below(seed, UINT32_MAX);
	program->scribbles = one_in(seed, 3) ? 0 : random_size(seed, 4);
}

/* Splice stretches of a kept program into a fresh one, or the other way round. */
static void compose(struct program *program, uint64_t *seed)
{
	struct program other;

	generate_program(program, seed);
	if (!kept || one_in(seed, 4))
		return;
	other = *program;
	*program = corpus[random_below(seed, kept < CORPUS ? kept : CORPUS)];
	for (int splices = 1 + random_below(seed, 8); splices; splices--) {
		size_t length = random_size(seed, 9), at = random_below(seed, STEPS - length);

		memcpy(&PICK(seed, program->steps)[at], &PICK(seed, other.steps)[at],
		       length * sizeof(uint32_t));
	}
}

static void handle_timeout(int signal __attribute__((unused)))
{
	static const char message[] = "not ok - a worker hangs\n";

	_exit(write(STDOUT_FILENO, message, sizeof(message) - 1) != 0);
}

/* Returns whether the worker got to the end of its program. */
static bool run(const struct program *program, struct ralloc_heap *bystander)
{
	pid_t worker = fork();
	int status;

	if (!worker) {
		ralloc_close(bystander);
		if (setpgid(0, 0) || setgid(FUZZER_UID) || setuid(FUZZER_UID))
			err(1, "becoming the fuzzer");
		worker_run(program);
	}
	alarm(TIMEOUT_SECONDS);
	status = exit_status(worker);
	kill(-worker, SIGKILL);
	while (wait(NULL) > 0)
		;
	alarm(0);
	return !status;
}

static size_t bystander_size(size_t i)
{
	return 1 + i * i % 9000;
}

static bool report_result(bool passed, const char *name)
{
	printf("%s - %s\n", passed ? "ok" : "not ok", name);
	return passed;
}

int main(int argc, char **argv)
{
	struct tally *tally = mmap(NULL, sizeof(*tally), PROT_READ | PROT_WRITE,
				   MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	struct ralloc_heap *bystander = ralloc_open("bystander", O_CREAT, NULL);
	long heaps_before = count_heaps(), programs = 0, finished = 0;
	char *objects[BYSTANDER_OBJECTS];
	uint64_t seed, goal;
	bool intact = true, passed;

	if (argc != 3 || !bystander || chmod(RALLOC_DEVICE, 0666))
		errx(2, "usage, as root in a guest: fuzz SEED OPERATIONS");
	seed = strtoull(argv[1], NULL, 0);
	goal = strtoull(argv[2], NULL, 0);
	for (size_t i = 0; i < BYSTANDER_OBJECTS; i++)
		objects[i] = memset(ralloc_alloc(bystander, bystander_size(i)), i, bystander_size(i));
	setlinebuf(stdout);
	signal(SIGALRM, handle_timeout);
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	call_check_table();
	worker_setup(tally);

	while (tally->operations < goal) {
		uint32_t edges = tally->edges;
		struct program program;

		compose(&program, &seed);
		finished += run(&program, bystander);
		if (tally->edges > edges)
			corpus[kept++ % CORPUS] = program;
		if (++programs % 10 == 0 || tally->operations >= goal)
			printf("# %" PRIu64 " operations, %ld of %ld programs finished, %u edges\n",
			       tally->operations, finished, programs, tally->edges);
	}

	for (size_t i = 0; i < BYSTANDER_OBJECTS; i++)
		intact &= all_bytes(objects[i], i, bystander_size(i));
	for (int i = 0; i < 3; i++)
		ralloc_unlink(names[i]);
	passed = report_result(tally->edges > 1000 && finished > programs / 2,
			       "the programs reach the module");
	passed &= report_result(intact && !ralloc_check(bystander), "another user's heap is intact");
	passed &= report_result(heaps_settle_at(heaps_before), "no heap is left behind");
	return !passed;
}
