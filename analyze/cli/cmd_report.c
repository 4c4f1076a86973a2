// SPDX-License-Identifier: Apache-2.0
#include <string.h>

#include "analyze/cli/command.h"
#include "analyze/cli/flags.h"
#include "analyze/cli/outfile.h"

static const char help[] =
	"Usage: perfreel report [OPTION]... DB|RECORDING\n"
	"Say which cgroups were slow, when, because of whom, and what to do.\n"
	"\n"
	"  -G, --cgroup GLOB  only these cgroups: a path, a name as shown or a container's id;\n"
	"                     '*' stops at a slash and '**' does not\n"
	"      --from T       only the windows that end after T: an offset (90s), a time of day\n"
	"                     (14:03) or a date and time, in UTC unless a zone follows\n"
	"      --to T         only the windows that start before T\n"
	"  -d, --depth N      count deeper cgroups as their ancestor at depth N\n"
	"  -g, --group GLOB   make one row of all that match, and merge hosts; may be repeated\n"
	"      --fleet        merge hosts, and cgroups that differ only in container ids\n"
	"  -s, --sort KEY     total, waits, p50, p99, max, cpu or name (default: the cgroups\n"
	"                     chosen for recording first, then by total)\n"
	"  -n, --top N        rows in each table (default 15; 0 for all)\n"
	"      --histogram    show a histogram for each row, not only for a single one\n"
	"      --json         print the findings and tables as JSON, by default with all rows\n"
	"      --html FILE    write one self-contained web page instead; '-' is stdout\n"
	"  -f, --force        replace FILE\n"
	"  -h, --help         show this text\n"
	"\n"
	"Examples:\n"
	"  perfreel report run.db --cgroup /web\n"
	"  perfreel report fleet.db --group '/mesos/*' --html fleet.html\n";

struct report_request {
	struct report_options options;
	const char *html_path;
	bool force, help;
};

static int parse_sort(struct report_options *options, char **argv, struct error *err)
{
	static const char *const keys[] = {
		[SORT_WORST] = "worst", [SORT_TOTAL] = "total", [SORT_WAITS] = "waits",
		[SORT_P50] = "p50",	[SORT_P99] = "p99",	[SORT_MAX] = "max",
		[SORT_CPU] = "cpu",	[SORT_NAME] = "name",
	};

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		if (!strcmp(optarg, keys[i])) {
			options->sort = (enum report_sort)i;
			return STATUS_OK;
		}
	return command_usage(err, argv[0],
			     "cannot sort by '%s': use total, waits, p50, p99, max, cpu or name",
			     optarg);
}

static int parse(struct report_request *request, int argc, char **argv, struct error *err)
{
	enum {
		OPT_FLEET = 256,
		OPT_FROM,
		OPT_TO,
		OPT_HISTOGRAM,
		OPT_JSON,
		OPT_HTML
	};
	static const struct option flags[] = {
		FLAGS_LONG,
		{ "fleet", no_argument, NULL, OPT_FLEET },
		{ "from", required_argument, NULL, OPT_FROM },
		{ "to", required_argument, NULL, OPT_TO },
		{ "sort", required_argument, NULL, 's' },
		{ "histogram", no_argument, NULL, OPT_HISTOGRAM },
		{ "json", no_argument, NULL, OPT_JSON },
		{ "html", required_argument, NULL, OPT_HTML },
		{ "force", no_argument, NULL, 'f' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	int opt, status = STATUS_OK;

	while (!status && (opt = getopt_long(argc, argv, ":s:fh" FLAGS_SHORT, flags, NULL)) >= 0) {
		if (opt == OPT_FLEET)
			request->options.scope.fleet = true;
		else if (opt == OPT_FROM)
			status = flags_bound(argv, "--from", &request->options.scope.from, err);
		else if (opt == OPT_TO)
			status = flags_bound(argv, "--to", &request->options.scope.to, err);
		else if (opt == 's')
			status = parse_sort(&request->options, argv, err);
		else if (opt == OPT_HISTOGRAM)
			request->options.histogram = true;
		else if (opt == OPT_JSON)
			request->options.json = true;
		else if (opt == OPT_HTML)
			request->html_path = optarg;
		else if (opt == 'f')
			request->force = true;
		else if (opt == 'h')
			request->help = true;
		else
			status = flags_take(&request->options, argv, opt, err);
	}
	if (!status && request->options.json && request->html_path)
		return command_usage(err, argv[0], "give --json or --html, not both");
	if (!status && !request->help && argc - optind != 1)
		return command_usage(err, argv[0], "give one database or recording");
	return status;
}

static int write_html(const struct report_request *request, struct command_db *cdb,
		      struct error *err)
{
	struct outfile *outfile = NULL;
	int ret = outfile_new(request->html_path, request->force, cdb->files, cdb->file_count,
			      &outfile, err);

	if (ret >= 0)
		ret = report_html(cdb->db, &request->options, outfile_stream(outfile), err);
	if (ret >= 0)
		ret = outfile_commit(outfile, err);
	outfile_free(outfile);
	return ret;
}

int cmd_report(int argc, char **argv, struct error *err)
{
	struct report_request request = { 0 };
	struct command_db cdb = { 0 };
	int ret, status = parse(&request, argc, argv, err);

	if (status)
		return status;
	if (request.help) {
		fputs(help, stdout);
		return STATUS_OK;
	}
	ret = command_db_open(&cdb, argv[optind], true, err);
	if (ret >= 0)
		ret = request.html_path ? write_html(&request, &cdb, err) :
					  report_print(cdb.db, &request.options, stdout, err);
	status = ret < 0 ? STATUS_FAILURE : cdb.damaged ? STATUS_DAMAGED : STATUS_OK;
	command_db_done(&cdb);
	return status;
}
