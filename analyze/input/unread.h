/* SPDX-License-Identifier: Apache-2.0 */
/* Forms that people take for inputs, and the command that makes one of each. */
#ifndef PERFREEL_ANALYZE_INPUT_UNREAD_H
#define PERFREEL_ANALYZE_INPUT_UNREAD_H

#include "format/base/buf.h"
#include "format/base/error.h"

/*
 * Returns -ENOEXEC, and says why, if @head begins such a file; else 0. Some would pass for an
 * input, so ask before any format is tried. Others are @doubtful: ask for those after all failed.
 */
int unread_refuse(struct cursor head, const char *name, bool doubtful, struct error *err);

#endif
