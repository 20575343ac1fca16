// SPDX-License-Identifier: GPL-2.0-only
/*
 * The descriptor of an endpoint: mapping, polling and waking.
 *
 * Polling sets an armed flag and then looks at the rings. Whoever changes a ring then
 * looks at the flag, and makes a system call only if it is set. A waiter that is
 * killed leaves nothing behind but that flag, which costs one needless call.
 */
#include <linux/anon_inodes.h>
#include <linux/file.h>
#include <linux/module.h>
#include <linux/poll.h>

#include "shared/stream.h"

static void free_endpoint(struct kref *ref)
{
	struct ralloc_endpoint *endpoint = container_of(ref, struct ralloc_endpoint, ref);
	struct ralloc_account *account = endpoint->buffer.account;

	ralloc_shared_buffer_destroy(&endpoint->buffer);
	ralloc_stream_put(endpoint->stream);
	ralloc_account_free(account, endpoint, sizeof(*endpoint));
	ralloc_account_put(account);
}

void ralloc_endpoint_put(struct ralloc_endpoint *endpoint)
{
	kref_put(&endpoint->ref, free_endpoint);
}

static __poll_t endpoint_poll(struct file *file, poll_table *table)
{
	struct ralloc_endpoint *endpoint = file->private_data;
	struct ralloc_stream *stream = endpoint->stream;
	u32 *armed = endpoint->receives ? &stream->header->armed : &endpoint->ring->shared->armed;

	poll_wait(file, endpoint->receives ? &stream->wait : &endpoint->ring->wait, table);
	guard(mutex)(&stream->lock);
	if (!endpoint->member)
		return EPOLLHUP;
	/*
	 * Even an endpoint that is ready is armed, or an edge-triggered poller would miss
	 * the next edge. Pairs with the barrier of a push, a pop or a cursor's advance.
	 */
	smp_store_mb(*armed, 1);
	if (endpoint->receives)
		return stream->ops->can_receive(endpoint) ? EPOLLIN | EPOLLRDNORM : 0;
	return stream->shut_down || stream->ops->can_send(endpoint) ? EPOLLOUT | EPOLLWRNORM : 0;
}

static long endpoint_ioctl(struct file *file, unsigned int cmd, unsigned long index)
{
	struct ralloc_endpoint *endpoint = file->private_data;
	struct ralloc_stream_ring *ring;

	if (cmd != RALLOC_IOC_WAKE)
		return -ENOTTY;
	if (index == RALLOC_WAKE_RECEIVERS) {
		ralloc_stream_wake_receivers(endpoint->stream);
		return 0;
	}
	ring = xa_load(&endpoint->stream->rings, index);
	if (!ring)
		return -ERANGE;
	ralloc_ring_wake_senders(ring);
	return 0;
}

static struct ralloc_endpoint *get_faulting_endpoint(struct vm_fault *vmf)
{
	return vmf->vma->vm_file->private_data;
}

static vm_fault_t stream_fault(struct vm_fault *vmf)
{
	return ralloc_shared_buffer_fault_sparse(&get_faulting_endpoint(vmf)->stream->buffer, vmf);
}

static vm_fault_t holds_fault(struct vm_fault *vmf)
{
	return ralloc_shared_buffer_fault_sparse(&get_faulting_endpoint(vmf)->buffer, vmf);
}

/*
 * Each subscriber has new pages, so one that has detached cannot write to its successor's.
 * The stream's lock is held until the page is mapped. Pairs with the function below.
 */
static vm_fault_t subscribers_fault(struct vm_fault *vmf)
{
	struct ralloc_stream *stream = get_faulting_endpoint(vmf)->stream;
	unsigned long offset = (vmf->pgoff << PAGE_SHIFT) - RALLOC_STREAM_MMAP_SUBSCRIBERS;
	struct ralloc_endpoint *subscriber;
	struct page *page;
	int error;

	guard(mutex)(&stream->lock);
	subscriber = xa_load(&stream->receivers, offset / RALLOC_CHUNK_SIZE);
	if (!subscriber && !stream->zero_page)
		stream->zero_page = alloc_page(GFP_KERNEL_ACCOUNT | __GFP_ZERO | __GFP_NOWARN);
	page = subscriber ? vmalloc_to_page((void *)subscriber->holds + offset % RALLOC_CHUNK_SIZE) :
			    stream->zero_page;
	error = page ? vm_insert_page(vmf->vma, vmf->address, page) : -ENOMEM;
	return !error || error == -EBUSY ? VM_FAULT_NOPAGE : vmf_error(error);
}

/* The subscriber at @index has changed. */
void ralloc_stream_unmap_subscriber(struct ralloc_stream *stream, u32 index)
{
	lockdep_assert_held(&stream->lock);
	unmap_mapping_range(&stream->mapping,
			    RALLOC_STREAM_MMAP_SUBSCRIBERS + index * RALLOC_CHUNK_SIZE,
			    RALLOC_CHUNK_SIZE, true);
}

static const struct vm_operations_struct stream_vm_ops = { .fault = stream_fault };
static const struct vm_operations_struct holds_vm_ops = { .fault = holds_fault };
static const struct vm_operations_struct subscribers_vm_ops = { .fault = subscribers_fault };

static int endpoint_mmap(struct file *file, struct vm_area_struct *vma)
{
	struct ralloc_endpoint *endpoint = file->private_data;
	unsigned long extra_flags = 0, max_pages = 0;
	bool writable = endpoint->writable;

	if (vma->vm_pgoff < PFN_DOWN(RALLOC_STREAM_MMAP_HOLDS)) {
		vma->vm_ops = &stream_vm_ops;
		max_pages = PFN_DOWN(RALLOC_STREAM_MMAP_HOLDS) - vma->vm_pgoff;
	} else if (vma->vm_pgoff == PFN_DOWN(RALLOC_STREAM_MMAP_HOLDS) && endpoint->holds) {
		vma->vm_ops = &holds_vm_ops;
		max_pages = PFN_DOWN(RALLOC_CHUNK_SIZE);
		writable = true;
	} else if (vma->vm_pgoff == PFN_DOWN(RALLOC_STREAM_MMAP_SUBSCRIBERS) &&
		   endpoint->stream->kind == RALLOC_STREAM_TOPIC && !endpoint->receives) {
		vma->vm_ops = &subscribers_vm_ops;
		max_pages = RALLOC_MAX_SUBSCRIBERS * PFN_DOWN(RALLOC_CHUNK_SIZE);
		extra_flags = VM_MIXEDMAP;
		writable = false;
	}
	if (!(vma->vm_flags & VM_SHARED) || vma_pages(vma) > max_pages)
		return -EINVAL;
	if (!writable && (vma->vm_flags & VM_WRITE))
		return -EACCES;
	vm_flags_mod(vma, VM_DONTEXPAND | VM_DONTDUMP | VM_IO | extra_flags,
		     writable ? 0 : VM_MAYWRITE);
	return 0;
}

static int endpoint_release(struct inode *inode, struct file *file)
{
	ralloc_endpoint_put(file->private_data);
	return 0;
}

static const struct file_operations endpoint_fops = {
	.owner = THIS_MODULE,
	.poll = endpoint_poll,
	.unlocked_ioctl = endpoint_ioctl,
	.compat_ioctl = endpoint_ioctl,
	.mmap = endpoint_mmap,
	.release = endpoint_release,
};

/* The endpoint stays its member's wherever the file goes. */
struct file *ralloc_endpoint_open_file(struct ralloc_endpoint *endpoint)
{
	struct file *file = anon_inode_getfile("[ralloc-stream]", &endpoint_fops, endpoint, O_RDWR);
	struct ralloc_stream *stream = endpoint->stream;

	if (IS_ERR(file))
		return file;
	/* All anonymous files share one inode, and unmapping must reach only this stream. */
	if (!stream->mapping.host) {
		stream->mapping.host = file_inode(file);
		stream->mapping.a_ops = file->f_mapping->a_ops;
	}
	file->f_mapping = &stream->mapping;
	kref_get(&endpoint->ref);
	return file;
}
