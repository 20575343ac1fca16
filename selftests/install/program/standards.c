// SPDX-License-Identifier: MIT
/* Compiled as C11 and as C++17, to expand the macros of the public headers. */
#include <ralloc.h>
#include <ralloc_gc.h>

void *allocate_pair(struct ralloc_gc_thread *thread, void *first)
{
	RALLOC_GC_SCOPE(thread);
	void **root = ralloc_gc_root(thread, first);
	void **pair = (void **)ralloc_gc_alloc(thread, 0, 2, 0);

	if (pair)
		pair[0] = *root;
	return pair;
}
