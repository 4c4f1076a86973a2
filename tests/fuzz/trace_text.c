// SPDX-License-Identifier: Apache-2.0
#include "tests/fuzz/foreign.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	return fuzz_foreign(&trace_text_kind, data, size);
}
