// SPDX-License-Identifier: Apache-2.0
#include "record/counters/sentries.h"

#include <stdlib.h>

/* One that has lost less than this is not read twice. */
#define SLACK_NS NS_PER_MS
/* Without a stable TSC, a CPU's clock can stand still until its next tick. */
#define WAIT_NS (2 * NS_PER_MS)
#define MAX_WAITS 10

struct sentry {
	bool open;
	bool suspect;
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

/* Returns by how much its clock has moved since the last read. One that cannot be read is trusted.
 */
static uint64_t read_gain(struct meter *meter, struct sentry *sentry)
{
	uint64_t before_ns = sentry->value_ns, value_ns;
	ssize_t size = meter->kernel->read(meter->kernel, sentry->fd, &value_ns, sizeof(value_ns));

	if (size != sizeof(value_ns)) {
		note_error(meter, size < 0 ? (int)size : -EIO);
		return UINT64_MAX;
	}
	sentry->value_ns = value_ns;
	sentry->read_ns = kernel_now(meter->kernel);
	return value_ns - before_ns;
}

/* Clears the suspects whose clocks move. Returns whether any is left. */
static bool recheck(struct sentries *sentries, struct meter *meter)
{
	bool any = false;

	for (size_t cpu = 0; cpu < sentries->capacity; cpu++) {
		struct sentry *sentry = &sentries->each[cpu];

		sentry->suspect = sentry->suspect && !read_gain(meter, sentry);
		any |= sentry->suspect;
	}
	return any;
}

void sentries_check(struct sentries *sentries, struct meter *meter, struct cpus *stopped)
{
	struct kernel *kernel = meter->kernel;

	for (size_t cpu = 0; cpu < sentries->capacity; cpu++) {
		struct sentry *sentry = &sentries->each[cpu];
		uint64_t due_ns = sub_or_zero(kernel_now(kernel), sentry->read_ns + SLACK_NS);

		sentry->suspect = sentry->open && read_gain(meter, sentry) < due_ns;
	}
	for (int waits = 0; recheck(sentries, meter) && waits < MAX_WAITS; waits++)
		kernel->poll(kernel, NULL, 0, kernel_now(kernel) + WAIT_NS);
	for (uint32_t cpu = 0; cpu < sentries->capacity; cpu++) {
		if (sentries->each[cpu].suspect) {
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
