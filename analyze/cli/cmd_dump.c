// SPDX-License-Identifier: Apache-2.0
#include <inttypes.h>
#include <stdlib.h>

#include "analyze/cli/command.h"
#include "analyze/cli/inspect.h"
#include "format/base/limits.h"
#include "format/base/text.h"

static const char help[] =
	"Usage: perfreel dump [--json] [--chunks] FILE...\n"
	"\n"
	"Prints all that each recording holds: a line for every chunk, state record, trace event\n"
	"and loss. Lines come in the order of the file, which within a trace chunk is CPU by CPU.\n"
	"Times are on the host's monotonic clock. FILE may be compressed, or - for stdin.\n"
	"\n"
	"  --json    one JSON object a line, each with \"type\" and \"time_ns\"\n"
	"  --chunks  only the chunks, and not what they hold\n"
	"\n"
	"Examples:\n"
	"  perfreel dump web1.reel | grep sched_switch | sort -n | less\n"
	"  perfreel dump --json web1.reel | jq 'select(.type == \"error\")'\n";

struct dump {
	struct inspector inspector;
	int json;
	bool is_first; /* nothing is in the innermost brackets yet */
	char *clean;   /* room for the longest text, cleaned */
};

static struct dump *dump_of(struct inspector *inspector)
{
	return container_of(inspector, struct dump, inspector);
}

/* Writes cleaned text, to stand between quotes. */
static void put_escaped(struct dump *dump, const char *text, size_t size)
{
	text_clean(dump->clean, TEXT_CLEAN_SIZE(LIMIT_LINE_BYTES), text, size);
	for (const char *at = dump->clean; *at; at++) {
		if (*at == '"' || (*at == '\\' && dump->json))
			putchar('\\');
		putchar(*at);
	}
}

/* Starts a member called @name, or with NULL an element of a list. */
static void put_name(struct dump *dump, const char *name)
{
	if (!dump->is_first)
		putchar(dump->json ? ',' : ' ');
	dump->is_first = false;
	if (!name)
		return;
	fputs(dump->json ? "\"" : "", stdout);
	put_escaped(dump, name, strlen(name));
	fputs(dump->json ? "\":" : "=", stdout);
}

static void put_number(struct dump *dump, const char *name, uint64_t value)
{
	put_name(dump, name);
	printf("%" PRIu64, value);
}

static void put_signed(struct dump *dump, const char *name, int64_t value)
{
	put_name(dump, name);
	printf("%" PRId64, value);
}

static void put_bool(struct dump *dump, const char *name, bool value)
{
	put_name(dump, name);
	fputs(value ? "true" : "false", stdout);
}

static void put_bytes_as_text(struct dump *dump, const char *name, const char *text, size_t size)
{
	put_name(dump, name);
	putchar('"');
	put_escaped(dump, text, size);
	putchar('"');
}

static void put_text(struct dump *dump, const char *name, const char *text)
{
	put_bytes_as_text(dump, name, text, strlen(text));
}

/* Format text keeps its tabs and line ends, as escapes. */
static void put_lines(struct dump *dump, const char *name, const char *text)
{
	put_name(dump, name);
	putchar('"');
	while (*text) {
		size_t size = strcspn(text, "\t\n");

		put_escaped(dump, text, size);
		text += size;
		if (*text)
			fputs(*text++ == '\t' ? "\\t" : "\\n", stdout);
	}
	putchar('"');
}

static void put_hex(struct dump *dump, const char *name, const void *data, size_t size)
{
	put_name(dump, name);
	putchar('"');
	for (size_t i = 0; i < size; i++)
		printf("%02x", ((const uint8_t *)data)[i]);
	putchar('"');
}

static void open_bracket(struct dump *dump, const char *name, char bracket)
{
	put_name(dump, name);
	putchar(bracket);
	dump->is_first = true;
}

static void close_bracket(struct dump *dump, char bracket)
{
	putchar(bracket);
	dump->is_first = false;
}

static void begin_line(struct dump *dump, const char *type, uint64_t time_ns)
{
	if (dump->json)
		printf("{\"type\":\"%s\",\"time_ns\":%" PRIu64, type, time_ns);
	else
		printf("%llu.%09llu %s", time_ns / NS_PER_S, time_ns % NS_PER_S, type);
	dump->is_first = false;
}

static void end_line(const struct dump *dump)
{
	puts(dump->json ? "}" : "");
}

static void on_chunk(struct inspector *inspector, const struct reader_item *item)
{
	const struct chunk_header *header = &item->header;
	struct dump *dump = dump_of(inspector);

	begin_line(dump, "chunk", header->from_ns);
	put_text(dump, "kind", inspect_kind_name(header->kind));
	put_number(dump, "offset", item->offset);
	put_number(dump, "size_bytes", item->size);
	put_number(dump, "payload_bytes", header->payload_bytes);
	put_number(dump, "items", header->items);
	put_text(dump, "run", inspect_id(header->identity.run_id).s);
	put_number(dump, "file_seq", header->file_seq);
	if (header->kind != CHUNK_INDEX) {
		put_number(dump, "seq", header->seq);
		put_bool(dump, "key", header->flags & CHUNK_KEYFRAME);
		put_bool(dump, "after_drop", header->flags & CHUNK_AFTER_DROP);
		put_bool(dump, "last", header->flags & CHUNK_LAST);
		put_number(dump, "from_ns", header->from_ns);
		put_number(dump, "until_ns", header->until_ns);
		put_number(dump, "first_ns", header->first_ns);
		put_number(dump, "whole_ns", header->whole_ns);
		put_signed(dump, "wall_offset_ns", header->wall_offset_ns);
	}
	end_line(dump);
}

static void put_tids(struct dump *dump, const char *name, const struct record_members *members)
{
	open_bracket(dump, name, '[');
	for (uint32_t i = 0; i < members->count; i++)
		put_number(dump, NULL, members->tids[i]);
	close_bracket(dump, ']');
}

static void put_readings(struct dump *dump, const char *name, const struct record_counts *counts)
{
	open_bracket(dump, name, '[');
	for (uint32_t i = 0; i < counts->count; i++) {
		open_bracket(dump, NULL, '{');
		put_number(dump, "cpu", counts->readings[i].cpu);
		put_number(dump, "value", counts->readings[i].value);
		put_number(dump, "enabled_ns", counts->readings[i].enabled_ns);
		put_number(dump, "running_ns", counts->readings[i].running_ns);
		close_bracket(dump, '}');
	}
	close_bracket(dump, ']');
}

static int on_record(struct inspector *inspector, const struct record *record)
{
	const struct record_layout *layout = record_layout(record->type);
	struct dump *dump = dump_of(inspector);

	begin_line(dump, layout->name, record->time_ns);
	for (size_t i = 0; i < layout->count; i++) {
		const struct record_field *field = &layout->fields[i];

		if (field->kind == FIELD_TIDS)
			put_tids(dump, field->name, &record->members);
		else if (field->kind == FIELD_READINGS)
			put_readings(dump, field->name, &record->counts);
		else if (field->kind == FIELD_TEXT && record->type == RECORD_FORMAT)
			put_lines(dump, field->name, record_text(record, field));
		else if (field->kind == FIELD_TEXT)
			put_text(dump, field->name, record_text(record, field));
		else if (field->kind == FIELD_BOOL)
			put_bool(dump, field->name, record_number(record, field));
		else if (field->kind != FIELD_OPTIONAL || record_number(record, field))
			put_number(dump, field->name, record_number(record, field));
	}
	end_line(dump);
	return 0;
}

static void put_event_field(struct dump *dump, const struct inspected_event *event,
			    const struct tracepoint_field *field)
{
	struct field_value value;

	if (!tracepoint_field_read(event->format, field, event->data, event->size, &value)) {
		put_name(dump, field->name);
		fputs("null", stdout);
	} else if (field->type == FIELD_STRING) {
		put_bytes_as_text(dump, field->name, value.data, value.size);
	} else if (field->type == FIELD_BYTES) {
		put_hex(dump, field->name, value.data, value.size);
	} else if (field->type == FIELD_SIGNED) {
		put_signed(dump, field->name, (int64_t)value.number);
	} else {
		put_number(dump, field->name, value.number);
	}
}

static void put_event_fields(struct dump *dump, const struct inspected_event *event)
{
	const struct tracepoint_format *format = event->format;

	if (dump->json) {
		put_text(dump, "name", format->name);
		open_bracket(dump, "fields", '{');
	} else {
		putchar(' ');
		text_print(stdout, format->name);
	}
	for (size_t i = 0; i < format->field_count; i++) {
		const struct tracepoint_field *field = &format->fields[i];

		/* Of the common fields, only the current task is of use to a reader of text. */
		if (dump->json || !field->common || !strcmp(field->name, "common_pid"))
			put_event_field(dump, event, field);
	}
	if (dump->json)
		close_bracket(dump, '}');
}

static int on_event(struct inspector *inspector, const struct inspected_event *event)
{
	struct dump *dump = dump_of(inspector);

	begin_line(dump, "event", event->time_ns);
	put_number(dump, "cpu", event->cpu);
	if (event->format)
		put_event_fields(dump, event);
	else
		put_hex(dump, "raw", event->data, event->size);
	end_line(dump);
	return 0;
}

static void on_loss(struct inspector *inspector, const struct trace_loss *loss)
{
	struct dump *dump = dump_of(inspector);

	begin_line(dump, "loss", loss->start_ns);
	put_number(dump, "cpu", loss->cpu);
	put_text(dump, "reason", inspect_loss_name(loss->reason));
	put_number(dump, "end_ns", loss->end_ns);
	put_number(dump, "events", loss->events);
	end_line(dump);
}

int cmd_dump(int argc, char **argv, struct error *err)
{
	struct dump dump = { .inspector.chunk = on_chunk };
	int only_chunks = false;
	const struct option options[] = {
		{ "json", no_argument, &dump.json, true },
		{ "chunks", no_argument, &only_chunks, true },
		INSPECT_HELP_OPTION,
		{ 0 },
	};
	int status = inspect_parse(argc, argv, help, options, err);

	if (status >= 0)
		return status;
	if (!only_chunks) {
		dump.inspector.record = on_record;
		dump.inspector.event = on_event;
		dump.inspector.loss = on_loss;
	}
	dump.clean = malloc(TEXT_CLEAN_SIZE(LIMIT_LINE_BYTES));
	if (!dump.clean)
		return error_set(err, STATUS_FAILURE, "out of memory");
	status = inspect_files(&dump.inspector, argv + optind, argc - optind);
	free(dump.clean);
	return status;
}
