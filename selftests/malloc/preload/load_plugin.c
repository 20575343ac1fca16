// SPDX-License-Identifier: MIT
/*
 * load_plugin MODE PLUGIN: load PLUGIN, which only this program's RUNPATH finds, and
 * exchange blocks with it. Print the usable size of the plugin's block. See load_plugin().
 */
#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <link.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#include "plugin.h"
#include "support/processes.h"

/* The same on every 64-bit architecture, and newer than Debian 12's headers. */
#define MSEAL_SYSCALL	462

void *__libc_malloc(size_t size);

static bool is_libc_redirected(void)
{
	return dlsym(dlopen(LIBC_SO, RTLD_LAZY | RTLD_NOLOAD), "malloc") != __libc_malloc;
}

/* The page of this entry of libc's symbol table cannot be made writable after this. */
static void seal_libc_symbols(void)
{
	Elf64_Sym *symbol;
	Dl_info info;

	MUST(dladdr1(__libc_malloc, &info, (void **)&symbol, RTLD_DL_SYMENT));
	MUST(!syscall(MSEAL_SYSCALL, (uintptr_t)symbol & -getpagesize(), getpagesize(), 0));
}

static void *load_plugin(const char *mode, const char *name)
{
	if (!strcmp(mode, "plain"))
		return dlopen(name, RTLD_NOW);
	if (!strcmp(mode, "dlmopen"))
		return dlmopen(LM_ID_BASE, name, RTLD_NOW | RTLD_DEEPBIND);
	if (!strcmp(mode, "sealed"))
		seal_libc_symbols();
	return dlopen(name, RTLD_DEEPBIND | (strcmp(mode, "lazy") ? RTLD_NOW : RTLD_LAZY));
}

/* The library is loaded after libc, so even its own dlopen() must leave libc alone. */
static int load_library_late(const char *path)
{
	void *library = dlopen(path, RTLD_NOW);
	typeof(&dlopen) library_dlopen = library ? dlsym(library, "dlopen") : NULL;

	MUST(library_dlopen && library_dlopen != dlopen);
	MUST(library_dlopen(LIBC_SO, RTLD_NOW | RTLD_DEEPBIND));
	return is_libc_redirected();
}

int main(int argc, char **argv)
{
	typeof(&exchange_blocks) exchange;
	void *plugin, *block;

	MUST(argc == 3);
	if (!strcmp(argv[1], "late"))
		return load_library_late(argv[2]);
	MUST(!dlopen("missing.so", RTLD_NOW) && strstr(dlerror(), "missing.so"));
	plugin = load_plugin(argv[1], argv[2]);
	MUST(plugin);
	MUST(is_libc_redirected() == (strcmp(argv[1], "plain") && strcmp(argv[1], "sealed")));

	exchange = dlsym(plugin, "exchange_blocks");
	block = exchange(malloc(PLUGIN_BLOCK_SIZE));
	MUST(block);
	printf("%zu\n", malloc_usable_size(block));
	free(block);

	/* The library still reaches libc's allocator. */
	block = __libc_malloc(PLUGIN_BLOCK_SIZE);
	MUST(malloc_usable_size(block) == PLUGIN_BLOCK_SIZE);
	free(block);
	malloc_trim(0);
	return !mallinfo2().arena;
}
