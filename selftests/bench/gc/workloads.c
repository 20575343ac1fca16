// SPDX-License-Identifier: MIT
/*
 * workloads WHO WORKLOAD LIVE-MIB FACTOR|default
 *
 * Build a live set, then keep replacing parts of it and making garbage, in
 * FACTOR times as much memory or with the collector's default options.
 * This file is compiled once for each collector.
 */
#include <stdlib.h>

#include "collector.h"
#include "timeline.h"

#define TREE_DEPTH	6
#define TREE_NODES	((2 << TREE_DEPTH) - 1)
#define LIST_NODES	300
#define GRAPH_UNIT	64
#define GRAPH_EDGES	3
/* One in so many trees or lists joins the live set, in place of an older one. */
#define KEEP_ONE_IN	16

struct tree {
	struct tree *left, *right;
};

struct list {
	struct list *next;
	long value;
};

/* An edge leads to a vertex, which outlives the bodies that are put in it. */
struct vertex {
	struct body *body;
};

struct body {
	struct vertex *edges[GRAPH_EDGES];
	long value;
};

/* The live set hangs from a table with two levels. */
#define ROW	128

struct bench {
	struct thread *self;
	void ****table;
	uint32_t count;
	uint64_t random;
};

static inline void *checked(void *object)
{
	if (!object)
		errx(1, "out of memory");
	return object;
}

static void **entry(struct bench *bench, uint32_t index)
{
	return &(*bench->table)[index / ROW][index % ROW];
}

static void **random_entry(struct bench *bench)
{
	return entry(bench, random_below(&bench->random, bench->count));
}

static struct tree *tree_build(struct thread *self, int depth)
{
	if (!depth)
		return checked(allocate(self, 2, 0));

	SCOPE(self);
	struct tree **left = ROOT(self, tree_build(self, depth - 1));
	struct tree **right = ROOT(self, tree_build(self, depth - 1));
	struct tree *tree = checked(allocate(self, 2, 0));

	tree->left = *left;
	tree->right = *right;
	return tree;
}

static int tree_count(const struct tree *tree)
{
	return tree->left ? 1 + tree_count(tree->left) + tree_count(tree->right) : 1;
}

/* Any step into an old structure may meet the barrier, so each is timed. */
static int tree_count_old(const struct tree *tree)
{
	const struct tree *left = tree->left;

	timeline_tick();
	return left ? 1 + tree_count_old(left) + tree_count_old(tree->right) : 1;
}

static void *tree_make(struct bench *bench)
{
	return tree_build(bench->self, TREE_DEPTH);
}

static inline bool tree_valid(const void *tree, bool old)
{
	return (old ? tree_count_old(tree) : tree_count(tree)) == TREE_NODES;
}

static void *list_make(struct bench *bench)
{
	struct thread *self = bench->self;

	SCOPE(self);
	struct list **last = ROOT(self, (struct list *)checked(allocate(self, 1, sizeof(long))));
	struct list **first = ROOT(self, *last);

	for (long value = 1; value < LIST_NODES; value++) {
		struct list *node = checked(allocate(self, 1, sizeof(long)));

		node->next = *first;
		node->value = value;
		*first = node;
	}
	(*last)->next = *first;
	return *first;
}

static inline bool list_valid(const void *first, bool old)
{
	const struct list *node = first;
	long sum = 0;

	do {
		sum += node->value;
		node = node->next;
		if (old)
			timeline_tick();
	} while (node != first);
	return sum == LIST_NODES * (LIST_NODES - 1) / 2;
}

/* Make a structure and walk it. Now and then keep it, after walking the one it replaces. */
static inline void churn(struct bench *bench, void *(*make)(struct bench *),
			 bool (*valid)(const void *, bool))
{
	void *made = make(bench), **old;

	if (!valid(made, false))
		errx(1, "a new structure is damaged");
	if (random_below(&bench->random, KEEP_ONE_IN))
		return;
	timeline_tick();
	old = random_entry(bench);
	if (!valid(*old, true))
		errx(1, "an old structure is damaged");
	*old = made;
}

static void tree_unit(struct bench *bench)
{
	churn(bench, tree_make, tree_valid);
}

static void list_unit(struct bench *bench)
{
	churn(bench, list_make, list_valid);
}

static void *vertex_make(struct bench *bench)
{
	SCOPE(bench->self);
	struct vertex **vertex = ROOT(bench->self,
				      (struct vertex *)checked(allocate(bench->self, 1, 0)));
	struct body *body = checked(allocate(bench->self, GRAPH_EDGES, sizeof(long)));

	for (int i = 0; i < GRAPH_EDGES; i++)
		body->edges[i] = *random_entry(bench) ?: *vertex;
	(*vertex)->body = body;
	return *vertex;
}

/* Give random vertices new bodies, each with an edge moved on by one step. */
static void graph_unit(struct bench *bench)
{
	for (int i = 0; i < GRAPH_UNIT; i++) {
		struct body *body = checked(allocate(bench->self, GRAPH_EDGES, sizeof(long)));
		struct vertex *vertex = *random_entry(bench);
		struct body *old = vertex->body;

		body->edges[0] = old->edges[1];
		body->edges[1] = old->edges[2]->body->edges[0];
		body->edges[2] = *random_entry(bench);
		body->value = old->value + 1;
		vertex->body = body;
		timeline_tick();
	}
}

/* Sizes are those of ralloc's objects, which have a header word. */
static const struct workload {
	const char *name;
	void *(*make)(struct bench *bench);
	void (*unit)(struct bench *bench);
	size_t entry_bytes, unit_objects, unit_bytes;
} workloads[] = {
	{ "trees", tree_make, tree_unit, 8 + TREE_NODES * 24, TREE_NODES, TREE_NODES * 24 },
	{ "lists", list_make, list_unit, 8 + LIST_NODES * 24, LIST_NODES, LIST_NODES * 24 },
	{ "graph", vertex_make, graph_unit, 8 + 16 + 40, GRAPH_UNIT, GRAPH_UNIT * 40 },
	{ 0 }
};

static void fill(struct bench *bench, const struct workload *workload)
{
	for (uint32_t row = 0; row <= bench->count / ROW; row++) {
		void *made = checked(allocate(bench->self, ROW, 0));

		(*bench->table)[row] = made;
	}
	for (uint32_t i = 0; i < bench->count; i++) {
		void *made = workload->make(bench);

		*entry(bench, i) = made;
	}
}

/* Allocate @bytes or more, up to the start of a cycle. Returns how many units that was. */
static uint64_t run(struct bench *bench, const struct workload *workload, size_t bytes)
{
	uint64_t units = 0, cycles = 0;

	for (bool enough = false; !enough || collector_cycles() == cycles;) {
		if (!enough && units * workload->unit_bytes >= bytes) {
			enough = true;
			cycles = collector_cycles();
		}
		for (int i = 0; i < 32; i++, units++) {
			workload->unit(bench);
			timeline_tick();
		}
	}
	return units;
}

int main(int argc, char **argv)
{
	const struct workload *workload = workloads;
	struct bench bench = { .random = 1 };
	uint64_t units;
	size_t live, factor;
	char name[64];

	while (argc == 5 && workload->name && strcmp(workload->name, argv[2]))
		workload++;
	if (argc != 5 || !workload->name)
		errx(2, "usage: WHO trees|lists|graph LIVE-MIB FACTOR|default");
	live = strtoul(argv[3], NULL, 10) * MiB;
	factor = strtoul(argv[4], NULL, 10);
	if (!factor && strcmp(argv[4], "default"))
		errx(2, "FACTOR must be a positive number or 'default', not '%s'", argv[4]);
	snprintf(name, sizeof(name), "%s/%zuMiB/%s%s", workload->name, live / MiB, argv[4],
		 factor ? "x" : "");

	bench.self = collector_open(argv[1], live * factor);
	bench.count = live / workload->entry_bytes;
	bench.table = ROOT(bench.self,
			   (void ***)checked(allocate(bench.self, bench.count / ROW + 1, 0)));
	fill(&bench, workload);

	/* Whole cycles are measured, after one that has touched the memory. */
	run(&bench, workload, 0);
	timeline_start();
	units = run(&bench, workload, live > 32 * MiB ? live : 32 * MiB);

	report(name, "instructions", argv[1],
	       timeline_elapsed() / (units * workload->unit_objects));
	report(name, "max_pause", argv[1], timeline_longest());
	report(name, "1ms_share", argv[1], timeline_least_share(1000000));
	report(name, "10ms_share", argv[1], timeline_least_share(10000000));
	/* A cycle has just started, so this includes ralloc's copy reserve. */
	report(name, "bytes", argv[1], collector_held_bytes());
	return 0;
}
