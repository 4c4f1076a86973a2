// SPDX-License-Identifier: Apache-2.0
#include "analyze/query/worst.h"

#include <inttypes.h>

#include "analyze/output/text/layout.h"
#include "analyze/query/query.h"

#define MAX_PARTS 3

struct walk {
	struct summary *summary;
	size_t left, per_row;
	worst_fn *fn;
	void *context;
	struct intmap counts; /* by row index */
	sqlite3_stmt *parts;
	struct worst_wait wait;
	size_t part_count;
	struct buf thread, kind, meanwhile;
};

static int add_part(void *context, sqlite3_stmt *stmt, struct error *err)
{
	struct walk *walk = context;
	struct buf *out = &walk->meanwhile;
	const char *cause = db_text(stmt, 0);
	uint64_t wait_ns;

	if (query_amounts(stmt, 3, 1, &wait_ns, err) < 0)
		return -EBADMSG;
	if (walk->part_count == MAX_PARTS ||
	    (walk->part_count && wait_ns < walk->wait.wait_ns / 50))
		return 1;
	say(out, "%s%s ", walk->part_count++ ? ", " : "",
	    layout_share(wait_ns, walk->wait.wait_ns).s);
	if (!strcmp(cause, cause_names[CAUSE_NEIGHBOR])) {
		const struct path *culprit = summary_path(&walk->summary->paths, stmt, 1, err);

		if (!culprit)
			return -EBADMSG;
		culprit->row->mentioned = true;
		say(out, "%s", culprit->row->label);
	} else if (!strcmp(cause, cause_names[CAUSE_THROTTLED])) {
		say(out, "quota (estimate)");
		return 0;
	} else {
		query_say(out, stmt, 0);
	}
	if (*db_text(stmt, 2)) {
		say(out, " (");
		query_say(out, stmt, 2);
		say(out, ")");
	}
	return 0;
}

static int add_wait(void *context, sqlite3_stmt *stmt, struct error *err)
{
	struct walk *walk = context;
	const struct path *path = summary_path(&walk->summary->lives, stmt, 0, err);
	struct worst_wait *wait = &walk->wait;
	struct intmap_entry *count;
	uint64_t v[5];
	int ret;

	if (!path || query_time(stmt, 1, &wait->start_ns, err) ||
	    query_amounts(stmt, 2, ARRAY_SIZE(v), v, err))
		return -EBADMSG;
	count = intmap_obtain(&walk->counts, path->row->index);
	if (!count)
		return error_nomem(err);
	if (!path->row->selected || count->value++ >= walk->per_row)
		return 0;
	buf_clear(&walk->thread);
	buf_clear(&walk->kind);
	buf_clear(&walk->meanwhile);
	if (!path->row->host && walk->summary->hosts.count > 1)
		say(&walk->thread, "%s:", path->host->name);
	query_say(&walk->thread, stmt, 7);
	say(&walk->thread, "[%" PRIu64 "]", v[2]);
	query_say(&walk->kind, stmt, 8);
	wait->wait_ns = v[1];
	walk->part_count = 0;
	ret = query_again(walk->parts, (int64_t)v[0], add_part, walk, err);
	if (ret < 0)
		return ret;
	if (walk->thread.failed || walk->kind.failed || walk->meanwhile.failed)
		return error_nomem(err);
	wait->row = path->row;
	wait->cpu = v[3];
	wait->epoch = v[4];
	wait->thread = said(&walk->thread);
	wait->kind = said(&walk->kind);
	wait->meanwhile = said(&walk->meanwhile);
	walk->fn(walk->context, wait);
	return --walk->left == 0;
}

int worst_walk(struct summary *summary, size_t limit, size_t per_row, worst_fn *fn, void *context,
	       struct error *err)
{
	struct walk walk = {
		.summary = summary, .left = limit, .per_row = per_row, .fn = fn, .context = context
	};
	int ret = db_query(summary->db, &walk.parts, err,
			   "SELECT cause, culprit_id, comm, wait_ns FROM t_worst_part "
			   "WHERE worst_id = ?1 ORDER BY wait_ns DESC, rank",
			   "");

	if (ret >= 0)
		ret = query_each(summary->db,
				 "SELECT cgroup_id, start_ns, w.id, wait_ns, tid, cpu, "
				 "clock = 'epoch', comm, w.kind FROM t_worst w "
				 "LEFT JOIN t_cgroup c ON c.id = cgroup_id "
				 "LEFT JOIN t_run r ON r.id = c.run_id "
				 "WHERE wait_ns ORDER BY wait_ns DESC, start_ns, tid, w.id",
				 NULL, add_wait, &walk, err);
	sqlite3_finalize(walk.parts);
	intmap_done(&walk.counts);
	buf_done(&walk.thread);
	buf_done(&walk.kind);
	buf_done(&walk.meanwhile);
	return ret;
}
