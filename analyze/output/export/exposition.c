// SPDX-License-Identifier: Apache-2.0
#include "analyze/output/export/exposition.h"

#include <assert.h>
#include <inttypes.h>

#include "analyze/output/number.h"

/* A bound is one below a power of two, where a bucket of struct histogram ends, so it is exact. */
#define FIRST_BOUND_LOG2 10
#define LAST_BOUND_LOG2 34

struct printer {
	FILE *out;
	enum exposition_dialect dialect;
	const struct metric_family *family;
	const struct metric_point *point;
};

static bool is_in_seconds(const struct metric_family *family)
{
	return strstr(family->name, "_seconds");
}

static const char *suffix_of(const struct metric_family *family)
{
	return family->type == METRIC_COUNTER ? "_total" : "";
}

void exposition_print_family(FILE *out, enum exposition_dialect dialect,
			     const struct metric_family *family)
{
	static const char *const types[] = { [METRIC_COUNTER] = "counter",
					     [METRIC_GAUGE] = "gauge",
					     [METRIC_HISTOGRAM] = "histogram" };
	const char *suffix = dialect == EXPOSITION_PROMETHEUS ? suffix_of(family) : "";

	fprintf(out, "# TYPE %s%s %s\n", family->name, suffix, types[family->type]);
	if (dialect == EXPOSITION_OPENMETRICS && is_in_seconds(family))
		fprintf(out, "# UNIT %s seconds\n", family->name);
	fprintf(out, "# HELP %s%s %s\n", family->name, suffix, family->help);
}

/* Clean text has no newline. */
static void print_label(FILE *out, char before, const char *name, const char *value)
{
	fprintf(out, "%c%s=\"", before, name);
	while (*value) {
		size_t plain = strcspn(value, "\"\\");

		fwrite(value, 1, plain, out);
		value += plain;
		if (*value)
			fprintf(out, "\\%c", *value++);
	}
	putc('"', out);
}

static void print_sample(const struct printer *printer, const char *suffix, const char *bound,
			 struct number value)
{
	const struct metric_point *point = printer->point;
	FILE *out = printer->out;

	fprintf(out, "%s%s", printer->family->name, suffix);
	for (size_t i = 0; i < point->label_count; i++)
		if (!i || *point->labels[i].value)
			print_label(out, i ? ',' : '{', point->labels[i].name,
				    point->labels[i].value);
	if (bound)
		print_label(out, ',', "le", bound);
	fprintf(out, "%s %s", point->label_count ? "}" : "", value.s);
	if (printer->dialect == EXPOSITION_OPENMETRICS)
		fprintf(out, " %" PRIu64 ".%03u", point->time_ms / 1000,
			(unsigned int)(point->time_ms % 1000));
	putc('\n', out);
}

static void print_histogram(const struct printer *printer)
{
	const struct histogram *histogram = &printer->point->histogram;
	uint32_t bucket = histogram_next(histogram, 0);
	uint64_t below = 0;

	assert(printer->point->label_count);
	for (int log2 = FIRST_BOUND_LOG2; log2 <= LAST_BOUND_LOG2; log2++) {
		for (; bucket < histogram_bucket(1ULL << log2);
		     bucket = histogram_next(histogram, bucket + 1))
			below += histogram_at(histogram, bucket);
		print_sample(printer, "_bucket", number_seconds((1ULL << log2) - 1).s,
			     number_integer(below));
	}
	print_sample(printer, "_bucket", "+Inf", number_integer(histogram->count));
	print_sample(printer, "_count", NULL, number_integer(histogram->count));
	print_sample(printer, "_sum", NULL, number_seconds(histogram->total_ns));
}

void exposition_print_point(FILE *out, enum exposition_dialect dialect,
			    const struct metric_family *family, const struct metric_point *point)
{
	const struct printer printer = { out, dialect, family, point };
	double value = (double)point->whole + point->real;
	bool in_seconds = is_in_seconds(family);

	if (family->type == METRIC_HISTOGRAM)
		print_histogram(&printer);
	else if (point->real)
		print_sample(&printer, suffix_of(family), NULL,
			     number_real(in_seconds ? value / 1e9 : value));
	else
		print_sample(&printer, suffix_of(family), NULL,
			     (in_seconds ? number_seconds : number_integer)(point->whole));
}
