// SPDX-License-Identifier: Apache-2.0
#include "record/counters/plan.h"

#include <stdlib.h>

#include "format/base/text.h"
#include "format/base/units.h"
#include "format/kernel/event_names.h"

#define RELEASE(major, minor, patch) ((major) << 16 | (minor) << 8 | (patch))
/* Every PMU has this many counters. */
#define SURE_COUNTERS 2

/*
 * Probing for these would take a cgroup of our own and luck with a race, and might hang or spoil
 * somebody's trace. RHEL 6 has the first three and RHEL 7 none; kernels in between get the
 * cautious answer.
 */
static const struct {
	unsigned long before;
	bool has_controller;
	uint32_t quirks;
} quirk_table[] = {
	{ RELEASE(3, 10, 0), true, QUIRK_SELF_ONLY | QUIRK_BLOCKS_RMDIR | QUIRK_HIDES_SWITCHES },
	{ RELEASE(2, 6, 37), false, QUIRK_INHERIT_RACE },
	{ RELEASE(4, 2, 0), true, QUIRK_CHARGES_MOVER },
	{ RELEASE(4, 2, 0), false, QUIRK_CHARGES_MOVER },
};

static unsigned long parse_release(char *text)
{
	unsigned long release = 0;

	for (int part = 0; part < 3; part++) {
		release = release << 8 | min_u64(strtoul(text, &text, 10), UINT8_MAX);
		text += *text == '.';
	}
	return release;
}

static int read_quirks(struct counter_plan *plan, struct kernel *kernel, struct error *err)
{
	static const char path[] = "/proc/sys/kernel/osrelease";
	struct buf text = { 0 };
	int ret = kernel_read_file(kernel, &text, path);

	for (size_t i = 0; ret >= 0 && i < ARRAY_SIZE(quirk_table); i++) {
		if (parse_release((char *)text.data) < quirk_table[i].before &&
		    plan->can_count_cgroups == quirk_table[i].has_controller)
			plan->quirks |= quirk_table[i].quirks;
	}
	buf_done(&text);
	return ret < 0 && ret != -ENOENT ? error_from_code(err, ret, "cannot read %s", path) : 0;
}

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
static int open_trial(const struct counter_event *event, const struct event_part *part,
		      struct kernel *kernel, int cpu, int group_fd)
{
	union event_attr attr;

	event_fill_attr(event, part, group_fd < 0, &attr);
	attr.attr.inherit = 0;
	return kernel->perf_open(kernel, &attr.attr, -1, cpu, group_fd, 0);
}

static int try_part(const struct counter_event *event, struct event_part *part,
		    struct kernel *kernel, int cpu)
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

int counter_event_try(struct counter_event *event, struct kernel *kernel, const struct cpus *online)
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

static int explain_refusal(const struct counter_event *event, struct kernel *kernel, int code,
			   struct error *err)
{
	long long paranoid;

	if (kernel_read_number(kernel, &paranoid, "/proc/sys/kernel/perf_event_paranoid") >= 0 &&
	    paranoid > 0)
		return error_set(
			err, code,
			"not permitted to count %s: kernel.perf_event_paranoid is %lld; run as root, grant %s, or lower it to 0",
			event->name, paranoid,
			paranoid > 2 ? "CAP_SYS_ADMIN" : "CAP_PERFMON or CAP_SYS_ADMIN");
	return error_set(
		err, code,
		"not permitted to count %s: run as root or grant CAP_PERFMON or CAP_SYS_ADMIN, and let any seccomp filter or security module allow perf_event_open",
		event->name);
}

/* Whether the kernel keeps it apart from software events and tracepoints. */
static bool on_core_pmu(const struct counter_event *event)
{
	uint32_t type = event->parts->type;

	return type == PERF_TYPE_HARDWARE || type == PERF_TYPE_HW_CACHE || type == PERF_TYPE_RAW;
}

static bool trace_tells(const struct counter_event *event)
{
	uint64_t config = event->parts->config[0];

	return generic_event_find(event->name) && event->parts->type == PERF_TYPE_SOFTWARE &&
	       (config == PERF_COUNT_SW_CPU_CLOCK || config == PERF_COUNT_SW_TASK_CLOCK ||
		config == PERF_COUNT_SW_CONTEXT_SWITCHES || config == PERF_COUNT_SW_CPU_MIGRATIONS);
}

static enum count_method choose_method(const struct counter_plan *plan,
				       const struct counter_event *event, bool tracing)
{
	if (tracing && plan->quirks & QUIRK_CHARGES_MOVER && trace_tells(event) &&
	    event->parts->config[0] == PERF_COUNT_SW_CPU_MIGRATIONS)
		return COUNT_BY_TRACE;
	if (plan->can_count_cgroups) {
		if (!tracing || !(plan->quirks & QUIRK_HIDES_SWITCHES) || on_core_pmu(event))
			return COUNT_BY_CGROUP;
		if (trace_tells(event))
			return COUNT_BY_TRACE;
	}
	/* What threads share in a package cannot be added up over them. */
	return event->traits.flags & COUNTER_PER_PACKAGE ? COUNT_NOT_POSSIBLE : COUNT_BY_THREADS;
}

static bool is_opened(const struct counter_event *event)
{
	return event->method == COUNT_BY_CGROUP || event->method == COUNT_BY_THREADS;
}

/* Whether the PMU takes the events from @first to @end that @first leads, all at once. */
static int group_fits(const struct counter_plan *plan, struct kernel *kernel, size_t first,
		      size_t end)
{
	const struct counter_event *events = plan->list.events;
	int cpu = first_cpu(events[first].parts, &plan->online);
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

/* Of the events from @first to @end, those that are counted like the first one opened stay. */
static int settle_group(struct counter_plan *plan, struct kernel *kernel, size_t first, size_t end,
			struct error *err)
{
	struct counter_event *events = plan->list.events;
	uint32_t modifiers = 0;
	size_t leader = first;
	int ret;

	while (leader < end - 1 && !is_opened(&events[leader]))
		leader++;
	for (size_t i = first; i < end; i++) {
		bool stays = i > leader && events[i].method == events[leader].method;

		events[i].leader = (uint32_t)(stays ? leader : i);
		modifiers |= events[i].modifiers;
	}
	if (leader == end - 1)
		return 0;
	ret = group_fits(plan, kernel, leader, end);
	if (ret)
		return ret < 0 ? error_nomem(err) : 0;
	if (!(modifiers & MODIFIER_WEAK))
		return error_set(
			err, -EINVAL,
			"the group from %s to %s cannot be counted all at once on this host; split it, or let it be split with {...}:W",
			events[first].name, events[end - 1].name);
	for (size_t i = first; i < end; i++)
		events[i].leader = (uint32_t)i;
	return 0;
}

static int settle_groups(struct counter_plan *plan, struct kernel *kernel, struct error *err)
{
	const struct event_list *list = &plan->list;
	int ret = 0;

	for (size_t first = 0, end = 0; ret >= 0 && first < list->count; first = end) {
		while (end < list->count && list->events[end].leader == first)
			end++;
		ret = settle_group(plan, kernel, first, end, err);
	}
	return ret;
}

/*
 * Software events never compete for a counter, so putting them in one group changes no count.
 * At each switch between cgroups the kernel then has one group to find instead of several.
 */
static void group_software_events(struct event_list *list)
{
	size_t leader = SIZE_MAX;

	for (size_t i = 0; i < list->count; i++) {
		struct counter_event *event = &list->events[i];
		bool grouped = event->leader != i;

		for (size_t j = i + 1; !grouped && j < list->count; j++)
			grouped = list->events[j].leader == i;
		if (grouped || event->method != COUNT_BY_CGROUP ||
		    event->parts->type != PERF_TYPE_SOFTWARE ||
		    event->modifiers & (MODIFIER_PINNED | MODIFIER_EXCLUSIVE))
			continue;
		leader = min_u64(leader, i);
		event->leader = (uint32_t)leader;
	}
}

/* A thread with just one group of events has nothing to rotate. */
static void group_thread_events(struct event_list *list)
{
	size_t leader = SIZE_MAX, hardware = 0;

	for (size_t i = 0; i < list->count; i++)
		hardware += is_opened(&list->events[i]) && on_core_pmu(&list->events[i]);
	for (size_t i = 0; i < list->count; i++) {
		if (!is_opened(&list->events[i]))
			continue;
		leader = min_u64(leader, i);
		/* Such a kernel accepts a group that is too large, and then never counts it. */
		if (hardware > SURE_COUNTERS)
			list->events[i].incomplete = true;
		else
			list->events[i].leader = (uint32_t)leader;
	}
}

static void mark_competitors(struct event_list *list)
{
	for (size_t i = 0; i < list->count; i++) {
		uint32_t type = list->events[i].parts->type;

		if (type != PERF_TYPE_SOFTWARE && type != PERF_TYPE_TRACEPOINT)
			list->events[list->events[i].leader].competes = true;
	}
	for (size_t i = 0; i < list->count; i++)
		list->events[i].competes = list->events[list->events[i].leader].competes;
}

static void count_fds(struct counter_plan *plan)
{
	plan->fds_per_cgroup = plan->fds_per_thread = 0;
	for (size_t i = 0; i < plan->list.count; i++) {
		const struct counter_event *event = &plan->list.events[i];

		if (event->method == COUNT_BY_THREADS)
			plan->fds_per_thread += event->part_count;
		for (uint32_t cpu = 0; event->method == COUNT_BY_CGROUP && cpu < plan->online.end;
		     cpu++)
			plan->fds_per_cgroup +=
				cpus_has(&plan->online, cpu) && counter_event_part_on(event, cpu);
	}
	plan->sentries = plan->fds_per_cgroup ? cpus_count(&plan->online) : 0;
	if (plan->sentries + plan->fds_per_cgroup + plan->fds_per_thread > plan->allowed_fds)
		plan->sentries = 0;
	plan->max_fds = plan->allowed_fds - plan->sentries;
}

void counter_plan_set_cpus(struct counter_plan *plan, struct kernel *kernel,
			   const struct cpus *online)
{
	plan->online = *online;
	for (size_t i = 0; i < plan->list.count; i++) {
		for (uint32_t p = 0; p < plan->list.events[i].part_count; p++)
			event_part_refresh(&plan->list.events[i].parts[p], kernel);
	}
	count_fds(plan);
}

static const char *describe(const struct counter_event *event)
{
	switch (event->method) {
	case COUNT_BY_CGROUP:
		return event->incomplete ?
			       "not supported on every kind of core, so always partial" :
			       "counted for each cgroup on each CPU";
	case COUNT_BY_THREADS:
		return event->incomplete ?
			       "counted for each thread, and always partial: ask for fewer hardware events" :
			       "counted for each thread";
	case COUNT_BY_TRACE:
		return "taken from the trace";
	case COUNT_NOT_SUPPORTED:
		return "not supported on this host";
	default:
		return "not counted: it needs the perf_event controller, and on RHEL 6 --sched off";
	}
}

static int choose_methods(struct counter_plan *plan, struct kernel *kernel,
			  const struct counters_config *config, struct error *err)
{
	for (size_t i = 0; i < plan->list.count; i++) {
		struct counter_event *event = &plan->list.events[i];
		int ret = counter_event_try(event, kernel, &plan->online);

		if (ret < 0)
			return explain_refusal(event, kernel, ret, err);
		event->method =
			ret ? choose_method(plan, event, config->tracing) : COUNT_NOT_SUPPORTED;
	}
	return 0;
}

static void print_notices(const struct event_list *list)
{
	for (size_t i = 0; i < list->count; i++) {
		if (list->events[i].incomplete || list->events[i].method == COUNT_NOT_POSSIBLE)
			message("%s is %s", list->events[i].name, describe(&list->events[i]));
	}
}

int counter_plan_init(struct counter_plan *plan, struct kernel *kernel,
		      const struct counters_config *config, struct error *err)
{
	int ret = event_list_parse(&plan->list, kernel, config->tracefs, config->specs,
				   config->spec_count, err);

	plan->allowed_fds = config->max_fds;
	plan->can_count_cgroups = config->can_count_cgroups;
	if (ret < 0 || !plan->list.count)
		return ret;
	ret = cpus_read(&plan->online, kernel, CPUS_ONLINE);
	if (ret < 0)
		return error_from_code(err, ret, "cannot read " CPUS_ONLINE);
	ret = read_quirks(plan, kernel, err);
	if (ret >= 0)
		ret = choose_methods(plan, kernel, config, err);
	if (ret >= 0)
		ret = settle_groups(plan, kernel, err);
	if (ret < 0)
		return ret;
	group_software_events(&plan->list);
	if (plan->quirks & QUIRK_INHERIT_RACE)
		group_thread_events(&plan->list);
	mark_competitors(&plan->list);
	if (config->spec_count && !config->quiet)
		print_notices(&plan->list);
	count_fds(plan);
	if (plan->fds_per_cgroup + plan->fds_per_thread > plan->max_fds)
		return error_set(
			err, -EINVAL,
			"counting even one cgroup takes %zu descriptors on %u CPUs, and only %zu are allowed; raise --max-fds or the hard limit (ulimit -Hn), or count fewer events",
			plan->fds_per_cgroup + plan->fds_per_thread, cpus_count(&plan->online),
			plan->max_fds);
	return 0;
}

void counter_plan_done(struct counter_plan *plan)
{
	event_list_done(&plan->list);
}

void counter_plan_print(const struct counter_plan *plan, size_t cgroups, size_t bytes_each,
			FILE *out)
{
	size_t each = plan->fds_per_cgroup, at_once = each ? plan->max_fds / each : cgroups;

	fprintf(out, "events:%s\n", plan->list.count ? "" : " none");
	for (size_t i = 0; i < plan->list.count; i++) {
		const struct counter_event *event = &plan->list.events[i];

		fputs("  ", out);
		text_print(out, event->name);
		fprintf(out, "%*s  %s\n", (int)sub_or_zero(24, strlen(event->name)), "",
			describe(event));
	}
	if (!each && !plan->fds_per_thread)
		return;
	fprintf(out, "counter descriptors: %zu for each of %zu cgroups = %llu", each, cgroups,
		(unsigned long long)each * cgroups);
	if (plan->fds_per_thread)
		fprintf(out, ", and %zu for each thread", plan->fds_per_thread);
	fprintf(out, ", plus %zu; at most %zu\n", plan->sentries, plan->allowed_fds);
	if (at_once < cgroups)
		fprintf(out,
			"  cgroups take turns: %zu at a time, each at least once in %zu windows\n",
			at_once, (cgroups + at_once - 1) / at_once);
	at_once = min_u64(at_once, cgroups);
	fprintf(out, "counter memory: %s, and about %s in the kernel\n",
		units_size((uint64_t)bytes_each * cgroups + (uint64_t)PROBE_BYTES * each * at_once)
			.s,
		units_size((uint64_t)KERNEL_BYTES_PER_FD * each * at_once).s);
}
