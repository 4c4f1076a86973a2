// SPDX-License-Identifier: Apache-2.0
/*
 * The whole recorder on a fake host, with each allocation and each call on its output failing in
 * turn. session_test does the same for the calls that go through the kernel interface.
 */
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "format/base/intmap.h"
#include "tests/faults/fault.h"
#include "tests/support/playback.h"
#include "tests/support/suite.h"

#define MAX_CALLS 20000
#define RECORD_TYPES 32

/* What a run recorded, and whether it admits to anything missing. */
struct tally {
	struct {
		uint64_t records[RECORD_TYPES];
		uint64_t cgroups;
		uint64_t statuses;
		uint64_t counted;
		uint64_t members;
		uint64_t events;
		uint64_t vouched_ns;
	} content;
	uint64_t admissions;
};

struct scenario {
	const char *flags;
	const char *target;
	unsigned int lacks;
};

static struct fault_call calls[MAX_CALLS];
static size_t call_count;

static void note_call(const struct fault_call *call)
{
	if (call_count < MAX_CALLS)
		calls[call_count++] = *call;
}

static void tally_record(struct tally *tally, const struct record *record)
{
	/* A cgroup that is found a moment later is stated once more or less, at no cost. */
	if (record->type == RECORD_CGROUP)
		tally->content.cgroups = max_u64(tally->content.cgroups, record->cgroup.id);
	else
		tally->content.records[record->type % RECORD_TYPES]++;
	if (record->type == RECORD_ERROR && record->error.errnum == (uint32_t)fault_errno())
		tally->admissions++;
	if (record->type == RECORD_MEMBERS)
		tally->content.members += record->members.count;
	if (record->type != RECORD_COUNTS)
		return;
	tally->content.statuses += record->counts.status;
	for (uint32_t i = 0; i < record->counts.count; i++)
		tally->content.counted += record->counts.readings[i].value;
}

static struct tally tally_of(const struct playback *playback)
{
	struct tally tally = { .content = { .events = playback->events,
					    .vouched_ns = playback->vouched_ns },
			       .admissions = playback->loss_count };
	uint64_t state_seq = 0, trace_seq = 0, lasts = 0;

	for (size_t i = 0; i < playback->chunk_count; i++) {
		const struct chunk_header *chunk = &playback->chunks[i];
		uint64_t *seq = chunk->kind == CHUNK_STATE ? &state_seq : &trace_seq;

		if (chunk->kind == CHUNK_INDEX)
			continue;
		tally.admissions += chunk->seq != *seq || chunk->flags & CHUNK_AFTER_DROP;
		*seq = chunk->seq + 1;
		lasts += !!(chunk->flags & CHUNK_LAST);
		for (size_t j = 0; j < playback->lists[i].count; j++)
			tally_record(&tally, &playback->lists[i].records[j]);
	}
	tally.admissions += lasts != 2;
	return tally;
}

/* Reads what was written, which must be sound however the run ended, and removes it. */
static struct tally collect(struct fake_host *host, const char *pattern)
{
	struct playback *playback;
	struct tally tally = { 0 };
	glob_t found;

	if (glob(pattern, 0, NULL, &found))
		return tally;
	playback = playback_new(host, pattern);
	playback_check_trace(playback, 0);
	tally = tally_of(playback);
	playback_free(playback);
	for (size_t i = 0; i < found.gl_pathc; i++)
		ck_assert_int_eq(unlink(found.gl_pathv[i]), 0);
	globfree(&found);
	return tally;
}

static int record(struct fake_host *host, const struct scenario *scenario, struct error *err)
{
	host->switch_count = host->rings[0].head = host->rings[0].tail = 0;
	/* Each run meets the load at the same point of its period. */
	fake_kernel_advance(host->fake, NS_PER_S - host->fake->now_ns % NS_PER_S);
	return fake_host_record(host, scenario->flags, test_path("%s", scenario->target), err);
}

static bool is_wanted(struct intmap *places, const struct fault_call *call)
{
	const char *setting = getenv("PERFREEL_FAULTS");
	uint64_t place = 0;

	for (size_t i = 0; i < FAULT_FRAMES; i++)
		place = (place * 1000003 + call->callers[i]) & INT64_MAX;
	if (intmap_find(places, place))
		return setting && !strcmp(setting, "all");
	return intmap_obtain(places, place);
}

/* A run that meets a fault fails and says why, or admits to a loss, or has lost nothing. */
static void sweep(const struct scenario *scenario)
{
	const char *pattern = test_path("%s*.reel", strchr(scenario->target, '/') ? "*/" : "");
	struct fake_host *host = fake_host_new(1);
	size_t descriptors, refused = 0, admitted = 0;
	struct intmap places = { 0 };
	struct tally whole;
	struct error err;

	host->fake->lacks = scenario->lacks;
	fake_kernel_put(host->fake, "1\n", "/sys/fs/cgroup/cgroup.procs");
	fake_kernel_put(host->fake, "50000 100000\n", "/sys/fs/cgroup/web/cpu.max");
	fake_kernel_put(host->fake, "nr_periods 1\nnr_throttled 1\nthrottled_usec 5\n",
			"/sys/fs/cgroup/web/cpu.stat");
	fake_host_load(host, 100 * NS_PER_MS);
	fault_census(note_call);
	assert_ok(record(host, scenario, &err), err);
	fault_disarm();
	whole = collect(host, pattern);
	descriptors = fault_open_descriptors();
	ck_assert(call_count > 50 && call_count < MAX_CALLS);
	for (const struct fault_call *call = calls; call < calls + call_count; call++) {
		const char *wrong = NULL;
		struct tally tally;
		int ret;

		if (!is_wanted(&places, call))
			continue;
		err.text[0] = '\0';
		fault_arm(FAULT_ONCE, call->thread, call->nth);
		ret = record(host, scenario, &err);
		fault_disarm();
		tally = collect(host, pattern);
		refused += ret < 0;
		admitted += tally.admissions > whole.admissions;
		if (fault_live_blocks() || host->fake->mapped_bytes ||
		    fault_open_descriptors() != descriptors)
			wrong = "a leak";
		else if (ret < 0 && !strstr(err.text, "memory") &&
			 !strstr(err.text, strerror(-ret)))
			wrong = err.text;
		else if (!ret && tally.admissions <= whole.admissions &&
			 memcmp(&tally.content, &whole.content, sizeof(tally.content)) != 0)
			wrong = "a silent difference";
		ck_assert_msg(!wrong, "%s after %s failed at %#zx, called from %#zx", wrong,
			      call->name, (size_t)call->callers[0], (size_t)call->callers[1]);
	}
	ck_assert(refused && admitted);
	intmap_done(&places);
	fake_host_free(host);
}

START_TEST(into_a_file_through_tracefs)
{
	sweep(&(struct scenario){ "-e {cycles,instructions},cs -m 4K --time 2.2s --source tracefs",
				  "out.reel", 0 });
}
END_TEST

START_TEST(into_a_folder_through_perf_on_an_old_kernel)
{
	sweep(&(struct scenario){ "-G /w* -G /batch -m 4K --interval 2s --window 1.2s --time 4.2s "
				  "--rotate 2s --source perf",
				  "reels/", FAKE_LACKS_EL6 });
}
END_TEST

START_TEST(without_cgroup_events)
{
	sweep(&(struct scenario){ "-G /web -e cs -m 4K --time 2.2s --source perf", "out.reel",
				  FAKE_LACKS_2_6_32 });
}
END_TEST

TEST_MAIN(into_a_file_through_tracefs, into_a_folder_through_perf_on_an_old_kernel,
	  without_cgroup_events)
