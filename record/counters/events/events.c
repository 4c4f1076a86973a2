// SPDX-License-Identifier: Apache-2.0
#include "record/counters/events/events.h"

#include <stdio.h>
#include <stdlib.h>

#include "format/base/pattern.h"
#include "format/kernel/event_names.h"
#include "record/counters/events/names.h"

#define DEFAULT_EVENTS "task-clock,context-switches,cpu-migrations,page-faults,cycles,instructions"
#define BLANKS " \t\n"
#define CONFIG3_WORD 16

/* In the order of enum event_modifier. The last four only mean something when sampling. */
static const char modifier_letters[] = "ukhGHIDeWpPSb";
#define MODIFIERS_KEPT ((MODIFIER_WEAK << 1) - 1)

struct parser {
	struct event_list *list;
	struct kernel *kernel;
	const char *tracefs;
	struct error *err;
	struct pmu_names cores;
	bool none;

	bool in_group;
	size_t group_start;	     /* the index that the group's first event gets */
	const char *group_modifiers; /* "" outside a group */
	const char *modifiers;	     /* of the event at hand */
};

static int parse_modifiers(const char *text, uint32_t *modifiers, struct error *err)
{
	for (; *text; text++) {
		const char *letter = strchr(modifier_letters, *text);

		if (!letter)
			return error_set(err, -EINVAL, "'%c' is not one of the modifiers %s", *text,
					 modifier_letters);
		*modifiers |= 1U << (letter - modifier_letters) & MODIFIERS_KEPT;
	}
	return 0;
}

static bool same_encoding(const struct evsel *a, const struct evsel *b)
{
	return a->parts->type == b->parts->type && a->modifiers == b->modifiers &&
	       !memcmp(a->parts->config, b->parts->config, sizeof(a->parts->config));
}

/* Takes over the name and the parts of @event, unless it fails or the event is a repeat (0). */
static int append_event(struct parser *parser, struct evsel *event)
{
	struct event_list *list = parser->list;

	for (size_t i = 0; i < list->count; i++) {
		if (strcmp(list->events[i].name, event->name))
			continue;
		if (same_encoding(&list->events[i], event))
			return 0;
		return error_set(parser->err, -EINVAL, "another event is already called '%s'",
				 event->name);
	}
	if (list->count == LIMIT_COUNTER_EVENTS)
		return error_set(parser->err, -EINVAL, "there are more than %d events",
				 LIMIT_COUNTER_EVENTS);
	if (array_reserve(&list->events, &list->capacity, list->count + 1) < 0)
		return error_nomem(parser->err);
	event->leader = (uint32_t)(parser->in_group ? parser->group_start : list->count);
	list->events[list->count++] = *event;
	return 1;
}

/* Adds the event @name, followed by the modifiers of its group unless the user @chose the name. */
static int add_event(struct parser *parser, const char *name, bool chosen,
		     const struct event_traits *traits, const struct event_part *parts,
		     size_t count)
{
	struct evsel event = { .traits = *traits, .part_count = (uint32_t)count };
	const char *suffix = chosen ? "" : parser->group_modifiers;
	bool colon = *suffix && !*parser->modifiers && !strchr(name, '/');
	int ret = parse_modifiers(parser->modifiers, &event.modifiers, parser->err);

	if (ret >= 0)
		ret = parse_modifiers(parser->group_modifiers, &event.modifiers, parser->err);
	if (ret < 0)
		return ret;
	if (asprintf(&event.name, "%s%s%s", name, colon ? ":" : "", suffix) < 0)
		return error_nomem(parser->err);
	event.parts = malloc(count * sizeof(*parts));
	if (event.parts) {
		memcpy(event.parts, parts, count * sizeof(*parts));
		ret = append_event(parser, &event);
	} else {
		ret = error_nomem(parser->err);
	}
	if (ret <= 0) {
		free(event.name);
		free(event.parts);
	}
	return ret < 0 ? ret : 0;
}

/* Adds what @terms mean to each of @pmus, as one event. Some, but not all, may refuse them. */
static int add_on_pmus(struct parser *parser, const char *name, const struct pmu_names *pmus,
		       const char *terms)
{
	struct event_part parts[PMU_MAX_CORE_KINDS];
	struct pmu_event event = { 0 }, next;
	size_t count = 0, index = parser->list->count;
	int ret = 0;

	for (size_t i = 0; i < pmus->count; i++) {
		ret = pmu_parse(parser->kernel, pmus->names[i], terms, &next, parser->err);
		if (ret == -EINVAL)
			continue;
		if (ret < 0)
			return ret;
		if (pmus->count > 1 && !next.part.pmu[0])
			return error_set(parser->err, -EINVAL,
					 "both %s and %s have it; choose one, as in %s/%s/",
					 pmus->names[0], pmus->names[1], pmus->names[0], terms);
		event = next;
		parts[count++] = event.part;
	}
	if (count)
		ret = add_event(parser, event.name[0] ? event.name : name, event.name[0],
				&event.traits, parts, count);
	/* Whoever names no PMU means every kind of core. */
	if (index < parser->list->count && event.part.pmu[0] && count < parser->cores.count)
		parser->list->events[index].incomplete = true;
	return ret;
}

/* Adds a generic or raw event. A hybrid CPU needs it once for each kind of core. */
static int add_builtin(struct parser *parser, const char *name, uint32_t type, uint64_t config)
{
	struct event_part parts[PMU_MAX_CORE_KINDS] = { { .type = type, .config = { config } } };
	struct event_traits traits = { 0 };
	bool hybrid = type != PERF_TYPE_SOFTWARE && parser->cores.count > 1;

	if (type == PERF_TYPE_SOFTWARE && config <= PERF_COUNT_SW_TASK_CLOCK)
		snprintf(traits.unit, sizeof(traits.unit), "ns");
	for (size_t i = 0; hybrid && i < parser->cores.count; i++) {
		struct pmu_event core;
		int ret = pmu_parse(parser->kernel, parser->cores.names[i], "", &core, parser->err);

		if (ret < 0)
			return ret;
		parts[i] = core.part;
		parts[i].config[0] = config;
		if (type != PERF_TYPE_RAW) {
			parts[i].config[0] |= (uint64_t)core.part.type << PMU_TYPE_SHIFT;
			parts[i].type = type;
		}
	}
	return add_event(parser, name, false, &traits, parts, hybrid ? parser->cores.count : 1);
}

/* Returns 1, 0 if there is no such tracepoint, or -errno. */
static int add_tracepoint(struct parser *parser, const char *system, const char *name)
{
	struct event_part part = { .type = PERF_TYPE_TRACEPOINT };
	struct event_traits traits = { 0 };
	char full_name[2 * EVENT_SPEC_BYTES];
	long long id;
	int ret;

	if (!is_plain_name(system) || !is_plain_name(name))
		return 0;
	ret = kernel_read_number(parser->kernel, &id, "%s/events/%s/%s/id", parser->tracefs, system,
				 name);
	if (ret == -ENOENT || ret == -ENOTDIR)
		return 0;
	if (ret < 0)
		return error_from_code(parser->err, ret, "cannot read %s/events/%s/%s/id%s",
				       parser->tracefs, system, name,
				       ret == -EACCES ? " (run as root)" : "");
	part.config[0] = (uint64_t)id;
	snprintf(full_name, sizeof(full_name), "%s:%s%s%s", system, name,
		 *parser->modifiers ? ":" : "", parser->modifiers);
	ret = add_event(parser, full_name, false, &traits, &part, 1);
	return ret < 0 ? ret : 1;
}

static int add_matching_tracepoints(struct parser *parser, const char *system, const char *pattern)
{
	struct name_list names = { 0 };
	int found = 0, ret = 0;

	if (pattern_is_literal(pattern))
		return add_tracepoint(parser, system, pattern);
	if (is_plain_name(system))
		ret = name_list_read(&names, parser->kernel, "%s/events/%s", parser->tracefs,
				     system);
	if (ret < 0)
		return error_from_code(parser->err, ret, "cannot list %s/events/%s",
				       parser->tracefs, system);
	for (size_t i = 0; ret >= 0 && i < names.count; i++) {
		if (pattern_match(pattern, names.names[i]))
			ret = add_tracepoint(parser, system, names.names[i]);
		found |= ret > 0;
	}
	name_list_done(&names);
	return ret < 0 ? ret : found;
}

static int unknown_tracepoint(struct parser *parser, const char *system, const char *name)
{
	struct suggestion suggestion = { .typed = name };

	if (is_plain_name(system))
		suggestion_consider_folder(&suggestion, parser->kernel, "%s/events/%s",
					   parser->tracefs, system);
	if (!suggestion.text[0]) {
		suggestion.typed = system;
		suggestion_consider_folder(&suggestion, parser->kernel, "%s/events",
					   parser->tracefs);
		if (!suggestion.distance && strstr(suggestion.text, system))
			suggestion.text[0] = '\0';
	}
	return error_set(parser->err, -EINVAL, "unknown tracepoint%s; see --list", suggestion.text);
}

/* @rest is "NAME" or "NAME:MODIFIERS". */
static int parse_tracepoint(struct parser *parser, const char *system, char *rest)
{
	const char *name = strsep(&rest, ":");
	int ret;

	if (!parser->tracefs)
		return error_set(
			parser->err, -ENOENT,
			"tracepoints need tracefs, which is not available; run as root, or mount it");
	parser->modifiers = rest ? rest : "";
	ret = add_matching_tracepoints(parser, system, name);
	return ret ? ret : unknown_tracepoint(parser, system, name);
}

static int unknown_event(struct parser *parser, const char *name)
{
	struct suggestion suggestion = { .typed = name };
	struct name_list pmus = { 0 };
	size_t count;
	const struct generic_event *generic = generic_events(&count);

	for (size_t i = 0; i < count; i++) {
		const char *alias = generic_event_alias(&generic[i]);

		suggestion_consider(&suggestion, generic[i].name);
		if (alias)
			suggestion_consider(&suggestion, alias);
	}
	name_list_read(&pmus, parser->kernel, PMU_DIRECTORY);
	for (size_t i = 0; i < pmus.count; i++)
		suggestion_consider_folder(&suggestion, parser->kernel, PMU_DIRECTORY "/%s/events",
					   pmus.names[i]);
	name_list_done(&pmus);
	return error_set(parser->err, -EINVAL, "unknown event%s; see --list", suggestion.text);
}

/* "PMU/TERMS/MODIFIERS". @rest follows the first slash. */
static int parse_pmu_event(struct parser *parser, const char *spec, const char *pmu, char *rest)
{
	const char *terms = strsep(&rest, "/");
	struct pmu_names cores;
	struct pmu_event event;
	int ret;

	if (!rest)
		return error_set(parser->err, -EINVAL, "it lacks the closing '/'");
	parser->modifiers = *rest == ':' ? rest + 1 : rest;
	if (!strcmp(pmu, "default_core")) {
		ret = pmu_find_default_cores(parser->kernel, &cores, parser->err);
		return ret < 0 ? ret : add_on_pmus(parser, spec, &cores, terms);
	}
	ret = pmu_parse(parser->kernel, pmu, terms, &event, parser->err);
	if (ret < 0)
		return ret;
	return add_event(parser, event.name[0] ? event.name : spec, event.name[0], &event.traits,
			 &event.part, 1);
}

/* "NAME", "NAME:MODIFIERS" or a tracepoint. @rest follows the first colon, or is NULL. */
static int parse_named_event(struct parser *parser, const char *spec, const char *name, char *rest)
{
	const struct generic_event *generic = generic_event_find(name);
	bool bare = !rest && !*parser->group_modifiers;
	struct pmu_names pmus;
	uint64_t raw;
	int ret;

	parser->modifiers = rest ? rest : "";
	if (rest && !*rest)
		return error_set(parser->err, -EINVAL, "nothing follows the ':'");
	if (generic)
		return add_builtin(parser, bare ? generic->name : spec, generic->type,
				   generic->config);
	ret = pmu_find_event(parser->kernel, name, &pmus, parser->err);
	if (ret < 0)
		return ret;
	if (rest && rest[strspn(rest, modifier_letters)] && !pmu_parse_raw(name, &raw))
		return parse_tracepoint(parser, name, rest);
	if (pmus.count)
		return add_on_pmus(parser, spec, &pmus, name);
	if (pmu_parse_raw(name, &raw))
		return add_builtin(parser, spec, PERF_TYPE_RAW, raw);
	return unknown_event(parser, name);
}

static int parse_event(struct parser *parser, const char *text, size_t size)
{
	char spec[EVENT_SPEC_BYTES], copy[EVENT_SPEC_BYTES], *rest = copy;
	const char *head;
	int ret;

	if (size >= sizeof(spec))
		return error_set(parser->err, -EINVAL, "event '%.40s...' is longer than %zu bytes",
				 text, sizeof(spec) - 1);
	snprintf(spec, sizeof(spec), "%.*s", (int)size, text);
	memcpy(copy, spec, size + 1);
	if (!strcmp(spec, "none")) {
		parser->none = true;
		return 0;
	}
	head = strsep(&rest, strchr(spec, '/') ? "/" : ":");
	if (strpbrk(spec, "{}"))
		ret = error_set(parser->err, -EINVAL, "a brace is out of place; write {a,b},{c,d}");
	else if (strchr(spec, '/'))
		ret = parse_pmu_event(parser, spec, head, rest);
	else
		ret = parse_named_event(parser, spec, head, rest);
	return ret < 0 ? error_prefix(parser->err, ret, "event '%s'", spec) : 0;
}

/* Finds the next item of a list: commas inside slashes or braces do not end it. */
static bool next_item(const char **at, const char *end, const char **out, size_t *out_size)
{
	bool in_terms = false, in_braces = false;
	const char *last;

	while (*at < end && strchr("," BLANKS, **at))
		(*at)++;
	for (*out = *at; *at < end && (**at != ',' || in_terms || in_braces); (*at)++) {
		in_terms ^= **at == '/';
		in_braces = **at == '{' || (in_braces && **at != '}');
	}
	for (last = *at; last > *out && strchr(BLANKS, last[-1]);)
		last--;
	*out_size = (size_t)(last - *out);
	return *out_size;
}

/* "{EVENT,...}" or "{EVENT,...}:MODIFIERS". */
static int parse_group(struct parser *parser, const char *text, size_t size)
{
	const char *close = memchr(text, '}', size), *at = text + 1, *item;
	size_t item_size, tail = close ? (size_t)(text + size - close) - 1 : 0;
	char modifiers[32] = "";
	int ret = 0;

	if (!close || (tail && (close[1] != ':' || tail == 1 || tail >= sizeof(modifiers))))
		return error_set(parser->err, -EINVAL,
				 "group '%.*s' is not of the form {a,b} or {a,b}:MODIFIERS",
				 (int)min_u64(size, EVENT_SPEC_BYTES), text);
	if (tail)
		memcpy(modifiers, close + 2, tail - 1);
	parser->in_group = true;
	parser->group_start = parser->list->count;
	parser->group_modifiers = modifiers;
	while (ret >= 0 && next_item(&at, close, &item, &item_size))
		ret = parse_event(parser, item, item_size);
	parser->in_group = false;
	parser->group_modifiers = "";
	return ret;
}

static int parse_list(struct parser *parser, const char *text)
{
	const char *end = text + strlen(text), *item;
	size_t size;
	int ret = 0;

	while (ret >= 0 && next_item(&text, end, &item, &size))
		ret = *item == '{' ? parse_group(parser, item, size) :
				     parse_event(parser, item, size);
	return ret;
}

int event_list_parse(struct event_list *list, struct kernel *kernel, const char *tracefs,
		     const char *const *specs, size_t count, struct error *err)
{
	struct parser parser = { .list = list,
				 .kernel = kernel,
				 .tracefs = tracefs,
				 .err = err,
				 .group_modifiers = "" };
	int ret = pmu_find_cores(kernel, &parser.cores, err);

	if (ret >= 0 && !count)
		ret = parse_list(&parser, DEFAULT_EVENTS);
	for (size_t i = 0; ret >= 0 && i < count; i++)
		ret = parse_list(&parser, specs[i]);
	if (ret < 0)
		return ret;
	if (parser.none && list->count)
		return error_set(err, -EINVAL, "'none' cannot go with other events, such as '%s'",
				 list->events[0].name);
	if (!parser.none && !list->count)
		return error_set(err, -EINVAL,
				 "the list of events is empty; to count nothing, use -e none");
	return 0;
}

void event_list_done(struct event_list *list)
{
	for (size_t i = 0; i < list->count; i++) {
		free(list->events[i].name);
		free(list->events[i].parts);
	}
	free(list->events);
	*list = (struct event_list){ 0 };
}

const struct event_part *evsel_part_on(const struct evsel *event, uint32_t cpu)
{
	for (uint32_t i = 0; i < event->part_count; i++) {
		if (event_part_runs_on(&event->parts[i], cpu))
			return &event->parts[i];
	}
	return NULL;
}

void event_fill_attr(const struct evsel *event, const struct event_part *part, bool leads,
		     union event_attr *out)
{
	struct perf_event_attr *attr = &out->attr;
	uint32_t modifiers = event->modifiers;

	memset(out, 0, sizeof(*out));
	/* An old kernel takes a larger size, so long as what it does not know is zero. */
	attr->size = part->config[3] ? sizeof(out->words) : PERF_ATTR_SIZE_VER1;
	attr->type = part->type;
	attr->config = part->config[0];
	attr->config1 = part->config[1];
	attr->config2 = part->config[2];
	out->words[CONFIG3_WORD] = part->config[3];
	attr->read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	attr->sample_period = evsel_calls_bpf(event);
	attr->disabled = event_is_switched(event, leads);
	attr->inherit = event->method == COUNT_BY_THREADS;
	attr->pinned = leads && modifiers & MODIFIER_PINNED;
	attr->exclusive = leads && modifiers & MODIFIER_EXCLUSIVE;
	attr->exclude_idle = !!(modifiers & MODIFIER_NON_IDLE);
	if (modifiers & (MODIFIER_USER | MODIFIER_KERNEL | MODIFIER_HYPERVISOR)) {
		attr->exclude_user = !(modifiers & MODIFIER_USER);
		attr->exclude_kernel = !(modifiers & MODIFIER_KERNEL);
		attr->exclude_hv = !(modifiers & MODIFIER_HYPERVISOR);
	}
	attr->exclude_guest = part->exclude_guest;
	if (modifiers & (MODIFIER_GUEST | MODIFIER_HOST)) {
		attr->exclude_guest = !(modifiers & MODIFIER_GUEST);
		attr->exclude_host = !(modifiers & MODIFIER_HOST);
	}
}
