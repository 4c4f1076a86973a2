// SPDX-License-Identifier: Apache-2.0
#include "analyze/input/reel/setup.h"

#include <inttypes.h>
#include <stdlib.h>

#include "format/base/limits.h"

#define MAX_FACTS 1024
#define MAX_FACT_BYTES (16 << 20) /* of all their values */

const char *reel_setup_fact(const struct reel_setup *setup, const char *key, const char *fallback)
{
	struct reel_fact *known;

	HASH_FIND_STR(setup->facts, key, known);
	return known ? known->fact.value : fallback;
}

/* Copies @text to *@at, and moves that on. */
static const char *append(char **at, const char *text)
{
	const char *copy = *at;

	*at = stpcpy(*at, text) + 1;
	return copy;
}

int reel_setup_add_fact(struct reel_setup *setup, const struct record_fact *fact, struct error *err)
{
	struct reel_fact *known, *copy;
	char *at;

	HASH_FIND_STR(setup->facts, fact->key, known);
	if (known && !strcmp(known->fact.value, fact->value))
		return 0;
	if (!known && HASH_COUNT(setup->facts) == MAX_FACTS)
		return error_set(err, -E2BIG, "it states more than %d facts, which is the limit",
				 MAX_FACTS);
	setup->fact_bytes += strlen(fact->value) - (known ? strlen(known->fact.value) : 0);
	if (setup->fact_bytes > MAX_FACT_BYTES)
		return error_set(err, -E2BIG, "its facts take more than %d MiB, which is the limit",
				 MAX_FACT_BYTES >> 20);
	copy = calloc(1, sizeof(*copy) + strlen(fact->key) + strlen(fact->value) + 2);
	if (!copy)
		return error_nomem(err);
	at = copy->text;
	copy->fact.key = append(&at, fact->key);
	copy->fact.value = append(&at, fact->value);
	HASH_ADD_KEYPTR(hh, setup->facts, copy->text, strlen(copy->text), copy);
	if (!copy->hh.tbl) {
		free(copy);
		return error_nomem(err);
	}
	if (known)
		HASH_DEL(setup->facts, known);
	free(known);
	return 1;
}

int reel_setup_add_counter(struct reel_setup *setup, const struct record_counter *counter,
			   struct error *err)
{
	struct record_counter *copy;
	char *at;

	if (intmap_find(&setup->counters, counter->id))
		return 0;
	if (setup->counters.count == LIMIT_COUNTER_EVENTS)
		return error_set(err, -E2BIG, "it counts more than %d events, which is the limit",
				 LIMIT_COUNTER_EVENTS);
	copy = malloc(sizeof(*copy) + strlen(counter->name) + strlen(counter->unit) +
		      strlen(counter->scale) + 3);
	if (!copy || intmap_set(&setup->counters, counter->id, copy) < 0) {
		free(copy);
		return error_nomem(err);
	}
	*copy = *counter;
	at = (char *)(copy + 1);
	copy->name = append(&at, counter->name);
	copy->unit = append(&at, counter->unit);
	copy->scale = append(&at, counter->scale);
	return 1;
}

static int add_format(struct reel_setup *setup, const struct record_format *format,
		      struct names *names, struct error *err)
{
	const char *order = reel_setup_fact(setup, "byte_order", NULL);

	/* With no byte order this is the rest of a damaged keyframe, and a later one will do. */
	if (!names || !order || setup->has_bad_format)
		return 0;
	if (!setup->tracepoints) {
		setup->big_endian = !strcmp(order, "big");
		if (tracepoints_new(setup->big_endian, names, &setup->tracepoints) < 0)
			return error_nomem(err);
	}
	return tracepoints_add(setup->tracepoints, format->text, strlen(format->text), err);
}

static int learn(struct reel_setup *setup, struct reel_run *run, const struct reel_chunk *chunk,
		 const struct record *record, struct names *names, struct error *err)
{
	int ret;

	if (record->type == RECORD_FACT)
		return reel_setup_add_fact(setup, &record->fact, err);
	if (record->type == RECORD_COUNTER)
		return reel_setup_add_counter(setup, &record->counter, err);
	if (record->type != RECORD_FORMAT)
		return 0;
	run->is_traced = true;
	ret = add_format(setup, &record->format, names, err);
	if (ret != -EBADMSG)
		return ret;
	message("%s: the chunk at offset %" PRIu64 " misdescribes %s: %s", chunk->part->file->path,
		chunk->offset, record->format.name, err->text);
	setup->has_bad_format = run->input.result.damaged = true;
	return 0;
}

int reel_load_records(struct reel_loader *loader, struct reel_run *run, struct reel_chunk *chunk,
		      struct record_list *list, struct error *err)
{
	int ret = reel_loader_load(loader, run, chunk, err);

	if (ret < 0)
		return ret;
	ret = record_list_decode(list, loader->payload.data, loader->payload.size, err);
	for (size_t i = 0; !ret && i < list->count; i++)
		if (list->records[i].time_ns < chunk->first_ns)
			ret = error_set(err, -EBADMSG, "a record is older than its header allows");
	if (ret == -EBADMSG)
		reel_run_damage(run, chunk, err->text);
	return ret;
}

bool reel_setup_can_decode(const struct reel_setup *setup)
{
	return setup->tracepoints && !setup->has_bad_format &&
	       tracepoints_has(setup->tracepoints, "sched_switch");
}

int reel_setup_read(struct reel_setup *setup, struct reel_run *run, struct names *names,
		    struct error *err)
{
	bool needs_formats = names && run->trace.count, unbroken = false, done = false;
	struct reel_loader loader = { 0 };
	int ret = 0;

	for (size_t i = 0; i < run->state.count && ret >= 0 && !done; i++) {
		struct reel_chunk *chunk = &run->state.chunks[i];
		struct record_list list = { 0 };

		if (i && !reel_chunk_follows_on(chunk))
			unbroken = false;
		unbroken |= chunk->flags & CHUNK_KEYFRAME;
		ret = reel_load_records(&loader, run, chunk, &list, err);
		for (size_t j = 0; ret >= 0 && j < list.count; j++)
			ret = learn(setup, run, chunk, &list.records[j], names, err);
		record_list_done(&list);
		if (ret == -EBADMSG) {
			unbroken = false;
			ret = 0;
		}
		/* A keyframe goes on through chunks that were closed by size. */
		done = unbroken && chunk->until_ns > chunk->from_ns &&
		       (!needs_formats || setup->tracepoints);
	}
	reel_loader_done(&loader);
	if (setup->tracepoints)
		tracepoints_set_release(setup->tracepoints, reel_setup_fact(setup, "kernel", ""));
	return ret < 0 ? ret : 0;
}

void reel_setup_done(struct reel_setup *setup)
{
	struct reel_fact *fact = setup->facts;

	HASH_CLEAR(hh, setup->facts);
	for (struct reel_fact *next; fact; fact = next) {
		next = fact->hh.next;
		free(fact);
	}
	intmap_for_each(entry, &setup->counters)
		free(entry->ptr);
	intmap_done(&setup->counters);
	tracepoints_free(setup->tracepoints);
}
