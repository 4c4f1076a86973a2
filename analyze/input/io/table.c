// SPDX-License-Identifier: Apache-2.0
#include "analyze/input/io/table.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

#include "analyze/input/io/infile.h"
#include "analyze/input/io/scan.h"

struct table_layout {
	const char *separator; /* NULL until it is known */
	size_t width;
	size_t at[2];
};

static int name_size(const char *names)
{
	return (int)strcspn(names, "|");
}

static bool is_called(const char *heading, const char *name)
{
	for (heading += strspn(heading, "# "); *heading && *name && *name != '|'; heading++, name++)
		if (tolower((unsigned char)*heading) != *name &&
		    !(*name == ' ' && strchr("_-", *heading)))
			return false;
	return !*heading && (!*name || *name == '|');
}

/* Returns how many columns have the first of @names that any has. */
static size_t find_column(const struct split_line *fields, const char *names, size_t *out_index)
{
	size_t found = 0;

	for (; *names && !found; names += name_size(names), names += *names == '|')
		for (size_t i = 0; i < fields->count; i++)
			if (is_called(fields->text[i], names)) {
				*out_index = i;
				found++;
			}
	return found;
}

/* Returns how many ways there are to read @fields as a header. */
static size_t as_header(const struct table_format *format, const struct split_line *fields,
			struct table_layout *layout)
{
	return find_column(fields, format->columns[0], &layout->at[0]) *
	       find_column(fields, format->columns[1], &layout->at[1]);
}

static size_t as_first_row(const struct table_format *format, const struct split_line *fields,
			   struct table_layout *layout)
{
	if (fields->count != 2)
		return 0;
	layout->at[0] = !format->is_key(fields->text[0]);
	layout->at[1] = !layout->at[0];
	return format->is_key(fields->text[layout->at[0]]);
}

/* Returns 1 and sets @layout if @text can be read so, else 0 or -errno. */
static int try_layout(const struct table_format *format, struct table_layout *layout,
		      const char *text, __typeof__(as_header) *read, struct error *err)
{
	static const char *const separators[] = { "\t", ",", ";", "|" };

	for (size_t i = 0; i < ARRAY_SIZE(separators); i++) {
		struct table_layout found = { .separator = separators[i] };
		struct split_line fields;
		size_t matches = 0;
		char *copy;

		if (!strstr(text, found.separator))
			continue;
		copy = strdup(text);
		if (!copy)
			return error_nomem(err);
		if (!fields_split(&fields, copy, found.separator))
			matches = read(format, &fields, &found);
		free(copy);
		if (matches > 1)
			return error_set(err, -EBADMSG,
					 "the header has two %.*s or two %.*s columns; rename one",
					 name_size(format->columns[0]), format->columns[0],
					 name_size(format->columns[1]), format->columns[1]);
		if (matches) {
			found.width = fields.count;
			*layout = found;
			return 1;
		}
	}
	return 0;
}

static int read_row(const struct table_format *format, void *context,
		    const struct table_layout *layout, char *text, struct error *err)
{
	struct split_line fields;
	const char *fault = fields_split(&fields, text, layout->separator);

	if (fault)
		return error_set(err, -EBADMSG, "%s", fault);
	if (!fields.count)
		return 0;
	if (fields.count > layout->width)
		return error_set(err, -EBADMSG,
				 "the row has %zu columns and the header %zu; "
				 "quote a value that holds the separator",
				 fields.count, layout->width);
	return format->add_row(context, field(&fields, layout->at[0]),
			       field(&fields, layout->at[1]), err);
}

/* A spreadsheet's #N/A is no comment. */
static bool is_empty_or_comment(const char *text)
{
	if (*text == '#')
		return is_blank(text[1]) || !strpbrk(text, "\t,;|");
	return !text[strspn(text, " \t,;|\"")] || strncmp(text, "```", 3) == 0;
}

/* Returns 1 for a line that precedes the table, else 0 or -errno. */
static int read_line(const struct table_format *format, void *context, struct table_layout *layout,
		     char *text, struct error *err)
{
	/* A header may come again, where tables were joined. */
	int ret = try_layout(format, layout, text, as_header, err);

	if (ret || is_empty_or_comment(text))
		return ret < 0 ? ret : 0;
	if (!layout->separator && format->is_key &&
	    (ret = try_layout(format, layout, text, as_first_row, err)) < 0)
		return ret;
	return layout->separator ? read_row(format, context, layout, text, err) : 1;
}

static int read_lines(const struct table_format *format, void *context, struct infile *file,
		      bool quiet, struct error *err)
{
	struct table_layout layout = { 0 };
	struct text_line line = { 0 };
	uint64_t title = 0;
	int ret;

	while ((ret = infile_line(file, &line, err)) > 0) {
		ret = line.fault ? error_set(err, -EBADMSG, "%s", line.fault) :
				   read_line(format, context, &layout, line.text, err);
		if (ret < 0)
			return error_prefix(err, ret, "%s:%" PRIu64, infile_name(file),
					    line.number);
		title = ret ? line.number : title;
	}
	if (ret < 0)
		return ret;
	if (infile_damage(file))
		return error_set(err, -EBADMSG, "%s: %s", infile_name(file), infile_damage(file));
	if (!layout.separator)
		return error_set(err, -EBADMSG,
				 "%s: no line is a header with the columns %.*s and %.*s, "
				 "set apart by tabs, commas or semicolons",
				 infile_name(file), name_size(format->columns[0]),
				 format->columns[0], name_size(format->columns[1]),
				 format->columns[1]);
	if (title && !quiet)
		message("%s:%" PRIu64 ": the lines up to here precede the header, and were skipped",
			infile_name(file), title);
	return 0;
}

int table_read(const char *path, const struct table_format *format, void *context, bool quiet,
	       struct error *err)
{
	struct infile *file = NULL;
	int ret = infile_open(path, &file, err)	   ?:
			  infile_decode(file, err) ?:
						     read_lines(format, context, file, quiet, err);

	infile_free(file);
	return ret;
}
