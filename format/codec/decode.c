// SPDX-License-Identifier: Apache-2.0
#include <stdlib.h>

#include "format/base/limits.h"
#include "format/codec/model.h"

struct form {
	uint32_t shape;
	uint8_t mode;
	uint8_t tasks; /* how many task slots the shape has */
	bool has_pid;
	bool has_target;
};

struct trace_decoder {
	struct cursor columns[COLUMNS];
	size_t shape_capacity;
	size_t loss_capacity;
	struct form *forms;
	size_t form_count;
	size_t form_capacity;
	struct model_task *tasks;
	size_t task_capacity;
	uint32_t used_tasks;
	struct model_cpu *cpus;
	size_t cpu_capacity;
	uint32_t run_cpu;
	uint32_t run_left;
	/* A copy of the shapes' column, in which a record is rebuilt by filling in its slots. */
	struct buf records;
	const uint8_t *shapes_at;
};

void trace_chunk_done(struct trace_chunk *chunk)
{
	if (chunk->decoder) {
		free(chunk->decoder->forms);
		free(chunk->decoder->tasks);
		free(chunk->decoder->cpus);
		buf_done(&chunk->decoder->records);
	}
	free(chunk->decoder);
	free(chunk->shapes);
	free(chunk->losses);
	*chunk = (struct trace_chunk){ 0 };
}

static int read_columns(struct trace_chunk *chunk, const void *payload, size_t size)
{
	struct cursor in = cursor_over(payload, size);
	uint64_t flags = size ? cursor_varint(&in) : 0;
	uint64_t sizes[COLUMNS];

	for (size_t i = 0; i < COLUMNS; i++)
		sizes[i] = size ? cursor_varint(&in) : 0;
	for (size_t i = 0; i < COLUMNS; i++) {
		const void *data = sizes[i] ? cursor_take(&in, sizes[i]) : NULL;

		chunk->decoder->columns[i] = cursor_over(data, data ? sizes[i] : 0);
	}
	chunk->big_endian = flags & CODEC_BIG_ENDIAN;
	return in.failed || cursor_left(&in) || flags > CODEC_BIG_ENDIAN ? -EBADMSG : 0;
}

static int read_losses(struct trace_chunk *chunk)
{
	struct trace_decoder *decoder = chunk->decoder;
	struct cursor *in = &decoder->columns[COLUMN_LOSSES];

	for (chunk->loss_count = 0; cursor_left(in); chunk->loss_count++) {
		uint64_t cpu = cursor_varint(in);
		uint64_t reason = cursor_varint(in);
		uint64_t start_ns = cursor_varint(in);
		uint64_t end_ns = start_ns + cursor_varint(in);
		uint64_t events = cursor_varint(in);

		if (in->failed || cpu >= LIMIT_CPUS || reason > UINT8_MAX || end_ns < start_ns ||
		    chunk->loss_count == TRACE_MAX_ITEMS)
			return -EBADMSG;
		if (array_reserve(&chunk->losses, &decoder->loss_capacity, chunk->loss_count + 1))
			return -ENOMEM;
		chunk->losses[chunk->loss_count] = (struct trace_loss){
			(uint32_t)cpu, (enum loss_reason)reason, start_ns, end_ns, events,
		};
	}
	return 0;
}

/* How much of a task its slot leaves out. */
static size_t skipped_bytes(const struct trace_slots *slots)
{
	return slots->nameless ? TRACE_TASK_PID_AT : 0;
}

static bool slots_are_sound(const struct trace_slots *slots, size_t size)
{
	const size_t at[] = { slots->pid_at, slots->task_at[0], slots->task_at[1],
			      slots->target_at };
	const size_t length[] = { 4, TRACE_TASK_BYTES - skipped_bytes(slots), TRACE_TASK_BYTES, 4 };

	for (size_t i = 0; i < ARRAY_SIZE(at); i++) {
		if (!at[i])
			continue;
		if (at[i] < sizeof(uint16_t) || at[i] + length[i] > size)
			return false;
		for (size_t j = 0; j < i; j++)
			if (at[j] && at[i] < at[j] + length[j] && at[j] < at[i] + length[i])
				return false;
	}
	if (slots->nameless && slots->task_at[1])
		return false;
	return slots->task_at[0] || (!slots->task_at[1] && !slots->target_at);
}

static int read_shapes(struct trace_chunk *chunk)
{
	struct trace_decoder *decoder = chunk->decoder;
	struct cursor *in = &decoder->columns[COLUMN_SHAPES];

	buf_clear(&decoder->records);
	buf_put(&decoder->records, in->at, cursor_left(in));
	if (decoder->records.failed)
		return -ENOMEM;
	decoder->shapes_at = in->at;
	for (chunk->shape_count = 0; cursor_left(in); chunk->shape_count++) {
		const uint8_t *header = cursor_take(in, SHAPE_HEADER_BYTES);
		struct trace_shape shape;

		if (!header || chunk->shape_count == TRACE_MAX_ITEMS)
			return -EBADMSG;
		shape.slots = (struct trace_slots){
			header[0], { header[1], header[2] }, header[3], header[6]
		};
		shape.size = load_uint(header + 4, 2, false);
		shape.data = cursor_take(in, shape.size);
		if (in->failed || header[6] > 1 || header[7] ||
		    !slots_are_sound(&shape.slots, shape.size))
			return -EBADMSG;
		if (array_reserve(&chunk->shapes, &decoder->shape_capacity, chunk->shape_count + 1))
			return -ENOMEM;
		chunk->shapes[chunk->shape_count] = shape;
	}
	return 0;
}

static int read_tasks(struct trace_chunk *chunk)
{
	struct trace_decoder *decoder = chunk->decoder;
	struct cursor *in = &decoder->columns[COLUMN_TASKS];

	if (cursor_left(in) % TRACE_TASK_BYTES)
		return -EBADMSG;
	chunk->tasks = in->at;
	chunk->task_count = cursor_left(in) / TRACE_TASK_BYTES;
	in->at = in->end;
	if (array_reserve(&decoder->tasks, &decoder->task_capacity, chunk->task_count + 1))
		return -ENOMEM;
	memset(decoder->tasks, 0, chunk->task_count * sizeof(*decoder->tasks));
	decoder->used_tasks = 0;
	return 0;
}

static int read_forms(struct trace_chunk *chunk)
{
	struct trace_decoder *decoder = chunk->decoder;
	struct cursor *in = &decoder->columns[COLUMN_FORMS];

	for (decoder->form_count = 0; cursor_left(in); decoder->form_count++) {
		uint64_t form = cursor_varint(in);
		const struct trace_slots *slots;

		if (in->failed || form >> 8 >= chunk->shape_count || !chunk->task_count ||
		    decoder->form_count == TRACE_MAX_ITEMS)
			return -EBADMSG;
		if (array_reserve(&decoder->forms, &decoder->form_capacity,
				  decoder->form_count + 1))
			return -ENOMEM;
		slots = &chunk->shapes[form >> 8].slots;
		decoder->forms[decoder->form_count] = (struct form){
			.shape = (uint32_t)(form >> 8),
			.mode = (uint8_t)form,
			.tasks = !!slots->task_at[0] + !!slots->task_at[1],
			.has_pid = slots->pid_at,
			.has_target = slots->target_at,
		};
	}
	return 0;
}

/* Checks the runs, and leaves their column to be read again. */
static int count_records(struct trace_chunk *chunk)
{
	struct trace_decoder *decoder = chunk->decoder;
	struct cursor in = decoder->columns[COLUMN_RUNS];
	size_t cpus = 1;

	for (chunk->record_count = 0; cursor_left(&in);) {
		uint64_t cpu = cursor_varint(&in);
		uint64_t length = cursor_varint(&in);

		if (cpu >= LIMIT_CPUS || !length ||
		    length > TRACE_MAX_ITEMS - chunk->loss_count - chunk->record_count)
			return -EBADMSG;
		chunk->record_count += length;
		cpus = max_u64(cpus, cpu + 1);
	}
	if (chunk->record_count > cursor_left(&decoder->columns[COLUMN_RECORDS]))
		return -EBADMSG;
	if (array_reserve(&decoder->cpus, &decoder->cpu_capacity, cpus))
		return -ENOMEM;
	memset(decoder->cpus, 0, cpus * sizeof(*decoder->cpus));
	decoder->run_left = 0;
	return 0;
}

static int malformed(struct error *err, const char *part)
{
	return error_set(err, -EBADMSG, "a trace chunk has malformed %s", part);
}

int trace_chunk_open(struct trace_chunk *chunk, const void *payload, size_t size, struct error *err)
{
	static const struct {
		int (*read)(struct trace_chunk *chunk);
		const char *name;
	} parts[] = {
		{ read_losses, "losses" }, { read_shapes, "shapes" }, { read_tasks, "tasks" },
		{ read_forms, "forms" },   { count_records, "runs" },
	};

	if (!chunk->decoder && !(chunk->decoder = calloc(1, sizeof(*chunk->decoder))))
		return error_nomem(err);
	if (read_columns(chunk, payload, size) < 0)
		return malformed(err, "columns");
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		int ret = parts[i].read(chunk);

		if (ret < 0)
			return ret == -ENOMEM ? error_nomem(err) : malformed(err, parts[i].name);
	}
	return 0;
}

/* What reading a record needs, apart from the heap, so that it can stay in registers. */
struct decode_state {
	struct cursor *columns;
	const uint8_t *task_bytes;
	struct model_task *tasks;
	uint32_t task_count;
	uint32_t used_tasks;
	uint32_t cpu_id;
	bool big_endian;
	struct model_cpu cpu;
};

/* A task that is out of range fails its column, and reads as task 0. */
static inline uint32_t read_task(struct decode_state *in, size_t slot, unsigned int mode,
				 uint32_t near)
{
	struct cursor *refs = &in->columns[COLUMN_TASK_REFS + slot];
	enum guess guess = (mode >> slot * GUESS_BITS) % GUESSES;
	uint64_t task;

	if (guess == GUESS_RUNNING)
		return in->cpu.running;
	if (guess == GUESS_NONE)
		task = near + (uint64_t)zigzag_decode(cursor_varint(refs));
	else if (guess == GUESS_NEW)
		task = in->used_tasks + 1;
	else
		return model_guess(&in->cpu, in->tasks, guess);
	if (unlikely(task >= in->task_count)) {
		cursor_fail(refs);
		return 0;
	}
	in->used_tasks = max_u64(in->used_tasks, task);
	return (uint32_t)task;
}

static inline uint64_t read_time_delta(struct cursor *columns, unsigned int class)
{
	struct cursor *low = &columns[COLUMN_TIME_LOW + class];
	uint64_t high = cursor_varint(&columns[COLUMN_TIME_HIGH + class]);

	if (likely(low->at != low->end))
		return high << 8 | *low->at++;
	cursor_fail(low);
	return 0;
}

static inline void read_item(struct decode_state *in, const struct form *form, size_t tasks,
			     struct trace_item *out)
{
	struct trace_item item = { .cpu = in->cpu_id, .shape = form->shape };
	struct model_cpu *cpu = &in->cpu;
	unsigned int mode = form->mode;

	cpu->time_ns += read_time_delta(in->columns, model_time_class(cpu, tasks == 2));
	cpu->switched = tasks == 2;
	item.time_ns = cpu->time_ns;
	if (tasks)
		item.task[0] = read_task(in, 0, mode, cpu->named);
	if (tasks == 2)
		cpu->running = item.task[0];
	if (form->has_pid && (mode & MODE_PID))
		item.pid = (uint32_t)cursor_varint(&in->columns[COLUMN_PIDS]);
	else if (form->has_pid)
		item.pid = model_pid(in->task_bytes, cpu->running, in->big_endian);
	if (tasks == 2) {
		item.task[1] = read_task(in, 1, mode, cpu->running);
		model_switch(cpu, in->tasks, item.task[1]);
	} else if (tasks) {
		model_name(cpu, in->tasks, item.task[0]);
	}
	if (form->has_target) {
		uint32_t *target = &in->tasks[item.task[0]].target;

		if (mode & MODE_TARGET)
			*target = cursor_varint(&in->columns[COLUMN_TARGETS]) ^ item.cpu;
		item.target = *target;
	}
	*out = item;
}

/* Reads @count records of the present run. Returns whether each had a form. */
static flattened bool read_items(struct trace_chunk *chunk, struct trace_item *items, size_t count)
{
	struct trace_decoder *decoder = chunk->decoder;
	struct decode_state in = {
		.columns = decoder->columns,
		.task_bytes = chunk->tasks,
		.tasks = decoder->tasks,
		.task_count = chunk->task_count,
		.used_tasks = decoder->used_tasks,
		.cpu_id = decoder->run_cpu,
		.big_endian = chunk->big_endian,
		.cpu = decoder->cpus[decoder->run_cpu],
	};

	array_for_each(item, items, count) {
		uint64_t number = cursor_varint(&decoder->columns[COLUMN_RECORDS]);
		const struct form *form;

		if (unlikely(number >= decoder->form_count))
			return false;
		form = &decoder->forms[number];
		if (form->tasks == 2)
			read_item(&in, form, 2, item);
		else if (form->tasks)
			read_item(&in, form, 1, item);
		else
			read_item(&in, form, 0, item);
	}
	decoder->used_tasks = in.used_tasks;
	decoder->cpus[in.cpu_id] = in.cpu;
	decoder->run_left -= count;
	return true;
}

int trace_chunk_read(struct trace_chunk *chunk, struct trace_item *items, size_t max,
		     struct error *err)
{
	struct trace_decoder *decoder = chunk->decoder;
	struct cursor *runs = &decoder->columns[COLUMN_RUNS];
	size_t count;

	if (!decoder->run_left && cursor_left(runs)) {
		decoder->run_cpu = (uint32_t)cursor_varint(runs);
		decoder->run_left = (uint32_t)cursor_varint(runs);
	}
	count = min_u64(max, decoder->run_left);
	if (count && !read_items(chunk, items, count))
		return malformed(err, "records");
	for (size_t i = 0; i < COLUMNS; i++)
		if (decoder->columns[i].failed || (!count && cursor_left(&decoder->columns[i])))
			return malformed(err, "records");
	return (int)count;
}

static void store_u32(uint8_t *at, uint32_t value, bool big_endian)
{
	for (size_t i = 0; i < sizeof(value); i++)
		at[big_endian ? sizeof(value) - 1 - i : i] = (uint8_t)(value >> 8 * i);
}

const void *trace_chunk_record(struct trace_chunk *chunk, const struct trace_item *item)
{
	const struct trace_shape *shape = &chunk->shapes[item->shape];
	const struct trace_slots *slots = &shape->slots;
	uint8_t *record = chunk->decoder->records.data + (shape->data - chunk->decoder->shapes_at);
	size_t skipped = skipped_bytes(slots);

	if (slots->pid_at)
		store_u32(record + slots->pid_at, item->pid, chunk->big_endian);
	if (slots->target_at)
		store_u32(record + slots->target_at, item->target, chunk->big_endian);
	for (size_t i = 0; i < 2 && slots->task_at[i]; i++)
		memcpy(record + slots->task_at[i],
		       chunk->tasks + (size_t)item->task[i] * TRACE_TASK_BYTES + skipped,
		       TRACE_TASK_BYTES - skipped);
	return record;
}

int trace_decode(const void *payload, size_t size, struct trace_visitor *visitor, struct error *err)
{
	struct trace_chunk chunk = { 0 };
	struct trace_item items[64];
	int ret = trace_chunk_open(&chunk, payload, size, err);
	int count = 0;

	for (size_t i = 0; !ret && i < chunk.loss_count; i++)
		ret = visitor->loss(visitor, &chunk.losses[i]);
	while (!ret && (count = trace_chunk_read(&chunk, items, ARRAY_SIZE(items), err)) > 0)
		for (int i = 0; !ret && i < count; i++)
			ret = visitor->event(visitor, items[i].cpu, items[i].time_ns,
					     trace_chunk_record(&chunk, &items[i]),
					     chunk.shapes[items[i].shape].size);
	trace_chunk_done(&chunk);
	return count < 0 ? count : ret;
}
