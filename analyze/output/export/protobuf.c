// SPDX-License-Identifier: Apache-2.0
#include "analyze/output/export/statistics.h"

struct packer {
	struct exporter *ex;
	struct buf bytes;
};

static int write_message(const Perfreel__Envelope *envelope, void *context)
{
	struct packer *packer = context;
	const ProtobufCMessage *message =
		packer->ex->bare ? &envelope->perf->base : &envelope->base;
	size_t size = protobuf_c_message_get_packed_size(message);
	struct buf *bytes = &packer->bytes;

	buf_clear(bytes);
	if (!packer->ex->bare)
		buf_put_varint(bytes, size);
	if (bytes->failed || !buf_reserve(bytes, size))
		return error_nomem(packer->ex->err);
	bytes->size += protobuf_c_message_pack(message, bytes->data + bytes->size);
	fwrite(bytes->data, 1, bytes->size, packer->ex->out);
	return 0;
}

int export_protobuf(struct exporter *ex)
{
	struct packer packer = { .ex = ex };
	int ret = statistics_walk(ex, write_message, &packer);

	buf_done(&packer.bytes);
	return ret;
}
