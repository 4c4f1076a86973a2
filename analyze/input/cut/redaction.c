// SPDX-License-Identifier: Apache-2.0
#include "analyze/input/cut/redaction.h"

#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "format/base/error.h"

#define MAX_MESSAGES 32

void redaction_done(struct redaction *redaction)
{
	standins_done(&redaction->standins);
	intmap_done(&redaction->told);
}

void redaction_drop(struct redaction *redaction, const char *what, const char *name)
{
	uint64_t hash = XXH3_64bits_withSeed(name, strlen(name), XXH3_64bits(what, strlen(what)));
	struct intmap *told = &redaction->told;

	if (redaction->quiet || told->count > MAX_MESSAGES || intmap_find(told, hash >> 1))
		return;
	redaction->standins.failed |= !intmap_obtain(told, hash >> 1);
	if (told->count > MAX_MESSAGES)
		message("--redact drops more that it does not know, which is not listed");
	else
		message("--redact drops what it does not know: %s%s%s", what, *name ? " " : "",
			name);
}
