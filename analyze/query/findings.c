// SPDX-License-Identifier: Apache-2.0
#include "analyze/query/findings.h"

#include <inttypes.h>

#include "analyze/query/overall.h"
#include "analyze/query/pressure.h"

struct chooser {
	struct findings *findings;
	struct summary *summary;
	size_t selected; /* rows */
	uint64_t incidents_told, others_left;
	bool has_pressure;
	bool spared_root;  /* it waited enough for a finding, were it another cgroup */
	bool has_workload; /* threads waited in a selected cgroup other than the root */
};

/* The next finding, or NULL if there are enough. */
static struct finding *next_finding(struct chooser *chooser)
{
	struct findings *findings = chooser->findings;

	return findings->count < FINDINGS_MAX && !chooser->summary->sql.status ?
		       &findings->list[findings->count++] :
		       NULL;
}

static bool is_alike(const struct incident *a, const struct incident *b)
{
	return a->path->row == b->path->row && !strcmp(a->cause, b->cause) &&
	       (a->culprit ? a->culprit->row : NULL) == (b->culprit ? b->culprit->row : NULL);
}

/* Where there are too many to tell each, the worst of a kind stands for the rest. */
static void tell_incident(struct chooser *chooser, const struct incident *incident)
{
	const struct incidents *incidents = &chooser->findings->incidents;
	struct finding *finding;
	uint64_t alike = 0;

	if (incident->aggressor || chooser->findings->count == FINDINGS_MAX)
		return;
	for (size_t i = 0; incidents->total > FINDINGS_MAX && i < incidents->count; i++) {
		if (&incidents->list[i] == incident || !is_alike(&incidents->list[i], incident))
			continue;
		if (&incidents->list[i] < incident)
			return;
		alike++;
	}
	finding = next_finding(chooser);
	if (!finding)
		return;
	finding_of_incident(finding, chooser->summary, incident);
	chooser->incidents_told += 1 + alike;
	if (alike)
		say(then(&finding->detail), "It had %" PRIu64 " more such incident%s.", alike,
		    plural(alike));
}

/* Whether @row has incidents with @symptom, and is not also delayed by it in ordinary times. */
static bool is_told_by_incidents(const struct chooser *chooser, const struct row *row,
				 enum symptom symptom, uint64_t delay_ns)
{
	const struct incidents *incidents = &chooser->findings->incidents;
	uint64_t told_ns = 0;

	for (size_t i = 0; i < incidents->count; i++)
		if (incidents->list[i].path->row == row && incidents->list[i].symptom == symptom)
			told_ns += incidents->list[i].delay_ns;
	return told_ns &&
	       sub_or_zero(delay_ns, told_ns) < max_u64(row->traced_ns / 10, told_ns / 4);
}

/* A job that makes others wait also waits itself, which is not what the reader came for. */
static bool is_culprit(const struct chooser *chooser, const struct row *row)
{
	const struct incidents *incidents = &chooser->findings->incidents;

	array_for_each(incident, incidents->list, incidents->count)
		if (incident->symptom == SYMPTOM_WAITING && incident->culprit &&
		    incident->culprit->row == row && incident->path->row != row &&
		    row_interest(incident->path->row) >= row_interest(row))
			return overall_cause(row) != CAUSE_THROTTLED;
	return false;
}

/* Beside cgroups that have the work, the root has little but the kernel's threads and ours. */
static bool is_rest_of_host(const struct chooser *chooser, const struct row *row)
{
	return chooser->has_workload && !strcmp(row->name, "/");
}

static struct finding *next_other(struct chooser *chooser)
{
	struct finding *finding = next_finding(chooser);

	chooser->others_left += !finding;
	return finding;
}

static void tell_row(struct chooser *chooser, struct row *row)
{
	static const struct {
		enum thread_state state;
		enum symptom symptom;
	} states[] = { { THREAD_STOPPED, SYMPTOM_STOPPED }, { THREAD_BLOCKED, SYMPTOM_BLOCKED } };
	struct summary *summary = chooser->summary;
	struct finding *finding;
	bool blocked = overall_stays_long(row, THREAD_BLOCKED);

	if (overall_waits_long(row, is_rest_of_host(chooser, row)) &&
	    !is_told_by_incidents(chooser, row, SYMPTOM_WAITING, row->total_ns) &&
	    !is_culprit(chooser, row) && (finding = next_other(chooser)))
		finding_of_waits(finding, summary, row);
	for (size_t i = 0; i < ARRAY_SIZE(states); i++)
		if (overall_stays_long(row, states[i].state) &&
		    !is_told_by_incidents(chooser, row, states[i].symptom,
					  row->state_ns[states[i].state]) &&
		    (finding = next_other(chooser)))
			finding_of_state(finding, summary, row, states[i].state);
	/* A finding on blocks tells of the pressure too. */
	for (enum stall stall = 0; stall < STALLS && !blocked; stall++) {
		const struct row_path *path = pressure_find(summary, row, stall);

		if (path && (finding = next_other(chooser)))
			finding_of_pressure(finding, summary, path, stall);
	}
}

static void say_all_clear(struct finding *finding, const struct chooser *chooser)
{
	const struct summary *summary = chooser->summary;
	const struct row *worst = NULL;
	bool has_states = false, has_unseen = false;

	for (size_t i = 0; i < chooser->selected; i++) {
		const struct row *row = summary->rows[i];

		has_states |= row_has_states(row);
		has_unseen |= row_has_unseen_threads(row);
		if (row->waits && !(chooser->spared_root && is_rest_of_host(chooser, row)) &&
		    (!worst || row->percentile_ns[P99] > worst->percentile_ns[P99]))
			worst = row;
	}
	if (!summary->traced || !worst) {
		say(&finding->text,
		    summary->traced ?
			    "No wait was measured, so there is nothing to judge." :
			    "The input has no scheduler trace, so it cannot tell who waited for a CPU.");
		return;
	}
	has_states &= !summary->blind.no_wakeups;
	say(&finding->text,
	    "Nothing is wrong in what was measured: no cgroup%s waited much for a CPU%s.",
	    summary->scope->cgroup ? " of those selected" :
	    chooser->spared_root   ? " below the root" :
				     "",
	    has_states ? ", or was blocked or stopped for long" : "");
	say(&finding->detail,
	    "The highest p99 is %s, in %s. Not judged: %stime asleep, which may be idleness or a wait for a lock or a reply%s%s.",
	    units_duration(worst->percentile_ns[P99]).s, worst->label,
	    has_states ? "" : "time blocked or stopped; ",
	    has_unseen ? "; threads that had no event yet, which may be idle or stuck" : "",
	    chooser->has_pressure ? "" : "; memory and I/O pressure, which the input lacks");
}

static void say_rest(struct chooser *chooser)
{
	struct findings *findings = chooser->findings;
	struct finding *last = &findings->list[findings->count];
	uint64_t incidents = findings->incidents.total - chooser->incidents_told,
		 others = chooser->others_left;

	for (size_t i = 0; i < findings->incidents.count; i++)
		incidents = sub_or_zero(incidents, findings->incidents.list[i].aggressor);
	if (incidents)
		say(&last->text, "%" PRIu64 " more incident%s", incidents, plural(incidents));
	if (others)
		say(&last->text, "%s%" PRIu64 " more finding%s", incidents ? " and " : "", others,
		    plural(others));
	if (last->text.size)
		say(&last->text,
		    " %s left out here; --cgroup, --from and --to narrow the question.",
		    incidents + others == 1 ? "is" : "are");
	else if (!findings->count || !chooser->summary->traced)
		say_all_clear(last, chooser);
	findings->count += last->text.size || last->text.failed;
}

static void look_at_root(struct chooser *chooser)
{
	struct row *const *rows = chooser->summary->rows;

	array_for_each(row, rows, chooser->selected)
		chooser->has_workload |= (*row)->waits && row_interest(*row) != INTEREST_HOST;
	array_for_each(row, rows, chooser->selected)
		chooser->spared_root |=
			is_rest_of_host(chooser, *row) && overall_waits_long(*row, false);
}

static void mark_ancestors(const struct summary *summary)
{
	for (size_t i = 0; i < summary->paths.count; i++) {
		const struct row *row = summary->sorted[i]->row;

		for (struct row_path *up = summary->sorted[i]->parent; up; up = up->parent) {
			up->row->above_traced |= row->selected && row_is_traced(row);
			up->row->above_unselected |= !row->selected;
		}
	}
}

/* Whoever asks for a pod or a slice means what runs in it. */
static void say_threads_are_below(struct buf *out, const struct chooser *chooser)
{
	for (size_t i = 0; i < chooser->selected; i++) {
		const struct row *row = chooser->summary->rows[i];

		if (row->traced_ns && row->above_unselected && !row->above_traced &&
		    !row_is_traced(row)) {
			say(then(out),
			    "No thread ran in %s itself; end --cgroup in /** for the cgroups below it.",
			    row->label);
			return;
		}
	}
}

static int check_memory(const struct findings *findings, struct summary *summary)
{
	for (size_t i = 0; i < findings->count; i++)
		finding_check(&findings->list[i], summary);
	sql_check(&summary->sql,
		  findings->heading.failed || findings->caveats.failed ? -ENOMEM : 0);
	return summary->sql.status;
}

int findings_load(struct findings *findings, struct summary *summary)
{
	static const enum interest interests[] = { INTEREST_CHOSEN, INTEREST_OTHER, INTEREST_HOST };
	struct chooser chooser = { .findings = findings, .summary = summary };

	for (size_t i = 0; i < summary->row_count; i++)
		summary->rows[i]->rank = overall_severity(summary->rows[i]);
	chooser.selected = summary_sort(summary);
	if (summary_check_selection(summary) < 0)
		return -ENOENT;
	mark_ancestors(summary);
	look_at_root(&chooser);
	chooser.has_pressure = pressure_load(summary);
	if (incidents_load(&findings->incidents, summary) < 0)
		return summary->sql.status;
	for (size_t level = 0; level < ARRAY_SIZE(interests); level++) {
		for (size_t i = 0; i < findings->incidents.count; i++)
			if (row_interest(findings->incidents.list[i].path->row) == interests[level])
				tell_incident(&chooser, &findings->incidents.list[i]);
		for (size_t i = 0; i < chooser.selected; i++)
			if (row_interest(summary->rows[i]) == interests[level])
				tell_row(&chooser, summary->rows[i]);
	}
	say_threads_are_below(&findings->caveats, &chooser);
	coverage_say_caveats(&findings->caveats, &summary->blind);
	if (findings->count && summary->blind.no_quotas)
		say(then(&findings->caveats), "The input has no quota data, so a throttled cgroup "
					      "seems to wait for whatever ran meanwhile.");
	say_rest(&chooser);
	coverage_say_heading(&findings->heading, summary);
	return check_memory(findings, summary);
}

void findings_done(struct findings *findings)
{
	for (size_t i = 0; i < ARRAY_SIZE(findings->list); i++)
		finding_done(&findings->list[i]);
	incidents_done(&findings->incidents);
	buf_done(&findings->heading);
	buf_done(&findings->caveats);
}
