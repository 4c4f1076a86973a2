// SPDX-License-Identifier: Apache-2.0
#include "record/sys/kernel.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "format/base/error.h"

/* Some files of tracefs give only what fits in their first read. */
#define FIRST_READ_BYTES 4096
/* Four million tids, the most that a cgroup can list, fit. */
#define FILE_MAX_BYTES (64 << 20)

static long result_of(long value)
{
	return value < 0 ? negative_errno() : value;
}

static int rooted(const struct kernel *kernel, const char *path, char full[PATH_MAX])
{
	int length = snprintf(full, PATH_MAX, "%s%s", path[0] == '/' ? kernel->root : "", path);

	return length < PATH_MAX ? 0 : -ENAMETOOLONG;
}

static int try_perf_open(struct perf_event_attr *attr, int pid, int cpu, int group_fd,
			 unsigned long flags)
{
	uint32_t size = (uint32_t)max_u64(attr->size, sizeof(*attr));
	int fd;

	/* A kernel takes a larger struct than its own if the excess is zero, else says E2BIG. */
	attr->size = size;
	fd = result_of(syscall(SYS_perf_event_open, attr, pid, cpu, group_fd, flags));
	attr->size = size;
	return fd == -E2BIG ? -EINVAL : fd;
}

static int real_perf_open(struct kernel *kernel, struct perf_event_attr *attr, int pid, int cpu,
			  int group_fd, unsigned long flags)
{
	int fd = try_perf_open(attr, pid, cpu, group_fd, flags | PERF_FLAG_FD_CLOEXEC);

	(void)kernel;
	if (fd != -EINVAL)
		return fd;
	/* The flag came with Linux 3.14. */
	fd = try_perf_open(attr, pid, cpu, group_fd, flags & ~PERF_FLAG_FD_CLOEXEC);
	if (fd >= 0)
		fcntl(fd, F_SETFD, FD_CLOEXEC);
	return fd;
}

static int real_open(struct kernel *kernel, const char *path, int flags)
{
	char full[PATH_MAX];
	int ret = rooted(kernel, path, full);

	return ret < 0 ? ret : result_of(open(full, flags | O_CLOEXEC, 0600));
}

static void real_close(struct kernel *kernel, int fd)
{
	(void)kernel;
	if (fd >= 0)
		close(fd);
}

static ssize_t real_read(struct kernel *kernel, int fd, void *data, size_t size)
{
	(void)kernel;
	return result_of(read(fd, data, size));
}

/* A trace gives out one page for each read, and readv() makes several reads in one system call. */
static ssize_t real_read_pages(struct kernel *kernel, int fd, void *data, size_t page_size)
{
	struct iovec pages[KERNEL_READ_PAGES];

	(void)kernel;
	for (size_t i = 0; i < ARRAY_SIZE(pages); i++)
		pages[i] = (struct iovec){ (char *)data + i * page_size, page_size };
	return result_of(readv(fd, pages, ARRAY_SIZE(pages)));
}

static ssize_t real_write(struct kernel *kernel, int fd, const void *data, size_t size)
{
	(void)kernel;
	return result_of(write(fd, data, size));
}

static int real_ioctl(struct kernel *kernel, int fd, unsigned long request, unsigned long arg)
{
	(void)kernel;
	return result_of(syscall(SYS_ioctl, fd, request, arg));
}

static int real_mmap(struct kernel *kernel, int fd, size_t size, void **out)
{
	void *map = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	(void)kernel;
	if (map == MAP_FAILED)
		return negative_errno();
	*out = map;
	return 0;
}

static void real_munmap(struct kernel *kernel, void *map, size_t size)
{
	(void)kernel;
	munmap(map, size);
}

static int real_mkdir(struct kernel *kernel, const char *path)
{
	char full[PATH_MAX];
	int ret = rooted(kernel, path, full);

	return ret < 0 ? ret : result_of(mkdir(full, 0700));
}

static int real_rmdir(struct kernel *kernel, const char *path)
{
	char full[PATH_MAX];
	int ret = rooted(kernel, path, full);

	return ret < 0 ? ret : result_of(rmdir(full));
}

struct mount_job {
	const char *type;
	int result;
};

/*
 * Mounts in a namespace that ends with this thread, leaving only the descriptor. /proc serves as
 * the mount point because it is sure to be a mount itself, and so can be kept from propagating.
 */
static void *mount_in_own_namespace(void *arg)
{
	struct mount_job *job = arg;

	if (unshare(CLONE_NEWNS) < 0 || mount("none", "/proc", NULL, MS_PRIVATE, NULL) < 0 ||
	    mount(job->type, "/proc", job->type, MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) < 0)
		job->result = negative_errno();
	else
		job->result = result_of(open("/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
	return NULL;
}

static int real_mount_detached(struct kernel *kernel, const char *type)
{
	struct mount_job job = { .type = type };
	pthread_t thread;
	int errnum = pthread_create(&thread, NULL, mount_in_own_namespace, &job);

	(void)kernel;
	if (errnum)
		return -errnum;
	pthread_join(thread, NULL);
	return job.result;
}

static int real_poll(struct kernel *kernel, struct pollfd *fds, size_t count, uint64_t deadline_ns)
{
	uint64_t left_ns = sub_or_zero(deadline_ns, kernel_now(kernel));
	struct timespec timeout = { .tv_sec = (time_t)min_u64(left_ns / NS_PER_S, INT32_MAX),
				    .tv_nsec = (long)(left_ns % NS_PER_S) };
	int ret = result_of(ppoll(fds, count, deadline_ns == UINT64_MAX ? NULL : &timeout, NULL));

	return ret == -EINTR ? 0 : ret;
}

static uint64_t real_clock_ns(struct kernel *kernel, clockid_t clock)
{
	struct timespec now = { 0 };

	(void)kernel;
	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

static int real_bpf_load(struct kernel *kernel, struct bpf_bundle *bundle)
{
	(void)kernel;
	return bundle->load ? bundle->load(bundle) : -ENOPKG;
}

static int real_bpf(struct kernel *kernel, enum bpf_cmd command, union bpf_attr *attr)
{
	(void)kernel;
	return result_of(syscall(SYS_bpf, command, attr, sizeof(*attr)));
}

void kernel_init(struct kernel *kernel)
{
	*kernel = (struct kernel){
		.root = "",
		.perf_open = real_perf_open,
		.open = real_open,
		.close = real_close,
		.read = real_read,
		.read_pages = real_read_pages,
		.write = real_write,
		.ioctl = real_ioctl,
		.mmap = real_mmap,
		.munmap = real_munmap,
		.mkdir = real_mkdir,
		.rmdir = real_rmdir,
		.mount_detached = real_mount_detached,
		.poll = real_poll,
		.clock_ns = real_clock_ns,
		.bpf_load = real_bpf_load,
		.bpf = real_bpf,
	};
}

printf_like(3, 0) static int open_formatted(struct kernel *kernel, int flags, const char *path_fmt,
					    va_list args)
{
	char path[PATH_MAX];

	if (vsnprintf(path, sizeof(path), path_fmt, args) >= (int)sizeof(path))
		return -ENAMETOOLONG;
	return kernel->open(kernel, path, flags);
}

int kernel_open(struct kernel *kernel, int flags, const char *path_fmt, ...)
{
	va_list args;
	int fd;

	va_start(args, path_fmt);
	fd = open_formatted(kernel, flags, path_fmt, args);
	va_end(args);
	return fd;
}

static int read_to_end(struct kernel *kernel, int fd, struct buf *text)
{
	for (;;) {
		ssize_t got;

		if (text->size > FILE_MAX_BYTES)
			return -EFBIG;
		if (!buf_reserve(text, text->size ? 2 : FIRST_READ_BYTES))
			return -ENOMEM;
		text->data[text->size] = '\0';
		got = kernel->read(kernel, fd, text->data + text->size,
				   text->capacity - text->size - 1);
		if (got <= 0)
			return (int)got;
		text->size += (size_t)got;
	}
}

int kernel_read_file(struct kernel *kernel, struct buf *text, const char *path_fmt, ...)
{
	va_list args;
	int fd, ret;

	buf_clear(text);
	va_start(args, path_fmt);
	fd = open_formatted(kernel, O_RDONLY, path_fmt, args);
	va_end(args);
	if (fd < 0)
		return fd;
	ret = read_to_end(kernel, fd, text);
	kernel->close(kernel, fd);
	return ret;
}

int kernel_read_number(struct kernel *kernel, long long *out, const char *path_fmt, ...)
{
	char text[32], *end;
	long long value;
	va_list args;
	ssize_t got;
	int fd;

	va_start(args, path_fmt);
	fd = open_formatted(kernel, O_RDONLY, path_fmt, args);
	va_end(args);
	if (fd < 0)
		return fd;
	got = kernel->read(kernel, fd, text, sizeof(text) - 1);
	kernel->close(kernel, fd);
	if (got < 0)
		return (int)got;
	text[got] = '\0';
	errno = 0;
	value = strtoll(text, &end, 10);
	if (errno || end == text || (*end && *end != '\n'))
		return -EINVAL;
	*out = value;
	return 0;
}

int kernel_write_file(struct kernel *kernel, const char *text, const char *path_fmt, ...)
{
	size_t size = strlen(text);
	va_list args;
	ssize_t put;
	int fd;

	va_start(args, path_fmt);
	fd = open_formatted(kernel, O_WRONLY | O_TRUNC, path_fmt, args);
	va_end(args);
	if (fd < 0)
		return fd;
	put = kernel->write(kernel, fd, text, size);
	kernel->close(kernel, fd);
	if (put < 0)
		return (int)put;
	return (size_t)put == size ? 0 : -EIO;
}

/* With 64-bit offsets, struct dirent is what getdents64 gives, so no DIR need be allocated. */
_Static_assert(offsetof(struct dirent, d_name) == 19, "struct dirent is not the kernel's");

int kernel_list_dir(struct kernel *kernel, const char *path,
		    int (*visit)(void *ctx, const struct dirent *entry), void *ctx)
{
	struct dirent block[16];
	int fd = kernel->open(kernel, path, O_RDONLY | O_DIRECTORY);
	int ret = 0;

	if (fd < 0)
		return fd;
	while (!ret) {
		long size = result_of(syscall(SYS_getdents64, fd, block, sizeof(block)));

		if (size <= 0) {
			ret = (int)size;
			break;
		}
		for (long at = 0; at < size && !ret;) {
			const struct dirent *entry = (const void *)((const char *)block + at);

			if (strcmp(entry->d_name, ".") && strcmp(entry->d_name, ".."))
				ret = visit(ctx, entry);
			at += entry->d_reclen;
		}
	}
	kernel->close(kernel, fd);
	return ret;
}
