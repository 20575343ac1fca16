/* SPDX-License-Identifier: MIT */
#ifndef RALLOC_COMMON_COMPILER_H
#define RALLOC_COMMON_COMPILER_H

#define likely(x)		__builtin_expect(!!(x), 1)
#define unlikely(x)		__builtin_expect(!!(x), 0)
#define noinline		__attribute__((noinline))

#ifndef ARRAY_SIZE
#define ARRAY_SIZE(array)	(sizeof(array) / sizeof(*(array)))
#endif

#define load_relaxed(variable)		__atomic_load_n(&(variable), __ATOMIC_RELAXED)
#define store_relaxed(variable, value)	__atomic_store_n(&(variable), value, __ATOMIC_RELAXED)

#endif
