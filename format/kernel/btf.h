/* SPDX-License-Identifier: Apache-2.0 */
/* Finds per-CPU variables in the running kernel's BTF, for a recorder that cannot link libbpf. */
#ifndef PERFREEL_FORMAT_KERNEL_BTF_H
#define PERFREEL_FORMAT_KERNEL_BTF_H

#include "format/base/util.h"

struct btf_variable {
	const char *name;
	bool present;
	uint32_t offset; /* within each CPU's area */
};

/*
 * Fills those of @variables that the untrusted @data has, which is aligned as from malloc().
 * Returns 0, or -EBADMSG if it is malformed or too new.
 */
int btf_find_percpu(const void *data, size_t size, struct btf_variable *variables, size_t count);

#endif
