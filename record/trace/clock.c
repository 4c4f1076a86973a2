// SPDX-License-Identifier: Apache-2.0
#include "record/trace/clock.h"

#include <sys/mman.h>
#include <unistd.h>

#include "format/base/error.h"

#define TRIES 8
/* An error is closed over this long, twice the time between measurements, which damps noise. */
#define HORIZON_NS 2e9
/* Bounds what bending can do to a duration. */
#define MAX_SKEW 0.005
#define MAX_ERROR_NS ((double)TRACE_CLOCK_MAX_ERROR_NS)

struct stamp_sample {
	struct perf_event_header header;
	uint64_t time_ns;
};

/* Brackets one page fault, which perf stamps. Returns the bracket's width, or UINT64_MAX. */
static uint64_t bracket_fault(struct kernel *kernel, int fd, struct perf_event_mmap_page *ring,
			      volatile char *fresh_page, struct clock_pair *out)
{
	size_t page = (size_t)getpagesize();
	uint64_t head = __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE), before_ns, after_ns;
	struct stamp_sample sample;

	if (kernel->ioctl(kernel, fd, PERF_EVENT_IOC_ENABLE, 0) < 0)
		return UINT64_MAX;
	before_ns = kernel_now(kernel);
	*fresh_page = 1;
	after_ns = kernel_now(kernel);
	kernel->ioctl(kernel, fd, PERF_EVENT_IOC_DISABLE, 0);
	if (__atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE) != head + sizeof(sample) ||
	    head + sizeof(sample) > page)
		return UINT64_MAX;
	memcpy(&sample, (char *)ring + page + head, sizeof(sample));
	*out = (struct clock_pair){ sample.time_ns, before_ns + (after_ns - before_ns) / 2 };
	return after_ns - before_ns;
}

static int best_bracket(struct kernel *kernel, int fd, void *ring, struct clock_pair *out)
{
	size_t page = (size_t)getpagesize();
	char *pages = mmap(NULL, TRIES * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			   -1, 0);
	uint64_t best_ns = UINT64_MAX;

	if (pages == MAP_FAILED)
		return negative_errno();
	for (size_t i = 0; i < TRIES; i++) {
		struct clock_pair pair;
		uint64_t width_ns = bracket_fault(kernel, fd, ring, pages + i * page, &pair);

		if (width_ns < best_ns) {
			best_ns = width_ns;
			*out = pair;
		}
	}
	munmap(pages, TRIES * page);
	return best_ns == UINT64_MAX ? -ENODATA : 0;
}

int trace_clock_measure(struct kernel *kernel, struct clock_pair *out)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.config = PERF_COUNT_SW_PAGE_FAULTS,
					.sample_period = 1,
					.sample_type = PERF_SAMPLE_TIME,
					.disabled = 1 };
	size_t map_bytes = 2 * (size_t)getpagesize();
	int fd = kernel->perf_open(kernel, &attr, 0, -1, -1, 0), ret;
	void *ring;

	if (fd < 0)
		return fd;
	ret = kernel->mmap(kernel, fd, map_bytes, &ring);
	if (ret == 0) {
		ret = best_bracket(kernel, fd, ring, out);
		kernel->munmap(kernel, ring, map_bytes);
	}
	kernel->close(kernel, fd);
	return ret;
}

void trace_clock_reset(struct trace_clock *clock, struct clock_pair measured)
{
	clock->set = true;
	clock->first = measured;
	clock->previous = clock->current = (struct clock_line){ .knot = measured };
}

bool trace_clock_steer(struct trace_clock *clock, struct clock_pair measured)
{
	uint64_t mapped_ns = trace_clock_map(clock, measured.trace_ns);
	double error_ns = (double)(int64_t)(measured.mono_ns - mapped_ns);
	double trace_span_ns = (double)(int64_t)(measured.trace_ns - clock->first.trace_ns);
	double mono_span_ns = (double)(measured.mono_ns - clock->first.mono_ns);
	double skew = error_ns / HORIZON_NS;

	if (error_ns > MAX_ERROR_NS || error_ns < -MAX_ERROR_NS) {
		trace_clock_reset(clock, measured);
		return false;
	}
	if (measured.trace_ns <= clock->current.knot.trace_ns)
		return true;
	if (trace_span_ns >= HORIZON_NS / 4)
		skew += mono_span_ns / trace_span_ns - 1;
	clock->previous = clock->current;
	clock->current.knot = (struct clock_pair){ measured.trace_ns, mapped_ns };
	clock->current.skew = skew > MAX_SKEW ? MAX_SKEW : skew < -MAX_SKEW ? -MAX_SKEW : skew;
	return true;
}
