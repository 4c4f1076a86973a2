// SPDX-License-Identifier: Apache-2.0
#include "analyze/output/export/scrape.h"

#include <stdlib.h>

#include "analyze/output/export/exposition.h"
#include "format/base/hash.h"

/* A cgroup's last figures stay for long enough to be scraped. */
#define LINGER_NS ((int64_t)(60 * NS_PER_S))

struct scraped_series {
	struct metric_point point; /* whose labels lie in @text */
	const char *cgroup;	   /* or NULL */
	int64_t seen_ns;
	UT_hash_handle hh;
	char text[]; /* the key, which is each value as stored; then each name and clean value */
};

struct scraped_family {
	struct scraped_series *series;
	char *query;
};

struct scrape {
	struct selection *selection; /* being added */
	struct buf text;
	struct scraped_family families[]; /* as metric_families[] */
};

struct scrape *scrape_new(void)
{
	size_t count = 0;

	while (metric_families[count].name)
		count++;
	return calloc(1, sizeof(struct scrape) + count * sizeof(struct scraped_family));
}

static void remove_series(struct scraped_series **table, struct scraped_series *series)
{
	HASH_DEL(*table, series);
	histogram_done(&series->point.histogram);
	free(series);
}

void scrape_free(struct scrape *scrape)
{
	if (!scrape)
		return;
	for (size_t i = 0; metric_families[i].name; i++) {
		struct scraped_family *family = &scrape->families[i];

		while (family->series)
			remove_series(&family->series, family->series);
		sqlite3_free(family->query);
	}
	buf_done(&scrape->text);
	free(scrape);
}

static void spell_labels(struct buf *text, const struct metric_point *point)
{
	buf_clear(text);
	array_for_each(label, point->labels, point->label_count)
		buf_put(text, label->value, strlen(label->value) + 1);
}

/* @text holds the key. */
static struct scraped_series *add_series(struct scraped_series **table, struct buf *text,
					 const struct metric_point *point)
{
	size_t key_size = text->size;
	struct scraped_series *series;

	array_for_each(label, point->labels, point->label_count) {
		buf_put(text, label->name, strlen(label->name) + 1);
		say_clean(text, label->value);
		buf_put_u8(text, 0);
	}
	series = text->failed ? NULL : calloc(1, sizeof(*series) + text->size);
	if (!series)
		return NULL;
	memcpy(series->text, text->data, text->size);
	for (const char *at = series->text + key_size; at < series->text + text->size;) {
		struct metric_label *label = &series->point.labels[series->point.label_count++];

		label->name = at;
		label->value = at + strlen(at) + 1;
		at = label->value + strlen(label->value) + 1;
		if (!strcmp(label->name, "cgroup"))
			series->cgroup = label->value;
	}
	HASH_ADD_KEYPTR(hh, *table, series->text, key_size, series);
	if (series->hh.tbl)
		return series;
	free(series);
	return NULL;
}

static bool add_point(const struct metric_family *family, const struct metric_point *point,
		      void *context)
{
	struct scrape *scrape = context;
	struct scraped_series *series = NULL,
			      **table = &scrape->families[family - metric_families].series;

	spell_labels(&scrape->text, point);
	if (!scrape->text.failed) {
		HASH_FIND(hh, *table, scrape->text.data, scrape->text.size, series);
		series = series ?: add_series(table, &scrape->text, point);
	}
	if (!series || histogram_merge(&series->point.histogram, &point->histogram) < 0) {
		sql_check(&scrape->selection->sql, -ENOMEM);
		return false;
	}
	if (family->type != METRIC_GAUGE) {
		series->point.whole += point->whole;
		series->point.real += point->real;
	} else if (point->time_ms >= series->point.time_ms) {
		series->point.time_ms = point->time_ms;
		series->point.whole = point->whole;
		series->point.real = point->real;
	}
	series->seen_ns = scrape->selection->range.end_ns;
	return true;
}

/* A series may stand still for as long as its cgroup lives. */
static bool has_expired(struct scraped_series *series, struct selection *selection)
{
	int64_t oldest_ns = selection->range.end_ns - LINGER_NS;

	if (series->cgroup && series->seen_ns < oldest_ns)
		series->seen_ns = sql_integer(
			sql_run(&selection->sql,
				"SELECT max(last_ns) FROM cgroups WHERE host = ? AND cgroup = ?",
				SQL_TEXT(series->point.labels[0].value), SQL_TEXT(series->cgroup)));
	return series->cgroup && series->seen_ns < oldest_ns;
}

void scrape_add(struct scrape *scrape, struct selection *selection)
{
	scrape->selection = selection;
	for (size_t i = 0; metric_families[i].name; i++) {
		struct scraped_family *family = &scrape->families[i];
		struct scraped_series *series, *next;

		HASH_ITER(hh, family->series, series, next)
			if (metric_families[i].type == METRIC_GAUGE ||
			    has_expired(series, selection))
				remove_series(&family->series, series);
		metric_gains_each(selection, &metric_families[i], &family->query, add_point,
				  scrape);
	}
}

void scrape_print(const struct scrape *scrape, FILE *out)
{
	for (size_t i = 0; metric_families[i].name; i++) {
		const struct scraped_series *series = scrape->families[i].series;

		if (series)
			exposition_print_family(out, EXPOSITION_PROMETHEUS, &metric_families[i]);
		for (; series; series = series->hh.next)
			exposition_print_point(out, EXPOSITION_PROMETHEUS, &metric_families[i],
					       &series->point);
	}
}
