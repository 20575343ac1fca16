/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RALLOC_KERNEL_REPORT_H
#define RALLOC_KERNEL_REPORT_H

#include <linux/stackdepot.h>

/* While set, reports go here and not to the log. For tests that plant bugs. */
extern void (*ralloc_report_hook)(const char *message);

__printf(1, 2) __cold bool ralloc_report(const char *format, ...);
__cold void ralloc_report_stack(const char *title, depot_stack_handle_t stack);
__cold bool ralloc_report_bad_free(const char *cache, const void *obj, int error);

#endif
