// SPDX-License-Identifier: Apache-2.0
#include <stdlib.h>

#include "format/base/intmap.h"
#include "format/base/limits.h"
#include "format/codec/layout.h"
#include "format/codec/model.h"

/* Larger chunks compress little better, and cost memory at both ends. */
#define FULL_ITEMS (TRACE_MAX_ITEMS / 2)
#define FULL_TABLE_BYTES (1 << 20)
#define MAX_TABLE_BYTES (4 << 20)
/* Room is made for so many records at a time, so that adding one cannot fail half way. */
#define RESERVE_RECORDS 256

/* Direct-mapped caches in front of the tables. A hit is checked, so a clash costs only time. */
#define SHAPE_CACHE_BITS 6
#define FORM_CACHE_SIZE 256
#define LAYOUT_CACHE_SIZE 64
#define TASK_CACHE_SIZE 4096

/* For what runs once for each record, and gains from knowing how many tasks that has. */
#define HOT inline __attribute__((always_inline))

/* Most records differ from a recent one only in their slots. */
struct cached_shape {
	const struct layout *layout;
	uint32_t size;
	uint32_t shape;
	uint32_t words[LAYOUT_WORDS];
};

struct cached_form {
	uint32_t key; /* the shape and mode, plus one */
	uint32_t number;
};

struct trace_encoder {
	bool big_endian;
	struct intmap layouts; /* by common_type */
	const struct layout *layout_cache[LAYOUT_CACHE_SIZE];
	struct layout verbatim;

	struct buf columns[COLUMNS];
	struct intmap shapes; /* by hash: where it lies in its column, and its number */
	struct intmap tasks;  /* likewise */
	struct intmap forms;  /* by shape and mode: its number */
	struct cached_shape shape_cache[1 << SHAPE_CACHE_BITS];
	struct cached_form form_cache[FORM_CACHE_SIZE];
	uint32_t task_cache[TASK_CACHE_SIZE]; /* by pid */
	uint32_t used_tasks;
	struct model_task *task_models;
	size_t task_capacity;
	struct trace_debut *debuts; /* by task, up to @used_tasks */
	size_t debut_capacity;
	struct model_cpu *cpus;
	size_t cpu_capacity;

	uint32_t run_cpu;
	uint32_t run_length;
	uint32_t reserved;
	uint32_t records;
	uint32_t losses;
	uint64_t first_ns;
	uint64_t last_ns;
	struct buf payload;
	size_t seams[COLUMNS];
};

static void start_chunk(struct trace_encoder *encoder)
{
	for (size_t i = 0; i < COLUMNS; i++)
		buf_clear(&encoder->columns[i]);
	if (encoder->task_models)
		memset(encoder->task_models, 0, encoder->tasks.count * sizeof(struct model_task));
	if (encoder->cpus)
		memset(encoder->cpus, 0, encoder->cpu_capacity * sizeof(struct model_cpu));
	memset(encoder->shape_cache, 0, sizeof(encoder->shape_cache));
	memset(encoder->form_cache, 0, sizeof(encoder->form_cache));
	memset(encoder->task_cache, 0, sizeof(encoder->task_cache));
	intmap_clear(&encoder->shapes);
	intmap_clear(&encoder->tasks);
	intmap_clear(&encoder->forms);
	encoder->used_tasks = encoder->run_length = encoder->reserved = 0;
	encoder->records = encoder->losses = 0;
	encoder->first_ns = UINT64_MAX;
	encoder->last_ns = 0;
}

int trace_encoder_new(bool big_endian, struct trace_encoder **out)
{
	struct trace_encoder *encoder = calloc(1, sizeof(*encoder));

	if (!encoder)
		return -ENOMEM;
	encoder->big_endian = big_endian;
	memset(encoder->verbatim.keep, 0xff, sizeof(encoder->verbatim.keep));
	start_chunk(encoder);
	*out = encoder;
	return 0;
}

void trace_encoder_free(struct trace_encoder *encoder)
{
	if (!encoder)
		return;
	intmap_for_each(entry, &encoder->layouts)
		free(entry->ptr);
	for (size_t i = 0; i < COLUMNS; i++)
		buf_done(&encoder->columns[i]);
	intmap_done(&encoder->layouts);
	intmap_done(&encoder->shapes);
	intmap_done(&encoder->tasks);
	intmap_done(&encoder->forms);
	buf_done(&encoder->payload);
	free(encoder->task_models);
	free(encoder->debuts);
	free(encoder->cpus);
	free(encoder);
}

int trace_encoder_learn(struct trace_encoder *encoder, const char *format, struct error *err)
{
	struct layout layout, *kept;
	int ret = layout_parse(&layout, format, err);

	if (ret < 0)
		return ret;
	kept = intmap_get(&encoder->layouts, layout.type);
	if (!kept) {
		kept = malloc(sizeof(*kept));
		if (!kept || intmap_set(&encoder->layouts, layout.type, kept) < 0) {
			free(kept);
			return error_nomem(err);
		}
	}
	*kept = layout;
	memset(encoder->shape_cache, 0, sizeof(encoder->shape_cache));
	return 0;
}

/* A failure here loses one record, so it must not stick to the column. */
static bool reserve(struct buf *column, size_t size)
{
	if (buf_reserve(column, size))
		return true;
	column->failed = false;
	return false;
}

static size_t table_bytes(const struct trace_encoder *encoder)
{
	return encoder->columns[COLUMN_SHAPES].size + encoder->columns[COLUMN_TASKS].size;
}

static bool is_overfull(const struct trace_encoder *encoder)
{
	return encoder->records + encoder->losses >= TRACE_MAX_ITEMS - RESERVE_RECORDS ||
	       table_bytes(encoder) >= MAX_TABLE_BYTES;
}

static inline uint64_t load_word(const uint8_t *data)
{
	uint64_t word;

	memcpy(&word, data, sizeof(word));
	return word;
}

static inline bool same_task(const uint8_t *a, const uint8_t *b)
{
	return !((load_word(a) ^ load_word(b)) | (load_word(a + 8) ^ load_word(b + 8)) |
		 (load_word(a + 16) ^ load_word(b + 16)));
}

/* Reads whole words. Threads choose their names, so they must not know the @seed. */
static inline uint64_t hash_words(const uint8_t *data, size_t size, uint64_t seed)
{
	uint64_t hash = seed;

	for (size_t i = 0; i < size; i += 8) {
		hash = (hash ^ load_word(data + i)) * 0x9e3779b97f4a7c15ULL;
		hash ^= hash >> 29;
	}
	return hash >> 1;
}

/*
 * The number of the entry that was just written past the end of @column, and padded with zeros to
 * a whole word. It stays there if it is new. Returns -ENOMEM on failure.
 */
static HOT int intern(struct intmap *map, struct buf *column, size_t size)
{
	const uint8_t *fresh = column->data + column->size;
	uint64_t hash = hash_words(fresh, size, (uintptr_t)map);
	struct intmap_entry *entry;

	for (; (entry = intmap_find(map, hash)); hash++) {
		const uint8_t *known = column->data + (entry->value >> 32);

		/* musl's memcmp() goes byte by byte. */
		if (size == TRACE_TASK_BYTES ? same_task(known, fresh) :
					       !memcmp(known, fresh, size))
			return (int)(uint32_t)entry->value;
	}
	entry = intmap_obtain(map, hash);
	if (!entry)
		return -ENOMEM;
	entry->value = (uint64_t)column->size << 32 | (map->count - 1);
	column->size += size;
	return (int)map->count - 1;
}

static int intern_task(struct trace_encoder *encoder, const uint8_t *task)
{
	struct buf *column = &encoder->columns[COLUMN_TASKS];

	memcpy(column->data + column->size, task, TRACE_TASK_BYTES);
	return intern(&encoder->tasks, column, TRACE_TASK_BYTES);
}

static HOT int find_task(struct trace_encoder *encoder, const uint8_t *task)
{
	uint32_t pid = load_uint(task + TRACE_TASK_PID_AT, 4, encoder->big_endian);
	uint32_t *cached = &encoder->task_cache[pid % TASK_CACHE_SIZE];
	int ret;

	if (likely(same_task(task,
			     encoder->columns[COLUMN_TASKS].data + *cached * TRACE_TASK_BYTES)))
		return (int)*cached;
	ret = intern_task(encoder, task);
	if (ret >= 0)
		*cached = (uint32_t)ret;
	return ret;
}

static int intern_shape(struct trace_encoder *encoder, const struct layout *layout,
			const uint8_t *record, size_t size)
{
	const struct trace_slots *slots = &layout->slots;
	const uint8_t header[SHAPE_HEADER_BYTES] = {
		slots->pid_at, slots->task_at[0],    slots->task_at[1], slots->target_at,
		(uint8_t)size, (uint8_t)(size >> 8), slots->nameless,
	};
	struct buf *column = &encoder->columns[COLUMN_SHAPES];
	size_t masked = min_u64(size, LAYOUT_BYTES), i;
	uint8_t *shape;

	if (!reserve(column, sizeof(header) + size + 8))
		return -ENOMEM;
	memcpy(column->data + column->size, header, sizeof(header));
	shape = column->data + column->size + sizeof(header);
	memset(shape + (size & ~(size_t)7), 0, 8);
	for (i = 0; i + 8 <= masked; i += 8) {
		uint64_t word = load_word(record + i) & load_word(layout->keep + i);

		memcpy(shape + i, &word, sizeof(word));
	}
	for (; i < masked; i++)
		shape[i] = record[i] & layout->keep[i];
	if (size > masked)
		memcpy(shape + masked, record + masked, size - masked);
	return intern(&encoder->shapes, column, sizeof(header) + size);
}

static HOT int find_shape(struct trace_encoder *encoder, const struct layout *layout,
			  const uint8_t *record, size_t size)
{
	uint32_t words[LAYOUT_WORDS], hash = 0, difference = 0;
	struct cached_shape *cached;
	int ret;

	if (!layout->word_count || size > LAYOUT_BYTES)
		return intern_shape(encoder, layout, record, size);
#pragma GCC unroll 4
	for (size_t i = 0; i < LAYOUT_WORDS; i++) {
		memcpy(&words[i], record + layout->word_at[i], sizeof(words[i]));
		words[i] &= layout->word_keep[i];
		hash += words[i] << 3 * i;
	}
	cached = &encoder->shape_cache[hash * 0x9e3779b1 >> (32 - SHAPE_CACHE_BITS)];
#pragma GCC unroll 4
	for (size_t i = 0; i < LAYOUT_WORDS; i++)
		difference |= cached->words[i] ^ words[i];
	if (likely(!difference && cached->layout == layout && cached->size == size))
		return (int)cached->shape;
	ret = intern_shape(encoder, layout, record, size);
	if (ret >= 0)
		*cached = (struct cached_shape){
			layout, size, ret, { words[0], words[1], words[2], words[3] }
		};
	return ret;
}

/* Puts the task together as a switch would show it, so that both find the same entry. */
static int intern_nameless_task(struct trace_encoder *encoder, const struct layout *layout,
				const uint8_t *record, size_t size)
{
	uint32_t location = load_uint(record + layout->comm_at, 4, encoder->big_endian);
	size_t at = min_u64(location & 0xffff, size);
	uint8_t task[TRACE_TASK_BYTES] = { 0 };

	memcpy(task, record + at, min_u64(min_u64(location >> 16, size - at), TRACE_TASK_PID_AT));
	memcpy(task + TRACE_TASK_PID_AT, record + layout->slots.task_at[0],
	       TRACE_TASK_BYTES - TRACE_TASK_PID_AT);
	return intern_task(encoder, task);
}

static rarely_called int reserve_records(struct trace_encoder *encoder)
{
	static const uint8_t no_task[TRACE_TASK_BYTES];
	size_t most_tasks = encoder->tasks.count + 2 * RESERVE_RECORDS + 1;

	if (is_overfull(encoder))
		return -ENOBUFS;
	for (size_t i = COLUMN_FORMS; i < COLUMNS; i++)
		if (!reserve(&encoder->columns[i], (RESERVE_RECORDS + 2) * VARINT_MAX_BYTES))
			return -ENOMEM;
	if (!reserve(&encoder->columns[COLUMN_TASKS],
		     (2 * RESERVE_RECORDS + 1) * sizeof(no_task)) ||
	    array_reserve(&encoder->task_models, &encoder->task_capacity, most_tasks) < 0 ||
	    array_reserve(&encoder->debuts, &encoder->debut_capacity, most_tasks) < 0)
		return -ENOMEM;
	/* Task 0 is what the model guesses before it knows anything. */
	if (!encoder->tasks.count && intern_task(encoder, no_task) < 0)
		return -ENOMEM;
	encoder->reserved = RESERVE_RECORDS;
	return 0;
}

/* Looks up the shape and the tasks. What a failure leaves in the tables does no harm. */
static HOT int split_record(struct trace_encoder *encoder, const struct layout *layout,
			    size_t tasks, const uint8_t *record, size_t size,
			    struct trace_item *item)
{
	const struct trace_slots *slots = &layout->slots;
	int ret = find_shape(encoder, layout, record, size);

	if (ret < 0)
		return ret;
	item->shape = (uint32_t)ret;
#pragma GCC unroll 2
	for (size_t i = 0; i < tasks; i++) {
		if (tasks == 1 && unlikely(slots->nameless))
			ret = intern_nameless_task(encoder, layout, record, size);
		else
			ret = find_task(encoder, record + slots->task_at[i]);
		if (ret < 0)
			return ret;
		item->task[i] = (uint32_t)ret;
	}
	if (slots->pid_at)
		item->pid = load_uint(record + slots->pid_at, 4, encoder->big_endian);
	if (slots->target_at)
		item->target = load_uint(record + slots->target_at, 4, encoder->big_endian);
	return 0;
}

/* Tries the likeliest guesses first, so that a steady pattern keeps to few forms. */
static inline enum guess choose_guess(const struct model_cpu *cpu, const struct model_task *models,
				      uint32_t task, uint32_t used, const enum guess order[4])
{
#pragma GCC unroll 4
	for (size_t i = 0; i < 4; i++)
		if (model_guess(cpu, models, order[i]) == task)
			return order[i];
	return task == used + 1 ? GUESS_NEW : GUESS_NONE;
}

static HOT unsigned int choose_mode(const struct trace_encoder *encoder,
				    const struct trace_slots *slots, size_t tasks,
				    const struct trace_item *item)
{
	static const enum guess for_named[] = { GUESS_NEXT_NAMED, GUESS_PARTNER, GUESS_NAMED,
						GUESS_RUNNING };
	static const enum guess for_next[] = { GUESS_NAMED, GUESS_PREVIOUS, GUESS_SUCCESSOR,
					       GUESS_PARTNER };
	const struct model_task *models = encoder->task_models;
	struct model_cpu cpu = encoder->cpus[item->cpu];
	uint32_t used = encoder->used_tasks;
	unsigned int mode = 0;

	if (tasks == 2) {
		mode = item->task[0] == cpu.running ? GUESS_RUNNING : GUESS_NONE;
		cpu.running = item->task[0];
		used = max_u64(used, item->task[0]);
		mode |= choose_guess(&cpu, models, item->task[1], used, for_next) << GUESS_BITS;
	} else if (tasks) {
		mode = choose_guess(&cpu, models, item->task[0], used, for_named);
	}
	if (slots->pid_at && item->pid != model_pid(encoder->columns[COLUMN_TASKS].data,
						    cpu.running, encoder->big_endian))
		mode |= MODE_PID;
	if (slots->target_at && item->target != models[item->task[0]].target)
		mode |= MODE_TARGET;
	return mode;
}

static rarely_called int intern_form(struct trace_encoder *encoder, uint32_t form)
{
	struct intmap_entry *entry = intmap_find(&encoder->forms, form);

	if (!entry) {
		entry = intmap_obtain(&encoder->forms, form);
		if (!entry)
			return -ENOMEM;
		entry->value = encoder->forms.count - 1;
		buf_put_varint(&encoder->columns[COLUMN_FORMS], form);
	}
	return (int)entry->value;
}

static HOT int find_form(struct trace_encoder *encoder, uint32_t shape, unsigned int mode)
{
	struct cached_form *cached = &encoder->form_cache[(shape * 67 + mode) % FORM_CACHE_SIZE];
	uint32_t form = shape << 8 | mode;
	int ret;

	if (likely(cached->key == form + 1))
		return (int)cached->number;
	ret = intern_form(encoder, form);
	if (ret >= 0)
		*cached = (struct cached_form){ form + 1, (uint32_t)ret };
	return ret;
}

static void end_run(struct trace_encoder *encoder)
{
	if (!encoder->run_length)
		return;
	buf_put_varint(&encoder->columns[COLUMN_RUNS], encoder->run_cpu);
	buf_put_varint(&encoder->columns[COLUMN_RUNS], encoder->run_length);
	encoder->run_length = 0;
}

/* Into the room that reserve_records() made. */
static HOT void put(struct trace_encoder *encoder, size_t column, uint64_t value)
{
	buf_put_reserved_varint(&encoder->columns[column], value);
}

static HOT void put_task(struct trace_encoder *encoder, size_t slot, unsigned int mode,
			 const struct trace_item *item, uint32_t near)
{
	uint32_t task = item->task[slot];

	if ((mode >> slot * GUESS_BITS) % GUESSES == GUESS_NONE)
		put(encoder, COLUMN_TASK_REFS + slot, zigzag_encode((int64_t)task - near));
	while (unlikely(task > encoder->used_tasks))
		encoder->debuts[++encoder->used_tasks] =
			(struct trace_debut){ NULL, item->time_ns, item->cpu };
}

static HOT void put_item(struct trace_encoder *encoder, size_t tasks, const struct trace_item *item,
			 unsigned int mode)
{
	struct model_cpu *cpu = &encoder->cpus[item->cpu];
	unsigned int class = model_time_class(cpu, tasks == 2);
	struct buf *low = &encoder->columns[COLUMN_TIME_LOW + class];
	uint64_t delta = item->time_ns - cpu->time_ns;

	cpu->time_ns = item->time_ns;
	cpu->switched = tasks == 2;
	if (tasks)
		put_task(encoder, 0, mode, item, cpu->named);
	if (tasks == 2) {
		cpu->running = item->task[0];
		put_task(encoder, 1, mode, item, cpu->running);
		model_switch(cpu, encoder->task_models, item->task[1]);
	} else if (tasks) {
		model_name(cpu, encoder->task_models, item->task[0]);
	}
	if (mode & MODE_PID)
		put(encoder, COLUMN_PIDS, item->pid);
	if (mode & MODE_TARGET) {
		put(encoder, COLUMN_TARGETS, item->target ^ item->cpu);
		encoder->task_models[item->task[0]].target = item->target;
	}
	low->data[low->size++] = (uint8_t)delta;
	put(encoder, COLUMN_TIME_HIGH + class, delta >> 8);
}

static HOT int add_record(struct trace_encoder *encoder, const struct layout *layout, size_t tasks,
			  struct trace_item item, const void *data, size_t size)
{
	int ret = split_record(encoder, layout, tasks, data, size, &item);
	unsigned int mode;

	if (ret < 0)
		return ret;
	mode = choose_mode(encoder, &layout->slots, tasks, &item);
	ret = find_form(encoder, item.shape, mode);
	if (ret < 0)
		return ret;

	if (unlikely(item.cpu != encoder->run_cpu)) {
		end_run(encoder);
		encoder->run_cpu = item.cpu;
	}
	encoder->run_length++;
	encoder->records++;
	encoder->first_ns = min_u64(encoder->first_ns, item.time_ns);
	encoder->last_ns = max_u64(encoder->last_ns, item.time_ns);
	put_item(encoder, tasks, &item, mode);
	put(encoder, COLUMN_RECORDS, (uint64_t)ret);
	return 0;
}

static const struct layout *layout_of(struct trace_encoder *encoder, const void *data, size_t size)
{
	const struct layout **cached;
	uint16_t type;

	if (size < 2)
		return &encoder->verbatim;
	type = load_uint(data, 2, encoder->big_endian);
	cached = &encoder->layout_cache[type % LAYOUT_CACHE_SIZE];
	if (unlikely(!*cached || (*cached)->type != type))
		*cached = intmap_get(&encoder->layouts, type);
	return *cached && size >= (*cached)->min_size ? *cached : &encoder->verbatim;
}

int trace_encoder_add(struct trace_encoder *encoder, uint32_t cpu, uint64_t time_ns,
		      const void *data, size_t size)
{
	const struct layout *layout = layout_of(encoder, data, size);
	struct trace_item item = { .time_ns = time_ns, .cpu = cpu };
	int ret;

	if (unlikely(cpu >= LIMIT_CPUS || size > TRACE_MAX_RECORD_BYTES))
		return -EINVAL;
	if (unlikely(!encoder->reserved || size > LAYOUT_BYTES) &&
	    (ret = reserve_records(encoder)) < 0)
		return ret;
	encoder->reserved--;
	if (array_reserve(&encoder->cpus, &encoder->cpu_capacity, cpu + 1) < 0)
		return -ENOMEM;
	if (layout->slots.task_at[1])
		return add_record(encoder, layout, 2, item, data, size);
	if (layout->slots.task_at[0])
		return add_record(encoder, layout, 1, item, data, size);
	return add_record(encoder, layout, 0, item, data, size);
}

int trace_encoder_add_loss(struct trace_encoder *encoder, const struct trace_loss *loss)
{
	struct buf *column = &encoder->columns[COLUMN_LOSSES];
	uint64_t end_ns = max_u64(loss->start_ns, loss->end_ns);

	if (loss->cpu >= LIMIT_CPUS)
		return -EINVAL;
	if (is_overfull(encoder))
		return -ENOBUFS;
	if (!reserve(column, 5 * VARINT_MAX_BYTES))
		return -ENOMEM;
	buf_put_varint(column, loss->cpu);
	buf_put_varint(column, loss->reason);
	buf_put_varint(column, loss->start_ns);
	buf_put_varint(column, end_ns - loss->start_ns);
	buf_put_varint(column, loss->events);
	encoder->losses++;
	encoder->first_ns = min_u64(encoder->first_ns, loss->start_ns);
	encoder->last_ns = max_u64(encoder->last_ns, end_ns);
	return 0;
}

bool trace_encoder_debut(const struct trace_encoder *encoder, uint32_t nth, struct trace_debut *out)
{
	if (nth >= encoder->used_tasks)
		return false;
	*out = encoder->debuts[nth + 1];
	out->task = encoder->columns[COLUMN_TASKS].data + (size_t)(nth + 1) * TRACE_TASK_BYTES;
	return true;
}

bool trace_encoder_is_full(const struct trace_encoder *encoder)
{
	return encoder->records + encoder->losses >= FULL_ITEMS ||
	       table_bytes(encoder) >= FULL_TABLE_BYTES;
}

int trace_encoder_finish(struct trace_encoder *encoder, struct lane_batch *batch)
{
	struct buf *payload = &encoder->payload;

	end_run(encoder);
	buf_clear(payload);
	buf_put_varint(payload, encoder->big_endian ? CODEC_BIG_ENDIAN : 0);
	for (size_t i = 0; i < COLUMNS; i++)
		buf_put_varint(payload, encoder->columns[i].size);
	for (size_t i = 0; i < COLUMNS; i++) {
		encoder->seams[i] = payload->size;
		if (encoder->columns[i].size)
			buf_put(payload, encoder->columns[i].data, encoder->columns[i].size);
	}

	batch->payload = payload->data;
	batch->size = payload->size;
	batch->seams = encoder->seams;
	batch->seam_count = COLUMNS;
	batch->items = encoder->records + encoder->losses;
	batch->first_ns = batch->items ? encoder->first_ns : 0;
	batch->last_ns = encoder->last_ns;
	start_chunk(encoder);
	return payload->failed ? -ENOMEM : 0;
}
