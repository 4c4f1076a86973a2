// SPDX-License-Identifier: Apache-2.0
#include "record/cgroups/freezer.h"

static void ignore_node(struct mirror *mirror, struct node *node)
{
	(void)mirror, (void)node;
}

static void note_failure(struct mirror *mirror, struct node *node, const char *operation, int code)
{
	struct mirror *names = container_of(mirror, struct freezer, v1)->names;

	(void)node;
	names->failed(names, NULL, operation, code);
}

static void write_state(struct freezer *freezer, const struct node *node)
{
	struct record record = { .type = RECORD_FREEZER,
				 .time_ns = kernel_now(freezer->names->kernel),
				 .freezer = { node->cgroup.id, node->frozen_by != 0 } };

	journal_add(freezer->journal, &record);
}

static void set_frozen(struct freezer *freezer, struct node *node, enum frozen_by by, bool frozen)
{
	bool was_frozen = node->frozen_by;

	node->frozen_by = frozen ? node->frozen_by | by : node->frozen_by & ~by;
	if (was_frozen != (node->frozen_by != 0))
		write_state(freezer, node);
}

static void thaw_namesake(struct mirror *mirror, struct node *node)
{
	struct freezer *freezer = container_of(mirror, struct freezer, v1);
	struct node *namesake = mirror_find(freezer->names, TREE_NAMES, node->cgroup.path);

	if (namesake)
		set_frozen(freezer, namesake, FROZEN_BY_NAMESAKE, false);
}

void freezer_init(struct freezer *freezer, const struct mount *v1)
{
	freezer->v1 = (struct mirror){ .kernel = freezer->names->kernel,
				       .mounts = { v1 },
				       .defined = ignore_node,
				       .removing = thaw_namesake,
				       .failed = note_failure };
	mirror_init(&freezer->v1);
	/* The other mirror may take half of what this user is allowed, and this one a quarter. */
	freezer->v1.max_watches /= 2;
}

void freezer_done(struct freezer *freezer)
{
	mirror_done(&freezer->v1);
}

/* Returns whether @node is due to be read, and could be. */
static bool read_state(struct freezer *freezer, struct mirror *mirror, struct node *node, bool all,
		       bool *out_frozen)
{
	const struct mount *mount = mirror->mounts[TREE_NAMES];
	bool due = all || node->changes & CHANGE_FREEZER;
	int ret;

	node->changes &= ~CHANGE_FREEZER;
	if (!due || !mount->has_freezer || !node->cgroup.directory)
		return false;
	ret = cgroup_files_read_frozen(freezer->files, node->cgroup.directory, mount->version,
				       out_frozen);
	if (ret < 0)
		mirror->failed(mirror, node, "read freezer", ret);
	return ret == 0;
}

/* Whether all the threads directly in @namesake are directly in @frozen. */
static bool holds_threads_of(struct freezer *freezer, const struct node *frozen,
			     const struct node *namesake)
{
	struct cgroup_files own = { .kernel = freezer->files->kernel }, *theirs = freezer->files;
	bool holds =
		namesake->cgroup.directory &&
		cgroup_files_read_threads(&own, frozen->cgroup.directory, 1, false) == 0 &&
		cgroup_files_read_threads(theirs, namesake->cgroup.directory,
					  freezer->names->mounts[TREE_NAMES]->version, false) == 0;

	for (size_t i = 0; holds && i < theirs->threads.count; i++)
		holds = tid_list_has(&own.threads, theirs->threads.tids[i]);
	cgroup_files_done(&own);
	return holds;
}

/* A freeze holds for all below, in both hierarchies. */
static bool speaks_for(struct freezer *freezer, const struct node *namesake)
{
	const struct node *frozen = mirror_find(&freezer->v1, TREE_NAMES, namesake->cgroup.path);
	bool speaks = frozen && holds_threads_of(freezer, frozen, namesake);

	for (const struct node *child = namesake->children; speaks && child; child = child->next)
		speaks = speaks_for(freezer, child);
	return speaks;
}

void freezer_check(struct freezer *freezer, bool all)
{
	bool frozen;

	mirror_for_each(node, freezer->names, TREE_NAMES)
		if (read_state(freezer, freezer->names, node, all, &frozen))
			set_frozen(freezer, node, FROZEN_BY_ITSELF, frozen);
	mirror_read_events(&freezer->v1, false);
	all |= freezer->v1.needs_walk;
	if (all)
		mirror_walk(&freezer->v1);
	mirror_for_each(node, &freezer->v1, TREE_NAMES) {
		struct node *namesake;

		if (!read_state(freezer, &freezer->v1, node, all, &frozen))
			continue;
		namesake = mirror_find(freezer->names, TREE_NAMES, node->cgroup.path);
		if (namesake)
			set_frozen(freezer, namesake, FROZEN_BY_NAMESAKE,
				   frozen && speaks_for(freezer, namesake));
	}
}

void freezer_write_keyframe(struct freezer *freezer)
{
	mirror_for_each(node, freezer->names, TREE_NAMES)
		if (node->frozen_by)
			write_state(freezer, node);
}
