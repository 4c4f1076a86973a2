// SPDX-License-Identifier: Apache-2.0
#include "record/counters/plan.h"

#include <stdlib.h>

#include "format/base/text.h"
#include "format/base/units.h"
#include "format/kernel/event_names.h"
#include "format/record.h"
#include "record/counters/events/groups.h"
#include "record/counters/events/trial.h"

#define RELEASE(major, minor, patch) ((major) << 16 | (minor) << 8 | (patch))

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
	{ RELEASE(6, 1, 0), true, QUIRK_BPF_WARNS },
	{ RELEASE(6, 1, 0), false, QUIRK_BPF_WARNS },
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

static int explain_refusal(const struct evsel *event, struct kernel *kernel, int code,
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

static bool trace_tells(const struct evsel *event)
{
	uint64_t config = event->parts->config[0];

	return generic_event_find(event->name) && event->parts->type == PERF_TYPE_SOFTWARE &&
	       (config == PERF_COUNT_SW_CPU_CLOCK || config == PERF_COUNT_SW_TASK_CLOCK ||
		config == PERF_COUNT_SW_CONTEXT_SWITCHES || config == PERF_COUNT_SW_CPU_MIGRATIONS);
}

static enum count_method choose_method(const struct counter_plan *plan, const struct evsel *event,
				       bool tracing, bool share)
{
	/* What belongs to a package is a level or is seen from many CPUs, so it has no gains to
	 * credit. */
	if (share && !(event->traits.flags & COUNTER_PER_PACKAGE))
		return COUNT_SHARED;
	if (tracing && plan->quirks & QUIRK_CHARGES_MOVER && trace_tells(event) &&
	    event->parts->config[0] == PERF_COUNT_SW_CPU_MIGRATIONS)
		return COUNT_BY_TRACE;
	if (plan->can_count_cgroups) {
		if (!tracing || !(plan->quirks & QUIRK_HIDES_SWITCHES) || evsel_on_core_pmu(event))
			return COUNT_BY_CGROUP;
		if (trace_tells(event))
			return COUNT_BY_TRACE;
	}
	/* What threads share in a package cannot be added up over them. */
	return event->traits.flags & COUNTER_PER_PACKAGE ? COUNT_NOT_POSSIBLE : COUNT_BY_THREADS;
}

static size_t count_cpus(const struct counter_plan *plan, const struct evsel *event)
{
	size_t count = 0;

	for (uint32_t cpu = 0; cpu < plan->online.end; cpu++)
		count += cpus_has(&plan->online, cpu) && evsel_part_on(event, cpu);
	return count;
}

/* What counting just one cgroup takes. */
static size_t least_fds(const struct counter_plan *plan)
{
	return plan->shared_fds + plan->fds_per_cgroup + plan->fds_per_thread;
}

static void count_fds(struct counter_plan *plan)
{
	plan->shared_fds = plan->fds_per_cgroup = plan->fds_per_thread = 0;
	for (size_t i = 0; i < plan->list.count; i++) {
		const struct evsel *event = &plan->list.events[i];

		if (event->method == COUNT_BY_THREADS)
			plan->fds_per_thread += event->part_count;
		else if (event->method == COUNT_BY_CGROUP)
			plan->fds_per_cgroup += count_cpus(plan, event);
		else if (event->method == COUNT_SHARED && evsel_has_fd(event))
			plan->shared_fds += count_cpus(plan, event);
	}
	plan->cpu_clocks = plan->fds_per_cgroup || plan->shares ? cpus_count(&plan->online) : 0;
	if (plan->cpu_clocks + least_fds(plan) > plan->allowed_fds)
		plan->cpu_clocks = 0;
	plan->max_fds = sub_or_zero(plan->allowed_fds, plan->cpu_clocks + plan->shared_fds);
}

/* Returns what BPF can count in place of the event at @index, or OWN_COUNTS. */
static enum own_count own_count_of(const struct event_list *list, size_t index)
{
	const struct evsel *event = &list->events[index];

	if (event->parts->type != PERF_TYPE_SOFTWARE || event->modifiers || groups_has(list, index))
		return OWN_COUNTS;
	switch (event->parts->config[0]) {
	case PERF_COUNT_SW_CPU_CLOCK:
	case PERF_COUNT_SW_TASK_CLOCK:
		return OWN_CLOCK;
	case PERF_COUNT_SW_CONTEXT_SWITCHES:
		return OWN_SWITCHES;
	case PERF_COUNT_SW_CPU_MIGRATIONS:
		return OWN_MIGRATIONS;
	case PERF_COUNT_SW_PAGE_FAULTS:
		return OWN_FAULTS;
	default:
		return OWN_COUNTS;
	}
}

static int assign_slots(struct counter_plan *plan, struct error *err)
{
	bool called[OWN_COUNTS] = { false };

	for (size_t i = 0; i < plan->list.count; i++) {
		struct evsel *event = &plan->list.events[i];

		if (event->method != COUNT_SHARED)
			continue;
		plan->shares = true;
		event->own = own_count_of(&plan->list, i);
		/* A second event that called the same program would count each occurrence twice. */
		if (event->own == OWN_COUNTS || called[event->own])
			event->slot = ++plan->shared_reads;
		else
			called[event->own] = evsel_calls_bpf(event);
	}
	if (plan->shared_reads > SHARED_MAX_READS)
		return error_set(err, -EOPNOTSUPP, "at most %d events can be shared",
				 SHARED_MAX_READS);
	return 0;
}

static int check_sharing(const struct counter_plan *plan, const struct counters_config *config,
			 struct error *err)
{
	if (plan->quirks & QUIRK_BPF_WARNS)
		return error_set(err, -EOPNOTSUPP, "sharing needs Linux 6.1");
	if (config->hierarchy == HIERARCHY_OTHER)
		return error_set(
			err, -EOPNOTSUPP,
			"sharing needs cgroups of v2, or of v1's perf_event or cpu hierarchy");
	return 0;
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

static const char *describe(const struct evsel *event)
{
	if (event->starved)
		return "not counted, nor is its group, while too few counters are free: split the group, "
		       "let it be split with {...}:W, or try sysctl kernel.nmi_watchdog=0";
	switch (event->method) {
	case COUNT_BY_CGROUP:
		return event->incomplete ?
			       "not supported on every kind of core, so always partial" :
			       "counted for each cgroup on each CPU";
	case COUNT_SHARED:
		return event->incomplete ?
			       "not supported on every kind of core, so always partial" :
		       event->slot ? "read on each CPU when it changes cgroup" :
				     "counted by BPF on each CPU";
	case COUNT_BY_THREADS:
		return event->incomplete ?
			       "counted for each thread, and always partial: ask for fewer hardware events" :
			       "counted for each thread";
	case COUNT_BY_TRACE:
		return "taken from the trace";
	case COUNT_NOT_SUPPORTED:
		return strstr(event->name, "topdown-") ?
			       "not supported on this host, or only in a group such as {slots,topdown-retiring}" :
			       "not supported on this host";
	default:
		return "not counted: it needs the perf_event controller, and on RHEL 6 --sched off";
	}
}

static int choose_methods(struct counter_plan *plan, struct kernel *kernel,
			  const struct counters_config *config, bool share, struct error *err)
{
	for (size_t i = 0; i < plan->list.count; i++) {
		struct evsel *event = &plan->list.events[i];
		int ret = trial_event(&plan->list, i, kernel, &plan->online);

		if (ret < 0)
			return explain_refusal(event, kernel, ret, err);
		event->method = ret ? choose_method(plan, event, config->tracing, share) :
				      COUNT_NOT_SUPPORTED;
	}
	return 0;
}

void counter_plan_warn(const struct counter_plan *plan)
{
	for (size_t i = 0; i < plan->list.count; i++) {
		const struct evsel *event = &plan->list.events[i];

		if (event->starved || event->incomplete || event->method == COUNT_NOT_POSSIBLE)
			message("%s is %s", event->name, describe(event));
	}
}

int counter_plan_init(struct counter_plan *plan, struct kernel *kernel,
		      const struct counters_config *config, bool share, struct error *err)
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
	if (ret >= 0 && share)
		ret = check_sharing(plan, config, err);
	if (ret >= 0)
		ret = choose_methods(plan, kernel, config, share, err);
	if (ret >= 0)
		ret = groups_settle(&plan->list, kernel, &plan->online, err);
	if (ret >= 0)
		ret = assign_slots(plan, err);
	if (ret < 0)
		return ret;
	groups_join(&plan->list, plan->quirks & QUIRK_INHERIT_RACE);
	count_fds(plan);
	if (least_fds(plan) > plan->allowed_fds)
		return error_set(
			err, -EINVAL,
			"counting even one cgroup takes %zu descriptors on %u CPUs, and only %zu are allowed; raise --max-fds or the hard limit (ulimit -Hn), or count fewer events",
			least_fds(plan), cpus_count(&plan->online), plan->allowed_fds);
	return 0;
}

void counter_plan_done(struct counter_plan *plan)
{
	event_list_done(&plan->list);
	*plan = (struct counter_plan){ 0 };
}

void counter_plan_print(const struct counter_plan *plan, size_t cgroups, size_t bytes_each,
			FILE *out)
{
	size_t each = plan->fds_per_cgroup, at_once = each ? plan->max_fds / each : cgroups;

	fprintf(out, "events:%s\n", plan->list.count ? "" : " none");
	for (size_t i = 0; i < plan->list.count; i++) {
		const struct evsel *event = &plan->list.events[i];

		fputs("  ", out);
		text_print(out, event->name);
		fprintf(out, "%*s  %s\n", (int)sub_or_zero(24, strlen(event->name)), "",
			describe(event));
	}
	if (plan->shares)
		fprintf(out,
			"shared counters: %zu descriptors, and %s in the kernel for each cgroup\n",
			plan->shared_fds + plan->cpu_clocks,
			units_size(sizeof(struct gains) * (1 + plan->shared_reads) *
				   cpus_count(&plan->online))
				.s);
	if (!each && !plan->fds_per_thread)
		return;
	fprintf(out, "counter descriptors: %zu for each of %zu cgroups = %llu", each, cgroups,
		(unsigned long long)each * cgroups);
	if (plan->fds_per_thread)
		fprintf(out, ", and %zu for each thread", plan->fds_per_thread);
	fprintf(out, ", plus %zu; at most %zu\n", plan->cpu_clocks + plan->shared_fds,
		plan->allowed_fds);
	if (at_once < cgroups)
		fprintf(out,
			"  cgroups take turns: %zu at a time, each at least once in %zu windows\n",
			at_once, (cgroups + at_once - 1) / at_once);
	at_once = min_u64(at_once, cgroups);
	fprintf(out, "counter memory: %s, and about %s in the kernel\n",
		units_size((uint64_t)bytes_each * cgroups +
			   (uint64_t)COUNTER_FD_BYTES * each * at_once)
			.s,
		units_size((uint64_t)KERNEL_BYTES_PER_FD * each * at_once).s);
}
