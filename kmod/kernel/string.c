// SPDX-License-Identifier: GPL-2.0-only
/* Copies of kernel memory and strings. */
#include <linux/module.h>
#include <linux/string.h>

#include "kernel/cache.h"

/**
 * ralloc_kmemdup() - copy memory into a new allocation
 * @src: what to copy
 * @size: how many bytes
 * @gfp: as for kmalloc()
 *
 * Return: the copy, or NULL.
 */
void *ralloc_kmemdup(const void *src, size_t size, gfp_t gfp)
{
	void *copy = ralloc_kmalloc(size, gfp);

	return copy ? memcpy(copy, src, size) : NULL;
}
EXPORT_SYMBOL_GPL(ralloc_kmemdup);

/**
 * ralloc_kmemdup_nul() - make a string of some bytes
 * @src: the bytes, or NULL
 * @length: how many
 * @gfp: as for kmalloc()
 *
 * Return: the string, or NULL.
 */
char *ralloc_kmemdup_nul(const char *src, size_t length, gfp_t gfp)
{
	char *copy = src ? ralloc_kmalloc(size_add(length, 1), gfp) : NULL;

	if (!copy)
		return NULL;
	memcpy(copy, src, length);
	copy[length] = '\0';
	return copy;
}
EXPORT_SYMBOL_GPL(ralloc_kmemdup_nul);

/**
 * ralloc_kstrdup() - copy a string
 * @src: the string, or NULL
 * @gfp: as for kmalloc()
 *
 * Return: the copy, or NULL.
 */
char *ralloc_kstrdup(const char *src, gfp_t gfp)
{
	return src ? ralloc_kmemdup_nul(src, strlen(src), gfp) : NULL;
}
EXPORT_SYMBOL_GPL(ralloc_kstrdup);

/**
 * ralloc_kstrndup() - copy the start of a string
 * @src: the string, or NULL
 * @max_length: the most characters to copy
 * @gfp: as for kmalloc()
 *
 * Return: the copy, or NULL.
 */
char *ralloc_kstrndup(const char *src, size_t max_length, gfp_t gfp)
{
	return src ? ralloc_kmemdup_nul(src, strnlen(src, max_length), gfp) : NULL;
}
EXPORT_SYMBOL_GPL(ralloc_kstrndup);

/**
 * ralloc_kvmemdup() - copy memory into an allocation that may be vmalloc's
 * @src: what to copy
 * @size: how many bytes
 * @gfp: as for kvmalloc()
 *
 * Return: the copy, or NULL.
 */
void *ralloc_kvmemdup(const void *src, size_t size, gfp_t gfp)
{
	void *copy = ralloc_kvmalloc(size, gfp);

	return copy ? memcpy(copy, src, size) : NULL;
}
EXPORT_SYMBOL_GPL(ralloc_kvmemdup);

/**
 * ralloc_kstrdup_and_replace() - copy a string, and replace one character throughout
 * @src: the string, or NULL
 * @old: the character to replace
 * @new: its replacement
 * @gfp: as for kmalloc()
 *
 * Return: the copy, or NULL.
 */
char *ralloc_kstrdup_and_replace(const char *src, char old, char new, gfp_t gfp)
{
	char *copy = ralloc_kstrdup(src, gfp);

	if (copy)
		strreplace(copy, old, new);
	return copy;
}
EXPORT_SYMBOL_GPL(ralloc_kstrdup_and_replace);

/**
 * ralloc_kvasprintf() - format a string into a new allocation
 * @gfp: as for kmalloc()
 * @format: as for vsnprintf()
 * @args: likewise
 *
 * ralloc_kasprintf() takes the arguments themselves.
 *
 * Return: the string, or NULL.
 */
char *ralloc_kvasprintf(gfp_t gfp, const char *format, va_list args)
{
	/* Formatting costs more than a copy, so a string that fits here is formatted once. */
	char buffer[128] __uninitialized;
	va_list first_pass;
	size_t length;
	char *string;

	va_copy(first_pass, args);
	length = vsnprintf(buffer, sizeof(buffer), format, first_pass);
	va_end(first_pass);
	if (length < sizeof(buffer))
		return ralloc_kmemdup_nul(buffer, length, gfp);

	string = ralloc_kmalloc(length + 1, gfp);
	if (string)
		vsnprintf(string, length + 1, format, args);
	return string;
}
EXPORT_SYMBOL_GPL(ralloc_kvasprintf);

char *ralloc_kasprintf(gfp_t gfp, const char *format, ...)
{
	va_list args;
	char *string;

	va_start(args, format);
	string = ralloc_kvasprintf(gfp, format, args);
	va_end(args);
	return string;
}
EXPORT_SYMBOL_GPL(ralloc_kasprintf);

/**
 * ralloc_kfree_const() - free memory, unless it is the kernel's read-only data
 * @obj: as for ralloc_kfree(), or from kstrdup_const()
 */
void ralloc_kfree_const(const void *obj)
{
	if (ralloc_kcache_at(obj) || is_vmalloc_addr(obj))
		ralloc_kfree(obj);
	else
		kfree_const(obj);
}
EXPORT_SYMBOL_GPL(ralloc_kfree_const);
