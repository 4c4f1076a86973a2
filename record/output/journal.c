// SPDX-License-Identifier: Apache-2.0
#include "record/output/journal.h"

#include <pthread.h>
#include <stdlib.h>

#include "format/base/limits.h"
#include "format/lane.h"

#define CHUNK_TARGET_BYTES (128 << 10)
/* Distinct failures that are counted at once. More make records of their own. */
#define MAX_PENDING_ERRORS 64

struct fact {
	char *key; /* and, behind its NUL, the value */
	const char *value;
};

struct journal {
	pthread_mutex_t lock; /* over all that follows */
	struct lane *lane;
	struct record_encoder encoder;
	int64_t wall_offset_ns;
	uint8_t flags; /* of the chunk under way */
	bool needs_keyframe;
	bool has_sealed;
	struct fact *facts;
	size_t fact_count;
	size_t fact_capacity;
	struct record errors[MAX_PENDING_ERRORS];
	size_t error_count;
};

int journal_new(struct chunk_sink *sink, uint64_t now_ns, int64_t wall_offset_ns,
		struct journal **out)
{
	struct journal *journal = calloc(1, sizeof(*journal));

	if (!journal || lane_new(CHUNK_STATE, sink, &journal->lane) < 0) {
		free(journal);
		return -ENOMEM;
	}
	pthread_mutex_init(&journal->lock, NULL);
	lane_resume(journal->lane, now_ns);
	journal->wall_offset_ns = wall_offset_ns;
	*out = journal;
	return 0;
}

void journal_free(struct journal *journal)
{
	if (!journal)
		return;
	for (size_t i = 0; i < journal->fact_count; i++)
		free(journal->facts[i].key);
	free(journal->facts);
	record_encoder_done(&journal->encoder);
	lane_free(journal->lane);
	pthread_mutex_destroy(&journal->lock);
	free(journal);
}

static void seal(struct journal *journal, uint64_t until_ns)
{
	struct record_encoder *encoder = &journal->encoder;
	struct lane_batch batch = {
		.payload = encoder->payload.data,
		.size = encoder->payload.size,
		.items = encoder->items,
		.flags = journal->flags,
		.first_ns = encoder->first_ns,
		.last_ns = encoder->last_ns,
		.until_ns = until_ns,
		.wall_offset_ns = journal->wall_offset_ns,
	};

	if (lane_put(journal->lane, &batch) < 0)
		journal->needs_keyframe = true;
	journal->flags = 0;
	journal->has_sealed = true;
	record_encoder_clear(encoder);
}

/* A drop lies between chunks, so what came before it is sealed first. */
static void note_drop(struct journal *journal, uint64_t time_ns)
{
	if (journal->encoder.items)
		seal(journal, 0);
	journal->flags = 0;
	journal->needs_keyframe = true;
	lane_drop(journal->lane, time_ns);
}

static void encode(struct journal *journal, const struct record *record)
{
	if (record_encode(&journal->encoder, record) < 0)
		note_drop(journal, record->time_ns);
	else if (journal->encoder.payload.size >= CHUNK_TARGET_BYTES)
		seal(journal, 0);
}

static void encode_errors(struct journal *journal)
{
	for (size_t i = 0; i < journal->error_count; i++)
		encode(journal, &journal->errors[i]);
	journal->error_count = 0;
}

static void count_error(struct journal *journal, uint64_t now_ns, struct record_error error)
{
	struct record record = { .type = RECORD_ERROR, .time_ns = now_ns, .error = error };

	if (record_bad_field(&record)) {
		record.time_ns = now_ns < LIMIT_TIME_NS ? now_ns : journal->encoder.previous_ns;
		record.error = (struct record_error){ 0, 0, ERANGE, 1, error.operation };
	}
	for (size_t i = 0; i < journal->error_count; i++) {
		struct record_error *known = &journal->errors[i].error;

		if (known->cgroup == record.error.cgroup &&
		    known->counter == record.error.counter &&
		    known->errnum == record.error.errnum &&
		    !strcmp(known->operation, error.operation)) {
			known->count += known->count < UINT32_MAX;
			return;
		}
	}
	if (journal->error_count == MAX_PENDING_ERRORS)
		encode_errors(journal);
	journal->errors[journal->error_count++] = record;
}

/* Readers would refuse the whole chunk for one record that is out of range. */
static void add(struct journal *journal, const struct record *record)
{
	if (record_bad_field(record))
		count_error(journal, record->time_ns,
			    (struct record_error){ 0, 0, ERANGE, 1, "store a record" });
	else
		encode(journal, record);
}

void journal_add(struct journal *journal, const struct record *record)
{
	pthread_mutex_lock(&journal->lock);
	add(journal, record);
	pthread_mutex_unlock(&journal->lock);
}

static void add_fact(struct journal *journal, uint64_t now_ns, const char *key, const char *value)
{
	add(journal,
	    &(struct record){ .type = RECORD_FACT, .time_ns = now_ns, .fact = { key, value } });
}

static int remember_fact(struct journal *journal, const char *key, const char *value)
{
	size_t key_size = strlen(key) + 1, value_size = strlen(value) + 1, i = 0;
	char *copy;

	while (i < journal->fact_count && strcmp(journal->facts[i].key, key) != 0)
		i++;
	if (array_reserve(&journal->facts, &journal->fact_capacity, i + 1) < 0)
		return -ENOMEM;
	copy = malloc(key_size + value_size);
	if (!copy)
		return -ENOMEM;
	free(journal->facts[i].key);
	journal->facts[i].key = memcpy(copy, key, key_size);
	journal->facts[i].value = memcpy(copy + key_size, value, value_size);
	journal->fact_count += i == journal->fact_count;
	return 0;
}

void journal_fact(struct journal *journal, uint64_t now_ns, const char *key, const char *value)
{
	pthread_mutex_lock(&journal->lock);
	add_fact(journal, now_ns, key, value);
	if (remember_fact(journal, key, value) < 0)
		count_error(journal, now_ns,
			    (struct record_error){ 0, 0, ENOMEM, 1, "keep a fact" });
	pthread_mutex_unlock(&journal->lock);
}

void journal_error(struct journal *journal, uint64_t now_ns, uint32_t cgroup, uint32_t counter,
		   const char *operation, int errnum)
{
	pthread_mutex_lock(&journal->lock);
	count_error(journal, now_ns,
		    (struct record_error){ cgroup, counter, (uint32_t)abs(errnum), 1, operation });
	pthread_mutex_unlock(&journal->lock);
}

void journal_flush(struct journal *journal, uint64_t now_ns, bool last)
{
	pthread_mutex_lock(&journal->lock);
	encode_errors(journal);
	if (last)
		journal->flags |= CHUNK_LAST;
	seal(journal, now_ns);
	pthread_mutex_unlock(&journal->lock);
}

void journal_begin_keyframe(struct journal *journal, uint64_t now_ns)
{
	pthread_mutex_lock(&journal->lock);
	/* Another thread may have added since the flush. A run's first facts can stay in its
	 * keyframe.
	 */
	if (journal->encoder.items && journal->has_sealed)
		seal(journal, 0);
	journal->flags = CHUNK_KEYFRAME;
	journal->needs_keyframe = false;
	for (size_t i = 0; i < journal->fact_count; i++)
		add_fact(journal, now_ns, journal->facts[i].key, journal->facts[i].value);
	pthread_mutex_unlock(&journal->lock);
}

bool journal_needs_keyframe(struct journal *journal)
{
	bool needed;

	pthread_mutex_lock(&journal->lock);
	needed = journal->needs_keyframe;
	pthread_mutex_unlock(&journal->lock);
	return needed;
}

void journal_set_wall_offset(struct journal *journal, int64_t wall_offset_ns)
{
	pthread_mutex_lock(&journal->lock);
	journal->wall_offset_ns = wall_offset_ns;
	pthread_mutex_unlock(&journal->lock);
}
