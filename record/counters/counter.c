// SPDX-License-Identifier: Apache-2.0
#include "record/counters/counter.h"

#include <assert.h>
#include <stdlib.h>

#define PACKAGE_UNKNOWN INT32_MIN

struct counter_slot {
	int fd; /* or -1 */
	bool leads;
	bool enabled;
	/*
	 * The gain is the descriptor's figures less these, modulo 2^64. A closed descriptor has
	 * figures of 0, as has a new one, so closing leaves the gain here with its sign changed.
	 */
	struct perf_values base;
};

_Static_assert(sizeof(struct counter_slot) <= COUNTER_FD_BYTES,
	       "--dry-run would understate the memory");

void counter_fail(struct counter_ctx *ctx, struct counter *counter, const char *operation, int code)
{
	journal_error(ctx->journal, kernel_now(ctx->kernel), counter->cgroup, counter->id,
		      operation, -code);
	counter->missing = true;
	counter->flawed |= counter->start_ns != 0;
}

void counter_fail_each(struct counter_ctx *ctx, struct counter *counters, enum count_method method,
		       const char *operation, int code)
{
	for_each_counter(counter, ctx, counters, method)
		counter_fail(ctx, counter, operation, code);
}

int counter_reserve(struct counter *counter, size_t slots)
{
	struct counter_slot *fds;

	if (slots <= counter->slots)
		return 0;
	fds = realloc(counter->fds, slots * sizeof(*fds));
	if (!fds)
		return -ENOMEM;
	counter->fds = fds;
	while (counter->slots < slots)
		fds[counter->slots++] = (struct counter_slot){ .fd = -1 };
	return 0;
}

int counter_fd(const struct counter *counter, uint32_t slot)
{
	return slot < counter->slots ? counter->fds[slot].fd : -1;
}

static bool is_open(const struct counter *counter, uint32_t slot)
{
	return counter_fd(counter, slot) >= 0;
}

static int open_event(struct counter_ctx *ctx, const struct counter *counter,
		      const struct event_part *part, int pid, int cpu, int group_fd)
{
	union event_attr attr;

	event_fill_attr(counter->event, part, group_fd < 0, &attr);
	return ctx->kernel->perf_open(ctx->kernel, &attr.attr, pid, cpu, group_fd,
				      cpu < 0 || pid < 0 ? 0 : PERF_FLAG_PID_CGROUP);
}

int counter_open(struct counter_ctx *ctx, struct counter *counter, const struct counter *leader,
		 uint32_t slot, const struct event_part *part, int pid, int cpu)
{
	struct counter_slot *cfd = &counter->fds[slot];
	bool joins = leader != counter && is_open(leader, slot) &&
		     (cpu >= 0 || leader->event->part_count == counter->event->part_count);
	int fd = -EINVAL;

	assert(slot < counter->slots && cfd->fd < 0);
	if (ctx->open_fds >= ctx->plan.max_fds + ctx->plan.shared_fds)
		return -EMFILE;
	if (joins)
		fd = open_event(ctx, counter, part, pid, cpu, leader->fds[slot].fd);
	cfd->leads = fd == -EINVAL;
	if (cfd->leads)
		fd = open_event(ctx, counter, part, pid, cpu, -1);
	if (fd < 0)
		return fd;
	cfd->fd = fd;
	cfd->enabled = !event_is_switched(counter->event, cfd->leads);
	counter->opened = true;
	ctx->open_fds++;
	return 0;
}

static void close_fd(struct counter_ctx *ctx, const struct counter *counter,
		     struct counter_slot *cfd)
{
	if (cfd->fd < 0)
		return;
	/* In old kernels a thread's event lives on in the children that inherited it. */
	if (counter->event->method == COUNT_BY_THREADS)
		ctx->kernel->ioctl(ctx->kernel, cfd->fd, PERF_EVENT_IOC_DISABLE, 0);
	ctx->kernel->close(ctx->kernel, cfd->fd);
	ctx->open_fds--;
	cfd->fd = -1;
}

static void drop_fd(struct counter_ctx *ctx, struct counter *counter, struct counter_slot *cfd,
		    const char *operation, int code)
{
	close_fd(ctx, counter, cfd);
	cfd->base = (struct perf_values){ 0 };
	counter_fail(ctx, counter, operation, code);
}

static void set_enabled(struct counter_ctx *ctx, struct counter *counter, struct counter_slot *cfd,
			bool enabled)
{
	int ret;

	if (cfd->fd < 0 || cfd->enabled == enabled)
		return;
	ret = ctx->kernel->ioctl(ctx->kernel, cfd->fd,
				 enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
	cfd->enabled = enabled;
	if (ret < 0)
		drop_fd(ctx, counter, cfd, enabled ? "enable counter" : "disable counter", ret);
}

void counter_start(struct counter_ctx *ctx, struct counter *counter, uint64_t now_ns)
{
	if (!counter->start_ns || counter->opened)
		counter->whole_ns = now_ns;
	if (!counter->start_ns)
		counter->start_ns = now_ns;
	counter->opened = false;
	counter->flawed |= counter->missing;
	for (uint32_t slot = 0; slot < counter->slots; slot++)
		set_enabled(ctx, counter, &counter->fds[slot], true);
}

static bool went_back(uint64_t gain)
{
	return gain > INT64_MAX;
}

/* What @cfd has gained since it was last asked. */
static struct perf_values take_gain(struct counter_ctx *ctx, struct counter *counter,
				    struct counter_slot *cfd)
{
	struct perf_values now = { 0 }, gain = { 0 };
	bool gauge = counter->event->traits.flags & COUNTER_GAUGE;

	if (cfd->fd >= 0) {
		ssize_t size = ctx->kernel->read(ctx->kernel, cfd->fd, &now, sizeof(now));

		/* A pinned event that got no counter reads as empty. */
		if (size != sizeof(now)) {
			drop_fd(ctx, counter, cfd, "read counter", size < 0 ? (int)size : -EBUSY);
			return gain;
		}
		counter->counted |= counter->start_ns != 0;
	}
	gain.value = gauge && cfd->fd >= 0 ? now.value : now.value - cfd->base.value;
	gain.enabled_ns = now.enabled_ns - cfd->base.enabled_ns;
	gain.running_ns = now.running_ns - cfd->base.running_ns;
	/* Old kernels can count an exiting child twice for a moment. */
	if (went_back(gain.value)) {
		now.value = cfd->fd >= 0 ? cfd->base.value : 0;
		gain.value = 0;
	}
	/* RHEL 7 keeps no proper time for a cgroup whose threads are in its children. */
	if (went_back(gain.enabled_ns) || went_back(gain.running_ns))
		gain.enabled_ns = gain.running_ns = 0;
	cfd->base = now;
	return gain;
}

void counter_stop(struct counter_ctx *ctx, struct counter *counter)
{
	counter->start_ns = 0;
	for (uint32_t slot = 0; slot < counter->slots; slot++) {
		set_enabled(ctx, counter, &counter->fds[slot], false);
		take_gain(ctx, counter, &counter->fds[slot]);
	}
}

void counter_retire(struct counter_ctx *ctx, struct counter *counter, uint32_t first, uint32_t end)
{
	for (uint32_t slot = first; slot < end && slot < counter->slots; slot++) {
		struct counter_slot *cfd = &counter->fds[slot];
		struct perf_values gain;

		if (cfd->fd < 0)
			continue;
		gain = take_gain(ctx, counter, cfd);
		close_fd(ctx, counter, cfd);
		cfd->base = (struct perf_values){ -gain.value, -gain.enabled_ns, -gain.running_ns };
	}
}

void counter_retire_orphans(struct counter_ctx *ctx, struct counter *counter,
			    const struct counter *leader)
{
	for (uint32_t slot = 0; leader->missing && slot < counter->slots; slot++) {
		if (is_open(counter, slot) && !counter->fds[slot].leads && !is_open(leader, slot)) {
			counter_retire(ctx, counter, slot, slot + 1);
			counter->missing = true;
		}
	}
}

void counter_release(struct counter_ctx *ctx, struct counter *counter)
{
	for (uint32_t slot = 0; slot < counter->slots; slot++)
		close_fd(ctx, counter, &counter->fds[slot]);
	free(counter->fds);
	*counter = (struct counter){ .event = counter->event,
				     .cgroup = counter->cgroup,
				     .id = counter->id };
}

static int32_t package_of(const struct counter_ctx *ctx, uint32_t cpu)
{
	return cpu < ctx->package_capacity ? ctx->packages[cpu] : PACKAGE_UNKNOWN;
}

/*
 * Every CPU of a package sees the same figure, but only while the cgroup runs there. So all are
 * opened, and the one on which it ran longest speaks for the package.
 */
static void keep_for_package(struct counter_ctx *ctx, struct counter *counter, uint32_t *count,
			     const struct reading *reading)
{
	int32_t package = package_of(ctx, reading->cpu);
	uint32_t i = 0;

	if (!reading->running_ns && counter->event->traits.flags & COUNTER_GAUGE)
		return; /* a stale level */
	counter->flawed |= package == PACKAGE_UNKNOWN;
	while (i < *count && package_of(ctx, ctx->readings[i].cpu) != package)
		i++;
	if (i == *count)
		ctx->readings[(*count)++] = *reading;
	else if (reading->running_ns > ctx->readings[i].running_ns)
		ctx->readings[i] = *reading;
}

/* The threads make one reading. Each kind of core saw the whole of their enabled time. */
static void keep_for_threads(struct counter_ctx *ctx, const struct counter *counter,
			     uint32_t *count, const struct reading *reading)
{
	struct reading *sum = ctx->readings;

	if (!*count)
		*sum = (struct reading){ 0 };
	*count = 1;
	sum->value += reading->value;
	sum->running_ns += reading->running_ns;
	/* Old kernels let the two times of inherited events drift apart, which would pass for
	 * multiplexing. */
	if (!counter->event->competes)
		sum->enabled_ns += reading->running_ns;
	else if (reading->cpu % counter->event->part_count == 0)
		sum->enabled_ns += reading->enabled_ns;
}

void counter_read(struct counter_ctx *ctx, struct counter *counter, struct record_counts *counts)
{
	const struct evsel *event = counter->event;
	size_t room = event->method == COUNT_BY_THREADS ? 1 : counter->slots;
	bool has_room = array_reserve(&ctx->readings, &ctx->reading_capacity, room) >= 0;

	counts->count = 0;
	for (uint32_t slot = 0; slot < counter->slots; slot++) {
		struct perf_values gain = take_gain(ctx, counter, &counter->fds[slot]);
		struct reading reading = { slot, gain.value, gain.enabled_ns, gain.running_ns };

		if (!has_room || (!gain.value && !gain.enabled_ns && !gain.running_ns))
			continue;
		if (event->method == COUNT_BY_THREADS)
			keep_for_threads(ctx, counter, &counts->count, &reading);
		else if (event->traits.flags & COUNTER_PER_PACKAGE)
			keep_for_package(ctx, counter, &counts->count, &reading);
		else
			ctx->readings[counts->count++] = reading;
	}
	if (!has_room)
		counter_fail(ctx, counter, "read counter", -ENOMEM);
	counts->readings = ctx->readings;
	if (counter->flawed && !(counter->counted && has_room))
		counts->status = counter->missing ? COUNTS_FAILED : COUNTS_NOT_COUNTED;
	else
		counts->status =
			counter->flawed || event->incomplete ? COUNTS_PARTIAL : COUNTS_READ;
	counter->flawed = counter->counted = false;
}

void counter_ctx_read_packages(struct counter_ctx *ctx)
{
	const struct counter_plan *plan = &ctx->plan;
	size_t known = ctx->package_capacity;
	uint32_t flags = 0;

	for (size_t i = 0; i < plan->list.count; i++)
		flags |= plan->list.events[i].traits.flags;
	if (!(flags & COUNTER_PER_PACKAGE) ||
	    array_reserve(&ctx->packages, &ctx->package_capacity, plan->online.end) < 0)
		return;
	for (uint32_t cpu = 0; cpu < ctx->package_capacity; cpu++) {
		long long id;

		/* An offline CPU has no topology, but may still have a reading. */
		if (cpus_has(&plan->online, cpu) &&
		    kernel_read_number(ctx->kernel, &id,
				       "/sys/devices/system/cpu/cpu%u/topology/physical_package_id",
				       cpu) >= 0)
			ctx->packages[cpu] = (int32_t)id;
		else if (cpu >= known)
			ctx->packages[cpu] = PACKAGE_UNKNOWN;
	}
}

void counter_ctx_done(struct counter_ctx *ctx)
{
	assert(!ctx->open_fds);
	counter_plan_done(&ctx->plan);
	free(ctx->packages);
	free(ctx->readings);
}
