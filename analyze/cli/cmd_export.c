// SPDX-License-Identifier: Apache-2.0
#include <getopt.h>
#include <unistd.h>

#include "analyze/cli/command.h"
#include "analyze/cli/flags.h"
#include "analyze/cli/outfile.h"
#include "analyze/output/export/formats.h"

static const char usage[] =
	"Usage: perfreel export DB|INPUT --format FORMAT [OPTION]...\n"
	"Writes a database, or any input of 'perfreel analyze', for another program to read.\n"
	"\n"
	"Formats:\n";

static const char help[] =
	"\n"
	"Options:\n"
	"      --format FORMAT  one of the above\n"
	"  -G, --cgroup GLOB    only these cgroups: a path, a name as shown or a container's id;\n"
	"                       '*' stops at a slash and '**' does not\n"
	"      --from T         only the windows that end after T: an offset (90s), a time of day\n"
	"                       (14:03) or a date and time, in UTC unless a zone follows\n"
	"      --to T           only the windows that start before T\n"
	"      --last           only each live cgroup's latest complete window (protobuf, json, csv)\n"
	"      --bare           the one selected message, without its envelope (protobuf, json)\n"
	"  -o, --output FILE    write FILE, whole or not at all, instead of stdout\n"
	"  -f, --force          replace FILE if it exists\n"
	"  -q, --quiet          print no notices\n"
	"  -h, --help           show this help\n"
	"\n"
	"Example:\n"
	"  perfreel export host.db --format json --cgroup '/mesos/*' --last\n";

struct export_request {
	struct exporter ex;
	const char *format;
	const char *output;
	bool force;
	bool help;
};

static int take_option(struct export_request *request, char **argv, int opt, struct error *err)
{
	struct selection *selection = &request->ex.selection;

	if (opt == 'G' && selection->cgroup)
		return command_usage(err, "export", "--cgroup takes one glob");
	if (opt == '<')
		return flags_bound(argv, "--from", &selection->from, err);
	if (opt == '>')
		return flags_bound(argv, "--to", &selection->to, err);
	if (opt == '?' || opt == ':')
		return command_bad_option(err, argv, opt);
	selection->cgroup = opt == 'G' ? optarg : selection->cgroup;
	request->format = opt == 'F' ? optarg : request->format;
	request->output = opt == 'o' ? optarg : request->output;
	request->ex.last |= opt == 'L';
	request->ex.bare |= opt == 'B';
	request->ex.quiet |= opt == 'q';
	request->force |= opt == 'f';
	request->help |= opt == 'h';
	return STATUS_OK;
}

static int parse_options(struct export_request *request, int argc, char **argv, struct error *err)
{
	static const struct option options[] = {
		{ "format", required_argument, NULL, 'F' },
		{ "cgroup", required_argument, NULL, 'G' },
		{ "from", required_argument, NULL, '<' },
		{ "to", required_argument, NULL, '>' },
		{ "last", no_argument, NULL, 'L' },
		{ "bare", no_argument, NULL, 'B' },
		{ "output", required_argument, NULL, 'o' },
		{ "force", no_argument, NULL, 'f' },
		{ "quiet", no_argument, NULL, 'q' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	const struct selection *selection = &request->ex.selection;
	int opt;

	while ((opt = getopt_long(argc, argv, ":G:o:fqh", options, NULL)) != -1) {
		int status = take_option(request, argv, opt, err);

		if (status != STATUS_OK || request->help)
			return status;
	}
	if (argc - optind != 1)
		return command_usage(err, "export", "name one database or recording");
	if (request->ex.last && (selection->from.moment.kind != MOMENT_NONE ||
				 selection->to.moment.kind != MOMENT_NONE))
		return command_usage(err, "export", "--last does not go with --from or --to");
	return STATUS_OK;
}

static void print_help(void)
{
	fputs(usage, stdout);
	for (const struct export_format *format = export_formats; format->name; format++)
		printf("  %-12s %s\n", format->name, format->summary);
	fputs(help, stdout);
}

/* Returns NULL after a usage error. */
static const struct export_format *choose_format(const struct export_request *request,
						 struct error *err)
{
	const struct export_format *format = NULL;
	char names[128] = "";

	for (const struct export_format *next = export_formats; next->name; next++) {
		size_t length = strlen(names);

		if (request->format && !strcmp(request->format, next->name))
			format = next;
		snprintf(names + length, sizeof(names) - length, "%s%s",
			 !length      ? "" :
			 next[1].name ? ", " :
					" or ",
			 next->name);
	}
	if (!request->format)
		command_usage(err, "export", "--format is needed: %s", names);
	else if (!format)
		command_usage(err, "export", "unknown format '%s'; use %s", request->format, names);
	else if (request->ex.last && !(format->traits & EXPORT_TAKES_LAST))
		command_usage(err, "export", "--last does not apply to --format %s", format->name);
	else if (request->ex.bare && !(format->traits & EXPORT_TAKES_BARE))
		command_usage(err, "export", "--bare does not apply to --format %s", format->name);
	else
		return format;
	return NULL;
}

static int run(struct export_request *request, const struct export_format *format,
	       struct command_db *cdb, struct error *err)
{
	struct exporter *ex = &request->ex;
	struct outfile *outfile = NULL;
	int status = STATUS_FAILURE;

	if (outfile_new(request->output, request->force, cdb->files, cdb->file_count, &outfile,
			err) < 0)
		return STATUS_FAILURE;
	ex->out = outfile_stream(outfile);
	if (format->traits & EXPORT_BINARY && isatty(fileno(ex->out)))
		status = command_usage(err, "export",
				       "--format %s is binary, and is not written to a terminal; "
				       "use -o FILE or a pipe",
				       format->name);
	else if (export_run(ex, format->write, cdb->db, err) >= 0 &&
		 outfile_commit(outfile, err) >= 0)
		status = cdb->damaged ? STATUS_DAMAGED : STATUS_OK;
	outfile_free(outfile);
	return status;
}

int cmd_export(int argc, char **argv, struct error *err)
{
	struct export_request request = { 0 };
	struct command_db cdb = { 0 };
	const struct export_format *format;
	int status = parse_options(&request, argc, argv, err);

	if (request.help)
		print_help();
	if (status != STATUS_OK || request.help)
		return status;
	format = choose_format(&request, err);
	if (!format)
		return STATUS_USAGE;
	if (command_db_open(&cdb, argv[optind], format->traits & EXPORT_NEEDS_WAITS, err) < 0)
		status = STATUS_FAILURE;
	else
		status = run(&request, format, &cdb, err);
	command_db_done(&cdb);
	return status;
}
