/* SPDX-License-Identifier: Apache-2.0 */
/*
 * An input is one host's one run: all the .reel files of a run, or one file of another kind. It
 * is known by its content, and turns into the stream of analyze/model/event.h.
 */
#ifndef PERFREEL_ANALYZE_INPUT_INPUT_H
#define PERFREEL_ANALYZE_INPUT_INPUT_H

#include "analyze/model/sink.h"
#include "format/base/error.h"

/* What the command line says about inputs that do not say it themselves. */
struct input_options {
	const char *host;	/* --host, or NULL */
	const char *tasks_path; /* --tasks, or NULL */
	bool has_start;		/* --start: when the input begins, since the epoch */
	int64_t start_ns;
	uint64_t duration_ns; /* --duration of a perf stat that does not tell, or 0 */
	bool quiet;	      /* no notices; damage is still reported */
};

/* Known once the input is open. */
struct input_info {
	const char *path; /* of its first file, for messages */
	const char *kind; /* "reel", "perf.data", "trace text" or "perf stat" */
	const char *host; /* "" when neither the input nor --host tells */
	char uid[40];	  /* the same whenever this run is read, however far it had got */
	bool has_windows; /* it sends its own */
	uint64_t events;  /* about how many scheduler events it holds, or 0 if unknown */
	bool has_extent;  /* the next three are known */
	uint64_t start_ns;
	uint64_t end_ns;
	int64_t wall_offset_ns; /* at the start */
};

/* Known once it has run. */
struct input_result {
	bool damaged;	  /* it was partly read, and has said on stderr where */
	bool has_wakeups; /* false if it can show only the waits that follow preemption */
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

/*
 * Opens files, folders (to any depth) and "-". Borrows @options. Thousands of files need few
 * descriptors. Different inputs may then run on different threads.
 */
int input_list_open(struct input_list *list, char *const *paths, size_t count,
		    const struct input_options *options, struct error *err);
void input_list_done(struct input_list *list);

#endif
