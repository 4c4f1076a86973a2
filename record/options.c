// SPDX-License-Identifier: Apache-2.0
#include "record/options.h"

#include <getopt.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "format/base/units.h"

#define MIN_WINDOW_NS NS_PER_MS
#define MAX_DURATION_NS (3650ULL * 24 * 3600 * NS_PER_S)
#define MESOS_INTERVAL_NS (60 * NS_PER_S)
#define MESOS_WINDOW_NS (10 * NS_PER_S)
#define DEFAULT_MAX_FDS 16384
#define MAX_MAX_FDS (1 << 30)
#define MIN_RING_BYTES (4 << 10)
#define MAX_RING_BYTES (1 << 30)
#define DEFAULT_ROTATE_BYTES (64 << 20)
#define DEFAULT_KEEP_BYTES (1 << 30)
/* Unless told how to rotate, what is kept is at least this many files. */
#define FILES_KEPT 4
#define MAX_HOST_BYTES 128

enum {
	OPT_EACH_CGROUP = 256,
	OPT_INTERVAL,
	OPT_WINDOW,
	OPT_MESOS_DEFAULTS,
	OPT_SCHED,
	OPT_TIME,
	OPT_ROTATE,
	OPT_KEEP,
	OPT_MAX_FDS,
	OPT_HOST,
	OPT_SOURCE,
	OPT_COUNTERS,
	OPT_DRY_RUN,
	OPT_LIST,
};

static const struct option flags[] = {
	{ "cgroup", required_argument, NULL, 'G' },
	{ "for-each-cgroup", required_argument, NULL, OPT_EACH_CGROUP },
	{ "event", required_argument, NULL, 'e' },
	{ "perf_events", required_argument, NULL, 'e' },
	{ "interval", required_argument, NULL, OPT_INTERVAL },
	{ "perf_interval", required_argument, NULL, OPT_INTERVAL },
	{ "window", required_argument, NULL, OPT_WINDOW },
	{ "perf_duration", required_argument, NULL, OPT_WINDOW },
	{ "mesos-defaults", no_argument, NULL, OPT_MESOS_DEFAULTS },
	{ "sched", required_argument, NULL, OPT_SCHED },
	{ "time", required_argument, NULL, OPT_TIME },
	{ "output", required_argument, NULL, 'o' },
	{ "force", no_argument, NULL, 'f' },
	{ "rotate", required_argument, NULL, OPT_ROTATE },
	{ "keep", required_argument, NULL, OPT_KEEP },
	{ "max-fds", required_argument, NULL, OPT_MAX_FDS },
	{ "host", required_argument, NULL, OPT_HOST },
	{ "source", required_argument, NULL, OPT_SOURCE },
	{ "counters", required_argument, NULL, OPT_COUNTERS },
	{ "ring-size", required_argument, NULL, 'm' },
	{ "dry-run", no_argument, NULL, OPT_DRY_RUN },
	{ "list", no_argument, NULL, OPT_LIST },
	{ "quiet", no_argument, NULL, 'q' },
	{ "help", no_argument, NULL, 'h' },
	{ "version", no_argument, NULL, 'V' },
	{ 0 },
};

static const char *const counters_names[] = {
	[COUNTERS_AUTO] = "auto", [COUNTERS_SHARED] = "shared", [COUNTERS_CGROUP] = "cgroup"
};
static const char *const sched_names[] = {
	[SCHED_WINDOW] = "window", [SCHED_ALWAYS] = "always", [SCHED_OFF] = "off"
};
static const char *const source_names[] = { [TRACER_AUTO] = "auto",
					    [TRACER_BPF] = "bpf",
					    [TRACER_TRACEFS] = "tracefs",
					    [TRACER_PERF] = "perf" };

void options_print_help(FILE *out)
{
	fputs("Usage: perfreel-record [OPTION]... -o FILE|DIR/|- [-- COMMAND...]\n"
	      "Record perf counters for each cgroup, and the host's scheduler events.\n"
	      "\n"
	      "What:\n"
	      "  -G, --cgroup CGROUP   count in this cgroup: a path, a directory or a glob of either;\n"
	      "                        repeatable (default: every populated leaf)\n"
	      "  -e, --event EVENTS    count these, comma-separated, or 'none'; repeatable (default:\n"
	      "                        task-clock, context-switches, cpu-migrations, page-faults,\n"
	      "                        cycles, instructions)\n"
	      "      --sched MODE      trace the scheduler in each 'window' (default), 'always' or 'off'\n"
	      "When:\n"
	      "      --interval T      start a window this often (default: 1s)\n"
	      "      --window T        record for this long in each interval (default: all of it)\n"
	      "      --mesos-defaults  if just one of those two is given, the other is 60s or 10s\n"
	      "      --time T          stop after this long (default: when COMMAND ends, or on a signal)\n"
	      "Where:\n"
	      "  -o, --output TARGET   a file, a folder of rotated files, or - for stdout\n"
	      "  -f, --force           replace an existing file\n"
	      "      --rotate SIZE|T   in a folder, start a new file at this size or age (default: 64M)\n"
	      "      --keep SIZE|T     in a folder, delete the oldest files beyond this (default: 1G)\n"
	      "      --host NAME       the host's name in the recording (default: its own)\n"
	      "How:\n"
	      "      --counters HOW    one set for each CPU, 'shared' through BPF, or one for each\n"
	      "                        'cgroup' too (default: 'auto', which shares where it can)\n"
	      "      --max-fds N       descriptors for counters; past it cgroups take turns\n"
	      "                        (default: 16384)\n"
	      "      --source SOURCE   trace through 'bpf', 'tracefs' or 'perf' (default: 'auto')\n"
	      "  -m, --ring-size SIZE  each CPU's trace ring (default: 8M, less beyond 8 CPUs)\n"
	      "      --dry-run         check everything, print the plan and its cost, and exit\n"
	      "      --list            list the events of this host, and exit\n"
	      "  -q, --quiet           leave out the closing line, and notices about events\n"
	      "  -h, --help            print this, and exit\n"
	      "  -V, --version         print the version, and exit\n"
	      "\n"
	      "T is like 250ms, 10s or 5m, and SIZE like 512K or 2G. Mesos's --perf_events,\n"
	      "--perf_interval, --perf_duration and 10secs work too, as does perf's --for-each-cgroup.\n"
	      "SIGINT or SIGTERM finishes the file, a second one stops at once, and SIGUSR2 rotates.\n"
	      "Exit status: 0, 1 on failure, 2 on wrong usage; with COMMAND, its own, or 125 on failure.\n"
	      "\n"
	      "Examples:\n"
	      "  perfreel-record --time 30s -o slow.reel\n"
	      "  perfreel-record -G '/docker/*' --interval 60s --window 10s -o /var/lib/perfreel/\n",
	      out);
}

const char *options_sched_name(enum sched_mode mode)
{
	return sched_names[mode];
}

static int list_add(struct option_list *list, const char *item, struct error *err)
{
	if (!*item)
		return error_set(err, -EINVAL, "the value is empty");
	if (array_reserve(&list->items, &list->capacity, list->count + 1) < 0)
		return error_nomem(err);
	list->items[list->count++] = item;
	return 0;
}

/* Cuts @items apart in place. */
static int list_add_each(struct option_list *list, char *items, struct error *err)
{
	int ret = 0;

	while (items && ret == 0)
		ret = list_add(list, strsep(&items, ","), err);
	return ret;
}

/* Returns the index of @text among @count @names. */
static int parse_choice(const char *text, const char *const *names, size_t count, struct error *err)
{
	char others[64] = "", *end = others;

	for (size_t i = 0; i < count; i++)
		if (!strcmp(text, names[i]))
			return (int)i;
	for (size_t i = 0; i + 1 < count; i++)
		end = stpcpy(stpcpy(end, i ? ", " : ""), names[i]);
	return error_set(err, -EINVAL, "'%s' is not %s or %s", text, others, names[count - 1]);
}

static int parse_duration(const char *text, uint64_t *out_ns, struct error *err)
{
	if (units_parse_duration(text, out_ns, err) < 0)
		return -EINVAL;
	if (*out_ns < MIN_WINDOW_NS || *out_ns > MAX_DURATION_NS)
		return error_set(err, -EINVAL, "'%s' is not between 1ms and 3650d", text);
	return 0;
}

static int parse_bound(const char *text, struct output_bound *bound, struct error *err)
{
	uint64_t value;

	*bound = (struct output_bound){ 0 };
	if (units_parse_duration(text, &value, err) == 0)
		return parse_duration(text, &bound->ns, err);
	if (units_parse_size(text, &bound->bytes, err) < 0 || !bound->bytes)
		return error_set(err, -EINVAL,
				 "'%s' is neither a size like 64M nor a time like 10m", text);
	/* Taken as bytes, a number of files or of seconds would delete nearly all. */
	if (!text[strspn(text, "0123456789.")])
		return error_set(err, -EINVAL,
				 "'%s' needs a unit: give a size like 64M or a time like 10m",
				 text);
	return 0;
}

static int parse_ring_size(const char *text, size_t *out_bytes, struct error *err)
{
	uint64_t bytes;

	if (units_parse_size(text, &bytes, err) < 0)
		return -EINVAL;
	if (bytes < MIN_RING_BYTES || bytes > MAX_RING_BYTES)
		return error_set(err, -EINVAL, "'%s' is not between 4K and 1G", text);
	*out_bytes = (size_t)bytes;
	return 0;
}

static int parse_max_fds(const char *text, size_t *out, struct error *err)
{
	char *end;
	long long count = strtoll(text, &end, 10);

	if (*end || count < 1 || count > MAX_MAX_FDS)
		return error_set(err, -EINVAL, "'%s' is not a number from 1 to %d", text,
				 MAX_MAX_FDS);
	*out = (size_t)count;
	return 0;
}

static int take_value(struct options *options, int flag, char *value, struct error *err)
{
	int ret;

	switch (flag) {
	case 'G':
		return list_add(&options->cgroups, value, err);
	case OPT_EACH_CGROUP:
		return list_add_each(&options->cgroups, value, err);
	case 'e':
		return list_add(&options->events, value, err);
	case OPT_INTERVAL:
		return parse_duration(value, &options->interval_ns, err);
	case OPT_WINDOW:
		return parse_duration(value, &options->window_ns, err);
	case OPT_TIME:
		return parse_duration(value, &options->time_ns, err);
	case OPT_ROTATE:
		return parse_bound(value, &options->rotate, err);
	case OPT_KEEP:
		return parse_bound(value, &options->keep, err);
	case OPT_MAX_FDS:
		return parse_max_fds(value, &options->max_fds, err);
	case 'm':
		return parse_ring_size(value, &options->ring_bytes, err);
	case OPT_SCHED:
		ret = parse_choice(value, sched_names, ARRAY_SIZE(sched_names), err);
		options->sched = ret < 0 ? SCHED_WINDOW : (enum sched_mode)ret;
		return ret;
	case OPT_SOURCE:
		ret = parse_choice(value, source_names, ARRAY_SIZE(source_names), err);
		options->source = ret < 0 ? TRACER_AUTO : (enum tracer_source)ret;
		return ret;
	case OPT_COUNTERS:
		ret = parse_choice(value, counters_names, ARRAY_SIZE(counters_names), err);
		options->counters = ret < 0 ? COUNTERS_AUTO : (enum counters_mode)ret;
		return ret;
	case OPT_HOST:
		options->host = value;
		if (!*value || strlen(value) > MAX_HOST_BYTES)
			return error_set(err, -EINVAL, "a name has 1 to %d bytes", MAX_HOST_BYTES);
		return 0;
	default:
		options->target = value;
		return *value ? 0 : error_set(err, -EINVAL, "the value is empty");
	}
}

/* Returns whether @flag is one that takes no value. */
static bool take_switch(struct options *options, int flag)
{
	if (flag == 'f')
		options->force = true;
	else if (flag == 'q')
		options->quiet = true;
	else if (flag == OPT_MESOS_DEFAULTS)
		options->mesos_defaults = true;
	else if (flag == 'h')
		options->action = ACTION_HELP;
	else if (flag == 'V')
		options->action = ACTION_VERSION;
	else if (flag == OPT_LIST)
		options->action = ACTION_LIST;
	else if (flag == OPT_DRY_RUN)
		options->action = options->action == ACTION_LIST ? ACTION_LIST : ACTION_DRY_RUN;
	else
		return false;
	return true;
}

static int take_flags(struct options *options, int argc, char **argv, struct error *err)
{
	optind = 0;
	while (options->action != ACTION_HELP && options->action != ACTION_VERSION) {
		int index = -1, at = optind ?: 1, ret;
		int flag = getopt_long(argc, argv, "+:G:e:o:m:fqhV", flags, &index);

		if (flag < 0) {
			/* Without the dashes, a forgotten flag would run its value as root. */
			if (optind < argc && (at == optind || strcmp(argv[at], "--")))
				return error_set(err, -EINVAL,
						 "unexpected '%s': put -- before a COMMAND",
						 argv[optind]);
			options->command = optind < argc ? argv + optind : NULL;
			break;
		}
		if (flag == '?')
			return error_set(err, -EINVAL, "unknown or ambiguous option '%s'",
					 argv[at]);
		if (flag == ':')
			return error_set(err, -EINVAL, "%s needs a value", argv[at]);
		ret = take_switch(options, flag) ? 0 : take_value(options, flag, optarg, err);
		if (ret < 0 && index < 0)
			return error_prefix(err, ret, "-%c", flag);
		if (ret < 0)
			return error_prefix(err, ret, "--%s", flags[index].name);
	}
	return 0;
}

static bool is_set(struct output_bound bound)
{
	return bound.bytes || bound.ns;
}

static void default_schedule(struct options *options)
{
	if (options->mesos_defaults && (options->interval_ns || options->window_ns)) {
		options->interval_ns = options->interval_ns ?: MESOS_INTERVAL_NS;
		options->window_ns =
			options->window_ns ?: min_u64(MESOS_WINDOW_NS, options->interval_ns);
	}
	options->interval_ns = options->interval_ns ?: NS_PER_S;
	options->window_ns = options->window_ns ?: options->interval_ns;
}

static void default_bounds(struct options *options)
{
	if (!is_set(options->keep))
		options->keep.bytes = DEFAULT_KEEP_BYTES;
	if (is_set(options->rotate))
		return;
	if (options->keep.ns)
		options->rotate.ns = options->keep.ns / FILES_KEPT;
	else
		options->rotate.bytes =
			min_u64(DEFAULT_ROTATE_BYTES, options->keep.bytes / FILES_KEPT ?: 1);
}

static int check_target(struct options *options, struct error *err)
{
	const char *target = options->target;
	bool to_stdout = !strcmp(target, "-");
	struct stat st;

	options->to_folder = target[strlen(target) - 1] == '/' ||
			     (!to_stdout && stat(target, &st) == 0 && S_ISDIR(st.st_mode));
	if (options->to_folder)
		default_bounds(options);
	else if (is_set(options->rotate) || is_set(options->keep))
		return error_set(err, -EINVAL,
				 "--rotate and --keep need a folder: -o DIR/, not -o %s", target);
	if (to_stdout && options->command)
		return error_set(
			err, -EINVAL,
			"-o - and COMMAND cannot share stdout: record to a file, or use --time");
	return 0;
}

int options_parse(struct options *options, int argc, char **argv, struct error *err)
{
	int ret;

	*options = (struct options){ .max_fds = DEFAULT_MAX_FDS };
	ret = take_flags(options, argc, argv, err);
	if (ret < 0 || (options->action != ACTION_RECORD && options->action != ACTION_DRY_RUN))
		return ret;
	default_schedule(options);
	if (options->window_ns > options->interval_ns)
		return error_set(
			err, -EINVAL,
			"the window (%s) is longer than the interval (%s): raise --interval",
			units_duration(options->window_ns).s,
			units_duration(options->interval_ns).s);
	if (options->target)
		return check_target(options, err);
	if (options->action == ACTION_RECORD)
		return error_set(err, -EINVAL, "say where to record: -o FILE, -o DIR/ or -o -");
	return 0;
}

void options_done(struct options *options)
{
	free(options->cgroups.items);
	free(options->events.items);
}
