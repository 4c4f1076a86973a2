// SPDX-License-Identifier: Apache-2.0
#include "analyze/input/trace_dat/trace_dat.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "analyze/input/foreign/send.h"
#include "analyze/input/io/decoder.h"
#include "analyze/input/trace_dat/child.h"
#include "analyze/input/trace_dat/spawner.h"
#include "analyze/input/tracepoint/tracepoint.h"

#define MAGIC "\x17\x08\x44tracing"
#define TYPICAL_RECORD_BYTES 50
#define TYPICAL_COMPRESSION 5

struct dat_file {
	int copy_fd; /* of a pipe or of a compressed file; -1 where the path opens it again */
	bool big_endian;
	struct dat_message first_record;
};

struct reading_dat {
	struct trace *trace;
	struct tracepoints *tracepoints;
	uint64_t bad_records, bad_pages;
	uint64_t whole_ns; /* up to when every CPU could be read */
	struct dat_child child;
};

static bool dat_recognizes(struct cursor head)
{
	return cursor_left(&head) > strlen(MAGIC) && memcmp(head.at, MAGIC, strlen(MAGIC)) == 0;
}

static int start_child(struct foreign *foreign, struct dat_child *child, struct error *err)
{
	const struct dat_file *dat = foreign->state;
	const char *path = foreign->input.info.path;
	int fd = dat->copy_fd >= 0 ? dat->copy_fd : open(path, O_RDONLY | O_CLOEXEC);
	int ret = fd < 0 ? error_from_errno(err, "cannot read %s again", path) :
			   dat_child_start(child, fd, err);

	if (fd >= 0 && fd != dat->copy_fd)
		close(fd);
	return ret;
}

static bool counts_nanoseconds(const char *clock)
{
	static const char *const others[] = { "counter", "uptime", "x86-tsc", "ppc-tb" };

	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		if (strcmp(clock, others[i]) == 0)
			return false;
	return true;
}

static int refuse_unreadable(const char *path, struct error *err)
{
	return error_set(err, -EBADMSG,
			 "%s is a trace.dat that is damaged or cut short, or whose version or "
			 "compression libtracecmd lacks; where trace-cmd can read it, pipe in: "
			 "trace-cmd report -t -i %s",
			 path, path);
}

static int read_start(struct foreign *foreign, struct dat_child *child, struct error *err)
{
	struct dat_file *dat = foreign->state;
	const char *path = foreign->input.info.path;

	if (!dat_child_next(child))
		return refuse_unreadable(path, err);
	sscanf(child->payload, "%*s %255s %255s", foreign->host, foreign->kernel);
	if (dat_child_next(child) && !counts_nanoseconds(child->payload))
		return error_set(err, -EBADMSG,
				 "%s has the clock %.16s, which does not count nanoseconds; "
				 "give trace-cmd record the flag -C mono",
				 path, child->payload);
	dat->big_endian = child->message.value;
	while (dat_child_next(child) && child->message.kind != DAT_RECORD)
		;
	dat->first_record = child->message;
	return 0;
}

/* All the files of one kernel begin alike, so the first record identifies the run. */
static int dat_open(struct foreign *foreign, struct cursor *head, struct error *err)
{
	struct dat_file *dat = calloc(1, sizeof(*dat));
	bool is_copy = true, may_be_compressed = head->at[strlen(MAGIC)] != '6';
	struct dat_child child = { 0 };
	int ret;

	if (!dat)
		return error_nomem(err);
	foreign->state = dat;
	dat->copy_fd = -1;
	if (spawner_get() < 0)
		return error_from_errno(err, DAT_CANNOT_START);
	ret = infile_take_fd(foreign->file, &dat->copy_fd, &is_copy, err);
	if (!is_copy) {
		close(dat->copy_fd);
		dat->copy_fd = -1;
	}
	if (ret == 0)
		ret = start_child(foreign, &child, err);
	if (ret == 0)
		ret = read_start(foreign, &child, err);
	dat_child_stop(&child);
	*head = cursor_over(&dat->first_record, sizeof(dat->first_record));
	foreign->size_hint = infile_size_hint(foreign->file);
	foreign->input.info.events = foreign->size_hint *
				     (may_be_compressed ? TYPICAL_COMPRESSION : 1) /
				     TYPICAL_RECORD_BYTES;
	return ret;
}

static void break_cpu(struct reading_dat *reading)
{
	if (reading->child.message.cpu < LIMIT_CPUS)
		trace_break_cpu(reading->trace, reading->child.message.cpu);
	else
		trace_break(reading->trace);
}

static int skip_bad_record(struct reading_dat *reading)
{
	reading->bad_records++;
	break_cpu(reading);
	return 0;
}

/* Without a print fmt, prev_state is read as that of text is. */
static void take_prev_state(struct reading_dat *reading, struct sched_item *item)
{
	const struct dat_child *child = &reading->child;
	const struct tracepoint_format *format =
		tracepoints_format(reading->tracepoints, child->payload, child->message.size);
	struct field_value value;

	if (tracepoint_field_read(format, tracepoint_format_field(format, "prev_state"),
				  child->payload, child->message.size, &value))
		item_set_prev_state(item, value.number);
}

static int read_record(struct reading_dat *reading)
{
	const struct dat_message *message = &reading->child.message;
	struct sched_item item = { .event = { message->value, .cpu = (uint16_t)message->cpu } };
	struct tracepoint_note note;
	int ret = TRACEPOINT_IGNORED;

	/* Time never goes back within a ring. */
	if (message->cpu >= LIMIT_CPUS || message->value >= LIMIT_TIME_NS ||
	    message->value + NS_PER_MS < reading->trace->cpus[message->cpu].last_ns)
		return skip_bad_record(reading);
	if (message->size)
		ret = tracepoints_decode(reading->tracepoints, reading->child.payload,
					 message->size, &item.event, &note);
	if (ret < 0)
		return skip_bad_record(reading);
	if (ret != TRACEPOINT_EVENT)
		return trace_saw(reading->trace, message->cpu, message->value);
	if (item.event.type == EVENT_SWITCH)
		take_prev_state(reading, &item);
	/* As in text, whether sched_waking stands in is settled at the end. */
	if (item.event.type == EVENT_WAKING) {
		item.event.type = EVENT_WAKEUP;
		item.event.state = WAKEUP_WAKING;
	}
	return trace_add(reading->trace, &item);
}

static int read_message(struct reading_dat *reading)
{
	const struct dat_message *message = &reading->child.message;
	struct trace *trace = reading->trace;
	int ret;

	switch (message->kind) {
	case DAT_BUFFER:
		return trace_restart(trace);
	case DAT_FORMAT:
		ret = tracepoints_add(reading->tracepoints, reading->child.payload, message->size,
				      trace->err);
		return ret < 0 ? error_prefix(trace->err, ret, "%s", trace->source.path) : 0;
	case DAT_RECORD:
		return read_record(reading);
	case DAT_LOST:
		if (message->cpu < LIMIT_CPUS)
			trace_lose(trace, message->cpu, message->value);
		return 0;
	case DAT_BROKEN:
		reading->bad_pages += message->value;
		break_cpu(reading);
		return 0;
	case DAT_CUT:
		foreign_damage(trace->foreign, 0, "the later events of CPU %u cannot be read",
			       message->cpu);
		reading->whole_ns = min_u64(reading->whole_ns, message->value);
		return 0;
	default:
		return 0;
	}
}

static int read_messages(struct reading_dat *reading)
{
	struct trace *trace = reading->trace;
	struct dat_child *child = &reading->child;
	uint64_t most_bytes =
		DECODER_ALLOWANCE_BYTES + trace->foreign->size_hint * DECODER_MAX_RATIO;
	int ret = 0;

	while (ret == 0 && dat_child_next(child) && child->message.kind != DAT_END) {
		if (child->bytes_read > most_bytes)
			return error_set(trace->err, -EFBIG,
					 "%s expands more than %d times, as no real trace does",
					 trace->source.path, DECODER_MAX_RATIO);
		ret = read_message(reading);
	}
	if (ret == 0 && child->message.kind != DAT_END) {
		if (!trace->source.switches)
			return refuse_unreadable(trace->source.path, trace->err);
		foreign_damage(trace->foreign, 0,
			       "libtracecmd failed in it; it was read up to there");
		trace_break(trace);
	}
	if (reading->bad_records)
		foreign_damage(trace->foreign, 0, "%" PRIu64 " corrupt records were skipped",
			       reading->bad_records);
	if (reading->bad_pages)
		foreign_damage(trace->foreign, 0, "%" PRIu64 " of its pages %s blank or corrupt",
			       reading->bad_pages, reading->bad_pages == 1 ? "is" : "are");
	if (ret == 0 && reading->whole_ns < trace->source.end_ns)
		ret = trace_lose_tail(trace, GAP_DAMAGED, reading->whole_ns, 0);
	return ret;
}

static int dat_run(struct foreign *foreign, struct sink *sink, struct error *err)
{
	const struct dat_file *dat = foreign->state;
	struct reading_dat reading = { .trace = trace_new(foreign, sink, err),
				       .whole_ns = UINT64_MAX };
	int ret;

	if (!reading.trace ||
	    tracepoints_new(dat->big_endian, sink->names, &reading.tracepoints) < 0)
		ret = error_nomem(err);
	else
		ret = start_child(foreign, &reading.child, err);
	if (ret == 0) {
		reading.trace->reports_overwrites = true;
		tracepoints_set_release(reading.tracepoints, foreign->kernel);
		ret = read_messages(&reading);
	}
	dat_child_stop(&reading.child);
	if (ret == 0)
		ret = trace_send(reading.trace, TRACE_CMD_REMEDY);
	tracepoints_free(reading.tracepoints);
	trace_free(reading.trace);
	return ret;
}

static void dat_done(struct foreign *foreign)
{
	struct dat_file *dat = foreign->state;

	if (!dat)
		return;
	if (dat->copy_fd >= 0)
		close(dat->copy_fd);
	spawner_put();
	free(dat);
}

const struct foreign_kind trace_dat_kind = {
	.name = "trace.dat",
	.has_magic = true,
	.recognizes = dat_recognizes,
	.open = dat_open,
	.run = dat_run,
	.done = dat_done,
};
