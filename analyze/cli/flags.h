/* SPDX-License-Identifier: Apache-2.0 */
/* The flags that choose rows, which report and diff share. */
#ifndef PERFREEL_ANALYZE_CLI_FLAGS_H
#define PERFREEL_ANALYZE_CLI_FLAGS_H

#include <getopt.h>

#include "analyze/output/text/report.h"

#define FLAGS_SHORT "G:d:g:n:"
/* clang-format off */
#define FLAGS_LONG                                  \
	{ "cgroup", required_argument, NULL, 'G' }, \
	{ "depth", required_argument, NULL, 'd' },  \
	{ "group", required_argument, NULL, 'g' },  \
	{ "top", required_argument, NULL, 'n' }
/* clang-format on */

/* Takes any @opt that the command does not know itself. Returns an enum exit_status. */
int flags_take(struct report_options *options, char **argv, int opt, struct error *err);

/* Parses the --from or --to in optarg. Returns an enum exit_status. */
int flags_bound(char **argv, const char *flag, struct range_bound *out, struct error *err);

/* Parses the whole number in optarg. Returns an enum exit_status. */
int flags_number(char **argv, const char *flag, uint32_t *out, struct error *err);

#endif
