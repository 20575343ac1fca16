// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "system.h"

int write_text(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY);
	ssize_t done = write(fd, text, strlen(text));

	close(fd);
	return done < 0 ? -1 : 0;
}

/* The number that follows the first @key in a file, which may be empty. Or -1. */
long read_number(const char *path, const char *key)
{
	char text[8192], *found;
	int fd = open(path, O_RDONLY);
	ssize_t length = read(fd, text, sizeof(text) - 1);

	close(fd);
	if (length < 0)
		return -1;
	text[length] = '\0';
	found = strstr(text, key);
	return found ? strtol(found + strlen(key), NULL, 10) : -1;
}

/* Exact, which /proc/self/status is not. */
long resident_bytes(void)
{
	return read_number("/proc/self/smaps_rollup", "Rss:") * 1024;
}

static const char *cgroup_path(char *path, const char *name, const char *file)
{
	snprintf(path, PATH_MAX, "/sys/fs/cgroup/%s/%s", name, file);
	return path;
}

/* Move to the cgroup @name, which is made if need be, and limit it to @max unless zero. */
int cgroup_enter(const char *name, size_t max)
{
	char path[PATH_MAX], limit[32];

	if (mkdir(cgroup_path(path, name, ""), 0755) && errno != EEXIST)
		return -1;
	snprintf(limit, sizeof(limit), "%zu", max);
	if (max && write_text(cgroup_path(path, name, "memory.max"), limit))
		return -1;
	return write_text(cgroup_path(path, name, "cgroup.procs"), "0");
}

long cgroup_read(const char *name, const char *file, const char *key)
{
	char path[PATH_MAX];

	return read_number(cgroup_path(path, name, file), key);
}
