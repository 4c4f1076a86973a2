// SPDX-License-Identifier: Apache-2.0
#include "analyze/model/rule.h"

#include "tests/support/suite.h"

static bool holds(const struct rule *rule, double before, double after)
{
	for (const struct condition *at = rule->conditions; at < rule->conditions + rule->count;
	     at++)
		if (!condition_holds(at, limit_subject(at->kind, before, after)))
			return false;
	return true;
}

START_TEST(rules_trip_past_their_limits)
{
	static const struct {
		const char *text;
		double before, holds, trips;
	} cases[] = {
		{ "p99>+20%", 1000, 1200, 1201 },
		{ "p99 > +20 %", 0, 0, 1 },
		{ "ipc<-10%", 2, 1.81, 1.79 },
		{ "max>+2ms", 5e6, 7e6, 7e6 + 1 },
		{ "mean<-1us", 5000, 4000, 3999 },
		{ "p50>1.5ms", 9e9, 1.5e6, 1.6e6 },
		{ "cpu>0.5", 0, 0.5, 0.6 },
		{ "cpu/a=1,b=2/>+10", 5, 15, 16 },
		{ "p99>+20% and +2ms", 1e6, 3e6, 3e6 + 1 },
		{ "p99>+20% AND p99>+2ms", 1e8, 1.2e8, 1.21e8 },
		{ "max>1ms&&<2ms", 0, 2e6, 1.5e6 },
		{ "demand>1 and cpu/a=1,b=2/<3", 0, 3, 2 },
	};
	static const char *const bad[] = { "",		 "p99",
					   ">+1%",	 "p99>",
					   "p99>20%",	 "p99>+5",
					   "waits>1ms",	 "p99>=1s",
					   "cpu>.",	 "cpu>1.2.3",
					   "p99>1s and", "p99>1s and 5",
					   "and p99>1s", "p99>1s and 2s and 3s and 4s and 5s" };
	struct error err;
	struct rule rule;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const char *text = cases[i].text;

		assert_ok(rule_parse(&rule, &text, &err), err);
		ck_assert_str_eq(text, "");
		ck_assert_msg(!holds(&rule, cases[i].before, cases[i].holds), "%s", rule.text);
		ck_assert_msg(holds(&rule, cases[i].before, cases[i].trips), "%s", rule.text);
	}
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		const char *text = bad[i];

		ck_assert_msg(rule_parse(&rule, &text, &err) == -EINVAL, "%s", bad[i]);
	}
}
END_TEST

START_TEST(a_comma_ends_a_rule)
{
	const char *text = "p99 > +20% & +2ms,cpu-cycles>1";
	struct error err;
	struct rule rule;

	assert_ok(rule_parse(&rule, &text, &err), err);
	ck_assert_str_eq(rule.text, "p99>+20% and +2ms");
	assert_ok(rule_parse(&rule, &text, &err), err);
	ck_assert_str_eq(rule.conditions[0].metric, "cycles");
}
END_TEST

TEST_MAIN(rules_trip_past_their_limits, a_comma_ends_a_rule)
