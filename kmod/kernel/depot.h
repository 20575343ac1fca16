/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RALLOC_KERNEL_DEPOT_H
#define RALLOC_KERNEL_DEPOT_H

#include "kernel/cache.h"

bool ralloc_depot_deposit(struct ralloc_tbin *tbin, const unsigned long *objs, unsigned int count);
unsigned int ralloc_depot_withdraw(struct ralloc_tbin *tbin, unsigned long *objs,
				   unsigned int requested_count);

void ralloc_depots_sweep(struct ralloc_tcache *tcache);
void ralloc_depots_drain(struct ralloc_class *class);
unsigned long ralloc_depots_count(struct ralloc_class *class, unsigned long addr);

int ralloc_depots_init(void);
void ralloc_depots_exit(void);

#endif
