// SPDX-License-Identifier: Apache-2.0
/*
 * libtraceevent parses the text, but it crashes on some that is malformed and checks no bounds. So
 * it sees only lines that match a pattern, never the print fmt, and its numbers are checked.
 */
#include "analyze/input/tracepoint/format.h"

#include <event-parse.h>
#include <pthread.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>

#include "format/base/buf.h"
#include "format/base/limits.h"

#define MAX_FIELDS 256
#define MAX_LINE_BYTES 512
#define BLANKS " \t\r"

#define GAP "[" BLANKS "]*"
#define LINE(pattern) "^" GAP pattern GAP "$"
#define WORD "[A-Za-z_][A-Za-z0-9_]*"
#define NUMBER "(0|[1-9][0-9]?[0-9]?[0-9]?[0-9]?)"
#define LABELLED(label) GAP label ":" GAP NUMBER ";"
/* Such as "pid_t pid", "char comm[16]" and "__data_loc char[] path". */
#define DECLARATION WORD "([ *]+" WORD ")+ *(\\[[-+*/ A-Za-z0-9_]*]|\\[] +" WORD ")?"

/* The last stands for all further lines. */
static const char *const line_patterns[] = {
	LINE("name:" GAP "[A-Za-z0-9_]+"),
	LINE("ID:" GAP NUMBER),
	LINE("format:"),
	LINE("field:" GAP DECLARATION ";" LABELLED("offset")
		     LABELLED("size") "(" LABELLED("signed") ")?"),
};
#define HEAD_LINES (ARRAY_SIZE(line_patterns) - 1)

/* The library's tokenizer keeps its state in globals. The lock covers the patterns too. */
static pthread_mutex_t library_lock = PTHREAD_MUTEX_INITIALIZER;
static regex_t line_regexes[ARRAY_SIZE(line_patterns)];
static size_t regex_count;

struct guarded_text {
	struct buf text;
	const char *print_fmt;
	size_t field_count;
	bool has_signs; /* 2.6.32 does not print "signed:" */
};

/* Kernels print some things that the library does not take, and that say nothing of use. */
static void blank_oddities(char *line)
{
	static const char special[] = "field special:", plain[] = "        field:";
	char *at = strstr(line, special);

	if (at)
		memcpy(at, plain, sizeof(plain) - 1);
	/* As in "char __attribute__((user)) * name" and "u8 grid[2][3]". */
	while ((at = strpbrk(line, "()\"")))
		*at = ' ';
	while ((at = strstr(line, "][")))
		at[0] = at[1] = ' ';
}

static bool is_harmless(const char *line, size_t index)
{
	/* The library takes a few such names for macros, and then leaks. */
	return strlen(line) < MAX_LINE_BYTES && !strstr(line, "_PR_FMT") &&
	       !regexec(&line_regexes[min_u64(index, HEAD_LINES)], line, 0, NULL, 0);
}

/* Cuts @text into pieces. */
static int guard(struct guarded_text *guarded, char *text, struct error *err)
{
	static const char label[] = "print fmt:", end[] = "\n\nprint fmt: \"\"\n";
	size_t index = 0;

	for (; regex_count < ARRAY_SIZE(line_patterns); regex_count++)
		if (regcomp(&line_regexes[regex_count], line_patterns[regex_count],
			    REG_EXTENDED | REG_NOSUB))
			return error_nomem(err);
	for (size_t number = 1; text; number++) {
		char *line;

		text += strspn(text, BLANKS);
		if (!strncmp(text, label, strlen(label))) {
			guarded->print_fmt = text + strlen(label);
			break;
		}
		line = strsep(&text, "\n");
		if (!*line)
			continue;
		blank_oddities(line);
		if (!is_harmless(line, index) || ++index > HEAD_LINES + MAX_FIELDS)
			return error_set(err, -EBADMSG,
					 "line %zu of a tracepoint's format is malformed", number);
		guarded->has_signs |= strstr(line, "signed:") != NULL;
		buf_put(&guarded->text, line, strlen(line));
		buf_put_u8(&guarded->text, '\n');
	}
	if (index <= HEAD_LINES)
		return error_set(err, -EBADMSG, "a tracepoint's format has no fields");
	guarded->field_count = index - HEAD_LINES;
	buf_put(&guarded->text, end, strlen(end));
	return guarded->text.failed ? error_nomem(err) : 0;
}

/* The library puts one space between the words of a type. */
static bool has_word(const char *type, const char *word)
{
	size_t length = strlen(word);

	for (const char *at = type; (at = strstr(at, word)); at += length)
		if ((at == type || at[-1] == ' ') && strchr(" [", at[length]))
			return true;
	return false;
}

static bool is_signed_type(const char *type)
{
	static const char *const names[] = { "int", "long", "short", "pid_t", "s32", "s64" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (has_word(type, names[i]))
			return !has_word(type, "unsigned") && !strchr(type, '*');
	return false;
}

static enum field_type type_of(const struct tep_format_field *field, bool has_signs)
{
	if (field->flags & (TEP_FIELD_IS_ARRAY | TEP_FIELD_IS_DYNAMIC) || !field->size)
		return has_word(field->type, "char") && !(field->flags & TEP_FIELD_IS_POINTER) ?
			       FIELD_STRING :
			       FIELD_BYTES;
	if (field->size > 8)
		return FIELD_BYTES;
	if (has_signs)
		return field->flags & TEP_FIELD_IS_SIGNED ? FIELD_SIGNED : FIELD_UNSIGNED;
	return is_signed_type(field->type) ? FIELD_SIGNED : FIELD_UNSIGNED;
}

static bool copy_name(char copy[TRACEPOINT_NAME_BYTES], const char *name)
{
	return snprintf(copy, TRACEPOINT_NAME_BYTES, "%s", name) < TRACEPOINT_NAME_BYTES;
}

/* This and copy_event() return whether all is within range. */
static bool copy_field(struct tracepoint_field *copy, const struct tep_format_field *field,
		       bool has_signs)
{
	copy->type = type_of(field, has_signs);
	if (field->flags & TEP_FIELD_IS_DYNAMIC)
		copy->place = has_word(field->type, "__rel_loc") ? FIELD_REL_LOC : FIELD_DATA_LOC;
	copy->offset = (uint32_t)field->offset;
	copy->size = (uint32_t)field->size;
	copy->common = !strncmp(field->name, "common_", strlen("common_"));
	return copy_name(copy->name, field->name) && copy->offset <= UINT16_MAX &&
	       copy->size <= UINT16_MAX && (copy->place == FIELD_INLINE || copy->size == 4);
}

static bool copy_event(struct tracepoint_format *format, const struct tep_event *event,
		       const struct guarded_text *guarded)
{
	/* With no empty line among them, the library lists all fields as common. */
	for (const struct tep_format_field *field = event->format.common_fields;
	     field && format->field_count < guarded->field_count; field = field->next)
		if (!copy_field(&format->fields[format->field_count++], field, guarded->has_signs))
			return false;
	format->id = (uint16_t)event->id;
	return event->id <= UINT16_MAX && copy_name(format->name, event->name);
}

static int parse(struct tracepoint_format *format, const struct guarded_text *guarded,
		 struct error *err)
{
	struct tep_handle *tep = tep_alloc();
	struct tep_event *event = NULL;
	int ret = 0;

	if (!tep)
		return error_nomem(err);
	errno = 0;
	/* The library reports success once it has a name and an id, even out of memory. */
	if (!tep_parse_format(tep, &event, (const char *)guarded->text.data, guarded->text.size,
			      "kernel") &&
	    event && !copy_event(format, event, guarded))
		ret = error_set(err, -EBADMSG,
				"a name or a number in a tracepoint's format is out of range");
	else if (format->field_count != guarded->field_count && errno == ENOMEM)
		ret = error_nomem(err);
	else if (format->field_count != guarded->field_count)
		ret = error_set(err, -EBADMSG, "libtraceevent refuses a tracepoint's format");
	tep_free(tep);
	return ret;
}

int tracepoint_format_new(const char *text, size_t size, bool big_endian,
			  struct tracepoint_format **out, struct error *err)
{
	struct tracepoint_format *format = NULL;
	struct guarded_text guarded = { 0 };
	char *copy;
	int ret;

	if (size > LIMIT_FORMAT_BYTES)
		return error_set(err, -EBADMSG, "a tracepoint's format is longer than %d bytes",
				 LIMIT_FORMAT_BYTES);
	copy = strndup(text, size);
	pthread_mutex_lock(&library_lock);
	ret = copy ? guard(&guarded, copy, err) : error_nomem(err);
	if (ret < 0)
		goto out;
	format = calloc(1, sizeof(*format) + guarded.field_count * sizeof(format->fields[0]));
	if (!format || (guarded.print_fmt && !(format->print_fmt = strdup(guarded.print_fmt)))) {
		ret = error_nomem(err);
		goto out;
	}
	format->big_endian = big_endian;
	ret = parse(format, &guarded, err);
	if (ret < 0)
		goto out;
	*out = format;
	format = NULL;
out:
	pthread_mutex_unlock(&library_lock);
	tracepoint_format_free(format);
	buf_done(&guarded.text);
	free(copy);
	return ret;
}

void tracepoint_format_free(struct tracepoint_format *format)
{
	if (format)
		free(format->print_fmt);
	free(format);
}

const struct tracepoint_field *tracepoint_format_field(const struct tracepoint_format *format,
						       const char *name)
{
	for (size_t i = 0; i < format->field_count; i++)
		if (!strcmp(format->fields[i].name, name))
			return &format->fields[i];
	return NULL;
}

bool tracepoint_field_read(const struct tracepoint_format *format,
			   const struct tracepoint_field *field, const void *record, size_t size,
			   struct field_value *value)
{
	size_t offset = field->offset, length = field->size;
	const char *data = record;

	if (offset + length > size)
		return false;
	if (field->place != FIELD_INLINE) {
		uint32_t location = load_uint(data + offset, 4, format->big_endian);

		offset = (location & 0xffff) + (field->place == FIELD_REL_LOC ? offset + 4 : 0);
		length = location >> 16;
		if (offset + length > size)
			return false;
	} else if (!length) {
		length = size - offset;
	}

	*value = (struct field_value){ .data = data + offset, .size = length };
	if (field->type == FIELD_STRING)
		value->size = strnlen(value->data, length);
	else if (field->type != FIELD_BYTES)
		value->number = load_uint(value->data, length, format->big_endian);
	if (field->type == FIELD_SIGNED && length && length < 8 &&
	    value->number >> (8 * length - 1))
		value->number |= UINT64_MAX << 8 * length;
	return true;
}
