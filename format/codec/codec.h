/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The payload of a trace chunk: raw tracepoint records, packed by column without loss. A payload
 * carries all that is needed to give every record back. One thread for each object.
 * docs/codec.md is the specification.
 */
#ifndef PERFREEL_FORMAT_CODEC_CODEC_H
#define PERFREEL_FORMAT_CODEC_CODEC_H

#include "format/base/error.h"
#include "format/lane.h"

#define TRACE_MAX_RECORD_BYTES 65535
#define TRACE_MAX_ITEMS (1 << 19) /* records and losses in one payload */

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

/*
 * Learns from a tracepoint's format text how to pack it. Bytes of its records that no field covers
 * come back as zeros. Records of other kinds go verbatim. Returns 0, -EBADMSG or -ENOMEM.
 */
int trace_encoder_learn(struct trace_encoder *encoder, const char *format, struct error *err);

/*
 * Adds one record, which starts with common_type. Each CPU's records come in the order of its
 * ring; their times need not ascend. These return 0, or with nothing added -ENOMEM, -EINVAL for a
 * CPU or size past its limit, or -ENOBUFS long after the chunk became full.
 */
int trace_encoder_add(struct trace_encoder *encoder, uint32_t cpu, uint64_t time_ns,
		      const void *data, size_t size);
int trace_encoder_add_loss(struct trace_encoder *encoder, const struct trace_loss *loss);

/* Where a task, as below, is first named in the chunk. */
struct trace_debut {
	const uint8_t *task; /* valid until the next call on the encoder */
	uint64_t time_ns;
	uint32_t cpu;
};

/* Gives the @nth task of the chunk so far, or returns false. */
bool trace_encoder_debut(const struct trace_encoder *encoder, uint32_t nth,
			 struct trace_debut *out);

/* Whether the chunk should be closed by size. A ring page's worth more may still be added. */
bool trace_encoder_is_full(const struct trace_encoder *encoder);

/*
 * Ends the chunk and starts the next. Fills payload, size, seams, items, first_ns and last_ns of
 * @batch, valid until the next call on @encoder. Returns 0, or -ENOMEM with the chunk lost.
 */
int trace_encoder_finish(struct trace_encoder *encoder, struct lane_batch *batch);

/* Callbacks return 0 to go on, or a -errno that trace_decode() passes back. */
struct trace_visitor {
	int (*event)(struct trace_visitor *visitor, uint32_t cpu, uint64_t time_ns,
		     const void *data, size_t size);
	int (*loss)(struct trace_visitor *visitor, const struct trace_loss *loss);
};

/* Gives back the losses, then the records as they were added. -EBADMSG if it is malformed. */
int trace_decode(const void *payload, size_t size, struct trace_visitor *visitor,
		 struct error *err);

/*
 * The faster way to read a payload. A record is a shape with its slots filled in, and a payload has
 * few shapes and tasks, so a reader can interpret each once and never rebuild a record.
 */

/* A task is a record's comm, pid and prio fields, which lie side by side. */
#define TRACE_TASK_BYTES 24
#define TRACE_TASK_PID_AT 16

/* Offsets into a record, or 0 for a slot that it does not have. Slots do not overlap. */
struct trace_slots {
	uint8_t pid_at;	    /* 4 bytes: common_pid */
	uint8_t task_at[2]; /* only a switch has the second */
	uint8_t target_at;  /* 4 bytes: a CPU that the first task is sent to */
	bool nameless;	    /* the only task slot is a pid and a prio, and the shape has the comm */
};

struct trace_shape {
	const uint8_t *data;
	uint32_t size;
	struct trace_slots slots;
};

/* One record. Members for slots that its shape lacks are 0. */
struct trace_item {
	uint64_t time_ns;
	uint32_t cpu; /* below LIMIT_CPUS */
	uint32_t shape;
	uint32_t task[2];
	uint32_t pid;
	uint32_t target;
};

/* Starts zeroed, and may be opened again and again. */
struct trace_chunk {
	bool big_endian;
	uint32_t record_count;
	uint32_t shape_count;
	uint32_t task_count;
	uint32_t loss_count;
	struct trace_shape *shapes;
	const uint8_t *tasks; /* TRACE_TASK_BYTES each */
	struct trace_loss *losses;
	struct trace_decoder *decoder;
};

/* Reads the tables of an untrusted @payload, which it borrows. Returns 0, -EBADMSG or -ENOMEM. */
int trace_chunk_open(struct trace_chunk *chunk, const void *payload, size_t size,
		     struct error *err);
void trace_chunk_done(struct trace_chunk *chunk);

/*
 * Decodes up to @max more records, all of one CPU. Returns how many, 0 at the end, or -EBADMSG. A
 * payload is known to be sound only once this has returned 0.
 */
int trace_chunk_read(struct trace_chunk *chunk, struct trace_item *items, size_t max,
		     struct error *err);

/* The record of @item, as long as its shape, in constant time. Valid until the next call on @chunk.
 */
const void *trace_chunk_record(struct trace_chunk *chunk, const struct trace_item *item);

#endif
