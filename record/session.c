// SPDX-License-Identifier: Apache-2.0
#include "record/session.h"

#include "format/base/text.h"
#include "format/base/units.h"
#include "record/sys/host.h"
#include "record/trace/formats.h"

/* The standard streams, the output, pipes, BPF for counters, and files that are open for a moment.
 */
#define OWN_FDS 34
/* A recorder that starves is blind just when the host is most worth watching. */
#define SESSION_NICE (-10)

static int init_tracer(struct session *session, struct error *err)
{
	struct tracer_config config = { session->tracefs.path, session->options->source,
					session->options->ring_bytes };
	int ret;

	host_raise_fd_limit(OWN_FDS + (size_t)cpus_count(&session->possible) * (TRACE_FORMATS + 1));
	ret = tracer_new(session->kernel, &config, &session->tracer, err);
	if (ret < 0)
		return ret == -EINVAL ? -EOPNOTSUPP :
					ret; /* the kernel's refusal, not wrong usage */
	cgroups_use_tracefs(session->cgroups, session->tracefs.path);
	return 0;
}

static size_t other_fds(const struct session *session)
{
	return OWN_FDS + cpus_count(&session->online) + cgroups_max_fds(session->cgroups) +
	       (session->tracer ? tracer_max_fds(session->tracer) : 0);
}

static int init_counters(struct session *session, bool has_tracefs, struct error *err)
{
	const struct options *options = session->options;
	size_t others = other_fds(session), limit = host_raise_fd_limit(others + options->max_fds);
	struct counters_config config = {
		.specs = options->events.items,
		.spec_count = options->events.count,
		.tracefs = has_tracefs ? session->tracefs.path : NULL,
		.max_fds = min_u64(options->max_fds, sub_or_zero(limit, others)),
		.mode = options->counters,
		.hierarchy = cgroups_hierarchy(session->cgroups),
		.leaves_only = !options->cgroups.count,
		.can_count_cgroups = cgroups_can_count(session->cgroups),
		.tracing = session->tracer,
		.quiet = options->quiet,
	};

	if (!config.max_fds)
		return error_set(
			err, -EMFILE,
			"%zu descriptors are too few, as %zu are needed before any counter: "
			"raise 'ulimit -Hn'",
			limit, others);
	session->counter_fds = config.max_fds;
	return counters_new(session->kernel, &config, &session->counters, err);
}

/* Only a tracepoint, spelt SYSTEM:NAME, makes counters need tracefs. */
static bool may_count_tracepoints(const struct options *options)
{
	for (size_t i = 0; i < options->events.count; i++)
		if (strchr(options->events.items[i], ':'))
			return true;
	return false;
}

int session_init(struct session *session, struct kernel *kernel, const struct options *options,
		 struct error *err)
{
	bool tracing = options->sched != SCHED_OFF, has_tracefs = false;
	int ret;

	*session = (struct session){ .kernel = kernel, .options = options, .tracefs.mount_fd = -1 };
	uname(&session->names);
	ret = host_read_cpus(kernel, &session->possible, &session->online, err);
	if (ret == 0 && tracing)
		ret = host_check_pid_namespace(kernel, err);
	if (ret == 0 && tracing)
		ret = host_check_time_namespace(kernel, err);
	if (ret == 0)
		ret = cgroups_new(kernel, options->cgroups.items, options->cgroups.count,
				  &session->cgroups, err);
	if (ret < 0)
		return ret;
	if (tracing || may_count_tracepoints(options)) {
		ret = tracefs_init(&session->tracefs, kernel, err);
		has_tracefs = ret == 0;
	}
	if (tracing && ret == 0)
		ret = init_tracer(session, err);
	if (tracing && ret < 0)
		return ret;
	return init_counters(session, has_tracefs, err);
}

void session_done(struct session *session)
{
	tracer_free(session->tracer);
	hotplug_done(&session->hotplug, session->kernel);
	counters_free(session->counters);
	cgroups_free(session->cgroups);
	journal_free(session->journal);
	output_free(session->output);
	tracefs_done(&session->tracefs, session->kernel);
}

static const char *host_name(const struct session *session)
{
	return session->options->host ?: session->names.nodename;
}

static struct units_text bound_text(struct output_bound bound)
{
	return bound.ns ? units_duration(bound.ns) : units_size(bound.bytes);
}

void session_print_plan(const struct session *session, FILE *out)
{
	const struct options *options = session->options;

	fputs("host: ", out);
	text_print(out, host_name(session));
	fprintf(out, ", Linux %s, %u CPUs\n", session->names.release, cpus_count(&session->online));
	fprintf(out, "schedule: %s in every %s", units_duration(options->window_ns).s,
		units_duration(options->interval_ns).s);
	if (options->time_ns)
		fprintf(out, ", for %s", units_duration(options->time_ns).s);
	if (options->target) {
		fputs("\noutput: ", out);
		text_print(out, options->target);
	}
	if (options->to_folder)
		fprintf(out, ", a new file every %s, keeping %s", bound_text(options->rotate).s,
			bound_text(options->keep).s);
	fprintf(out, "\nsched: %s\n", options_sched_name(options->sched));
	if (session->tracer)
		tracer_print_plan(session->tracer, out);
	cgroups_print_plan(session->cgroups, out);
	counters_print_plan(session->counters, cgroups_matches(session->cgroups), out);
	fprintf(out, "descriptors: at most %zu for counters and %zu for all else\n",
		session->counter_fds, other_fds(session));
}

static void state_number(struct session *session, uint64_t now_ns, const char *key, uint64_t value)
{
	char text[24];

	snprintf(text, sizeof(text), "%llu", (unsigned long long)value);
	journal_fact(session->journal, now_ns, key, text);
}

static void state_facts(struct session *session, uint64_t now_ns)
{
	const struct options *options = session->options;
	const char *const facts[][2] = {
		{ "host", host_name(session) },
		{ "kernel", session->names.release },
		{ "machine", session->names.machine },
		{ "byte_order", __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? "big" : "little" },
		{ "recorder", PERFREEL_VERSION },
		{ "sched", options_sched_name(options->sched) },
	};

	for (size_t i = 0; i < ARRAY_SIZE(facts); i++)
		journal_fact(session->journal, now_ns, facts[i][0], facts[i][1]);
	state_number(session, now_ns, "cpus", cpus_count(&session->possible));
	state_number(session, now_ns, "interval_ns", options->interval_ns);
	state_number(session, now_ns, "window_ns", options->window_ns);
	state_number(session, now_ns, "max_fds", session->counter_fds);
	if (!session->tracer)
		journal_fact(session->journal, now_ns, "trace_source", "none");
}

int session_begin(struct session *session, struct error *err)
{
	const struct options *options = session->options;
	struct output_config config = { .target = options->target,
					.host = host_name(session),
					.rotate = options->rotate,
					.keep = options->keep,
					.is_folder = options->to_folder,
					.force = options->force };
	uint64_t now_ns, doubt_ns;
	int ret;

	host_favour_thread(SESSION_NICE);
	host_identity(session->kernel, &config.identity);
	ret = output_new(&config, &session->output, err);
	if (ret < 0)
		return ret;
	session->wall_offset_ns = host_wall_offset(session->kernel, &doubt_ns);
	now_ns = kernel_now(session->kernel);
	if (journal_new(output_sink(session->output), now_ns, session->wall_offset_ns,
			&session->journal) < 0)
		return error_nomem(err);
	journal_begin_keyframe(session->journal, now_ns);
	state_facts(session, now_ns);
	if (session->tracer)
		ret = tracer_begin(session->tracer, output_sink(session->output), session->journal,
				   session->wall_offset_ns, err);
	if (ret == 0)
		cgroups_start(session->cgroups, session->journal,
			      counters_start(session->counters, session->journal));
	return ret;
}

void session_print_totals(const struct session *session)
{
	struct tracer_totals totals = { 0 };
	const char *target = session->options->target;
	char gaps[64] = "";

	if (session->tracer)
		totals = tracer_totals(session->tracer);
	if (totals.losses)
		snprintf(gaps, sizeof(gaps), ", %llu gap%s", (unsigned long long)totals.losses,
			 totals.losses == 1 ? "" : "s");
	message("%llu events, %llu lost%s, %llu window%s, %s written to %s",
		(unsigned long long)totals.events, (unsigned long long)totals.lost_events, gaps,
		(unsigned long long)session->windows, session->windows == 1 ? "" : "s",
		units_size(output_written_bytes(session->output)).s,
		strcmp(target, "-") ? target : "stdout");
}
