// SPDX-License-Identifier: Apache-2.0
#include "analyze/model/metric.h"

#define FEW_WAITS 20

const struct metric metrics[] = {
	{ "p50", "ns", METRIC_PERCENTILE, 500, FEW_WAITS },
	{ "p90", "ns", METRIC_PERCENTILE, 900, FEW_WAITS },
	{ "p95", "ns", METRIC_PERCENTILE, 950, FEW_WAITS },
	{ "p99", "ns", METRIC_PERCENTILE, 990, 100 },
	{ "p999", "ns", METRIC_PERCENTILE, 999, 1000 },
	{ "mean", "ns", METRIC_MEAN, 0, FEW_WAITS },
	{ "max", "ns", METRIC_LONGEST, 0, FEW_WAITS },
	{ "waits", "/s", METRIC_WAITS, 0, 0 },
	{ "total", "ns/s", METRIC_TOTAL, 0, 0 },
	{ "neighbor", "ns/s", METRIC_CAUSE, CAUSE_NEIGHBOR, 0 },
	{ "self", "ns/s", METRIC_CAUSE, CAUSE_SELF, 0 },
	{ "throttled", "ns/s", METRIC_CAUSE, CAUSE_THROTTLED, 0 },
	{ "idle", "ns/s", METRIC_CAUSE, CAUSE_IDLE, 0 },
	{ "unknown", "ns/s", METRIC_CAUSE, CAUSE_UNKNOWN, 0 },
	{ "cpu", "", METRIC_CPU, 0, 0 },
	{ "ipc", "", METRIC_IPC, 0, 0 },
	{ 0 },
};

const struct metric *metric_find(const char *name)
{
	for (const struct metric *metric = metrics; metric->name; metric++)
		if (strcmp(metric->name, name) == 0)
			return metric;
	return NULL;
}
