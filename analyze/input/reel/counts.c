// SPDX-License-Identifier: Apache-2.0
#include "analyze/input/reel/counts.h"

#include <locale.h>
#include <math.h>
#include <stdlib.h>

/* The database's integers are signed. */
#define COUNT_MAX ((uint64_t)INT64_MAX)

/* A sum that is exact while it fits, and a floating-point one beyond. */
struct count_sum {
	uint64_t exact;
	double real;
	bool overflowed;
};

static void sum_add(struct count_sum *sum, uint64_t value)
{
	sum->real += (double)value;
	if (value > COUNT_MAX - sum->exact)
		sum->overflowed = true;
	else
		sum->exact += value;
}

/* @a * @b / @c to the nearest integer, for @a and @b below @c. Needs no 128-bit type. */
static uint64_t multiply_fraction(uint64_t a, uint64_t b, uint64_t c)
{
	uint64_t quotient = 0, rest = 0;

	for (int bit = 63; bit >= 0; bit--) {
		bool carry = rest >= c - rest;

		quotient = 2 * quotient + carry;
		rest = carry ? rest - (c - rest) : 2 * rest;
		if (a >> bit & 1) {
			carry = rest >= c - b;
			quotient += carry;
			rest = carry ? rest - (c - b) : rest + b;
		}
	}
	return quotient + (rest >= c - rest);
}

/* Adds value * enabled / running. No time, or one that makes no sense, leaves a value as it is. */
static void sum_add_scaled(struct count_sum *sum, const struct reading *reading)
{
	uint64_t value = reading->value, running = reading->running_ns;
	uint64_t whole, rest, product;

	if (!running || running >= reading->enabled_ns) {
		sum_add(sum, value);
		return;
	}
	whole = reading->enabled_ns / running;
	rest = reading->enabled_ns % running;
	if (__builtin_mul_overflow(value, whole, &product)) {
		sum->real += (double)value * (double)whole;
		sum->overflowed = true;
	} else {
		sum_add(sum, product);
	}
	sum_add(sum, value / running * rest);
	sum_add(sum, multiply_fraction(value % running, rest, running));
}

/* Returns the multiplier that @text spells, or NaN. */
static double parse_scale(const char *text)
{
	locale_t c_locale;
	double scale;
	char *end;

	if (!*text)
		return 1;
	c_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
	if (!c_locale)
		return NAN;
	scale = strtod_l(text, &end, c_locale);
	freelocale(c_locale);
	return *end || scale <= 0 ? NAN : scale;
}

static void set_value(struct event_sample *sample, const struct count_sum *sum, double scale)
{
	double real = (sum->overflowed ? sum->real : (double)sum->exact) * scale;

	if (!isfinite(real)) {
		sample->status = SAMPLE_FAILED;
	} else if (!sum->overflowed && scale == floor(scale) && scale < 0x1p62 && real < 0x1p62) {
		sample->count = sum->exact * (uint64_t)scale;
	} else if (!sum->overflowed && scale == 1) {
		sample->count = sum->exact;
	} else {
		sample->real = real;
		sample->flags |= SAMPLE_REAL;
	}
}

static void set_figure(struct event_sample *sample, uint64_t *figure, uint32_t flag,
		       const struct count_sum *sum)
{
	if (sum->overflowed)
		return;
	*figure = sum->exact;
	sample->flags |= flag;
}

static void add_readings(const struct record_counter *counter, const struct record_counts *counts,
			 struct event_sample *sample)
{
	struct count_sum value = { 0 }, raw = { 0 }, enabled = { 0 }, running = { 0 };
	bool gauge = counter->flags & COUNTER_GAUGE;
	bool counted = false, starved = false;

	for (uint32_t i = 0; i < counts->count; i++) {
		const struct reading *reading = &counts->readings[i];

		if (gauge)
			sum_add(&value, reading->value);
		else
			sum_add_scaled(&value, reading);
		sum_add(&raw, reading->value);
		sum_add(&enabled, reading->enabled_ns);
		sum_add(&running, reading->running_ns);
		/* RHEL 7 gives an ancestor counts without times. */
		if (reading->running_ns || reading->value)
			counted = true;
		else if (reading->enabled_ns)
			starved = true;
	}
	set_figure(sample, &sample->raw, SAMPLE_HAS_RAW, &raw);
	set_figure(sample, &sample->enabled_ns, SAMPLE_HAS_ENABLED, &enabled);
	set_figure(sample, &sample->running_ns, SAMPLE_HAS_RUNNING, &running);

	/* A cgroup that never ran counted 0, but nobody looked at its level. */
	if (!counted && (starved || gauge)) {
		sample->status = SAMPLE_NOT_COUNTED;
		return;
	}
	if (starved)
		sample->status = SAMPLE_PARTIAL;
	set_value(sample, &value, parse_scale(counter->scale));
}

static enum sample_status status_of(uint32_t status)
{
	switch (status) {
	case COUNTS_READ:
		return SAMPLE_OK;
	case COUNTS_PARTIAL:
		return SAMPLE_PARTIAL;
	case COUNTS_NOT_COUNTED:
		return SAMPLE_NOT_COUNTED;
	case COUNTS_NOT_SUPPORTED:
		return SAMPLE_NOT_SUPPORTED;
	case COUNTS_SKIPPED:
		return SAMPLE_SKIPPED;
	default:
		return SAMPLE_FAILED;
	}
}

void counts_to_sample(const struct record_counter *counter, const struct record_counts *counts,
		      struct event_sample *sample)
{
	*sample = (struct event_sample){
		.cgroup = sample->cgroup,
		.status = status_of(counts->status),
		.origin = (enum counts_origin)counts->origin,
		.flags = (counter->flags & COUNTER_GAUGE ? SAMPLE_GAUGE : 0) |
			 (counts->self_only ? SAMPLE_SELF_ONLY : 0),
		.start_ns = counts->start_ns,
		.duration_ns = sub_or_zero(counts->end_ns, counts->start_ns),
		.event = counter->name,
		.unit = counter->unit,
	};
	if ((sample->status == SAMPLE_OK || sample->status == SAMPLE_PARTIAL) &&
	    counts->origin != ORIGIN_TRACE)
		add_readings(counter, counts, sample);
}
