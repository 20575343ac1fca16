// SPDX-License-Identifier: MIT
#include "symbols.h"

/* The linker defines this at the library's load address. */
extern const char __ehdr_start[] __attribute__((visibility("hidden")));

struct gnu_hash_header {
	uint32_t bucket_count;
	uint32_t first_index;
	uint32_t bloom_word_count;
	uint32_t bloom_shift;
	uintptr_t bloom_words[];
};

struct elf_object get_own_object(void)
{
	return (struct elf_object) { (uintptr_t)__ehdr_start, _DYNAMIC };
}

/* Returns zero if @object has no entry with @tag. */
static uintptr_t get_dynamic_value(struct elf_object object, long tag)
{
	for (size_t i = 0; object.dynamic[i].d_tag != DT_NULL; i++)
		if (object.dynamic[i].d_tag == tag)
			return object.dynamic[i].d_un.d_val;
	return 0;
}

/* The dynamic linker relocates these entries only where the section is writable. */
static void *get_dynamic_pointer(struct elf_object object, long tag)
{
	uintptr_t address = get_dynamic_value(object, tag);

	return (void *)(address && address < object.base ? object.base + address : address);
}

/* The table is empty if @object has no DT_GNU_HASH, which is what gives its length. */
struct symbol_table get_symbol_table(struct elf_object object)
{
	const struct gnu_hash_header *hash = get_dynamic_pointer(object, DT_GNU_HASH);
	const uint32_t *buckets, *chains;
	size_t last_index = 0;

	if (!hash)
		return (struct symbol_table) {};
	buckets = (const uint32_t *)&hash->bloom_words[hash->bloom_word_count];
	chains = &buckets[hash->bucket_count];
	for (size_t i = 0; i < hash->bucket_count; i++)
		if (buckets[i] > last_index)
			last_index = buckets[i];
	/* The low bit marks the end of a chain. */
	while (last_index && !(chains[last_index - hash->first_index] & 1))
		last_index++;

	return (struct symbol_table) {
		.symbols = get_dynamic_pointer(object, DT_SYMTAB),
		.names = get_dynamic_pointer(object, DT_STRTAB),
		.first_index = hash->first_index,
		.end_index = last_index + 1,
	};
}

/*
 * Whether any function that this library both defines and calls through its PLT is bound
 * to another object's definition. The library is linked with -z now, so the slots are final.
 *
 * A comparison of function pointers would not do: if a position-dependent executable
 * takes the address of free(), that address is the executable's PLT entry in every object.
 */
bool is_library_interposed(void)
{
	struct elf_object library = get_own_object();
	const Elf64_Sym *symbols = get_dynamic_pointer(library, DT_SYMTAB);
	const Elf64_Rela *slots = get_dynamic_pointer(library, DT_JMPREL);
	size_t slot_count = get_dynamic_value(library, DT_PLTRELSZ) / sizeof(*slots);

	for (size_t i = 0; i < slot_count; i++) {
		const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(slots[i].r_info)];
		const uintptr_t *target = (void *)(library.base + slots[i].r_offset);

		if (symbol->st_shndx != SHN_UNDEF && *target != library.base + symbol->st_value)
			return true;
	}
	return false;
}
