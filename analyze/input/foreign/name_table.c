// SPDX-License-Identifier: Apache-2.0
#include "analyze/input/foreign/name_table.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "analyze/input/foreign/cgroup_ids.h"
#include "analyze/input/io/scan.h"
#include "analyze/input/io/table.h"
#include "format/base/hash.h"
#include "format/base/text.h"

#define ID_CHARACTERS "0123456789abcdefABCDEF-_"
#define SHORT_ID_BYTES 12 /* as docker ps shows them */
#define MAX_NAME_BYTES 512
#define MAX_NAMES 1000000

struct given_name {
	UT_hash_handle hh;
	const char *name;
	char text[]; /* a path or an id, and then the name */
};

struct name_table {
	struct given_name *names;
};

void name_table_free(struct name_table *table)
{
	struct given_name *name, *next;

	if (!table)
		return;
	name = table->names;
	HASH_CLEAR(hh, table->names);
	for (; name; name = next) {
		next = name->hh.next;
		free(name);
	}
	free(table);
}

static const char *find(const struct name_table *table, const char *text, size_t size)
{
	struct given_name *found;

	HASH_FIND(hh, table->names, text, size, found);
	return found ? found->name : NULL;
}

/* Ids are the same in any case, and systemd spells their dashes as "_". */
static void fold_id(char *id)
{
	for (; *id; id++)
		*id = (char)(*id == '_' ? '-' : tolower((unsigned char)*id));
}

/* An id stands in the last part of the path, where a word starts or after "pod". */
const char *name_table_find(const struct name_table *table, const char *path)
{
	const char *name = find(table, path, strlen(path)), *last = strrchr(path, '/');
	char part[NAME_MAX + 1];

	if (name || !last || strstr(last, "-conmon-"))
		return name;
	snprintf(part, sizeof(part), "%s", last + 1);
	fold_id(part);
	name = find(table, part, strlen(part));
	for (const char *at = part; *at && !name; at++) {
		if (at > part && at[-1] != '-' && at[-1] != ':' &&
		    (at < part + 3 || strncmp(at - 3, "pod", 3)))
			continue;
		for (size_t size = strspn(at, ID_CHARACTERS); size >= SHORT_ID_BYTES && !name;
		     size--)
			name = find(table, at, size);
	}
	return name;
}

/* Without what kubectl puts before an id, or /proc/PID/cgroup before a path. */
static const char *bare(const char *text)
{
	const char *scheme_end = strstr(text, "://");

	scan_text(&text, "0::");
	return scheme_end ? scheme_end + 3 : text;
}

static bool is_key(const char *text)
{
	text = bare(text);
	return *text == '/' ||
	       (strlen(text) >= SHORT_ID_BYTES && !text[strspn(text, ID_CHARACTERS)]);
}

static int insert(struct name_table *table, const char *key, const char *name, struct error *err)
{
	const char *before = find(table, key, strlen(key));
	struct given_name *entry;

	if (before)
		return strcmp(before, name) ?
			       error_set(err, -EBADMSG,
					 "%s is called %s here and %s above; keep one of the rows",
					 key, name, before) :
			       0;
	if (HASH_COUNT(table->names) >= MAX_NAMES)
		return error_set(err, -E2BIG, "there are more than %d names", MAX_NAMES);
	entry = calloc(1, sizeof(*entry) + strlen(key) + strlen(name) + 2);
	if (!entry)
		return error_nomem(err);
	entry->name = memcpy(stpcpy(entry->text, key) + 1, name, strlen(name) + 1);
	HASH_ADD_KEYPTR(hh, table->names, entry->text, strlen(key), entry);
	if (entry->hh.tbl)
		return 0;
	free(entry);
	return error_nomem(err);
}

static int add_name(void *table, const char *cgroup, const char *name, struct error *err)
{
	char normal[LIMIT_PATH_BYTES], *key;
	const char *fault;
	int ret;

	if (!*name)
		return 0;
	if (!*cgroup)
		return error_set(err, -EBADMSG,
				 "the name %s has no cgroup; give a path or a container's id",
				 name);
	if (strlen(name) > MAX_NAME_BYTES)
		return error_set(err, -E2BIG, "the name is longer than %d bytes", MAX_NAME_BYTES);
	cgroup = bare(cgroup);
	fault = cgroup_path_normalize(cgroup, normal);
	if (fault)
		return error_set(err, -EBADMSG, "%s", fault);
	if (!strchr(cgroup, '/'))
		fold_id(normal);
	key = text_escape(normal + !strchr(cgroup, '/'));
	ret = key ? insert(table, key, name, err) : error_nomem(err);
	free(key);
	return ret;
}

int name_table_load(const char *path, bool quiet, struct name_table **out, struct error *err)
{
	static const struct table_format format = {
		{ "cgroup|path|container id|id|uid|container", "name|names" }, is_key, add_name
	};
	struct name_table *table = calloc(1, sizeof(*table));
	int ret = table ? table_read(path, &format, table, quiet, err) : error_nomem(err);

	if (ret < 0)
		name_table_free(table);
	else
		*out = table;
	return ret;
}
