// SPDX-License-Identifier: Apache-2.0
#include "analyze/query/usual.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#define MEMORY_NS ((int64_t)(3600 * NS_PER_S))
#define RELEARN_NS ((int64_t)(300 * NS_PER_S))
#define WHOLE_YOUTH_NS (32 * NS_PER_S)
#define MIN_SAMPLES 3
#define MIN_FENCE_SAMPLES 8
#define MAX_SCATTER 4.0
#define RECURRING_BURSTS 4
#define IDLE_CPUS 0.005
#define BUSY_CPUS 0.2
/*
 * Waits in a queue scatter about exponentially. The chance that a run of them, however long, passes
 * 2.5 times their mean by this many means in all is below exp(-0.89 * 20), or one in fifty million.
 */
#define CHANCE_WAITS 20
#define FEW_WAITS 16   /* in a window */
#define FEWEST_WAITS 4 /* or nothing could surprise a cgroup that hardly ever waits */

/* The bar is @factor times the lower quartile plus @floor. LEVELS_ABOVE_FLOOR follows from these.
 */
static const struct symptom_rule {
	double factor, floor;
	uint64_t least_ns;
} rules[SYMPTOMS] = {
	[SYMPTOM_WAITING] = { 2.5, 0.005, 50 * NS_PER_MS },
	[SYMPTOM_BLOCKED] = { 2.5, 0.02, 200 * NS_PER_MS },
	[SYMPTOM_STOPPED] = { 2.5, 0.02, 200 * NS_PER_MS },
	[SYMPTOM_IPC] = { 1.3, 0, 50 * NS_PER_MS },
};

struct window_level window_level_read(struct sql *sql, sqlite3_stmt *row)
{
	return (struct window_level){
		.window_id = sql_amount(sql, row, 0),
		.cgroup_id = sql_amount(sql, row, 1),
		.start_ns = sql_time(sql, row, 2),
		.duration_ns = sql_amount(sql, row, 3),
		.measured_ns = sql_amount(sql, row, 4),
		.run_ns = sql_amount(sql, row, 5),
		.waits = sql_amount(sql, row, 6),
		.p99_ns = sql_amount(sql, row, 7),
		.own_ns = sql_amount(sql, row, 8),
		.delay_ns = { [SYMPTOM_WAITING] = sql_amount(sql, row, 9),
			      [SYMPTOM_BLOCKED] = sql_amount(sql, row, 10),
			      [SYMPTOM_STOPPED] = sql_amount(sql, row, 11) },
		.ipc = sqlite3_column_double(row, 12),
		.max_ns = sql_amount(sql, row, 13),
	};
}

double window_level_of(const struct window_level *level, enum symptom symptom)
{
	if (symptom == SYMPTOM_IPC)
		return level->ipc > 0 ? 1 / level->ipc : 0;
	return (double)level->delay_ns[symptom] / (double)max_u64(level->measured_ns, 1);
}

static int compare_doubles(const void *left, const void *right)
{
	double a = *(const double *)left, b = *(const double *)right;

	return (a > b) - (a < b);
}

static double nth_smallest(double *values, size_t count, size_t n)
{
	assert(n < count);
	qsort(values, count, sizeof(*values), compare_doubles);
	return values[n];
}

/* Tukey's fence, in ratios, over the levels up to @bar: where they scatter, it takes more to stand
 * out. */
static double fence_of(const double *levels, size_t count, double bar, double floor)
{
	double calm[USUAL_SAMPLES], low, high;
	size_t kept = 0;

	for (size_t i = 0; i < count; i++)
		if (levels[i] <= bar)
			calm[kept++] = levels[i] + floor;
	if (kept < MIN_FENCE_SAMPLES)
		return 0;
	low = nth_smallest(calm, kept, kept / 4);
	high = calm[(kept - 1) * 3 / 4];
	return high * pow(fmin(high / low, MAX_SCATTER), 2);
}

/* The median of the levels above @bar if they keep coming, and fill over a quarter of the time. */
static double recurring_level(const double *levels, size_t count, double bar)
{
	double above[USUAL_SAMPLES];
	size_t kept = 0, bursts = 0;

	for (size_t i = 0; i < count; i++)
		if (levels[i] > bar) {
			bursts += !i || levels[i - 1] <= bar;
			above[kept++] = levels[i];
		}
	return bursts >= RECURRING_BURSTS && kept > count / 4 ?
		       nth_smallest(above, kept, kept / 2) :
		       0;
}

/* Grows from below, so that an incident cannot raise its own bar. */
static double find_bar(const struct window_level *samples, size_t count, enum symptom symptom)
{
	const struct symptom_rule *rule = &rules[symptom];
	double levels[USUAL_SAMPLES], sorted[USUAL_SAMPLES], bar = 0, next;

	for (size_t i = 0; i < count; i++)
		levels[i] = sorted[i] = window_level_of(&samples[i], symptom);
	next = rule->factor *
	       (nth_smallest(sorted, count, max_u64((count - 1) / 4, 1)) + rule->floor);
	while (next > bar) {
		bar = next;
		next = fmax(fence_of(levels, count, bar, rule->floor),
			    rule->factor * (recurring_level(levels, count, bar) + rule->floor));
	}
	return bar;
}

/* A mean of n waits may itself be low by chance, which turns the tail into (1 + x / n)^-n. */
double usual_surprise(const struct usual_level *usual, const struct window_level *level)
{
	double n = fmax(usual->waits, FEWEST_WAITS);
	double beyond = (double)level->delay_ns[SYMPTOM_WAITING] / fmax(usual->wait_ns, 1) -
			rules[SYMPTOM_WAITING].factor * (double)level->waits;

	return fmax(beyond, 0) / (n * expm1(CHANCE_WAITS / n));
}

/* Whether the sample at @at lies in a run above the bar that chance explains. */
static bool is_by_chance(const struct usual_level *usual, const struct window_level *samples,
			 size_t count, size_t at)
{
	double surprise = 0;

	while (at && window_level_of(&samples[at - 1], SYMPTOM_WAITING) > usual->bar)
		at--;
	for (; at < count && window_level_of(&samples[at], SYMPTOM_WAITING) > usual->bar; at++)
		surprise += usual_surprise(usual, &samples[at]);
	return surprise < 1;
}

/*
 * Where waits are few, the calm windows are just those that drew short ones. So their mean wait
 * also takes in such windows as chance explains. It grows from below, as the bar does.
 */
static void learn_wait(struct usual_level *usual, const struct window_level *samples, size_t count)
{
	for (bool first = true;; first = false) {
		double delay_ns = 0, waits = 0;

		for (size_t i = 0; i < count; i++)
			if (window_level_of(&samples[i], SYMPTOM_WAITING) <= usual->bar ||
			    (!first && samples[i].waits <= FEW_WAITS &&
			     is_by_chance(usual, samples, count, i))) {
				delay_ns += (double)samples[i].delay_ns[SYMPTOM_WAITING];
				waits += (double)samples[i].waits;
			}
		if (!first && delay_ns / fmax(waits, 1) <= usual->wait_ns)
			return;
		usual->wait_ns = delay_ns / fmax(waits, 1);
		usual->waits = waits;
	}
}

static void learn_level(struct usual_level *usual, const struct window_level *samples, size_t count,
			enum symptom symptom)
{
	double p99s[USUAL_SAMPLES], measured_ns = 0;
	size_t calm = 0, waited = 0;

	if (count < MIN_SAMPLES)
		return;
	usual->bar = find_bar(samples, count, symptom);
	array_for_each(sample, samples, count) {
		if (window_level_of(sample, symptom) > usual->bar)
			continue;
		measured_ns += (double)sample->measured_ns;
		usual->mean += window_level_of(sample, symptom) * (double)sample->measured_ns;
		usual->cpus += (double)sample->run_ns;
		if (sample->waits)
			p99s[waited++] = (double)sample->p99_ns;
		if (calm++ % ((count - 1) / USUAL_CALM_WINDOWS + 1))
			continue;
		usual->windows[usual->window_count++] = sample->window_id;
		usual->windows_ns += sample->measured_ns;
	}
	if (symptom == SYMPTOM_WAITING)
		learn_wait(usual, samples, count);
	usual->mean /= fmax(measured_ns, 1);
	usual->cpus /= fmax(measured_ns, 1);
	usual->p99_ns = waited ? (uint64_t)nth_smallest(p99s, waited, (waited - 1) / 2) : 0;
}

/*
 * A cgroup that does not run shows nothing of how long it usually waits. Nor does a lone window, as
 * when a job is set up long before it starts.
 */
static size_t keep_active(struct window_level *samples, size_t count)
{
	bool before = false;
	size_t kept = 0;

	for (size_t i = 0; i < count; i++) {
		bool active = samples[i].run_ns || samples[i].delay_ns[SYMPTOM_WAITING];
		bool after = i + 1 < count &&
			     (samples[i + 1].run_ns || samples[i + 1].delay_ns[SYMPTOM_WAITING]);

		if (active && (before || after))
			samples[kept++] = samples[i];
		before = active;
	}
	return kept;
}

/*
 * Evenly by count, not by time, so that pauses cost no samples. With an @active_id, only those in
 * which that path ran or waited, and @windows must be zeroed.
 */
static void choose_windows(struct usual_windows *windows, struct sql *sql, const char *host,
			   const struct usual *usual, bool of_ipc, uint64_t active_id)
{
	uint64_t *ids = NULL;
	size_t count = 0, capacity = 0;

	if (windows->host == host && windows->from_ns == usual->from_ns &&
	    windows->to_ns == usual->to_ns)
		return;
	sql_for_each(
		row, sql,
		"SELECT window_id FROM windows w WHERE host = ?1 AND start_ns < ?2 AND start_ns > ?3 - ?5 "
		"AND start_ns + duration_ns / 2 >= ?3 "
		"AND CASE WHEN ?4 THEN kind = 'recorded' ELSE traced_ns > duration_ns / 2 END "
		"AND (NOT ?6 OR EXISTS (SELECT 1 FROM v_own l WHERE l.window_id = w.window_id "
		"	AND path_id = ?6 AND (run_ns OR " DELAY_WAITING "))) "
		"ORDER BY start_ns + 0",
		SQL_TEXT(host), SQL_INT(usual->to_ns), SQL_INT(usual->from_ns), SQL_INT(of_ipc),
		SQL_INT(RELEARN_NS), SQL_INT(active_id)) {
		sql_check(sql, array_reserve(&ids, &capacity, count + 1));
		if (!sql->status)
			ids[count++] = sql_amount(sql, row, 0);
	}
	*windows = (struct usual_windows){ host, usual->from_ns, usual->to_ns,
					   .count = (size_t)min_u64(count, USUAL_SAMPLES) };
	for (size_t i = 0; ids && i < windows->count; i++)
		windows->ids[i] = ids[(uint64_t)i * count / windows->count];
	free(ids);
}

/* Gives a sample for each of @windows, which is zeroed where the cgroup had no threads. */
static void read_samples(struct window_level *samples, struct sql *sql,
			 const struct usual_windows *windows, const struct life *life)
{
	memset(samples, 0, windows->count * sizeof(*samples));
	for (size_t i = 0; i < windows->count; i++)
		sql_for_each(
			row, sql,
			LEVELS_OF_TRACE
			"AND w.window_id = ? AND path_id = ? AND (run_ns OR total_ns OR "
			"running_ns OR waiting_ns OR sleeping_ns OR blocked_ns OR stopped_ns OR unseen_ns) LIMIT 1",
			SQL_INT(windows->ids[i]), SQL_INT(life->path_id))
			samples[i] = window_level_read(sql, row);
}

static void learn_trace(struct usual *usual, struct sql *sql, const struct usual_windows *windows,
			const struct life *life)
{
	struct window_level samples[USUAL_SAMPLES], populated[USUAL_SAMPLES];
	struct usual_windows own = { 0 };
	size_t count = 0;

	read_samples(samples, sql, windows, life);
	/* A cgroup that has no threads shows nothing of how long they are usually blocked. */
	for (size_t i = 0; i < windows->count; i++)
		if (samples[i].measured_ns)
			populated[count++] = samples[i];
	learn_level(&usual->levels[SYMPTOM_BLOCKED], populated, count, SYMPTOM_BLOCKED);
	learn_level(&usual->levels[SYMPTOM_STOPPED], populated, count, SYMPTOM_STOPPED);
	count = keep_active(samples, windows->count);
	/* The host's samples miss most of what a cgroup that is seldom active has to show. */
	if (windows->count == USUAL_SAMPLES && count >= MIN_SAMPLES && count < USUAL_SAMPLES / 2) {
		choose_windows(&own, sql, life->host, usual, false, life->path_id);
		read_samples(samples, sql, &own, life);
		count = own.count;
	}
	learn_level(&usual->levels[SYMPTOM_WAITING], samples, count, SYMPTOM_WAITING);
}

static void learn_ipc(struct usual *usual, struct sql *sql, const struct usual_windows *windows,
		      const struct life *life)
{
	struct window_level samples[USUAL_SAMPLES];
	size_t count = 0;

	for (size_t i = 0; i < windows->count; i++)
		sql_for_each(row, sql, LEVELS_OF_IPC "AND w.window_id = ? AND path_id = ? LIMIT 1",
			     SQL_INT(windows->ids[i]), SQL_INT(life->path_id))
			samples[count++] = window_level_read(sql, row);
	learn_level(&usual->levels[SYMPTOM_IPC], samples, count, SYMPTOM_IPC);
}

/*
 * Whenever it moves, the life is judged again from its start. So it moves in steps of up to a
 * quarter, and a window that is appended costs a constant number of such judgements.
 */
int64_t usual_youth_end(const struct life *life)
{
	uint64_t ns = life->last_ns > life->first_ns ?
			      (uint64_t)life->last_ns - (uint64_t)life->first_ns :
			      0;

	if (ns >= USUAL_YOUTH_NS)
		ns = USUAL_YOUTH_NS;
	else if (ns > WHOLE_YOUTH_NS)
		ns &= UINT64_MAX << (61 - __builtin_clzll(ns));
	return life->first_ns + (int64_t)ns;
}

void usual_learn(struct usual *usual, struct sql *sql, struct usual_windows *windows,
		 const struct life *life, int64_t at_ns, bool of_ipc)
{
	int64_t to_ns = MAX(at_ns - at_ns % RELEARN_NS, usual_youth_end(life));
	int64_t from_ns = MAX(life->first_ns, to_ns - MEMORY_NS);

	if (usual->from_ns == from_ns && usual->to_ns == to_ns)
		return;
	*usual = (struct usual){ .from_ns = from_ns, .to_ns = to_ns };
	choose_windows(windows, sql, life->host, usual, of_ipc, 0);
	(of_ipc ? learn_ipc : learn_trace)(usual, sql, windows, life);
}

static double waiting_excess_ns(const struct usual_level *usual, const struct window_level *level)
{
	double measured_ns = (double)level->measured_ns;
	double delay_ns = (double)level->delay_ns[SYMPTOM_WAITING];
	double usual_ns = usual->mean * measured_ns;

	/* A job that starts to run meets neighbors that were there all along. */
	if (usual->cpus < IDLE_CPUS && (double)level->run_ns > BUSY_CPUS * measured_ns)
		delay_ns = fmin(delay_ns, (double)level->own_ns);
	/* More requests, each as fast as ever, are no incident. */
	if (delay_ns <= usual->bar * measured_ns ||
	    delay_ns <= rules[SYMPTOM_WAITING].factor * usual->wait_ns * (double)level->waits)
		return 0;
	return delay_ns - usual_ns;
}

uint64_t usual_excess_ns(const struct usual *usual, const struct window_level *level,
			 enum symptom symptom)
{
	const struct usual_level *of = &usual->levels[symptom];
	double now = window_level_of(level, symptom), ns;

	if (of->bar <= 0 || now <= of->bar)
		return 0;
	if (symptom == SYMPTOM_WAITING)
		ns = waiting_excess_ns(of, level);
	else if (symptom == SYMPTOM_IPC)
		ns = (double)level->run_ns * (1 - of->mean / now);
	else
		ns = (now - of->mean) * (double)level->measured_ns;
	return (uint64_t)fmin(fmax(ns, 0), 1e18);
}

bool usual_is_far_exceeded(const struct life *life, enum symptom symptom, uint64_t excess_ns,
			   uint64_t repeated_ns, double surprise)
{
	/* The root has all the kernel's threads, whose work is to wait for devices. */
	uint64_t least_ns = rules[symptom].least_ns * (life->is_root ? 5 : 1);

	if (symptom != SYMPTOM_WAITING)
		return excess_ns >= least_ns;
	/* Half is enough if it is not just a wait or two, which any host has now and then. */
	return surprise >= 1 && (excess_ns >= least_ns || repeated_ns >= least_ns / 2);
}
