/* SPDX-License-Identifier: Apache-2.0 */
/* A way to get tracepoint records from the kernel, through a ring for each CPU. */
#ifndef PERFREEL_RECORD_TRACE_SOURCE_H
#define PERFREEL_RECORD_TRACE_SOURCE_H

#include "record/sys/cpus.h"
#include "record/trace/feed.h"
#include "record/trace/formats.h"

struct source_config {
	struct kernel *kernel;
	const char *tracefs;
	struct cpus online; /* at the start */
	uint32_t cpu_end;   /* every possible CPU is below it */
	size_t ring_bytes;  /* a power of two, of at least a page */
};

struct trace_ring {
	struct feed_cpu stream;
	int fd; /* readable when a quarter full, or on some kernels sooner; -1 while detached */
	void *state;
};

struct source_feature {
	const char *name;
	bool present;
};

/* Calls return 0 or -errno. The host pays nothing while disarmed with all rings detached. */
struct trace_source {
	const struct source_ops *ops;
	struct source_config config;
	bool monotonic;		/* else stamps are on perf's own clock */
	uint32_t resolution_ns; /* of stamps; 0 if they are as the clock gave them */
	size_t fds;
	size_t fds_per_ring;
	struct trace_formats formats;
	struct source_feature features[3];
};

struct source_ops {
	const char *name;
	bool ends_at_hotplug;	/* a ring stops for good, and silently, when its CPU goes offline */
	bool describes_threads; /* with thread_info records, and anew after each enable() */
	/* Hooks or unhooks the tracepoints, which is slow. May be NULL. */
	int (*arm)(struct trace_source *source, bool on);
	int (*attach)(struct trace_source *source, struct trace_ring *ring, struct error *err);
	void (*detach)(struct trace_source *source, struct trace_ring *ring);
	/* Lets events into those of @rings that are attached, or stops them. This is quick. */
	int (*enable)(struct trace_source *source, struct trace_ring *rings, size_t count, bool on);
	/* Feeds at least all that @ring had at @now_ns. Returns how many bytes that was. */
	ssize_t (*drain)(struct trace_source *source, struct trace_ring *ring, struct feed *feed,
			 uint64_t now_ns);
	/* After a drain, feeds a loss that the kernel has not yet reported. May be NULL. */
	void (*audit)(struct trace_source *source, struct trace_ring *ring, struct feed *feed);
	/* Whether somebody else has stopped or unhooked the trace. May block, and may be NULL. */
	bool (*is_silenced)(struct trace_source *source);
	void (*free)(struct trace_source *source);
};

typedef int source_new_fn(const struct source_config *config, struct trace_source **out,
			  struct error *err);

#endif
