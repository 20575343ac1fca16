/* SPDX-License-Identifier: MIT */
/* A client of /dev/ralloc that uses no library. Calls return zero or an errno value. */
#ifndef SELFTESTS_ABI_RAW_H
#define SELFTESTS_ABI_RAW_H

#include <ralloc/ioctl.h>
#include <ralloc/layout.h>
#include <stddef.h>
#include <stdint.h>

struct raw {
	int fd;
	char *data;
	char *member;
	struct ralloc_ioc_describe layout;
};

#define raw_call(raw, command, arg)	raw_ioctl(raw, command, arg, sizeof(*(arg)))

int raw_ioctl(struct raw *raw, unsigned long command, void *arg, size_t size);
int raw_open(struct raw *raw, uint64_t limit);
void raw_close(struct raw *raw);
int raw_alloc(struct raw *raw, uint64_t bytes, uint64_t *objects, uint32_t count);
int raw_free(struct raw *raw, uint64_t *objects, uint32_t count);
int raw_simple(struct raw *raw, unsigned long command);
struct ralloc_ioc_stats raw_stats(struct raw *raw);
struct ralloc_mapped_stack *raw_stack(struct raw *raw, int cpu, size_t size);
struct ralloc_mapped_bounds *raw_bounds(struct raw *raw, int cpu, size_t size);
uint64_t *raw_slots(struct raw *raw, int cpu);

#endif
