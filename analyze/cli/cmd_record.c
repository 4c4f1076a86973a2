// SPDX-License-Identifier: Apache-2.0
/* perfreel record: runs the recorder, which is a program of its own. */
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "analyze/cli/command.h"

int cmd_record(int argc, char **argv, struct error *err)
{
	static char name[] = "perfreel-record";
	char self[PATH_MAX] = "", sibling[PATH_MAX + sizeof(name)];

	(void)argc;
	argv[0] = name;
	signal(SIGXFSZ, SIG_DFL);
	/* The one beside this program is of the same release. */
	if (readlink("/proc/self/exe", self, sizeof(self) - 1) > 0) {
		snprintf(sibling, sizeof(sibling), "%s/%s", dirname(self), name);
		execv(sibling, argv);
	}
	execvp(name, argv);
	error_format_errno(err, errno, "cannot run %s; install it beside perfreel or on PATH",
			   name);
	return STATUS_FAILURE;
}
