// SPDX-License-Identifier: Apache-2.0
#include "record/cgroups/members.h"

static uint64_t now_ns(const struct members *members)
{
	return kernel_now(members->mirror->kernel);
}

void members_write_missed(struct members *members, const struct node *node)
{
	struct record record = { .type = RECORD_MEMBERS, .time_ns = now_ns(members) };

	record.members = (struct record_members){ .cgroup = node->cgroup.id,
						  .flags = MEMBERS_AFTER_WRITE,
						  .begin_ns = record.time_ns };
	record.members.unaware_ns = sub_or_zero(record.time_ns, members->aware_ns);
	if (members->tracing)
		journal_add(members->matches->journal, &record);
}

/* Whether anyone has a use for the threads of @node. */
static bool wants_members(const struct members *members, const struct node *node)
{
	const struct cgroup_observer *observer = members->matches->observer;

	if (!node->cgroup.directory)
		return false;
	if (members->tracing || node->role != TREE_NAMES)
		return members->tracing;
	if (!members->matches->mounts->pattern_count)
		return !node->children;
	return node->matched && observer && observer->members;
}

/* Returns whether the cgroup was read, or had no need to be. */
static bool scan(struct members *members, struct node *node, uint32_t flags)
{
	struct cgroup_observer *observer = members->matches->observer;
	const struct tid_list *threads = &members->files->threads;
	struct record record = { .type = RECORD_MEMBERS, .members.begin_ns = now_ns(members) };
	int ret;

	if (node->changes & CHANGE_MOVED_IN)
		flags |= MEMBERS_AFTER_WRITE;
	node->changes &= ~(CHANGE_MEMBERS | CHANGE_MOVED_IN);
	if (!wants_members(members, node))
		return true;
	ret = cgroup_files_read_threads(members->files, node->cgroup.directory,
					members->mirror->mounts[node->role]->version,
					!(flags & MEMBERS_FULL_SCAN));
	if (ret < 0) {
		members->mirror->failed(members->mirror, node, "read threads", ret);
		members->scan_wanted |= !cgroup_is_gone(ret);
		if (flags & MEMBERS_AFTER_WRITE)
			members_write_missed(members, node);
		return cgroup_is_gone(ret);
	}
	record.time_ns = now_ns(members);
	record.members.cgroup = node->cgroup.id;
	record.members.flags = flags;
	record.members.count = (uint32_t)threads->count;
	record.members.tids = threads->tids;
	if (flags != MEMBERS_FULL_SCAN)
		record.members.unaware_ns = sub_or_zero(record.members.begin_ns, members->aware_ns);
	if (members->tracing && (threads->count || (flags & MEMBERS_AFTER_WRITE)))
		journal_add(members->matches->journal, &record);

	node->populated = threads->count > 0;
	matches_review_leaf(members->matches, node);
	if (node->matched && observer && observer->members)
		observer->members(observer, &node->cgroup, threads->tids, threads->count);
	return true;
}

/* Only a scan that missed nothing gets an end, since replay retires the threads that it lacks. */
void members_scan_all(struct members *members)
{
	uint64_t began_ns = now_ns(members);

	members->scan_wanted = false;
	matches_tell(members->matches, true);
	for (int role = 0; role < TREE_ROLES && members->mirror->nodes[role]; role++) {
		struct record end = { .type = RECORD_MEMBERS };
		bool whole = !members->mirror->partial;

		mirror_for_each(node, members->mirror, role)
			whole &= scan(members, node, MEMBERS_FULL_SCAN);
		end.time_ns = end.members.begin_ns = now_ns(members);
		end.members.cgroup = members->mirror->nodes[role]->cgroup.id;
		end.members.flags = MEMBERS_FULL_SCAN | MEMBERS_SCAN_END;
		if (whole && members->tracing)
			journal_add(members->matches->journal, &end);
	}
	members->aware_ns = began_ns;
}

void members_scan(struct members *members, struct node *node)
{
	scan(members, node, 0);
}
