// SPDX-License-Identifier: Apache-2.0
#include "analyze/input/unread.h"

#define ANYWHERE SIZE_MAX
#define ITS_PERF_DATA "; give the perf.data that it was made from: perfreel analyze perf.data"

/* A Perfetto trace is a series of packets, each field 1 of a protobuf message. */
static bool is_perfetto(struct cursor head)
{
	bool is_binary = false;

	for (int packets = 0; packets < 4 && cursor_left(&head); packets++) {
		uint64_t size;

		if (cursor_le(&head, 1) != 0x0a || !(size = cursor_varint(&head)))
			return false;
		size = min_u64(size, cursor_left(&head));
		for (const uint8_t *at = head.at; at < head.at + size; at++)
			is_binary |= *at < '\t';
		cursor_take(&head, size);
	}
	return is_binary;
}

/* The file's name goes between @advice and @after, if there is an @after. */
static const struct unread_form {
	const char *mark;
	size_t offset;
	bool doubtful;
	const char *advice;
	const char *after;
	bool (*confirms)(struct cursor head);
} forms[] = {
	{ "SQLite format 3", 0, true,
	  "is a database, not a recording; see it with: perfreel report ", .after = "" },
	{ "\xfd\x37zXZ", 0, false, "is compressed with xz; pipe it in from: xz -dc ", .after = "" },
	{ "BZh", 0, true, "is compressed with bzip2; pipe it in from: bzip2 -dc ", .after = "" },
	{ "\x04\x22\x4d\x18", 0, false, "is compressed with lz4; pipe it in from: lz4 -dc ",
	  .after = "" },
	{ "PK\x03\x04", 0, true, "is a zip archive; unpack it with: unzip ", .after = "" },
	{ "7z\xbc\xaf", 0, true, "is a 7-Zip archive; unpack it with: 7z x ", .after = "" },
	{ "ustar", 257, true, "is a tar archive; unpack it with: tar -xf ", .after = "" },
	{ "\x0a", 0, true, "is a Perfetto trace; pipe it in from: traceconv systrace ", "",
	  is_perfetto },
	{ "TRACE:\nx", ANYWHERE, true,
	  "is compressed by atrace -z; trace without -z, or pipe it in from: sed '1,/^TRACE:/d' ",
	  .after = " | pigz -dz" },
	{ "\"systemTraceEvents\"", ANYWHERE, false,
	  "is JSON around a trace; pipe it in from: jq -r .systemTraceEvents ", .after = "" },
	{ "\"traceEvents\"", ANYWHERE, true,
	  "is Chrome's JSON; if it holds a kernel trace, pipe that in from: jq -r .systemTraceEvents ",
	  .after = "" },
	{ "\"counter-value\"", ANYWHERE, true,
	  "has perf stat's rows in other JSON than one object a line; pipe it in from: jq -c '.[]' ",
	  .after = "" },
	{ "<!DOCTYPE html", 0, true,
	  "is a web page; if systrace made it, pipe in: grep -E '^# |: sched_' ", .after = "" },
	{ " prev_pid=0x", ANYWHERE, false,
	  "was printed with ftrace's fields option; read the buffer again after: echo 0 > /sys/kernel/tracing/options/fields",
	  .after = NULL },
	{ "# tracer: function_graph", 0, false,
	  "is the function_graph tracer's; trace again after: echo nop > /sys/kernel/tracing/current_tracer",
	  .after = NULL },
	{ "sched_switch: { cpu_id", ANYWHERE, false,
	  "is LTTng's; trace with: trace-cmd record -e sched sleep 10", .after = NULL },
	{ "wait time  sch delay", ANYWHERE, false,
	  "is the output of perf sched timehist" ITS_PERF_DATA, .after = NULL },
	{ "Runtime ms  | Switches", ANYWHERE, true,
	  "is the output of perf sched latency" ITS_PERF_DATA, .after = NULL },
	{ " secs A0 => ", ANYWHERE, true, "is the output of perf sched map" ITS_PERF_DATA,
	  .after = NULL },
	{ "# Total Lost Samples: ", ANYWHERE, false, "is the output of perf report" ITS_PERF_DATA,
	  .after = NULL },
	{ "\"linux-perf-json-version\"", ANYWHERE, true,
	  "is the output of perf data convert" ITS_PERF_DATA, .after = NULL },
	{ "secs               : count     distribution", ANYWHERE, true,
	  "is a histogram, as of runqlat, with no events; record them with: perfreel record",
	  .after = NULL },
};

static bool matches(const struct unread_form *form, struct cursor head)
{
	size_t length = strlen(form->mark), size = cursor_left(&head);

	if (form->offset == ANYWHERE)
		return memmem(head.at, size, form->mark, length) != NULL;
	return size >= form->offset + length &&
	       memcmp(head.at + form->offset, form->mark, length) == 0 &&
	       (!form->confirms || form->confirms(head));
}

int unread_refuse(struct cursor head, const char *name, bool doubtful, struct error *err)
{
	for (const struct unread_form *form = forms; form < forms + ARRAY_SIZE(forms); form++)
		if (form->doubtful == doubtful && matches(form, head))
			return error_set(err, -ENOEXEC, "%s %s%s%s", name, form->advice,
					 form->after ? name : "", form->after ?: "");
	return 0;
}
