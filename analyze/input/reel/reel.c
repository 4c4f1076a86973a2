// SPDX-License-Identifier: Apache-2.0
#include "analyze/input/reel/reel.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utlist.h>

#include "analyze/input/reel/excerpt.h"
#include "analyze/input/reel/plan.h"
#include "analyze/input/reel/play.h"

/* More damaged stretches than this in one file are only counted. */
#define MAX_REPORTS 20

struct reel_set {
	const struct input_options *options;
	struct reel_run *runs; /* by identity */
	bool damaged;	       /* a file or a run was of no use at all */
};

/* Where the scan of one file stands. */
struct header_scan {
	struct reel_file *file;
	struct reel_run *run; /* of the last chunk */
	bool junk_pending;    /* since then */
	uint64_t junk_offset;
	size_t reports;
};

struct reel_set *reel_set_new(const struct input_options *options)
{
	struct reel_set *set = calloc(1, sizeof(*set));

	if (set)
		set->options = options;
	return set;
}

void reel_set_free(struct reel_set *set)
{
	struct reel_run *run;

	if (!set)
		return;
	run = set->runs;
	HASH_CLEAR(hh, set->runs);
	for (struct reel_run *next; run; run = next) {
		next = run->hh.next;
		reel_run_free(run);
	}
	free(set);
}

static struct reel_run *obtain_run(struct reel_set *set, const struct reel_identity *identity)
{
	struct reel_run *run;

	HASH_FIND(hh, set->runs, identity, sizeof(*identity), run);
	if (run)
		return run;
	run = calloc(1, sizeof(*run));
	if (!run)
		return NULL;
	run->identity = *identity;
	HASH_ADD(hh, set->runs, identity, sizeof(*identity), run);
	if (run->hh.tbl)
		return run;
	free(run);
	return NULL;
}

/* The part for the file being scanned comes first in a run's list. */
static struct reel_part *obtain_part(struct reel_run *run, struct reel_file *file)
{
	struct reel_part *part = run->parts;

	if (part && part->file == file)
		return part;
	part = reel_part_new(file);
	if (part)
		LL_PREPEND(run->parts, part);
	return part;
}

/* Junk may have been a chunk of the run before it or of the run after it. */
static void blame_junk(struct reel_run *run, uint64_t offset)
{
	struct reel_part *part = run->parts;

	if (!part->has_junk)
		part->first_junk = offset;
	part->last_junk = offset;
	part->has_junk = run->input.result.damaged = true;
}

static int add_chunk(struct reel_set *set, struct header_scan *scan, const struct reader_item *item)
{
	struct reel_run *run = obtain_run(set, &item->header.identity);
	struct reel_part *part = run ? obtain_part(run, scan->file) : NULL;

	if (!part)
		return -ENOMEM;
	if (scan->junk_pending)
		blame_junk(run, scan->junk_offset);
	scan->junk_pending = false;
	scan->run = run;
	return reel_run_add_chunk(run, part, item);
}

static const char *describe_junk(const struct reader_item *item)
{
	if (item->is_oversized)
		return "a chunk is past " READER_LIMITS ", and counts as damaged";
	return item->type == READER_CUT ? "the file is cut short in the chunk" :
					  "the file is damaged";
}

static void add_junk(struct header_scan *scan, const struct reader_item *item)
{
	if (scan->reports++ < MAX_REPORTS)
		message("%s: %s at offset %" PRIu64 "; %" PRIu64 " bytes are left out",
			scan->file->path, describe_junk(item), item->offset, item->size);
	if (scan->run)
		blame_junk(scan->run, item->offset);
	scan->junk_pending = true;
	scan->junk_offset = item->offset;
}

static int scan_file(struct reel_set *set, struct reel_file *file, struct error *err)
{
	struct header_scan scan = { .file = file };
	struct reader_item item;
	struct reader *reader;
	int ret = reader_new(file->fd, &reader);

	if (ret < 0)
		return error_from_code(err, ret, "cannot read it");
	while ((ret = reader_next(reader, &item, err)) > 0) {
		if (item.type == READER_CHUNK && add_chunk(set, &scan, &item) < 0) {
			ret = error_nomem(err);
			break;
		}
		if (item.type == READER_JUNK ||
		    (item.type == READER_CUT && !reader_is_live(reader)))
			add_junk(&scan, &item);
	}
	reader_free(reader);
	if (scan.reports > MAX_REPORTS)
		message("%s: the file is damaged in %zu more places", file->path,
			scan.reports - MAX_REPORTS);
	set->damaged |= scan.reports && !scan.run;
	return ret;
}

int reel_set_add(struct reel_set *set, const char *path, int fd, bool reopen, struct error *err)
{
	struct reel_file *file;
	struct stat st;
	int ret = fstat(fd, &st) < 0 ? error_from_errno(err, "cannot read %s", path) : 0;

	file = ret < 0 ? NULL : reel_file_new(path, &st);
	if (!file) {
		close(fd);
		return ret < 0 ? ret : error_nomem(err);
	}
	file->fd = fd;
	ret = scan_file(set, file, err);
	if (reopen) {
		close(fd);
		file->fd = -1;
	}
	reel_file_put(file);
	return ret < 0 ? error_prefix(err, ret, "%s", path) : 0;
}

/* What finds fault with a run's content knows no file. Other failures name their own, if any. */
static int name_run(const struct reel_run *run, int ret, struct error *err)
{
	if (ret != -E2BIG && ret != -EBADMSG)
		return ret;
	return error_prefix(err, ret, "%s%s", run->input.info.path,
			    run->parts->next ? " and the other files of its run" : "");
}

static int run_input(struct input *input, struct sink *sink, uint64_t from_ns, uint64_t to_ns,
		     struct error *err)
{
	struct reel_run *run = container_of(input, struct reel_run, input);

	return name_run(run, reel_play(run, sink, from_ns, to_ns, err), err);
}

static void free_input(struct input *input)
{
	reel_run_free(container_of(input, struct reel_run, input));
}

static int describe_run(struct reel_run *run, const struct input_options *options,
			struct error *err)
{
	static const struct input_ops ops = { run_input, free_input };
	struct input_info *info = &run->input.info;
	struct reel_setup setup = { 0 };
	/* This comes first, since the extent depends on whether there are formats. */
	int ret = reel_setup_read(&setup, run, NULL, err);

	run->host = strdup(reel_setup_fact(&setup, "host", options->host ?: ""));
	if (!ret && !run->host)
		ret = error_nomem(err);
	run->input.ops = &ops;
	run->follow_until = options->follow_until;
	info->path = run->state.chunks[0].part->file->path;
	info->kind = REEL_KIND;
	info->host = run->host;
	for (size_t i = 0; i < REEL_ID_BYTES; i++)
		snprintf(info->uid + 2 * i, 3, "%02x", run->identity.run_id[i]);
	for (size_t i = 0; i < run->trace.count; i++)
		info->events += run->trace.chunks[i].items;
	info->has_windows = info->has_extent = true;
	info->wall_offset_ns = run->state.chunks[0].wall_offset_ns;
	reel_plan_extent(run, &info->start_ns, &info->end_ns);
	info->origin_ns = info->start_ns;
	reel_excerpt_apply(&setup, info);
	reel_setup_done(&setup);
	return name_run(run, ret, err);
}

static int compare_runs(const void *left, const void *right)
{
	const struct reel_run *a =
		container_of(*(struct input *const *)left, struct reel_run, input);
	const struct reel_run *b =
		container_of(*(struct input *const *)right, struct reel_run, input);
	int64_t a_ns = (int64_t)a->input.info.start_ns + a->input.info.wall_offset_ns;
	int64_t b_ns = (int64_t)b->input.info.start_ns + b->input.info.wall_offset_ns;
	int order = strcmp(a->host, b->host);

	if (!order)
		order = (a_ns > b_ns) - (a_ns < b_ns);
	return order ? order : memcmp(&a->identity, &b->identity, sizeof(a->identity));
}

/* Returns 1 if @list took the run, 0 if it is of no use, or -errno. */
static int hand_over(struct reel_set *set, struct reel_run *run, struct input_list *list,
		     struct error *err)
{
	int ret = reel_run_sort(run, err);

	if (ret < 0)
		return ret;
	if (array_reserve(&list->inputs, &list->capacity, list->count + 1) < 0)
		return error_nomem(err);
	if (!run->state.count) {
		message("%s: no chunk is left that says what was recorded, so it cannot be replayed",
			run->parts->file->path);
		set->damaged = true;
		return 0;
	}
	ret = describe_run(run, set->options, err);
	if (ret == -E2BIG)
		return error_prefix(err, ret, "%s", run->input.info.path);
	if (ret < 0)
		return ret;
	list->inputs[list->count++] = &run->input;
	return 1;
}

int reel_set_finish(struct reel_set *set, struct input_list *list, struct error *err)
{
	struct reel_run *run = set->runs;
	size_t first = list->count;
	int ret = 0;

	HASH_CLEAR(hh, set->runs);
	for (struct reel_run *next; run; run = next) {
		next = run->hh.next;
		if (ret >= 0)
			ret = hand_over(set, run, list, err);
		if (ret <= 0)
			reel_run_free(run);
	}
	if (list->count > first) {
		qsort(list->inputs + first, list->count - first, sizeof(struct input *),
		      compare_runs);
		reel_excerpts_separate(list->inputs + first, list->count - first,
				       set->options->quiet);
	}
	list->damaged |= set->damaged;
	return ret < 0 ? ret : 0;
}
