// SPDX-License-Identifier: MIT
/* ralloc run. */
#include <dlfcn.h>
#include <err.h>
#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli.h"
#include "query.h"
#include "text.h"

#define LIBRARY	"libralloc-malloc.so"

/* The one that was built or installed beside this program, or else the dynamic linker's. */
static const char *find_library(void)
{
	char *self = realpath("/proc/self/exe", NULL), *path;

	if (!self || asprintf(&path, "%s/lib/" LIBRARY, dirname(dirname(self))) < 0)
		err(STATUS_FAILED, "/proc/self/exe");
	free(self);
	if (!access(path, R_OK)) {
		if (strpbrk(path, " :"))
			errx(STATUS_FAILED, "LD_PRELOAD cannot name '%s', for its space or colon",
			     printable(path));
		return path;
	}
	free(path);
	if (!dlopen(LIBRARY, RTLD_LAZY))
		errx(STATUS_FAILED, "cannot find " LIBRARY "; install it and run ldconfig");
	return LIBRARY;
}

int command_run(void)
{
	const char *others = getenv("LD_PRELOAD");
	char *preload;

	/* The library would go on without the module, but that is not what was asked for. */
	query_device();
	if (asprintf(&preload, "%s%s%s", find_library(), others ? ":" : "", others ?: "") < 0 ||
	    setenv("LD_PRELOAD", preload, 1) || (args.summary && setenv("RALLOC_SUMMARY", "1", 1)))
		err(STATUS_FAILED, NULL);
	execvp(args.operands[0], args.operands);
	err(errno == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN, "%s", printable(args.operands[0]));
}
