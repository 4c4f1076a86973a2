// SPDX-License-Identifier: Apache-2.0
#include "analyze/input/perf_data/salvage.h"

#include <linux/perf_event.h>
#include <stdlib.h>

#include "analyze/input/perf_data/stream.h"
#include "format/base/limits.h"

#define IDS (1 << 16)
#define COMMON_PID_AT 4
#define THREAD_BYTES (NAME_BYTES + 4) /* a name and a tid */
#define PRIORITY_BYTES 4
#define LOWEST_PRIORITY 140

/* The common fields take 8 bytes or 12, and prev_state is a long. */
static const struct switch_layout {
	size_t first_at;
	size_t state_at;
	size_t state_bytes;
} layouts[] = { { 8, 32, 8 }, { 8, 32, 4 }, { 12, 40, 8 }, { 12, 36, 4 } };

enum shape {
	SHAPE_SWITCH = 1 << 0,
	SHAPE_FORK = 1 << 1,
	SHAPE_WAKEUP = 1 << 2,
};

struct evidence {
	uint64_t records;
	uint8_t shapes[ARRAY_SIZE(layouts)]; /* those that every record has, in each layout */
};

static uint32_t word_at(const struct salvage *salvage, struct cursor raw, size_t at)
{
	return (uint32_t)load_uint(raw.at + at, 4, salvage->big_endian);
}

static bool is_thread(const struct salvage *salvage, struct cursor raw, size_t at)
{
	return cursor_left(&raw) >= at + THREAD_BYTES && memchr(raw.at + at, 0, NAME_BYTES) &&
	       word_at(salvage, raw, at + NAME_BYTES) < LIMIT_TID;
}

/* Whether @raw is @size bytes and its padding. */
static bool has_size(struct cursor raw, size_t size)
{
	return cursor_left(&raw) >= size && cursor_left(&raw) < size + 12;
}

/* A priority is -1 for a deadline task. */
static bool has_priority(const struct salvage *salvage, struct cursor raw, size_t thread_at)
{
	return word_at(salvage, raw, thread_at + THREAD_BYTES) + 1 <= LOWEST_PRIORITY + 1;
}

static uint8_t shapes_of(const struct salvage *salvage, struct cursor raw,
			 const struct switch_layout *layout)
{
	size_t first = layout->first_at, next = layout->state_at + layout->state_bytes;
	uint8_t shapes = 0;
	bool is_current;

	if (!is_thread(salvage, raw, first) || !raw.at[first])
		return 0;
	is_current =
		word_at(salvage, raw, first + NAME_BYTES) == word_at(salvage, raw, COMMON_PID_AT);
	if (is_current && has_size(raw, next + THREAD_BYTES + PRIORITY_BYTES) &&
	    is_thread(salvage, raw, next) && raw.at[next] && has_priority(salvage, raw, first) &&
	    has_priority(salvage, raw, next))
		shapes |= SHAPE_SWITCH;
	/* A child starts with its parent's name. */
	if (is_current && has_size(raw, first + THREAD_BYTES + THREAD_BYTES) &&
	    is_thread(salvage, raw, first + THREAD_BYTES) &&
	    strcmp((const char *)raw.at + first, (const char *)raw.at + first + THREAD_BYTES) == 0)
		shapes |= SHAPE_FORK;
	if (has_size(raw, first + THREAD_BYTES + PRIORITY_BYTES + 4) &&
	    has_priority(salvage, raw, first))
		shapes |= SHAPE_WAKEUP;
	return shapes;
}

static uint32_t id_of(const struct salvage *salvage, struct cursor raw)
{
	return cursor_left(&raw) >= 2 ? (uint32_t)load_uint(raw.at, 2, salvage->big_endian) : 0;
}

static int gather(const struct salvage *salvage, const struct perf_file *perf,
		  struct evidence *by_id, struct error *err)
{
	struct perf_stream stream;
	struct perf_record record;
	int ret = perf_stream_init(&stream, perf, err);

	while (ret >= 0 && (ret = perf_stream_next(&stream, &record, err)) > 0) {
		struct perf_sample sample;
		struct evidence *evidence;

		if (record.type != PERF_RECORD_SAMPLE ||
		    !perf_sample_parse(perf, record.body, &sample))
			continue;
		evidence = &by_id[id_of(salvage, sample.raw)];
		if (!evidence->records++)
			memset(evidence->shapes, UINT8_MAX, sizeof(evidence->shapes));
		for (size_t i = 0; i < ARRAY_SIZE(layouts); i++)
			evidence->shapes[i] &= shapes_of(salvage, sample.raw, &layouts[i]);
	}
	perf_stream_done(&stream);
	return ret;
}

/* The only id whose records all have @shape, or 0. */
static uint32_t find_shape(const struct evidence *by_id, size_t layout, enum shape shape)
{
	uint32_t found = 0;

	for (uint32_t id = 1; id < IDS; id++) {
		if (!(by_id[id].shapes[layout] & shape))
			continue;
		if (found)
			return 0;
		found = id;
	}
	return found;
}

static uint32_t wakeup_at(const struct evidence *by_id, size_t layout, uint32_t id)
{
	return id < IDS && by_id[id].shapes[layout] & SHAPE_WAKEUP ? id : 0;
}

/* Ids rise or fall in the order of declaration, as the kernel's compiler pleased. */
static void find_wakeups(struct salvage *salvage, const struct evidence *by_id, size_t layout)
{
	uint64_t most = 0;

	for (int step = -1; step <= 1; step += 2) {
		uint32_t wakeup = wakeup_at(by_id, layout, salvage->switch_id + 2 * step);
		uint32_t waking = wakeup_at(by_id, layout, salvage->switch_id + 3 * step);
		uint64_t records =
			(wakeup ? by_id[wakeup].records : 0) + (waking ? by_id[waking].records : 0);

		/* Exits lie as far on the other side and look the same, but are much rarer. */
		if (records <= most || records < by_id[salvage->switch_id].records / 16)
			continue;
		most = records;
		salvage->wakeup_new_id = wakeup_at(by_id, layout, salvage->switch_id + step);
		salvage->wakeup_id = wakeup;
		salvage->waking_id = waking;
	}
}

int salvage_init(struct salvage *salvage, const struct perf_file *perf, struct error *err)
{
	struct evidence *by_id = calloc(IDS, sizeof(*by_id));
	int ret;

	*salvage = (struct salvage){ .big_endian = perf->big_endian };
	ret = by_id ? gather(salvage, perf, by_id, err) : error_nomem(err);
	for (size_t i = 0; ret == 0 && i < ARRAY_SIZE(layouts) && !salvage->layout; i++) {
		salvage->switch_id = find_shape(by_id, i, SHAPE_SWITCH);
		if (!salvage->switch_id)
			continue;
		salvage->layout = &layouts[i];
		salvage->fork_id = find_shape(by_id, i, SHAPE_FORK);
		find_wakeups(salvage, by_id, i);
	}
	free(by_id);
	return ret;
}

static uint32_t name_at(struct names *names, struct cursor raw, size_t at)
{
	return names_intern(names, (const char *)raw.at + at, NAME_BYTES);
}

static uint8_t prio_at(const struct salvage *salvage, struct cursor raw, size_t thread_at)
{
	return prio_from_kernel((int32_t)word_at(salvage, raw, thread_at + THREAD_BYTES));
}

bool salvage_decode(const struct salvage *salvage, struct cursor raw, struct names *names,
		    struct sched_item *item)
{
	const struct switch_layout *layout = salvage->layout;
	uint8_t shapes = layout ? shapes_of(salvage, raw, layout) : 0;
	uint32_t id = id_of(salvage, raw);
	size_t subject, other;

	if (!id || !shapes)
		return false;
	subject = layout->first_at;
	if (id == salvage->switch_id && (shapes & SHAPE_SWITCH)) {
		other = layout->state_at + layout->state_bytes;
		item->event.type = EVENT_SWITCH;
		item_set_prev_state(item, load_uint(raw.at + layout->state_at, layout->state_bytes,
						    salvage->big_endian));
		item->event.other_tid = word_at(salvage, raw, other + NAME_BYTES);
		item->event.prio = prio_at(salvage, raw, subject);
		item->event.next_prio = prio_at(salvage, raw, other);
		item->event.next_name = name_at(names, raw, other);
	} else if (id == salvage->fork_id && (shapes & SHAPE_FORK)) {
		item->event.type = EVENT_FORK;
		item->event.other_tid = word_at(salvage, raw, subject + NAME_BYTES);
		subject += THREAD_BYTES;
	} else if (id == salvage->wakeup_id || id == salvage->waking_id ||
		   id == salvage->wakeup_new_id) {
		item->event.type = EVENT_WAKEUP;
		item->event.state = id == salvage->wakeup_id ? WAKEUP_PLAIN : WAKEUP_NEW;
		if (id == salvage->waking_id)
			item->event.state = WAKEUP_WAKING;
		item->event.other_tid =
			CPU_UNKNOWN; /* its place depends on a field that came and went */
	} else {
		return false;
	}
	item->event.tid = word_at(salvage, raw, subject + NAME_BYTES);
	item->event.name = name_at(names, raw, subject);
	return true;
}
