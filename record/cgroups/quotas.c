// SPDX-License-Identifier: Apache-2.0
#include "record/cgroups/quotas.h"

/* Slightly over a second, so that one-second windows leave the timer nothing to do. */
#define STAT_INTERVAL_NS (NS_PER_S + 10 * NS_PER_MS)

/* A throttled cgroup is read often, since its last figures vanish with it. */
static const struct pace throttled_pace = { 100 * NS_PER_MS, 200 };

static void write_stat(struct quotas *quotas, struct node *node, uint64_t stamp_ns)
{
	struct record record = { .type = RECORD_CPU_STAT, .time_ns = stamp_ns };
	uint64_t throttled_periods = node->stat.throttled_periods;
	int ret;

	if (!node->had_quota)
		return;
	ret = cgroup_files_read_stat(quotas->files, node->cgroup.directory, &node->stat);
	if (ret < 0) {
		quotas->mirror->failed(quotas->mirror, node, "read cpu.stat", ret);
		return;
	}
	if (node->stat.throttled_periods != throttled_periods)
		node->throttled_until_ns = stamp_ns + STAT_INTERVAL_NS;
	quotas->has_throttled |= node->throttled_until_ns > stamp_ns;
	record.cpu_stat = node->stat;
	record.cpu_stat.cgroup = node->cgroup.id;
	journal_add(quotas->journal, &record);
}

void quotas_check(struct quotas *quotas, struct node *node)
{
	const struct mount *mount = quotas->mirror->mounts[node->role];
	struct record_cpu_stat before = node->stat;
	int ret;

	node->changes &= ~CHANGE_QUOTA;
	if (!mount->has_cpu || !node->cgroup.directory)
		return;
	ret = cgroup_files_read_quota(quotas->files, node->cgroup.directory, mount->version,
				      &node->stat);
	if (ret < 0) {
		quotas->mirror->failed(quotas->mirror, node, "read quota", ret);
		return;
	}
	if (node->stat.quota_ns == before.quota_ns && node->stat.period_ns == before.period_ns &&
	    node->stat.burst_ns == before.burst_ns)
		return;
	node->had_quota = quotas->has_quotas = true;
	node->throttled_until_ns = kernel_now(quotas->mirror->kernel) + STAT_INTERVAL_NS;
	write_stat(quotas, node, kernel_now(quotas->mirror->kernel));
}

static void write_stats(struct quotas *quotas, uint64_t stamp_ns, bool throttled_only)
{
	uint64_t cpu_ns = thread_cpu_ns(quotas->mirror->kernel);

	quotas->has_quotas = quotas->has_throttled = false;
	mirror_for_each(node, quotas->mirror, quotas->role) {
		quotas->has_quotas |= node->had_quota;
		if (!throttled_only || node->throttled_until_ns > stamp_ns)
			write_stat(quotas, node, stamp_ns);
	}
	quotas->throttled.done_ns = stamp_ns;
	if (throttled_only)
		quotas->throttled.cost_ns = thread_cpu_ns(quotas->mirror->kernel) - cpu_ns;
	else
		quotas->written_ns = stamp_ns;
}

/* Only v2 says when a cgroup empties, so on a hybrid host it speaks for its v1 namesake. */
void quotas_write_last(struct quotas *quotas, struct node *node)
{
	struct node *capped = mirror_find(quotas->mirror, quotas->role, node->cgroup.path);

	node->changes &= ~CHANGE_STAT;
	if (capped)
		write_stat(quotas, capped, kernel_now(quotas->mirror->kernel));
}

void quotas_write(struct quotas *quotas, uint64_t stamp_ns)
{
	write_stats(quotas, stamp_ns, false);
}

static uint64_t all_due_ns(const struct quotas *quotas)
{
	return quotas->has_quotas ? quotas->written_ns + STAT_INTERVAL_NS : UINT64_MAX;
}

static uint64_t throttled_due_ns(const struct quotas *quotas)
{
	return quotas->has_throttled ? pace_due_ns(&quotas->throttled, &throttled_pace) :
				       UINT64_MAX;
}

uint64_t quotas_deadline_ns(const struct quotas *quotas)
{
	return min_u64(all_due_ns(quotas), throttled_due_ns(quotas));
}

void quotas_work(struct quotas *quotas, uint64_t now_ns)
{
	if (now_ns >= quotas_deadline_ns(quotas))
		write_stats(quotas, now_ns, now_ns < all_due_ns(quotas));
}
