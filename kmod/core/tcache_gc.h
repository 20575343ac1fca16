/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RALLOC_CORE_TCACHE_GC_H
#define RALLOC_CORE_TCACHE_GC_H

#include "core/tcache.h"

#define RALLOC_TCACHE_GC_PERIOD	(HZ / 2)

void ralloc_tcache_gc_visit(struct ralloc_tbin *tbin);
void ralloc_tcache_gc_step(struct ralloc_tcache *tcache);
void ralloc_tbin_shrink(struct ralloc_tbin *tbin, unsigned int capacity);
void ralloc_tcache_drain_local(struct ralloc_tcache *tcache);

void ralloc_tcache_gc_attach(struct ralloc_tcache *tcache);
void ralloc_tcache_gc_detach(struct ralloc_tcache *tcache);
void ralloc_tcache_gc_schedule(struct ralloc_tcache *tcache);
void ralloc_tcache_request_drain(struct ralloc_tcache *tcache);

/* drain.c */
void ralloc_tcaches_drain(struct ralloc_tcache *const *tcaches, unsigned int count);

static inline void ralloc_tcache_drain(struct ralloc_tcache *tcache)
{
	ralloc_tcaches_drain(&tcache, 1);
}

int ralloc_tcache_gc_init(void);
void ralloc_tcache_gc_exit(void);

#endif
