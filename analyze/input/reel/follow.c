// SPDX-License-Identifier: Apache-2.0
#include "analyze/input/reel/follow.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analyze/input/reel/folder.h"

#define POLL_US 100000
/* A recorder seals a chunk each second. */
#define MAX_IDLE_POLLS 20
/* About half an hour. Whatever a replay keeps of cgroups and names that are gone ends with it. */
#define MAX_CHUNKS 4096

static void skip_taken(struct reel_follower *follower, const struct reel_lane *lane)
{
	const struct reel_chunk *last = lane->count ? &lane->chunks[lane->count - 1] : NULL;

	if (last && last->part == follower->part)
		follower->offset = max_u64(follower->offset, last->offset + last->size);
}

bool reel_follower_init(struct reel_follower *follower, struct reel_run *run)
{
	*follower = (struct reel_follower){ .run = run, .part = run->parts };
	while (follower->part->next)
		follower->part = follower->part->next;
	skip_taken(follower, &run->state);
	skip_taken(follower, &run->trace);
	return !reel_lane_has_ended(&run->state) && !follower->part->has_junk &&
	       follower->part->file->fd < 0;
}

static bool comes_next(const struct reel_run *run, const struct chunk_header *header,
		       uint64_t played_ns)
{
	const struct reel_lane *lane = header->kind == CHUNK_STATE ? &run->state : &run->trace;

	if (memcmp(&header->identity, &run->identity, sizeof(run->identity)) != 0)
		return false;
	return header->kind == CHUNK_INDEX ||
	       (lane->count && header->seq == lane->chunks[lane->count - 1].seq + 1 &&
		min_u64(header->first_ns, header->from_ns) >= played_ns);
}

/* Returns 1 at the end of what is whole, 0 at something that does not come next, or -errno. */
static int take_chunks(struct reel_follower *follower, struct reel_file *file,
		       struct reader *reader, uint64_t played_ns, struct error *err)
{
	struct reader_item item;
	int ret;

	reader_seek(reader, file == follower->part->file ? follower->offset : 0);
	while ((ret = reader_next(reader, &item, err)) > 0) {
		if (item.type == READER_CUT && reader_is_live(reader))
			return 1;
		if (item.type != READER_CHUNK ||
		    !comes_next(follower->run, &item.header, played_ns))
			return 0;
		if (file != follower->part->file) {
			follower->part->next = reel_part_new(file);
			if (!follower->part->next)
				return error_nomem(err);
			follower->part = follower->part->next;
		}
		if (reel_run_append_chunk(follower->run, follower->part, &item) < 0)
			return error_nomem(err);
		follower->offset = item.offset + item.size;
		follower->chunks++;
	}
	return ret < 0 ? error_prefix(err, ret, "%s", file->path) : 1;
}

/* Returns as take_chunks() does. */
static int read_file(struct reel_follower *follower, struct reel_file *file, uint64_t played_ns,
		     bool *is_live, struct error *err)
{
	int fd = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK), ret = 0;
	struct reader *reader;
	struct stat st;

	/* --keep may have deleted it. */
	if (fd < 0)
		return errno == ENOENT ? 0 : error_from_errno(err, "cannot open %s", file->path);
	if (!fstat(fd, &st) && st.st_dev == file->device && st.st_ino == file->inode) {
		ret = reader_new(fd, &reader);
		if (ret < 0) {
			ret = error_from_code(err, ret, "cannot read %s", file->path);
		} else {
			*is_live = reader_is_live(reader);
			ret = take_chunks(follower, file, reader, played_ns, err);
			reader_free(reader);
		}
	}
	close(fd);
	return ret;
}

static int read_next_file(struct reel_follower *follower, uint64_t played_ns, struct error *err)
{
	struct reel_folder folder = { 0 };
	const struct reel_folder_entry *next;
	struct reel_file *file;
	bool is_live;
	int ret = reel_folder_list_after(&folder, follower->part->file->path, err);

	if (ret < 0 || !folder.count) {
		reel_folder_done(&folder);
		return ret < 0 ? ret : 1;
	}
	next = &folder.entries[0];
	file = reel_file_new(next->path, &next->stat);
	ret = file ? read_file(follower, file, played_ns, &is_live, err) : error_nomem(err);
	if (file)
		reel_file_put(file);
	reel_folder_done(&folder);
	return ret;
}

int reel_follower_poll(struct reel_follower *follower, uint64_t played_ns, struct error *err)
{
	struct reel_run *run = follower->run;
	size_t before = follower->chunks;
	bool is_live = false;
	int ret = read_file(follower, follower->part->file, played_ns, &is_live, err);

	if (ret > 0 && !is_live && follower->chunks == before)
		ret = read_next_file(follower, played_ns, err);
	if (follower->chunks != before) {
		follower->idle_polls = 0;
		reel_lane_schedule(&run->state);
		reel_lane_schedule(&run->trace);
	} else if (ret > 0) {
		follower->idle_polls++;
		usleep(POLL_US);
	}
	return ret <= 0 ? ret :
			  !reel_lane_has_ended(&run->state) && follower->chunks < MAX_CHUNKS &&
				  follower->idle_polls < MAX_IDLE_POLLS;
}
