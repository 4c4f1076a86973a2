// SPDX-License-Identifier: Apache-2.0
#include "analyze/input/membership/registry.h"

#include <assert.h>
#include <utlist.h>

#include "format/base/hash.h"
#include "format/base/limits.h"

/* Damage can take a cgroup out of one keyframe, so it takes two to prove it gone. */
#define KEYFRAMES_TO_FORGET 2

/* A path is removed and made again, so the look-ahead may hold several cgroups for it. */
struct namesakes {
	UT_hash_handle hh;
	struct member_cgroup *oldest;
	char path[];
};

void registry_done(struct registry *registry)
{
	intmap_for_each(entry, &registry->by_id)
		free(entry->ptr);
	for (int role = 0; role < TREE_ROLES; role++) {
		struct group_tree *tree = &registry->trees[role];
		struct namesakes *namesakes = tree->by_path, *next;

		HASH_CLEAR(hh, tree->by_path);
		for (; namesakes; namesakes = next) {
			next = namesakes->hh.next;
			free(namesakes);
		}
		intmap_done(&tree->by_kernel_id);
	}
	intmap_done(&registry->by_id);
	intmap_done(&registry->gone);
}

int registry_send(struct registry *registry, struct event event)
{
	event.time_ns = registry->now_ns;
	return batch_add(&registry->batch, &event);
}

static bool is_gone(const struct registry *registry, uint32_t id)
{
	const struct intmap_entry *bits = intmap_find(&registry->gone, id / 64);

	return bits && (bits->value >> (id % 64) & 1);
}

static bool is_child_path(const struct member_cgroup *parent, const char *path)
{
	size_t length = parent && parent->parent ? strlen(parent->path) : 0;

	if (!parent)
		return !strcmp(path, "/");
	return !strncmp(path, parent->path, length) && path[length] == '/' && path[length + 1] &&
	       !strchr(path + length + 1, '/');
}

static int check_record(struct registry *registry, const struct record_cgroup *record,
			const struct member_cgroup *parent)
{
	if (!record->id || record->role >= TREE_ROLES || (parent && parent->role != record->role) ||
	    strlen(record->path) >= LIMIT_PATH_BYTES || !is_child_path(parent, record->path))
		return error_set(registry->err, -EBADMSG,
				 "cgroup %u does not fit under its parent; the file is corrupt",
				 record->id);
	if (parent && parent->depth >= LIMIT_CGROUP_DEPTH)
		return error_set(registry->err, -E2BIG, "cgroups nest deeper than the limit of %d",
				 LIMIT_CGROUP_DEPTH);
	if (registry->added == LIMIT_CGROUPS)
		return error_set(registry->err, -E2BIG,
				 "more cgroups than the limit of %d; analyze it in parts, with "
				 "--from and --to",
				 LIMIT_CGROUPS);
	if (registry->by_id.count >= LIMIT_LIVE_CGROUPS)
		return error_set(registry->err, -E2BIG,
				 "more cgroups than the limit of %d at a time", LIMIT_LIVE_CGROUPS);
	return 0;
}

static struct namesakes *obtain_namesakes(struct group_tree *tree, const char *path)
{
	size_t length = strlen(path);
	struct namesakes *namesakes;

	HASH_FIND(hh, tree->by_path, path, length, namesakes);
	if (namesakes)
		return namesakes;
	namesakes = calloc(1, sizeof(*namesakes) + length + 1);
	if (!namesakes)
		return NULL;
	memcpy(namesakes->path, path, length + 1);
	HASH_ADD_KEYPTR(hh, tree->by_path, namesakes->path, length, namesakes);
	if (namesakes->hh.tbl)
		return namesakes;
	free(namesakes);
	return NULL;
}

static struct member_cgroup *add_group(struct registry *registry,
				       const struct record_cgroup *record,
				       struct member_cgroup *parent)
{
	struct namesakes *namesakes =
		obtain_namesakes(&registry->trees[record->role], record->path);
	struct member_cgroup *group = namesakes ? calloc(1, sizeof(*group)) : NULL;

	if (!group || !intmap_obtain(&registry->gone, record->id / 64) ||
	    intmap_set(&registry->by_id, record->id, group) < 0) {
		free(group);
		return NULL;
	}
	registry->added++;
	group->id = record->id;
	group->role = record->role;
	group->matched = record->matched;
	group->path = namesakes->path;
	group->namesakes = namesakes;
	DL_APPEND2(namesakes->oldest, group, prev_namesake, next_namesake);
	group->parent = parent;
	if (parent) {
		group->depth = parent->depth + 1;
		DL_APPEND(parent->children, group);
	}
	return group;
}

static void unlist(struct group_tree *tree, struct member_cgroup *group)
{
	if (group->prev_stated)
		DL_DELETE2(tree->stated, group, prev_stated, next_stated);
	group->prev_stated = NULL;
}

int registry_state(struct registry *registry, const struct record_cgroup *record)
{
	struct member_cgroup *group = registry_find(registry, record->id);
	struct group_tree *tree;

	if (!group) {
		struct member_cgroup *parent = registry_find(registry, record->parent);
		int ret;

		if (is_gone(registry, record->id) || (record->parent && !parent))
			return 0;
		ret = check_record(registry, record, parent);
		if (ret < 0)
			return ret;
		group = add_group(registry, record, parent);
		if (!group)
			return error_nomem(registry->err);
	}
	tree = &registry->trees[group->role];
	unlist(tree, group);
	DL_APPEND2(tree->stated, group, prev_stated, next_stated);
	group->stated_in = tree->keyframes;

	if (group->kernel_id || !record->kernel_id || record->kernel_id == UINT64_MAX)
		return 0;
	group->kernel_id = record->kernel_id;
	if (intmap_set(&tree->by_kernel_id, group->kernel_id, group) < 0)
		return error_nomem(registry->err);
	return 0;
}

void registry_state_tree(struct registry *registry, const struct record_tree *record)
{
	struct group_tree *tree = &registry->trees[record->role];

	tree->known = true;
	tree->version = record->version;
	tree->hierarchy_id = record->hierarchy_id;
	tree->keyframes++;
}

struct member_cgroup *registry_next_forgotten(struct registry *registry, uint32_t role)
{
	struct group_tree *tree = &registry->trees[role];
	struct member_cgroup *group = tree->stated;

	if (!group || tree->keyframes - group->stated_in <= KEYFRAMES_TO_FORGET)
		return NULL;
	unlist(tree, group);
	return group;
}

struct member_cgroup *registry_find_inode(const struct registry *registry, uint32_t role,
					  uint64_t kernel_id)
{
	if (kernel_id == UINT64_MAX)
		return NULL;
	return intmap_get(&registry->trees[role].by_kernel_id, kernel_id);
}

static bool ends_with(const char *text, const char *end)
{
	size_t length = strlen(text), end_length = strlen(end);

	return length >= end_length && !strcmp(text + length - end_length, end);
}

struct member_cgroup *registry_find_attached(const struct registry *registry, uint32_t role,
					     const struct tracepoint_note *note,
					     struct member_cgroup *hint)
{
	struct member_cgroup *group = registry_find_inode(registry, role, note->kernel_id);
	struct namesakes *namesakes;

	/* Before Linux 5.5 the event's id is no inode number, so the path must agree too. */
	if (registry->in_namespace)
		return group && (!group->parent || ends_with(note->path, group->path)) ? group :
											 NULL;
	if (group && !strcmp(group->path, note->path))
		return group;
	HASH_FIND_STR(registry->trees[role].by_path, note->path, namesakes);
	if (!namesakes)
		return NULL;
	return hint && hint->namesakes == namesakes ? hint : namesakes->oldest;
}

static int send_definition(struct registry *registry, const struct member_cgroup *group)
{
	struct event_cgroup definition = {
		.id = group->stream_id,
		.parent = group->parent ? group->parent->stream_id : CGROUP_UNKNOWN,
		.role = group->role,
		.matched = group->matched,
		.key = group->id,
		.path = group->path,
	};
	int ret = registry_send(registry,
				(struct event){ .type = EVENT_CGROUP, .new_cgroup = &definition });

	return ret < 0 ? ret : batch_flush(&registry->batch);
}

int registry_define(struct registry *registry, struct member_cgroup *group)
{
	int ret;

	if (!group || group->stream_id != CGROUP_UNKNOWN)
		return 0;
	ret = registry_define(registry, group->parent);
	if (ret < 0)
		return ret;
	group->stream_id = ++registry->last_stream_id;
	return send_definition(registry, group);
}

int registry_set_matched(struct registry *registry, struct member_cgroup *group, bool matched)
{
	bool changed = group->matched != matched;

	group->matched = matched;
	if (group->stream_id == CGROUP_UNKNOWN)
		return registry_define(registry, group);
	return changed ? send_definition(registry, group) : 0;
}

int registry_remove(struct registry *registry, struct member_cgroup *group)
{
	struct group_tree *tree = &registry->trees[group->role];
	struct namesakes *namesakes = group->namesakes;
	uint32_t stream_id = group->stream_id;

	assert(!group->children && !group->places);
	if (group->parent)
		DL_DELETE(group->parent->children, group);
	unlist(tree, group);
	DL_DELETE2(namesakes->oldest, group, prev_namesake, next_namesake);
	if (!namesakes->oldest) {
		HASH_DELETE(hh, tree->by_path, namesakes);
		free(namesakes);
	}
	if (registry_find_inode(registry, group->role, group->kernel_id) == group)
		intmap_remove(&tree->by_kernel_id, group->kernel_id);
	intmap_remove(&registry->by_id, group->id);
	intmap_find(&registry->gone, group->id / 64)->value |= 1ULL << (group->id % 64);
	free(group);
	if (stream_id == CGROUP_UNKNOWN)
		return 0;
	return registry_send(registry,
			     (struct event){ .type = EVENT_CGROUP_GONE, .cgroup = stream_id });
}
