// SPDX-License-Identifier: Apache-2.0
#include "analyze/store/fdvfs.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "format/base/util.h"

#define VFS_NAME "perfreel-fd"
#define WRITEBACK_BYTES (4 << 20)

struct fd_file {
	sqlite3_file base;
	int fd;
	int last_errno;
	off_t sent_bytes; /* on their way to the disk */
};

static int fd_of(sqlite3_file *file)
{
	return container_of(file, struct fd_file, base)->fd;
}

static int fail(sqlite3_file *file, int code)
{
	container_of(file, struct fd_file, base)->last_errno = errno;
	return code;
}

static int file_read(sqlite3_file *file, void *data, int size, sqlite3_int64 offset)
{
	ssize_t got = pread(fd_of(file), data, (size_t)size, offset);

	if (got < 0)
		return fail(file, SQLITE_IOERR_READ);
	memset((char *)data + got, 0, (size_t)(size - got));
	return got == size ? SQLITE_OK : SQLITE_IOERR_SHORT_READ;
}

/*
 * Lets the disk work meanwhile, so that the owner's fsync() has little to wait for. That reports
 * any failure. The newest pages are left, since SQLite may yet write them again.
 */
static void start_writeback(struct fd_file *file, off_t offset)
{
	if (offset < file->sent_bytes + 2 * WRITEBACK_BYTES)
		return;
	sync_file_range(file->fd, file->sent_bytes, WRITEBACK_BYTES, SYNC_FILE_RANGE_WRITE);
	file->sent_bytes += WRITEBACK_BYTES;
}

static int file_write(sqlite3_file *file, const void *data, int size, sqlite3_int64 offset)
{
	ssize_t written = pwrite(fd_of(file), data, (size_t)size, offset);

	if (written == size) {
		start_writeback(container_of(file, struct fd_file, base), offset);
		return SQLITE_OK;
	}
	if (written >= 0 || errno == ENOSPC || errno == EDQUOT)
		return SQLITE_FULL;
	return fail(file, SQLITE_IOERR_WRITE);
}

static int file_truncate(sqlite3_file *file, sqlite3_int64 size)
{
	return ftruncate(fd_of(file), size) ? fail(file, SQLITE_IOERR_TRUNCATE) : SQLITE_OK;
}

static int file_size(sqlite3_file *file, sqlite3_int64 *size)
{
	struct stat st;

	if (fstat(fd_of(file), &st))
		return fail(file, SQLITE_IOERR_FSTAT);
	*size = st.st_size;
	return SQLITE_OK;
}

/* Closing and syncing are the owner's, there is nobody to lock out, and the device is ordinary. */
static int file_nothing(sqlite3_file *file)
{
	(void)file;
	return 0;
}

static int file_nothing_with(sqlite3_file *file, int how)
{
	(void)how;
	return file_nothing(file);
}

static int file_check_lock(sqlite3_file *file, int *locked)
{
	*locked = 0;
	return file_nothing(file);
}

static int file_control(sqlite3_file *file, int op, void *arg)
{
	if (op != SQLITE_FCNTL_LAST_ERRNO)
		return SQLITE_NOTFOUND;
	*(int *)arg = container_of(file, struct fd_file, base)->last_errno;
	return SQLITE_OK;
}

static int vfs_open(sqlite3_vfs *vfs, const char *name, sqlite3_file *file, int flags,
		    int *out_flags)
{
	static const sqlite3_io_methods methods = {
		.iVersion = 1,
		.xClose = file_nothing,
		.xRead = file_read,
		.xWrite = file_write,
		.xTruncate = file_truncate,
		.xSync = file_nothing_with,
		.xFileSize = file_size,
		.xLock = file_nothing_with,
		.xUnlock = file_nothing_with,
		.xCheckReservedLock = file_check_lock,
		.xFileControl = file_control,
		.xSectorSize = file_nothing,
		.xDeviceCharacteristics = file_nothing,
	};
	sqlite3_vfs *system = sqlite3_vfs_find(NULL);

	(void)vfs;
	if (!(flags & SQLITE_OPEN_MAIN_DB))
		return system->xOpen(system, name, file, flags, out_flags);
	*container_of(file, struct fd_file, base) =
		(struct fd_file){ { &methods }, (int)strtol(name, NULL, 10), 0, 0 };
	if (out_flags)
		*out_flags = flags;
	return SQLITE_OK;
}

static int vfs_access(sqlite3_vfs *vfs, const char *name, int flags, int *exists)
{
	(void)vfs, (void)name, (void)flags;
	*exists = 0;
	return SQLITE_OK;
}

static int vfs_full_pathname(sqlite3_vfs *vfs, const char *name, int size, char *out)
{
	(void)vfs;
	snprintf(out, (size_t)size, "%s", name);
	return SQLITE_OK;
}

int fdvfs_open(int fd, sqlite3 **out)
{
	static sqlite3_vfs vfs; /* SQLite keeps a pointer to it */
	const sqlite3_vfs *system = sqlite3_vfs_find(NULL);
	char name[16];

	if (system && !sqlite3_vfs_find(VFS_NAME)) {
		vfs = *system;
		vfs.zName = VFS_NAME;
		vfs.xOpen = vfs_open;
		vfs.xAccess = vfs_access;
		vfs.xFullPathname = vfs_full_pathname;
		sqlite3_vfs_register(&vfs, 0);
	}
	snprintf(name, sizeof(name), "%d", fd);
	return sqlite3_open_v2(name, out, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, VFS_NAME);
}
