/* SPDX-License-Identifier: Apache-2.0 */
/* Tells what a file is from its content. */
#ifndef PERFREEL_ANALYZE_INPUT_DETECT_H
#define PERFREEL_ANALYZE_INPUT_DETECT_H

#include "analyze/input/foreign/foreign.h"

/*
 * Sets up the decoding of the new @file, and consumes nothing. *@out_kind is NULL for a recording.
 * Returns 0, -ENOEXEC for a file that is no input, or another -errno.
 */
int detect(struct infile *file, const struct foreign_kind **out_kind, struct error *err);

#endif
