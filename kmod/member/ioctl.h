/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RALLOC_MEMBER_IOCTL_H
#define RALLOC_MEMBER_IOCTL_H

#include "process/command.h"

int ralloc_member_ioctl_alloc(struct ralloc_call *call);
int ralloc_member_ioctl_free(struct ralloc_call *call);
int ralloc_member_ioctl_refill(struct ralloc_call *call);
int ralloc_member_ioctl_flush(struct ralloc_call *call);
int ralloc_member_ioctl_gc(struct ralloc_call *call);
int ralloc_member_ioctl_check(struct ralloc_call *call);
int ralloc_member_ioctl_stats(struct ralloc_call *call);

#endif
