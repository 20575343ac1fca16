/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A heap that processes share, at the same address in each.
 *
 * Locks nest in this order: the mmap lock, then the registry of names or a heap's
 * own mutex, then a stream's, then the core's locks. So no user memory is touched under
 * those. A heap's @publish_lock comes before all of them.
 */
#ifndef RALLOC_SHARED_SHARED_HEAP_H
#define RALLOC_SHARED_SHARED_HEAP_H

#include <linux/idr.h>

#include "member/member.h"
#include "member/object.h"
#include "process/dict.h"
#include "shared/tags.h"

struct ralloc_access {
	kuid_t uid;
	kgid_t gid;
	umode_t mode;
};

/* Objects that have been replaced, and wait for their readers. */
struct ralloc_retired {
	struct list_head groups;
	struct rb_root objects;		/* of all groups, by address */
	u64 scans;			/* of the members' pins, so far */
	long credit;			/* objects that may be retired before the next scan */
	struct delayed_work work;	/* pending while there are groups */
};

struct ralloc_shared_heap {
	struct ralloc_user_heap user;
	struct ralloc_store store;
	struct ralloc_tags tags;
	struct ralloc_watchers *watchers;
	struct delayed_work large_cache_work;

	/* Descriptors, members and a persistent name. Together they hold one reference. */
	refcount_t opens;
	atomic_t nr_readers;
	atomic64_t serial;		/* of the newest member */

	struct ida sender_tags;
	/* Bytes in roots, streams and groups, for the statistics. */
	atomic_long_t object_bytes;
	size_t fixed_bytes;		/* charged to the account at creation */

	/* Under the registry's lock. */
	struct ralloc_access access;
	struct ralloc_registry *registry;	/* while it has a name */
	struct ralloc_dict_entry dict_entry;
	bool linked;			/* has ever had one */
	bool persistent;

	/* See alloc.c. */
	atomic_t reclaim_sequence;	/* counts the reclaimers that have finished */
	wait_queue_head_t reclaim_wait;

	struct mutex usage_lock;	/* see struct ralloc_shared_member; taken before @lock */

	struct rw_semaphore publish_lock;	/* exchanges read; the search for orphans writes */

	struct mutex lock;		/* the rest, and every slot in the heap */
	struct list_head members;
	struct ralloc_retired retired;
	struct ralloc_dict roots;
	struct ralloc_dict hashmaps;
	struct ralloc_dict streams;	/* those that have names */
	struct list_head stream_list;	/* all */
	struct delayed_work stream_work;
};

static inline struct ralloc_shared_heap *ralloc_shared_heap_of(struct ralloc_user_heap *heap)
{
	return container_of(heap, struct ralloc_shared_heap, user);
}

/*
 * Shared buffers are mapped through the store's file, past its end, where unmapping a range
 * reaches only that buffer. @index is zero for the page map, or else a member's number.
 */
static inline void ralloc_shared_heap_bind_buffer(struct ralloc_shared_heap *heap,
						  struct ralloc_shared_buffer *buffer, u32 index)
{
	buffer->mapping = heap->store.file->f_mapping;
	buffer->mapping_offset = (loff_t)(index + 1) << RALLOC_MMAP_SHIFT;
}

/* A search for orphans that is killed leaves its two tags behind. */
static inline bool ralloc_tag_is_published(u16 tag)
{
	return tag >= RALLOC_TAG_PUBLISHED && tag <= RALLOC_TAG_UNSCANNED;
}

extern const struct ralloc_inspect_ops ralloc_shared_heap_inspect_ops;

struct ralloc_shared_heap *ralloc_shared_heap_create(unsigned long start, unsigned long limit);
void ralloc_shared_heap_reclaim(struct ralloc_user_heap *user);

/* alloc.c */
bool ralloc_shared_alloc(struct ralloc_member *member, const struct ralloc_alloc_spec *spec,
			 unsigned long *addr, bool *zeroed);
int ralloc_shared_free(struct ralloc_member *member, unsigned long addr, bool check_only);

/* orphans.c */
int ralloc_orphans_free(struct ralloc_shared_heap *heap);

/* roots.c */
int ralloc_root_find(struct ralloc_shared_heap *heap, const struct ralloc_dict *dict,
		     const char *name, u64 *slot);
int ralloc_root_add(struct ralloc_shared_heap *heap, struct ralloc_dict *dict, const char *name,
		    unsigned long slot);
int ralloc_root_create(struct ralloc_member *member, const char *name, u64 *slot);
void ralloc_roots_destroy(struct ralloc_shared_heap *heap, struct ralloc_dict *dict);

#endif
