// SPDX-License-Identifier: Apache-2.0
#include "analyze/query/finding.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "analyze/query/chain.h"
#include "analyze/query/contrast.h"
#include "analyze/query/labels.h"
#include "analyze/query/overall.h"
#include "analyze/query/pressure.h"
#include "analyze/query/remedy.h"

#define MOST_WINDOWS 256
#define CROWDED 5 /* if no neighbor has this part of a delay, none is to blame */

static void say_process(struct buf *out, const char *comm, uint64_t pid)
{
	if (comm && pid)
		say(out, " (%s, pid %" PRIu64 ")", comm, pid);
	else if (comm)
		say(out, " (%s)", comm);
}

static void say_culprit(struct buf *out, const struct summary *summary,
			const struct incident *incident)
{
	if (incident->culprit) {
		say(out, " ");
		labels_say(out, summary, incident->culprit);
	}
	say_process(out, incident->comm, incident->pid);
}

void incident_say_cause(struct buf *out, const struct summary *summary,
			const struct incident *incident)
{
	say(out, "%s", incident->cause);
	say_culprit(out, summary, incident);
}

static bool is_crowded(const struct incident *incident)
{
	return incident->symptom == SYMPTOM_WAITING && incident->culprit &&
	       incident->cause_ns < incident->delay_ns / CROWDED;
}

static void say_waiting(struct finding *finding, const struct summary *summary,
			const struct incident *incident)
{
	static const char *const reasons[CAUSES] = {
		[CAUSE_NEIGHBOR] = "behind",
		[CAUSE_SELF] = "behind its own threads",
		[CAUSE_THROTTLED] = "throttled by its CPU quota (estimate)",
		[CAUSE_IDLE] = "on an idle CPU",
		[CAUSE_UNKNOWN] = "for a cause that the trace does not show",
	};
	struct buf *text = &finding->text;

	say(text, "it waited %s more than usual for a CPU", units_duration(incident->delay_ns).s);
	if (is_crowded(incident))
		say(text, ", behind many neighbors");
	for (int cause = 0; cause < CAUSES; cause++)
		if (!strcmp(incident->cause, cause_name(cause)))
			say(text, ", %s %s", share_text(incident->cause_ns, incident->delay_ns).s,
			    reasons[cause]);
	say_culprit(text, summary, incident);
	if (incident->usual_p99_ns && incident->p99_ns / 2 >= incident->usual_p99_ns)
		say(&finding->detail, "Its p99 was %s, %" PRIu64 " times the usual %s.",
		    units_duration(incident->p99_ns).s,
		    (incident->p99_ns + incident->usual_p99_ns / 2) / incident->usual_p99_ns,
		    units_duration(incident->usual_p99_ns).s);
	else
		say(&finding->detail, "It would usually have waited %s in that time.",
		    units_duration(incident->usual_delay_ns).s);
}

static void say_incident(struct finding *finding, const struct summary *summary,
			 const struct incident *incident)
{
	static const char *const verbs[SYMPTOMS] = { "was slow", "was blocked", "was stopped",
						     "ran slower" };
	struct units_text delay = units_duration(incident->delay_ns);
	struct buf *text = &finding->text;

	labels_say(text, summary, incident->path);
	say(text, " %s for %s from %s: ", verbs[incident->symptom],
	    units_duration((uint64_t)incident->end_ns - (uint64_t)incident->start_ns).s,
	    range_time_text(&summary->range, incident->start_ns).s);
	switch (incident->symptom) {
	case SYMPTOM_BLOCKED:
		say(text, "its threads spent %s more than usual in uninterruptible sleep%s",
		    delay.s,
		    incident->culprit ? ", waiting for" :
		    incident->comm    ? ", waiting for its own process" :
					"");
		say_culprit(text, summary, incident);
		break;
	case SYMPTOM_STOPPED:
		say(text,
		    "its threads were frozen, or stopped by a signal or a debugger, for %s in all",
		    delay.s);
		break;
	case SYMPTOM_IPC:
		say(text, "its IPC fell from %.2f to %.2f, which coincides with more CPU use by",
		    incident->usual_ipc, incident->ipc);
		say_culprit(text, summary, incident);
		say(&finding->detail,
		    "This is a correlation: its own work may have changed too. At its usual IPC it would have needed %s less CPU time.",
		    delay.s);
		break;
	default:
		say_waiting(finding, summary, incident);
	}
	say(text, ".");
}

/* By a tenth. NAN differs from nothing. */
static bool differ(double a, double b)
{
	return fabs(a - b) > fmax(a, b) / 10;
}

static void say_contrast(struct buf *out, const char *culprit, const struct efficiency *seen)
{
	if (differ(seen[0].ipc, seen[1].ipc))
		say(then(out),
		    "Its IPC was %.2f in the %" PRIu64 " window%s with %s, and %.2f in the %" PRIu64
		    " without.",
		    seen[1].ipc, seen[1].windows, plural(seen[1].windows), culprit, seen[0].ipc,
		    seen[0].windows);
	if (differ(seen[0].misses_per_k, seen[1].misses_per_k))
		say(then(out),
		    "It had %.1f cache misses per 1,000 instructions with %s, and %.1f without.",
		    seen[1].misses_per_k, culprit, seen[0].misses_per_k);
}

/* Takes the name of @process. */
static int explain(struct finding *finding, struct summary *summary, const struct trouble *trouble,
		   struct culprit_process *process)
{
	struct chain_end end = { 0 };
	struct efficiency seen[2];

	finding->cause = trouble->cause;
	finding->comm = process->comm;
	finding->pid = process->pid;
	finding->row->mentioned = true;
	/* Without quotas in the input, an idle CPU most likely means one, which the details say. */
	if (!trouble_is(trouble, "idle") || !finding->row->blind.no_quotas)
		remedy_say(&finding->detail, &finding->remedy, summary, trouble, process);
	if (trouble->path && !trouble_is(trouble, "ipc"))
		end = chain_say(&finding->detail, summary, trouble);
	if (trouble_is(trouble, "blocked"))
		remedy_say_for_block(&finding->remedy, summary, trouble, end);
	if (trouble->path && trouble->culprit && trouble_is(trouble, "neighbor") &&
	    summary->event_count &&
	    contrast_load(summary, trouble->path, trouble->culprit, seen) == 0)
		say_contrast(&finding->detail, trouble->culprit->label, seen);
	return finding_check(finding, summary);
}

int finding_of_incident(struct finding *finding, struct summary *summary,
			const struct incident *incident)
{
	struct trouble trouble = { .path = incident->path,
				   .culprit = incident->culprit,
				   .comm = incident->comm,
				   .cause = incident->cause,
				   .crowded = is_crowded(incident),
				   .from_ns = incident->window_ns,
				   .to_ns = incident->end_ns,
				   .stride = 1 };
	struct culprit_process process = { 0 };

	/* A wait counts in the window that it ends in, which may start just at the incident's end.
	 */
	trouble.to_ns += NS_PER_MS;
	if (incident->comm)
		process = remedy_find_process(summary, &trouble);
	trouble.to_ns -= NS_PER_MS;
	if (incident->comm && !process.comm)
		sql_check(&summary->sql, (process.comm = strdup(incident->comm)) ? 0 : -ENOMEM);
	process.pid = incident->pid;
	finding->incident = incident;
	finding->row = incident->path->row;
	finding->culprit = incident->culprit ? incident->culprit->row : NULL;
	say_incident(finding, summary, incident);
	if (trouble_is(&trouble, "idle") && finding->row->blind.no_quotas)
		overall_say_quota_hint(&finding->detail);
	return explain(finding, summary, &trouble, &process);
}

static const struct row_path *only_path(const struct row *row)
{
	return row && !row->paths->next ? row->paths : NULL;
}

static struct trouble whole_range(const struct summary *summary, const struct row_path *path,
				  const char *cause)
{
	const struct range *range = &summary->range;

	return (struct trouble){ .path = path,
				 .cause = cause,
				 .from_ns = range->start_ns,
				 .to_ns = range->end_ns,
				 .stride = range_stride(range, MOST_WINDOWS) };
}

int finding_of_waits(struct finding *finding, struct summary *summary, struct row *row)
{
	enum cause cause = overall_cause(row);
	struct trouble trouble = whole_range(summary, only_path(row), cause_name(cause));
	struct culprit_process process = { 0 };

	finding->row = row;
	if (cause == CAUSE_NEIGHBOR) {
		finding->culprit = row->culprits[0].row;
		trouble.culprit = only_path(finding->culprit);
		trouble.crowded = row->culprits[0].wait_ns < row->total_ns / CROWDED;
	}
	/* Too many threads are to blame only for most of the wait. */
	if (cause == CAUSE_SELF && row->cause_ns[CAUSE_SELF] <= row->total_ns / 2)
		trouble.crowded = true;
	else if (cause != CAUSE_NEIGHBOR || trouble.culprit)
		process = remedy_find_process(summary, &trouble);
	overall_say_waits(&finding->text, row);
	if (process.comm) {
		say(&finding->detail, "%s%s, it waited most behind the process %s",
		    trouble.culprit ? "In " : "In its own cgroup",
		    trouble.culprit ? trouble.culprit->label : "", process.comm);
		if (process.pid)
			say(&finding->detail, ", pid %" PRIu64, process.pid);
		say(&finding->detail, ".");
	}
	if (row_is_traced(row))
		overall_say_details(&finding->detail, row);
	return explain(finding, summary, &trouble, &process);
}

int finding_of_state(struct finding *finding, struct summary *summary, struct row *row,
		     enum thread_state state)
{
	struct trouble trouble = whole_range(summary, only_path(row), thread_state_name(state));

	finding->row = row;
	say(&finding->text, "%s was %s for %s of its threads' time, in %s traced.", row->label,
	    state == THREAD_BLOCKED ? "blocked in uninterruptible sleep" : "stopped or frozen",
	    units_duration(row->state_ns[state]).s, units_duration(row->traced_ns).s);
	return explain(finding, summary, &trouble, &(struct culprit_process){ 0 });
}

int finding_of_pressure(struct finding *finding, struct summary *summary,
			const struct row_path *path, enum stall stall)
{
	struct trouble trouble = whole_range(summary, path, stall_resources[stall]);

	finding->row = path->row;
	labels_say(&finding->text, summary, path);
	say(&finding->text,
	    " was under %s pressure: some thread stalled for about %.0f%% of the time, says PSI.",
	    stall == STALL_IO ? "I/O" : "memory", path->stalled[stall] * 100);
	return explain(finding, summary, &trouble, &(struct culprit_process){ 0 });
}

int finding_check(const struct finding *finding, struct summary *summary)
{
	if (finding->text.failed || finding->detail.failed || finding->remedy.failed)
		sql_check(&summary->sql, -ENOMEM);
	return summary->sql.status;
}

void finding_done(struct finding *finding)
{
	free(finding->comm);
	buf_done(&finding->text);
	buf_done(&finding->detail);
	buf_done(&finding->remedy);
}
