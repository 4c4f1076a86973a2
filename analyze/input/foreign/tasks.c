// SPDX-License-Identifier: Apache-2.0
#include "analyze/input/foreign/tasks.h"

#include <stdlib.h>

#include "analyze/input/foreign/cgroup_ids.h"
#include "analyze/input/io/scan.h"
#include "analyze/input/io/table.h"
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

static bool parse_tid(const char *text, uint64_t *out)
{
	if (!scan_uint(&text, out) || *out >= LIMIT_TID)
		return false;
	/* A spreadsheet may write 71.0 or 71,00, but 71.000 could be thousands. */
	if ((*text == '.' || *text == ',') && strlen(text + 1) != 3)
		text += 1 + strspn(text + 1, "0");
	return !*text;
}

static int add_thread(void *context, const char *tid_text, const char *cgroup, struct error *err)
{
	struct task_table *table = context;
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

int task_table_load(const char *path, bool quiet, struct task_table **out, struct error *err)
{
	static const struct table_format format = { { "tid", "cgroup" }, .add_row = add_thread };
	struct task_table *table = calloc(1, sizeof(*table));
	int ret = table ? table_read(path, &format, table, quiet, err) : error_nomem(err);

	if (ret < 0)
		task_table_free(table);
	else
		*out = table;
	return ret;
}
