// SPDX-License-Identifier: GPL-2.0-only
/* A module that uses ralloc: it keeps the words of its parameter in a list. */
#include <linux/module.h>
#include <linux/ralloc.h>

static char words[128] = "ported by renaming";
module_param_string(words, words, sizeof(words), 0);

struct word {
	struct list_head link;
	char *text;
};

static struct ralloc_cache *word_cache;
static LIST_HEAD(list);

static int add_word(const char *text)
{
	char *copy __free(ralloc_kfree) = ralloc_kstrdup(text, GFP_KERNEL);
	struct word *word = copy ? ralloc_cache_alloc(word_cache, GFP_KERNEL) : NULL;

	if (!word)
		return -ENOMEM;
	word->text = no_free_ptr(copy);
	list_add_tail(&word->link, &list);
	return 0;
}

static void example_exit(void)
{
	struct word *word, *next;

	list_for_each_entry_safe(word, next, &list, link) {
		ralloc_kfree(word->text);
		ralloc_cache_free(word_cache, word);
	}
	ralloc_cache_destroy(word_cache);
}

static int __init example_init(void)
{
	char *rest = words;
	int error = 0;

	word_cache = RALLOC_CACHE(word, SLAB_HWCACHE_ALIGN);
	if (!word_cache)
		return -ENOMEM;
	while (!error && rest)
		error = add_word(strsep(&rest, " "));
	if (error)
		example_exit();
	return error;
}

module_init(example_init);
module_exit(example_exit);

MODULE_DESCRIPTION("An example of ralloc's kernel API");
MODULE_LICENSE("GPL");
