// SPDX-License-Identifier: Apache-2.0
#include <getopt.h>
#include <unistd.h>

#include "analyze/cli/command.h"
#include "analyze/cli/outfile.h"
#include "analyze/output/export/export.h"

#define FORMAT_NAMES "protobuf, json, csv, perfetto, clickhouse or openmetrics"

static const char help[] =
	"Usage: perfreel export DB|INPUT --format FORMAT [OPTION]...\n"
	"Writes a database, or any input of 'perfreel analyze', for another program to read.\n"
	"\n"
	"Formats:\n"
	"  protobuf     PerfStatistics for each cgroup and window, as a varint-delimited stream\n"
	"  json         the same, one object a line\n"
	"  csv          the same, one row each\n"
	"  perfetto     each thread's running and waiting spans, for Perfetto's UI\n"
	"  clickhouse   tables and rows, for clickhouse-client --multiquery\n"
	"  openmetrics  time series, for promtool tsdb create-blocks-from openmetrics\n"
	"\n"
	"Options:\n"
	"      --format FORMAT  one of the above\n"
	"  -G, --cgroup GLOB    only these cgroups; '*' stops at a slash and '**' does not\n"
	"      --last           only each live cgroup's latest complete window (protobuf, json, csv)\n"
	"      --bare           the one selected message, without its envelope (protobuf, json)\n"
	"  -o, --output FILE    write FILE, whole or not at all, instead of stdout\n"
	"  -f, --force          replace FILE if it exists\n"
	"  -q, --quiet          print no notices\n"
	"  -h, --help           show this help\n"
	"\n"
	"Example:\n"
	"  perfreel export host.db --format json --cgroup '/mesos/*' --last\n";

enum trait {
	BINARY = 1 << 0,
	TAKES_LAST = 1 << 1,
	TAKES_BARE = 1 << 2,
	NEEDS_WAITS = 1 << 3,
};

static const struct format {
	const char *name;
	int (*write)(struct exporter *ex);
	unsigned int traits;
} formats[] = {
	{ "protobuf", export_protobuf, BINARY | TAKES_LAST | TAKES_BARE },
	{ "json", export_json, TAKES_LAST | TAKES_BARE },
	{ "csv", export_csv, TAKES_LAST },
	{ "perfetto", export_perfetto, BINARY | NEEDS_WAITS },
	{ "clickhouse", export_clickhouse, 0 },
	{ "openmetrics", export_openmetrics, 0 },
};

struct request {
	struct exporter ex;
	const char *format;
	const char *output;
	bool force;
	bool help;
};

static int parse_options(struct request *request, int argc, char **argv, struct error *err)
{
	static const struct option options[] = {
		{ "format", required_argument, NULL, 'F' },
		{ "cgroup", required_argument, NULL, 'G' },
		{ "last", no_argument, NULL, 'L' },
		{ "bare", no_argument, NULL, 'B' },
		{ "output", required_argument, NULL, 'o' },
		{ "force", no_argument, NULL, 'f' },
		{ "quiet", no_argument, NULL, 'q' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	int opt;

	while ((opt = getopt_long(argc, argv, ":G:o:fqh", options, NULL)) != -1) {
		switch (opt) {
		case 'F':
			request->format = optarg;
			break;
		case 'G':
			if (request->ex.cgroup)
				return command_usage(err, "export", "--cgroup takes one glob");
			request->ex.cgroup = optarg;
			break;
		case 'L':
			request->ex.last = true;
			break;
		case 'B':
			request->ex.bare = true;
			break;
		case 'o':
			request->output = optarg;
			break;
		case 'f':
			request->force = true;
			break;
		case 'q':
			request->ex.quiet = true;
			break;
		case 'h':
			request->help = true;
			return STATUS_OK;
		default:
			return command_bad_option(err, argv, opt);
		}
	}
	if (argc - optind != 1)
		return command_usage(err, "export", "name one database or recording");
	return STATUS_OK;
}

/* Returns NULL after a usage error. */
static const struct format *choose_format(const struct request *request, struct error *err)
{
	const struct format *format = NULL;

	for (size_t i = 0; request->format && i < ARRAY_SIZE(formats); i++)
		if (strcmp(request->format, formats[i].name) == 0)
			format = &formats[i];
	if (!request->format)
		command_usage(err, "export", "--format is needed: " FORMAT_NAMES);
	else if (!format)
		command_usage(err, "export", "unknown format '%s'; use " FORMAT_NAMES,
			      request->format);
	else if (request->ex.last && !(format->traits & TAKES_LAST))
		command_usage(err, "export", "--last does not apply to --format %s", format->name);
	else if (request->ex.bare && !(format->traits & TAKES_BARE))
		command_usage(err, "export", "--bare does not apply to --format %s", format->name);
	else
		return format;
	return NULL;
}

static int write_export(const struct format *format, struct exporter *ex)
{
	/* One snapshot for all queries, in case an --append is under way. */
	int ret = db_exec(ex->db, "BEGIN", ex->err);

	if (ret == 0 && ex->cgroup) {
		ret = export_exists(ex, "SELECT 1 FROM t_path WHERE cgroup_match(?1, path)");
		if (ret == 0)
			return error_set(ex->err, -ENOENT,
					 "no cgroup matches '%s'; perfreel report lists them",
					 ex->cgroup);
	}
	return ret < 0 ? ret : format->write(ex);
}

static int run(struct request *request, const struct format *format, struct command_db *cdb)
{
	struct exporter *ex = &request->ex;
	struct outfile *outfile = NULL;
	int status = STATUS_FAILURE;

	if (outfile_new(request->output, request->force, cdb->files, cdb->file_count, &outfile,
			ex->err) < 0)
		return STATUS_FAILURE;
	ex->db = cdb->db;
	ex->out = outfile_stream(outfile);
	if (format->traits & BINARY && isatty(fileno(ex->out)))
		status = command_usage(ex->err, "export",
				       "--format %s is binary, and is not written to a terminal; "
				       "use -o FILE or a pipe",
				       format->name);
	else if (write_export(format, ex) >= 0 && outfile_commit(outfile, ex->err) >= 0)
		status = cdb->damaged ? STATUS_DAMAGED : STATUS_OK;
	outfile_free(outfile);
	return status;
}

int cmd_export(int argc, char **argv, struct error *err)
{
	struct request request = { .ex.err = err };
	struct command_db cdb = { 0 };
	const struct format *format;
	int status = parse_options(&request, argc, argv, err);

	if (request.help)
		fputs(help, stdout);
	if (status != STATUS_OK || request.help)
		return status;
	format = choose_format(&request, err);
	if (!format)
		return STATUS_USAGE;
	if (command_db_open(&cdb, argv[optind], format->traits & NEEDS_WAITS, err) < 0)
		status = STATUS_FAILURE;
	else
		status = run(&request, format, &cdb);
	command_db_done(&cdb);
	return status;
}
