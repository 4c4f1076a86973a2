// SPDX-License-Identifier: Apache-2.0
#include "format/base/units.h"

#include <stdio.h>
#include <string.h>
#include <time.h>

#include "format/base/limits.h"

struct unit {
	const char *spellings; /* between spaces */
	uint64_t factor;
};

static const struct unit duration_units[] = {
	{ " ns nsec nsecs ", 1 },
	{ " us usec usecs \u00b5s ", NS_PER_US },
	{ " ms msec msecs ", NS_PER_MS },
	{ " s sec secs second seconds ", NS_PER_S },
	{ " m min mins minute minutes ", 60 * NS_PER_S },
	{ " h hr hrs hour hours ", 3600 * NS_PER_S },
	{ " d day days ", 86400 * NS_PER_S },
	{ " w week weeks ", 7 * 86400 * NS_PER_S },
	{ 0 },
};

/* No "m": where a size or a duration will do, that means minutes. */
static const struct unit size_units[] = {
	{ "  B ", 1 },
	{ " k K kB KB KiB ", 1ULL << 10 },
	{ " M MB MiB ", 1ULL << 20 },
	{ " g G GB GiB ", 1ULL << 30 },
	{ " T TB TiB ", 1ULL << 40 },
	{ 0 },
};

static uint64_t find_factor(const struct unit *units, const char *spelling)
{
	char word[16];

	if (strchr(spelling, ' ') ||
	    snprintf(word, sizeof(word), " %s ", spelling) >= (int)sizeof(word))
		return 0;
	while (units->spellings && !strstr(units->spellings, word))
		units++;
	return units->factor;
}

/* In integers throughout, so that "0.1s" is exact. Returns 0, -EINVAL or -ERANGE. */
static int parse(const char *text, const struct unit *units, uint64_t *out)
{
	static const char digits[] = "0123456789";
	size_t whole = strspn(text, digits);
	const char *fraction = text + whole + (text[whole] == '.');
	size_t places = strspn(fraction, digits);
	uint64_t factor = find_factor(units, fraction + places);
	uint64_t value = 0, part = 0;

	if (!factor || !(whole + places))
		return -EINVAL;
	for (size_t i = 0; i < whole; i++) {
		if (value > LIMIT_TIME_NS / 10)
			return -ERANGE;
		value = value * 10 + (uint64_t)(text[i] - '0') * factor;
	}
	while (places--)
		part = (part + (uint64_t)(fraction[places] - '0') * factor) / 10;
	if (value + part >= LIMIT_TIME_NS)
		return -ERANGE;
	*out = value + part;
	return 0;
}

int units_parse_duration(const char *text, uint64_t *out_ns, struct error *err)
{
	int ret = parse(strcmp(text, "0") ? text : "0s", duration_units, out_ns);

	if (ret == -ERANGE)
		return error_set(err, ret, "the duration '%s' is too long", text);
	if (ret < 0)
		return error_set(err, ret,
				 "'%s' is not a duration; give a number and a unit, "
				 "as in 250ms, 10s, 5m or 2h",
				 text);
	return 0;
}

int units_parse_size(const char *text, uint64_t *out_bytes, struct error *err)
{
	int ret = parse(text, size_units, out_bytes);

	if (ret == -ERANGE)
		return error_set(err, ret, "the size '%s' is too large", text);
	if (ret < 0)
		return error_set(err, ret, "'%s' is not a size; write it as in 4096, 64M or 2G",
				 text);
	return 0;
}

struct scale {
	const char *name;
	double factor;
	double below; /* the next scale takes over here, rounding included */
};

/* Three significant digits, but a whole number of the first unit as it is. */
static struct units_text show(double value, const struct scale *scales)
{
	const struct scale *scale = scales;
	struct units_text text;
	double size = value < 0 ? -value : value;
	int places;

	while (scale->below && size / scale->factor >= scale->below)
		scale++;
	size /= scale->factor;
	places = size < 9.995 ? 2 : size < 99.95 ? 1 : 0;
	if (scale == scales && size == (int)size)
		places = 0;
	snprintf(text.s, sizeof(text.s), size < 1e6 ? "%.*f%s" : "%.*e%s", places,
		 value / scale->factor, scale->name);
	return text;
}

struct units_text units_duration(uint64_t ns)
{
	static const struct scale scales[] = {
		{ " ns", 1, 999.5 },  { " us", 1e3, 999.5 },   { " ms", 1e6, 999.5 },
		{ " s", 1e9, 119.5 }, { " min", 60e9, 119.5 }, { " h", 3600e9, 0 },
	};

	return show((double)ns, scales);
}

struct units_text units_size(uint64_t bytes)
{
	static const struct scale scales[] = {
		{ " B", 1, 1024 },	    { " KiB", 0x1p10, 1023.5 }, { " MiB", 0x1p20, 1023.5 },
		{ " GiB", 0x1p30, 1023.5 }, { " TiB", 0x1p40, 0 },
	};

	return show((double)bytes, scales);
}

struct units_text units_count(double count)
{
	static const struct scale scales[] = {
		{ "", 1, 9999.5 },    { " k", 1e3, 999.5 },  { " M", 1e6, 999.5 },
		{ " G", 1e9, 999.5 }, { " T", 1e12, 999.5 }, { " P", 1e15, 0 },
	};

	return count == count ? show(count, scales) : (struct units_text){ "-" };
}

struct units_text units_date(int64_t epoch_ns)
{
	int64_t ms = epoch_ns / (int64_t)NS_PER_MS - (epoch_ns % (int64_t)NS_PER_MS < 0);
	int rest = (int)((ms % 1000 + 1000) % 1000);
	time_t seconds = (time_t)((ms - rest) / 1000);
	struct units_text text;
	struct tm tm;
	size_t length;

	gmtime_r(&seconds, &tm);
	length = strftime(text.s, sizeof(text.s), "%Y-%m-%d %H:%M:%S", &tm);
	snprintf(text.s + length, sizeof(text.s) - length, ".%03d", rest);
	return text;
}
