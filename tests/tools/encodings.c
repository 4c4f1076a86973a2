// SPDX-License-Identifier: Apache-2.0
/*
 * Writes fixtures/synthetic/ into the working directory: one invented schedule, as each kernel that
 * no real fixture covers would record it, and schedule.truth.tsv with its figures by arithmetic.
 */
#include <inttypes.h>
#include <stdio.h>

#include "tests/support/synth.h"

#define START_NS (100 * NS_PER_S)
#define EPOCH_NS (1700000000 * NS_PER_S)
#define ROUNDS 40

#define RAW_FLAGS                                                                        \
	"\"|\", { 1, \"S\"} , { 2, \"D\" }, { 4, \"T\" }, { 8, \"t\" }, { 16, \"Z\" }, " \
	"{ 32, \"X\" }, { 64, \"x\" }, { 128, \"W\" }"
#define REPORT_FLAGS                                                                  \
	"\"|\", { 0x01, \"S\" }, { 0x02, \"D\" }, { 0x04, \"T\" }, { 0x08, \"t\" }, " \
	"{ 0x10, \"X\" }, { 0x20, \"Z\" }, { 0x40, \"P\" }, { 0x80, \"I\" }"
#define REPORT_MAX \
	"((((0x0000 | 0x0001 | 0x0002 | 0x0004 | 0x0008 | 0x0010 | 0x0020 | 0x0040) + 1) << 1))"
#define PRINT(mask, flags, preempted)                          \
	"\"prev_state=%s%s\", (REC->prev_state & " mask        \
	") ? __print_flags(REC->prev_state & " mask ", " flags \
	") : \"R\", REC->prev_state & " preempted " ? \"+\" : \"\""
#define RAW(preempted) PRINT("(" #preempted "-1)", RAW_FLAGS, #preempted)
#define UNMARKED \
	"\"prev_state=%s\", REC->prev_state ? __print_flags(REC->prev_state, " RAW_FLAGS ") : \"R\""
#define REPORT(preempted) PRINT("(" REPORT_MAX " - 1)", REPORT_FLAGS, preempted)

/* The states are running, preempted, asleep, an idle kernel thread's sleep, and dead. */
#define ENCODING(release, print, ...) \
	.encoding = (&(const struct synth_encoding){ release "-synthetic", print, { __VA_ARGS__ } })

static const struct synth_options variants[] = {
	{ "state-unmarked.reel", .kernel = SYNTH_LINUX_EL6,
	  ENCODING("3.0.0", UNMARKED, 0, 0, 1, 1, 64) },
	{ "state-512.reel", .kernel = SYNTH_LINUX_EL7,
	  ENCODING("3.8.0", RAW(512), 0, 512, 1, 1, 64) },
	{ "state-1024.reel", .kernel = SYNTH_LINUX_EL7,
	  ENCODING("3.16.0", RAW(1024), 0, 1024, 1, 512, 64) },
	{ "state-4096.reel", .kernel = SYNTH_LINUX_4_19,
	  ENCODING("4.9.0", RAW(4096), 0, 4096, 1, 1026, 64) },
	{ "state-index.reel", .kernel = SYNTH_LINUX_4_19,
	  ENCODING("4.14.0", REPORT("4096"), 0, 4096, 1, 8, 6) },
	{ "state-shifted.reel", .kernel = SYNTH_LINUX_4_19,
	  ENCODING("4.15.0", REPORT(REPORT_MAX), 1, 256, 2, 256, 64) },
	/* Vendors backport the fault and its fix, so in these two the release misleads. */
	{ "state-shifted-backport.reel", .kernel = SYNTH_LINUX_4_19,
	  ENCODING("4.12.14", REPORT(REPORT_MAX), 1, 256, 2, 256, 64) },
	{ "state-fixed-backport.reel", .kernel = SYNTH_LINUX_4_19,
	  ENCODING("4.18.0", REPORT(REPORT_MAX), 0, 256, 1, 128, 32) },
	{ "dynamic-comms.reel", .dynamic_comms = true,
	  ENCODING("6.16.0", REPORT(REPORT_MAX), 0, 256, 1, 128, 32) },
	{ "little-endian-32.reel", .short_longs = true },
	{ "big-endian-32.reel", .big_endian = true, .short_longs = true },
	{ "big-endian-64.reel", .big_endian = true },
};

struct thread {
	uint32_t tid;
	const char *cgroup;
	uint64_t since_ns; /* of its wait or its run */
	uint64_t run_ns, wait_ns, slices;
};

enum {
	IDLE,
	KWORKER,
	WEB,
	BATCH,
	CHILD, /* a new thread in each round, under the same tid */
	THREADS
};

struct world {
	struct synth *synth;
	uint64_t now_ns;
	uint32_t seed;
	struct thread threads[THREADS];
	struct thread *running[2];
};

static void tick(struct world *world)
{
	world->seed = world->seed * 1664525 + 1013904223;
	world->now_ns += 10 * NS_PER_US + (world->seed >> 12);
}

static void wake(struct world *world, uint32_t cpu, int who)
{
	struct thread *thread = &world->threads[who];

	tick(world);
	(who == CHILD ? synth_wakeup_new : synth_wakeup)(world->synth, cpu, world->now_ns,
							 thread->tid, cpu);
	thread->since_ns = world->now_ns;
}

static void yield_to(struct world *world, uint32_t cpu, enum synth_state state, int who)
{
	struct thread *prev = world->running[cpu], *next = &world->threads[who];

	tick(world);
	synth_switch(world->synth, cpu, world->now_ns, prev->tid, state, next->tid);
	prev->run_ns += world->now_ns - prev->since_ns;
	next->wait_ns += world->now_ns - next->since_ns;
	next->slices++;
	prev->since_ns = next->since_ns = world->now_ns;
	world->running[cpu] = next;
}

/* Each state is left once in a way that, misread, changes somebody's figures. */
static void play_round(struct world *world, uint32_t cpu)
{
	uint32_t batch = world->threads[BATCH].tid, child = world->threads[CHILD].tid;

	wake(world, cpu, BATCH);
	yield_to(world, cpu, SYNTH_RUNNING, BATCH);
	wake(world, cpu, WEB);
	yield_to(world, cpu, SYNTH_RUNNING, WEB);
	wake(world, cpu, KWORKER);
	yield_to(world, cpu, SYNTH_PREEMPTED, KWORKER);
	yield_to(world, cpu, SYNTH_BLOCKED, WEB);
	yield_to(world, cpu, SYNTH_SLEEPING, BATCH);
	tick(world);
	synth_fork(world->synth, cpu, world->now_ns, batch, child, 0);
	wake(world, cpu, CHILD);
	tick(world);
	synth_migrate(world->synth, cpu, world->now_ns, child, cpu, !cpu);
	yield_to(world, !cpu, SYNTH_RUNNING, CHILD);
	tick(world);
	synth_exit(world->synth, !cpu, world->now_ns, child);
	yield_to(world, !cpu, SYNTH_DEAD, IDLE);
	yield_to(world, cpu, SYNTH_SLEEPING, IDLE);
}

static void play(struct world *world, struct synth_options options)
{
	struct synth *synth;

	*world = (struct world){
		.now_ns = START_NS,
		.threads = { [KWORKER] = { .tid = 50, .cgroup = "system" },
			     [WEB] = { .tid = 101, .cgroup = "web" },
			     [BATCH] = { .tid = 102, .cgroup = "batch" },
			     [CHILD] = { .tid = 103, .cgroup = "batch" } },
		.running = { &world->threads[IDLE], &world->threads[IDLE] },
	};
	options.host = "synthetic";
	options.start_ns = START_NS;
	options.wall_offset_ns = EPOCH_NS - START_NS;
	world->synth = synth = synth_new(&options);
	for (struct thread *at = &world->threads[KWORKER]; at < &world->threads[CHILD]; at++) {
		char path[32];

		snprintf(path, sizeof(path), "/%s", at->cgroup);
		synth_member(synth, START_NS, synth_cgroup(synth, START_NS, path), at->tid);
	}
	synth_window_open(synth, START_NS);
	for (uint32_t round = 0; round < ROUNDS; round++)
		play_round(world, round % 2);
	synth_window_close(synth, START_NS + NS_PER_S);
	synth_finish(synth, START_NS + NS_PER_S);
}

int main(void)
{
	struct world world;
	FILE *truth;

	for (size_t i = 0; i < ARRAY_SIZE(variants); i++)
		play(&world, variants[i]);
	truth = fopen("schedule.truth.tsv", "w");
	if (!truth) {
		perror("schedule.truth.tsv");
		return STATUS_FAILURE;
	}
	fputs("tid\tcgroup\trole\trun_ns\twait_ns\tslices\tthrottled_ns\n", truth);
	for (struct thread *at = &world.threads[KWORKER]; at < &world.threads[THREADS]; at++)
		fprintf(truth,
			"%" PRIu32 "\t%s\tworker\t%" PRIu64 "\t%" PRIu64 "\t%" PRIu64 "\t0\n",
			at->tid, at->cgroup, at->run_ns, at->wait_ns, at->slices);
	return fclose(truth) ? STATUS_FAILURE : STATUS_OK;
}
