// SPDX-License-Identifier: Apache-2.0
/* OpenMetrics text, for backfilling Prometheus. */
#include "analyze/output/export/export.h"
#include "analyze/output/export/exposition.h"

struct backfill {
	FILE *out;
	const struct metric_family *family; /* of the last point */
};

static bool write_point(const struct metric_family *family, const struct metric_point *point,
			void *context)
{
	struct backfill *backfill = context;

	if (backfill->family != family)
		exposition_print_family(backfill->out, EXPOSITION_OPENMETRICS, family);
	backfill->family = family;
	exposition_print_point(backfill->out, EXPOSITION_OPENMETRICS, family, point);
	return !ferror(backfill->out);
}

void export_openmetrics(struct exporter *ex)
{
	struct backfill backfill = { .out = ex->out };

	export_require_dates(ex, "openmetrics");
	for (const struct metric_family *family = metric_families; family->name && !ferror(ex->out);
	     family++)
		metric_points_each(&ex->selection, family, write_point, &backfill);
	if (!ex->selection.sql.status)
		fputs("# EOF\n", ex->out);
}
