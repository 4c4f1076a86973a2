// SPDX-License-Identifier: Apache-2.0
/* PerfStatistics as Mesos spells it: keys in alphabetical order, no unset field, bare integers. */
#include "analyze/output/export/statistics.h"
#include "format/base/text.h"

static void print_message(FILE *out, const ProtobufCMessage *message);

/* Only messages are ever repeated. */
static void print_field(FILE *out, const ProtobufCFieldDescriptor *field, const void *values,
			size_t count)
{
	const ProtobufCMessage *const *messages = values;

	if (field->label == PROTOBUF_C_LABEL_REPEATED) {
		for (size_t i = 0; i < count; i++) {
			putc(i ? ',' : '[', out);
			print_message(out, messages[i]);
		}
		putc(']', out);
	} else if (field->type == PROTOBUF_C_TYPE_MESSAGE) {
		print_message(out, *messages);
	} else if (field->type == PROTOBUF_C_TYPE_STRING) {
		text_print_json(out, *(const char *const *)values);
	} else {
		field_print_scalar(out, field, values);
	}
}

static void print_message(FILE *out, const ProtobufCMessage *message)
{
	const ProtobufCMessageDescriptor *type = message->descriptor;
	const char *comma = "";

	putc('{', out);
	for (unsigned int i = 0; i < type->n_fields; i++) {
		const ProtobufCFieldDescriptor *field =
			&type->fields[type->fields_sorted_by_name[i]];
		size_t count = field_count(message, field);

		if (!count)
			continue;
		fprintf(out, "%s\"%s\":", comma, field->name);
		print_field(out, field, field_values(message, field), count);
		comma = ",";
	}
	putc('}', out);
}

static void write_line(const Perfreel__Envelope *envelope, void *context)
{
	const struct exporter *ex = context;

	if (!ex->bare) {
		fputs("{\"host\":", ex->out);
		text_print_json(ex->out, envelope->host);
		fputs(",\"cgroup\":", ex->out);
		text_print_json(ex->out, envelope->cgroup);
		fputs(",\"perf\":", ex->out);
	}
	print_message(ex->out, &envelope->perf->base);
	fputs(ex->bare ? "\n" : "}\n", ex->out);
}

void export_json(struct exporter *ex)
{
	statistics_each(ex, write_line, ex);
}
