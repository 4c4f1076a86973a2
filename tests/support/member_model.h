/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Drives analyze/input/membership/membership.h as a recording would, and follows its events as
 * replay does. Aborts when they break a promise of analyze/model/event.h.
 */
#ifndef PERFREEL_TESTS_SUPPORT_MEMBER_MODEL_H
#define PERFREEL_TESTS_SUPPORT_MEMBER_MODEL_H

#include "analyze/input/membership/membership.h"

#define MODEL_TIDS 256
#define MODEL_CGROUPS 256

enum model_step_kind {
	STEP_RECORD,
	STEP_LIFECYCLE,
	STEP_NEWTASK,
	STEP_ATTACH,
	STEP_GAP,
	STEP_LOOKUP, /* membership_cgroup() of @id */
	STEP_PEEK,   /* notes where thread @id is, in @seen */
};

struct model_step {
	enum model_step_kind kind;
	uint32_t id;
	uint64_t time_ns;
	struct record record; /* its time is filled in */
	struct event event;   /* likewise */
	struct tracepoint_note note;
	uint64_t end_ns;
	/* The recorder's ids: 0 for (unknown), and -1 for a thread that replay does not hold. */
	int seen[TREE_ROLES];
	uint32_t tids[8]; /* room for those of @record */
};

struct model_cgroup {
	uint32_t key;
	uint32_t parent;
	uint32_t role;
	uint32_t children;
	bool matched;
	bool gone;
};

/* Starts zeroed but for @has_attach. Tids and the recorder's ids must fit the arrays. */
struct member_model {
	bool has_attach;
	struct sink sink;
	struct error err;
	size_t fail_put; /* the sink fails with -EPIPE at this event, counting from 1 */
	size_t events;
	size_t counts[EVENT_FACT + 1];
	uint64_t now_ns;
	uint32_t cgroup_count;
	struct model_cgroup cgroups[MODEL_CGROUPS + 1]; /* by the stream's id */
	bool held[MODEL_TIDS];
	uint32_t places[MODEL_TIDS][TREE_ROLES];
	uint32_t tgids[MODEL_TIDS];
};

/* Runs @steps, which are in time order. Returns the first failure of a membership call. */
int member_model_run(struct member_model *model, struct model_step *steps, size_t count);

/* Runs whatever steps the arbitrary bytes @data spell. */
int member_model_run_bytes(struct member_model *model, const uint8_t *data, size_t size);

#endif
