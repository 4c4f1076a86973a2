// SPDX-License-Identifier: Apache-2.0
#include "analyze/cli/job.h"

#include <stdlib.h>

#include "format/base/limits.h"

#define BATCH_EVENTS 2048
#define BATCH_DETAIL_BYTES (8 << 10)
#define EVENT_QUEUE_BYTES (512 << 10)
#define RESULT_QUEUE_BYTES (1 << 20)

struct event_block {
	struct queue_link link;
	size_t count;
	size_t detail_size;
	size_t detail_capacity;
	struct event events[BATCH_EVENTS];
	uint64_t details[]; /* what the events point to */
};

/* A thread and how it ended. */
struct stage {
	pthread_t thread;
	bool running;
	int ret;
	struct error err;
};

struct job {
	const struct job_plan *plan;
	struct progress *progress;
	uint32_t progress_permille;

	struct stage input;
	struct sink sink;
	struct event_block *batch; /* being filled */
	bool out_of_memory;
	struct queue events;

	struct stage replay;
	struct result_sink result_sink;
	struct queue results;
};

static int send_batch(struct job *job)
{
	struct event_block *batch = job->batch;

	job->batch = NULL;
	return batch ? queue_put(&job->events, &batch->link) : 0;
}

static int start_batch(struct job *job, size_t detail_size)
{
	size_t capacity = max_u64(detail_size, BATCH_DETAIL_BYTES);
	int ret = send_batch(job);

	if (ret < 0)
		return ret;
	job->batch = malloc(sizeof(*job->batch) + capacity);
	job->out_of_memory = !job->batch;
	if (!job->batch)
		return -ENOMEM;
	job->batch->link.size_bytes = sizeof(*job->batch) + capacity;
	job->batch->count = job->batch->detail_size = 0;
	job->batch->detail_capacity = capacity;
	return 0;
}

static size_t count_plain(const struct event *events, size_t max)
{
	size_t count = 0;

	while (count < max && !event_has_detail(&events[count]))
		count++;
	return count;
}

/* Even an empty batch goes, so that a closed queue is noticed. */
static int flush_events(struct job *job)
{
	int ret = (job->batch ? 0 : start_batch(job, 0)) ?: send_batch(job);

	queue_flush(&job->events);
	return ret;
}

static int put_events(struct sink *sink, const struct event *events, size_t count)
{
	struct job *job = container_of(sink, struct job, sink);

	if (!count)
		return flush_events(job);
	for (const struct event *event = events, *end = events + count; event < end;) {
		struct event unused;
		size_t size =
			event_has_detail(event) ? (event_copy(&unused, event, NULL) + 7) & ~7UL : 0;
		struct event_block *batch = job->batch;
		size_t at, plain;

		if (!batch || batch->count == BATCH_EVENTS ||
		    batch->detail_capacity - batch->detail_size < size) {
			int ret = start_batch(job, size);

			if (ret < 0)
				return ret;
			batch = job->batch;
		}
		at = batch->count;
		if (size)
			event_copy(&batch->events[at++], event++,
				   (char *)batch->details + batch->detail_size);
		plain = count_plain(event, min_u64((size_t)(end - event), BATCH_EVENTS - at));
		memcpy(&batch->events[at], event, plain * sizeof(*event));
		event += plain;
		batch->count = at + plain;
		batch->detail_size += size;
	}
	return 0;
}

static void note_progress(struct sink *sink, uint64_t done, uint64_t total)
{
	struct job *job = container_of(sink, struct job, sink);
	uint32_t permille =
		total ? (uint32_t)(1000.0 * (double)min_u64(done, total) / (double)total) : 0;

	if (permille > job->progress_permille) {
		progress_add(job->progress, permille - job->progress_permille);
		job->progress_permille = permille;
	}
}

static void take_loan(struct sink *sink, size_t bytes)
{
	queue_lend(&container_of(sink, struct job, sink)->events, bytes);
}

static void *run_input(void *arg)
{
	struct job *job = arg;
	struct input *input = job->plan->input;
	struct error *err = &job->input.err;
	int ret = input->ops->run(input, &job->sink, job->plan->from_ns, job->plan->to_ns, err);

	if (ret >= 0)
		ret = send_batch(job);
	if (job->out_of_memory || names_status(job->sink.names) == -ENOMEM)
		ret = error_nomem(err);
	else if (ret >= 0 && names_status(job->sink.names) < 0)
		ret = error_set(err, -E2BIG,
				"%s: more than %d thread names, which is past the limit; "
				"analyze it in parts",
				input->info.path, LIMIT_THREAD_NAMES);
	note_progress(&job->sink, 1, 1);
	job->input.ret = ret;
	queue_close(&job->events);
	return NULL;
}

static int put_result(struct result_sink *sink, struct result *result)
{
	struct queue *results = &container_of(sink, struct job, result_sink)->results;
	bool is_sync = result->type == RESULT_SYNC;
	int ret = queue_put(results, &result->link);

	if (is_sync)
		queue_flush(results);
	return ret;
}

static void *run_replay(void *arg)
{
	struct job *job = arg;
	struct replay *replay = NULL;
	struct queue_link *list;
	int ret = replay_new(&job->plan->options, &job->result_sink, &job->replay.err, &replay);

	while (!ret && (list = queue_take(&job->events))) {
		for (; list; list = queue_free_first(list)) {
			const struct event_block *batch =
				container_of(list, struct event_block, link);

			ret = replay_feed(replay, batch->events, batch->count);
		}
	}
	if (!ret)
		ret = replay_finish(replay);
	replay_free(replay);
	job->replay.ret = ret;
	queue_close(&job->events);
	queue_close(&job->results);
	return NULL;
}

static int start_stage(struct job *job, struct stage *stage, void *(*run)(void *),
		       struct error *err)
{
	int code = pthread_create(&stage->thread, NULL, run, job);

	stage->running = !code;
	return code ? error_from_code(err, -code, "cannot start a thread") : 0;
}

static void join_stage(struct stage *stage)
{
	if (stage->running)
		pthread_join(stage->thread, NULL);
	stage->running = false;
}

int job_new(const struct job_plan *plan, struct progress *progress, struct job **out,
	    struct error *err)
{
	struct job *job = calloc(1, sizeof(*job));
	int ret;

	if (!job)
		return error_nomem(err);
	job->plan = plan;
	job->progress = progress;
	job->sink = (struct sink){ put_events, note_progress, names_new(), take_loan };
	job->result_sink.put = put_result;
	queue_init(&job->events, EVENT_QUEUE_BYTES);
	queue_init(&job->results, RESULT_QUEUE_BYTES);
	ret = job->sink.names ? start_stage(job, &job->replay, run_replay, err) : error_nomem(err);
	if (!ret)
		ret = start_stage(job, &job->input, run_input, err);
	if (ret < 0)
		job_free(job);
	else
		*out = job;
	return ret;
}

void job_free(struct job *job)
{
	if (!job)
		return;
	queue_close(&job->results);
	queue_close(&job->events);
	join_stage(&job->input);
	join_stage(&job->replay);
	queue_done(&job->events);
	queue_done(&job->results);
	names_free(job->sink.names);
	free(job->batch);
	free(job);
}

const struct names *job_names(const struct job *job)
{
	return job->sink.names;
}

struct queue_link *job_take(struct job *job)
{
	return queue_take(&job->results);
}

int job_finish(struct job *job, struct error *err)
{
	join_stage(&job->input);
	join_stage(&job->replay);
	if (job->replay.ret < 0) {
		*err = job->replay.err;
		return error_prefix(err, job->replay.ret, "%s", job->plan->input->info.path);
	}
	if (job->input.ret < 0)
		*err = job->input.err;
	if (job->input.ret == -E2BIG && !strstr(err->text, job->plan->input->info.path))
		return error_prefix(err, -E2BIG, "%s", job->plan->input->info.path);
	return job->input.ret < 0 ? job->input.ret : 0;
}
