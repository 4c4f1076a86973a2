// SPDX-License-Identifier: Apache-2.0
#include "analyze/input/tracepoint/thread_info.h"

#include "format/base/limits.h"

static const struct {
	const char *name;
	uint64_t max;
} fields[THREAD_INFO_FIELDS] = {
	{ "tgid", LIMIT_TID - 1 },     { "allowed_cpus", LIMIT_CPUS }, { "perf_root", INT32_MAX },
	{ "perf_cgroup", UINT64_MAX }, { "cpu_root", INT32_MAX },      { "cpu_cgroup", UINT64_MAX },
};

void thread_info_layout_init(struct thread_info_layout *layout,
			     const struct tracepoint_format *format)
{
	layout->format = format;
	for (size_t i = 0; i < THREAD_INFO_FIELDS; i++)
		layout->fields[i] = tracepoint_format_field(format, fields[i].name);
}

int thread_info_read(const struct thread_info_layout *layout, const void *record, size_t size,
		     struct thread_facts *out)
{
	uint64_t values[THREAD_INFO_FIELDS];

	for (size_t i = 0; i < THREAD_INFO_FIELDS; i++) {
		const struct tracepoint_field *field = layout->fields[i];
		struct field_value value = { 0 };

		if (field && (!tracepoint_field_read(layout->format, field, record, size, &value) ||
			      value.number > fields[i].max))
			return -EBADMSG;
		values[i] = value.number;
	}
	*out = (struct thread_facts){
		.tgid = (uint32_t)values[0],
		.allowed_cpus = (uint32_t)values[1],
		.cgroups = { { (uint32_t)values[2], values[3] },
			     { (uint32_t)values[4], values[5] } },
	};
	return 0;
}
