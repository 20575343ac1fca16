/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RALLOC_PROCESS_SHARED_BUFFER_H
#define RALLOC_PROCESS_SHARED_BUFFER_H

#include <linux/mm.h>
#include <linux/sizes.h>
#include <linux/xarray.h>

#include "process/account.h"

#define RALLOC_CHUNK_SIZE	ALIGN((unsigned long)SZ_32K, PAGE_SIZE)

/*
 * Sparse kernel memory that processes map. It is allocated a zeroed chunk at a time, and
 * chunks stay until the buffer is destroyed. Within a chunk the kernel's view is contiguous.
 */
struct ralloc_shared_buffer {
	struct xarray chunks;
	atomic_long_t bytes;
	struct ralloc_account *account;	/* pays for the chunks; its owner outlives the buffer */
	/* For ralloc_shared_buffer_fault_sparse(): where processes map the buffer. */
	struct address_space *mapping;
	loff_t mapping_offset;
	struct page *placeholder;
};

void ralloc_shared_buffer_init(struct ralloc_shared_buffer *buffer, struct ralloc_account *account);
void ralloc_shared_buffer_destroy(struct ralloc_shared_buffer *buffer);
void *ralloc_shared_buffer_lookup(struct ralloc_shared_buffer *buffer, unsigned long offset);
bool ralloc_shared_buffer_add(struct ralloc_shared_buffer *buffer, unsigned long offset,
			      size_t size, gfp_t gfp);
void *ralloc_shared_buffer_get(struct ralloc_shared_buffer *buffer, unsigned long offset,
			       gfp_t gfp);
vm_fault_t ralloc_shared_buffer_fault(struct ralloc_shared_buffer *buffer, struct vm_fault *vmf);
vm_fault_t ralloc_shared_buffer_fault_sparse(struct ralloc_shared_buffer *buffer,
					     struct vm_fault *vmf);

/* placeholder.c */
vm_fault_t ralloc_placeholder_fault(struct page **placeholder, struct vm_fault *vmf,
				    struct xarray *pages, unsigned long index);
void ralloc_placeholder_unmap(struct page **placeholder, struct address_space *mapping,
			      loff_t offset, loff_t length);

#endif
