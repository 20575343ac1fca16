// SPDX-License-Identifier: MIT
/*
 * Requests to the module, each by a page fault; see struct ralloc_request_slot. The
 * device is open only while this library starts. So the program has every descriptor
 * number, and no seccomp filter, chroot or change of user cuts it off from its heap.
 */
#include <fcntl.h>
#include <ralloc/private.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "common/pagemap.h"
#include "system.h"

/* The module flushes the TLB twice for each pass through this. */
#define MAPPING_SIZE	((size_t)512 << 10)
#define MAX_PAGE_SIZE	((size_t)64 << 10)

static char slot_storage[RALLOC_REQUEST_SLOTS * sizeof(struct ralloc_request_slot) + MAX_PAGE_SIZE];
static struct ralloc_request_slot *slots;
static const volatile char *request_pages;
static size_t next_offset;

/* Returns zero, or why the device cannot be used. Changes errno. */
int device_connect(void)
{
	int fd = open(RALLOC_DEVICE, O_RDWR | O_CLOEXEC);

	if (fd < 0)
		return errno == ENOENT || errno == ENXIO ? ENODEV : errno;
	slots = (void *)round_to_pages((uintptr_t)slot_storage);
	request_pages = mmap(NULL, MAPPING_SIZE, PROT_READ, MAP_SHARED, fd,
			     (off_t)(RALLOC_MMAP_REQUEST + (uintptr_t)slots));
	ralloc_device_close(fd);
	if (request_pages != MAP_FAILED)
		return 0;
	/* A module with another ABI does not know the offset. */
	return errno == EINVAL ? EPROTO : errno;
}

static struct ralloc_request_slot *claim_slot(struct ralloc_ioc *head)
{
	for (size_t index = 0;; index = (index + 1) % RALLOC_REQUEST_SLOTS) {
		__u64 unused = 0;

		if (!load_relaxed(slots[index].arg) &&
		    __atomic_compare_exchange_n(&slots[index].arg, &unused, (uintptr_t)head, false,
						__ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
			return &slots[index];
	}
}

/* Returns what the ioctl would, or minus its error, and sets *@status. Leaves errno alone. */
int device_call(unsigned long command, struct ralloc_ioc *head, unsigned int *status)
{
	struct ralloc_request_slot *slot = claim_slot(head);
	char zero;	/* used, since an emulator such as valgrind drops a dead load */
	int result;

	slot->command = command;
	do {
		size_t offset = __atomic_fetch_add(&next_offset, page_size(), __ATOMIC_RELAXED);

		/* The fault handler runs on this thread, as a signal handler would. */
		atomic_signal_fence(memory_order_seq_cst);
		zero = request_pages[offset % MAPPING_SIZE + (slot - slots)];
		atomic_signal_fence(memory_order_seq_cst);
	} while (slot->command + zero);
	result = slot->result;
	*status = slot->status;
	__atomic_store_n(&slot->arg, 0, __ATOMIC_RELEASE);
	return result;
}
