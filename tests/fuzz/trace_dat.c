// SPDX-License-Identifier: Apache-2.0
/* trace.dat, from detection to the database. libtracecmd may crash, in a process of its own. */
#include <pthread.h>
#include <sanitizer/common_interface_defs.h>

#include "tests/fuzz/support/rig.h"

/* The sanitizer would leave two files for each such crash. */
static void silence_child(void)
{
	__sanitizer_set_death_callback(NULL);
	__sanitizer_set_report_path("stderr");
}

__attribute__((constructor)) static void prepare(void)
{
	pthread_atfork(NULL, NULL, silence_child);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct input_options options = { .quiet = true };
	static struct rig_file file;

	rig_analyze(rig_fill(&file, data, size), &options, rig_options(0));
	return 0;
}
