/* SPDX-License-Identifier: Apache-2.0 */
/* Counts with an inherited event on each thread, where the kernel's cgroup events cannot be had. */
#ifndef PERFREEL_RECORD_COUNTERS_BY_THREAD_BY_THREAD_H
#define PERFREEL_RECORD_COUNTERS_BY_THREAD_BY_THREAD_H

#include "record/cgroups/cgroup.h"
#include "record/counters/by_thread/inherit.h"
#include "record/counters/counter.h"

/* Starts zeroed but for what it borrows. */
struct by_thread {
	struct counter *counters; /* one for each event */
	const struct cgroup *cgroup;
	bool following;	 /* its events are open, and cover @heirs */
	size_t threads;	 /* when the cgroup was last read */
	size_t followed; /* how many the events were opened on */
	struct heirs heirs;
};

/* Whether there could never be descriptors enough for its threads. */
bool by_thread_is_too_large(const struct counter_ctx *ctx, const struct by_thread *method);
size_t by_thread_fds(const struct counter_ctx *ctx, const struct by_thread *method);

/* Opens its events, disabled, unless it is following. */
void by_thread_open(struct counter_ctx *ctx, struct by_thread *method);
/*
 * Closes the events if they no longer suit @members, the cgroup's threads, and then returns true.
 * @scan may be NULL.
 */
bool by_thread_review(struct counter_ctx *ctx, struct by_thread *method,
		      const struct tid_list *members, const struct process_scan *scan,
		      bool counting);
/* Whether the cgroup holds other threads than were last read, going by somebody else's list. */
bool by_thread_suspects(const struct by_thread *method, const uint32_t *tids, size_t count);
/* Closes all if any failed to open. Returns whether events are to be opened. */
bool by_thread_plan_retry(struct counter_ctx *ctx, struct by_thread *method);
/* For when its counters have been released. */
void by_thread_forget(struct by_thread *method);

#endif
