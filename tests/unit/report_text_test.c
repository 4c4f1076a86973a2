// SPDX-License-Identifier: Apache-2.0
/* The parts of the report that need no database. */
#include <stdlib.h>

#include "analyze/output/text/layout.h"
#include "analyze/query/identity.h"
#include "tests/support/suite.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define UID "a1b2c3d4-0000-4000-8000-00000000cafe"
#define UNIT_UID "a1b2c3d4_0000_4000_8000_00000000cafe"

static void check_text(void (*fn)(struct buf *, const char *), const char *path, const char *want)
{
	struct buf text = { 0 };

	fn(&text, path);
	ck_assert_str_eq(said(&text), want ?: path);
	buf_done(&text);
}

START_TEST(paths_tell_their_owners)
{
	/* NULL stands for the path itself. */
	static const struct {
		const char *path, *owner, *shortened, *masked;
	} cases[] = {
		{ "/", "", NULL, NULL },
		{ "(unknown)", "", NULL, NULL },
		{ "/web/decade/podcast", "", NULL, NULL },
		{ "/a0123456789abcdefg", "", NULL, NULL },
		{ "/docker/" ID, "docker container " ID, "docker 0123456789ab", "/docker/*" },
		{ "/system.slice/docker-" ID ".scope/init.scope", "docker container " ID,
		  "docker 0123456789ab/init.scope", "/system.slice/docker-*.scope/init.scope" },
		{ "/machine.slice/libpod-" ID ".scope", "podman container " ID,
		  "podman 0123456789ab", "/machine.slice/libpod-*.scope" },
		{ "/mesos/" UID "/leaf", "mesos container " UID, "mesos a1b2c3d4-000/leaf",
		  "/mesos/*/leaf" },
		{ "/mesos/" UID "/mesos/task1", "mesos container task1", "mesos task1",
		  "/mesos/*/mesos/task1" },
		{ "/mesos/slave", "", NULL, NULL },
		{ "/kubepods/burstable/pod" UID, "pod " UID, "pod a1b2c3d4",
		  "/kubepods/burstable/pod*" },
		{ "/kubepods/pod" UID "/" ID, "pod " UID ", container " ID,
		  "pod a1b2c3d4/0123456789ab", "/kubepods/pod*/*" },
		{ "/kubepods.slice/kubepods-pod" UNIT_UID ".slice/cri-containerd-" ID ".scope",
		  "pod " UID ", containerd container " ID, "pod a1b2c3d4/0123456789ab",
		  "/kubepods.slice/kubepods-pod*.slice/cri-containerd-*.scope" },
		{ "/kubepods.slice/kubepods-pod" UNIT_UID ".slice/crio-" ID ".scope",
		  "pod " UID ", CRI-O container " ID, "pod a1b2c3d4/0123456789ab",
		  "/kubepods.slice/kubepods-pod*.slice/crio-*.scope" },
		{ "/system.slice/nginx.service/worker", "unit nginx.service", NULL, NULL },
		{ "/user.slice/user-1000.slice/session-7.scope", "unit session-7.scope", NULL,
		  "/user.slice/user-1000.slice/session-*.scope" },
		{ "/system.slice/run-u12.service", "unit run-u12.service", NULL,
		  "/system.slice/run-*.service" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		check_text(identity_describe, cases[i].path, cases[i].owner);
		check_text(identity_shorten, cases[i].path, cases[i].shortened);
		check_text(identity_mask, cases[i].path, cases[i].masked);
	}
}
END_TEST

START_TEST(a_share_is_never_rounded_to_all_or_nothing)
{
	ck_assert_str_eq(share_text(0, 0).s, "0%");
	ck_assert_str_eq(share_text(1, 1000).s, "<1%");
	ck_assert_str_eq(share_text(815, 1000).s, "82%");
	ck_assert_str_eq(share_text(999, 1000).s, ">99%");
	ck_assert_str_eq(share_text(UINT64_MAX, UINT64_MAX).s, "100%");
	ck_assert_str_eq(time_text(-1500001000, false).s, "-1.500001");
}
END_TEST

START_TEST(tables_fit_and_lose_no_character)
{
	static const char *const pieces[] = { "x", "7", " ", "\xc3\xa9", "\xe6\x97\xa5" };
	uint64_t seed = 1;

	for (int round = 0; round < 200; round++) {
		struct text_table table = { .align = "lrl" };
		size_t size, marks = 0;
		struct error err;
		char *text;
		FILE *out = open_memstream(&text, &size);

		for (int cell = 0; cell < 9; cell++) {
			for (uint64_t n = test_random(&seed) % (cell % 3 == 1 ? 9 : 250); n; n--) {
				const char *piece = pieces[test_random(&seed) % ARRAY_SIZE(pieces)];

				say(&table.cells, "%s", piece);
				marks += *piece == ' ' ? 0 : strlen(piece);
			}
			table_cells(&table, "");
		}
		assert_ok(table_finish(&table, out, &err), err);
		fclose(out);
		for (char *line = strtok(text, "\n"); line; line = strtok(NULL, "\n")) {
			/* Only a single word may pass the width. */
			ck_assert(text_width(line) <= layout_columns() ||
				  !strchr(line + strspn(line, " "), ' '));
			ck_assert_int_ne(*line & 0xc0, 0x80);
			for (; *line; line++)
				marks -= *line != ' ';
		}
		ck_assert_uint_eq(marks, 0);
		free(text);
	}
}
END_TEST

START_TEST(eliding_keeps_both_ends)
{
	struct buf text = { 0 };

	say_elided(&text, "abcdefghijklmnopqrstuvwxyz", 12);
	ck_assert_str_eq(said(&text), "abcd...wxyz");
	buf_done(&text);
}
END_TEST

TEST_MAIN(paths_tell_their_owners, a_share_is_never_rounded_to_all_or_nothing,
	  tables_fit_and_lose_no_character, eliding_keeps_both_ends)
