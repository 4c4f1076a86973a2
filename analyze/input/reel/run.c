// SPDX-License-Identifier: Apache-2.0
#include "analyze/input/reel/run.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utlist.h>

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

struct reel_file *reel_file_new(const char *path, const struct stat *st)
{
	size_t size = strlen(path) + 1;
	struct reel_file *file = malloc(sizeof(*file) + size);

	if (!file)
		return NULL;
	*file = (struct reel_file){ .users = 1, .fd = -1, st->st_dev, st->st_ino };
	memcpy(file->path, path, size);
	return file;
}

void reel_file_put(struct reel_file *file)
{
	if (__atomic_sub_fetch(&file->users, 1, __ATOMIC_ACQ_REL))
		return;
	if (file->fd >= 0)
		close(file->fd);
	free(file);
}

struct reel_part *reel_part_new(struct reel_file *file)
{
	struct reel_part *part = calloc(1, sizeof(*part));

	if (!part)
		return NULL;
	part->file = file;
	part->source = (struct event_source){ .start_ns = UINT64_MAX, .path = file->path };
	file->users++;
	return part;
}

int reel_run_add_chunk(struct reel_run *run, struct reel_part *part, const struct reader_item *item)
{
	const struct chunk_header *header = &item->header;
	struct reel_lane *lane;

	part->last_file_seq = max_u64(part->last_file_seq, header->file_seq);
	if (header->kind == CHUNK_INDEX) {
		run->closed_files = max_u64(run->closed_files, header->file_seq + 1ULL);
		return 0;
	}

	run->is_traced |= header->kind == CHUNK_TRACE;
	lane = header->kind == CHUNK_STATE ? &run->state : &run->trace;
	if (array_reserve(&lane->chunks, &lane->capacity, lane->count + 1) < 0)
		return -ENOMEM;
	lane->chunks[lane->count++] = (struct reel_chunk){
		.part = part,
		.offset = item->offset,
		.seq = header->seq,
		.from_ns = header->from_ns,
		.until_ns = header->until_ns,
		.first_ns = header->first_ns,
		.stated_first_ns = header->first_ns,
		.whole_ns = header->whole_ns,
		.wall_offset_ns = header->wall_offset_ns,
		.size = (uint32_t)item->size,
		.payload_bytes = header->payload_bytes,
		.items = header->items,
		.file_seq = header->file_seq,
		.flags = header->flags,
	};
	return 0;
}

void reel_run_free(struct reel_run *run)
{
	struct reel_part *part, *next;

	LL_FOREACH_SAFE(run->parts, part, next) {
		reel_file_put(part->file);
		free(part);
	}
	free(run->state.chunks);
	free(run->trace.chunks);
	free(run->host);
	free(run);
}

static int compare_parts(const struct reel_part *a, const struct reel_part *b)
{
	if (a->last_file_seq != b->last_file_seq)
		return COMPARE(a->last_file_seq, b->last_file_seq);
	/* Of two copies, the one that looks whole is the better. */
	if (a->has_junk != b->has_junk)
		return COMPARE(a->has_junk, b->has_junk);
	return strcmp(a->file->path, b->file->path);
}

static int compare_chunks(const void *left, const void *right)
{
	const struct reel_chunk *a = left, *b = right;

	if (a->seq != b->seq)
		return COMPARE(a->seq, b->seq);
	return a->part == b->part ? COMPARE(a->offset, b->offset) : compare_parts(a->part, b->part);
}

/* Returns 1 if chunk @index is damaged and another copy of it follows, else 0 or -errno. */
static int gives_way(struct reel_loader *loader, struct reel_run *run, struct reel_lane *lane,
		     size_t index, struct error *err)
{
	struct reel_chunk *chunk = &lane->chunks[index];
	int ret;

	if (index + 1 == lane->count || chunk[1].seq != chunk->seq)
		return 0;
	ret = reel_loader_load(loader, run, chunk, err);
	return ret == -EBADMSG ? 1 : ret;
}

static void widen_source(const struct reel_chunk *chunk)
{
	struct event_source *source = &chunk->part->source;

	source->start_ns = min_u64(source->start_ns, chunk->from_ns);
	source->end_ns = max_u64(source->end_ns, chunk->until_ns);
}

static int sort_lane(struct reel_run *run, struct reel_lane *lane, struct error *err)
{
	struct reel_loader loader = { 0 };
	size_t kept = 0;
	int ret = 0;

	if (lane->count)
		qsort(lane->chunks, lane->count, sizeof(*lane->chunks), compare_chunks);
	for (size_t i = 0; i < lane->count && ret >= 0; i++) {
		struct reel_chunk *chunk = &lane->chunks[i];

		if (kept && chunk->seq == lane->chunks[kept - 1].seq)
			continue;
		ret = gives_way(&loader, run, lane, i, err);
		if (ret)
			continue;
		widen_source(chunk);
		lane->chunks[kept++] = *chunk;
	}
	reel_loader_done(&loader);
	lane->count = kept;
	reel_lane_schedule(lane);
	return ret < 0 ? ret : 0;
}

void reel_lane_schedule(struct reel_lane *lane)
{
	uint64_t due_ns = UINT64_MAX;

	for (size_t i = lane->count; i--;) {
		due_ns = min_u64(due_ns, lane->chunks[i].first_ns);
		lane->chunks[i].due_ns = due_ns;
	}
}

static int compare_numbers(const void *a, const void *b)
{
	return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

static struct reel_chunk *any_chunk(const struct reel_run *run, size_t i)
{
	return i < run->state.count ? &run->state.chunks[i] :
				      &run->trace.chunks[i - run->state.count];
}

/* A file may hold chunks of one lane only, so it takes both to tell which files are missing. */
static int count_missing_files(struct reel_run *run)
{
	size_t total = run->state.count + run->trace.count, count = 0;
	uint32_t *given = calloc(total + 1, sizeof(*given));

	if (!given)
		return -ENOMEM;
	for (size_t i = 0; i < total; i++)
		given[i] = any_chunk(run, i)->file_seq;
	qsort(given, total, sizeof(*given), compare_numbers);
	for (size_t i = 0; i < total; i++)
		if (!count || given[i] != given[count - 1])
			given[count++] = given[i];
	for (size_t i = 0; i < total; i++) {
		struct reel_chunk *chunk = any_chunk(run, i);
		const uint32_t *place =
			bsearch(&chunk->file_seq, given, count, sizeof(*given), compare_numbers);

		chunk->files_missing = chunk->file_seq - (uint32_t)(place - given);
	}
	free(given);
	return 0;
}

int reel_run_sort(struct reel_run *run, struct error *err)
{
	int ret;

	LL_SORT(run->parts, compare_parts);
	ret = sort_lane(run, &run->state, err);
	if (ret == 0)
		ret = sort_lane(run, &run->trace, err);
	if (ret == 0 && count_missing_files(run) < 0)
		ret = error_nomem(err);
	return ret;
}

static uint32_t files_missing(const struct reel_lane *lane)
{
	return lane->count ? lane->chunks[lane->count - 1].files_missing : 0;
}

int reel_run_append_chunk(struct reel_run *run, struct reel_part *part,
			  const struct reader_item *item)
{
	struct reel_lane *lane = item->header.kind == CHUNK_STATE ? &run->state : &run->trace;
	uint32_t missing = max_u64(files_missing(&run->state), files_missing(&run->trace));
	int ret = reel_run_add_chunk(run, part, item);

	if (ret < 0 || item->header.kind == CHUNK_INDEX)
		return ret;
	lane->chunks[lane->count - 1].files_missing = missing;
	widen_source(&lane->chunks[lane->count - 1]);
	return 0;
}

void reel_run_damage(struct reel_run *run, struct reel_chunk *chunk, const char *cause)
{
	message("%s: the chunk at offset %" PRIu64 " is damaged, and is left out: %s",
		chunk->part->file->path, chunk->offset, cause);
	chunk->damaged = true;
	run->input.result.damaged = true;
}

static void close_file(struct reel_loader *loader)
{
	reader_free(loader->reader);
	if (loader->file && loader->own_fd >= 0)
		close(loader->own_fd);
	loader->reader = NULL;
	loader->file = NULL;
}

static int open_file(struct reel_loader *loader, const struct reel_file *file, struct error *err)
{
	struct stat st;
	int ret;

	close_file(loader);
	loader->file = file;
	loader->own_fd = -1;
	if (file->fd < 0) {
		loader->own_fd = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
		if (loader->own_fd < 0 || fstat(loader->own_fd, &st) < 0)
			return error_from_errno(err, "cannot open %s again", file->path);
		if (st.st_dev != file->device || st.st_ino != file->inode)
			return error_set(err, -ESTALE, "%s was replaced while it was being read",
					 file->path);
	}
	ret = reader_new(file->fd < 0 ? loader->own_fd : file->fd, &loader->reader);
	return ret < 0 ? error_from_code(err, ret, "cannot read %s", file->path) : 0;
}

/* A recorder's --keep deletes files from a folder that is being read. */
static int lose_file(struct reel_run *run, struct reel_chunk *chunk)
{
	if (!chunk->part->was_deleted)
		message("%s was deleted while it was being read, and is left out",
			chunk->part->file->path);
	chunk->part->was_deleted = chunk->damaged = run->input.result.damaged = true;
	return -EBADMSG;
}

int reel_loader_load(struct reel_loader *loader, struct reel_run *run, struct reel_chunk *chunk,
		     struct error *err)
{
	const struct reel_file *file = chunk->part->file;
	const struct reader_item item = {
		.offset = chunk->offset,
		.size = chunk->size,
		.header = { .seq = chunk->seq, .payload_bytes = chunk->payload_bytes },
	};
	int ret;

	chunk->was_wanted = true;
	if (chunk->damaged)
		return -EBADMSG;
	if ((!loader->reader || loader->file != file) && (ret = open_file(loader, file, err)) < 0)
		return ret == -ENOENT ? lose_file(run, chunk) : ret;
	ret = reader_load(loader->reader, &item, &loader->payload, err);
	if (ret != -EBADMSG)
		return ret < 0 ? error_prefix(err, ret, "%s", file->path) : 0;
	message("%s: %s", file->path, err->text);
	chunk->damaged = run->input.result.damaged = true;
	return ret;
}

void reel_loader_done(struct reel_loader *loader)
{
	close_file(loader);
	buf_done(&loader->payload);
}
