// SPDX-License-Identifier: Apache-2.0
/* The payload of a state chunk. What decodes must encode again, to bytes that decode alike. */
#include <stdlib.h>

#include "format/record.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void encode_all(struct record_encoder *encoder, const struct record_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		if (record_bad_field(&list->records[i]) ||
		    record_encode(encoder, &list->records[i]) < 0)
			abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct record_encoder first = { 0 }, second = { 0 };
	struct record_list list = { 0 };
	struct error err;

	if (record_list_decode(&list, data, size, &err) == 0 && list.count) {
		encode_all(&first, &list);
		if (record_list_decode(&list, first.payload.data, first.payload.size, &err) < 0)
			abort();
		encode_all(&second, &list);
		if (!first.payload.data || !second.payload.data ||
		    first.payload.size != second.payload.size ||
		    memcmp(first.payload.data, second.payload.data, first.payload.size) != 0)
			abort();
	}
	record_list_done(&list);
	record_encoder_done(&first);
	record_encoder_done(&second);
	return 0;
}
