/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The recorder's way to the kernel. Tests put a double here, to fail any call and to supply the
 * counters, CPUs and old behaviour that their machine lacks. Any thread may call.
 */
#ifndef PERFREEL_RECORD_SYS_KERNEL_H
#define PERFREEL_RECORD_SYS_KERNEL_H

#include <linux/bpf.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <sys/types.h>
#include <time.h>

#include "format/base/buf.h"

#define KERNEL_READ_PAGES 8

#define BPF_MAX_MAPS 8
#define BPF_MAX_PROGRAMS 8

/* The maps and programs of one PATH.bpf.c, numbered by whoever loads it. */
struct bpf_bundle {
	const char *name;
	/* Runs its skeleton and fills the descriptors, or returns -errno. NULL in a build without.
	 */
	int (*load)(struct bpf_bundle *bundle);
	uint32_t max_entries[BPF_MAX_MAPS]; /* for @load */
	int map_fds[BPF_MAX_MAPS];
	int program_fds[BPF_MAX_PROGRAMS];
};

/* Calls return what the system call does, or -errno. Descriptors are close-on-exec. */
struct kernel {
	/* Goes before every absolute path: "" on a real host, a tree of files in a test. */
	const char *root;

	/* Sets attr->size unless it is larger. A field too new for the kernel gives -EINVAL. */
	int (*perf_open)(struct kernel *kernel, struct perf_event_attr *attr, int pid, int cpu,
			 int group_fd, unsigned long flags);
	int (*open)(struct kernel *kernel, const char *path, int flags);
	void (*close)(struct kernel *kernel, int fd);
	ssize_t (*read)(struct kernel *kernel, int fd, void *data, size_t size);
	/* As up to KERNEL_READ_PAGES reads of @page_size in a row, until one fails or is short. */
	ssize_t (*read_pages)(struct kernel *kernel, int fd, void *data, size_t page_size);
	ssize_t (*write)(struct kernel *kernel, int fd, const void *data, size_t size);
	int (*ioctl)(struct kernel *kernel, int fd, unsigned long request, unsigned long arg);
	/* Shared and writable, from offset 0. */
	int (*mmap)(struct kernel *kernel, int fd, size_t size, void **out);
	void (*munmap)(struct kernel *kernel, void *map, size_t size);
	int (*mkdir)(struct kernel *kernel, const char *path);
	int (*rmdir)(struct kernel *kernel, const char *path);
	/* Opens the root of a new mount of @type, which no process has in its mount table. */
	int (*mount_detached)(struct kernel *kernel, const char *type);
	/*
	 * Waits until a descriptor is ready, or until @deadline_ns on CLOCK_MONOTONIC (UINT64_MAX
	 * for none). A signal ends the wait early, with 0.
	 */
	int (*poll)(struct kernel *kernel, struct pollfd *fds, size_t count, uint64_t deadline_ns);
	uint64_t (*clock_ns)(struct kernel *kernel, clockid_t clock);
	/* A skeleton makes its own system calls, so a double stands in for all of it. -ENOPKG
	 * in a build without BPF. */
	int (*bpf_load)(struct kernel *kernel, struct bpf_bundle *bundle);
	int (*bpf)(struct kernel *kernel, enum bpf_cmd command, union bpf_attr *attr);
};

/* Fills @kernel with the real system calls. */
void kernel_init(struct kernel *kernel);

static inline uint64_t kernel_now(struct kernel *kernel)
{
	return kernel->clock_ns(kernel, CLOCK_MONOTONIC);
}

int kernel_open(struct kernel *kernel, int flags, const char *path_fmt, ...) printf_like(3, 4);
/* Replaces @text with a whole file, and a NUL that its size leaves out. Returns 0 or -errno. */
int kernel_read_file(struct kernel *kernel, struct buf *text, const char *path_fmt, ...)
	printf_like(3, 4);
/* Reads a file that holds one decimal number. */
int kernel_read_number(struct kernel *kernel, long long *out, const char *path_fmt, ...)
	printf_like(3, 4);
int kernel_write_file(struct kernel *kernel, const char *text, const char *path_fmt, ...)
	printf_like(3, 4);

struct dirent;
/* Calls @visit for each entry but "." and "..", until it returns non-zero, which is passed on. */
int kernel_list_dir(struct kernel *kernel, const char *path,
		    int (*visit)(void *ctx, const struct dirent *entry), void *ctx);

#endif
