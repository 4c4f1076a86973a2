// SPDX-License-Identifier: Apache-2.0
#include "analyze/output/export/formats.h"

const struct export_format export_formats[] = {
	{ "protobuf", export_protobuf, EXPORT_BINARY | EXPORT_TAKES_LAST | EXPORT_TAKES_BARE,
	  "PerfStatistics for each cgroup and window, as a varint-delimited stream" },
	{ "json", export_json, EXPORT_TAKES_LAST | EXPORT_TAKES_BARE,
	  "the same, one object a line" },
	{ "csv", export_csv, EXPORT_TAKES_LAST, "the same, one row each" },
	{ "perfetto", export_perfetto, EXPORT_BINARY | EXPORT_NEEDS_WAITS,
	  "each thread's states and wakers, for Perfetto's UI" },
	{ "clickhouse", export_clickhouse, 0,
	  "tables and rows, for clickhouse-client --multiquery" },
	{ "openmetrics", export_openmetrics, 0,
	  "time series, for promtool tsdb create-blocks-from openmetrics" },
	{ 0 },
};
