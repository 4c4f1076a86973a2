/* SPDX-License-Identifier: Apache-2.0 */
/* Small things that every part of both programs uses. */
#ifndef PERFREEL_FORMAT_BASE_UTIL_H
#define PERFREEL_FORMAT_BASE_UTIL_H

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PERFREEL_VERSION "1.1.0"

#define NS_PER_US 1000ULL
#define NS_PER_MS 1000000ULL
#define NS_PER_S 1000000000ULL

#define ARRAY_SIZE(a) (sizeof(a) / sizeof((a)[0]))
#define container_of(ptr, type, member) ((type *)((char *)(ptr)-offsetof(type, member)))
#define likely(x) __builtin_expect(!!(x), 1)
#define unlikely(x) __builtin_expect(!!(x), 0)
/* For the few functions that run once for each event: all that they call is inlined, unless cold.
 */
#define flattened __attribute__((flatten))
#define out_of_line __attribute__((noinline))
#define rarely_called __attribute__((cold, noinline))
#define printf_like(fmt, first) __attribute__((format(printf, fmt, first)))

/* The exit statuses of both programs. They are a public contract. */
enum exit_status {
	STATUS_OK = 0,
	STATUS_FAILURE = 1,
	STATUS_USAGE = 2,
	STATUS_DAMAGED = 3,	    /* damaged input that was partly read */
	STATUS_REGRESSED = 4,	    /* a --fail-on tripped */
	STATUS_RECORD_FAILED = 125, /* with a COMMAND, whose own status is passed on otherwise */
};

static inline uint64_t min_u64(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

static inline uint64_t max_u64(uint64_t a, uint64_t b)
{
	return a > b ? a : b;
}

/* @a - @b, or 0 where that would be negative. */
static inline uint64_t sub_or_zero(uint64_t a, uint64_t b)
{
	return a > b ? a - b : 0;
}

/*
 * Makes room for @count elements in the heap array that @array points to, which has room for
 * *@capacity. New room is zeroed. Returns 0, or -ENOMEM with the array as it was.
 */
#define array_reserve(array, capacity, count) \
	((count) <= *(capacity) ? 0 : array_grow(array, capacity, count, sizeof(**(array))))
int array_grow(void *array, size_t *capacity, size_t count, size_t element_size);

/* @items may be NULL if @count is 0, and C does not allow even 0 to be added to that. */
#define array_for_each(item, items, count) \
	for (typeof(*(items)) *(item) = (items); (item) && (item) < (items) + (count); (item)++)

/* Writes all of @data, through short writes and signals. Returns 0 or -errno. */
int write_all(int fd, const void *data, size_t size);

#endif
