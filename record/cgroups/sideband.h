/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A thin stream of perf records, from Linux 5.7 on, for what neither the trace nor inotify shows:
 * births by CLONE_INTO_CGROUP, and cgroups that are gone before they can be read.
 */
#ifndef PERFREEL_RECORD_CGROUPS_SIDEBAND_H
#define PERFREEL_RECORD_CGROUPS_SIDEBAND_H

#include "format/record.h"
#include "record/sys/cpus.h"

struct sideband;

/* Paths and ids are those of the perf_event hierarchy. */
struct sideband_listener {
	/* A thread executed a program, or exited. */
	void (*sighted)(struct sideband_listener *listener, uint64_t time_ns,
			const struct record_sighting *sighting);
	void (*born)(struct sideband_listener *listener, const char *path, uint64_t kernel_id);
	/* Some thread was cloned into some cgroup, or records were lost. */
	void (*scan_needed)(struct sideband_listener *listener);
};

/* Returns NULL where the kernel cannot, or where it would take too many descriptors. */
struct sideband *sideband_new(struct kernel *kernel, const char *tracefs);
void sideband_free(struct sideband *sideband); /* accepts NULL */

size_t sideband_max_fds(const struct sideband *sideband);
size_t sideband_max_bytes(const struct sideband *sideband);

/*
 * Starts on each CPU that is online, and has a half-full ring wake @epoll_fd. Call it again to
 * follow hotplug. Returns 0, or the -errno of a CPU that it goes on without.
 */
int sideband_start(struct sideband *sideband, int epoll_fd);
/* Closes the rings of the CPUs that are not in @cpus, for sideband_start() to open anew. */
void sideband_keep(struct sideband *sideband, const struct cpus *cpus);
void sideband_stop(struct sideband *sideband);
void sideband_drain(struct sideband *sideband, struct sideband_listener *listener);

#endif
