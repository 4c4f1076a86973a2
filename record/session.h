/* SPDX-License-Identifier: Apache-2.0 */
/* One run of the recorder: its parts, made and checked before anything is written. */
#ifndef PERFREEL_RECORD_SESSION_H
#define PERFREEL_RECORD_SESSION_H

#include <sys/utsname.h>

#include "record/counters/counters.h"
#include "record/options.h"
#include "record/sys/hotplug.h"
#include "record/sys/tracefs.h"

struct session {
	struct kernel *kernel;
	const struct options *options;
	struct utsname names;
	struct cpus possible;
	struct cpus online;
	struct hotplug hotplug;
	size_t counter_fds;
	struct tracefs tracefs;
	struct cgroups *cgroups;
	struct counters *counters;
	struct tracer *tracer; /* NULL with --sched off */
	struct output *output;
	struct journal *journal;
	int64_t wall_offset_ns;
	uint64_t windows;
};

/* Borrows @kernel and @options. -EINVAL means wrong usage. Call session_done() in any case. */
int session_init(struct session *session, struct kernel *kernel, const struct options *options,
		 struct error *err);
void session_done(struct session *session);

/* For --dry-run. */
void session_print_plan(const struct session *session, FILE *out);

/* Opens the output, and begins the first keyframe. */
int session_begin(struct session *session, struct error *err);
/* Prints the closing line. */
void session_print_totals(const struct session *session);

#endif
