/* SPDX-License-Identifier: MIT */
/* Values to and from text. A value that cannot be read ends the program with the reason. */
#ifndef RALLOC_CLI_TEXT_H
#define RALLOC_CLI_TEXT_H

#include <stddef.h>
#include <stdint.h>

size_t parse_size(const char *option_name, const char *text);
unsigned long parse_number(const char *option_name, const char *text, int base,
			   unsigned long min_value, unsigned long max_value);
double parse_seconds(const char *option_name, const char *text);

/* The results of these last until the next call of the same function. */
const char *format_size(uint64_t bytes);
const char *printable(const char *text);

#endif
