// SPDX-License-Identifier: Apache-2.0
#include "analyze/input/membership_groups.h"

#include <uthash.h>
#include <utlist.h>

#include "format/limits.h"

/* Damage can take a cgroup out of one key, so it takes two to prove it gone. */
#define KEYS_TO_FORGET 2

/* A path is removed and made again, so the look-ahead may hold several cgroups for it. */
struct namesakes {
	UT_hash_handle hh;
	struct group *groups;
	char path[];
};

void groups_done(struct groups *groups)
{
	intmap_for_each(entry, &groups->by_id)
		free(entry->ptr);
	for (int role = 0; role < TREE_ROLES; role++) {
		struct group_tree *tree = &groups->trees[role];
		struct namesakes *namesakes = tree->by_path, *next;

		HASH_CLEAR(hh, tree->by_path);
		for (; namesakes; namesakes = next) {
			next = namesakes->hh.next;
			free(namesakes);
		}
		intmap_done(&tree->by_kernel_id);
	}
	intmap_done(&groups->by_id);
	free(groups->gone);
}

int groups_flush(struct groups *groups)
{
	size_t count = groups->batched;

	groups->batched = 0;
	return count ? groups->sink->put(groups->sink, groups->batch, count) : 0;
}

int groups_send(struct groups *groups, struct event event)
{
	event.time_ns = groups->now_ns;
	groups->batch[groups->batched++] = event;
	return groups->batched == ARRAY_SIZE(groups->batch) ? groups_flush(groups) : 0;
}

static bool is_gone(const struct groups *groups, uint32_t id)
{
	return id / 8 < groups->gone_capacity && (groups->gone[id / 8] >> (id % 8) & 1);
}

static bool is_child_path(const struct group *parent, const char *path)
{
	size_t length = parent && parent->parent ? strlen(parent->path) : 0;

	if (!parent)
		return !strcmp(path, "/");
	return !strncmp(path, parent->path, length) && path[length] == '/' && path[length + 1] &&
	       !strchr(path + length + 1, '/');
}

static int check_record(struct groups *groups, const struct record_cgroup *record,
			const struct group *parent)
{
	if (!record->id || record->role >= TREE_ROLES || (parent && parent->role != record->role) ||
	    strlen(record->path) >= LIMIT_PATH_BYTES || !is_child_path(parent, record->path))
		return error_set(groups->err, -EBADMSG,
				 "cgroup %u does not fit under its parent; the file is corrupt",
				 record->id);
	if (parent && parent->depth >= LIMIT_CGROUP_DEPTH)
		return error_set(groups->err, -E2BIG, "cgroups nest deeper than the limit of %d",
				 LIMIT_CGROUP_DEPTH);
	if (record->id >= LIMIT_CGROUPS)
		return error_set(groups->err, -E2BIG, "more cgroups than the limit of %d in a run",
				 LIMIT_CGROUPS);
	if (groups->by_id.count >= LIMIT_LIVE_CGROUPS)
		return error_set(groups->err, -E2BIG, "more cgroups than the limit of %d at a time",
				 LIMIT_LIVE_CGROUPS);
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

static struct group *add_group(struct groups *groups, const struct record_cgroup *record,
			       struct group *parent)
{
	struct namesakes *namesakes = obtain_namesakes(&groups->trees[record->role], record->path);
	struct group *group = namesakes ? calloc(1, sizeof(*group)) : NULL;

	if (!group || array_reserve(&groups->gone, &groups->gone_capacity, record->id / 8 + 1) < 0 ||
	    intmap_set(&groups->by_id, record->id, group) < 0) {
		free(group);
		return NULL;
	}
	group->id = record->id;
	group->role = record->role;
	group->matched = record->matched;
	group->path = namesakes->path;
	group->namesakes = namesakes;
	DL_APPEND2(namesakes->groups, group, prev_namesake, next_namesake);
	group->parent = parent;
	if (parent) {
		group->depth = parent->depth + 1;
		DL_APPEND(parent->children, group);
	}
	return group;
}

static void unlist(struct group_tree *tree, struct group *group)
{
	if (group->prev_stated)
		DL_DELETE2(tree->stated, group, prev_stated, next_stated);
	group->prev_stated = NULL;
}

int groups_state(struct groups *groups, const struct record_cgroup *record)
{
	struct group *group = groups_find(groups, record->id);
	struct group_tree *tree;

	if (!group) {
		struct group *parent = groups_find(groups, record->parent);
		int ret;

		if (is_gone(groups, record->id) || (record->parent && !parent))
			return 0;
		ret = check_record(groups, record, parent);
		if (ret < 0)
			return ret;
		group = add_group(groups, record, parent);
		if (!group)
			return error_nomem(groups->err);
	}
	tree = &groups->trees[group->role];
	unlist(tree, group);
	DL_APPEND2(tree->stated, group, prev_stated, next_stated);
	group->stated_in = tree->keys;

	if (group->kernel_id || !record->kernel_id || record->kernel_id == UINT64_MAX)
		return 0;
	group->kernel_id = record->kernel_id;
	if (intmap_set(&tree->by_kernel_id, group->kernel_id, group) < 0)
		return error_nomem(groups->err);
	return 0;
}

void groups_state_tree(struct groups *groups, const struct record_tree *record)
{
	struct group_tree *tree = &groups->trees[record->role];

	tree->known = true;
	tree->version = record->version;
	tree->hierarchy_id = record->hierarchy_id;
	tree->keys++;
}

struct group *groups_next_forgotten(struct groups *groups, uint32_t role)
{
	struct group_tree *tree = &groups->trees[role];
	struct group *group = tree->stated;

	if (!group || tree->keys - group->stated_in <= KEYS_TO_FORGET)
		return NULL;
	unlist(tree, group);
	return group;
}

struct group *groups_find_inode(const struct groups *groups, uint32_t role, uint64_t kernel_id)
{
	if (kernel_id == UINT64_MAX)
		return NULL;
	return intmap_get(&groups->trees[role].by_kernel_id, kernel_id);
}

static bool ends_with(const char *text, const char *end)
{
	size_t length = strlen(text), end_length = strlen(end);

	return length >= end_length && !strcmp(text + length - end_length, end);
}

struct group *groups_find_attached(const struct groups *groups, uint32_t role,
				   const struct tracepoint_note *note, struct group *hint)
{
	struct group *group = groups_find_inode(groups, role, note->kernel_id);
	struct namesakes *namesakes;

	/* Before Linux 5.5 the event's id is no inode number, so the path must agree too. */
	if (groups->in_namespace)
		return group && (!group->parent || ends_with(note->path, group->path)) ? group :
											 NULL;
	if (group && !strcmp(group->path, note->path))
		return group;
	HASH_FIND_STR(groups->trees[role].by_path, note->path, namesakes);
	if (!namesakes)
		return NULL;
	return hint && hint->namesakes == namesakes ? hint : namesakes->groups;
}

static int send_definition(struct groups *groups, const struct group *group)
{
	struct event_cgroup definition = {
		.id = group->stream_id,
		.parent = group->parent ? group->parent->stream_id : CGROUP_UNKNOWN,
		.role = group->role,
		.matched = group->matched,
		.key = group->id,
		.path = group->path,
	};
	int ret = groups_send(groups,
			      (struct event){ .type = EVENT_CGROUP, .new_cgroup = &definition });

	return ret < 0 ? ret : groups_flush(groups);
}

int groups_define(struct groups *groups, struct group *group)
{
	int ret;

	if (!group || group->stream_id != CGROUP_UNKNOWN)
		return 0;
	ret = groups_define(groups, group->parent);
	if (ret < 0)
		return ret;
	group->stream_id = ++groups->last_stream_id;
	return send_definition(groups, group);
}

int groups_set_matched(struct groups *groups, struct group *group, bool matched)
{
	bool changed = group->matched != matched;

	group->matched = matched;
	if (group->stream_id == CGROUP_UNKNOWN)
		return groups_define(groups, group);
	return changed ? send_definition(groups, group) : 0;
}

int groups_remove(struct groups *groups, struct group *group)
{
	struct group_tree *tree = &groups->trees[group->role];
	struct namesakes *namesakes = group->namesakes;
	uint32_t stream_id = group->stream_id;

	if (group->parent)
		DL_DELETE(group->parent->children, group);
	unlist(tree, group);
	DL_DELETE2(namesakes->groups, group, prev_namesake, next_namesake);
	if (!namesakes->groups) {
		HASH_DELETE(hh, tree->by_path, namesakes);
		free(namesakes);
	}
	if (groups_find_inode(groups, group->role, group->kernel_id) == group)
		intmap_remove(&tree->by_kernel_id, group->kernel_id);
	intmap_remove(&groups->by_id, group->id);
	groups->gone[group->id / 8] |= 1 << (group->id % 8);
	free(group);
	if (stream_id == CGROUP_UNKNOWN)
		return 0;
	return groups_send(groups, (struct event){ .type = EVENT_CGROUP_GONE, .cgroup = stream_id });
}
