/* SPDX-License-Identifier: Apache-2.0 */
/* A point in a recording, as --from, --to and --start give one. */
#ifndef PERFREEL_ANALYZE_MODEL_MOMENT_H
#define PERFREEL_ANALYZE_MODEL_MOMENT_H

#include "format/base/error.h"

struct moment {
	enum {
		MOMENT_NONE,
		MOMENT_OFFSET, /* from the stream's start */
		MOMENT_DATE,   /* since the epoch */
		MOMENT_STREAM, /* on the stream's own clock */
	} kind;
	int64_t ns;
};

/* Parses "90s", "2026-01-31 12:00:00.5" (UTC), "2026-01-31T13:00+01:00" or "@1769860800". */
int moment_parse(const char *text, struct moment *out, struct error *err);

/* @moment on the stream's clock, or @otherwise for MOMENT_NONE. */
uint64_t moment_resolve(struct moment moment, uint64_t start_ns, int64_t wall_offset_ns,
			uint64_t otherwise);

#endif
