// SPDX-License-Identifier: Apache-2.0
#include "analyze/model/event.h"

/* Lays a detail and its strings end to end. Without room, it only measures. */
struct packer {
	char *room;
	size_t size;
};

static void *pack(struct packer *packer, const void *data, size_t size)
{
	void *copy = packer->room ? memcpy(packer->room + packer->size, data, size) : NULL;

	packer->size += size;
	return copy;
}

/* Repoints the detail's string @member to a copy. */
#define pack_string(packer, copy, original, member)                                       \
	do {                                                                              \
		const char *text =                                                        \
			pack(packer, (original)->member, strlen((original)->member) + 1); \
		if (copy)                                                                 \
			(copy)->member = text;                                            \
	} while (0)

size_t event_copy(struct event *copy, const struct event *event, void *room)
{
	struct packer packer = { room, 0 };

	*copy = *event;
	switch (event->type) {
	case EVENT_CGROUP: {
		struct event_cgroup *cgroup = pack(&packer, event->new_cgroup, sizeof(*cgroup));

		pack_string(&packer, cgroup, event->new_cgroup, path);
		copy->new_cgroup = cgroup;
		break;
	}
	case EVENT_CGROUP_INFO: {
		struct event_cgroup_info *info = pack(&packer, event->cgroup_info, sizeof(*info));

		if (event->cgroup_info->name)
			pack_string(&packer, info, event->cgroup_info, name);
		copy->cgroup_info = info;
		break;
	}
	case EVENT_PRESSURE:
		copy->pressure = pack(&packer, event->pressure, sizeof(*event->pressure));
		break;
	case EVENT_CPU_STAT:
		copy->cpu_stat = pack(&packer, event->cpu_stat, sizeof(*event->cpu_stat));
		break;
	case EVENT_GAP:
		copy->gap = pack(&packer, event->gap, sizeof(*event->gap));
		break;
	case EVENT_WINDOW_OPEN:
	case EVENT_WINDOW_CLOSE:
		copy->window = pack(&packer, event->window, sizeof(*event->window));
		break;
	case EVENT_SAMPLE: {
		struct event_sample *sample = pack(&packer, event->sample, sizeof(*sample));

		pack_string(&packer, sample, event->sample, event);
		pack_string(&packer, sample, event->sample, unit);
		copy->sample = sample;
		break;
	}
	case EVENT_ERROR: {
		struct event_error *error = pack(&packer, event->error, sizeof(*error));

		pack_string(&packer, error, event->error, event);
		pack_string(&packer, error, event->error, operation);
		copy->error = error;
		break;
	}
	case EVENT_SOURCE: {
		struct event_source *source = pack(&packer, event->source, sizeof(*source));

		pack_string(&packer, source, event->source, path);
		pack_string(&packer, source, event->source, kernel);
		copy->source = source;
		break;
	}
	case EVENT_FACT: {
		struct record_fact *fact = pack(&packer, event->fact, sizeof(*fact));

		pack_string(&packer, fact, event->fact, key);
		pack_string(&packer, fact, event->fact, value);
		copy->fact = fact;
		break;
	}
	default:
		break;
	}
	return packer.size;
}
