// SPDX-License-Identifier: Apache-2.0
/* A table of --names, and after a NUL the path of a cgroup to look up in it. */
#include "analyze/input/foreign/name_table.h"
#include "tests/fuzz/support/rig.h"

#define MAX_NAME_BYTES 512 /* as docs/limits.md has it */

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const uint8_t *end = size ? memrchr(data, '\0', size) : NULL;
	size_t table_size = end ? (size_t)(end - data) : size;
	char *path = end ? strndup((const char *)end + 1, size - table_size - 1) : strdup("/");
	struct name_table *table = NULL;
	struct error err = { 0 };
	static struct rig_file file;

	require(path);
	if (name_table_load(rig_fill(&file, data, table_size), true, &table, &err) < 0) {
		require(*err.text && !table);
	} else {
		const char *name = name_table_find(table, path);

		require(!name || (*name && strlen(name) <= MAX_NAME_BYTES));
	}
	name_table_free(table);
	free(path);
	return 0;
}
