/* SPDX-License-Identifier: Apache-2.0 */
/* The fields of each record type and their ranges. Encoding, decoding and dumping follow them. */
#ifndef PERFREEL_FORMAT_RECORD_LAYOUT_H
#define PERFREEL_FORMAT_RECORD_LAYOUT_H

#include "format/record_types.h"

/* How a field is held in struct record and in a payload. */
enum record_field_kind {
	FIELD_BOOL,
	FIELD_U32,
	FIELD_U64,
	FIELD_TIME,	/* a uint64_t, stored relative to the record's time */
	FIELD_OPTIONAL, /* a uint64_t that ends its record, and is left out if 0 */
	FIELD_TEXT,
	FIELD_TIDS,	/* members.count and members.tids */
	FIELD_READINGS, /* counts.count and counts.readings */
};

struct record_field {
	const char *name;
	enum record_field_kind kind;
	size_t offset;
	uint64_t min; /* of a number, or of the length of a text or a list */
	uint64_t max;
};

struct record_layout {
	const char *name;
	const struct record_field *fields; /* in the order of the payload */
	size_t count;
};

/* NULL for a type that this version does not know. */
const struct record_layout *record_layout(uint64_t type);
/* The value of a number or a time, or the length of a text or a list. */
uint64_t record_number(const struct record *record, const struct record_field *field);
const char *record_text(const struct record *record, const struct record_field *field);

/* The name of a field that is out of range, for which a reader refuses @record, or NULL. */
const char *record_bad_field(const struct record *record);

#endif
