// SPDX-License-Identifier: Apache-2.0
#include "analyze/output/number.h"

#include <assert.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

double number_scale(uint64_t value, int digits)
{
	struct number text;

	snprintf(text.s, sizeof(text.s), "%" PRIu64 "e-%d", value, digits);
	return strtod(text.s, NULL);
}

struct number number_integer(uint64_t value)
{
	struct number text;

	snprintf(text.s, sizeof(text.s), "%" PRIu64, value);
	return text;
}

struct number number_real(double value)
{
	struct number text;
	int length = 0;

	assert(isfinite(value));
	for (int digits = DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
		length = snprintf(text.s, sizeof(text.s), "%.*g", digits, value);
		if (strtod(text.s, NULL) == value)
			break;
	}
	if (!strpbrk(text.s, ".e"))
		memcpy(text.s + length, ".0", sizeof(".0"));
	return text;
}

struct number number_seconds(uint64_t ns)
{
	return number_real(number_scale(ns, 9));
}
