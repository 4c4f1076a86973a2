/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Counts each event for each matched cgroup on each CPU, window by window, within a budget of
 * descriptors. After start-up a failure touches only its own samples. Main thread only.
 */
#ifndef PERFREEL_RECORD_COUNTERS_COUNTERS_H
#define PERFREEL_RECORD_COUNTERS_COUNTERS_H

#include <stdio.h>

#include "format/base/error.h"
#include "record/cgroups/cgroups.h"
#include "record/counters/config.h"
#include "record/sys/cpus.h"

struct counters;

/*
 * Parses the events and tries each. Fails with -EINVAL on an unknown one or a budget too small for
 * one cgroup, and with another code for want of privilege.
 */
int counters_new(struct kernel *kernel, const struct counters_config *config, struct counters **out,
		 struct error *err);
void counters_free(struct counters *counters); /* accepts NULL */

/* Prints its part of --dry-run, for that many matching cgroups. */
void counters_print_plan(const struct counters *counters, size_t cgroups, FILE *out);

/* Starts to write to @journal, which it borrows. Returns the observer for cgroups_start(). */
struct cgroup_observer *counters_start(struct counters *counters, struct journal *journal);

/* Opens, disabled, what the next window needs. This is the slow part: call it ahead of time. */
void counters_prepare(struct counters *counters);
/* Starts counting. Also called straight after a close that did not pause. */
void counters_open_window(struct counters *counters, uint64_t start_ns);
/*
 * Journals a sample of every event for every matched cgroup, with the time @end_ns. With @pause
 * it closes every descriptor but those of per-thread events, which it disables; without, counters
 * run on into the next window and miss nothing.
 */
void counters_close_window(struct counters *counters, uint64_t end_ns, bool pause);

/* Follows CPU hotplug. */
void counters_set_cpus(struct counters *counters, const struct cpus *online);

/* Work that is due inside a window: call counters_work() at the deadline (UINT64_MAX for none). */
uint64_t counters_deadline_ns(const struct counters *counters);
void counters_work(struct counters *counters);

/* Journals its share of a keyframe. */
void counters_write_keyframe(struct counters *counters);

/* Prints the events that this host has, for --list. */
int counters_list(struct kernel *kernel, const char *tracefs, FILE *out, struct error *err);

#endif
