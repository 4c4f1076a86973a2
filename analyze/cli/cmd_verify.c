// SPDX-License-Identifier: Apache-2.0
#include <inttypes.h>

#include "analyze/cli/command.h"
#include "analyze/cli/inspect.h"
#include "format/base/text.h"

static const char help[] =
	"Usage: perfreel verify FILE...\n"
	"\n"
	"Checks every checksum of each recording, decodes every chunk, and checks that none is\n"
	"missing. Damage is named by file and offset. Loss that the recorder noted is no damage, nor\n"
	"is a file that was never closed. FILE may be compressed, or - for stdin.\n"
	"\n"
	"Exit status: 0 sound, 3 damaged, 1 unreadable or not a recording.\n"
	"\n"
	"Example:\n"
	"  perfreel verify /var/lib/perfreel/*.reel\n";

static void print_verdict(struct inspector *inspector)
{
	const struct inspected_file *file = &inspector->file;

	text_print(stdout, file->name);
	if (file->faults)
		printf(": damaged in %" PRIu64 " place%s; intact:", file->faults,
		       file->faults > 1 ? "s" : "");
	else
		printf(": ok, %s:", inspect_file_state(file));
	printf(" %" PRIu64 " chunks, %" PRIu64 " records, %" PRIu64 " events\n", file->chunks,
	       file->records, file->events);
}

int cmd_verify(int argc, char **argv, struct error *err)
{
	struct inspector inspector = { .file_end = print_verdict };
	int status = inspect_parse(argc, argv, help, NULL, err);

	return status >= 0 ? status : inspect_files(&inspector, argv + optind, argc - optind);
}
