// SPDX-License-Identifier: MIT
#include <fcntl.h>
#include <pwd.h>
#include <string.h>
#include <unistd.h>

#include "cli.h"
#include "views.h"

static const char *const kinds[] = {
	[RALLOC_KIND_KERNEL] = "kernel",
	[RALLOC_KIND_SHARED] = "shared",
	[RALLOC_KIND_PRIVATE] = "private",
	[RALLOC_KIND_COLLECTED] = "collected",
};

static uint64_t less(uint64_t total, uint64_t part)
{
	return total > part ? total - part : 0;
}

/* Most rows have the owner of the row before. */
static const char *user_name(uid_t uid)
{
	static char name[64];
	static uid_t known;
	struct passwd *user;

	if (*name && uid == known)
		return name;
	user = getpwuid(uid);
	if (user)
		snprintf(name, sizeof(name), "%s", user->pw_name);
	else
		snprintf(name, sizeof(name), "%u", uid);
	known = uid;
	return name;
}

/* Two cells: the pid and the command. */
static void add_process(struct table *table, int pid)
{
	char path[32], command[64] = "";
	ssize_t length;
	int fd;

	if (pid) {
		table_number(table, pid);
		snprintf(path, sizeof(path), "/proc/%d/comm", pid);
		fd = open(path, O_RDONLY);
		length = read(fd, command, sizeof(command));
		command[length > 0 ? length - 1 : 0] = '\0';
		close(fd);
	} else {
		table_text(table, NULL);
	}
	table_text(table, command);
}

struct table view_heaps(const struct ralloc_heap_row *heaps, size_t count)
{
	struct table table = table_new("heaps",
		"#ID KIND USER #PID COMMAND #MEMBERS #LIMIT #HELD #LIVE #CACHED #FREE #WASTED #META #RELEASED #GC NAME");

	for (const struct ralloc_heap_row *heap = heaps; heap < heaps + count; heap++) {
		table_number(&table, heap->id);
		table_text(&table, heap->kind < ARRAY_SIZE(kinds) ? kinds[heap->kind] : NULL);
		table_text(&table, user_name(heap->uid));
		add_process(&table, heap->pid);
		table_number(&table, heap->members);
		if (heap->limit)
			table_size(&table, heap->limit);
		else
			table_text(&table, NULL);
		table_size(&table, heap->held);
		table_size(&table, heap->live);
		table_size(&table, heap->cached);
		table_size(&table, heap->idle);
		table_size(&table, less(heap->held, heap->live + heap->cached + heap->idle));
		table_size(&table, heap->metadata);
		table_size(&table, heap->released);
		table_number(&table, heap->gc_steps);
		table_text(&table, heap->name);
	}
	return table;
}

struct table view_classes(const struct ralloc_class_row *classes, size_t count)
{
	struct table table = table_new("classes",
				       "#SIZE #OBJECTS #RUNS #HELD #LIVE #CACHED #WASTED #USE NAME");

	for (const struct ralloc_class_row *class = classes; class < classes + count; class++) {
		if (class->size) {
			table_number(&table, class->size);
			table_number(&table, class->live / class->size);
		} else {
			table_text(&table, NULL);
			table_text(&table, NULL);
		}
		table_number(&table, class->runs);
		table_size(&table, class->held);
		table_size(&table, class->live);
		table_size(&table, class->cached);
		table_size(&table, less(class->held, class->live + class->cached));
		table_number(&table, class->held ? 100 * class->live / class->held : 0);
		table_text(&table, *class->name || class->size ? class->name : "page runs");
	}
	return table;
}

struct table view_members(const struct ralloc_member_row *members, size_t count)
{
	struct table table = table_new("members", "#MEMBER #PID COMMAND #OWNED #CACHED #GC");

	for (const struct ralloc_member_row *member = members; member < members + count; member++) {
		table_number(&table, member->id);
		add_process(&table, member->pid);
		table_size(&table, member->owned);
		table_size(&table, member->cached);
		table_number(&table, member->gc_steps);
	}
	return table;
}
