// SPDX-License-Identifier: MIT
/* glibc's statistics functions, and the summary that RALLOC_SUMMARY prints at exit. */
#include <inttypes.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>

#include "cache.h"
#include "heap.h"
#include "huge.h"
#include "libc_fallback.h"

/* Nothing tracks peaks, so these are the highest values that get_usage() has seen. */
static size_t max_arena_bytes, max_mmap_count, max_mmap_bytes;

/* The module would count what is in the library's shared slots as live. */
static struct ralloc_ioc_stats get_heap_stats(void)
{
	cache_drain();
	return heap_get_stats();
}

/* The usage of the heap, the huge blocks, and libc's allocator if it has served requests. */
static struct mallinfo2 get_usage(void)
{
	struct ralloc_ioc_stats stats = get_heap_stats();
	size_t huge_bytes = load_relaxed(huge_byte_count);
	struct mallinfo2 usage = libc_get_usage();

	/* Another thread may have mapped a block since the module counted. */
	huge_bytes = huge_bytes < stats.live ? huge_bytes : stats.live;
	usage.arena += stats.held - huge_bytes;
	usage.hblks += load_relaxed(huge_block_count);
	usage.hblkhd += huge_bytes;
	usage.fsmblks += stats.cached;
	usage.uordblks += stats.live - huge_bytes;
	usage.fordblks += stats.held > stats.live ? stats.held - stats.live : 0;
	usage.keepcost += stats.idle;

	atomic_raise(&max_arena_bytes, usage.arena);
	atomic_raise(&max_mmap_count, usage.hblks);
	atomic_raise(&max_mmap_bytes, usage.hblkhd);
	return usage;
}

export struct mallinfo2 mallinfo2(void)
{
	return get_usage();
}

/* As in glibc, values that do not fit wrap around. */
export struct mallinfo mallinfo(void)
{
	struct mallinfo2 usage = get_usage();

	return (struct mallinfo) {
		usage.arena, usage.ordblks, usage.smblks, usage.hblks, usage.hblkhd,
		usage.usmblks, usage.fsmblks, usage.uordblks, usage.fordblks, usage.keepcost,
	};
}

export void malloc_stats(void)
{
	struct mallinfo2 usage = get_usage();

	fprintf(stderr,
		"Arena 0:\n"
		"system bytes     = %10zu\n"
		"in use bytes     = %10zu\n"
		"Total (incl. mmap):\n"
		"system bytes     = %10zu\n"
		"in use bytes     = %10zu\n"
		"max mmap regions = %10zu\n"
		"max mmap bytes   = %10zu\n",
		usage.arena, usage.uordblks, usage.arena + usage.hblkhd,
		usage.uordblks + usage.hblkhd, load_relaxed(max_mmap_count),
		load_relaxed(max_mmap_bytes));
}

/* "fast" is what the caches hold, and "rest" is all other free memory. */
static void print_free_elements(FILE *stream, const struct mallinfo2 *usage)
{
	fprintf(stream,
		"<total type=\"fast\" count=\"%zu\" size=\"%zu\"/>\n"
		"<total type=\"rest\" count=\"%zu\" size=\"%zu\"/>\n",
		usage->smblks, usage->fsmblks, usage->ordblks,
		usage->fordblks > usage->fsmblks ? usage->fordblks - usage->fsmblks : 0);
}

static void print_system_elements(FILE *stream, const struct mallinfo2 *usage)
{
	fprintf(stream,
		"<system type=\"current\" size=\"%zu\"/>\n"
		"<system type=\"max\" size=\"%zu\"/>\n"
		"<aspace type=\"total\" size=\"%zu\"/>\n"
		"<aspace type=\"mprotect\" size=\"%zu\"/>\n",
		usage->arena, load_relaxed(max_arena_bytes), usage->arena, usage->arena);
}

/* For nonzero @options, glibc returns EINVAL and its man page promises errno. This does both. */
export int malloc_info(int options, FILE *stream)
{
	struct mallinfo2 usage;

	if (options) {
		errno = EINVAL;
		return EINVAL;
	}
	usage = get_usage();
	fputs("<malloc version=\"1\">\n<heap nr=\"0\">\n<sizes>\n</sizes>\n", stream);
	print_free_elements(stream, &usage);
	print_system_elements(stream, &usage);
	fputs("</heap>\n", stream);
	print_free_elements(stream, &usage);
	fprintf(stream, "<total type=\"mmap\" count=\"%zu\" size=\"%zu\"/>\n", usage.hblks, usage.hblkhd);
	print_system_elements(stream, &usage);
	fputs("</malloc>\n", stream);
	return 0;
}

[[gnu::destructor]] static void print_summary(void)
{
	const char *setting = secure_getenv("RALLOC_SUMMARY");
	struct ralloc_ioc_stats stats;

	if (!setting || !*setting || !strcmp(setting, "0"))
		return;
	stats = get_heap_stats();
	print_message("ralloc: process %d took %" PRIu64 " KiB and gave back %" PRIu64 "; %" PRIu64
		      " KiB live and %" PRIu64 " cached at exit; %zu allocations went to libc\n",
		      getpid(), (uint64_t)(stats.held + stats.released) >> 10,
		      (uint64_t)stats.released >> 10, (uint64_t)stats.live >> 10,
		      (uint64_t)stats.cached >> 10, libc_alloc_count);
}
