// SPDX-License-Identifier: Apache-2.0
#include "analyze/names.h"

#include <stdlib.h>
#include <string.h>

#include "analyze/event.h"
#include "format/hash.h"
#include "format/intmap.h"
#include "format/limits.h"

#define PAGE_NAMES 1024

struct name {
	uint64_t words[NAME_BYTES / sizeof(uint64_t)]; /* the text, padded with NULs */
};

/* Names sit in pages that never move, which is what lets other threads read them. */
struct names {
	struct name *pages[LIMIT_THREAD_NAMES / PAGE_NAMES];
	struct intmap by_hash;
	uint64_t secret; /* keeps an input from choosing names that collide */
	uint32_t count;
	int status;
};

struct names *names_new(void)
{
	struct names *names = calloc(1, sizeof(*names));

	if (names) {
		names->secret = hash_secretly("names", 5);
		names->count = NAME_UNKNOWN + 1;
	}
	return names;
}

void names_free(struct names *names)
{
	if (!names)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(names->pages); i++)
		free(names->pages[i]);
	intmap_done(&names->by_hash);
	free(names);
}

static struct name *name_at(const struct names *names, uint32_t number)
{
	return &names->pages[number / PAGE_NAMES][number % PAGE_NAMES];
}

static uint32_t add(struct names *names, uint64_t hash, const struct name *name)
{
	struct intmap_entry *entry;
	struct name **page;

	if (names->count == LIMIT_THREAD_NAMES) {
		names->status = -E2BIG;
		return NAME_UNKNOWN;
	}
	page = &names->pages[names->count / PAGE_NAMES];
	if (!*page)
		*page = malloc(PAGE_NAMES * sizeof(**page));
	entry = *page ? intmap_obtain(&names->by_hash, hash) : NULL;
	if (!entry) {
		names->status = -ENOMEM;
		return NAME_UNKNOWN;
	}
	entry->value = names->count;
	*name_at(names, names->count) = *name;
	return names->count++;
}

uint32_t names_intern(struct names *names, const char *name, size_t size)
{
	size_t length = strnlen(name, min_u64(size, NAME_BYTES - 1));
	struct name key = { 0 };
	uint64_t hash;

	if (!length)
		return NAME_UNKNOWN;
	memcpy(&key, name, length);
	hash = (key.words[0] ^ names->secret) * 0xff51afd7ed558ccdULL;
	hash = (hash ^ hash >> 32) * 0xff51afd7ed558ccdULL;
	hash = ((hash ^ hash >> 32) + key.words[1]) * 0xc4ceb9fe1a85ec53ULL;
	/* Names whose hashes collide take the next free one. */
	for (hash = (hash ^ hash >> 32) >> 1;; hash++) {
		const struct intmap_entry *entry = intmap_find(&names->by_hash, hash);

		if (!entry)
			return add(names, hash, &key);
		if (!memcmp(name_at(names, (uint32_t)entry->value), &key, sizeof(key)))
			return (uint32_t)entry->value;
	}
}

int names_status(const struct names *names)
{
	return names->status;
}

const char *names_text(const struct names *names, uint32_t name)
{
	return name == NAME_UNKNOWN ? "" : (const char *)name_at(names, name);
}
