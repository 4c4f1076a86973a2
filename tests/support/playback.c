// SPDX-License-Identifier: Apache-2.0
#include "tests/support/playback.h"

#include <fcntl.h>
#include <glob.h>
#include <stdlib.h>
#include <unistd.h>

#include "format/reader.h"
#include "tests/support/suite.h"

static int on_event(struct trace_visitor *visitor, uint32_t cpu, uint64_t time_ns, const void *data,
		    size_t size)
{
	struct playback *playback = container_of(visitor, struct playback, visitor);
	uint64_t serial = UINT64_MAX;

	if (size >= 16)
		memcpy(&serial, (const char *)data + 8, sizeof(serial));
	if (serial >= playback->host->switch_count || playback->host->switches[serial].cpu != cpu ||
	    playback->times_ns[serial])
		ck_abort_msg("an event was made up or doubled");
	if (time_ns < playback->floor_ns)
		ck_abort_msg("an event came after its time was vouched for");
	playback->times_ns[serial] = time_ns;
	playback->events++;
	return 0;
}

static int on_loss(struct trace_visitor *visitor, const struct trace_loss *loss)
{
	struct playback *playback = container_of(visitor, struct playback, visitor);

	ck_assert_uint_lt(playback->loss_count, PLAYBACK_MAX);
	ck_assert_uint_ge(loss->start_ns, playback->floor_ns);
	playback->losses[playback->loss_count++] = *loss;
	playback->lost_events += loss->events;
	return 0;
}

static void add_chunk(struct playback *playback, const struct chunk_header *header,
		      const struct buf *payload)
{
	size_t at = playback->chunk_count++;
	struct error err;

	ck_assert_uint_lt(at, PLAYBACK_MAX);
	playback->chunks[at] = *header;
	if (header->kind == CHUNK_STATE)
		assert_ok(record_list_decode(&playback->lists[at], payload->data, payload->size,
					     &err),
			  err);
	if (header->kind == CHUNK_TRACE) {
		assert_ok(trace_decode(payload->data, payload->size, &playback->visitor, &err),
			  err);
		playback->vouched_ns += header->until_ns - header->from_ns;
		playback->floor_ns = header->until_ns;
	}
}

static void add_file(struct playback *playback, const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC), ret;
	struct buf payload = { 0 };
	struct reader_item item;
	struct reader *reader;
	struct error err;

	ck_assert_int_eq(reader_new(fd, &reader), 0);
	while ((ret = reader_next(reader, &item, &err)) > 0) {
		ck_assert_int_eq(item.type, READER_CHUNK);
		assert_ok(reader_load(reader, &item, &payload, &err), err);
		add_chunk(playback, &item.header, &payload);
	}
	assert_ok(ret, err);
	reader_free(reader);
	buf_done(&payload);
	close(fd);
}

struct playback *playback_new(const struct fake_host *host, const char *paths)
{
	struct playback *playback = calloc(1, sizeof(*playback));
	glob_t found;

	ck_assert_ptr_nonnull(playback);
	playback->visitor = (struct trace_visitor){ on_event, on_loss };
	playback->host = host;
	playback->times_ns = calloc(host->switch_count + 1, sizeof(*playback->times_ns));
	ck_assert_int_eq(glob(paths, 0, NULL, &found), 0);
	for (size_t i = 0; i < found.gl_pathc; i++)
		add_file(playback, found.gl_pathv[i]);
	globfree(&found);
	return playback;
}

void playback_free(struct playback *playback)
{
	for (size_t i = 0; i < playback->chunk_count; i++)
		record_list_done(&playback->lists[i]);
	free(playback->times_ns);
	free(playback);
}

const struct record *playback_record(const struct playback *playback, enum record_type type,
				     size_t nth)
{
	for (const struct record_list *list = playback->lists;
	     list < playback->lists + playback->chunk_count; list++)
		for (size_t i = 0; i < list->count; i++)
			if (list->records[i].type == type && !nth--)
				return &list->records[i];
	return NULL;
}

size_t playback_count(const struct playback *playback, enum record_type type)
{
	size_t count = 0;

	while (playback_record(playback, type, count))
		count++;
	return count;
}

const char *playback_fact(const struct playback *playback, const char *key)
{
	const struct record *record;

	for (size_t i = 0; (record = playback_record(playback, RECORD_FACT, i)); i++)
		if (!strcmp(record->fact.key, key))
			return record->fact.value;
	return NULL;
}

size_t playback_errors(const struct playback *playback, const char *operation)
{
	const struct record *record;
	size_t count = 0;

	for (size_t i = 0; (record = playback_record(playback, RECORD_ERROR, i)); i++)
		if (!strcmp(record->error.operation, operation))
			count += record->error.count;
	return count;
}

static bool is_vouched(const struct playback *playback, uint64_t time_ns, uint64_t tolerance_ns)
{
	for (size_t i = 0; i < playback->chunk_count; i++)
		if (playback->chunks[i].kind == CHUNK_TRACE &&
		    time_ns >= playback->chunks[i].from_ns + tolerance_ns &&
		    time_ns + tolerance_ns < playback->chunks[i].until_ns)
			return true;
	return false;
}

/* A chunk's newest events are vouched for by the next, which a failed write may have taken. */
static bool is_stranded(const struct playback *playback, uint64_t time_ns)
{
	const struct chunk_header *before = NULL;

	for (const struct chunk_header *chunk = playback->chunks;
	     chunk < playback->chunks + playback->chunk_count; chunk++) {
		if (chunk->kind != CHUNK_TRACE)
			continue;
		if (before && chunk->from_ns > time_ns)
			return chunk->seq != before->seq + 1 || chunk->flags & CHUNK_AFTER_DROP;
		before = chunk->from_ns <= time_ns ? chunk : NULL;
	}
	return before && !(before->flags & CHUNK_LAST);
}

static bool is_lost(const struct playback *playback, const struct fake_switch *event,
		    uint64_t tolerance_ns)
{
	for (size_t i = 0; i < playback->loss_count; i++)
		if (playback->losses[i].cpu == event->cpu &&
		    event->time_ns + tolerance_ns >= playback->losses[i].start_ns &&
		    event->time_ns <= playback->losses[i].end_ns + tolerance_ns)
			return true;
	return false;
}

void playback_check_trace(const struct playback *playback, uint64_t tolerance_ns)
{
	const char *resolution = playback_fact(playback, "trace_resolution_ns");

	if (resolution)
		tolerance_ns += strtoull(resolution, NULL, 10) - 1;
	for (size_t i = 0; i < playback->host->switch_count; i++) {
		const struct fake_switch *event = &playback->host->switches[i];
		uint64_t time_ns = playback->times_ns[i];

		if (is_lost(playback, event, tolerance_ns))
			continue;
		if (!time_ns && is_vouched(playback, event->time_ns, tolerance_ns))
			ck_abort_msg("switch %zu on CPU %u was lost silently", i, event->cpu);
		if (time_ns && max_u64(time_ns, event->time_ns) - min_u64(time_ns, event->time_ns) >
				       tolerance_ns)
			ck_abort_msg("switch %zu has the wrong time", i);
		if (time_ns && !is_vouched(playback, time_ns, 0) && !is_stranded(playback, time_ns))
			ck_abort_msg("switch %zu lies outside the trace", i);
	}
}
