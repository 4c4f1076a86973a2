/* SPDX-License-Identifier: Apache-2.0 */
/* Brings a database of schema 1 to the present schema. */
#ifndef PERFREEL_ANALYZE_STORE_UPGRADE_H
#define PERFREEL_ANALYZE_STORE_UPGRADE_H

#include "analyze/store/sql.h"

/*
 * Works within the caller's transaction. With @keep_users, what users have added stays: under
 * another name if the schema now needs theirs, with a notice. A copy for reading can do without.
 */
void upgrade_run(struct sql *sql, bool keep_users);

#endif
