// SPDX-License-Identifier: Apache-2.0
#include "analyze/cli/flags.h"

#include <stdlib.h>
#include <string.h>

#include "analyze/cli/command.h"

int flags_number(char **argv, const char *flag, uint32_t *out, struct error *err)
{
	size_t digits = strspn(optarg, "0123456789");

	if (!digits || digits > 9 || optarg[digits])
		return command_usage(err, argv[0], "%s needs a whole number, not '%s'", flag,
				     optarg);
	*out = (uint32_t)strtoul(optarg, NULL, 10);
	return STATUS_OK;
}

int flags_bound(char **argv, const char *flag, struct range_bound *out, struct error *err)
{
	struct error why;

	if (range_bound_parse(optarg, out, &why) < 0)
		return command_usage(err, argv[0], "%s: %s", flag, why.text);
	return STATUS_OK;
}

int flags_take(struct report_options *options, char **argv, int opt, struct error *err)
{
	struct scope *scope = &options->scope;
	uint32_t rows = 0;
	int status;

	switch (opt) {
	case 'G':
		if (scope->cgroup)
			return command_usage(err, argv[0], "give --cgroup once; it takes a glob");
		scope->cgroup = optarg;
		return STATUS_OK;
	case 'd':
		scope->has_depth = true;
		return flags_number(argv, "--depth", &scope->depth, err);
	case 'g':
		if (scope->group_count == SCOPE_MAX_GROUPS)
			return command_usage(err, argv[0], "give --group at most %d times",
					     SCOPE_MAX_GROUPS);
		scope->groups[scope->group_count++] = optarg;
		return STATUS_OK;
	case 'n':
		status = flags_number(argv, "--top", &rows, err);
		options->rows = rows ?: SIZE_MAX;
		return status;
	default:
		return command_bad_option(err, argv, opt);
	}
}
