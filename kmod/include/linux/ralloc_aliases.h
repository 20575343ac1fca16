/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Calls whose memory only slab can supply. Each is the kernel's own, under ralloc's
 * prefix, and exists if the kernel has it. <linux/ralloc.h> includes this.
 */
#ifndef _LINUX_RALLOC_ALIASES_H
#define _LINUX_RALLOC_ALIASES_H

/* The driver core keeps the memory in its own list node, which it frees with kfree(). */
#define ralloc_devm_kmalloc			devm_kmalloc
#define ralloc_devm_kzalloc			devm_kzalloc
#define ralloc_devm_kmalloc_array		devm_kmalloc_array
#define ralloc_devm_kcalloc			devm_kcalloc
#define ralloc_devm_krealloc			devm_krealloc
#define ralloc_devm_krealloc_array		devm_krealloc_array
#define ralloc_devm_kmemdup			devm_kmemdup
#define ralloc_devm_kmemdup_array		devm_kmemdup_array
#define ralloc_devm_kmemdup_const		devm_kmemdup_const
#define ralloc_devm_kstrdup			devm_kstrdup
#define ralloc_devm_kstrdup_const		devm_kstrdup_const
#define ralloc_devm_kasprintf			devm_kasprintf
#define ralloc_devm_kvasprintf			devm_kvasprintf
#define ralloc_devm_kasprintf_strarray		devm_kasprintf_strarray
#define ralloc_devm_kfree			devm_kfree

/* ralloc's refills take locks. kfree_nolock() accepts only kmalloc_nolock()'s memory. */
#define ralloc_kmalloc_nolock			kmalloc_nolock
#define ralloc_kfree_nolock			kfree_nolock

/* Buckets exist to keep their objects apart from those of any general heap. */
#define ralloc_kmem_buckets_create		kmem_buckets_create
#define ralloc_kmem_buckets_alloc		kmem_buckets_alloc
#define ralloc_kmem_buckets_alloc_track_caller	kmem_buckets_alloc_track_caller
#define ralloc_kmem_buckets_alloc_node_track_caller						kmem_buckets_alloc_node_track_caller
#define ralloc_kmem_buckets_valloc		kmem_buckets_valloc

/* Library functions that call kmalloc() themselves. */
#define ralloc_kstrdup_quotable			kstrdup_quotable
#define ralloc_kstrdup_quotable_cmdline		kstrdup_quotable_cmdline
#define ralloc_kstrdup_quotable_file		kstrdup_quotable_file
#define ralloc_kasprintf_strarray		kasprintf_strarray
#define ralloc_argv_split			argv_split
#define ralloc_argv_free			argv_free

#endif
