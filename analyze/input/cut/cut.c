// SPDX-License-Identifier: Apache-2.0
#include "analyze/input/cut/cut.h"

#include <stdio.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "analyze/input/cut/copy.h"
#include "analyze/input/open.h"

/*
 * A cut is a run of its own, or its chunks would be merged with those of other cuts. Its id is too
 * short to give back the ids that it is made from.
 */
static uint64_t name_cut(struct copy_order *order)
{
	const struct reel_excerpt *excerpt = &order->excerpt;
	XXH64_canonical_t id;
	char range[64];
	uint64_t hash;

	snprintf(range, sizeof(range), "%llu %llu %d", (unsigned long long)excerpt->from_ns,
		 (unsigned long long)excerpt->to_ns, order->redaction != NULL);
	hash = XXH64(&order->run->identity, sizeof(order->run->identity),
		     XXH64(range, strlen(range), 0));
	XXH64_canonicalFromHash(&id, hash);
	if (!order->redaction)
		memcpy(order->identity.boot_id, order->run->identity.boot_id, REEL_ID_BYTES);
	memcpy(order->identity.run_id, &id, sizeof(id));
	return hash;
}

static int cut_run(struct copy_order *order, struct moment from, struct moment to,
		   struct cut_result *result, struct error *err)
{
	const struct input_info *info = &order->run->input.info;
	struct reel_excerpt *excerpt = &order->excerpt;
	uint64_t hash, span_ns;
	int ret;

	input_info_range(info, from, to, &excerpt->from_ns, &excerpt->to_ns);
	span_ns = sub_or_zero(min_u64(excerpt->to_ns, info->end_ns),
			      max_u64(excerpt->from_ns, info->start_ns));
	if (!span_ns)
		return 0;
	excerpt->origin_ns = info->origin_ns;
	hash = name_cut(order);
	if (!order->redaction)
		snprintf(excerpt->run, sizeof(excerpt->run), "%.*s", 2 * REEL_ID_BYTES, info->uid);
	else if (!result->duration_ns)
		order->redaction->standins.first_host = (uint32_t)hash;
	result->duration_ns += span_ns;

	ret = selection_find(&order->selection, order->run, excerpt->from_ns, excerpt->to_ns, err);
	if (!ret)
		ret = copy_run(order, &result->size_bytes, err);
	result->damaged |= order->run->input.result.damaged;
	return ret;
}

int cut_write(const struct input_list *inputs, const struct cut_options *options, int fd,
	      struct cut_result *result, struct error *err)
{
	struct moment from = input_list_anchor(inputs, options->from);
	struct moment to = input_list_anchor(inputs, options->to);
	struct redaction redaction = { .quiet = options->quiet };
	int ret = 0;

	*result = (struct cut_result){ .damaged = inputs->damaged };
	for (size_t i = 0; i < inputs->count; i++)
		if (strcmp(inputs->inputs[i]->info.kind, REEL_KIND))
			return error_set(
				err, -ENOEXEC, "%s is %s, and only a .reel recording can be cut",
				inputs->inputs[i]->info.path, inputs->inputs[i]->info.kind);
	for (size_t i = 0; !ret && i < inputs->count; i++) {
		struct copy_order order = {
			.run = container_of(inputs->inputs[i], struct reel_run, input),
			.redaction = options->redact ? &redaction : NULL,
			.fd = fd,
		};

		ret = cut_run(&order, from, to, result, err);
	}
	redaction_done(&redaction);
	if (!ret && !result->duration_ns)
		return error_set(err, -ERANGE,
				 "nothing lies between --from and --to; "
				 "'perfreel info' shows the time that a recording covers");
	return ret;
}
