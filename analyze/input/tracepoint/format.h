/* SPDX-License-Identifier: Apache-2.0 */
/* The fields of any tracepoint, from its untrusted format text. Any thread may call. */
#ifndef PERFREEL_ANALYZE_INPUT_TRACEPOINT_FORMAT_H
#define PERFREEL_ANALYZE_INPUT_TRACEPOINT_FORMAT_H

#include "format/base/error.h"

#define TRACEPOINT_NAME_BYTES 96

enum field_type {
	FIELD_UNSIGNED,
	FIELD_SIGNED,
	FIELD_STRING,
	FIELD_BYTES, /* any other array, or a structure */
};

enum field_place {
	FIELD_INLINE,	/* with a size of 0, it runs to the end of the record */
	FIELD_DATA_LOC, /* holds where the value lies in the record, and its length */
	FIELD_REL_LOC,	/* likewise, counted from the field's end */
};

struct tracepoint_field {
	char name[TRACEPOINT_NAME_BYTES];
	enum field_type type;
	enum field_place place;
	uint32_t offset;
	uint32_t size;
	bool common; /* one of the header that every record of this kernel has */
};

struct tracepoint_format {
	char name[TRACEPOINT_NAME_BYTES];
	uint16_t id; /* the common_type of its records */
	bool big_endian;
	char *print_fmt; /* what follows "print fmt:", unchecked; NULL if there is none */
	size_t field_count;
	struct tracepoint_field fields[];
};

/* Returns 0, -EBADMSG or -ENOMEM. */
int tracepoint_format_new(const char *text, size_t size, bool big_endian,
			  struct tracepoint_format **out, struct error *err);
void tracepoint_format_free(struct tracepoint_format *format); /* accepts NULL */

/* The field called @name, or NULL. */
const struct tracepoint_field *tracepoint_format_field(const struct tracepoint_format *format,
						       const char *name);

struct field_value {
	uint64_t number;  /* of FIELD_UNSIGNED, or of FIELD_SIGNED with its sign extended */
	const char *data; /* into the record */
	size_t size;	  /* a string's ends before its NUL, if it has one */
};

/* Returns false if the value does not lie within the @size bytes of @record. */
bool tracepoint_field_read(const struct tracepoint_format *format,
			   const struct tracepoint_field *field, const void *record, size_t size,
			   struct field_value *value);

#endif
