/* SPDX-License-Identifier: Apache-2.0 */
/* The tracepoints that are recorded, and the text that describes their records. */
#ifndef PERFREEL_RECORD_TRACE_FORMATS_H
#define PERFREEL_RECORD_TRACE_FORMATS_H

#include "format/base/error.h"
#include "record/sys/kernel.h"

#define TRACE_FORMATS 10

struct trace_format {
	const char *system;
	const char *name;
	uint16_t id;
	char *text;
};

/* Starts zeroed. */
struct trace_formats {
	struct trace_format all[TRACE_FORMATS];
	size_t count;
	const char
		*lacking[TRACE_FORMATS]; /* the names of those that the kernel has not; then NULL */
};

/* Reads the kernel's. Fails if one is missing that latency cannot do without. */
int trace_formats_read(struct trace_formats *formats, struct kernel *kernel, const char *tracefs,
		       struct error *err);
void trace_formats_done(struct trace_formats *formats);

#endif
