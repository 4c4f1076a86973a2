/* SPDX-License-Identifier: Apache-2.0 */
/* Runs bytes through a reader of foreign files, and aborts if its stream breaks the contract. */
#ifndef PERFREEL_TESTS_FUZZ_FOREIGN_H
#define PERFREEL_TESTS_FUZZ_FOREIGN_H

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "analyze/input/foreign/foreign.h"
#include "format/limits.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

struct checking_sink {
	struct sink sink;
	uint64_t now_ns;
};

static inline int check_events(struct sink *sink, const struct event *events, size_t count)
{
	struct checking_sink *checker = container_of(sink, struct checking_sink, sink);

	for (const struct event *event = events; event < events + count; event++) {
		if (event->type == EVENT_SOURCE)
			continue;
		if (event->time_ns < checker->now_ns || event->time_ns >= LIMIT_TIME_NS ||
		    event->tid >= LIMIT_TID || event->cpu >= LIMIT_CPUS ||
		    (event->type == EVENT_SWITCH &&
		     (event->next_tid >= LIMIT_TID || event->state > SWITCH_AMBIGUOUS)) ||
		    (event->type == EVENT_GAP && event->gap->end_ns < event->time_ns))
			abort();
		checker->now_ns = event->time_ns;
	}
	return 0;
}

/* The path of a file in memory that holds @data until the next call. */
static inline const char *fuzz_file(const uint8_t *data, size_t size)
{
	static char path[32];
	static int fd = -1;

	if (fd < 0)
		fd = memfd_create("input", MFD_CLOEXEC);
	if (ftruncate(fd, 0) < 0 || pwrite(fd, data, size, 0) != (ssize_t)size)
		abort();
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	return path;
}

static inline int fuzz_foreign(const struct foreign_kind *kind, const uint8_t *data, size_t size)
{
	static const struct input_options options = { .quiet = true };
	struct checking_sink checker = { .sink = { .put = check_events, .names = names_new() } };
	struct infile *file;
	struct input *input;
	struct error err;

	kind->recognizes(cursor_over(data, size));
	if (!checker.sink.names || infile_open(fuzz_file(data, size), &file, &err) < 0 ||
	    infile_decode(file, &err) < 0)
		abort();
	if (foreign_open(kind, file, &options, NULL, &input, &err) == 0) {
		input->ops->run(input, &checker.sink, 0, UINT64_MAX, &err);
		input->ops->free(input);
	}
	names_free(checker.sink.names);
	return 0;
}

#endif
