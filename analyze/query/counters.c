// SPDX-License-Identifier: Apache-2.0
#include "analyze/query/counters.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "format/base/limits.h"

#define COUNTER_REMEDY "count fewer events, or free a counter with sysctl kernel.nmi_watchdog=0"

const struct counter_mark_text counter_marks[MARKS] = {
	[MARK_PARTIAL] = { 'p', "partial",
			   "some samples cover only part of their window, as when a cgroup comes or goes" },
	[MARK_STARVED] = { 'm', "multiplexed out",
			   "on some CPU the event got no turn on a hardware counter; " COUNTER_REMEDY },
	[MARK_NOT_COUNTED] = { 'n', "not counted",
			       "in some windows it never got a counter; " COUNTER_REMEDY },
	[MARK_NOT_SUPPORTED] = { 'u', "not supported", "some hosts or CPUs lack the event" },
	[MARK_SKIPPED] = { 'k', "skipped", "in some windows other cgroups had their turn" },
	[MARK_FAILED] = { 'f', "failed", "some samples could not be taken" },
	[MARK_SELF_ONLY] = { 's', "self only", "the kernel left out descendants" },
	[MARK_FROM_THREADS] = { 'h', "from threads", "summed over per-thread counters" },
	[MARK_FROM_TRACE] = { 't', "from the trace", "computed from scheduler events" },
	[MARK_DESCENDANTS] = { 'd', "descendants", "the sum of those that were counted" },
	[MARK_UNTIMED] = { 'x', "no duration", "a total, as the input does not tell for how long" },
};

struct row_sample {
	const struct row_path *path;
	size_t event;
	struct counter counter;
};

struct counter_walk {
	struct summary *summary;
	counter_fn *fn;
	void *context;
	char *name, *unit; /* of the latest sample's event */
	uint64_t window_id;
	struct row_sample *samples; /* of that window */
	size_t count, capacity;
	struct intmap covered; /* the paths and events whose value includes descendants */
	struct intmap firsts;  /* which sample holds the sum for a row and an event, plus one */
};

/* How many of the first @count events have a name that sorts before @name, or with @also as it. */
static size_t rank_name(const struct counter_event *events, size_t count, const char *name,
			bool also)
{
	size_t low = 0;

	while (low < count) {
		size_t middle = (low + count) / 2;

		if (strcmp(said(&events[events[middle].by_name].name), name) < also)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

static void index_event(struct counter_event *events, size_t last)
{
	size_t rank = rank_name(events, last, said(&events[last].name), true);

	for (size_t i = last; i > rank; i--)
		events[i].by_name = events[i - 1].by_name;
	events[rank].by_name = last;
}

static int add_event(struct summary *summary, sqlite3_stmt *row)
{
	struct counter_event *event;

	if (summary->event_count >= LIMIT_COUNTER_EVENTS)
		return error_set(summary->sql.err, -E2BIG, "the database has more than %d events",
				 LIMIT_COUNTER_EVENTS);
	if (array_reserve(&summary->events, &summary->event_capacity, summary->event_count + 1) < 0)
		return -ENOMEM;
	event = &summary->events[summary->event_count++];
	say_column(&event->name, row, 0);
	say_column(&event->unit, row, 1);
	event->gauge = sqlite3_column_int(row, 2);
	if (event->name.failed || event->unit.failed)
		return -ENOMEM;
	index_event(summary->events, summary->event_count - 1);
	return 0;
}

void counters_load_events(struct summary *summary)
{
	sql_for_each(row, &summary->sql, "SELECT name, unit, gauge FROM t_event ORDER BY id",
		     SQL_NULL)
		sql_check(&summary->sql, add_event(summary, row));
}

void counters_done(struct summary *summary)
{
	for (size_t i = 0; i < summary->event_count; i++) {
		buf_done(&summary->events[i].name);
		buf_done(&summary->events[i].unit);
	}
	free(summary->events);
}

int counters_find(const struct summary *summary, const char *name)
{
	const struct counter_event *events = summary->events;
	size_t rank = rank_name(events, summary->event_count, name, false);

	if (rank == summary->event_count ||
	    strcmp(said(&events[events[rank].by_name].name), name) != 0)
		return -1;
	return (int)events[rank].by_name;
}

static uint64_t pair(uint64_t owner, size_t event)
{
	return (owner * LIMIT_COUNTER_EVENTS + event) & INT64_MAX;
}

static bool is_covered(const struct counter_walk *walk, const struct row_sample *sample)
{
	for (const struct row_path *path = sample->path->parent; path && walk->covered.count;
	     path = path->parent) {
		if (path->row == sample->path->row &&
		    intmap_find(&walk->covered, pair(path->id, sample->event)))
			return true;
	}
	return false;
}

/* Folds sample @i into the first of its row and event, and leaves only that with a path. */
static int fold_sample(struct counter_walk *walk, size_t i)
{
	struct row_sample *sample = &walk->samples[i], *first;
	struct intmap_entry *entry;

	if (is_covered(walk, sample)) {
		sample->path = NULL;
		return 0;
	}
	entry = intmap_obtain(&walk->firsts, pair(sample->path->row->index, sample->event));
	if (!entry)
		return -ENOMEM;
	if (!entry->value) {
		entry->value = i + 1;
		return 0;
	}
	first = &walk->samples[entry->value - 1];
	first->counter.value += sample->counter.value;
	first->counter.marks |= sample->counter.marks;
	first->counter.windows |= sample->counter.windows;
	/* Two lives of one path follow each other. Different paths run side by side. */
	if (first->path == sample->path)
		first->counter.duration_ns += sample->counter.duration_ns;
	else if (first->counter.duration_ns < sample->counter.duration_ns)
		first->counter.duration_ns = sample->counter.duration_ns;
	sample->path = NULL;
	return 0;
}

static void flush_window(struct counter_walk *walk)
{
	int ret = 0;

	for (size_t i = 0; i < walk->count && !ret; i++)
		ret = fold_sample(walk, i);
	for (size_t i = 0; i < walk->count && !ret; i++) {
		const struct row_sample *sample = &walk->samples[i];

		if (sample->path)
			ret = walk->fn(walk->context, walk->window_id, sample->path->row,
				       sample->event, &sample->counter);
	}
	walk->count = 0;
	intmap_clear(&walk->covered);
	intmap_clear(&walk->firsts);
	sql_check(&walk->summary->sql, ret);
}

/* The OFFSET keeps SQLite from sorting the samples instead of just the windows. */
#define SAMPLES_SQL(plan)                                                                                                        \
	"SELECT w.window_id, cgroup_id, event, unit, gauge, duration_ns, value, status, scope, origin, running_ns < enabled_ns " \
	"FROM (SELECT window_id FROM windows w WHERE" RANGE_TAKES(                                                               \
		"w") "ORDER BY start_ns, window_id LIMIT -1 OFFSET 0) w "                                                        \
		     "CROSS JOIN counter_samples s ON s.window_id = w.window_id "                                                \
		     "WHERE " plan "cgroup_id IN (SELECT j.value FROM json_each(?5) j)"

enum {
	WINDOW_ID,
	CGROUP_ID,
	EVENT,
	UNIT,
	GAUGE,
	DURATION,
	VALUE,
	STATUS,
	SCOPE,
	ORIGIN,
	MULTIPLEXED,
};

static uint32_t mark_if(sqlite3_stmt *row, int column, const char *word, enum counter_mark mark)
{
	return strcmp(sql_text(row, column), word) ? 0 : 1U << mark;
}

static uint32_t status_marks(sqlite3_stmt *row)
{
	if (!strcmp(sql_text(row, STATUS), "ok"))
		return 0;
	return mark_if(row, STATUS, "partial",
		       sqlite3_column_int(row, MULTIPLEXED) ? MARK_STARVED : MARK_PARTIAL) |
	       mark_if(row, STATUS, "not_counted", MARK_NOT_COUNTED) |
	       mark_if(row, STATUS, "not_supported", MARK_NOT_SUPPORTED) |
	       mark_if(row, STATUS, "skipped", MARK_SKIPPED) |
	       mark_if(row, STATUS, "failed", MARK_FAILED);
}

static struct counter read_counter(struct sql *sql, sqlite3_stmt *row)
{
	struct counter counter = { .marks = status_marks(row) };
	int type = sqlite3_column_type(row, VALUE);

	if (type == SQLITE_NULL)
		return counter;
	counter.value = sqlite3_column_double(row, VALUE);
	if ((type != SQLITE_INTEGER && type != SQLITE_FLOAT) || !isfinite(counter.value))
		sql_damaged(sql, row, VALUE);
	counter.duration_ns = sql_amount(sql, row, DURATION);
	counter.windows = 1;
	counter.marks |= mark_if(row, SCOPE, "self", MARK_SELF_ONLY) |
			 mark_if(row, ORIGIN, "threads", MARK_FROM_THREADS) |
			 mark_if(row, ORIGIN, "trace", MARK_FROM_TRACE) |
			 (uint32_t)sql_is_null(row, DURATION) << MARK_UNTIMED;
	return counter;
}

/* Hosts may give one name to events of different units. */
static size_t read_event(struct counter_walk *walk, sqlite3_stmt *row)
{
	struct summary *summary = walk->summary;
	const struct counter_event *events = summary->events;
	const char *name = sql_clean(&summary->sql, row, EVENT, &walk->name);
	const char *unit = sql_clean(&summary->sql, row, UNIT, &walk->unit);
	bool gauge = sqlite3_column_int(row, GAUGE);

	for (size_t rank = rank_name(events, summary->event_count, name, false);
	     rank < summary->event_count; rank++) {
		size_t i = events[rank].by_name;

		if (!strcmp(said(&events[i].unit), unit) && events[i].gauge == gauge)
			return i;
	}
	sql_damaged(&summary->sql, row, EVENT);
	return 0;
}

static int add_sample(struct counter_walk *walk, sqlite3_stmt *row)
{
	const struct row_path *path = summary_cgroup(walk->summary, row, CGROUP_ID);
	struct row_sample sample = { path, read_event(walk, row),
				     read_counter(&walk->summary->sql, row) };

	if (!path || walk->summary->sql.status)
		return 0;
	if (path->name[path->folded_size])
		sample.counter.marks |= 1 << MARK_DESCENDANTS;
	if (array_reserve(&walk->samples, &walk->capacity, walk->count + 1) < 0)
		return -ENOMEM;
	walk->samples[walk->count++] = sample;
	if (path->row->paths->next && sample.counter.windows &&
	    !(sample.counter.marks & 1 << MARK_SELF_ONLY) &&
	    !intmap_obtain(&walk->covered, pair(path->id, sample.event)))
		return -ENOMEM;
	return 0;
}

/* Takes @ids, a JSON array of @wanted cgroup_ids that is not closed yet. */
static int walk_cgroups(struct summary *summary, struct buf ids, size_t wanted, counter_fn *fn,
			void *context)
{
	struct counter_walk walk = { .summary = summary, .fn = fn, .context = context };
	struct sql *sql = &summary->sql;

	if (!wanted)
		return sql->status;
	say(&ids, "]");
	sql_check(sql, ids.failed ? -ENOMEM : 0);
	sql_for_each(row, sql, wanted > FEW_CGROUPS ? SAMPLES_SQL("+") : SAMPLES_SQL(""),
		     RANGE_VALUES(&summary->range), SQL_TEXT(said(&ids))) {
		uint64_t window_id = sql_amount(sql, row, WINDOW_ID);

		if (window_id != walk.window_id)
			flush_window(&walk);
		walk.window_id = window_id;
		sql_check(sql, add_sample(&walk, row));
	}
	flush_window(&walk);
	buf_done(&ids);
	free(walk.name);
	free(walk.unit);
	free(walk.samples);
	intmap_done(&walk.covered);
	intmap_done(&walk.firsts);
	return sql->status;
}

int counters_walk(struct summary *summary, counter_fn *fn, void *context)
{
	struct buf ids = { 0 };
	size_t wanted = 0;

	intmap_for_each(entry, &summary->lives)
		if (summary->event_count && ((struct row_path *)entry->ptr)->row->wanted)
			say(&ids, "%c%" PRIu64, wanted++ ? ',' : '[', intmap_key(entry));
	return walk_cgroups(summary, ids, wanted, fn, context);
}

int counters_walk_row(struct summary *summary, const struct row *row, counter_fn *fn, void *context)
{
	struct buf ids = { 0 };
	size_t wanted = 0;

	for (const struct row_path *path = row->paths; path; path = path->next)
		sql_for_each(life, &summary->sql, "SELECT id FROM t_cgroup WHERE path_id = ?",
			     SQL_INT(path->id))
			say(&ids, "%c%" PRIu64, wanted++ ? ',' : '[',
			    sql_amount(&summary->sql, life, 0));
	return walk_cgroups(summary, ids, wanted, fn, context);
}

void counter_add(struct counter *sum, const struct counter *more)
{
	sum->value += more->value;
	sum->duration_ns += more->duration_ns;
	sum->windows += more->windows;
	sum->marks |= more->marks;
}

/* Where @event is in @counters, or would go. */
static size_t place_of(const struct row_counters *counters, size_t event)
{
	size_t low = 0, high = counters ? counters->count : 0;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (counters->items[middle].event < event)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static bool is_at(const struct row_counters *counters, size_t place, size_t event)
{
	return counters && place < counters->count && counters->items[place].event == event;
}

struct counter row_counters_get(const struct row_counters *counters, int event)
{
	size_t place = place_of(counters, (size_t)event);

	return is_at(counters, place, (size_t)event) ? counters->items[place].sum :
						       (struct counter){ 0 };
}

static int insert_counter(struct row_counters **owner, size_t place, size_t event)
{
	struct row_counters *counters = *owner;
	size_t count = counters ? counters->count : 0;

	if (!counters || count == counters->capacity) {
		size_t capacity = 2 * count + 1;

		counters =
			realloc(counters, sizeof(*counters) + capacity * sizeof(*counters->items));
		if (!counters)
			return -ENOMEM;
		counters->capacity = capacity;
		*owner = counters;
	}
	memmove(counters->items + place + 1, counters->items + place,
		(count - place) * sizeof(*counters->items));
	counters->items[place] = (struct row_counter){ .event = event };
	counters->count = count + 1;
	return 0;
}

int row_counters_add(struct row_counters **counters, size_t event, const struct counter *counter)
{
	size_t place = place_of(*counters, event);

	if (!is_at(*counters, place, event) && insert_counter(counters, place, event) < 0)
		return -ENOMEM;
	counter_add(&(*counters)->items[place].sum, counter);
	return 0;
}

int counters_sum(void *context, uint64_t window_id, struct row *row, size_t event,
		 const struct counter *counter)
{
	(void)context;
	(void)window_id;
	return row_counters_add(&row->counters, event, counter);
}

int counters_load(struct summary *summary)
{
	return counters_walk(summary, counters_sum, summary);
}

double counter_rate(const struct counter_event *event, const struct counter *counter)
{
	if (event->gauge)
		return counter->windows ? counter->value / (double)counter->windows : NAN;
	if (!counter->duration_ns || counter->marks & 1 << MARK_UNTIMED)
		return NAN;
	return counter->value * 1e9 / (double)counter->duration_ns;
}

struct units_text counter_rate_text(const struct counter_event *event, double rate)
{
	const char *unit = said(&event->unit);
	struct units_text text;

	if (!strcmp(unit, "ns") && !event->gauge)
		snprintf(text.s, sizeof(text.s), "%.12s CPUs", number_text(rate / 1e9).s);
	else
		snprintf(text.s, sizeof(text.s), "%.12s%s%.12s%s", number_text(rate).s,
			 *unit ? " " : "", strlen(unit) <= 12 ? unit : "units",
			 event->gauge ? "" : "/s");
	return text;
}
