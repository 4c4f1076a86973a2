// SPDX-License-Identifier: Apache-2.0
/*
 * A thread can give itself any name of up to 15 bytes, such as "a-1 [2] 3.4: b" or "x pid=1".
 * So nothing is split at spaces: each number is found by the text on both sides of it, and where
 * a name could imitate that, by its last occurrence.
 */
#include "analyze/input/trace_text/line.h"

#include <stdlib.h>

#include "analyze/input/io/scan.h"
#include "format/base/limits.h"

struct sched_syntax {
	const char *name;
	uint8_t type;
	uint8_t state;
	bool (*decode)(const char *at, struct names *names, struct sched_item *item);
	const char *fault;
};

struct named_tid {
	uint32_t tid;
	uint32_t name;
	uint8_t prio;
};

static inline bool scan_below(const char **at, uint32_t limit, uint32_t *out)
{
	uint64_t value;

	if (!scan_uint(at, &value) || value >= limit)
		return false;
	*out = (uint32_t)value;
	return true;
}

/* Finds @key, and reads the number after it. */
static bool find_number(const char *at, const char *key, uint32_t limit, uint32_t *out)
{
	at = strstr(at, key);
	return at && scan_text(&at, key) && scan_below(&at, limit, out);
}

/* Scans "NAME<before>TID<after>". No @before may start within such a match. */
static inline __attribute__((always_inline)) bool scan_thread(const char **at, const char *before,
							      const char *after,
							      struct names *names,
							      struct named_tid *thread)
{
	const char *name = *at, *name_end = NULL;

	for (const char *mark = name; *mark && !(name_end && mark - name >= NAME_BYTES); mark++) {
		const char *next = mark;
		uint32_t tid;

		if (scan_text(&next, before) && scan_below(&next, LIMIT_TID, &tid) &&
		    scan_text(&next, after) &&
		    !(name_end && memmem(name_end, (size_t)(mark - name_end), " ==> ", 5))) {
			thread->tid = tid;
			name_end = mark;
			*at = next;
			mark = next - 1;
		}
	}
	if (name_end)
		thread->name = names_intern(names, name, (size_t)(name_end - name));
	return name_end != NULL;
}

static bool scan_priority(const char **at, struct named_tid *thread)
{
	int sign = scan_text(at, "-") ? -1 : 1;
	uint64_t priority;

	if (!scan_uint(at, &priority))
		return false;
	thread->prio = prio_from_kernel(sign * (int64_t)min_u64(priority, INT32_MAX));
	return true;
}

/* Scans "comm=NAME pid=TID prio=N" or "NAME:TID [N]", which 2.6.32 starts with "task ". */
static bool scan_subject(const char **at, struct names *names, struct sched_item *item)
{
	const char *next = *at;
	struct named_tid thread = { 0 };

	if (!scan_text(&next, "comm=") || !scan_thread(&next, " pid=", " prio=", names, &thread) ||
	    !scan_priority(&next, &thread)) {
		next = *at;
		if (!strstr(next, " CPU:"))
			scan_text(&next, "task ");
		if (!scan_thread(&next, ":", " [", names, &thread) ||
		    !scan_priority(&next, &thread) || !scan_text(&next, "]"))
			return false;
	}
	*at = next;
	item->event.tid = thread.tid;
	item->event.name = thread.name;
	return true;
}

static bool is_state_letter(char c)
{
	return (c >= 'A' && c <= 'Z') || c == 't' || c == 'x' || c == 'n' || c == '|' || c == '+';
}

/* The bits that Linux has reported since 4.14, for what any kernel prints, such as "D|K". */
static uint64_t bits_of_letters(const char *letters, size_t length)
{
	static const char reported[] = "SDTtXZPI";
	const char *letter = strchr(reported, *letters);

	if (letters[length - 1] == '+')
		return 1 << strlen(reported);
	if (*letters == 'R' && length == 1)
		return 0;
	if (*letters == 'x')
		letter = strchr(reported, 'Z');
	else if (!letter || memchr(letters, 'N', length) || memmem(letters, length, "0x400", 5))
		letter = strchr(reported, 'I');
	return 1 << (letter - reported);
}

static bool scan_state(const char **at, struct sched_item *item)
{
	const char *start = *at;
	uint64_t bits = 0;

	if (scan_text(at, "0x") && is_digit(**at)) {
		char *end;

		bits = strtoull(start, &end, 16);
		*at = end;
	} else if (!scan_uint(at, &bits) && is_state_letter(*start)) {
		/* Bits without a letter follow in hex, as in "D|0x400". */
		*at += strcspn(*at, " )");
		bits = bits_of_letters(start, (size_t)(*at - start));
	}
	item_set_prev_state(item, bits);
	return *at != start;
}

static bool scan_keyed_switch(const char *at, struct names *names, struct named_tid *prev,
			      struct sched_item *item, struct named_tid *next)
{
	if (!scan_text(&at, "prev_comm=") ||
	    !scan_thread(&at, " prev_pid=", " prev_prio=", names, prev) ||
	    !scan_priority(&at, prev) || !scan_text(&at, " prev_state=") || !scan_state(&at, item))
		return false;
	if (!scan_text(&at, " ==> next_comm=")) {
		at = strstr(at, " next_comm=");
		if (!at)
			return false;
		at += strlen(" next_comm=");
	}
	if (!scan_thread(&at, " next_pid=", " next_prio=", names, next))
		return false;
	scan_priority(&at, next);
	return true;
}

/* "task A:1 [120] (S) ==> B:2 [120]", or without "task" and the parentheses. */
static bool scan_short_switch(const char *at, struct names *names, struct named_tid *prev,
			      struct sched_item *item, struct named_tid *next)
{
	if (strstr(at, ") ==> "))
		scan_text(&at, "task ");
	if (!scan_thread(&at, ":", " [", names, prev) || !scan_priority(&at, prev) ||
	    !scan_text(&at, "] "))
		return false;
	scan_text(&at, "(");
	if (!scan_state(&at, item))
		return false;
	scan_text(&at, ")");
	if (!scan_text(&at, " ==> ") || !scan_thread(&at, ":", " [", names, next))
		return false;
	scan_priority(&at, next);
	return true;
}

static bool decode_switch(const char *at, struct names *names, struct sched_item *item)
{
	struct named_tid prev = { 0 }, next = { 0 };

	if (!scan_keyed_switch(at, names, &prev, item, &next) &&
	    !scan_short_switch(at, names, &prev, item, &next))
		return false;
	item->event.tid = prev.tid;
	item->event.name = prev.name;
	item->event.other_tid = next.tid;
	item->event.next_name = next.name;
	item->event.prio = prev.prio;
	item->event.next_prio = next.prio;
	return true;
}

static bool decode_wakeup(const char *at, struct names *names, struct sched_item *item)
{
	if (!scan_subject(&at, names, item))
		return false;
	if (scan_text(&at, " success=0") && item->event.state == WAKEUP_PLAIN)
		item->event.state = WAKEUP_QUEUED;
	if (scan_text(&at, " target_cpu=") && scan_below(&at, LIMIT_CPUS, &item->event.other_tid))
		return true;
	if (!find_number(at, "cpu=", LIMIT_CPUS, &item->event.other_tid) &&
	    !find_number(at, " CPU:", LIMIT_CPUS, &item->event.other_tid) &&
	    !find_number(at, " [", LIMIT_CPUS, &item->event.other_tid))
		item->event.other_tid = CPU_UNKNOWN;
	return true;
}

static bool decode_migrate(const char *at, struct names *names, struct sched_item *item)
{
	return scan_subject(&at, names, item) &&
	       (find_number(at, " dest_cpu=", LIMIT_CPUS, &item->event.other_tid) ||
		find_number(at, " to: ", LIMIT_CPUS, &item->event.other_tid));
}

static bool decode_fork(const char *at, struct names *names, struct sched_item *item)
{
	static const char *const forms[][4] = {
		{ "comm=", " pid=", " child_comm=", " child_pid=" },
		{ "parent_comm=", " parent_pid=", " child_comm=", " child_pid=" },
		{ "parent ", ":", "  child ", ":" },
	};
	struct named_tid parent = { 0 }, child = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
		if (!scan_text(&at, forms[i][0]))
			continue;
		if (!scan_thread(&at, forms[i][1], forms[i][2], names, &parent) ||
		    !scan_thread(&at, forms[i][3], "", names, &child))
			return false;
		item->event.tid = child.tid;
		item->event.name = child.name;
		item->event.other_tid = parent.tid;
		return true;
	}
	return false;
}

static bool decode_exec(const char *at, struct names *names, struct sched_item *item)
{
	bool found = false;

	(void)names;
	while ((at = strstr(at, " pid=")) != NULL && scan_text(&at, " pid="))
		found = scan_below(&at, LIMIT_TID, &item->event.tid) &&
			scan_text(&at, " old_pid=") &&
			scan_below(&at, LIMIT_TID, &item->event.other_tid);
	return found;
}

static bool decode_exit(const char *at, struct names *names, struct sched_item *item)
{
	return scan_subject(&at, names, item);
}

/* Android's "pid=7 iowait=1 caller=io_schedule+0x1c/0x40". */
static bool decode_blocked(const char *at, struct names *names, struct sched_item *item)
{
	uint32_t iowait;

	if (!scan_text(&at, "pid=") || !scan_below(&at, LIMIT_TID, &item->event.tid))
		return false;
	if (find_number(at, "wait=", 2, &iowait))
		item->event.state = iowait ? BLOCKED_IO_YES : BLOCKED_IO_NO;
	at = strstr(at, " caller=");
	/* Without symbols it is an address. */
	if (at && scan_text(&at, " caller=") && !is_digit(*at) && strchr(at, '+'))
		item->event.name = names_intern_function(names, at, strcspn(at, "+"));
	return true;
}

static const struct sched_syntax syntaxes[] = {
	{ "switch", EVENT_SWITCH, 0, decode_switch,
	  "sched_switch lacks a valid previous thread, state or next thread" },
	{ "wakeup", EVENT_WAKEUP, WAKEUP_PLAIN, decode_wakeup,
	  "sched_wakeup lacks a valid thread" },
	{ "waking", EVENT_WAKEUP, WAKEUP_WAKING, decode_wakeup,
	  "sched_waking lacks a valid thread" },
	{ "wakeup_new", EVENT_WAKEUP, WAKEUP_NEW, decode_wakeup,
	  "sched_wakeup_new lacks a valid thread" },
	{ "migrate_task", EVENT_MIGRATE, 0, decode_migrate,
	  "sched_migrate_task lacks a valid thread or CPU" },
	{ "process_fork", EVENT_FORK, 0, decode_fork,
	  "sched_process_fork lacks a valid parent or child" },
	{ "process_exec", EVENT_EXEC, 0, decode_exec,
	  "sched_process_exec lacks a valid pid or old_pid" },
	{ "process_exit", EVENT_EXIT, 0, decode_exit, "sched_process_exit lacks a valid thread" },
	{ "blocked_reason", EVENT_BLOCKED, 0, decode_blocked,
	  "sched_blocked_reason lacks a valid pid" },
};

const char *trace_line_decode(const struct trace_line *line, struct names *names,
			      struct sched_item *item)
{
	const struct sched_syntax *syntax = line->sched;

	*item = (struct sched_item){ .event = { .time_ns = line->time_ns,
						.type = syntax->type,
						.state = syntax->state,
						.cpu = line->cpu } };
	return syntax->decode(line->fields, names, item) ? NULL : syntax->fault;
}

static const char *skip_word(const char *at)
{
	while (*at && !is_blank(*at))
		at++;
	return at;
}

static void find_event(struct trace_line *line)
{
	const char *at = line->rest;

	line->sched = NULL;
	line->period = 0;
	if (*at == '(') /* trace-cmd report --ts-diff */
		at = skip_blanks(at + strspn(at, "(+) " DIGITS));
	if (scan_uint(&at, &line->period))
		at = skip_blanks(at);
	scan_text(&at, "sched:");
	if (!scan_text(&at, "sched_"))
		return;
#pragma GCC unroll 9
	for (size_t i = 0; i < ARRAY_SIZE(syntaxes); i++) {
		const char *end = at;

		if (scan_text(&end, syntaxes[i].name) && (*end == ':' || *end == '/')) {
			line->sched = &syntaxes[i];
			at = end;
			break;
		}
	}
	/* perf adds any terms and modifiers, as in "sched_switch/period=1/k:". */
	line->fields = skip_blanks(skip_word(at));
	/* libtraceevent then prints the raw fields, which do as well. */
	scan_text(&line->fields, "[FAILED TO PARSE] ");
}

/* "12.345678:", or the latency format's "345us+:". */
static bool scan_time(const char **at, uint64_t *out_ns)
{
	const char *next = *at;

	if (!scan_seconds(&next, out_ns)) {
		if (!scan_uint(&next, out_ns) || *out_ns >= LIMIT_TIME_NS / NS_PER_US ||
		    !scan_text(&next, "us") || !*next++)
			return false;
		*out_ns *= NS_PER_US;
	}
	if (*next != ':')
		return false;
	*at = next + 1;
	return true;
}

/* Reads what follows the CPU: up to two columns of flags, the time and the event's name. */
static bool split_after_cpu(const char *at, uint32_t cpu, struct trace_line *line)
{
	uint64_t time_ns;
	const char *flags = NULL;

	at = skip_blanks(at);
	for (int columns = 0; !scan_time(&at, &time_ns); columns++) {
		if (columns == 2)
			return false;
		flags = flags ?: at;
		at = skip_blanks(skip_word(at));
	}
	line->flags = flags;
	line->time_ns = time_ns;
	line->cpu = (uint16_t)cpu;
	line->rest = skip_blanks(at);
	find_event(line);
	return true;
}

/* The latency format has "NAME-TID  3d..2  345us : ", with no brackets around the CPU. */
static bool split_latency_format(const char *text, struct trace_line *line)
{
	for (const char *at = text; (at = strchr(at, '-')) != NULL;) {
		const char *column;
		uint32_t tid, cpu;

		at++;
		if (!scan_below(&at, LIMIT_TID, &tid) || *at != ' ')
			continue;
		column = at = skip_blanks(at);
		if (scan_below(&at, LIMIT_CPUS, &cpu) && strspn(at, ".dDXbBnNplLzZhHs") >= 3 &&
		    split_after_cpu(at, cpu, line)) {
			line->cpu_column = column;
			return true;
		}
	}
	return false;
}

bool trace_line_split(const char *text, struct trace_line *line)
{
	bool found = false;

	line->text = text = skip_blanks(text);
	for (const char *at = text; (at = strchr(at, '[')) != NULL;) {
		const char *column = at++;
		uint32_t cpu;

		if (!scan_below(&at, LIMIT_CPUS, &cpu) || !scan_text(&at, "]") ||
		    !split_after_cpu(at, cpu, line))
			continue;
		found = true;
		line->cpu_column = column;
		/* What ends this early may have been the thread's name. */
		if (line->sched || line->rest - text > NAME_BYTES + 1)
			break;
	}
	return found || split_latency_format(text, line);
}
