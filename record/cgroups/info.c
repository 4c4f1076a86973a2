// SPDX-License-Identifier: Apache-2.0
#include "record/cgroups/info.h"

#include "record/cgroups/runtimes.h"

/*
 * A runtime writes its files some time after it has made the cgroup, and for a pod's sandbox
 * never. So a name is sought at once, and then at doubling ages up to about two minutes.
 */
#define SECOND_TRY_NS (125 * NS_PER_MS)
#define NAME_TRIES 12

static const struct pace naming_pace = { 100 * NS_PER_MS, 200 };

static void write_info(struct cgroup_info *info, const struct node *node)
{
	struct record record = { .type = RECORD_CGROUP_INFO,
				 .time_ns = kernel_now(info->mirror->kernel),
				 .info = { node->cgroup.id, node->weight, node->name } };

	journal_add(info->journal, &record);
}

void info_check_weight(struct cgroup_info *info, struct node *node)
{
	const struct mount *mount = info->mirror->mounts[node->role];
	uint32_t weight;
	int ret;

	node->changes &= ~CHANGE_WEIGHT;
	if (!mount->has_cpu || !node->cgroup.directory)
		return;
	ret = cgroup_files_read_weight(info->files, node->cgroup.directory, mount->version,
				       &weight);
	if (ret < 0) {
		info->mirror->failed(info->mirror, node, "read weight", ret);
	} else if (weight != node->weight) {
		node->weight = weight;
		write_info(info, node);
	}
}

static uint64_t next_try_ns(const struct node *node)
{
	if (node->role != TREE_NAMES || node->name || node->name_tries >= NAME_TRIES ||
	    !runtimes_may_name(node->cgroup.path))
		return UINT64_MAX;
	return node->first_ns + (node->name_tries ? SECOND_TRY_NS << (node->name_tries - 1) : 0);
}

void info_add(struct cgroup_info *info, const struct node *node)
{
	info->names_due_ns = min_u64(info->names_due_ns, next_try_ns(node));
}

uint64_t info_deadline_ns(const struct cgroup_info *info)
{
	return max_u64(info->names_due_ns, pace_due_ns(&info->naming, &naming_pace));
}

void info_work(struct cgroup_info *info, uint64_t now_ns)
{
	struct runtimes runtimes = { .kernel = info->mirror->kernel };
	uint64_t cpu_ns;

	if (now_ns < info_deadline_ns(info))
		return;
	cpu_ns = thread_cpu_ns(runtimes.kernel);
	info->names_due_ns = UINT64_MAX;
	mirror_for_each(node, info->mirror, TREE_NAMES) {
		if (next_try_ns(node) > now_ns) {
			info_add(info, node);
			continue;
		}
		node->name = runtimes_name(&runtimes, node->cgroup.path);
		if (node->name)
			write_info(info, node);
		while (next_try_ns(node) <= now_ns)
			node->name_tries++;
		info_add(info, node);
	}
	runtimes_done(&runtimes);
	info->naming = (struct last_run){ now_ns, thread_cpu_ns(runtimes.kernel) - cpu_ns };
}

void info_write_keyframe(struct cgroup_info *info)
{
	for (int role = 0; role < TREE_ROLES; role++)
		mirror_for_each(node, info->mirror, role)
			if (node->weight || node->name)
				write_info(info, node);
}
