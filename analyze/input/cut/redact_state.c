// SPDX-License-Identifier: Apache-2.0
/* A number is kept, but for an inode's. A text is replaced, unless a rule here knows it. */
#include "analyze/input/cut/redact_state.h"

#include <assert.h>
#include <stdio.h>

#include "analyze/input/cut/redact_trace.h"
#include "analyze/input/reel/excerpt.h"
#include "analyze/model/event_scope.h"

#define DIGITS "0123456789"
#define MAX_TEXT_FIELDS 3
#define MAX_NUMBER_BYTES 64
#define FEATURE "feature."

/* The values that these may have. Those with none are numbers or versions. */
static const struct {
	const char *keys;
	const char *values;
} known_facts[] = {
	{ "cpus,interval_ns,window_ns,max_fds,ring_bytes,trace_resolution_ns,kernel,recorder,",
	  NULL },
	{ "machine,", "x86_64,i386,i686,aarch64,armv7l,ppc64,ppc64le,s390x,riscv64," },
	{ "byte_order,", "little,big," },
	{ "sched,", "window,always,off," },
	{ "trace_source,", "bpf,tracefs,perf,none," },
	{ "trace_clock,", "monotonic,mapped," },
	{ "counters,", "shared,cgroup," },
	{ "cgroups.view,", "whole,subtree,namespace," },
};

/* Beside the names of tracepoints. */
static const char known_features[] = "buffer_percent,janitor,sample_id_all,use_clockid,format_lost,"
				     "cgroup_counters,inotify,sample_cgroup,pressure,"
				     "preempt_count,kernel_symbols,";

static const char known_systems[] = "sched,task,cgroup,perfreel,";
static const char known_pmus[] =
	"cpu_core,cpu_atom,cpum_cf,armv8_pmuv3,armv8_pmuv3_0,armv8_pmuv3_1,";
static const char known_units[] = "ns,Bytes,MiB,Joules,";
static const char known_controllers[] =
	"blkio,cpu,cpuacct,cpuset,devices,dmem,freezer,hugetlb,io,memory,misc,net_cls,net_prio,"
	"perf_event,pids,rdma,";

/* The words that the recorder's failed operations are made of. */
static const char known_operation_words[] =
	"--max-fds,CPU,CPUs,a,an,cgroup,cgroups,clock,count,counter,counters,cpu.stat,create,"
	"delete,disable,enable,exits,fact,file,fit,flush,follow,for,freezer,from,hook,hotplug,"
	"in,index,keep,list,measure,missed,moved,names,next,old,one,online,open,out,outside,"
	"poll,pressure,processes,quota,read,record,recorder,recording,ring,rings,sample,stalled,"
	"start,step,stop,stopped,store,sync,that,the,thread,threads,time,trace,tracepoints,wall,"
	"watch,weight,window,write,";

/* A record on its way out, with room for what it points to. */
struct redacted {
	struct record record;
	char texts[MAX_TEXT_FIELDS][STANDIN_BYTES];
	struct buf format;
};

static bool is_in(const char *list, const char *word)
{
	return list_has(list, word, strlen(word));
}

/* Whether @text has nothing but words of @list, between spaces or commas. */
static bool is_made_of(const char *list, const char *text)
{
	for (size_t size; *(text += strspn(text, " ,")); text += size) {
		size = strcspn(text, " ,");
		if (!list_has(list, text, size))
			return false;
	}
	return true;
}

/* What may be kept of a fact's value, or NULL to drop the fact. */
static const char *redact_value(const struct record_fact *fact, char room[STANDIN_BYTES])
{
	if (!strncmp(fact->key, FEATURE, strlen(FEATURE))) {
		const char *name = fact->key + strlen(FEATURE);

		if (!is_in(known_features, name) && !is_known_tracepoint(name))
			return NULL;
		return is_in("yes,no,", fact->value) ? fact->value : "unknown";
	}
	for (size_t i = 0; i < ARRAY_SIZE(known_facts); i++) {
		if (!is_in(known_facts[i].keys, fact->key))
			continue;
		if (known_facts[i].values)
			return is_in(known_facts[i].values, fact->value) ? fact->value : "unknown";
		/* Whoever builds a kernel may put anything after its version. */
		snprintf(room, MAX_NUMBER_BYTES, "%.*s", (int)strspn(fact->value, DIGITS "."),
			 fact->value);
		return room;
	}
	return NULL;
}

/* This and the next return 1 if the record is kept, 0 if it is dropped, or -ENOMEM. */
static int redact_fact(struct redaction *redaction, struct redacted *out)
{
	struct record_fact *fact = &out->record.fact;

	/* The cut states its own. */
	if (reel_excerpt_has_fact(fact->key))
		return 0;
	if (!strcmp(fact->key, "host"))
		fact->value = standin_text(&redaction->standins, STANDIN_HOST, fact->value,
					   strlen(fact->value), out->texts[0]);
	else
		fact->value = redact_value(fact, out->texts[0]);
	if (!fact->value)
		redaction_drop(redaction, "the fact", fact->key);
	return fact->value != NULL;
}

static int redact_format_record(struct redaction *redaction, struct redacted *out)
{
	struct record_format *record = &out->record.format;
	struct tracepoint_format *format;
	struct error unused;
	int ret =
		tracepoint_format_new(record->text, strlen(record->text), false, &format, &unused);

	/* One that is malformed makes replay distrust the trace, as it must in the cut. */
	if (ret < 0) {
		*record = (struct record_format){ "", "", "" };
		return ret == -EBADMSG ? 1 : ret;
	}
	ret = is_known_tracepoint(format->name);
	if (ret) {
		redact_format(redaction, format, &out->format);
		snprintf(out->texts[0], sizeof(out->texts[0]), "%s", format->name);
		*record = (struct record_format){ is_in(known_systems, record->system) ?
							  record->system :
							  "",
						  out->texts[0], (const char *)out->format.data };
	} else {
		redaction_drop(redaction, "the tracepoint", format->name);
	}
	tracepoint_format_free(format);
	return out->format.failed ? -ENOMEM : ret;
}

/* The ratios need the names of generic events, with their modifiers and their kind of core. */
static bool is_generic_event(const char *name)
{
	struct event_scope scope = event_scope_of(name);

	/* The rest of a longer name was not looked at. */
	return scope.generic && strlen(name) < sizeof(scope.pmu) &&
	       (!*scope.pmu || is_in(known_pmus, scope.pmu));
}

/* Whether the text that @at points to, within @record, tells nothing about the host. */
static bool is_harmless(const struct record *record, const char *const *at)
{
	switch (record->type) {
	case RECORD_COUNTER:
		if (at == &record->counter.name)
			return is_generic_event(*at);
		if (at == &record->counter.unit)
			return is_in(known_units, *at);
		return at == &record->counter.scale && !(*at)[strspn(*at, DIGITS ".eE+-")];
	case RECORD_TREE:
		return at == &record->tree.controllers && is_made_of(known_controllers, *at);
	case RECORD_ERROR:
		return at == &record->error.operation && is_made_of(known_operation_words, *at);
	default:
		return false;
	}
}

static enum standin_kind kind_of(const struct record *record, const char *const *at)
{
	if (record->type == RECORD_CGROUP && at == &record->cgroup.path)
		return STANDIN_CGROUP;
	return record->type == RECORD_COUNTER && at == &record->counter.name ? STANDIN_EVENT :
									       STANDIN_TEXT;
}

/* Goes by the record's layout, so that a text which the format gains is replaced too. */
static void redact_fields(struct standins *standins, struct redacted *out)
{
	struct record *record = &out->record;
	const struct record_layout *layout = record_layout(record->type);
	size_t used = 0;

	array_for_each(field, layout->fields, layout->count) {
		void *place = (char *)record + field->offset;
		const char **at = place;

		if (field->kind == FIELD_U64 && !strcmp(field->name, "kernel_id"))
			*(uint64_t *)place = standin_inode(standins, *(uint64_t *)place);
		if (field->kind != FIELD_TEXT || is_harmless(record, at))
			continue;
		assert(used < MAX_TEXT_FIELDS);
		*at = standin_text(standins, kind_of(record, at), *at, strlen(*at),
				   out->texts[used++]);
	}
}

static int redact_record(struct redaction *redaction, const struct record *record,
			 struct record_encoder *encoder)
{
	struct redacted out;
	int ret = 1;

	out.record = *record;
	out.format = (struct buf){ 0 };
	if (record->type == RECORD_FACT)
		ret = redact_fact(redaction, &out);
	else if (record->type == RECORD_FORMAT)
		ret = redact_format_record(redaction, &out);
	else
		redact_fields(&redaction->standins, &out);
	if (ret > 0)
		ret = record_encode(encoder, &out.record);
	buf_done(&out.format);
	return ret;
}

int redact_records(struct redaction *redaction, const struct record_list *list,
		   size_t payload_bytes, struct record_encoder *out)
{
	int ret = 0;

	/* Decoding has stepped over what it does not know, which shows only in the size. */
	record_encoder_clear(out);
	for (size_t i = 0; !ret && i < list->count; i++)
		ret = record_encode(out, &list->records[i]);
	if (!ret && out->payload.size < payload_bytes)
		redaction_drop(redaction, "records or fields of a later release", "");

	record_encoder_clear(out);
	for (size_t i = 0; !ret && i < list->count; i++)
		ret = redact_record(redaction, &list->records[i], out);
	return ret;
}
