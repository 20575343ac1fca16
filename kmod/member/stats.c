// SPDX-License-Identifier: GPL-2.0-only
/* The statistics of a heap and of its members. */
#include "member/inspect.h"

/* Bytes in the member's caches, for the classes from @first up to @end. */
u64 ralloc_member_cached(struct ralloc_member *member, unsigned int first, unsigned int end)
{
	struct ralloc_member_cpu *member_cpu;
	u64 bytes = 0;

	ralloc_for_each_member_cpu(member_cpu, member)
		for (unsigned int i = first; i < end && data_race(member_cpu->tcache.nr_tbins); i++)
			bytes += (u64)ralloc_tbin_depth(&member_cpu->tbins[i]) *
				 member->heap->classes[i].geo.size;
	return bytes;
}

static void count_member(struct ralloc_member *member, struct ralloc_ioc_stats *stats)
{
	struct ralloc_user_heap *heap = member->heap;
	struct ralloc_member_cpu *member_cpu;

	stats->members++;
	stats->cached += ralloc_member_cached(member, 0, heap->nr_classes);
	stats->metadata += atomic_long_read(&member->buffer.bytes);
	ralloc_for_each_member_cpu(member_cpu, member) {
		stats->metadata += struct_size(member_cpu, tbins, heap->nr_classes);
		stats->gc_steps += data_race(member_cpu->tcache.gc_steps);
	}
}

/* Takes no lock that allocation needs, and no time that grows with the heap. */
void ralloc_user_heap_get_stats(struct ralloc_user_heap *heap, struct ralloc_ioc_stats *stats)
{
	struct ralloc_heap *core = &heap->span.heap;
	struct ralloc_member *member;
	unsigned long id;
	u64 external = max(atomic_long_read(&heap->external_bytes), 0L), out = external;

	*stats = (struct ralloc_ioc_stats) {
		.head = stats->head,
		.held = (atomic_long_read(&core->held) << PAGE_SHIFT) + external,
		.idle = ralloc_heap_idle(core) << PAGE_SHIFT,
		.released = atomic_long_read(&core->given) << PAGE_SHIFT,
		.metadata = ralloc_span_metadata(&heap->span) +
			    atomic_long_read(&heap->entries.bytes) +
			    (heap->ops->get_metadata_size ? heap->ops->get_metadata_size(heap) : 0),
	};
	for (unsigned int i = 0; i < heap->nr_classes; i++) {
		struct ralloc_class *class = &heap->classes[i];
		struct ralloc_class_usage usage = ralloc_class_usage(class);

		out += i == RALLOC_LARGE ? usage.npages << PAGE_SHIFT :
					   usage.used * class->geo.size;
		stats->metadata += sizeof(*class) + core->nr_arenas * sizeof(struct ralloc_bin) +
				   usage.nr_runs * sizeof(struct ralloc_run);
	}
	ralloc_for_each_member(member, heap, id)
		count_member(member, stats);
	stats->cached = min(stats->cached, out);
	stats->live = out - stats->cached;
}
