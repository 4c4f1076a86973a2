/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A hash map from integers to integers or pointers, for paths that run once for each event: open
 * addressing, no allocation for an entry. Starts zeroed. Use format/base/hash.h for other keys.
 *
 * Keys that crowd together, by chance or by design, make the map change its hash: first to other
 * fixed ones, and if the crowding goes on, to secret ones.
 */
#ifndef PERFREEL_FORMAT_BASE_INTMAP_H
#define PERFREEL_FORMAT_BASE_INTMAP_H

#include "format/base/util.h"

struct intmap_entry {
	uint64_t stored_key; /* the key plus one; 0 in a free slot */
	union {
		uint64_t value;
		void *ptr;
	};
};

struct intmap {
	struct intmap_entry *slots;
	uint32_t capacity; /* 0 or a power of two */
	uint32_t count;
	uint32_t salt;
	uint32_t salts; /* how many it has had */
};

/* In an order that depends only on the calls made, short of an attack. Do not change the map. */
#define intmap_for_each(entry, map)                                                \
	for (struct intmap_entry * (entry) = intmap_next(map, 0); (entry) != NULL; \
	     (entry) = intmap_next(map, (uint32_t)((entry) - (map)->slots) + 1))

static inline uint64_t intmap_key(const struct intmap_entry *entry)
{
	return entry->stored_key - 1;
}

static inline uint32_t intmap_home(const struct intmap *map, uint64_t key)
{
	key = (key ^ map->salt) * 0x9e3779b97f4a7c15ULL;
	key ^= key >> 32;
	return (uint32_t)((key * 0x9e3779b97f4a7c15ULL) >> 32) & (map->capacity - 1);
}

/* Any key but UINT64_MAX will do. An entry stays valid until the map next changes. */
static inline struct intmap_entry *intmap_find(const struct intmap *map, uint64_t key)
{
	if (!map->capacity)
		return NULL;
	for (uint32_t i = intmap_home(map, key);; i = (i + 1) & (map->capacity - 1)) {
		if (!map->slots[i].stored_key)
			return NULL;
		if (map->slots[i].stored_key == key + 1)
			return &map->slots[i];
	}
}

/* The pointer stored under @key, or NULL. */
static inline void *intmap_get(const struct intmap *map, uint64_t key)
{
	const struct intmap_entry *entry = intmap_find(map, key);

	return entry ? entry->ptr : NULL;
}

/* Finds the entry, or adds it with a value of 0. Returns NULL when memory runs out. */
struct intmap_entry *intmap_obtain(struct intmap *map, uint64_t key);
/* Returns 0 or -ENOMEM. */
int intmap_set(struct intmap *map, uint64_t key, void *ptr);
void intmap_remove(struct intmap *map, uint64_t key);
struct intmap_entry *intmap_next(const struct intmap *map, uint32_t slot);
void intmap_clear(struct intmap *map);
void intmap_done(struct intmap *map);

#endif
