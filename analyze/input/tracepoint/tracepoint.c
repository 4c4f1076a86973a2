// SPDX-License-Identifier: Apache-2.0
#include "analyze/input/tracepoint/tracepoint.h"

#include <stdlib.h>

#include "format/base/buf.h"
#include "format/base/intmap.h"
#include "format/base/limits.h"

#define MAX_FORMATS 4096

/* Of common_flags. */
#define FLAG_HARDIRQ 0x08
#define FLAG_SOFTIRQ 0x10

/* Of waker_context, with which the BPF source says what its field "waker" is. */
#define CONTEXT_THREAD 1
#define CONTEXT_INTERRUPT 2

enum tracepoint_kind {
	KIND_OTHER,
	KIND_SWITCH,
	KIND_WAKEUP,
	KIND_WAKEUP_NEW,
	KIND_WAKING,
	KIND_MIGRATE,
	KIND_FORK,
	KIND_EXEC,
	KIND_EXIT,
	KIND_NEWTASK,
	KIND_ATTACH,
	KIND_THREAD,
	KIND_BLOCKED,
	KINDS,
};

/* The parts that fields play. */
enum field_role {
	ROLE_TID,
	ROLE_OTHER_TID,
	ROLE_CPU,
	ROLE_VALUE,
	ROLE_ID,
	ROLE_NAME,
	ROLE_OTHER_NAME,
	ROLE_PRIO,
	ROLE_OTHER_PRIO,
	ROLE_CURRENT,
	ROLE_FLAGS,
	ROLE_CONTEXT,
	ROLES,
};

#define WAKEUP_FIELDS                                                                          \
	"pid", NULL, "?target_cpu", "?success", NULL, "?comm", [ROLE_CURRENT] = "?common_pid", \
							       "?common_flags", "?waker_context"

/* A field that starts with "?" may be missing. */
static const struct {
	const char *name;
	uint8_t type;
	uint8_t state;
	const char *fields[ROLES];
} kinds[KINDS] = {
	[KIND_SWITCH] = { "sched_switch",
			  EVENT_SWITCH,
			  0,
			  { "prev_pid", "next_pid", NULL, "prev_state", NULL, "?prev_comm",
			    "?next_comm", "?prev_prio", "?next_prio" } },
	[KIND_WAKEUP] = { "sched_wakeup", EVENT_WAKEUP, WAKEUP_PLAIN, { WAKEUP_FIELDS } },
	[KIND_WAKEUP_NEW] = { "sched_wakeup_new", EVENT_WAKEUP, WAKEUP_NEW, { WAKEUP_FIELDS } },
	[KIND_WAKING] = { "sched_waking", EVENT_WAKEUP, WAKEUP_WAKING, { WAKEUP_FIELDS } },
	[KIND_MIGRATE] = { "sched_migrate_task",
			   EVENT_MIGRATE,
			   0,
			   { "pid", NULL, "dest_cpu", NULL, NULL, "?comm" } },
	[KIND_FORK] = { "sched_process_fork",
			EVENT_FORK,
			0,
			{ "child_pid", "parent_pid", NULL, NULL, NULL, "?child_comm" } },
	[KIND_EXEC] = { "sched_process_exec", EVENT_EXEC, 0, { "pid", "old_pid" } },
	[KIND_EXIT] = { "sched_process_exit",
			EVENT_EXIT,
			0,
			{ "pid", NULL, NULL, NULL, NULL, "?comm" } },
	[KIND_NEWTASK] = { "task_newtask", 0, 0, { "pid", "?common_pid", NULL, "clone_flags" } },
	[KIND_ATTACH] = { "cgroup_attach_task",
			  0,
			  0,
			  { "pid", NULL, NULL, "dst_root", "?dst_id", "?dst_path" } },
	[KIND_THREAD] = { "thread_info", 0, 0, { "pid", [ROLE_NAME] = "?comm" } },
	[KIND_BLOCKED] = { "thread_blocked",
			   EVENT_BLOCKED,
			   0,
			   { "pid", NULL, NULL, "io", NULL, "function" } },
};

struct tracepoint {
	struct tracepoint_format *format;
	enum tracepoint_kind kind;
	uint8_t wake_context; /* what all its records share */
	uint32_t min_size;    /* holds every field below */
	const struct tracepoint_field *fields[ROLES];
	struct thread_info_layout thread_info; /* for KIND_THREAD */
};

struct tracepoints {
	bool big_endian;
	bool release_is_shifted;
	bool softirq_is_exact;
	struct names *names;
	struct intmap by_id;
	const struct tracepoint *by_kind[KINDS];
	struct state_rule rule;
	/*
	 * A bit for each tid that was seen with the migration threads' priority, the highest. A
	 * name would tell more exactly, but a recording may be redacted.
	 */
	uint64_t top_threads[LIMIT_TID / 64];
};

int tracepoints_new(bool big_endian, struct names *names, struct tracepoints **out)
{
	struct tracepoints *tracepoints = calloc(1, sizeof(*tracepoints));

	if (!tracepoints)
		return -ENOMEM;
	tracepoints->big_endian = big_endian;
	tracepoints->names = names;
	*out = tracepoints;
	return 0;
}

static void tracepoint_free(struct tracepoint *tracepoint)
{
	tracepoint_format_free(tracepoint->format);
	free(tracepoint);
}

void tracepoints_free(struct tracepoints *tracepoints)
{
	if (!tracepoints)
		return;
	intmap_for_each(entry, &tracepoints->by_id)
		tracepoint_free(entry->ptr);
	intmap_done(&tracepoints->by_id);
	free(tracepoints);
}

static int find_fields(struct tracepoint *tracepoint, struct error *err)
{
	const struct tracepoint_format *format = tracepoint->format;

	for (enum tracepoint_kind kind = KIND_SWITCH; kind < KINDS; kind++)
		if (!strcmp(format->name, kinds[kind].name))
			tracepoint->kind = kind;
	for (enum field_role role = 0; role < ROLES; role++) {
		const char *name = kinds[tracepoint->kind].fields[role];
		const struct tracepoint_field *field;
		bool optional;

		if (!name)
			continue;
		optional = *name == '?';
		field = tracepoint_format_field(format, name + optional);
		if (!field && role == ROLE_CPU) /* as 2.6.32 calls a wakeup's target */
			field = tracepoint_format_field(format, "cpu");
		if (!field && role == ROLE_CURRENT)
			field = tracepoint_format_field(format, "waker");
		if (!field && optional)
			continue;
		if (!field || field->type == FIELD_BYTES ||
		    (field->type == FIELD_STRING) != (role == ROLE_NAME || role == ROLE_OTHER_NAME))
			return error_set(err, -EBADMSG, "the format of %s has no usable field %s",
					 format->name, name + optional);
		tracepoint->fields[role] = field;
		tracepoint->min_size = max_u64(tracepoint->min_size, field->offset + field->size);
	}
	return 0;
}

static uint8_t shared_context(const struct tracepoint *tracepoint)
{
	if (!tracepoint->fields[ROLE_CURRENT] || !tracepoint->fields[ROLE_FLAGS])
		return WAKE_UNTOLD;
	/* The big kernel lock, and this field with it, went before wakeups were first relayed. */
	if (tracepoint->kind != KIND_WAKEUP ||
	    tracepoint_format_field(tracepoint->format, "common_lock_depth"))
		return WAKE_NEVER_RELAYED;
	return 0;
}

static void suspect_shift(struct tracepoints *tracepoints)
{
	tracepoints->rule.suspected = tracepoints->release_is_shifted && !tracepoints->rule.settled;
}

int tracepoints_add(struct tracepoints *tracepoints, const char *text, size_t size,
		    struct error *err)
{
	struct tracepoint *tracepoint = calloc(1, sizeof(*tracepoint));
	int ret;

	if (!tracepoint)
		return error_nomem(err);
	ret = tracepoint_format_new(text, size, tracepoints->big_endian, &tracepoint->format, err);
	if (ret < 0 || intmap_find(&tracepoints->by_id, tracepoint->format->id))
		goto out;
	ret = find_fields(tracepoint, err);
	if (!ret && tracepoints->by_id.count == MAX_FORMATS)
		ret = error_set(err, -EBADMSG, "there are more than %d tracepoints", MAX_FORMATS);
	if (!ret && intmap_set(&tracepoints->by_id, tracepoint->format->id, tracepoint) < 0)
		ret = error_nomem(err);
	if (ret < 0)
		goto out;

	tracepoint->wake_context = shared_context(tracepoint);
	tracepoints->by_kind[tracepoint->kind] = tracepoint;
	if (tracepoint->kind == KIND_THREAD)
		thread_info_layout_init(&tracepoint->thread_info, tracepoint->format);
	if (tracepoint->kind == KIND_SWITCH) {
		state_rule_init(&tracepoints->rule, tracepoint->format->print_fmt);
		suspect_shift(tracepoints);
	}
	return 0;
out:
	tracepoint_free(tracepoint);
	return ret;
}

bool tracepoints_has(const struct tracepoints *tracepoints, const char *name)
{
	intmap_for_each(entry, &tracepoints->by_id) {
		const struct tracepoint *tracepoint = entry->ptr;

		if (!strcmp(tracepoint->format->name, name))
			return true;
	}
	return false;
}

bool tracepoints_has_attach(const struct tracepoints *tracepoints)
{
	const struct tracepoint *attach = tracepoints->by_kind[KIND_ATTACH];

	return attach && attach->fields[ROLE_NAME];
}

static const struct tracepoint *tracepoint_of(const struct tracepoints *tracepoints,
					      const void *data, size_t size)
{
	if (size < sizeof(uint16_t))
		return NULL;
	return intmap_get(&tracepoints->by_id,
			  load_uint(data, sizeof(uint16_t), tracepoints->big_endian));
}

const struct tracepoint_format *tracepoints_format(const struct tracepoints *tracepoints,
						   const void *data, size_t size)
{
	const struct tracepoint *tracepoint = tracepoint_of(tracepoints, data, size);

	return tracepoint ? tracepoint->format : NULL;
}

/* The record is at least min_size long. */
static inline uint64_t read_number(const struct tracepoint *tracepoint, enum field_role role,
				   const uint8_t *data, uint64_t fallback)
{
	const struct tracepoint_field *field = tracepoint->fields[role];

	return field ? load_uint(data + field->offset, field->size,
				 tracepoint->format->big_endian) :
		       fallback;
}

void tracepoints_set_release(struct tracepoints *tracepoints, const char *release)
{
	tracepoints->release_is_shifted = state_release_is_shifted(release);
	tracepoints->softirq_is_exact = strverscmp(release, "4.13") >= 0;
	suspect_shift(tracepoints);
}

bool tracepoints_is_settled(const struct tracepoints *tracepoints)
{
	return tracepoints->rule.settled || !tracepoints->by_kind[KIND_SWITCH];
}

void tracepoints_observe(struct tracepoints *tracepoints, const void *data, size_t size)
{
	const struct tracepoint *tracepoint = tracepoint_of(tracepoints, data, size);

	if (tracepoint && tracepoint->kind == KIND_SWITCH && size >= tracepoint->min_size)
		state_rule_observe(&tracepoints->rule, read_number(tracepoint, ROLE_TID, data, 0),
				   read_number(tracepoint, ROLE_VALUE, data, 0));
}

static bool is_ignored(const struct tracepoint *tracepoint)
{
	return !tracepoint || tracepoint->kind == KIND_OTHER ||
	       (tracepoint->kind == KIND_ATTACH && !tracepoint->fields[ROLE_NAME]);
}

static uint8_t context_of(const struct tracepoints *tracepoints,
			  const struct tracepoint *tracepoint, const uint8_t *data)
{
	uint64_t flags = read_number(tracepoint, ROLE_FLAGS, data, 0);
	uint64_t told = read_number(tracepoint, ROLE_CONTEXT, data, 0);

	if (tracepoint->fields[ROLE_CURRENT] &&
	    (told == CONTEXT_THREAD || told == CONTEXT_INTERRUPT))
		return WAKE_NEVER_RELAYED | (told == CONTEXT_INTERRUPT ? WAKE_IN_HARDIRQ : 0);
	return tracepoint->wake_context | (flags & FLAG_HARDIRQ ? WAKE_IN_HARDIRQ : 0) |
	       (flags & FLAG_SOFTIRQ ? WAKE_IN_SOFTIRQ : 0) |
	       (tracepoints->softirq_is_exact ? 0 : WAKE_SOFTIRQ_IS_VAGUE);
}

/* What does not depend on the tasks. */
static struct shape_plan classify(const struct tracepoints *tracepoints,
				  const struct tracepoint *tracepoint, const uint8_t *data)
{
	uint64_t value = read_number(tracepoint, ROLE_VALUE, data, 1);
	struct shape_plan plan = { PLAN_SLOTS, kinds[tracepoint->kind].type,
				   kinds[tracepoint->kind].state,
				   context_of(tracepoints, tracepoint, data) };

	if (tracepoint->kind == KIND_SWITCH)
		plan.state = state_rule_apply(&tracepoints->rule, value);
	else if (tracepoint->kind == KIND_WAKEUP && !value)
		plan.state = WAKEUP_QUEUED;
	else if (tracepoint->kind == KIND_WAKING && tracepoints->by_kind[KIND_WAKEUP])
		plan.type = EVENT_WAKING;
	else if (tracepoint->kind == KIND_BLOCKED)
		plan.state = value ? BLOCKED_IO_YES : BLOCKED_IO_NO;
	return plan;
}

void tracepoints_see_task(struct tracepoints *tracepoints, uint32_t tid, uint8_t prio)
{
	if (unlikely(prio == prio_from_kernel(0)) && tid < LIMIT_TID)
		tracepoints->top_threads[tid / 64] |= 1ULL << tid % 64;
}

uint32_t tracepoints_waker(const struct tracepoints *tracepoints, unsigned int wake_context,
			   uint64_t current_pid, uint32_t cpu, uint32_t target_cpu)
{
	if (current_pid >= LIMIT_TID)
		return WAKER_UNKNOWN;
	if (tracepoints->top_threads[current_pid / 64] >> current_pid % 64 & 1)
		wake_context |= WAKE_IN_MIGRATION_THREAD;
	return waker_of(wake_context, (uint32_t)current_pid,
			target_cpu == cpu || target_cpu == CPU_UNKNOWN);
}

static uint8_t read_prio(const struct tracepoint *tracepoint, enum field_role role,
			 const uint8_t *data)
{
	return prio_from_kernel((int32_t)read_number(tracepoint, role, data, INT32_MAX));
}

static bool read_name(struct tracepoints *tracepoints, const struct tracepoint *tracepoint,
		      enum field_role role, const void *data, size_t size, uint32_t *name)
{
	struct tracepoint_field field;
	struct field_value value;

	*name = NAME_UNKNOWN;
	if (!tracepoint->fields[role])
		return true;
	/* Only its start is kept, so the end of what may be 64 KiB is not searched for. */
	field = *tracepoint->fields[role];
	field.type = FIELD_BYTES;
	if (!tracepoint_field_read(tracepoint->format, &field, data, size, &value))
		return false;
	if (tracepoint->kind == KIND_BLOCKED)
		*name = names_intern_function(tracepoints->names, value.data, value.size);
	else
		*name = names_intern(tracepoints->names, value.data, value.size);
	return true;
}

static int decode_attach(const struct tracepoint *tracepoint, const char *data, size_t size,
			 struct tracepoint_note *note)
{
	const struct tracepoint_field *id = tracepoint->fields[ROLE_ID];
	struct field_value path;

	if (!tracepoint_field_read(tracepoint->format, tracepoint->fields[ROLE_NAME], data, size,
				   &path) ||
	    path.data + path.size == data + size || path.data[path.size] ||
	    path.size >= LIMIT_PATH_BYTES)
		return -EBADMSG;
	note->hierarchy_id = read_number(tracepoint, ROLE_VALUE, (const uint8_t *)data, 0);
	/* A narrower id is a small number that the kernel uses again. */
	if (id && id->size == sizeof(note->kernel_id))
		note->kernel_id = read_number(tracepoint, ROLE_ID, (const uint8_t *)data, 0);
	note->path = path.data;
	return TRACEPOINT_ATTACH;
}

/* Fills all but the tids. */
static int decode_event(struct tracepoints *tracepoints, const struct tracepoint *tracepoint,
			const uint8_t *data, size_t size, struct event *event)
{
	struct shape_plan plan = classify(tracepoints, tracepoint, data);

	event->type = plan.type;
	event->state = plan.state;
	if (!read_name(tracepoints, tracepoint, ROLE_NAME, data, size, &event->name) ||
	    !read_name(tracepoints, tracepoint, ROLE_OTHER_NAME, data, size, &event->next_name))
		return -EBADMSG;
	event->prio = read_prio(tracepoint, ROLE_PRIO, data);
	event->next_prio = read_prio(tracepoint, ROLE_OTHER_PRIO, data);
	tracepoints_see_task(tracepoints, event->next_tid, event->next_prio);
	if (kinds[tracepoint->kind].fields[ROLE_CPU]) {
		uint64_t cpu = read_number(tracepoint, ROLE_CPU, data, CPU_UNKNOWN);

		event->target_cpu = cpu < LIMIT_CPUS ? cpu : CPU_UNKNOWN;
	}
	if (kinds[tracepoint->kind].type == EVENT_WAKEUP)
		event->waker = tracepoints_waker(tracepoints, plan.wake_context,
						 read_number(tracepoint, ROLE_CURRENT, data, 0),
						 event->cpu, event->target_cpu);
	return TRACEPOINT_EVENT;
}

int tracepoints_decode(struct tracepoints *tracepoints, const void *data, size_t size,
		       struct event *event, struct tracepoint_note *note)
{
	const struct tracepoint *tracepoint = tracepoint_of(tracepoints, data, size);
	uint64_t tid, other;

	if (is_ignored(tracepoint))
		return size < sizeof(uint16_t) ? -EBADMSG : TRACEPOINT_IGNORED;
	if (size < tracepoint->min_size)
		return -EBADMSG;
	tid = read_number(tracepoint, ROLE_TID, data, 0);
	other = read_number(tracepoint, ROLE_OTHER_TID, data, 0);
	if (tid >= LIMIT_TID || other >= LIMIT_TID)
		return -EBADMSG;

	if (tracepoint->kind == KIND_THREAD) {
		*note = (struct tracepoint_note){ .tid = tid };
		if (thread_info_read(&tracepoint->thread_info, data, size, &note->thread) < 0 ||
		    !read_name(tracepoints, tracepoint, ROLE_NAME, data, size, &note->thread.name))
			return -EBADMSG;
		return TRACEPOINT_THREAD;
	}
	if (tracepoint->kind == KIND_ATTACH || tracepoint->kind == KIND_NEWTASK) {
		*note = (struct tracepoint_note){ .tid = tid, .parent_tid = other };
		if (tracepoint->kind == KIND_ATTACH)
			return decode_attach(tracepoint, data, size, note);
		note->clone_flags = read_number(tracepoint, ROLE_VALUE, data, 0);
		return TRACEPOINT_NEWTASK;
	}

	if (unlikely(!tracepoints->rule.settled))
		tracepoints_observe(tracepoints, data, size);
	event->tid = tid;
	event->other_tid = other;
	return decode_event(tracepoints, tracepoint, data, size, event);
}

/* Whether the field is exactly the slot's @size bytes at @offset, or both are missing. */
static bool fills(const struct tracepoint_field *field, size_t slot_at, size_t offset, size_t size)
{
	if (!field || !slot_at)
		return !field && !slot_at;
	return field->place == FIELD_INLINE && field->offset == slot_at + offset &&
	       field->size == size;
}

static bool overlaps(const struct tracepoint_field *field, size_t slot_at, size_t size)
{
	return field && slot_at && field->offset < slot_at + size &&
	       slot_at < field->offset + field->size;
}

static bool is_in_shape(const struct tracepoint_field *field, const struct trace_slots *slots)
{
	return !overlaps(field, slots->pid_at, 4) && !overlaps(field, slots->target_at, 4) &&
	       !overlaps(field, slots->task_at[0], TRACE_TASK_BYTES) &&
	       !overlaps(field, slots->task_at[1], TRACE_TASK_BYTES);
}

static bool fills_task(const struct tracepoint_field *name, const struct tracepoint_field *tid,
		       const struct tracepoint_field *prio, size_t slot_at)
{
	return fills(name, slot_at, 0, TRACE_TASK_PID_AT) &&
	       fills(tid, slot_at, TRACE_TASK_PID_AT, 4) &&
	       (!prio || fills(prio, slot_at, TRACE_TASK_PRIO_AT, 4));
}

static bool fits_slots(const struct tracepoint *tracepoint, const struct trace_slots *slots)
{
	const struct tracepoint_field *const *fields = tracepoint->fields;

	if (tracepoint->kind == KIND_SWITCH && !(fields[ROLE_PRIO] && fields[ROLE_OTHER_PRIO]))
		return false;
	return !slots->nameless && (slots->task_at[1] || slots->target_at) &&
	       fills_task(fields[ROLE_NAME], fields[ROLE_TID], fields[ROLE_PRIO],
			  slots->task_at[0]) &&
	       fills_task(fields[ROLE_OTHER_NAME], fields[ROLE_OTHER_TID], fields[ROLE_OTHER_PRIO],
			  slots->task_at[1]) &&
	       fills(fields[ROLE_CPU], slots->target_at, 0, 4) &&
	       (!fields[ROLE_CURRENT] || fills(fields[ROLE_CURRENT], slots->pid_at, 0, 4)) &&
	       is_in_shape(fields[ROLE_VALUE], slots) && is_in_shape(fields[ROLE_FLAGS], slots) &&
	       is_in_shape(fields[ROLE_CONTEXT], slots);
}

struct shape_plan tracepoints_plan(const struct tracepoints *tracepoints,
				   const struct trace_shape *shape)
{
	const struct tracepoint *tracepoint = tracepoint_of(tracepoints, shape->data, shape->size);

	if (is_ignored(tracepoint) && shape->size >= sizeof(uint16_t))
		return (struct shape_plan){ .plan = PLAN_IGNORE };
	if (!tracepoint || shape->size < tracepoint->min_size ||
	    !fits_slots(tracepoint, &shape->slots))
		return (struct shape_plan){ .plan = PLAN_DECODE };
	return classify(tracepoints, tracepoint, shape->data);
}
