// SPDX-License-Identifier: Apache-2.0
#include "tests/support/imported.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "analyze/input/open.h"
#include "tests/support/suite.h"

#define MAX_CGROUPS 64

struct printer {
	struct sink sink;
	struct imported *result;
	FILE *out;
	FILE *details;
	uint64_t now_ns;
	char *paths[MAX_CGROUPS];
};

static const char *path_of(const struct printer *printer, uint32_t id)
{
	ck_assert(id == CGROUP_UNKNOWN || (id < MAX_CGROUPS && printer->paths[id]));
	return id == CGROUP_UNKNOWN ? "(unknown)" : printer->paths[id];
}

static void print_sample(struct printer *printer, const struct event_sample *sample)
{
	static const char *const statuses[] = { "", " partial", " not_counted", " not_supported" };

	fprintf(printer->out, "%s %s ", path_of(printer, sample->cgroup), sample->event);
	if (sample->flags & SAMPLE_REAL)
		fprintf(printer->out, "%g", sample->real);
	else
		fprintf(printer->out, "%" PRIu64, sample->count);
	fprintf(printer->out, "%s%s\n", sample->unit, statuses[sample->status]);
}

static void print_timed(struct printer *printer, const struct event *event)
{
	static const char *const wakeups[] = { "wakeup", "new", "waking", "queued" };
	static const char states[] = {
		[SWITCH_RUNNABLE] = 'R',  [SWITCH_ASLEEP] = 'S', [SWITCH_BLOCKED] = 'B',
		[SWITCH_STOPPED] = 'T',	  [SWITCH_DEAD] = 'D',	 [SWITCH_AMBIGUOUS] = '?',
		[SWITCH_PREEMPTED] = 'R',
	};
	const struct names *names = printer->sink.names;
	FILE *out = printer->out;

	fprintf(out, "%" PRIu64 " ", event->time_ns);
	if (event->type == EVENT_SWITCH)
		fprintf(out, "cpu%u %s:%u %c > %s:%u\n", event->cpu, names_text(names, event->name),
			event->tid, states[event->state], names_text(names, event->next_name),
			event->next_tid);
	else if (event->type == EVENT_WAKEUP || event->type == EVENT_MIGRATE)
		fprintf(out, "%s %s:%u cpu%u\n",
			event->type == EVENT_WAKEUP ? wakeups[event->state] : "migrate",
			names_text(names, event->name), event->tid, event->target_cpu);
	else if (event->type == EVENT_FORK || event->type == EVENT_EXEC)
		fprintf(out, "%s %u from %u\n", event->type == EVENT_FORK ? "fork" : "exec",
			event->tid, event->other_tid);
	else if (event->type == EVENT_EXIT)
		fprintf(out, "exit %u\n", event->tid);
	else if (event->type == EVENT_MEMBER)
		fprintf(out, "%u in %s\n", event->tid, path_of(printer, event->cgroup));
	else if (event->type == EVENT_CLOCK)
		fprintf(out, "clock %" PRId64 "\n", event->wall_offset_ns);
	else if (event->type == EVENT_GAP)
		fprintf(out, "%s until %" PRIu64 " cpu%d %" PRIu64 "\n",
			event->gap->reason == GAP_LOST ? "lost" : "damaged", event->gap->end_ns,
			event->gap->cpu, event->gap->lost_events);
	else
		fprintf(out, "%s\n", event->type == EVENT_WINDOW_OPEN ? "open" : "close");
}

/* Returns whether that is all there is to print of @event. */
static bool print_details(struct printer *printer, const struct event *event)
{
	FILE *out = printer->details;

	if (event->type == EVENT_SWITCH)
		fprintf(out, "prio %d > %d\n", prio_to_kernel(event->prio),
			prio_to_kernel(event->next_prio));
	else if (event->type == EVENT_WAKEUP || event->type == EVENT_WAKING)
		fprintf(out, "%s %u by %d\n", event->type == EVENT_WAKING ? "waking" : "wakeup",
			event->tid, (int)event->waker);
	else if (event->type == EVENT_THREAD)
		fprintf(out, "%u of %u\n", event->tid, event->tgid);
	else if (event->type == EVENT_BLOCKED)
		fprintf(out, "%u blocked in %s%s\n", event->tid,
			names_text(printer->sink.names, event->name),
			event->state == BLOCKED_IO_YES ? " for I/O" : "");
	return event->type == EVENT_WAKING || event->type == EVENT_THREAD ||
	       event->type == EVENT_BLOCKED || event->type == EVENT_UNSEEN ||
	       event->type == EVENT_ERROR;
}

static int print_events(struct sink *sink, const struct event *events, size_t count)
{
	struct printer *printer = container_of(sink, struct printer, sink);

	for (const struct event *event = events; event < events + count; event++) {
		if (event->type == EVENT_SOURCE) {
			printer->result->source = *event->source;
			snprintf(printer->result->kernel, sizeof(printer->result->kernel), "%s",
				 event->source->kernel);
			continue;
		}
		if (event->time_ns < printer->now_ns)
			ck_abort_msg("the time goes back to %" PRIu64, event->time_ns);
		printer->now_ns = event->time_ns;
		if (event->type == EVENT_CGROUP) {
			path_of(printer, event->new_cgroup->parent);
			ck_assert_uint_lt(event->new_cgroup->id, MAX_CGROUPS);
			free(printer->paths[event->new_cgroup->id]);
			printer->paths[event->new_cgroup->id] = strdup(event->new_cgroup->path);
		} else if (event->type == EVENT_SAMPLE) {
			print_sample(printer, event->sample);
		} else if (!print_details(printer, event)) {
			print_timed(printer, event);
		}
	}
	return 0;
}

static void run(const char *path, const struct input_options *options, FILE *out,
		struct imported *result)
{
	static char details[4096];
	struct printer printer = { { .put = print_events, .names = names_new() },
				   result,
				   out,
				   .details = fmemopen(details, sizeof(details), "w") };
	struct input_list list = { 0 };

	result->status =
		input_list_open(&list, (char *[]){ (char *)path }, 1, options, &result->err);
	for (size_t i = 0; result->status == 0 && i < list.count; i++) {
		struct input *input = list.inputs[i];

		result->status = input->ops->run(input, &printer.sink, 0, UINT64_MAX, &result->err);
		result->result = input->result;
		snprintf(result->host, sizeof(result->host), "%s", input->info.host);
		memcpy(result->uid, input->info.uid, sizeof(result->uid));
	}
	input_list_done(&list);
	fclose(printer.details);
	result->details = details;
	names_free(printer.sink.names);
	for (size_t i = 0; i < MAX_CGROUPS; i++)
		free(printer.paths[i]);
}

struct imported import_path(const char *path, const struct input_options *options)
{
	static const struct input_options defaults;
	static char *events, messages[8192];
	static size_t size;
	struct imported result = { .messages = messages };
	int log = open(test_path(".stderr"), O_RDWR | O_CREAT | O_TRUNC, 0600);
	int saved = dup(STDERR_FILENO);
	FILE *out;

	free(events);
	out = open_memstream(&events, &size);
	ck_assert(out && log >= 0 && saved >= 0 && dup2(log, STDERR_FILENO) >= 0);
	run(path, options ? options : &defaults, out, &result);
	dup2(saved, STDERR_FILENO);
	memset(messages, 0, sizeof(messages));
	ck_assert_int_ge(pread(log, messages, sizeof(messages) - 1, 0), 0);
	close(saved);
	close(log);
	fclose(out);
	result.events = events;
	return result;
}

struct imported import_bytes(const void *data, size_t size, const struct input_options *options)
{
	const char *path = test_path("in");
	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);

	ck_assert(fd >= 0 && write_all(fd, data, size) == 0 && close(fd) == 0);
	return import_path(path, options);
}

struct imported import_text(const char *text)
{
	return import_bytes(text, strlen(text), NULL);
}
