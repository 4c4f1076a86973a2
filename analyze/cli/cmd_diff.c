// SPDX-License-Identifier: Apache-2.0
#include <glob.h>
#include <stdlib.h>

#include "analyze/cli/command.h"
#include "analyze/cli/flags.h"
#include "analyze/output/diff/json.h"
#include "analyze/output/diff/text.h"
#include "analyze/store/db.h"

static const char help[] =
	"Usage: perfreel diff [OPTION]... A B\n"
	"  or:  perfreel diff [OPTION]... A... --vs B...\n"
	"Compare each cgroup's latency, blame and counter rates in two databases or recordings.\n"
	"A side may be several runs: in several files, in a folder, or in one database.\n"
	"Cgroups pair up by path, and those left over by their path without container ids.\n"
	"\n"
	"      --fail-on RULE  exit with status 4 if RULE holds for a cgroup; may be repeated\n"
	"      --significant   show how far each change could be chance, and let a rule hold\n"
	"                      only if it does all over that interval\n"
	"      --json          print for scripts\n"
	"      --vs            the arguments that follow are B's\n"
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
	"Join conditions with 'and', as in 'p99>+20% and +2ms'.\n"
	"  lengths     p50 p90 p95 p99 p999 mean max\n"
	"  per second  waits total neighbor self throttled idle unknown, and any counted event\n"
	"  ratios      cpu ipc\n"
	"If a rule can be checked on no cgroup, the exit status is 1.\n"
	"\n"
	"Example:\n"
	"  perfreel diff before.db after.db --cgroup /web --significant --fail-on 'p99>+20%'\n";

struct diff_args {
	struct comparison_options options;
	struct report_options rows;
	char **paths;
	size_t path_count;
	bool has_vs;
	size_t a_count;
	bool json;
	bool wants_help;
};

/* The databases of one side, open. */
struct diff_side {
	struct command_db *opened;
	size_t opened_capacity;
	struct database_list list;
	size_t list_capacity;
	bool damaged;
};

static int parse_rules(struct comparison_options *options, char **argv, struct error *err)
{
	const char *text = optarg;
	struct error why;

	do {
		if (options->rule_count == COMPARISON_MAX_RULES)
			return command_usage(err, argv[0], "give at most %d rules",
					     COMPARISON_MAX_RULES);
		if (rule_parse(&options->rules[options->rule_count++], &text, &why) < 0)
			return command_usage(err, argv[0], "--fail-on '%s': %s", optarg, why.text);
	} while (*text);
	return STATUS_OK;
}

enum {
	OPT_PATH = 1, /* as getopt gives an argument, in its place */
	OPT_FAIL_ON = 256,
	OPT_MIN_WAITS,
	OPT_IGNORE_IDS,
	OPT_SIGNIFICANT,
	OPT_JSON,
	OPT_VS,
};

static int take_option(struct diff_args *args, char **argv, int opt, struct error *err)
{
	int status = STATUS_OK;

	if (opt == OPT_PATH) {
		args->paths[args->path_count++] = optarg;
	} else if (opt == OPT_VS) {
		if (args->has_vs)
			return command_usage(err, argv[0], "give --vs once");
		args->has_vs = true;
		args->a_count = args->path_count;
	} else if (opt == OPT_FAIL_ON) {
		status = parse_rules(&args->options, argv, err);
	} else if (opt == OPT_MIN_WAITS) {
		status = flags_number(argv, "--min-waits", &args->options.min_waits, err);
		args->options.min_waits = args->options.min_waits ?: 1;
	} else if (opt == OPT_IGNORE_IDS) {
		args->rows.scope.fleet = true;
	} else if (opt == OPT_SIGNIFICANT) {
		args->options.significant = true;
	} else if (opt == OPT_JSON) {
		args->json = true;
	} else if (opt == 'h') {
		args->wants_help = true;
	} else {
		status = flags_take(&args->rows, argv, opt, err);
	}
	return status;
}

static int parse(struct diff_args *args, int argc, char **argv, struct error *err)
{
	static const struct option flags[] = {
		FLAGS_LONG,
		{ "fail-on", required_argument, NULL, OPT_FAIL_ON },
		{ "min-waits", required_argument, NULL, OPT_MIN_WAITS },
		{ "ignore-ids", no_argument, NULL, OPT_IGNORE_IDS },
		{ "significant", no_argument, NULL, OPT_SIGNIFICANT },
		{ "json", no_argument, NULL, OPT_JSON },
		{ "vs", no_argument, NULL, OPT_VS },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	int opt, status = STATUS_OK;

	while (!status && (opt = getopt_long(argc, argv, "-:h" FLAGS_SHORT, flags, NULL)) >= 0)
		status = take_option(args, argv, opt, err);
	if (status || args->wants_help)
		return status;
	while (optind < argc)
		args->paths[args->path_count++] = argv[optind++];
	if (!args->has_vs && args->path_count == 2)
		args->a_count = 1;
	if (!args->a_count || args->a_count == args->path_count)
		return command_usage(
			err, argv[0],
			"give two databases or recordings, or several with --vs between the sides");
	args->options.scope = args->rows.scope;
	args->options.rows = args->rows.rows ?: args->json ? SIZE_MAX : REPORT_DEFAULT_ROWS;
	return STATUS_OK;
}

static int open_one(struct diff_side *side, char *path, struct error *err)
{
	size_t count = side->list.count;
	int ret;

	if (array_reserve(&side->opened, &side->opened_capacity, count + 1) < 0 ||
	    array_reserve(&side->list.dbs, &side->list_capacity, count + 1) < 0)
		return error_nomem(err);
	ret = command_db_open(&side->opened[count], path, false, err);
	if (ret < 0)
		return ret;
	side->damaged |= side->opened[count].damaged;
	side->list.dbs[side->list.count++] = side->opened[count].db;
	return 0;
}

static bool are_databases(const glob_t *files)
{
	struct error unused;

	for (size_t i = 0; i < files->gl_pathc; i++)
		if (db_is_database(files->gl_pathv[i], &unused) <= 0)
			return false;
	return true;
}

/* A folder that holds recordings is one input, whatever databases lie beside them. */
static int open_path(struct diff_side *side, char *path, struct error *err)
{
	struct buf pattern = { 0 };
	glob_t files = { 0 };
	int ret = 0;

	for (const char *at = path; *at; at++)
		say(&pattern, "%s%c", strchr("*?[\\", *at) ? "\\" : "", *at);
	say(&pattern, "/*");
	if (pattern.failed)
		ret = error_nomem(err);
	else if (glob(said(&pattern), 0, NULL, &files) == 0 && are_databases(&files))
		for (size_t i = 0; !ret && i < files.gl_pathc; i++)
			ret = open_one(side, files.gl_pathv[i], err);
	else
		ret = open_one(side, path, err);
	globfree(&files);
	buf_done(&pattern);
	return ret;
}

static void side_close(struct diff_side *side)
{
	for (size_t i = 0; i < side->list.count; i++)
		command_db_done(&side->opened[i]);
	free(side->opened);
	free(side->list.dbs);
}

/* Returns what comparison_verdict() does, or another -errno. */
static int compare(const struct diff_args *args, const struct diff_side *sides, struct error *err)
{
	const struct database_list lists[SIDES] = { sides[SIDE_A].list, sides[SIDE_B].list };
	struct comparison comparison = { 0 };
	struct error why = { "" };
	int verdict, ret = comparison_load(&comparison, lists, &args->options, err);

	verdict = ret ?: comparison_verdict(&comparison, &why);
	if (!ret && args->json)
		diff_print_json(&comparison, verdict, stdout);
	else if (!ret)
		ret = diff_print_text(&comparison, stdout, err);
	if (!ret && verdict < 0)
		*err = why;
	comparison_done(&comparison);
	return ret ?: verdict;
}

static int run(const struct diff_args *args, struct error *err)
{
	struct diff_side sides[SIDES] = { 0 };
	int ret = 0, status = STATUS_OK;

	for (size_t i = 0; !ret && i < args->path_count; i++)
		ret = open_path(&sides[i >= args->a_count], args->paths[i], err);
	ret = ret ?: compare(args, sides, err);
	if (ret)
		status = ret < 0 ? STATUS_FAILURE : STATUS_REGRESSED;
	else if (sides[SIDE_A].damaged || sides[SIDE_B].damaged)
		status = STATUS_DAMAGED;
	side_close(&sides[SIDE_A]);
	side_close(&sides[SIDE_B]);
	return status;
}

int cmd_diff(int argc, char **argv, struct error *err)
{
	struct diff_args args = { .paths = calloc((size_t)argc, sizeof(char *)) };
	int status = args.paths ? parse(&args, argc, argv, err) :
				  error_set(err, STATUS_FAILURE, "out of memory");

	if (!status && args.wants_help)
		fputs(help, stdout);
	else if (!status)
		status = run(&args, err);
	free(args.paths);
	return status;
}
