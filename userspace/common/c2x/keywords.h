/* SPDX-License-Identifier: MIT */
/*
 * The C23 keywords that userland uses, for GCC 12, which Debian's cross compilers are.
 * userspace/build.mk includes this directory only for a compiler without -std=gnu23.
 */
#ifndef RALLOC_C2X_KEYWORDS_H
#define RALLOC_C2X_KEYWORDS_H

#include <assert.h>
#include <stdalign.h>
#include <stdbool.h>

#define thread_local	_Thread_local

#endif
