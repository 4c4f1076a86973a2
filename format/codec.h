/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The payload of a trace chunk: raw tracepoint records, packed by column without loss. A payload
 * carries all that is needed to give every record back. One thread for each object.
 */
#ifndef PERFREEL_FORMAT_CODEC_H
#define PERFREEL_FORMAT_CODEC_H

#include "format/error.h"
#include "format/lane.h"

enum loss_reason {
	LOSS_RING_FULL = 1,
	LOSS_CPU_UNTRACED = 2, /* the CPU was online and had no ring, as after hotplug */
	LOSS_READ_FAILED = 3,
	LOSS_STALLED = 4, /* the ring filled while the recorder was not running */
};

/* Events of @cpu may be missing in [start_ns, end_ns]. */
struct trace_loss {
	uint32_t cpu;
	enum loss_reason reason;
	uint64_t start_ns;
	uint64_t end_ns;
	uint64_t events; /* 0 when the kernel does not say */
};

struct trace_encoder;

/* For records in the byte order given. Returns 0 or -ENOMEM. */
int trace_encoder_new(bool big_endian, struct trace_encoder **out);
void trace_encoder_free(struct trace_encoder *encoder); /* accepts NULL */

/* Learns from a tracepoint's format text how to pack it. Records of other kinds go verbatim. */
int trace_encoder_learn(struct trace_encoder *encoder, const char *format, struct error *err);

/*
 * Adds one record, which starts with common_type. Each CPU's records come in the order of its
 * ring; their times need not ascend. These return 0, or -ENOMEM with nothing added.
 */
int trace_encoder_add(struct trace_encoder *encoder, uint32_t cpu, uint64_t time_ns,
		      const void *data, size_t size);
int trace_encoder_add_loss(struct trace_encoder *encoder, const struct trace_loss *loss);

/* Whether the chunk should be closed by size. A ring page's worth more may still be added. */
bool trace_encoder_is_full(const struct trace_encoder *encoder);

/*
 * Ends the chunk and starts the next. Fills payload, size, items, first_ns and last_ns of @batch,
 * valid until the next call on @encoder. Returns 0, or -ENOMEM with the chunk lost.
 */
int trace_encoder_finish(struct trace_encoder *encoder, struct lane_batch *batch);

/* Callbacks return 0 to go on, or a -errno that trace_decode() passes back. */
struct trace_visitor {
	int (*event)(struct trace_visitor *visitor, uint32_t cpu, uint64_t time_ns,
		     const void *data, size_t size);
	int (*loss)(struct trace_visitor *visitor, const struct trace_loss *loss);
};

/* Gives back the records of an untrusted payload, CPU by CPU. -EBADMSG if it is malformed. */
int trace_decode(const void *payload, size_t size, struct trace_visitor *visitor,
		 struct error *err);

#endif
