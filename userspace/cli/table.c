// SPDX-License-Identifier: MIT
#include <err.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cli.h"
#include "table.h"
#include "text.h"

static void *check_allocation(void *allocated)
{
	if (!allocated)
		err(STATUS_FAILED, NULL);
	return allocated;
}

struct table table_new(const char *name, const char *columns)
{
	struct table table = { .scols = check_allocation(scols_new_table()) };
	char *words = check_allocation(strdup(columns)), *rest = words, *word;

	scols_table_set_name(table.scols, name);
	scols_table_enable_json(table.scols, args.json);
	/* printable() has seen to that. */
	scols_table_enable_noencoding(table.scols, true);
	while ((word = strsep(&rest, " "))) {
		bool numeric = *word == '#';
		struct libscols_column *column = check_allocation(scols_table_new_column(table.scols,
						word + numeric, 0, numeric ? SCOLS_FL_RIGHT : 0));

		scols_column_set_json_type(column, numeric ? SCOLS_JSON_NUMBER : SCOLS_JSON_STRING);
	}
	free(words);
	return table;
}

/* NULL or nothing is JSON's null. */
void table_text(struct table *table, const char *text)
{
	if (!table->column)
		table->line = check_allocation(scols_table_new_line(table->scols, NULL));
	if (text && *text)
		scols_line_set_data(table->line, table->column, printable(text));
	else if (!args.json)
		scols_line_set_data(table->line, table->column, "-");
	table->column = (table->column + 1) % scols_table_get_ncols(table->scols);
}

void table_number(struct table *table, uint64_t number)
{
	char text[24];

	snprintf(text, sizeof(text), "%" PRIu64, number);
	table_text(table, text);
}

void table_size(struct table *table, uint64_t bytes)
{
	table_text(table, format_size(bytes));
}

/* libsmartcols makes an object of each table, so take the member out of that. */
static void print_json_member(struct libscols_table *scols)
{
	char *text = NULL, *end;

	if (scols_table_is_empty(scols)) {
		printf("\n   \"%s\": []", scols_table_get_name(scols));
		return;
	}
	scols_print_table_to_string(scols, &text);
	end = strrchr(check_allocation(text), ']');
	printf("%.*s", (int)(end - text), text + 1);
	free(text);
}

void tables_print(struct table *tables, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (args.json) {
			putchar(i ? ',' : '{');
			print_json_member(tables[i].scols);
		} else if (!scols_table_is_empty(tables[i].scols)) {
			if (i)
				putchar('\n');
			scols_print_table(tables[i].scols);
		}
		scols_unref_table(tables[i].scols);
	}
	if (args.json)
		puts("\n}");
}
