// SPDX-License-Identifier: Apache-2.0
#include "tests/support/tape.h"

#include <assert.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "analyze/input/reel/reel.h"
#include "format/base/limits.h"

#define U(number) ((unsigned long long)(number))

static printf_like(2, 3) void print(struct tape *tape, const char *fmt, ...)
{
	char text[2048];
	va_list args;

	va_start(args, fmt);
	vsnprintf(text, sizeof(text), fmt, args);
	va_end(args);
	buf_put(&tape->text, text, strlen(text));
}

static void print_thread_event(struct tape *tape, const struct event *e)
{
	static const char *const states[] = {
		[SWITCH_RUNNABLE] = "runnable",	 [SWITCH_ASLEEP] = "asleep",
		[SWITCH_BLOCKED] = "blocked",	 [SWITCH_STOPPED] = "stopped",
		[SWITCH_DEAD] = "dead",		 [SWITCH_AMBIGUOUS] = "ambiguous",
		[SWITCH_PREEMPTED] = "runnable",
	};
	static const char *const verbs[] = {
		[EVENT_WAKEUP] = "wakeup", [EVENT_MIGRATE] = "migrate", [EVENT_FORK] = "fork",
		[EVENT_EXEC] = "exec",	   [EVENT_EXIT] = "exit",	[EVENT_MEMBER] = "member",
		[EVENT_RETIRE] = "retire", [EVENT_WAKING] = "waking",	[EVENT_BLOCKED] = "blocked",
		[EVENT_THREAD] = "thread", [EVENT_FREEZER] = "freezer",
	};

	assert(e->tid < LIMIT_TID);
	if (e->type == EVENT_SWITCH) {
		assert(e->cpu < LIMIT_CPUS && e->next_tid < LIMIT_TID);
		print(tape, "switch cpu%u %u %s %u %s", e->cpu, e->tid, states[e->state],
		      e->next_tid, names_text(tape->sink.names, e->next_name));
	} else if (e->type == EVENT_EXIT || e->type == EVENT_BLOCKED || e->type == EVENT_RETIRE) {
		print(tape, "%s %u", verbs[e->type], e->tid);
	} else {
		print(tape, "%s %u %u", verbs[e->type], e->tid, e->other_tid);
	}
}

static void print_details(struct tape *tape, const struct event *e)
{
	if (e->type == EVENT_WAKEUP && e->waker == WAKER_INTERRUPT)
		print(tape, " by interrupt");
	else if (e->type == EVENT_WAKEUP)
		print(tape, " by %u", e->waker);
	else if (e->type == EVENT_THREAD)
		print(tape, " on %u", e->allowed_cpus);
	else if (e->type == EVENT_BLOCKED)
		print(tape, " in %s %s", names_text(tape->sink.names, e->name),
		      e->state == BLOCKED_IO_YES ? "io" : "not io");
}

static void print_event(struct tape *tape, const struct event *e)
{
	static const char *const reasons[GAP_REASONS] = {
		"lost",	   "stalled", "untraced", "paused",
		"dropped", "missing", "damaged",  "unfinished",
	};

	if (e->type <= EVENT_RETIRE)
		print_thread_event(tape, e);
	else if (e->type == EVENT_CGROUP_GONE)
		print(tape, "gone %u", e->cgroup);
	else if (e->type == EVENT_CLOCK)
		print(tape, "clock %lld", (long long)e->wall_offset_ns);
	else if (e->type == EVENT_TRACING)
		print(tape, "tracing %s", e->state ? "on" : "off");
	else if (e->type == EVENT_TRACE_CUT)
		print(tape, "trace cut");
	else if (e->type == EVENT_CGROUP)
		print(tape, "cgroup %u %s", e->new_cgroup->id, e->new_cgroup->path);
	else if (e->type == EVENT_CPU_STAT)
		print(tape, "cpu.stat %u %llu", e->cpu_stat->cgroup, U(e->cpu_stat->throttled_ns));
	else if (e->type == EVENT_GAP)
		print(tape, "gap %s cpu%d %llu", reasons[e->gap->reason], e->gap->cpu,
		      U(e->gap->end_ns));
	else if (e->type == EVENT_WINDOW_OPEN)
		print(tape, "window open %llu", U(e->window->start_ns));
	else if (e->type == EVENT_WINDOW_CLOSE)
		print(tape, "window %s %llu", e->window->complete ? "close" : "cut",
		      U(e->window->start_ns));
	else if (e->type == EVENT_SAMPLE)
		print(tape, "sample %u %s %llu", e->sample->cgroup, e->sample->event,
		      U(e->sample->count));
	else if (e->type == EVENT_ERROR)
		print(tape, "error %u %s %s %u", e->error->cgroup, e->error->event,
		      e->error->operation, e->error->errnum);
	else if (e->type == EVENT_FACT)
		print(tape, "fact %s=%s", e->fact->key, e->fact->value);
	else
		print(tape, "source %s %llu..%llu events=%llu switches=%llu lost=%llu",
		      basename(e->source->path), U(e->source->start_ns), U(e->source->end_ns),
		      U(e->source->events), U(e->source->switches), U(e->source->lost_events));
}

static int put(struct sink *sink, const struct event *events, size_t count)
{
	struct tape *tape = container_of(sink, struct tape, sink);

	for (const struct event *event = events; event < events + count; event++) {
		assert(event->time_ns >= tape->now_ns && event->time_ns < LIMIT_TIME_NS);
		tape->now_ns = event->time_ns;
		print(tape, "%llu ", U(event->time_ns));
		print_event(tape, event);
		if (tape->detailed)
			print_details(tape, event);
		print(tape, "\n");
	}
	return tape->text.failed ? error_nomem(&tape->err) : 0;
}

static void progress(struct sink *sink, uint64_t done, uint64_t total)
{
	struct tape *tape = container_of(sink, struct tape, sink);

	tape->progress_done = done;
	tape->progress_total = total;
}

static int open_runs(struct tape *tape, const char *const *paths, struct input_list *list)
{
	static const struct input_options options;
	struct reel_set *set = reel_set_new(&options);
	int ret = set ? 0 : error_nomem(&tape->err);

	for (; !ret && *paths; paths++) {
		int fd = open(*paths, O_RDONLY | O_CLOEXEC);

		assert(fd >= 0);
		ret = reel_set_add(set, *paths, fd, true, &tape->err);
	}
	if (!ret)
		ret = reel_set_finish(set, list, &tape->err);
	reel_set_free(set);
	return ret;
}

int tape_play(struct tape *tape, const char *const *paths)
{
	struct input_list list = { 0 };
	int ret = open_runs(tape, paths, &list);

	if (tape->doomed)
		unlink(tape->doomed);
	buf_clear(&tape->text);
	tape->sink = (struct sink){ .put = put, .progress = progress, .names = names_new() };
	tape->runs = list.count;
	tape->damaged = list.damaged;
	if (!ret && !tape->sink.names)
		ret = error_nomem(&tape->err);
	for (size_t i = 0; i < list.count; i++) {
		struct input *input = list.inputs[i];

		tape->now_ns = 0;
		if (!ret)
			ret = input->ops->run(input, &tape->sink, tape->from_ns,
					      tape->to_ns ? tape->to_ns : UINT64_MAX, &tape->err);
		tape->damaged |= input->result.damaged;
		tape->info = input->info;
		input->ops->free(input);
	}
	free(list.inputs);
	names_free(tape->sink.names);
	return ret;
}

void tape_done(struct tape *tape)
{
	buf_done(&tape->text);
}

char *tape_grep(const struct tape *tape, const char *word, bool wanted)
{
	const char *text = (const char *)tape->text.data;
	char *found = calloc(1, tape->text.size + 1), *at = found;

	assert(found);
	for (size_t i = 0, size; i < tape->text.size; i += size) {
		size = (size_t)((const char *)memchr(text + i, '\n', tape->text.size - i) - text) +
		       1 - i;
		if ((memmem(text + i, size, word, strlen(word)) != NULL) == wanted)
			at = mempcpy(at, text + i, size);
	}
	return found;
}
