// SPDX-License-Identifier: Apache-2.0
#include "analyze/input/cut/redact_trace.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static const char known_tracepoints[] =
	"sched_switch,sched_wakeup,sched_wakeup_new,sched_waking,sched_migrate_task,"
	"sched_process_fork,sched_process_exec,sched_process_exit,task_newtask,"
	"cgroup_attach_task,thread_info,thread_blocked,";

enum treatment {
	DROP,
	KEEP_NUMBER,
	REPLACE_INODE,
	REPLACE_TEXT,
};

static const struct field_rule {
	const char *names;
	enum treatment treatment;
	enum standin_kind standin;
} field_rules[] = {
	{ "common_type,common_flags,common_preempt_count,common_pid,common_lock_depth,"
	  "common_migrate_disable,common_preempt_lazy_count,pid,tgid,old_pid,prev_pid,next_pid,"
	  "parent_pid,child_pid,prio,prev_prio,next_prio,child_prio,prev_state,success,cpu,"
	  "target_cpu,orig_cpu,dest_cpu,allowed_cpus,group_dead,clone_flags,oom_score_adj,"
	  "dst_root,dst_level,perf_root,cpu_root,waker,waker_context,io,",
	  .treatment = KEEP_NUMBER },
	{ "dst_id,perf_cgroup,cpu_cgroup,", .treatment = REPLACE_INODE },
	{ "comm,prev_comm,next_comm,parent_comm,child_comm,", REPLACE_TEXT, STANDIN_THREAD },
	{ "dst_path,", REPLACE_TEXT, STANDIN_CGROUP },
	{ "filename,", REPLACE_TEXT, STANDIN_PROGRAM },
	{ "function,", REPLACE_TEXT, STANDIN_FUNCTION },
};

/* How the records of one tracepoint are rebuilt. */
struct record_rule {
	bool is_known;
	size_t fixed_size;		   /* up to the end of the last field that stays */
	const struct field_rule *fields[]; /* as in the format; NULL for one that is dropped */
};

struct trace_redactor {
	struct trace_visitor visitor;
	struct redaction *redaction;
	const struct tracepoints *tracepoints;
	struct trace_encoder *encoder;
	bool big_endian;
	struct intmap rules; /* by the format's id */
	size_t size;
	uint8_t record[TRACE_MAX_RECORD_BYTES];
};

bool is_known_tracepoint(const char *name)
{
	return list_has(known_tracepoints, name, strlen(name));
}

static const struct field_rule *rule_of_field(const struct tracepoint_field *field)
{
	bool is_text = field->type == FIELD_STRING;

	if (field->type == FIELD_BYTES || !field->size ||
	    field->offset + field->size > TRACE_MAX_RECORD_BYTES)
		return NULL;
	for (const struct field_rule *rule = field_rules;
	     rule < field_rules + ARRAY_SIZE(field_rules); rule++)
		if (list_has(rule->names, field->name, strlen(field->name)))
			return is_text == (rule->treatment == REPLACE_TEXT) ? rule : NULL;
	return NULL;
}

static printf_like(2, 3) void print(struct buf *out, const char *fmt, ...)
{
	char text[2 * TRACEPOINT_NAME_BYTES + 256];
	va_list args;

	va_start(args, fmt);
	vsnprintf(text, sizeof(text), fmt, args);
	va_end(args);
	buf_put(out, text, strlen(text));
}

static void print_field(struct buf *out, const struct tracepoint_field *field)
{
	if (field->place != FIELD_INLINE)
		print(out, "\tfield:__data_loc char[] %s;", field->name);
	else if (field->type == FIELD_STRING)
		print(out, "\tfield:char %s[%" PRIu32 "];", field->name, field->size);
	else
		print(out, "\tfield:%c%" PRIu32 " %s;", field->type == FIELD_SIGNED ? 's' : 'u',
		      8 * field->size, field->name);
	print(out, "\toffset:%" PRIu32 ";\tsize:%" PRIu32 ";\tsigned:%d;\n", field->offset,
	      field->size, field->type == FIELD_SIGNED);
}

/* All that state_rule_init() reads in a print fmt, and no more. */
static void print_state_rule(struct buf *out, const char *print_fmt)
{
	struct state_rule rule;

	state_rule_init(&rule, print_fmt);
	if (rule.encoding == STATES_UNSTATED)
		return;
	print(out,
	      "\nprint fmt: \"%%s%%s\", REC->prev_state & %#" PRIx64
	      " ? __print_flags(REC->prev_state, \"|\", { %#" PRIx64 ", \"X\" }, { %#" PRIx64
	      ", \"N\" }) : \"R\", REC->prev_state & %#" PRIx64 " ? \"+\" : \"\"\n",
	      rule.mask, rule.dead, rule.no_load, rule.preempted);
}

void redact_format(struct redaction *redaction, const struct tracepoint_format *format,
		   struct buf *out)
{
	buf_clear(out);
	print(out, "name: %s\nID: %u\nformat:\n", format->name, format->id);
	for (size_t i = 0; i < format->field_count; i++) {
		if (rule_of_field(&format->fields[i]))
			print_field(out, &format->fields[i]);
		else
			redaction_drop(redaction, "the field", format->fields[i].name);
	}
	if (!strcmp(format->name, "sched_switch"))
		print_state_rule(out, format->print_fmt);
	buf_put_u8(out, 0);
}

static int teach_encoder(struct trace_redactor *redactor, const struct tracepoint_format *format)
{
	struct buf text = { 0 };
	struct error unused;
	int ret;

	redact_format(redactor->redaction, format, &text);
	ret = text.failed ?
		      -ENOMEM :
		      trace_encoder_learn(redactor->encoder, (const char *)text.data, &unused);
	buf_done(&text);
	return ret;
}

/* Returns NULL when memory runs out. */
static const struct record_rule *obtain_rule(struct trace_redactor *redactor,
					     const struct tracepoint_format *format)
{
	struct record_rule *rule = intmap_get(&redactor->rules, format->id);

	if (rule)
		return rule;
	rule = calloc(1, sizeof(*rule) + format->field_count * sizeof(rule->fields[0]));
	if (!rule || intmap_set(&redactor->rules, format->id, rule) < 0) {
		free(rule);
		return NULL;
	}
	rule->is_known = is_known_tracepoint(format->name);
	rule->fixed_size = sizeof(format->id);
	for (size_t i = 0; i < format->field_count; i++) {
		const struct tracepoint_field *field = &format->fields[i];

		rule->fields[i] = rule_of_field(field);
		if (rule->fields[i])
			rule->fixed_size = max_u64(rule->fixed_size, field->offset + field->size);
	}
	return rule->is_known && teach_encoder(redactor, format) < 0 ? NULL : rule;
}

static void put_number(struct trace_redactor *redactor, size_t offset, size_t size, uint64_t value)
{
	for (size_t i = 0; i < size; i++)
		redactor->record[offset + (redactor->big_endian ? size - 1 - i : i)] =
			(uint8_t)(value >> 8 * i);
}

static void put_text(struct trace_redactor *redactor, const struct tracepoint_field *field,
		     const char *text)
{
	size_t size = strlen(text) + 1;

	if (field->place == FIELD_INLINE) {
		memcpy(redactor->record + field->offset, text, min_u64(size, field->size - 1));
	} else if (size <= sizeof(redactor->record) - redactor->size) {
		put_number(redactor, field->offset, field->size, size << 16 | redactor->size);
		memcpy(redactor->record + redactor->size, text, size);
		redactor->size += size;
	}
}

static void put_field(struct trace_redactor *redactor, const struct tracepoint_field *field,
		      const struct field_rule *rule, const struct field_value *value)
{
	struct standins *standins = &redactor->redaction->standins;
	char text[STANDIN_BYTES];

	if (rule->treatment == REPLACE_TEXT)
		put_text(redactor, field,
			 standin_text(standins, rule->standin, value->data, value->size, text));
	else if (rule->treatment == REPLACE_INODE)
		put_number(redactor, field->offset, field->size,
			   standin_inode(standins, value->number));
	else
		put_number(redactor, field->offset, field->size, value->number);
}

static int take_event(struct trace_visitor *visitor, uint32_t cpu, uint64_t time_ns,
		      const void *data, size_t size)
{
	struct trace_redactor *redactor = container_of(visitor, struct trace_redactor, visitor);
	const struct tracepoint_format *format =
		redactor->tracepoints ? tracepoints_format(redactor->tracepoints, data, size) :
					NULL;
	const struct record_rule *rule = format ? obtain_rule(redactor, format) : NULL;

	if (format && !rule)
		return -ENOMEM;
	if (!format || !rule->is_known) {
		redaction_drop(redactor->redaction,
			       format ? "the tracepoint" : "events of no format",
			       format ? format->name : "");
		return 0;
	}
	redactor->size = rule->fixed_size;
	memset(redactor->record, 0, redactor->size);
	for (size_t i = 0; i < format->field_count; i++) {
		struct field_value value;

		if (rule->fields[i] &&
		    tracepoint_field_read(format, &format->fields[i], data, size, &value))
			put_field(redactor, &format->fields[i], rule->fields[i], &value);
	}
	put_number(redactor, 0, sizeof(format->id), format->id);
	return trace_encoder_add(redactor->encoder, cpu, time_ns, redactor->record, redactor->size);
}

static int take_loss(struct trace_visitor *visitor, const struct trace_loss *loss)
{
	return trace_encoder_add_loss(
		container_of(visitor, struct trace_redactor, visitor)->encoder, loss);
}

struct trace_redactor *trace_redactor_new(struct redaction *redaction,
					  const struct tracepoints *tracepoints, bool big_endian)
{
	struct trace_redactor *redactor = calloc(1, sizeof(*redactor));

	if (!redactor || trace_encoder_new(big_endian, &redactor->encoder) < 0) {
		free(redactor);
		return NULL;
	}
	redactor->visitor = (struct trace_visitor){ take_event, take_loss };
	redactor->redaction = redaction;
	redactor->tracepoints = tracepoints;
	redactor->big_endian = big_endian;
	return redactor;
}

void trace_redactor_free(struct trace_redactor *redactor)
{
	if (!redactor)
		return;
	intmap_for_each(entry, &redactor->rules)
		free(entry->ptr);
	intmap_done(&redactor->rules);
	trace_encoder_free(redactor->encoder);
	free(redactor);
}

int trace_redactor_run(struct trace_redactor *redactor, struct lane_batch *batch, struct error *err)
{
	int ret = trace_decode(batch->payload, batch->size, &redactor->visitor, err);
	/* Even after a failure, so that nothing of this chunk gets into the next. */
	int finished = trace_encoder_finish(redactor->encoder, batch);

	if (ret == -ENOMEM || finished < 0)
		return error_nomem(err);
	if (ret < 0 && ret != -EBADMSG)
		return error_set(err, -EBADMSG, "it holds more than a recorder puts into a chunk");
	return ret;
}
