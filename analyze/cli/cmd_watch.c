// SPDX-License-Identifier: Apache-2.0
/* perfreel watch: follows a recorder's folder. */
#include <getopt.h>
#include <sched.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/time.h>

#include "analyze/cli/command.h"
#include "analyze/cli/watch/watch.h"

#define DEFAULT_KEEP_NS (NS_PER_S * 7 * 24 * 3600)
#define DEFAULT_OLDER_THAN_NS (NS_PER_S * 15 * 60)
#define DEFAULT_SAVE_BYTES (1ULL << 30)
/* That leaves it a tenth of a contended CPU, so that it is slowed but not starved. */
#define NICENESS 10

static const char usage[] =
	"Usage: perfreel watch DIR/ -o DB [OPTION]...\n"
	"\n"
	"Follows the folder that perfreel-record writes to, at low priority, and keeps DB current.\n"
	"On a terminal it shows the cgroups that are delayed most. It runs until it is stopped.\n"
	"\n"
	"  -o, --output DB       the database, which is made or added to\n"
	"      --keep T          drop what is older than T (default: 7d)\n"
	"      --older-than T    merge windows older than T into minutes (default: 15m)\n"
	"      --min-wait T      keep only waits this long in the waits view (default: 10ms)\n"
	"      --save DIR/       save the recording around each incident there\n"
	"      --trigger RULE    also around each window in which RULE holds for a cgroup,\n"
	"                        such as p99>20ms or max>100ms; may be repeated\n"
	"      --save-max SIZE   delete the oldest saved files beyond SIZE (default: 1G)\n"
	"      --metrics FILE    keep FILE current for node_exporter's textfile collector\n"
	"      --listen [ADDR:]PORT\n"
	"                        serve /metrics and /statistics, on loopback unless ADDR is given\n"
	"      --time T          stop after T\n"
	"  -q, --quiet           no table or notices\n"
	"  -h, --help            show this\n"
	"\n"
	"Example:\n"
	"  perfreel watch /var/lib/perfreel/ -o host.db --save saved/ --listen 9877\n";

enum {
	OPT_KEEP = 256,
	OPT_OLDER_THAN,
	OPT_MIN_WAIT,
	OPT_SAVE,
	OPT_TRIGGER,
	OPT_SAVE_MAX,
	OPT_METRICS,
	OPT_LISTEN,
	OPT_TIME,
};

static const struct option long_options[] = {
	{ "output", required_argument, NULL, 'o' },
	{ "keep", required_argument, NULL, OPT_KEEP },
	{ "older-than", required_argument, NULL, OPT_OLDER_THAN },
	{ "min-wait", required_argument, NULL, OPT_MIN_WAIT },
	{ "save", required_argument, NULL, OPT_SAVE },
	{ "trigger", required_argument, NULL, OPT_TRIGGER },
	{ "save-max", required_argument, NULL, OPT_SAVE_MAX },
	{ "metrics", required_argument, NULL, OPT_METRICS },
	{ "listen", required_argument, NULL, OPT_LISTEN },
	{ "time", required_argument, NULL, OPT_TIME },
	{ "quiet", no_argument, NULL, 'q' },
	{ "help", no_argument, NULL, 'h' },
	{ 0 },
};

struct watch_arguments {
	struct watch_options options;
	struct monitor monitor;
	uint64_t time_ns; /* or 0 */
};

static atomic_bool stop;

static int parse_positive(uint64_t *out_ns, struct error *err)
{
	int ret = units_parse_duration(optarg, out_ns, err);

	return ret < 0 || *out_ns >= NS_PER_MS ? ret : error_set(err, -EINVAL, "the least is 1ms");
}

static int take_option(struct watch_arguments *args, int opt, struct error *err)
{
	struct monitor *monitor = &args->monitor;

	switch (opt) {
	case 'o':
		args->options.db_path = monitor->publishing.db_path = optarg;
		return 0;
	case 'q':
		monitor->quiet = monitor->saver.quiet = monitor->publishing.quiet = true;
		return 0;
	case OPT_KEEP:
		return parse_positive(&args->options.keep_ns, err);
	case OPT_OLDER_THAN:
		return parse_positive(&args->options.older_than_ns, err);
	case OPT_MIN_WAIT:
		return units_parse_duration(optarg, &args->options.min_wait_ns, err);
	case OPT_SAVE:
		monitor->saver.folder = optarg;
		return 0;
	case OPT_TRIGGER:
		return triggers_parse(&monitor->triggers, optarg, err);
	case OPT_SAVE_MAX:
		return units_parse_size(optarg, &monitor->saver.max_bytes, err);
	case OPT_METRICS:
		monitor->publishing.metrics_path = optarg;
		return 0;
	case OPT_LISTEN:
		monitor->publishing.listens = true;
		return server_parse_address(optarg, &monitor->publishing.address, err);
	default:
		return parse_positive(&args->time_ns, err);
	}
}

static void request_stop(int signal)
{
	(void)signal;
	stop = true;
}

/* A second signal ends it at once, which loses nothing either. */
static void arrange_stop(uint64_t time_ns)
{
	struct sigaction action = { .sa_handler = request_stop,
				    .sa_flags = SA_RESETHAND | SA_RESTART };
	struct itimerval timer = { .it_value = { (time_t)(time_ns / NS_PER_S),
						 (suseconds_t)(time_ns % NS_PER_S / NS_PER_US) } };

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	sigaction(SIGALRM, &action, NULL);
	setitimer(ITIMER_REAL, &timer, NULL);
	/* A client that hangs up must not end it. */
	signal(SIGPIPE, SIG_IGN);
}

/* Threads inherit both. With SCHED_BATCH, waking up preempts nobody. */
static void give_way(void)
{
	if (getpriority(PRIO_PROCESS, 0) < NICENESS)
		setpriority(PRIO_PROCESS, 0, NICENESS);
	if (sched_getscheduler(0) == SCHED_OTHER)
		sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){ 0 });
}

int cmd_watch(int argc, char **argv, struct error *err)
{
	struct watch_arguments args = {
		.options = { .keep_ns = DEFAULT_KEEP_NS,
			     .older_than_ns = DEFAULT_OLDER_THAN_NS,
			     .min_wait_ns = 10 * NS_PER_MS,
			     .stop = &stop },
		.monitor.saver.max_bytes = DEFAULT_SAVE_BYTES,
	};
	int opt, index = 0;

	while ((opt = getopt_long(argc, argv, ":o:qh", long_options, &index)) != -1) {
		if (opt == 'h')
			return fputs(usage, stdout), STATUS_OK;
		if (opt == '?' || opt == ':')
			return command_bad_option(err, argv, opt);
		if (take_option(&args, opt, err) < 0)
			return command_usage(err, "watch", "--%s: %s", long_options[index].name,
					     err->text);
	}
	if (argc - optind != 1)
		return command_usage(err, "watch",
				     "name the one folder that the recorder writes to");
	if (!args.options.db_path)
		return command_usage(err, "watch", "name the database with -o");
	if (args.monitor.triggers.count && !args.monitor.saver.folder)
		return command_usage(err, "watch", "--trigger needs --save");
	args.options.folder = args.monitor.saver.source = argv[optind];
	give_way();
	arrange_stop(args.time_ns);
	return watch_run(&args.options, &args.monitor, err) < 0 ? STATUS_FAILURE : STATUS_OK;
}
