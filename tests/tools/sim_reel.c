// SPDX-License-Identifier: Apache-2.0
/*
 * sim_reel FILE CPUS CGROUPS THREADS LENGTH EVENTS_PER_S [SEED]: records a simulated host.
 *
 * The file is synthetic, and says so in its host name and its trace_source. It is laid out as the
 * recorder would: a window and a chunk every second, and a key every ten. About two threads are
 * runnable for each CPU. Prints what a replay must find, as a JSON object.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "format/base/limits.h"
#include "format/base/units.h"
#include "tests/support/sim.h"
#include "tests/support/suite.h"
#include "tests/support/synth.h"

#define START_NS (1000 * NS_PER_S)
#define WALL_OFFSET_NS (1700000000 * (int64_t)NS_PER_S)
#define KEY_EVERY_WINDOWS 10
#define CGROUPS_PER_SLICE 32

struct host {
	struct sim sim;
	struct synth *synth;
	uint32_t *ids; /* the recording's id of each simulated cgroup */
	uint32_t *cpu_of;
	uint64_t events, switches, waits, total_ns;
};

static struct host *host_of(struct sim *sim)
{
	return container_of(sim, struct host, sim);
}

static void name_thread(struct host *host, uint32_t tid, uint32_t cgroup)
{
	char comm[24];

	snprintf(comm, sizeof(comm), "service-%u", cgroup);
	synth_comm(host->synth, tid, comm);
}

static void write_event(struct sim *sim, const struct event *event)
{
	static const enum synth_state states[] = { [SWITCH_RUNNABLE] = SYNTH_RUNNING,
						   [SWITCH_ASLEEP] = SYNTH_SLEEPING,
						   [SWITCH_DEAD] = SYNTH_DEAD };
	struct host *host = host_of(sim);
	struct synth *synth = host->synth;
	uint32_t *cpu_of = &host->cpu_of[event->tid % sim->threads];
	uint64_t now_ns = event->time_ns;

	host->events += event->type != EVENT_MEMBER;
	switch (event->type) {
	case EVENT_MEMBER:
		name_thread(host, event->tid, event->cgroup);
		break;
	case EVENT_SWITCH:
		host->switches++;
		synth_switch(synth, event->cpu, now_ns, event->tid, states[event->state],
			     event->next_tid);
		break;
	case EVENT_WAKEUP:
		*cpu_of = event->target_cpu;
		if (event->state == WAKEUP_NEW)
			synth_wakeup_new(synth, event->cpu, now_ns, event->tid, *cpu_of);
		else
			synth_wakeup(synth, event->cpu, now_ns, event->tid, *cpu_of);
		break;
	case EVENT_MIGRATE:
		synth_migrate(synth, event->cpu, now_ns, event->tid, *cpu_of, event->target_cpu);
		*cpu_of = event->target_cpu;
		break;
	case EVENT_FORK:
		host->events++; /* a fork is two tracepoints */
		name_thread(host, event->tid, event->name);
		synth_fork(synth, event->cpu, now_ns, event->other_tid, event->tid, 0);
		break;
	default:
		synth_exit(synth, event->cpu, now_ns, event->tid);
		break;
	}
}

static void count_wait(struct sim *sim, const struct sim_wait *wait)
{
	host_of(sim)->waits++;
	host_of(sim)->total_ns += wait->end_ns - wait->start_ns;
}

static void make_cgroups(struct host *host)
{
	const struct sim *sim = &host->sim;
	char path[64];

	for (uint32_t i = 0; i < sim->cgroups; i++) {
		snprintf(path, sizeof(path), "/slice-%u/service-%u", i / CGROUPS_PER_SLICE, i + 1);
		host->ids[i] = synth_cgroup(host->synth, START_NS, path);
	}
	for (uint32_t i = 0; i < sim->threads; i++) {
		uint32_t cgroup, tid = sim_thread(sim, i, &cgroup);

		synth_place(host->synth, host->ids[cgroup - 1], tid);
	}
	synth_key(host->synth, START_NS);
}

static void record(struct host *host, uint64_t length_ns)
{
	struct sim *sim = &host->sim;
	uint64_t end_ns = START_NS + length_ns;

	for (uint64_t window = 1; sim->now_ns < end_ns; window++) {
		synth_window_open(host->synth, sim->now_ns);
		sim_run(sim, min_u64(end_ns, START_NS + window * NS_PER_S));
		synth_window_close(host->synth, ++sim->now_ns);
		if (window % KEY_EVERY_WINDOWS == 0 && sim->now_ns < end_ns)
			synth_key(host->synth, sim->now_ns);
		else
			synth_flush(host->synth, sim->now_ns);
	}
	synth_finish(host->synth, sim->now_ns);
}

/* Returns 0 for anything but a number from 1 to @max. */
static uint32_t number(const char *text, uint32_t max)
{
	char *end;
	unsigned long long value = strtoull(text, &end, 10);

	return *end || value > max ? 0 : (uint32_t)value;
}

static bool parse(int argc, char **argv, struct sim *sim, uint64_t *out_length_ns)
{
	struct error err;
	uint32_t rate;

	if (argc < 7 || argc > 8 || units_parse_duration(argv[5], out_length_ns, &err) < 0)
		return false;
	sim->cpus = number(argv[2], LIMIT_CPUS);
	sim->cgroups = number(argv[3], 100000);
	sim->threads = number(argv[4], 1000000);
	rate = number(argv[6], NS_PER_S);
	sim->seed = argc == 8 ? number(argv[7], UINT32_MAX) : 1;
	if (!sim->cpus || !sim->cgroups || !sim->threads || !rate || !sim->seed)
		return false;
	/* A step takes from 1 ns to this long. */
	sim->step_ns = 2 * NS_PER_S / rate;
	sim->busy_percent = (uint32_t)min_u64(90, max_u64(1, 200 * sim->cpus / sim->threads));
	return true;
}

int main(int argc, char **argv)
{
	struct host host = { .sim = { .start_ns = START_NS,
				      .exit_percent = 2,
				      .event = write_event,
				      .wait = count_wait } };
	uint64_t length_ns;

	if (!parse(argc, argv, &host.sim, &length_ns)) {
		fputs("usage: sim_reel FILE CPUS CGROUPS THREADS LENGTH EVENTS_PER_S [SEED]\n"
		      "  e.g. sim_reel big.reel 256 1000 50000 10s 1000000\n",
		      stderr);
		return STATUS_USAGE;
	}
	host.ids = calloc(host.sim.cgroups, sizeof(*host.ids));
	host.cpu_of = calloc(host.sim.threads, sizeof(*host.cpu_of));
	if (!host.ids || !host.cpu_of)
		abort();
	host.synth = synth_new(&(struct synth_options){ .path = argv[1],
							.host = "synthetic",
							.run = (uint32_t)host.sim.seed,
							.cpus = host.sim.cpus,
							.start_ns = START_NS,
							.drain_ns = 100 * NS_PER_MS,
							.wall_offset_ns = WALL_OFFSET_NS });
	sim_start(&host.sim);
	make_cgroups(&host);
	record(&host, length_ns);
	sim_done(&host.sim);
	free(host.ids);
	free(host.cpu_of);
	printf("{\"events\": %" PRIu64 ", \"switches\": %" PRIu64 ", \"waits\": %" PRIu64
	       ", \"total_ns\": %" PRIu64 "}\n",
	       host.events, host.switches, host.waits, host.total_ns);
	return STATUS_OK;
}
