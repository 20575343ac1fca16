// SPDX-License-Identifier: MIT
/* mallopt(), and the environment variables that glibc has for the same settings. */
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#include "heap.h"
#include "libc_fallback.h"
#include "options.h"

/* glibc's limit for M_MXFAST. */
#define MAX_MXFAST	160

/* Returns whether @value is valid for @parameter. A negative one converts to a huge size. */
static bool set_option(int parameter, size_t value)
{
	switch (parameter) {
	case M_TRIM_THRESHOLD:
		store_relaxed(options.trim_threshold, value);
		break;
	case M_TOP_PAD:
		if (value > INT32_MAX)
			return false;
		store_relaxed(options.top_pad, value);
		break;
	case M_MMAP_THRESHOLD:
		if (value > HUGE_SIZE)
			return false;
		store_relaxed(options.mmap_threshold, value);
		break;
	case M_MMAP_MAX:
		store_relaxed(options.mmap_max, value > INT32_MAX ? 0 : value);
		break;
	case M_PERTURB:
		store_relaxed(options.perturb, value);
		return true;
	/* The heap has no fastbins and no arenas per thread, so it is within any such bound. */
	case M_MXFAST:
		return value <= MAX_MXFAST;
	case M_ARENA_MAX:
	case M_ARENA_TEST:
	/* Errors always abort, as they have in glibc since 2.26. */
	case M_CHECK_ACTION:
		return true;
	default:
		return false;
	}
	store_relaxed(options.is_threshold_fixed, true);
	return true;
}

export int mallopt(int parameter, int value)
{
	if (!heap_start())
		return libc_mallopt(parameter, value);
	if (!set_option(parameter, value))
		return 0;
	heap_apply_options();
	return 1;
}

/* The text after @name in GLIBC_TUNABLES, or else the value of @variable. */
static const char *find_setting(const char *tunables, const char *name, const char *variable)
{
	const char *found = tunables ? strstr(tunables, name) : NULL;

	return found ? found + strlen(name) : secure_getenv(variable);
}

/*
 * This also starts the heap, if no allocation has. A program may forbid itself to open
 * files before it first calls malloc().
 */
[[gnu::constructor]] static void read_environment(void)
{
	static const struct {
		const char *tunable, *variable;
		int parameter;
	} settings[] = {
		{ "glibc.malloc.trim_threshold=", "MALLOC_TRIM_THRESHOLD_", M_TRIM_THRESHOLD },
		{ "glibc.malloc.top_pad=", "MALLOC_TOP_PAD_", M_TOP_PAD },
		{ "glibc.malloc.mmap_threshold=", "MALLOC_MMAP_THRESHOLD_", M_MMAP_THRESHOLD },
		{ "glibc.malloc.mmap_max=", "MALLOC_MMAP_MAX_", M_MMAP_MAX },
		{ "glibc.malloc.perturb=", "MALLOC_PERTURB_", M_PERTURB },
	};
	const char *tunables = secure_getenv("GLIBC_TUNABLES");
	int saved_errno = errno;

	if (!heap_start())
		return;
	for (size_t i = 0; i < ARRAY_SIZE(settings); i++) {
		const char *text = find_setting(tunables, settings[i].tunable, settings[i].variable);

		if (text && set_option(settings[i].parameter, strtoul(text, NULL, 0)))
			heap_apply_options();
	}
	errno = saved_errno;
}
