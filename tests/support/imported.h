/* SPDX-License-Identifier: Apache-2.0 */
/* Runs another tool's file through its reader, and gives the stream as text to compare. */
#ifndef PERFREEL_TESTS_SUPPORT_IMPORTED_H
#define PERFREEL_TESTS_SUPPORT_IMPORTED_H

#include "analyze/input/input.h"

struct imported {
	int status;
	struct error err;
	struct input_result result;
	struct event_source source; /* without its strings */
	char host[64];
	char kernel[64];
	char uid[40];
	const char *events;   /* a line each; valid until the next import */
	const char *details;  /* what the stream says of threads and wakers; likewise */
	const char *messages; /* all that went to stderr; likewise */
};

/* Fails the test if the stream is out of order, or names a cgroup before it is defined. */
struct imported import_path(const char *path, const struct input_options *options);
/* The file is test_path("in"). @options may be NULL. */
struct imported import_bytes(const void *data, size_t size, const struct input_options *options);
struct imported import_text(const char *text);

#endif
