// SPDX-License-Identifier: Apache-2.0
#include "analyze/cli/pipeline.h"

#include <search.h>
#include <stdlib.h>
#include <unistd.h>

#include "analyze/cli/job.h"
#include "analyze/input/open.h"
#include "analyze/query/detect.h"
#include "analyze/store/name_rows.h"
#include "analyze/store/store.h"
#include "format/base/units.h"

#define DEFAULT_INTERVAL_NS NS_PER_S
#define MAX_DEFAULT_JOBS 8

/* Past this many events, a row for every wait would take gigabytes. */
#define LARGE_EVENTS 100000000
#define LARGE_MIN_WAIT_NS NS_PER_MS

struct task {
	struct job_plan plan;
	struct stored_run stored;
	struct job *job;
};

struct pipeline {
	struct pipeline_options options;
	sqlite3 *db;
	struct store *store;
	struct detector *detector;
	struct task *tasks;
	size_t count;
	size_t started;
	size_t skipped;	  /* inputs of which the database had all that is wanted */
	bool stored_time; /* some stretch of some input was wanted */
	struct progress progress;
};

/* About how many of an input's events lie between --from and --to. */
static double wanted_events(const struct pipeline_options *options, const struct input_info *info)
{
	uint64_t from_ns, to_ns, span_ns;

	if (!info->has_extent || info->end_ns <= info->start_ns)
		return (double)info->events;
	input_info_range(info, options->from, options->to, &from_ns, &to_ns);
	span_ns = sub_or_zero(min_u64(to_ns, info->end_ns), max_u64(from_ns, info->start_ns));
	return (double)info->events * (double)span_ns / (double)(info->end_ns - info->start_ns);
}

static void choose_defaults(struct pipeline_options *options, const struct input_list *inputs)
{
	long cpus = sysconf(_SC_NPROCESSORS_ONLN);
	double events = 0;

	options->from = input_list_anchor(inputs, options->from);
	options->to = input_list_anchor(inputs, options->to);
	if (!options->jobs)
		options->jobs =
			(unsigned int)min_u64(cpus > 4 ? (uint64_t)cpus / 2 : 2, MAX_DEFAULT_JOBS);
	for (size_t i = 0; i < inputs->count; i++)
		events += wanted_events(options, &inputs->inputs[i]->info);
	if (options->has_min_wait || events <= LARGE_EVENTS)
		return;
	options->min_wait_ns = LARGE_MIN_WAIT_NS;
	if (!options->quiet)
		message("with about %s events, the waits view keeps only waits of %s or more; "
			"--min-wait 0 keeps all, and no other figure depends on it",
			units_count(events).s, units_duration(LARGE_MIN_WAIT_NS).s);
}

/* Narrows the plan of an input that knows its extent. Returns whether anything is left of it. */
static bool narrow(struct pipeline *pipeline, struct job_plan *plan)
{
	const struct input_info *info = &plan->input->info;
	struct replay_options *options = &plan->options;
	const struct time_span *span = options->spans;
	const struct time_span *last = span ? span + options->span_count - 1 : NULL;

	input_info_range(info, options->from, options->to, &plan->from_ns, &plan->to_ns);
	options->from = (struct moment){ MOMENT_STREAM, (int64_t)plan->from_ns };
	options->to = (struct moment){ MOMENT_STREAM, (int64_t)plan->to_ns };
	options->origin_ns = info->origin_ns;
	options->end_ns = info->end_ns;
	if (plan->from_ns > info->end_ns || plan->to_ns <= max_u64(plan->from_ns, info->start_ns))
		return false;
	while (span < last && span->to_ns <= max_u64(plan->from_ns, info->start_ns))
		span++;
	if (!span || span->from_ns < max_u64(plan->from_ns, info->start_ns))
		return true;
	if (span->from_ns >= min_u64(plan->to_ns, info->end_ns)) {
		pipeline->skipped++;
		return false;
	}
	plan->from_ns = span->from_ns;
	return true;
}

/* A run keeps the windows that it began with, so that one which spans the seam can be completed. */
static int choose_interval(struct task *task, struct error *err)
{
	const struct input_info *info = &task->plan.input->info;
	uint64_t *interval_ns = &task->plan.options.interval_ns;
	uint64_t stored_ns = task->stored.interval_ns;

	if (task->stored.knows_interval && *interval_ns && *interval_ns != stored_ns &&
	    (stored_ns || info->has_windows))
		return error_set(err, -EINVAL,
				 "%s: the database has its run in %s%s; leave out --interval, or "
				 "analyze all of it again with -f",
				 info->path, stored_ns ? "windows of " : "its own windows",
				 stored_ns ? units_duration(stored_ns).s : "");
	if (!*interval_ns)
		*interval_ns = stored_ns ?: info->has_windows ? 0 : DEFAULT_INTERVAL_NS;
	return 0;
}

static int plan_task(struct pipeline *pipeline, struct input *input, struct error *err)
{
	const struct pipeline_options *options = &pipeline->options;
	struct task *task = &pipeline->tasks[pipeline->count];
	int ret;

	task->plan = (struct job_plan){
		.input = input,
		.options = { .from = options->from,
			     .to = options->to,
			     .interval_ns = options->interval_ns,
			     .min_wait_ns = options->min_wait_ns,
			     .live = options->synced != NULL },
		.to_ns = UINT64_MAX,
	};
	ret = options->is_new ? 0 : store_find_run(pipeline->store, &input->info, &task->stored);
	if (!ret)
		ret = choose_interval(task, err);
	task->plan.options.spans = task->stored.missing;
	task->plan.options.span_count = task->stored.missing_count;
	if (!ret && (!input->info.has_extent || narrow(pipeline, &task->plan)))
		pipeline->count++;
	else
		free(task->stored.missing);
	return ret;
}

static int compare_runs(const void *left, const void *right)
{
	const struct input_info *a = left, *b = right;
	int order = strcmp(a->uid, b->uid);

	return order ? order : strcmp(a->host, b->host);
}

static void keep_info(void *info)
{
	(void)info;
}

static int plan_tasks(struct pipeline *pipeline, const struct input_list *inputs, struct error *err)
{
	void *seen = NULL;
	int ret = 0;

	pipeline->tasks = calloc(inputs->count + 1, sizeof(*pipeline->tasks));
	if (!pipeline->tasks)
		return error_nomem(err);
	for (size_t i = 0; !ret && i < inputs->count; i++) {
		const struct input_info *info = &inputs->inputs[i]->info;
		const struct input_info **first = tsearch(info, &seen, compare_runs);

		if (!first)
			ret = error_nomem(err);
		else if (*first == info || (*first)->only_to_ns || info->only_to_ns)
			ret = plan_task(pipeline, inputs->inputs[i], err);
		else
			message("%s: skipped, since it starts just as %s does", info->path,
				(*first)->path);
	}
	tdestroy(seen, keep_info);
	return ret;
}

static bool has_range(const struct pipeline_options *options)
{
	return options->from.kind != MOMENT_NONE || options->to.kind != MOMENT_NONE;
}

static const char *find_name(const void *names, const char *path)
{
	return name_table_find(names, path);
}

static int give_names(const struct pipeline *pipeline, struct error *err)
{
	struct sql sql = { .db = pipeline->db, .err = err };

	if (!name_rows_put(&sql, find_name, pipeline->options.names) && !sql.status &&
	    !pipeline->options.quiet)
		message("no row of --names is the path or the container id of a cgroup here");
	return sql_done(&sql);
}

static int commit(struct pipeline *pipeline, bool more, struct error *err)
{
	int ret = detector_update(pipeline->detector, pipeline->db,
				  store_changed_from_ns(pipeline->store), more, err);

	return ret ?: store_commit(pipeline->store);
}

static int sync_live(struct pipeline *pipeline, struct error *err)
{
	const struct pipeline_options *options = &pipeline->options;

	return commit(pipeline, true, err)				    ?:
		       options->synced(options->context, pipeline->db, err) ?:
		       store_go_on(pipeline->store);
}

static int store_task(struct pipeline *pipeline, struct task *task, struct error *err)
{
	struct input *input = task->plan.input;
	struct store_plan plan = { task->plan.options.interval_ns, task->plan.options.min_wait_ns,
				   task->plan.from_ns,
				   has_range(&pipeline->options) || input->info.only_to_ns };
	int ret = store_begin_run(pipeline->store, &input->info, job_names(task->job), &plan);
	struct queue_link *list;
	bool stored_time = false;

	while (!ret && (list = job_take(task->job))) {
		for (; list; list = queue_free_first(list)) {
			const struct result *result = container_of(list, struct result, link);

			stored_time |= result->type == RESULT_COVERED;
			if (!ret)
				ret = store_put(pipeline->store, result);
			if (!ret && result->type == RESULT_SYNC)
				ret = sync_live(pipeline, err);
		}
	}
	if (!ret)
		ret = job_finish(task->job, err);
	if (!ret)
		ret = store_end_run(pipeline->store, &input->result);
	pipeline->stored_time |= stored_time;
	pipeline->skipped += !stored_time && task->stored.missing;
	return ret;
}

/* Later inputs run ahead, but are stored in order, so no id depends on the number of jobs. */
static int start_jobs(struct pipeline *pipeline, size_t stored, struct error *err)
{
	size_t end = min_u64(stored + pipeline->options.jobs, pipeline->count);
	int ret = 0;

	while (!ret && pipeline->started < end) {
		struct task *task = &pipeline->tasks[pipeline->started++];

		ret = job_new(&task->plan, &pipeline->progress, &task->job, err);
	}
	return ret;
}

static int run_tasks(struct pipeline *pipeline, bool *damaged, struct error *err)
{
	int ret;

	progress_init(&pipeline->progress, 1000 * pipeline->count, pipeline->options.quiet);
	ret = start_jobs(pipeline, 0, err);
	/* A new database has no say in the plans, so the jobs need not wait for it. */
	if (!ret && pipeline->options.is_new)
		ret = db_add_schema(pipeline->db, err) ?:
			      store_new(pipeline->db, true, err, &pipeline->store);
	for (size_t i = 0; i < pipeline->count; i++) {
		struct task *task = &pipeline->tasks[i];

		if (!ret)
			ret = start_jobs(pipeline, i, err);
		if (!ret)
			ret = store_task(pipeline, task, err);
		job_free(task->job);
		*damaged |= task->plan.input->result.damaged;
	}
	progress_done(&pipeline->progress);
	return ret;
}

static int check_outcome(const struct pipeline *pipeline, struct error *err)
{
	const struct pipeline_options *options = &pipeline->options;

	if (pipeline->skipped && !options->quiet)
		message("skipped %zu %s that the database already holds", pipeline->skipped,
			pipeline->skipped == 1 ? "input" : "inputs");
	if (!pipeline->stored_time && !pipeline->skipped && has_range(options))
		return error_set(err, -ERANGE,
				 "nothing lies between --from and --to; "
				 "'perfreel info' shows the time that a recording covers");
	return 0;
}

int pipeline_run(const struct input_list *inputs, const struct pipeline_options *options,
		 sqlite3 *db, bool *damaged, struct error *err)
{
	struct pipeline pipeline = { .options = *options, .db = db, .detector = detector_new() };
	int ret = pipeline.detector ? 0 : error_nomem(err);

	if (!ret && !options->is_new)
		ret = store_new(db, false, err, &pipeline.store);
	*damaged = inputs->damaged;
	choose_defaults(&pipeline.options, inputs);
	if (!ret)
		ret = plan_tasks(&pipeline, inputs, err);
	if (!ret)
		ret = run_tasks(&pipeline, damaged, err);
	if (!ret)
		ret = check_outcome(&pipeline, err);
	if (!ret && options->names)
		ret = give_names(&pipeline, err);
	if (!ret)
		ret = commit(&pipeline, false, err);
	for (size_t i = 0; i < pipeline.count; i++)
		free(pipeline.tasks[i].stored.missing);
	free(pipeline.tasks);
	detector_free(pipeline.detector);
	store_free(pipeline.store);
	return ret;
}
