// SPDX-License-Identifier: MIT
/* Messages on standard error. They avoid stdio streams, which allocate. */
#include <ralloc.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "system.h"

void print_message(const char *format, ...)
{
	char line[256];
	va_list args;

	va_start(args, format);
	vsnprintf(line, sizeof(line), format, args);
	va_end(args);
	if (write(STDERR_FILENO, line, strlen(line)) < 0)
		return;
}

void die(const char *reason, const void *ptr)
{
	print_message("ralloc: %s %p\n", reason, ptr);
	abort();
}

void die_of_bad_pointer(int error, const void *ptr)
{
	die(error == EALREADY ? "double free, or use after free, of" :
	    error == EINVAL ? "invalid free: no object starts at" :
			      "invalid free or double free: there is no object at", ptr);
}

/* strerror() may allocate. */
void print_unavailable(int error)
{
	bool from_device = error == ENODEV || error == EACCES || error == EPROTO;

	print_message("ralloc: using libc's malloc: %s\n",
		      from_device ? ralloc_strerror(error) : strerrordesc_np(error));
}
