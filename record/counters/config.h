/* SPDX-License-Identifier: Apache-2.0 */
/* What to count, and within which bounds. */
#ifndef PERFREEL_RECORD_COUNTERS_CONFIG_H
#define PERFREEL_RECORD_COUNTERS_CONFIG_H

#include "record/cgroups/cgroup.h"

enum counters_mode {
	COUNTERS_AUTO,
	COUNTERS_SHARED,
	COUNTERS_CGROUP,
};

struct counters_config {
	const char *const *specs; /* the -e arguments; none for the default events */
	size_t spec_count;
	const char *tracefs; /* its directory, or NULL where there is none */
	size_t max_fds;	     /* for counters alone */
	enum counters_mode mode;
	enum hierarchy_kind hierarchy;
	bool leaves_only; /* no cgroup that is matched has a child */
	bool can_count_cgroups;
	bool tracing; /* the sched trace runs during windows */
	bool quiet;   /* no warnings on stderr */
};

#endif
