// SPDX-License-Identifier: Apache-2.0
/* The functions that can be made to fail. To add one, define faulty_NAME under its linker name. */
#include <dirent.h>
#include <errno.h>
#include <event-parse.h>
#include <fcntl.h>
#include <fts.h>
#include <iconv.h>
#include <locale.h>
#include <search.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/uio.h>
#include <unistd.h>

#include "format/base/util.h"
#include "tests/faults/fault.h"

#pragma GCC diagnostic ignored "-Wmissing-prototypes"

#define STAND_IN(type, name, parameters, when, errnum, failure, call)               \
	type faulty_##name parameters                                               \
	{                                                                           \
		return (when) && fault_strikes(#name, errnum) ? (failure) : (call); \
	}
#define ALLOCATES(type, name, parameters, call) \
	STAND_IN(type, name, parameters, true, ENOMEM, NULL, call)
#define KERNEL(name, parameters, errnum, call) \
	STAND_IN(int, name, parameters, true, errnum, -1, call)
/* The pipes through which threads wake each other cannot fail, so only files do. */
#define ON_FILE(type, name, parameters, errnum, call) \
	STAND_IN(type, name, parameters, is_file(fd), errnum, -1, call)

static bool is_file(int fd)
{
	struct stat st;

	return !fstat(fd, &st) && S_ISREG(st.st_mode);
}

/* clang-format off */
ALLOCATES(void *, malloc, (size_t size), fault_track(malloc(size)))
ALLOCATES(void *, calloc, (size_t count, size_t size), fault_track(calloc(count, size)))
ALLOCATES(char *, strdup, (const char *text), fault_track(strdup(text)))
ALLOCATES(char *, strndup, (const char *text, size_t size), fault_track(strndup(text, size)))
ALLOCATES(char *, realpath, (const char *path, char *out), realpath(path, out))
ALLOCATES(void *, tsearch, (const void *key, void **root, comparison_fn_t compare),
	  tsearch(key, root, compare))
ALLOCATES(FILE *, fdopen, (int fd, const char *mode), fdopen(fd, mode))
ALLOCATES(DIR *, fdopendir, (int fd), fdopendir(fd))
ALLOCATES(FTS *, fts64_open, (char *const *paths, int options,
			      int (*compare)(const FTSENT **, const FTSENT **)),
	  fts_open(paths, options, compare))
ALLOCATES(FTSENT *, fts64_read, (FTS *walk), fts_read(walk))
ALLOCATES(locale_t, newlocale, (int mask, const char *name, locale_t base),
	  newlocale(mask, name, base))
/* libtraceevent fails only as a whole: 1.7.1 crashes if some of its own allocations do. */
ALLOCATES(struct tep_handle *, tep_alloc, (void), tep_alloc())
STAND_IN(enum tep_errno, tep_parse_format, (struct tep_handle *tep, struct tep_event **event,
					    const char *text, unsigned long size, const char *system),
	 true, ENOMEM, TEP_ERRNO__MEM_ALLOC_FAILED, tep_parse_format(tep, event, text, size, system))
STAND_IN(iconv_t, iconv_open, (const char *to, const char *from), true, ENOMEM,
	 (iconv_t)-1, iconv_open(to, from)) /* NOLINT(performance-no-int-to-ptr) */
STAND_IN(int, pthread_create, (pthread_t *thread, const pthread_attr_t *attr, void *(*run)(void *),
			       void *arg),
	 true, EAGAIN, EAGAIN, fault_start_thread(thread, attr, run, arg))

ON_FILE(ssize_t, read, (int fd, void *data, size_t size), EIO, read(fd, data, size))
ON_FILE(ssize_t, pread64, (int fd, void *data, size_t size, off_t at), EIO,
	pread(fd, data, size, at))
ON_FILE(ssize_t, write, (int fd, const void *data, size_t size), ENOSPC, write(fd, data, size))
ON_FILE(ssize_t, writev, (int fd, const struct iovec *parts, int count), ENOSPC,
	writev(fd, parts, count))
ON_FILE(ssize_t, pwrite64, (int fd, const void *data, size_t size, off_t at), ENOSPC,
	pwrite(fd, data, size, at))
ON_FILE(off_t, lseek64, (int fd, off_t at, int whence), EIO, lseek(fd, at, whence))

KERNEL(fsync, (int fd), EIO, fsync(fd))
KERNEL(fdatasync, (int fd), EIO, fdatasync(fd))
KERNEL(ftruncate64, (int fd, off_t size), EIO, ftruncate(fd, size))
KERNEL(flock, (int fd, int how), ENOLCK, flock(fd, how))
KERNEL(access, (const char *path, int mode), EIO, access(path, mode))
KERNEL(stat64, (const char *path, struct stat *st), EIO, stat(path, st))
KERNEL(fstat64, (int fd, struct stat *st), EIO, fstat(fd, st))
KERNEL(fstatat64, (int dir, const char *path, struct stat *st, int flags), EIO,
       fstatat(dir, path, st, flags))
KERNEL(fstatvfs64, (int fd, struct statvfs *st), EIO, fstatvfs(fd, st))
KERNEL(mkostemp64, (char *path, int flags), ENOSPC, mkostemp(path, flags))
KERNEL(mkdirat, (int dir, const char *path, mode_t mode), ENOSPC, mkdirat(dir, path, mode))
KERNEL(linkat, (int dir, const char *path, int to_dir, const char *to, int flags), ENOSPC,
       linkat(dir, path, to_dir, to, flags))
KERNEL(rename, (const char *path, const char *to), ENOSPC, rename(path, to))
KERNEL(renameat, (int dir, const char *path, int to_dir, const char *to), ENOSPC,
       renameat(dir, path, to_dir, to))
KERNEL(unlinkat, (int dir, const char *path, int flags), EIO, unlinkat(dir, path, flags))
KERNEL(pipe2, (int fds[2], int flags), EMFILE, pipe2(fds, flags))
KERNEL(epoll_create1, (int flags), EMFILE, epoll_create1(flags))
KERNEL(epoll_ctl, (int set, int op, int fd, struct epoll_event *event), ENOMEM,
       epoll_ctl(set, op, fd, event))
KERNEL(inotify_init1, (int flags), EMFILE, inotify_init1(flags))
KERNEL(inotify_add_watch, (int fd, const char *path, uint32_t mask), ENOSPC,
       inotify_add_watch(fd, path, mask))
/* clang-format on */

void faulty_free(void *block)
{
	fault_untrack(block);
	free(block);
}

void *faulty_realloc(void *block, size_t size)
{
	if (fault_strikes("realloc", ENOMEM))
		return NULL;
	fault_untrack(block);
	return fault_track(realloc(block, size));
}

printf_like(2, 3) int faulty_asprintf(char **out, const char *fmt, ...)
{
	va_list args;
	int length;

	if (fault_strikes("asprintf", ENOMEM))
		return -1;
	va_start(args, fmt);
	length = vasprintf(out, fmt, args);
	va_end(args);
	if (length >= 0)
		fault_track(*out);
	return length;
}

static mode_t mode_of(int flags, va_list args)
{
	return flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(args, mode_t) : 0;
}

int faulty_open64(const char *path, int flags, ...)
{
	va_list args;
	mode_t mode;

	va_start(args, flags);
	mode = mode_of(flags, args);
	va_end(args);
	return fault_strikes("open64", EMFILE) ? -1 : open(path, flags, mode);
}

int faulty_openat64(int dir, const char *path, int flags, ...)
{
	va_list args;
	mode_t mode;

	va_start(args, flags);
	mode = mode_of(flags, args);
	va_end(args);
	return fault_strikes("openat64", EMFILE) ? -1 : openat(dir, path, flags, mode);
}
