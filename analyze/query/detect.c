// SPDX-License-Identifier: Apache-2.0
#include "analyze/query/detect.h"

#include <assert.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/param.h>

#include "analyze/model/figures.h"
#include "analyze/query/explain.h"
#include "format/base/limits.h"

#define EARLIEST_NS (-(int64_t)LIMIT_TIME_NS)
#define MARGIN_NS ((int64_t)(300 * NS_PER_S)) /* for a window's length, and a pause after it */
#define FORGET_NS (2 * USUAL_YOUTH_NS)
#define YOUTH_PARTS 64
#define PART_NS (USUAL_YOUTH_NS / YOUTH_PARTS)

enum level_source {
	FROM_TRACE,
	FROM_COUNTERS,
	LEVEL_SOURCES
};

/* Of the windows in a part of a life's youth, so that judging it again can pass over calm ones. */
struct youth_part {
	int64_t first_ns, last_ns; /* their starts */
	double peaks[SYMPTOMS];
	bool has_rows[LEVEL_SOURCES];
};

/* A cgroup that has been above the floor of some symptom. */
struct suspect {
	struct life life;
	int64_t youth_end_ns;	  /* when it was judged */
	struct youth_part *parts; /* while it is young, and more windows may come */
	int64_t seen_ns;
	struct usual usual[LEVEL_SOURCES];
	struct episode episodes[SYMPTOMS]; /* under way where row.delay_ns is set */
	uint64_t explained_ns[SYMPTOMS];   /* the delay that each had then */
};

struct host_watch {
	char *name;
	bool judged; /* up to and with the window that starts at @last_start_ns */
	int64_t last_start_ns, end_ns;
	int64_t merged_ns;	/* compact has merged windows up to here, so their incidents stay */
	struct intmap suspects; /* by cgroup_id */
	struct usual_windows windows[LEVEL_SOURCES];
};

struct detector {
	struct sql sql;
	struct intmap hosts;	 /* by id */
	struct host_watch *host; /* that is being judged */
	struct long_waits long_waits;
	bool has_ipc;
	bool more;
	int64_t stale_ns; /* what was marked as stale ends after this */
};

struct detector *detector_new(void)
{
	return calloc(1, sizeof(struct detector));
}

static void suspect_free(struct suspect *suspect)
{
	free(suspect->parts);
	free(suspect);
}

static void forget_suspects(struct host_watch *host)
{
	intmap_for_each(entry, &host->suspects)
		suspect_free(entry->ptr);
	intmap_clear(&host->suspects);
}

void detector_free(struct detector *detector)
{
	if (!detector)
		return;
	intmap_for_each(entry, &detector->hosts) {
		struct host_watch *host = entry->ptr;

		forget_suspects(host);
		intmap_done(&host->suspects);
		free(host->name);
		free(host);
	}
	intmap_done(&detector->hosts);
	sql_done(&detector->sql);
	free(detector);
}

/* The entry of @map for @id, which is zeroed if it is new. NULL on failure. */
static void *obtain(struct sql *sql, struct intmap *map, uint64_t id, size_t size)
{
	void *entry = intmap_get(map, id);

	if (!entry && (!(entry = calloc(1, size)) || intmap_set(map, id, entry) < 0)) {
		free(entry);
		sql_check(sql, -ENOMEM);
		return NULL;
	}
	return entry;
}

static void read_life(struct detector *detector, struct suspect *suspect)
{
	struct sql *sql = &detector->sql;
	struct life *life = &suspect->life;

	sql_for_each(
		row, sql,
		"SELECT path_id, first_ns, last_ns, cgroup = '/' FROM v_cgroup JOIN v_path ON id = path_id WHERE cgroup_id = ?",
		SQL_INT(life->cgroup_id)) {
		life->path_id = sql_amount(sql, row, 0);
		life->is_root = sqlite3_column_int(row, 3);
		life->first_ns = sql_time(sql, row, 1);
		life->last_ns = MIN(sql_time(sql, row, 2), detector->host->end_ns);
	}
	life->host = detector->host->name;
}

static bool is_young(const struct suspect *suspect)
{
	return suspect->youth_end_ns - suspect->life.first_ns < USUAL_YOUTH_NS;
}

static struct suspect *obtain_suspect(struct detector *detector, uint64_t cgroup_id)
{
	struct suspect *suspect =
		obtain(&detector->sql, &detector->host->suspects, cgroup_id, sizeof(*suspect));

	if (suspect && !suspect->life.host) {
		suspect->life.cgroup_id = cgroup_id;
		read_life(detector, suspect);
		suspect->youth_end_ns = usual_youth_end(&suspect->life);
		if (detector->more && is_young(suspect) &&
		    !(suspect->parts = calloc(YOUTH_PARTS, sizeof(*suspect->parts))))
			sql_check(&detector->sql, -ENOMEM);
	}
	return suspect;
}

static void note_peaks(struct suspect *suspect, const struct window_level *level,
		       enum level_source source)
{
	int64_t index = (level->start_ns - suspect->life.first_ns) / PART_NS;
	struct youth_part *part = &suspect->parts[MAX(MIN(index, YOUTH_PARTS - 1), 0)];
	bool is_first = !part->has_rows[FROM_TRACE] && !part->has_rows[FROM_COUNTERS];

	part->first_ns = is_first ? level->start_ns : MIN(part->first_ns, level->start_ns);
	part->last_ns = is_first ? level->start_ns : MAX(part->last_ns, level->start_ns);
	part->has_rows[source] = true;
	for (enum symptom symptom = 0; symptom < SYMPTOMS; symptom++)
		part->peaks[symptom] = MAX(part->peaks[symptom], window_level_of(level, symptom));
}

static void store_episode(struct detector *detector, struct suspect *suspect, enum symptom symptom)
{
	const struct episode *episode = &suspect->episodes[symptom];
	struct incident_row row;

	if (!usual_is_far_exceeded(&suspect->life, symptom, episode->row.delay_ns,
				   episode->repeated_ns, episode->surprise))
		return;
	if (episode_explain(episode, &detector->sql, &detector->long_waits, &suspect->life, &row))
		incident_rows_put(&detector->sql, &row);
	suspect->explained_ns[symptom] = row.delay_ns;
	free(row.culprit_comm);
}

static void end_episode(struct detector *detector, struct suspect *suspect, enum symptom symptom)
{
	store_episode(detector, suspect, symptom);
	suspect->episodes[symptom].row.delay_ns = suspect->explained_ns[symptom] = 0;
}

/* A pause of up to half a window does not end an episode. */
static bool may_follow(const struct episode *episode, int64_t start_ns)
{
	return start_ns <= episode->row.end_ns + (episode->row.end_ns - episode->last_start_ns) / 2;
}

static void add_excess(struct detector *detector, struct suspect *suspect, enum symptom symptom,
		       const struct window_level *level, const struct usual_level *usual,
		       uint64_t excess_ns)
{
	struct episode *episode = &suspect->episodes[symptom];
	int64_t end_ns = level->start_ns + (int64_t)level->duration_ns;

	if (episode->row.delay_ns && !may_follow(episode, level->start_ns))
		end_episode(detector, suspect, symptom);
	if (!episode->row.delay_ns)
		*episode = (struct episode){
			.row = { .path_id = suspect->life.path_id,
				 .cgroup_id = level->cgroup_id,
				 .window_id = level->window_id,
				 .symptom = symptom,
				 .start_ns = level->start_ns },
			.usual = *usual,
			.first_end_ns = end_ns,
			.first_excess_ns = excess_ns,
		};
	episode->row.end_ns = end_ns;
	episode->row.delay_ns += excess_ns;
	episode->row.usual_delay_ns += sub_or_zero(level->delay_ns[symptom], excess_ns);
	episode->repeated_ns += sub_or_zero(excess_ns, level->max_ns);
	episode->surprise += usual_surprise(usual, level);
	episode->last_start_ns = level->start_ns;
	episode->last_excess_ns = excess_ns;
	episode->measured_ns += level->measured_ns;
	episode->run_ns += level->run_ns;
}

/* Judges the symptoms that have a bit in @symptoms. */
static void judge_row(struct detector *detector, sqlite3_stmt *row, enum level_source source,
		      unsigned int symptoms)
{
	struct window_level level = window_level_read(&detector->sql, row);
	struct suspect *suspect = obtain_suspect(detector, level.cgroup_id);
	struct usual *usual = suspect ? &suspect->usual[source] : NULL;

	if (!usual)
		return;
	suspect->seen_ns = MAX(suspect->seen_ns, level.start_ns);
	if (suspect->parts)
		note_peaks(suspect, &level, source);
	usual_learn(usual, &detector->sql, &detector->host->windows[source], &suspect->life,
		    level.start_ns, source == FROM_COUNTERS);
	for (enum symptom symptom = 0; symptom < SYMPTOMS; symptom++) {
		uint64_t excess_ns =
			symptoms >> symptom & 1 ? usual_excess_ns(usual, &level, symptom) : 0;

		if (excess_ns)
			add_excess(detector, suspect, symptom, &level, &usual->levels[symptom],
				   excess_ns);
	}
}

#define IN_WINDOW "AND w.window_id = ?1 "
#define OF_LIFE "AND l.cgroup_id = ?2 AND path_id = ?3"

static void judge_window(struct detector *detector, const struct life *life, unsigned int symptoms,
			 uint64_t window_id)
{
	static const char *const queries[LEVEL_SOURCES][2] = {
		[FROM_TRACE] = { LEVELS_OF_TRACE LEVELS_ABOVE_FLOOR IN_WINDOW,
				 LEVELS_OF_TRACE LEVELS_ABOVE_FLOOR IN_WINDOW OF_LIFE },
		[FROM_COUNTERS] = { LEVELS_OF_IPC IN_WINDOW, LEVELS_OF_IPC IN_WINDOW OF_LIFE },
	};

	for (enum level_source source = 0; source < LEVEL_SOURCES; source++)
		if (source == FROM_TRACE || detector->has_ipc)
			sql_for_each(row, &detector->sql, queries[source][life != NULL],
				     SQL_INT(window_id), SQL_INT(life ? life->cgroup_id : 0),
				     SQL_INT(life ? life->path_id : 0))
				judge_row(detector, row, source, symptoms);
}

/*
 * Judges the windows that start in a stretch of time, for one @life or for all. The "+ 0" keeps
 * SQLite from the index that has them in order, but among those of all other hosts.
 */
static void judge(struct detector *detector, const struct life *life, unsigned int symptoms,
		  int64_t from_ns, int64_t to_ns)
{
	sql_for_each(
		row, &detector->sql,
		"SELECT window_id FROM windows WHERE host = ? AND start_ns >= ? AND start_ns < ? ORDER BY start_ns + 0",
		SQL_TEXT(detector->host->name), SQL_INT(MAX(from_ns, detector->host->merged_ns)),
		SQL_INT(to_ns))
		judge_window(detector, life, symptoms, sql_amount(&detector->sql, row, 0));
}

static void find_merged(struct detector *detector, int64_t from_ns)
{
	struct host_watch *host = detector->host;
	struct sql *sql = &detector->sql;

	host->merged_ns = EARLIEST_NS;
	sql_for_each(
		row, sql,
		"SELECT start_ns + duration_ns FROM windows WHERE host = ? AND start_ns > ? AND merged "
		"ORDER BY start_ns DESC LIMIT 1",
		SQL_TEXT(host->name), SQL_INT(from_ns))
		host->merged_ns = sql_time(sql, row, 0);
}

/* Marks what is to be judged again from @from_ns on, and takes up the episodes that may go on
 * there. */
static void start_over(struct detector *detector, int64_t from_ns)
{
	struct host_watch *host = detector->host;
	struct sql *sql = &detector->sql;
	struct pairs open = { 0 }; /* the start for each cgroup and symptom */

	forget_suspects(host);
	memset(host->windows, 0, sizeof(host->windows));
	find_merged(detector, from_ns - 2 * FORGET_NS);
	detector->stale_ns = MIN(detector->stale_ns, from_ns - MARGIN_NS);
	incident_rows_mark(sql, host->name, from_ns - MARGIN_NS, host->merged_ns);
	sql_for_each(row, sql,
		     "SELECT cgroup_id * ?4 + symptom, min(w.start_ns) FROM t_incident i "
		     "CROSS JOIN windows w USING (window_id) "
		     "WHERE end_ns > ?1 AND stale AND host = ?2 AND w.start_ns < ?3 GROUP BY 1",
		     SQL_INT(from_ns - MARGIN_NS), SQL_TEXT(host->name), SQL_INT(from_ns),
		     SQL_INT(SYMPTOMS))
		sql_check(sql, pairs_add(&open, sql_amount(sql, row, 0),
					 (uint64_t)sql_time(sql, row, 1)));
	array_for_each(pair, open.items, open.count) {
		const struct suspect *suspect = obtain_suspect(detector, pair->key / SYMPTOMS);

		if (suspect)
			judge(detector, &suspect->life, 1U << pair->key % SYMPTOMS,
			      (int64_t)pair->value, from_ns);
	}
	pairs_done(&open);
}

/* Whether some window of @part is above the bar that holds at @at_ns. */
static bool may_stand_out(struct detector *detector, struct suspect *suspect,
			  const struct youth_part *part, int64_t at_ns)
{
	for (enum symptom symptom = 0; symptom < SYMPTOMS; symptom++) {
		enum level_source source = symptom == SYMPTOM_IPC ? FROM_COUNTERS : FROM_TRACE;
		struct usual *usual = &suspect->usual[source];

		if (!part->has_rows[source])
			continue;
		usual_learn(usual, &detector->sql, &detector->host->windows[source], &suspect->life,
			    at_ns, source == FROM_COUNTERS);
		if (part->peaks[symptom] > usual->levels[symptom].bar)
			return true;
	}
	return false;
}

/* A young cgroup's usual level changes with what comes later. */
static void judge_youth_again(struct detector *detector, struct suspect *suspect)
{
	const struct life *life = &suspect->life;

	if (!suspect->parts)
		return;
	read_life(detector, suspect);
	if (suspect->youth_end_ns == usual_youth_end(life))
		return;
	suspect->youth_end_ns = usual_youth_end(life);
	memset(suspect->episodes, 0, sizeof(suspect->episodes));
	memset(suspect->explained_ns, 0, sizeof(suspect->explained_ns));
	detector->stale_ns = MIN(detector->stale_ns, life->first_ns - MARGIN_NS);
	find_merged(detector, life->first_ns - MARGIN_NS);
	incident_rows_mark_cgroup(&detector->sql, life->path_id, life->cgroup_id,
				  detector->host->merged_ns);
	array_for_each(part, suspect->parts, YOUTH_PARTS)
		if (may_stand_out(detector, suspect, part, part->first_ns) ||
		    may_stand_out(detector, suspect, part, part->last_ns))
			judge(detector, life, UINT_MAX, part->first_ns, part->last_ns + 1);
	if (!is_young(suspect)) {
		free(suspect->parts);
		suspect->parts = NULL;
	}
}

/* Stores what is under way. Returns whether anything still is. */
static bool settle(struct detector *detector, struct suspect *suspect, bool more)
{
	bool open = false;

	for (enum symptom symptom = 0; symptom < SYMPTOMS; symptom++) {
		const struct episode *episode = &suspect->episodes[symptom];
		uint64_t explained_ns = suspect->explained_ns[symptom];

		if (!episode->row.delay_ns)
			continue;
		if (!may_follow(episode, detector->host->end_ns))
			end_episode(detector, suspect, symptom);
		else if (more && episode->row.delay_ns < explained_ns + explained_ns / 8)
			incident_rows_extend(&detector->sql, &episode->row);
		else
			store_episode(detector, suspect, symptom);
		open |= episode->row.delay_ns > 0;
	}
	return open;
}

static void settle_all(struct detector *detector, bool more)
{
	struct host_watch *host = detector->host;
	uint64_t idle[64];
	size_t count = 0;

	intmap_for_each(entry, &host->suspects) {
		struct suspect *suspect = entry->ptr;

		if (!settle(detector, suspect, more) &&
		    suspect->seen_ns < host->end_ns - FORGET_NS && count < ARRAY_SIZE(idle))
			idle[count++] = intmap_key(entry);
	}
	while (count--) {
		suspect_free(intmap_get(&host->suspects, idle[count]));
		intmap_remove(&host->suspects, idle[count]);
	}
}

static void judge_host(struct detector *detector, int64_t from_ns, bool more)
{
	struct host_watch *host = detector->host;
	struct sql *sql = &detector->sql;
	bool follows = host->judged && from_ns > host->last_start_ns;
	bool changed = false;

	sql_for_each(row, sql,
		     "SELECT max(start_ns), max(start_ns + coalesce(duration_ns, 0)) FROM windows "
		     "WHERE host = ? AND start_ns >= ? GROUP BY host",
		     SQL_TEXT(host->name), SQL_INT(from_ns)) {
		host->last_start_ns = sql_time(sql, row, 0);
		host->end_ns = sql_time(sql, row, 1);
		host->judged = changed = true;
	}
	host->judged &= more;
	if (changed && follows) {
		intmap_for_each(entry, &host->suspects)
			judge_youth_again(detector, entry->ptr);
	} else if (changed) {
		from_ns -= USUAL_YOUTH_NS + MARGIN_NS;
		start_over(detector, from_ns);
	}
	if (changed)
		judge(detector, NULL, UINT_MAX, from_ns, INT64_MAX);
	settle_all(detector, more);
}

int detector_update(struct detector *detector, sqlite3 *db, int64_t from_ns, bool more,
		    struct error *err)
{
	struct sql *sql = &detector->sql;

	assert(!sqlite3_get_autocommit(db));
	*sql = (struct sql){ .db = db, .err = err, .statements = sql->statements };
	detector->stale_ns = INT64_MAX;
	detector->more = more;
	detector->has_ipc = sql_exists(
		sql_run(sql, "SELECT 1 FROM t_event WHERE name LIKE '%instructions%'", SQL_NULL));
	sql_for_each(row, sql, "SELECT id, name FROM t_host", SQL_NULL) {
		detector->host = obtain(sql, &detector->hosts, sql_amount(sql, row, 0),
					sizeof(*detector->host));
		if (detector->host)
			sql_clean(sql, row, 1, &detector->host->name);
		if (!sql->status)
			judge_host(detector, MAX(from_ns, EARLIEST_NS), more);
	}
	incident_rows_sweep(sql, detector->stale_ns);
	long_waits_done(&detector->long_waits);
	sql_end_rows(sql);
	return sql->status;
}

int detect_all(sqlite3 *db, struct error *err)
{
	struct detector *detector = detector_new();
	int ret =
		detector ? detector_update(detector, db, INT64_MIN, false, err) : error_nomem(err);

	detector_free(detector);
	return ret;
}
