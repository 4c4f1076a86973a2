// SPDX-License-Identifier: Apache-2.0
#include "analyze/query/remedy.h"

#include <inttypes.h>

#include "analyze/query/labels.h"
#include "analyze/query/pressure.h"
#include "analyze/query/quotas.h"

#define MIN_SIBLING_CPUS 0.25
#define FAVORED 10 /* times the weight, beyond which more changes little */

/* What a host calls the controls that remedies name. */
struct control_names {
	int version; /* of cgroups, or 0 if the input does not tell */
	const char *weight, *io_limit;
};

static const struct control_names control_names[] = {
	{ 0, "CPU weight", "I/O limit" },
	{ 1, "cpu.shares", "blkio.throttle limits" },
	{ 2, "cpu.weight", "io.max" },
};

struct advice {
	struct summary *summary;
	const struct trouble *trouble;
	const struct culprit_process *process;
	struct buf *facts, *remedy;
	const struct control_names *names;
};

/* Goes by the latest run of each host, and by the cpu hierarchy where that is one of its own. */
static const struct control_names *find_names(struct summary *summary, const struct row_path *path)
{
	int64_t version = sql_integer(sql_run(
		&summary->sql,
		"SELECT iif(min(version) = max(version), min(version), 0) FROM (SELECT coalesce(("
		"	SELECT value + 0 FROM t_run r CROSS JOIN t_fact ON run_id = r.id "
		"	WHERE host_id = h.id AND key IN ('cgroups.cpu_version', 'cgroups.version') "
		"	ORDER BY stored_to_ns DESC, key), 0) AS version "
		"FROM t_host h WHERE id = coalesce(?, id))",
		SQL_INT_IF(path, path ? path->host->id : 0)));

	return &control_names[version == 1 || version == 2 ? version : 0];
}

struct culprit_process remedy_find_process(struct summary *summary, const struct trouble *trouble)
{
	struct culprit_process process = { 0 };
	struct sql *sql = &summary->sql;

	if (!trouble->path || !(trouble_is(trouble, "neighbor") || trouble_is(trouble, "self")))
		return process;
	sql_for_each(
		row, sql,
		"SELECT comm, pid, prio < ?8, pinned, max(wait_ns) FROM windows w "
		"CROSS JOIN v_window_process p ON p.window_id = w.window_id "
		"WHERE path_id = ?5 AND culprit_id = ?6 AND comm != '' AND comm = coalesce(?7, comm) AND" TROUBLE_WINDOWS
		"GROUP BY comm ORDER BY sum(wait_ns) DESC, comm LIMIT 1",
		TROUBLE_VALUES(trouble), SQL_INT((trouble->culprit ?: trouble->path)->id),
		SQL_TEXT(trouble->comm), SQL_INT(FIRST_NORMAL_PRIO)) {
		process.comm = summary_text(summary, row, 0);
		process.pid = sql_amount(sql, row, 1);
		process.real_time = sqlite3_column_int(row, 2);
		process.pinned = sqlite3_column_int(row, 3);
	}
	return process;
}

static void say_path(const struct advice *advice, struct buf *out, const char *before,
		     const struct row_path *path, const char *after)
{
	say(out, "%s", before);
	labels_say(out, advice->summary, path);
	say(out, "%s", after);
}

static bool advise_on_policy(const struct advice *advice)
{
	const struct culprit_process *process = advice->process;

	if (!process->real_time)
		return false;
	say(then(advice->facts), "%s has a real-time policy, and runs first whatever the weights.",
	    process->comm);
	say(then(advice->remedy), "Give %s a normal policy", process->comm);
	if (process->pid)
		say(advice->remedy, " (chrt -a -o -p 0 %" PRIu64 ")", process->pid);
	say(advice->remedy, ", or CPUs of its own.");
	return true;
}

static bool advise_on_pinning(const struct advice *advice)
{
	struct sql *sql = &advice->summary->sql;
	uint64_t pinned_ns = 0, total_ns = 0;

	if (advice->trouble->path)
		sql_for_each(row, sql,
			     "SELECT sum(pinned_ns), sum(total_ns) FROM windows w "
			     "CROSS JOIN v_own l ON l.window_id = w.window_id "
			     "WHERE path_id = ?5 AND" TROUBLE_WINDOWS,
			     TROUBLE_VALUES(advice->trouble)) {
			pinned_ns = sql_amount(sql, row, 0);
			total_ns = sql_amount(sql, row, 1);
		}
	if (pinned_ns <= total_ns / 2)
		return false;
	say(then(advice->facts), "It is pinned%s: another CPU was idle during %s of its waiting.",
	    advice->trouble->culprit && advice->process->pinned ? ", as is the culprit" : "",
	    share_text(pinned_ns, total_ns).s);
	say(then(advice->remedy), "Widen its cpuset or affinity.");
	return true;
}

/* The ancestor of @path that the scheduler weighs against @other; NULL if @other lies below it. */
static const struct row_path *contender(const struct row_path *path, const struct row_path *other)
{
	if (path_is_within(other, path))
		return NULL;
	while (path->parent && !path_is_within(other, path->parent))
		path = path->parent;
	return path->parent ? path : NULL;
}

static void say_weights(const struct advice *advice, const struct row_path *path,
			const struct row_path *top, const char *lead)
{
	say_path(advice, advice->facts, lead, top, "");
	say(advice->facts, " has %" PRIu32, top->weight);
	if (path != top && path->weight) {
		say_path(advice, advice->facts, " (", path, "");
		say(advice->facts, " has %" PRIu32 " within it)", path->weight);
	}
}

/* A parent's weight is spread over the CPUs by load, so a busy sibling takes it from afar. */
static void advise_on_sibling(const struct advice *advice, const struct row_path *top)
{
	const struct trouble *trouble = advice->trouble;
	struct sql *sql = &advice->summary->sql;
	const struct row_path *sibling = NULL;
	double cpus = 0;

	sql_for_each(
		row, sql,
		"SELECT path_id, sum(run_ns) * 1.0 / (SELECT sum(traced_ns) FROM windows w WHERE" TROUBLE_WINDOWS
		") AS cpus "
		"FROM windows w CROSS JOIN v_own l ON l.window_id = w.window_id "
		"WHERE run_ns AND (path_id = ?5 OR substr(cgroup || '/', 1, length(?6) + 1) = ?6 || '/') AND" TROUBLE_WINDOWS
		"GROUP BY path_id ORDER BY cpus DESC, cgroup LIMIT 1",
		TROUBLE_VALUES(trouble), SQL_TEXT(top->name)) {
		sibling = summary_path(advice->summary, row, 0);
		cpus = sqlite3_column_double(row, 1);
	}
	if (!sibling || sibling == trouble->path || cpus < MIN_SIBLING_CPUS)
		return;
	say_path(advice, then(advice->facts), "Its sibling ", sibling, "");
	say(advice->facts, " used %s CPUs, and so took much of the weight that they share in",
	    number_text(cpus).s);
	say_path(advice, advice->facts, " ", top, ".");
	say_path(advice, then(advice->remedy), "Limit ", sibling,
		 ", or move it to another parent.");
}

static void say_raise(const struct advice *advice, const struct row_path *path, const char *after)
{
	say(then(advice->remedy), "Raise the %s of", advice->names->weight);
	say_path(advice, advice->remedy, " ", path, after);
}

static void advise_on_weights(const struct advice *advice)
{
	const struct row_path *victim = advice->trouble->path, *culprit = advice->trouble->culprit;
	const struct row_path *own = contender(victim, culprit),
			      *other = contender(culprit, victim);
	bool known = own && own->weight && other && other->weight;

	if (known) {
		say(then(advice->facts), "Of the weights that compete,");
		say_weights(advice, victim, own, " ");
		say_weights(advice, culprit, other, " and ");
		say(advice->facts,
		    advice->names->version == 1 ? ", where 100 is 1024 shares." : ".");
	}
	if (own && own != victim)
		advise_on_sibling(advice, own);
	if (known && own->weight / FAVORED >= other->weight)
		say(then(advice->remedy),
		    "More weight would change little: give them separate CPUs.");
	else if (own)
		say_raise(advice, own,
			  other ? ", give the culprit a quota, or give them separate CPUs." :
				  ", or move the culprit's process to a cgroup with a limit.");
	else
		say(then(advice->remedy),
		    "Lower the culprit's %s, give it a quota, or give them separate CPUs.",
		    advice->names->weight);
}

/* It has no weight, limit or cpuset to change. */
static bool is_root(const struct advice *advice)
{
	return advice->trouble->path && !strcmp(advice->trouble->path->name, "/");
}

static void advise_on_neighbor(const struct advice *advice)
{
	bool real_time = advise_on_policy(advice);

	advise_on_pinning(advice);
	if (real_time)
		return;
	if (advice->trouble->crowded && is_root(advice))
		say(then(advice->remedy),
		    "The host's CPUs are crowded: move work to another host.");
	else if (advice->trouble->crowded)
		say(then(advice->remedy),
		    "Its CPUs are crowded: raise its %s, or move work to another host.",
		    advice->names->weight);
	else if (advice->trouble->path && advice->trouble->culprit)
		advise_on_weights(advice);
	else
		say(then(advice->remedy),
		    "Raise its %s, give the culprit a quota, or give them separate CPUs.",
		    advice->names->weight);
}

static void advise_on_own_threads(const struct advice *advice)
{
	if (advice->trouble->crowded || advise_on_policy(advice))
		return;
	if (is_root(advice)) {
		say(then(advice->remedy),
		    "The root has the kernel's threads and all that is in no other cgroup: give a "
		    "process that matters a cgroup of its own.");
		return;
	}
	say(then(advice->facts), "It has more runnable threads than CPUs to run them on.");
	if (advise_on_pinning(advice))
		say(advice->remedy, " Or run fewer threads at once.");
	else
		say(then(advice->remedy), "Run fewer threads at once, or give it more CPUs.");
}

static void say_needed_quota(const struct advice *advice, const struct quota_figures *quota)
{
	uint64_t needed_us = (quota->needed_quota_ns + NS_PER_US - 1) / NS_PER_US;
	struct buf *out = advice->remedy;

	if (quota->needed_quota_ns > quota->quota_ns) {
		say(then(out), "Raise the limit to %s",
		    quota_text(quota, quota->needed_quota_ns).s);
		if (advice->names->version == 1)
			say(out, " (cpu.cfs_quota_us %" PRIu64 ")", needed_us);
		else if (advice->names->version == 2)
			say(out, " (cpu.max \"%" PRIu64 " %" PRIu64 "\")", needed_us,
			    quota->period_ns / 1000);
		if (quota->needed_burst_ns)
			say(out, ", or keep it and allow a burst of %s",
			    units_duration(quota->needed_burst_ns).s);
		say(out, ": an estimate of what leaves 1%% of periods throttled.");
	} else if (quota->suppressed) {
		say(then(out),
		    "Raise the limit and record again: its demand was too suppressed to estimate how far.");
	} else {
		say(then(out),
		    "Raise the limit, or run fewer threads, which spend it less abruptly.");
	}
}

/* The limit may be an ancestor's. */
static void advise_on_quota(const struct advice *advice)
{
	const struct trouble *trouble = advice->trouble;
	struct quota_figures worst = { 0 }, quota;

	for (const struct row_path *path = trouble->path; path; path = path->parent)
		if (quota_figures_load(&quota, advice->summary, path, trouble->from_ns,
				       trouble->to_ns) &&
		    quota.throttled_ns > worst.throttled_ns)
			worst = quota;
	if (worst.path == trouble->path && worst.path)
		say(then(advice->facts), "Its limit");
	else if (worst.path)
		say_path(advice, then(advice->facts), "The limit that it shares in ", worst.path,
			 "");
	if (worst.path)
		say(advice->facts, " is %s (%s every %s), and was hit in %s of periods.",
		    quota_text(&worst, worst.quota_ns).s, units_duration(worst.quota_ns).s,
		    units_duration(worst.period_ns).s,
		    share_text(worst.throttled_periods, worst.periods).s);
	say_needed_quota(advice, &worst);
}

static void advise_on_pressure(const struct advice *advice)
{
	static const char *const words[STALLS] = { "memory", "I/O" };
	double stalled[STALLS] = { 0 };

	if (advice->trouble->path)
		pressure_during(advice->summary, advice->trouble, stalled);
	for (int stall = 0; stall < STALLS; stall++) {
		bool is_cause = trouble_is(advice->trouble, stall_resources[stall]);

		if (!is_cause && stalled[stall] >= PRESSURE_NOTICEABLE)
			say(then(advice->facts),
			    "It was stalled on %s for %.0f%% of those windows, says PSI.",
			    words[stall], stalled[stall] * 100);
		if (!is_cause && stalled[stall] < PRESSURE_NOTICEABLE)
			continue;
		if (stall == STALL_MEMORY)
			say(then(advice->remedy),
			    "Raise its memory limit, or free memory on the host.");
		else
			say(then(advice->remedy),
			    "Look at the disk, at its %s, and at who else uses that disk.",
			    advice->names->io_limit);
	}
}

void remedy_say(struct buf *facts, struct buf *remedy, struct summary *summary,
		const struct trouble *trouble, const struct culprit_process *process)
{
	static const struct {
		const char *cause;
		void (*advise)(const struct advice *advice);
		const char *remedy;
	} causes[] = {
		{ "neighbor", .advise = advise_on_neighbor },
		{ "self", .advise = advise_on_own_threads },
		{ "throttled", .advise = advise_on_quota },
		{ "idle", .remedy = "Look at steal time: a hypervisor may not have run the CPU." },
		{ "stopped",
		  .remedy =
			  "Find who pauses it: docker pause, a checkpoint, a debugger or SIGSTOP." },
		{ "ipc",
		  .remedy = "Try cores that share no cache with the neighbor, or another host." },
	};
	const struct advice advice = { summary, trouble, process,
				       facts,	remedy,	 find_names(summary, trouble->path) };

	for (size_t i = 0; i < ARRAY_SIZE(causes); i++) {
		if (!trouble_is(trouble, causes[i].cause))
			continue;
		if (causes[i].advise)
			causes[i].advise(&advice);
		else
			say(remedy, "%s", causes[i].remedy);
	}
	advise_on_pressure(&advice);
}

void remedy_say_for_block(struct buf *remedy, struct summary *summary,
			  const struct trouble *trouble, struct chain_end end)
{
	if (end.waited) {
		say(then(remedy), "Get ");
		labels_say(remedy, summary, end.path);
		say(remedy, " a CPU sooner: its waits hold this up.");
	} else if (remedy->size) {
		return;
	} else if (trouble->comm || end.path) {
		say(remedy,
		    "Look at what %s does meanwhile. More CPU helps only if that waits for one.",
		    trouble->comm ?: "the waker");
	} else {
		say(remedy, "Look at its disks, network file systems and kernel locks.");
	}
}
