// SPDX-License-Identifier: Apache-2.0
#include "tests/support/fake_perf.h"

#include <unistd.h>

#include "tests/support/suite.h"

static bool is_hardware(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE ||
	       attr->type == PERF_TYPE_RAW;
}

static bool is_topdown_metric(const struct fake_kernel *fake, const struct perf_event_attr *attr)
{
	return fake->pmu_rules & FAKE_INTEL_TOPDOWN && attr->type == PERF_TYPE_RAW &&
	       (attr->config & ~0x700ULL) == 0x8000;
}

static unsigned int counters_for(const struct fake_kernel *fake, const struct fake_event *event)
{
	return is_hardware(&event->attr) && !is_topdown_metric(fake, &event->attr);
}

static unsigned int features_of(const struct fake_event *event)
{
	const struct perf_event_attr *attr = &event->attr;

	return (event->cgroup ? FAKE_CGROUP_EVENTS : 0) |
	       (attr->sample_id_all ? FAKE_SAMPLE_ID_ALL : 0) |
	       (attr->use_clockid ? FAKE_CLOCKID : 0) |
	       (attr->read_format & PERF_FORMAT_LOST ? FAKE_FORMAT_LOST : 0) |
	       (attr->sample_type & PERF_SAMPLE_IDENTIFIER ? FAKE_IDENTIFIER : 0) |
	       (attr->sample_type & PERF_SAMPLE_CGROUP || attr->cgroup ? FAKE_SAMPLE_CGROUP : 0) |
	       (attr->exclude_guest || attr->exclude_host ? FAKE_EXCLUDE_GUEST : 0);
}

int fake_perf_check(const struct fake_kernel *fake, const struct fake_event *event)
{
	const struct fake_event *leader = event->leader;
	unsigned int hardware = counters_for(fake, event);

	if (features_of(event) & fake->lacks)
		return -EINVAL;
	if (fake->perf_errno)
		return -fake->perf_errno;
	if (event->cpu < 0 && event->pid < 0)
		return -EINVAL;
	if (event->cpu >= 0 && !cpus_has(&fake->online, (uint32_t)event->cpu))
		return -ENODEV;
	if (hardware && !fake->hw_counters)
		return -ENOENT;
	if (hardware && fake->pmu_rules & FAKE_APPLE_NO_GUESTS && !event->attr.exclude_guest)
		return -EOPNOTSUPP;
	if (is_topdown_metric(fake, &event->attr) && leader->attr.config != 0x400)
		return -EINVAL;
	if (leader == event)
		return 0;
	if (leader->leader != leader || leader->cpu != event->cpu || leader->pid != event->pid ||
	    strcmp(leader->cgroup ?: "", event->cgroup ?: ""))
		return -EINVAL;
	for (const struct fake_event *member = leader; member; member = member->next)
		if (member->enabled || !(fake->pmu_rules & FAKE_ARM_SKIPS_DISABLED))
			hardware += counters_for(fake, member);
	return hardware > fake->hw_counters ? -EINVAL : 0;
}

static uint64_t default_rate(const struct perf_event_attr *attr)
{
	if (attr->type == PERF_TYPE_SOFTWARE && attr->config <= PERF_COUNT_SW_TASK_CLOCK)
		return NS_PER_MS;
	if (attr->type == PERF_TYPE_HARDWARE && (uint32_t)attr->config == PERF_COUNT_HW_CPU_CYCLES)
		return 2 * NS_PER_MS;
	if (attr->type == PERF_TYPE_HARDWARE &&
	    (uint32_t)attr->config == PERF_COUNT_HW_INSTRUCTIONS)
		return 3 * NS_PER_MS;
	return 1000;
}

static bool is_active(const struct fake_event *event)
{
	return event->enabled && event->leader->enabled && !event->detached;
}

void fake_perf_sync(struct fake_kernel *fake, struct fake_event *event)
{
	uint64_t ns = fake->now_ns - event->synced_ns, rate;
	unsigned int hardware = 0;

	event->synced_ns = fake->now_ns;
	if (!ns || !is_active(event))
		return;
	if (fake->busy_percent)
		ns = ns * fake->busy_percent(fake, event) / 100;
	event->enabled_ns += ns;
	for (const struct fake_event *member = event->leader; member; member = member->next)
		hardware += counters_for(fake, member);
	if (hardware && hardware + !!(fake->pmu_rules & FAKE_NMI_WATCHDOG) > fake->hw_counters)
		return;
	if (hardware)
		ns = ns * fake->running_percent / 100;
	event->running_ns += ns;
	rate = fake->rate_per_ms ? fake->rate_per_ms(fake, event) : default_rate(&event->attr);
	event->value += ns / NS_PER_MS * rate + ns % NS_PER_MS * rate / NS_PER_MS;
}

static void sync_group(struct fake_kernel *fake, struct fake_event *event)
{
	for (struct fake_event *member = event->leader; member; member = member->next)
		fake_perf_sync(fake, member);
}

ssize_t fake_perf_read(struct fake_kernel *fake, struct fake_event *event, void *data, size_t size)
{
	uint64_t format = event->attr.read_format, words[256];
	bool group = format & PERF_FORMAT_GROUP;
	size_t count = 1;

	sync_group(fake, event);
	if (group)
		event = event->leader;
	words[0] = group ? 0 : event->value;
	if (format & PERF_FORMAT_TOTAL_TIME_ENABLED)
		words[count++] = event->enabled_ns;
	if (format & PERF_FORMAT_TOTAL_TIME_RUNNING)
		words[count++] = event->running_ns;
	for (; event && count + 3 <= ARRAY_SIZE(words); event = group ? event->next : NULL) {
		if (group) {
			words[0]++;
			words[count++] = event->value;
		}
		if (format & PERF_FORMAT_ID)
			words[count++] = (uint64_t)event->fd;
		if (format & PERF_FORMAT_LOST)
			words[count++] = event->lost;
	}
	if (size < count * sizeof(*words))
		return -ENOSPC;
	memcpy(data, words, count * sizeof(*words));
	return (ssize_t)(count * sizeof(*words));
}

int fake_perf_ioctl(struct fake_kernel *fake, struct fake_event *event, unsigned long request,
		    unsigned long arg)
{
	bool group = arg & PERF_IOC_FLAG_GROUP;
	struct fake_event *target;

	sync_group(fake, event);
	switch (request) {
	case PERF_EVENT_IOC_ENABLE:
	case PERF_EVENT_IOC_DISABLE:
	case PERF_EVENT_IOC_RESET:
		for (target = group ? event->leader : event; target;
		     target = group ? target->next : NULL) {
			if (request == PERF_EVENT_IOC_RESET)
				target->value = 0;
			else
				target->enabled = request == PERF_EVENT_IOC_ENABLE;
		}
		return 0;
	case PERF_EVENT_IOC_SET_OUTPUT:
		target = fake_kernel_event(fake, (int)arg);
		if (!target || !target->ring || target->cpu != event->cpu)
			return -EINVAL;
		event->output_fd = target->fd;
		return 0;
	case PERF_EVENT_IOC_ID:
		if (fake->lacks & FAKE_IDENTIFIER)
			return -ENOTTY;
		*(uint64_t *)arg = (uint64_t)event->fd; /* NOLINT(performance-no-int-to-ptr) */
		return 0;
	default:
		return -ENOTTY;
	}
}

/* As in the kernel, the members of a group that loses its leader go on alone. */
void fake_perf_leave_group(struct fake_event *event)
{
	struct fake_event *member = event->leader, *next;

	if (member != event) {
		while (member->next != event)
			member = member->next;
		member->next = event->next;
		return;
	}
	for (member = event->next; member; member = next) {
		next = member->next;
		member->leader = member;
		member->next = NULL;
	}
}

bool fake_perf_readable(const struct fake_event *event)
{
	uint64_t mark = event->attr.watermark ? event->attr.wakeup_watermark : 0;

	return event->ring &&
	       event->ring->data_head - event->ring->data_tail >= (mark ?: event->ring_bytes / 2);
}

static void ring_put(struct fake_event *owner, uint32_t type, const void *body, size_t size)
{
	struct perf_event_header header = { .type = type, .size = sizeof(header) + size };
	uint8_t *data = (uint8_t *)owner->ring + getpagesize();
	uint64_t head = owner->ring->data_head;
	size_t before_end;

	memcpy(data + head % owner->ring_bytes, &header, sizeof(header));
	head += sizeof(header);
	before_end = min_u64(size, owner->ring_bytes - head % owner->ring_bytes);
	memcpy(data + head % owner->ring_bytes, body, before_end);
	memcpy(data, (const uint8_t *)body + before_end, size - before_end);
	head += size;
	__atomic_store_n(&owner->ring->data_head, head, __ATOMIC_RELEASE);
}

static uint64_t stamp_of(const struct fake_kernel *fake, const struct fake_event *event)
{
	return event->attr.use_clockid ? fake->now_ns : fake_kernel_trace_clock(fake);
}

void fake_kernel_emit(struct fake_kernel *fake, struct fake_event *event, uint32_t type,
		      const void *body, size_t size)
{
	struct fake_event *owner = fake_kernel_event(fake, event->output_fd);
	size_t needed = sizeof(struct perf_event_header) + size;
	uint64_t lost[3] = { (uint64_t)event->fd, 0, stamp_of(fake, event) };
	size_t lost_size = event->attr.sample_id_all ? sizeof(lost) : 2 * sizeof(*lost);

	if (!owner || !owner->ring)
		return;
	if (owner->unreported_lost)
		needed += sizeof(struct perf_event_header) + lost_size;
	if (owner->ring->data_head - owner->ring->data_tail + needed >= owner->ring_bytes) {
		owner->unreported_lost++;
		event->lost++;
		return;
	}
	lost[1] = owner->unreported_lost;
	if (lost[1])
		ring_put(owner, PERF_RECORD_LOST, lost, lost_size);
	owner->unreported_lost = 0;
	ring_put(owner, type, body, size);
}

void fake_kernel_tracepoint(struct fake_kernel *fake, uint32_t cpu, uint64_t id, const void *raw,
			    size_t size)
{
	uint32_t padded = (uint32_t)((size + 4 + 7) / 8 * 8 - 4);
	uint8_t body[2048] = { 0 };

	if (12 + padded > sizeof(body))
		ck_abort_msg("the record is too large");
	memcpy(body + 8, &padded, sizeof(padded));
	memcpy(body + 12, raw, size);
	for (struct fake_event *event = NULL; (event = fake_kernel_next_event(fake, event));) {
		uint64_t stamp = stamp_of(fake, event);

		if (event->attr.type != PERF_TYPE_TRACEPOINT || event->attr.config != id ||
		    event->cpu != (int)cpu || !event->attr.sample_period || !is_active(event))
			continue;
		if (event->attr.sample_type != (PERF_SAMPLE_TIME | PERF_SAMPLE_RAW))
			continue;
		memcpy(body, &stamp, sizeof(stamp));
		fake_kernel_emit(fake, event, PERF_RECORD_SAMPLE, body, 12 + padded);
	}
}
