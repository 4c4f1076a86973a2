// SPDX-License-Identifier: Apache-2.0
/* Prints what the analyzer makes of one tracepoint's format file, as a JSON object. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "analyze/input/tracepoint/tracepoint.h"
#include "format/base/limits.h"
#include "format/codec/layout.h"

static void print_fields(const struct tracepoint_format *format)
{
	printf("\"fields\": {");
	for (size_t i = 0; i < format->field_count; i++) {
		const struct tracepoint_field *field = &format->fields[i];

		printf("%s\"%s\": {\"offset\": %u, \"size\": %u, \"common\": %d, \"data_loc\": %d}",
		       i ? ", " : "", field->name, field->offset, field->size, field->common,
		       field->place == FIELD_DATA_LOC);
	}
	printf("}");
}

/* A letter for 0 and for each single bit: runnable, asleep, blocked, stopped, dead, ambiguous. */
static void print_states(const struct tracepoint_format *format)
{
	struct state_rule rule;

	state_rule_init(&rule, format->print_fmt);
	printf("\"stated\": %d, \"preempted\": %" PRIu64 ", \"states\": {",
	       rule.encoding != STATES_UNSTATED, rule.preempted);
	for (unsigned int state = 0; state <= 4096; state = state ? state << 1 : 1)
		printf("%s\"%u\": \"%c\"", state ? ", " : "", state,
		       "RSDTX?R"[state_rule_apply(&rule, state)]);
	printf("}, ");
}

int main(int argc, char **argv)
{
	static char text[LIMIT_FORMAT_BYTES + 1];
	struct error err = { "usage: format_facts FILE" };
	FILE *file = argc == 2 ? fopen(argv[1], "r") : NULL;
	struct tracepoint_format *format = NULL;
	struct tracepoints *tracepoints = NULL;
	int status = STATUS_FAILURE;
	struct layout layout;
	size_t size = 0;

	if (file) {
		size = fread(text, 1, sizeof(text) - 1, file);
		fclose(file);
	}
	if (!size || tracepoints_new(false, NULL, &tracepoints) < 0 ||
	    tracepoints_add(tracepoints, text, size, &err) < 0 ||
	    tracepoint_format_new(text, size, false, &format, &err) < 0 ||
	    layout_parse(&layout, text, &err) < 0) {
		message("%s", err.text);
		goto out;
	}
	printf("{\"name\": \"%s\", \"attach\": %d, \"task_slots\": [%u, %u], ", format->name,
	       tracepoints_has_attach(tracepoints), layout.slots.task_at[0],
	       layout.slots.task_at[1]);
	if (!strcmp(format->name, "sched_switch"))
		print_states(format);
	print_fields(format);
	printf("}\n");
	status = STATUS_OK;
out:
	tracepoint_format_free(format);
	tracepoints_free(tracepoints);
	return status;
}
