// SPDX-License-Identifier: Apache-2.0
#include "analyze/query/fleet_tables.h"

/* clang-format off */
const struct fleet_table fleet_tables[] = {
	{ "gaps", "host, run, start_ns, end_ns, cpu, reason, lost_events", "ttaaota",
	  "SELECT r.host, r.uid, g.start_ns, g.end_ns, g.cpu, g.reason, g.lost_events "
	  "FROM t_gap g JOIN v_run r ON r.id = g.run_id "
	  "WHERE" RANGE_MEETS("g.start_ns", "g.end_ns") "ORDER BY 1, 2, 3, 4, 5, 6, 7" },
	{ 0 },
};
/* clang-format on */
