// SPDX-License-Identifier: Apache-2.0
#include "analyze/cli/watch/watch.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "analyze/cli/db_edit.h"
#include "analyze/cli/pipeline.h"
#include "analyze/cli/watch/backlog.h"
#include "analyze/input/open.h"
#include "analyze/store/compact.h"

#define IDLE_POLL_US 250000
#define RETRY_POLLS 20
/* Once told to stop, it finishes what is at hand, but leaves a backlog to its next start. */
#define MAX_LAST_WINDOWS 20

struct watch {
	const struct watch_options *options;
	struct monitor *monitor;
	struct db_edit edit;
	int lock_fd;
	struct backlog backlog;
	int64_t compacted_ns; /* the end of the latest window when it last was */
	unsigned int last_windows;
};

/* A second watch would count nothing twice, but the two would keep undoing each other's work. */
static int lock_database(struct watch *watch, struct error *err)
{
	const char *path = watch->options->db_path;

	watch->lock_fd = open(path, O_RDONLY | O_CLOEXEC);
	if (watch->lock_fd >= 0 && !flock(watch->lock_fd, LOCK_EX | LOCK_NB))
		return 0;
	if (errno == EWOULDBLOCK)
		return error_set(err, -EBUSY, "another watch writes to %s; choose another with -o",
				 path);
	return error_from_errno(err, "cannot lock %s", path);
}

static int open_database(struct watch *watch, struct error *err)
{
	const char *path = watch->options->db_path;
	int ret = access(path, F_OK) ? db_edit_create(&watch->edit, path, false, NULL, 0, err) :
				       db_edit_open(&watch->edit, path, watch->monitor->quiet, err);

	if (!ret && watch->edit.is_new)
		ret = db_add_schema(watch->edit.db, err);
	if (!ret)
		ret = db_edit_share(&watch->edit, err);
	if (ret < 0)
		return ret;
	/* Room for the totals of a few hundred cgroups, which every commit reads and writes. */
	sqlite3_exec(watch->edit.db, "PRAGMA cache_size = -4096", NULL, NULL, NULL);
	return lock_database(watch, err);
}

static void compact_if_due(struct watch *watch)
{
	const struct watch_options *options = watch->options;
	struct compact_options compaction = { .older_than_ns = options->older_than_ns,
					      .interval_ns = COMPACT_DEFAULT_INTERVAL_NS,
					      .keep_ns = options->keep_ns };
	int64_t latest_ns = watch->monitor->health.latest_ns;
	struct compact_outcome outcome;
	struct error err;

	if ((uint64_t)(latest_ns - watch->compacted_ns) <
	    min_u64(COMPACT_DEFAULT_INTERVAL_NS, options->keep_ns / 4))
		return;
	watch->compacted_ns = latest_ns;
	if (compact_run(watch->edit.db, &compaction, &outcome, &err) < 0)
		monitor_fail(watch->monitor, &err);
}

static int take_window(void *context, sqlite3 *db, struct error *err)
{
	struct watch *watch = context;

	monitor_take_windows(watch->monitor, db);
	if (!*watch->options->stop)
		compact_if_due(watch);
	else if (++watch->last_windows > MAX_LAST_WINDOWS)
		return error_set(err, -ECANCELED, "stopped");
	return 0;
}

/* Whether the fault lies in the recording itself, so that trying again cannot help. */
static bool is_lasting(int code)
{
	return code == -ENOEXEC || code == -ENOTSUP || code == -EBADMSG || code == -E2BIG;
}

/* Replays the backlog's oldest file, and goes on from there for as long as the run does. */
static int replay_backlog(struct watch *watch, struct error *err)
{
	struct input_options input_options = { .quiet = true,
					       .follow_until = watch->options->stop };
	struct pipeline_options options = { .has_min_wait = true,
					    .min_wait_ns = watch->options->min_wait_ns,
					    .jobs = 1,
					    .quiet = true,
					    .synced = take_window,
					    .context = watch };
	struct input_list inputs = { 0 };
	bool damaged;
	int ret = input_list_open(&inputs, watch->backlog.paths, watch->backlog.path_count,
				  &input_options, err);

	if (!ret)
		ret = pipeline_run(&inputs, &options, watch->edit.db, &damaged, err);
	input_list_done(&inputs);
	if (!ret || is_lasting(ret))
		backlog_finish(&watch->backlog, !ret);
	if (!ret)
		take_window(watch, watch->edit.db, err);
	return ret;
}

static void rest(const struct watch *watch, int polls)
{
	while (polls-- && !*watch->options->stop)
		usleep(IDLE_POLL_US);
}

static void follow_folder(struct watch *watch)
{
	while (!*watch->options->stop) {
		struct error err;
		int ret = backlog_next(&watch->backlog, watch->options->folder, &err);

		if (!ret) {
			monitor_idle(watch->monitor, watch->edit.db);
			rest(watch, 1);
			continue;
		}
		if (ret > 0)
			ret = replay_backlog(watch, &err);
		/* Somebody else wrote to the database, or --keep took a file: look again. */
		if (ret == -EAGAIN || (ret == -ENOENT && watch->backlog.path_count)) {
			rest(watch, 1);
		} else if (ret < 0 && ret != -ECANCELED) {
			monitor_fail(watch->monitor, &err);
			monitor_publish(watch->monitor, true);
			rest(watch, is_lasting(ret) ? 0 : RETRY_POLLS);
		}
	}
}

int watch_run(const struct watch_options *options, struct monitor *monitor, struct error *err)
{
	struct watch watch = { options, monitor, .lock_fd = -1 };
	int ret = backlog_next(&watch.backlog, options->folder, err);

	if (ret >= 0)
		ret = open_database(&watch, err) ?: monitor_init(monitor, watch.edit.db, err);
	if (!ret)
		follow_folder(&watch);
	monitor_done(monitor);
	backlog_done(&watch.backlog);
	db_edit_done(&watch.edit);
	/* Closing any descriptor of a file drops SQLite's locks on it, so this comes last. */
	if (watch.lock_fd >= 0)
		close(watch.lock_fd);
	return ret;
}
