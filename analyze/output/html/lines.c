// SPDX-License-Identifier: Apache-2.0
#include "analyze/output/html/lines.h"

#include "analyze/output/html/cells.h"

#define ROOM_BYTES 4000000 /* which base64 makes a third more */
#define WHOLES_SHARE 6	   /* of the room, one part in so many */
#define MOST_CELLS 24000
#define MOST_COUNTER_CELLS 100000
#define FEWEST_BINS 8
#define FAVORED_WEIGHT 8

struct node_sums {
	struct counter counters[LINES_MAX_EVENTS]; /* in the open bin */
	struct sums whole;
};

struct line_filler {
	struct node_line *lines;
	struct summary *summary;
	const struct tree *tree;
	const struct timeline *timeline;
	struct node_sums *nodes;
	struct sums *in_bin;
	struct cell *cells;
	size_t bin; /* whose counters are being summed */
};

static bool has_cells(const struct tree_node *node)
{
	return !node->only_child && node->kind != NODE_CULPRIT;
}

static bool has_counters(const struct tree_node *node)
{
	return node->row && node->kind != NODE_OWN && node->kind != NODE_CULPRIT;
}

size_t lines_bins(const struct summary *summary, const struct tree *tree)
{
	uint64_t lines = 1, counters = 1;

	for (size_t i = 0; i < tree->count; i++) {
		const struct tree_node *node = tree->nodes[i];

		lines += summary->traced && has_cells(node);
		if (has_counters(node) && node->row->matched)
			counters += min_u64(summary->event_count, LINES_MAX_EVENTS);
	}
	return max_u64(FEWEST_BINS,
		       min_u64(TIMELINE_MAX_BINS - 2,
			       min_u64(MOST_CELLS / lines, MOST_COUNTER_CELLS / counters)));
}

static void close_counters(struct line_filler *filler)
{
	for (size_t i = 0; i < filler->tree->count; i++)
		for (size_t event = 0; event < LINES_MAX_EVENTS; event++) {
			struct counter *counter = &filler->nodes[i].counters[event];

			if (counter->windows || counter->marks)
				cell_put_counter(&filler->lines[i].counters, filler->bin, event,
						 counter);
			*counter = (struct counter){ 0 };
		}
}

/* A parent's counters include its descendants, so they are not those of its own threads. */
static int add_counter(void *context, uint64_t window_id, struct row *row, size_t event,
		       const struct counter *counter)
{
	struct line_filler *filler = context;
	const struct intmap_entry *bin = intmap_find(&filler->timeline->bin_of, window_id);
	const struct tree_node *node = filler->tree->of_rows[row->index];

	if (node->kind == NODE_OWN)
		node = node->parent;
	if (bin && bin->value != filler->bin) {
		close_counters(filler);
		filler->bin = (size_t)bin->value;
	}
	if (bin && event < LINES_MAX_EVENTS)
		counter_add(&filler->nodes[node->index].counters[event], counter);
	return 0;
}

/* Returns how many bytes they took. */
static size_t fill_counters(struct line_filler *filler)
{
	struct summary *summary = filler->summary;
	size_t size = 0;

	for (size_t i = 0; i < summary->row_count; i++)
		summary->rows[i]->wanted = false;
	for (size_t i = 0; i < filler->tree->count; i++)
		if (has_counters(filler->tree->nodes[i]))
			filler->tree->nodes[i]->row->wanted = true;
	counters_walk(summary, add_counter, filler);
	close_counters(filler);
	for (size_t i = 0; i < filler->tree->count; i++)
		size += filler->lines[i].counters.size;
	return size;
}

/* Writes the cells of the open bin, or with @whole those of all the time. */
static size_t put_cells(struct line_filler *filler, size_t bin, bool whole, size_t room)
{
	struct cell *cell = filler->cells;

	for (size_t i = 0; i < filler->tree->count; i++) {
		const struct tree_node *node = filler->tree->nodes[i];
		struct node_line *line = &filler->lines[i];

		if (!has_cells(node))
			continue;
		cell->sums = whole ? &filler->nodes[i].whole : &filler->in_bin[i];
		cell->out = whole ? &line->whole : &line->cells;
		cell->weight = line->favored ? FAVORED_WEIGHT : 1;
		sql_check(&filler->summary->sql,
			  tree_blame(filler->tree, node, cell->sums, &cell->blame));
		cell++;
	}
	return cells_put(filler->cells, (size_t)(cell - filler->cells), bin, room);
}

/* A bin that needs less than its share of the room leaves the rest to those after it. */
static void fill_cells(struct line_filler *filler, size_t room)
{
	const struct timeline *timeline = filler->timeline;
	struct sql *sql = &filler->summary->sql;
	size_t for_wholes = room / WHOLES_SHARE;

	room -= for_wholes;
	for (size_t bin = 0; bin < timeline->bin_count && !sql->status; bin++) {
		timeline_sum_tree(timeline, filler->summary, bin, filler->tree, filler->in_bin);
		room = sub_or_zero(
			room, put_cells(filler, bin, false, room / (timeline->bin_count - bin)));
		for (size_t i = 0; i < filler->tree->count; i++) {
			if (has_cells(filler->tree->nodes[i]))
				sql_check(sql,
					  sums_merge(&filler->nodes[i].whole, &filler->in_bin[i]));
			sums_clear(&filler->in_bin[i]);
		}
	}
	put_cells(filler, 0, true, room + for_wholes);
}

void lines_fill(struct node_line *lines, struct summary *summary, const struct tree *tree,
		const struct timeline *timeline)
{
	struct line_filler filler = {
		.lines = lines,
		.summary = summary,
		.tree = tree,
		.timeline = timeline,
		.nodes = calloc(tree->count, sizeof(*filler.nodes)),
		.in_bin = calloc(tree->count, sizeof(*filler.in_bin)),
		.cells = calloc(tree->count, sizeof(*filler.cells)),
	};
	bool ready = filler.nodes && filler.in_bin && filler.cells;

	sql_check(&summary->sql, ready ? 0 : -ENOMEM);
	if (ready)
		fill_cells(&filler, sub_or_zero(ROOM_BYTES, fill_counters(&filler)));
	for (size_t i = 0; ready && i < tree->count; i++) {
		if (lines[i].whole.failed || lines[i].cells.failed || lines[i].counters.failed)
			sql_check(&summary->sql, -ENOMEM);
		sums_done(&filler.nodes[i].whole);
		sums_done(&filler.in_bin[i]);
		free(filler.cells[i].blame.culprits);
	}
	free(filler.nodes);
	free(filler.in_bin);
	free(filler.cells);
}

void lines_free(struct node_line *lines, size_t count)
{
	for (size_t i = 0; lines && i < count; i++) {
		buf_done(&lines[i].whole);
		buf_done(&lines[i].cells);
		buf_done(&lines[i].counters);
	}
	free(lines);
}
