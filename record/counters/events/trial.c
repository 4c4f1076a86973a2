// SPDX-License-Identifier: Apache-2.0
#include "record/counters/events/trial.h"

#include <stdlib.h>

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
static int open_trial(const struct evsel *event, const struct event_part *part,
		      struct kernel *kernel, int cpu, int group_fd)
{
	union event_attr attr;

	event_fill_attr(event, part, group_fd < 0, &attr);
	attr.attr.inherit = 0;
	return kernel->perf_open(kernel, &attr.attr, -1, cpu, group_fd, 0);
}

static int try_part(const struct evsel *event, struct event_part *part, struct kernel *kernel,
		    int cpu)
{
	bool generic = part->type == PERF_TYPE_HARDWARE || part->type == PERF_TYPE_HW_CACHE;
	int fd = open_trial(event, part, kernel, cpu, -1);

	/* Older Arm kernels take no PMU in the config, and choose it by the CPU. */
	if (means_unsupported(fd) && generic && part->config[0] >> PMU_TYPE_SHIFT) {
		part->config[0] &= UINT32_MAX;
		fd = open_trial(event, part, kernel, cpu, -1);
	}
	if (fd >= 0)
		kernel->close(kernel, fd);
	return fd;
}

int trial_event(struct evsel *event, struct kernel *kernel, const struct cpus *online)
{
	uint32_t kept = 0;

	for (uint32_t i = 0; i < event->part_count; i++) {
		int cpu = first_cpu(&event->parts[i], online);
		int ret = cpu < 0 ? 0 : try_part(event, &event->parts[i], kernel, cpu);

		if (ret == -EACCES || ret == -EPERM)
			return ret;
		/* Any other failure may pass, and is reported in each window until it does. */
		if (means_unsupported(ret))
			event->incomplete = true;
		else
			event->parts[kept++] = event->parts[i];
	}
	if (kept)
		event->part_count = kept;
	return kept > 0;
}

int trial_group(const struct event_list *list, struct kernel *kernel, const struct cpus *online,
		size_t first, size_t end)
{
	const struct evsel *events = list->events;
	int cpu = first_cpu(events[first].parts, online);
	int *fds = malloc((end - first) * sizeof(*fds));
	size_t count = 0;
	int fd = 0;

	if (!fds)
		return -ENOMEM;
	for (size_t i = first; cpu >= 0 && fd >= 0 && i < end; i++) {
		for (uint32_t p = 0; events[i].leader == first && p < events[i].part_count; p++) {
			if (!event_part_runs_on(&events[i].parts[p], (uint32_t)cpu))
				continue;
			fd = open_trial(&events[i], &events[i].parts[p], kernel, cpu,
					count ? fds[0] : -1);
			if (fd >= 0)
				fds[count++] = fd;
			break;
		}
	}
	while (count)
		kernel->close(kernel, fds[--count]);
	free(fds);
	return fd != -EINVAL && fd != -ENOSPC;
}
