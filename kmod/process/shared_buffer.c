// SPDX-License-Identifier: GPL-2.0-only
#include <linux/vmalloc.h>
#include <ralloc/ioctl.h>

#include "process/shared_buffer.h"

/* Marks the chunks that start a vmalloc() area. */
#define ALLOCATION_START	XA_MARK_1

void ralloc_shared_buffer_init(struct ralloc_shared_buffer *buffer, struct ralloc_account *account)
{
	*buffer = (struct ralloc_shared_buffer) { .account = account };
	xa_init_flags(&buffer->chunks, XA_FLAGS_ACCOUNT);
}

/* Pages that a process still maps or pins outlive the buffer, harmlessly. */
void ralloc_shared_buffer_destroy(struct ralloc_shared_buffer *buffer)
{
	unsigned long index;
	void *chunk;

	xa_for_each_marked(&buffer->chunks, index, chunk, ALLOCATION_START)
		vfree(chunk);
	xa_destroy(&buffer->chunks);
	ralloc_account_uncharge(buffer->account, atomic_long_read(&buffer->bytes));
	if (buffer->placeholder)
		put_page(buffer->placeholder);
}

/* The kernel's address for @offset, or NULL if its chunk does not exist yet. */
void *ralloc_shared_buffer_lookup(struct ralloc_shared_buffer *buffer, unsigned long offset)
{
	void *chunk = xa_load(&buffer->chunks, offset / RALLOC_CHUNK_SIZE);

	return chunk ? chunk + offset % RALLOC_CHUNK_SIZE : NULL;
}

/* Returns how many chunks of @memory it has inserted, from @index on. */
static unsigned long insert_chunks(struct xarray *chunks, unsigned long index, void *memory,
				   size_t size, gfp_t gfp)
{
	unsigned long count = 0;

	while (count < size / RALLOC_CHUNK_SIZE &&
	       !xa_insert(chunks, index + count, memory + count * RALLOC_CHUNK_SIZE, gfp))
		count++;
	if (count)
		xa_set_mark(chunks, index, ALLOCATION_START);
	return count;
}

/* Add @size contiguous bytes at @offset. Both are multiples of RALLOC_CHUNK_SIZE. May sleep. */
bool ralloc_shared_buffer_add(struct ralloc_shared_buffer *buffer, unsigned long offset,
			      size_t size, gfp_t gfp)
{
	struct ralloc_account_scope scope;
	unsigned long count = 0;
	void *memory = NULL;

	if (!gfpflags_allow_blocking(gfp) || !ralloc_account_charge(buffer->account, size))
		return false;
	if (ralloc_account_begin(&scope, buffer->account, size, gfp)) {
		memory = __vmalloc(size, gfp | __GFP_ZERO);
		if (memory)
			count = insert_chunks(&buffer->chunks, offset / RALLOC_CHUNK_SIZE, memory,
					      size, gfp);
		ralloc_account_end(&scope);
	}
	/* A fault may be using any chunk that was inserted, so then all the memory stays. */
	if (count) {
		atomic_long_add(size, &buffer->bytes);
	} else {
		vfree(memory);
		ralloc_account_uncharge(buffer->account, size);
	}
	if (buffer->mapping && ralloc_shared_buffer_lookup(buffer, offset))
		ralloc_placeholder_unmap(&buffer->placeholder, buffer->mapping,
					 buffer->mapping_offset + offset, size);
	return count == size / RALLOC_CHUNK_SIZE;
}

/* As ralloc_shared_buffer_lookup(), but add the chunk if @gfp allows sleeping. */
void *ralloc_shared_buffer_get(struct ralloc_shared_buffer *buffer, unsigned long offset, gfp_t gfp)
{
	void *addr = ralloc_shared_buffer_lookup(buffer, offset);

	if (addr)
		return addr;
	ralloc_shared_buffer_add(buffer, ALIGN_DOWN(offset, RALLOC_CHUNK_SIZE), RALLOC_CHUNK_SIZE,
				 gfp);
	return ralloc_shared_buffer_lookup(buffer, offset);
}

static unsigned long get_fault_offset(const struct vm_fault *vmf)
{
	return (vmf->pgoff << PAGE_SHIFT) & (BIT(RALLOC_MMAP_SHIFT) - 1);
}

static vm_fault_t map_page(struct vm_fault *vmf, void *addr)
{
	vmf->page = vmalloc_to_page(addr);
	get_page(vmf->page);
	return 0;
}

/* For memory that is the process's own: allocate it, and like any fault call the OOM killer. */
vm_fault_t ralloc_shared_buffer_fault(struct ralloc_shared_buffer *buffer, struct vm_fault *vmf)
{
	void *addr = ralloc_shared_buffer_get(buffer, get_fault_offset(vmf),
					      GFP_KERNEL_ACCOUNT | __GFP_NOWARN);

	return addr ? map_page(vmf, addr) : VM_FAULT_OOM;
}

/* Never allocate a chunk. A missing one reads as zero, or is SIGBUS without a @mapping. */
vm_fault_t ralloc_shared_buffer_fault_sparse(struct ralloc_shared_buffer *buffer,
					     struct vm_fault *vmf)
{
	unsigned long offset = get_fault_offset(vmf);
	void *addr = ralloc_shared_buffer_lookup(buffer, offset);

	if (addr)
		return map_page(vmf, addr);
	if (!buffer->mapping)
		return VM_FAULT_SIGBUS;
	return ralloc_placeholder_fault(&buffer->placeholder, vmf, &buffer->chunks,
					offset / RALLOC_CHUNK_SIZE);
}
