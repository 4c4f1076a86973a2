/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Which threads a cgroup's per-thread events cover. An inherited event follows its thread and all
 * that descend from it, wherever they go. So the events of one cgroup are opened together, on one
 * list of its threads, and are exact for as long as that family and the cgroup are the same.
 */
#ifndef PERFREEL_RECORD_COUNTERS_LINEAGE_H
#define PERFREEL_RECORD_COUNTERS_LINEAGE_H

#include "format/base/intmap.h"
#include "record/sys/kernel.h"

/* All three start zeroed. */
struct tid_list {
	uint32_t *tids; /* ascending */
	size_t count;
	size_t capacity;
};

struct lineage {
	struct intmap family;
	uint64_t since_tick; /* a relative born from then on has inherited the events */
};

/* The host's processes. It shows children that were moved away before any scan saw them. */
struct census {
	struct intmap pids;
	struct birth *births; /* since the census before */
	size_t birth_count;
	size_t birth_capacity;
};

enum lineage_verdict {
	LINEAGE_EXACT,
	LINEAGE_SHORT, /* the cgroup has a thread that may not be covered */
	LINEAGE_OVER,  /* a covered thread runs elsewhere */
};

/* These return 0 or -errno. */
int tid_list_read(struct tid_list *list, struct kernel *kernel, const char *directory);
int census_take(struct census *census, struct kernel *kernel);
/* Call it just after opening events on each of @opened. */
int lineage_start(struct lineage *lineage, struct kernel *kernel, const struct tid_list *opened);

/* Compares the family with @members, read after @census. Returns a verdict or -errno. */
int lineage_review(struct lineage *lineage, struct kernel *kernel, const char *directory,
		   const struct tid_list *members, const struct census *census);

void tid_list_done(struct tid_list *list);
void census_done(struct census *census);
void lineage_done(struct lineage *lineage);

#endif
