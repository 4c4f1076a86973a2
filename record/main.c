// SPDX-License-Identifier: Apache-2.0
/* perfreel-record: captures perf counters and scheduler events for each cgroup. */

#include "record/loop.h"
#include "record/sys/signals.h"

static int list_events(struct kernel *kernel, struct error *err)
{
	struct tracefs tracefs;
	bool has_tracefs = tracefs_init(&tracefs, kernel, err) == 0;
	int ret = counters_list(kernel, has_tracefs ? tracefs.path : NULL, stdout, err);

	tracefs_done(&tracefs, kernel);
	return ret;
}

static int dry_run(struct kernel *kernel, const struct options *options, struct error *err)
{
	struct session session;
	int ret = session_init(&session, kernel, options, err);

	if (ret == 0)
		session_print_plan(&session, stdout);
	session_done(&session);
	return ret;
}

static int inform(struct kernel *kernel, const struct options *options, struct error *err)
{
	int ret = 0;

	if (options->action == ACTION_HELP)
		options_print_help(stdout);
	else if (options->action == ACTION_VERSION)
		puts("perfreel-record " PERFREEL_VERSION);
	else if (options->action == ACTION_LIST)
		ret = list_events(kernel, err);
	else
		ret = dry_run(kernel, options, err);
	if (ret == 0 && (fflush(stdout) || ferror(stdout)))
		return error_from_errno(err, "cannot write to stdout");
	return ret;
}

/* Prints the error, and returns the exit status for it. */
static int fail(const struct error *err, bool misused, const struct options *options)
{
	message("%s", err->text);
	if (misused)
		return STATUS_USAGE;
	return options->command ? STATUS_RECORD_FAILED : STATUS_FAILURE;
}

static int record(struct kernel *kernel, const struct options *options, struct child *child)
{
	const struct self_pipe *signals;
	struct session session;
	struct error err;
	int ret = signals_install(&signals), status = STATUS_OK;

	if (ret < 0) {
		error_format_errno(&err, -ret, "cannot handle signals");
		return fail(&err, false, options);
	}
	ret = session_init(&session, kernel, options, &err);
	if (ret < 0)
		status = fail(&err, ret == -EINVAL, options);
	else if (loop_record(&session, signals, child, &err) < 0)
		status = fail(&err, false, options);
	else if (!options->quiet)
		session_print_totals(&session);
	session_done(&session);
	return status;
}

static int run(const struct options *options)
{
	struct kernel kernel;
	struct child child;
	struct error err;
	int ret, own_status, its_status;

	kernel_init(&kernel);
	if (options->action != ACTION_RECORD) {
		ret = inform(&kernel, options, &err);
		return ret < 0 ? fail(&err, ret == -EINVAL, options) : STATUS_OK;
	}
	if (!options->command)
		return record(&kernel, options, NULL);
	if (child_init(&child, options->command, &err) < 0)
		return fail(&err, false, options);
	own_status = record(&kernel, options, &child);
	its_status = child_finish(&child);
	return own_status ?: its_status;
}

int main(int argc, char **argv)
{
	struct options options;
	struct error err;
	int ret = options_parse(&options, argc, argv, &err), status;

	if (ret < 0) {
		message("%s (see --help)", err.text);
		status = ret == -EINVAL ? STATUS_USAGE : STATUS_FAILURE;
	} else {
		status = run(&options);
	}
	options_done(&options);
	return status;
}
