// SPDX-License-Identifier: Apache-2.0
#include "analyze/query/findings.h"

#include <inttypes.h>
#include <math.h>

#include "analyze/query/contrast.h"

#define NOTICEABLE_P99_NS NS_PER_MS
#define BAD_P99_NS (10 * NS_PER_MS)
#define STALL_NS (100 * NS_PER_MS)
#define THROTTLED_WAIT_NS (10 * NS_PER_MS) /* longer than any CPU takes to wake up */
#define OUTLIER_MARGIN_NS (100 * NS_PER_US)
#define MAX_OUTLIERS 5
#define MAX_REASONS 3

/* Whether the waits come to a @part of the time traced, and of the time the row was runnable. */
static bool waited_part(const struct row *row, uint64_t part)
{
	return row->total_ns && row->total_ns >= row->traced_ns / part &&
	       row->total_ns >= (row->total_ns + row->run_ns) / part;
}

static uint64_t median_p99_ns(const struct row *row)
{
	return row->host_p99s[row->host_p99_count / 2].p99_ns;
}

static size_t count_outliers(const struct row *row)
{
	size_t count = 0;

	while (count < row->host_p99_count &&
	       row->host_p99s[count].p99_ns / 2 >= median_p99_ns(row) &&
	       row->host_p99s[count].p99_ns >= median_p99_ns(row) + OUTLIER_MARGIN_NS)
		count++;
	return count;
}

static bool is_troubled(const struct row *row)
{
	uint64_t p99_ns = row->percentile_ns[P99];

	if (!row_is_traced(row))
		return !row->traced_ns && row->stat_throttled_ns;
	return p99_ns >= BAD_P99_NS || waited_part(row, p99_ns >= NOTICEABLE_P99_NS ? 100 : 10) ||
	       max_u64(row->max_ns, row->max_censored_ns) >= STALL_NS ||
	       (row->cause_ns[CAUSE_THROTTLED] &&
		row->cause_ns[CAUSE_THROTTLED] >= row->traced_ns / 100) ||
	       (count_outliers(row) && row->host_p99s[0].p99_ns >= NOTICEABLE_P99_NS);
}

size_t findings_say_outliers(struct buf *out, const struct row *row)
{
	size_t count = count_outliers(row);

	for (size_t i = 0; i < count && i < MAX_OUTLIERS; i++)
		say(out, "%s%s (%s)", i ? ", " : "", row->host_p99s[i].host->label,
		    units_duration(row->host_p99s[i].p99_ns).s);
	if (count > MAX_OUTLIERS)
		say(out, " and %zu more", count - MAX_OUTLIERS);
	return count;
}

static void say_reason(struct buf *out, const struct row *row, enum cause cause,
		       struct row *culprit)
{
	static const char *const reasons[CAUSES] = {
		[CAUSE_SELF] = "behind its own threads",
		[CAUSE_THROTTLED] = "is its CPU quota (estimate)",
		[CAUSE_IDLE] = "on an idle CPU",
		[CAUSE_UNKNOWN] = "for a cause that the trace does not show",
	};

	if (cause != CAUSE_NEIGHBOR) {
		say(out, "%s", reasons[cause]);
		return;
	}
	culprit->mentioned = true;
	say(out, "behind %s%s", strcmp(culprit->label, row->label) ? "" : "others of ",
	    culprit->label);
}

/* The largest parts of the blame. */
static void say_reasons(struct buf *out, const struct row *row)
{
	uint64_t left_ns[CAUSES], spread_ns = row->cause_ns[CAUSE_NEIGHBOR];
	size_t next = 0;

	memcpy(left_ns, row->cause_ns, sizeof(left_ns));
	for (int i = 0; i < MAX_REASONS; i++) {
		enum cause top = causes_shown[0];

		left_ns[CAUSE_NEIGHBOR] =
			next < row->culprit_count ? row->culprits[next].wait_ns : 0;
		for (int j = 1; j < CAUSES; j++)
			top = left_ns[causes_shown[j]] > left_ns[top] ? causes_shown[j] : top;
		if (!left_ns[top] || (i && left_ns[top] < row->total_ns / 10))
			break;
		say(out, "%s %s ", i ? "," : ":", share_text(left_ns[top], row->total_ns).s);
		say_reason(out, row, top, top == CAUSE_NEIGHBOR ? row->culprits[next++].row : NULL);
		spread_ns -= top == CAUSE_NEIGHBOR ? left_ns[top] : 0;
		left_ns[top] = 0;
	}
	if (spread_ns > row->total_ns / 4)
		say(out, ", %s behind %zu %sneighbor%s", share_text(spread_ns, row->total_ns).s,
		    row->culprit_count - next, next ? "more " : "",
		    plural(row->culprit_count - next));
}

static void say_details(struct buf *out, const struct row *row)
{
	if (row->max_ns >= STALL_NS && row->percentile_ns[P99] < row->max_ns / 2)
		say(then(out), "Its longest wait was %s.", units_duration(row->max_ns).s);
	if (row->waits && row->max_censored_ns > row->max_ns)
		say(then(out), "One more wait lasted at least %s; its end was not seen.",
		    units_duration(row->max_censored_ns).s);
	if (row->unmeasured > row->waits / 20)
		say(then(out), "%" PRIu64 " unmeasured wait%s left out.", row->unmeasured,
		    row->unmeasured == 1 ? " is" : "s are");
	if (row->stat_throttled_ns)
		say(then(out), "The kernel's cpu.stat counts %s throttled.",
		    units_duration(row->stat_throttled_ns).s);
	if (row->blind.no_quotas && row->cause_ns[CAUSE_IDLE] > row->total_ns / 4 &&
	    row->max_ns >= THROTTLED_WAIT_NS)
		say(then(out), "Long waits on an idle CPU usually mean a CPU quota: "
			       "see its cpu.stat, or use perfreel record.");
	else if (row->cause_ns[CAUSE_SELF] > row->total_ns / 2)
		say(then(out), "It has more runnable threads than CPUs to run them on.");
	if (count_outliers(row)) {
		say(then(out), "Its p99 stands out on ");
		findings_say_outliers(out, row);
		say(out, "; the median host has %s.", units_duration(median_p99_ns(row)).s);
	}
}

static void describe(struct finding *finding, struct row *row)
{
	struct buf *text = &finding->text;

	finding->row = row;
	row->mentioned = true;
	if (!row_is_traced(row)) {
		say(text, "%s was throttled by its CPU quota for %s, says cpu.stat.", row->label,
		    units_duration(row->stat_throttled_ns).s);
		return;
	}
	if (row->waits) {
		say(text, "%s waited %s%s, p99 %s", row->label,
		    blind_spots_lose(&row->blind) || row->blind.no_wakeups ? "at least " : "",
		    units_duration(row->total_ns).s, units_duration(row->percentile_ns[P99]).s);
		say_reasons(text, row);
		say(text, ".");
	} else {
		say(text, "%s starved: a thread waited at least %s and was not seen to get a CPU.",
		    row->label, units_duration(row->max_censored_ns).s);
	}
	say_details(&finding->detail, row);
}

static void say_all_clear(struct buf *out, const struct summary *summary)
{
	const struct row *worst = NULL;

	for (size_t i = 0; i < summary->row_count; i++) {
		const struct row *row = summary->rows[i];

		if (row->waits && (!worst || row->percentile_ns[P99] > worst->percentile_ns[P99]))
			worst = row;
	}
	if (!summary->traced)
		say(out,
		    "The input has no scheduler trace, so it cannot tell who waited for a CPU.");
	else if (!worst)
		say(out, "No wait was measured, so there is nothing to judge.");
	else
		say(out,
		    "Nothing is wrong%s: no cgroup%s waited much for a CPU. The highest p99 is "
		    "%s, in %s.",
		    blind_spots_lose(&summary->blind) || summary->blind.no_wakeups ?
			    " in what was seen" :
			    "",
		    summary->scope->cgroup ? " of those selected" : "",
		    units_duration(worst->percentile_ns[P99]).s, worst->label);
}

static int check_memory(const struct findings *findings, struct sql *sql)
{
	bool failed = findings->heading.failed || findings->caveats.failed;

	for (size_t i = 0; i < findings->count; i++)
		failed |= findings->list[i].text.failed || findings->list[i].detail.failed;
	sql_check(sql, failed ? -ENOMEM : 0);
	return sql->status;
}

/*
 * A cgroup that overloads itself also waits long behind everybody else, its victims included. The
 * reader is more likely to be looking for one that is only held back from outside.
 */
static double severity(const struct row *row)
{
	double total_ns = (double)row->total_ns;

	if (!row->traced_ns)
		return (double)row->stat_throttled_ns;
	return fmax(total_ns - 3 * (double)row->cause_ns[CAUSE_SELF], total_ns / 10) +
	       (double)row->max_censored_ns;
}

int findings_load(struct findings *findings, struct summary *summary)
{
	size_t selected, troubled = 0;

	for (size_t i = 0; i < summary->row_count; i++)
		summary->rows[i]->rank = severity(summary->rows[i]);
	selected = summary_sort(summary);
	if (summary_check_selection(summary) < 0)
		return -ENOENT;
	for (int matched = 1; matched >= 0; matched--)
		for (size_t i = 0; i < selected; i++) {
			struct row *row = summary->rows[i];

			if (row->matched == matched && is_troubled(row) &&
			    troubled++ < FINDINGS_MAX_ROWS)
				describe(&findings->list[findings->count++], row);
		}
	if (troubled > FINDINGS_MAX_ROWS)
		say(&findings->list[findings->count++].text, "%zu more cgroup%s also waited long.",
		    troubled - FINDINGS_MAX_ROWS, plural(troubled - FINDINGS_MAX_ROWS));
	else if (!troubled || !summary->traced)
		say_all_clear(&findings->list[findings->count++].text, summary);
	coverage_say_caveats(&findings->caveats, &summary->blind);
	if (troubled && summary->blind.no_quotas)
		say(then(&findings->caveats), "The input has no quota data, so a throttled cgroup "
					      "seems to wait for whatever ran meanwhile.");
	return coverage_say_heading(&findings->heading, summary) ?:
		       check_memory(findings, &summary->sql);
}

static void say_contrast(struct buf *out, const char *culprit, const struct efficiency *seen)
{
	if (!isnan(seen[0].ipc) && !isnan(seen[1].ipc))
		say(then(out),
		    "Its IPC was %.2f in the %" PRIu64 " window%s with %s, and %.2f in the %" PRIu64
		    " without.",
		    seen[1].ipc, seen[1].windows, plural(seen[1].windows), culprit, seen[0].ipc,
		    seen[0].windows);
	if (!isnan(seen[0].misses_per_k) && !isnan(seen[1].misses_per_k))
		say(then(out),
		    "It had %.1f cache misses per 1,000 instructions with %s, and %.1f without.",
		    seen[1].misses_per_k, culprit, seen[0].misses_per_k);
}

int findings_add_contrast(struct findings *findings, struct summary *summary)
{
	for (size_t i = 0; i < findings->count; i++) {
		struct row *row = findings->list[i].row;
		struct efficiency seen[2];
		int ret;

		if (!row || !row->culprit_count || row->culprits[0].wait_ns < row->total_ns / 10)
			continue;
		ret = contrast_load(summary, row, row->culprits[0].row, seen);
		if (ret < 0)
			return ret;
		say_contrast(&findings->list[i].detail, row->culprits[0].row->label, seen);
	}
	return check_memory(findings, &summary->sql);
}

void findings_done(struct findings *findings)
{
	for (size_t i = 0; i < findings->count; i++) {
		buf_done(&findings->list[i].text);
		buf_done(&findings->list[i].detail);
	}
	buf_done(&findings->heading);
	buf_done(&findings->caveats);
}
