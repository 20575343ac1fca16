// SPDX-License-Identifier: MIT
/* ralloc ls and ralloc stat. */
#include <stdlib.h>

#include "cli.h"
#include "views.h"

int command_ls(void)
{
	struct rows rows = query_heaps();
	struct table table = view_heaps(rows.heaps, rows.count);

	tables_print(&table, 1);
	free(rows.any);
	return STATUS_OK;
}

int command_stat(void)
{
	struct ralloc_heap_row heap = query_heap(args.operands[0]);
	struct rows classes = query_classes(heap.id), members = query_members(heap.id);
	struct table tables[] = {
		view_heaps(&heap, 1),
		view_classes(classes.classes, classes.count),
		view_members(members.members, members.count),
	};

	tables_print(tables, ARRAY_SIZE(tables));
	free(classes.any);
	free(members.any);
	return STATUS_OK;
}
