// SPDX-License-Identifier: Apache-2.0
#include "record/counters/tally.h"

#include <stdlib.h>

#define PACKAGE_UNKNOWN INT32_MIN

/* In the order in which the kernel returns them. */
struct figures {
	uint64_t value;
	uint64_t enabled_ns;
	uint64_t running_ns;
};

struct probe {
	int fd; /* or -1 */
	bool leads;
	bool enabled;
	/*
	 * The gain is the descriptor's figures less these, modulo 2^64. A closed descriptor has
	 * figures of 0, as has a new one, so closing leaves the gain here with its sign changed.
	 */
	struct figures base;
};

_Static_assert(sizeof(struct probe) <= PROBE_BYTES, "--dry-run would understate the memory");

void tally_fail(struct meter *meter, struct tally *tally, const char *operation, int code)
{
	journal_error(meter->journal, kernel_now(meter->kernel), tally->cgroup, tally->counter,
		      operation, -code);
	tally->missing = true;
	tally->flawed |= tally->start_ns != 0;
}

int tally_reserve(struct tally *tally, size_t slots)
{
	struct probe *probes;

	if (slots <= tally->slots)
		return 0;
	probes = realloc(tally->probes, slots * sizeof(*probes));
	if (!probes)
		return -ENOMEM;
	tally->probes = probes;
	while (tally->slots < slots)
		probes[tally->slots++] = (struct probe){ .fd = -1 };
	return 0;
}

bool tally_is_open(const struct tally *tally, uint32_t slot)
{
	return slot < tally->slots && tally->probes[slot].fd >= 0;
}

static int open_event(struct meter *meter, const struct tally *tally, const struct event_part *part,
		      int pid, int cpu, int group_fd)
{
	union event_attr attr;

	event_fill_attr(tally->event, part, group_fd < 0, &attr);
	return meter->kernel->perf_open(meter->kernel, &attr.attr, pid, cpu, group_fd,
					cpu < 0 ? 0 : PERF_FLAG_PID_CGROUP);
}

int tally_open(struct meter *meter, struct tally *tally, const struct tally *leader, uint32_t slot,
	       const struct event_part *part, int pid, int cpu)
{
	struct probe *probe = &tally->probes[slot];
	bool joins = leader != tally && tally_is_open(leader, slot) &&
		     (cpu >= 0 || leader->event->part_count == tally->event->part_count);
	int fd = -EINVAL;

	if (meter->open_fds >= meter->plan.max_fds)
		return -EMFILE;
	if (joins)
		fd = open_event(meter, tally, part, pid, cpu, leader->probes[slot].fd);
	probe->leads = fd == -EINVAL;
	if (probe->leads)
		fd = open_event(meter, tally, part, pid, cpu, -1);
	if (fd < 0)
		return fd;
	probe->fd = fd;
	probe->enabled = !event_is_switched(tally->event, probe->leads);
	tally->opened = true;
	meter->open_fds++;
	return 0;
}

static void close_probe(struct meter *meter, const struct tally *tally, struct probe *probe)
{
	if (probe->fd < 0)
		return;
	/* In old kernels a thread's event lives on in the children that inherited it. */
	if (tally->event->method == COUNT_BY_THREADS)
		meter->kernel->ioctl(meter->kernel, probe->fd, PERF_EVENT_IOC_DISABLE, 0);
	meter->kernel->close(meter->kernel, probe->fd);
	meter->open_fds--;
	probe->fd = -1;
}

static void drop_probe(struct meter *meter, struct tally *tally, struct probe *probe,
		       const char *operation, int code)
{
	close_probe(meter, tally, probe);
	probe->base = (struct figures){ 0 };
	tally_fail(meter, tally, operation, code);
}

static void set_enabled(struct meter *meter, struct tally *tally, struct probe *probe, bool enabled)
{
	int ret;

	if (probe->fd < 0 || probe->enabled == enabled)
		return;
	ret = meter->kernel->ioctl(meter->kernel, probe->fd,
				   enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
	probe->enabled = enabled;
	if (ret < 0)
		drop_probe(meter, tally, probe, enabled ? "enable counter" : "disable counter",
			   ret);
}

void tally_start(struct meter *meter, struct tally *tally, uint64_t now_ns)
{
	if (!tally->start_ns || tally->opened)
		tally->whole_ns = now_ns;
	if (!tally->start_ns)
		tally->start_ns = now_ns;
	tally->opened = false;
	tally->flawed |= tally->missing;
	for (uint32_t slot = 0; slot < tally->slots; slot++)
		set_enabled(meter, tally, &tally->probes[slot], true);
}

static bool went_back(uint64_t gain)
{
	return gain > INT64_MAX;
}

/* What @probe has gained since it was last asked. */
static struct figures take_gain(struct meter *meter, struct tally *tally, struct probe *probe)
{
	struct figures now = { 0 }, gain = { 0 };
	bool gauge = tally->event->traits.flags & COUNTER_GAUGE;

	if (probe->fd >= 0) {
		ssize_t size = meter->kernel->read(meter->kernel, probe->fd, &now, sizeof(now));

		/* A pinned event that got no counter reads as empty. */
		if (size != sizeof(now)) {
			drop_probe(meter, tally, probe, "read counter",
				   size < 0 ? (int)size : -EBUSY);
			return gain;
		}
		tally->counted |= tally->start_ns != 0;
	}
	gain.value = gauge && probe->fd >= 0 ? now.value : now.value - probe->base.value;
	gain.enabled_ns = now.enabled_ns - probe->base.enabled_ns;
	gain.running_ns = now.running_ns - probe->base.running_ns;
	/* Old kernels can count an exiting child twice for a moment. */
	if (went_back(gain.value)) {
		now.value = probe->fd >= 0 ? probe->base.value : 0;
		gain.value = 0;
	}
	/* RHEL 7 keeps no proper time for a cgroup whose threads are in its children. */
	if (went_back(gain.enabled_ns) || went_back(gain.running_ns))
		gain.enabled_ns = gain.running_ns = 0;
	probe->base = now;
	return gain;
}

void tally_stop(struct meter *meter, struct tally *tally)
{
	tally->start_ns = 0;
	for (uint32_t slot = 0; slot < tally->slots; slot++) {
		set_enabled(meter, tally, &tally->probes[slot], false);
		take_gain(meter, tally, &tally->probes[slot]);
	}
}

void tally_retire(struct meter *meter, struct tally *tally, uint32_t first, uint32_t end)
{
	for (uint32_t slot = first; slot < end && slot < tally->slots; slot++) {
		struct probe *probe = &tally->probes[slot];
		struct figures gain;

		if (probe->fd < 0)
			continue;
		gain = take_gain(meter, tally, probe);
		close_probe(meter, tally, probe);
		probe->base = (struct figures){ -gain.value, -gain.enabled_ns, -gain.running_ns };
	}
}

void tally_retire_orphans(struct meter *meter, struct tally *tally, const struct tally *leader)
{
	for (uint32_t slot = 0; leader->missing && slot < tally->slots; slot++) {
		if (tally_is_open(tally, slot) && !tally->probes[slot].leads &&
		    !tally_is_open(leader, slot)) {
			tally_retire(meter, tally, slot, slot + 1);
			tally->missing = true;
		}
	}
}

void tally_release(struct meter *meter, struct tally *tally)
{
	for (uint32_t slot = 0; slot < tally->slots; slot++)
		close_probe(meter, tally, &tally->probes[slot]);
	free(tally->probes);
	*tally = (struct tally){ .event = tally->event,
				 .cgroup = tally->cgroup,
				 .counter = tally->counter };
}

static int32_t package_of(const struct meter *meter, uint32_t cpu)
{
	return cpu < meter->package_capacity ? meter->packages[cpu] : PACKAGE_UNKNOWN;
}

/*
 * Every CPU of a package sees the same figure, but only while the cgroup runs there. So all are
 * opened, and the one on which it ran longest speaks for the package.
 */
static void keep_for_package(struct meter *meter, struct tally *tally, uint32_t *count,
			     const struct reading *reading)
{
	int32_t package = package_of(meter, reading->cpu);
	uint32_t i = 0;

	if (!reading->running_ns && tally->event->traits.flags & COUNTER_GAUGE)
		return; /* a stale level */
	tally->flawed |= package == PACKAGE_UNKNOWN;
	while (i < *count && package_of(meter, meter->readings[i].cpu) != package)
		i++;
	if (i == *count)
		meter->readings[(*count)++] = *reading;
	else if (reading->running_ns > meter->readings[i].running_ns)
		meter->readings[i] = *reading;
}

/* The threads make one reading. Each kind of core saw the whole of their enabled time. */
static void keep_for_threads(struct meter *meter, const struct tally *tally, uint32_t *count,
			     const struct reading *reading)
{
	struct reading *sum = meter->readings;

	if (!*count)
		*sum = (struct reading){ 0 };
	*count = 1;
	sum->value += reading->value;
	sum->running_ns += reading->running_ns;
	/* Old kernels let the two times of inherited events drift apart, which would pass for
	 * multiplexing. */
	if (!tally->event->competes)
		sum->enabled_ns += reading->running_ns;
	else if (reading->cpu % tally->event->part_count == 0)
		sum->enabled_ns += reading->enabled_ns;
}

void tally_read(struct meter *meter, struct tally *tally, struct record_counts *counts)
{
	const struct counter_event *event = tally->event;
	size_t room = event->method == COUNT_BY_THREADS ? 1 : tally->slots;
	bool has_room = array_reserve(&meter->readings, &meter->reading_capacity, room) >= 0;

	counts->count = 0;
	for (uint32_t slot = 0; slot < tally->slots; slot++) {
		struct figures gain = take_gain(meter, tally, &tally->probes[slot]);
		struct reading reading = { slot, gain.value, gain.enabled_ns, gain.running_ns };

		if (!has_room || (!gain.value && !gain.enabled_ns && !gain.running_ns))
			continue;
		if (event->method == COUNT_BY_THREADS)
			keep_for_threads(meter, tally, &counts->count, &reading);
		else if (event->traits.flags & COUNTER_PER_PACKAGE)
			keep_for_package(meter, tally, &counts->count, &reading);
		else
			meter->readings[counts->count++] = reading;
	}
	if (!has_room)
		tally_fail(meter, tally, "read counter", -ENOMEM);
	counts->readings = meter->readings;
	if (tally->flawed && !(tally->counted && has_room))
		counts->status = tally->missing ? COUNTS_FAILED : COUNTS_NOT_COUNTED;
	else
		counts->status = tally->flawed || event->incomplete ? COUNTS_PARTIAL : COUNTS_READ;
	tally->flawed = tally->counted = false;
}

void meter_read_packages(struct meter *meter)
{
	const struct counter_plan *plan = &meter->plan;
	size_t known = meter->package_capacity;
	uint32_t flags = 0;

	for (size_t i = 0; i < plan->list.count; i++)
		flags |= plan->list.events[i].traits.flags;
	if (!(flags & COUNTER_PER_PACKAGE) ||
	    array_reserve(&meter->packages, &meter->package_capacity, plan->online.end) < 0)
		return;
	for (uint32_t cpu = 0; cpu < meter->package_capacity; cpu++) {
		long long id;

		/* An offline CPU has no topology, but may still have a reading. */
		if (cpus_has(&plan->online, cpu) &&
		    kernel_read_number(meter->kernel, &id,
				       "/sys/devices/system/cpu/cpu%u/topology/physical_package_id",
				       cpu) >= 0)
			meter->packages[cpu] = (int32_t)id;
		else if (cpu >= known)
			meter->packages[cpu] = PACKAGE_UNKNOWN;
	}
}

void meter_done(struct meter *meter)
{
	counter_plan_done(&meter->plan);
	free(meter->packages);
	free(meter->readings);
}
