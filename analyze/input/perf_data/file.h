/* SPDX-License-Identifier: Apache-2.0 */
/* The parts of a perf.data that say how to read its records. */
#ifndef PERFREEL_ANALYZE_INPUT_PERF_DATA_FILE_H
#define PERFREEL_ANALYZE_INPUT_PERF_DATA_FILE_H

#include "analyze/input/foreign/foreign.h"
#include "format/base/intmap.h"

#define PERF_HEADER_BYTES 8 /* of a record */

/* Those of the kernel that old headers lack, and those that the perf tool adds. */
enum perf_record_type {
	PERF_LOST_SAMPLES = 13,
	PERF_CGROUP = 19,
	PERF_HEADER_ATTR = 64, /* the tool's first */
	PERF_TRACING_DATA = 66,
	PERF_FINISHED_ROUND = 68,
	PERF_AUXTRACE = 71,
	PERF_HEADER_FEATURE = 80,
	PERF_COMPRESSED = 81,
	PERF_COMPRESSED2 = 83,
};

struct perf_attr {
	bool is_tracepoint;
	bool has_frequency; /* @period is one */
	bool sample_id_all;
	bool overwrites;
	bool follows_command; /* it was enabled by an exec, so it does not cover the host */
	uint32_t ids;	      /* one for each CPU, when the whole host was traced */
	uint64_t config;
	uint64_t period;
	uint64_t sample_type;
	uint64_t read_format;
};

struct perf_file {
	struct foreign *foreign;
	bool big_endian;
	bool piped;
	bool unfinished; /* perf never came back to complete the header */
	uint64_t data_start;
	uint64_t data_end; /* UINT64_MAX where the records run to the end of the file */
	struct perf_attr *attrs;
	size_t attr_count;
	size_t attr_capacity;
	struct intmap attr_of_id; /* to an index */
	struct buf formats;	  /* of the sched events; each ends with a NUL */
	bool has_tracing_data;
	bool has_wall_offset;
	int64_t wall_offset_ns;
};

/* Reads an integer of the file's byte order. */
static inline uint64_t perf_uint(const struct perf_file *perf, struct cursor *cursor, size_t size)
{
	if (unlikely(cursor_left(cursor) < size)) {
		cursor_fail(cursor);
		return 0;
	}
	cursor->at += size;
	return load_uint(cursor->at - size, size, perf->big_endian);
}

#endif
