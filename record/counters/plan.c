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
				       bool tracing)
{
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

static void count_fds(struct counter_plan *plan)
{
	plan->fds_per_cgroup = plan->fds_per_thread = 0;
	for (size_t i = 0; i < plan->list.count; i++) {
		const struct evsel *event = &plan->list.events[i];

		if (event->method == COUNT_BY_THREADS)
			plan->fds_per_thread += event->part_count;
		for (uint32_t cpu = 0; event->method == COUNT_BY_CGROUP && cpu < plan->online.end;
		     cpu++)
			plan->fds_per_cgroup +=
				cpus_has(&plan->online, cpu) && evsel_part_on(event, cpu);
	}
	plan->cpu_clocks = plan->fds_per_cgroup ? cpus_count(&plan->online) : 0;
	if (plan->cpu_clocks + plan->fds_per_cgroup + plan->fds_per_thread > plan->allowed_fds)
		plan->cpu_clocks = 0;
	plan->max_fds = plan->allowed_fds - plan->cpu_clocks;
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
		return strstr(event->name, "topdown-") ?
			       "not supported on this host, or only in a group such as {slots,topdown-retiring}" :
			       "not supported on this host";
	default:
		return "not counted: it needs the perf_event controller, and on RHEL 6 --sched off";
	}
}

static int choose_methods(struct counter_plan *plan, struct kernel *kernel,
			  const struct counters_config *config, struct error *err)
{
	for (size_t i = 0; i < plan->list.count; i++) {
		struct evsel *event = &plan->list.events[i];
		int ret = trial_event(&plan->list, i, kernel, &plan->online);

		if (ret < 0)
			return explain_refusal(event, kernel, ret, err);
		event->method =
			ret ? choose_method(plan, event, config->tracing) : COUNT_NOT_SUPPORTED;
	}
	return 0;
}

static void print_warnings(const struct event_list *list)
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
		ret = groups_settle(&plan->list, kernel, &plan->online, err);
	if (ret < 0)
		return ret;
	groups_join(&plan->list, plan->quirks & QUIRK_INHERIT_RACE);
	if (config->spec_count && !config->quiet)
		print_warnings(&plan->list);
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
		const struct evsel *event = &plan->list.events[i];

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
	fprintf(out, ", plus %zu; at most %zu\n", plan->cpu_clocks, plan->allowed_fds);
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
