// SPDX-License-Identifier: Apache-2.0
#include "analyze/model/event_scope.h"

#include "tests/support/suite.h"

START_TEST(a_name_gives_its_event_and_scope)
{
	static const char *const cases[][4] = {
		{ "cycles", "cycles", "", "" },
		{ "cpu-cycles:ppu", "cycles", "", "u" },
		{ "instructions:ku", "instructions", "", "uk" },
		{ "task-clock:u", "task-clock", "", "" },
		{ "cpu/branch-instructions/u", "branches", "", "u" },
		{ "cpu_atom/cycles:u/", "cycles", "cpu_atom", "u" },
		{ "armv8_pmuv3_0/inst_retired/", "instructions", "armv8_pmuv3_0", "" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct event_scope scope = event_scope_of(cases[i][0]);

		ck_assert_pstr_eq(scope.generic, cases[i][1]);
		ck_assert_str_eq(scope.pmu, cases[i][2]);
		ck_assert_str_eq(scope.modes, cases[i][3]);
	}
}
END_TEST

START_TEST(other_events_are_not_generic)
{
	static const char *const names[] = {
		"arm_dsu_0/cycles/", "cpu/cycles,cmask=1/", "cycles:wait", "r003c", "", "cpu/", "/",
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		ck_assert_pstr_eq(event_scope_of(names[i]).generic, NULL);
}
END_TEST

TEST_MAIN(a_name_gives_its_event_and_scope, other_events_are_not_generic)
