// SPDX-License-Identifier: Apache-2.0
#include "analyze/query/overall.h"

#include <inttypes.h>
#include <math.h>

#include "analyze/query/coverage.h"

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

bool overall_waits_long(const struct row *row, bool only_gross)
{
	uint64_t p99_ns = row->percentile_ns[P99];

	if (!row_is_traced(row))
		return !row->above_traced && row->stat_throttled_ns > row->traced_ns / 100;
	if (only_gross)
		return max_u64(row->max_ns, row->max_censored_ns) >= STALL_NS ||
		       (p99_ns >= BAD_P99_NS && waited_part(row, 10));
	return p99_ns >= BAD_P99_NS || waited_part(row, p99_ns >= NOTICEABLE_P99_NS ? 100 : 10) ||
	       max_u64(row->max_ns, row->max_censored_ns) >= STALL_NS ||
	       (row->cause_ns[CAUSE_THROTTLED] &&
		row->cause_ns[CAUSE_THROTTLED] >= row->traced_ns / 100) ||
	       (count_outliers(row) && row->host_p99s[0].p99_ns >= NOTICEABLE_P99_NS);
}

size_t overall_say_outliers(struct buf *out, const struct row *row)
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

void overall_say_quota_hint(struct buf *out)
{
	say(then(out),
	    "Long waits on an idle CPU usually mean a CPU quota: see its cpu.stat, or use perfreel record.");
}

void overall_say_details(struct buf *out, const struct row *row)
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
		overall_say_quota_hint(out);
	if (count_outliers(row)) {
		say(then(out), "Its p99 stands out on ");
		overall_say_outliers(out, row);
		say(out, "; the median host has %s.", units_duration(median_p99_ns(row)).s);
	}
}

bool overall_stays_long(const struct row *row, enum thread_state state)
{
	uint64_t ns = row->state_ns[state];

	return ns >= 2 * STALL_NS && ns >= row->traced_ns / 10 && ns >= row->run_ns / 10;
}

enum cause overall_cause(const struct row *row)
{
	enum cause top = row_is_traced(row) ? CAUSE_UNKNOWN : CAUSE_THROTTLED;

	for (int i = 0; i < CAUSES; i++)
		top = row->cause_ns[causes_shown[i]] > row->cause_ns[top] ? causes_shown[i] : top;
	return top;
}

void overall_say_waits(struct buf *out, const struct row *row)
{
	if (!row_is_traced(row)) {
		say(out, "%s was throttled by its CPU quota for %s, says cpu.stat.", row->label,
		    units_duration(row->stat_throttled_ns).s);
	} else if (row->waits) {
		say(out, "%s waited %s%s, p99 %s", row->label,
		    blind_spots_lose(&row->blind) || row->blind.no_wakeups ? "at least " : "",
		    units_duration(row->total_ns).s, units_duration(row->percentile_ns[P99]).s);
		say_reasons(out, row);
		say(out, ".");
	} else {
		say(out, "%s starved: a thread waited at least %s and was not seen to get a CPU.",
		    row->label, units_duration(row->max_censored_ns).s);
	}
}

/*
 * A cgroup that overloads itself also waits long behind everybody else, its victims included. The
 * reader is more likely to be looking for one that is only held back from outside.
 */
double overall_severity(const struct row *row)
{
	double total_ns = (double)row->total_ns;

	if (!row_is_traced(row))
		return (double)row->stat_throttled_ns;
	return fmax(total_ns - 3 * (double)row->cause_ns[CAUSE_SELF], total_ns / 10) +
	       (double)row->max_censored_ns;
}
