/* SPDX-License-Identifier: Apache-2.0 */
/* Finds the kernel's tracing directory, and reads what it says about the tracepoints we record. */
#ifndef PERFREEL_RECORD_TRACE_TRACEFS_H
#define PERFREEL_RECORD_TRACE_TRACEFS_H

#include <limits.h>

#include "format/base/error.h"
#include "record/sys/kernel.h"

#define TRACEFS_MAX_EVENTS 9

struct tracefs {
	char path[PATH_MAX / 2];
	int mount_fd; /* keeps a mount of our own alive, or is -1 */
};

/* Takes tracefs or debugfs where it is mounted, else mounts one that nobody else can see. */
int tracefs_init(struct tracefs *tracefs, struct kernel *kernel, struct error *err);
void tracefs_done(struct tracefs *tracefs, struct kernel *kernel); /* also after a failure */

struct tracefs_event {
	const char *system;
	const char *name;
	uint64_t id;
	char *format; /* NULL where the kernel lacks the tracepoint */
};

/* Every tracepoint of the sched trace. Starts zeroed. */
struct tracefs_events {
	struct tracefs_event all[TRACEFS_MAX_EVENTS];
};

/* Fails if one is missing that latency cannot do without. */
int tracefs_events_read(struct tracefs_events *events, struct kernel *kernel, const char *tracefs,
			struct error *err);
void tracefs_events_done(struct tracefs_events *events);

#endif
