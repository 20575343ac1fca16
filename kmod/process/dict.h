/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RALLOC_PROCESS_DICT_H
#define RALLOC_PROCESS_DICT_H

#include <linux/rbtree.h>
#include <ralloc/shared.h>

struct ralloc_name {
	char text[RALLOC_NAME_MAX + 1];
};

/* Embedded in each value of a dictionary. */
struct ralloc_dict_entry {
	struct rb_node node;
	char *name;
};

/* Entries in the order of their names. All zeroes is empty. The user supplies the lock. */
struct ralloc_dict {
	struct rb_root root;
	unsigned int count;
};

int ralloc_name_from_user(struct ralloc_name *name, u64 uaddr);

struct ralloc_dict_entry *ralloc_dict_after(const struct ralloc_dict *dict, const char *name);
struct ralloc_dict_entry *ralloc_dict_find(const struct ralloc_dict *dict, const char *name);
int ralloc_dict_adopt(struct ralloc_dict *dict, struct ralloc_dict_entry *entry, char **name);
int ralloc_dict_add(struct ralloc_dict *dict, struct ralloc_dict_entry *entry, const char *name,
		    unsigned int max_count);
void ralloc_dict_erase(struct ralloc_dict *dict, struct ralloc_dict_entry *entry);
void ralloc_dict_remove(struct ralloc_dict *dict, struct ralloc_dict_entry *entry);

/* In no particular order. The body must not change the dictionary. */
#define ralloc_dict_for_each(pos, next, dict, member) \
	rbtree_postorder_for_each_entry_safe(pos, next, &(dict)->root, member.node)

#endif
