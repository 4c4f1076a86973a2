// SPDX-License-Identifier: Apache-2.0
#include "analyze/query/counters.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "analyze/model/event.h"
#include "analyze/output/text/layout.h"
#include "analyze/query/query.h"
#include "format/base/limits.h"

#define PRESENT_SHARE 20 /* a culprit is there if it used a twentieth of a CPU */

const struct counter_mark_text counter_marks[MARKS] = {
	[MARK_PARTIAL] = { 'p', "partial",
			   "some samples cover only part of their window, as when a cgroup comes or goes" },
	[MARK_NOT_COUNTED] = { 'n', "not counted", "in some windows it never got a counter" },
	[MARK_NOT_SUPPORTED] = { 'u', "not supported", "some hosts or CPUs lack the event" },
	[MARK_SKIPPED] = { 'k', "skipped", "in some windows other cgroups had their turn" },
	[MARK_FAILED] = { 'f', "failed", "some samples could not be taken" },
	[MARK_SELF_ONLY] = { 's', "self only", "the kernel left out descendants" },
	[MARK_FROM_THREADS] = { 'h', "from threads", "summed over per-thread counters" },
	[MARK_FROM_TRACE] = { 't', "from the trace", "computed from scheduler events" },
	[MARK_DESCENDANTS] = { 'd', "descendants", "the sum of those that were counted" },
	[MARK_UNTIMED] = { 'x', "no duration", "a total, as the input does not tell for how long" },
};

struct sample {
	const struct path *path;
	size_t event;
	struct counter counter;
};

struct walk {
	struct summary *summary;
	counter_fn *fn;
	void *context;
	struct intmap events; /* index by id */
	uint64_t window_id;
	struct sample *samples; /* of that window */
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

static int add_event(void *context, sqlite3_stmt *stmt, struct error *err)
{
	struct summary *summary = context;
	struct counter_event *event;

	if (summary->event_count >= LIMIT_COUNTER_EVENTS)
		return error_set(err, -E2BIG, "the database has more than %d events",
				 LIMIT_COUNTER_EVENTS);
	if (array_reserve(&summary->events, &summary->event_capacity, summary->event_count + 1) < 0)
		return error_nomem(err);
	event = &summary->events[summary->event_count++];
	query_say(&event->name, stmt, 1);
	query_say(&event->unit, stmt, 2);
	event->gauge = sqlite3_column_int(stmt, 3);
	if (event->name.failed || event->unit.failed)
		return error_nomem(err);
	index_event(summary->events, summary->event_count - 1);
	return query_amounts(stmt, 0, 1, &event->id, err);
}

int counters_load_events(struct summary *summary, struct error *err)
{
	return query_each(summary->db, "SELECT id, name, unit, gauge FROM t_event ORDER BY id",
			  NULL, add_event, summary, err);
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

static bool is_covered(const struct walk *walk, const struct sample *sample)
{
	const struct path *path = sample->path;

	for (int depth = 0; depth < LIMIT_CGROUP_DEPTH && walk->covered.count; depth++) {
		path = intmap_get(&walk->summary->paths, path->parent_id);
		if (!path)
			break;
		if (path->row == sample->path->row &&
		    intmap_find(&walk->covered, pair(path->id, sample->event)))
			return true;
	}
	return false;
}

/* Folds sample @i into the first of its row and event, and leaves only that with a path. */
static int fold_sample(struct walk *walk, size_t i)
{
	struct sample *sample = &walk->samples[i], *first;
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

static int flush_window(struct walk *walk, struct error *err)
{
	int ret = 0;

	for (size_t i = 0; i < walk->count; i++)
		if (fold_sample(walk, i) < 0)
			return error_nomem(err);
	for (size_t i = 0; i < walk->count && !ret; i++) {
		const struct sample *sample = &walk->samples[i];

		if (sample->path)
			ret = walk->fn(walk->context, walk->window_id, sample->path->row,
				       sample->event, &sample->counter, err);
	}
	walk->count = 0;
	intmap_clear(&walk->covered);
	intmap_clear(&walk->firsts);
	return ret;
}

enum {
	WINDOW_ID,
	EVENT_ID,
	DURATION,
	STATUS,
	SELF_ONLY,
	ORIGIN,
	CGROUP_ID,
	VALUE
};

static int read_counter(sqlite3_stmt *stmt, const uint64_t *v, struct counter *out,
			struct error *err)
{
	static const uint32_t status_marks[] = {
		[SAMPLE_PARTIAL] = 1 << MARK_PARTIAL,
		[SAMPLE_NOT_COUNTED] = 1 << MARK_NOT_COUNTED,
		[SAMPLE_NOT_SUPPORTED] = 1 << MARK_NOT_SUPPORTED,
		[SAMPLE_SKIPPED] = 1 << MARK_SKIPPED,
		[SAMPLE_FAILED] = 1 << MARK_FAILED,
	};
	int type = sqlite3_column_type(stmt, VALUE);

	if (v[STATUS] >= ARRAY_SIZE(status_marks))
		return query_damaged(stmt, STATUS, err);
	*out = (struct counter){ .marks = status_marks[v[STATUS]] };
	if (type == SQLITE_NULL)
		return 0;
	out->value = sqlite3_column_double(stmt, VALUE);
	if ((type != SQLITE_INTEGER && type != SQLITE_FLOAT) || !isfinite(out->value))
		return query_damaged(stmt, VALUE, err);
	out->duration_ns = v[DURATION];
	out->windows = 1;
	out->marks |= (uint32_t)(v[SELF_ONLY] > 0) << MARK_SELF_ONLY |
		      (uint32_t)(v[ORIGIN] == ORIGIN_THREADS) << MARK_FROM_THREADS |
		      (uint32_t)(v[ORIGIN] == ORIGIN_TRACE) << MARK_FROM_TRACE |
		      (uint32_t)db_is_null(stmt, DURATION) << MARK_UNTIMED;
	return 0;
}

static int add_sample(void *context, sqlite3_stmt *stmt, struct error *err)
{
	struct walk *walk = context;
	const struct path *path = summary_path(&walk->summary->lives, stmt, CGROUP_ID, err);
	const struct intmap_entry *event;
	struct sample *sample;
	uint64_t v[CGROUP_ID];
	int ret;

	if (!path || query_amounts(stmt, 0, ARRAY_SIZE(v), v, err) < 0)
		return -EBADMSG;
	event = intmap_find(&walk->events, v[EVENT_ID]);
	if (!event)
		return query_damaged(stmt, EVENT_ID, err);
	if (array_reserve(&walk->samples, &walk->capacity, walk->count + 1) < 0)
		return error_nomem(err);
	sample = &walk->samples[walk->count++];
	sample->path = path;
	sample->event = (size_t)event->value;
	ret = read_counter(stmt, v, &sample->counter, err);
	if (path->name[path->folded_size])
		sample->counter.marks |= 1 << MARK_DESCENDANTS;
	if (!ret && path->row->paths->next && sample->counter.windows && !v[SELF_ONLY] &&
	    !intmap_obtain(&walk->covered, pair(path->id, sample->event)))
		return error_nomem(err);
	return ret;
}

static int add_sample_in_order(void *context, sqlite3_stmt *stmt, struct error *err)
{
	struct walk *walk = context;
	uint64_t window_id = (uint64_t)sqlite3_column_int64(stmt, WINDOW_ID);
	int ret = window_id != walk->window_id ? flush_window(walk, err) : 0;

	walk->window_id = window_id;
	return ret ?: add_sample(walk, stmt, err);
}

int counters_walk(struct summary *summary, counter_fn *fn, void *context, struct error *err)
{
	struct walk walk = { .summary = summary, .fn = fn, .context = context };
	struct buf ids = { 0 }, sql = { 0 };
	size_t wanted = 0;
	int ret = 0;

	intmap_for_each(entry, &summary->lives)
		if (((struct path *)entry->ptr)->row->wanted)
			say(&ids, "%c%" PRIu64, wanted++ ? ',' : '[', intmap_key(entry));
	say(&ids, "]");
	/* The OFFSET keeps SQLite from sorting the samples instead of just the windows. */
	say(&sql,
	    "SELECT window_id, event_id, duration_ns, status, self_only, origin, cgroup_id, "
	    "value FROM (SELECT id FROM t_window ORDER BY start_ns, id LIMIT -1 OFFSET 0) w "
	    "CROSS JOIN t_sample ON window_id = w.id "
	    "WHERE %scgroup_id IN (SELECT j.value FROM json_each(?1) j)",
	    query_plan(wanted));
	for (size_t i = 0; i < summary->event_count && !ret; i++) {
		struct intmap_entry *entry = intmap_obtain(&walk.events, summary->events[i].id);

		if (entry)
			entry->value = i;
		ret = entry ? 0 : -ENOMEM;
	}
	if (ret || ids.failed || sql.failed)
		ret = error_nomem(err);
	else if (wanted && summary->event_count)
		ret = query_each(summary->db, said(&sql), said(&ids), add_sample_in_order, &walk, err) ?:
			      flush_window(&walk, err);
	buf_done(&ids);
	buf_done(&sql);
	free(walk.samples);
	intmap_done(&walk.events);
	intmap_done(&walk.covered);
	intmap_done(&walk.firsts);
	return ret;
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

struct counter counters_get(const struct row *row, int event)
{
	size_t place = place_of(row->counters, (size_t)event);

	return is_at(row->counters, place, (size_t)event) ? row->counters->items[place].sum :
							    (struct counter){ 0 };
}

static int insert_counter(struct row *row, size_t place, size_t event)
{
	struct row_counters *counters = row->counters;
	size_t count = counters ? counters->count : 0;

	if (!counters || count == counters->capacity) {
		size_t capacity = 2 * count + 1;

		counters =
			realloc(counters, sizeof(*counters) + capacity * sizeof(*counters->items));
		if (!counters)
			return -ENOMEM;
		counters->capacity = capacity;
		row->counters = counters;
	}
	memmove(counters->items + place + 1, counters->items + place,
		(count - place) * sizeof(*counters->items));
	counters->items[place] = (struct row_counter){ .event = event };
	counters->count = count + 1;
	return 0;
}

int counters_sum(void *context, uint64_t window_id, struct row *row, size_t event,
		 const struct counter *counter, struct error *err)
{
	size_t place = place_of(row->counters, event);

	(void)context;
	(void)window_id;
	if (!is_at(row->counters, place, event) && insert_counter(row, place, event) < 0)
		return error_nomem(err);
	counter_add(&row->counters->items[place].sum, counter);
	return 0;
}

int counters_load(struct summary *summary, struct error *err)
{
	return counters_walk(summary, counters_sum, summary, err);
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
		snprintf(text.s, sizeof(text.s), "%.12s CPUs", layout_number(rate / 1e9).s);
	else
		snprintf(text.s, sizeof(text.s), "%.12s%s%.12s%s", layout_number(rate).s,
			 *unit ? " " : "", strlen(unit) <= 12 ? unit : "units",
			 event->gauge ? "" : "/s");
	return text;
}

enum {
	INSTRUCTIONS,
	CYCLES,
	MISSES,
	CONTRASTED
};

struct contrast {
	int events[CONTRASTED];
	struct intmap presence; /* of the culprit, for each window that was traced whole */
	uint64_t window_id;
	double values[CONTRASTED]; /* of that window; negative where there is none */
	struct {
		uint64_t windows;
		double events[CONTRASTED], instructions[CONTRASTED];
	} sums[2];
};

static int add_presence(void *context, sqlite3_stmt *stmt, struct error *err)
{
	struct intmap_entry *entry;
	uint64_t v[3];

	if (query_amounts(stmt, 0, ARRAY_SIZE(v), v, err) < 0)
		return -EBADMSG;
	entry = intmap_obtain(&((struct contrast *)context)->presence, v[0]);
	if (!entry)
		return error_nomem(err);
	entry->value = v[2] >= v[1] / PRESENT_SHARE;
	return 0;
}

static void close_contrast_window(struct contrast *contrast)
{
	const struct intmap_entry *present = intmap_find(&contrast->presence, contrast->window_id);
	const double *values = contrast->values;

	if (present && values[INSTRUCTIONS] > 0) {
		contrast->sums[present->value].windows++;
		for (int i = CYCLES; i < CONTRASTED; i++)
			if (values[i] >= 0) {
				contrast->sums[present->value].events[i] += values[i];
				contrast->sums[present->value].instructions[i] +=
					values[INSTRUCTIONS];
			}
	}
	for (int i = 0; i < CONTRASTED; i++)
		contrast->values[i] = -1;
}

static int add_to_contrast(void *context, uint64_t window_id, struct row *row, size_t event,
			   const struct counter *counter, struct error *err)
{
	struct contrast *contrast = context;

	(void)row;
	(void)err;
	if (window_id != contrast->window_id)
		close_contrast_window(contrast);
	contrast->window_id = window_id;
	for (int i = 0; i < CONTRASTED; i++)
		if (contrast->events[i] == (int)event && counter->windows &&
		    !(counter->marks & ((2 << MARK_FAILED) - 1)))
			contrast->values[i] = counter->value;
	return 0;
}

static int load_presence(struct summary *summary, const struct row *culprit,
			 struct contrast *contrast, struct error *err)
{
	struct buf ids = { 0 }, sql = { 0 };
	size_t count = 0;
	int ret;

	for (const struct path *path = culprit->paths; path; path = path->next)
		say(&ids, "%c%" PRIu64, count++ ? ',' : '[', path->id);
	say(&ids, "]");
	say(&sql,
	    "SELECT w.id, traced_ns, sum(run_ns) FROM t_window w LEFT JOIN t_window_latency "
	    "ON window_id = w.id AND subtree = 0 "
	    "AND %spath_id IN (SELECT value FROM json_each(?1)) "
	    "WHERE traced_ns > 0 AND gap_ns * 10 < traced_ns GROUP BY w.id",
	    query_plan(count));
	ret = ids.failed || sql.failed ?
		      error_nomem(err) :
		      query_each(summary->db, said(&sql), said(&ids), add_presence, contrast, err);
	buf_done(&ids);
	buf_done(&sql);
	return ret;
}

int counters_contrast(struct summary *summary, struct row *victim, const struct row *culprit,
		      struct efficiency out[2], struct error *err)
{
	struct contrast contrast = { .events = { counters_find(summary, "instructions"),
						 counters_find(summary, "cycles"),
						 counters_find(summary, "cache-misses") } };
	int ret = 0;

	if (counters_get(victim, contrast.events[INSTRUCTIONS]).windows) {
		for (size_t i = 0; i < summary->row_count; i++)
			summary->rows[i]->wanted = summary->rows[i] == victim;
		close_contrast_window(&contrast);
		ret = load_presence(summary, culprit, &contrast, err) ?:
			      counters_walk(summary, add_to_contrast, &contrast, err);
		close_contrast_window(&contrast);
	}
	for (int i = 0; i < 2; i++) {
		const double *events = contrast.sums[i].events;
		const double *instructions = contrast.sums[i].instructions;

		out[i].windows = contrast.sums[i].windows;
		out[i].ipc = events[CYCLES] > 0 ? instructions[CYCLES] / events[CYCLES] : NAN;
		out[i].misses_per_k = instructions[MISSES] > 0 ?
					      events[MISSES] * 1e3 / instructions[MISSES] :
					      NAN;
	}
	intmap_done(&contrast.presence);
	return ret;
}
