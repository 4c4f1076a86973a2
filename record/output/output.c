// SPDX-License-Identifier: Apache-2.0
/*
 * Producers copy chunks into a queue. The disk thread writes them, and leaves syncing to a third
 * thread: a sync can take seconds, and what waits behind it would not survive kill -9.
 */
#include "record/output/output.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "format/writer.h"
#include "record/output/path.h"
#include "record/output/queue.h"

#define QUEUE_BASE_BYTES (2 << 20)
#define QUEUE_BYTES_PER_CPU (128 << 10)
#define QUEUE_MAX_BYTES (8 << 20)
#define SYNC_INTERVAL_NS (5 * NS_PER_S)
#define MAX_PENDING_SYNCS 3
#define RETRY_INTERVAL_NS NS_PER_S
/* A file starts just after a tick of the recorder's, so its exact age would just miss one. */
#define ROTATE_EARLY_NS (250 * NS_PER_MS)

struct queued_chunk {
	struct work work;
	bool starts_file;
	struct chunk_header header;
	uint8_t frame[];
};

struct queued_sync {
	struct work work;
	int fd;
};

/* What the disk thread lost of a lane, whose producer took those chunks for written. */
struct lane_loss {
	uint64_t chunks;
	uint64_t whole_ns; /* nothing that was lost is this new */
	bool is_untold;
};

/* The disk thread's alone, while it runs. */
struct disk {
	struct folder *folder; /* or NULL, with @file in use */
	struct output_file file;
	int fd;
	struct writer *writer; /* NULL after a failure */
	uint32_t file_seq;
	uint64_t closed_bytes;
	uint64_t synced_ns;
	struct lane_loss losses[CHUNK_TRACE + 1];
	int errnum; /* why there is no writer */
};

struct output {
	struct chunk_sink sink;
	char *target;
	bool rotates;
	struct reel_identity identity;
	struct output_bound rotate; /* here both may be set */
	size_t queue_bytes;
	struct work_queue *chunks;
	struct work_queue *syncs;
	struct disk disk;

	pthread_mutex_t lock; /* over all that follows */
	bool is_dead;
	bool is_waiting; /* for a keyframe, with which to start a file */
	bool can_resume;
	bool rotation_is_pending;
	bool rotation_failed;
	uint64_t retry_ns;
	uint64_t file_start_ns;
	uint64_t file_bytes; /* queued or written */
	uint64_t written_bytes;
	int failure;
	const char *failed_operation;
	int sync_failure;
};

static void note_failure(struct output *output, int code, const char *operation)
{
	pthread_mutex_lock(&output->lock);
	output->failure = -code;
	output->failed_operation = operation;
	pthread_mutex_unlock(&output->lock);
}

/* Pipes and devices have nothing to sync, and say so with EINVAL. */
static void sync_and_close(struct output *output, int fd)
{
	int ret = fdatasync(fd) < 0 && errno != EINVAL ? negative_errno() : 0;

	if (close(fd) < 0 && errno != EINTR && ret == 0)
		ret = negative_errno();
	if (ret == 0)
		return;
	note_failure(output, ret, "sync the recording");
	pthread_mutex_lock(&output->lock);
	output->sync_failure = -ret;
	pthread_mutex_unlock(&output->lock);
}

static void run_sync(void *output, struct work *work)
{
	if (work)
		sync_and_close(output, container_of(work, struct queued_sync, work)->fd);
	free(work);
}

/* Hands @fd to the sync thread, unless that is behind. */
static bool offer_sync(struct output *output, int fd)
{
	struct queued_sync *sync = malloc(sizeof(*sync));

	if (sync)
		*sync = (struct queued_sync){ .work.cost = 1, .fd = fd };
	if (sync && work_queue_offer(output->syncs, &sync->work, MAX_PENDING_SYNCS))
		return true;
	free(sync);
	return false;
}

static void sync_soon(struct output *output, int fd)
{
	int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);

	if (copy >= 0 && !offer_sync(output, copy))
		close(copy);
}

static uint64_t current_bytes(const struct disk *disk)
{
	return disk->writer ? writer_size_bytes(disk->writer) : 0;
}

static void publish(struct output *output)
{
	const struct disk *disk = &output->disk;
	bool can_resume = disk->folder && !disk->writer && folder_has_room(disk->folder);

	pthread_mutex_lock(&output->lock);
	output->written_bytes = disk->closed_bytes + current_bytes(disk);
	output->is_dead = !disk->folder && !disk->writer;
	output->is_waiting = disk->folder && !disk->writer;
	output->can_resume = can_resume;
	pthread_mutex_unlock(&output->lock);
}

static void close_file(struct output *output)
{
	struct disk *disk = &output->disk;

	disk->closed_bytes += current_bytes(disk);
	if (current_bytes(disk))
		disk->file_seq++;
	else if (disk->folder)
		folder_discard(disk->folder);
	writer_free(disk->writer);
	disk->writer = NULL;
	flock(disk->fd, LOCK_UN);
	if (!offer_sync(output, disk->fd))
		sync_and_close(output, disk->fd);
}

/* A file is whole without its index, so a failure to write that is only noted. */
static void finish_file(struct output *output)
{
	struct disk *disk = &output->disk;
	struct error err;
	int ret;

	if (!disk->writer)
		return;
	ret = current_bytes(disk) ? writer_finish(disk->writer, &err) : 0;
	if (ret < 0)
		note_failure(output, ret, "write the index");
	close_file(output);
}

/* The current file is closed only once there is a next one. */
static int start_file(struct output *output, int fd)
{
	struct disk *disk = &output->disk;
	struct writer *writer;

	if (writer_new(fd, &output->identity, disk->file_seq + !!disk->writer, &writer) < 0) {
		close(fd);
		return -ENOMEM;
	}
	finish_file(output);
	disk->writer = writer;
	disk->fd = fd;
	return 0;
}

static int start_next_file(struct output *output)
{
	struct folder *folder = output->disk.folder;
	int fd = folder_create(folder), ret;

	if (fd < 0)
		return fd;
	ret = start_file(output, fd);
	if (ret < 0)
		folder_discard(folder);
	return ret;
}

static void rotate(struct output *output)
{
	int ret = start_next_file(output);

	if (ret == 0)
		return;
	note_failure(output, ret, "create the next file");
	pthread_mutex_lock(&output->lock);
	output->rotation_failed = true;
	pthread_mutex_unlock(&output->lock);
}

static void prune(struct output *output, uint64_t extra_bytes)
{
	struct disk *disk = &output->disk;
	int ret = disk->folder ? folder_prune(disk->folder, current_bytes(disk) + extra_bytes) : 0;

	if (ret < 0)
		note_failure(output, ret, "delete an old file");
}

/* Makes @header what its lane would have written, had it known of @loss. */
static void mend(struct chunk_header *header, struct lane_loss *loss)
{
	if (loss->is_untold) {
		header->flags |= CHUNK_AFTER_DROP;
		loss->whole_ns = header->whole_ns;
	}
	header->seq -= loss->chunks;
	header->from_ns = max_u64(header->from_ns, loss->whole_ns);
	header->until_ns = max_u64(header->until_ns, header->from_ns);
}

static int write_chunk(struct output *output, const struct chunk *chunk)
{
	struct disk *disk = &output->disk;
	bool is_first = !current_bytes(disk);
	struct error err;
	int ret = writer_put(disk->writer, chunk, &err);

	if (ret == 0 && is_first)
		ret = output_file_commit(&disk->file);
	if (ret < 0)
		return ret;
	if (is_first && disk->folder)
		sync_soon(output, folder_fd(disk->folder));
	if (chunk->header.until_ns >= disk->synced_ns + SYNC_INTERVAL_NS) {
		disk->synced_ns = chunk->header.until_ns;
		sync_soon(output, disk->fd);
	}
	return 0;
}

static void store(struct output *output, const struct queued_chunk *queued)
{
	struct disk *disk = &output->disk;
	struct lane_loss *loss = &disk->losses[queued->header.kind];
	struct chunk chunk = { queued->header, queued->frame };
	int ret = -disk->errnum;

	if (disk->folder && chunk.header.flags & CHUNK_KEYFRAME &&
	    (!disk->writer || (queued->starts_file && current_bytes(disk))))
		rotate(output);
	prune(output, CHUNK_HEADER_BYTES + chunk.header.frame_bytes);
	if (disk->writer) {
		mend(&chunk.header, loss);
		ret = write_chunk(output, &chunk);
		/* A failure is told again once it is over, when its record can reach the disk. */
		if (ret < 0 || disk->errnum)
			note_failure(output, ret < 0 ? ret : -disk->errnum, "write the recording");
		if (ret < 0)
			close_file(output);
		disk->errnum = -ret;
	}
	loss->is_untold = ret < 0;
	loss->chunks += ret < 0;
}

static void run_chunk(void *context, struct work *work)
{
	struct output *output = context;

	if (work) {
		store(output, container_of(work, struct queued_chunk, work));
	} else {
		if (current_bytes(&output->disk))
			prune(output, 2 * CHUNK_HEADER_BYTES); /* about an index */
		finish_file(output);
	}
	free(work);
	publish(output);
}

/* Trace chunks leave room for state, which is small and dear, and a lane's end always fits. */
static size_t queue_limit(const struct output *output, const struct chunk_header *header)
{
	if (header->flags & CHUNK_LAST)
		return SIZE_MAX;
	return header->kind == CHUNK_TRACE ? output->queue_bytes / 4 * 3 : output->queue_bytes;
}

static int enqueue(struct output *output, struct queued_chunk *queued)
{
	const struct chunk_header header = queued->header;
	bool starts_file = output->rotation_is_pending && header.flags & CHUNK_KEYFRAME;

	if (output->is_dead)
		return -EPIPE;
	queued->starts_file = starts_file;
	if (!work_queue_offer(output->chunks, &queued->work, queue_limit(output, &header))) {
		output->failure = ENOBUFS;
		output->failed_operation = "write the recording in time";
		return -ENOBUFS;
	}
	if (starts_file || !output->file_bytes) {
		output->rotation_is_pending &= !starts_file;
		output->file_start_ns = header.from_ns;
		output->file_bytes = 0;
	}
	output->file_bytes += CHUNK_HEADER_BYTES + header.frame_bytes;
	return 0;
}

static int put_chunk(struct chunk_sink *sink, const struct chunk *chunk)
{
	struct output *output = container_of(sink, struct output, sink);
	size_t size = sizeof(struct queued_chunk) + chunk->header.frame_bytes;
	struct queued_chunk *queued = malloc(size);
	int ret;

	if (!queued)
		return -ENOMEM;
	queued->work.cost = size;
	queued->header = chunk->header;
	memcpy(queued->frame, chunk->frame, chunk->header.frame_bytes);
	pthread_mutex_lock(&output->lock);
	ret = enqueue(output, queued);
	pthread_mutex_unlock(&output->lock);
	if (ret < 0)
		free(queued);
	return ret;
}

/* The current file is never deleted, so it must close well before it reaches the bound alone. */
static uint64_t rotation_bound(uint64_t rotate_at, uint64_t keep)
{
	return min_u64(rotate_at ? rotate_at : UINT64_MAX, keep ? keep / 2 : UINT64_MAX);
}

static int open_target(struct output *output, const struct output_config *config, struct error *err)
{
	struct disk *disk = &output->disk;
	int ret;

	if (output->rotates)
		ret = folder_open(config->target, config->host, config->keep, &disk->folder, err);
	else
		ret = output_file_open(&disk->file, config->target, config->force, err);
	if (ret < 0)
		return ret;
	ret = output->rotates ? start_next_file(output) : start_file(output, ret);
	return ret < 0 ? error_from_code(err, ret, "cannot write to %s", config->target) : 0;
}

static int start(struct output *output, const struct output_config *config, struct error *err)
{
	int ret;

	output->target = strdup(strcmp(config->target, "-") ? config->target : "standard output");
	if (!output->target)
		return error_nomem(err);
	ret = work_queue_new(run_sync, output, &output->syncs);
	if (ret == 0)
		ret = work_queue_new(run_chunk, output, &output->chunks);
	if (ret < 0)
		return error_from_code(err, ret, "cannot start a thread to write the recording");
	return open_target(output, config, err);
}

int output_new(const struct output_config *config, struct output **out, struct error *err)
{
	struct output *output = calloc(1, sizeof(*output));
	size_t length = strlen(config->target);
	long cpus = sysconf(_SC_NPROCESSORS_ONLN);
	int ret;

	if (!output)
		return error_nomem(err);
	pthread_mutex_init(&output->lock, NULL);
	output->sink.put = put_chunk;
	output->rotates = config->is_folder || (length && config->target[length - 1] == '/');
	output->identity = config->identity;
	output->rotate.bytes = rotation_bound(config->rotate.bytes, config->keep.bytes);
	output->rotate.ns = rotation_bound(config->rotate.ns, config->keep.ns);
	output->rotate.ns -= min_u64(output->rotate.ns / 4, ROTATE_EARLY_NS);
	output->queue_bytes = min_u64(
		QUEUE_MAX_BYTES, QUEUE_BASE_BYTES + QUEUE_BYTES_PER_CPU * (uint64_t)labs(cpus));
	output->disk.file.folder_fd = -1;
	ret = start(output, config, err);
	if (ret < 0)
		output_free(output);
	else
		*out = output;
	return ret;
}

static void stop_threads(struct output *output)
{
	work_queue_free(output->chunks);
	output->chunks = NULL;
	work_queue_free(output->syncs);
	output->syncs = NULL;
}

void output_free(struct output *output)
{
	if (!output)
		return;
	stop_threads(output);
	output_file_done(&output->disk.file, !output->written_bytes);
	folder_free(output->disk.folder);
	pthread_mutex_destroy(&output->lock);
	free(output->target);
	free(output);
}

struct chunk_sink *output_sink(struct output *output)
{
	return &output->sink;
}

bool output_wants_rotation(struct output *output, uint64_t now_ns)
{
	bool wanted;

	pthread_mutex_lock(&output->lock);
	if (!output->rotates || output->rotation_is_pending)
		wanted = false;
	else if (output->is_waiting || output->rotation_failed)
		wanted = now_ns >= output->retry_ns && (output->can_resume || !output->is_waiting);
	else
		wanted = output->file_bytes &&
			 (output->file_bytes >= output->rotate.bytes ||
			  sub_or_zero(now_ns, output->file_start_ns) >= output->rotate.ns);
	pthread_mutex_unlock(&output->lock);
	return wanted;
}

void output_rotate(struct output *output, uint64_t now_ns)
{
	pthread_mutex_lock(&output->lock);
	output->rotation_is_pending = output->rotates;
	output->rotation_failed = false;
	output->retry_ns = now_ns + RETRY_INTERVAL_NS;
	pthread_mutex_unlock(&output->lock);
}

int output_take_failure(struct output *output, const char **out_operation)
{
	int errnum;

	pthread_mutex_lock(&output->lock);
	errnum = output->failure;
	*out_operation = output->failed_operation;
	output->failure = 0;
	pthread_mutex_unlock(&output->lock);
	return errnum;
}

bool output_is_dead(struct output *output)
{
	bool is_dead;

	pthread_mutex_lock(&output->lock);
	is_dead = output->is_dead;
	pthread_mutex_unlock(&output->lock);
	return is_dead;
}

int output_finish(struct output *output, struct error *err)
{
	int errnum;

	stop_threads(output);
	errnum = output->disk.errnum;
	if (errnum && errnum != EPIPE && output->written_bytes)
		return error_set(err, -errnum,
				 "cannot write to %s: %s; what was written before can be analyzed",
				 output->target, strerror(errnum));
	if (errnum)
		return error_from_code(err, -errnum, "cannot write to %s", output->target);
	if (output->sync_failure)
		return error_from_code(err, -output->sync_failure,
				       "not all of %s may have reached the disk", output->target);
	return 0;
}

uint64_t output_written_bytes(struct output *output)
{
	uint64_t bytes;

	pthread_mutex_lock(&output->lock);
	bytes = output->written_bytes;
	pthread_mutex_unlock(&output->lock);
	return bytes;
}
