// SPDX-License-Identifier: Apache-2.0
/*
 * perfreel-faulty is perfreel with this around its main(). PERFREEL_FAULT is "census", or an enum
 * fault_mode, a thread and a call. What there is to tell goes to stderr, after "fault: ".
 */
#include <errno.h>
#include <inttypes.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/faults/fault.h"

int product_main(int argc, char **argv);

/* SQLite uses any slack that it is told of, which would make its calls differ between runs. */
static void *resize(int64_t *head, int size)
{
	head = realloc(head, sizeof(*head) + (size_t)size);
	if (!head)
		return NULL;
	*head = size;
	return head + 1;
}

static void *sqlite_malloc(int size)
{
	return fault_strikes("sqlite_malloc", ENOMEM) ? NULL : resize(NULL, size);
}

static void *sqlite_realloc(void *block, int size)
{
	return fault_strikes("sqlite_malloc", ENOMEM) ? NULL : resize((int64_t *)block - 1, size);
}

static void sqlite_free(void *block)
{
	free((int64_t *)block - 1);
}

static int sqlite_size(void *block)
{
	return (int)((int64_t *)block)[-1];
}

static ssize_t sqlite_read(int fd, void *data, size_t size, off_t at)
{
	return fault_strikes("sqlite_read", EIO) ? -1 : pread(fd, data, size, at);
}

static ssize_t sqlite_write(int fd, const void *data, size_t size, off_t at)
{
	return fault_strikes("sqlite_write", ENOSPC) ? -1 : pwrite(fd, data, size, at);
}

static int sqlite_unlink(const char *path)
{
	return fault_strikes("sqlite_unlink", EIO) ? -1 : unlink(path);
}

/* SQLite is a shared library, so it is reached through the hooks that it has for this. */
static void hook_sqlite(void)
{
	sqlite3_mem_methods memory;
	sqlite3_vfs *vfs;

	sqlite3_config(SQLITE_CONFIG_GETMALLOC, &memory);
	memory.xMalloc = sqlite_malloc;
	memory.xRealloc = sqlite_realloc;
	memory.xFree = sqlite_free;
	memory.xSize = sqlite_size;
	sqlite3_config(SQLITE_CONFIG_MALLOC, &memory);
	vfs = sqlite3_vfs_find(NULL);
	vfs->xSetSystemCall(vfs, "pread64", (sqlite3_syscall_ptr)sqlite_read);
	vfs->xSetSystemCall(vfs, "pwrite64", (sqlite3_syscall_ptr)sqlite_write);
	vfs->xSetSystemCall(vfs, "unlink", (sqlite3_syscall_ptr)sqlite_unlink);
}

static void print_call(const struct fault_call *call)
{
	fprintf(stderr, "fault: %u %zu %s %#" PRIxPTR " %#" PRIxPTR " %#" PRIxPTR "\n",
		call->thread, call->nth, call->name, call->callers[0], call->callers[1],
		call->callers[2]);
}

static void arm(char *order)
{
	unsigned long mode = strtoul(order, &order, 10), thread = strtoul(order, &order, 10);

	fault_arm((enum fault_mode)mode, (unsigned int)thread, strtoul(order, NULL, 10));
}

int main(int argc, char **argv)
{
	char *order = getenv("PERFREEL_FAULT");
	size_t descriptors = fault_open_descriptors();
	sqlite3_int64 sqlite_bytes;
	int status;

	hook_sqlite();
	sqlite_bytes = sqlite3_memory_used();
	if (order && !strcmp(order, "census"))
		fault_census(print_call);
	else if (order)
		arm(order);
	status = product_main(argc, argv);
	fprintf(stderr, "fault: %s; left %zu blocks, %lld bytes in SQLite, %zu descriptors\n",
		fault_disarm() ? "struck" : "missed", fault_live_blocks(),
		sqlite3_memory_used() - sqlite_bytes, fault_open_descriptors() - descriptors);
	return status;
}
