// SPDX-License-Identifier: Apache-2.0
#include "record/counters/shared/shared.h"

#include <assert.h>
#include <stdlib.h>

#include "record/counters/shared/programs.h"

/* A sample is partial if more than this share of its time may belong to another cgroup. */
#define DOUBT_ONE_IN 100

struct shared {
	struct counter_ctx *ctx;
	struct shared_programs programs;
	struct cpus possible;
	struct flush_order order; /* the last that was given */

	struct cpus counting; /* the CPUs that have been started since the pause */
	bool hooked;
	bool closed;	   /* the window before order.window is the one to be read */
	bool flawed;	   /* some CPU has missed some of this window */
	uint64_t start_ns; /* of the window to be read; 0 in a pause */
	uint64_t end_ns;   /* once it is closed */

	struct counter *counters; /* each event on whole CPUs */
	uint32_t *statuses;	  /* of each event in the window to be read */
	struct gains *gains;	  /* of one key, for each possible CPU */
	struct gains_key fetched; /* that key, while it is known to be current */
	struct reading *readings;
};

static void note_error(struct shared *shared, const char *operation, int code)
{
	struct counter_ctx *ctx = shared->ctx;

	journal_error(ctx->journal, kernel_now(ctx->kernel), 0, 0, operation, -code);
	shared->flawed = true;
}

static int explain_refusal(int code, struct error *err)
{
	if (code == -ENOPKG)
		return error_set(err, code, "this recorder was built without BPF");
	if (code == -EPERM || code == -EACCES)
		return error_set(
			err, code,
			"loading BPF is not permitted: run as root or grant CAP_BPF and CAP_PERFMON");
	/* The kernel's EINVAL is no wrong usage of ours. */
	error_format_errno(err, -code,
			   "the kernel does not take the BPF programs, which need its BTF, "
			   "and for hardware events bpf_perf_event_read_value()");
	return code == -EINVAL ? -EOPNOTSUPP : code;
}

static int allocate(struct shared *shared, struct error *err)
{
	const struct event_list *list = &shared->ctx->plan.list;
	int ret = cpus_read(&shared->possible, shared->ctx->kernel, CPUS_POSSIBLE);

	if (ret < 0)
		return error_from_code(err, ret, "cannot read " CPUS_POSSIBLE);
	shared->counters = calloc(list->count, sizeof(*shared->counters));
	shared->statuses = calloc(list->count, sizeof(*shared->statuses));
	shared->gains = calloc(shared->possible.end, sizeof(*shared->gains));
	shared->readings = calloc(shared->possible.end + 1, sizeof(*shared->readings));
	if (!shared->counters || !shared->statuses || !shared->gains || !shared->readings)
		return error_nomem(err);
	for (size_t i = 0; i < list->count; i++)
		shared->counters[i] =
			(struct counter){ .event = &list->events[i], .id = (uint32_t)i + 1 };
	return 0;
}

static void deallocate(struct shared *shared)
{
	free(shared->counters);
	free(shared->statuses);
	free(shared->gains);
	free(shared->readings);
	free(shared);
}

int shared_new(struct counter_ctx *ctx, const struct counters_config *config, struct shared **out,
	       struct error *err)
{
	struct shared *shared = calloc(1, sizeof(*shared));
	int ret;

	if (!shared)
		return error_nomem(err);
	shared->ctx = ctx;
	shared->order = (struct flush_order){
		.hierarchy = config->hierarchy == HIERARCHY_V1_PERF_EVENT ? SHARED_PERF_EVENT :
			     config->hierarchy == HIERARCHY_V1_CPU	  ? SHARED_CPU :
									    SHARED_UNIFIED,
		.levels = config->leaves_only ? 1 : SHARED_MAX_LEVELS,
		.reads = ctx->plan.shared_reads,
	};
	ret = allocate(shared, err);
	if (ret == 0) {
		ret = programs_load(&shared->programs, ctx->kernel, ctx->plan.shared_reads,
				    shared->possible.end);
		ret = ret < 0 ? explain_refusal(ret, err) : 0;
	}
	if (ret < 0)
		deallocate(shared);
	else
		*out = shared;
	return ret;
}

void shared_free(struct shared *shared)
{
	if (!shared)
		return;
	shared_pause(shared);
	programs_done(&shared->programs);
	deallocate(shared);
}

static struct gains_key key_of(const struct cgroup *cgroup, uint32_t slot)
{
	return (struct gains_key){ (uint32_t)cgroup->inode, slot };
}

void shared_remove(struct shared *shared, const struct cgroup *cgroup)
{
	for (uint32_t slot = 0; slot <= shared->order.reads; slot++)
		programs_delete_gains(&shared->programs, key_of(cgroup, slot));
	shared->fetched.cgroup = 0;
}

int shared_add(struct shared *shared, const struct cgroup *cgroup)
{
	int ret = cgroup->inode ? 0 : -ENOENT;

	shared->fetched.cgroup = 0;
	memset(shared->gains, 0, shared->possible.end * sizeof(*shared->gains));
	/* Slot 0 comes last, since it tells the programs that the others are there. */
	for (uint32_t slot = (uint32_t)shared->order.reads + 1; ret == 0 && slot--;)
		ret = programs_put_gains(&shared->programs, key_of(cgroup, slot), shared->gains);
	if (ret < 0)
		shared_remove(shared, cgroup);
	return ret;
}

/* Moves @cpu from the window @from to order.window. */
static void flush_cpu(struct shared *shared, uint32_t cpu, uint64_t from, bool discard)
{
	struct flush_order order = shared->order;
	uint32_t was;
	int ret;

	order.discard = discard;
	ret = programs_flush(&shared->programs, cpu, order, &was);
	if (ret == 0 && (discard || was == (uint32_t)from)) {
		cpus_add(&shared->counting, cpu);
		return;
	}
	cpus_remove(&shared->counting, cpu);
	/* A CPU that has just gone offline was credited at its last switch. */
	if (ret != -ENXIO)
		note_error(shared, "flush counters", ret < 0 ? ret : -ESTALE);
}

static void flush_all(struct shared *shared, uint64_t from)
{
	for (uint32_t cpu = 0; cpu < shared->possible.end; cpu++)
		if (cpus_has(&shared->counting, cpu))
			flush_cpu(shared, cpu, from, false);
	shared->fetched.cgroup = 0;
}

void shared_flush(struct shared *shared)
{
	flush_all(shared, shared->order.window);
}

static bool is_due(const struct counter *counter, uint32_t cpu)
{
	return evsel_has_fd(counter->event) && evsel_part_on(counter->event, cpu) &&
	       counter_fd(counter, cpu) < 0;
}

static int open_event(struct shared *shared, struct counter *counter, uint32_t cpu)
{
	const struct evsel *event = counter->event;
	int ret = counter_reserve(counter, cpu + 1);

	if (ret == 0)
		ret = counter_open(shared->ctx, counter, &shared->counters[event->leader], cpu,
				   evsel_part_on(event, cpu), -1, (int)cpu);
	if (ret < 0)
		return ret;
	if (event->slot)
		ret = programs_set_event(&shared->programs, event->slot, cpu,
					 counter_fd(counter, cpu));
	else
		ret = programs_count_event(&shared->programs, event->own, counter_fd(counter, cpu));
	if (ret < 0)
		counter_retire(shared->ctx, counter, cpu, cpu + 1);
	return ret;
}

/* The array keeps an event alive after its descriptor is closed. Returns whether any is due. */
static bool clear_closed(struct shared *shared, uint32_t cpu)
{
	bool any = false;

	for_each_counter(counter, shared->ctx, shared->counters, COUNT_SHARED) {
		if (!is_due(counter, cpu))
			continue;
		any = true;
		if (counter->event->slot)
			programs_set_event(&shared->programs, counter->event->slot, cpu, -1);
	}
	return any;
}

static void open_on_cpu(struct shared *shared, uint32_t cpu)
{
	/* The programs must see an event missing, to know that the next starts from 0. */
	if (clear_closed(shared, cpu) && cpus_has(&shared->counting, cpu))
		flush_cpu(shared, cpu, shared->order.window, false);
	for_each_counter(counter, shared->ctx, shared->counters, COUNT_SHARED) {
		int ret = is_due(counter, cpu) ? open_event(shared, counter, cpu) : 0;

		if (ret < 0)
			counter_fail(shared->ctx, counter, "open counter", ret);
	}
}

void shared_prepare(struct shared *shared)
{
	const struct cpus *online = &shared->ctx->plan.online;
	int ret = programs_hook(&shared->programs);

	shared->hooked = ret == 0;
	if (ret < 0)
		note_error(shared, "hook counters", ret);
	for_each_counter(counter, shared->ctx, shared->counters, COUNT_SHARED)
		counter_retire_orphans(shared->ctx, counter,
				       &shared->counters[counter->event->leader]);
	for_each_counter(counter, shared->ctx, shared->counters, COUNT_SHARED)
		counter->missing = false;
	for (uint32_t cpu = 0; cpu < online->end; cpu++)
		if (cpus_has(online, cpu))
			open_on_cpu(shared, cpu);
}

/* What is known before the events have been read. */
static enum counts_status status_so_far(const struct shared *shared, const struct counter *counter)
{
	bool open = !counter->missing;

	for (uint32_t cpu = 0; !open && cpu < counter->slots; cpu++)
		open = counter_fd(counter, cpu) >= 0;
	return open && cpus_count(&shared->counting) ? COUNTS_READ : COUNTS_FAILED;
}

void shared_start(struct shared *shared)
{
	struct counter_ctx *ctx = shared->ctx;
	bool resumed = !shared->start_ns;
	uint64_t now_ns = kernel_now(ctx->kernel);

	for_each_counter(counter, ctx, shared->counters, COUNT_SHARED)
		counter_start(ctx, counter, now_ns);
	if (resumed) {
		shared->order.window++;
		shared->start_ns = kernel_now(ctx->kernel);
		shared->flawed = false;
	} else if (shared->closed) {
		shared->start_ns = shared->end_ns;
	}
	shared->closed = false;
	shared->fetched.cgroup = 0;
	for (uint32_t cpu = 0; shared->hooked && cpu < ctx->plan.online.end; cpu++)
		if (cpus_has(&ctx->plan.online, cpu) && !cpus_has(&shared->counting, cpu))
			flush_cpu(shared, cpu, 0, true);
	for_each_counter(counter, ctx, shared->counters, COUNT_SHARED)
		shared->statuses[counter->id - 1] = status_so_far(shared, counter);
}

void shared_close_window(struct shared *shared)
{
	struct counter_ctx *ctx = shared->ctx;

	assert(shared->start_ns && !shared->closed);
	shared->end_ns = kernel_now(ctx->kernel);
	shared->closed = true;
	flush_all(shared, shared->order.window++);
	/* The programs cannot tell us of an event that has failed. Reading it does. */
	for_each_counter(counter, ctx, shared->counters, COUNT_SHARED) {
		uint32_t *status = &shared->statuses[counter->id - 1];
		struct record_counts whole = { .status = COUNTS_READ };

		if (evsel_has_fd(counter->event))
			counter_read(ctx, counter, &whole);
		if (*status == COUNTS_READ)
			*status = whole.status == COUNTS_READ && shared->flawed ? COUNTS_PARTIAL :
										  whole.status;
	}
	shared->flawed = false;
}

void shared_pause(struct shared *shared)
{
	struct counter_ctx *ctx = shared->ctx;

	programs_unhook(&shared->programs);
	/* Members first, or the kernel would make each a group of its own. */
	for (size_t i = ctx->plan.list.count; i--;)
		counter_release(ctx, &shared->counters[i]);
	for (uint32_t cpu = 0; cpu < ctx->plan.online.end; cpu++)
		clear_closed(shared, cpu);
	shared->counting = (struct cpus){ 0 };
	shared->start_ns = 0;
}

void shared_change_cpus(struct shared *shared, const struct cpus *gone, bool added)
{
	for (uint32_t cpu = 0; cpu < gone->end; cpu++) {
		if (!cpus_has(gone, cpu))
			continue;
		cpus_remove(&shared->counting, cpu);
		for_each_counter(counter, shared->ctx, shared->counters, COUNT_SHARED)
			counter_retire(shared->ctx, counter, cpu, cpu + 1);
		clear_closed(shared, cpu);
	}
	/* A CPU is at work before we hear of it. */
	shared->flawed |= added;
}

static struct reading reading_of(const struct evsel *event, uint32_t cpu, const __u64 *values)
{
	if (!event->slot)
		return (struct reading){ cpu, values[event->own], values[OWN_CLOCK],
					 values[OWN_CLOCK] };
	return (struct reading){ cpu, values[READ_VALUE], values[READ_ENABLED],
				 values[READ_RUNNING] };
}

/* Only a reading that was multiplexed has to be scaled by itself, so the others make one. */
static void collect_readings(struct shared *shared, const struct evsel *event,
			     struct record_counts *counts)
{
	uint64_t window = shared->order.window - shared->closed;
	const struct gains *gains = shared->gains;
	struct reading whole = { 0 };
	uint64_t doubt_ns = 0, enabled_ns = 0;
	uint32_t count = 0;

	for (uint32_t cpu = 0; cpu < shared->possible.end; cpu++) {
		const struct gains_half *half;
		struct reading reading;

		if (!cpus_has(&shared->possible, cpu))
			continue;
		half = &gains++->halves[window & 1];
		if (half->window != window)
			continue;
		reading = reading_of(event, cpu, half->values);
		doubt_ns += half->doubt_ns;
		enabled_ns += reading.enabled_ns;
		if (reading.running_ns < reading.enabled_ns) {
			shared->readings[count++] = reading;
			continue;
		}
		whole.value += reading.value;
		whole.enabled_ns += reading.enabled_ns;
		whole.running_ns += reading.running_ns;
	}
	if (whole.value || whole.enabled_ns)
		shared->readings[count++] = whole;
	counts->count = count;
	counts->readings = shared->readings;
	if (doubt_ns > enabled_ns / DOUBT_ONE_IN)
		counts->status = COUNTS_PARTIAL;
}

void shared_read(struct shared *shared, const struct cgroup *cgroup, size_t index,
		 struct record_counts *counts)
{
	struct counter_ctx *ctx = shared->ctx;
	const struct evsel *event = &ctx->plan.list.events[index];
	struct gains_key key = key_of(cgroup, event->slot);
	int ret = 0;

	counts->status = shared->statuses[index];
	counts->start_ns = shared->start_ns;
	counts->end_ns = shared->closed ? shared->end_ns : kernel_now(ctx->kernel);
	if (counts->status != COUNTS_READ && counts->status != COUNTS_PARTIAL)
		return;
	if (key.cgroup != shared->fetched.cgroup || key.slot != shared->fetched.slot)
		ret = programs_get_gains(&shared->programs, key, shared->gains);
	if (ret < 0) {
		journal_error(ctx->journal, kernel_now(ctx->kernel), cgroup->id, counts->counter,
			      "read counter", -ret);
		shared->fetched.cgroup = 0;
		counts->status = COUNTS_FAILED;
		return;
	}
	shared->fetched = key;
	collect_readings(shared, event, counts);
}
