// SPDX-License-Identifier: MIT
/*
 * memory WHO WORKLOAD LABEL CGROUP: the resident bytes of a process that runs WORKLOAD on
 * whichever allocator is preloaded, reported as LABEL. The process must be alone in CGROUP.
 * With no arguments, list the workloads.
 */
#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "support/basics.h"
#include "support/system.h"

#define MAX_BLOCKS	30000
#define CALLOC_ROUNDS	4
#define SLEEP_SECONDS	15

struct workload {
	const char *name;
	/* Returns the RSS in bytes. */
	long (*run)(const struct workload *workload);
	size_t size;
	uint32_t count;
	union {
		size_t total_size;
		size_t final_size;
		size_t step_size;
		size_t alignment;
	};
};

static const char *who, *label, *cgroup;
static char *blocks[MAX_BLOCKS];

static char *check_block(void *block)
{
	if (!block)
		err(1, "%s: allocation failed under %s", label, who);
	return block;
}

/* Make the pages of @size bytes at @start resident, at less cost than memset(). */
static char *touch_pages(char *start, size_t size)
{
	for (size_t offset = 0; offset < size; offset += 4 * KiB)
		start[offset] = 1;
	start[size - 1] = 1;
	return start;
}

/* Allocate @total_size in blocks of 1 KiB to @size, free a random nine tenths, and sleep. */
static long run_sparse(const struct workload *workload)
{
	static uint32_t sizes[MAX_BLOCKS], order[MAX_BLOCKS];
	size_t live_bytes = 0;
	char cgroup_label[128];
	uint32_t count = 0;
	uint64_t seed = 5;
	long rss, charge;

	for (; live_bytes < workload->total_size; count++) {
		if (count == MAX_BLOCKS)
			errx(1, "%s needs more than %d blocks", label, MAX_BLOCKS);
		sizes[count] = KiB + random_below(&seed, workload->size - KiB + 1);
		blocks[count] = touch_pages(check_block(malloc(sizes[count])), sizes[count]);
		live_bytes += sizes[count];
	}
	shuffle(order, count, &seed);
	for (uint32_t i = count / 10; i < count; i++) {
		free(blocks[order[i]]);
		live_bytes -= sizes[order[i]];
	}
	sleep(SLEEP_SECONDS);

	/* report() allocates, which lets an allocator purge, so read both figures first. */
	rss = resident_bytes();
	charge = cgroup_read(cgroup, "memory.current", "");
	if (charge < 0)
		errx(1, "cannot read memory.current of cgroup %s", cgroup);
	snprintf(cgroup_label, sizeof(cgroup_label), "%s-cgroup", label);
	report(cgroup_label, "bytes", who, charge);
	if (!strcmp(who, "ralloc")) {
		report(cgroup_label, "bytes", "live", live_bytes);
		report(label, "bytes", "live", live_bytes);
	}
	return rss;
}

/* Write one byte of each zeroed block. Later rounds reuse memory; the highest RSS counts. */
static long run_calloc(const struct workload *workload)
{
	long peak_rss = 0;

	for (int round = 0; round < CALLOC_ROUNDS; round++) {
		long rss;

		for (uint32_t i = 0; i < workload->count; i++) {
			blocks[i] = check_block(calloc(1, workload->size));
			blocks[i][workload->size / 3] = 1;
		}
		rss = resident_bytes();
		if (rss > peak_rss)
			peak_rss = rss;
		for (uint32_t i = 0; i < workload->count; i++)
			free(blocks[i]);
	}
	return peak_rss;
}

/* Fill a buffer of @size, and keep its first @final_size bytes. */
static long run_shrunk(const struct workload *workload)
{
	for (uint32_t i = 0; i < workload->count; i++) {
		char *block = touch_pages(check_block(malloc(workload->size)), workload->size);

		blocks[i] = check_block(realloc(block, workload->final_size));
	}
	return resident_bytes();
}

/* Append to one buffer after another, @step_size bytes at a time, until it has @size. */
static long run_grown(const struct workload *workload)
{
	size_t step_size = workload->step_size;

	for (uint32_t i = 0; i < workload->count; i++)
		for (size_t size = 0; size < workload->size; size += step_size) {
			blocks[i] = check_block(realloc(blocks[i], size + step_size));
			touch_pages(blocks[i] + size, step_size);
		}
	return resident_bytes();
}

static long run_aligned(const struct workload *workload)
{
	for (uint32_t i = 0; i < workload->count; i++) {
		void *block;

		if (posix_memalign(&block, workload->alignment, workload->size))
			errx(1, "%s: posix_memalign() failed under %s", label, who);
		touch_pages(block, workload->size);
	}
	return resident_bytes();
}

static const struct workload workloads[] = {
	{ "sparse", run_sparse, 16 * KiB, .total_size = 200 * MiB },
	{ "calloc-600Kx100", run_calloc, 600 * KiB, 100, {} },
	{ "calloc-20Mx6", run_calloc, 20 * MiB, 6, {} },
	{ "shrunk-48K-14Kx1500", run_shrunk, 48 * KiB, 1500, .final_size = 14 * KiB },
	{ "shrunk-900K-250Kx100", run_shrunk, 900 * KiB, 100, .final_size = 250 * KiB },
	{ "grown-140Kx400", run_grown, 140 * KiB, 400, .step_size = 5 * KiB },
	{ "grown-3Mx16", run_grown, 3 * MiB, 16, .step_size = 96 * KiB },
	{ "aligned-1K-1100x20000", run_aligned, 1100, 20000, .alignment = KiB },
	{ "aligned-64K-5000x1500", run_aligned, 5000, 1500, .alignment = 64 * KiB },
	{ "aligned-2M-100Kx50", run_aligned, 100 * KiB, 50, .alignment = 2 * MiB },
};

int main(int argc, char **argv)
{
	for (size_t i = 0; i < sizeof(workloads) / sizeof(*workloads); i++) {
		if (argc == 1) {
			puts(workloads[i].name);
		} else if (argc == 5 && !strcmp(argv[2], workloads[i].name)) {
			who = argv[1];
			label = argv[3];
			cgroup = argv[4];
			report(label, "bytes", who, workloads[i].run(&workloads[i]));
			return 0;
		}
	}
	if (argc > 1)
		errx(2, "usage: memory [WHO WORKLOAD LABEL CGROUP]");
	return 0;
}
