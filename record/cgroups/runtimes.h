/* SPDX-License-Identifier: Apache-2.0 */
/*
 * What Kubernetes, Docker and Mesos call the container or pod of a cgroup. It is read from their
 * files, never from a socket.
 */
#ifndef PERFREEL_RECORD_CGROUPS_RUNTIMES_H
#define PERFREEL_RECORD_CGROUPS_RUNTIMES_H

#include <glob.h>

#include "record/sys/kernel.h"

enum runtime_folder {
	KUBERNETES_CONTAINERS,
	KUBERNETES_PODS,
	MESOS_RUNS,
	RUNTIME_FOLDERS,
};

/* One look at the files, with each folder listed at most once. Starts zeroed but for @kernel. */
struct runtimes {
	struct kernel *kernel;
	glob_t folders[RUNTIME_FOLDERS];
	bool listed[RUNTIME_FOLDERS];
};

/* Whether the cgroup @path ends in an id of the kind that a runtime gives. */
bool runtimes_may_name(const char *path);
/* Returns the name of the cgroup @path on the heap, or NULL. */
char *runtimes_name(struct runtimes *runtimes, const char *path);
void runtimes_done(struct runtimes *runtimes);

#endif
