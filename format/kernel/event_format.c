// SPDX-License-Identifier: Apache-2.0
#include "format/kernel/event_format.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Of a ring's page, which header_page gives as one field. */
#define MAX_NUMBER (1 << 24)

static bool number_after(const char *text, const char *label, uint32_t *out)
{
	const char *at = strstr(text, label);
	unsigned long value;
	char *end;

	if (!at)
		return false;
	at += strlen(label);
	value = strtoul(at, &end, 10);
	*out = (uint32_t)value;
	return end != at && value <= MAX_NUMBER;
}

bool event_format_id(const char *text, uint16_t *id)
{
	uint32_t value;

	if (!number_after(text, "\nID:", &value) || value > UINT16_MAX)
		return false;
	*id = (uint16_t)value;
	return true;
}

/* From a line such as "field:char comm[16]; offset:8; size:16;". */
static bool parse_field(const char *line, struct event_field *field)
{
	const char *end = strchr(line, ';');
	const char *name;

	if (!end || !number_after(end, "offset:", &field->offset) ||
	    !number_after(end, "size:", &field->size))
		return false;
	if (end[-1] == ']')
		while (end > line && *end != '[')
			end--;
	for (name = end; name > line && (isalnum((unsigned char)name[-1]) || name[-1] == '_');)
		name--;
	snprintf(field->name, sizeof(field->name), "%.*s", (int)(end - name), name);
	return true;
}

bool event_fields_parse(struct event_fields *fields, const char *text)
{
	const char *stop = strstr(text, "\nprint fmt:");

	*fields = (struct event_fields){ 0 };
	for (const char *at = text; (at = strstr(at, "field")) && (!stop || at < stop);) {
		struct event_field *field = &fields->list[fields->count];
		size_t length = strcspn(at, "\n");
		char line[256];

		if (length >= sizeof(line) || fields->count == EVENT_MAX_FIELDS)
			return false;
		memcpy(line, at, length);
		line[length] = '\0';
		if (!parse_field(line, field))
			return false;
		if (!field->size || strstr(line, "__data_loc") || strstr(line, "__rel_loc"))
			fields->open_ended = true;
		fields->count++;
		at += length;
	}
	return fields->count > 0;
}

const struct event_field *event_fields_find(const struct event_fields *fields, const char *name)
{
	for (size_t i = 0; i < fields->count; i++)
		if (!strcmp(fields->list[i].name, name))
			return &fields->list[i];
	return NULL;
}
