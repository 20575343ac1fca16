/* SPDX-License-Identifier: MIT */
/* Handing a pinned entry to the caller. */
#ifndef RALLOC_SHARED_HASHMAP_ITEM_H
#define RALLOC_SHARED_HASHMAP_ITEM_H

#include "hashmap_index.h"

/* Transfer @pin, which protects @entry, to @item. */
static __always_inline void fill_item(const struct ralloc_hashmap *map, union entry *entry,
				      __u64 *pin, struct ralloc_hashmap_item *item)
{
	struct ralloc_control *control = get_control(map);
	union entry header = load_header(entry);

	*item = (struct ralloc_hashmap_item) {
		.key = get_key(entry),
		.key_size = header.key_size,
		.value = get_value(entry, header),
		.value_size = get_value_size(header),
		.pin = { map->heap->self.serial, pin - control->pins },
	};
	if (unlikely(has_ttl(header))) {
		item->ttl_ms = get_expiry(entry, header) - get_time_ms(map);
		/* It may have expired since the lookup. */
		if (item->ttl_ms < 1)
			item->ttl_ms = 1;
	}
}

#endif
