/* SPDX-License-Identifier: Apache-2.0 */
/* One line of perf stat -x or -j, of any version of perf. */
#ifndef PERFREEL_ANALYZE_INPUT_PERF_STAT_ROW_H
#define PERFREEL_ANALYZE_INPUT_PERF_STAT_ROW_H

#include "analyze/model/event.h"

#define STAT_SEPARATOR_BYTES 8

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

/* These change @line, and return NULL or what is wrong with it. */
const char *stat_row_parse_csv(char *line, const char *separator, struct stat_row *row);
const char *stat_row_parse_json(char *line, struct stat_row *row);

/* Returns whether @line is a row of -x with a count, and sets @separator. */
bool stat_row_find_separator(const char *line, char separator[STAT_SEPARATOR_BYTES]);

/* All of @text, with a decimal point or comma. */
bool decimal_parse(const char *text, struct decimal *out);
/* A number, "<not counted>" or "<not supported>". */
bool stat_row_parse_value(const char *text, struct stat_row *row);

#endif
