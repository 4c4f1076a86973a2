/* SPDX-License-Identifier: Apache-2.0 */
/* The PerfStatistics messages of a database, from which protobuf, JSON and CSV are all written. */
#ifndef PERFREEL_ANALYZE_OUTPUT_EXPORT_STATISTICS_H
#define PERFREEL_ANALYZE_OUTPUT_EXPORT_STATISTICS_H

#include "analyze/output/export/export.h"
#include "analyze/query/window_rows.h"
#include "perfreel.pb-c.h"

typedef void statistics_fn(const Perfreel__Envelope *envelope, void *context);

/* Calls @write for each message. With --bare it fails, before any call, unless there is just one.
 */
void statistics_each(struct exporter *ex, statistics_fn *write, void *context);

/* The field of PerfStatistics that holds an event, or NULL for one that goes in the list. */
const ProtobufCFieldDescriptor *statistics_field(const struct window_event *event);

/* How many values @field has in @message, and where the first is. */
size_t field_count(const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field);
const void *field_values(const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field);

/* Prints a double, uint64 or bool. */
void field_print_scalar(FILE *out, const ProtobufCFieldDescriptor *field, const void *value);

#endif
