/* SPDX-License-Identifier: Apache-2.0 */
/* The command line of perfreel-record. */
#ifndef PERFREEL_RECORD_OPTIONS_H
#define PERFREEL_RECORD_OPTIONS_H

#include <stdio.h>

#include "record/counters/config.h"
#include "record/output/output.h"
#include "record/trace/tracer.h"

enum options_action {
	ACTION_RECORD,
	ACTION_DRY_RUN,
	ACTION_LIST,
	ACTION_HELP,
	ACTION_VERSION,
};

enum sched_mode {
	SCHED_WINDOW,
	SCHED_ALWAYS,
	SCHED_OFF,
};

struct option_list {
	const char **items;
	size_t count;
	size_t capacity;
};

/* Strings point into argv. */
struct options {
	enum options_action action;
	struct option_list cgroups;
	struct option_list events;
	uint64_t interval_ns;
	uint64_t window_ns;
	uint64_t time_ns; /* 0 for no end */
	enum sched_mode sched;
	enum tracer_source source;
	enum counters_mode counters;
	size_t ring_bytes; /* 0 for the default */
	size_t max_fds;
	struct output_bound rotate;
	struct output_bound keep;
	const char *host; /* or NULL */
	const char *target;
	bool mesos_defaults;
	bool to_folder;
	bool force;
	bool quiet;
	char **command; /* or NULL */
};

/* Returns 0, -EINVAL for wrong usage, or -ENOMEM. Call options_done() in any case. */
int options_parse(struct options *options, int argc, char **argv, struct error *err);
void options_done(struct options *options);

void options_print_help(FILE *out);
const char *options_sched_name(enum sched_mode mode);

#endif
