/* SPDX-License-Identifier: MIT */
/* Tables, as aligned text or as JSON. Cells are filled from left to right. */
#ifndef RALLOC_CLI_TABLE_H
#define RALLOC_CLI_TABLE_H

#include <libsmartcols/libsmartcols.h>
#include <stdint.h>

struct table {
	struct libscols_table *scols;
	struct libscols_line *line;
	size_t column;
};

/* @columns are words with spaces between. One that starts with # holds numbers. */
struct table table_new(const char *name, const char *columns);
void table_text(struct table *table, const char *text);
void table_number(struct table *table, uint64_t number);
void table_size(struct table *table, uint64_t bytes);

/* Print the tables as one document, and free them. */
void tables_print(struct table *tables, size_t count);

#endif
