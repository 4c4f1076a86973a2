// SPDX-License-Identifier: Apache-2.0
/* The report for scripts. docs/report.md describes it; a member, once released, stays. */
#include <math.h>

#include "analyze/output/json_writer.h"
#include "analyze/output/text/sections.h"
#include "analyze/query/faults.h"
#include "analyze/query/quotas.h"
#include "analyze/query/worst.h"

#define JSON_VERSION 1
#define JSON_WAITS 100

static void put_if(struct json_writer *json, const char *key, bool known, uint64_t value)
{
	if (known)
		json_uint(json, key, value);
	else
		json_text(json, key, NULL);
}

static void put_sentences(struct json_writer *json, const char *key, const struct buf *text)
{
	json_text(json, key, text->size ? said(text) : NULL);
}

static void put_row_names(struct json_writer *json, const struct row *row)
{
	json_text(json, "host", row && row->host ? row->host->name : NULL);
	json_text(json, "cgroup", row ? row->name : NULL);
	json_text(json, "label", row ? row->label : NULL);
}

static void put_scope(struct json_writer *json, const struct report *report)
{
	const struct summary *summary = &report->summary;

	json_int(json, "version", JSON_VERSION);
	json_text(json, "clock", summary->range.epoch ? "epoch" : "trace");
	json_int(json, "start_ns", summary->range.start_ns);
	json_int(json, "end_ns", summary->range.end_ns);
	json_uint(json, "windows", summary->range.windows);
	json_uint(json, "hosts", summary->hosts.count);
	json_uint(json, "traced_ns", summary->blind.traced_ns);
	put_if(json, "switches", summary->switches, summary->switches);
	put_sentences(json, "caveats", &report->findings.caveats);
}

static void put_incident_figures(struct json_writer *json, const struct incident *incident)
{
	json_uint(json, "incident_id", incident->id);
	json_int(json, "start_ns", incident->start_ns);
	json_int(json, "end_ns", incident->end_ns);
	json_uint(json, "delay_ns", incident->delay_ns);
	put_if(json, "p99_ns", incident->p99_ns, incident->p99_ns);
	put_if(json, "usual_p99_ns", incident->usual_p99_ns, incident->usual_p99_ns);
}

static void put_cause(struct json_writer *json, const char *cause, const char *culprit,
		      const char *comm, uint64_t pid)
{
	json_text(json, "cause", cause);
	json_text(json, "culprit", culprit);
	json_text(json, "culprit_comm", comm);
	put_if(json, "culprit_pid", pid, pid);
}

static void put_finding(struct json_writer *json, const struct finding *finding)
{
	json_object(json, NULL);
	json_text(json, "kind", finding->incident ? "incident" : finding->row ? "overall" : "note");
	put_row_names(json, finding->row);
	put_cause(json, finding->cause, finding->culprit ? finding->culprit->name : NULL,
		  finding->comm, finding->pid);
	if (finding->incident)
		put_incident_figures(json, finding->incident);
	put_sentences(json, "text", &finding->text);
	put_sentences(json, "detail", &finding->detail);
	put_sentences(json, "remedy", &finding->remedy);
	json_end(json);
}

static void put_incident(struct json_writer *json, const struct incident *incident)
{
	json_object(json, NULL);
	json_text(json, "host", incident->path->host->name);
	json_text(json, "cgroup", incident->path->name);
	put_cause(json, incident->cause, incident->culprit ? incident->culprit->name : NULL,
		  incident->comm, incident->pid);
	put_incident_figures(json, incident);
	json_end(json);
}

static void put_waits(struct json_writer *json, const struct row *row)
{
	static const char *const keys[PERCENTILES] = { "p50_ns", "p90_ns", "p95_ns", "p99_ns",
						       "p999_ns" };

	json_uint(json, "waits", row->waits);
	json_uint(json, "unmeasured", row->unmeasured);
	json_uint(json, "censored", row->censored);
	put_if(json, "max_censored_ns", row->censored, row->max_censored_ns);
	json_uint(json, "total_ns", row->total_ns);
	for (int i = 0; i < PERCENTILES; i++)
		put_if(json, keys[i], row->waits, row->percentile_ns[i]);
	put_if(json, "max_ns", row->waits, row->max_ns);
	put_if(json, "run_ns", row->traced_ns || row_is_traced(row), row->run_ns);
}

static void put_blame(struct json_writer *json, const struct row *row, size_t limit)
{
	json_object(json, "blame_ns");
	for (int i = 0; i < CAUSES; i++)
		put_if(json, cause_name(causes_shown[i]),
		       causes_shown[i] != CAUSE_THROTTLED || !row->blind.no_quotas ||
			       row->cause_ns[CAUSE_THROTTLED],
		       row->cause_ns[causes_shown[i]]);
	json_end(json);
	json_array(json, "culprits");
	for (size_t i = 0; i < row->culprit_count && i < limit; i++) {
		json_object(json, NULL);
		json_text(json, "cgroup", row->culprits[i].row->name);
		json_uint(json, "wait_ns", row->culprits[i].wait_ns);
		json_end(json);
	}
	json_end(json);
}

static void put_states(struct json_writer *json, const struct row *row)
{
	json_object(json, "time_ns");
	for (int i = 0; i < THREAD_STATES; i++)
		put_if(json, thread_state_name(states_shown[i]), row_has_states(row),
		       row->state_ns[states_shown[i]]);
	json_end(json);
}

static void put_quota(struct json_writer *json, struct summary *summary, const struct row *row)
{
	struct quota_figures quota;

	if (row->paths->next || !row->has_quota ||
	    !quota_figures_load(&quota, summary, row->paths, summary->range.start_ns,
				summary->range.end_ns)) {
		json_text(json, "quota", NULL);
		return;
	}
	json_object(json, "quota");
	json_uint(json, "quota_ns", quota.quota_ns);
	json_uint(json, "period_ns", quota.period_ns);
	json_uint(json, "periods", quota.periods);
	json_uint(json, "throttled_periods", quota.throttled_periods);
	json_uint(json, "throttled_ns", quota.throttled_ns);
	put_if(json, "needed_quota_ns", quota.needed_quota_ns, quota.needed_quota_ns);
	json_end(json);
}

static void put_counters(struct json_writer *json, const struct summary *summary,
			 const struct row *row)
{
	json_array(json, "counters");
	for (size_t i = 0; row->counters && i < row->counters->count; i++) {
		const struct counter *sum = &row->counters->items[i].sum;
		const struct counter_event *event = &summary->events[row->counters->items[i].event];

		json_object(json, NULL);
		json_text(json, "event", said(&event->name));
		json_text(json, "unit", said(&event->unit));
		json_real(json, "total", sum->windows && !event->gauge ? sum->value : NAN);
		json_real(json, "rate", counter_rate(event, sum));
		json_array(json, "marks");
		for (int mark = 0; mark < MARKS; mark++)
			if (sum->marks & 1U << mark)
				json_text(json, NULL, counter_marks[mark].word);
		json_end(json);
		json_end(json);
	}
	json_end(json);
}

static void put_rows(struct json_writer *json, struct report *report)
{
	json_array(json, "cgroups");
	for (size_t i = 0; i < report->shown; i++) {
		const struct row *row = report->summary.rows[i];

		json_object(json, NULL);
		put_row_names(json, row);
		put_waits(json, row);
		put_blame(json, row, report->limit);
		put_states(json, row);
		put_quota(json, &report->summary, row);
		put_counters(json, &report->summary, row);
		json_end(json);
	}
	json_end(json);
}

static void put_wait(void *json, const struct long_wait *wait)
{
	json_object(json, NULL);
	json_text(json, "host", wait->path->host->name);
	json_text(json, "cgroup", wait->path->name);
	json_int(json, "start_ns", wait->start_ns);
	json_uint(json, "wait_ns", wait->wait_ns);
	json_uint(json, "tid", wait->tid);
	json_uint(json, "cpu", wait->cpu);
	json_text(json, "kind", wait->kind);
	json_end(json);
}

static void put_gaps(void *json, const struct fault_group *group)
{
	json_object(json, NULL);
	json_text(json, "host", group->host);
	json_text(json, "reason", group->what);
	json_uint(json, "count", group->count);
	json_uint(json, "length_ns", group->length_ns);
	put_if(json, "lost_events", group->lost_events, group->lost_events);
	json_end(json);
}

static void put_errors(void *json, const struct fault_group *group)
{
	json_object(json, NULL);
	json_text(json, "host", group->host);
	json_text(json, "operation", group->what);
	put_if(json, "errno", group->error, (uint64_t)group->error);
	json_uint(json, "count", group->count);
	json_end(json);
}

int report_json(struct report *report)
{
	const struct findings *findings = &report->findings;
	struct summary *summary = &report->summary;
	struct json_writer json = { .out = report->out };
	size_t waits = report->options->rows ?: JSON_WAITS;

	json_object(&json, NULL);
	put_scope(&json, report);
	json_array(&json, "findings");
	for (size_t i = 0; i < findings->count; i++)
		put_finding(&json, &findings->list[i]);
	json_end(&json);
	json_uint(&json, "incident_count", findings->incidents.total);
	json_array(&json, "incidents");
	for (size_t i = 0; i < findings->incidents.count && i < report->limit; i++)
		put_incident(&json, &findings->incidents.list[i]);
	json_end(&json);
	put_rows(&json, report);
	json_array(&json, "longest_waits");
	worst_walk(summary, waits, waits, put_wait, &json);
	json_end(&json);
	json_array(&json, "gaps");
	faults_walk_gaps(summary, put_gaps, &json);
	json_end(&json);
	json_array(&json, "errors");
	faults_walk_errors(summary, put_errors, &json);
	json_end(&json);
	json_end(&json);
	fputc('\n', report->out);
	return summary->sql.status;
}
