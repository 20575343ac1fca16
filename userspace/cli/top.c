// SPDX-License-Identifier: MIT
/* ralloc top. Away from a terminal it prints whole tables, and by default only once. */
#include <err.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "cli.h"
#include "views.h"

/* The alternate screen, with no cursor and no wrapping of long lines; and back. */
#define ENTER	"\033[?1049h\033[?25l\033[?7l"
#define LEAVE	"\033[?7h\033[?25h\033[?1049l"
#define CLEAR	"\033[H\033[2J"

static struct termios outer;
static volatile sig_atomic_t quit;
static char order = 'h';

static uint64_t rank(uint64_t held, uint64_t live, uint64_t cached)
{
	if (order == 'w')
		return held > live + cached ? held - live - cached : 0;
	return order == 'l' ? live : order == 'c' ? cached : held;
}

static int descending(uint64_t a, uint64_t b)
{
	return (a < b) - (a > b);
}

static int compare_heaps(const void *left, const void *right)
{
	const struct ralloc_heap_row *a = left, *b = right;

	return descending(rank(a->held, a->live, a->cached), rank(b->held, b->live, b->cached));
}

static int compare_classes(const void *left, const void *right)
{
	const struct ralloc_class_row *a = left, *b = right;

	return descending(rank(a->held, a->live, a->cached), rank(b->held, b->live, b->cached));
}

/* Print the heap @id and its classes, or all heaps, in up to @lines. */
static void refresh(unsigned int id, size_t lines)
{
	struct table tables[2];
	struct rows rows;

	if (id) {
		struct ralloc_heap_row heap = query_heap_by_id(id);

		rows = query_classes(id);
		qsort(rows.any, rows.count, sizeof(*rows.classes), compare_classes);
		tables[0] = view_heaps(&heap, 1);
		tables[1] = view_classes(rows.classes, rows.count < lines - 4 ? rows.count : lines - 4);
	} else {
		rows = query_heaps();
		qsort(rows.any, rows.count, sizeof(*rows.heaps), compare_heaps);
		tables[0] = view_heaps(rows.heaps, rows.count < lines - 1 ? rows.count : lines - 1);
	}
	for (int i = 0; i <= !!id; i++)
		scols_table_set_termforce(tables[i].scols, SCOLS_TERMFORCE_NEVER);
	tables_print(tables, id ? 2 : 1);
	free(rows.any);
}

static void draw(unsigned int id)
{
	struct winsize size = {};

	ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
	printf(CLEAR "Sort by (h)eld, (l)ive, (c)ached or (w)asted, or (q)uit. Now: %c\n\n", order);
	refresh(id, (size.ws_row >= 8 ? size.ws_row : 24) - 3);
}

static void on_signal(int signal)
{
	quit |= signal != SIGWINCH;
}

static void leave_screen(void)
{
	fputs(LEAVE, stdout);
	fflush(stdout);
	tcsetattr(STDIN_FILENO, TCSANOW, &outer);
}

static void enter_screen(void)
{
	struct termios keys = outer;

	/* Suspending would leave the shell with this screen. */
	signal(SIGTSTP, SIG_IGN);
	signal(SIGINT, on_signal);
	signal(SIGTERM, on_signal);
	signal(SIGWINCH, on_signal);
	keys.c_lflag &= ~(ICANON | ECHO);
	tcsetattr(STDIN_FILENO, TCSANOW, &keys);
	atexit(leave_screen);
	fputs(ENTER, stdout);
}

static void pause_for(bool keys)
{
	struct pollfd input = { .fd = STDIN_FILENO, .events = POLLIN };
	char key;

	if (poll(&input, keys, (int)(args.delay * 1000)) <= 0)
		return;
	if (read(STDIN_FILENO, &key, 1) != 1 || key == 'q')
		quit = true;
	else if (key && strchr("hlcw", key))
		order = key;
}

int command_top(void)
{
	unsigned int id = args.count ? query_heap(args.operands[0]).id : 0;
	bool live = !args.json && isatty(STDOUT_FILENO) && !tcgetattr(STDIN_FILENO, &outer);
	unsigned long left = args.iterations ?: !live;

	query_device();
	/* A limited run leaves its tables on the screen. */
	live &= !left;
	if (live)
		enter_screen();
	while (!quit) {
		if (live)
			draw(id);
		else
			refresh(id, SIZE_MAX);
		if (fflush(stdout) || left == 1)
			break;
		if (left)
			left--;
		pause_for(live);
	}
	return STATUS_OK;
}
