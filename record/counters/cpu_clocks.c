// SPDX-License-Identifier: Apache-2.0
#include "record/counters/cpu_clocks.h"

#include <stdlib.h>

/* One that has lost less than this is not read twice. */
#define SLACK_NS NS_PER_MS
/* Without a stable TSC, a CPU's clock can stand still until its next tick. */
#define WAIT_NS (2 * NS_PER_MS)
#define MAX_WAITS 10

struct cpu_clock {
	bool open;
	bool suspect;
	int fd;
	uint64_t value_ns;
	uint64_t read_ns;
};

static void note_error(struct counter_ctx *ctx, int code)
{
	journal_error(ctx->journal, kernel_now(ctx->kernel), 0, 0, "watch for CPU hotplug", -code);
}

static void close_clock(struct counter_ctx *ctx, struct cpu_clock *clock)
{
	if (clock->open)
		ctx->kernel->close(ctx->kernel, clock->fd);
	clock->open = false;
}

static void open_clock(struct counter_ctx *ctx, struct cpu_clock *clock, uint32_t cpu)
{
	struct perf_event_attr attr = { .size = sizeof(attr),
					.type = PERF_TYPE_SOFTWARE,
					.config = PERF_COUNT_SW_CPU_CLOCK };
	int fd = ctx->kernel->perf_open(ctx->kernel, &attr, -1, (int)cpu, -1, 0);

	*clock =
		(struct cpu_clock){ .open = fd >= 0, .fd = fd, .read_ns = kernel_now(ctx->kernel) };
	if (fd < 0)
		note_error(ctx, fd);
}

void cpu_clocks_open(struct cpu_clocks *clocks, struct counter_ctx *ctx)
{
	const struct counter_plan *plan = &ctx->plan;

	if (plan->cpu_clocks &&
	    array_reserve(&clocks->each, &clocks->capacity, plan->online.end) < 0)
		note_error(ctx, -ENOMEM);
	for (uint32_t cpu = 0; cpu < clocks->capacity; cpu++) {
		if (!plan->cpu_clocks || !cpus_has(&plan->online, cpu))
			close_clock(ctx, &clocks->each[cpu]);
		else if (!clocks->each[cpu].open)
			open_clock(ctx, &clocks->each[cpu], cpu);
	}
}

/* Returns by how much its clock has moved since the last read. One that cannot be read is trusted.
 */
static uint64_t read_gain(struct counter_ctx *ctx, struct cpu_clock *clock)
{
	uint64_t before_ns = clock->value_ns, value_ns;
	ssize_t size = ctx->kernel->read(ctx->kernel, clock->fd, &value_ns, sizeof(value_ns));

	if (size != sizeof(value_ns)) {
		note_error(ctx, size < 0 ? (int)size : -EIO);
		return UINT64_MAX;
	}
	clock->value_ns = value_ns;
	clock->read_ns = kernel_now(ctx->kernel);
	return value_ns - before_ns;
}

/* Clears the suspects whose clocks move. Returns whether any is left. */
static bool recheck(struct cpu_clocks *clocks, struct counter_ctx *ctx)
{
	bool any = false;

	for (size_t cpu = 0; cpu < clocks->capacity; cpu++) {
		struct cpu_clock *clock = &clocks->each[cpu];

		clock->suspect = clock->suspect && !read_gain(ctx, clock);
		any |= clock->suspect;
	}
	return any;
}

void cpu_clocks_check(struct cpu_clocks *clocks, struct counter_ctx *ctx, struct cpus *stopped)
{
	struct kernel *kernel = ctx->kernel;

	for (size_t cpu = 0; cpu < clocks->capacity; cpu++) {
		struct cpu_clock *clock = &clocks->each[cpu];
		uint64_t due_ns = sub_or_zero(kernel_now(kernel), clock->read_ns + SLACK_NS);

		clock->suspect = clock->open && read_gain(ctx, clock) < due_ns;
	}
	for (int waits = 0; recheck(clocks, ctx) && waits < MAX_WAITS; waits++)
		kernel->poll(kernel, NULL, 0, kernel_now(kernel) + WAIT_NS);
	for (uint32_t cpu = 0; cpu < clocks->capacity; cpu++) {
		if (clocks->each[cpu].suspect) {
			close_clock(ctx, &clocks->each[cpu]);
			cpus_add(stopped, cpu);
		}
	}
}

void cpu_clocks_done(struct cpu_clocks *clocks, struct counter_ctx *ctx)
{
	for (size_t cpu = 0; cpu < clocks->capacity; cpu++)
		close_clock(ctx, &clocks->each[cpu]);
	free(clocks->each);
	*clocks = (struct cpu_clocks){ 0 };
}
