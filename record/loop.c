// SPDX-License-Identifier: Apache-2.0
#include "record/loop.h"

#include <assert.h>

#include "record/schedule.h"
#include "record/sys/host.h"
#include "record/sys/signals.h"

#define FLUSH_EVERY_NS NS_PER_S
#define KEYFRAME_EVERY_NS (10 * NS_PER_S)
/* To wake this late is a stall. */
#define STALL_NS (500 * NS_PER_MS)
/* To wake this late casts doubt on how soon a change to a cgroup would have been heard. */
#define TARDY_NS (100 * NS_PER_MS)
/* Slewing moves both clocks alike, so any real change of the offset is a step. */
#define CLOCK_STEP_NS NS_PER_MS
/* Preparing starts this long before a window, plus twice what it last took. */
#define LEAD_NS (10 * NS_PER_MS)
/* Unhooking tracepoints waits for grace periods, which a shorter gap has no room for. */
#define DISARM_GAP_NS (500 * NS_PER_MS)

enum phase {
	PHASE_RESTING,
	PHASE_PREPARED,
	PHASE_OPEN,
};

struct loop {
	struct session *session;
	struct schedule schedule;
	enum phase phase;
	struct slot slot;   /* the open window, or the next */
	uint64_t opened_ns; /* when it really opened */
	uint64_t end_ns;
	uint64_t prepare_took_ns;
	uint64_t disarm_took_ns;
	uint64_t flush_at_ns;
	uint64_t keyframe_at_ns;
	uint64_t losses; /* of the trace, when last seen */
	bool tracing;
	bool rotate_asked;
	int output_errnum; /* the last that the user was told of */
};

static uint64_t now(const struct loop *loop)
{
	return kernel_now(loop->session->kernel);
}

static void note_error(struct loop *loop, const char *operation, int errnum)
{
	journal_error(loop->session->journal, now(loop), 0, 0, operation, errnum);
}

static bool is_active(const struct loop *loop)
{
	return loop->phase == PHASE_OPEN || loop->tracing;
}

static void flush_state(struct loop *loop, bool last)
{
	/* A lane's span is half-open, and the last must hold what was stamped just now. */
	uint64_t until_ns = now(loop) + last;

	cgroups_drain(loop->session->cgroups);
	journal_flush(loop->session->journal, until_ns, last);
}

static void flush_lanes(struct loop *loop, bool last)
{
	if (loop->session->tracer)
		tracer_flush(loop->session->tracer, last);
	flush_state(loop, last);
}

static void journal_window(struct loop *loop, enum record_type type, uint64_t time_ns,
			   bool complete)
{
	struct record record = { .type = type,
				 .time_ns = time_ns,
				 .window = { loop->opened_ns, complete } };

	journal_add(loop->session->journal, &record);
}

static void complete_keyframe(struct loop *loop)
{
	struct session *session = loop->session;

	if (session->tracer)
		tracer_write_keyframe(session->tracer);
	counters_write_keyframe(session->counters);
	cgroups_write_keyframe(session->cgroups);
	if (loop->phase == PHASE_OPEN)
		journal_window(loop, RECORD_WINDOW_OPEN, now(loop), false);
	/* Half a second early, so as to fall on the flush that is due then. */
	loop->keyframe_at_ns = now(loop) + KEYFRAME_EVERY_NS - FLUSH_EVERY_NS / 2;
	flush_state(loop, false);
}

static void check_wall_clock(struct loop *loop)
{
	struct session *session = loop->session;
	uint64_t doubt_ns;
	int64_t offset_ns = host_wall_offset(session->kernel, &doubt_ns);
	int64_t step_ns = offset_ns - session->wall_offset_ns;

	if ((uint64_t)(step_ns < 0 ? -step_ns : step_ns) <= CLOCK_STEP_NS + doubt_ns)
		return;
	flush_lanes(loop, false);
	session->wall_offset_ns = offset_ns;
	journal_set_wall_offset(session->journal, offset_ns);
	if (session->tracer)
		tracer_set_wall_offset(session->tracer, offset_ns);
	note_error(loop, "wall clock step", 0);
}

static void watch_cpus(struct loop *loop)
{
	struct session *session = loop->session;
	int ret = hotplug_watch(&session->hotplug, session->kernel, &session->online);

	if (ret < 0)
		note_error(loop, "watch CPUs", -ret);
}

static void check_cpus(struct loop *loop)
{
	struct session *session = loop->session;
	struct cpus online, steady = session->online;
	int ret = hotplug_filter(&session->hotplug, session->kernel, &steady);

	if (ret == 0)
		ret = cpus_read(&online, session->kernel, CPUS_ONLINE);
	if (ret < 0) {
		note_error(loop, "read online CPUs", -ret);
		return;
	}
	if (cpus_equal(&steady, &session->online) && cpus_equal(&online, &session->online))
		return;
	note_error(loop, "CPU hotplug", 0);
	session->online = online;
	watch_cpus(loop);
	cgroups_note_hotplug(session->cgroups, &steady);
	counters_set_cpus(session->counters, &steady);
	counters_set_cpus(session->counters, &online);
}

static void check_output(struct loop *loop)
{
	const char *operation;
	int errnum = output_take_failure(loop->session->output, &operation);

	if (!errnum)
		return;
	note_error(loop, operation, errnum);
	if (errnum != loop->output_errnum && !output_is_dead(loop->session->output))
		message("%s: %s: %s; recording goes on", loop->session->options->target, operation,
			strerror(errnum));
	loop->output_errnum = errnum;
}

/* Forks may be among the events that were lost. */
static void check_losses(struct loop *loop)
{
	uint64_t losses =
		loop->tracing ? tracer_totals(loop->session->tracer).losses : loop->losses;

	if (losses != loop->losses)
		cgroups_request_scan(loop->session->cgroups);
	loop->losses = losses;
}

/* Seals the state lane, and starts a new keyframe or a new file if one is due. */
static void flush_and_rotate(struct loop *loop)
{
	struct session *session = loop->session;
	uint64_t now_ns;
	bool rotate;

	check_wall_clock(loop);
	check_output(loop);
	check_losses(loop);
	now_ns = now(loop);
	rotate = loop->rotate_asked || output_wants_rotation(session->output, now_ns);
	loop->rotate_asked = false;
	loop->flush_at_ns =
		now_ns + FLUSH_EVERY_NS - (now_ns - loop->schedule.origin_ns) % FLUSH_EVERY_NS;
	if (rotate) {
		flush_lanes(loop, false);
		output_rotate(session->output, now(loop));
	} else {
		flush_state(loop, false);
	}
	if (rotate || journal_needs_keyframe(session->journal) ||
	    (now_ns >= loop->keyframe_at_ns && (loop->phase != PHASE_RESTING || loop->tracing))) {
		journal_begin_keyframe(session->journal, now(loop));
		complete_keyframe(loop);
	}
}

static void prepare(struct loop *loop)
{
	struct session *session = loop->session;
	uint64_t began_ns = now(loop);

	loop->phase = PHASE_PREPARED;
	check_cpus(loop);
	cgroups_set_active(session->cgroups, true, loop->tracing);
	counters_prepare(session->counters);
	if (session->tracer && !loop->tracing)
		tracer_arm(session->tracer);
	loop->prepare_took_ns = now(loop) - began_ns;
}

static void begin_window(struct loop *loop, uint64_t start_ns)
{
	assert(loop->phase != PHASE_OPEN);
	loop->phase = PHASE_OPEN;
	loop->opened_ns = start_ns;
	loop->session->windows++;
	journal_window(loop, RECORD_WINDOW_OPEN, start_ns, false);
	counters_open_window(loop->session->counters, start_ns);
}

/* Opens a window after a rest. */
static void open_window(struct loop *loop)
{
	struct session *session = loop->session;
	bool start_trace = session->tracer && !loop->tracing;

	begin_window(loop, start_trace ? tracer_start(session->tracer) : now(loop));
	if (start_trace) {
		loop->tracing = true;
		cgroups_set_active(session->cgroups, true, true);
	}
	cgroups_open_window(session->cgroups, loop->opened_ns);
}

static void end_window(struct loop *loop, uint64_t end_ns, bool pause)
{
	uint64_t window_ns = loop->schedule.window_ns;
	bool complete = end_ns >= loop->slot.end_ns &&
			loop->opened_ns <= loop->slot.start_ns + window_ns / 4;

	assert(loop->phase == PHASE_OPEN);
	counters_close_window(loop->session->counters, end_ns, pause);
	cgroups_close_window(loop->session->cgroups, end_ns, pause);
	journal_window(loop, RECORD_WINDOW_CLOSE, end_ns, complete);
	loop->phase = PHASE_RESTING;
}

static uint64_t stop_trace(struct loop *loop)
{
	loop->tracing = false;
	return tracer_stop(loop->session->tracer);
}

/* Where grace periods are so slow that they cost a window, it is tried again only now and then. */
static void disarm_if_time_allows(struct loop *loop, uint64_t gap_ns)
{
	uint64_t began_ns = now(loop);

	if (loop->disarm_took_ns > gap_ns) {
		loop->disarm_took_ns -= loop->disarm_took_ns / 64;
		return;
	}
	tracer_disarm(loop->session->tracer);
	loop->disarm_took_ns = now(loop) - began_ns;
}

static void close_window(struct loop *loop)
{
	struct session *session = loop->session;
	uint64_t gap_ns = schedule_gap_ns(&loop->schedule);
	bool pause_trace = gap_ns && session->options->sched == SCHED_WINDOW;
	uint64_t end_ns = pause_trace ? stop_trace(loop) : now(loop);

	end_window(loop, end_ns, gap_ns);
	loop->slot = schedule_slot(&loop->schedule, end_ns);
	if (!gap_ns) {
		begin_window(loop, end_ns);
		return;
	}
	cgroups_set_active(session->cgroups, loop->tracing, loop->tracing);
	if (pause_trace)
		tracer_flush(session->tracer, false);
	flush_and_rotate(loop);
	if (pause_trace && gap_ns >= DISARM_GAP_NS)
		disarm_if_time_allows(loop, gap_ns);
}

/* When the present phase is over. */
static uint64_t phase_deadline(const struct loop *loop)
{
	uint64_t lead_ns =
		min_u64(LEAD_NS + 2 * loop->prepare_took_ns, schedule_gap_ns(&loop->schedule));

	if (loop->phase == PHASE_OPEN)
		return loop->slot.end_ns;
	if (loop->slot.start_ns >= loop->end_ns)
		return UINT64_MAX;
	return loop->slot.start_ns - (loop->phase == PHASE_RESTING ? lead_ns : 0);
}

static void next_phase(struct loop *loop, uint64_t now_ns)
{
	if (loop->phase == PHASE_OPEN) {
		close_window(loop);
	} else if (now_ns >= loop->slot.end_ns) {
		note_error(loop, "window missed", 0);
		loop->slot = schedule_slot(&loop->schedule, now_ns);
	} else if (loop->phase == PHASE_RESTING) {
		prepare(loop);
		flush_and_rotate(loop);
	} else {
		open_window(loop);
	}
}

static uint64_t next_deadline(const struct loop *loop)
{
	uint64_t deadline_ns = min_u64(loop->end_ns, phase_deadline(loop));

	if (is_active(loop))
		deadline_ns = min_u64(deadline_ns, loop->flush_at_ns);
	deadline_ns = min_u64(deadline_ns, cgroups_deadline_ns(loop->session->cgroups));
	return min_u64(deadline_ns, counters_deadline_ns(loop->session->counters));
}

/* Sleeps until something is due. Returns the signal requests, and whether cgroups have news. */
static unsigned int wait_for_work(struct loop *loop, const struct self_pipe *signals,
				  bool *out_news)
{
	struct kernel *kernel = loop->session->kernel;
	struct pollfd fds[] = { { self_pipe_fd(signals), POLLIN, 0 },
				{ cgroups_poll_fd(loop->session->cgroups), POLLIN, 0 } };
	uint64_t deadline_ns = max_u64(next_deadline(loop), now(loop));
	bool caught_up = cgroups_is_caught_up(loop->session->cgroups);
	int ret = kernel->poll(kernel, fds, ARRAY_SIZE(fds), deadline_ns);
	unsigned int requests = ret <= 0 || fds[0].revents ? self_pipe_take(signals) : 0;
	uint64_t late_ns = sub_or_zero(now(loop), deadline_ns);

	if (ret < 0)
		note_error(loop, "poll", -ret);
	/* systemd and timeout send SIGCONT after every SIGTERM, so then it proves nothing. */
	if ((requests & SIGNAL_RESUMED && !(requests & SIGNAL_STOP)) || late_ns > STALL_NS)
		note_error(loop, "recorder stalled", 0);
	else if (caught_up && ret >= 0 && late_ns <= TARDY_NS)
		cgroups_note_watched(loop->session->cgroups);
	*out_news = fds[1].revents;
	return requests;
}

/* Does what is due. Returns whether to go on. */
static bool step(struct loop *loop, const struct self_pipe *signals, struct child *child)
{
	struct session *session = loop->session;
	bool news;
	unsigned int requests = wait_for_work(loop, signals, &news);
	uint64_t now_ns = now(loop);

	if (news || now_ns >= cgroups_deadline_ns(session->cgroups))
		cgroups_work(session->cgroups);
	if (requests & SIGNAL_STOP || now_ns >= loop->end_ns || output_is_dead(session->output) ||
	    (requests & SIGNAL_CHILD && child && child_has_ended(child)))
		return false;
	loop->rotate_asked |= requests & SIGNAL_ROTATE && session->options->to_folder;
	if (is_active(loop) && now_ns >= min_u64(loop->flush_at_ns, phase_deadline(loop)))
		check_cpus(loop);
	if (now_ns >= counters_deadline_ns(session->counters))
		counters_work(session->counters);
	if (now_ns >= phase_deadline(loop))
		next_phase(loop, now_ns);
	if (loop->rotate_asked || (is_active(loop) && now_ns >= loop->flush_at_ns))
		flush_and_rotate(loop);
	return true;
}

static void finish(struct loop *loop)
{
	uint64_t end_ns;

	check_cpus(loop);
	check_wall_clock(loop);
	/* A command's last act is often to remove its cgroups. */
	cgroups_catch_up(loop->session->cgroups);
	end_ns = loop->tracing ? stop_trace(loop) : now(loop);
	if (loop->phase == PHASE_OPEN)
		end_window(loop, end_ns, true);
	cgroups_set_active(loop->session->cgroups, false, false);
	check_output(loop);
	flush_lanes(loop, true);
}

int loop_record(struct session *session, const struct self_pipe *signals, struct child *child,
		struct error *err)
{
	const struct options *options = session->options;
	struct loop loop = { .session = session };
	int ret = session_begin(session, err);

	if (ret < 0)
		return ret;
	complete_keyframe(&loop);
	watch_cpus(&loop);
	prepare(&loop);
	open_window(&loop);
	loop.schedule =
		(struct schedule){ loop.opened_ns, options->interval_ns, options->window_ns };
	loop.slot = schedule_slot(&loop.schedule, loop.opened_ns);
	loop.end_ns = options->time_ns ? loop.opened_ns + options->time_ns : UINT64_MAX;
	loop.flush_at_ns = loop.opened_ns + FLUSH_EVERY_NS;
	/* Until there is a second keyframe, damage to the first would cost the whole trace. */
	loop.keyframe_at_ns = loop.opened_ns;
	if (child)
		child_release(child);
	while (step(&loop, signals, child))
		;
	finish(&loop);
	return output_finish(session->output, err);
}
