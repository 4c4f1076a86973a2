// SPDX-License-Identifier: Apache-2.0
#include "record/trace/page.h"

#include <stdlib.h>

#define NATIVE_BIG_ENDIAN (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)
#define MAX_PAGE_BYTES (1 << 20)

/* The top of a page's commit word. */
#define MISSED_EVENTS (1U << 31)
#define MISSED_COUNT_STORED (1U << 30)

/* An entry starts with 5 bits of type and 27 of time. Types 1 to 28 are a length in words. */
#define TYPE_BITS 5
#define DELTA_BITS 27
#define STAMP_BITS (DELTA_BITS + 32)

enum entry_type {
	ENTRY_LONG = 0,
	ENTRY_PADDING = 29,
	ENTRY_TIME_EXTEND = 30,
	ENTRY_TIME_STAMP = 31,
};

static size_t number_after(const char *text, const char *field, const char *key)
{
	const char *at = strstr(text, field);

	at = at ? strstr(at, key) : NULL;
	return at ? min_u64(strtoull(at + strlen(key), NULL, 10), MAX_PAGE_BYTES) : 0;
}

int page_layout_parse(struct page_layout *layout, const char *text)
{
	layout->commit_offset = number_after(text, " commit;", "offset:");
	layout->commit_size = number_after(text, " commit;", "size:");
	layout->data_offset = number_after(text, " data;", "offset:");
	layout->size = layout->data_offset + number_after(text, " data;", "size:");
	if ((layout->commit_size != 4 && layout->commit_size != 8) ||
	    layout->commit_offset < sizeof(uint64_t) ||
	    layout->data_offset < layout->commit_offset + layout->commit_size ||
	    layout->size <= layout->data_offset || layout->size > MAX_PAGE_BYTES)
		return -EBADMSG;
	return 0;
}

static uint32_t word_at(const uint8_t *at)
{
	return (uint32_t)load_uint(at, sizeof(uint32_t), NATIVE_BIG_ENDIAN);
}

static int feed_entries(const uint8_t *at, const uint8_t *end, uint64_t time_ns, struct feed *feed,
			struct feed_cpu *cpu)
{
	while (end - at >= 8) {
		uint32_t head = word_at(at), next = word_at(at + 4);
		uint32_t type = NATIVE_BIG_ENDIAN ? head >> DELTA_BITS : head % (1 << TYPE_BITS);
		uint32_t delta = NATIVE_BIG_ENDIAN ? head % (1 << DELTA_BITS) : head >> TYPE_BITS;
		size_t left = (size_t)(end - at) - 4, size = 4;

		if (likely(type != ENTRY_LONG && type < ENTRY_PADDING)) {
			size = type * 4;
			if (size > left)
				return -EBADMSG;
			time_ns += delta;
			feed_event(feed, cpu, time_ns, at + 4, size);
		} else if (type == ENTRY_LONG) {
			size = next;
			if (size > left || size <= 4)
				return -EBADMSG;
			time_ns += delta;
			feed_event(feed, cpu, time_ns, at + 8, size - 4);
		} else if (type == ENTRY_TIME_EXTEND) {
			time_ns += (uint64_t)next << DELTA_BITS | delta;
		} else if (type == ENTRY_TIME_STAMP) {
			time_ns = time_ns >> STAMP_BITS << STAMP_BITS |
				  (uint64_t)next << DELTA_BITS | delta;
		} else if (delta && next <= left) {
			size = next; /* a discarded event */
		} else {
			break; /* padding to the end */
		}
		at += 4 + size;
	}
	return 0;
}

ssize_t page_feed(const struct page_layout *layout, const uint8_t *page, size_t size,
		  struct feed *feed, struct feed_cpu *cpu)
{
	const uint8_t *data = page + layout->data_offset;
	uint32_t commit;
	size_t used;

	if (size < layout->data_offset)
		return -EBADMSG;
	size -= layout->data_offset;
	commit = (uint32_t)load_uint(page + layout->commit_offset, layout->commit_size,
				     NATIVE_BIG_ENDIAN);
	used = commit & ~(MISSED_EVENTS | MISSED_COUNT_STORED);
	if (used > size)
		return -EBADMSG;
	if (commit & MISSED_EVENTS) {
		bool counted = commit & MISSED_COUNT_STORED && size - used >= layout->commit_size;

		feed_lose(feed, cpu, LOSS_RING_FULL,
			  counted ? load_uint(data + used, layout->commit_size, NATIVE_BIG_ENDIAN) :
				    0);
	}
	if (feed_entries(data, data + used, load_uint(page, sizeof(uint64_t), NATIVE_BIG_ENDIAN),
			 feed, cpu) < 0)
		return -EBADMSG;
	return (ssize_t)used;
}
