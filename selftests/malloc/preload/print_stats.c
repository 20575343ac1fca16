// SPDX-License-Identifier: MIT
/* With 2 MB allocated, print malloc_stats() on standard error and malloc_info() on standard output. */
#include <malloc.h>

int main(void)
{
	for (int i = 0; i < 2000; i++)
		if (!malloc(1000))
			return 1;
	malloc_stats();
	return malloc_info(0, stdout);
}
