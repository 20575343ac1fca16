// SPDX-License-Identifier: GPL-2.0-only
/* Another module, built against an installed ralloc. It loads if allocation works. */
#include <linux/module.h>
#include <linux/ralloc.h>

static int __init client_init(void)
{
	struct ralloc_cache *cache = ralloc_cache_create("client", 64, 0, 0, NULL);
	void *object;

	if (!cache)
		return -ENOMEM;
	object = ralloc_cache_alloc(cache, GFP_KERNEL);
	if (object)
		ralloc_cache_free(cache, object);
	ralloc_cache_destroy(cache);
	return object ? 0 : -ENOMEM;
}

static void __exit client_exit(void)
{
}

module_init(client_init);
module_exit(client_exit);

MODULE_DESCRIPTION("A client of ralloc");
MODULE_LICENSE("GPL");
