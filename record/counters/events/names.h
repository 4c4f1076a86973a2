/* SPDX-License-Identifier: Apache-2.0 */
/* The names in a folder of sysfs or tracefs, and the nearest of them to a misspelt one. */
#ifndef PERFREEL_RECORD_COUNTERS_EVENTS_NAMES_H
#define PERFREEL_RECORD_COUNTERS_EVENTS_NAMES_H

#include "record/sys/kernel.h"

/* Starts zeroed. */
struct name_list {
	char **names; /* sorted */
	size_t count;
	size_t capacity;
};

/* Lists a folder. One that does not exist is empty. Returns 0 or -errno, leaving it empty. */
int name_list_read(struct name_list *folder, struct kernel *kernel, const char *path_fmt, ...)
	printf_like(3, 4);
void name_list_done(struct name_list *folder);

/* Whether @name could be that of a PMU, term or event, and so is safe in a path. */
bool is_plain_name(const char *name);
/* Whether a file in a PMU's events/ only describes another, as "NAME.scale" does. */
bool is_trait_file(const char *name);

/* Starts with only @typed set. */
struct suggestion {
	const char *typed;
	size_t distance;
	char text[160]; /* " (did you mean 'NAME'?)", or "" */
};

void suggestion_consider(struct suggestion *suggestion, const char *candidate);
void suggestion_consider_folder(struct suggestion *suggestion, struct kernel *kernel,
				const char *path_fmt, ...) printf_like(3, 4);

#endif
