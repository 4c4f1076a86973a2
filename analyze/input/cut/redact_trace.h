/* SPDX-License-Identifier: Apache-2.0 */
/* Redacts the tracepoints of one run: their formats, and their records to match. */
#ifndef PERFREEL_ANALYZE_INPUT_CUT_REDACT_TRACE_H
#define PERFREEL_ANALYZE_INPUT_CUT_REDACT_TRACE_H

#include "analyze/input/cut/redaction.h"
#include "analyze/input/tracepoint/tracepoint.h"
#include "format/base/buf.h"

struct trace_redactor;

/* Borrows @redaction and @tracepoints, which may be NULL. Returns NULL when memory runs out. */
struct trace_redactor *trace_redactor_new(struct redaction *redaction,
					  const struct tracepoints *tracepoints, bool big_endian);
void trace_redactor_free(struct trace_redactor *redactor); /* accepts NULL */

/*
 * Replaces the payload, the size, the seams and the items of @batch, valid until the next call.
 * Returns 0, -EBADMSG for a malformed payload, or another -errno.
 */
int trace_redactor_run(struct trace_redactor *redactor, struct lane_batch *batch,
		       struct error *err);

bool is_known_tracepoint(const char *name);

/* Replaces what @out holds with a text that describes the redacted records of @format. */
void redact_format(struct redaction *redaction, const struct tracepoint_format *format,
		   struct buf *out);

#endif
