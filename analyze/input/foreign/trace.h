/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Gathers a foreign trace in file order, for send.h to send in time order. Much can be settled only
 * when all has been read: whether there is any sched_wakeup, how states are encoded, where a loss
 * began, and which cgroup a thread started in. Calls return 0 or -errno.
 */
#ifndef PERFREEL_ANALYZE_INPUT_FOREIGN_TRACE_H
#define PERFREEL_ANALYZE_INPUT_FOREIGN_TRACE_H

#include "analyze/input/foreign/foreign.h"
#include "analyze/input/foreign/placement.h"
#include "analyze/input/foreign/sorter.h"

#define TRACE_CMD_REMEDY \
	"trace-cmd record -e sched_switch -e sched_wakeup -e sched_wakeup_new sleep 10"
#define PERF_REMEDY                                                                            \
	"perf record -a -c 1 -e sched:sched_switch,sched:sched_wakeup,sched:sched_wakeup_new," \
	"sched:sched_migrate_task,sched:sched_process_fork -- sleep 10"

/* Events that are missing, up to the next one that is seen. */
struct hole {
	bool open;
	bool is_damage; /* of the file, rather than a loss in the kernel */
	uint64_t lost_events;
};

struct trace_cpu {
	bool seen;
	uint64_t first_ns;
	uint64_t last_ns; /* of the event read last */
	uint64_t end_ns;
	struct hole loss;
	uint64_t arrivals; /* of threads that were woken or moved to it */
	uint64_t first_arrival_ns;
};

struct trace {
	struct foreign *foreign;
	struct error *err;
	struct sorter *sorter;
	struct placement placement;
	struct event_source source; /* its times are those of scheduler events */
	uint64_t latest_ns;	    /* of the event read last */
	struct hole damage;
	uint64_t steps_back; /* events that are older than the one before on their CPU */
	uint64_t gaps;
	uint64_t wakeups;
	uint64_t wakings;
	struct state_rule rule; /* for items that have a prev_state */
	bool saw_state_zero;
	/* The reader sets these three where the file tells. */
	bool reports_overwrites; /* so a CPU that begins late was only quiet */
	bool has_wall_offset;
	int64_t wall_offset_ns;
	struct batch batch;
	uint32_t cpu_count;
	struct trace_cpu cpus[LIMIT_CPUS];
};

/* Borrows its arguments. Returns NULL when memory runs out. */
struct trace *trace_new(struct foreign *foreign, struct sink *sink, struct error *err);
void trace_free(struct trace *trace); /* accepts NULL */

/* Takes a scheduler event, whose numbers are within format/base/limits.h. */
int trace_add(struct trace *trace, const struct sched_item *item);
/* Notes any other event, which shows that its CPU was being traced. */
int trace_saw(struct trace *trace, uint32_t cpu, uint64_t time_ns);

/* @cpu lost events, 0 if uncounted, between its last event and its next. */
void trace_lose(struct trace *trace, uint32_t cpu, uint64_t lost_events);
/* Something between the last event and the next could not be read. */
void trace_break(struct trace *trace);
/* The same, between the last event of @cpu and its next. */
void trace_break_cpu(struct trace *trace, uint32_t cpu);
/* Once all is read: the rings were overwritten, so the CPUs begin at different times. */
int trace_lose_head(struct trace *trace, uint64_t lost_events);
/* Likewise: events are missing from @whole_ns on. */
int trace_lose_tail(struct trace *trace, enum gap_reason reason, uint64_t whole_ns,
		    uint64_t lost_events);
/* The time that every CPU has reached; 0 if fewer than @cpus were seen. */
uint64_t trace_common_end(const struct trace *trace, uint32_t cpus);

/* Returns the error for a recording that kept only some of the events. */
int trace_refuse_sampled(struct trace *trace);

/* The events of another buffer follow, from the start again. */
int trace_restart(struct trace *trace);
/* Ends what is still open as lost or broken. */
int trace_close(struct trace *trace);

#endif
