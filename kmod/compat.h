/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The module is written for the newest kernel. This header, included before
 * every source file, fills in for older ones. Kbuild defines the HAVE_ macros
 * by searching the kernel's headers, since backports defeat version checks.
 */
#ifndef RALLOC_COMPAT_H
#define RALLOC_COMPAT_H

#define pr_fmt(fmt) "ralloc: " fmt

#include <linux/mm.h>
#include <linux/ns_common.h>
#include <linux/slab.h>
#include <linux/workqueue.h>

#ifndef MAX_PAGE_ORDER
#define MAX_PAGE_ORDER (MAX_ORDER - 1)
#endif

#ifndef SLAB_NO_MERGE
#define SLAB_NO_MERGE 0
#endif

#ifndef SLAB_MEM_SPREAD
#define SLAB_MEM_SPREAD 0
#endif

#ifndef HAVE_LARGE_KMALLOC
#define PageLargeKmalloc PageCompound
#endif

#ifndef krealloc_node_align
#define krealloc_node_align(obj, size, align, gfp, node) \
	((void)(node), krealloc(obj, ALIGN(size, align), gfp))
#endif

#if !defined(kvrealloc_node_align) && defined(HAVE_KVREALLOC_OLD_SIZE)
#define kvrealloc_node_align(obj, size, align, gfp, node) \
	((void)(node), kvrealloc(obj, ralloc_foreign_get_size(obj), ALIGN(size, align), gfp))
#elif !defined(kvrealloc_node_align)
#define kvrealloc_node_align(obj, size, align, gfp, node) \
	((void)(node), kvrealloc(obj, ALIGN(size, align), gfp))
#endif

#ifndef kvmalloc_node_align
#define kvmalloc_node_align(size, align, gfp, node) kvmalloc_node(ALIGN(size, align), gfp, node)
#endif

#ifndef kvfree_rcu_mightsleep
#define kvfree_rcu_mightsleep kvfree_rcu
#endif

#ifndef HAVE_KMEM_CACHE_CHARGE
#define memcg_kmem_online memcg_kmem_enabled
#define kmem_cache_charge(obj, gfp) ((void)(obj), (void)(gfp), !memcg_kmem_enabled())
#endif

#ifndef kmem_cache_create
#define __kmem_cache_create_args(name, size, args, flags)				\
	kmem_cache_create_usercopy(name, size, (args)->align, flags, (args)->useroffset,	\
				   (args)->usersize, (args)->ctor)
#endif

#ifndef ns_ref_read
#define ns_ref_read(namespace) refcount_read(&(namespace)->ns.count)
#endif

#ifndef __uninitialized
#define __uninitialized
#endif

#ifndef HAVE_WQ_PERCPU
#define WQ_PERCPU 0
#endif

#ifndef HAVE_VM_FLAGS_MOD
static inline void vm_flags_mod(struct vm_area_struct *vma, vm_flags_t set, vm_flags_t clear)
{
	vma->vm_flags = (vma->vm_flags | set) & ~clear;
}
#endif

#ifndef HAVE_ACCOUNT_RECLAIMED
#include <linux/swap.h>

static inline void mm_account_reclaimed_pages(unsigned long npages)
{
	if (current->reclaim_state)
		current->reclaim_state->reclaimed_slab += npages;
}
#endif

#ifndef HAVE_VFS_MMAP
#define vfs_mmap call_mmap
#endif

#ifndef HAVE_SHRINKER_ALLOC
static inline unsigned long ralloc_count_nothing(struct shrinker *shrinker,
						 struct shrink_control *sc)
{
	return 0;
}

/* Only registering gives it the id that a list_lru needs, so set count_objects last. */
static inline struct shrinker *shrinker_alloc(unsigned int flags, const char *name)
{
	struct shrinker *shrinker = kzalloc(sizeof(*shrinker), GFP_KERNEL);

	if (!shrinker)
		return NULL;
	shrinker->count_objects = ralloc_count_nothing;
	shrinker->seeks = DEFAULT_SEEKS;
	shrinker->flags = flags;
	if (!register_shrinker(shrinker, "%s", name))
		return shrinker;
	kfree(shrinker);
	return NULL;
}

static inline void shrinker_register(struct shrinker *shrinker)
{
}

static inline void shrinker_free(struct shrinker *shrinker)
{
	if (shrinker)
		unregister_shrinker(shrinker);
	kfree(shrinker);
}
#endif

#if !defined(CONFIG_RSEQ)
#define ralloc_task_rseq(task) ((void)(task), NULL)
#elif defined(HAVE_RSEQ_DATA)
#define ralloc_task_rseq(task) ((task)->rseq.usrptr)
#else
#define ralloc_task_rseq(task) ((task)->rseq)
#endif

#ifndef HAVE_MM_FLAGS_TEST
#define mm_flags_test(flag, mm) test_bit(flag, &(mm)->flags)
#endif

#ifndef HAVE_RELEASE_FAULT_LOCK
#define release_fault_lock(vmf) mmap_read_unlock((vmf)->vma->vm_mm)
#endif

#ifndef HAVE_ZAP_SPECIAL
#define zap_special_vma_range zap_vma_ptes
#endif

#ifdef HAVE_GUP_VMAS
#define get_user_pages(start, count, flags, pages) get_user_pages(start, count, flags, pages, NULL)
#endif

#ifndef HAVE_LIST_LRU_OBJ
#define list_lru_add_obj list_lru_add
#define list_lru_del_obj list_lru_del
#endif

#ifdef HAVE_LRU_WALK_LOCK
#define RALLOC_LRU_WALK_ARGS struct list_lru_one *list, spinlock_t *lock, void *arg
#else
#define RALLOC_LRU_WALK_ARGS struct list_lru_one *list, void *arg
#endif

#ifdef HAVE_SHMEM_VMA_FLAGS
#define RALLOC_SHMEM_NORESERVE mk_vma_flags(VMA_NORESERVE_BIT)
#else
#define RALLOC_SHMEM_NORESERVE VM_NORESERVE
#endif

#endif
