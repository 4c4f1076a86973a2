// SPDX-License-Identifier: Apache-2.0
#include "analyze/replay/core.h"

#include "format/base/limits.h"

void core_send_stint(struct core *core, const struct stint *stint, enum result_type type)
{
	struct result *result = results_new(&core->results, type, 0);

	if (!result)
		return;
	result->stint = *stint;
	results_send(&core->results, result);
}

rarely_called void core_begin_stint(struct core *core, struct thread *thread)
{
	struct stint *stint = &thread->stint;

	stint->id = ++core->stints;
	stint->task = stint->task ?: stint->id;
	groups_announce(&core->groups, thread_group(thread));
	core_send_stint(core, stint, RESULT_STINT_BEGIN);
}

void core_send_window(struct core *core, const struct window *window, enum result_type type)
{
	struct result *result = results_new(&core->results, type, 0);

	if (!result)
		return;
	result->window = window->number;
	result->label_ns = (int64_t)window->start_ns + window->wall_offset_ns;
	result->closed = window->result;
	results_send(&core->results, result);
}

rarely_called void core_begin_window(struct core *core, struct window *window)
{
	if (core->windows == LIMIT_WINDOWS) {
		results_over_limit(&core->results, "windows (a longer --interval makes fewer)",
				   LIMIT_WINDOWS);
		return;
	}
	window->number = ++core->windows;
	core_send_window(core, window, RESULT_WINDOW_BEGIN);
}

void core_amend_window(struct core *core, uint32_t number)
{
	struct window window = { .number = number,
				 .result = { .has_latency = true, .amends = true } };

	core_send_window(core, &window, RESULT_WINDOW);
}

void core_remember_window(struct core *core)
{
	struct past_window window = { { core->sent_ns, core->clock.now_ns }, core->window->number };
	size_t half = core->past_count / 2;

	core->sent_ns = core->clock.now_ns;
	if (!window.number || !core->clock.counting)
		return;
	if (half && core->past[half - 1].span.to_ns + HINDSIGHT_NS < core->sent_ns) {
		core->past_count -= half;
		memmove(core->past, core->past + half, core->past_count * sizeof(window));
	}
	if (results_check(&core->results,
			  array_reserve(&core->past, &core->past_capacity, core->past_count + 1)))
		core->past[core->past_count++] = window;
}
