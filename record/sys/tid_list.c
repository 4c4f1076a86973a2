// SPDX-License-Identifier: Apache-2.0
#include "record/sys/tid_list.h"

#include <stdlib.h>

#include "format/base/limits.h"

int tid_list_add(struct tid_list *list, unsigned long tid)
{
	if (!tid || tid >= LIMIT_TID) {
		list->has_hidden = true;
		return 0;
	}
	if (array_reserve(&list->tids, &list->capacity, list->count + 1) < 0)
		return -ENOMEM;
	list->tids[list->count++] = (uint32_t)tid;
	return 0;
}

int tid_list_add_text(struct tid_list *list, const char *text)
{
	for (char *end;; text = end) {
		unsigned long tid = strtoul(text, &end, 10);

		if (end == text)
			return 0;
		if (tid_list_add(list, tid) < 0)
			return -ENOMEM;
	}
}

static int compare_tids(const void *a, const void *b)
{
	uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;

	return (left > right) - (left < right);
}

/* v1 sorts its lists. v2 does not, and repeats a thread that moves out and back meanwhile. */
void tid_list_sort(struct tid_list *list)
{
	size_t kept = 1;

	while (kept < list->count && list->tids[kept - 1] < list->tids[kept])
		kept++;
	if (kept >= list->count)
		return;
	qsort(list->tids, list->count, sizeof(*list->tids), compare_tids);
	kept = 1;
	for (size_t i = 1; i < list->count; i++)
		if (list->tids[i] != list->tids[kept - 1])
			list->tids[kept++] = list->tids[i];
	list->count = kept;
}

bool tid_list_has(const struct tid_list *list, uint32_t tid)
{
	return list->count && bsearch(&tid, list->tids, list->count, sizeof(tid), compare_tids);
}

void tid_list_done(struct tid_list *list)
{
	free(list->tids);
	*list = (struct tid_list){ 0 };
}
