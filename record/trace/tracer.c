// SPDX-License-Identifier: Apache-2.0
#include "record/trace/tracer.h"

#include <assert.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>

#include "format/base/units.h"
#include "record/sys/host.h"
#include "record/sys/self_pipe.h"
#include "record/trace/proc_threads.h"

#define SEAL_EVERY_NS NS_PER_S
/* An event is stamped before it can be read, and a virtual CPU may be held up in between. */
#define MARGIN_NS (50 * NS_PER_MS)
#define STALL_NS (500 * NS_PER_MS)

/* Where poll() will not wait for a ring to fill, a timer stands in. */
#define CALM_TICK_NS (50 * NS_PER_MS)
#define BUSY_TICK_NS (5 * NS_PER_MS)

/* What is not traced just now is lost for good, so draining goes ahead of other work. */
#define THREAD_NICE (-20)

struct tracer {
	struct kernel *kernel;
	struct error why_not_bpf; /* empty unless it was tried in vain */
	struct self_pipe wakeup;
	pthread_t thread;
	bool has_thread;
	sem_t thread_ready;
	/* The thread's own: the self-pipe, then rings. poll() takes no more than the limit on
	 * descriptors. */
	struct pollfd *fds;
	uint32_t *fd_cpus;
	size_t fd_count;

	pthread_mutex_t lock; /* for all below */
	struct rings rings;
	struct feed feed;
	struct trace_clock clock;
	struct proc_threads threads; /* unless the source describes them itself */
	bool running;
	bool unsealed; /* a stretch has ended, and awaits its flush */
	bool quit;
	uint64_t seal_at_ns;
	uint64_t tick_ns; /* 0 while poll() is trusted */
};

/* Returns whether stamps still map onto the monotonic clock without a jump. */
static bool calibrate(struct tracer *tracer)
{
	struct record record = { .type = RECORD_CLOCK };
	struct clock_pair pair;
	int ret = trace_clock_measure(tracer->kernel, &pair);
	bool continuous = tracer->clock.set;

	if (ret < 0) {
		journal_error(tracer->rings.journal, kernel_now(tracer->kernel), 0, 0,
			      "measure trace clock", -ret);
		return continuous;
	}
	if (!tracer->clock.set) {
		trace_clock_reset(&tracer->clock, pair);
	} else if (!trace_clock_steer(&tracer->clock, pair)) {
		journal_error(tracer->rings.journal, pair.mono_ns, 0, 0, "trace clock step", 0);
		continuous = false;
	}
	record.time_ns = tracer->clock.current.knot.mono_ns;
	record.clock.trace_ns = tracer->clock.current.knot.trace_ns;
	journal_add(tracer->rings.journal, &record);
	return continuous;
}

/* Settles the rings, and adds what the source leaves out. */
static void settle(struct tracer *tracer, uint64_t now_ns, bool repair)
{
	if (tracer->feed.clock && !calibrate(tracer))
		tracer->feed.spoiled = true;
	rings_settle(&tracer->rings, &tracer->feed, now_ns, repair);
	if (!tracer->rings.source->ops->describes_threads)
		tracer->feed.events += proc_threads_describe(&tracer->threads, tracer->kernel,
							     tracer->feed.encoder);
}

static void seal_running(struct tracer *tracer)
{
	uint64_t now_ns = kernel_now(tracer->kernel);

	settle(tracer, now_ns, true);
	feed_seal(&tracer->feed, sub_or_zero(now_ns, MARGIN_NS), 0);
	tracer->seal_at_ns = now_ns + SEAL_EVERY_NS;
	tracer->tick_ns = 0;
}

/* Drains the rings that poll() named, or on a tick all of them. */
static void drain(struct tracer *tracer, uint64_t now_ns)
{
	size_t ring_bytes = tracer->rings.source->config.ring_bytes, fullest = 0;
	bool any = false;

	for (size_t i = 1; i < tracer->fd_count; i++) {
		struct trace_ring *ring = &tracer->rings.all[tracer->fd_cpus[i]];

		if (ring->fd < 0 || !(tracer->tick_ns || tracer->fds[i].revents))
			continue;
		fullest =
			max_u64(fullest, rings_drain(&tracer->rings, ring, &tracer->feed, now_ns));
		any = true;
	}
	/* Before Linux 6.1 an instance is readable with one event in it, and we cause some. */
	if (any && fullest < ring_bytes / 64)
		tracer->tick_ns =
			tracer->tick_ns ? min_u64(2 * tracer->tick_ns, CALM_TICK_NS) : BUSY_TICK_NS;
	else if (any)
		tracer->tick_ns = 0;
}

/* Fills the poll set, and returns the deadline. */
static uint64_t plan_wait(struct tracer *tracer)
{
	bool draining = tracer->running || tracer->unsealed, polling = draining && !tracer->tick_ns;
	uint64_t deadline_ns = tracer->running ? tracer->seal_at_ns : UINT64_MAX;

	tracer->fds[0] = (struct pollfd){ self_pipe_fd(&tracer->wakeup), POLLIN, 0 };
	tracer->fd_count = 1;
	for (uint32_t cpu = 0; cpu < tracer->rings.count; cpu++) {
		int fd = tracer->rings.all[cpu].fd;

		if (fd < 0)
			continue;
		tracer->fd_cpus[tracer->fd_count] = cpu;
		tracer->fds[tracer->fd_count++] = (struct pollfd){ polling ? fd : -1, POLLIN, 0 };
	}
	if (draining && !polling)
		return min_u64(deadline_ns, kernel_now(tracer->kernel) + tracer->tick_ns);
	return deadline_ns;
}

static void note_stall(struct tracer *tracer, uint64_t now_ns)
{
	tracer->feed.stalled = now_ns > tracer->seal_at_ns + STALL_NS;
}

static void *run(void *arg)
{
	struct tracer *tracer = arg;

	host_favour_thread(THREAD_NICE);
	pthread_mutex_lock(&tracer->lock);
	tracer->seal_at_ns = kernel_now(tracer->kernel);
	sem_post(&tracer->thread_ready);
	while (!tracer->quit) {
		uint64_t deadline_ns = plan_wait(tracer), now_ns;
		int ret;

		pthread_mutex_unlock(&tracer->lock);
		ret = tracer->kernel->poll(tracer->kernel, tracer->fds, tracer->fd_count,
					   deadline_ns);
		if (tracer->fds[0].revents)
			self_pipe_take(&tracer->wakeup);
		pthread_mutex_lock(&tracer->lock);
		if (!tracer->running && !tracer->unsealed)
			continue;
		now_ns = kernel_now(tracer->kernel);
		note_stall(tracer, now_ns);
		if (ret < 0) {
			journal_error(tracer->rings.journal, now_ns, 0, 0, "poll trace rings",
				      -ret);
			tracer->tick_ns = BUSY_TICK_NS;
		}
		if (tracer->running && now_ns >= tracer->seal_at_ns)
			seal_running(tracer);
		else
			drain(tracer, now_ns);
	}
	pthread_mutex_unlock(&tracer->lock);
	return NULL;
}

void tracer_arm(struct tracer *tracer)
{
	struct error ignored;

	pthread_mutex_lock(&tracer->lock);
	rings_arm(&tracer->rings, &ignored);
	pthread_mutex_unlock(&tracer->lock);
}

void tracer_disarm(struct tracer *tracer)
{
	pthread_mutex_lock(&tracer->lock);
	rings_disarm(&tracer->rings);
	pthread_mutex_unlock(&tracer->lock);
}

uint64_t tracer_start(struct tracer *tracer)
{
	uint64_t now_ns;

	pthread_mutex_lock(&tracer->lock);
	assert(!tracer->running && !tracer->unsealed);
	tracer->clock.set = false;
	proc_threads_forget(&tracer->threads);
	if (tracer->feed.clock)
		calibrate(tracer);
	rings_enable(&tracer->rings, true);
	now_ns = kernel_now(tracer->kernel);
	feed_resume(&tracer->feed, now_ns);
	tracer->running = true;
	tracer->seal_at_ns = now_ns + SEAL_EVERY_NS;
	tracer->tick_ns = 0;
	pthread_mutex_unlock(&tracer->lock);
	self_pipe_wake(&tracer->wakeup, 0);
	return now_ns;
}

uint64_t tracer_stop(struct tracer *tracer)
{
	uint64_t now_ns;

	pthread_mutex_lock(&tracer->lock);
	assert(tracer->running);
	now_ns = tracer->feed.limit_ns = kernel_now(tracer->kernel);
	note_stall(tracer, now_ns);
	tracer->running = false;
	tracer->unsealed = true;
	pthread_mutex_unlock(&tracer->lock);
	return now_ns;
}

/* The rings ran on since the stop, which let the events in flight land. */
static void seal_stopped(struct tracer *tracer, uint8_t flags)
{
	struct feed *feed = &tracer->feed;

	settle(tracer, kernel_now(tracer->kernel), false);
	rings_enable(&tracer->rings, false);
	feed_seal(feed, feed->limit_ns, flags);
	tracer->unsealed = false;
	self_pipe_wake(&tracer->wakeup, 0);
}

void tracer_flush(struct tracer *tracer, bool last)
{
	pthread_mutex_lock(&tracer->lock);
	if (tracer->running) {
		note_stall(tracer, kernel_now(tracer->kernel));
		seal_running(tracer);
	} else if (tracer->unsealed) {
		seal_stopped(tracer, last ? CHUNK_LAST : 0);
	} else if (last) {
		feed_seal(&tracer->feed, 0, CHUNK_LAST);
	}
	pthread_mutex_unlock(&tracer->lock);
}

void tracer_set_wall_offset(struct tracer *tracer, int64_t wall_offset_ns)
{
	pthread_mutex_lock(&tracer->lock);
	tracer->feed.wall_offset_ns = wall_offset_ns;
	pthread_mutex_unlock(&tracer->lock);
}

void tracer_write_keyframe(struct tracer *tracer)
{
	struct record record = { .type = RECORD_FORMAT, .time_ns = kernel_now(tracer->kernel) };

	for (size_t i = 0; i < tracer->rings.source->formats.count; i++) {
		const struct trace_format *format = &tracer->rings.source->formats.all[i];

		record.format =
			(struct record_format){ format->system, format->name, format->text };
		journal_add(tracer->rings.journal, &record);
	}
	if (tracer->rings.source->ops->describes_threads)
		return;
	record.format = (struct record_format){ "perfreel", "thread_info", proc_threads_format };
	journal_add(tracer->rings.journal, &record);
	pthread_mutex_lock(&tracer->lock);
	proc_threads_forget(&tracer->threads);
	pthread_mutex_unlock(&tracer->lock);
}

struct tracer_totals tracer_totals(struct tracer *tracer)
{
	struct tracer_totals totals;

	pthread_mutex_lock(&tracer->lock);
	totals = (struct tracer_totals){ tracer->feed.events, tracer->feed.lost_events,
					 tracer->feed.losses };
	pthread_mutex_unlock(&tracer->lock);
	return totals;
}

static void state_feature(struct tracer *tracer, const char *name, bool present)
{
	char key[64];

	snprintf(key, sizeof(key), "feature.%s", name);
	journal_fact(tracer->rings.journal, kernel_now(tracer->kernel), key,
		     present ? "yes" : "no");
}

static void state_facts(struct tracer *tracer)
{
	const struct trace_source *source = tracer->rings.source;
	struct journal *journal = tracer->rings.journal;
	uint64_t now_ns = kernel_now(tracer->kernel);
	char number[24];

	journal_fact(journal, now_ns, "trace_source", source->ops->name);
	journal_fact(journal, now_ns, "trace_clock", source->monotonic ? "monotonic" : "mapped");
	if (tracer->why_not_bpf.text[0])
		journal_fact(journal, now_ns, "why_not_bpf", tracer->why_not_bpf.text);
	snprintf(number, sizeof(number), "%u", source->resolution_ns ?: 1);
	journal_fact(journal, now_ns, "trace_resolution_ns", number);
	snprintf(number, sizeof(number), "%zu", source->config.ring_bytes);
	journal_fact(journal, now_ns, "ring_bytes", number);
	for (size_t i = 0; i < ARRAY_SIZE(source->features) && source->features[i].name; i++)
		state_feature(tracer, source->features[i].name, source->features[i].present);
	for (size_t i = 0; i < source->formats.count; i++)
		state_feature(tracer, source->formats.all[i].name, true);
	for (size_t i = 0; source->formats.lacking[i]; i++)
		state_feature(tracer, source->formats.lacking[i], false);
}

int tracer_begin(struct tracer *tracer, struct chunk_sink *sink, struct journal *journal,
		 int64_t wall_offset_ns, struct error *err)
{
	int ret;

	tracer->fds = calloc(tracer->rings.count + 1, sizeof(*tracer->fds));
	tracer->fd_cpus = calloc(tracer->rings.count + 1, sizeof(*tracer->fd_cpus));
	if (!tracer->fds || !tracer->fd_cpus || lane_new(CHUNK_TRACE, sink, &tracer->feed.lane) < 0)
		return error_nomem(err);
	tracer->rings.journal = journal;
	tracer->feed.wall_offset_ns = wall_offset_ns;
	tracer->feed.clock = tracer->rings.source->monotonic ? NULL : &tracer->clock;
	state_facts(tracer);
	ret = self_pipe_init(&tracer->wakeup);
	if (ret == 0)
		ret = -pthread_create(&tracer->thread, NULL, run, tracer);
	if (ret < 0)
		return error_from_code(err, ret, "cannot start the tracing thread");
	tracer->has_thread = true;
	/* On a crowded host it might else get its first turn after the rings have filled. */
	while (sem_wait(&tracer->thread_ready) < 0 && errno == EINTR)
		;
	return 0;
}

static int set_up(struct tracer *tracer, const struct tracer_config *config, struct error *err)
{
	int ret = choose_source(&tracer->rings, tracer->kernel, config, &tracer->why_not_bpf, err);

	if (ret < 0)
		return ret;
	if (trace_encoder_new(NATIVE_BIG_ENDIAN, &tracer->feed.encoder) < 0)
		return error_nomem(err);
	/* A format that the encoder cannot learn only costs space: its records go verbatim. */
	for (size_t i = 0; i < tracer->rings.source->formats.count; i++)
		trace_encoder_learn(tracer->feed.encoder, tracer->rings.source->formats.all[i].text,
				    err);
	trace_encoder_learn(tracer->feed.encoder, proc_threads_format, err);
	return 0;
}

int tracer_new(struct kernel *kernel, const struct tracer_config *config, struct tracer **out,
	       struct error *err)
{
	struct tracer *tracer = calloc(1, sizeof(*tracer));
	int ret;

	if (!tracer)
		return error_nomem(err);
	tracer->kernel = kernel;
	tracer->wakeup = SELF_PIPE_CLOSED;
	pthread_mutex_init(&tracer->lock, NULL);
	sem_init(&tracer->thread_ready, 0, 0);
	ret = set_up(tracer, config, err);
	if (ret < 0) {
		tracer_free(tracer);
		return ret;
	}
	*out = tracer;
	return 0;
}

void tracer_free(struct tracer *tracer)
{
	if (!tracer)
		return;
	if (tracer->has_thread) {
		pthread_mutex_lock(&tracer->lock);
		tracer->quit = true;
		pthread_mutex_unlock(&tracer->lock);
		self_pipe_wake(&tracer->wakeup, 0);
		pthread_join(tracer->thread, NULL);
	}
	rings_done(&tracer->rings);
	proc_threads_done(&tracer->threads);
	self_pipe_done(&tracer->wakeup);
	lane_free(tracer->feed.lane);
	trace_encoder_free(tracer->feed.encoder);
	pthread_mutex_destroy(&tracer->lock);
	sem_destroy(&tracer->thread_ready);
	free(tracer->fds);
	free(tracer->fd_cpus);
	free(tracer);
}

size_t tracer_max_fds(const struct tracer *tracer)
{
	const struct trace_source *source = tracer->rings.source;

	/* Besides the source's: the self-pipe, and one in passing. */
	return cpus_count(&tracer->rings.online) * source->fds_per_ring + source->fds + 3;
}

void tracer_print_plan(const struct tracer *tracer, FILE *out)
{
	const struct trace_source *source = tracer->rings.source;
	uint64_t cpus = cpus_count(&tracer->rings.online);

	fprintf(out, "trace source: %s, %zu descriptors\n", source->ops->name,
		tracer_max_fds(tracer));
	if (tracer->why_not_bpf.text[0])
		fprintf(out, "why not bpf: %s\n", tracer->why_not_bpf.text);
	fprintf(out, "trace rings: %u x %s = %s\ntracepoints:", (unsigned int)cpus,
		units_size(source->config.ring_bytes).s,
		units_size(cpus * source->config.ring_bytes).s);
	for (size_t i = 0; i < source->formats.count; i++)
		fprintf(out, " %s", source->formats.all[i].name);
	fputc('\n', out);
}
