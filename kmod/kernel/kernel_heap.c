// SPDX-License-Identifier: GPL-2.0-only
/* The kernel heaps: the core over the page allocator, with one tcache per CPU. */
#include <linux/cpuhotplug.h>
#include <linux/kmemleak.h>
#include <linux/module.h>
#include <linux/random.h>

#include "core/tcache_gc.h"
#include "kernel/debug.h"
#include "kernel/depot.h"
#include "kernel/kernel_heap.h"
#include "kernel/report.h"

#define ARENAS_PER_NODE	8

struct ralloc_kernel_heap ralloc_kernel_heaps[RALLOC_MEMORY_KINDS] = {
	[RALLOC_MEMORY_RECLAIMABLE].gfp = __GFP_RECLAIMABLE,
	[RALLOC_MEMORY_DMA].gfp = __GFP_DMA,
	[RALLOC_MEMORY_DMA32].gfp = __GFP_DMA32,
};

DEFINE_PER_CPU(struct ralloc_tcache, ralloc_ktcache);
DEFINE_PER_CPU(unsigned long, ralloc_home);
EXPORT_PER_CPU_SYMBOL_GPL(ralloc_home);

unsigned long ralloc_home_secret __ro_after_init;
static int hotplug_state __ro_after_init;

/* With the cookie, freeing a region that was never allocated is caught too. */
static void prepare_objects(struct ralloc_kcache *cache, struct ralloc_run *run)
{
	unsigned long size = cache->class.geo.size, cookie = cache->pub.cookie;
	void *first = (void *)run->addr + cache->offset, *end = first + run->nregs * size;
	unsigned long cookie_offset = cache->pub.cookie_offset;

	if (cache->ctor)
		for (void *obj = first; obj < end; obj += size)
			cache->ctor(obj);
	for (void *at = first + cookie_offset; at < end; at += size)
		*(unsigned long *)at = cookie;
	if (ralloc_debug_hooked(cache))
		for (void *obj = first; obj < end; obj += size)
			ralloc_debug_prepare(cache, obj);
}

static int kernel_heap_bind(struct ralloc_class *class, struct ralloc_run *run, gfp_t gfp)
{
	unsigned long home = ralloc_home_secret + page_to_nid(virt_to_page((void *)run->addr));

	prepare_objects(ralloc_kcache_of_class(class), run);
	for (unsigned long i = 0; i < ralloc_mapped_pages(run); i++) {
		struct ralloc_page *page = ralloc_memmap_page(run->addr + (i << PAGE_SHIFT));

		page->key = class->key;
		page->start = run->addr;
		page->bound = run->nregs * class->geo.step;
		/* A stray free that sees @home follows @key. */
		smp_store_release(&page->home, home);
	}
	return 0;
}

static void kernel_heap_unbind(struct ralloc_class *class, struct ralloc_run *run)
{
	for (unsigned long i = 0; i < ralloc_mapped_pages(run); i++)
		WRITE_ONCE(ralloc_memmap_page(run->addr + (i << PAGE_SHIFT))->home, 0);
	ralloc_debug_expose((void *)run->addr, ralloc_run_bytes(run));
}

static const struct ralloc_backing kernel_heap_backing = {
	.take = ralloc_pages_take,
	.give = ralloc_pages_give,
	.bind = kernel_heap_bind,
	.unbind = kernel_heap_unbind,
};

/* A larger cache is never worth reclaim, or the reserves. */
static struct ralloc_slots kernel_heap_alloc_slots(struct ralloc_tcache *tcache,
						   unsigned int capacity, gfp_t gfp)
{
	unsigned long *slots = kmalloc_array(capacity, sizeof(*slots), __GFP_NOMEMALLOC |
					     __GFP_NOWARN | (gfp & __GFP_KSWAPD_RECLAIM));

	/* Slots above the top still name objects, and would hide their leaks. */
	kmemleak_no_scan(slots);
	return (struct ralloc_slots) { .slots = slots };
}

static void kernel_heap_free_slots(struct ralloc_tcache *tcache, struct ralloc_slots slots,
				   unsigned int capacity)
{
	kfree(slots.slots);
}

static void kernel_heap_report(struct ralloc_tcache *tcache, struct ralloc_class *class,
			       struct ralloc_fault fault)
{
	struct ralloc_kcache *cache = ralloc_kcache_of_class(class);

	ralloc_report_bad_free(cache->name, (void *)fault.addr + cache->offset, fault.error);
}

static const struct ralloc_tcache_ops kernel_heap_tcache_ops = {
	.alloc_slots = kernel_heap_alloc_slots,
	.free_slots = kernel_heap_free_slots,
	.report = kernel_heap_report,
	.deposit = ralloc_depot_deposit,
	.withdraw = ralloc_depot_withdraw,
	.sweep = ralloc_depots_sweep,
};

/* A CPU's node is not known for certain until it first comes online. */
static int find_home(unsigned int cpu)
{
	per_cpu(ralloc_home, cpu) = ralloc_home_secret + ralloc_memory_node(cpu_to_node(cpu));
	return 0;
}

static void destroy_heaps(void)
{
	ralloc_for_each_kernel_heap(kernel_heap)
		ralloc_heap_destroy(&kernel_heap->heap);
}

int __init ralloc_kernel_heap_init(void)
{
	unsigned int cpu;
	int error = 0;

	ralloc_memmap_init();
	ralloc_home_secret = get_random_long() | BIT(BITS_PER_LONG - 2);
	for_each_possible_cpu(cpu) {
		struct ralloc_tcache *tcache = per_cpu_ptr(&ralloc_ktcache, cpu);

		ralloc_tcache_init(tcache, &kernel_heap_tcache_ops, NULL, cpu,
				   RALLOC_KERNEL_BUDGET);
		ralloc_tcache_gc_attach(tcache);
		per_cpu(ralloc_home, cpu) = ralloc_home_secret;
	}

	ralloc_for_each_kernel_heap(kernel_heap)
		error = error ?:
				ralloc_heap_init(&kernel_heap->heap, &kernel_heap_backing, NULL,
						 kernel_heap->gfp & GFP_ZONEMASK ? 1 :
										   ARENAS_PER_NODE,
						 GFP_KERNEL);
	hotplug_state = error ?: cpuhp_setup_state(CPUHP_AP_ONLINE_DYN, "ralloc:online", find_home,
						   NULL);
	if (hotplug_state >= 0)
		return 0;
	destroy_heaps();
	return hotplug_state;
}

void ralloc_kernel_heap_exit(void)
{
	unsigned int cpu;

	cpuhp_remove_state_nocalls(hotplug_state);
	for_each_possible_cpu(cpu)
		ralloc_tcache_gc_detach(per_cpu_ptr(&ralloc_ktcache, cpu));
	destroy_heaps();
}
