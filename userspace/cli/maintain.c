// SPDX-License-Identifier: MIT
/* ralloc gc and ralloc check. */
#include <err.h>
#include <errno.h>
#include <ralloc.h>
#include <stdlib.h>

#include "cli.h"
#include "common/device.h"
#include "query.h"
#include "table.h"
#include "text.h"

static struct rows select_heaps(void)
{
	struct rows rows = { .count = args.count };

	if (args.all && args.count)
		errx(STATUS_USAGE, "unexpected argument '%s' beside --all", printable(args.operands[0]));
	if (!args.all && !args.count)
		errx(STATUS_USAGE, "name one or more heaps, or give --all");
	if (args.all)
		return query_heaps();
	rows.heaps = calloc(rows.count, sizeof(*rows.heaps));
	if (!rows.heaps)
		err(STATUS_FAILED, NULL);
	for (size_t i = 0; i < rows.count; i++)
		rows.heaps[i] = query_heap(args.operands[i]);
	return rows;
}

/* @result adds the middle cell of a heap's row, and returns its status. */
static int run_on_heaps(unsigned long command, const char *columns,
			int (*result)(struct table *, const struct ralloc_heap_row *, int error))
{
	struct table table = table_new("heaps", columns);
	struct rows rows = select_heaps();
	int status = STATUS_OK;

	for (const struct ralloc_heap_row *heap = rows.heaps; heap < rows.heaps + rows.count; heap++) {
		int error = ioctl_command_by_id(query_device(), command, heap->id) ? errno : 0;

		if (!error || error == EUCLEAN) {
			table_number(&table, heap->id);
			status = result(&table, heap, error) ?: status;
			table_text(&table, heap->name);
		} else if (!args.all) {
			warnx("'%s': %s", printable(args.operands[heap - rows.heaps]),
			      error == EMEDIUMTYPE ? "only its own members can do that" :
			      error == ENOENT ? "it has just ended" : ralloc_strerror(error));
			status = status ?: STATUS_FAILED;
		}
	}
	tables_print(&table, 1);
	free(rows.heaps);
	return status;
}

static int add_released(struct table *table, const struct ralloc_heap_row *heap, int error)
{
	struct ralloc_heap_row now = query_heap_by_id(heap->id);

	table_size(table, now.id ? now.released - heap->released : heap->held);
	return error ? STATUS_DAMAGED : STATUS_OK;
}

int command_gc(void)
{
	return run_on_heaps(RALLOC_IOC_GC_BY_ID, "#ID #RELEASED NAME", add_released);
}

static int add_state(struct table *table, const struct ralloc_heap_row *, int error)
{
	table_text(table, error ? "damaged" : "ok");
	return error ? STATUS_DAMAGED : STATUS_OK;
}

int command_check(void)
{
	return run_on_heaps(RALLOC_IOC_CHECK_BY_ID, "#ID STATE NAME", add_state);
}
