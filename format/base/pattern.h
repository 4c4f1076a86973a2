/* SPDX-License-Identifier: Apache-2.0 */
/* Globs over cgroup paths. */
#ifndef PERFREEL_FORMAT_BASE_PATTERN_H
#define PERFREEL_FORMAT_BASE_PATTERN_H

#include <stdbool.h>

/*
 * Whether all of @path matches @pattern. "*" and "?" stop at a slash and "**" does not; "[a-z]"
 * and "[!a-z]" are classes. A backslash is an ordinary character, since systemd puts it in names.
 * Leading and trailing slashes do not matter, and a path always matches itself. The time taken is
 * at most the product of the two lengths.
 */
bool pattern_match(const char *pattern, const char *path);

/* Whether @pattern has no wildcard, and so names one path. */
bool pattern_is_literal(const char *pattern);

#endif
