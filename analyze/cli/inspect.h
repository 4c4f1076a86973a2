/* SPDX-License-Identifier: Apache-2.0 */
/*
 * What info, verify and dump share: a walk through one .reel file, in the order of the file, that
 * decodes and checks everything. Damage is reported on stderr and stepped over.
 */
#ifndef PERFREEL_ANALYZE_CLI_INSPECT_H
#define PERFREEL_ANALYZE_CLI_INSPECT_H

#include <getopt.h>

#include "analyze/input/tracepoint/format.h"
#include "format/codec/codec.h"
#include "format/reader.h"
#include "format/record.h"

struct inspected_file {
	const char *name;
	uint64_t size_bytes;
	uint64_t chunks; /* sound ones, the index aside */
	uint64_t records;
	uint64_t events;
	uint64_t faults;
	bool is_live;
	bool is_closed; /* it ends with an index */
};

struct inspected_event {
	uint32_t cpu;
	uint64_t time_ns;
	const struct tracepoint_format *format; /* NULL if none was recorded before it */
	const void *data;
	size_t size;
};

/* Any callback may be NULL. Only sound chunks are shown, each before what it holds. */
struct inspector {
	/* These two return 0, or -ENOMEM to stop. */
	int (*record)(struct inspector *inspector, const struct record *record);
	int (*event)(struct inspector *inspector, const struct inspected_event *event);
	void (*loss)(struct inspector *inspector, const struct trace_loss *loss);
	void (*chunk)(struct inspector *inspector, const struct reader_item *item);
	/* After a run's last chunk, which in joined files may be followed by another run. */
	void (*run_end)(struct inspector *inspector);
	void (*file_end)(struct inspector *inspector);
	struct inspected_file file;
};

/* Walks each of @paths, where "-" is stdin. Returns the worst enum exit_status. */
int inspect_files(struct inspector *inspector, char *const *paths, int count);

/* clang-format off */
#define INSPECT_HELP_OPTION { "help", no_argument, NULL, 'h' }
/* clang-format on */

/*
 * Parses a command line of files and @options, which set flags; NULL stands for --help alone.
 * Returns -1 with optind at the first file, or the enum exit_status to end with.
 */
int inspect_parse(int argc, char **argv, const char *help, const struct option *options,
		  struct error *err);

const char *inspect_kind_name(enum chunk_kind kind);
const char *inspect_loss_name(enum loss_reason reason);

const char *inspect_file_state(const struct inspected_file *file);

struct id_text {
	char s[2 * REEL_ID_BYTES + 1];
};

struct id_text inspect_id(const uint8_t id[REEL_ID_BYTES]);

#endif
