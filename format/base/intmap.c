// SPDX-License-Identifier: Apache-2.0
#include "format/base/intmap.h"

#include <stdlib.h>
#include <string.h>

#include "format/base/hash.h"

/* In a map that is half full, the odds of a longer row of used slots are about 1 in 10^21. */
#define MAX_CROWD 256
#define FIXED_SALTS 4

static struct intmap_entry *free_slot(const struct intmap *map, uint64_t key)
{
	uint32_t i = intmap_home(map, key);

	while (map->slots[i].stored_key)
		i = (i + 1) & (map->capacity - 1);
	return &map->slots[i];
}

/* Whether using the free slot @entry would join too long a row. */
static bool is_crowded(const struct intmap *map, const struct intmap_entry *entry)
{
	uint32_t mask = map->capacity - 1, slot = (uint32_t)(entry - map->slots), crowd = 0;

	if (map->count <= MAX_CROWD)
		return false;
	for (uint32_t i = slot + 1; map->slots[i & mask].stored_key; i++)
		crowd++;
	for (uint32_t i = slot - 1; map->slots[i & mask].stored_key; i--)
		crowd++;
	return crowd > MAX_CROWD;
}

/*
 * Moves the entries into @shape, a copy of the map with another capacity or salt. Returns 0,
 * -ENOMEM, or -EAGAIN if they crowd there. More capacity alone never makes them.
 */
static int rebuild(struct intmap *map, struct intmap shape)
{
	shape.slots = shape.capacity ? calloc(shape.capacity, sizeof(*shape.slots)) : NULL;
	if (!shape.slots)
		return -ENOMEM;
	intmap_for_each(entry, map) {
		struct intmap_entry *slot = free_slot(&shape, intmap_key(entry));

		if (shape.salt != map->salt && is_crowded(&shape, slot)) {
			free(shape.slots);
			return -EAGAIN;
		}
		*slot = *entry;
	}
	free(map->slots);
	*map = shape;
	return 0;
}

static int grow(struct intmap *map)
{
	struct intmap shape = *map;

	shape.capacity = map->capacity ? map->capacity * 2 : 8;
	return rebuild(map, shape);
}

static int change_salt(struct intmap *map)
{
	struct intmap shape = *map;
	int ret;

	do {
		shape.salts++;
		shape.salt = shape.salts <= FIXED_SALTS ?
				     shape.salts * 0x9e3779b9 :
				     (uint32_t)hash_secretly(&shape.salts, sizeof(shape.salts));
		ret = rebuild(map, shape);
	} while (ret == -EAGAIN);
	return ret;
}

struct intmap_entry *intmap_obtain(struct intmap *map, uint64_t key)
{
	struct intmap_entry *entry = intmap_find(map, key);

	if (entry)
		return entry;
	if (map->count >= map->capacity / 2 && grow(map) < 0)
		return NULL;
	entry = free_slot(map, key);
	if (unlikely(is_crowded(map, entry))) {
		if (change_salt(map) < 0)
			return NULL;
		entry = free_slot(map, key);
	}
	*entry = (struct intmap_entry){ .stored_key = key + 1, .value = 0 };
	map->count++;
	return entry;
}

int intmap_set(struct intmap *map, uint64_t key, void *ptr)
{
	struct intmap_entry *entry = intmap_obtain(map, key);

	if (!entry)
		return -ENOMEM;
	entry->ptr = ptr;
	return 0;
}

/* Closes the hole by moving later entries back, so that no tombstone slows a search. */
void intmap_remove(struct intmap *map, uint64_t key)
{
	struct intmap_entry *entry = intmap_find(map, key);
	uint32_t mask = map->capacity - 1, hole;

	if (!entry)
		return;
	hole = (uint32_t)(entry - map->slots);
	for (uint32_t i = (hole + 1) & mask; map->slots[i].stored_key; i = (i + 1) & mask) {
		uint32_t home = intmap_home(map, intmap_key(&map->slots[i]));

		if (((i - home) & mask) >= ((i - hole) & mask)) {
			map->slots[hole] = map->slots[i];
			hole = i;
		}
	}
	map->slots[hole].stored_key = 0;
	map->count--;
}

struct intmap_entry *intmap_next(const struct intmap *map, uint32_t slot)
{
	for (; slot < map->capacity; slot++)
		if (map->slots[slot].stored_key)
			return &map->slots[slot];
	return NULL;
}

void intmap_clear(struct intmap *map)
{
	/* A map that was once large must not make every later walk slow. */
	if (map->capacity > 64 && map->count < map->capacity / 16)
		intmap_done(map);
	else if (map->count)
		memset(map->slots, 0, map->capacity * sizeof(*map->slots));
	map->count = 0;
}

void intmap_done(struct intmap *map)
{
	free(map->slots);
	*map = (struct intmap){ 0 };
}
