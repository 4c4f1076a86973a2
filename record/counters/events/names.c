// SPDX-License-Identifier: Apache-2.0
#include "record/counters/events/names.h"

#include <ctype.h>
#include <dirent.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define COMPARED_BYTES 96 /* longer names get no suggestion */

static int add_name(void *ctx, const struct dirent *entry)
{
	struct name_list *folder = ctx;

	if (array_reserve(&folder->names, &folder->capacity, folder->count + 1) < 0)
		return -ENOMEM;
	folder->names[folder->count] = strdup(entry->d_name);
	if (!folder->names[folder->count])
		return -ENOMEM;
	folder->count++;
	return 0;
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

static printf_like(3, 0) int name_list_vread(struct name_list *folder, struct kernel *kernel,
					     const char *path_fmt, va_list args)
{
	char path[PATH_MAX];
	int ret;

	name_list_done(folder);
	if ((size_t)vsnprintf(path, sizeof(path), path_fmt, args) >= sizeof(path))
		return -ENAMETOOLONG;
	ret = kernel_list_dir(kernel, path, add_name, folder);
	if (ret < 0)
		name_list_done(folder);
	else if (folder->count)
		qsort(folder->names, folder->count, sizeof(*folder->names), compare_names);
	return ret == -ENOENT || ret == -ENOTDIR ? 0 : ret;
}

int name_list_read(struct name_list *folder, struct kernel *kernel, const char *path_fmt, ...)
{
	va_list args;
	int ret;

	va_start(args, path_fmt);
	ret = name_list_vread(folder, kernel, path_fmt, args);
	va_end(args);
	return ret;
}

void name_list_done(struct name_list *folder)
{
	for (size_t i = 0; i < folder->count; i++)
		free(folder->names[i]);
	free(folder->names);
	*folder = (struct name_list){ 0 };
}

bool is_plain_name(const char *name)
{
	if (!*name || *name == '.' || strlen(name) > NAME_MAX / 2)
		return false;
	for (; *name; name++) {
		if (!isalnum((unsigned char)*name) && !strchr("_-.", *name))
			return false;
	}
	return true;
}

bool is_trait_file(const char *name)
{
	const char *suffix = strrchr(name, '.');

	return suffix && (!strcmp(suffix, ".scale") || !strcmp(suffix, ".unit") ||
			  !strcmp(suffix, ".snapshot") || !strcmp(suffix, ".per-pkg"));
}

static bool alike(char a, char b)
{
	return tolower((unsigned char)a) == tolower((unsigned char)b) ||
	       (strchr("-_", a) && strchr("-_", b));
}

/* Edits to get from @a to @b. A swap is one; case, and '-' for '_', are none. */
static size_t edit_distance(const char *a, size_t a_size, const char *b, size_t b_size)
{
	uint8_t cost[COMPARED_BYTES + 1][COMPARED_BYTES + 1];

	for (size_t i = 0; i <= a_size; i++) {
		for (size_t j = 0; j <= b_size; j++) {
			uint64_t best = i + j;

			if (i && j) {
				best = min_u64(cost[i - 1][j], cost[i][j - 1]) + 1;
				best = min_u64(best,
					       cost[i - 1][j - 1] + !alike(a[i - 1], b[j - 1]));
			}
			if (i > 1 && j > 1 && alike(a[i - 1], b[j - 2]) &&
			    alike(a[i - 2], b[j - 1]))
				best = min_u64(best, cost[i - 2][j - 2] + 1);
			cost[i][j] = (uint8_t)best;
		}
	}
	return cost[a_size][b_size];
}

void suggestion_consider(struct suggestion *suggestion, const char *candidate)
{
	size_t typed_size = strlen(suggestion->typed), size = strlen(candidate), distance;

	if (typed_size > COMPARED_BYTES || size > COMPARED_BYTES)
		return;
	distance = edit_distance(suggestion->typed, typed_size, candidate, size);
	if (distance > (typed_size + 1) / 3 ||
	    (suggestion->text[0] && distance >= suggestion->distance))
		return;
	suggestion->distance = distance;
	snprintf(suggestion->text, sizeof(suggestion->text), " (did you mean '%s'?)", candidate);
}

void suggestion_consider_folder(struct suggestion *suggestion, struct kernel *kernel,
				const char *path_fmt, ...)
{
	struct name_list folder = { 0 };
	va_list args;

	va_start(args, path_fmt);
	name_list_vread(&folder, kernel, path_fmt, args); /* a failure only costs the suggestion */
	va_end(args);
	for (size_t i = 0; i < folder.count; i++) {
		if (!is_trait_file(folder.names[i]))
			suggestion_consider(suggestion, folder.names[i]);
	}
	name_list_done(&folder);
}
