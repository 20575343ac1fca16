/* SPDX-License-Identifier: GPL-2.0-only */
/* Copies of memory, of strings and of user memory. <linux/ralloc.h> includes this. */
#ifndef _LINUX_RALLOC_STRING_H
#define _LINUX_RALLOC_STRING_H

void *ralloc_kmemdup(const void *src, size_t size, gfp_t gfp) __realloc_size(2);
void *ralloc_kvmemdup(const void *src, size_t size, gfp_t gfp) __realloc_size(2);
char *ralloc_kmemdup_nul(const char *src, size_t length, gfp_t gfp);
char *ralloc_kstrdup(const char *src, gfp_t gfp);
char *ralloc_kstrndup(const char *src, size_t max_length, gfp_t gfp);
char *ralloc_kstrdup_and_replace(const char *src, char old, char new, gfp_t gfp);
__printf(2, 0) char *ralloc_kvasprintf(gfp_t gfp, const char *format, va_list args);
__printf(2, 3) char *ralloc_kasprintf(gfp_t gfp, const char *format, ...);
void ralloc_kfree_const(const void *obj);

#define ralloc_kmemdup_array(src, n, size, gfp)	ralloc_kmemdup(src, size_mul(n, size), gfp)

/* A module cannot tell whether a string is in the kernel's read-only data, so these copy. */
#define ralloc_kstrdup_const(src, gfp)	((const char *)ralloc_kstrdup(src, gfp))
#define ralloc_kvasprintf_const(gfp, format, args) \
	((const char *)ralloc_kvasprintf(gfp, format, args))

void *ralloc_memdup_user(const void __user *src, size_t size) __realloc_size(2);
void *ralloc_vmemdup_user(const void __user *src, size_t size) __realloc_size(2);
void *ralloc_memdup_array_user(const void __user *src, size_t n, size_t size) __realloc_size(2, 3);
void *ralloc_vmemdup_array_user(const void __user *src, size_t n, size_t size) __realloc_size(2, 3);
void *ralloc_memdup_user_nul(const void __user *src, size_t length);
char *ralloc_strndup_user(const char __user *src, long max_size);

#endif
