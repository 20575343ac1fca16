// SPDX-License-Identifier: MIT
/* A plugin that mixes its own calls of the malloc family with libc's and the host's. */
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#include "plugin.h"
#include "support/processes.h"

/* This is bound by a data relocation, and the calls by PLT relocations. */
static size_t (*volatile get_usable_size)(void *) = malloc_usable_size;

[[gnu::constructor]] static void free_libc_string(void)
{
	free(strdup("allocated by libc"));
}

void *exchange_blocks(void *host_block)
{
	void *blocks[] = {
		calloc(5, 8), realloc(strdup("text"), 4000), reallocarray(NULL, 5, 8),
		memalign(64, 64), aligned_alloc(64, 64), valloc(40), pvalloc(40), NULL,
	};
	size_t block_count = sizeof(blocks) / sizeof(*blocks);

	MUST(!posix_memalign(&blocks[block_count - 1], 64, 64));
	for (size_t i = 0; i < block_count; i++) {
		MUST(get_usable_size(blocks[i]) >= 40);
		free(blocks[i]);
	}
	MUST(get_usable_size(host_block) >= PLUGIN_BLOCK_SIZE);
	free(host_block);
	return malloc(PLUGIN_BLOCK_SIZE);
}
