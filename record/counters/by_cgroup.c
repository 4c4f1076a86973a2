// SPDX-License-Identifier: Apache-2.0
#include "record/counters/by_cgroup.h"

#include <fcntl.h>

static void open_on_cpus(struct counter_ctx *ctx, struct counter *counters, struct counter *counter,
			 int directory_fd)
{
	const struct cpus *online = &ctx->plan.online;

	if (counter_reserve(counter, online->end) < 0) {
		counter_fail(ctx, counter, "open counter", -ENOMEM);
		return;
	}
	for (uint32_t cpu = 0; cpu < online->end; cpu++) {
		const struct event_part *part = evsel_part_on(counter->event, cpu);
		int ret = 0;

		if (part && cpus_has(online, cpu) && counter_fd(counter, cpu) < 0)
			ret = counter_open(ctx, counter, &counters[counter->event->leader], cpu,
					   part, directory_fd, (int)cpu);
		if (ret < 0)
			counter_fail(ctx, counter, "open counter", ret);
	}
}

void by_cgroup_open(struct counter_ctx *ctx, struct by_cgroup *method)
{
	struct kernel *kernel = ctx->kernel;
	int fd;

	for_each_counter(counter, ctx, method->counters, COUNT_BY_CGROUP)
		counter->missing = false;
	if (!ctx->plan.fds_per_cgroup || method->parked)
		return;
	fd = kernel->open(kernel, method->directory, O_RDONLY | O_DIRECTORY);
	if (fd < 0) {
		counter_fail_each(ctx, method->counters, COUNT_BY_CGROUP, "open cgroup", fd);
		return;
	}
	for_each_counter(counter, ctx, method->counters, COUNT_BY_CGROUP)
		open_on_cpus(ctx, method->counters, counter, fd);
	kernel->close(kernel, fd);
}

bool by_cgroup_set_parked(struct counter_ctx *ctx, struct by_cgroup *method, bool parked)
{
	if (method->parked == parked)
		return false;
	for_each_counter(counter, ctx, method->counters, COUNT_BY_CGROUP) {
		counter_retire(ctx, counter, 0, counter->slots);
		/* Whoever has arrived ran unseen until now. */
		counter->flawed |= !parked && counter->start_ns;
	}
	method->parked = parked;
	return !parked;
}

void by_cgroup_change_cpus(struct counter_ctx *ctx, struct by_cgroup *method,
			   const struct cpus *gone, bool added)
{
	for_each_counter(counter, ctx, method->counters, COUNT_BY_CGROUP) {
		for (uint32_t cpu = 0; cpu < gone->end; cpu++) {
			if (cpus_has(gone, cpu))
				counter_retire(ctx, counter, cpu, cpu + 1);
		}
		/* A CPU is at work before we hear of it. */
		counter->flawed |= added && counter->start_ns && !method->parked;
	}
}
