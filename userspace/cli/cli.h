/* SPDX-License-Identifier: MIT */
#ifndef RALLOC_CLI_CLI_H
#define RALLOC_CLI_CLI_H

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "common/compiler.h"

enum status {
	STATUS_OK,
	STATUS_FAILED,
	STATUS_USAGE,
	STATUS_NO_DEVICE,
	STATUS_DAMAGED,
	STATUS_CANNOT_RUN = 126,
	STATUS_NOT_FOUND,
};

/* The command line. Each command accepts only the options that it reads. */
struct args {
	bool json;
	bool bytes;
	bool svg;
	bool summary;
	bool all;
	size_t limit;
	const char *limit_text;
	mode_t mode;
	double delay;
	unsigned long iterations;
	int count;
	char **operands;
};

extern struct args args;

int command_ls(void);
int command_stat(void);
int command_top(void);
int command_map(void);
int command_create(void);
int command_rm(void);
int command_gc(void);
int command_check(void);
int command_run(void);

#endif
