/* SPDX-License-Identifier: Apache-2.0 */
/* Recordings as inputs: sorts the chunks of any number of .reel files into runs. */
#ifndef PERFREEL_ANALYZE_INPUT_REEL_REEL_H
#define PERFREEL_ANALYZE_INPUT_REEL_REEL_H

#include "analyze/input/input.h"

struct reel_set;

struct reel_set *reel_set_new(const struct input_options *options);
void reel_set_free(struct reel_set *set); /* accepts NULL */

/*
 * Scans the chunk headers of the seekable @fd, which it takes. With @reopen it closes @fd and
 * opens @path again when it needs to; without, @fd is a copy of a pipe or of a compressed file.
 */
int reel_set_add(struct reel_set *set, const char *path, int fd, bool reopen, struct error *err);

/* Appends an input for each run to @list. They outlive @set. */
int reel_set_finish(struct reel_set *set, struct input_list *list, struct error *err);

#endif
