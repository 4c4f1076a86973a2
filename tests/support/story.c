// SPDX-License-Identifier: Apache-2.0
#include "tests/support/story.h"

#include <stdio.h>
#include <stdlib.h>

#include "tests/support/suite.h"
#include "tests/support/synth.h"

#define START_NS (100 * NS_PER_S)
#define TICK_NS (250 * NS_PER_MS)
#define TICKS_PER_WINDOW 4
#define COUNTER 1
#define LAP_NS (3 * NS_PER_S)

static uint32_t roll(struct story *story, uint64_t sides)
{
	return (uint32_t)(test_random(&story->dice) % sides);
}

/* A moment that no event shares. */
static uint64_t moment(struct story *story)
{
	story->sim.now_ns += 2;
	return story->sim.now_ns - 1;
}

static enum synth_state state_of(const struct event *event)
{
	if (event->state == SWITCH_RUNNABLE)
		return event->tid ? SYNTH_PREEMPTED : SYNTH_RUNNING;
	return event->state == SWITCH_DEAD ? SYNTH_DEAD : SYNTH_SLEEPING;
}

/*
 * Hands out tids in a circle, as a kernel does. With churn it often leaps to a tid that has just
 * been freed, as if other forks had failed, but takes a few seconds for a lap.
 */
static uint32_t take_tid(struct story *story)
{
	uint64_t now_ns = story->sim.now_ns;
	uint32_t aim = story->freed_tid;

	if (!story->has_churn || story->threads[aim].alive ||
	    story->threads[aim].passed_ns + LAP_NS > now_ns)
		aim = 0;
	do {
		story->last_tid = story->last_tid % (STORY_MAX_TID - 1) + 1;
		story->threads[story->last_tid].passed_ns = now_ns;
	} while (aim ? story->last_tid != aim : story->threads[story->last_tid].alive);
	story->threads[story->last_tid].alive = true;
	return story->last_tid;
}

static void on_event(struct sim *sim, const struct event *event)
{
	struct story *story = container_of(sim, struct story, sim);
	struct synth *synth = story->synth;
	uint32_t cpu = event->cpu, tid;
	uint64_t ns = event->time_ns;

	if (event->type == EVENT_MEMBER || event->type == EVENT_FORK)
		story->tids[event->tid] = take_tid(story);
	tid = story->tids[event->tid];
	if (event->type == EVENT_MEMBER) {
		story->threads[tid].home = event->cgroup;
		synth_member(synth, ns, SYNTH_ROOT + event->cgroup, tid);
	} else if (event->type == EVENT_SWITCH) {
		synth_switch(synth, cpu, ns, tid, state_of(event), story->tids[event->next_tid]);
		if (event->state == SWITCH_DEAD)
			story->threads[story->freed_tid = tid].alive = false;
	} else if (event->type == EVENT_WAKEUP) {
		(event->state == WAKEUP_NEW ? synth_wakeup_new : synth_wakeup)(synth, cpu, ns, tid,
									       event->target_cpu);
	} else if (event->type == EVENT_MIGRATE) {
		synth_migrate(synth, cpu, ns, tid, cpu, event->target_cpu);
	} else if (event->type == EVENT_FORK) {
		story->threads[tid].home = story->threads[story->tids[event->other_tid]].home;
		synth_fork(synth, cpu, ns, story->tids[event->other_tid], tid, 0);
	} else {
		synth_exit(synth, cpu, ns, tid);
	}
}

static void on_wait(struct sim *sim, const struct sim_wait *wait)
{
	struct story *story = container_of(sim, struct story, sim);
	uint32_t tid = story->tids[wait->tid];

	if (array_reserve(&story->waits, &story->wait_capacity, story->wait_count + 1) < 0)
		abort();
	story->waits[story->wait_count++] =
		(struct sim_wait){ wait->start_ns, wait->end_ns, tid, story->threads[tid].home };
}

/* Somebody moves a thread. A recorder that is tracing then lists the cgroup that it went to. */
static void move_thread(struct story *story, bool tracing)
{
	uint32_t unused, index = roll(story, story->sim.threads);
	uint32_t tid = story->tids[sim_thread(&story->sim, index, &unused)];
	uint32_t cgroup = 1 + roll(story, STORY_CGROUPS);

	if (!tid || !story->has_moves)
		return;
	story->threads[tid].home = cgroup;
	synth_attach(story->synth, 0, moment(story), tid, SYNTH_ROOT + cgroup);
	if (tracing)
		synth_scan_after_write(story->synth, moment(story), SYNTH_ROOT + cgroup);
}

static void run_tick(struct story *story, uint64_t end_ns, enum mishap mishap)
{
	struct trace_loss loss = { roll(story, story->sim.cpus), LOSS_RING_FULL, .events = 1 };

	sim_run(&story->sim, end_ns - TICK_NS * 2 / 3);
	if (mishap == MISHAP_LOSS) {
		loss.start_ns = moment(story);
		synth_deafen(story->synth, 1ULL << loss.cpu);
	}
	move_thread(story, mishap != MISHAP_PAUSE);
	sim_run(&story->sim, end_ns - TICK_NS / 3);
	if (mishap == MISHAP_LOSS) {
		loss.end_ns = moment(story);
		synth_deafen(story->synth, 0);
		synth_loss(story->synth, &loss);
	}
	sim_run(&story->sim, end_ns);
}

static void close_window(struct story *story, uint64_t start_ns, uint64_t now_ns)
{
	for (uint32_t cgroup = 1; cgroup <= STORY_CGROUPS; cgroup++)
		synth_count(story->synth, now_ns, SYNTH_ROOT + cgroup, COUNTER,
			    story_count(cgroup, start_ns));
	synth_window_close(story->synth, now_ns);
}

/* Seals the tick before @next. After any mishap the recorder scans the cgroups again. */
static void turn(struct story *story, size_t next, enum mishap past, enum mishap coming)
{
	struct synth *synth = story->synth;
	struct tick *tick = &story->ticks[next];
	uint64_t now_ns = tick->start_ns = tick[-1].end_ns;

	if (coming == MISHAP_PAUSE && past != MISHAP_PAUSE)
		synth_pause(synth, now_ns);
	if (past == MISHAP_PAUSE && coming != MISHAP_PAUSE)
		synth_resume(synth, now_ns);
	if (next % STORY_TICKS_PER_FILE == 0)
		synth_rotate(synth, now_ns, story->paths[next / STORY_TICKS_PER_FILE]);
	else if (next % STORY_TICKS_PER_KEY == 0 || past)
		synth_key(synth, now_ns);
	else
		synth_flush(synth, now_ns);
	tick->start_offset = synth_offset(synth);
	tick[-1].end_offset = next % STORY_TICKS_PER_FILE ? tick->start_offset : UINT64_MAX;
	synth_drop(synth, coming == MISHAP_DROP);
	synth_deafen(synth, coming == MISHAP_PAUSE ? UINT64_MAX : 0);
	if (next % TICKS_PER_WINDOW == 0)
		synth_window_open(synth, now_ns);
}

static void begin(struct story *story, uint64_t seed)
{
	struct synth_options options = { .cpus = 1 + seed % 4,
					 .start_ns = START_NS,
					 .kernel = seed % SYNTH_KERNELS,
					 .big_endian = seed % 7 == 3,
					 .short_longs = seed % 3 == 1 };
	bool has_churn = seed % 8 >= 3 && seed % 8 <= 5;
	char path[16];

	*story = (struct story){
		.sim = { .seed = seed,
			 .cpus = options.cpus,
			 .cgroups = STORY_CGROUPS,
			 .threads = 30,
			 .start_ns = START_NS,
			 .step_ns = 8 * NS_PER_MS,
			 .busy_percent = 5 + seed * 7 % 40,
			 .exit_percent = has_churn ? 40 : 2,
			 .event = on_event,
			 .wait = on_wait },
		.dice = ~seed,
		.has_churn = has_churn,
		.has_moves = options.kernel <= SYNTH_LINUX_4_19,
		.ticks[0].start_ns = START_NS,
	};
	for (size_t i = 0; i < STORY_FILES; i++)
		story->paths[i] = test_path("%zu.reel", i);
	options.path = story->paths[0];
	story->synth = synth_new(&options);
	for (uint32_t cgroup = 1; cgroup <= STORY_CGROUPS; cgroup++) {
		snprintf(path, sizeof(path), "/%u", cgroup);
		synth_cgroup(story->synth, START_NS, path);
	}
	synth_counter(story->synth, START_NS, "cycles", "");
	synth_window_open(story->synth, START_NS);
	sim_start(&story->sim);
}

void story_write(struct story *story, uint64_t seed, unsigned int mishaps)
{
	struct tick *ticks = story->ticks, *last = &ticks[STORY_TICKS - 1];
	enum mishap mishap = 0;

	begin(story, seed);
	for (size_t i = 0; i < STORY_TICKS; i++) {
		enum mishap past = mishap;

		if (i && (!past || roll(story, 3)))
			mishap = 1U << roll(story, 20) & mishaps & ~MISHAP_KILL;
		if (i)
			turn(story, i, past, mishap);
		ticks[i].troubled = mishap;
		ticks[i].lost_events = mishap == MISHAP_LOSS;
		run_tick(story, START_NS + (i + 1) * TICK_NS, mishap);
		ticks[i].end_ns = moment(story);
		if ((i + 1) % TICKS_PER_WINDOW == 0)
			close_window(story, ticks[i + 1 - TICKS_PER_WINDOW].start_ns,
				     ticks[i].end_ns);
	}
	last->end_offset = UINT64_MAX;
	last->troubled |= mishaps & MISHAP_KILL;
	if (mishaps & MISHAP_KILL)
		synth_kill(story->synth);
	else
		synth_finish(story->synth, last->end_ns);
	sim_done(&story->sim);
}

void story_done(struct story *story)
{
	free(story->waits);
	story->waits = NULL;
}
