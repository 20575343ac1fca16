// SPDX-License-Identifier: MIT
/* The parsed command line and its defaults. main.c writes it, and the commands read it. */
#include "cli.h"

struct args args = { .delay = 2 };
