/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Drives record/counters/counters.h on the kernel's double, in place of the main loop and the
 * cgroup tree. What it journals is decoded again and turned into samples, as the analyzer would.
 */
#ifndef PERFREEL_TESTS_SUPPORT_COUNTER_RIG_H
#define PERFREEL_TESTS_SUPPORT_COUNTER_RIG_H

#include "analyze/model/event.h"
#include "record/counters/counters.h"
#include "tests/support/fake_kernel.h"

#define RIG_CGROUPS 1024
#define RIG_EVENTS 8

struct rig_cgroup {
	struct cgroup cgroup;
	char directory[32];
	/* Of the last window. */
	struct event_sample samples[RIG_EVENTS];
	unsigned int sample_counts[RIG_EVENTS];
};

struct rig {
	struct fake_kernel *fake;
	struct counters_config config; /* may be changed before rig_start() */
	struct counters *counters;
	struct error err;

	struct cgroup_observer *observer;
	struct journal *journal;
	struct chunk_sink sink;
	struct record_counter events[RIG_EVENTS];
	struct record_list key;

	unsigned int errors; /* in the last window */
	struct record_error error;
	char operation[64];

	size_t cgroup_count;
	struct rig_cgroup cgroups[RIG_CGROUPS];
};

struct rig *rig_new(uint32_t cpus);
void rig_free(struct rig *rig);

/* Returns what counters_new() does. NULL stands for the default events. */
int rig_try(struct rig *rig, const char *events);
void rig_start(struct rig *rig, const char *events);
/* What --dry-run would print for that many @cgroups. The caller frees it. */
char *rig_plan(struct rig *rig, size_t cgroups);

/* Makes a cgroup and matches it. @tids is the text of its file "tasks". */
struct rig_cgroup *rig_add(struct rig *rig, const char *tids);
void rig_set_threads(struct rig *rig, struct rig_cgroup *cgroup, const char *tids);
void rig_remove(struct rig *rig, struct rig_cgroup *cgroup);

void rig_open(struct rig *rig);
/* Lets time pass, with counters_work() at each deadline. */
void rig_run(struct rig *rig, unsigned int ms);
/* Closes the window, and reads its samples and errors back. */
void rig_close(struct rig *rig, bool pause);
/* All three. */
void rig_window(struct rig *rig, unsigned int ms, bool pause);

/* How many events are open on cgroups. */
size_t rig_cgroup_events(struct rig *rig);

/* Checks that the event at @index has just one sample. @value is 0 where there is none. */
#define assert_sample(cgroup, index, expected_status, value)                        \
	do {                                                                        \
		ck_assert_uint_eq((cgroup)->sample_counts[index], 1);               \
		ck_assert_int_eq((cgroup)->samples[index].status, expected_status); \
		ck_assert_uint_eq((cgroup)->samples[index].count, value);           \
	} while (0)

/* Writes a file of a PMU's in sysfs. */
void rig_put_pmu(struct fake_kernel *fake, const char *pmu, const char *file, const char *text);
/* The PMUs of a hybrid Intel CPU: CPUs 0 and 1 of type 4, and 2 and 3 of type 10. */
void rig_put_hybrid(struct fake_kernel *fake);
/* intel_cqm, of type 9, with 65,536 bytes to a count. */
void rig_put_cqm(struct fake_kernel *fake);

#endif
