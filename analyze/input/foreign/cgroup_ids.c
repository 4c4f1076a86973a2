// SPDX-License-Identifier: Apache-2.0
#include "analyze/input/foreign/cgroup_ids.h"

#include <stdlib.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "format/base/hash.h"

struct numbered_cgroup {
	struct event_cgroup definition;
	UT_hash_handle hh;
	char path[];
};

void cgroup_ids_done(struct cgroup_ids *ids)
{
	struct numbered_cgroup *cgroup = ids->by_path, *next;

	HASH_CLEAR(hh, ids->by_path);
	for (; cgroup; cgroup = next) {
		next = cgroup->hh.next;
		free(cgroup);
	}
}

static int add_cgroup(struct cgroup_ids *ids, const char *path, size_t length, uint32_t parent,
		      struct numbered_cgroup **out)
{
	uint32_t id = HASH_COUNT(ids->by_path) + 1;
	struct numbered_cgroup *cgroup;

	if (id > LIMIT_LIVE_CGROUPS)
		return error_set(ids->err, -E2BIG, "there are more than %d cgroups",
				 LIMIT_LIVE_CGROUPS);
	cgroup = calloc(1, sizeof(*cgroup) + length + 1);
	if (!cgroup)
		return error_nomem(ids->err);
	memcpy(cgroup->path, path, length);
	cgroup->definition = (struct event_cgroup){ .id = id,
						    .parent = parent,
						    .role = TREE_NAMES,
						    .key = XXH3_64bits(path, length) >> 1,
						    .path = cgroup->path };
	HASH_ADD_KEYPTR(hh, ids->by_path, cgroup->path, length, cgroup);
	if (!cgroup->hh.tbl) {
		free(cgroup);
		return error_nomem(ids->err);
	}
	*out = cgroup;
	return 0;
}

/* Takes the first @length bytes of @path, and turns *@id from its parent's into its own. */
static int define(struct cgroup_ids *ids, uint64_t now_ns, const char *path, size_t length,
		  uint32_t *id)
{
	struct event event = { .time_ns = now_ns, .type = EVENT_CGROUP };
	bool named = !path[length], known;
	struct numbered_cgroup *cgroup;
	int ret;

	HASH_FIND(hh, ids->by_path, path, length, cgroup);
	known = cgroup != NULL;
	ret = known ? 0 : add_cgroup(ids, path, length, *id, &cgroup);
	if (ret < 0)
		return ret;
	*id = cgroup->definition.id;
	if (known && (cgroup->definition.matched || !named))
		return 0;
	cgroup->definition.matched = named;
	event.new_cgroup = &cgroup->definition;
	return batch_send(ids->batch, &event);
}

int cgroup_ids_get(struct cgroup_ids *ids, uint64_t now_ns, const char *path, uint32_t *out_id)
{
	assert(*path == '/');
	*out_id = CGROUP_UNKNOWN;
	for (size_t length = 1;; length += 1 + strcspn(path + length + 1, "/")) {
		int ret = define(ids, now_ns, path, length, out_id);

		if (ret < 0 || !path[length])
			return ret;
	}
}

const char *cgroup_path_normalize(const char *path, char out[LIMIT_PATH_BYTES])
{
	size_t size = 0, depth = 0;

	while (*(path += strspn(path, "/"))) {
		size_t length = strcspn(path, "/");

		if (size + 1 + length >= LIMIT_PATH_BYTES)
			return "the cgroup's path is longer than 4095 bytes";
		if (++depth >= LIMIT_CGROUP_DEPTH)
			return "the cgroup lies more than 63 levels deep";
		if (length > 1 || *path != '.') {
			out[size++] = '/';
			memcpy(out + size, path, length);
			size += length;
		}
		path += length;
	}
	if (!size)
		out[size++] = '/';
	out[size] = '\0';
	return NULL;
}
