// SPDX-License-Identifier: Apache-2.0
/* Any sequence of state records and trace events, against the promises of analyze/model/event.h. */
#include "tests/support/member_model.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct member_model model = { .has_attach = size & 1 };

	member_model_run_bytes(&model, data, size);
	return 0;
}
