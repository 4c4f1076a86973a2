// SPDX-License-Identifier: Apache-2.0
#include "analyze/query/labels.h"

#include <stdlib.h>

#include "analyze/query/identity.h"
#include "format/base/pattern.h"

#define HOST_COLUMNS 24

/* Ever longer ways to call a path. The last is unique. */
enum label_form {
	LABEL_GIVEN,
	LABEL_GIVEN_WITH_ID,
	LABEL_SHORT,
	LABEL_WHOLE,
};

static size_t common_size(const char *a, const char *b)
{
	size_t size = 0;

	while (a[size] && a[size] == b[size])
		size++;
	return size;
}

static int compare_host_names(const void *left, const void *right)
{
	return strcmp((*(struct host *const *)left)->name, (*(struct host *const *)right)->name);
}

/* A long name loses the part of its domain that comes after where it first differs from all. */
static int label_hosts(const struct intmap *map)
{
	struct host **hosts = calloc(map->count + 1, sizeof(struct host *));
	size_t count = 0;
	int ret = 0;

	if (!hosts)
		return -ENOMEM;
	intmap_for_each(entry, map)
		hosts[count++] = entry->ptr;
	qsort(hosts, count, sizeof(struct host *), compare_host_names);
	for (size_t i = 0; i < count && !ret; i++) {
		const char *name = hosts[i]->name;
		size_t size = max_u64(i ? common_size(name, hosts[i - 1]->name) : 0,
				      i + 1 < count ? common_size(name, hosts[i + 1]->name) : 0);

		size += name[size] != '\0';
		size += text_width(name) > HOST_COLUMNS ? strcspn(name + size, ".") :
							  strlen(name + size);
		hosts[i]->label = strndup(name, size);
		ret = hosts[i]->label ? 0 : -ENOMEM;
	}
	free(hosts);
	return ret;
}

/* A pod has no name of its own, but its containers are called NAMESPACE/POD/CONTAINER. */
static int name_pod(struct row_path *container)
{
	struct row_path *pod = container->parent;
	const char *name = container->given_name;
	const char *last = name ? strrchr(name, '/') : NULL;

	if (!last || last == strchr(name, '/') || !pod || pod->given_name ||
	    !identity_is_pod(pod->name))
		return 0;
	pod->given_name = strndup(name, (size_t)(last - name));
	return pod->given_name ? 0 : -ENOMEM;
}

static void say_label(struct buf *out, const struct row_path *path, enum label_form form)
{
	const struct row_path *named = path;

	while (named->parent && !named->given_name)
		named = named->parent;
	if (named->given_name && (form == LABEL_GIVEN || form == LABEL_GIVEN_WITH_ID)) {
		say(out, "%s", named->given_name);
		if (form == LABEL_GIVEN_WITH_ID) {
			say(out, "@");
			identity_say_id(out, named->name);
		}
		if (named != path)
			identity_shorten_below(out,
					       path->name + strlen(named->name) - !named->name[1]);
	} else if (!strcmp(path->name, "/")) {
		say(out, "/ (root)");
	} else if (form != LABEL_WHOLE) {
		identity_shorten(out, path->name);
	} else {
		say(out, "%s", path->name);
	}
}

static int set_label(struct row_path *path, enum label_form form)
{
	struct buf text = { 0 };

	say_label(&text, path, form);
	free(path->label);
	path->label = said_take(&text);
	buf_done(&text);
	return path->label ? 0 : -ENOMEM;
}

static int compare_labels(const void *left, const void *right)
{
	const struct row_path *a = *(struct row_path *const *)left;
	const struct row_path *b = *(struct row_path *const *)right;

	return a->host != b->host ? strcmp(a->host->name, b->host->name) :
				    strcmp(a->label, b->label);
}

/* Gives @form to all @paths that share a label. */
static int tell_apart(struct row_path **paths, size_t count, enum label_form form)
{
	qsort(paths, count, sizeof(struct row_path *), compare_labels);
	for (size_t first = 0, end; first < count; first = end) {
		end = first + 1;
		while (end < count && !compare_labels(&paths[first], &paths[end]))
			end++;
		for (size_t i = first; i < end && end - first > 1; i++)
			if (set_label(paths[i], form) < 0)
				return -ENOMEM;
	}
	return 0;
}

static int label_paths(struct row_path *const *sorted, size_t count)
{
	struct row_path **paths = calloc(count + 1, sizeof(struct row_path *));
	int ret = paths ? 0 : -ENOMEM;

	for (size_t i = 0; i < count && !ret; i++)
		ret = name_pod(paths[i] = sorted[i]);
	for (size_t i = 0; i < count && !ret; i++)
		ret = set_label(paths[i], LABEL_GIVEN);
	if (!ret)
		ret = tell_apart(paths, count, LABEL_GIVEN_WITH_ID) ?:
			      tell_apart(paths, count, LABEL_SHORT) ?:
			      tell_apart(paths, count, LABEL_WHOLE);
	free(paths);
	return ret;
}

void labels_make(struct summary *summary)
{
	if (!summary->sql.status)
		sql_check(&summary->sql,
			  label_hosts(&summary->hosts) ?:
				  label_paths(summary->sorted, summary->paths.count));
}

static bool by_path(const struct row_path *path, const char *text, struct buf *scratch)
{
	buf_clear(scratch);
	say(scratch, "%.*s", (int)path->folded_size, path->name);
	return pattern_match(text, said(scratch));
}

/* Any form will do, since a label grows longer when a namesake is appended. */
static bool by_label(const struct row_path *path, const char *text, struct buf *scratch)
{
	static const enum label_form forms[] = { LABEL_GIVEN, LABEL_GIVEN_WITH_ID, LABEL_SHORT };

	for (size_t i = 0; i < ARRAY_SIZE(forms) && !scratch->failed; i++) {
		buf_clear(scratch);
		say_label(scratch, path_folded(path), forms[i]);
		if (pattern_match(text, said(scratch)))
			return true;
	}
	return false;
}

/* The start of a container's or a pod's id, or one part of a name such as NAMESPACE/POD/CONTAINER.
 */
static bool by_part(const struct row_path *path, const char *text, struct buf *scratch)
{
	path = path_folded(path);
	buf_clear(scratch);
	say(scratch, "**/%s/**", text);
	if (identity_has_id(path->name, text))
		return true;
	if (!path->given_name || scratch->failed)
		return false;
	if (pattern_match(said(scratch), path->given_name))
		return true;
	buf_clear(scratch);
	say(scratch, "**/%s", text);
	return pattern_match(said(scratch), path->given_name);
}

/* What follows "HOST:" in @text, if that is @host. */
static const char *after_host(const struct host *host, const char *text)
{
	size_t size = common_size(host->name, text);

	if (text[size] != ':' || (host->name[size] && size < strlen(host->label)))
		return NULL;
	return text + size + 1;
}

/* The first way that finds anything decides, so a path never also means another cgroup's name. */
void labels_select(struct summary *summary)
{
	static bool (*const ways[])(const struct row_path *, const char *,
				    struct buf *) = { by_path, by_label, by_part };
	const char *text = summary->scope->cgroup;
	struct buf scratch = { 0 };
	bool found = false;

	for (size_t way = 0; way < 2 * ARRAY_SIZE(ways) && !found; way++)
		for (size_t i = 0; i < summary->paths.count && !summary->sql.status; i++) {
			struct row_path *path = summary->sorted[i];
			const char *rest =
				way < ARRAY_SIZE(ways) ? text : after_host(path->host, text ?: "");

			path->selected = !text || (rest && ways[way % ARRAY_SIZE(ways)](path, rest,
											&scratch));
			found |= path->selected;
			sql_check(&summary->sql, scratch.failed ? -ENOMEM : 0);
		}
	buf_done(&scratch);
}

void labels_say(struct buf *out, const struct summary *summary, const struct row_path *path)
{
	path->row->mentioned = true;
	if (summary->hosts.count > 1)
		say(out, "%s:", path->host->label);
	say(out, "%s", path->label);
}

void labels_say_named(struct buf *out, const struct summary *summary, const struct host *host,
		      const char *name)
{
	const struct row_path *path = summary_find_path(summary, host, name);

	if (path)
		labels_say(out, summary, path);
	else
		say_clean(out, name);
}
