// SPDX-License-Identifier: Apache-2.0
#include "analyze/cli/outfile.h"

#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct outfile {
	FILE *stream;
	const char *name; /* as the user gave it */
	bool force;
	bool is_file;
	bool has_temporary;
	char path[PATH_MAX]; /* past any symlink */
	char folder[PATH_MAX];
	char temporary[PATH_MAX + 48];
};

static int refuse_existing(const char *name, struct error *err)
{
	return error_set(err, -EEXIST, "%s exists; use -f to replace it, or choose another name",
			 name);
}

static int check_not_input(const char *name, const struct stat *output, char *const *inputs,
			   size_t count, struct error *err)
{
	struct stat input;

	for (size_t i = 0; i < count && S_ISREG(output->st_mode); i++)
		if (!(strcmp(inputs[i], "-") ? stat(inputs[i], &input) :
					       fstat(STDIN_FILENO, &input)) &&
		    input.st_dev == output->st_dev && input.st_ino == output->st_ino)
			return error_set(err, -EINVAL,
					 "%s is also an input; choose another name for the output",
					 name);
	return 0;
}

int outfile_check(const char *path, char *const *inputs, size_t input_count, struct error *err)
{
	struct stat st;

	return stat(path, &st) ? 0 : check_not_input(path, &st, inputs, input_count, err);
}

static void name_temporary(struct outfile *outfile, int attempt)
{
	snprintf(outfile->temporary, sizeof(outfile->temporary), "%s/.perfreel-%d-%d.tmp",
		 outfile->folder, (int)getpid(), attempt);
}

static int open_unnamed(struct outfile *outfile, mode_t mode)
{
	char copy[PATH_MAX];
	int fd = -1;

	memcpy(copy, outfile->path, sizeof(copy));
	snprintf(outfile->folder, sizeof(outfile->folder), "%s", dirname(copy));
	/* Without /proc such a file could never be given its name. */
	if (!access("/proc/self/fd", X_OK))
		fd = open(outfile->folder, O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
	for (int attempt = 0; fd < 0 && (!attempt || errno == EEXIST); attempt++) {
		name_temporary(outfile, attempt);
		fd = open(outfile->temporary, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode);
		outfile->has_temporary = fd >= 0;
	}
	return fd;
}

static int open_stream(struct outfile *outfile, char *const *inputs, size_t input_count,
		       struct error *err)
{
	const char *name = outfile->name;
	struct stat st;
	bool exists = !stat(name, &st);
	int ret = exists ? check_not_input(name, &st, inputs, input_count, err) : 0, fd;

	if (ret < 0)
		return ret;
	if (!exists && (errno != ENOENT || !*name))
		return error_from_errno(err, "cannot write '%s'", name);
	outfile->is_file = !exists || S_ISREG(st.st_mode);
	if (exists && outfile->is_file && !outfile->force)
		return refuse_existing(name, err);
	if (!exists || !realpath(name, outfile->path))
		snprintf(outfile->path, sizeof(outfile->path), "%s", name);
	fd = outfile->is_file ? open_unnamed(outfile, exists ? st.st_mode & 0777 : 0666) :
				open(name, O_WRONLY | O_CLOEXEC);
	if (fd < 0)
		return error_from_errno(err, "cannot write %s", name);
	outfile->stream = fdopen(fd, "w");
	if (outfile->stream)
		return 0;
	close(fd);
	return error_nomem(err);
}

int outfile_new(const char *path, bool force, char *const *inputs, size_t input_count,
		struct outfile **out, struct error *err)
{
	struct outfile *outfile = calloc(1, sizeof(*outfile));
	struct stat st;
	int ret = 0;

	if (!outfile)
		return error_nomem(err);
	outfile->force = force;
	if (path && strcmp(path, "-")) {
		outfile->name = path;
		ret = open_stream(outfile, inputs, input_count, err);
	} else {
		outfile->name = "the standard output";
		outfile->stream = stdout;
		if (!fstat(STDOUT_FILENO, &st))
			ret = check_not_input(outfile->name, &st, inputs, input_count, err);
	}
	if (ret < 0)
		outfile_free(outfile);
	else
		*out = outfile;
	return ret;
}

void outfile_free(struct outfile *outfile)
{
	if (!outfile)
		return;
	if (outfile->stream && outfile->stream != stdout)
		fclose(outfile->stream);
	if (outfile->has_temporary)
		unlink(outfile->temporary);
	free(outfile);
}

FILE *outfile_stream(struct outfile *outfile)
{
	return outfile->stream;
}

bool outfile_is_file(const struct outfile *outfile)
{
	return outfile->is_file;
}

/* A link cannot replace a file, so replacing takes a temporary name and a rename. */
static int give_name(struct outfile *outfile)
{
	char self[32];

	snprintf(self, sizeof(self), "/proc/self/fd/%d", fileno(outfile->stream));
	if (!outfile->has_temporary) {
		if (!linkat(AT_FDCWD, self, AT_FDCWD, outfile->path, AT_SYMLINK_FOLLOW))
			return 0;
		if (!outfile->force)
			return -1;
	}
	for (int attempt = 0; !outfile->has_temporary && errno == EEXIST; attempt++) {
		name_temporary(outfile, attempt);
		outfile->has_temporary =
			!linkat(AT_FDCWD, self, AT_FDCWD, outfile->temporary, AT_SYMLINK_FOLLOW);
	}
	if (!outfile->has_temporary || rename(outfile->temporary, outfile->path))
		return -1;
	outfile->has_temporary = false;
	return 0;
}

int outfile_commit(struct outfile *outfile, struct error *err)
{
	if (fflush(outfile->stream))
		return error_from_errno(err, "cannot write %s", outfile->name);
	if (ferror(outfile->stream))
		return error_set(err, -EIO, "cannot write %s; is its disk full?", outfile->name);
	if (outfile->is_file && (fsync(fileno(outfile->stream)) || give_name(outfile)))
		return errno == EEXIST ? refuse_existing(outfile->name, err) :
					 error_from_errno(err, "cannot write %s", outfile->name);
	return 0;
}
