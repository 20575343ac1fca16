// SPDX-License-Identifier: MIT
/*
 * dlopen() and dlmopen(), for the sake of RTLD_DEEPBIND.
 *
 * A plugin that is loaded with that flag searches its own dependencies first, so it binds
 * to libc's free(), while libc's strdup() still calls this library's malloc(). Before the
 * first such plugin is loaded, each entry of libc's dynamic symbol table that this library
 * also defines is therefore given the address of this library's definition. The __libc_
 * names are separate entries, and keep their addresses.
 */
#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

#include "common/pagemap.h"
#include "symbols.h"
#include "system.h"

/* More than this library exports. */
#define MAX_REDIRECTS	64

static struct {
	const char *name;
	uintptr_t libc_address;
	uintptr_t own_address;
} redirects[MAX_REDIRECTS];

static size_t redirect_count;

void *__real_dlsym(void *handle, const char *name);

/*
 * The linker sends this library's calls of dlsym() here. They look for the definition
 * that the library's own hides, so a redirected entry gives its original address.
 */
void *__wrap_dlsym(void *handle, const char *name)
{
	void *address = __real_dlsym(handle, name);
	size_t count = __atomic_load_n(&redirect_count, __ATOMIC_SEQ_CST);

	for (size_t i = 0; i < count; i++)
		if (redirects[i].own_address == (uintptr_t)address && !strcmp(redirects[i].name, name))
			return (void *)redirects[i].libc_address;
	return address;
}

static bool is_function(const Elf64_Sym *symbol)
{
	return ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_shndx != SHN_UNDEF;
}

/* Redirect each version of @name in the writable @table of the libc at @libc_base. */
static void redirect_symbol(const struct symbol_table *table, uintptr_t libc_base,
			    const char *name, uintptr_t own_address)
{
	for (size_t i = table->first_index; i < table->end_index; i++) {
		Elf64_Sym *symbol = &table->symbols[i];

		if (strcmp(table->names + symbol->st_name, name) != 0 || !is_function(symbol))
			continue;
		if (redirect_count == MAX_REDIRECTS)
			die("MAX_REDIRECTS is too small for the function at", (void *)own_address);
		redirects[redirect_count].name = name;
		redirects[redirect_count].libc_address = libc_base + symbol->st_value;
		redirects[redirect_count].own_address = own_address;
		__atomic_store_n(&redirect_count, redirect_count + 1, __ATOMIC_SEQ_CST);
		/* The dynamic linker adds the base back, modulo 2^64. */
		__atomic_store_n(&symbol->st_value, own_address - libc_base, __ATOMIC_SEQ_CST);
	}
}

static void redirect_symbols(const struct symbol_table *libc_table, uintptr_t libc_base)
{
	struct elf_object library = get_own_object();
	struct symbol_table own_table = get_symbol_table(library);

	for (size_t i = own_table.first_index; i < own_table.end_index; i++) {
		const Elf64_Sym *symbol = &own_table.symbols[i];
		const char *name = own_table.names + symbol->st_name;

		/* These call the next definition, which may be a wrapper that looks up libc's. */
		if (!strcmp(name, "dlopen") || !strcmp(name, "dlmopen") ||
		    !strcmp(name, "pthread_create"))
			continue;
		if (is_function(symbol))
			redirect_symbol(libc_table, libc_base, name, library.base + symbol->st_value);
	}
}

/* Returns the segment of @type that contains @address, or any of @type if that is NULL. */
static const Elf64_Phdr *find_segment(const struct dl_phdr_info *object, uint32_t type,
				      const void *address)
{
	for (size_t i = 0; i < object->dlpi_phnum; i++) {
		const Elf64_Phdr *segment = &object->dlpi_phdr[i];
		size_t offset = (uintptr_t)address - object->dlpi_addr - segment->p_vaddr;

		if (segment->p_type == type && (!address || offset < segment->p_memsz))
			return segment;
	}
	return NULL;
}

/* Returns zero or an errno value. */
static int redirect_libc(const struct dl_phdr_info *libc)
{
	uintptr_t base = libc->dlpi_addr, start, length;
	const void *dynamic = (void *)(base + find_segment(libc, PT_DYNAMIC, NULL)->p_vaddr);
	struct symbol_table table = get_symbol_table((struct elf_object) { base, dynamic });
	const Elf64_Phdr *segment = find_segment(libc, PT_LOAD, table.symbols);
	int protection;

	if (!table.symbols || !segment)
		return ENOEXEC;
	protection = PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
		     (segment->p_flags & PF_X ? PROT_EXEC : 0);
	start = (uintptr_t)table.symbols & -page_size();
	length = (uintptr_t)&table.symbols[table.end_index] - start;

	/* Other threads may be running code in these pages, so PROT_EXEC stays. */
	/* NOLINTBEGIN(clang-analyzer-security.MmapWriteExec) */
	if (mprotect((void *)start, length, protection | PROT_WRITE))
		return errno;
	redirect_symbols(&table, base);
	mprotect((void *)start, length, protection);
	/* NOLINTEND(clang-analyzer-security.MmapWriteExec) */
	return 0;
}

/* Objects come in search order. If libc precedes this library, it is the process's allocator. */
static int visit_object(struct dl_phdr_info *object, size_t, void *context)
{
	bool *library_seen = context;
	int error;

	if (object->dlpi_addr == get_own_object().base)
		*library_seen = true;
	if (strcmp(basename(object->dlpi_name), LIBC_SO) != 0)
		return 0;

	error = *library_seen ? redirect_libc(object) : 0;
	if (error)
		print_message("ralloc: cannot change libc's symbol table (%s); link RTLD_DEEPBIND plugins with -lralloc-malloc\n",
			      strerrordesc_np(error));
	return 1;
}

static void find_and_redirect_libc(void)
{
	bool library_seen = false;

	dl_iterate_phdr(visit_object, &library_seen);
}

/* Returns the next definition of @name, which is kept in *@cache. */
static noinline void *prepare_load(int flags, void **cache, const char *name)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	void *function = find_next_symbol(cache, name);

	if (flags & RTLD_DEEPBIND)
		pthread_once(&once, find_and_redirect_libc);
	return function;
}

/*
 * libc finds the caller's RUNPATH, $ORIGIN and namespace by the return address, so the
 * calls below must be jumps. build.mk compiles this file with -O2.
 */
export void *dlopen(const char *file, int flags)
{
	static void *cache;
	typeof(&dlopen) next = prepare_load(flags, &cache, "dlopen");

	return next(file, flags);
}

export void *dlmopen(Lmid_t namespace, const char *file, int flags)
{
	static void *cache;
	typeof(&dlmopen) next = prepare_load(flags, &cache, "dlmopen");

	return next(namespace, file, flags);
}
