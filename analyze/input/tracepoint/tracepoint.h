/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Turns raw tracepoint records into events, by the kernel's own format text. The text and the
 * records are untrusted. One thread for each object.
 */
#ifndef PERFREEL_ANALYZE_INPUT_TRACEPOINT_TRACEPOINT_H
#define PERFREEL_ANALYZE_INPUT_TRACEPOINT_TRACEPOINT_H

#include "analyze/input/tracepoint/format.h"
#include "analyze/input/tracepoint/thread_info.h"
#include "analyze/input/tracepoint/waker.h"
#include "analyze/model/sink.h"
#include "format/codec/codec.h"

struct tracepoints;

/* Borrows @names, which may be NULL if no record will be decoded. Returns 0 or -ENOMEM. */
int tracepoints_new(bool big_endian, struct names *names, struct tracepoints **out);
void tracepoints_free(struct tracepoints *tracepoints); /* accepts NULL */

/*
 * Learns one format. Those of no use to replay are accepted and ignored, as is one seen before.
 * Returns -EBADMSG for malformed text. Add only the formats of events that were recorded.
 */
int tracepoints_add(struct tracepoints *tracepoints, const char *text, size_t size,
		    struct error *err);

/* Whether the format of @name, such as "sched_switch", was added. */
bool tracepoints_has(const struct tracepoints *tracepoints, const char *name);

/* Whether attach events were added, and name the cgroup by its path, as some vendors' do not. */
bool tracepoints_has_attach(const struct tracepoints *tracepoints);

/* The format of the record @data, whatever its kind, or NULL if that was not added. */
const struct tracepoint_format *tracepoints_format(const struct tracepoints *tracepoints,
						   const void *data, size_t size);

/*
 * Some kernels shift prev_state without a sign in the format. Decoding finds that out at the first
 * switch from a running task or from idle, and goes by the kernel's release until then. A caller
 * that can look ahead gets the first switches right too, by showing records until it is settled.
 */
void tracepoints_set_release(struct tracepoints *tracepoints, const char *release);
bool tracepoints_is_settled(const struct tracepoints *tracepoints);
void tracepoints_observe(struct tracepoints *tracepoints, const void *data, size_t size);

enum tracepoint_result {
	TRACEPOINT_IGNORED,
	TRACEPOINT_EVENT,   /* @event is filled, all but its time and CPU */
	TRACEPOINT_NEWTASK, /* @note has tid, parent_tid and clone_flags */
	TRACEPOINT_ATTACH,  /* @note has tid, hierarchy_id, kernel_id and path */
	TRACEPOINT_THREAD,  /* @note has tid and thread */
};

/* What a record says about membership. */
struct tracepoint_note {
	uint32_t tid;
	uint32_t parent_tid;
	uint32_t hierarchy_id;
	uint64_t clone_flags;
	uint64_t kernel_id; /* 0 where the kernel's id is not the directory's inode number */
	const char *path;   /* into the record, and ends with a NUL there */
	struct thread_facts thread;
};

/*
 * @event comes with its CPU. Returns an enum tracepoint_result, or -EBADMSG for a record that
 * cannot be what it claims. Without sched_wakeup, sched_waking stands in as an EVENT_WAKEUP.
 */
int tracepoints_decode(struct tracepoints *tracepoints, const void *data, size_t size,
		       struct event *event, struct tracepoint_note *note);

enum tracepoint_plan {
	PLAN_DECODE, /* rebuild each record, for tracepoints_decode() */
	PLAN_IGNORE,
	/*
	 * The event's tid, name and prio are those of the first task. The rest are those of the
	 * second task, or the target, where the shape has one. The pid slot holds common_pid,
	 * or the waker.
	 */
	PLAN_SLOTS,
};

#define TRACE_TASK_PRIO_AT (TRACE_TASK_PID_AT + 4)

struct shape_plan {
	uint8_t plan; /* enum tracepoint_plan; the rest is for PLAN_SLOTS */
	uint8_t type;
	uint8_t state;
	uint8_t wake_context;
};

/* What all the records of an untrusted @shape come to. Holds until the encoding is settled. */
struct shape_plan tracepoints_plan(const struct tracepoints *tracepoints,
				   const struct trace_shape *shape);

/* A caller that reads slots shows each of their tasks, and then asks for each wakeup's waker. */
void tracepoints_see_task(struct tracepoints *tracepoints, uint32_t tid, uint8_t prio);
uint32_t tracepoints_waker(const struct tracepoints *tracepoints, unsigned int wake_context,
			   uint64_t current_pid, uint32_t cpu, uint32_t target_cpu);

#endif
