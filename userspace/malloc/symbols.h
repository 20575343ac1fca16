/* SPDX-License-Identifier: MIT */
/* The dynamic symbols of loaded objects. Nothing here allocates, locks or changes dlerror(). */
#ifndef RALLOC_MALLOC_SYMBOLS_H
#define RALLOC_MALLOC_SYMBOLS_H

#include <link.h>
#include <stddef.h>

struct elf_object {
	uintptr_t base;
	const Elf64_Dyn *dynamic;
};

struct symbol_table {
	Elf64_Sym *symbols;
	const char *names;
	/* Every definition has an index in [@first_index, @end_index). */
	size_t first_index;
	size_t end_index;
};

struct elf_object get_own_object(void);
struct symbol_table get_symbol_table(struct elf_object object);
bool is_library_interposed(void);

#endif
