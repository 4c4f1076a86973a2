// SPDX-License-Identifier: Apache-2.0
#include "record/cgroups/pressure.h"

/*
 * Reading takes at most a hundredth of a CPU. It must not be very frequent either: at each read the
 * kernel drops the stalls of a cgroup that was busy for less than a tick, for all readers.
 */
static const struct pace reading_pace = { 450 * NS_PER_MS, 100 };

void pressure_start(struct pressure *pressure, struct journal *journal)
{
	const struct mount *mount = pressure->mirror->mounts[TREE_NAMES];
	struct buf text = { 0 };

	pressure->journal = journal;
	/* A kernel that was booted with psi=0 has no such file, or refuses to read it. */
	pressure->available =
		mount->version == 2 &&
		kernel_read_file(pressure->mirror->kernel, &text, "/proc/pressure/cpu") == 0;
	buf_done(&text);
	journal_fact(journal, kernel_now(pressure->mirror->kernel), "feature.pressure",
		     pressure->available ? "yes" : "no");
}

/* A cgroup stalls whenever a descendant does, so most reads of memory and I/O can be saved. */
static bool cannot_have_gained(const struct node *node, enum pressure_resource resource,
			       uint64_t stamp_ns)
{
	const struct node *parent = node->parent;

	return node->stalls_ns && parent && parent->stalls_ns == stamp_ns &&
	       parent->gained_ns[resource] <= node->stalls_ns;
}

static void write_gain(struct pressure *pressure, const struct node *node,
		       enum pressure_resource resource, const struct stall_totals *now,
		       uint64_t stamp_ns)
{
	const struct stall_totals *before = &node->stalls[resource];
	struct record record = { .type = RECORD_PRESSURE, .time_ns = stamp_ns };

	record.pressure = (struct record_pressure){
		.cgroup = node->cgroup.id,
		.resource = resource,
		.start_ns = node->stalls_ns,
		.some_ns = sub_or_zero(now->some_ns, before->some_ns),
		/* For the whole host the kernel prints 0, and calls it undefined. */
		.has_full = now->has_full && (node->parent || resource != PRESSURE_CPU),
		.full_ns = sub_or_zero(now->full_ns, before->full_ns),
	};
	journal_add(pressure->journal, &record);
}

static void read_node(struct pressure *pressure, struct node *node, uint64_t stamp_ns)
{
	if (!node->cgroup.directory || stamp_ns <= node->stalls_ns)
		return;
	for (int resource = 0; resource < PRESSURE_RESOURCES; resource++) {
		struct stall_totals now = node->stalls[resource];
		int ret = 0;

		if (!cannot_have_gained(node, resource, stamp_ns))
			ret = cgroup_files_read_pressure(pressure->files, node->cgroup.directory,
							 resource, &now);
		if (ret < 0) {
			pressure->mirror->failed(pressure->mirror, node, "read pressure", ret);
			node->stalls_ns = 0;
			return;
		}
		if (!node->stalls_ns) {
			node->gained_ns[resource] = stamp_ns;
		} else if (now.some_ns != node->stalls[resource].some_ns ||
			   now.full_ns != node->stalls[resource].full_ns) {
			node->gained_ns[resource] = stamp_ns;
			write_gain(pressure, node, resource, &now, stamp_ns);
		}
		node->stalls[resource] = now;
	}
	node->stalls_ns = stamp_ns;
}

static void read_all(struct pressure *pressure, uint64_t stamp_ns)
{
	struct kernel *kernel = pressure->mirror->kernel;
	uint64_t cpu_ns = thread_cpu_ns(kernel);

	mirror_for_each(node, pressure->mirror, TREE_NAMES)
		read_node(pressure, node, stamp_ns);
	pressure->reading = (struct last_run){ stamp_ns, thread_cpu_ns(kernel) - cpu_ns };
}

void pressure_resume(struct pressure *pressure, uint64_t start_ns)
{
	if (!pressure->available || start_ns < pace_due_ns(&pressure->reading, &reading_pace))
		return;
	mirror_for_each(node, pressure->mirror, TREE_NAMES)
		node->stalls_ns = 0;
	read_all(pressure, start_ns);
	pressure->running = true;
}

void pressure_close_window(struct pressure *pressure, uint64_t end_ns, bool pause)
{
	if (!pressure->running ||
	    (!pause && end_ns < pace_due_ns(&pressure->reading, &reading_pace)))
		return;
	read_all(pressure, end_ns);
	pressure->running = !pause;
}

void pressure_read(struct pressure *pressure, struct node *node)
{
	if (pressure->running && node->role == TREE_NAMES)
		read_node(pressure, node, kernel_now(pressure->mirror->kernel));
}
