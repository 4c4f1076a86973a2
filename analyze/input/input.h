/* SPDX-License-Identifier: Apache-2.0 */
/*
 * An input is one host's one run: all the .reel files of a run, or one file of another kind. It
 * is known by its content, and turns into the stream of analyze/model/event.h.
 */
#ifndef PERFREEL_ANALYZE_INPUT_INPUT_H
#define PERFREEL_ANALYZE_INPUT_INPUT_H

#include <stdatomic.h>

#include "analyze/model/input_info.h"
#include "analyze/model/sink.h"
#include "format/base/error.h"

/* What the command line says about inputs that do not say it themselves. */
struct input_options {
	const char *host;	/* --host, or NULL */
	const char *tasks_path; /* --tasks, or NULL */
	bool has_start;		/* --start: when the input begins, since the epoch */
	int64_t start_ns;
	uint64_t duration_ns; /* --duration of a perf stat that does not tell, or 0 */
	bool quiet;	      /* no warnings; damage is still reported */
	/* If set, a recording goes on with what its recorder adds, at most until this turns true.
	 */
	const atomic_bool *follow_until;
};

struct input {
	const struct input_ops *ops;
	struct input_info info;
	struct input_result result;
};

struct input_ops {
	/*
	 * Sends the stream, once. Only [@from_ns, @to_ns) is wanted: an input may skip the rest,
	 * but starts early enough to know the cgroups, the membership and the waits under way at
	 * @from_ns, and sends at least one event at or after @to_ns if it goes on that long.
	 */
	int (*run)(struct input *input, struct sink *sink, uint64_t from_ns, uint64_t to_ns,
		   struct error *err);
	void (*free)(struct input *input);
};

/* Starts zeroed. */
struct input_list {
	struct input **inputs; /* in an order that does not depend on the order of the arguments */
	size_t count;
	size_t capacity;
	char **files; /* every file that will be read, so that no output overwrites one */
	size_t file_count;
	size_t file_capacity;
	struct task_table *tasks; /* of --tasks, for all inputs to share */
	bool damaged;		  /* a file was damaged past use, and the others were not */
};

#endif
