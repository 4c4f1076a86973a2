// SPDX-License-Identifier: Apache-2.0
/*
 * Perfetto's own format: a Trace message of TrackEvent packets, on tracks nested as host, cgroup,
 * thread. Perfetto sorts packets by time as it loads them, and keeps the order of equal times, so
 * they are written one track after another. So few fields are used that they are encoded here.
 */
#include <stdlib.h>

#include "analyze/output/export/export.h"
#include "format/base/text.h"
#include "format/base/units.h"

enum {
	TRACE_PACKET = 1,

	PACKET_TIMESTAMP = 8,
	PACKET_SEQUENCE_ID = 10,
	PACKET_TRACK_EVENT = 11,
	PACKET_TRACK_DESCRIPTOR = 60,

	TRACK_UUID = 1,
	TRACK_NAME = 2,
	TRACK_PARENT_UUID = 5,

	EVENT_ANNOTATION = 4,
	EVENT_TYPE = 9,
	EVENT_TRACK_UUID = 11,
	EVENT_NAME = 23,

	ANNOTATION_UINT = 3,
	ANNOTATION_NAME = 10,
};

enum {
	SLICE_BEGIN = 1,
	SLICE_END = 2
};
enum {
	WIRE_VARINT = 0,
	WIRE_BYTES = 2
};

/* clang-format off */
static const char host_sql[] =
	"SELECT host, max(min_wait_ns), min(has_wakeups OR kind = 'perf stat') "
	"FROM v_run WHERE host_id = ?1";

/*
 * Each host's gaps, which have no stint, and then its threads' spans. The many spans are sorted
 * by numbers that stand for the names.
 */
static const char spans_sql[] =
	"WITH stint AS MATERIALIZED ("
	" SELECT s.id, p.host_id, dense_rank() OVER (ORDER BY p.path) AS place,"
	"  dense_rank() OVER (ORDER BY p.path, s.tid, r.uid, s.task_id, s.comm) AS thread"
	" FROM t_stint s JOIN t_cgroup c ON c.id = s.cgroup_id JOIN t_path p ON p.id = c.path_id"
	"  JOIN t_run r ON r.id = c.run_id"
	" WHERE cgroup_match(?1, p.path)"
	"), host AS MATERIALIZED (SELECT id, row_number() OVER (ORDER BY name) AS rank FROM t_host) "
	"SELECT h.rank, s.thread, w.start_ns, w.wait_ns, w.run_ns, w.place & 32767, NULL, h.id,"
	" s.place, s.id "
	"FROM t_wait w CROSS JOIN stint s ON s.id = w.stint_id CROSS JOIN host h ON h.id = s.host_id "
	"UNION ALL "
	"SELECT h.rank, 0, g.start_ns, g.end_ns - g.start_ns, g.lost_events, g.cpu, g.reason, h.id, 0, 0 "
	"FROM t_gap g CROSS JOIN t_run r ON r.id = g.run_id CROSS JOIN host h ON h.id = r.host_id "
	"ORDER BY 1, 2, 3, 4, 5, 6, 7";

static const char stint_sql[] =
	"SELECT c.cgroup, s.comm || ' ' || s.tid "
	"FROM t_stint s JOIN cgroups c ON c.cgroup_id = s.cgroup_id WHERE s.id = ?1";
/* clang-format on */

enum {
	S_THREAD = 1,
	S_START,
	S_WAIT,
	S_RUN,
	S_PLACE,
	S_REASON,
	S_HOST,
	S_CGROUP,
	S_STINT
};
enum {
	S_GAP_LENGTH = S_WAIT,
	S_GAP_LOST = S_RUN,
	S_GAP_CPU = S_PLACE
};

/* A level of the tree of tracks. @key tells when the spans move on to its next sibling. */
struct track {
	uint64_t uuid; /* 0 before the first */
	int64_t key;
};

struct timeline {
	struct exporter *ex;
	sqlite3_stmt *spans;
	sqlite3_stmt *host_info;
	sqlite3_stmt *stint;
	struct buf annotation, body, packet, frame;
	char *text;
	uint64_t uuids;
	struct track host, cgroup, thread;
	uint64_t busy_until_ns; /* the end of the last slice on @thread */
	bool failed;
};

static void put_uint(struct buf *buf, uint32_t field, uint64_t value)
{
	buf_put_varint(buf, field << 3 | WIRE_VARINT);
	buf_put_varint(buf, value);
}

static void put_bytes(struct buf *buf, uint32_t field, const void *data, size_t size)
{
	buf_put_varint(buf, field << 3 | WIRE_BYTES);
	buf_put_varint(buf, size);
	buf_put(buf, data, size);
}

static void put_string(struct buf *buf, uint32_t field, const char *text)
{
	put_bytes(buf, field, text, strlen(text));
}

/* Moves @inner into @buf. */
static void put_message(struct buf *buf, uint32_t field, struct buf *inner)
{
	put_bytes(buf, field, inner->data, inner->size);
	buf->failed |= inner->failed;
	buf_clear(inner);
}

static void write_packet(struct timeline *tl, uint32_t body_field)
{
	put_uint(&tl->packet, PACKET_SEQUENCE_ID, 1);
	put_message(&tl->packet, body_field, &tl->body);
	put_message(&tl->frame, TRACE_PACKET, &tl->packet);
	tl->failed |= tl->frame.failed;
	if (!tl->failed)
		fwrite(tl->frame.data, 1, tl->frame.size, tl->ex->out);
	buf_clear(&tl->frame);
}

static void open_track(struct timeline *tl, struct track *track, int key_column,
		       const struct track *parent, const char *name)
{
	track->uuid = ++tl->uuids;
	track->key = sqlite3_column_int64(tl->spans, key_column);
	put_uint(&tl->body, TRACK_UUID, track->uuid);
	put_string(&tl->body, TRACK_NAME, name);
	if (parent)
		put_uint(&tl->body, TRACK_PARENT_UUID, parent->uuid);
	write_packet(tl, PACKET_TRACK_DESCRIPTOR);
}

static bool is_on(const struct timeline *tl, const struct track *track, int key_column)
{
	return track->uuid && track->key == sqlite3_column_int64(tl->spans, key_column);
}

/* Adds an argument to the next slice. */
static void annotate(struct timeline *tl, const char *name, uint64_t value)
{
	put_uint(&tl->annotation, ANNOTATION_UINT, value);
	put_string(&tl->annotation, ANNOTATION_NAME, name);
	put_message(&tl->body, EVENT_ANNOTATION, &tl->annotation);
}

static void write_edge(struct timeline *tl, int type, const char *name, uint64_t time_ns)
{
	put_uint(&tl->body, EVENT_TYPE, type);
	put_uint(&tl->body, EVENT_TRACK_UUID, tl->thread.uuid);
	if (name)
		put_string(&tl->body, EVENT_NAME, name);
	put_uint(&tl->packet, PACKET_TIMESTAMP, time_ns);
	write_packet(tl, PACKET_TRACK_EVENT);
}

/* Writes a slice that starts where the last one ended. */
static void write_slice(struct timeline *tl, const char *name, int length_column)
{
	write_edge(tl, SLICE_BEGIN, name, tl->busy_until_ns);
	tl->busy_until_ns += export_u64(tl->ex, tl->spans, length_column);
	tl->ex->invalid |= tl->busy_until_ns > INT64_MAX;
	write_edge(tl, SLICE_END, NULL, tl->busy_until_ns);
}

/* Steps @stmt to its row for the id in @id_column of the span. */
static int look_up(struct timeline *tl, sqlite3_stmt *stmt, int id_column)
{
	int ret;

	sqlite3_reset(stmt);
	sqlite3_bind_int64(stmt, 1, sqlite3_column_int64(tl->spans, id_column));
	ret = db_step(stmt, tl->ex->err);
	return ret < 0 ? ret : 0;
}

/* Whoever opens the file sees no notice, so the host's name says what is left out. */
static int open_host(struct timeline *tl)
{
	int ret = look_up(tl, tl->host_info, S_HOST) ?:
			  export_text(tl->ex, tl->host_info, 0, &tl->text);
	char name[512], thinned[128] = "";
	uint64_t min_wait_ns;
	size_t length;

	if (ret < 0)
		return ret;
	min_wait_ns = export_u64(tl->ex, tl->host_info, 1);
	if (min_wait_ns)
		snprintf(thinned, sizeof(thinned),
			 " (only waits of %s or more, and the runs after them)",
			 units_duration(min_wait_ns).s);
	length = text_clean(name, sizeof(name) / 2, tl->text, strlen(tl->text));
	snprintf(name + length, sizeof(name) - length, "%s%s%s", length ? "" : "host", thinned,
		 export_u64(tl->ex, tl->host_info, 2) ? "" : " (only waits after preemption)");
	open_track(tl, &tl->host, S_HOST, NULL, name);
	tl->cgroup.uuid = tl->thread.uuid = 0;
	return 0;
}

static int open_thread(struct timeline *tl)
{
	int ret = look_up(tl, tl->stint, S_STINT);

	if (ret == 0 && !is_on(tl, &tl->cgroup, S_CGROUP)) {
		ret = export_text(tl->ex, tl->stint, 0, &tl->text);
		if (ret == 0)
			open_track(tl, &tl->cgroup, S_CGROUP, &tl->host, tl->text);
	}
	if (ret == 0)
		ret = export_text(tl->ex, tl->stint, 1, &tl->text);
	if (ret == 0)
		open_track(tl, &tl->thread, S_THREAD, &tl->cgroup, tl->text);
	return ret;
}

/*
 * Slices that overlap, as after a clock step, would be nested and given each other's ends. Such a
 * one starts another track of the same name.
 */
static int move_to_span(struct timeline *tl, bool is_gap)
{
	uint64_t start_ns = export_u64(tl->ex, tl->spans, S_START);
	int ret = is_on(tl, &tl->host, S_HOST) ? 0 : open_host(tl);

	if (ret == 0 && (!is_on(tl, &tl->thread, S_THREAD) || start_ns < tl->busy_until_ns)) {
		if (is_gap)
			open_track(tl, &tl->thread, S_THREAD, &tl->host, "gaps");
		else
			ret = open_thread(tl);
	}
	tl->busy_until_ns = start_ns;
	return ret;
}

static int write_gap(struct timeline *tl)
{
	if (export_text(tl->ex, tl->spans, S_REASON, &tl->text) < 0)
		return -ENOMEM;
	if (!db_is_null(tl->spans, S_GAP_CPU))
		annotate(tl, "cpu", export_u64(tl->ex, tl->spans, S_GAP_CPU));
	if (!db_is_null(tl->spans, S_GAP_LOST))
		annotate(tl, "lost_events", export_u64(tl->ex, tl->spans, S_GAP_LOST));
	write_slice(tl, tl->text, S_GAP_LENGTH);
	return 0;
}

static void write_wait_and_run(struct timeline *tl)
{
	static const char *const waiting[] = { "waiting (wakeup)", "waiting (new)",
					       "waiting (preempt)", "waiting (preempt)" };
	uint64_t place = export_u64(tl->ex, tl->spans, S_PLACE);

	if (!db_is_null(tl->spans, S_WAIT)) {
		annotate(tl, "cpu", place / 4);
		write_slice(tl, waiting[place % 4], S_WAIT);
	}
	if (!db_is_null(tl->spans, S_RUN)) {
		annotate(tl, "cpu", place / 4);
		write_slice(tl, "running", S_RUN);
	}
}

static int write_span(struct timeline *tl)
{
	bool is_gap = !sqlite3_column_int64(tl->spans, S_THREAD);
	int ret = move_to_span(tl, is_gap);

	if (ret == 0 && is_gap)
		ret = write_gap(tl);
	else if (ret == 0)
		write_wait_and_run(tl);
	return tl->failed ? error_nomem(tl->ex->err) : ret;
}

static int check_waits(struct exporter *ex)
{
	int ret = export_exists(ex, "SELECT 1 FROM t_wait");

	if (ret == 0)
		return error_set(ex->err, -ENODATA,
				 "there are no spans to show: the input has no scheduler events, "
				 "or perfreel analyze needs a lower --min-wait");
	if (ret > 0)
		ret = export_exists(ex, "SELECT 1 FROM t_run WHERE min_wait_ns > 0");
	if (ret > 0 && !ex->quiet)
		message("--min-wait left out the short waits and the runs after them; "
			"for every span, analyze with --min-wait 0");
	return ret < 0 ? ret : 0;
}

int export_perfetto(struct exporter *ex)
{
	struct timeline tl = { .ex = ex };
	int ret = check_waits(ex);

	if (ret == 0)
		ret = export_query(ex, &tl.spans, spans_sql);
	if (ret == 0)
		ret = db_query(ex->db, &tl.host_info, ex->err, host_sql, "");
	if (ret == 0)
		ret = db_query(ex->db, &tl.stint, ex->err, stint_sql, "");
	while (ret == 0 && (ret = export_step(ex, tl.spans)) > 0)
		ret = write_span(&tl);
	sqlite3_finalize(tl.spans);
	sqlite3_finalize(tl.host_info);
	sqlite3_finalize(tl.stint);
	buf_done(&tl.annotation);
	buf_done(&tl.body);
	buf_done(&tl.packet);
	buf_done(&tl.frame);
	free(tl.text);
	return ret;
}
