/* SPDX-License-Identifier: Apache-2.0 */
/* Thread ids, as the files of a cgroup list them. */
#ifndef PERFREEL_RECORD_SYS_TID_LIST_H
#define PERFREEL_RECORD_SYS_TID_LIST_H

#include "format/base/util.h"

/* Starts zeroed. */
struct tid_list {
	uint32_t *tids;
	size_t count;
	size_t capacity;
	bool has_hidden; /* some were left out, as threads of another pid namespace */
};

/* These return 0 or -ENOMEM. */
int tid_list_add(struct tid_list *list, unsigned long tid);
int tid_list_add_text(struct tid_list *list, const char *text);

/* Puts them in ascending order, without repeats. */
void tid_list_sort(struct tid_list *list);
/* For a sorted list. */
bool tid_list_has(const struct tid_list *list, uint32_t tid);
void tid_list_done(struct tid_list *list);

#endif
