// SPDX-License-Identifier: Apache-2.0
#include "analyze/input/open.h"

#include <fts.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analyze/input/detect.h"
#include "analyze/input/foreign/tasks.h"
#include "analyze/input/reel/reel.h"

struct opening {
	struct input_list *list;
	const struct input_options *options;
	struct reel_set *reels;
	struct error *err;
};

static int remember_file(struct opening *opening, const char *path)
{
	struct input_list *list = opening->list;

	if (strcmp(path, "-") == 0)
		return 0;
	if (array_reserve(&list->files, &list->file_capacity, list->file_count + 1) < 0)
		return error_nomem(opening->err);
	list->files[list->file_count] = strdup(path);
	if (!list->files[list->file_count])
		return error_nomem(opening->err);
	list->file_count++;
	return 0;
}

static int add_reel(struct opening *opening, struct infile *file)
{
	bool is_copy;
	int fd;
	int ret = infile_take_fd(file, &fd, &is_copy, opening->err);

	if (ret < 0)
		return ret;
	if (infile_damage(file)) {
		message("%s: %s; it was read up to there", infile_name(file), infile_damage(file));
		opening->list->damaged = true;
	}
	return reel_set_add(opening->reels, infile_name(file), fd, !is_copy, opening->err);
}

/* Returns 0, -ENOEXEC for a file that is no input, or another -errno. */
static int add_file(struct opening *opening, const char *path)
{
	struct input_list *list = opening->list;
	const struct foreign_kind *kind = NULL;
	struct infile *file = NULL;
	int ret;

	if (array_reserve(&list->inputs, &list->capacity, list->count + 1) < 0)
		return error_nomem(opening->err);
	ret = infile_open(path, &file, opening->err);
	if (ret == 0)
		ret = detect(file, &kind, opening->err);
	if (ret == 0)
		ret = remember_file(opening, path);
	if (ret == 0 && kind) {
		ret = foreign_open(kind, file, opening->options, list->tasks,
				   &list->inputs[list->count], opening->err);
		list->count += ret == 0;
		return ret;
	}
	if (ret == 0)
		ret = add_reel(opening, file);
	infile_free(file);
	return ret;
}

static int add_entry(struct opening *opening, const FTSENT *entry)
{
	int ret;

	switch (entry->fts_info) {
	case FTS_D:
	case FTS_DP:
	case FTS_DC: /* a link back to a folder that is being read */
		return 0;
	case FTS_DNR:
	case FTS_ERR:
	case FTS_NS:
		ret = error_from_code(opening->err, entry->fts_errno ? -entry->fts_errno : -EIO,
				      "cannot read %s", entry->fts_path);
		break;
	case FTS_F:
		ret = add_file(opening, entry->fts_path);
		break;
	default:
		ret = error_set(opening->err, -ENOEXEC, "%s is not a regular file",
				entry->fts_path);
	}
	/* A recorder may have deleted it since the folder was listed. */
	if (ret != -ENOEXEC && ret != -ENOENT)
		return ret;
	if (!opening->options->quiet)
		message("skipped: %s", opening->err->text);
	return 0;
}

static int compare_entries(const FTSENT **a, const FTSENT **b)
{
	return strcmp((*a)->fts_name, (*b)->fts_name);
}

static int add_folder(struct opening *opening, char *path)
{
	FTS *walk = fts_open((char *[]){ path, NULL }, FTS_LOGICAL | FTS_NOCHDIR, compare_entries);
	size_t files_before = opening->list->file_count;
	const FTSENT *entry;
	int ret = 0;

	if (!walk)
		return error_from_errno(opening->err, "cannot read %s", path);
	while (ret == 0 && (errno = 0, entry = fts_read(walk)) != NULL)
		ret = add_entry(opening, entry);
	if (ret == 0 && errno)
		ret = error_from_errno(opening->err, "cannot read %s", path);
	fts_close(walk);
	if (ret == 0 && opening->list->file_count == files_before)
		return error_set(opening->err, -ENOENT,
				 "the folder %s holds no recording, trace or perf stat output",
				 path);
	return ret;
}

static int add_path(struct opening *opening, char *path)
{
	struct stat status;

	if (strcmp(path, "-") != 0 && stat(path, &status) == 0 && S_ISDIR(status.st_mode))
		return add_folder(opening, path);
	if (strcmp(path, "-") == 0 && isatty(STDIN_FILENO))
		return error_set(opening->err, -EINVAL,
				 "stdin is a terminal; name a file, or pipe one in");
	return add_file(opening, path);
}

/* By identity, and among copies the longest first. */
static int compare_identities(const void *left, const void *right)
{
	const struct input_info *a = &(*(struct input *const *)left)->info;
	const struct input_info *b = &(*(struct input *const *)right)->info;
	int order = strcmp(a->uid, b->uid);

	if (!order)
		order = (a->events < b->events) - (a->events > b->events);
	return order ? order : strcmp(a->path, b->path);
}

static int compare_paths(const void *left, const void *right)
{
	return strcmp((*(struct input *const *)left)->info.path,
		      (*(struct input *const *)right)->info.path);
}

/* Sorts the foreign inputs, and keeps one of each: a file beside its gzip would count twice. */
static void drop_copies(struct input_list *list, bool quiet)
{
	size_t kept = 1;

	if (!list->count)
		return;
	qsort(list->inputs, list->count, sizeof(struct input *), compare_identities);
	for (size_t i = 1; i < list->count; i++) {
		struct input *input = list->inputs[i], *last = list->inputs[kept - 1];

		if (strcmp(input->info.uid, last->info.uid) != 0) {
			list->inputs[kept++] = input;
			continue;
		}
		if (!quiet)
			message("skipped: %s is a copy of %s, or of its beginning",
				input->info.path, last->info.path);
		input->ops->free(input);
	}
	list->count = kept;
	qsort(list->inputs, list->count, sizeof(struct input *), compare_paths);
}

/* Call it while the list holds only foreign inputs. */
static void tell_unused_tasks(const struct input_list *list, const struct input_options *options)
{
	for (size_t i = 0; i < list->count; i++)
		if (!list->inputs[i]->info.has_windows)
			return;
	if (options->tasks_path && !options->quiet)
		message("--tasks is not used: only perf.data and trace text need it");
}

/* Call it if all the inputs are recordings. */
static void tell_unused_flags(const struct input_list *list, const struct input_options *options)
{
	bool host_is_unused = options->host;

	for (size_t i = 0; host_is_unused && i < list->count; i++)
		host_is_unused = strcmp(list->inputs[i]->info.host, options->host) != 0;
	if (host_is_unused)
		message("--host is not used: a recording names its own");
	if (options->has_start)
		message("--start is not used: a recording has its own date");
	if (options->duration_ns)
		message("--duration is not used: a recording has its own windows");
}

int input_list_open(struct input_list *list, char *const *paths, size_t count,
		    const struct input_options *options, struct error *err)
{
	struct opening opening = { list, options, reel_set_new(options), err };
	int ret = opening.reels ? 0 : error_nomem(err);

	if (ret == 0 && options->tasks_path)
		ret = remember_file(&opening, options->tasks_path);
	if (ret == 0 && options->tasks_path)
		ret = task_table_load(options->tasks_path, options->quiet, &list->tasks, err);
	for (size_t i = 0; ret == 0 && i < count; i++)
		ret = add_path(&opening, paths[i]);
	if (ret == 0) {
		bool only_reels = !list->count;

		drop_copies(list, options->quiet);
		tell_unused_tasks(list, options);
		ret = reel_set_finish(opening.reels, list, err);
		if (ret == 0 && only_reels && !options->quiet)
			tell_unused_flags(list, options);
	}
	reel_set_free(opening.reels);
	return ret;
}

struct moment input_list_anchor(const struct input_list *inputs, struct moment moment)
{
	int64_t earliest_ns = INT64_MAX;

	for (size_t i = 0; i < inputs->count; i++) {
		const struct input_info *info = &inputs->inputs[i]->info;

		if (!info->has_extent)
			return moment;
		if ((int64_t)info->start_ns + info->wall_offset_ns < earliest_ns)
			earliest_ns = (int64_t)info->start_ns + info->wall_offset_ns;
	}
	if (moment.kind != MOMENT_OFFSET ||
	    __builtin_add_overflow(earliest_ns, moment.ns, &earliest_ns))
		return moment;
	return (struct moment){ MOMENT_DATE, earliest_ns };
}

void input_list_done(struct input_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		list->inputs[i]->ops->free(list->inputs[i]);
	for (size_t i = 0; i < list->file_count; i++)
		free(list->files[i]);
	task_table_free(list->tasks);
	free(list->inputs);
	free(list->files);
	*list = (struct input_list){ 0 };
}
