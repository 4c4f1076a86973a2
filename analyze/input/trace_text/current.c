// SPDX-License-Identifier: Apache-2.0
#include "analyze/input/trace_text/current.h"

#include "analyze/input/io/scan.h"
#include "analyze/input/tracepoint/waker.h"
#include "format/base/limits.h"

#define FLAG_INTERRUPT 2 /* which letter of the flags tells */
#define FLAGS_SINCE_5_15 5

struct current_thread {
	bool is_known;
	uint32_t tid;
	uint32_t tgid; /* or 0 */
};

/* These read backwards from *@end, and no further than @start. */

static inline bool back_over(const char *start, const char **end, char letter)
{
	bool found = *end > start && (*end)[-1] == letter;

	*end -= found;
	return found;
}

static inline void back_over_blanks(const char *start, const char **end)
{
	while (*end > start && is_blank((*end)[-1]))
		--*end;
}

static inline bool back_over_tid(const char *start, const char **end, uint32_t *out)
{
	const char *from = *end;
	uint64_t value;

	while (*end > start && is_digit((*end)[-1]))
		--*end;
	if (*end == from || !scan_uint(&(const char *){ *end }, &value) || value >= LIMIT_TID)
		return false;
	*out = (uint32_t)value;
	return true;
}

/* "name-TID", "name-TID ( TGID)", or perf's "name TID" and "name TGID/TID". */
static struct current_thread find_current(const struct trace_line *line)
{
	const char *start = line->text, *end = line->cpu_column;
	struct current_thread current = { 0 };

	back_over_blanks(start, &end);
	if (back_over(start, &end, ')')) {
		back_over_tid(start, &end, &current.tgid);
		while (end > start && (end[-1] == '(' || end[-1] == '-' || is_blank(end[-1])))
			end--;
	}
	current.is_known = back_over_tid(start, &end, &current.tid);
	if (current.is_known && back_over(start, &end, '/'))
		back_over_tid(start, &end, &current.tgid);
	return current;
}

static inline bool is_flag(char c)
{
	static const bool letters[UINT8_MAX + 1] = {
		['.'] = true, ['D'] = true, ['X'] = true, ['B'] = true, ['n'] = true,
		['N'] = true, ['p'] = true, ['l'] = true, ['L'] = true, ['z'] = true,
		['Z'] = true, ['h'] = true, ['H'] = true, ['s'] = true,
	};

	return letters[(uint8_t)c] || is_digit(c) || (c >= 'a' && c <= 'f');
}

static unsigned int context_of(const struct trace_line *line)
{
	size_t count = 0;

	while (line->flags && is_flag(line->flags[count]))
		count++;
	if (count <= FLAG_INTERRUPT)
		return WAKE_UNTOLD;
	switch (line->flags[FLAG_INTERRUPT]) {
	case 'h':
	case 'H':
	case 'z':
	case 'Z':
		return WAKE_IN_HARDIRQ;
	case 's':
		return WAKE_IN_SOFTIRQ | (count < FLAGS_SINCE_5_15 ? WAKE_SOFTIRQ_IS_VAGUE : 0);
	default:
		return scan_text(&(const char *){ line->text }, "migration/") ?
			       WAKE_IN_MIGRATION_THREAD :
			       0;
	}
}

static uint32_t find_waker(const struct trace_line *line, const struct event *event, uint32_t tid)
{
	bool never_relayed = event->state == WAKEUP_WAKING || event->state == WAKEUP_NEW;
	bool on_target = event->target_cpu == event->cpu || event->target_cpu == CPU_UNKNOWN;
	unsigned int context = context_of(line);

	return waker_of(context | (never_relayed ? WAKE_NEVER_RELAYED : 0), tid, on_target);
}

void trace_line_add_current(const struct trace_line *line, struct sched_item *item)
{
	struct current_thread current = find_current(line);
	struct event *event = &item->event;

	if (current.is_known && event->type == EVENT_SWITCH && current.tid == event->tid)
		item->tgid = current.tgid;
	else if (current.is_known && event->type == EVENT_WAKEUP)
		event->waker = find_waker(line, event, current.tid);
}
