/* SPDX-License-Identifier: Apache-2.0 */
/* Numbers for programs to read, the same in every locale and on every architecture. */
#ifndef PERFREEL_ANALYZE_OUTPUT_NUMBER_H
#define PERFREEL_ANALYZE_OUTPUT_NUMBER_H

#include <stdint.h>

struct number {
	char s[32];
};

/* @value / 10^@digits, rounded once. */
double number_scale(uint64_t value, int digits);

struct number number_integer(uint64_t value);
/* Text that reads back as the finite @value, with no needless digit, and a point or an exponent. */
struct number number_real(double value);
struct number number_seconds(uint64_t ns);

#endif
