// SPDX-License-Identifier: Apache-2.0
#include "analyze/input/foreign/sorter.h"

#include <assert.h>
#include <stdlib.h>
#include <unistd.h>

#include "analyze/input/io/infile.h"

#define READ_ITEMS 1024

/* Sorted items: [at, count) in memory, then [next, end) in the file. */
struct sorted_run {
	uint64_t first_ns;
	uint64_t head_ns;
	uint64_t start;
	uint64_t next;
	uint64_t end;
	struct sched_item *items; /* only while the merge is within this run */
	size_t at;
	size_t count;
};

struct sorter {
	struct sched_item *items;
	struct sched_item *spare;
	size_t count;
	size_t capacity;
	size_t taken; /* of @items, when there is no file */
	int fd;
	uint64_t spilled;
	struct sorted_run *runs;
	size_t run_count;
	size_t heap_count; /* the first runs, which have items left */
	size_t run_capacity;
	struct error *err;
};

struct sorter *sorter_new(struct error *err)
{
	struct sorter *sorter = malloc(sizeof(*sorter));

	if (sorter)
		*sorter = (struct sorter){ .fd = -1, .err = err };
	return sorter;
}

void sorter_free(struct sorter *sorter)
{
	if (!sorter)
		return;
	for (size_t i = 0; i < sorter->run_count; i++)
		free(sorter->runs[i].items);
	if (sorter->fd >= 0)
		close(sorter->fd);
	free(sorter->runs);
	free(sorter->items);
	free(sorter->spare);
	free(sorter);
}

static size_t ascent_end(const struct sched_item *items, size_t at, size_t count)
{
	if (at == count)
		return at;
	while (++at < count && items[at - 1].event.time_ns <= items[at].event.time_ns)
		;
	return at;
}

static void merge(struct sched_item *out, const struct sched_item *a, const struct sched_item *b,
		  const struct sched_item *end)
{
	const struct sched_item *middle = b;

	while (a < middle && b < end)
		*out++ = b->event.time_ns < a->event.time_ns ? *b++ : *a++;
	while (a < middle)
		*out++ = *a++;
	while (b < end)
		*out++ = *b++;
}

/* Merges the ascents that are there already, of which a trace has few. */
static int sort_items(struct sorter *sorter)
{
	size_t count = sorter->count;

	while (ascent_end(sorter->items, 0, count) < count) {
		struct sched_item *items = sorter->items;

		/* By the first sort, the array has stopped growing. */
		if (!sorter->spare)
			sorter->spare = malloc(sorter->capacity * sizeof(*items));
		if (!sorter->spare)
			return error_nomem(sorter->err);
		for (size_t at = 0, middle, end; at < count; at = end) {
			middle = ascent_end(items, at, count);
			end = ascent_end(items, middle, count);
			merge(sorter->spare + at, items + at, items + middle, items + end);
		}
		sorter->items = sorter->spare;
		sorter->spare = items;
	}
	return 0;
}

static int spill(struct sorter *sorter)
{
	int ret;

	if (array_reserve(&sorter->runs, &sorter->run_capacity, sorter->run_count + 1) < 0)
		return error_nomem(sorter->err);
	if (sorter->fd < 0)
		sorter->fd = temporary_file(sorter->err);
	if (sorter->fd < 0)
		return sorter->fd;
	ret = sort_items(sorter);
	if (ret < 0)
		return ret;
	ret = write_all(sorter->fd, sorter->items, sorter->count * sizeof(*sorter->items));
	if (ret < 0)
		return error_from_code(
			sorter->err, ret,
			"cannot sort events in a temporary file (TMPDIR names another folder)");
	sorter->runs[sorter->run_count++] =
		(struct sorted_run){ .first_ns = sorter->items[0].event.time_ns,
				     .start = sorter->spilled,
				     .end = sorter->spilled + sorter->count };
	sorter->spilled += sorter->count;
	sorter->count = 0;
	return 0;
}

int sorter_add(struct sorter *sorter, const struct sched_item *item)
{
	int ret = sorter->count == SORTER_RUN_ITEMS ? spill(sorter) : 0;

	if (ret < 0)
		return ret;
	if (array_reserve(&sorter->items, &sorter->capacity, sorter->count + 1) < 0)
		return error_nomem(sorter->err);
	sorter->items[sorter->count++] = *item;
	return 0;
}

static bool precedes(const struct sorted_run *a, const struct sorted_run *b)
{
	return a->head_ns != b->head_ns ? a->head_ns < b->head_ns : a->end < b->end;
}

static void swap_runs(struct sorted_run *a, struct sorted_run *b)
{
	struct sorted_run moved = *a;

	*a = *b;
	*b = moved;
}

static void sift_down(struct sorter *sorter, size_t at)
{
	struct sorted_run *runs = sorter->runs;

	for (size_t child; (child = 2 * at + 1) < sorter->heap_count; at = child) {
		if (child + 1 < sorter->heap_count && precedes(&runs[child + 1], &runs[child]))
			child++;
		if (precedes(&runs[at], &runs[child]))
			break;
		swap_runs(&runs[at], &runs[child]);
	}
}

int sorter_rewind(struct sorter *sorter)
{
	int ret;

	sorter->taken = 0;
	if (!sorter->spilled)
		return sort_items(sorter);
	ret = sorter->count ? spill(sorter) : 0;
	sorter->heap_count = sorter->run_count;
	for (size_t i = sorter->run_count; i-- > 0;) {
		struct sorted_run *run = &sorter->runs[i];

		free(run->items);
		run->items = NULL;
		run->next = run->start;
		run->head_ns = run->first_ns;
		sift_down(sorter, i);
	}
	return ret;
}

static int load(struct sorter *sorter, struct sorted_run *run)
{
	size_t count = (size_t)min_u64(run->end - run->next, READ_ITEMS);
	size_t size = count * sizeof(*run->items);

	if (!run->items)
		run->items = malloc(READ_ITEMS * sizeof(*run->items));
	if (!run->items)
		return error_nomem(sorter->err);
	errno = EIO; /* for a short read */
	if (pread(sorter->fd, run->items, size, (off_t)(run->next * sizeof(*run->items))) !=
	    (ssize_t)size)
		return error_from_errno(sorter->err, "cannot read sorted events back");
	run->next += count;
	run->at = 0;
	run->count = count;
	return 0;
}

int sorter_next(struct sorter *sorter, struct sched_item *item)
{
	struct sorted_run *run = sorter->runs;
	int ret;

	if (sorter->taken < sorter->count) {
		*item = sorter->items[sorter->taken++];
		return 1;
	}
	if (!sorter->heap_count)
		return 0;
	ret = run->items ? 0 : load(sorter, run);
	if (ret < 0)
		return ret;
	assert(run->at < run->count);
	*item = run->items[run->at++];
	ret = run->at == run->count && run->next < run->end ? load(sorter, run) : 0;
	if (ret < 0)
		return ret;
	if (run->at < run->count) {
		run->head_ns = run->items[run->at].event.time_ns;
	} else {
		free(run->items);
		run->items = NULL;
		swap_runs(run, &sorter->runs[--sorter->heap_count]);
	}
	sift_down(sorter, 0);
	return 1;
}
