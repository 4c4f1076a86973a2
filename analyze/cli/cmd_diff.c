// SPDX-License-Identifier: Apache-2.0
#include "analyze/cli/command.h"
#include "analyze/cli/flags.h"
#include "analyze/output/diff/diff.h"

static const char help[] =
	"Usage: perfreel diff [OPTION]... A B\n"
	"Compare each cgroup's latency, blame and counter rates in two databases or recordings.\n"
	"Cgroups pair up by path, and those left over by their path without container ids.\n"
	"\n"
	"      --fail-on RULE  exit with status 4 if RULE holds for a cgroup; may be repeated\n"
	"      --min-waits N   judge a latency on N waits (default 100 for p99, 1000 for p999,\n"
	"                      otherwise 20)\n"
	"      --ignore-ids    pair all cgroups by their path without container ids\n"
	"  -G, --cgroup GLOB   only these cgroups; '*' stops at a slash and '**' does not\n"
	"  -d, --depth N       count deeper cgroups as their ancestor at depth N\n"
	"  -g, --group GLOB    compare all that match as one; may be repeated\n"
	"  -n, --top N         cgroups to show (default 15; 0 for all); rules see them all\n"
	"  -h, --help          show this text\n"
	"\n"
	"A RULE is a metric, '>' or '<', and a change (+20%, +2ms) or a level in B (10ms).\n"
	"  lengths     p50 p90 p95 p99 p999 mean max\n"
	"  per second  waits total neighbor self throttled idle unknown, and any counted event\n"
	"  ratios      cpu ipc\n"
	"If a rule can be checked on no cgroup, the exit status is 1.\n"
	"\n"
	"Example:\n"
	"  perfreel diff before.db after.db --cgroup /web --fail-on 'p99>+20%'\n";

static int parse_rules(struct diff_options *options, char **argv, struct error *err)
{
	const char *text = optarg;
	struct error why;

	do {
		if (options->rule_count == DIFF_MAX_RULES)
			return command_usage(err, argv[0], "give at most %d rules", DIFF_MAX_RULES);
		if (rule_parse(&options->rules[options->rule_count++], &text, &why) < 0)
			return command_usage(err, argv[0], "--fail-on '%s': %s", optarg, why.text);
	} while (*text);
	return STATUS_OK;
}

static int parse(struct diff_options *options, bool *wants_help, int argc, char **argv,
		 struct error *err)
{
	enum {
		OPT_FAIL_ON = 256,
		OPT_MIN_WAITS,
		OPT_IGNORE_IDS
	};
	static const struct option flags[] = {
		FLAGS_LONG,
		{ "fail-on", required_argument, NULL, OPT_FAIL_ON },
		{ "min-waits", required_argument, NULL, OPT_MIN_WAITS },
		{ "ignore-ids", no_argument, NULL, OPT_IGNORE_IDS },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	int opt, status = STATUS_OK;

	while (!status && (opt = getopt_long(argc, argv, ":h" FLAGS_SHORT, flags, NULL)) >= 0) {
		if (opt == OPT_FAIL_ON) {
			status = parse_rules(options, argv, err);
		} else if (opt == OPT_MIN_WAITS) {
			status = flags_number(argv, "--min-waits", &options->min_waits, err);
			options->min_waits = options->min_waits ?: 1;
		} else if (opt == OPT_IGNORE_IDS) {
			options->rows.scope.fleet = true;
		} else if (opt == 'h') {
			*wants_help = true;
		} else {
			status = flags_take(&options->rows, argv, opt, err);
		}
	}
	if (!status && !*wants_help && argc - optind != 2)
		return command_usage(err, argv[0], "give two databases or recordings");
	return status;
}

int cmd_diff(int argc, char **argv, struct error *err)
{
	struct command_db before = { 0 }, after = { 0 };
	struct diff_options options = { 0 };
	bool wants_help = false;
	int ret, status = parse(&options, &wants_help, argc, argv, err);

	if (status)
		return status;
	if (wants_help) {
		fputs(help, stdout);
		return STATUS_OK;
	}
	ret = command_db_open(&before, argv[optind], false, err);
	if (ret >= 0)
		ret = command_db_open(&after, argv[optind + 1], false, err);
	if (ret >= 0)
		ret = diff_print(before.db, after.db, &options, stdout, err);
	if (ret)
		status = ret < 0 ? STATUS_FAILURE : STATUS_REGRESSED;
	else if (before.damaged || after.damaged)
		status = STATUS_DAMAGED;
	command_db_done(&before);
	command_db_done(&after);
	return status;
}
