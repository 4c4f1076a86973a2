// SPDX-License-Identifier: Apache-2.0
#include "record/counters/events/pmu.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "format/kernel/event_names.h"
#include "format/record.h"
#include "record/counters/events/names.h"

#define TERMS_BYTES 1024

struct encoder {
	struct kernel *kernel;
	const char *pmu;
	struct pmu_event *event;
	struct error *err;
	bool named; /* a term has named an event */
	uint64_t
		given[PMU_CONFIG_WORDS]; /* bits that the user set, which outrank a named event's */
	uint64_t missing[PMU_CONFIG_WORDS]; /* bits that a named event leaves to the user */
	char missing_term[PMU_NAME_BYTES];
};

/* The bits of a config word that a term fills, from the lowest up. */
struct term_field {
	unsigned int word;
	uint64_t mask;
};

/* Copies the first line of a PMU's file. Returns 1, 0 if there is no such file, or -errno. */
static int read_line(struct kernel *kernel, const char *pmu, const char *folder, const char *name,
		     const char *suffix, char *out, size_t size)
{
	struct buf text = { 0 };
	int ret = kernel_read_file(kernel, &text, PMU_DIRECTORY "/%s/%s%s%s", pmu, folder, name,
				   suffix);

	if (ret >= 0) {
		size_t length = strcspn((char *)text.data, "\n");

		ret = length < size ? 1 : -EOVERFLOW;
		snprintf(out, size, "%.*s", (int)min_u64(length, size), (char *)text.data);
	}
	buf_done(&text);
	return ret == -ENOENT || ret == -ENOTDIR ? 0 : ret;
}

static int encoder_read(struct encoder *encoder, const char *folder, const char *name,
			const char *suffix, char *out, size_t size)
{
	int ret = read_line(encoder->kernel, encoder->pmu, folder, name, suffix, out, size);

	if (ret < 0)
		return error_from_code(encoder->err, ret, "cannot read " PMU_DIRECTORY "/%s/%s%s%s",
				       encoder->pmu, folder, name, suffix);
	return ret;
}

/* Returns 1, 0 or -errno. */
static int has_file(struct kernel *kernel, const char *pmu, const char *folder, const char *name)
{
	char line[1];
	int ret = read_line(kernel, pmu, folder, name, "", line, sizeof(line));

	return ret == -EOVERFLOW ? 1 : ret;
}

bool pmu_is_uncore(struct kernel *kernel, const char *pmu)
{
	return has_file(kernel, pmu, "", "cpumask") != 0;
}

static int find_with_file(struct kernel *kernel, const char *folder, const char *name,
			  struct pmu_names *out, struct error *err)
{
	struct name_list pmus = { 0 };
	int ret = name_list_read(&pmus, kernel, PMU_DIRECTORY);

	out->count = 0;
	for (size_t i = 0; ret >= 0 && i < pmus.count && out->count < PMU_MAX_CORE_KINDS; i++) {
		ret = has_file(kernel, pmus.names[i], folder, name);
		if (ret > 0)
			snprintf(out->names[out->count++], PMU_NAME_BYTES, "%s", pmus.names[i]);
	}
	name_list_done(&pmus);
	return ret < 0 ? error_from_code(err, ret, "cannot read " PMU_DIRECTORY) : 0;
}

int pmu_find_cores(struct kernel *kernel, struct pmu_names *out, struct error *err)
{
	return find_with_file(kernel, "", "cpus", out, err);
}

int pmu_find_default_cores(struct kernel *kernel, struct pmu_names *out, struct error *err)
{
	int ret = pmu_find_cores(kernel, out, err);

	if (ret == 0 && !out->count)
		snprintf(out->names[out->count++], PMU_NAME_BYTES, "%s",
			 has_file(kernel, "cpum_cf", "", "type") > 0 ? "cpum_cf" : "cpu");
	return ret;
}

int pmu_find_event(struct kernel *kernel, const char *name, struct pmu_names *out,
		   struct error *err)
{
	out->count = 0;
	if (!is_plain_name(name) || is_trait_file(name))
		return 0;
	return find_with_file(kernel, "events/", name, out, err);
}

static int read_cpus(struct kernel *kernel, const char *pmu, struct cpus *cpus)
{
	char list[4096];
	int ret = read_line(kernel, pmu, "", "cpus", "", list, sizeof(list));

	*cpus = (struct cpus){ 0 };
	if (ret > 0 && list[0] && cpus_parse(cpus, list) < 0)
		return -EINVAL;
	return ret;
}

void event_part_refresh(struct event_part *part, struct kernel *kernel)
{
	struct cpus cpus;

	if (part->pmu[0] && read_cpus(kernel, part->pmu, &cpus) > 0)
		part->cpus = cpus;
}

/* Decimal, or hexadecimal after "0x". */
static bool parse_number(const char *text, int base, uint64_t *out)
{
	char *end;

	if (text[0] == '0' && (text[1] == 'x' || text[1] == 'X'))
		base = 16;
	if (!isxdigit((unsigned char)*text))
		return false;
	errno = 0;
	*out = strtoull(text, &end, base);
	return !errno && !*end;
}

bool pmu_parse_raw(const char *text, uint64_t *out_config)
{
	return text[0] == 'r' && parse_number(text + 1, 16, out_config);
}

/* Steps over "config" or "config1" to "config3". Returns NULL for anything else. */
static const char *parse_word(const char *text, unsigned int *out_word)
{
	if (strncmp(text, "config", strlen("config")))
		return NULL;
	text += strlen("config");
	*out_word = *text >= '1' && *text < '0' + PMU_CONFIG_WORDS ? *text++ - '0' : 0;
	return text;
}

/* Parses a format such as "config1:1,6-10,44". */
static bool parse_field(const char *text, struct term_field *field)
{
	char *end;

	text = parse_word(text, &field->word);
	field->mask = 0;
	if (!text || *text != ':')
		return false;
	do {
		unsigned long low, high;

		if (!isdigit((unsigned char)text[1]))
			return false;
		low = high = strtoul(text + 1, &end, 10);
		if (*end == '-' && isdigit((unsigned char)end[1]))
			high = strtoul(end + 1, &end, 10);
		if (low > high || high > 63)
			return false;
		field->mask |= (UINT64_MAX >> (63 - high)) & (UINT64_MAX << low);
		text = end;
	} while (*text == ',');
	return !*text;
}

/* Returns 1, 0 if the PMU has no such term, or -errno. */
static int find_field(struct encoder *encoder, const char *term, struct term_field *field)
{
	const char *rest = parse_word(term, &field->word);
	char format[256];
	int ret;

	field->mask = UINT64_MAX;
	if (rest && !*rest)
		return 1;
	ret = encoder_read(encoder, "format/", term, "", format, sizeof(format));
	if (ret > 0 && !parse_field(format, field))
		return error_set(encoder->err, -EINVAL,
				 "term '%s' of %s has the unknown format '%s'", term, encoder->pmu,
				 format);
	return ret;
}

static int set_field(struct encoder *encoder, const struct term_field *field, const char *term,
		     const char *text, bool by_user)
{
	uint64_t *config = &encoder->event->part.config[field->word];
	uint64_t *given = &encoder->given[field->word];
	uint64_t value = 1, bits = 0;

	if (text && !by_user && !strcmp(text, "?")) {
		encoder->missing[field->word] |= field->mask;
		snprintf(encoder->missing_term, sizeof(encoder->missing_term), "%s", term);
		return 0;
	}
	if (text && !parse_number(text, 10, &value))
		return error_set(encoder->err, -EINVAL, "term '%s' needs a number, not '%s'", term,
				 text);
	for (uint64_t left = field->mask; left; left &= left - 1, value >>= 1)
		bits |= value & 1 ? left & -left : 0;
	if (value)
		return error_set(encoder->err, -EINVAL,
				 "%s is too large for the %d bits of term '%s'", text,
				 __builtin_popcountll(field->mask), term);
	if (by_user) {
		/* As in perf, the user's own terms add up where they overlap. */
		*config = (*config & ~(field->mask & ~*given)) | bits;
		*given |= field->mask;
	} else {
		*config |= bits & ~*given;
	}
	return 0;
}

/* Cuts the next "term" or "term=value" off *@rest. */
static char *take_term(char **rest, char **out_value)
{
	do
		*out_value = strsep(rest, ",");
	while (*out_value && !**out_value);
	if (*out_value)
		*out_value += strspn(*out_value, " ");
	return strsep(out_value, "=");
}

static int read_traits(struct encoder *encoder, const char *name)
{
	struct event_traits *traits = &encoder->event->traits;
	char flag[8], *end;
	double scale;
	int ret;

	ret = encoder_read(encoder, "events/", name, ".snapshot", flag, sizeof(flag));
	if (ret > 0 && flag[0] != '0')
		traits->flags |= COUNTER_GAUGE | COUNTER_PER_PACKAGE;
	if (ret >= 0)
		ret = encoder_read(encoder, "events/", name, ".per-pkg", flag, sizeof(flag));
	if (ret > 0 && flag[0] != '0')
		traits->flags |= COUNTER_PER_PACKAGE;
	if (ret >= 0)
		ret = encoder_read(encoder, "events/", name, ".unit", traits->unit,
				   sizeof(traits->unit));
	if (ret >= 0)
		ret = encoder_read(encoder, "events/", name, ".scale", traits->scale,
				   sizeof(traits->scale));
	if (ret <= 0)
		return ret;
	/* The recorder never leaves the C locale. */
	scale = strtod(traits->scale, &end);
	if (*end || !isfinite(scale) || scale <= 0)
		return error_set(encoder->err, -EINVAL, "sysfs gives '%s' the bad scale '%s'", name,
				 traits->scale);
	return 0;
}

/* Terms that only mean something when sampling, and that tools leave in event definitions. */
static bool is_ignored(const char *term)
{
	return !strcmp(term, "period") || !strcmp(term, "freq");
}

static int apply_definition(struct encoder *encoder, const char *name, char *definition)
{
	char *term, *value;

	while ((term = take_term(&definition, &value))) {
		struct term_field field;
		int ret = is_plain_name(term) ? find_field(encoder, term, &field) : 0;

		if (ret > 0)
			ret = set_field(encoder, &field, term, value, false);
		else if (!ret && !is_ignored(term))
			return error_set(encoder->err, -EINVAL,
					 "sysfs defines '%s' with the unknown term '%s'", name,
					 term);
		if (ret < 0)
			return ret;
	}
	return read_traits(encoder, name);
}

/* A generic event on one kind of core, as in "cpu_atom/cycles/". */
static bool apply_generic(struct encoder *encoder, const char *name)
{
	const struct generic_event *generic = generic_event_find(name);
	struct event_part *part = &encoder->event->part;

	if (!generic || generic->type == PERF_TYPE_SOFTWARE ||
	    (!part->pmu[0] && part->type != PERF_TYPE_RAW))
		return false;
	part->config[0] = generic->config;
	if (part->pmu[0])
		part->config[0] |= (uint64_t)part->type << PMU_TYPE_SHIFT;
	part->type = generic->type;
	return true;
}

/* Returns 1, 0 if the PMU has no such event, or -errno. */
static int apply_event(struct encoder *encoder, const char *name)
{
	char definition[TERMS_BYTES];
	int ret = 0;

	if (!is_trait_file(name))
		ret = encoder_read(encoder, "events/", name, "", definition, sizeof(definition));
	if (ret > 0 && encoder->named)
		return error_set(encoder->err, -EINVAL,
				 "'%s' is a second event; give each its own %s/.../", name,
				 encoder->pmu);
	if (ret <= 0)
		return ret;
	encoder->named = true;
	ret = apply_definition(encoder, name, definition);
	return ret < 0 ? ret : 1;
}

static int apply_name(struct encoder *encoder, const char *name)
{
	size_t size = name ? strlen(name) : 0;

	if (size >= 2 && name[0] == '\'' && name[size - 1] == '\'')
		name++, size -= 2;
	if (!size || size >= sizeof(encoder->event->name))
		return error_set(encoder->err, -EINVAL, "term 'name' needs 1 to %zu characters",
				 sizeof(encoder->event->name) - 1);
	snprintf(encoder->event->name, sizeof(encoder->event->name), "%.*s", (int)size, name);
	return 0;
}

static int unknown_term(struct encoder *encoder, const char *term)
{
	struct suggestion suggestion = { .typed = term };

	suggestion_consider_folder(&suggestion, encoder->kernel, PMU_DIRECTORY "/%s/events",
				   encoder->pmu);
	suggestion_consider_folder(&suggestion, encoder->kernel, PMU_DIRECTORY "/%s/format",
				   encoder->pmu);
	return error_set(encoder->err, -EINVAL, "%s has no event or term '%s'%s; see --list",
			 encoder->pmu, term, suggestion.text);
}

static int apply_term(struct encoder *encoder, const char *term, const char *value, bool alone)
{
	struct term_field field;
	uint64_t raw;
	int ret;

	if (!strcmp(term, "name"))
		return apply_name(encoder, value);
	if (!is_plain_name(term))
		return unknown_term(encoder, term);
	ret = find_field(encoder, term, &field);
	if (ret)
		return ret < 0 ? ret : set_field(encoder, &field, term, value, true);
	if (value)
		return is_ignored(term) ? 0 : unknown_term(encoder, term);
	ret = apply_event(encoder, term);
	if (ret)
		return ret;
	if (pmu_parse_raw(term, &raw)) {
		encoder->event->part.config[0] |= raw & ~encoder->given[0];
		return 0;
	}
	/* A generic event has no bits that another term could set. */
	return alone && apply_generic(encoder, term) ? 0 : unknown_term(encoder, term);
}

static int open_pmu(struct encoder *encoder)
{
	struct suggestion suggestion = { .typed = encoder->pmu };
	struct event_part *part = &encoder->event->part;
	char text[32];
	uint64_t type;
	int ret = 0;

	if (is_plain_name(encoder->pmu) && strlen(encoder->pmu) < PMU_NAME_BYTES)
		ret = encoder_read(encoder, "", "type", "", text, sizeof(text));
	if (ret < 0)
		return ret;
	if (!ret || !parse_number(text, 10, &type) || type > UINT32_MAX) {
		suggestion_consider_folder(&suggestion, encoder->kernel, PMU_DIRECTORY);
		return error_set(encoder->err, -EINVAL, "this host has no PMU '%s'%s; see --list",
				 encoder->pmu, suggestion.text);
	}
	part->type = (uint32_t)type;
	ret = has_file(encoder->kernel, encoder->pmu, "", "cpumask");
	if (ret > 0)
		return error_set(
			encoder->err, -EINVAL,
			"%s is an uncore PMU, which counts for a whole package and not for a cgroup; use 'perf stat -a' for it",
			encoder->pmu);
	if (!ret)
		ret = read_cpus(encoder->kernel, encoder->pmu, &part->cpus);
	if (ret < 0)
		return error_from_code(encoder->err, ret, "cannot read the CPUs of %s",
				       encoder->pmu);
	if (ret)
		snprintf(part->pmu, sizeof(part->pmu), "%s", encoder->pmu);
	return 0;
}

int pmu_parse(struct kernel *kernel, const char *pmu, const char *terms, struct pmu_event *out,
	      struct error *err)
{
	struct encoder encoder = { .kernel = kernel, .pmu = pmu, .event = out, .err = err };
	char copy[TERMS_BYTES], *rest = copy, *term, *value;
	const char *second = strchr(terms, ',');
	bool alone = !second || (!strncmp(second, ",name=", 6) && !strchr(second + 1, ','));
	int ret;

	*out = (struct pmu_event){ 0 };
	snprintf(copy, sizeof(copy), "%s", terms);
	ret = open_pmu(&encoder);
	while (ret >= 0 && (term = take_term(&rest, &value)))
		ret = apply_term(&encoder, term, value, alone);
	if (ret < 0)
		return ret;
	for (size_t word = 0; word < PMU_CONFIG_WORDS; word++) {
		if (encoder.missing[word] & ~encoder.given[word])
			return error_set(err, -EINVAL,
					 "the event needs more terms, such as %s=NUMBER",
					 encoder.missing_term);
	}
	return 0;
}
