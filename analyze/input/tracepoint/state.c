// SPDX-License-Identifier: Apache-2.0
#include "analyze/input/tracepoint/state.h"

#include <stdlib.h>
#include <string.h>

#define STATE_FIELD "REC->prev_state"
#define MAX_DEPTH 32

/* Since 4.14 a task reports one of eight states, and a preemption is the bit above them. */
#define REPORT_MASK 0xff
#define REPORT_PREEMPTED 0x100
#define REPORT_DEAD 0x30
#define INDEX_PREEMPTED 0x1000
#define INDEX_DEAD 5
#define INDEX_ZOMBIE 6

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

/* From a table such as { 1, "S" }, { 64, "x" }. */
static uint64_t dead_bits(const char *table)
{
	struct expression e = { .at = strchrnul(table, '{') };
	uint64_t dead = 0;

	while (take(&e, "{")) {
		uint64_t bits = evaluate(&e, 0);

		if (!e.failed && take(&e, ",") &&
		    (take(&e, "\"X\"") || take(&e, "\"Z\"") || take(&e, "\"x\"")))
			dead |= bits;
		e.at = strchrnul(e.at, '}');
		if (!take(&e, "}") || !take(&e, ","))
			break;
	}
	return dead;
}

void state_rule_init(struct state_rule *rule, const char *print_fmt)
{
	const char *table = NULL;

	*rule = (struct state_rule){ .encoding = STATES_UNSTATED };
	if (print_fmt)
		table = find_test(print_fmt, "__print_flags", &rule->mask);
	if (!table || !strstr(table, "\"R\""))
		return;
	find_test(table, "\"+\"", &rule->preempted);
	rule->dead = dead_bits(table);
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

static enum switch_state apply_shifted(uint64_t state)
{
	if (state <= 1)
		return SWITCH_RUNNABLE;
	/* An idle kernel thread's bit has moved onto the mark of a preemption. */
	if (state == REPORT_PREEMPTED)
		return SWITCH_AMBIGUOUS;
	return state >> 1 & REPORT_DEAD ? SWITCH_DEAD : SWITCH_ASLEEP;
}

static enum switch_state apply_unstated(uint64_t state)
{
	switch (state) {
	case 0:
	case 0x100:
	case 0x400:
	case 0x800:
	case 0x1000:
		return SWITCH_RUNNABLE;
	case 0x200: /* preempted up to 3.8, and parked after */
		return SWITCH_AMBIGUOUS;
	default: /* 0x40 is dead before 4.14 and parked after, and a dead task may pass as asleep */
		return state & REPORT_DEAD ? SWITCH_DEAD : SWITCH_ASLEEP;
	}
}

enum switch_state state_rule_apply(const struct state_rule *rule, uint64_t state)
{
	if (rule->encoding == STATES_SHIFTED || rule->suspected)
		return apply_shifted(state);
	if (rule->encoding == STATES_UNSTATED)
		return apply_unstated(state);
	if (!(state & rule->mask))
		return SWITCH_RUNNABLE;
	if (rule->encoding == STATES_INDEX)
		return state == INDEX_DEAD || state == INDEX_ZOMBIE ? SWITCH_DEAD : SWITCH_ASLEEP;
	return state & rule->dead ? SWITCH_DEAD : SWITCH_ASLEEP;
}
