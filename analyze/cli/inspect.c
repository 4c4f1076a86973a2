// SPDX-License-Identifier: Apache-2.0
#include "analyze/cli/inspect.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "analyze/cli/command.h"
#include "analyze/input/detect.h"
#include "analyze/input/tracepoint/tracepoint.h"

#define MAX_MESSAGES 100
#define INDEX_ENTRY_BYTES 16

/* What a lane's next chunk must agree with. */
struct lane_state {
	bool is_known;
	uint64_t next_seq;
	uint64_t until_ns;
	uint64_t whole_ns;
};

struct file_walk {
	struct inspector *inspector;
	struct reader *reader;
	struct buf payload;
	struct record_list records;
	struct trace_visitor visitor;
	uint64_t oldest_ns; /* of the items in the chunk at hand */
	uint64_t whole_ns;
	uint64_t chunk_events;

	bool is_in_run;
	struct reel_identity identity;
	bool big_endian;
	struct tracepoints *tracepoints;
	struct lane_state lanes[CHUNK_TRACE + 1];

	/* Of what was one file before any were joined. */
	uint32_t file_seq;
	uint64_t file_offset;
	bool file_is_sound;
	struct buf keyframes; /* as its index should list them */
};

static printf_like(2, 3) void report_fault(struct file_walk *walk, const char *fmt, ...)
{
	struct inspected_file *file = &walk->inspector->file;
	char text[sizeof(struct error)];
	va_list args;

	walk->file_is_sound = false;
	va_start(args, fmt);
	vsnprintf(text, sizeof(text), fmt, args);
	va_end(args);
	if (++file->faults <= MAX_MESSAGES)
		message("%s: %s", file->name, text);
	else if (file->faults == MAX_MESSAGES + 1)
		message("%s: further damage is not listed", file->name);
}

/* After damage, which has been reported, a hole in the lanes is no news. */
static void forget_lanes(struct file_walk *walk)
{
	memset(walk->lanes, 0, sizeof(walk->lanes));
}

static void end_run(struct file_walk *walk)
{
	if (walk->is_in_run && walk->inspector->run_end)
		walk->inspector->run_end(walk->inspector);
	walk->is_in_run = false;
	walk->big_endian = false;
	tracepoints_free(walk->tracepoints);
	walk->tracepoints = NULL;
}

/* Notices where one of several joined files starts. They may come in any order. */
static void follow_files(struct file_walk *walk, const struct reader_item *item)
{
	const struct chunk_header *header = &item->header;
	const struct inspected_file *file = &walk->inspector->file;
	bool is_same_run = walk->is_in_run &&
			   !memcmp(&walk->identity, &header->identity, sizeof(header->identity));

	if (is_same_run && header->file_seq == walk->file_seq && !file->is_closed)
		return;
	if (!is_same_run)
		end_run(walk);
	if (!is_same_run || header->file_seq != walk->file_seq + 1) {
		forget_lanes(walk);
		walk->lanes[CHUNK_STATE].is_known = !header->file_seq && !file->faults;
		walk->lanes[CHUNK_TRACE].is_known = !header->file_seq && !file->faults;
	}
	walk->is_in_run = true;
	walk->identity = header->identity;
	walk->file_seq = header->file_seq;
	walk->file_offset = item->offset;
	walk->file_is_sound = !file->faults;
	buf_clear(&walk->keyframes);
}

static void follow_lane(struct file_walk *walk, const struct reader_item *item)
{
	const struct chunk_header *header = &item->header;
	struct lane_state *lane = &walk->lanes[header->kind];
	const char *name = inspect_kind_name(header->kind);

	if (lane->is_known && header->seq == lane->next_seq + 1)
		report_fault(walk, "%s chunk %" PRIu64 " is missing before offset %" PRIu64, name,
			     lane->next_seq, item->offset);
	else if (lane->is_known && header->seq > lane->next_seq)
		report_fault(walk,
			     "%s chunks %" PRIu64 " to %" PRIu64
			     " are missing before offset %" PRIu64,
			     name, lane->next_seq, header->seq - 1, item->offset);
	else if (lane->is_known && header->seq < lane->next_seq)
		report_fault(walk,
			     "%s chunk %" PRIu64 " at offset %" PRIu64
			     " is repeated or out of order",
			     name, header->seq, item->offset);
	else if (header->from_ns < lane->until_ns || header->whole_ns < lane->whole_ns)
		report_fault(walk,
			     "the times of the %s chunk at offset %" PRIu64
			     " contradict the one before",
			     name, item->offset);
	*lane = (struct lane_state){ true, header->seq + 1, header->until_ns, walk->whole_ns };
	if (header->flags & CHUNK_KEYFRAME) {
		buf_put_le(&walk->keyframes, item->offset - walk->file_offset, sizeof(uint64_t));
		buf_put_le(&walk->keyframes, header->from_ns, sizeof(uint64_t));
	}
}

static void note_time(struct file_walk *walk, uint64_t time_ns)
{
	walk->oldest_ns = min_u64(walk->oldest_ns, time_ns);
	walk->whole_ns = max_u64(walk->whole_ns, time_ns + 1);
}

static int learn_format(struct file_walk *walk, const char *text, struct error *err)
{
	if (!walk->tracepoints && tracepoints_new(walk->big_endian, NULL, &walk->tracepoints) < 0)
		return error_nomem(err);
	return tracepoints_add(walk->tracepoints, text, strlen(text), err);
}

static int check_state(struct file_walk *walk, struct error *err)
{
	const struct record_list *list = &walk->records;
	int ret = record_list_decode(&walk->records, walk->payload.data, walk->payload.size, err);

	for (size_t i = 0; i < list->count; i++) {
		const struct record *record = &list->records[i];

		note_time(walk, record->time_ns);
		if (record->type == RECORD_FACT && !strcmp(record->fact.key, "byte_order"))
			walk->big_endian = !strcmp(record->fact.value, "big");
	}
	for (size_t i = 0; i < list->count && ret >= 0; i++)
		if (list->records[i].type == RECORD_FORMAT)
			ret = learn_format(walk, list->records[i].format.text, err);
	return ret;
}

static const struct tracepoint_format *format_of(const struct file_walk *walk, const void *data,
						 size_t size)
{
	return walk->tracepoints ? tracepoints_format(walk->tracepoints, data, size) : NULL;
}

static int check_event(struct trace_visitor *visitor, uint32_t cpu, uint64_t time_ns,
		       const void *data, size_t size)
{
	struct file_walk *walk = container_of(visitor, struct file_walk, visitor);

	(void)cpu, (void)data, (void)size;
	note_time(walk, time_ns);
	walk->chunk_events++;
	return 0;
}

static int check_loss(struct trace_visitor *visitor, const struct trace_loss *loss)
{
	(void)visitor, (void)loss;
	return 0;
}

static int check_index(struct file_walk *walk, struct error *err)
{
	const struct buf *index = &walk->payload;

	if (walk->keyframes.failed)
		return error_nomem(err);
	if (!walk->file_is_sound || !index->size)
		return 0;
	if (index->size % INDEX_ENTRY_BYTES || index->size > walk->keyframes.size ||
	    memcmp(index->data, walk->keyframes.data, index->size) != 0)
		return error_set(err, -EBADMSG, "the index does not match the chunks before it");
	return 0;
}

/* Decodes the whole payload, so that nothing of an unsound chunk is shown. */
static int check_payload(struct file_walk *walk, const struct chunk_header *header,
			 struct error *err)
{
	int ret;

	walk->chunk_events = 0;
	walk->oldest_ns = UINT64_MAX;
	walk->whole_ns = header->whole_ns;
	walk->visitor = (struct trace_visitor){ check_event, check_loss };
	if (header->kind == CHUNK_STATE)
		ret = check_state(walk, err);
	else if (header->kind == CHUNK_TRACE)
		ret = trace_decode(walk->payload.data, walk->payload.size, &walk->visitor, err);
	else
		ret = check_index(walk, err);
	if (ret >= 0 && walk->oldest_ns < header->first_ns)
		return error_set(err, -EBADMSG, "it holds something older than its header says");
	return ret;
}

static int show_event(struct trace_visitor *visitor, uint32_t cpu, uint64_t time_ns,
		      const void *data, size_t size)
{
	struct file_walk *walk = container_of(visitor, struct file_walk, visitor);
	struct inspected_event event = { cpu, time_ns, format_of(walk, data, size), data, size };

	return walk->inspector->event(walk->inspector, &event);
}

static int show_loss(struct trace_visitor *visitor, const struct trace_loss *loss)
{
	struct inspector *inspector = container_of(visitor, struct file_walk, visitor)->inspector;

	if (inspector->loss)
		inspector->loss(inspector, loss);
	return 0;
}

static int show_chunk(struct file_walk *walk, const struct reader_item *item, struct error *err)
{
	struct inspector *inspector = walk->inspector;

	if (inspector->chunk)
		inspector->chunk(inspector, item);
	if (item->header.kind == CHUNK_STATE) {
		inspector->file.records += walk->records.count;
		for (size_t i = 0; inspector->record && i < walk->records.count; i++)
			if (inspector->record(inspector, &walk->records.records[i]) < 0)
				return error_nomem(err);
	}
	if (item->header.kind == CHUNK_TRACE) {
		inspector->file.events += walk->chunk_events;
		walk->visitor = (struct trace_visitor){ show_event, show_loss };
		if (inspector->event &&
		    trace_decode(walk->payload.data, walk->payload.size, &walk->visitor, err) < 0)
			return error_nomem(err);
	}
	return 0;
}

static int visit_chunk(struct file_walk *walk, const struct reader_item *item, struct error *err)
{
	struct inspected_file *file = &walk->inspector->file;
	int ret = reader_load(walk->reader, item, &walk->payload, err);

	follow_files(walk, item);
	file->is_closed = item->header.kind == CHUNK_INDEX;
	if (ret == 0) {
		ret = check_payload(walk, &item->header, err);
		if (ret == -EBADMSG)
			error_format_prefix(err, "the chunk at offset %" PRIu64 " is malformed",
					    item->offset);
	}
	if (ret == -EBADMSG) {
		report_fault(walk, "%s", err->text);
		forget_lanes(walk);
		return 0;
	}
	if (ret < 0)
		return ret;
	if (!file->is_closed) {
		follow_lane(walk, item);
		file->chunks++;
	}
	return show_chunk(walk, item, err);
}

static void visit_damage(struct file_walk *walk, const struct reader_item *item)
{
	if (item->type == READER_JUNK)
		report_fault(walk, "%" PRIu64 " bytes at offset %" PRIu64 " are damaged%s",
			     item->size, item->offset,
			     item->is_oversized ? ": a chunk is past " READER_LIMITS : "");
	else if (!walk->inspector->file.is_live)
		report_fault(walk, "the file is cut short inside the chunk at offset %" PRIu64,
			     item->offset);
	forget_lanes(walk);
}

static int visit_items(struct file_walk *walk, struct error *err)
{
	struct reader_item item;
	int ret = 0;

	while (ret >= 0 && !ferror(stdout) && (ret = reader_next(walk->reader, &item, err)) > 0) {
		if (item.type == READER_CHUNK)
			ret = visit_chunk(walk, &item, err);
		else
			visit_damage(walk, &item);
	}
	return ret;
}

static int walk_file(struct inspector *inspector, int fd, const char *damage, struct error *err)
{
	struct file_walk walk = { .inspector = inspector };
	int ret = reader_new(fd, &walk.reader);

	if (ret < 0)
		return error_from_code(err, ret, "cannot read");
	inspector->file.size_bytes = reader_size_bytes(walk.reader);
	inspector->file.is_live = reader_is_live(walk.reader);
	ret = visit_items(&walk, err);
	if (ret >= 0 && damage)
		report_fault(&walk, "at offset %" PRIu64 ": %s", inspector->file.size_bytes,
			     damage);
	end_run(&walk);
	if (ret >= 0 && inspector->file_end)
		inspector->file_end(inspector);
	buf_done(&walk.keyframes);
	buf_done(&walk.payload);
	record_list_done(&walk.records);
	reader_free(walk.reader);
	return ret;
}

static int inspect_file(struct inspector *inspector, const char *path, struct error *err)
{
	const struct foreign_kind *kind = NULL;
	struct infile *file = NULL;
	int ret = infile_open(path, &file, err), fd = -1;
	bool is_copy;

	if (ret == 0)
		ret = detect(file, &kind, err);
	if (ret == 0 && kind)
		ret = error_set(err, -ENOEXEC,
				"%s is %s, not a .reel recording; perfreel analyze reads it",
				infile_name(file), kind->name);
	if (ret == 0)
		ret = infile_take_fd(file, &fd, &is_copy, err);
	if (ret == 0) {
		inspector->file =
			(struct inspected_file){ .name = strcmp(path, "-") ? path : "stdin" };
		ret = walk_file(inspector, fd, infile_damage(file), err);
		if (ret < 0)
			error_format_prefix(err, "%s", inspector->file.name);
		close(fd);
	}
	infile_free(file);
	return ret;
}

int inspect_files(struct inspector *inspector, char *const *paths, int count)
{
	int status = STATUS_OK;

	for (int i = 0; i < count; i++) {
		struct error err;

		if (inspect_file(inspector, paths[i], &err) < 0) {
			message("%s", err.text);
			status = STATUS_FAILURE;
		} else if (inspector->file.faults && status == STATUS_OK) {
			status = STATUS_DAMAGED;
		}
	}
	return status;
}

int inspect_parse(int argc, char **argv, const char *help, const struct option *options,
		  struct error *err)
{
	static const struct option only_help[] = { INSPECT_HELP_OPTION, { 0 } };
	int opt;

	while ((opt = getopt_long(argc, argv, ":h", options ? options : only_help, NULL)) != -1) {
		if (opt == 'h') {
			fputs(help, stdout);
			return STATUS_OK;
		}
		if (opt)
			return command_bad_option(err, argv, opt);
	}
	return optind < argc ? -1 : command_usage(err, argv[0], "name a recording, or - for stdin");
}

const char *inspect_kind_name(enum chunk_kind kind)
{
	return kind == CHUNK_STATE ? "state" : kind == CHUNK_TRACE ? "trace" : "index";
}

const char *inspect_loss_name(enum loss_reason reason)
{
	static const char *const names[] = {
		[LOSS_RING_FULL] = "ring_full",
		[LOSS_CPU_UNTRACED] = "cpu_untraced",
		[LOSS_READ_FAILED] = "read_failed",
		[LOSS_STALLED] = "stalled",
	};

	return reason < ARRAY_SIZE(names) && names[reason] ? names[reason] : "unknown";
}

const char *inspect_file_state(const struct inspected_file *file)
{
	return file->is_live ? "still being written" : file->is_closed ? "closed" : "not closed";
}

struct id_text inspect_id(const uint8_t id[REEL_ID_BYTES])
{
	struct id_text text;

	for (size_t i = 0; i < REEL_ID_BYTES; i++)
		snprintf(text.s + 2 * i, 3, "%02x", id[i]);
	return text;
}
