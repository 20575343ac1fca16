// SPDX-License-Identifier: GPL-2.0-only
/* Copies of user memory. Each function returns an error pointer on failure. */
#include <linux/module.h>
#include <linux/ralloc.h>
#include <linux/uaccess.h>

/* User space chooses the size, so a failure must not fill the log. */
#define COPY_GFP	(GFP_USER | __GFP_NOWARN)

/* Fill @copy, which is a new allocation or NULL. It is freed if @src cannot be read. */
static void *fill_from_user(void *copy, const void __user *src, size_t size)
{
	if (!copy)
		return ERR_PTR(-ENOMEM);
	if (copy_from_user(copy, src, size)) {
		ralloc_kfree(copy);
		return ERR_PTR(-EFAULT);
	}
	return copy;
}

/**
 * ralloc_memdup_user() - copy user memory into a new allocation
 * @src: the user address
 * @size: how many bytes
 *
 * The result of ralloc_vmemdup_user() may be vmalloc's. ralloc_memdup_array_user() and
 * ralloc_vmemdup_array_user() take a count and a size, and may also fail with -EOVERFLOW.
 *
 * Return: the copy, or an error pointer for -ENOMEM or -EFAULT.
 */
void *ralloc_memdup_user(const void __user *src, size_t size)
{
	return fill_from_user(ralloc_kmalloc(size, COPY_GFP), src, size);
}
EXPORT_SYMBOL_GPL(ralloc_memdup_user);

void *ralloc_vmemdup_user(const void __user *src, size_t size)
{
	return fill_from_user(ralloc_kvmalloc(size, COPY_GFP), src, size);
}
EXPORT_SYMBOL_GPL(ralloc_vmemdup_user);

void *ralloc_memdup_array_user(const void __user *src, size_t n, size_t size)
{
	return check_mul_overflow(n, size, &size) ? ERR_PTR(-EOVERFLOW) :
						    ralloc_memdup_user(src, size);
}
EXPORT_SYMBOL_GPL(ralloc_memdup_array_user);

void *ralloc_vmemdup_array_user(const void __user *src, size_t n, size_t size)
{
	return check_mul_overflow(n, size, &size) ? ERR_PTR(-EOVERFLOW) :
						    ralloc_vmemdup_user(src, size);
}
EXPORT_SYMBOL_GPL(ralloc_vmemdup_array_user);

/**
 * ralloc_memdup_user_nul() - make a string of some user memory
 * @src: the user address
 * @length: how many bytes to copy
 *
 * Return: as ralloc_memdup_user().
 */
void *ralloc_memdup_user_nul(const void __user *src, size_t length)
{
	char *copy = fill_from_user(ralloc_kmalloc(size_add(length, 1), COPY_GFP), src, length);

	if (!IS_ERR(copy))
		copy[length] = '\0';
	return copy;
}
EXPORT_SYMBOL_GPL(ralloc_memdup_user_nul);

/**
 * ralloc_strndup_user() - copy a string from user memory
 * @src: the string
 * @max_size: the most bytes that it may have, with its terminator
 *
 * Return: as ralloc_memdup_user(), or an error pointer for -EINVAL if it has more.
 */
char *ralloc_strndup_user(const char __user *src, long max_size)
{
	long size = strnlen_user(src, max_size);

	if (!size)
		return ERR_PTR(-EFAULT);
	return size > max_size ? ERR_PTR(-EINVAL) : ralloc_memdup_user_nul(src, size - 1);
}
EXPORT_SYMBOL_GPL(ralloc_strndup_user);
