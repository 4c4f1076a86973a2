// SPDX-License-Identifier: Apache-2.0
/* The sections on waits: how long, why, on which hosts, and the longest. */
#include <inttypes.h>

#include "analyze/output/text/layout.h"
#include "analyze/output/text/sections.h"
#include "analyze/query/overall.h"
#include "analyze/query/worst.h"

#define BAR_COLUMNS 50
#define BAR_MARGIN 38 /* for the figures beside it */
#define WAITS_SHOWN 8
#define WORST_PER_ROW 2

static void latency_row(struct text_table *table, const struct row *row, bool with_unseen)
{
	table_cell(table, "%s%s", row->label, blind_spots_lose(&row->blind) ? " !" : "");
	table_count(table, row->waits);
	table_duration(table, row->waits, row->total_ns);
	table_duration(table, row->waits, row->percentile_ns[P50]);
	table_duration(table, row->waits, row->percentile_ns[P99]);
	if (row->max_censored_ns > row->max_ns)
		table_cell(table, ">=%s", units_duration(row->max_censored_ns).s);
	else
		table_duration(table, row->waits, row->max_ns);
	table_duration(table, row->traced_ns || row_is_traced(row), row->run_ns);
	if (with_unseen)
		table_cell(table, "%s+%s", units_count((double)row->unmeasured).s,
			   units_count((double)row->censored).s);
}

int section_latency(struct report *report, struct error *err)
{
	const struct summary *summary = &report->summary;
	bool unseen = false, bounded = false, gaps = false, chosen = false, others = false;
	struct text_table table;
	int ret;

	if (!summary->traced || !report->shown)
		return 0;
	for (size_t i = 0; i < report->shown; i++) {
		const struct row *row = summary->rows[i];

		unseen |= row->unmeasured || row->censored;
		bounded |= row->max_censored_ns > row->max_ns;
		gaps |= blind_spots_lose(&row->blind);
		*(row->matched && row_is_traced(row) ? &chosen : &others) = true;
	}
	layout_title(report->out, "Waits for a CPU%s%s",
		     report->options->sort != SORT_WORST ? "" :
		     chosen && others			 ? ", the chosen cgroups first" :
							   ", worst first",
		     summary->blind.no_wakeups ? " (preemption waits only)" : "");
	table = (struct text_table){ .align = unseen ? "lrrrrrrr" : "lrrrrrr" };
	table_cells(&table, "CGROUP|WAITS|TOTAL|P50|P99|MAX|CPU USED");
	if (unseen)
		table_cells(&table, "UNSEEN");
	for (size_t i = 0; i < report->shown; i++)
		latency_row(&table, summary->rows[i], unseen);
	ret = table_finish(&table, report->out, err);
	if (unseen)
		layout_wrap(
			report->out, "  ",
			"UNSEEN: waits left out, as unmeasured (no start seen) + censored (no end seen).");
	if (bounded)
		layout_wrap(report->out, "  ", ">= A lower bound: the longest wait was censored.");
	if (gaps)
		layout_wrap(report->out, "  ", "! Gaps touch these figures.");
	return ret;
}

static void blame_row(struct text_table *table, const struct row *row)
{
	table_cell(table, "%s", row->label);
	for (int i = 0; i < CAUSES; i++) {
		enum cause cause = causes_shown[i];

		table_cell(
			table, "%s",
			cause == CAUSE_THROTTLED && row->blind.no_quotas ? "?" :
			row->cause_ns[cause] ? share_text(row->cause_ns[cause], row->total_ns).s :
					       "-");
	}
	if (!row->culprit_count) {
		table_cells(table, "");
		return;
	}
	row->culprits[0].row->mentioned |= row->culprits[0].wait_ns >= row->total_ns / 4;
	table_cell(table, "%s %s", share_text(row->culprits[0].wait_ns, row->total_ns).s,
		   row->culprits[0].row->label);
}

/* A report on one cgroup has room for all its neighbors. */
static int print_culprits(struct report *report, const struct row *row, struct error *err)
{
	struct text_table table = { .align = "lrr" };

	layout_title(report->out, "Neighbors that it waited behind");
	table_cells(&table, "CULPRIT|WAIT|SHARE");
	for (size_t i = 0; i < row->culprit_count && i < report->limit; i++) {
		row->culprits[i].row->mentioned = true;
		table_cell(&table, "%s", row->culprits[i].row->label);
		table_duration(&table, true, row->culprits[i].wait_ns);
		table_cell(&table, "%s", share_text(row->culprits[i].wait_ns, row->total_ns).s);
	}
	return table_finish(&table, report->out, err);
}

int section_blame(struct report *report, struct error *err)
{
	struct row **rows = report->summary.rows;
	struct text_table table = { .align = "lrrrrrl" };
	bool started = false;
	int ret;

	for (size_t i = 0; i < report->shown; i++) {
		if (!rows[i]->total_ns)
			continue;
		if (!started) {
			layout_title(report->out, "What they waited for (%s)",
				     rows[i]->blind.no_quotas ? "the input has no quota data" :
								"QUOTA is an estimate");
			table_cells(&table, "CGROUP|NEIGHBOR|SELF|QUOTA|IDLE|UNKNOWN|TOP NEIGHBOR");
		}
		started = true;
		blame_row(&table, rows[i]);
	}
	ret = table_finish(&table, report->out, err);
	if (!ret && report->active == 1 && rows[0]->culprit_count > 1)
		ret = print_culprits(report, rows[0], err);
	return ret;
}

int section_hosts(struct report *report, struct error *err)
{
	struct text_table table = { .align = "lrrrl" };
	struct buf outliers = { 0 };
	bool started = false;

	for (size_t i = 0; i < report->shown; i++) {
		const struct row *row = report->summary.rows[i];

		if (row->hosts < 2 || !row->waits)
			continue;
		if (!started) {
			layout_title(report->out, "Across hosts");
			table_cells(&table, "CGROUP|HOSTS|P99 OF ALL|MEDIAN HOST|OUTLYING HOSTS");
		}
		started = true;
		table_cell(&table, "%s", row->label);
		table_count(&table, row->hosts);
		table_duration(&table, true, row->percentile_ns[P99]);
		buf_clear(&outliers);
		if (row->host_p99_count < 2) {
			table_cells(&table, "-|too few waits to tell");
			continue;
		}
		table_duration(&table, true, row->host_p99s[row->host_p99_count / 2].p99_ns);
		table_cell(&table, "%s",
			   overall_say_outliers(&outliers, row) ? said(&outliers) : "none");
		table.cells.failed |= outliers.failed;
	}
	buf_done(&outliers);
	return table_finish(&table, report->out, err);
}

/* A line for each power of two, which is where buckets meet. The first holds all below 1 us. */
static int print_histogram(FILE *out, const struct histogram *histogram, struct error *err)
{
	static const char bar[BAR_COLUMNS + 1] =
		"##################################################";
	struct text_table table = { .align = "rrrrl" };
	uint64_t counts[64] = { 0 }, most = 1;
	size_t room =
		(size_t)min_u64(max_u64(sub_or_zero(layout_columns(), BAR_MARGIN), 4), BAR_COLUMNS);
	int first = 63, last = 0;

	histogram_for_each(bucket, histogram) {
		int power = 63 - __builtin_clzll(histogram_lo_ns(bucket) | 512);

		counts[power] += histogram_at(histogram, bucket);
		most = max_u64(most, counts[power]);
		first = power < first ? power : first;
		last = power;
	}
	table_cells(&table, "FROM|BELOW|WAITS|SHARE|");
	for (int power = first; power <= last && power < 63; power++) {
		double columns = (double)counts[power] / (double)most * (double)(room - 1);

		table_duration(&table, true, power == 9 ? 0 : 1ULL << power);
		table_duration(&table, true, 2ULL << power);
		table_count(&table, counts[power]);
		table_cell(&table, "%s", share_text(counts[power], histogram->count).s);
		table_cell(&table, "%.*s", counts[power] ? (int)columns + 1 : 0, bar);
	}
	return table_finish(&table, out, err);
}

int section_histograms(struct report *report, struct error *err)
{
	struct sums sums = { 0 };
	int ret = 0;

	if (!report->options->histogram && report->active != 1)
		return 0;
	for (size_t i = 0; i < report->shown && !ret; i++) {
		const struct row *row = report->summary.rows[i];

		if (!row->waits)
			continue;
		fputc('\n', report->out);
		layout_wrap(report->out, "Histogram of ", row->label);
		sums_clear(&sums);
		ret = summary_add_row(&report->summary, row, &sums) ?:
			      print_histogram(report->out, &sums.waits, err);
	}
	sums_done(&sums);
	return ret;
}

struct worst_printer {
	FILE *out;
	bool started, thinned, in_range;
	struct buf line;
};

static void print_wait(void *context, const struct long_wait *wait)
{
	struct worst_printer *printer = context;
	char lead[64];

	if (!printer->started)
		layout_title(printer->out, "Longest waits%s%s, and what had the CPU meanwhile",
			     printer->in_range ? " that the database keeps of this range" : "",
			     printer->thinned ? " (two a cgroup at most)" : "");
	printer->started = true;
	wait->row->mentioned = true;
	printer->line.size = 0;
	say(&printer->line, "%s in %s, %s, CPU %" PRIu64 ", %s", wait->thread, wait->row->label,
	    time_text(wait->start_ns, wait->epoch).s, wait->cpu, wait->kind);
	snprintf(lead, sizeof(lead), "  %8s  ", units_duration(wait->wait_ns).s);
	layout_wrap(printer->out, lead, said(&printer->line));
	if (*wait->meanwhile)
		layout_wrap(printer->out, "            ", wait->meanwhile);
}

int section_worst(struct report *report, struct error *err)
{
	struct worst_printer printer = { .out = report->out,
					 .thinned = report->active > 1,
					 .in_range = report->summary.range.chosen };
	size_t limit = report->options->rows ?: WAITS_SHOWN;
	int ret = worst_walk(&report->summary, limit, printer.thinned ? WORST_PER_ROW : limit,
			     print_wait, &printer);

	if (!ret && printer.line.failed)
		ret = error_nomem(err);
	buf_done(&printer.line);
	return ret;
}
