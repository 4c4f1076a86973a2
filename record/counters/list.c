// SPDX-License-Identifier: Apache-2.0
/* perfreel-record --list */
#include "format/kernel/event_names.h"
#include "record/counters/counters.h"
#include "record/counters/events/names.h"
#include "record/counters/events/trial.h"

/* Returns 1, 0 if the host lacks the event, or -errno. */
static int try_name(struct kernel *kernel, const struct cpus *online, const char *name,
		    struct error *err)
{
	struct event_list list = { 0 };
	int ret = event_list_parse(&list, kernel, NULL, &name, 1, err);

	if (ret >= 0)
		ret = trial_event(&list, 0, kernel, online);
	event_list_done(&list);
	return ret;
}

static int list_generic(struct kernel *kernel, uint32_t type, const char *title, FILE *out,
			struct error *err)
{
	size_t count, shown = 0;
	const struct generic_event *events = generic_events(&count);
	struct cpus online;
	int ret = cpus_read(&online, kernel, CPUS_ONLINE);

	if (ret < 0)
		return error_from_code(err, ret, "cannot read " CPUS_ONLINE);
	fprintf(out, "%s:\n", title);
	for (size_t i = 0; i < count; i++) {
		const char *alias = generic_event_alias(&events[i]);
		bool refused;

		ret = events[i].type == type ? try_name(kernel, &online, events[i].name, err) : 0;
		refused = ret == -EACCES || ret == -EPERM;
		if (ret < 0 && !refused)
			return ret;
		if (ret)
			fprintf(out, "  %s%s%s%s\n", events[i].name, alias ? " or " : "",
				alias ? alias : "", refused ? "  (not tried: needs root)" : "");
		shown += ret != 0;
	}
	if (!shown)
		fputs("  (none on this host)\n", out);
	return 0;
}

static void list_pmu_event(struct kernel *kernel, const char *pmu, const char *name, FILE *out)
{
	struct pmu_event event;
	struct error why;

	fprintf(out, "  %s/%s/", pmu, name);
	if (pmu_parse(kernel, pmu, name, &event, &why) < 0)
		fprintf(out, "  (%s)", why.text);
	if (event.traits.unit[0])
		fprintf(out, "  in %s", event.traits.unit);
	if (event.traits.flags & COUNTER_GAUGE)
		fputs("  (gauge)", out);
	fputc('\n', out);
}

static int list_pmu(struct kernel *kernel, const char *pmu, FILE *out)
{
	struct name_list folder = { 0 };
	int ret;

	if (pmu_is_uncore(kernel, pmu)) {
		fprintf(out, "  (%s is an uncore PMU, and cannot count for a cgroup)\n", pmu);
		return 0;
	}
	ret = name_list_read(&folder, kernel, PMU_DIRECTORY "/%s/events", pmu);
	for (size_t i = 0; i < folder.count; i++) {
		if (!is_trait_file(folder.names[i]))
			list_pmu_event(kernel, pmu, folder.names[i], out);
	}
	if (ret >= 0)
		ret = name_list_read(&folder, kernel, PMU_DIRECTORY "/%s/format", pmu);
	if (folder.count)
		fprintf(out, "  %s/", pmu);
	for (size_t i = 0; i < folder.count; i++)
		fprintf(out, "%s=N%s", folder.names[i], i + 1 < folder.count ? "," : "/\n");
	name_list_done(&folder);
	return ret;
}

static int list_pmus(struct kernel *kernel, FILE *out, struct error *err)
{
	struct name_list pmus = { 0 };
	int ret = name_list_read(&pmus, kernel, PMU_DIRECTORY);

	fputs("PMU events:\n", out);
	for (size_t i = 0; ret >= 0 && i < pmus.count; i++)
		ret = list_pmu(kernel, pmus.names[i], out);
	name_list_done(&pmus);
	return ret < 0 ? error_from_code(err, ret, "cannot list " PMU_DIRECTORY) : 0;
}

static int list_tracepoints(struct kernel *kernel, const char *tracefs, FILE *out,
			    struct error *err)
{
	struct name_list systems = { 0 }, names = { 0 };
	int ret = tracefs ? name_list_read(&systems, kernel, "%s/events", tracefs) : -EACCES;

	fputs("Tracepoints:\n", out);
	if (ret == -EACCES) {
		fputs("  (tracefs cannot be read: needs root)\n", out);
		return 0;
	}
	for (size_t i = 0; ret >= 0 && i < systems.count; i++) {
		ret = name_list_read(&names, kernel, "%s/events/%s", tracefs, systems.names[i]);
		for (size_t j = 0; j < names.count; j++) {
			long long id;

			if (kernel_read_number(kernel, &id, "%s/events/%s/%s/id", tracefs,
					       systems.names[i], names.names[j]) >= 0)
				fprintf(out, "  %s:%s\n", systems.names[i], names.names[j]);
		}
	}
	name_list_done(&names);
	name_list_done(&systems);
	return ret < 0 ? error_from_code(err, ret, "cannot list %s/events", tracefs) : 0;
}

int counters_list(struct kernel *kernel, const char *tracefs, FILE *out, struct error *err)
{
	int ret = list_generic(kernel, PERF_TYPE_HARDWARE, "Hardware events", out, err);

	if (ret >= 0)
		ret = list_generic(kernel, PERF_TYPE_SOFTWARE, "Software events", out, err);
	if (ret >= 0)
		ret = list_generic(kernel, PERF_TYPE_HW_CACHE, "Cache events", out, err);
	if (ret >= 0)
		ret = list_pmus(kernel, out, err);
	return ret < 0 ? ret : list_tracepoints(kernel, tracefs, out, err);
}
