// SPDX-License-Identifier: Apache-2.0
#include "record/output/folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

#include "record/output/path.h"

#define HOST_BYTES 65
#define NUMBER_MIN_DIGITS 8
#define NUMBER_MAX_DIGITS 18
#define NAME_BYTES 128
#define SUFFIX_FORMAT "-%Y%m%dT%H%M%SZ.reel"
#define SUFFIX_PATTERN \
	"-[0-9][0-9][0-9][0-9][0-9][0-9][0-9][0-9]T[0-9][0-9][0-9][0-9][0-9][0-9]Z.reel"
#define MIN_ROOM_BYTES (64 << 10)
#define CREATE_TRIES 100

struct closed_file {
	uint64_t number;
	uint64_t size_bytes;
	uint64_t modified_s;
	char name[NAME_BYTES];
};

struct closed_files {
	struct closed_file *files; /* oldest first */
	size_t count;
	size_t capacity;
	uint64_t size_bytes;
};

struct folder {
	DIR *dir;
	char host[HOST_BYTES];
	struct output_bound keep;
	uint64_t last_number;
	char current[NAME_BYTES];
	bool is_stale; /* the next two need a new listing */
	uint64_t closed_bytes;
	uint64_t oldest_s; /* UINT64_MAX without a file to delete */
};

int folder_fd(const struct folder *folder)
{
	return dirfd(folder->dir);
}

/* The number in a name that this recorder could have given, or 0. */
static uint64_t number_in(const struct folder *folder, const char *name)
{
	size_t length = strlen(folder->host), digits;

	if (strncmp(name, folder->host, length) != 0 || name[length] != '-')
		return 0;
	name += length + 1;
	digits = strspn(name, "0123456789");
	if (digits < NUMBER_MIN_DIGITS || digits > NUMBER_MAX_DIGITS ||
	    fnmatch(SUFFIX_PATTERN, name + digits, 0) != 0)
		return 0;
	return strtoull(name, NULL, 10);
}

static int list_entry(struct folder *folder, const char *name, struct closed_files *listing)
{
	uint64_t number = number_in(folder, name);
	struct closed_file *file;
	struct stat st;

	if (!number || !strcmp(name, folder->current))
		return 0;
	if (fstatat(folder_fd(folder), name, &st, AT_SYMLINK_NOFOLLOW) < 0)
		return errno == ENOENT ? 0 : negative_errno();
	if (!S_ISREG(st.st_mode) || st.st_uid != geteuid())
		return 0;
	if (array_reserve(&listing->files, &listing->capacity, listing->count + 1) < 0)
		return -ENOMEM;
	file = &listing->files[listing->count++];
	*file = (struct closed_file){ number, (uint64_t)st.st_size, (uint64_t)st.st_mtime, "" };
	memcpy(file->name, name, strnlen(name, sizeof(file->name) - 1));
	listing->size_bytes += file->size_bytes;
	folder->last_number = max_u64(folder->last_number, number);
	return 0;
}

static int compare_numbers(const void *a, const void *b)
{
	const struct closed_file *first = a, *second = b;

	return (first->number > second->number) - (first->number < second->number);
}

static int list_closed(struct folder *folder, struct closed_files *listing)
{
	int ret = 0;

	rewinddir(folder->dir);
	while (ret == 0) {
		const struct dirent *entry;

		errno = 0;
		entry = readdir(folder->dir);
		if (!entry) {
			ret = -errno;
			break;
		}
		ret = list_entry(folder, entry->d_name, listing);
	}
	if (listing->count)
		qsort(listing->files, listing->count, sizeof(*listing->files), compare_numbers);
	return ret;
}

/* Keeps what is harmless in a file name and on a command line. */
static void set_host(struct folder *folder, const char *host)
{
	snprintf(folder->host, sizeof(folder->host), "%s", host && *host ? host : "host");
	for (char *at = folder->host; *at; at++) {
		bool is_alphanumeric = (*at >= '0' && *at <= '9') || (*at >= 'a' && *at <= 'z') ||
				       (*at >= 'A' && *at <= 'Z');

		if (!is_alphanumeric && (at == folder->host || !strchr(".-", *at)))
			*at = '_';
	}
}

static int take_folder(struct folder *folder, const char *path, struct error *err)
{
	int fd = output_path_folder(path, err), ret;
	struct closed_files listing = { 0 };

	if (fd < 0)
		return fd;
	folder->dir = fdopendir(fd);
	if (!folder->dir) {
		ret = error_from_errno(err, "cannot read the folder %s", path);
		close(fd);
		return ret;
	}
	/* The kernel drops the lock however we end, so a restart finds nothing stale. */
	if (flock(fd, LOCK_EX | LOCK_NB) < 0)
		return errno == EWOULDBLOCK ?
			       error_set(
				       err, -EBUSY,
				       "another recorder is writing to %s; stop it or choose another folder",
				       path) :
			       error_from_errno(err, "cannot lock the folder %s", path);
	ret = list_closed(folder, &listing);
	free(listing.files);
	return ret < 0 ? error_from_code(err, ret, "cannot read the folder %s", path) : 0;
}

int folder_open(const char *path, const char *host, struct output_bound keep, struct folder **out,
		struct error *err)
{
	struct folder *folder = calloc(1, sizeof(*folder));
	int ret;

	if (!folder)
		return error_nomem(err);
	folder->keep = keep;
	set_host(folder, host);
	ret = take_folder(folder, path, err);
	if (ret < 0)
		folder_free(folder);
	else
		*out = folder;
	return ret;
}

void folder_free(struct folder *folder)
{
	if (folder && folder->dir)
		closedir(folder->dir);
	free(folder);
}

/* Only this exact mode counts: any folder of a team is set-group-id, and open to writing too. */
static void share_with_group(const struct folder *folder, int fd)
{
	struct stat st;

	if (fstat(folder_fd(folder), &st) == 0 && (st.st_mode & 07777) == (S_ISGID | 0750) &&
	    st.st_uid == geteuid())
		fchmod(fd, 0640);
}

int folder_create(struct folder *folder)
{
	char name[NAME_BYTES], suffix[32];
	time_t now = time(NULL);
	int fd = -EEXIST;
	struct tm date;

	if (!gmtime_r(&now, &date) || !strftime(suffix, sizeof(suffix), SUFFIX_FORMAT, &date))
		return -EOVERFLOW;
	/* A name that somebody else has taken is passed over. */
	for (uint64_t i = 1; i <= CREATE_TRIES && fd == -EEXIST; i++) {
		snprintf(name, sizeof(name), "%s-%0*" PRIu64 "%s", folder->host, NUMBER_MIN_DIGITS,
			 folder->last_number + i, suffix);
		fd = output_path_create(folder_fd(folder), name);
	}
	if (fd < 0)
		return fd;
	share_with_group(folder, fd);
	folder->last_number = number_in(folder, name);
	memcpy(folder->current, name, sizeof(name));
	folder->is_stale = true;
	return fd;
}

void folder_discard(struct folder *folder)
{
	if (unlinkat(folder_fd(folder), folder->current, 0) == 0)
		folder->last_number--;
	folder->current[0] = '\0';
}

static bool is_past_bound(const struct folder *folder, uint64_t size_bytes, uint64_t modified_s)
{
	/* A file is as old as the end of the second in which it was last written. */
	uint64_t age_s = sub_or_zero(sub_or_zero((uint64_t)time(NULL), modified_s), 1);

	return (folder->keep.bytes && size_bytes > folder->keep.bytes) ||
	       (folder->keep.ns && age_s > (folder->keep.ns - 1) / NS_PER_S);
}

int folder_prune(struct folder *folder, uint64_t current_bytes)
{
	struct closed_files listing = { 0 };
	int ret;

	if (!folder->is_stale &&
	    (folder->oldest_s == UINT64_MAX ||
	     !is_past_bound(folder, folder->closed_bytes + current_bytes, folder->oldest_s)))
		return 0;
	ret = list_closed(folder, &listing);
	folder->is_stale = ret < 0;
	folder->oldest_s = UINT64_MAX;
	for (size_t i = 0; i < listing.count && !folder->is_stale; i++) {
		const struct closed_file *file = &listing.files[i];

		if (!is_past_bound(folder, listing.size_bytes + current_bytes, file->modified_s)) {
			folder->oldest_s = file->modified_s;
			break;
		}
		if (output_path_is_live(folder_fd(folder), file->name))
			continue;
		if (unlinkat(folder_fd(folder), file->name, 0) < 0 && errno != ENOENT)
			ret = negative_errno();
		else
			listing.size_bytes -= file->size_bytes;
	}
	folder->closed_bytes = listing.size_bytes;
	free(listing.files);
	return ret;
}

bool folder_has_room(const struct folder *folder)
{
	struct statvfs fs;

	/* Some file systems do not tell. Then only trying will. */
	return fstatvfs(folder_fd(folder), &fs) < 0 || !fs.f_blocks ||
	       (uint64_t)(geteuid() ? fs.f_bavail : fs.f_bfree) * fs.f_frsize >= MIN_ROOM_BYTES;
}
