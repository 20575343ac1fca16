// SPDX-License-Identifier: GPL-2.0-only
/* Internals for ralloc_test.ko. Only test builds of ralloc.ko have this file. */
#include <linux/module.h>

#include "core/arena.h"
#include "core/tcache.h"
#include "core/tcache_gc.h"
#include "kernel/depot.h"
#include "kernel/kernel_heap.h"
#include "kernel/report.h"

#define EXPORT_FOR_TESTS EXPORT_SYMBOL_GPL

EXPORT_FOR_TESTS(ralloc_geometry_init);
EXPORT_FOR_TESTS(ralloc_run_alloc);
EXPORT_FOR_TESTS(ralloc_run_free);
EXPORT_FOR_TESTS(ralloc_run_take);
EXPORT_FOR_TESTS(ralloc_run_valid);
EXPORT_FOR_TESTS(ralloc_pagemap_init);
EXPORT_FOR_TESTS(ralloc_pagemap_cover);
EXPORT_FOR_TESTS(ralloc_pagemap_destroy);
EXPORT_FOR_TESTS(ralloc_pagemap_set);
EXPORT_FOR_TESTS(ralloc_runset_init);
EXPORT_FOR_TESTS(ralloc_runset_put);
EXPORT_FOR_TESTS(ralloc_runset_take);
EXPORT_FOR_TESTS(ralloc_runset_take_longest);
EXPORT_FOR_TESTS(ralloc_runset_valid);
EXPORT_FOR_TESTS(ralloc_heap_release);
EXPORT_FOR_TESTS(ralloc_heap_init);
EXPORT_FOR_TESTS(ralloc_heap_destroy);
EXPORT_FOR_TESTS(ralloc_wq);
EXPORT_FOR_TESTS(ralloc_arena_retire_parked);
EXPORT_FOR_TESTS(ralloc_heap_valid);
EXPORT_FOR_TESTS(ralloc_decay_work);
EXPORT_FOR_TESTS(ralloc_class_init);
EXPORT_FOR_TESTS(ralloc_class_make_compact);
EXPORT_FOR_TESTS(ralloc_class_retire);
EXPORT_FOR_TESTS(ralloc_class_alloc);
EXPORT_FOR_TESTS(ralloc_class_alloc_pages);
EXPORT_FOR_TESTS(ralloc_class_free);
EXPORT_FOR_TESTS(ralloc_class_lock_run);
EXPORT_FOR_TESTS(ralloc_class_probe);
EXPORT_FOR_TESTS(ralloc_class_unlock_run);
EXPORT_FOR_TESTS(ralloc_class_usage);
EXPORT_FOR_TESTS(ralloc_class_valid);
EXPORT_FOR_TESTS(ralloc_tcache_init);
EXPORT_FOR_TESTS(ralloc_tcache_valid);
EXPORT_FOR_TESTS(ralloc_tbin_init);
EXPORT_FOR_TESTS(ralloc_tbin_load);
EXPORT_FOR_TESTS(ralloc_tbin_resize);
EXPORT_FOR_TESTS(ralloc_tbin_destroy);
EXPORT_FOR_TESTS(ralloc_tbin_alloc);
EXPORT_FOR_TESTS(ralloc_tbin_free);
EXPORT_FOR_TESTS(ralloc_tbin_depth);
EXPORT_FOR_TESTS(ralloc_tbin_holds);
EXPORT_FOR_TESTS(ralloc_tcache_gc_visit);
EXPORT_FOR_TESTS(ralloc_tcache_gc_step);
EXPORT_FOR_TESTS(ralloc_tbin_shrink);
EXPORT_FOR_TESTS(ralloc_tcache_gc_attach);
EXPORT_FOR_TESTS(ralloc_tcache_gc_detach);
EXPORT_FOR_TESTS(ralloc_tcaches_drain);
EXPORT_FOR_TESTS(ralloc_depots_count);
EXPORT_FOR_TESTS(ralloc_kernel_heaps);
EXPORT_FOR_TESTS(ralloc_reclaim_all);
EXPORT_FOR_TESTS(ralloc_report_hook);
EXPORT_FOR_TESTS(ralloc_home_secret);
EXPORT_PER_CPU_SYMBOL_GPL(ralloc_ktcache);
