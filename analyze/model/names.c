// SPDX-License-Identifier: Apache-2.0
#include "analyze/model/names.h"

#include <stdlib.h>
#include <string.h>

#include "analyze/model/event.h"
#include "format/base/hash.h"
#include "format/base/intmap.h"
#include "format/base/limits.h"

#define PAGE_NAMES 1024
#define RECENT_BITS 8
#define NATIVE_BIG_ENDIAN (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)

struct name {
	uint64_t words[NAME_BYTES / sizeof(uint64_t)]; /* the text, padded with NULs */
};

struct recent {
	struct name name;
	uint32_t number;
};

/* Names sit in pages that never move, which is what lets other threads read them. */
struct names {
	struct name *pages[LIMIT_THREAD_NAMES / PAGE_NAMES];
	struct intmap by_hash;
	struct recent recent[1 << RECENT_BITS]; /* a direct-mapped cache of it */
	uint64_t secret; /* keeps an input from choosing names that collide */
	uint32_t count;
	int status;
	struct intmap functions_by_hash;
	char *functions[MAX_FUNCTIONS]; /* numbered from LIMIT_THREAD_NAMES */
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
	for (size_t i = 0; i < names->functions_by_hash.count; i++)
		free(names->functions[i]);
	intmap_done(&names->functions_by_hash);
	intmap_done(&names->by_hash);
	free(names);
}

static struct name *name_at(const struct names *names, uint32_t number)
{
	return &names->pages[number / PAGE_NAMES][number % PAGE_NAMES];
}

static uint32_t add(struct names *names, uint64_t hash, struct name name)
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
	*name_at(names, names->count) = name;
	return names->count++;
}

/* Moves the bytes of @word by @count places towards its first. */
static uint64_t bytes_down(uint64_t word, size_t count)
{
	return NATIVE_BIG_ENDIAN ? word << 8 * count : word >> 8 * count;
}

static uint64_t byte_at(uint8_t byte, size_t place)
{
	return (uint64_t)byte << 8 * (NATIVE_BIG_ENDIAN ? 7 - place : place);
}

/* Pads in registers: to load a word that was just stored in pieces would stall the CPU. */
static struct name pad(const char *text, size_t length)
{
	uint64_t head = 0, tail = 0;

	if (length >= sizeof(head)) {
		memcpy(&head, text, sizeof(head));
		memcpy(&tail, text + length - sizeof(tail), sizeof(tail));
		tail = length > sizeof(head) ? bytes_down(tail, NAME_BYTES - length) : 0;
	} else {
		for (size_t i = 0; i < length; i++)
			head |= byte_at((uint8_t)text[i], i);
	}
	return (struct name){ { head, tail } };
}

static bool same_name(const struct name *a, struct name b)
{
	return a->words[0] == b.words[0] && a->words[1] == b.words[1];
}

static uint32_t look_up(struct names *names, struct name key)
{
	uint64_t hash = (key.words[0] ^ names->secret) * 0xff51afd7ed558ccdULL;

	hash = (hash ^ hash >> 32) * 0xff51afd7ed558ccdULL;
	hash = ((hash ^ hash >> 32) + key.words[1]) * 0xc4ceb9fe1a85ec53ULL;
	/* Names whose hashes collide take the next free one. */
	for (hash = (hash ^ hash >> 32) >> 1;; hash++) {
		const struct intmap_entry *entry = intmap_find(&names->by_hash, hash);

		if (!entry)
			return add(names, hash, key);
		if (same_name(name_at(names, (uint32_t)entry->value), key))
			return (uint32_t)entry->value;
	}
}

uint32_t names_intern(struct names *names, const char *name, size_t size)
{
	size_t length = strnlen(name, min_u64(size, NAME_BYTES - 1));
	struct name key = pad(name, length);
	struct recent *recent =
		&names->recent[(key.words[0] + 3 * key.words[1]) * 0x9e3779b97f4a7c15ULL >>
			       (64 - RECENT_BITS)];

	if (!length)
		return NAME_UNKNOWN;
	if (unlikely(!same_name(&recent->name, key)))
		*recent = (struct recent){ key, look_up(names, key) };
	return recent->number;
}

uint32_t names_intern_function(struct names *names, const char *name, size_t size)
{
	size_t length = strnlen(name, min_u64(size, FUNCTION_BYTES - 1));
	uint32_t count = names->functions_by_hash.count;
	uint64_t hash = hash_secretly(name, length) >> 1;
	struct intmap_entry *entry;
	char *copy;

	for (; (entry = intmap_find(&names->functions_by_hash, hash)); hash++) {
		const char *known = names->functions[entry->value];

		if (!strncmp(known, name, length) && !known[length])
			return LIMIT_THREAD_NAMES + (uint32_t)entry->value;
	}
	if (!length || count == MAX_FUNCTIONS)
		return NAME_UNKNOWN;
	copy = strndup(name, length);
	entry = copy ? intmap_obtain(&names->functions_by_hash, hash) : NULL;
	if (!entry) {
		free(copy);
		names->status = -ENOMEM;
		return NAME_UNKNOWN;
	}
	entry->value = count;
	names->functions[count] = copy;
	return LIMIT_THREAD_NAMES + count;
}

int names_status(const struct names *names)
{
	return names->status;
}

const char *names_text(const struct names *names, uint32_t name)
{
	if (name >= LIMIT_THREAD_NAMES)
		return names->functions[name - LIMIT_THREAD_NAMES];
	return name == NAME_UNKNOWN ? "" : (const char *)name_at(names, name);
}
