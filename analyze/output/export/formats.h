/* SPDX-License-Identifier: Apache-2.0 */
/* The export formats. A new one is a file beside this, and a row in formats.c. */
#ifndef PERFREEL_ANALYZE_OUTPUT_EXPORT_FORMATS_H
#define PERFREEL_ANALYZE_OUTPUT_EXPORT_FORMATS_H

#include "analyze/output/export/export.h"

enum export_trait {
	EXPORT_BINARY = 1 << 0,
	EXPORT_TAKES_LAST = 1 << 1,
	EXPORT_TAKES_BARE = 1 << 2,
	EXPORT_NEEDS_WAITS = 1 << 3, /* the views waits and runs */
};

struct export_format {
	const char *name;
	export_fn *write;
	unsigned int traits;
	const char *summary; /* for --help */
};

/* Ends with one that has no name. */
extern const struct export_format export_formats[];

#endif
