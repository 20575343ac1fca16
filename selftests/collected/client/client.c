// SPDX-License-Identifier: MIT
/*
 * client [NAME]: for tools to run. Uses a default collected heap and exits with it open.
 * With NAME, it also uses that shared heap and a new default one.
 */
#include <ralloc.h>
#include <ralloc_gc.h>

#include "support/processes.h"

static struct ralloc_gc_heap *volatile heap;

static void use_shared_heap(const char *name)
{
	struct ralloc_heap *shared = ralloc_open(name, O_RDWR, NULL);
	long *number = shared ? ralloc_alloc(shared, sizeof(*number)) : NULL;

	MUST(number);
	*number = 42;
	MUST(!ralloc_free(shared, number) && !ralloc_close(shared));
}

int main(int argc, char **argv)
{
	struct ralloc_gc_thread *me;
	long **number;

	if (argc > 1) {
		use_shared_heap(argv[1]);
		use_shared_heap(NULL);
	}
	heap = ralloc_gc_open(NULL);
	MUST(heap);
	me = ralloc_gc_attach(heap);
	MUST(me);
	number = ralloc_gc_root(me, (long *)ralloc_gc_alloc(me, 0, 0, sizeof(long)));
	MUST(*number);
	**number = 42;
	MUST(!ralloc_gc_collect(me) && **number == 42);
	return 0;
}
