/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RALLOC_SHARED_HASHMAP_H
#define RALLOC_SHARED_HASHMAP_H

#include <ralloc/hashmap.h>

#include "process/command.h"

int ralloc_hashmap_ioctl_open(struct ralloc_call *call);
int ralloc_hashmap_ioctl_exchange(struct ralloc_call *call);

#endif
