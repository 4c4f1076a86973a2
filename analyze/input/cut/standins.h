/* SPDX-License-Identifier: Apache-2.0 */
/*
 * What takes the place of private names and ids. They are numbered as they are first met, so the
 * same always gets the same stand-in, and that tells nothing about it.
 */
#ifndef PERFREEL_ANALYZE_INPUT_CUT_STANDINS_H
#define PERFREEL_ANALYZE_INPUT_CUT_STANDINS_H

#include "format/base/intmap.h"
#include "format/base/limits.h"

#define STANDIN_BYTES LIMIT_PATH_BYTES

enum standin_kind {
	STANDIN_HOST,
	STANDIN_THREAD,
	STANDIN_CGROUP, /* a path, replaced name by name */
	STANDIN_PROGRAM,
	STANDIN_FUNCTION,
	STANDIN_EVENT,
	STANDIN_TEXT,
	STANDIN_INODE,
	STANDIN_KINDS,
};

/* Starts zeroed but for @first_host. */
struct standins {
	/* Differs from cut to cut, so that a database never adds up unrelated cgroups of two. */
	uint32_t first_host;
	struct intmap numbers[STANDIN_KINDS];
	bool failed; /* memory ran out */
};

void standins_done(struct standins *standins);

/* Fills @out with the stand-in of the @size bytes at @text, and returns it. "" stays "". */
const char *standin_text(struct standins *standins, enum standin_kind kind, const char *text,
			 size_t size, char out[STANDIN_BYTES]);
/* Of a cgroup's inode number. 0 and UINT64_MAX, which mean none, stay. */
uint64_t standin_inode(struct standins *standins, uint64_t inode);

/* Whether @list, whose words each end with a comma, has the @size bytes at @word. */
bool list_has(const char *list, const char *word, size_t size);

#endif
