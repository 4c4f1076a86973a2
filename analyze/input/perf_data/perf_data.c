// SPDX-License-Identifier: Apache-2.0
/* A perf.data as a trace: its scheduler samples, its cgroups, and what it says was lost. */
#include "analyze/input/perf_data/perf_data.h"

#include <inttypes.h>
#include <linux/perf_event.h>
#include <stdlib.h>

#include "analyze/input/foreign/send.h"
#include "analyze/input/perf_data/header.h"
#include "analyze/input/perf_data/salvage.h"
#include "analyze/input/perf_data/stream.h"
#include "analyze/input/tracepoint/tracepoint.h"
#include "format/kernel/event_format.h"

#define TYPICAL_SAMPLE_BYTES 110
#define NEEDED_FIELDS (PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_RAW)
#define MISC_FILTERED_BY_BPF (1 << 15)

struct reading_perf {
	const struct perf_file *perf;
	struct trace *trace;
	struct tracepoints *tracepoints; /* NULL when salvaging */
	struct salvage salvage;
	struct error *err;
	uint64_t unplaced_loss; /* belongs to the ring of the next sample */
	uint64_t ring_loss;	/* all that the rings reported */
	uint64_t total_loss;	/* all that the events counted, read at the end */
	uint64_t round_ns[2];	/* the newest time as the last two rounds ended */
	uint64_t unsampled;	/* hits that left no sample */
	uint64_t bad_records;
	bool overwrites;
	const struct perf_attr *switches;
};

static const struct perf_attr *find_tracepoint(const struct perf_file *perf, const char *format)
{
	uint16_t id;

	if (!event_format_id(format, &id))
		return NULL;
	for (size_t i = 0; i < perf->attr_count; i++)
		if (perf->attrs[i].is_tracepoint && perf->attrs[i].config == id)
			return &perf->attrs[i];
	return NULL;
}

/* Old perf stores the format of every tracepoint, recorded or not. */
static int learn_formats(struct reading_perf *reading, struct names *names)
{
	const struct perf_file *perf = reading->perf;
	int ret = 0;

	if (tracepoints_new(perf->big_endian, names, &reading->tracepoints) < 0)
		return error_nomem(reading->err);
	for (size_t at = 0, size; ret == 0 && at < perf->formats.size; at += size + 1) {
		const char *format = (const char *)perf->formats.data + at;

		size = strlen(format);
		if (find_tracepoint(perf, format))
			ret = tracepoints_add(reading->tracepoints, format, size, reading->err);
	}
	if (ret < 0)
		return error_prefix(reading->err, ret, "%s", perf->foreign->input.info.path);
	perf->foreign->input.result.has_wakeups =
		tracepoints_has(reading->tracepoints, "sched_wakeup") ||
		tracepoints_has(reading->tracepoints, "sched_waking");
	return 0;
}

static int prepare(struct reading_perf *reading, struct names *names)
{
	const struct perf_file *perf = reading->perf;
	bool has_tracepoints = false;

	for (size_t i = 0; i < perf->attr_count; i++)
		has_tracepoints |= perf->attrs[i].is_tracepoint;
	reading->trace->reports_overwrites = true;
	reading->trace->has_wall_offset = perf->has_wall_offset;
	reading->trace->wall_offset_ns = perf->wall_offset_ns;
	if (perf->has_tracing_data || !has_tracepoints)
		return learn_formats(reading, names);
	foreign_damage(perf->foreign, 0,
		       "the tracepoints' formats are missing or damaged, so events are "
		       "recognized by their shape, and migrations are left out");
	return perf->piped ? 0 : salvage_init(&reading->salvage, perf, reading->err);
}

/* Returns 1 and fills @item but for its time and CPU, 0 for another event, or -EBADMSG. */
static int decode(struct reading_perf *reading, struct cursor raw, struct sched_item *item)
{
	struct tracepoint_note note;
	int ret;

	if (!reading->tracepoints)
		return salvage_decode(&reading->salvage, raw, reading->trace->batch.sink->names,
				      item);
	ret = tracepoints_decode(reading->tracepoints, raw.at, cursor_left(&raw), &item->event,
				 &note);
	return ret < 0 ? ret : ret == TRACEPOINT_EVENT;
}

/* Reads ahead until the switches show how the kernel encodes prev_state. */
static int settle_states(struct reading_perf *reading)
{
	struct tracepoints *tracepoints = reading->tracepoints;
	struct perf_stream stream;
	struct perf_record record;
	struct perf_sample sample;
	int ret = perf_stream_init(&stream, reading->perf, reading->err);

	tracepoints_set_release(tracepoints, reading->perf->foreign->kernel);
	while (ret >= 0 && !tracepoints_is_settled(tracepoints) &&
	       (ret = perf_stream_next(&stream, &record, reading->err)) > 0)
		if (record.type == PERF_RECORD_SAMPLE &&
		    perf_sample_parse(reading->perf, record.body, &sample))
			tracepoints_observe(tracepoints, sample.raw.at, cursor_left(&sample.raw));
	perf_stream_done(&stream);
	return ret < 0 ? ret : 0;
}

static bool has_valid_place(const struct perf_sample *sample)
{
	return sample->cpu < LIMIT_CPUS && sample->time_ns < LIMIT_TIME_NS;
}

static int skip_bad_record(struct reading_perf *reading)
{
	reading->bad_records++;
	trace_break(reading->trace);
	return 0;
}

static int read_sample(struct reading_perf *reading, struct cursor body)
{
	struct trace *trace = reading->trace;
	struct sched_item item = { 0 };
	struct perf_sample sample;
	int ret;

	if (!perf_sample_parse(reading->perf, body, &sample) || !has_valid_place(&sample))
		return skip_bad_record(reading);
	if (!sample.attr->is_tracepoint ||
	    (sample.attr->sample_type & NEEDED_FIELDS) != NEEDED_FIELDS)
		return 0;
	if (reading->unplaced_loss)
		trace_lose(trace, sample.cpu, reading->unplaced_loss);
	reading->unplaced_loss = 0;
	item.event.time_ns = sample.time_ns;
	item.event.cpu = (uint16_t)sample.cpu;
	ret = decode(reading, sample.raw, &item);
	if (ret <= 0)
		return ret ? skip_bad_record(reading) :
			     trace_saw(trace, sample.cpu, sample.time_ns);
	if (!sample.attr->has_frequency && sample.attr->period > 1 &&
	    !(sample.attr->sample_type & PERF_SAMPLE_PERIOD))
		sample.period = sample.attr->period;
	reading->unsampled += sample.period > 1;
	if (item.event.type == EVENT_SWITCH)
		reading->switches = sample.attr;
	if (item.event.type == EVENT_SWITCH && sample.tid == item.event.tid &&
	    sample.pid < LIMIT_TID)
		item.tgid = sample.pid;
	reading->overwrites |= sample.attr->overwrites;
	ret = placement_number(&trace->placement, sample.cgroup_id, &item.seen_in);
	return ret < 0 ? ret : trace_add(trace, &item);
}

/* The kernel writes this just before the first record that fits in the ring again. */
static int read_lost(struct reading_perf *reading, struct cursor body)
{
	struct perf_sample sample;
	uint64_t lost;

	cursor_take(&body, sizeof(uint64_t));
	lost = perf_uint(reading->perf, &body, 8);
	if (body.failed)
		return skip_bad_record(reading);
	reading->ring_loss += lost;
	if (!perf_sample_parse_trailer(reading->perf, body, &sample) || !has_valid_place(&sample)) {
		reading->unplaced_loss += lost;
		return 0;
	}
	trace_lose(reading->trace, sample.cpu, lost);
	return trace_saw(reading->trace, sample.cpu, sample.time_ns);
}

static int read_cgroup(struct reading_perf *reading, struct cursor body)
{
	uint64_t id = perf_uint(reading->perf, &body, 8);
	int ret = -EBADMSG;

	if (memchr(body.at, '\0', cursor_left(&body)))
		ret = placement_name(&reading->trace->placement, id, (const char *)body.at);
	return ret == -EBADMSG ? skip_bad_record(reading) : ret;
}

static int read_record(struct reading_perf *reading, struct perf_record *record)
{
	switch (record->type) {
	case PERF_RECORD_SAMPLE:
		return read_sample(reading, record->body);
	case PERF_RECORD_LOST:
		return read_lost(reading, record->body);
	case PERF_CGROUP:
		return read_cgroup(reading, record->body);
	case PERF_LOST_SAMPLES:
		if (!(record->misc & MISC_FILTERED_BY_BPF))
			reading->total_loss += perf_uint(reading->perf, &record->body, 8);
		return 0;
	case PERF_FINISHED_ROUND:
		reading->round_ns[0] = reading->round_ns[1];
		reading->round_ns[1] = reading->trace->source.end_ns;
		return 0;
	default:
		return 0;
	}
}

/*
 * perf copies one ring after another, so where it stopped, later events of some CPUs are there and
 * those of others are not. All are whole up to the round before the last, and up to the time that
 * every ring has reached.
 */
static int close_early(struct reading_perf *reading, const char *fault)
{
	struct foreign *foreign = reading->perf->foreign;
	uint32_t rings = reading->switches ? reading->switches->ids : 0;
	uint64_t whole_ns = trace_common_end(reading->trace, rings);

	foreign_damage(foreign, 0, "%s; it was read up to byte %" PRIu64, fault,
		       infile_offset(foreign->file));
	return trace_lose_tail(reading->trace, GAP_DAMAGED, max_u64(whole_ns, reading->round_ns[0]),
			       0);
}

static int finish(struct reading_perf *reading, const char *fault)
{
	struct foreign *foreign = reading->perf->foreign;
	struct trace *trace = reading->trace;
	/* A ring that is still full at the end never gets to report its loss. */
	uint64_t unreported =
		reading->unplaced_loss + sub_or_zero(reading->total_loss, reading->ring_loss);
	int ret = fault ? close_early(reading, fault) : 0;

	if (reading->bad_records)
		foreign_damage(foreign, 0, "%" PRIu64 " corrupt records were skipped",
			       reading->bad_records);
	if (ret == 0 && reading->unsampled)
		return trace_refuse_sampled(trace);
	if (reading->switches && reading->switches->follows_command)
		message("%s: it traces one command, so it lacks the switches to it and the wakeups "
			"from outside, and has few of its waits; add -a to perf record",
			foreign->input.info.path);
	if (ret == 0 && reading->overwrites)
		ret = trace_lose_head(trace, 0);
	if (ret == 0 && unreported)
		ret = trace_lose_tail(trace, GAP_LOST, trace_common_end(trace, 0), unreported);
	return ret < 0 ? ret : trace_send(trace, PERF_REMEDY);
}

static int perf_run(struct foreign *foreign, struct sink *sink, struct error *err)
{
	struct reading_perf reading = { .perf = foreign->state,
					.trace = trace_new(foreign, sink, err),
					.err = err };
	int ret = reading.trace ? prepare(&reading, sink->names) : error_nomem(err);
	struct perf_stream stream = { 0 };
	struct perf_record record;

	if (ret == 0 && reading.tracepoints)
		ret = settle_states(&reading);
	if (ret == 0)
		ret = perf_stream_init(&stream, reading.perf, err);
	for (uint16_t count = 1; ret == 0 && (ret = perf_stream_next(&stream, &record, err)) > 0;) {
		ret = read_record(&reading, &record);
		if (!count++)
			foreign_progress(foreign, sink);
	}
	if (ret == 0)
		ret = finish(&reading, stream.fault);
	perf_stream_done(&stream);
	tracepoints_free(reading.tracepoints);
	trace_free(reading.trace);
	return ret;
}

static int perf_open(struct foreign *foreign, struct cursor *head, struct error *err)
{
	struct perf_file *perf = calloc(1, sizeof(*perf));
	int ret;

	(void)head;
	if (!perf)
		return error_nomem(err);
	perf->foreign = foreign;
	foreign->state = perf;
	ret = perf_file_open(perf, err);
	foreign->size_hint = infile_size_hint(foreign->file);
	foreign->input.info.events = foreign->size_hint / TYPICAL_SAMPLE_BYTES;
	return ret;
}

static void perf_done(struct foreign *foreign)
{
	if (foreign->state)
		perf_file_done(foreign->state);
	free(foreign->state);
}

const struct foreign_kind perf_data_kind = {
	.name = "perf.data",
	.has_magic = true,
	.recognizes = perf_file_recognizes,
	.open = perf_open,
	.run = perf_run,
	.done = perf_done,
};
