/* SPDX-License-Identifier: Apache-2.0 */
/* The layout of records and samples, as in the kernel's perf_event.h. */
#ifndef PERFREEL_ANALYZE_INPUT_PERF_DATA_RECORD_H
#define PERFREEL_ANALYZE_INPUT_PERF_DATA_RECORD_H

#include "analyze/input/perf_data/file.h"

struct perf_record {
	uint32_t type;
	uint16_t misc;
	struct cursor body;
};

/* What replay can use of a sample. */
struct perf_sample {
	const struct perf_attr *attr;
	uint64_t time_ns;
	uint64_t period;
	uint64_t cgroup_id; /* or 0 */
	uint32_t pid;	    /* these two in perf's namespace, or 0 */
	uint32_t tid;
	uint32_t cpu;
	struct cursor raw;
};

/* Takes the record at the start of @data. Returns 1, 0 if it is not whole, or -EBADMSG. */
int perf_record_take(const struct perf_file *perf, struct cursor *data, struct perf_record *record);

/* Returns whether @body is sound. Only the attr is set for a sample that is no tracepoint's. */
bool perf_sample_parse(const struct perf_file *perf, struct cursor body,
		       struct perf_sample *sample);
/* Finds the time and the CPU that end the kernel's other records, if they are there. */
bool perf_sample_parse_trailer(const struct perf_file *perf, struct cursor body,
			       struct perf_sample *sample);

#endif
