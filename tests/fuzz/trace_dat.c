// SPDX-License-Identifier: Apache-2.0
/* trace.dat, from detection to the database. libtracecmd may crash, in a process of its own. */
#include "tests/fuzz/support/rig.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct input_options options = { .quiet = true };
	static struct rig_file file;

	rig_analyze(rig_fill(&file, data, size), &options, rig_options(0));
	return 0;
}
