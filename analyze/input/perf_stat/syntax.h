/* SPDX-License-Identifier: Apache-2.0 */
/* Which of its forms a file of perf stat has, and what each line of it is. */
#ifndef PERFREEL_ANALYZE_INPUT_PERF_STAT_SYNTAX_H
#define PERFREEL_ANALYZE_INPUT_PERF_STAT_SYNTAX_H

#include "analyze/input/perf_stat/csv.h"
#include "format/base/buf.h"

#define STAT_HEAD_LINE_BYTES 8192

enum stat_target {
	STAT_TARGET_UNTOLD,
	STAT_TARGET_CPUS,
	STAT_TARGET_TASKS,
};

struct stat_syntax {
	char separator[STAT_SEPARATOR_BYTES]; /* the first row may be too plain to tell it by */
	bool is_table;
	bool has_titles;
	bool below_title; /* and above the line that ends that table */
	bool has_rows;	  /* these two in this run */
	bool has_times;
	enum stat_target target; /* as the last title tells */
};

enum stat_line_kind {
	STAT_LINE_EMPTY,  /* of counts: a comment, a title or a metric */
	STAT_LINE_STRAY,  /* not perf's, but the counted command's or a shell's */
	STAT_LINE_BROKEN, /* @text is why */
	STAT_LINE_ROW,
	STAT_LINE_DATE,	   /* @text, at which a run starts */
	STAT_LINE_ELAPSED, /* @elapsed_ns */
};

struct stat_line {
	enum stat_line_kind kind;
	const char *text;
	uint64_t elapsed_ns;
	struct stat_row row;
};

/* Returns whether @head is the start of such a file. */
bool stat_syntax_init(struct stat_syntax *syntax, struct cursor head);

/* Takes the lines in order. Changes @text, unless it is stray; the result points into it. */
struct stat_line stat_syntax_read(struct stat_syntax *syntax, char *text);

/* Whether @text could be what is left of a row. */
bool stat_starts_as_row(const char *text);

#endif
