// SPDX-License-Identifier: Apache-2.0
#include "analyze/input/reel/state.h"

#include <stdlib.h>

#include "analyze/input/reel/counts.h"

/* A decoded record points to at most so many bytes for each byte of its encoding. */
#define RECORD_EXPANSION 8

struct record_block {
	struct merge_block block;
	struct record_list list;
};

static void release_records(struct merge_block *block)
{
	struct record_block *records = container_of(block, struct record_block, block);

	record_list_done(&records->list);
	free(block->runs);
	free(records);
}

static int cut_records(struct record_block *records)
{
	for (size_t i = 0; i < records->list.count; i++) {
		const struct record *record = &records->list.records[i];

		if ((!i || record->time_ns < record[-1].time_ns) &&
		    merge_block_cut(&records->block, &record->time_ns, 0) < 0)
			return -ENOMEM;
		merge_block_extend(&records->block, 1);
	}
	return 0;
}

/* Returns -EBADMSG for a damaged chunk, which it steps over. */
static int load_next(struct reel_stream *stream, struct state_cursor *cursor)
{
	struct reel_chunk *chunk = &stream->run->state.chunks[cursor->next++];
	struct record_block *records = calloc(1, sizeof(*records));
	int ret;

	if (!records)
		return error_nomem(stream->err);
	records->block.release = release_records;
	ret = reel_load_records(&cursor->loader, stream->run, chunk, &records->list, stream->err);
	if (!ret && cut_records(records) < 0)
		ret = error_nomem(stream->err);
	if (ret < 0) {
		release_records(&records->block);
		return ret;
	}
	records->block.bytes =
		records->list.count * sizeof(struct record) +
		min_u64((uint64_t)chunk->payload_bytes * RECORD_EXPANSION, MERGE_MAX_BYTES / 2);
	return merge_add(&cursor->records, &records->block, stream->err);
}

static bool must_load(const struct reel_stream *stream, const struct state_cursor *cursor)
{
	const struct reel_lane *lane = &stream->run->state;

	return cursor->next < lane->count &&
	       lane->chunks[cursor->next].due_ns < merge_next_ns(&cursor->records);
}

void state_cursor_done(struct state_cursor *cursor)
{
	merge_done(&cursor->records);
	reel_loader_done(&cursor->loader);
}

/* What was lost before chunk @index comes back with the next keyframe. */
static void hurry_to_keyframe(struct reel_stream *stream, size_t index)
{
	const struct reel_lane *lane = &stream->run->state;
	size_t keyframe = max_u64(stream->next_keyframe, index);

	while (keyframe < lane->count && !(lane->chunks[keyframe].flags & CHUNK_KEYFRAME))
		keyframe++;
	if (keyframe == stream->next_keyframe && stream->urgent_ns)
		return;
	stream->next_keyframe = keyframe;
	while (keyframe + 1 < lane->count &&
	       lane->chunks[keyframe].until_ns == lane->chunks[keyframe].from_ns &&
	       !(lane->chunks[keyframe + 1].flags & CHUNK_KEYFRAME))
		keyframe++;
	if (keyframe < lane->count)
		stream->urgent_ns = max_u64(stream->urgent_ns, lane->chunks[keyframe].until_ns + 1);
}

/* Whichever cursor comes to a damaged chunk first puts its gap on the agenda. */
static int load_or_skip(struct reel_stream *stream, struct state_cursor *cursor)
{
	size_t index = cursor->next;
	struct reel_chunk *chunk = &stream->run->state.chunks[index];
	struct agenda_item gap;
	int ret = load_next(stream, cursor);

	if (ret != -EBADMSG || chunk->gaps_known)
		return ret == -EBADMSG ? 0 : ret;
	chunk->gaps_known = true;
	gap = agenda_damage(&stream->run->state, index);
	return agenda_add(&stream->agenda, &gap, 1, stream->err);
}

int reel_lookahead_due(struct reel_stream *stream, uint64_t *due_ns)
{
	struct state_cursor *lookahead = &stream->lookahead;

	while (must_load(stream, lookahead)) {
		size_t index = lookahead->next;
		const struct reel_chunk *chunk = &stream->run->state.chunks[index];
		int ret;

		if (!index || !reel_chunk_follows_on(chunk) || chunk[-1].damaged ||
		    !lookahead->loader.file) {
			stream->last_hole_ns = chunk->from_ns;
			hurry_to_keyframe(stream, index);
		}
		ret = load_or_skip(stream, lookahead);
		if (ret < 0)
			return ret;
	}
	*due_ns = merge_next_ns(&lookahead->records);
	if (*due_ns != UINT64_MAX)
		*due_ns = *due_ns < stream->urgent_ns ?
				  0 :
				  sub_or_zero(*due_ns, MEMBERSHIP_LOOKAHEAD_NS);
	return 0;
}

int reel_player_due(struct reel_stream *stream, uint64_t *due_ns)
{
	const struct reel_lane *lane = &stream->run->state;
	struct state_cursor *player = &stream->player;

	while (must_load(stream, player) && lane->chunks[player->next].due_ns <= stream->now_ns) {
		int ret;

		lane->chunks[player->next].part->was_read = true;
		ret = load_or_skip(stream, player);
		if (ret < 0)
			return ret;
	}
	*due_ns = must_load(stream, player) ? lane->chunks[player->next].due_ns :
					      merge_next_ns(&player->records);
	return 0;
}

static bool window_is_new(const struct window_state *window, uint64_t start_ns)
{
	return !window->has_begun || start_ns > window->start_ns;
}

/* Puts on the agenda the opens and closes that @record shows to be lost. */
static int repair_windows(struct reel_stream *stream, const struct record *record)
{
	struct window_state *window = &stream->lookahead.window;
	uint64_t start_ns = min_u64(record->window.start_ns, record->time_ns);
	bool closes = record->type == RECORD_WINDOW_CLOSE;
	struct agenda_item repairs[2];
	size_t count = 0;

	if (window_is_new(window, start_ns)) {
		if (window->is_open)
			repairs[count++] = (struct agenda_item){
				min_u64(start_ns, max_u64(stream->last_hole_ns, window->start_ns)),
				AGENDA_WINDOW_CLOSE, .window = { window->start_ns, false }
			};
		if (closes || start_ns < record->time_ns)
			repairs[count++] = (struct agenda_item){ start_ns, AGENDA_WINDOW_OPEN,
								 .window = { start_ns, false } };
		*window = (struct window_state){ true, true, start_ns };
	}
	if (closes && start_ns == window->start_ns)
		window->is_open = false;
	return agenda_add(&stream->agenda, repairs, count, stream->err);
}

/* Tells membership of the pauses, and the holes in the state lane, that begin before @time_ns. */
static int foresee_breaks(struct reel_stream *stream, uint64_t time_ns)
{
	const struct reel_lane *state = &stream->run->state, *trace = &stream->run->trace;
	int ret = 0;

	while (!ret && stream->trace_checked + 1 < trace->count &&
	       trace->chunks[stream->trace_checked].until_ns < time_ns) {
		const struct reel_chunk *chunk = &trace->chunks[++stream->trace_checked];

		if (chunk->from_ns > chunk[-1].until_ns)
			ret = membership_foresee_break(
				stream->membership, chunk[-1].until_ns, chunk->from_ns,
				reel_chunk_follows_on(chunk) ? BREAK_PAUSE : BREAK_TRACE_HOLE);
	}
	while (!ret && stream->state_checked + 1 < stream->lookahead.next &&
	       state->chunks[stream->state_checked].until_ns <= time_ns) {
		const struct reel_chunk *chunk = &state->chunks[++stream->state_checked];
		uint64_t start_ns = chunk[-1].damaged ? chunk[-1].from_ns : chunk[-1].until_ns;
		uint64_t end_ns = min_u64(chunk->from_ns, max_u64(chunk->first_ns, start_ns + 1));

		if (!reel_chunk_follows_on(chunk) || chunk[-1].damaged)
			ret = membership_foresee_break(stream->membership, start_ns, end_ns,
						       BREAK_STATE_HOLE);
	}
	return ret;
}

int reel_lookahead_step(struct reel_stream *stream)
{
	const struct record *record =
		merge_peek(&stream->lookahead.records, struct record, time_ns);
	int ret = batch_flush(&stream->batch);

	if (!ret)
		ret = foresee_breaks(stream, record->time_ns);
	if (!ret)
		ret = membership_foresee(stream->membership, record);
	if (!ret && record->type == RECORD_COUNTER)
		ret = reel_setup_add_counter(&stream->setup, &record->counter, stream->err);
	if (!ret && (record->type == RECORD_WINDOW_OPEN || record->type == RECORD_WINDOW_CLOSE))
		ret = repair_windows(stream, record);
	merge_pop(&stream->lookahead.records);
	return ret < 0 ? ret : 0;
}

int reel_lookahead_to_keyframe(struct reel_stream *stream)
{
	uint64_t due_ns;
	int ret;

	hurry_to_keyframe(stream, stream->player.next);
	while (!(ret = reel_lookahead_due(stream, &due_ns)) && due_ns <= stream->now_ns)
		if ((ret = reel_lookahead_step(stream)) < 0)
			break;
	return ret;
}

int reel_player_close(struct reel_stream *stream, struct record_window window)
{
	if (!stream->player.window.is_open || stream->player.window.start_ns != window.start_ns)
		return 0;
	stream->player.window.is_open = false;
	return reel_stream_send(stream,
				(struct event){ .type = EVENT_WINDOW_CLOSE, .window = &window });
}

int reel_player_open(struct reel_stream *stream, uint64_t start_ns)
{
	struct window_state *state = &stream->player.window;
	struct record_window window = { start_ns, false };
	int ret;

	if (!window_is_new(state, start_ns))
		return 0;
	ret = reel_player_close(stream, (struct record_window){ state->start_ns, false });
	if (ret < 0)
		return ret;
	*state = (struct window_state){ true, true, start_ns };
	return reel_stream_send(stream,
				(struct event){ .type = EVENT_WINDOW_OPEN, .window = &window });
}

static int play_window(struct reel_stream *stream, const struct record *record)
{
	struct record_window window = record->window;
	int ret;

	window.start_ns = min_u64(window.start_ns, record->time_ns);
	ret = reel_player_open(stream, window.start_ns);
	return ret < 0 || record->type == RECORD_WINDOW_OPEN ? ret :
							       reel_player_close(stream, window);
}

static int find_cgroup(struct reel_stream *stream, uint32_t id, uint32_t *out)
{
	int ret = batch_flush(&stream->batch);

	*out = CGROUP_UNKNOWN;
	return ret < 0 || !id ? ret :
				membership_cgroup(stream->membership, stream->now_ns, id, out);
}

/* A reading whose window, counter or cgroup went with a damaged chunk has nowhere to go. */
static int play_counts(struct reel_stream *stream, const struct record_counts *counts)
{
	const struct record_counter *counter = intmap_get(&stream->setup.counters, counts->counter);
	struct event_sample sample;
	uint32_t cgroup;
	int ret = find_cgroup(stream, counts->cgroup, &cgroup);

	if (ret < 0 || cgroup == CGROUP_UNKNOWN || !counter || !stream->player.window.is_open)
		return ret;
	counts_to_sample(counter, counts, &sample);
	sample.cgroup = cgroup;
	return reel_stream_send(stream, (struct event){ .type = EVENT_SAMPLE, .sample = &sample });
}

static int play_cpu_stat(struct reel_stream *stream, struct record_cpu_stat stat)
{
	int ret = find_cgroup(stream, stat.cgroup, &stat.cgroup);

	if (ret < 0 || stat.cgroup == CGROUP_UNKNOWN)
		return ret;
	return reel_stream_send(stream,
				(struct event){ .type = EVENT_CPU_STAT, .cpu_stat = &stat });
}

static int play_pressure(struct reel_stream *stream, const struct record_pressure *record)
{
	static const enum event_resource resources[PRESSURE_RESOURCES] = {
		[PRESSURE_CPU] = RESOURCE_CPU,
		[PRESSURE_MEMORY] = RESOURCE_MEMORY,
		[PRESSURE_IO] = RESOURCE_IO,
	};
	struct event_pressure pressure = {
		.resource = resources[record->resource],
		.start_ns = min_u64(record->start_ns, stream->now_ns),
		.some_ns = record->some_ns,
		.full_ns = record->has_full ? record->full_ns : PRESSURE_UNKNOWN,
	};
	int ret = find_cgroup(stream, record->cgroup, &pressure.cgroup);

	if (ret < 0 || pressure.cgroup == CGROUP_UNKNOWN)
		return ret;
	return reel_stream_send(stream,
				(struct event){ .type = EVENT_PRESSURE, .pressure = &pressure });
}

static int play_info(struct reel_stream *stream, const struct record_cgroup_info *record)
{
	struct event_cgroup_info info = { .weight = record->weight,
					  .name = record->name[0] ? record->name : NULL };
	int ret = find_cgroup(stream, record->cgroup, &info.cgroup);

	if (ret < 0 || info.cgroup == CGROUP_UNKNOWN)
		return ret;
	return reel_stream_send(stream,
				(struct event){ .type = EVENT_CGROUP_INFO, .cgroup_info = &info });
}

static int play_freezer(struct reel_stream *stream, const struct record_freezer *record)
{
	struct event event = { .type = EVENT_FREEZER, .state = record->frozen };
	int ret = find_cgroup(stream, record->cgroup, &event.cgroup);

	return ret < 0 || event.cgroup == CGROUP_UNKNOWN ? ret : reel_stream_send(stream, event);
}

static int play_error(struct reel_stream *stream, const struct record_error *record)
{
	const struct record_counter *counter = intmap_get(&stream->setup.counters, record->counter);
	struct event_error error = {
		.errnum = record->errnum,
		.count = record->count,
		.event = counter ? counter->name : "",
		.operation = record->operation,
	};
	int ret = find_cgroup(stream, record->cgroup, &error.cgroup);

	if (ret < 0)
		return ret;
	return reel_stream_send(stream, (struct event){ .type = EVENT_ERROR, .error = &error });
}

static int play_fact(struct reel_stream *stream, const struct record_fact *fact)
{
	int ret = reel_setup_add_fact(&stream->setup, fact, stream->err);

	if (ret <= 0)
		return ret;
	return reel_stream_send(stream, (struct event){ .type = EVENT_FACT, .fact = fact });
}

/* The names of a cgroup's files depend on it, and every format has it in this record alone. */
static int play_tree(struct reel_stream *stream, const struct record_tree *tree)
{
	struct record_fact fact = { tree->role == TREE_NAMES ? "cgroups.version" :
							       "cgroups.cpu_version",
				    tree->version == 1 ? "1" : "2" };

	return reel_stream_send(stream, (struct event){ .type = EVENT_FACT, .fact = &fact });
}

static int play(struct reel_stream *stream, const struct record *record)
{
	switch (record->type) {
	case RECORD_FACT:
		return play_fact(stream, &record->fact);
	case RECORD_TREE:
		return play_tree(stream, &record->tree);
	case RECORD_CPU_STAT:
		return play_cpu_stat(stream, record->cpu_stat);
	case RECORD_PRESSURE:
		return play_pressure(stream, &record->pressure);
	case RECORD_CGROUP_INFO:
		return play_info(stream, &record->info);
	case RECORD_FREEZER:
		return play_freezer(stream, &record->freezer);
	case RECORD_WINDOW_OPEN:
	case RECORD_WINDOW_CLOSE:
		return play_window(stream, record);
	case RECORD_COUNTS:
		return play_counts(stream, &record->counts);
	case RECORD_ERROR:
		return play_error(stream, &record->error);
	default:
		return 0;
	}
}

int reel_player_step(struct reel_stream *stream)
{
	struct merge *records = &stream->player.records;
	int ret;

	/* What fell due was a chunk, which reel_player_due() will now load. */
	if (must_load(stream, &stream->player))
		return 0;
	ret = play(stream, merge_peek(records, struct record, time_ns));
	merge_pop(records);
	return ret;
}
