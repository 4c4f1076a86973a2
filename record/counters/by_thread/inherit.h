/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Which threads a cgroup's per-thread events cover. An inherited event follows its thread and all
 * that descend from it, wherever they go. So the events of one cgroup are opened together, on one
 * list of its threads, and are exact for as long as those heirs and the cgroup are the same.
 */
#ifndef PERFREEL_RECORD_COUNTERS_BY_THREAD_INHERIT_H
#define PERFREEL_RECORD_COUNTERS_BY_THREAD_INHERIT_H

#include "format/base/intmap.h"
#include "record/sys/kernel.h"
#include "record/sys/tid_list.h"

/* Both start zeroed. */
struct heirs {
	struct intmap tids;
	uint64_t since_tick; /* a descendant born from then on has inherited the events */
};

/* The host's processes. It shows children that were moved away before any scan saw them. */
struct process_scan {
	struct intmap pids;
	struct birth *births; /* since the scan before */
	size_t birth_count;
	size_t birth_capacity;
};

enum heirs_verdict {
	HEIRS_EXACT,
	HEIRS_SHORT, /* the cgroup has a thread that may not be covered */
	HEIRS_OVER,  /* a covered thread runs elsewhere */
};

/* These return 0 or -errno. */
int heirs_read_members(struct tid_list *list, struct kernel *kernel, const char *directory);
int process_scan_update(struct process_scan *scan, struct kernel *kernel);
/* Call it just after opening events on each of @opened. */
int heirs_start(struct heirs *heirs, struct kernel *kernel, const struct tid_list *opened);

/* Compares the heirs with @members, read after @scan. Returns a verdict or -errno. */
int heirs_review(struct heirs *heirs, struct kernel *kernel, const char *directory,
		 const struct tid_list *members, const struct process_scan *scan);

void process_scan_done(struct process_scan *scan);
void heirs_done(struct heirs *heirs);

#endif
