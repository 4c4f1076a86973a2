/* SPDX-License-Identifier: Apache-2.0 */
/* One line of perf stat, of any version and form, and how its columns look. */
#ifndef PERFREEL_ANALYZE_INPUT_PERF_STAT_ROW_H
#define PERFREEL_ANALYZE_INPUT_PERF_STAT_ROW_H

#include "analyze/model/event.h"

/* A decimal number, kept exact: counts exceed what a double holds. */
struct decimal {
	uint64_t whole;
	uint32_t billionths;
	uint32_t places; /* how many digits followed the point */
	bool has_comma;
};

/* Its strings point into the line, and are "" where it has none. */
struct stat_row {
	bool has_count; /* false if it holds only a metric that perf derived */
	bool has_time;
	bool has_running;
	bool has_percent;	   /* the table has it without the running time */
	uint64_t time_ns;	   /* since the start, at the interval's end */
	enum sample_status status; /* ok, not counted or not supported */
	struct decimal value;
	uint64_t running_ns;
	struct decimal percent; /* of the enabled time */
	const char *part;	/* a CPU, a core, a socket or a thread */
	const char *unit;
	const char *event;
	const char *cgroup;
};

#define STAT_ROW_EMPTY ((struct stat_row){ .part = "", .unit = "", .event = "", .cgroup = "" })

/* All of @text, with a decimal point or comma. */
bool decimal_parse(const char *text, struct decimal *out);
/* A number, "<not counted>" or "<not supported>". */
bool stat_row_parse_value(const char *text, struct stat_row *row);

/* How many digits @text is, or 0. */
size_t digits_in(const char *text);
/* "S0", "S0-D0-C3", "S0-D0-L3-ID0" or "N1", which the number of its CPUs follows. */
bool is_cpu_group(const char *text);
/* "CPU3", or a thread's "name-123". */
bool is_cpu_or_thread(const char *text);
/* "cycles:u", "sched:sched_switch", "cpu/event=1/" or "r01c0", which few other tables hold. */
bool is_spelled_as_event(const char *event);
bool is_known_unit(const char *text); /* or empty */

#endif
