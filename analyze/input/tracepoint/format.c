// SPDX-License-Identifier: Apache-2.0
/*
 * libtraceevent crashes on some malformed text and checks no bounds. So each line is checked here
 * and written out again in a plain spelling, and the library sees only that, with no print fmt.
 */
#include "analyze/input/tracepoint/format.h"

#include <event-parse.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "format/base/buf.h"
#include "format/base/limits.h"

#define MAX_FIELDS 256
#define MAX_OFFSET 65535
#define BLANKS " \t\r"
#define DIGITS "0123456789"
#define WORD_CHARS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_" DIGITS
/* Goes before each name. The library takes a few for macros or keywords, and then leaks. */
#define SHIELD "x"

/* The library's tokenizer keeps its state in globals. */
static pthread_mutex_t library_lock = PTHREAD_MUTEX_INITIALIZER;

struct checked_text {
	struct buf text;
	const char *print_fmt;
	size_t field_count;
	bool past_common;
};

/* Steps over blanks and @label. */
static bool take_label(char **at, const char *label)
{
	char *start = *at + strspn(*at, BLANKS);

	if (strncmp(start, label, strlen(label)))
		return false;
	start += strlen(label);
	*at = start + strspn(start, BLANKS);
	return true;
}

static bool take_number(char **at, const char *label, const char *end, unsigned long *out)
{
	if (!take_label(at, label) || !strspn(*at, DIGITS))
		return false;
	*out = strtoul(*at, at, 10);
	return *out <= MAX_OFFSET && take_label(at, end);
}

static bool has_word(const char *text, const char *word)
{
	size_t length = strlen(word);

	for (const char *at = text; (at = strstr(at, word)); at += length)
		if ((at == text || !strchr(WORD_CHARS, at[-1])) && !strspn(at + length, WORD_CHARS))
			return true;
	return false;
}

/* For kernels that do not print "signed:". */
static bool is_signed_type(const char *type)
{
	static const char *const names[] = { "int", "long", "short", "pid_t", "s32", "s64" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (has_word(type, names[i]))
			return !has_word(type, "unsigned") && !strchr(type, '*');
	return false;
}

/* Splits "char comm[16]" into a type, which stays in @declaration, and a name. */
static bool split_declaration(char *declaration, char name[TRACEPOINT_NAME_BYTES], bool *is_array)
{
	char *end = declaration + strlen(declaration);
	char *start;

	*is_array = false;
	while (end > declaration && end[-1] == ']') {
		end = memrchr(declaration, '[', (size_t)(end - declaration));
		if (!end)
			return false;
		*is_array = true;
	}
	for (start = end; start > declaration && strchr(WORD_CHARS, start[-1]);)
		start--;
	if (start == declaration || start == end || end - start >= TRACEPOINT_NAME_BYTES ||
	    strchr(DIGITS, *start))
		return false;
	snprintf(name, TRACEPOINT_NAME_BYTES, "%.*s", (int)(end - start), start);
	*start = '\0';
	return true;
}

static void put_text(struct checked_text *checked, const char *text)
{
	buf_put(&checked->text, text, strlen(text));
}

static bool check_field(struct checked_text *checked, char *line)
{
	char name[TRACEPOINT_NAME_BYTES], plain[3 * TRACEPOINT_NAME_BYTES];
	unsigned long offset, size, is_signed;
	char *rest = strchr(line, ';');
	const char *place = "";
	bool is_array;

	if (!rest || !(take_label(&line, "field:") || take_label(&line, "field special:")))
		return false;
	*rest++ = '\0';
	if (!split_declaration(line, name, &is_array) || ++checked->field_count > MAX_FIELDS ||
	    !take_number(&rest, "offset:", ";", &offset) ||
	    !take_number(&rest, "size:", ";", &size))
		return false;
	is_signed = is_signed_type(line);
	if (*rest && (!take_number(&rest, "signed:", ";", &is_signed) || *rest))
		return false;
	if (has_word(line, "__data_loc"))
		place = "__data_loc ";
	else if (has_word(line, "__rel_loc"))
		place = "__rel_loc ";
	if (*place && size != 4)
		return false;

	if (!checked->past_common && strncmp(name, "common_", 7)) {
		put_text(checked, "\n");
		checked->past_common = true;
	}
	snprintf(plain, sizeof(plain),
		 "\tfield:%s%s%s " SHIELD "%s%s;\toffset:%lu;\tsize:%lu;\tsigned:%d;\n", place,
		 has_word(line, "char") && !strchr(line, '*') ? "char" : "int", *place ? "[]" : "",
		 name, is_array && !*place ? "[1]" : "", offset, size, is_signed != 0);
	put_text(checked, plain);
	return true;
}

static bool check_line(struct checked_text *checked, size_t index, char *line)
{
	char plain[3 * TRACEPOINT_NAME_BYTES];
	unsigned long id;
	size_t length;

	switch (index) {
	case 0:
		if (!take_label(&line, "name:"))
			return false;
		length = strspn(line, WORD_CHARS);
		snprintf(plain, sizeof(plain), "name: " SHIELD "%.*s\n", (int)length, line);
		put_text(checked, plain);
		return length && length < TRACEPOINT_NAME_BYTES &&
		       !line[length + strspn(line + length, BLANKS)];
	case 1:
		if (!take_number(&line, "ID:", "", &id))
			return false;
		snprintf(plain, sizeof(plain), "ID: %lu\nformat:\n", id);
		put_text(checked, plain);
		return !*line;
	case 2:
		return take_label(&line, "format:") && !*line;
	default:
		return check_field(checked, line);
	}
}

/* Cuts @text into pieces. */
static int check_text(struct checked_text *checked, char *text, struct error *err)
{
	size_t index = 0;

	for (size_t number = 1; text; number++) {
		char *line;

		if (take_label(&text, "print fmt:")) {
			checked->print_fmt = text;
			break;
		}
		line = strsep(&text, "\n");
		if (line[strspn(line, BLANKS)] && !check_line(checked, index++, line))
			return error_set(err, -EBADMSG,
					 "line %zu of a tracepoint's format is malformed", number);
	}
	if (!checked->field_count)
		return error_set(err, -EBADMSG, "a tracepoint's format has no fields");
	put_text(checked, checked->past_common ? "\nprint fmt: \"\"\n" : "\n\nprint fmt: \"\"\n");
	return checked->text.failed ? error_nomem(err) : 0;
}

static enum field_type type_of(const struct tep_format_field *field)
{
	if (field->flags & (TEP_FIELD_IS_ARRAY | TEP_FIELD_IS_DYNAMIC) || !field->size)
		return strstr(field->type, "char") ? FIELD_STRING : FIELD_BYTES;
	if (field->size > 8)
		return FIELD_BYTES;
	return field->flags & TEP_FIELD_IS_SIGNED ? FIELD_SIGNED : FIELD_UNSIGNED;
}

static void copy_fields(struct tracepoint_format *format, size_t capacity,
			const struct tep_format_field *field, bool common)
{
	for (; field && format->field_count < capacity; field = field->next) {
		struct tracepoint_field *copy = &format->fields[format->field_count++];

		snprintf(copy->name, sizeof(copy->name), "%s", field->name + strlen(SHIELD));
		copy->type = type_of(field);
		if (field->flags & TEP_FIELD_IS_DYNAMIC)
			copy->place =
				strstr(field->type, "__rel_loc") ? FIELD_REL_LOC : FIELD_DATA_LOC;
		copy->offset = (uint32_t)field->offset;
		copy->size = (uint32_t)field->size;
		copy->common = common;
	}
}

static int ask_library(struct tracepoint_format *format, const struct checked_text *checked,
		       struct error *err)
{
	struct tep_event *event = NULL;
	struct tep_handle *tep;
	int ret = 0;

	pthread_mutex_lock(&library_lock);
	errno = 0;
	tep = tep_alloc();
	if (tep) {
		tep_set_file_bigendian(tep,
				       format->big_endian ? TEP_BIG_ENDIAN : TEP_LITTLE_ENDIAN);
		if (!tep_parse_format(tep, &event, (const char *)checked->text.data,
				      checked->text.size, "kernel") &&
		    event) {
			snprintf(format->name, sizeof(format->name), "%s",
				 event->name + strlen(SHIELD));
			format->id = (uint16_t)event->id;
			copy_fields(format, checked->field_count, event->format.common_fields,
				    true);
			copy_fields(format, checked->field_count, event->format.fields, false);
		}
		/* The library reports success once it has a name and an id, even out of memory. */
		if (format->field_count != checked->field_count && errno == ENOMEM)
			ret = error_nomem(err);
		else if (format->field_count != checked->field_count)
			ret = error_set(err, -EBADMSG,
					"libtraceevent refuses a tracepoint's format");
		tep_free(tep);
	} else {
		ret = error_nomem(err);
	}
	pthread_mutex_unlock(&library_lock);
	return ret;
}

int tracepoint_format_new(const char *text, size_t size, bool big_endian,
			  struct tracepoint_format **out, struct error *err)
{
	struct tracepoint_format *format = NULL;
	struct checked_text checked = { 0 };
	char *copy;
	int ret;

	if (size > LIMIT_FORMAT_BYTES)
		return error_set(err, -EBADMSG, "a tracepoint's format is longer than %d bytes",
				 LIMIT_FORMAT_BYTES);
	copy = strndup(text, size);
	ret = copy ? check_text(&checked, copy, err) : error_nomem(err);
	if (ret < 0)
		goto out;
	format = calloc(1, sizeof(*format) + checked.field_count * sizeof(format->fields[0]));
	if (!format || (checked.print_fmt && !(format->print_fmt = strdup(checked.print_fmt)))) {
		ret = error_nomem(err);
		goto out;
	}
	format->big_endian = big_endian;
	ret = ask_library(format, &checked, err);
	if (ret < 0)
		goto out;
	*out = format;
	format = NULL;
out:
	tracepoint_format_free(format);
	buf_done(&checked.text);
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
