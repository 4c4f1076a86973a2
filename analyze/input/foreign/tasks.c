// SPDX-License-Identifier: Apache-2.0
#include "analyze/input/foreign/tasks.h"

#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

#include "analyze/input/foreign/cgroup_ids.h"
#include "analyze/input/io/infile.h"
#include "analyze/input/io/scan.h"
#include "format/base/hash.h"
#include "format/base/intmap.h"

struct task_path {
	UT_hash_handle hh;
	char text[];
};

struct task_table {
	struct intmap threads; /* to the text of a path */
	struct task_path *paths;
};

struct task_columns {
	const char *separator; /* NULL until the header is found */
	size_t columns;
	size_t tid;
	size_t cgroup;
};

void task_table_free(struct task_table *table)
{
	struct task_path *path, *next;

	if (!table)
		return;
	path = table->paths;
	HASH_CLEAR(hh, table->paths);
	for (; path; path = next) {
		next = path->hh.next;
		free(path);
	}
	intmap_done(&table->threads);
	free(table);
}

const char *task_table_find(const struct task_table *table, uint32_t tid)
{
	return intmap_get(&table->threads, tid);
}

static char *intern_path(struct task_table *table, const char *text)
{
	size_t length = strlen(text);
	struct task_path *path;

	HASH_FIND(hh, table->paths, text, length, path);
	if (path)
		return path->text;
	path = calloc(1, sizeof(*path) + length + 1);
	if (!path)
		return NULL;
	memcpy(path->text, text, length);
	HASH_ADD_KEYPTR(hh, table->paths, path->text, length, path);
	if (path->hh.tbl)
		return path->text;
	free(path);
	return NULL;
}

/* Returns how many columns are called @name. */
static size_t find_column(const struct split_line *fields, const char *name, size_t *out_index)
{
	size_t found = 0;

	for (size_t i = 0; i < fields->count; i++) {
		if (strcasecmp(fields->text[i] + strspn(fields->text[i], "# "), name) == 0) {
			*out_index = i;
			found++;
		}
	}
	return found;
}

/* Returns 1 and sets @layout if @text is a header, else 0 or -errno. */
static int read_header(struct task_columns *layout, const char *text, struct error *err)
{
	static const char *const separators[] = { "\t", ",", ";", "|" };

	for (size_t i = 0; i < ARRAY_SIZE(separators) && strcasestr(text, "cgroup"); i++) {
		struct task_columns found = { .separator = separators[i] };
		char *copy = strdup(text);
		struct split_line fields;
		size_t matches = 0;

		if (!copy)
			return error_nomem(err);
		if (!fields_split(&fields, copy, found.separator))
			matches = find_column(&fields, "tid", &found.tid) *
				  find_column(&fields, "cgroup", &found.cgroup);
		free(copy);
		if (matches > 1)
			return error_set(
				err, -EBADMSG,
				"the header has two tid or two cgroup columns; rename one");
		if (matches) {
			found.columns = fields.count;
			*layout = found;
			return 1;
		}
	}
	return 0;
}

static bool parse_tid(const char *text, uint64_t *out)
{
	if (!scan_uint(&text, out) || *out >= LIMIT_TID)
		return false;
	/* A spreadsheet may write 71.0 or 71,00, but 71.000 could be thousands. */
	if ((*text == '.' || *text == ',') && strlen(text + 1) != 3)
		text += 1 + strspn(text + 1, "0");
	return !*text;
}

static int add_thread(struct task_table *table, const char *tid_text, const char *cgroup,
		      struct error *err)
{
	char normal[LIMIT_PATH_BYTES], *path;
	const char *fault, *before;
	uint64_t tid;

	if (!parse_tid(tid_text, &tid))
		return error_set(err, -EBADMSG,
				 "the tid \"%s\" is not a thread's number in plain digits",
				 tid_text);
	if (!*cgroup)
		return error_set(err, -EBADMSG,
				 "thread %s has no cgroup; write / for the root, or remove the row",
				 tid_text);
	if (strcmp(cgroup, "(unknown)") == 0)
		return 0;
	scan_text(&cgroup, "0::"); /* as /proc/PID/cgroup and ps show cgroup v2 */
	fault = cgroup_path_normalize(cgroup, normal);
	if (fault)
		return error_set(err, -EBADMSG, "%s", fault);
	before = task_table_find(table, (uint32_t)tid);
	if (before && strcmp(before, normal) != 0)
		return error_set(err, -EBADMSG,
				 "thread %s is in %s here and in %s above; keep one of the rows",
				 tid_text, normal, before);
	path = intern_path(table, normal);
	return path && intmap_set(&table->threads, tid, path) == 0 ? 0 : error_nomem(err);
}

static int read_row(struct task_table *table, const struct task_columns *layout, char *text,
		    struct error *err)
{
	struct split_line fields;
	const char *fault = fields_split(&fields, text, layout->separator);

	if (fault)
		return error_set(err, -EBADMSG, "%s", fault);
	if (!fields.count)
		return 0;
	if (fields.count > layout->columns)
		return error_set(err, -EBADMSG,
				 "the row has %zu columns and the header %zu; "
				 "quote a value that holds the separator",
				 fields.count, layout->columns);
	return add_thread(table, field(&fields, layout->tid), field(&fields, layout->cgroup), err);
}

/* A spreadsheet's #N/A is no comment. */
static bool is_empty_or_comment(const char *text)
{
	if (*text == '#')
		return is_blank(text[1]) || !strpbrk(text, "\t,;|");
	return !text[strspn(text, " \t,;|\"")];
}

static int read_rows(struct task_table *table, struct infile *file, bool quiet, struct error *err)
{
	struct task_columns layout = { 0 };
	struct text_line line = { 0 };
	uint64_t title = 0;
	int ret;

	while ((ret = infile_line(file, &line, err)) > 0) {
		/* A header may come again, where tables were joined. */
		ret = line.fault ? error_set(err, -EBADMSG, "%s", line.fault) :
				   read_header(&layout, line.text, err);
		if (ret == 0 && !is_empty_or_comment(line.text)) {
			if (layout.separator)
				ret = read_row(table, &layout, line.text, err);
			else
				title = line.number;
		}
		if (ret < 0)
			return error_prefix(err, ret, "%s:%" PRIu64, infile_name(file),
					    line.number);
	}
	if (ret < 0)
		return ret;
	if (infile_damage(file))
		return error_set(err, -EBADMSG, "%s: %s", infile_name(file), infile_damage(file));
	if (!layout.separator)
		return error_set(err, -EBADMSG,
				 "%s: no line is a header with the columns tid and cgroup, "
				 "set apart by tabs, commas or semicolons",
				 infile_name(file));
	if (title && !quiet)
		message("%s:%" PRIu64 ": the lines up to here precede the header, and were skipped",
			infile_name(file), title);
	return 0;
}

int task_table_load(const char *path, bool quiet, struct task_table **out, struct error *err)
{
	struct task_table *table = calloc(1, sizeof(*table));
	struct infile *file = NULL;
	int ret = table ? infile_open(path, &file, err) : error_nomem(err);

	if (ret == 0)
		ret = infile_decode(file, err);
	if (ret == 0)
		ret = read_rows(table, file, quiet, err);
	infile_free(file);
	if (ret < 0)
		task_table_free(table);
	else
		*out = table;
	return ret;
}
