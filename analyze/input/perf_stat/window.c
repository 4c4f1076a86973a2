// SPDX-License-Identifier: Apache-2.0
#include "analyze/input/perf_stat/window.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "analyze/input/io/scan.h"
#include "format/base/hash.h"
#include "format/base/intmap.h"
#include "format/kernel/event_names.h"

#define EVENT_BYTES 1024
#define MAX_ROWS (1 << 21)

struct stat_total {
	uint32_t cgroup;
	struct decimal value;
	uint64_t running_ns;
	double enabled_ns;
	bool counted;	    /* some row has a value */
	bool missed;	    /* some row was enabled and never got a counter */
	bool unsupported;   /* some row could not be opened */
	bool may_be_missed; /* some row was not counted, and does not say whether it was enabled */
	bool lacks_running;
	bool has_parts;
	/* Of the rows for the kinds of core of a hybrid CPU that have a value: */
	uint32_t kinds;
	double weighted; /* the sum of value times running time */
	double percent;	 /* their sum, and that of value times percentage */
	double weighted_by_percent;
	double least_whole_ns; /* the bounds on an enabled time that is the same for all */
	double most_whole_ns;
	UT_hash_handle hh;
	char key[]; /* three strings */
};

static const char *event_of(const struct stat_total *total)
{
	return total->key + strlen(total->key) + 1;
}

static void free_all(struct stat_total **table)
{
	struct stat_total *total = *table, *next;

	HASH_CLEAR(hh, *table);
	for (; total; total = next) {
		next = total->hh.next;
		free(total);
	}
}

void stat_window_clear(struct stat_window *window)
{
	free_all(&window->totals);
	free_all(&window->rows);
	window->duration_ns = window->repeats = 0;
}

/* Returns 1 if it is new, 0 if not, or -ENOMEM. */
static int obtain(struct stat_total **table, const char *a, const char *b, const char *c,
		  struct stat_total **out)
{
	size_t size = strlen(a) + strlen(b) + strlen(c) + 3;
	struct stat_total *total = calloc(1, sizeof(*total) + size);

	if (!total)
		return -ENOMEM;
	stpcpy(stpcpy(stpcpy(total->key, a) + 1, b) + 1, c);
	HASH_FIND(hh, *table, total->key, size, *out);
	if (*out) {
		free(total);
		return 0;
	}
	HASH_ADD_KEYPTR(hh, *table, total->key, size, total);
	if (!total->hh.tbl) {
		free(total);
		return -ENOMEM;
	}
	*out = total;
	return 1;
}

/* "cpu_atom/cycles/" and "cpu_core/cycles/" are two parts of "cycles". Returns which, or "". */
static const char *strip_hybrid_pmu(char *event)
{
	static const char *const pmus[] = { "cpu_core/", "cpu_atom/", "cpu_lowpower/" };

	for (size_t i = 0; i < ARRAY_SIZE(pmus); i++) {
		const char *name = event, *end;
		char plain[EVENT_BYTES];

		if (!scan_text(&name, pmus[i]))
			continue;
		end = strchr(name, '/');
		if (!end || strchr(name, '='))
			break;
		snprintf(plain, sizeof(plain), "%.*s%s%s", (int)(end - name), name,
			 end[1] ? ":" : "", end + 1);
		memcpy(event, plain, strlen(plain) + 1);
		return pmus[i];
	}
	return "";
}

static const char *canonical_name(const char *event)
{
	static const char *const old_names[][2] = {
		{ "task-clock-msecs", "task-clock" },
		{ "cpu-clock-msecs", "cpu-clock" },
		{ "CPU-migrations", "cpu-migrations" },
	};
	const struct generic_event *generic = generic_event_find(event);

	for (size_t i = 0; i < ARRAY_SIZE(old_names); i++)
		if (strcmp(event, old_names[i][0]) == 0)
			return old_names[i][1];
	return generic ? generic->name : event;
}

static bool is_clock(const char *event)
{
	return (scan_text(&event, "task-clock") || scan_text(&event, "cpu-clock")) &&
	       (!*event || *event == ':');
}

static bool is_duration(const char *event)
{
	return scan_text(&event, "duration_time") && (!*event || *event == ':');
}

/* Clocks are in milliseconds unless the row says otherwise, even where it names no unit. */
static const char *normalize_value(const char *event, struct stat_row *row)
{
	bool in_ms = is_clock(event) && (!*row->unit || strcasecmp(row->unit, "msec") == 0);
	struct decimal *value = &row->value;

	if (value->places == 3 && value->whole && value->whole < 1000 &&
	    (value->has_comma || (!in_ms && !*row->unit)))
		return "the value may have a decimal mark or a thousands separator; "
		       "write it in plain digits";
	if (!in_ms && is_clock(event) && strcmp(row->unit, "ns") != 0)
		return "a clock's unit must be msec or ns";
	if (!in_ms)
		return NULL;
	if (value->whole >= INT64_MAX / NS_PER_MS)
		return "the value is too large";
	/* The newest perf prints nanoseconds without a unit; milliseconds always had decimals. */
	if (*row->unit || value->places || value->whole < row->running_ns / 1000)
		value->whole = value->whole * NS_PER_MS + value->billionths / 1000;
	value->billionths = 0;
	row->unit = "ns";
	return NULL;
}

static double real_of(struct decimal number)
{
	return (double)number.whole + (double)number.billionths / NS_PER_S;
}

static bool accumulate(struct stat_total *total, const struct stat_row *row)
{
	double percent = real_of(row->percent);
	/* A cgroup's events are enabled only while it runs, so one that never ran counted 0. */
	bool never_enabled = !row->has_percent || percent >= 100;
	bool idle = row->status == SAMPLE_NOT_COUNTED && never_enabled;

	total->counted |= row->status == SAMPLE_OK || (idle && *row->cgroup);
	total->missed |= row->status == SAMPLE_NOT_COUNTED && !idle;
	total->may_be_missed |= idle && !row->has_percent;
	total->unsupported |= row->status == SAMPLE_NOT_SUPPORTED;
	total->has_parts |= *row->part != 0;
	total->lacks_running |= !row->has_running;
	if (percent > 0)
		total->enabled_ns += (double)row->running_ns * 100 / percent;
	if (row->value.whole >= INT64_MAX - total->value.whole ||
	    row->running_ns > INT64_MAX - total->running_ns)
		return false;
	total->running_ns += row->running_ns;
	total->value.billionths += row->value.billionths;
	total->value.whole += row->value.whole + total->value.billionths / NS_PER_S;
	total->value.billionths %= NS_PER_S;
	return true;
}

/* The percentage may have been cut down to a whole number. */
static void note_kind_of_core(struct stat_total *total, const struct stat_row *row)
{
	double running_ns = (double)row->running_ns, percent = real_of(row->percent);
	double least_ns = running_ns * 100 / (percent + 1);
	double most_ns = percent > 0.01 ? running_ns * 100 / (percent - 0.01) : INFINITY;

	total->least_whole_ns = fmax(total->least_whole_ns, least_ns);
	total->most_whole_ns = total->kinds++ ? fmin(total->most_whole_ns, most_ns) : most_ns;
	total->weighted += real_of(row->value) * running_ns;
	percent = row->has_percent ? percent : 100;
	total->percent += percent;
	total->weighted_by_percent += real_of(row->value) * percent;
}

/* The table has no times, so a whole host whose counters are multiplexed looks the same. */
static bool may_share_time(const struct stat_total *total)
{
	return total->kinds > 1 && total->lacks_running && total->percent > 0 &&
	       total->percent < 101;
}

bool stat_window_is_ambiguous(const struct stat_window *window)
{
	for (const struct stat_total *total = window->totals; total; total = total->hh.next)
		if (window->target == STAT_TARGET_UNTOLD && may_share_time(total))
			return true;
	return false;
}

/*
 * A command's counters are enabled on every kind of core for as long as it runs on any, and perf
 * scales each to that whole time. Their sum would count the time once for each kind.
 */
static bool weigh_kinds_of_core(struct stat_total *total, enum stat_target target)
{
	double running_ns = (double)total->running_ns, value;

	if (target == STAT_TARGET_TASKS && may_share_time(total)) {
		value = fmin(total->weighted_by_percent / total->percent + 0.5,
			     real_of(total->value));
		total->value = (struct decimal){ .whole = (uint64_t)value };
		return true;
	}
	if (total->kinds < 2 || total->lacks_running || !total->running_ns ||
	    fmax(total->least_whole_ns, running_ns) > total->most_whole_ns)
		return false;
	value = fmin(total->weighted / running_ns + 0.5, real_of(total->value));
	total->value = (struct decimal){ .whole = (uint64_t)value };
	total->enabled_ns = fmax(total->least_whole_ns, running_ns);
	return true;
}

int stat_window_add(struct stat_window *window, const struct stat_row *given, struct error *err)
{
	char path[LIMIT_PATH_BYTES], name[EVENT_BYTES];
	const char *fault = cgroup_path_normalize(given->cgroup, path), *event, *pmu;
	struct stat_row row = *given;
	struct stat_total *total;
	int ret;

	if (snprintf(name, sizeof(name), "%s", row.event) >= (int)sizeof(name))
		fault = "the event's name is longer than 1023 bytes";
	pmu = strip_hybrid_pmu(name);
	event = canonical_name(name);
	fault = fault ? fault : normalize_value(event, &row);
	if (!fault && HASH_COUNT(window->rows) >= MAX_ROWS)
		fault = "the interval has more than 2097152 rows, which is the limit";
	if (fault)
		return error_set(err, -EBADMSG, "%s", fault);
	ret = obtain(&window->rows, path, *pmu ? row.event : event, row.part, &total);
	if (ret == 0 && ++window->repeats >= max_u64(HASH_COUNT(window->rows), 2))
		return error_set(err, -EBADMSG,
				 "the rows above have come again, as from another run; give each "
				 "run in a file of its own, or use perf stat --append -o");
	if (ret == 0)
		return -EEXIST;
	if (ret < 0 || obtain(&window->totals, path, event, row.unit, &total) < 0)
		return error_nomem(err);
	/* Every CPU and cgroup repeats the same elapsed time. */
	if (is_duration(event) && row.value.whole < LIMIT_TIME_NS) {
		window->duration_ns = max_u64(window->duration_ns, row.value.whole);
		row.value.whole = sub_or_zero(row.value.whole, total->value.whole);
	}
	/* A task that stayed on one kind of core was not missed by the other's counters. */
	if (*pmu && row.status != SAMPLE_OK && !*row.cgroup)
		row.percent.whole = 100;
	if (*pmu && row.status == SAMPLE_OK && !*row.cgroup && !*row.part)
		note_kind_of_core(total, &row);
	return accumulate(total, &row) ? 0 : error_set(err, -EBADMSG, "the value is too large");
}

static enum sample_status status_of(const struct stat_total *total)
{
	if (total->counted && !total->missed && !total->unsupported)
		return SAMPLE_OK;
	if (total->running_ns || total->value.whole)
		return SAMPLE_PARTIAL;
	return total->unsupported ? SAMPLE_NOT_SUPPORTED : SAMPLE_NOT_COUNTED;
}

static int send_total(const struct stat_total *total, struct batch *batch, uint64_t start_ns,
		      uint64_t duration_ns)
{
	struct event_sample sample = { .status = status_of(total),
				       .start_ns = start_ns,
				       .duration_ns = duration_ns,
				       .count = total->value.whole,
				       .real = real_of(total->value),
				       .running_ns = total->running_ns };
	struct event event = { .time_ns = start_ns + duration_ns, .type = EVENT_SAMPLE };

	sample.event = event_of(total);
	sample.unit = sample.event + strlen(sample.event) + 1;
	if (total->value.billionths)
		sample.flags |= SAMPLE_REAL;
	if (strstr(sample.event, "llc_occupancy"))
		sample.flags |= SAMPLE_GAUGE;
	if (!total->lacks_running)
		sample.flags |= SAMPLE_HAS_RUNNING;
	/* The enabled time is only as exact as the percentage that gives it. */
	if (!total->lacks_running && !total->missed && total->enabled_ns < (double)LIMIT_TIME_NS) {
		sample.flags |= SAMPLE_HAS_ENABLED;
		sample.enabled_ns = max_u64((uint64_t)(total->enabled_ns + 0.5), total->running_ns);
	}
	sample.cgroup = total->cgroup;
	event.sample = &sample;
	return batch_send(batch, &event);
}

/* A cgroup that counted anything did run, so its events that were not counted are no true 0. */
static int find_missed(struct stat_window *window)
{
	struct intmap ran = { 0 };
	struct stat_total *total;
	int ret = 0;

	for (total = window->totals; total && ret == 0; total = total->hh.next)
		if (total->lacks_running && total->value.whole && !is_duration(event_of(total)))
			ret = intmap_set(&ran, total->cgroup, total);
	for (total = window->totals; total; total = total->hh.next)
		total->missed |= total->may_be_missed && !total->value.whole &&
				 intmap_get(&ran, total->cgroup);
	intmap_done(&ran);
	return ret;
}

/*
 * A command that sleeps through an interval has nothing counted, as a group that cannot be read
 * has. A clock always gets its counter, and so does what had one before: those show that it slept.
 */
static void find_sleep(struct stat_window *window)
{
	bool slept = window->has_counted;
	struct stat_total *total;

	for (total = window->totals; total; total = total->hh.next) {
		bool ran = total->counted && !is_duration(event_of(total));

		window->has_counted |= ran;
		if (ran || total->missed)
			return;
		slept |= is_clock(event_of(total));
	}
	for (total = window->totals; total; total = total->hh.next)
		total->counted |= slept;
}

int stat_window_send(struct stat_window *window, struct cgroup_ids *cgroups, uint64_t start_ns,
		     uint64_t duration_ns)
{
	struct record_window span = { .start_ns = start_ns, .complete = true };
	struct event event = { .time_ns = start_ns, .type = EVENT_WINDOW_OPEN, .window = &span };
	struct stat_total *total;
	int ret = 0;

	if (!window->totals)
		return 0;
	find_sleep(window);
	for (total = window->totals; total && ret == 0; total = total->hh.next) {
		total->missed |= window->is_cut && total->has_parts;
		window->shared_time |= weigh_kinds_of_core(total, window->target);
		ret = cgroup_ids_get(cgroups, start_ns, total->key, &total->cgroup);
	}
	if (ret == 0 && find_missed(window) < 0)
		ret = error_nomem(cgroups->err);
	if (ret == 0)
		ret = batch_send(cgroups->batch, &event);
	for (total = window->totals; total && ret == 0; total = total->hh.next)
		ret = send_total(total, cgroups->batch, start_ns, duration_ns);
	event.time_ns += duration_ns;
	event.type = EVENT_WINDOW_CLOSE;
	stat_window_clear(window);
	return ret < 0 ? ret : batch_send(cgroups->batch, &event);
}
