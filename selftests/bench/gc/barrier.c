// SPDX-License-Identifier: MIT
/*
 * The cost of a trap: ralloc's, and the textbook one, in which a SIGSEGV handler
 * scans the page through a second mapping and then calls mprotect(). Both scan
 * the same pages of objects, whose slots are null, so that neither copies.
 */
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "collector.h"

#define PAGE	4096
#define PAGES	2048
#define ROUNDS	4
/* With its header, an object is half a page. */
#define WORDS	255

static uint32_t order[PAGES];
static char *mutator_view, *collector_view;

static void scan_and_unprotect(int signal, siginfo_t *info, void *context)
{
	size_t offset = ((char *)info->si_addr - mutator_view) & -(size_t)PAGE;
	uint64_t *header = (uint64_t *)(collector_view + offset), *end = header + PAGE / 8;

	(void)context;
	if (offset >= PAGES * PAGE)
		_exit(128 + signal);
	for (; header < end; header += 1 + (uint8_t)(*header >> RALLOC_GC_WORDS_SHIFT))
		for (int i = (uint8_t)(*header >> RALLOC_GC_SLOTS_SHIFT); i; i--)
			if (header[i])
				abort();
	if (mprotect(mutator_view + offset, PAGE, PROT_READ | PROT_WRITE))
		abort();
}

/* Read the first object of each page, in @order. */
static uint64_t touch(void *const *objects)
{
	uint64_t start = now_ns();

	for (int i = 0; i < PAGES; i++)
		if (*(volatile long *)objects[2 * order[i]])
			abort();
	return now_ns() - start;
}

static double time_mprotect(size_t slots)
{
	struct sigaction action = { .sa_sigaction = scan_and_unprotect, .sa_flags = SA_SIGINFO };
	static void *objects[2 * PAGES];
	int fd = memfd_create("to-space", 0);
	uint64_t total = 0;

	if (fd < 0 || ftruncate(fd, PAGES * PAGE) || sigaction(SIGSEGV, &action, NULL))
		err(1, "mprotect barrier");
	mutator_view = mmap(NULL, PAGES * PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	collector_view = mmap(NULL, PAGES * PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (mutator_view == MAP_FAILED || collector_view == MAP_FAILED)
		err(1, "mmap");
	for (size_t i = 0; i < 2 * PAGES; i++) {
		ralloc_gc_init_((uint64_t *)(collector_view + i * PAGE / 2), 0, slots, WORDS);
		objects[i] = mutator_view + i * PAGE / 2 + 8;
	}

	/* Fill the page tables first, so that a trap is all that is timed. */
	touch(objects);
	for (int round = 0; round < ROUNDS; round++) {
		if (mprotect(mutator_view, PAGES * PAGE, PROT_NONE))
			err(1, "mprotect");
		total += touch(objects);
	}
	return (double)total / (ROUNDS * PAGES);
}

static double time_ralloc(size_t slots)
{
	struct thread *self = collector_open("ralloc", 64 * MiB);
	void **objects = ROOT(self, NULL) + 1;
	struct ralloc_gc_stats stats;
	uint64_t total = 0;

	for (int i = 0; i < 2 * PAGES; i++)
		if (!*ROOT(self, allocate(self, slots, (WORDS - slots) * 8)))
			err(1, "allocate");
	for (int round = 0; round < ROUNDS; round++) {
		if (ralloc_gc_start(self))
			err(1, "flip");
		total += touch(objects);
	}
	if (ralloc_gc_stats(heap, &stats) || stats.traps != ROUNDS * PAGES)
		errx(1, "not every touch was a trap");
	ralloc_gc_close(heap);
	return (double)total / (ROUNDS * PAGES);
}

static void compare(const char *name, size_t slots)
{
	report(name, "instructions", "ralloc", time_ralloc(slots));
	report(name, "instructions", "mprotect", time_mprotect(slots));
}

int main(void)
{
	uint64_t random = 1;

	for (int i = 0; i < PAGES; i++)
		order[i] = i;
	compare("trap/in-order/2-slots", 1);
	compare("trap/in-order/510-slots", WORDS);
	shuffle(order, PAGES, &random);
	compare("trap/shuffled/2-slots", 1);
	compare("trap/shuffled/510-slots", WORDS);
	return 0;
}
