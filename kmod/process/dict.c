// SPDX-License-Identifier: GPL-2.0-only
/* Names, and dictionaries of them: of heaps, roots and channels. */
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "process/dict.h"
#include "process/shared_buffer.h"

/* Names get printed, so they have no control characters. An empty one is still copied. */
int ralloc_name_from_user(struct ralloc_name *name, u64 uaddr)
{
	long length = strncpy_from_user(name->text, u64_to_user_ptr(uaddr), sizeof(name->text));

	if (length < 0)
		return length;
	if (length > RALLOC_NAME_MAX)
		return -ENAMETOOLONG;
	for (long i = 0; i < length; i++) {
		u8 c = name->text[i];

		if (c < ' ' || c == 0x7f || c == '/')
			return -EILSEQ;
	}
	return length ? 0 : -EILSEQ;
}

static struct ralloc_dict_entry *entry_of(const struct rb_node *node)
{
	return rb_entry_safe(node, struct ralloc_dict_entry, node);
}

static int compare_name(const void *name, const struct rb_node *node)
{
	return strcmp(name, entry_of(node)->name);
}

static int compare_nodes(struct rb_node *a, const struct rb_node *b)
{
	return compare_name(entry_of(a)->name, b);
}

static int matches_later(const void *name, const struct rb_node *node)
{
	return compare_name(name, node) >= 0;
}

/* The first whose name comes after @name, or NULL. */
struct ralloc_dict_entry *ralloc_dict_after(const struct ralloc_dict *dict, const char *name)
{
	return entry_of(rb_find_first(name, &dict->root, matches_later));
}

struct ralloc_dict_entry *ralloc_dict_find(const struct ralloc_dict *dict, const char *name)
{
	return entry_of(rb_find(name, &dict->root, compare_name));
}

/* Add @entry under *@name, which is taken over unless this fails. Does not allocate. */
int ralloc_dict_adopt(struct ralloc_dict *dict, struct ralloc_dict_entry *entry, char **name)
{
	entry->name = *name;
	if (rb_find_add(&entry->node, &dict->root, compare_nodes)) {
		entry->name = NULL;
		return -EEXIST;
	}
	*name = NULL;
	dict->count++;
	return 0;
}

/* Add @entry under a copy of @name, unless there are @max_count entries already. */
int ralloc_dict_add(struct ralloc_dict *dict, struct ralloc_dict_entry *entry, const char *name,
		    unsigned int max_count)
{
	char *copy;
	int error;

	if (dict->count >= max_count)
		return -EDQUOT;
	copy = kstrdup(name, RALLOC_USER_GFP);
	error = copy ? ralloc_dict_adopt(dict, entry, &copy) : -ENOMEM;
	kfree(copy);
	return error;
}

/* Remove @entry, and leave its name to the caller. */
void ralloc_dict_erase(struct ralloc_dict *dict, struct ralloc_dict_entry *entry)
{
	rb_erase(&entry->node, &dict->root);
	dict->count--;
}

void ralloc_dict_remove(struct ralloc_dict *dict, struct ralloc_dict_entry *entry)
{
	ralloc_dict_erase(dict, entry);
	kfree(entry->name);
	entry->name = NULL;
}
