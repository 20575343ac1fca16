/* SPDX-License-Identifier: MIT */
/* The guest's files: /proc and cgroups. Only others_busy_ns() calls malloc(). */
#ifndef SELFTESTS_SYSTEM_H
#define SELFTESTS_SYSTEM_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

int write_text(const char *path, const char *text);
long read_number(const char *path, const char *key);
long resident_bytes(void);
double others_busy_ns(void);

int cgroup_enter(const char *name, size_t max);
long cgroup_read(const char *name, const char *file, const char *key);

#ifdef __cplusplus
}
#endif

#endif
