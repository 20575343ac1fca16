// SPDX-License-Identifier: MIT
/*
 * ralloc map. The heap's addresses are cut into equal cells, a page each where
 * that fits, and a cell shows how much of what the heap holds there is in use.
 */
#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "cli.h"
#include "query.h"
#include "table.h"
#include "text.h"

#define TEXT_ROWS	20
#define SVG_COLUMNS	128
#define SVG_ROWS	64
#define SVG_CELL	7
#define SVG_MARGIN	16

struct cell {
	double held;	/* pages */
	double in_runs;	/* of those, in runs that have objects */
	double used;	/* of those, in the objects */
};

struct picture {
	struct cell *cells;
	size_t count;
	size_t columns;
	size_t pages_per_cell;
	char caption[1200];
};

static const struct shade {
	char glyph;
	int terminal;
	const char *colour;
	const char *meaning;
} shades[] = {
	{ ' ', 0, "#f4f4f4", "not held" },
	{ '.', 34, "#9ecae1", "free" },
	{ '-', 31, "#d7301f", "under 25%" },
	{ '+', 35, "#fc8d59", "under 50%" },
	{ '*', 33, "#fdd49e", "under 90%" },
	{ '#', 32, "#41ab5d", "full" },
};

static const struct shade *shade_of(const struct cell *cell)
{
	double use;

	if (cell->in_runs <= 0)
		return &shades[cell->held > 0];
	use = cell->used / cell->held;
	return &shades[use < 0.25 ? 2 : use < 0.5 ? 3 : use < 0.9 ? 4 : 5];
}

static void paint(struct picture *picture, const struct ralloc_run_row *run)
{
	size_t end = (size_t)run->page + run->npages, next;

	for (size_t page = run->page; page < end; page = next) {
		struct cell *cell = &picture->cells[page / picture->pages_per_cell];

		next = page - page % picture->pages_per_cell + picture->pages_per_cell;
		next = next < end ? next : end;
		cell->held += (double)(next - page);
		if (run->used) {
			cell->in_runs += (double)(next - page);
			cell->used += (double)(next - page) * run->used / run->regions;
		}
	}
}

static struct picture compose(const struct ralloc_heap_row *heap, struct rows rows, size_t columns,
			      size_t lines)
{
	struct picture picture = { .columns = columns, .pages_per_cell = 1 };
	size_t pages = 0;

	for (const struct ralloc_run_row *run = rows.runs; run < rows.runs + rows.count; run++)
		if (pages < (size_t)run->page + run->npages)
			pages = (size_t)run->page + run->npages;
	while (picture.pages_per_cell * columns * lines < pages)
		picture.pages_per_cell *= 2;
	picture.count = (pages + picture.pages_per_cell - 1) / picture.pages_per_cell;
	picture.cells = calloc(picture.count + 1, sizeof(*picture.cells));
	if (!picture.cells)
		err(STATUS_FAILED, NULL);
	for (size_t i = 0; i < rows.count; i++)
		paint(&picture, &rows.runs[i]);

	snprintf(picture.caption, sizeof(picture.caption), "Heap %u%s%s: %zu runs, %s to a cell",
		 heap->id, *heap->name ? ", " : "", printable(heap->name), rows.count,
		 format_size(picture.pages_per_cell * getpagesize()));
	return picture;
}

static void put_glyph(const struct shade *shade, bool colour)
{
	if (colour)
		printf("\033[%dm%c\033[0m", shade->terminal, shade->glyph);
	else
		putchar(shade->glyph);
}

static void print_text(const struct picture *picture)
{
	bool colour = isatty(STDOUT_FILENO) && !getenv("NO_COLOR");

	puts(picture->caption);
	for (size_t i = 0; i < picture->count; i++) {
		if (i % picture->columns == 0)
			printf("%7s |", format_size(i * picture->pages_per_cell * getpagesize()));
		put_glyph(shade_of(&picture->cells[i]), colour);
		if ((i + 1) % picture->columns == 0 || i + 1 == picture->count)
			puts("|");
	}
	for (size_t i = 1; i < ARRAY_SIZE(shades); i++) {
		put_glyph(&shades[i], colour);
		printf(" %s%s", shades[i].meaning, i + 1 < ARRAY_SIZE(shades) ? "   " : "\n");
	}
}

static void print_rect(size_t x, size_t y, const struct shade *shade)
{
	printf("<rect x='%zu' y='%zu' width='%d' height='%d' fill='%s'/>\n", x, y, SVG_CELL - 1,
	       SVG_CELL - 1, shade->colour);
}

static void print_svg(const struct picture *picture)
{
	size_t top = 2 * SVG_MARGIN + 8;
	size_t bottom = top + (picture->count + SVG_COLUMNS - 1) / SVG_COLUMNS * SVG_CELL + SVG_MARGIN;

	printf("<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%zu' ",
	       SVG_COLUMNS * SVG_CELL + 2 * SVG_MARGIN, bottom + SVG_MARGIN + 8);
	printf("font-family='sans-serif' font-size='13'>\n");
	printf("<rect width='100%%' height='100%%' fill='white'/>\n<text x='%d' y='%d'>", SVG_MARGIN,
	       SVG_MARGIN + 10);
	for (const char *c = picture->caption; *c; c++)
		printf(strchr("<>&", *c) ? "&#%d;" : "%c", *c);
	puts("</text>");

	for (size_t i = 0; i < picture->count; i++)
		print_rect(SVG_MARGIN + i % SVG_COLUMNS * SVG_CELL, top + i / SVG_COLUMNS * SVG_CELL,
			   shade_of(&picture->cells[i]));
	for (size_t i = 0; i < ARRAY_SIZE(shades); i++) {
		print_rect(SVG_MARGIN + 110 * i, bottom, &shades[i]);
		printf("<text x='%zu' y='%zu'>%s</text>\n", SVG_MARGIN + 110 * i + 12, bottom + 8,
		       shades[i].meaning);
	}
	puts("</svg>");
}

static void print_json(struct rows rows)
{
	struct table table = table_new("runs", "#OFFSET #BYTES #SIZE #REGIONS #USED");

	for (const struct ralloc_run_row *run = rows.runs; run < rows.runs + rows.count; run++) {
		table_number(&table, (uint64_t)run->page * getpagesize());
		table_number(&table, (uint64_t)run->npages * getpagesize());
		table_number(&table, run->size);
		table_number(&table, run->regions);
		table_number(&table, run->used);
	}
	tables_print(&table, 1);
}

/* A power of two, so that the addresses down the side are round. */
static size_t text_columns(void)
{
	struct winsize size = {};
	size_t columns = 16;

	ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
	while (2 * columns + 10 <= (size.ws_col ?: 80U))
		columns *= 2;
	return columns;
}

int command_map(void)
{
	struct ralloc_heap_row heap;
	struct picture picture;
	struct rows rows;

	if (args.json && args.svg)
		errx(STATUS_USAGE, "choose one of --json and --svg");
	heap = query_heap(args.operands[0]);
	if (heap.kind != RALLOC_KIND_SHARED && heap.kind != RALLOC_KIND_PRIVATE)
		errx(STATUS_FAILED, "'%s': only shared and private heaps have a map; try 'ralloc stat'",
		     printable(args.operands[0]));

	rows = query_runs(heap.id);
	if (args.json) {
		print_json(rows);
	} else {
		picture = args.svg ? compose(&heap, rows, SVG_COLUMNS, SVG_ROWS) :
				     compose(&heap, rows, text_columns(), TEXT_ROWS);
		(args.svg ? print_svg : print_text)(&picture);
		free(picture.cells);
	}
	free(rows.any);
	return STATUS_OK;
}
