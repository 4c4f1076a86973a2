/* SPDX-License-Identifier: Apache-2.0 */
/* The PerfStatistics messages of a database, from which protobuf, JSON and CSV are all written. */
#ifndef PERFREEL_ANALYZE_OUTPUT_EXPORT_STATISTICS_H
#define PERFREEL_ANALYZE_OUTPUT_EXPORT_STATISTICS_H

#include "analyze/output/export/export.h"
#include "perfreel.pb-c.h"

/*
 * Calls @write, which returns 0 or -errno, for each message that @ex selects. With --bare it fails,
 * before any call, unless there is just one.
 */
int statistics_walk(struct exporter *ex,
		    int (*write)(const Perfreel__Envelope *envelope, void *context), void *context);

/* The field of PerfStatistics that holds an event, or NULL for one that goes in the list. */
const ProtobufCFieldDescriptor *statistics_field(const char *name, const char *unit, bool gauge);

/* How many values @field has in @message, and where the first is. */
size_t field_count(const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field);
const void *field_values(const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field);

/* Prints a double, uint64 or bool. */
void field_print_scalar(FILE *out, const ProtobufCFieldDescriptor *field, const void *value);

#endif
