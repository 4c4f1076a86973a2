/* SPDX-License-Identifier: Apache-2.0 */
/* The views that a fleet's database takes row for row. */
#ifndef PERFREEL_ANALYZE_QUERY_FLEET_TABLES_H
#define PERFREEL_ANALYZE_QUERY_FLEET_TABLES_H

#include "analyze/query/selection.h"

enum fleet_type {
	FLEET_TEXT = 't',
	FLEET_AMOUNT = 'a',   /* 0 for NULL */
	FLEET_OPTIONAL = 'o', /* an amount, or -1 for NULL */
	FLEET_REAL = 'r',     /* NaN for NULL */
};

struct fleet_table {
	const char *name;
	const char *columns;
	const char *types; /* an enum fleet_type for each that @sql gives */
	const char *sql;   /* takes SELECTION_VALUES() */

	/*
	 * The rest are arrays, each of one column of the rows of this query, if there is one. Its
	 * parameters are the two columns that @sql has past its types.
	 */
	const char *nested_types;
	const char *nested_sql;
};

/* Ends with one that has no name. */
extern const struct fleet_table fleet_tables[];

#endif
