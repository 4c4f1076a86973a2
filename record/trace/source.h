/* SPDX-License-Identifier: Apache-2.0 */
/* A way to get tracepoint records from the kernel, through a ring for each CPU. */
#ifndef PERFREEL_RECORD_TRACE_SOURCE_H
#define PERFREEL_RECORD_TRACE_SOURCE_H

#include "record/trace/feed.h"
#include "record/trace/tracefs.h"

struct source_config {
	struct kernel *kernel;
	const char *tracefs;
	const struct tracefs_events *events;
	size_t ring_bytes; /* a power of two, of at least a page */
};

struct ring {
	struct feed_cpu stream;
	int fd; /* readable when a quarter full, or on some kernels sooner; -1 while detached */
	void *state;
};

struct source_feature {
	const char *name;
	bool present;
};

/* Calls return 0 or -errno. The host pays nothing while disarmed with all rings detached. */
struct source {
	const struct source_ops *ops;
	struct source_config config;
	bool monotonic; /* else stamps are on perf's own clock */
	size_t fds_per_ring;
	struct source_feature features[3];
};

struct source_ops {
	const char *name;
	bool ends_at_hotplug; /* a ring stops for good, and silently, when its CPU goes offline */
	/* Hooks or unhooks the tracepoints, which is slow. May be NULL. */
	int (*arm)(struct source *source, bool on);
	int (*attach)(struct source *source, struct ring *ring, struct error *err);
	void (*detach)(struct source *source, struct ring *ring);
	/* Lets events into those of @rings that are attached, or stops them. This is quick. */
	int (*enable)(struct source *source, struct ring *rings, size_t count, bool on);
	/* Feeds at least all that @ring held at @now_ns. Returns how many bytes that was. */
	ssize_t (*drain)(struct source *source, struct ring *ring, struct feed *feed,
			 uint64_t now_ns);
	/* After a drain, feeds a loss that the kernel has not yet reported. May be NULL. */
	void (*audit)(struct source *source, struct ring *ring, struct feed *feed);
	/* Whether somebody else has stopped or unhooked the trace. May block, and may be NULL. */
	bool (*is_silenced)(struct source *source);
	void (*free)(struct source *source);
};

/* A tracefs instance of our own. Also removes those that dead recorders left. */
int instance_source_new(const struct source_config *config, struct source **out, struct error *err);
int perf_source_new(const struct source_config *config, struct source **out, struct error *err);

#endif
