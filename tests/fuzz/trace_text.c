// SPDX-License-Identifier: Apache-2.0
/* Trace text, from detection to the database. After NULs come a --tasks table and other options. */
#include "tests/fuzz/support/rig.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct cursor in = cursor_over(data, size), trace = rig_split(&in), tasks = rig_split(&in);
	struct input_options options = { .quiet = true };
	static struct rig_file trace_file, tasks_file;

	if (cursor_left(&tasks))
		options.tasks_path = rig_fill(&tasks_file, tasks.at, cursor_left(&tasks));
	rig_analyze(rig_fill(&trace_file, trace.at, cursor_left(&trace)), &options,
		    rig_options(cursor_left(&in) ? *in.at : 0));
	return 0;
}
