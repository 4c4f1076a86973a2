// SPDX-License-Identifier: Apache-2.0
/* perfreel: dispatches to a subcommand. */
#include <getopt.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "analyze/cli/command.h"

static const struct command {
	const char *name;
	int (*run)(int argc, char **argv, struct error *err);
	const char *summary;
} commands[] = {
	{ "record", cmd_record, "record counters and scheduler events on this host" },
	{ "analyze", cmd_analyze, "replay recordings into a database, and print the report" },
	{ "watch", cmd_watch, "follow a recorder: keep a database, save incidents, serve metrics" },
	{ "report", cmd_report, "say which cgroups waited and why, as text or as a web page" },
	{ "export", cmd_export, "write PerfStatistics, metrics or a timeline" },
	{ "diff", cmd_diff, "compare two runs, or gate on a regression" },
	{ "compact", cmd_compact, "merge a database's old windows, and drop the oldest" },
	{ "cut", cmd_cut, "write a part of a recording to share, redacted if need be" },
	{ "info", cmd_info, "describe a recording" },
	{ "verify", cmd_verify, "check a recording for damage" },
	{ "dump", cmd_dump, "print all that a recording holds" },
};

static void print_usage(FILE *out)
{
	fputs("Usage: perfreel COMMAND [ARGUMENT]...\n\n"
	      "Finds how long each cgroup waited for a CPU, because of whom, and what it counted.\n\n",
	      out);
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		fprintf(out, "  %-9s%s\n", commands[i].name, commands[i].summary);
	fputs("\nEach command has --help, and 'perfreel --version' names the release.\n\n"
	      "Exit status: 0 success, 1 failure, 2 wrong usage, 3 damaged input that was partly\n"
	      "read, 4 a rule of 'diff --fail-on' holds.\n\n"
	      "Example:\n"
	      "  sudo perfreel record --time 10s -o - > host.reel\n"
	      "  perfreel analyze host.reel\n",
	      out);
}

static int dispatch(int argc, char **argv, struct error *err)
{
	static char help_flag[] = "--help";

	if (argc == 2 && !strcmp(argv[0], "help")) {
		argv[0] = argv[1];
		argv[1] = help_flag;
	}
	if (!strcmp(argv[0], "--version") || !strcmp(argv[0], "-V"))
		return puts("perfreel " PERFREEL_VERSION), STATUS_OK;
	if (!strcmp(argv[0], "--help") || !strcmp(argv[0], "-h") || !strcmp(argv[0], "help"))
		return print_usage(stdout), STATUS_OK;
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (!strcmp(argv[0], commands[i].name))
			return commands[i].run(argc, argv, err);
	return error_set(err, STATUS_USAGE, "'%s' is not a command (see 'perfreel --help')",
			 argv[0]);
}

int main(int argc, char **argv)
{
	struct error err = { "" };
	int status;

	if (argc < 2) {
		print_usage(stderr);
		return STATUS_USAGE;
	}
	/* A closed pipe ends the program quietly, and a file-size limit is an error like any other.
	 */
	signal(SIGPIPE, SIG_DFL);
	signal(SIGXFSZ, SIG_IGN);
	/* Counting its allocations would cost SQLite a lock for each. */
	sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
	/* Left to itself, glibc raises this, and then keeps the large blocks that are freed. */
	mallopt(M_MMAP_THRESHOLD, 128 << 10);
	/* A replay frees and allocates megabytes in turn, which should not be faulted in anew. */
	mallopt(M_TRIM_THRESHOLD, 16 << 20);
	opterr = 0;
	status = dispatch(argc - 1, argv + 1, &err);
	if (status != STATUS_FAILURE && (fflush(stdout) || ferror(stdout)))
		status = error_set(&err, STATUS_FAILURE,
				   "cannot write the standard output; is its disk full?");
	if (err.text[0] && status != STATUS_OK)
		message("%s", err.text);
	return status;
}
