// SPDX-License-Identifier: MIT
/*
 * holder HEAP COUNT SIZE: allocate COUNT objects, free three in four, own a
 * mebibyte besides, print a line and wait to be killed.
 */
#include <err.h>
#include <ralloc.h>
#include <stdlib.h>
#include <unistd.h>

#include "support/basics.h"

int main(int argc, char **argv)
{
	struct ralloc_heap *heap = argc == 4 ? ralloc_open(argv[1], O_RDWR, NULL) : NULL;
	size_t count;
	void **objects;

	if (!heap)
		err(1, "open");
	count = atol(argv[2]);
	objects = calloc(count, sizeof(*objects));
	for (size_t i = 0; i < count; i++)
		objects[i] = ralloc_alloc(heap, atol(argv[3]));
	for (size_t i = 0; i < count; i++)
		if (!objects[i] || (i % 4 && ralloc_free(heap, objects[i])))
			err(1, "object %zu", i);
	if (!ralloc_alloc_owned(heap, MiB))
		err(1, "owned");
	puts("ready");
	fflush(stdout);
	return pause();
}
