// SPDX-License-Identifier: Apache-2.0
#include "tests/support/member_model.h"

#include <stdio.h>
#include <stdlib.h>

#define STEP_BYTES 6

#define require(promise) ((promise) ? (void)0 : broken(#promise))

static void broken(const char *promise)
{
	fprintf(stderr, "membership broke a promise: %s\n", promise);
	abort();
}

static bool is_live(const struct member_model *model, uint32_t id, uint32_t role)
{
	return id && id <= model->cgroup_count && !model->cgroups[id].gone &&
	       model->cgroups[id].role == role;
}

static void take_cgroup(struct member_model *model, const struct event_cgroup *new)
{
	require(new->role < TREE_ROLES &&new->path[0] == '/');
	require(new->parent ? is_live(model, new->parent, new->role) : !new->path[1]);
	if (new->id <= model->cgroup_count) {
		struct model_cgroup *old = &model->cgroups[new->id];

		require(is_live(model, new->id, new->role) && old->key == new->key);
		require(old->matched != new->matched);
		old->matched = new->matched;
		return;
	}
	require(new->id == ++model->cgroup_count &&new->id <= MODEL_CGROUPS);
	for (uint32_t id = 1; id < new->id; id++)
		require(model->cgroups[id].key != new->key);
	model->cgroups[new->id] = (struct model_cgroup){
		.key = (uint32_t) new->key,
		.parent = new->parent,
		.role = new->role,
		.matched = new->matched,
	};
	model->cgroups[new->parent].children++;
}

static void take_gone(struct member_model *model, uint32_t id)
{
	require(id && id <= model->cgroup_count && !model->cgroups[id].gone);
	require(!model->cgroups[id].children);
	model->cgroups[id].gone = true;
	model->cgroups[model->cgroups[id].parent].children--;
}

static void drop(struct member_model *model, uint32_t tid)
{
	model->held[tid] = false;
	model->tgids[tid] = 0;
	memset(model->places[tid], 0, sizeof(model->places[tid]));
}

static void take_event(struct member_model *model, const struct event *event)
{
	uint32_t tid = event->tid;

	require(event->time_ns >= model->now_ns && tid < MODEL_TIDS);
	model->now_ns = event->time_ns;
	model->counts[event->type]++;
	if (event->type == EVENT_CGROUP) {
		take_cgroup(model, event->new_cgroup);
	} else if (event->type == EVENT_CGROUP_GONE) {
		take_gone(model, event->cgroup);
	} else if (event->type == EVENT_MEMBER) {
		require(tid && event->state < TREE_ROLES);
		require(!event->cgroup || is_live(model, event->cgroup, event->state));
		model->held[tid] = true;
		model->places[tid][event->state] = event->cgroup;
	} else if (event->type == EVENT_THREAD) {
		require(model->held[tid] && event->tgid);
		model->tgids[tid] = event->tgid;
	} else if (event->type == EVENT_FORK || event->type == EVENT_EXEC) {
		memmove(model->places[tid], model->places[event->other_tid],
			sizeof(model->places[tid]));
		model->held[tid] = true;
		model->tgids[tid] = 0;
		if (event->type == EVENT_EXEC && event->other_tid != tid)
			drop(model, event->other_tid);
	} else {
		/* The dead switch is taken to follow an exit at once. */
		require(event->type == EVENT_EXIT || event->type == EVENT_RETIRE);
		drop(model, tid);
	}
}

static int put(struct sink *sink, const struct event *events, size_t count)
{
	struct member_model *model = container_of(sink, struct member_model, sink);

	for (size_t i = 0; i < count; i++) {
		if (++model->events == model->fail_put)
			return -EPIPE;
		take_event(model, &events[i]);
	}
	return 0;
}

static int take_step(struct member_model *model, struct membership *m, struct model_step *step)
{
	uint32_t id = 0;
	int ret;

	switch (step->kind) {
	case STEP_LIFECYCLE:
		step->event.time_ns = step->time_ns;
		return membership_lifecycle(m, &step->event);
	case STEP_NEWTASK:
		return membership_note(m, step->time_ns, TRACEPOINT_NEWTASK, &step->note);
	case STEP_ATTACH:
		return membership_note(m, step->time_ns, TRACEPOINT_ATTACH, &step->note);
	case STEP_GAP:
		return membership_gap(m, step->time_ns, step->end_ns);
	case STEP_LOOKUP:
		ret = membership_cgroup(m, step->time_ns, step->id, &id);
		require(ret < 0 || !id ||
			(!model->cgroups[id].gone && model->cgroups[id].key == step->id));
		step->seen[0] = ret < 0 ? 0 : (int)model->cgroups[id].key;
		return ret;
	case STEP_PEEK:
		for (int role = 0; role < TREE_ROLES; role++) {
			id = model->cgroups[model->places[step->id][role]].key;
			step->seen[role] = model->held[step->id] ? (int)id : -1;
		}
		return 0;
	default:
		return 0;
	}
}

/* Does what is due before @steps, and shows membership as many of them as it asks for. */
static int advance(struct membership *m, const struct model_step *steps, size_t count)
{
	uint64_t now_ns;
	int ret = 0;

	while (ret == 0 && (now_ns = membership_deadline_ns(m)) <= steps->time_ns) {
		for (const struct model_step *step = steps;
		     ret == 0 && step < steps + count &&
		     step->time_ns < membership_trace_wanted_ns(m, now_ns);
		     step++) {
			if (step->kind == STEP_GAP)
				membership_foresee_gap(m, now_ns, step->time_ns);
			else if (step->kind == STEP_LIFECYCLE && step->event.type == EVENT_FORK)
				ret = membership_foresee_fork(m, now_ns, step->time_ns,
							      step->event.tid);
		}
		if (ret == 0)
			ret = membership_advance(m, now_ns);
	}
	return ret;
}

int member_model_run(struct member_model *model, struct model_step *steps, size_t count)
{
	struct membership *m = NULL;
	size_t ahead = 0;
	int ret;

	model->sink.put = put;
	ret = membership_new(&model->sink, model->has_attach, &model->err, &m);
	for (size_t i = 0; i < count && ret == 0; i++) {
		uint64_t now_ns = steps[i].time_ns;

		for (; ret == 0 && ahead < count &&
		       steps[ahead].time_ns <= now_ns + MEMBERSHIP_LOOKAHEAD_NS;
		     ahead++) {
			steps[ahead].record.time_ns = steps[ahead].time_ns;
			if (steps[ahead].kind == STEP_RECORD)
				ret = membership_foresee(m, &steps[ahead].record);
		}
		if (ret == 0)
			ret = advance(m, steps + i, count - i);
		require(ret < 0 || membership_deadline_ns(m) > now_ns);
		if (ret == 0)
			ret = take_step(model, m, &steps[i]);
	}
	membership_free(m);
	return ret;
}

/* Few tids, ids and paths, so that steps often meet. Most definitions are sound. */
static void spell_cgroup(struct model_step *step, const uint8_t *bytes)
{
	static const char *const paths[] = { "/", "/a", "/b", "/a/c" };
	static const uint32_t parents[] = { 0, 1, 1, 2 };
	uint32_t id = bytes[0] % 32 + 1, role = (id - 1) / 16, shape = (id - 1) % 4;

	step->record.type = RECORD_CGROUP;
	step->record.cgroup = (struct record_cgroup){
		.id = id,
		.parent = shape ? 16 * role + bytes[1] % 4 * 4 + parents[shape] : 0,
		.role = role,
		.matched = bytes[2] & 1,
		.kernel_id = bytes[2] % 16,
		.path = paths[shape],
	};
	if (bytes[3] == 0xff)
		step->record.cgroup.parent = bytes[1];
}

static void spell_record(struct model_step *step, unsigned int kind, const uint8_t *bytes)
{
	static const char *const views[] = { "whole", "subtree", "namespace" };
	struct record *record = &step->record;

	step->kind = STEP_RECORD;
	if (kind < 4) {
		spell_cgroup(step, bytes);
	} else if (kind < 7) {
		for (int i = 0; i < 3; i++)
			step->tids[i] = bytes[1 + i] % 16 + 1;
		record->type = RECORD_MEMBERS;
		record->members = (struct record_members){
			bytes[0] % 33, bytes[1] >> 5, step->time_ns - bytes[2] * NS_PER_US,
			bytes[3] >> 6, step->tids,    bytes[0] / 64 * 200 * NS_PER_MS
		};
	} else if (kind == 7) {
		record->type = RECORD_SIGHTING;
		record->sighting = (struct record_sighting){ bytes[0] % 17, bytes[1] % 17,
							     bytes[2] % 64, bytes[3] % 16 };
	} else if (bytes[1] % 4 == 0) {
		record->type = RECORD_TREE;
		record->tree =
			(struct record_tree){ bytes[0] % 3, 1 + bytes[2] % 2, bytes[3] % 2, "" };
	} else if (bytes[1] % 4 == 1) {
		record->type = RECORD_FACT;
		record->fact = (struct record_fact){ "cgroups.view", views[bytes[0] % 3] };
	} else {
		record->type = RECORD_CGROUP_GONE;
		record->gone.id = bytes[0] % 64;
	}
}

static void spell_step(struct model_step *step, unsigned int kind, const uint8_t *bytes)
{
	static const char *const paths[] = { "/", "/a", "/b", "/a/c", "", "/x/a" };
	static const uint8_t types[] = { EVENT_FORK, EVENT_FORK, EVENT_EXEC, EVENT_EXIT };

	step->note = (struct tracepoint_note){
		.tid = bytes[0] % 17,
		.hierarchy_id = bytes[1] % 2,
		.clone_flags = (uint64_t)(bytes[1] & 1) << 16 | (uint64_t)(bytes[1] & 2) << 32,
		.kernel_id = bytes[2] % 16,
		.path = paths[bytes[3] % ARRAY_SIZE(paths)],
	};
	step->event.type = types[bytes[2] % 4];
	step->event.tid = bytes[0] % 17;
	step->event.other_tid = bytes[1] % 17;
	step->end_ns = step->time_ns + bytes[0] * NS_PER_MS;
	step->id = bytes[0] % 64;
	if (kind < 9)
		spell_record(step, kind, bytes);
	else if (kind < 12)
		step->kind = STEP_LIFECYCLE;
	else
		step->kind = STEP_NEWTASK + kind - 12;
}

int member_model_run_bytes(struct member_model *model, const uint8_t *data, size_t size)
{
	size_t count = size / STEP_BYTES;
	struct model_step *steps = calloc(count + 1, sizeof(*steps));
	uint64_t time_ns = NS_PER_S;
	int ret;

	if (!steps)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++, data += STEP_BYTES) {
		time_ns += (uint64_t)(data[1] % 16) << (data[1] / 16 * 2) >> 3;
		steps[i].time_ns = time_ns;
		spell_step(&steps[i], data[0] % 16, data + 2);
	}
	ret = member_model_run(model, steps, count);
	free(steps);
	return ret;
}
