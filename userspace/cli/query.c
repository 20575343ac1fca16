// SPDX-License-Identifier: MIT
#include <err.h>
#include <grp.h>
#include <limits.h>
#include <ralloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli.h"
#include "common/device.h"
#include "query.h"
#include "text.h"

#define BATCH	4096

static void explain_denial(void)
{
	struct group *group = NULL;
	struct stat st;

	if (!stat(RALLOC_DEVICE, &st) && st.st_gid && (st.st_mode & S_IWGRP))
		group = getgrgid(st.st_gid);
	if (group)
		errx(STATUS_NO_DEVICE,
		     "you are not in the group '%s'; run 'sudo usermod -aG %s $USER' and log in again",
		     group->gr_name, group->gr_name);
	errx(STATUS_NO_DEVICE, RALLOC_DEVICE
	     " is root's alone; use sudo, or install ralloc's udev rule and join the group 'ralloc'");
}

int query_device(void)
{
	static int fd = -1;

	if (fd < 0)
		fd = ralloc_device_open();
	if (fd < 0 && errno == EACCES)
		explain_denial();
	if (fd < 0)
		errx(STATUS_NO_DEVICE, "%s", ralloc_strerror(errno));
	return fd;
}

/* Up to @max_count rows from @cursor on. A kind of heap that has no such rows gives none. */
static struct rows fetch_rows(unsigned long command, unsigned int id, size_t size, uint64_t cursor,
			      size_t max_count)
{
	struct rows rows = {};
	int requested_count, row_count;

	do {
		requested_count = max_count < BATCH ? max_count : BATCH;
		rows.any = reallocarray(rows.any, rows.count + requested_count, size);
		if (!rows.any)
			err(STATUS_FAILED, NULL);
		row_count = ioctl_list_rows(query_device(), command, id, &cursor,
					    (char *)rows.any + rows.count * size, requested_count);
		if (row_count < 0) {
			if (errno == EMEDIUMTYPE)
				break;
			errx(STATUS_FAILED, "%s", errno == ENOENT ? "the heap has just ended" :
			     ralloc_strerror(errno == ENOTTY ? EPROTO : errno));
		}
		rows.count += row_count;
	} while (row_count == requested_count && rows.count < max_count);
	return rows;
}

struct rows query_heaps(void)
{
	return fetch_rows(RALLOC_IOC_LIST_HEAPS, 0, sizeof(struct ralloc_heap_row), 0, SIZE_MAX);
}

struct rows query_classes(unsigned int id)
{
	return fetch_rows(RALLOC_IOC_LIST_CLASSES, id, sizeof(struct ralloc_class_row), 0, SIZE_MAX);
}

struct rows query_members(unsigned int id)
{
	return fetch_rows(RALLOC_IOC_LIST_MEMBERS, id, sizeof(struct ralloc_member_row), 0, SIZE_MAX);
}

struct rows query_runs(unsigned int id)
{
	return fetch_rows(RALLOC_IOC_LIST_RUNS, id, sizeof(struct ralloc_run_row), 0, SIZE_MAX);
}

/* The row's id is zero if there is no such heap. */
struct ralloc_heap_row query_heap_by_id(unsigned int id)
{
	struct rows rows = fetch_rows(RALLOC_IOC_LIST_HEAPS, 0, sizeof(*rows.heaps), id, 1);
	struct ralloc_heap_row heap = {};

	if (rows.count && rows.heaps->id == id)
		heap = *rows.heaps;
	free(rows.any);
	return heap;
}

static struct ralloc_heap_row find_heap(const char *name, int pid)
{
	struct rows rows = query_heaps();
	struct ralloc_heap_row found = {};

	for (const struct ralloc_heap_row *heap = rows.heaps; heap < rows.heaps + rows.count; heap++)
		if (pid ? heap->kind == RALLOC_KIND_PRIVATE && heap->pid == pid :
			  *name && !strcmp(heap->name, name))
			found = *heap;
	free(rows.any);
	return found;
}

struct ralloc_heap_row query_heap_by_name(const char *name)
{
	return find_heap(name + (*name == '/'), 0);
}

/* The heap that a HEAP operand means. No name has a slash inside. */
struct ralloc_heap_row query_heap(const char *word)
{
	struct ralloc_heap_row heap;

	if (!strncmp(word, "id/", 3))
		heap = query_heap_by_id(parse_number("id/", word + 3, 10, 1, INT_MAX));
	else if (!strncmp(word, "pid/", 4))
		heap = find_heap("", (int)parse_number("pid/", word + 4, 10, 1, INT_MAX));
	else
		heap = query_heap_by_name(word);

	if (!heap.id && *word && !word[strspn(word, "0123456789")] && strlen(word) < 10)
		heap = query_heap_by_id(strtoul(word, NULL, 10));
	if (!heap.id)
		errx(STATUS_FAILED, "no heap '%s' is yours to see; 'ralloc ls' lists those that are",
		     printable(word));
	return heap;
}
