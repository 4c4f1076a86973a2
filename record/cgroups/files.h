/* SPDX-License-Identifier: Apache-2.0 */
/* Reads a cgroup's files, on v1 and v2. Calls return 0 or -errno. */
#ifndef PERFREEL_RECORD_CGROUPS_FILES_H
#define PERFREEL_RECORD_CGROUPS_FILES_H

#include "format/record.h"
#include "record/sys/kernel.h"
#include "record/sys/tid_list.h"

/* Room that one read after another uses. Starts zeroed but for @kernel. */
struct cgroup_files {
	struct kernel *kernel;
	struct buf text;
	struct tid_list threads;
};

void cgroup_files_done(struct cgroup_files *files);

/*
 * Fills @files->threads, in ascending order, with the threads directly in @directory. With @twice,
 * a list that a fork can cut short is read again and merged.
 */
int cgroup_files_read_threads(struct cgroup_files *files, const char *directory, uint32_t version,
			      bool twice);
/* Fills in quota, period and burst. Where the cpu controller is off there is no quota. */
int cgroup_files_read_quota(struct cgroup_files *files, const char *directory, uint32_t version,
			    struct record_cpu_stat *stat);
/* Fills in the totals. Those that cpu.stat lacks are left alone. */
int cgroup_files_read_stat(struct cgroup_files *files, const char *directory,
			   struct record_cpu_stat *stat);

/* Gives v1's shares on the scale of v2's weight. */
int cgroup_files_read_weight(struct cgroup_files *files, const char *directory, uint32_t version,
			     uint32_t *out);
/* Whether the cgroup itself, and not just an ancestor, has been told to freeze. */
int cgroup_files_read_frozen(struct cgroup_files *files, const char *directory, uint32_t version,
			     bool *out);

/* Of one resource, since the cgroup was made. */
struct stall_totals {
	uint64_t some_ns;
	uint64_t full_ns;
	bool has_full;
};

int cgroup_files_read_pressure(struct cgroup_files *files, const char *directory,
			       enum pressure_resource resource, struct stall_totals *out);

/* Whether a call failed only because the cgroup was removed. */
static inline bool cgroup_is_gone(int code)
{
	return code == -ENOENT || code == -ENODEV;
}

#endif
