/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * An open /dev/ralloc can be bound, once, to a shared heap. A private heap belongs to
 * an address space, and never to a file.
 */
#ifndef RALLOC_SHARED_FILE_H
#define RALLOC_SHARED_FILE_H

#include "process/command.h"
#include "shared/shared_heap.h"

/* The file's private_data is NULL, or the heap's address with this flag. */
#define RALLOC_FILE_WRITABLE	1UL

/* The heap of @filp, or NULL. */
static inline struct ralloc_shared_heap *ralloc_file_get_heap(struct file *filp, bool *writable)
{
	/* Pairs with the cmpxchg() that binds the file. */
	unsigned long binding = (unsigned long)smp_load_acquire(&filp->private_data);

	*writable = binding & RALLOC_FILE_WRITABLE;
	return (void *)(binding & ~RALLOC_FILE_WRITABLE);
}

/* ioctl.c */
extern const struct ralloc_command ralloc_shared_commands[RALLOC_IOC_GROUP];
int ralloc_shared_ioctl_create(struct ralloc_call *call);
int ralloc_shared_ioctl_describe(struct ralloc_call *call);
int ralloc_file_release(struct inode *inode, struct file *filp);

/* mmap.c */
int ralloc_shared_heap_mmap(struct file *filp, struct vm_area_struct *vma);

#endif
