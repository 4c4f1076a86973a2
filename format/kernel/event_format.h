/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Where the fields lie that a format file of tracefs describes: all that the recorder needs, which
 * cannot link libtraceevent. The analyzer learns their types too, from that library.
 */
#ifndef PERFREEL_FORMAT_KERNEL_EVENT_FORMAT_H
#define PERFREEL_FORMAT_KERNEL_EVENT_FORMAT_H

#include "format/base/util.h"

#define EVENT_FIELD_NAME_BYTES 32
#define EVENT_MAX_FIELDS 64

struct event_field {
	char name[EVENT_FIELD_NAME_BYTES]; /* cut short if need be */
	uint32_t offset;
	uint32_t size;
};

struct event_fields {
	struct event_field list[EVENT_MAX_FIELDS];
	size_t count;
	bool open_ended; /* there is data after the last field */
};

/* The common_type of the records that the untrusted @text describes. Returns false without one. */
bool event_format_id(const char *text, uint16_t *id);

/* Reads a tracepoint's @text, or header_page. Returns false unless every field is understood. */
bool event_fields_parse(struct event_fields *fields, const char *text);

/* The field called @name, or NULL. */
const struct event_field *event_fields_find(const struct event_fields *fields, const char *name);

#endif
