// SPDX-License-Identifier: Apache-2.0
#include "record/counters/events/trial.h"

#include <stdlib.h>

/* A group may have to wait for the kernel to rotate those of other programs, one at each tick. */
#define TURN_WAIT_NS (4 * NS_PER_MS)
#define TURN_WAITS 100

/* One CPU, and what to open there. */
struct trial {
	struct kernel *kernel;
	struct evsel *events;
	int cpu;
};

static bool means_unsupported(int code)
{
	return code == -ENOENT || code == -EOPNOTSUPP || code == -ENODEV || code == -ENXIO ||
	       code == -EINVAL || code == -E2BIG || code == -ENOSYS;
}

static int first_cpu(const struct event_part *part, const struct cpus *online)
{
	for (uint32_t cpu = 0; cpu < online->end; cpu++) {
		if (cpus_has(online, cpu) && event_part_runs_on(part, cpu))
			return (int)cpu;
	}
	return -1;
}

/* An event on a whole CPU takes the same privilege as one on a cgroup, and needs no cgroup. */
static int open_part(const struct trial *trial, const struct evsel *event,
		     const struct event_part *part, int group_fd)
{
	union event_attr attr;

	event_fill_attr(event, part, group_fd < 0, &attr);
	attr.attr.inherit = 0;
	attr.attr.disabled = group_fd < 0;
	return trial->kernel->perf_open(trial->kernel, &attr.attr, -1, trial->cpu, group_fd, 0);
}

/* Tries the spellings that some PMUs need, and leaves @part with the one that opens. */
static int try_part(const struct trial *trial, const struct evsel *event, struct event_part *part,
		    int group_fd)
{
	bool generic = part->type == PERF_TYPE_HARDWARE || part->type == PERF_TYPE_HW_CACHE;
	struct event_part other = *part;
	int fd = open_part(trial, event, &other, group_fd);

	/* Older Arm kernels take no PMU in the config, and choose it by the CPU. */
	if (means_unsupported(fd) && fd != -EOPNOTSUPP && generic &&
	    other.config[0] >> PMU_TYPE_SHIFT) {
		other.config[0] &= UINT32_MAX;
		fd = open_part(trial, event, &other, group_fd);
	}
	/* Apple's cannot count in guests, and wants to be told not to. */
	if (fd == -EOPNOTSUPP) {
		other.exclude_guest = true;
		fd = open_part(trial, event, &other, group_fd);
	}
	if (!means_unsupported(fd))
		*part = other;
	if (fd >= 0)
		trial->kernel->close(trial->kernel, fd);
	return fd;
}

/* Intel's top-down events exist only in a group that "slots" leads. */
static int try_with_leader(const struct trial *trial, struct evsel *event, struct event_part *part)
{
	const struct evsel *leader = &trial->events[event->leader];
	const struct event_part *leading = evsel_part_on(leader, (uint32_t)trial->cpu);
	int fd = leader != event && leading ? open_part(trial, leader, leading, -1) : -EINVAL, ret;

	if (fd < 0)
		return fd;
	ret = try_part(trial, event, part, fd);
	trial->kernel->close(trial->kernel, fd);
	event->needs_leader |= ret >= 0;
	return ret;
}

int trial_event(struct event_list *list, size_t index, struct kernel *kernel,
		const struct cpus *online)
{
	struct evsel *event = &list->events[index];
	uint32_t kept = 0;

	for (uint32_t i = 0; i < event->part_count; i++) {
		struct event_part *part = &event->parts[i];
		struct trial trial = { kernel, list->events, first_cpu(part, online) };
		int ret = trial.cpu < 0 ? 0 : try_part(&trial, event, part, -1);

		if (ret == -EINVAL)
			ret = try_with_leader(&trial, event, part);
		if (ret == -EACCES || ret == -EPERM)
			return ret;
		/* Any other failure may pass, and is reported in each window until it does. */
		if (means_unsupported(ret))
			event->incomplete = true;
		else
			event->parts[kept++] = *part;
	}
	if (kept)
		event->part_count = kept;
	return kept > 0;
}

/*
 * The kernel checks a new group against an empty PMU, though the NMI watchdog may hold a counter
 * for good, and Arm's check leaves out a disabled leader. Only running it tells.
 */
static bool gets_counters(struct kernel *kernel, int leader_fd)
{
	struct perf_values values;

	if (kernel->ioctl(kernel, leader_fd, PERF_EVENT_IOC_ENABLE, 0) < 0)
		return true;
	for (int i = 0; i < TURN_WAITS; i++) {
		ssize_t size = kernel->read(kernel, leader_fd, &values, sizeof(values));

		/* A pinned group that got none reads as empty. */
		if (size != sizeof(values) || values.running_ns)
			return size != 0;
		kernel->poll(kernel, NULL, 0, kernel_now(kernel) + TURN_WAIT_NS);
	}
	return !values.enabled_ns;
}

/* @fds has room for the group. */
static enum group_verdict try_group(const struct trial *trial, size_t first, size_t end, int *fds)
{
	enum group_verdict verdict = GROUP_FITS;
	size_t count = 0, hardware = 0;
	int fd = 0;

	for (size_t i = first; fd >= 0 && i < end; i++) {
		const struct evsel *event = &trial->events[i];
		const struct event_part *part = evsel_part_on(event, (uint32_t)trial->cpu);

		if (event->leader != first || !part)
			continue;
		fd = open_part(trial, event, part, count ? fds[0] : -1);
		if (fd >= 0)
			fds[count++] = fd;
		hardware += part->type != PERF_TYPE_SOFTWARE && part->type != PERF_TYPE_TRACEPOINT;
	}
	if (fd == -EINVAL || fd == -ENOSPC)
		verdict = GROUP_REFUSED;
	else if (fd >= 0 && hardware > 1 && !gets_counters(trial->kernel, fds[0]))
		verdict = GROUP_NEVER_RUNS;
	while (count)
		trial->kernel->close(trial->kernel, fds[--count]);
	return verdict;
}

int trial_group(const struct event_list *list, struct kernel *kernel, const struct cpus *online,
		size_t first, size_t end)
{
	const struct evsel *leader = &list->events[first];
	int *fds = malloc((end - first) * sizeof(*fds));
	enum group_verdict verdict = GROUP_FITS;

	if (!fds)
		return -ENOMEM;
	/* Each kind of core has its own number of counters. */
	for (uint32_t i = 0; verdict == GROUP_FITS && i < leader->part_count; i++) {
		struct trial trial = { kernel, list->events, first_cpu(&leader->parts[i], online) };

		if (trial.cpu >= 0)
			verdict = try_group(&trial, first, end, fds);
	}
	free(fds);
	return verdict;
}
