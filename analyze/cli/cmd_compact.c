// SPDX-License-Identifier: Apache-2.0
/* perfreel compact: makes a database smaller. */
#include <getopt.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analyze/cli/command.h"
#include "analyze/cli/db_edit.h"
#include "analyze/query/detect.h"
#include "analyze/store/compact.h"
#include "format/base/units.h"

static const char usage[] =
	"Usage: perfreel compact DB [OPTION]...\n"
	"\n"
	"Merges old windows into longer ones, keeps only the longest of their waits, and gives the\n"
	"space back. Totals, histograms, blame and counter sums stay exact, and incidents keep all\n"
	"their detail. Ages count back from the latest window in DB.\n"
	"\n"
	"      --older-than T  merge the windows that are older than T (default: 1h)\n"
	"      --interval T    the length of the merged windows (default: 1m)\n"
	"      --keep T        drop all that is older than T (default: nothing)\n"
	"  -q, --quiet         no summary or notices\n"
	"  -h, --help          show this\n"
	"\n"
	"Example:\n"
	"  perfreel compact web1.db --older-than 10m --keep 7d\n";

enum {
	OPT_OLDER_THAN = 256,
	OPT_INTERVAL,
	OPT_KEEP,
};

static const struct option long_options[] = {
	{ "older-than", required_argument, NULL, OPT_OLDER_THAN },
	{ "interval", required_argument, NULL, OPT_INTERVAL },
	{ "keep", required_argument, NULL, OPT_KEEP },
	{ "quiet", no_argument, NULL, 'q' },
	{ "help", no_argument, NULL, 'h' },
	{ 0 },
};

static int take_length(struct compact_options *options, int opt, struct error *err)
{
	uint64_t *ns = opt == OPT_KEEP	   ? &options->keep_ns :
		       opt == OPT_INTERVAL ? &options->interval_ns :
					     &options->older_than_ns;
	int ret = units_parse_duration(optarg, ns, err);

	if (!ret && opt != OPT_OLDER_THAN && *ns < NS_PER_MS)
		return error_set(err, -EINVAL, "%s is too short; the least is %s", optarg,
				 units_duration(NS_PER_MS).s);
	return ret;
}

static uint64_t size_of(const char *path)
{
	struct stat st;

	return stat(path, &st) ? 0 : (uint64_t)st.st_size;
}

static void summarize(const char *path, const struct compact_options *options,
		      const struct compact_outcome *outcome, uint64_t size_before)
{
	if (!outcome->merged && !outcome->dropped)
		message("%s has nothing to merge that is older than %s%s", path,
			units_duration(options->older_than_ns).s,
			options->keep_ns ? ", and nothing to drop" : "");
	else
		message("merged %" PRIu64 " windows into %" PRIu64 " and dropped %" PRIu64
			"; %s went from %s to %s",
			outcome->merged, outcome->made, outcome->dropped, path,
			units_size(size_before).s, units_size(size_of(path)).s);
}

static int compact(const char *path, const struct compact_options *options, bool quiet,
		   struct error *err)
{
	struct compact_outcome outcome = { 0 };
	uint64_t size_before = size_of(path);
	struct db_edit edit = { 0 };
	int ret = access(path, F_OK) ? error_from_errno(err, "cannot open %s", path) :
				       db_is_database(path, err);

	if (!ret)
		ret = error_set(err, -EINVAL, "%s is not a database; 'perfreel analyze' makes one",
				path);
	if (ret > 0)
		ret = db_edit_open(&edit, path, quiet, err);
	if (!ret)
		ret = compact_run(edit.db, options, &outcome, err);
	if (ret < 0 && outcome.committed && !edit.outfile)
		error_format_prefix(err, "%s is compacted, but its file could not be made smaller",
				    path);
	if (!ret)
		ret = db_edit_finish(&edit, err);
	db_edit_done(&edit);
	if (!ret && !quiet)
		summarize(path, options, &outcome, size_before);
	return ret;
}

int cmd_compact(int argc, char **argv, struct error *err)
{
	struct compact_options options = { .older_than_ns = COMPACT_DEFAULT_AGE_NS,
					   .interval_ns = COMPACT_DEFAULT_INTERVAL_NS,
					   .shrink = true,
					   .upgraded = detect_all };
	bool quiet = false;
	int opt;

	while ((opt = getopt_long(argc, argv, ":qh", long_options, NULL)) != -1) {
		if (opt == 'h')
			return fputs(usage, stdout), STATUS_OK;
		if (opt == '?' || opt == ':')
			return command_bad_option(err, argv, opt);
		if (opt == 'q')
			quiet = true;
		else if (take_length(&options, opt, err) < 0)
			return command_usage(err, "compact", "--%s: %s",
					     long_options[opt - OPT_OLDER_THAN].name, err->text);
	}
	if (argc - optind != 1)
		return command_usage(err, "compact", "name one database");
	return compact(argv[optind], &options, quiet, err) < 0 ? STATUS_FAILURE : STATUS_OK;
}
