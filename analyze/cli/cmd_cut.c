// SPDX-License-Identifier: Apache-2.0
/* perfreel cut: writes a stretch of a recording as one that can be shared. */
#include <getopt.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analyze/cli/command.h"
#include "analyze/cli/outfile.h"
#include "analyze/input/cut/cut.h"
#include "analyze/input/open.h"
#include "format/base/units.h"

static const char usage[] =
	"Usage: perfreel cut INPUT... [--from T] [--to T] [--redact] -o FILE\n"
	"\n"
	"Writes a stretch of time as a recording that stands alone, and that gives the same figures\n"
	"as 'analyze --from --to' of the original. An input is a recording or a folder of them,\n"
	"plain or compressed; - is the standard input. The cut also holds the ten seconds before\n"
	"and a few after, which replay reads and does not count.\n"
	"\n"
	"  -o, --output FILE  the new recording, or - for the standard output\n"
	"  -f, --force        replace FILE\n"
	"      --from T       leave out what comes before T: an offset (90s), or a date and time\n"
	"                     (2026-01-31T12:00:00, in UTC unless a zone follows)\n"
	"      --to T         leave out what comes from T on\n"
	"      --redact       replace names, paths and ids by stand-ins, and drop what is not known\n"
	"                     to be harmless; times and thread ids stay\n"
	"  -q, --quiet        no notices\n"
	"  -h, --help         show this\n"
	"\n"
	"Example:\n"
	"  perfreel cut /var/lib/perfreel/ --from 19s --to 24s --redact -o bug.reel\n";

enum {
	OPT_FROM = 256,
	OPT_TO,
	OPT_REDACT,
};

static const struct option long_options[] = {
	{ "output", required_argument, NULL, 'o' },
	{ "force", no_argument, NULL, 'f' },
	{ "from", required_argument, NULL, OPT_FROM },
	{ "to", required_argument, NULL, OPT_TO },
	{ "redact", no_argument, NULL, OPT_REDACT },
	{ "quiet", no_argument, NULL, 'q' },
	{ "help", no_argument, NULL, 'h' },
	{ 0 },
};

struct cut_arguments {
	const char *output;
	bool force;
	struct cut_options options;
};

static int take_option(struct cut_arguments *args, char **argv, int opt, struct error *err)
{
	struct moment *moment = opt == OPT_FROM ? &args->options.from : &args->options.to;

	if (opt == 'o')
		args->output = optarg;
	else if (opt == 'f')
		args->force = true;
	else if (opt == 'q')
		args->options.quiet = true;
	else if (opt == OPT_REDACT)
		args->options.redact = true;
	else if (opt != OPT_FROM && opt != OPT_TO)
		return command_bad_option(err, argv, opt);
	else if (moment_parse(optarg, moment, err) < 0)
		return command_usage(err, "cut", "--%s: %s", opt == OPT_FROM ? "from" : "to",
				     err->text);
	return STATUS_OK;
}

static int check_arguments(const struct cut_arguments *args, int input_count, struct error *err)
{
	const struct moment *from = &args->options.from, *to = &args->options.to;

	if (!input_count)
		return command_usage(err, "cut", "name a recording");
	if (!args->output)
		return command_usage(err, "cut", "name the new recording with -o");
	if (!strcmp(args->output, "-") && isatty(STDOUT_FILENO))
		return command_usage(err, "cut",
				     "a recording is binary; send it to a file or a pipe");
	if (from->kind != MOMENT_NONE && from->kind == to->kind && from->ns >= to->ns)
		return command_usage(err, "cut", "--from must come before --to");
	return STATUS_OK;
}

static int cut(const struct cut_arguments *args, char *const *paths, size_t count,
	       struct cut_result *result, struct error *err)
{
	const struct input_options input_options = { .quiet = args->options.quiet };
	struct input_list inputs = { 0 };
	struct outfile *outfile = NULL;
	int ret = input_list_open(&inputs, paths, count, &input_options, err);

	/* It is as private as what the recorder writes. */
	if (!args->options.redact)
		umask(umask(0) | S_IRWXG | S_IRWXO);
	if (!ret)
		ret = outfile_new(args->output, args->force, inputs.files, inputs.file_count,
				  &outfile, err);
	if (!ret)
		ret = cut_write(&inputs, &args->options, fileno(outfile_stream(outfile)), result,
				err);
	if (!ret)
		ret = outfile_commit(outfile, err);
	outfile_free(outfile);
	input_list_done(&inputs);
	return ret;
}

int cmd_cut(int argc, char **argv, struct error *err)
{
	struct cut_arguments args = { 0 };
	struct cut_result result = { 0 };
	int opt, status = STATUS_OK;

	while (!status && (opt = getopt_long(argc, argv, ":o:fqh", long_options, NULL)) != -1) {
		if (opt == 'h')
			return fputs(usage, stdout), STATUS_OK;
		status = take_option(&args, argv, opt, err);
	}
	if (status || (status = check_arguments(&args, argc - optind, err)))
		return status;
	if (cut(&args, argv + optind, (size_t)(argc - optind), &result, err) < 0)
		return STATUS_FAILURE;
	/* Damage that was stepped over has left its words there. */
	err->text[0] = '\0';
	if (!args.options.quiet)
		message("wrote %s: %s in %s, %s", args.output, units_duration(result.duration_ns).s,
			units_size(result.size_bytes).s,
			args.options.redact ?
				"redacted" :
				"with the host's names and paths; --redact replaces them");
	return result.damaged ? STATUS_DAMAGED : STATUS_OK;
}
