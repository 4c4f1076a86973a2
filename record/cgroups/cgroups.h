/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The host's cgroups as they come and go: which exist, which match -G, which threads they hold,
 * and their names, limits and stalls. All of it goes to the journal. Main thread only.
 */
#ifndef PERFREEL_RECORD_CGROUPS_CGROUPS_H
#define PERFREEL_RECORD_CGROUPS_CGROUPS_H

#include <stdio.h>

#include "format/base/error.h"
#include "record/cgroups/cgroup.h"
#include "record/output/journal.h"
#include "record/sys/cpus.h"

struct cgroups;

/* Finds the mounts, chooses the hierarchies and checks the -G @patterns. Writes nothing. */
int cgroups_new(struct kernel *kernel, const char *const *patterns, size_t count,
		struct cgroups **out, struct error *err);
void cgroups_free(struct cgroups *cgroups); /* accepts NULL; tells the observer nothing */

/*
 * For a run that traces: lets it watch births and exits through the tracepoints under @tracefs.
 * Call before cgroups_max_fds(). Does nothing where the kernel cannot.
 */
void cgroups_use_tracefs(struct cgroups *cgroups, const char *tracefs);

/* Whether the naming hierarchy has the perf_event controller. */
bool cgroups_can_count(const struct cgroups *cgroups);
enum hierarchy_kind cgroups_hierarchy(const struct cgroups *cgroups);
/* How many cgroups match now. */
size_t cgroups_matches(const struct cgroups *cgroups);
/* The most descriptors that this module holds. */
size_t cgroups_max_fds(const struct cgroups *cgroups);
/* Prints its part of --dry-run. */
void cgroups_print_plan(const struct cgroups *cgroups, FILE *out);

/* Starts to write to @journal and to tell @observer, which may be NULL. Borrows both. */
void cgroups_start(struct cgroups *cgroups, struct journal *journal,
		   struct cgroup_observer *observer);

/*
 * Follows changes only while @active, so that the host pays nothing between windows; waking up
 * catches up with the tree. @tracing adds membership, and starts with a full scan: turn the trace
 * on first, so that no fork falls in between.
 */
void cgroups_set_active(struct cgroups *cgroups, bool active, bool tracing);

/*
 * Call cgroups_work() when this descriptor (-1 for none) is readable, or at the deadline. Both
 * change with every call into this module.
 */
int cgroups_poll_fd(const struct cgroups *cgroups);
uint64_t cgroups_deadline_ns(const struct cgroups *cgroups);
void cgroups_work(struct cgroups *cgroups);

/*
 * Each scan says for how long its move may have waited. So ask before a sleep whether no change is
 * waiting and the next will end the sleep; if so, and the caller wakes on time, it has watched.
 */
bool cgroups_is_caught_up(const struct cgroups *cgroups);
void cgroups_note_watched(struct cgroups *cgroups);

/* Follows the changes that are pending, even if cgroups_work() would put them off. */
void cgroups_catch_up(struct cgroups *cgroups);

/* Journals what the kernel has queued. Call between reading the clock and journal_flush(). */
void cgroups_drain(struct cgroups *cgroups);

/* Asks for a full scan soon, because the trace lost events and so perhaps forks. */
void cgroups_request_scan(struct cgroups *cgroups);

/* After hotplug: only the CPUs in @steady have been online all along. */
void cgroups_note_hotplug(struct cgroups *cgroups, const struct cpus *steady);

/* These journal cpu.stat and pressure. A window that follows another with no @pause needs no open.
 */
void cgroups_open_window(struct cgroups *cgroups, uint64_t start_ns);
void cgroups_close_window(struct cgroups *cgroups, uint64_t end_ns, bool pause);

/* Journals its share of a keyframe. */
void cgroups_write_keyframe(struct cgroups *cgroups);

#endif
