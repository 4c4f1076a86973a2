// SPDX-License-Identifier: Apache-2.0
#include "analyze/input/foreign/tasks.h"
#include "tests/fuzz/foreign.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct task_table *table = NULL;
	struct error err;

	task_table_load(fuzz_file(data, size), true, &table, &err);
	task_table_free(table);
	return 0;
}
