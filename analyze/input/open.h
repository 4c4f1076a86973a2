/* SPDX-License-Identifier: Apache-2.0 */
/* Turns the paths of a command line into inputs. */
#ifndef PERFREEL_ANALYZE_INPUT_OPEN_H
#define PERFREEL_ANALYZE_INPUT_OPEN_H

#include "analyze/input/input.h"

/*
 * Opens files, folders (to any depth) and "-". Borrows @options. Thousands of files need few
 * descriptors. Different inputs may then run on different threads.
 */
int input_list_open(struct input_list *list, char *const *paths, size_t count,
		    const struct input_options *options, struct error *err);
void input_list_done(struct input_list *list);

/* With several recordings, an offset counts from the start of the earliest. */
struct moment input_list_anchor(const struct input_list *inputs, struct moment moment);

#endif
