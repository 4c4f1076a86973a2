// SPDX-License-Identifier: Apache-2.0
/* perfreel analyze: replays inputs into a database, and prints its report. */
#include <getopt.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analyze/cli/command.h"
#include "analyze/cli/db_edit.h"
#include "analyze/cli/pipeline.h"
#include "analyze/input/open.h"
#include "analyze/output/text/report.h"
#include "format/base/units.h"

#define MAX_JOBS 256
#define MIN_INTERVAL_NS NS_PER_MS

static const char usage[] =
	"Usage: perfreel analyze INPUT... [OPTION]...\n"
	"\n"
	"Replays its inputs into an SQLite database, and prints the report. An input is a\n"
	"recording, a folder of them, perf.data, trace text or the output of perf stat, plain or\n"
	"compressed; - is the standard input.\n"
	"\n"
	"  -o, --output DB   the database (default: NAME.db for one input, else perfreel.db)\n"
	"  -f, --force       replace DB\n"
	"      --append      add to DB what it does not hold yet\n"
	"      --from T      leave out what comes before T: an offset (90s), or a date and time\n"
	"                    (2026-01-31T12:00:00, in UTC unless a zone follows)\n"
	"      --to T        leave out what comes from T on\n"
	"      --min-wait T  keep only waits this long in the waits view; aggregates count all\n"
	"                    (default: 0, or 1ms for a very large input)\n"
	"      --interval T  the length of latency windows (default: the recording's own, or 1s)\n"
	"      --names FILE  what to call cgroups: a table of paths or container ids, and names\n"
	"  -j, --jobs N      how many inputs to replay at once\n"
	"  -q, --quiet       no report, notices or progress\n"
	"  -h, --help        show this\n"
	"\n"
	"For inputs that do not say it themselves:\n"
	"      --tasks FILE  a table of each thread's cgroup, with the columns tid and cgroup\n"
	"      --host NAME   the host\n"
	"      --start T     the date and time at which it begins\n"
	"      --duration T  how long perf stat counted\n"
	"\n"
	"Example:\n"
	"  perfreel analyze web1.reel -o web1.db\n";

enum {
	OPT_APPEND = 256,
	OPT_FROM,
	OPT_TO,
	OPT_MIN_WAIT,
	OPT_INTERVAL,
	OPT_NAMES,
	OPT_TASKS,
	OPT_HOST,
	OPT_START,
	OPT_DURATION,
};

static const struct option long_options[] = {
	{ "output", required_argument, NULL, 'o' },
	{ "force", no_argument, NULL, 'f' },
	{ "append", no_argument, NULL, OPT_APPEND },
	{ "from", required_argument, NULL, OPT_FROM },
	{ "to", required_argument, NULL, OPT_TO },
	{ "min-wait", required_argument, NULL, OPT_MIN_WAIT },
	{ "interval", required_argument, NULL, OPT_INTERVAL },
	{ "jobs", required_argument, NULL, 'j' },
	{ "quiet", no_argument, NULL, 'q' },
	{ "help", no_argument, NULL, 'h' },
	{ "names", required_argument, NULL, OPT_NAMES },
	{ "tasks", required_argument, NULL, OPT_TASKS },
	{ "host", required_argument, NULL, OPT_HOST },
	{ "start", required_argument, NULL, OPT_START },
	{ "duration", required_argument, NULL, OPT_DURATION },
	{ 0 },
};

struct arguments {
	const char *output;
	const char *names_path;
	bool force;
	bool append;
	struct input_options input;
	struct pipeline_options pipeline;
	char default_output[NAME_MAX + 1];
};

static int parse_start(struct input_options *input, struct error *err)
{
	struct moment start;
	int ret = moment_parse(optarg, &start, err);

	if (ret < 0 || start.kind != MOMENT_DATE)
		return error_set(err, -EINVAL,
				 "'%s' is not a date and time, such as 2026-01-31T12:00:00",
				 optarg);
	input->has_start = true;
	input->start_ns = start.ns;
	return 0;
}

static int parse_length(uint64_t least_ns, uint64_t *out_ns, struct error *err)
{
	int ret = units_parse_duration(optarg, out_ns, err);

	if (!ret && *out_ns < least_ns)
		return error_set(err, -EINVAL, "%s is too short; the least is %s", optarg,
				 units_duration(least_ns).s);
	return ret;
}

static int parse_jobs(unsigned int *out, struct error *err)
{
	char *end;
	long jobs = strtol(optarg, &end, 10);

	if (*end || jobs < 1 || jobs > MAX_JOBS)
		return error_set(err, -EINVAL, "'%s' is not a number from 1 to %d", optarg,
				 MAX_JOBS);
	*out = (unsigned int)jobs;
	return 0;
}

static int take_option(struct arguments *args, int opt, struct error *err)
{
	switch (opt) {
	case 'o':
		args->output = optarg;
		return 0;
	case 'f':
		args->force = true;
		return 0;
	case 'j':
		return parse_jobs(&args->pipeline.jobs, err);
	case 'q':
		args->pipeline.quiet = args->input.quiet = true;
		return 0;
	case OPT_APPEND:
		args->append = true;
		return 0;
	case OPT_FROM:
		return moment_parse(optarg, &args->pipeline.from, err);
	case OPT_TO:
		return moment_parse(optarg, &args->pipeline.to, err);
	case OPT_MIN_WAIT:
		args->pipeline.has_min_wait = true;
		return parse_length(0, &args->pipeline.min_wait_ns, err);
	case OPT_INTERVAL:
		return parse_length(MIN_INTERVAL_NS, &args->pipeline.interval_ns, err);
	case OPT_NAMES:
		args->names_path = optarg;
		return 0;
	case OPT_TASKS:
		args->input.tasks_path = optarg;
		return 0;
	case OPT_HOST:
		args->input.host = optarg;
		return 0;
	case OPT_START:
		return parse_start(&args->input, err);
	default:
		return parse_length(1, &args->input.duration_ns, err);
	}
}

static const char *long_name(int opt)
{
	const struct option *option = long_options;

	while (option->val != opt)
		option++;
	return option->name;
}

/* "runs/web1.reel.gz" gives "web1.db". */
static void name_output(struct arguments *args, char *const *paths, int count)
{
	static const char *const suffixes[] = { ".gz", ".zst", ".reel", ".data", ".txt", ".csv" };
	const char *name = basename(paths[0]);
	size_t length = strlen(name);
	struct stat st;

	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
		size_t size = strlen(suffixes[i]);

		if (length > size && !strncmp(name + length - size, suffixes[i], size))
			length -= size;
	}
	args->output = args->default_output;
	if (count == 1 && !stat(paths[0], &st) && S_ISREG(st.st_mode) && length < NAME_MAX - 3 &&
	    strncmp(paths[0], "/dev/", 5))
		snprintf(args->default_output, sizeof(args->default_output), "%.*s.db", (int)length,
			 name);
	else
		args->output = "perfreel.db";
}

/* Whether a new database would get the name of a recording. */
static bool output_poses_as_recording(const struct arguments *args)
{
	const char *suffix = args->output ? strrchr(args->output, '.') : NULL;

	return suffix && !strcasecmp(suffix, ".reel") &&
	       !(args->append && !access(args->output, F_OK));
}

static int check_arguments(const struct arguments *args, int input_count, struct error *err)
{
	const struct moment *from = &args->pipeline.from, *to = &args->pipeline.to;

	if (!input_count &&
	    !(args->names_path && args->append && args->output && !access(args->output, F_OK)))
		return command_usage(err, "analyze", "name an input");
	if (args->force && args->append)
		return command_usage(err, "analyze", "-f replaces and --append adds; choose one");
	if (output_poses_as_recording(args))
		return command_usage(err, "analyze",
				     "-o names a database, not a recording; to write "
				     "part of a recording to %s, use 'perfreel cut'",
				     args->output);
	if (from->kind != MOMENT_NONE && from->kind == to->kind && from->ns >= to->ns)
		return command_usage(err, "analyze", "--from must come before --to");
	return STATUS_OK;
}

static int open_output(const struct arguments *args, struct input_list *inputs,
		       struct db_edit *edit, struct error *err)
{
	char *tables[] = { (char *)args->input.tasks_path, (char *)args->names_path };
	int ret = 0;

	if (args->append && !access(args->output, F_OK))
		return db_edit_open(edit, args->output, args->pipeline.quiet, err);
	for (size_t i = 0; i < ARRAY_SIZE(tables) && !ret; i++)
		ret = tables[i] ? outfile_check(args->output, &tables[i], 1, err) : 0;
	if (!ret)
		ret = db_edit_create(edit, args->output, args->force, inputs->files,
				     inputs->file_count, err);
	if (ret == -EEXIST)
		return error_set(
			err, ret,
			"%s exists; use -f to replace it, --append to add to it, or -o to name "
			"another",
			args->output);
	return ret;
}

static int analyze(const struct arguments *args, char *const *paths, size_t count, bool *damaged,
		   struct error *err)
{
	struct pipeline_options options = args->pipeline;
	struct input_list inputs = { 0 };
	struct db_edit edit = { 0 };
	struct name_table *names = NULL;
	int ret = args->names_path ? name_table_load(args->names_path, options.quiet, &names, err) :
				     0;

	options.names = names;
	if (!ret)
		ret = input_list_open(&inputs, paths, count, &args->input, err);
	if (!ret)
		ret = open_output(args, &inputs, &edit, err);
	options.is_new = edit.is_new;
	if (!ret)
		ret = pipeline_run(&inputs, &options, edit.db, damaged, err);
	if (!ret)
		ret = db_edit_finish(&edit, err);
	if (!ret && !options.quiet) {
		message("wrote %s", args->output);
		ret = report_print(edit.db, &(struct report_options){ 0 }, stdout, err);
	}
	db_edit_done(&edit);
	input_list_done(&inputs);
	name_table_free(names);
	return ret;
}

int cmd_analyze(int argc, char **argv, struct error *err)
{
	struct arguments args = { 0 };
	bool damaged = false;
	int opt, status;

	while ((opt = getopt_long(argc, argv, ":o:fj:qh", long_options, NULL)) != -1) {
		if (opt == 'h')
			return fputs(usage, stdout), STATUS_OK;
		if (opt == '?' || opt == ':')
			return command_bad_option(err, argv, opt);
		if (take_option(&args, opt, err) < 0)
			return command_usage(err, "analyze", "--%s: %s", long_name(opt), err->text);
	}
	status = check_arguments(&args, argc - optind, err);
	if (status != STATUS_OK)
		return status;
	if (!args.output)
		name_output(&args, argv + optind, argc - optind);
	if (analyze(&args, argv + optind, (size_t)(argc - optind), &damaged, err) < 0)
		return STATUS_FAILURE;
	return damaged ? STATUS_DAMAGED : STATUS_OK;
}
