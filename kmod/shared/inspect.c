// SPDX-License-Identifier: GPL-2.0-only
/* The inspection of shared heaps. */
#include "member/inspect.h"
#include "shared/large_cache.h"
#include "shared/open.h"
#include "shared/registry.h"
#include "shared/shared_member.h"

static struct ralloc_shared_heap *heap_of(struct ralloc_heap_entry *entry)
{
	return ralloc_shared_heap_of(ralloc_user_heap_of_entry(entry));
}

static bool permits_access(struct ralloc_heap_entry *entry, bool write)
{
	guard(mutex)(&ralloc_registry_lock);
	return ralloc_access_may_inspect(heap_of(entry), write);
}

static void describe_heap(struct ralloc_heap_entry *entry, struct ralloc_heap_row *row)
{
	struct ralloc_ioc_info info;
	struct ralloc_name name;

	/* Objects in the large cache would count as live. */
	ralloc_large_cache_flush(heap_of(entry));
	ralloc_inspect_describe(entry, row);
	ralloc_shared_heap_info(heap_of(entry), &name, &info);
	strscpy(row->name, name.text, sizeof(row->name));
	row->uid = info.uid;
}

static bool next_member(struct ralloc_heap_entry *entry, u64 *cursor, struct ralloc_member_row *row)
{
	struct ralloc_ioc_usage usage = { .head.flags = *cursor ? RALLOC_USAGE_SNAPSHOT : 0 };

	if (!ralloc_inspect_next_member(entry, cursor, row))
		return false;
	usage.id = row->id;
	if (!ralloc_shared_member_usage(heap_of(entry), &usage) && usage.id == row->id) {
		row->pid = usage.pid;
		row->owned = usage.owned;
	}
	return true;
}

/* The members of a heap that is ending are not swept. */
static bool validate_heap(struct ralloc_heap_entry *entry)
{
	return ralloc_inspect_validate(entry) || !refcount_read(&heap_of(entry)->opens);
}

const struct ralloc_inspect_ops ralloc_shared_heap_inspect_ops = {
	.kind = RALLOC_KIND_SHARED,
	.permits = permits_access,
	.describe = describe_heap,
	.next_class = ralloc_inspect_next_class,
	.next_member = next_member,
	.next_run = ralloc_inspect_next_run,
	.collect = ralloc_inspect_collect,
	.validate = validate_heap,
};
