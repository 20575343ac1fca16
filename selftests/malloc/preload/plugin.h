/* SPDX-License-Identifier: MIT */
/* The interface between load_plugin and its plugins. */
#ifndef SELFTESTS_MALLOC_PLUGIN_H
#define SELFTESTS_MALLOC_PLUGIN_H

#define PLUGIN_BLOCK_SIZE	40

#ifdef __cplusplus
extern "C"
#endif
/* Frees @host_block, and returns a new block. Both are of PLUGIN_BLOCK_SIZE bytes. */
void *exchange_blocks(void *host_block);

#endif
