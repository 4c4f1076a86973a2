// SPDX-License-Identifier: Apache-2.0
#include "analyze/cli/watch/publisher.h"

#include <pthread.h>
#include <stdlib.h>

#include "analyze/cli/now.h"
#include "analyze/cli/outfile.h"
#include "analyze/output/export/export.h"
#include "analyze/output/export/exposition.h"
#include "analyze/output/export/scrape.h"
#include "analyze/store/db.h"

#define FILE_PERIOD_NS SECONDS(5)

struct publisher {
	const struct publisher_options *options;
	struct server *server;
	int64_t file_due_ns;
	struct selection selection; /* is kept for its statements, which are dear to prepare */

	pthread_mutex_t lock; /* for what follows, against the server's thread */
	struct scrape *scrape;
	struct watch_health health;
};

static void print_value(FILE *out, const char *name, enum metric_type type, uint64_t value,
			const char *help)
{
	struct metric_family family = { name, type, .help = help };

	exposition_print_family(out, EXPOSITION_PROMETHEUS, &family);
	exposition_print_point(out, EXPOSITION_PROMETHEUS, &family,
			       &(struct metric_point){ .whole = value });
}

static void print_health(const struct watch_health *health, FILE *out)
{
	if (health->latest_ns > 0) {
		print_value(out, "perfreel_watch_latest_window_timestamp_seconds", METRIC_GAUGE,
			    (uint64_t)health->latest_ns, "When the latest window ended.");
		print_value(
			out, "perfreel_watch_lag_seconds", METRIC_GAUGE,
			sub_or_zero((uint64_t)now_ns(CLOCK_REALTIME), (uint64_t)health->latest_ns),
			"How long before this was written the latest window ended.");
	}
	print_value(out, "perfreel_watch_failures", METRIC_COUNTER, health->failures,
		    "Times that reading the folder or writing the database failed.");
	print_value(out, "perfreel_watch_saved", METRIC_COUNTER, health->saved,
		    "Recordings saved.");
	print_value(out, "perfreel_watch_saves_skipped", METRIC_COUNTER, health->saves_skipped,
		    "Recordings not saved, because they came too fast.");
	print_value(out, "perfreel_watch_saves_failed", METRIC_COUNTER, health->saves_failed,
		    "Recordings not saved, because of a failure.");
}

static int write_metrics(void *context, FILE *out, struct error *err)
{
	struct publisher *publisher = context;

	(void)err;
	pthread_mutex_lock(&publisher->lock);
	print_health(&publisher->health, out);
	if (publisher->health.has_caught_up)
		scrape_print(publisher->scrape, out);
	pthread_mutex_unlock(&publisher->lock);
	return 0;
}

static int write_statistics(void *context, FILE *out, struct error *err)
{
	struct exporter exporter = { .out = out, .last = true, .quiet = true };
	struct publisher *publisher = context;
	sqlite3 *db = NULL;
	int ret = db_open(publisher->options->db_path, false, &db, err);

	if (!ret)
		ret = export_run(&exporter, export_json, db, err);
	db_close(db);
	return ret;
}

static const struct server_route routes[] = {
	{ "/metrics", "text/plain; version=0.0.4; charset=utf-8", write_metrics },
	{ "/statistics", "application/x-ndjson", write_statistics },
	{ 0 },
};

static int start_server(struct publisher *publisher, struct error *err)
{
	struct server_address address = publisher->options->address;
	int ret = server_new(&address, routes, publisher, &publisher->server, err);

	if (!ret && !publisher->options->quiet)
		message("listening on %s port %u", address.host, address.port);
	return ret;
}

int publisher_new(const struct publisher_options *options, struct publisher **out,
		  struct error *err)
{
	struct publisher *publisher = calloc(1, sizeof(*publisher));
	int ret;

	if (!publisher)
		return error_nomem(err);
	publisher->options = options;
	pthread_mutex_init(&publisher->lock, NULL);
	publisher->scrape = scrape_new();
	ret = publisher->scrape ? 0 : error_nomem(err);
	if (!ret && options->listens)
		ret = start_server(publisher, err);
	if (ret < 0)
		publisher_free(publisher);
	else
		*out = publisher;
	return ret;
}

void publisher_free(struct publisher *publisher)
{
	if (!publisher)
		return;
	server_free(publisher->server);
	selection_done(&publisher->selection);
	scrape_free(publisher->scrape);
	pthread_mutex_destroy(&publisher->lock);
	free(publisher);
}

int publisher_add(struct publisher *publisher, sqlite3 *db, const struct scope *scope,
		  struct error *err)
{
	struct selection *selection = &publisher->selection;

	if (!publisher->options->listens && !publisher->options->metrics_path)
		return 0;
	selection->sql.db = db;
	selection->sql.err = err;
	selection->sql.status = 0;
	selection->from = scope->from;
	selection->to = scope->to;
	if (!selection_load(selection)) {
		/* A gap may begin between the last window that was added and the first of these. */
		selection->range.start_ns = selection->range.from_ns;
		pthread_mutex_lock(&publisher->lock);
		scrape_add(publisher->scrape, selection);
		pthread_mutex_unlock(&publisher->lock);
	}
	sql_end_rows(&selection->sql);
	return selection->sql.status;
}

static int write_file(struct publisher *publisher, struct error *err)
{
	const struct publisher_options *options = publisher->options;
	struct outfile *file = NULL;
	int ret = outfile_new(options->metrics_path, true, (char *const *)&options->db_path, 1,
			      &file, err);

	if (!ret)
		ret = write_metrics(publisher, outfile_stream(file), err) ?:
									    outfile_commit(file, err);
	outfile_free(file);
	return ret;
}

int publisher_update(struct publisher *publisher, const struct watch_health *health, bool now,
		     struct error *err)
{
	pthread_mutex_lock(&publisher->lock);
	publisher->health = *health;
	pthread_mutex_unlock(&publisher->lock);
	if (!publisher->options->metrics_path ||
	    (!now && now_ns(CLOCK_MONOTONIC) < publisher->file_due_ns))
		return 0;
	publisher->file_due_ns = now_ns(CLOCK_MONOTONIC) + FILE_PERIOD_NS;
	return write_file(publisher, err);
}
