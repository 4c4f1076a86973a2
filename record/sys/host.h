/* SPDX-License-Identifier: Apache-2.0 */
/* What the recorder needs to know about the host, and about its own place there. */
#ifndef PERFREEL_RECORD_SYS_HOST_H
#define PERFREEL_RECORD_SYS_HOST_H

#include "format/base/error.h"
#include "format/chunk.h"
#include "record/sys/cpus.h"

struct process {
	uint32_t pid;
	uint32_t parent;
	bool exiting;
	bool dead;
	bool kernel_thread;
	unsigned long long started; /* in ticks since boot */
};

/* Reads /proc/@pid/stat, where @pid may be "self" or "PID/task/TID". Returns 0 or -errno. */
int host_read_process(struct kernel *kernel, const char *pid, struct process *out);

int host_read_cpus(struct kernel *kernel, struct cpus *possible, struct cpus *online,
		   struct error *err);

/* Fails outside the initial pid namespace, where cgroup files and tracepoints disagree on tids. */
int host_check_pid_namespace(struct kernel *kernel, struct error *err);
/* Fails unless our monotonic clock is the one that events are stamped with. */
int host_check_time_namespace(struct kernel *kernel, struct error *err);

/* The boot id, or zeros if it cannot be read, and a new run id. */
void host_identity(struct kernel *kernel, struct reel_identity *out);

/* The wall clock less the monotonic one, and how far off that may be. */
int64_t host_wall_offset(struct kernel *kernel, uint64_t *out_doubt_ns);

/* Raises the soft limit on descriptors towards @wanted, and returns it. */
size_t host_raise_fd_limit(size_t wanted);

/* Gives the calling thread that @nice value if it may, unless the user has lowered its priority. */
void host_favour_thread(int nice);

#endif
