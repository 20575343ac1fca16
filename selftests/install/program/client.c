// SPDX-License-Identifier: MIT
/* A program built against an installed ralloc. */
#include <err.h>
#include <errno.h>
#include <ralloc.h>
#include <stdio.h>

int main(void)
{
	struct ralloc_heap *heap = ralloc_open(NULL, O_RDWR, NULL);
	char *text = heap ? ralloc_alloc(heap, 32) : NULL;

	if (!text)
		errx(1, "%s", ralloc_strerror(errno));
	snprintf(text, 32, "hello from a heap");
	puts(text);
	return ralloc_free(heap, text) || ralloc_close(heap);
}
