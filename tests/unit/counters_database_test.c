// SPDX-License-Identifier: Apache-2.0
/* Hardware counters from the kernel's double, through the recorder and the analyzer, to SQL. */
#include <getopt.h>

#include "analyze/cli/command.h"
#include "tests/support/counter_rig.h"
#include "tests/support/fake_host.h"
#include "tests/support/suite.h"

/* Records two windows of a second in /web, and returns the database. */
static sqlite3 *record_and_analyze(struct fake_host *host, const char *events)
{
	char *reel = (char *)test_path("run.reel"), *path = (char *)test_path("run.db");
	char *argv[] = { (char *)"analyze", (char *)"-q", reel, (char *)"-o", path, NULL };
	struct error err = { "" };
	char flags[256];
	sqlite3 *db;

	snprintf(flags, sizeof(flags), "-G /web --time 2s --sched off -e %s", events);
	assert_ok(fake_host_record(host, flags, reel, &err), err);
	fake_host_free(host);
	optind = 0; /* the recorder has used getopt */
	ck_assert_msg(cmd_analyze(ARRAY_SIZE(argv) - 1, argv, &err) == STATUS_OK, "%s", err.text);
	ck_assert_int_eq(sqlite3_open(path, &db), SQLITE_OK);
	return db;
}

static int append_row(void *ctx, int count, char **values, char **names)
{
	(void)names;
	for (int i = 0; i < count; i++) {
		const char *value = values[i] ? values[i] : "NULL";

		buf_put(ctx, value, strlen(value));
		buf_put_u8(ctx, i + 1 < count ? ' ' : '\n');
	}
	return 0;
}

static void assert_rows(sqlite3 *db, const char *sql, const char *expected)
{
	struct buf rows = { 0 };

	ck_assert_msg(sqlite3_exec(db, sql, append_row, &rows, NULL) == SQLITE_OK, "%s",
		      sqlite3_errmsg(db));
	buf_put_u8(&rows, 0);
	ck_assert_str_eq((char *)rows.data, expected);
	buf_done(&rows);
}

/* Each of 2 CPUs does 2 cycles and 3 instructions a nanosecond, and counts a quarter of them. */
START_TEST(scaled_counts_give_the_ipc)
{
	struct fake_host *host = fake_host_new(2);
	sqlite3 *db;

	host->fake->running_percent = 25;
	db = record_and_analyze(host, "cpu-cycles,instructions,task-clock");
	assert_rows(db,
		    "SELECT count(*), event, value, raw, enabled_ns, running_ns, status, scope "
		    "FROM counter_samples GROUP BY 2, 3, 4, 5, 6, 7, 8",
		    "2 cycles 4000000000 1000000000 2000000000 500000000 ok subtree\n"
		    "2 instructions 6000000000 1500000000 2000000000 500000000 ok subtree\n"
		    "2 task-clock 2000000000 2000000000 2000000000 2000000000 ok subtree\n");
	assert_rows(db, "SELECT ipc, cpus_used FROM cgroup_metrics WHERE cgroup = '/web'",
		    "1.5 2.0\n1.5 2.0\n");
	sqlite3_close(db);
}
END_TEST

START_TEST(without_a_pmu_there_is_no_value_and_no_ipc)
{
	struct fake_host *host = fake_host_new(2);
	sqlite3 *db;

	host->fake->hw_counters = 0;
	db = record_and_analyze(host, "cycles,instructions,cs");
	assert_rows(db, "SELECT DISTINCT event, value, status FROM counter_samples ORDER BY 1",
		    "context-switches 2000000 ok\n"
		    "cycles NULL not_supported\n"
		    "instructions NULL not_supported\n");
	assert_rows(db, "SELECT count(ipc) FROM cgroup_metrics", "0\n");
	sqlite3_close(db);
}
END_TEST

START_TEST(other_events_keep_their_spelling_scale_and_unit)
{
	struct fake_host *host = fake_host_new(2);
	sqlite3 *db;

	rig_put_pmu(host->fake, "bus", "type", "12");
	rig_put_pmu(host->fake, "bus", "events/reads", "config=1");
	rig_put_pmu(host->fake, "bus", "events/reads.scale", "6.103515625e-5");
	rig_put_pmu(host->fake, "bus", "events/reads.unit", "MiB");
	db = record_and_analyze(host, "bus/reads/,bus/config=1,config1=2/k,r1A8");
	assert_rows(db, "SELECT DISTINCT event, value, unit FROM counter_samples ORDER BY 1",
		    "bus/config=1,config1=2/k 2000000 \n"
		    "bus/reads/ 122.0703125 MiB\n"
		    "r1A8 2000000 \n");
	sqlite3_close(db);
}
END_TEST

TEST_MAIN(scaled_counts_give_the_ipc, without_a_pmu_there_is_no_value_and_no_ipc,
	  other_events_keep_their_spelling_scale_and_unit)
