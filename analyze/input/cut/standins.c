// SPDX-License-Identifier: Apache-2.0
#include "analyze/input/cut/standins.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

/* A thread's name has 15 bytes. */
#define THREAD_NAME_BYTES 15
#define LONGEST_NAME_BYTES 32

void standins_done(struct standins *standins)
{
	for (int kind = 0; kind < STANDIN_KINDS; kind++)
		intmap_done(&standins->numbers[kind]);
}

/* Only a hash is kept, so that a host with ever new paths needs little memory. */
static uint32_t number_of(struct standins *standins, enum standin_kind kind, const void *data,
			  size_t size)
{
	struct intmap *numbers = &standins->numbers[kind];
	struct intmap_entry *entry = intmap_obtain(numbers, XXH3_64bits(data, size) >> 1);

	standins->failed |= !entry;
	if (entry && !entry->value)
		entry->value = numbers->count;
	return entry ? (uint32_t)entry->value : 0;
}

static void replace_path(struct standins *standins, const char *path, size_t size,
			 char out[STANDIN_BYTES])
{
	const char *end = path + size;
	char *at = out;

	while (path < end && at + LONGEST_NAME_BYTES < out + STANDIN_BYTES) {
		const char *name_end = memchr(path, '/', (size_t)(end - path)) ?: end;

		if (name_end == path)
			*at++ = *name_end++;
		else
			at += sprintf(at, "cgroup-%" PRIu32,
				      number_of(standins, STANDIN_CGROUP, path,
						(size_t)(name_end - path)));
		path = name_end;
	}
	*at = '\0';
}

const char *standin_text(struct standins *standins, enum standin_kind kind, const char *text,
			 size_t size, char out[STANDIN_BYTES])
{
	static const char *const prefixes[STANDIN_KINDS] = {
		[STANDIN_THREAD] = "thread",	 [STANDIN_PROGRAM] = "/program",
		[STANDIN_FUNCTION] = "function", [STANDIN_EVENT] = "event",
		[STANDIN_TEXT] = "text",
	};

	if (kind == STANDIN_THREAD)
		size = min_u64(size, THREAD_NAME_BYTES);
	if (!size)
		*out = '\0';
	else if (kind == STANDIN_CGROUP)
		replace_path(standins, text, size, out);
	else if (kind == STANDIN_HOST)
		sprintf(out, "host-%08" PRIx32,
			standins->first_host + number_of(standins, kind, text, size));
	else
		sprintf(out, "%s-%" PRIu32, prefixes[kind], number_of(standins, kind, text, size));
	return out;
}

uint64_t standin_inode(struct standins *standins, uint64_t inode)
{
	if (!inode || inode == UINT64_MAX)
		return inode;
	return number_of(standins, STANDIN_INODE, &inode, sizeof(inode));
}

bool list_has(const char *list, const char *word, size_t size)
{
	for (const char *end; (end = strchr(list, ',')); list = end + 1)
		if ((size_t)(end - list) == size && !memcmp(list, word, size))
			return true;
	return false;
}
