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
