// SPDX-License-Identifier: GPL-2.0-only
/* Loading this module commits the bug that it is given, for the kernel's tools to find. */
#include <linux/module.h>
#include <linux/ralloc.h>

static char *bug = "";
module_param(bug, charp, 0);

static void *kept;

static noinline void *inject_lost(void)
{
	void *obj = ralloc_kzalloc(1234, GFP_KERNEL);

	barrier_data(obj);
	return obj;
}

/* Neither object is a leak, though only ralloc's points to SLUB's. */
static noinline void inject_kept(void)
{
	kept = ralloc_kzalloc(64, GFP_KERNEL);
	*(void **)kept = kzalloc(64, GFP_KERNEL);
}

static noinline void inject_overrun(void)
{
	u8 *obj = ralloc_kmalloc(21, GFP_KERNEL);

	OPTIMIZER_HIDE_VAR(obj);
	WRITE_ONCE(obj[21], 1);
	ralloc_kfree(obj);
}

static noinline void inject_use_after_free(void)
{
	u8 *obj = ralloc_kmalloc(21, GFP_KERNEL);

	ralloc_kfree(obj);
	READ_ONCE(obj[8]);
}

static int __init inject_init(void)
{
	if (!strcmp(bug, "leak")) {
		/* A stale pointer on a stack could hide any one of them. */
		for (int i = 0; i < 8; i++)
			inject_lost();
		inject_kept();
	} else if (!strcmp(bug, "overrun")) {
		inject_overrun();
	} else if (!strcmp(bug, "use-after-free")) {
		inject_use_after_free();
	} else if (!strcmp(bug, "panic")) {
		ralloc_cache_create("injected", 8, 3, SLAB_PANIC, NULL);
	} else {
		/* No bug, but a failure to allocate shows. */
		void *obj __free(ralloc_kfree) = ralloc_kmalloc(64, GFP_KERNEL);

		return obj ? 0 : -ENOMEM;
	}
	return 0;
}

static void __exit inject_exit(void)
{
	if (kept)
		kfree(*(void **)kept);
	ralloc_kfree(kept);
}

module_init(inject_init);
module_exit(inject_exit);

MODULE_DESCRIPTION("Bugs in the use of ralloc");
MODULE_LICENSE("GPL");
