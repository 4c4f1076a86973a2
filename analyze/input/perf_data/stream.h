/* SPDX-License-Identifier: Apache-2.0 */
/* The records of a perf.data in file order, with those of perf record -z unpacked. */
#ifndef PERFREEL_ANALYZE_INPUT_PERF_DATA_STREAM_H
#define PERFREEL_ANALYZE_INPUT_PERF_DATA_STREAM_H

#include "analyze/input/perf_data/record.h"

struct perf_stream {
	const struct perf_file *perf;
	struct decoder *decoder; /* all packed records are one zstd stream */
	struct cursor packed;	 /* what is left of the current one */
	bool packed_was_full;
	struct buf unpacked;
	size_t used;
	const char *fault; /* why the records ended early, or NULL */
};

/* Borrows @perf. Call perf_stream_done() even after a failure. */
int perf_stream_init(struct perf_stream *stream, const struct perf_file *perf, struct error *err);
void perf_stream_done(struct perf_stream *stream);

/* Returns 1, 0 at the end or at a fault, or -errno. The record is valid until the next call. */
int perf_stream_next(struct perf_stream *stream, struct perf_record *record, struct error *err);

#endif
