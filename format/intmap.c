// SPDX-License-Identifier: Apache-2.0
#include "format/intmap.h"

#include <stdlib.h>
#include <string.h>

static struct intmap_entry *free_slot(const struct intmap *map, uint64_t key)
{
	uint32_t i = intmap_home(map, key);

	while (map->slots[i].stored_key)
		i = (i + 1) & (map->capacity - 1);
	return &map->slots[i];
}

static int grow(struct intmap *map)
{
	struct intmap larger = { NULL, map->capacity ? map->capacity * 2 : 8, map->count };

	if (larger.capacity)
		larger.slots = calloc(larger.capacity, sizeof(*larger.slots));
	if (!larger.slots)
		return -ENOMEM;
	intmap_for_each(entry, map)
		*free_slot(&larger, intmap_key(entry)) = *entry;
	free(map->slots);
	*map = larger;
	return 0;
}

struct intmap_entry *intmap_obtain(struct intmap *map, uint64_t key)
{
	struct intmap_entry *entry = intmap_find(map, key);

	if (entry)
		return entry;
	if (map->count >= map->capacity / 2 && grow(map) < 0)
		return NULL;
	entry = free_slot(map, key);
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
