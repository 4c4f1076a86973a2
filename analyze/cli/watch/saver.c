// SPDX-License-Identifier: Apache-2.0
#include "analyze/cli/watch/saver.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "analyze/cli/outfile.h"
#include "analyze/input/cut/cut.h"
#include "analyze/input/open.h"
#include "analyze/input/reel/folder.h"
#include "format/base/units.h"

/* Before a stretch, enough windows to tell what is usual; after it, enough to see it end. */
#define BEFORE_NS SECONDS(12)
#define AFTER_NS SECONDS(3)
/* A cut begins at a keyframe, up to this long before the time that counts. */
#define LEAD_NS SECONDS(20)

/* So many files in a row, and then one in each period. */
#define BURST 20
#define PERIOD_NS SECONDS(60)

/* A file is named by its start and its length: 20260131T140255Z-17s.reel */
#define NAME_DATE "%Y%m%dT%H%M%SZ"

static bool parse_name(const char *path, int64_t *from_ns, int64_t *to_ns)
{
	struct tm date = { 0 };
	char *rest = strptime(basename(path), NAME_DATE "-", &date);
	long seconds = rest ? strtol(rest, &rest, 10) : 0;

	if (seconds <= 0 || seconds > SAVER_SPAN_NS / SECONDS(1) || strcmp(rest, "s.reel") != 0 ||
	    __builtin_mul_overflow(timegm(&date), SECONDS(1), from_ns))
		return false;
	return !__builtin_add_overflow(*from_ns, SECONDS(seconds), to_ns);
}

static char *make_path(const struct saver *saver)
{
	time_t start = saver->from_ns / SECONDS(1);
	char name[32], *path;
	struct tm date;

	strftime(name, sizeof(name), NAME_DATE, gmtime_r(&start, &date));
	if (asprintf(&path, "%s%s%s-%" PRId64 "s.reel", saver->folder,
		     *basename(saver->folder) ? "/" : "", name,
		     (saver->to_ns - saver->from_ns) / SECONDS(1)) < 0)
		return NULL;
	return path;
}

int saver_init(struct saver *saver, struct error *err)
{
	struct reel_folder folder = { 0 };
	struct stat own, source;
	int64_t from_ns, to_ns;
	int ret;

	if ((mkdir(saver->folder, 0700) && errno != EEXIST) || access(saver->folder, W_OK) ||
	    stat(saver->folder, &own) || stat(saver->source, &source))
		return error_from_errno(err, "cannot save to %s", saver->folder);
	if (own.st_dev == source.st_dev && own.st_ino == source.st_ino)
		return error_set(err, -EINVAL, "--save needs a folder other than the recorder's");
	ret = reel_folder_list(&folder, saver->folder, err);
	for (size_t i = 0; i < folder.count; i++)
		if (parse_name(folder.entries[i].path, &from_ns, &to_ns))
			saver->done_ns = to_ns;
	reel_folder_done(&folder);
	return ret;
}

/* Deletes the oldest of our own files, so that the rest fit. One that was renamed is the user's. */
static int trim(const struct saver *saver, struct error *err)
{
	struct reel_folder folder = { 0 };
	int ret = reel_folder_list(&folder, saver->folder, err);
	uint64_t bytes = 0;
	int64_t unused;

	for (size_t i = folder.count; !ret && i--;) {
		const struct reel_folder_entry *entry = &folder.entries[i];

		if (!parse_name(entry->path, &unused, &unused))
			continue;
		bytes += (uint64_t)entry->stat.st_size;
		if (bytes > saver->max_bytes && unlink(entry->path) && errno != ENOENT)
			ret = error_from_errno(err, "cannot delete %s", entry->path);
	}
	reel_folder_done(&folder);
	return ret;
}

/* Opens the recorder's files that may hold something of the pending time. */
static int open_inputs(const struct saver *saver, struct input_list *inputs, struct error *err)
{
	static const struct input_options options = { .quiet = true };
	struct reel_folder folder = { 0 };
	int ret = reel_folder_list(&folder, saver->source, err);
	char **paths = calloc(folder.count + 1, sizeof(*paths));
	size_t count = 0;

	for (size_t i = 0; paths && i < folder.count; i++) {
		int64_t written_ns = SECONDS(folder.entries[i].stat.st_mtime + 1);

		if (written_ns >= saver->from_ns - LEAD_NS)
			paths[count++] = folder.entries[i].path;
	}
	if (!ret)
		ret = paths ? input_list_open(inputs, paths, count, &options, err) :
			      error_nomem(err);
	free(paths);
	reel_folder_done(&folder);
	return ret;
}

static int save(struct saver *saver, const char *path, struct error *err)
{
	struct cut_options options = { .from = { MOMENT_DATE, saver->from_ns },
				       .to = { MOMENT_DATE, saver->to_ns },
				       .quiet = true };
	struct input_list inputs = { 0 };
	struct outfile *file = NULL;
	struct cut_result result;
	int ret = open_inputs(saver, &inputs, err);

	if (!ret)
		ret = outfile_new(path, true, inputs.files, inputs.file_count, &file, err);
	if (!ret)
		ret = cut_write(&inputs, &options, fileno(outfile_stream(file)), &result, err);
	if (!ret && result.size_bytes > saver->max_bytes)
		ret = error_set(err, -EFBIG, "it takes %s, which is more than --save-max",
				units_size(result.size_bytes).s);
	if (!ret)
		ret = outfile_commit(file, err);
	outfile_free(file);
	input_list_done(&inputs);
	return ret < 0 ? ret : trim(saver, err);
}

static bool is_within_rate(struct saver *saver)
{
	int64_t rested_ns = saver->rested_ns > saver->to_ns ? saver->rested_ns : saver->to_ns;

	if (rested_ns - saver->to_ns > (BURST - 1) * PERIOD_NS)
		return false;
	saver->rested_ns = rested_ns + PERIOD_NS;
	return true;
}

static void save_pending(struct saver *saver)
{
	char *path = make_path(saver);
	struct error err;

	saver->is_pending = false;
	saver->done_ns = saver->to_ns;
	if (!is_within_rate(saver)) {
		saver->skipped++;
		message("not saved, since %d files were in a row and the next may follow in a minute: %s",
			BURST, saver->reason);
	} else if ((path ? save(saver, path, &err) : error_nomem(&err)) < 0) {
		saver->failed++;
		message("not saved: %s: %s", saver->reason, err.text);
	} else {
		saver->saved++;
		if (!saver->quiet)
			message("saved %s: %s", path, saver->reason);
	}
	free(path);
}

void saver_mark(struct saver *saver, int64_t start_ns, int64_t end_ns, const char *reason)
{
	int64_t to_ns;

	if (!saver->folder || end_ns <= saver->done_ns)
		return;
	if (saver->is_pending && start_ns >= saver->from_ns + SAVER_SPAN_NS)
		save_pending(saver);
	if (!saver->is_pending) {
		saver->is_pending = true;
		saver->to_ns = saver->from_ns = (start_ns - BEFORE_NS) / SECONDS(1) * SECONDS(1);
		snprintf(saver->reason, sizeof(saver->reason), "%s", reason);
	}
	to_ns = ((end_ns + AFTER_NS) / SECONDS(1) + 1) * SECONDS(1);
	if (to_ns > saver->from_ns + SAVER_SPAN_NS)
		to_ns = saver->from_ns + SAVER_SPAN_NS;
	if (to_ns > saver->to_ns)
		saver->to_ns = to_ns;
}

void saver_advance(struct saver *saver, int64_t now_ns)
{
	if (saver->is_pending && now_ns >= saver->to_ns)
		save_pending(saver);
}
