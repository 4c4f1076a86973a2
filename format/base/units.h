/* SPDX-License-Identifier: Apache-2.0 */
/* Durations and sizes as people write and read them, the same in every locale. */
#ifndef PERFREEL_FORMAT_BASE_UNITS_H
#define PERFREEL_FORMAT_BASE_UNITS_H

#include "format/base/error.h"

/*
 * Parses a number with an optional fraction and a unit: ns, us, ms, s, m, h, d, w, or a longer
 * spelling such as Mesos's "10secs" and "1mins". Only 0 needs no unit.
 */
int units_parse_duration(const char *text, uint64_t *out_ns, struct error *err);

/* Parses bytes, with an optional K, M, G or T (powers of 1024) and an optional "B" or "iB". */
int units_parse_size(const char *text, uint64_t *out_bytes, struct error *err);

/* Short text by value, so that a call can stand in an argument list: units_duration(ns).s */
struct units_text {
	char s[40];
};

struct units_text units_duration(uint64_t ns);	/* "850 ns", "14.2 ms", "3.20 s", "2.50 h" */
struct units_text units_size(uint64_t bytes);	/* "512 B", "1.50 MiB" */
struct units_text units_count(double count);	/* "7", "0.25", "12.3 k", "4.10 G" */
struct units_text units_date(int64_t epoch_ns); /* "2026-01-31 23:59:59.123", in UTC */

#endif
