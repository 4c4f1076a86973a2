// SPDX-License-Identifier: Apache-2.0
/* The side band's ring on a kernel whose positions have 32 bits. */
#include "record/cgroups/sideband.h"

#include "tests/support/fake_kernel.h"
#include "tests/support/suite.h"

#define SAMPLES 3000

static uint32_t sightings;

static void sighted(struct sideband_listener *listener, uint64_t time_ns,
		    const struct record_sighting *sighting)
{
	(void)listener, (void)time_ns;
	ck_assert_uint_eq(sighting->tid, ++sightings);
}

START_TEST(each_record_is_read_once_as_the_position_wraps)
{
	static const char *const tracepoints[] = { "sched/sched_process_exit",
						   "sched/sched_process_exec",
						   "task/task_newtask" };
	struct sideband_listener listener = { .sighted = sighted };
	struct fake_kernel *fake = fake_kernel_new(1);
	struct sideband *sideband;
	struct fake_event *event;

	for (size_t i = 0; i < ARRAY_SIZE(tracepoints); i++)
		fake_kernel_put(fake, "300\n", "/tracing/events/%s/id", tracepoints[i]);
	sideband = sideband_new(&fake->kernel, "/tracing");
	event = fake_kernel_next_event(fake, NULL);
	event->ring->data_head = (1ULL << 32) - 2 * event->ring_bytes;
	sideband_drain(sideband, &listener);
	for (uint32_t tid = 1; tid <= SAMPLES; tid++) {
		uint32_t sample[6] = { tid, tid };
		uint64_t head;

		fake_kernel_emit(fake, event, PERF_RECORD_SAMPLE, sample, sizeof(sample));
		head = event->ring->data_head;
		event->ring->data_head = (uint32_t)head;
		sideband_drain(sideband, &listener);
		event->ring->data_head = head;
	}
	ck_assert_uint_eq(sightings, SAMPLES);
	sideband_free(sideband);
	fake_kernel_free(fake);
}
END_TEST

TEST_MAIN(each_record_is_read_once_as_the_position_wraps)
