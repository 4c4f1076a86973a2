// SPDX-License-Identifier: Apache-2.0
#include "analyze/model/event_scope.h"

#include <fnmatch.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "format/kernel/event_names.h"

#define NARROWING "ukhIGH"
#define MODIFIERS NARROWING "pPSDWebRX"

/* Other PMUs have cycles too, but not the CPU's. */
static bool is_core_pmu(const char *pmu)
{
	static const char *const patterns[] = {
		"cpu", "cpu_*", "default_core", "armv[6-9]_*", "apple_*_pmu", "cpum_cf",
	};

	for (size_t i = 0; i < ARRAY_SIZE(patterns); i++)
		if (fnmatch(patterns[i], pmu, 0) == 0)
			return true;
	return false;
}

static const struct generic_event *find_generic(const char *name)
{
	/* What Arm's PMUs call them. */
	if (strcasecmp(name, "cpu_cycles") == 0)
		name = "cycles";
	else if (strcasecmp(name, "inst_retired") == 0)
		name = "instructions";
	return generic_event_find(name);
}

static bool is_clock(const struct generic_event *event)
{
	return event->type == PERF_TYPE_SOFTWARE && (event->config == PERF_COUNT_SW_TASK_CLOCK ||
						     event->config == PERF_COUNT_SW_CPU_CLOCK);
}

struct event_scope event_scope_of(const char *name)
{
	struct event_scope scope = { 0 };
	size_t length = strcspn(name, "/:"), count = 0;
	const struct generic_event *generic;
	const char *modifiers;
	char event[64];

	if (name[length] == '/') {
		snprintf(scope.pmu, sizeof(scope.pmu), "%.*s", (int)length, name);
		name += length + 1;
		length = strcspn(name, "/:");
		if (!is_core_pmu(scope.pmu))
			return (struct event_scope){ 0 };
	}
	snprintf(event, sizeof(event), "%.*s", (int)length, name);
	modifiers = name + length;
	generic = find_generic(event);
	if (!generic || modifiers[strspn(modifiers, "/:" MODIFIERS)])
		return (struct event_scope){ 0 };
	scope.generic = generic->name;
	if (strcmp(scope.pmu, "cpu") == 0 || strcmp(scope.pmu, "default_core") == 0)
		*scope.pmu = '\0';
	/* The kernel counts the clocks in every mode, whatever it is asked. */
	for (const char *mode = NARROWING; *mode && !is_clock(generic); mode++)
		if (strchr(modifiers, *mode))
			scope.modes[count++] = *mode;
	return scope;
}
