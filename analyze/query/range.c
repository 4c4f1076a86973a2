// SPDX-License-Identifier: Apache-2.0
#include "analyze/query/range.h"

#include <inttypes.h>

#define DAY_NS ((int64_t)(86400 * NS_PER_S))

int range_bound_parse(const char *text, struct range_bound *out, struct error *err)
{
	char dated[64];

	out->time_of_day = false;
	if (moment_parse(text, &out->moment, err) == 0)
		return 0;
	/* As time_text() shows a trace's own clock. */
	snprintf(dated, sizeof(dated), "@%s", text);
	if (strlen(text + strcspn(text, ".")) == strlen(".000000") &&
	    moment_parse(dated, &out->moment, err) == 0)
		return 0;
	snprintf(dated, sizeof(dated), "1970-01-02 %s", text);
	if (!strchr(text, ':') || moment_parse(dated, &out->moment, err) < 0)
		return error_set(
			err, -EINVAL,
			"'%s' is not an offset (90s), a time of day (14:03), or a date and "
			"time (2026-01-31T14:03:00); times are in UTC unless a zone follows",
			text);
	out->time_of_day = true;
	out->moment.ns %= DAY_NS;
	return 0;
}

static void measure_from(struct range *range, struct sql *sql, int64_t earliest_start_ns)
{
	sql_for_each(row, sql,
		     "SELECT min(start_ns), max(start_ns + coalesce(duration_ns, 0)), count(*), "
		     "	(SELECT min(clock = 'epoch') FROM t_run r "
		     "		WHERE EXISTS (SELECT 1 FROM t_window WHERE run_id = r.id)) "
		     "FROM t_window w WHERE" WINDOW_IN_RANGE,
		     SQL_INT(range->from_ns), SQL_INT(range->to_ns), SQL_INT(earliest_start_ns)) {
		range->start_ns = sql_time(sql, row, 0);
		range->end_ns = sql_time(sql, row, 1);
		range->windows = sql_amount(sql, row, 2);
		range->epoch = sql_amount(sql, row, 3);
	}
}

void range_measure(struct range *range, struct sql *sql)
{
	measure_from(range, sql, INT64_MIN);
}

/* The time of day within the data, or else the one nearest to it. */
static int64_t choose_day(struct sql *sql, const struct range *all, int64_t of_day_ns)
{
	int64_t next_ns = all->start_ns - all->start_ns % DAY_NS + of_day_ns;

	if (!all->epoch || all->start_ns < 0 || all->end_ns > INT64_MAX - 3 * DAY_NS) {
		sql_check(sql,
			  error_set(sql->err, -EINVAL,
				    "the data has no time of day; give an offset such as 90s, or "
				    "the trace's own seconds as in @1234.5"));
		return 0;
	}
	next_ns += next_ns < all->start_ns ? DAY_NS : 0;
	if (next_ns + DAY_NS < all->end_ns)
		sql_check(sql,
			  error_set(sql->err, -EINVAL,
				    "the data has that time of day more than once; give the date "
				    "too, as in '%.19s'",
				    units_date(next_ns).s));
	return next_ns - all->end_ns > all->start_ns - (next_ns - DAY_NS) ? next_ns - DAY_NS :
									    next_ns;
}

static int64_t resolve(struct sql *sql, const struct range *all, struct range_bound bound,
		       int64_t otherwise_ns)
{
	int64_t ns = bound.moment.ns;

	if (bound.moment.kind == MOMENT_NONE || sql->status)
		return otherwise_ns;
	if (bound.time_of_day)
		return choose_day(sql, all, ns);
	if (bound.moment.kind == MOMENT_OFFSET && __builtin_add_overflow(ns, all->start_ns, &ns))
		return INT64_MAX;
	return ns;
}

static bool is_relative(struct range_bound bound)
{
	return bound.time_of_day || bound.moment.kind == MOMENT_OFFSET;
}

void range_load(struct range *range, struct sql *sql, struct range_bound from,
		struct range_bound to)
{
	struct range all = { .from_ns = INT64_MIN, .to_ns = INT64_MAX };

	*range = all;
	range->chosen = from.moment.kind != MOMENT_NONE || to.moment.kind != MOMENT_NONE;
	if (!range->chosen)
		return;
	if (is_relative(from) || is_relative(to))
		range_measure(&all, sql);
	range->from_ns = resolve(sql, &all, from, INT64_MIN);
	range->to_ns = resolve(sql, &all, to, INT64_MAX);
	measure_from(range, sql, from.is_strict ? range->from_ns : INT64_MIN);
	if (sql->status || (range->windows && range->from_ns < range->to_ns))
		return;
	range_measure(&all, sql);
	sql_check(sql, error_set(sql->err, -ERANGE, "%s; the data is from %s to %s%s",
				 range->from_ns < range->to_ns ? "--from and --to take no window" :
								 "--from must come before --to",
				 time_text(all.start_ns, all.epoch).s,
				 time_text(all.end_ns, all.epoch).s, all.epoch ? " UTC" : ""));
}

struct units_text range_time_text(const struct range *range, int64_t ns)
{
	struct units_text text = time_text(ns, range->epoch);
	const char *time = strchr(text.s, ' ');

	if (time && range->start_ns / DAY_NS == range->end_ns / DAY_NS)
		memmove(text.s, time + 1, strlen(time));
	return text;
}

void range_say(struct buf *out, const struct range *range)
{
	say(out, "%" PRIu64 " window%s, from %s to %s%s", range->windows, plural(range->windows),
	    time_text(range->start_ns, range->epoch).s, time_text(range->end_ns, range->epoch).s,
	    range->epoch ? " UTC" : "");
}
