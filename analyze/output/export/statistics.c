// SPDX-License-Identifier: Apache-2.0
#include "analyze/output/export/statistics.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>

#include "analyze/output/number.h"
#include "format/base/limits.h"
#include "format/kernel/event_names.h"

#define FIRST_EVENT_FIELD 3
#define EVENT_FIELDS 51

#define MEMBER(message, offset) ((void *)((char *)(message) + (offset)))
#define SET(message, field, value) ((message)->has_##field = true, (message)->field = (value))

struct message_builder {
	statistics_fn *write;
	void *context;
	bool said_undated;
	bool said_unknown_duration;
	Perfreel__Event events[LIMIT_COUNTER_EVENTS];
	Perfreel__Event *event_list[LIMIT_COUNTER_EVENTS];
	Perfreel__CounterNote notes[LIMIT_COUNTER_EVENTS];
	Perfreel__CounterNote *note_list[LIMIT_COUNTER_EVENTS];
};

size_t field_count(const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field)
{
	if (field->label == PROTOBUF_C_LABEL_REPEATED)
		return *(const size_t *)MEMBER(message, field->quantifier_offset);
	if (field->type == PROTOBUF_C_TYPE_STRING || field->type == PROTOBUF_C_TYPE_MESSAGE)
		return *(void *const *)MEMBER(message, field->offset) != NULL;
	return field->label == PROTOBUF_C_LABEL_REQUIRED ||
	       *(const protobuf_c_boolean *)MEMBER(message, field->quantifier_offset);
}

const void *field_values(const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field)
{
	const void *member = MEMBER(message, field->offset);

	return field->label == PROTOBUF_C_LABEL_REPEATED ? *(void *const *)member : member;
}

void field_print_scalar(FILE *out, const ProtobufCFieldDescriptor *field, const void *value)
{
	if (field->type == PROTOBUF_C_TYPE_DOUBLE)
		fputs(number_real(*(const double *)value).s, out);
	else if (field->type == PROTOBUF_C_TYPE_BOOL)
		fputs(*(const protobuf_c_boolean *)value ? "true" : "false", out);
	else
		fprintf(out, "%" PRIu64, *(const uint64_t *)value);
}

/* Marks an optional number as present, and returns where it goes. */
static void *field_set(ProtobufCMessage *message, const ProtobufCFieldDescriptor *field)
{
	*(protobuf_c_boolean *)MEMBER(message, field->quantifier_offset) = true;
	return MEMBER(message, field->offset);
}

const ProtobufCFieldDescriptor *statistics_field(const struct window_event *event)
{
	size_t count;
	const struct generic_event *events = generic_events(&count);

	for (unsigned int i = 0; i < EVENT_FIELDS && !event->gauge; i++) {
		const ProtobufCFieldDescriptor *field;

		if (strcmp(event->name, events[i].name))
			continue;
		field = protobuf_c_message_descriptor_get_field(
			&perfreel__perf_statistics__descriptor, FIRST_EVENT_FIELD + i);
		if (strcmp(event->unit, field->type == PROTOBUF_C_TYPE_DOUBLE ? "ns" : "") == 0)
			return field;
	}
	return NULL;
}

static void add_value(struct message_builder *builder, Perfreel__PerfStatistics *perf,
		      const struct window_counter *counter)
{
	const ProtobufCFieldDescriptor *field = statistics_field(&counter->event);
	Perfreel__Event *event = &builder->events[perf->n_events];

	if (field && field->type == PROTOBUF_C_TYPE_DOUBLE) {
		*(double *)field_set(&perf->base, field) = number_scale(counter->count, 6);
		return;
	}
	if (field) {
		*(uint64_t *)field_set(&perf->base, field) = counter->count;
		return;
	}
	perfreel__event__init(event);
	event->name = counter->event.name;
	event->value = counter->real;
	event->unit = *counter->event.unit ? counter->event.unit : NULL;
	event->has_gauge = event->gauge = counter->event.gauge;
	if (counter->exact && counter->count > 1ULL << 53)
		SET(event, exact_value, counter->count);
	perf->events[perf->n_events++] = event;
}

static void add_note(struct message_builder *builder, Perfreel__PerfStatistics *perf,
		     const struct window_counter *counter)
{
	Perfreel__CounterNote *note = &builder->notes[perf->n_counter_notes];

	perfreel__counter_note__init(note);
	note->name = counter->event.name;
	note->status = (char *)counter->status;
	if (counter->self_only)
		note->scope = (char *)"self";
	if (strcmp(counter->origin, "cgroup"))
		note->origin = (char *)counter->origin;
	if (window_counter_is_scaled(counter)) {
		SET(note, enabled_ns, counter->enabled_ns);
		SET(note, running_ns, counter->running_ns);
	}
	if (!strcmp(counter->status, "partial") && counter->duration_ns)
		SET(note, duration_ns, counter->duration_ns);
	if (strcmp(counter->status, "ok") || note->scope || note->origin || note->has_running_ns)
		perf->counter_notes[perf->n_counter_notes++] = note;
}

static void set_latency(Perfreel__SchedLatency *message, const struct window_row *row)
{
	const struct window_latency *latency = &row->latency;

	SET(message, waits, latency->waits);
	SET(message, total_ns, latency->total_ns);
	SET(message, run_ns, latency->run_ns);
	SET(message, unmeasured, latency->unmeasured);
	SET(message, censored, latency->censored);
	SET(message, traced_ns, row->traced_ns);
	SET(message, gap_ns, row->gap_ns);
	message->has_preemption_only = message->preemption_only = !row->has_wakeups;
	if (latency->censored)
		SET(message, max_censored_ns, latency->max_censored_ns);
	if (!latency->waits)
		return;
	SET(message, mean_ns, latency->mean_ns);
	SET(message, min_ns, latency->min_ns);
	SET(message, p50_ns, latency->p50_ns);
	SET(message, p90_ns, latency->p90_ns);
	SET(message, p95_ns, latency->p95_ns);
	SET(message, p99_ns, latency->p99_ns);
	SET(message, p999_ns, latency->p999_ns);
	SET(message, max_ns, latency->max_ns);
}

static void set_cpu_stat(Perfreel__CpuStat *message, const struct window_cpu_stat *stat)
{
	if (stat->quota_ns)
		SET(message, quota_ns, stat->quota_ns);
	if (stat->burst_ns)
		SET(message, burst_ns, stat->burst_ns);
	SET(message, period_ns, stat->period_ns);
	SET(message, periods, stat->periods);
	SET(message, throttled_periods, stat->throttled_periods);
	SET(message, throttled_ns, stat->throttled_ns);
}

/* Both fields are required, so a reader that knows only Mesos's cannot be told in the message. */
static void set_times(struct message_builder *builder, Perfreel__PerfStatistics *perf,
		      const struct window_row *row)
{
	perf->timestamp = number_scale(row->start_ns, 9);
	perf->duration = number_scale(row->duration_ns, 9);
	perf->has_incomplete = perf->incomplete = row->window_id && !row->complete;
	perf->has_relative_timestamp = perf->relative_timestamp = !row->dated;
	perf->has_unknown_duration = perf->unknown_duration = row->unknown_duration;
	if (perf->relative_timestamp && !builder->said_undated)
		message("an input has no date, so its timestamps are on its own clock; "
			"perfreel analyze --start gives it one");
	if (perf->unknown_duration && !builder->said_unknown_duration)
		message("an input does not tell how long it counted, so its duration is unknown; "
			"perfreel analyze --duration gives it one");
	builder->said_undated |= perf->relative_timestamp;
	builder->said_unknown_duration |= perf->unknown_duration;
}

static void build(struct message_builder *builder, const struct window_row *row)
{
	Perfreel__PerfStatistics perf = PERFREEL__PERF_STATISTICS__INIT;
	Perfreel__SchedLatency latency = PERFREEL__SCHED_LATENCY__INIT;
	Perfreel__CpuStat cpu_stat = PERFREEL__CPU_STAT__INIT;
	Perfreel__Envelope envelope = PERFREEL__ENVELOPE__INIT;

	assert(row->counter_count <= LIMIT_COUNTER_EVENTS);
	set_times(builder, &perf, row);
	perf.events = builder->event_list;
	perf.counter_notes = builder->note_list;
	for (size_t i = 0; i < row->counter_count; i++) {
		if (row->counters[i].has_value)
			add_value(builder, &perf, &row->counters[i]);
		add_note(builder, &perf, &row->counters[i]);
	}
	if (row->traced) {
		set_latency(&latency, row);
		perf.sched_latency = &latency;
	}
	if (row->has_cpu_stat) {
		set_cpu_stat(&cpu_stat, &row->cpu_stat);
		perf.cpu_stat = &cpu_stat;
	}
	envelope.host = row->host;
	envelope.cgroup = row->cgroup;
	envelope.perf = &perf;
	builder->write(&envelope, builder->context);
}

static void require_one(struct exporter *ex, enum window_choice choice)
{
	struct window_rows rows = { .selection = &ex->selection, .choice = choice };

	if (!window_rows_next(&rows))
		export_refuse(ex, "--bare needs exactly one message, and there is none");
	else if (window_rows_next(&rows))
		export_refuse(ex, "--bare needs exactly one message, and there are several; "
				  "choose one with --cgroup and --last");
	window_rows_done(&rows);
}

static void tell_what_last_lacks(struct exporter *ex, size_t count)
{
	if (!count)
		export_notice(ex, "--last gives nothing, since no such cgroup is alive at the end");
	else if (!ex->quiet && selection_has(&ex->selection, HAS_RECUT_WINDOWS))
		export_notice(ex, "with analyze --interval, latency is apart from the counters' "
				  "windows, so --last leaves it out; analyze without that flag");
}

void statistics_each(struct exporter *ex, statistics_fn *write, void *context)
{
	struct window_rows rows = { .selection = &ex->selection,
				    .choice = ex->last ? WINDOWS_LAST : WINDOWS_SUBTREE };
	struct message_builder *builder = calloc(1, sizeof(*builder));
	const struct window_row *row;
	size_t count = 0;

	if (!builder) {
		sql_check(&ex->selection.sql, -ENOMEM);
		return;
	}
	builder->write = write;
	builder->context = context;
	builder->said_undated = builder->said_unknown_duration = ex->quiet;
	if (ex->bare)
		require_one(ex, rows.choice);
	for (; !ferror(ex->out) && (row = window_rows_next(&rows)); count++)
		build(builder, row);
	if (ex->last && !ferror(ex->out))
		tell_what_last_lacks(ex, count);
	window_rows_done(&rows);
	free(builder);
}
