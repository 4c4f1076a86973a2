// SPDX-License-Identifier: Apache-2.0
#include "record/cgroups/runtimes.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#define HEX_DIGITS "0123456789abcdef"
#define CONTAINER_ID_BYTES 64
#define UUID_BYTES 36
#define STATIC_POD_ID_BYTES 32

static const char *const patterns[RUNTIME_FOLDERS] = {
	[KUBERNETES_CONTAINERS] = "/var/log/containers/*.log",
	[KUBERNETES_PODS] = "/var/log/pods/*",
	[MESOS_RUNS] = "/var/lib/mesos/slaves/*/frameworks/*/executors/*/runs/*",
};

enum id_kind {
	ID_NONE,
	ID_CONTAINER,
	ID_POD,
	ID_MESOS,
};

struct runtime_id {
	enum id_kind kind;
	char text[CONTAINER_ID_BYTES + 1];
};

/*
 * The cgroupfs drivers make "ID" and "podUID", and systemd's "docker-ID.scope" and
 * "kubepods-burstable-podUID.slice", with '_' for each '-' of the UID. Mesos makes "UUID".
 */
static struct runtime_id parse_id(const char *path)
{
	const char *leaf = strrchr(path, '/') + 1, *end = strchrnul(leaf, '.'), *start = end;
	const char *pod = strstr(leaf, "-pod");
	struct runtime_id id = { ID_NONE, "" };
	size_t size;

	if (pod || !strncmp(leaf, "pod", strlen("pod"))) {
		start = pod ? pod + strlen("-pod") : leaf + strlen("pod");
		size = strspn(start, HEX_DIGITS "-_");
		id.kind = size == UUID_BYTES || size == STATIC_POD_ID_BYTES ? ID_POD : ID_NONE;
	} else if (strlen(leaf) == UUID_BYTES && strspn(leaf, HEX_DIGITS "-") == UUID_BYTES) {
		start = leaf;
		size = UUID_BYTES;
		id.kind = ID_MESOS;
	} else {
		while (start > leaf && strchr(HEX_DIGITS, start[-1]))
			start--;
		size = (size_t)(end - start);
		/* CRI-O's monitor has a cgroup of its own, with the id of its container. */
		if (size == CONTAINER_ID_BYTES && !strstr(leaf, "conmon"))
			id.kind = ID_CONTAINER;
	}
	for (size_t i = 0; id.kind != ID_NONE && i < size; i++)
		id.text[i] = start[i] == '_' ? '-' : start[i];
	return id;
}

bool runtimes_may_name(const char *path)
{
	return parse_id(path).kind != ID_NONE;
}

/* Copies the path in @folder that ends in @separator, @id and @suffix, less those three. */
static bool find_path(struct runtimes *runtimes, enum runtime_folder folder, const char *separator,
		      const char *id, const char *suffix, char out[PATH_MAX])
{
	glob_t *found = &runtimes->folders[folder];
	char ending[NAME_MAX];
	size_t size = (size_t)snprintf(ending, sizeof(ending), "%s%s%s", separator, id, suffix);

	if (!runtimes->listed[folder]) {
		snprintf(out, PATH_MAX, "%s%s", runtimes->kernel->root, patterns[folder]);
		glob(out, GLOB_NOSORT, NULL, found); /* what it misses has no name yet */
		runtimes->listed[folder] = true;
	}
	for (size_t i = 0; i < found->gl_pathc; i++) {
		const char *path = found->gl_pathv[i];
		size_t kept = sub_or_zero(strlen(path), size);

		if (!strcmp(path + kept, ending))
			return snprintf(out, PATH_MAX, "%.*s", (int)kept, path) < PATH_MAX;
	}
	return false;
}

/* From "POD_NAMESPACE_CONTAINER-ID.log". None of the three may hold a '_'. */
static char *kubernetes_container(struct runtimes *runtimes, const char *id)
{
	char path[PATH_MAX], *rest, *name;
	const char *pod, *space;

	if (!find_path(runtimes, KUBERNETES_CONTAINERS, "-", id, ".log", path))
		return NULL;
	rest = strrchr(path, '/') + 1;
	pod = strsep(&rest, "_");
	space = strsep(&rest, "_");
	return rest && asprintf(&name, "%s/%s/%s", space, pod, rest) >= 0 ? name : NULL;
}

/* From "NAMESPACE_POD_UID". */
static char *kubernetes_pod(struct runtimes *runtimes, const char *id)
{
	char path[PATH_MAX], *name, *separator;

	if (!find_path(runtimes, KUBERNETES_PODS, "_", id, "", path))
		return NULL;
	name = strrchr(path, '/') + 1;
	separator = strchr(name, '_');
	if (!separator)
		return NULL;
	*separator = '/';
	return strdup(name);
}

/* From "executors/EXECUTOR/runs/ID". */
static char *mesos_executor(struct runtimes *runtimes, const char *id)
{
	char path[PATH_MAX];

	if (!find_path(runtimes, MESOS_RUNS, "/runs/", id, "", path))
		return NULL;
	return strdup(strrchr(path, '/') + 1);
}

/* The value of the outermost object's "Name". Labels and mounts have members of that name too. */
static char *name_in_json(const char *json)
{
	static const char key[] = "\"Name\":\"/";
	bool in_string = false;
	int depth = 0;

	for (const char *at = json; *at; at++) {
		if (!in_string && depth == 1 && !strncmp(at, key, strlen(key)))
			return strndup(at + strlen(key),
				       min_u64(strcspn(at + strlen(key), "\""), NAME_MAX));
		if (*at == '\\' && at[1])
			at++;
		else if (*at == '"')
			in_string = !in_string;
		else if (!in_string)
			depth += (*at == '{') - (*at == '}');
	}
	return NULL;
}

static char *docker_container(struct runtimes *runtimes, const char *id)
{
	struct buf text = { 0 };
	char *name = NULL;

	if (kernel_read_file(runtimes->kernel, &text,
			     "/var/lib/docker/containers/%s/config.v2.json", id) == 0)
		name = name_in_json((const char *)text.data);
	buf_done(&text);
	return name;
}

char *runtimes_name(struct runtimes *runtimes, const char *path)
{
	struct runtime_id id = parse_id(path);

	switch (id.kind) {
	case ID_CONTAINER:
		return kubernetes_container(runtimes, id.text) ?:
								 docker_container(runtimes, id.text);
	case ID_POD:
		return kubernetes_pod(runtimes, id.text);
	case ID_MESOS:
		return mesos_executor(runtimes, id.text);
	default:
		return NULL;
	}
}

void runtimes_done(struct runtimes *runtimes)
{
	for (int folder = 0; folder < RUNTIME_FOLDERS; folder++)
		if (runtimes->listed[folder])
			globfree(&runtimes->folders[folder]);
}
