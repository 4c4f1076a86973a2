// SPDX-License-Identifier: Apache-2.0
/*
 * scene FILE HOST CPUS EPOCH_NS < SCRIPT
 *
 * Writes a synthetic recording for tests/scene.py. A line of the script is a time, a verb, three
 * numbers and a name. Cgroups and counters are numbered from 0 in the order of their lines.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "format/limits.h"
#include "tests/support/synth.h"

#define MAX_IDS 8192

struct scene {
	struct synth *synth;
	uint32_t cgroups[MAX_IDS], counters[MAX_IDS];
	size_t cgroup_count, counter_count;
};

static bool play_trace(struct synth *synth, uint64_t now_ns, const char *verb, const uint64_t *n)
{
	if (!strcmp(verb, "wake"))
		synth_wakeup(synth, n[0], now_ns, n[1], n[0]);
	else if (!strcmp(verb, "switch"))
		synth_switch(synth, n[0], now_ns, n[1], n[1] ? SYNTH_SLEEPING : SYNTH_RUNNING,
			     n[2]);
	else if (!strcmp(verb, "preempt"))
		synth_switch(synth, n[0], now_ns, n[1], SYNTH_PREEMPTED, n[2]);
	else if (!strcmp(verb, "loss"))
		synth_loss(synth, &(struct trace_loss){ n[0], LOSS_RING_FULL, now_ns, n[1], n[2] });
	else if (!strcmp(verb, "pause"))
		synth_pause(synth, now_ns);
	else if (!strcmp(verb, "resume"))
		synth_resume(synth, now_ns);
	else
		return false;
	return true;
}

static bool play_state(struct scene *scene, uint64_t now_ns, const char *verb, const uint64_t *n,
		       const char *name)
{
	uint32_t cgroup = scene->cgroups[n[0] % MAX_IDS];
	struct synth *synth = scene->synth;

	if (!strcmp(verb, "cgroup")) {
		scene->cgroups[scene->cgroup_count++ % MAX_IDS] = synth_cgroup(synth, now_ns, name);
	} else if (!strcmp(verb, "counter")) {
		scene->counters[scene->counter_count++ % MAX_IDS] =
			synth_counter(synth, now_ns, name, n[0] ? "ns" : "");
	} else if (!strcmp(verb, "thread")) {
		synth_comm(synth, n[1], name);
		synth_member(synth, now_ns, cgroup, n[1]);
	} else if (!strcmp(verb, "open")) {
		synth_window_open(synth, now_ns);
	} else if (!strcmp(verb, "count")) {
		synth_count(synth, now_ns, cgroup, scene->counters[n[1] % MAX_IDS], n[2]);
	} else if (!strcmp(verb, "close")) {
		synth_window_close(synth, now_ns);
		synth_flush(synth, now_ns);
	} else if (!strcmp(verb, "error")) {
		synth_record(synth, &(struct record){ .type = RECORD_ERROR,
						      .time_ns = now_ns,
						      .error = { cgroup, 0, n[1], n[2], name } });
	} else {
		return false;
	}
	return true;
}

int main(int argc, char **argv)
{
	static struct scene scene;
	char line[LIMIT_PATH_BYTES];
	uint64_t now_ns = 0;

	if (argc != 5)
		return STATUS_USAGE;
	scene.synth = synth_new(&(struct synth_options){
		.path = argv[1],
		.host = argv[2],
		.cpus = strtoul(argv[3], NULL, 10),
		.start_ns = NS_PER_S,
		.wall_offset_ns = strtoll(argv[4], NULL, 10) - (int64_t)NS_PER_S,
	});
	while (fgets(line, sizeof(line), stdin)) {
		char verb[16];
		uint64_t n[3];
		int name = 0;

		line[strcspn(line, "\n")] = 0;
		if (sscanf(line, "%" SCNu64 " %15s %" SCNu64 " %" SCNu64 " %" SCNu64 " %n", &now_ns,
			   verb, &n[0], &n[1], &n[2], &name) != 5 ||
		    (!play_trace(scene.synth, now_ns, verb, n) &&
		     !play_state(&scene, now_ns, verb, n, line + name))) {
			fprintf(stderr, "scene: cannot play '%s'\n", line);
			return STATUS_FAILURE;
		}
	}
	synth_finish(scene.synth, now_ns);
	return STATUS_OK;
}
