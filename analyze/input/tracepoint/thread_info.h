/* SPDX-License-Identifier: Apache-2.0 */
/* thread_info, which is the recorder's own record: what it found out about one thread. */
#ifndef PERFREEL_ANALYZE_INPUT_TRACEPOINT_THREAD_INFO_H
#define PERFREEL_ANALYZE_INPUT_TRACEPOINT_THREAD_INFO_H

#include "analyze/input/tracepoint/format.h"

#define THREAD_INFO_CGROUPS 2

/* What the record does not tell is 0. */
struct thread_facts {
	uint32_t name; /* from names_intern(), for the caller to fill */
	uint32_t tgid;
	uint32_t allowed_cpus;
	struct thread_cgroup {
		uint32_t hierarchy_id;
		uint64_t kernel_id;
	} cgroups[THREAD_INFO_CGROUPS]; /* of the perf_event controller, and of cpu */
};

#define THREAD_INFO_FIELDS 6

struct thread_info_layout {
	const struct tracepoint_format *format;
	const struct tracepoint_field *fields[THREAD_INFO_FIELDS]; /* NULL for one that it lacks */
};

/* Borrows @format. */
void thread_info_layout_init(struct thread_info_layout *layout,
			     const struct tracepoint_format *format);

/* Returns 0, or -EBADMSG if the untrusted @record is too short or out of range. */
int thread_info_read(const struct thread_info_layout *layout, const void *record, size_t size,
		     struct thread_facts *out);

#endif
