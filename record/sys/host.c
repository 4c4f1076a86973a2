// SPDX-License-Identifier: Apache-2.0
#include "record/sys/host.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define PF_EXITING 0x00000004
#define PF_KTHREAD 0x00200000
#define INITIAL_PID_NAMESPACE_INODE 0xeffffffcU

int host_read_process(struct kernel *kernel, const char *pid, struct process *out)
{
	struct buf text = { 0 };
	int ret = kernel_read_file(kernel, &text, "/proc/%s/stat", pid);
	const char *after_name = ret == 0 ? strrchr((const char *)text.data, ')') : NULL;
	unsigned int flags;
	char state;

	if (after_name &&
	    sscanf(after_name,
		   ") %c %u %*s %*s %*s %*s %u %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %llu",
		   &state, &out->parent, &flags, &out->started) == 4) {
		out->pid = (uint32_t)strtoul((const char *)text.data, NULL, 10);
		out->exiting = flags & PF_EXITING;
		out->dead = state == 'Z' || state == 'X';
		out->kernel_thread = flags & PF_KTHREAD;
	} else if (ret == 0) {
		ret = -EBADMSG;
	}
	buf_done(&text);
	return ret;
}

int host_read_cpus(struct kernel *kernel, struct cpus *possible, struct cpus *online,
		   struct error *err)
{
	int ret = cpus_read(possible, kernel, CPUS_POSSIBLE);

	if (ret == 0)
		ret = cpus_read(online, kernel, CPUS_ONLINE);
	if (ret == 0 && !online->end)
		ret = -ENODATA;
	return ret < 0 ? error_from_code(err, ret, "cannot list the CPUs (is sysfs mounted?)") : 0;
}

static bool has_initial_inode(struct kernel *kernel)
{
	int fd = kernel->open(kernel, "/proc/self/ns/pid", O_RDONLY);
	struct stat st;
	bool initial;

	if (fd < 0)
		return false;
	initial = fstat(fd, &st) == 0 && st.st_ino == INITIAL_PID_NAMESPACE_INODE;
	kernel->close(kernel, fd);
	return initial;
}

/* Before Linux 3.8 namespaces have no inode. Only the initial one holds kernel threads. */
static int sees_kernel_threads(struct kernel *kernel)
{
	struct process kthreadd, self;
	int ret = host_read_process(kernel, "2", &kthreadd);

	if (ret == 0)
		ret = host_read_process(kernel, "self", &self);
	return ret ? ret : kthreadd.kernel_thread && self.pid == (uint32_t)getpid();
}

int host_check_pid_namespace(struct kernel *kernel, struct error *err)
{
	int ret = has_initial_inode(kernel) ? 1 : sees_kernel_threads(kernel);

	if (ret > 0)
		return 0;
	if (ret == -ENOMEM || ret == -EMFILE || ret == -ENFILE)
		return error_from_code(err, ret, "cannot read /proc");
	return error_set(
		err, -EPERM,
		"cannot trace from outside the host's pid namespace, as threads could not be "
		"matched to cgroups: use 'docker run --pid=host' or 'hostPID: true', or "
		"count alone with --sched off");
}

int host_check_time_namespace(struct kernel *kernel, struct error *err)
{
	struct buf text = { 0 };
	char seconds[24], nanoseconds[24];
	bool shifted =
		kernel_read_file(kernel, &text, "/proc/self/timens_offsets") == 0 &&
		sscanf((const char *)text.data, "%*s %23s %23s", seconds, nanoseconds) == 2 &&
		(strcmp(seconds, "0") || strcmp(nanoseconds, "0"));

	buf_done(&text);
	if (!shifted)
		return 0;
	return error_set(
		err, -EPERM,
		"cannot trace from a time namespace whose monotonic clock is not the "
		"host's: use 'nsenter --time --target 1', or count alone with --sched off");
}

static bool read_uuid(struct kernel *kernel, const char *name, uint8_t id[REEL_ID_BYTES])
{
	struct buf text = { 0 };
	size_t count = 0;

	if (kernel_read_file(kernel, &text, "/proc/sys/kernel/random/%s", name) == 0) {
		const char *at = (const char *)text.data;

		for (int used; count < REEL_ID_BYTES; count++, at += used) {
			at += *at == '-';
			if (sscanf(at, "%2hhx%n", &id[count], &used) != 1)
				break;
		}
	}
	buf_done(&text);
	return count == REEL_ID_BYTES;
}

void host_identity(struct kernel *kernel, struct reel_identity *out)
{
	uint64_t unique[2] = { kernel->clock_ns(kernel, CLOCK_REALTIME),
			       kernel_now(kernel) ^ (uint64_t)getpid() << 40 };

	if (!read_uuid(kernel, "boot_id", out->boot_id))
		memset(out->boot_id, 0, sizeof(out->boot_id));
	if (!read_uuid(kernel, "uuid", out->run_id))
		memcpy(out->run_id, unique, sizeof(out->run_id));
}

int64_t host_wall_offset(struct kernel *kernel, uint64_t *out_doubt_ns)
{
	int64_t offset_ns = 0;

	*out_doubt_ns = UINT64_MAX;
	for (int i = 0; i < 3; i++) {
		uint64_t before_ns = kernel_now(kernel);
		uint64_t wall_ns = kernel->clock_ns(kernel, CLOCK_REALTIME);
		uint64_t width_ns = kernel_now(kernel) - before_ns;

		if (width_ns < *out_doubt_ns) {
			*out_doubt_ns = width_ns;
			offset_ns = (int64_t)(wall_ns - before_ns - width_ns / 2);
		}
	}
	return offset_ns;
}

size_t host_raise_fd_limit(size_t wanted)
{
	struct rlimit limit, raised;

	if (getrlimit(RLIMIT_NOFILE, &limit) < 0)
		return 0;
	raised = (struct rlimit){ min_u64(wanted, limit.rlim_max), limit.rlim_max };
	if (raised.rlim_cur > limit.rlim_cur && setrlimit(RLIMIT_NOFILE, &raised) == 0)
		limit = raised;
	return min_u64(limit.rlim_cur, SIZE_MAX);
}

/* On Linux a nice value belongs to a thread, and 0 names the caller. */
void host_favour_thread(int nice)
{
	int current = getpriority(PRIO_PROCESS, 0);

	if (current <= 0 && current > nice)
		setpriority(PRIO_PROCESS, 0, nice);
}
