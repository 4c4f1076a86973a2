// SPDX-License-Identifier: Apache-2.0
/* The output of perf stat, plain or compressed, from detection to the database. */
#include "tests/fuzz/support/rig.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct input_options options = { .duration_ns = size % 2 * NS_PER_S, .quiet = true };
	static struct rig_file file;

	rig_analyze(rig_fill(&file, data, size), &options, rig_options(0));
	return 0;
}
