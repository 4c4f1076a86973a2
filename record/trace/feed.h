/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Takes what the sources read from their rings into the trace lane, and keeps the lane's promise:
 * all that happened before a chunk's until_ns is in it or before it, as an event or as a loss.
 */
#ifndef PERFREEL_RECORD_TRACE_FEED_H
#define PERFREEL_RECORD_TRACE_FEED_H

#include "format/codec/codec.h"
#include "record/trace/clock.h"

#define NATIVE_BIG_ENDIAN (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)

/* One CPU's stream of events. */
struct feed_cpu {
	uint32_t cpu;
	uint64_t last_ns;
	enum loss_reason losing; /* or 0; the next event ends the loss */
	uint64_t lost;
	uint64_t lost_total; /* of the ring's own running count, as much as has been fed */
};

struct feed {
	struct trace_encoder *encoder;
	struct lane *lane;
	const struct trace_clock *clock; /* NULL where stamps are on CLOCK_MONOTONIC */
	uint64_t read_ns;		 /* with @clock: when the ring at hand was read */
	int64_t wall_offset_ns;
	uint64_t from_ns; /* events outside [from_ns, limit_ns) are not wanted */
	uint64_t limit_ns;
	uint64_t vouched_ns;
	bool stalled; /* a ring that is full now filled while we did not run */
	bool spoiled; /* events of any CPU went missing since vouched_ns */
	uint64_t events;
	uint64_t lost_events;
	uint64_t losses;
};

/* Starts a stretch of tracing. */
void feed_resume(struct feed *feed, uint64_t from_ns);

void feed_event_slow(struct feed *feed, struct feed_cpu *cpu, uint64_t time_ns, const void *data,
		     size_t size);
/* Events are missing between the last one of @cpu and its next. @count may be 0, for unknown. */
void feed_lose(struct feed *feed, struct feed_cpu *cpu, enum loss_reason reason, uint64_t count);
/* The same for a ring that has turned away @total events in all, if that is news. */
void feed_lose_total(struct feed *feed, struct feed_cpu *cpu, uint64_t total);

static inline void feed_event(struct feed *feed, struct feed_cpu *cpu, uint64_t stamp_ns,
			      const void *data, size_t size)
{
	uint64_t time_ns = feed->clock ? trace_clock_map(feed->clock, stamp_ns) : stamp_ns;

	if (feed->clock &&
	    unlikely(!feed->clock->set || time_ns > feed->read_ns + TRACE_CLOCK_MAX_ERROR_NS)) {
		feed->spoiled = true; /* its time is unknown */
	} else if (unlikely(cpu->losing || time_ns < feed->vouched_ns ||
			    time_ns >= feed->limit_ns)) {
		feed_event_slow(feed, cpu, time_ns, data, size);
	} else if (likely(trace_encoder_add(feed->encoder, cpu->cpu, time_ns, data, size) == 0)) {
		cpu->last_ns = time_ns;
		feed->events++;
	} else {
		feed_lose(feed, cpu, LOSS_READ_FAILED, 1);
	}
}

/* Closes the chunk if it is full. Call it after each page's worth of events. */
void feed_breathe(struct feed *feed);

/* Ends an open loss of @cpu at @end_ns. */
void feed_end_loss(struct feed *feed, struct feed_cpu *cpu, uint64_t end_ns);
/* Any of the events of @cpu from the last vouched time to @end_ns may be missing. */
void feed_distrust(struct feed *feed, uint32_t cpu, enum loss_reason reason, uint64_t end_ns);

/* Closes the chunk, vouching for the time before @until_ns (0 for none). */
void feed_seal(struct feed *feed, uint64_t until_ns, uint8_t flags);

#endif
