// SPDX-License-Identifier: MIT
/* ralloc create and ralloc rm. */
#include <err.h>
#include <errno.h>
#include <ralloc.h>
#include <stdlib.h>

#include "cli.h"
#include "text.h"
#include "views.h"

static const char *describe_error(int error)
{
	switch (error) {
	case EEXIST:
		return "a heap has that name already; 'ralloc rm' removes it";
	case ENOENT:
		return "no heap has that name; see 'ralloc ls'";
	default:
		return ralloc_strerror(error);
	}
}

static int report_error(const char *name)
{
	const char *why = describe_error(errno);

	warnx("'%s': %s", printable(name), why);
	return STATUS_FAILED;
}

/* Name the option that errno is about, or else @name. */
static int report_create_error(const char *name)
{
	int error = errno;

	if (error == EDOM && (args.mode & ~0666))
		warnx("--mode %o: must have only read and write bits, such as 660", args.mode);
	else if ((error == EDOM || error == EOVERFLOW) && args.limit_text)
		warnx("--limit %s: must be from 64K to 1T, and fit the address space",
		      printable(args.limit_text));
	else if (error == EADDRNOTAVAIL)
		warnx("--limit %s: %s", printable(args.limit_text ?: "(the default)"),
		      ralloc_strerror(error));
	else
		return report_error(name);
	return STATUS_FAILED;
}

int command_create(void)
{
	struct ralloc_options options = {
		.limit = args.limit,
		.mode = args.mode,
		.flags = RALLOC_PERSISTENT,
	};
	struct ralloc_heap_row row;
	struct ralloc_heap *heap;
	struct table table;

	query_device();
	heap = ralloc_open(args.operands[0], O_RDWR | O_CREAT | O_EXCL, &options);
	if (!heap)
		return report_create_error(args.operands[0]);
	ralloc_close(heap);

	if (args.json) {
		row = query_heap_by_name(args.operands[0]);
		table = view_heaps(&row, !!row.id);
		tables_print(&table, 1);
	}
	return STATUS_OK;
}

int command_rm(void)
{
	struct table table = table_new("removed", "NAME");
	int status = STATUS_OK;

	query_device();
	for (int i = 0; i < args.count; i++) {
		if (ralloc_unlink(args.operands[i]))
			status = report_error(args.operands[i]);
		else if (args.json)
			table_text(&table, args.operands[i]);
	}
	tables_print(&table, 1);
	return status;
}
