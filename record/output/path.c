// SPDX-License-Identifier: Apache-2.0
#include "record/output/path.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* Kernels before 2.6.39 ignore O_PATH, and open the folder for reading. */
#define WALK_FLAGS (O_PATH | O_DIRECTORY | O_CLOEXEC)

static bool is_trusted(const struct stat *st)
{
	return st->st_uid == 0 || st->st_uid == geteuid();
}

static int refuse_link(const char *path, const char *name, const char *whose, struct error *err)
{
	return error_set(err, -ELOOP,
			 "will not write to %s: %s is %s symbolic link; give -o the real path",
			 path, name, whose);
}

static int enter(int parent_fd, const char *name, const char *path, struct error *err)
{
	int flags = WALK_FLAGS | O_NOFOLLOW, fd;
	struct stat st;

	if (fstatat(parent_fd, name, &st, AT_SYMLINK_NOFOLLOW) == 0 && S_ISLNK(st.st_mode)) {
		if (!is_trusted(&st))
			return refuse_link(path, name, "another user's", err);
		flags = WALK_FLAGS;
	}
	fd = openat(parent_fd, name, flags);
	return fd < 0 ? error_from_errno(err, "cannot write to %s: folder %s", path, name) : fd;
}

/* Opens the folder in which the first @length bytes of @path end. */
static int walk(const char *path, size_t length, bool is_target, struct error *err)
{
	char names[PATH_MAX], *rest = NULL;
	int fd;

	if (length >= sizeof(names))
		return error_from_code(err, -ENAMETOOLONG, "cannot write to %.64s...", path);
	*(char *)mempcpy(names, path, length) = '\0';
	fd = enter(AT_FDCWD, path[0] == '/' ? "/" : ".", path, err);
	for (char *name = strtok_r(names, "/", &rest); name && fd >= 0;
	     name = strtok_r(NULL, "/", &rest)) {
		int parent_fd = fd;

		if (is_target && faccessat(parent_fd, name, F_OK, 0) < 0 &&
		    mkdirat(parent_fd, name, 0700) < 0 && errno != EEXIST)
			fd = error_from_errno(err, "cannot make the folder %s", path);
		else
			fd = enter(parent_fd, name, path, err);
		close(parent_fd);
	}
	return fd;
}

int output_path_folder(const char *path, struct error *err)
{
	int path_fd = walk(path, strlen(path), true, err), fd;

	if (path_fd < 0)
		return path_fd;
	fd = openat(path_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0)
		fd = error_from_errno(err, "cannot open the folder %s", path);
	close(path_fd);
	return fd;
}

/* A reader holds the lock for an instant, to test it. Without locks, a file only looks closed. */
static void mark_live(int fd)
{
	for (int i = 0; i < 100 && flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK; i++)
		nanosleep(&(struct timespec){ .tv_nsec = NS_PER_MS }, NULL);
}

int output_path_create(int folder_fd, const char *name)
{
	int fd =
		openat(folder_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_NOFOLLOW | O_CLOEXEC, 0600);

	if (fd < 0)
		return negative_errno();
	mark_live(fd);
	return fd;
}

bool output_path_is_live(int folder_fd, const char *name)
{
	int fd = openat(folder_fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	bool live = fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) < 0 && errno == EWOULDBLOCK;

	if (fd >= 0)
		close(fd);
	return live;
}

/* The descriptor that @path spells, as a shell's process substitution does, or -1. */
static int inherited_fd(const char *path)
{
	static const char prefix[] = "/dev/fd/";
	const char *digits;
	size_t count;

	if (!strcmp(path, "-") || !strcmp(path, "/dev/stdout"))
		return STDOUT_FILENO;
	if (strncmp(path, prefix, strlen(prefix)) != 0)
		return -1;
	digits = path + strlen(prefix);
	count = strspn(digits, "0123456789");
	return count && count < 8 && !digits[count] ? (int)strtol(digits, NULL, 10) : -1;
}

static int open_inherited(int inherited, const char *path, struct error *err)
{
	int fd = fcntl(inherited, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	struct stat st;

	if (fd < 0)
		return error_from_errno(err, "cannot write to %s", path);
	if (fstat(fd, &st) == 0 && S_ISREG(st.st_mode))
		mark_live(fd);
	return fd;
}

/* A named pipe, or a device such as /dev/null. */
static int open_stream(int folder_fd, const char *name, const char *path, struct error *err)
{
	int fd = openat(folder_fd, name, O_WRONLY | O_NOFOLLOW | O_NOCTTY | O_CLOEXEC);
	struct stat st;

	if (fd < 0)
		return error_from_errno(err, "cannot open %s", path);
	if (fstat(fd, &st) == 0 && is_trusted(&st) && (S_ISFIFO(st.st_mode) || S_ISCHR(st.st_mode)))
		return fd;
	close(fd);
	return error_set(err, -EEXIST, "%s changed while it was being opened", path);
}

static int check_replaceable(int folder_fd, const char *name, const struct stat *st, bool force,
			     const char *path, struct error *err)
{
	if (S_ISLNK(st->st_mode))
		return refuse_link(path, name, "a", err);
	if (S_ISDIR(st->st_mode))
		return error_set(err, -EISDIR, "%s is a folder; write -o %s/ to record into it",
				 path, path);
	if (!S_ISREG(st->st_mode))
		return error_set(
			err, -EEXIST,
			"will not write to %s: it is neither a regular file nor a pipe of yours",
			path);
	if (output_path_is_live(folder_fd, name))
		return error_set(err, -EBUSY,
				 "another recorder is writing %s; stop it or choose another file",
				 path);
	if (!force)
		return error_set(err, -EEXIST, "%s exists; use -f to replace it", path);
	return 0;
}

static int open_named(struct output_file *file, int folder_fd, const char *name, bool force,
		      const char *path, struct error *err)
{
	struct stat st;
	int fd;

	if (strlen(name) > NAME_MAX)
		return error_from_code(err, -ENAMETOOLONG, "cannot create %s", path);
	snprintf(file->name, sizeof(file->name), "%s", name);
	if (fstatat(folder_fd, name, &st, AT_SYMLINK_NOFOLLOW) == 0) {
		int ret;

		if (is_trusted(&st) && (S_ISFIFO(st.st_mode) || S_ISCHR(st.st_mode)))
			return open_stream(folder_fd, name, path, err);
		ret = check_replaceable(folder_fd, name, &st, force, path, err);
		if (ret < 0)
			return ret;
		/* The old recording stays until the new one has begun. */
		snprintf(file->successor, sizeof(file->successor), "%s", name);
		snprintf(file->name, sizeof(file->name), ".perfreel-%d-%lld", (int)getpid(),
			 (long long)time(NULL));
	}
	fd = output_path_create(folder_fd, file->name);
	if (fd < 0)
		return error_from_code(err, fd, "cannot create %s", path);
	file->folder_fd = folder_fd;
	return fd;
}

static int open_path(struct output_file *file, const char *path, bool force, struct error *err)
{
	const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
	int folder_fd = walk(path, (size_t)(name - path), false, err), fd;

	if (folder_fd < 0)
		return folder_fd;
	fd = open_named(file, folder_fd, name, force, path, err);
	if (file->folder_fd < 0)
		close(folder_fd);
	return fd;
}

int output_file_open(struct output_file *file, const char *path, bool force, struct error *err)
{
	int fd = inherited_fd(path);

	*file = (struct output_file){ .folder_fd = -1 };
	fd = fd >= 0 ? open_inherited(fd, path, err) : open_path(file, path, force, err);
	if (fd < 0 || !isatty(fd))
		return fd;
	close(fd);
	return error_set(err, -ENOTTY,
			 "will not write a recording to a terminal; redirect it or use -o FILE");
}

int output_file_commit(struct output_file *file)
{
	if (!file->successor[0])
		return 0;
	if (renameat(file->folder_fd, file->name, file->folder_fd, file->successor) < 0)
		return negative_errno();
	file->successor[0] = '\0';
	return 0;
}

void output_file_done(struct output_file *file, bool is_empty)
{
	if (file->folder_fd < 0)
		return;
	if (is_empty || file->successor[0])
		unlinkat(file->folder_fd, file->name, 0);
	close(file->folder_fd);
	file->folder_fd = -1;
}
