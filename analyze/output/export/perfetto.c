// SPDX-License-Identifier: Apache-2.0
/*
 * Perfetto's own format: a Trace message of TrackEvent packets, on tracks nested as host, cgroup,
 * thread. Perfetto sorts packets by time as it loads them, and keeps the order of equal times, so
 * they are written one track after another. So few fields are used that they are encoded here.
 */
#include "analyze/output/export/export.h"
#include "analyze/query/spans.h"
#include "format/base/text.h"
#include "format/base/units.h"

enum {
	TRACE_PACKET = 1,

	PACKET_TIMESTAMP = 8,
	PACKET_SEQUENCE_ID = 10,
	PACKET_TRACK_EVENT = 11,
	PACKET_TRACK_DESCRIPTOR = 60,

	TRACK_UUID = 1,
	TRACK_NAME = 2,
	TRACK_PARENT_UUID = 5,

	EVENT_ANNOTATION = 4,
	EVENT_TYPE = 9,
	EVENT_TRACK_UUID = 11,
	EVENT_NAME = 23,

	ANNOTATION_UINT = 3,
	ANNOTATION_STRING = 6,
	ANNOTATION_NAME = 10,
};

enum {
	SLICE_BEGIN = 1,
	SLICE_END = 2
};
enum {
	WIRE_VARINT = 0,
	WIRE_BYTES = 2
};

struct trace {
	FILE *out;
	struct buf annotation, body, packet, frame;
	uint64_t uuids;
	uint64_t host, cgroup, thread; /* the uuids of the open tracks */
	uint64_t busy_until_ns;	       /* the end of the last slice on @thread */
	bool failed;
};

static void put_uint(struct buf *buf, uint32_t field, uint64_t value)
{
	buf_put_varint(buf, field << 3 | WIRE_VARINT);
	buf_put_varint(buf, value);
}

static void put_bytes(struct buf *buf, uint32_t field, const void *data, size_t size)
{
	buf_put_varint(buf, field << 3 | WIRE_BYTES);
	buf_put_varint(buf, size);
	buf_put(buf, data, size);
}

static void put_string(struct buf *buf, uint32_t field, const char *text)
{
	put_bytes(buf, field, text, strlen(text));
}

/* Moves @inner into @buf. */
static void put_message(struct buf *buf, uint32_t field, struct buf *inner)
{
	put_bytes(buf, field, inner->data, inner->size);
	buf->failed |= inner->failed;
	buf_clear(inner);
}

static void write_packet(struct trace *trace, uint32_t body_field)
{
	put_uint(&trace->packet, PACKET_SEQUENCE_ID, 1);
	put_message(&trace->packet, body_field, &trace->body);
	put_message(&trace->frame, TRACE_PACKET, &trace->packet);
	trace->failed |= trace->frame.failed;
	if (!trace->failed)
		fwrite(trace->frame.data, 1, trace->frame.size, trace->out);
	buf_clear(&trace->frame);
}

/* Gives its uuid. A @parent of 0 is none. */
static uint64_t open_track(struct trace *trace, uint64_t parent, const char *name)
{
	put_uint(&trace->body, TRACK_UUID, ++trace->uuids);
	put_string(&trace->body, TRACK_NAME, name);
	if (parent)
		put_uint(&trace->body, TRACK_PARENT_UUID, parent);
	write_packet(trace, PACKET_TRACK_DESCRIPTOR);
	return trace->uuids;
}

/* Adds an argument to the next slice, unless it is negative. */
static void annotate(struct trace *trace, const char *name, int64_t value)
{
	if (value < 0)
		return;
	put_uint(&trace->annotation, ANNOTATION_UINT, (uint64_t)value);
	put_string(&trace->annotation, ANNOTATION_NAME, name);
	put_message(&trace->body, EVENT_ANNOTATION, &trace->annotation);
}

/* The same, unless it is empty. */
static void annotate_text(struct trace *trace, const char *name, const char *value)
{
	if (!*value)
		return;
	put_string(&trace->annotation, ANNOTATION_STRING, value);
	put_string(&trace->annotation, ANNOTATION_NAME, name);
	put_message(&trace->body, EVENT_ANNOTATION, &trace->annotation);
}

static void write_edge(struct trace *trace, int type, const char *name, uint64_t time_ns)
{
	put_uint(&trace->body, EVENT_TYPE, type);
	put_uint(&trace->body, EVENT_TRACK_UUID, trace->thread);
	if (name)
		put_string(&trace->body, EVENT_NAME, name);
	put_uint(&trace->packet, PACKET_TIMESTAMP, time_ns);
	write_packet(trace, PACKET_TRACK_EVENT);
}

/* Whoever opens the file sees no notice, so the host's name says what is left out. */
static uint64_t open_host(struct trace *trace, const struct thread_span *span)
{
	char name[512], thinned[128] = "";
	size_t length = text_clean(name, sizeof(name) / 2, span->host, strlen(span->host));

	if (span->min_wait_ns)
		snprintf(thinned, sizeof(thinned),
			 " (only waits of %s or more, and the runs after them)",
			 units_duration(span->min_wait_ns).s);
	snprintf(name + length, sizeof(name) - length, "%s%s%s", length ? "" : "host", thinned,
		 span->has_wakeups ? "" : " (only waits after preemption)");
	return open_track(trace, 0, name);
}

/*
 * Slices that overlap, as after a clock step, would be nested and given each other's ends. Such a
 * one starts another track of the same name.
 */
static void move_to_track(struct trace *trace, const struct thread_span *span)
{
	if (span->new_host)
		trace->host = open_host(trace, span);
	if (span->new_cgroup && span->kind != SPAN_GAP)
		trace->cgroup = open_track(trace, trace->host, span->cgroup);
	if (span->new_thread || span->start_ns < trace->busy_until_ns)
		trace->thread = span->kind == SPAN_GAP ?
					open_track(trace, trace->host, "gaps") :
					open_track(trace, trace->cgroup, span->thread);
}

static void write_span(struct trace *trace, const struct thread_span *span)
{
	const char *name = span->kind == SPAN_RUN ? "running" : span->reason;
	char waiting[32];

	if (span->kind == SPAN_WAIT) {
		snprintf(waiting, sizeof(waiting), "waiting (%s)", span->reason);
		name = waiting;
	}
	move_to_track(trace, span);
	annotate(trace, "cpu", span->cpu);
	annotate(trace, "lost_events", span->lost_events);
	annotate(trace, "waker_tid", span->waker_tid);
	annotate_text(trace, "waker_cgroup", span->waker_cgroup);
	annotate_text(trace, "function", span->function);
	annotate(trace, "io", span->io);
	trace->busy_until_ns = span->start_ns + span->length_ns;
	write_edge(trace, SLICE_BEGIN, name, span->start_ns);
	write_edge(trace, SLICE_END, NULL, trace->busy_until_ns);
}

void export_perfetto(struct exporter *ex)
{
	struct spans spans = { .selection = &ex->selection };
	struct trace trace = { .out = ex->out };
	const struct thread_span *span;

	if (!spans_exist(&ex->selection))
		export_refuse(ex, "there are no spans to show: the input has no scheduler events, "
				  "or perfreel analyze needs a lower --min-wait");
	if (selection_has(&ex->selection, HAS_THINNED_WAITS))
		export_notice(ex, "--min-wait left out the short waits and the runs after them; "
				  "for every span, analyze with --min-wait 0");
	while (!trace.failed && !ferror(ex->out) && (span = spans_next(&spans)))
		write_span(&trace, span);
	sql_check(&ex->selection.sql, trace.failed ? -ENOMEM : 0);
	spans_done(&spans);
	buf_done(&trace.annotation);
	buf_done(&trace.body);
	buf_done(&trace.packet);
	buf_done(&trace.frame);
}
