/* SPDX-License-Identifier: Apache-2.0 */
/* Lines of metrics as text: OpenMetrics, or the older format that node_exporter reads. */
#ifndef PERFREEL_ANALYZE_OUTPUT_EXPORT_EXPOSITION_H
#define PERFREEL_ANALYZE_OUTPUT_EXPORT_EXPOSITION_H

#include <stdio.h>

#include "analyze/query/metrics.h"

enum exposition_dialect {
	EXPOSITION_OPENMETRICS, /* each sample has its point's time; end the text with "# EOF\n" */
	EXPOSITION_PROMETHEUS,	/* version 0.0.4, with no times */
};

/* What comes once before a family's points. Of @family, these two read the name, type and help. */
void exposition_print_family(FILE *out, enum exposition_dialect dialect,
			     const struct metric_family *family);

/* A line, or a histogram's lines. An empty label is left out, but for the first. */
void exposition_print_point(FILE *out, enum exposition_dialect dialect,
			    const struct metric_family *family, const struct metric_point *point);

#endif
