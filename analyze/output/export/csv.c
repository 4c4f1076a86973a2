// SPDX-License-Identifier: Apache-2.0
/* PerfStatistics as a table: a column for each field, then one for each event that has none. */
#include <inttypes.h>
#include <stdlib.h>

#include "analyze/output/export/statistics.h"
#include "analyze/output/number.h"
#include "format/base/limits.h"

struct csv {
	struct exporter *ex;
	struct window_event *columns; /* in the order of a message's events */
	size_t count;
	size_t capacity;
};

static void print_quoted(FILE *out, const char *text)
{
	for (; *text; text++) {
		if (*text == '"')
			putc('"', out);
		putc(*text, out);
	}
}

/* Opens a cell that starts with @text. An apostrophe keeps a spreadsheet from running it. */
static void open_text(FILE *out, const char *text)
{
	char first = text[strspn(text, " ")];

	fputs(first && strchr("=+-@'", first) ? "\"'" : "\"", out);
	print_quoted(out, text);
}

static void add_column(const struct window_event *event, void *context)
{
	struct csv *table = context;
	struct sql *sql = &table->ex->selection.sql;
	struct window_event *column;

	if (statistics_field(event))
		return;
	if (table->count > LIMIT_COUNTER_EVENTS)
		export_refuse(table->ex,
			      "more than %d events do not fit a table; use --format json",
			      LIMIT_COUNTER_EVENTS);
	sql_check(sql, array_reserve(&table->columns, &table->capacity, table->count + 1));
	if (sql->status)
		return;
	column = &table->columns[table->count++];
	*column = (struct window_event){ strdup(event->name), strdup(event->unit), event->gauge };
	sql_check(sql, column->name && column->unit ? 0 : -ENOMEM);
}

static void print_names(FILE *out, const char *prefix, const ProtobufCMessageDescriptor *type)
{
	for (unsigned int i = 0; i < type->n_fields; i++)
		if (type->fields[i].type != PROTOBUF_C_TYPE_MESSAGE)
			fprintf(out, ",%s%s", prefix, type->fields[i].name);
}

static void print_header(const struct csv *table)
{
	FILE *out = table->ex->out;

	fputs("host,cgroup", out);
	print_names(out, "", &perfreel__perf_statistics__descriptor);
	print_names(out, "sched_", &perfreel__sched_latency__descriptor);
	fputs(",counter_notes", out);
	for (size_t i = 0; i < table->count; i++) {
		const struct window_event *c = &table->columns[i];

		fputs(c->gauge ? ",\"gauge:" : ",\"event:", out);
		print_quoted(out, c->name);
		fputs(*c->unit ? " (" : "", out);
		print_quoted(out, c->unit);
		fputs(*c->unit ? ")\"" : "\"", out);
	}
	print_names(out, "cpu_stat_", &perfreel__cpu_stat__descriptor);
	putc('\n', out);
}

/* The cells of print_names(), but an empty one for the value at @unknown. */
static void print_cells(FILE *out, const ProtobufCMessage *message, const void *unknown)
{
	for (unsigned int i = 0; i < message->descriptor->n_fields; i++) {
		const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];

		if (field->type == PROTOBUF_C_TYPE_MESSAGE)
			continue;
		putc(',', out);
		if (field_count(message, field) && field_values(message, field) != unknown)
			field_print_scalar(out, field, field_values(message, field));
	}
}

static void print_notes(FILE *out, const Perfreel__PerfStatistics *perf)
{
	putc(',', out);
	for (size_t i = 0; i < perf->n_counter_notes; i++) {
		const Perfreel__CounterNote *note = perf->counter_notes[i];

		(i ? print_quoted : open_text)(out, note->name);
		fprintf(out, " status=%s", note->status);
		if (note->scope)
			fprintf(out, " scope=%s", note->scope);
		if (note->origin)
			fprintf(out, " origin=%s", note->origin);
		if (note->has_running_ns)
			fprintf(out, " enabled_ns=%" PRIu64 " running_ns=%" PRIu64,
				note->enabled_ns, note->running_ns);
		if (note->has_duration_ns)
			fprintf(out, " duration_ns=%" PRIu64, note->duration_ns);
		fputs(i + 1 < perf->n_counter_notes ? "; " : "\"", out);
	}
}

static void print_events(const struct csv *table, const Perfreel__PerfStatistics *perf)
{
	FILE *out = table->ex->out;
	size_t next = 0;

	for (size_t i = 0; i < table->count; i++) {
		const struct window_event *c = &table->columns[i];
		const Perfreel__Event *event = next < perf->n_events ? perf->events[next] : NULL;

		putc(',', out);
		if (!event || strcmp(event->name, c->name) || strcmp(event->unit ?: "", c->unit) ||
		    event->gauge != c->gauge)
			continue;
		if (event->has_exact_value)
			fprintf(out, "%" PRIu64, event->exact_value);
		else
			fputs(number_real(event->value).s, out);
		next++;
	}
}

static void write_row(const Perfreel__Envelope *envelope, void *context)
{
	static const Perfreel__SchedLatency untraced = PERFREEL__SCHED_LATENCY__INIT;
	static const Perfreel__CpuStat unlimited = PERFREEL__CPU_STAT__INIT;
	const Perfreel__PerfStatistics *perf = envelope->perf;
	const struct csv *table = context;
	FILE *out = table->ex->out;

	open_text(out, envelope->host);
	fputs("\",", out);
	open_text(out, envelope->cgroup);
	putc('"', out);
	print_cells(out, &perf->base, perf->unknown_duration ? &perf->duration : NULL);
	print_cells(out, perf->sched_latency ? &perf->sched_latency->base : &untraced.base, NULL);
	print_notes(out, perf);
	print_events(table, perf);
	print_cells(out, perf->cpu_stat ? &perf->cpu_stat->base : &unlimited.base, NULL);
	putc('\n', out);
}

void export_csv(struct exporter *ex)
{
	struct csv table = { .ex = ex };

	window_events_each(&ex->selection, add_column, &table);
	if (!ex->selection.sql.status) {
		print_header(&table);
		statistics_each(ex, write_row, &table);
	}
	for (size_t i = 0; i < table.count; i++) {
		free(table.columns[i].name);
		free(table.columns[i].unit);
	}
	free(table.columns);
}
