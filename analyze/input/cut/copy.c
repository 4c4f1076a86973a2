// SPDX-License-Identifier: Apache-2.0
/*
 * Chunks keep their numbers, their times and their files, as if those were joined with cat. So the
 * cut has the pauses, the drops and the damage of the original, for the same reasons.
 */
#include "analyze/input/cut/copy.h"

#include "analyze/input/cut/redact_state.h"
#include "analyze/input/cut/redact_trace.h"
#include "analyze/input/reel/setup.h"
#include "format/writer.h"

struct copier {
	const struct copy_order *order;
	struct error *err;
	uint64_t *size_bytes;
	struct reel_loader loader;
	struct record_encoder records;
	struct trace_redactor *redactor;
	bool has_stated; /* the excerpt's facts */

	struct lane *compressor;
	struct chunk_sink sink;
	struct chunk_header header; /* of the chunk that is being compressed */
	struct writer *writer;
	uint32_t file_seq;
	uint32_t file_shift;
	int write_status;
};

static int end_file(struct copier *copier, bool with_index)
{
	int ret = copier->writer && with_index ? writer_finish(copier->writer, copier->err) : 0;

	*copier->size_bytes += copier->writer ? writer_size_bytes(copier->writer) : 0;
	writer_free(copier->writer);
	copier->writer = NULL;
	return ret;
}

static int enter_file(struct copier *copier, uint32_t file_seq)
{
	const struct copy_order *order = copier->order;
	int ret;

	if (copier->writer && copier->file_seq == file_seq)
		return 0;
	ret = end_file(copier, true);
	copier->file_seq = file_seq;
	if (!ret && writer_new(order->fd, &order->identity, file_seq + copier->file_shift,
			       &copier->writer) < 0)
		ret = error_nomem(copier->err);
	return ret;
}

/* Takes only the frame from the lane, which would number the chunks anew. */
static int put_frame(struct chunk_sink *sink, const struct chunk *compressed)
{
	struct copier *copier = container_of(sink, struct copier, sink);
	struct chunk chunk = { copier->header, compressed->frame };

	chunk.header.items = compressed->header.items;
	chunk.header.payload_bytes = compressed->header.payload_bytes;
	chunk.header.frame_bytes = compressed->header.frame_bytes;
	return copier->write_status = writer_put(copier->writer, &chunk, copier->err);
}

static int put_junk(struct copier *copier)
{
	static const uint8_t zeros[CHUNK_HEADER_BYTES];
	int ret = write_all(copier->order->fd, zeros, sizeof(zeros));

	*copier->size_bytes += sizeof(zeros);
	return ret < 0 ? error_from_code(copier->err, ret, "cannot write") : 0;
}

/* Adds the excerpt's facts at the time of the chunk's last record. */
static int state_excerpt(struct copier *copier, const struct reel_chunk *chunk)
{
	struct record_encoder *records = &copier->records;

	copier->has_stated = true;
	return reel_excerpt_encode(&copier->order->excerpt,
				   records->payload.size ? records->previous_ns : chunk->first_ns,
				   records);
}

/* This and load_trace() fill @batch. They return -EBADMSG once the damage is reported. */
static int load_state(struct copier *copier, struct reel_chunk *chunk, struct lane_batch *batch)
{
	struct redaction *redaction = copier->order->redaction;
	const struct buf *payload = &copier->loader.payload;
	struct record_encoder *records = &copier->records;
	struct record_list list = { 0 };
	int ret = reel_load_records(&copier->loader, copier->order->run, chunk, &list, copier->err);

	if (ret < 0)
		goto out;
	if (redaction) {
		ret = redact_records(redaction, &list, payload->size, records);
	} else {
		record_encoder_clear(records);
		buf_put(&records->payload, payload->data, payload->size);
		records->items = chunk->items;
	}
	if (!ret && (chunk->flags & CHUNK_KEYFRAME || !copier->has_stated))
		ret = state_excerpt(copier, chunk);
	if (ret < 0 || records->payload.failed)
		ret = error_nomem(copier->err);
	*batch = (struct lane_batch){ records->payload.data, records->payload.size,
				      .items = records->items };
out:
	record_list_done(&list);
	return ret;
}

static int load_trace(struct copier *copier, struct reel_chunk *chunk, struct lane_batch *batch)
{
	const struct buf *payload = &copier->loader.payload;
	int ret = reel_loader_load(&copier->loader, copier->order->run, chunk, copier->err);

	*batch = (struct lane_batch){ payload->data, payload->size, .items = chunk->items };
	if (ret < 0 || !copier->redactor)
		return ret;
	ret = trace_redactor_run(copier->redactor, batch, copier->err);
	if (ret == -EBADMSG)
		reel_run_damage(copier->order->run, chunk, copier->err->text);
	return ret;
}

static struct chunk_header header_of(const struct lane_selection *part, size_t index, bool is_state)
{
	const struct reel_chunk *chunk = &part->lane->chunks[index];
	struct chunk_header header = {
		.kind = is_state ? CHUNK_STATE : CHUNK_TRACE,
		.flags = chunk->flags,
		.seq = chunk->seq,
		.from_ns = chunk->from_ns,
		.until_ns = chunk->until_ns,
		.first_ns = chunk->stated_first_ns,
		.whole_ns = chunk->whole_ns,
		.wall_offset_ns = chunk->wall_offset_ns,
	};

	if (!index || index != part->first)
		return header;
	/* What came before is left out, and a seek starts at a keyframe's first record.
	 */
	header.flags &= ~CHUNK_AFTER_DROP;
	if (is_state)
		header.from_ns = min_u64(max_u64(header.from_ns, header.first_ns), header.until_ns);
	return header;
}

static int copy_chunk(struct copier *copier, const struct lane_selection *part, size_t index)
{
	/* An unfinished varint, which is malformed in either lane. */
	static const uint8_t damaged[] = { 0xff };
	bool is_state = part == &copier->order->selection.state;
	struct reel_chunk *chunk = &part->lane->chunks[index];
	struct lane_batch batch;
	int ret = is_state ? load_state(copier, chunk, &batch) : load_trace(copier, chunk, &batch);

	if (ret == -EBADMSG)
		batch = (struct lane_batch){ damaged, sizeof(damaged), .items = chunk->items };
	else if (ret < 0)
		return ret;
	copier->header = header_of(part, index, is_state);
	ret = enter_file(copier, chunk->file_seq);
	if (!ret && index == part->first && part->junk_before)
		ret = put_junk(copier);
	if (ret < 0)
		return ret;
	ret = lane_put(copier->compressor, &batch);
	if (ret < 0 && !copier->write_status)
		return error_from_code(copier->err, ret, "cannot copy a chunk of %s",
				       chunk->part->file->path);
	return !ret && index + 1 == part->end && part->junk_after ? put_junk(copier) : ret;
}

static bool was_written_first(const struct reel_chunk *a, const struct reel_chunk *b)
{
	return a->file_seq != b->file_seq ? a->file_seq < b->file_seq : a->offset < b->offset;
}

static int copy_chunks(struct copier *copier)
{
	const struct selection *selection = &copier->order->selection;
	const struct lane_selection *state = &selection->state, *trace = &selection->trace;
	size_t i = state->first, j = trace->first;
	int ret = 0;

	/* A lane that starts late in a run's first file would seem to have lost its head. */
	copier->file_shift = i || j;
	while (!ret && (i < state->end || j < trace->end)) {
		if (j == trace->end ||
		    (i < state->end &&
		     was_written_first(&state->lane->chunks[i], &trace->lane->chunks[j])))
			ret = copy_chunk(copier, state, i++);
		else
			ret = copy_chunk(copier, trace, j++);
	}
	if (!ret && !trace->end && trace->junk_after)
		ret = put_junk(copier);
	return ret ?: end_file(copier, selection->is_closed);
}

static int start_redactor(struct copier *copier, struct reel_setup *setup, struct names *names)
{
	int ret = names ? reel_setup_read(setup, copier->order->run, names, copier->err) :
			  error_nomem(copier->err);

	if (ret < 0)
		return ret;
	copier->redactor =
		trace_redactor_new(copier->order->redaction, setup->tracepoints, setup->big_endian);
	return copier->redactor ? 0 : error_nomem(copier->err);
}

int copy_run(const struct copy_order *order, uint64_t *size_bytes, struct error *err)
{
	struct copier copier = { order, err, size_bytes, .sink.put = put_frame };
	struct reel_setup setup = { 0 };
	struct names *names = order->redaction ? names_new() : NULL;
	int ret = order->redaction ? start_redactor(&copier, &setup, names) : 0;

	if (!ret && lane_new(CHUNK_STATE, &copier.sink, &copier.compressor) < 0)
		ret = error_nomem(err);
	if (!ret)
		ret = copy_chunks(&copier);
	if (!ret && order->redaction && order->redaction->standins.failed)
		ret = error_nomem(err);
	writer_free(copier.writer);
	lane_free(copier.compressor);
	trace_redactor_free(copier.redactor);
	record_encoder_done(&copier.records);
	reel_loader_done(&copier.loader);
	reel_setup_done(&setup);
	names_free(names);
	return ret;
}
