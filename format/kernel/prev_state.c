// SPDX-License-Identifier: Apache-2.0
#include "format/kernel/prev_state.h"

#include <stdlib.h>
#include <string.h>

#define STATE_FIELD "REC->prev_state"
#define MAX_DEPTH 32

/* These bits have never moved. */
#define STATE_UNINTERRUPTIBLE 0x2
#define STATE_STOPPED_OR_TRACED 0xc
/* From 4.2 to 4.13. */
#define STATE_NO_LOAD 0x400

/* Since 4.14 a task reports one of eight states, and a preemption is the bit above them. */
#define REPORT_STATES 8
#define REPORT_MASK 0xff
#define REPORT_PREEMPTED 0x100
#define REPORT_DEAD 0x30
#define INDEX_PREEMPTED 0x1000

/* The kernel's macros reach the print fmt expanded to integer arithmetic. */
struct expression {
	const char *at;
	unsigned int depth;
	bool failed;
};

/* From the loosest to the tightest, as in C. */
static const struct {
	char text[3];
	unsigned int level;
} operators[] = { { "|", 0 }, { "&", 1 }, { "<<", 2 }, { ">>", 2 }, { "+", 3 }, { "-", 3 } };
#define LEVEL_ABOVE_AND 2

static bool take(struct expression *e, const char *token)
{
	e->at += strspn(e->at, " \t\n");
	if (strncmp(e->at, token, strlen(token)))
		return false;
	e->at += strlen(token);
	return true;
}

static uint64_t evaluate(struct expression *e, unsigned int level);

static uint64_t operand(struct expression *e)
{
	uint64_t value = 0;
	char *end;

	if (take(e, "(")) {
		if (++e->depth > MAX_DEPTH)
			e->failed = true;
		else
			value = evaluate(e, 0);
		e->depth--;
		e->failed |= !take(e, ")");
	} else if (*e->at >= '0' && *e->at <= '9') {
		value = strtoull(e->at, &end, 0);
		e->at = end + strspn(end, "uUlL");
	} else {
		e->failed = true;
	}
	return value;
}

static uint64_t operate(char sign, uint64_t a, uint64_t b)
{
	switch (sign) {
	case '|':
		return a | b;
	case '&':
		return a & b;
	case '<':
		return b < 64 ? a << b : 0;
	case '>':
		return b < 64 ? a >> b : 0;
	case '+':
		return a + b;
	default:
		return a - b;
	}
}

/* Takes operators of @level and tighter. */
static uint64_t evaluate(struct expression *e, unsigned int level)
{
	uint64_t value = operand(e);
	size_t i = 0;

	while (!e->failed && i < ARRAY_SIZE(operators)) {
		if (operators[i].level >= level && take(e, operators[i].text)) {
			value = operate(operators[i].text[0], value,
					evaluate(e, operators[i].level + 1));
			i = 0;
		} else {
			i++;
		}
	}
	return value;
}

/* Finds "REC->prev_state [& BITS] ? @outcome". Returns what follows it, or NULL. */
static const char *find_test(const char *print_fmt, const char *outcome, uint64_t *bits)
{
	for (const char *at = print_fmt; (at = strstr(at, STATE_FIELD));) {
		struct expression e = { .at = at += strlen(STATE_FIELD) };
		uint64_t value = take(&e, "&") ? evaluate(&e, LEVEL_ABOVE_AND) : UINT64_MAX;

		while (take(&e, ")"))
			;
		if (!e.failed && take(&e, "?") && take(&e, outcome)) {
			*bits = value;
			return e.at;
		}
	}
	return NULL;
}

/* The bits that a table such as { 1, "S" }, { 64, "x" } gives any of @letters. */
static uint64_t bits_of(const char *table, const char *letters)
{
	struct expression e = { .at = strchrnul(table, '{') };
	uint64_t found = 0;

	while (take(&e, "{")) {
		uint64_t bits = evaluate(&e, 0);

		if (!e.failed && take(&e, ",") && take(&e, "\"") && strspn(e.at, letters) == 1 &&
		    e.at[1] == '"')
			found |= bits;
		e.at = strchrnul(e.at, '}');
		if (!take(&e, "}") || !take(&e, ","))
			break;
	}
	return found;
}

void state_rule_init(struct state_rule *rule, const char *print_fmt)
{
	const char *table = NULL;

	*rule = (struct state_rule){ STATES_UNSTATED, .dead = REPORT_DEAD,
				     .no_load = STATE_NO_LOAD };
	if (print_fmt)
		table = find_test(print_fmt, "__print_flags", &rule->mask);
	if (!table || !strstr(table, "\"R\""))
		return;
	find_test(table, "\"+\"", &rule->preempted);
	rule->dead = bits_of(table, "XZx");
	rule->no_load = bits_of(table, "N");
	rule->encoding = rule->mask == REPORT_MASK && rule->preempted == INDEX_PREEMPTED ?
				 STATES_INDEX :
				 STATES_BITS;
	rule->settled = rule->preempted != REPORT_PREEMPTED;
}

bool state_release_is_shifted(const char *release)
{
	unsigned long minor, patch;
	char *end;

	if (strncmp(release, "4.", 2))
		return false;
	minor = strtoul(release + 2, &end, 10);
	patch = *end == '.' ? strtoul(end + 1, NULL, 10) : 0;
	return (minor == 14 && patch >= 64 && patch <= 101) || (minor >= 15 && minor <= 18) ||
	       (minor == 19 && patch <= 8);
}

void state_rule_observe(struct state_rule *rule, uint32_t tid, uint64_t state)
{
	if (rule->settled)
		return;
	/* The idle task never sleeps, and the shifted encoding has no 0. */
	if (tid == 0 && state == 1)
		rule->encoding = STATES_SHIFTED;
	else if (state != 0)
		return;
	rule->settled = true;
	rule->suspected = false;
}

/* For a task that has left its run queue. */
static enum switch_state apply_bits(const struct state_rule *rule, uint64_t state)
{
	if (state & rule->dead)
		return SWITCH_DEAD;
	if (state & STATE_STOPPED_OR_TRACED)
		return SWITCH_STOPPED;
	return state & STATE_UNINTERRUPTIBLE && !(state & rule->no_load) ? SWITCH_BLOCKED :
									   SWITCH_ASLEEP;
}

static enum switch_state apply_shifted(const struct state_rule *rule, uint64_t state)
{
	if (state == 1)
		return SWITCH_RUNNABLE;
	/*
	 * An idle kernel thread's bit has moved onto the mark of a preemption, which
	 * libtraceevent's plugin prints as it does 0.
	 */
	if (!state || state == REPORT_PREEMPTED)
		return SWITCH_AMBIGUOUS;
	return apply_bits(rule, state >> 1);
}

static enum switch_state apply_unstated(const struct state_rule *rule, uint64_t state)
{
	switch (state) {
	case 0:
		return SWITCH_RUNNABLE;
	case 0x100:
	case 0x400:
	case 0x800:
	case 0x1000:
		return SWITCH_PREEMPTED;
	case 0x200: /* preempted up to 3.8, and parked after */
		return SWITCH_AMBIGUOUS;
	default: /* 0x40 is dead before 4.14 and parked after, and a dead task may pass as asleep */
		return apply_bits(rule, state);
	}
}

enum switch_state state_rule_apply(const struct state_rule *rule, uint64_t state)
{
	if (rule->encoding == STATES_SHIFTED || rule->suspected)
		return apply_shifted(rule, state);
	if (rule->encoding == STATES_UNSTATED)
		return apply_unstated(rule, state);
	if (!(state & rule->mask))
		return state ? SWITCH_PREEMPTED : SWITCH_RUNNABLE;
	if (rule->encoding == STATES_INDEX)
		return state <= REPORT_STATES ? apply_bits(rule, 1U << (state - 1)) : SWITCH_ASLEEP;
	return apply_bits(rule, state);
}
