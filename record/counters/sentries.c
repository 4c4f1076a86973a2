// SPDX-License-Identifier: Apache-2.0
#include "record/counters/sentries.h"

#include <stdlib.h>

/* One that has lost less than this is not read twice. */
#define SLACK_NS NS_PER_MS

struct sentry {
	bool open;
	int fd;
	uint64_t value_ns;
	uint64_t read_ns;
};

static void note_error(struct meter *meter, int code)
{
	journal_error(meter->journal, kernel_now(meter->kernel), 0, 0, "watch for CPU hotplug",
		      -code);
}

static void close_sentry(struct meter *meter, struct sentry *sentry)
{
	if (sentry->open)
		meter->kernel->close(meter->kernel, sentry->fd);
	sentry->open = false;
}

static void open_sentry(struct meter *meter, struct sentry *sentry, uint32_t cpu)
{
	struct perf_event_attr attr = { .size = sizeof(attr),
					.type = PERF_TYPE_SOFTWARE,
					.config = PERF_COUNT_SW_CPU_CLOCK };
	int fd = meter->kernel->perf_open(meter->kernel, &attr, -1, (int)cpu, -1, 0);

	*sentry =
		(struct sentry){ .open = fd >= 0, .fd = fd, .read_ns = kernel_now(meter->kernel) };
	if (fd < 0)
		note_error(meter, fd);
}

void sentries_post(struct sentries *sentries, struct meter *meter)
{
	const struct counter_plan *plan = &meter->plan;

	if (plan->sentries &&
	    array_reserve(&sentries->each, &sentries->capacity, plan->online.end) < 0)
		note_error(meter, -ENOMEM);
	for (uint32_t cpu = 0; cpu < sentries->capacity; cpu++) {
		if (!plan->sentries || !cpus_has(&plan->online, cpu))
			close_sentry(meter, &sentries->each[cpu]);
		else if (!sentries->each[cpu].open)
			open_sentry(meter, &sentries->each[cpu], cpu);
	}
}

static bool read_sentry(struct meter *meter, const struct sentry *sentry, uint64_t *out_ns)
{
	ssize_t size = meter->kernel->read(meter->kernel, sentry->fd, out_ns, sizeof(*out_ns));

	if (size != sizeof(*out_ns))
		note_error(meter, size < 0 ? (int)size : -EIO);
	return size == sizeof(*out_ns);
}

static bool has_stopped(struct meter *meter, struct sentry *sentry)
{
	uint64_t now_ns = kernel_now(meter->kernel), value_ns, again_ns;

	if (!read_sentry(meter, sentry, &value_ns))
		return false;
	if (value_ns - sentry->value_ns + SLACK_NS < now_ns - sentry->read_ns &&
	    read_sentry(meter, sentry, &again_ns) && again_ns == value_ns)
		return true;
	sentry->value_ns = value_ns;
	sentry->read_ns = now_ns;
	return false;
}

void sentries_check(struct sentries *sentries, struct meter *meter, struct cpus *stopped)
{
	for (uint32_t cpu = 0; cpu < sentries->capacity; cpu++) {
		if (sentries->each[cpu].open && has_stopped(meter, &sentries->each[cpu])) {
			close_sentry(meter, &sentries->each[cpu]);
			cpus_add(stopped, cpu);
		}
	}
}

void sentries_done(struct sentries *sentries, struct meter *meter)
{
	for (size_t cpu = 0; cpu < sentries->capacity; cpu++)
		close_sentry(meter, &sentries->each[cpu]);
	free(sentries->each);
	*sentries = (struct sentries){ 0 };
}
