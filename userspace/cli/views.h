/* SPDX-License-Identifier: MIT */
/* The module's rows as tables. */
#ifndef RALLOC_CLI_VIEWS_H
#define RALLOC_CLI_VIEWS_H

#include "query.h"
#include "table.h"

struct table view_heaps(const struct ralloc_heap_row *heaps, size_t count);
struct table view_classes(const struct ralloc_class_row *classes, size_t count);
struct table view_members(const struct ralloc_member_row *members, size_t count);

#endif
