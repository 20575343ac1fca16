/* SPDX-License-Identifier: MIT */
/* Asking the module. What goes wrong here ends the program, with what to do about it. */
#ifndef RALLOC_CLI_QUERY_H
#define RALLOC_CLI_QUERY_H

#include <ralloc/inspect.h>
#include <stddef.h>

/* An array that the caller frees. */
struct rows {
	size_t count;
	union {
		void *any;
		struct ralloc_heap_row *heaps;
		struct ralloc_class_row *classes;
		struct ralloc_member_row *members;
		struct ralloc_run_row *runs;
	};
};

int query_device(void);
struct rows query_heaps(void);
struct ralloc_heap_row query_heap(const char *word);
struct ralloc_heap_row query_heap_by_id(unsigned int id);
struct ralloc_heap_row query_heap_by_name(const char *name);
struct rows query_classes(unsigned int id);
struct rows query_members(unsigned int id);
struct rows query_runs(unsigned int id);

#endif
