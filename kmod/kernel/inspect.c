// SPDX-License-Identifier: GPL-2.0-only
/* The kernel heaps in debugfs and in the heap table. Counts are taken without locks. */
#include <linux/debugfs.h>
#include <linux/seq_file.h>

#include "kernel/debug.h"
#include "kernel/kernel_heap.h"
#include "process/heap_table.h"

#define NAME_WIDTH	24

static struct dentry *dir;

/* In objects and pages. */
struct usage {
	unsigned long active, cached, npages, nr_runs;
};

static struct usage usage_of(struct ralloc_kcache *cache)
{
	struct ralloc_class_usage usage = ralloc_class_usage(&cache->class);
	unsigned long cached = min(ralloc_kcache_cached(cache), usage.used);

	return (struct usage) { usage.used - cached, cached, usage.npages, usage.nr_runs };
}

static void show_cache(struct seq_file *file, struct ralloc_kcache *cache)
{
	struct usage usage = usage_of(cache);

	seq_setwidth(file, NAME_WIDTH - 1);
	seq_escape_str(file, cache->name, ESCAPE_OCTAL | ESCAPE_NAP | ESCAPE_APPEND, " \\");
	seq_pad(file, ' ');
	seq_printf(file, " %10lu %8lu %8u %8u %8lu\n", usage.active, usage.cached,
		   cache->pub.object_size, cache->class.geo.size, usage.npages);
}

static int slabinfo_show(struct seq_file *file, void *unused)
{
	struct ralloc_kcache *cache;

	seq_printf(file, "%-*s %10s %8s %8s %8s %8s\n", NAME_WIDTH, "# name", "active", "cached",
		   "objsize", "stride", "pages");
	guard(mutex)(&ralloc_caches_lock);
	list_for_each_entry(cache, &ralloc_caches, link)
		show_cache(file, cache);
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(slabinfo);

static int pages_show(struct seq_file *file, void *unused)
{
	static const char *const names[RALLOC_MEMORY_KINDS] = { "normal", "reclaimable", "dma",
								"dma32" };

	seq_printf(file, "%-12s %10s %10s\n", "# kind", "held", "idle");
	ralloc_for_each_kernel_heap(kernel_heap)
		seq_printf(file, "%-12s %10ld %10lu\n", names[kernel_heap - ralloc_kernel_heaps],
			   atomic_long_read(&kernel_heap->heap.held),
			   ralloc_heap_idle(&kernel_heap->heap));
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(pages);

static void fill_row(struct ralloc_kcache *cache, struct ralloc_class_row *row)
{
	struct usage usage = usage_of(cache);
	u64 size = cache->class.geo.size;

	row->size = size;
	row->runs = usage.nr_runs;
	row->held = (u64)usage.npages << PAGE_SHIFT;
	row->live = size ? usage.active * size : row->held;
	row->cached = usage.cached * size;
	strscpy(row->name, cache->name, sizeof(row->name));
}

static bool next_class(struct ralloc_heap_entry *unused, u64 *cursor, struct ralloc_class_row *row)
{
	struct ralloc_kcache *cache;
	u64 position = 0;

	guard(mutex)(&ralloc_caches_lock);
	list_for_each_entry(cache, &ralloc_caches, link) {
		if (position++ >= *cursor && ralloc_class_usage(&cache->class).nr_runs) {
			fill_row(cache, row);
			*cursor = position;
			return true;
		}
	}
	return false;
}

static void describe_heap(struct ralloc_heap_entry *unused, struct ralloc_heap_row *row)
{
	struct ralloc_class_row class;
	struct ralloc_kcache *cache;
	unsigned int cpu;

	strscpy(row->name, "kernel", sizeof(row->name));
	ralloc_for_each_kernel_heap(kernel_heap) {
		row->held += atomic_long_read(&kernel_heap->heap.held) << PAGE_SHIFT;
		row->released += atomic_long_read(&kernel_heap->heap.given) << PAGE_SHIFT;
		row->idle += ralloc_heap_idle(&kernel_heap->heap) << PAGE_SHIFT;
		row->metadata += kernel_heap->heap.nr_arenas * sizeof(struct ralloc_arena);
	}
	for_each_possible_cpu(cpu)
		row->gc_steps += data_race(per_cpu(ralloc_ktcache, cpu).gc_steps);

	guard(mutex)(&ralloc_caches_lock);
	list_for_each_entry(cache, &ralloc_caches, link) {
		fill_row(cache, &class);
		row->live += class.live;
		row->cached += class.cached;
		row->metadata += class.runs * sizeof(struct ralloc_run) +
				 struct_size(cache, bins, cache->class.heap->nr_arenas) +
				 num_possible_cpus() * sizeof(struct ralloc_kcache_cpu);
	}
}

static void collect_heap(struct ralloc_heap_entry *unused)
{
	ralloc_reclaim_all();
}

static bool validate_heap(struct ralloc_heap_entry *unused)
{
	struct ralloc_kcache *cache;
	bool good = true;
	unsigned int cpu;

	ralloc_for_each_kernel_heap(kernel_heap)
		good &= ralloc_heap_valid(&kernel_heap->heap);
	for_each_possible_cpu(cpu)
		good &= ralloc_tcache_valid(per_cpu_ptr(&ralloc_ktcache, cpu));

	guard(mutex)(&ralloc_caches_lock);
	list_for_each_entry(cache, &ralloc_caches, link)
		good &= ralloc_class_valid(&cache->class);
	return good;
}

static const struct ralloc_inspect_ops inspect_ops = {
	.kind = RALLOC_KIND_KERNEL,
	.describe = describe_heap,
	.next_class = next_class,
	.collect = collect_heap,
	.validate = validate_heap,
};

/* Its first reference is never dropped. */
static struct ralloc_heap_entry entry = { .ops = &inspect_ops, .ref = REFCOUNT_INIT(1) };

int __init ralloc_kernel_inspect_init(void)
{
	int error = ralloc_heap_table_add(&entry);

	if (error)
		return error;
	dir = debugfs_create_dir("ralloc", NULL);
	debugfs_create_file("slabinfo", 0400, dir, NULL, &slabinfo_fops);
	debugfs_create_file("pages", 0400, dir, NULL, &pages_fops);
	ralloc_debug_add_files(dir);
	return 0;
}

void ralloc_kernel_inspect_exit(void)
{
	debugfs_remove(dir);
	ralloc_heap_table_remove(&entry);
}
