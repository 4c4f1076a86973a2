// SPDX-License-Identifier: Apache-2.0
#include "record/trace/formats.h"

#include <stdlib.h>

#include "format/base/limits.h"
#include "format/kernel/event_format.h"
#include "record/sys/tracefs.h"

static const struct {
	const char *system;
	const char *name;
	bool required;
} wanted[] = {
	{ "sched", "sched_switch", true },	   { "sched", "sched_wakeup", true },
	{ "sched", "sched_wakeup_new", true },	   { "sched", "sched_migrate_task", false },
	{ "sched", "sched_process_fork", false },  { "sched", "sched_process_exec", false },
	{ "sched", "sched_process_exit", false },  { "task", "task_newtask", false },
	{ "cgroup", "cgroup_attach_task", false },
};

static int read_format(struct trace_format *format, struct kernel *kernel, const char *tracefs)
{
	struct buf text = { 0 };
	int ret;

	ret = kernel_read_file(kernel, &text, "%s/events/%s/%s/format", tracefs, format->system,
			       format->name);
	if (ret < 0 || text.size > LIMIT_FORMAT_BYTES ||
	    !event_format_id((const char *)text.data, &format->id)) {
		buf_done(&text);
		return ret < 0 ? ret : -EBADMSG;
	}
	format->text = (char *)text.data;
	return 0;
}

int trace_formats_read(struct trace_formats *formats, struct kernel *kernel, const char *tracefs,
		       struct error *err)
{
	_Static_assert(ARRAY_SIZE(wanted) < TRACE_FORMATS, "the formats must fit");

	for (size_t i = 0; i < ARRAY_SIZE(wanted); i++) {
		struct trace_format *format = &formats->all[formats->count];
		int ret;

		format->system = wanted[i].system;
		format->name = wanted[i].name;
		ret = read_format(format, kernel, tracefs);
		if (ret == -EACCES)
			return error_set(err, ret,
					 "no permission to read %s/events: " TRACEFS_NEEDS_ACCESS,
					 tracefs);
		if (ret == -EPERM)
			return error_set(
				err, ret,
				"the kernel forbids tracing: see /sys/kernel/security/lockdown; "
				"--sched off records counters alone");
		if (ret < 0 && (ret != -ENOENT || wanted[i].required))
			return error_from_code(err, ret, "cannot read the format of %s:%s in %s",
					       format->system, format->name, tracefs);
		if (ret < 0)
			formats->lacking[i - formats->count] = format->name;
		else
			formats->count++;
	}
	return 0;
}

void trace_formats_done(struct trace_formats *formats)
{
	for (size_t i = 0; i < formats->count; i++)
		free(formats->all[i].text);
}
