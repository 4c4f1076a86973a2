// SPDX-License-Identifier: Apache-2.0
#include "analyze/input/reel/excerpt.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

bool reel_excerpt_has_fact(const char *key)
{
	return !strncmp(key, EXCERPT_PREFIX, strlen(EXCERPT_PREFIX));
}

static int encode_fact(struct record_encoder *encoder, uint64_t time_ns, const char *key,
		       const char *value)
{
	return record_encode(encoder,
			     &(struct record){ RECORD_FACT, time_ns, .fact = { key, value } });
}

static int encode_time(struct record_encoder *encoder, uint64_t time_ns, const char *key,
		       uint64_t value_ns)
{
	char text[24];

	snprintf(text, sizeof(text), "%" PRIu64, value_ns);
	return encode_fact(encoder, time_ns, key, text);
}

int reel_excerpt_encode(const struct reel_excerpt *excerpt, uint64_t time_ns,
			struct record_encoder *encoder)
{
	return encode_time(encoder, time_ns, EXCERPT_FROM, excerpt->from_ns)		 ?:
		       encode_time(encoder, time_ns, EXCERPT_TO, excerpt->to_ns)	 ?:
		       encode_time(encoder, time_ns, EXCERPT_ORIGIN, excerpt->origin_ns) ?:
		       encode_fact(encoder, time_ns, EXCERPT_RUN, excerpt->run);
}

static uint64_t time_of(const struct reel_setup *setup, const char *key)
{
	return min_u64(strtoull(reel_setup_fact(setup, key, "0"), NULL, 10), INT64_MAX);
}

void reel_excerpt_apply(const struct reel_setup *setup, struct input_info *info)
{
	const char *run = reel_setup_fact(setup, EXCERPT_RUN, "");

	if (!time_of(setup, EXCERPT_TO))
		return;
	info->only_from_ns = time_of(setup, EXCERPT_FROM);
	info->only_to_ns = time_of(setup, EXCERPT_TO);
	info->origin_ns = min_u64(time_of(setup, EXCERPT_ORIGIN), info->start_ns);
	info->start_ns = min_u64(max_u64(info->start_ns, info->only_from_ns), info->end_ns);
	if (*run)
		snprintf(info->uid, sizeof(info->uid), "%s", run);
}

static uint64_t counted_until_ns(const struct input_info *info)
{
	return info->only_to_ns ? min_u64(info->only_to_ns, info->end_ns) : info->end_ns;
}

void reel_excerpts_separate(struct input *const *inputs, size_t count, bool quiet)
{
	const struct input_info *furthest = NULL; /* of the run at hand */

	for (size_t i = 0; i < count; i++) {
		struct input_info *info = &inputs[i]->info;

		if (furthest && strcmp(furthest->uid, info->uid))
			furthest = NULL;
		if (furthest && (furthest->only_to_ns || info->only_to_ns) &&
		    counted_until_ns(furthest) > info->start_ns) {
			if (!quiet)
				message("%s shares time with %s, which is counted once", info->path,
					furthest->path);
			info->only_from_ns = counted_until_ns(furthest);
			info->only_to_ns = info->only_to_ns ?: INT64_MAX;
		}
		if (!furthest || counted_until_ns(info) > counted_until_ns(furthest))
			furthest = info;
	}
}
